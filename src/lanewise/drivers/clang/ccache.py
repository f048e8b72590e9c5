"""Keeps ccache from serving an object that another lanewise or another clang made.

By default ccache knows a compiler by the date and size of its file, which for us is a script that never changes. All
else that it learns from us is the preprocessor's output, so that gets one more line: a line marker whose file name
holds a digest of the tools. No such file exists. That turns off ccache's direct mode for the source, in which a hit
would not run us at all. Where ccache runs no preprocessor, it must store nothing.
"""

import os
import re
import subprocess
from glob import escape, glob

from lanewise.drivers.clang.arguments import options_in
from lanewise.drivers.clang.installation import is_zig
from lanewise.drivers.files import is_stream, read_input, write_output
from lanewise.drivers.identity import build_digest, digest
from lanewise.options import strict_by_environment

_ASKS_FOR_VERSION = "compiler_check = %compiler% --version"
_LIBRARIES = ("libLLVM*.so*", "libclang-cpp.so*")
_CHOOSES_MACHINE = re.compile(r"--target=.*|-m\w+=native")
_WRITES_DEPENDENCIES = ("-MD", "-MMD", "-Wp,-MD,", "-Wp,-MMD,")
_PREPROCESSED = re.compile(r"[^-].*\.(?:m?ii?|s)|(?:-x)?(?:[\w+-]*cpp-output|assembler)", re.S)


def tools_digest(clang: list[str], arguments: list[str]) -> str:
    """Of all that decides an object, short of the source and the arguments.

    The driver's listing shows the clang behind a wrapper, its configuration files and what its environment adds.
    """
    driver = [clang[0], "clang"] if is_zig(clang) else clang
    probe = ["-###", "-O2", "-ffile-compilation-dir=.", "-c", "-x", "c", os.devnull]
    command = [*driver, *filter(_CHOOSES_MACHINE.fullmatch, arguments), *probe]
    listing = os.fsdecode(subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stderr)
    files = []
    for program in map(os.path.realpath, [clang[0], *re.findall(r'^ "(.*?)" "-cc1"', listing, re.M)]):
        libraries = os.path.join(os.path.dirname(program), "..", "lib")
        files += [program, *sorted(each for name in _LIBRARIES for each in glob(f"{escape(libraries)}/{name}"))]
    stamps = [(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, filter(os.path.exists, files))]
    return digest(build_digest(), strict_by_environment(), listing, stamps)


class Call:
    """A call of the compiler by the ccache that is process `process`."""

    def __init__(self, process: int, clang: list[str], arguments: list[str]) -> None:
        self._process, self._clang, self._arguments = process, clang, arguments
        positions = options_in(arguments)
        self._options = [each for _, each in positions]
        self._values = {each: "".join(arguments[at + 1 : at + 2]) for at, each in positions}
        settings = self._settings()
        self._is_blind = _ASKS_FOR_VERSION not in settings
        has_dependencies = any(each.startswith(_WRITES_DEPENDENCIES) for each in self._options)
        self._in_depend_mode = self._is_blind and has_dependencies and "depend_mode = true" in settings

    @property
    def preprocesses(self) -> bool:
        """Whether its output needs `mark`."""
        return self._is_blind and "-E" in self._options and "-###" not in self._options

    @property
    def added_arguments(self) -> list[str]:
        """In depend mode ccache records no call that depends on a device. This serves where `declines` cannot."""
        return ["-Xclang", f"-fdepfile-entry={os.devnull}"] if self._in_depend_mode else []

    def mark(self) -> None:
        output = self._values.get("-o", "-")
        write_output(output, (b"" if is_stream(output) else read_input(output)[0]) + self._marker())

    def declines(self) -> bool:
        """Whether to succeed with no output. ccache then stores nothing, and makes the call again in its own place."""
        output = self._values.get("-o", "-")
        if self._process != os.getppid() or is_stream(output) or {"-E", "-fsyntax-only"} & {*self._options}:
            return False
        if not (self._in_depend_mode or (self._is_blind and self._takes_unmarked_text())):
            return False
        if os.path.lexists(output):  # ccache would take it for ours
            os.unlink(output)
        return True

    def _takes_unmarked_text(self) -> bool:
        """Whether the source, which ccache puts last, needs no preprocessor and did not come from ours."""
        source = self._arguments[-1]
        if not any(map(_PREPROCESSED.fullmatch, [*self._options, self._values.get("-x", "")])):
            return False
        return not (os.path.isfile(source) and read_input(source)[0].endswith(self._marker()))

    def _marker(self) -> bytes:
        return f'\n# 1 "{os.devnull}/lanewise-{tools_digest(self._clang, self._arguments)}"\n'.encode()

    def _settings(self) -> list[str]:
        """As `KEY = VALUE`. Those on ccache's command line come before those of its environment and its files."""
        folder = f"/proc/{self._process}"
        shown = subprocess.run(["ccache", "--show-config"], executable=f"{folder}/exe", capture_output=True).stdout
        settings = dict(re.findall(r"^\(.*?\) (\w+) = (.*)$", os.fsdecode(shown), re.M))
        settings |= re.findall(r"\0(\w+)=([^\0]*)", os.fsdecode(read_input(f"{folder}/cmdline")[0]))
        return [f"{key} = {value}" for key, value in settings.items()]
