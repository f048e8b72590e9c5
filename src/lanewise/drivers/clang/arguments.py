"""A quick reading of a compiler's command line. What it leaves open, clang's own driver decides (`jobs`)."""

import codecs
import os

from lanewise.errors import InputError

OUR_PREFIX = "-flanewise-"
_OUR_SWITCHES = frozenset({"--no-verify", "--require-proof", "-stats", "--stats"})
_OURS_AFTER_MLLVM = frozenset(
    {"slp-threshold", "slp-max-reg-size", "slp-max-vf", "slp-vectorize-hor", "disable-binop-extract-shuffle"}
)
_TAKES_NEXT = frozenset(
    {
        *("-o", "-x", "-MF", "-MT", "-MQ", "-MJ", "-include", "-imacros", "-include-pch", "-mllvm", "-D", "-U", "-I"),
        *("-target", "-Xclang", "-Xlinker", "-Xassembler", "-Xpreprocessor", "-isystem", "-L", "-l"),
    }
)
_NO_CODE = frozenset({"-E", "-M", "-MM", "-fsyntax-only", "-###", "--version", "--help", "-cc1", "-cc1as"})
_PLAIN_LEVELS = frozenset({"-O", "-O0", "-O1", "-Og", "-Oz"})
_SOURCE_SUFFIXES = (
    *(".c", ".i", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CC", ".CPP", ".CXX", ".C++", ".ii"),
    *(".cppm", ".ccm", ".cxxm", ".pcm", ".m", ".mi", ".mm", ".M", ".mii", ".ll", ".bc"),
)


def expand_response_files(arguments: list[str], within: tuple[str, ...] = ()) -> list[str]:
    """Replace each `@file` by its words. One that cannot be read is left for clang to report."""
    expanded = []
    for argument in arguments:
        path = argument[1:]
        if argument.startswith("@") and os.path.isfile(path) and os.access(path, os.R_OK) and path not in within:
            with open(path, "rb") as file:
                content = file.read()
            is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = content.decode("utf-16", "replace") if is_utf16 else content.decode("utf-8-sig", "surrogateescape")
            expanded += expand_response_files(_words(text.replace("\0", " ")), (*within, path))
        else:
            expanded.append(argument)
    return expanded


def _words(text: str) -> list[str]:
    """LLVM's reading of a response file: unlike in a shell, a backslash also escapes inside single quotes."""
    if not any(mark in text for mark in "\\'\""):
        return text.split()
    import re

    quoted = r"""\\(.)|'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\""""

    def unquoted(found: re.Match[str]) -> str:
        return found[1] or re.sub(r"\\(.)", r"\1", found[2] or found[3] or "", flags=re.S)

    words = re.finditer(rf"(?:{quoted}|\S)+", text, re.S)
    return [re.sub(quoted, unquoted, word[0], flags=re.S) for word in words]


def split_ours(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Our flags, spelt as `lanewise opt` spells them, and clang's arguments.

    >>> split_ours(["-O2", "-flanewise-slp-max-vf=4", "--no-verify", "-mllvm", "-slp-threshold=2", "a.c"])
    (['-slp-max-vf=4', '--no-verify', '-slp-threshold=2'], ['-O2', '-mllvm', '-slp-threshold=2', 'a.c'])
    >>> split_ours(["-mllvm", "-slp-threshold", "-mllvm", "-3"])[0]
    ['-slp-threshold', '-3']
    """
    ours, theirs, previous = [], [], ""
    for argument in arguments:
        is_value = previous in _TAKES_NEXT
        if not is_value and argument.startswith(OUR_PREFIX):
            ours.append("-" + argument.removeprefix(OUR_PREFIX))
        elif not is_value and argument in _OUR_SWITCHES:
            ours.append(argument)
        else:
            theirs.append(argument)
            is_our_value = ours and ours[-1:] == theirs[-3:-2] and "=" not in ours[-1] and argument.strip("-").isdigit()
            if previous == "-mllvm" and (argument.lstrip("-").partition("=")[0] in _OURS_AFTER_MLLVM or is_our_value):
                ours.append(argument)
        previous = "" if is_value else argument
    if OUR_PREFIX in arguments:
        raise InputError(f"{OUR_PREFIX} must be followed by a flag of `lanewise opt`, as in {OUR_PREFIX}stats")
    return ours, theirs


def options_in(arguments: list[str]) -> list[tuple[int, str]]:
    """The position and text of each argument that is not the value of the one before it."""
    found, is_value = [], False
    for position, argument in enumerate(arguments):
        if not is_value:
            found.append((position, argument))
        is_value = not is_value and argument in _TAKES_NEXT
    return found


def is_source(argument: str) -> bool:
    return not argument.startswith("-") and argument.endswith(_SOURCE_SUFFIXES)


def may_vectorize(arguments: list[str]) -> bool:
    """False only where it is certain that the call makes no code with the SLP vectorizer on.

    >>> may_vectorize(["-O2", "-c", "a.c"]), may_vectorize(["-O2", "a.o"]), may_vectorize(["-O2", "-O0", "a.c"])
    (True, False, False)
    """
    level, has_source, slp = "-O0", False, True
    for _, argument in options_in(arguments):
        if argument in _NO_CODE:
            return False
        if argument.startswith(("-O", "--optimize", "--config")) and not argument.startswith("-ObjC"):
            level = argument
        elif argument.endswith("slp-vectorize"):
            slp = not argument.startswith("-fno-")
        has_source = has_source or is_source(argument) or argument.startswith(("-x", "--language"))
    return has_source and slp and level not in _PLAIN_LEVELS
