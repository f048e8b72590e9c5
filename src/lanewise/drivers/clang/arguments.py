"""A quick reading of a compiler's command line. What it leaves open, clang's own driver decides (`jobs`)."""

import codecs
import os

from lanewise.errors import InputError

OUR_PREFIX = "-flanewise-"
WRONG_LEVEL, SLP_IS_OFF = "lanewise needs -O2, -O3 or -Os, not {}", "-fno-slp-vectorize turns lanewise off"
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
_LEAVE_THE_LINK = (
    *("-fslp-vectorize", "-fwhole-program-vtables", "-fvirtual-function-elimination", "-funified-lto", "-fsanitize"),
    *("-ffat-lto-objects", "-fprofile-generate", "-fprofile-instr-generate", "-fprofile-sample-use", "--coverage"),
)
_PLAIN_LEVELS = frozenset({"-O", "-O0", "-O1", "-Og", "-Oz"})
_SOURCE_SUFFIXES = (
    *(".c", ".i", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CC", ".CPP", ".CXX", ".C++", ".ii"),
    *(".cppm", ".ccm", ".cxxm", ".pcm", ".m", ".mi", ".mm", ".M", ".mii", ".ll", ".bc"),
)


def expand_response_files(arguments: list[str], within: tuple[str, ...] = (), quoting: str = "") -> list[str]:
    """Replace each `@file` by its words. One that cannot be read is left for clang to report."""
    quoting = quoting or next((it for it in reversed(arguments) if it.startswith("--rsp-quoting=")), "posix")
    expanded, split = [], _windows_words if quoting.endswith("=windows") else _words
    for argument in arguments:
        path = argument[1:]
        if argument.startswith("@") and os.path.isfile(path) and os.access(path, os.R_OK) and path not in within:
            with open(path, "rb") as file:
                content = file.read()
            is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = content.decode("utf-16", "replace") if is_utf16 else content.decode("utf-8-sig", "surrogateescape")
            expanded += expand_response_files(split(text.replace("\0", " ")), (*within, path), quoting)
        else:
            expanded.append(argument)
    return expanded


def _words(text: str) -> list[str]:
    """LLVM's reading of a response file: unlike in a shell, a backslash also escapes inside single quotes."""
    import re

    quoted = r"""\\(.)|'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\""""

    def unquoted(found: re.Match[str]) -> str:
        return found[1] or re.sub(r"\\(.)", r"\1", found[2] or found[3] or "", flags=re.S)

    words = re.finditer(rf"(?:{quoted}|[^ \t\r\n])+", text, re.S)
    return [re.sub(quoted, unquoted, word[0], flags=re.S) for word in words]


def _windows_words(text: str) -> list[str]:
    r"""A backslash is plain unless it leads up to a double quote. Inside quotes, two of those stand for one.

    >>> _windows_words(r'''-IC:\a "b c" -D\"x\" "d""e" "f\\" ''')
    ['-IC:\\a', 'b c', '-D"x"', 'd"e', 'f\\']
    """
    import re

    words, is_quoted, has_ended = list[str](), False, True
    for slashes, quotes, other in re.findall(r'(\\*)("+)|(\\+|[^\\"])', text):
        if other and other in " \t\r\n" and not is_quoted:
            has_ended = True
            continue
        words += [""] * has_ended
        has_ended, left = False, len(quotes) - len(slashes) % 2
        words[-1] += other + "\\" * (len(slashes) // 2) + '"' * (len(slashes) % 2)
        while left:
            is_pair = is_quoted and left > 1
            words[-1] += '"' * is_pair
            is_quoted, left = is_pair or not is_quoted, left - 1 - is_pair
    return words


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


def makes_code(arguments: list[str]) -> bool:
    """False only where it is certain that the call compiles no source.

    >>> makes_code(["-O2", "-c", "a.c"]), makes_code(["-O2", "a.o"]), makes_code(["-E", "a.c"])
    (True, False, False)
    """
    options = [each for _, each in options_in(arguments)]
    return _NO_CODE.isdisjoint(options) and any(is_source(it) or it.startswith(("-x", "--language")) for it in options)


def refusal_by_flags(arguments: list[str]) -> str:
    """Empty unless it is certain that the SLP vectorizer is off.

    >>> refusal_by_flags(["-O2", "-O0", "a.c"])
    'lanewise needs -O2, -O3 or -Os, not -O0'
    """
    level, slp = "-O0", True
    for _, argument in options_in(arguments):
        if argument.startswith(("-O", "--optimize", "--config")) and not argument.startswith("-ObjC"):
            level = argument
        elif argument.endswith("slp-vectorize"):
            slp = not argument.startswith("-fno-")
    return WRONG_LEVEL.format(level) if level in _PLAIN_LEVELS else "" if slp else SLP_IS_OFF


def may_link_our_bitcode(arguments: list[str]) -> bool:
    """False under a flag with which the sources get plain clang, and so still need the linker's vectorizers.

    >>> [may_link_our_bitcode(["-flto=thin", "a.o", each]) for each in ("-O2", "-c", "-fwhole-program-vtables")]
    [True, False, False]
    """
    options = [each for _, each in options_in(arguments)]
    is_plain = any(each.startswith(_LEAVE_THE_LINK) for each in options) or not _NO_CODE.isdisjoint(options)
    return any(each.startswith("-flto") for each in options) and "-c" not in options and not is_plain
