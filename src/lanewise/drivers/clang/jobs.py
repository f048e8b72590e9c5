"""The commands that clang's driver would run, as `clang -###` lists them.

Asking the driver leaves every flag, default and file name to clang.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from typing import NamedTuple

from lanewise.drivers.clang.arguments import SLP_IS_OFF, WRONG_LEVEL
from lanewise.drivers.clang.installation import ADVICE, VERSION
from lanewise.errors import InputError

_WORD = r'"((?:[^"\\]|\\.)*)"'
_JOB = re.compile(rf"^(?: {_WORD})+\n", re.M | re.S)
_DIAGNOSTIC = re.compile(r"\b(?:warning|note|remark): ")
ACTIONS = ("-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc")
_ARCHITECTURES = re.compile(r"x86_64|amd64|i[3-6]86|aarch64|arm64")
_LEFT_TO_CLANG = {
    **dict.fromkeys(("-disable-llvm-passes", "-disable-llvm-optzns"), "LLVM's passes are turned off"),
    "-fthinlto-index=": "this is ThinLTO's back end",
    "-ffat-lto-objects": "-ffat-lto-objects needs one unbroken run",
}
# ThinLTO's own pipeline must carry these to the linker.
_NEED_THIN_PIPELINE = (
    *("-fwhole-program-vtables", "-fvirtual-function-elimination", "-funified-lto", "-fsanitize", "-fmemory-profile"),
    *(
        "-fprofile-instrument=",
        "-fprofile-sample-use",
        "-coverage-",
        "-fpseudo-probe",
        "-fembed-bitcode",
        "-fpass-plugin",
    ),
)
# The flags that name what a compiler's job writes beside its output.
_SIDE_FILES = (
    *("-dependency-file", "-dependency-dot", "-header-include-file", "-serialize-diagnostic-file"),
    *("-diagnostic-log-file", "-opt-record-file", "-split-dwarf-output", "-stack-usage-file"),
    *("-coverage-notes-file=", "-stats-file=", "-ftime-trace=", "-fmodule-output=", "-fthin-link-bitcode="),
)


class Job(NamedTuple):
    """One command: a run of the compiler proper (`-cc1`), an assembler or a linker."""

    arguments: tuple[str, ...]

    def value(self, flag: str) -> str:
        """What follows the last `flag`; empty if there is none."""
        pairs = zip(self.arguments, self.arguments[1:], strict=False)
        return next((value for each, value in reversed(list(pairs)) if each == flag), "")

    def has_prefix(self, prefixes: tuple[str, ...]) -> bool:
        return any(each.startswith(prefixes) for each in self.arguments)

    def without(self, switches: Iterable[str] = (), valued: Iterable[str] = ()) -> Job:
        """Less these flags; each of `valued` takes the argument after it along. `-flag=` stands for any value."""
        kept, pending = [], iter(self.arguments)
        switches, valued = set(switches), set(valued)
        for each in pending:
            if each in valued:
                next(pending)
            elif each in ("-mllvm", "-D", "-I", "-MT"):
                kept += [each, next(pending, "")]
            elif "".join(each.partition("=")[:2]) not in switches:
                kept.append(each)
        return Job(tuple(kept))

    def adding(self, *arguments: str) -> Job:
        return Job((*self.arguments, *arguments))

    def redirected(self, flag: str, path: str) -> Job:
        """With `path` as the value of `flag`."""
        before = ("", *self.arguments)
        return Job(tuple(path if previous == flag else each for previous, each in zip(before, self.arguments)))

    def confined_to(self, folder: str) -> Job:
        """With what it writes beside its output in `folder`."""
        job = self
        for flag in _SIDE_FILES:
            path = f"{folder}/{flag.strip('-=')}"
            if flag.endswith("="):
                job = Job(tuple(flag + path if each.startswith(flag) else each for each in job.arguments))
            else:
                job = job.redirected(flag, path)
        return job

    @property
    def records_yaml(self) -> bool:
        """Whether its record of remarks, if it writes one, is in the format that we can add to."""
        return self.value("-opt-record-format") in ("", "yaml")

    @property
    def is_clang(self) -> bool:
        return self.arguments[1:2] in (("-cc1",), ("-cc1as",))

    @property
    def source(self) -> str:
        """The input of a compiler's job."""
        return self.arguments[-1]

    @property
    def output(self) -> str:
        return self.value("-o")

    @property
    def makes_code(self) -> bool:
        return self.arguments[1:2] == ("-cc1",) and sum(each in ACTIONS for each in self.arguments) == 1

    @property
    def is_thin(self) -> bool:
        return "-flto=thin" in self.arguments

    @property
    def refusal(self) -> str:
        """Why we do not take the place of clang's vectorizers in a job that makes code. Empty if we do."""
        *_, level = "-O0", *(each for each in self.arguments if re.fullmatch(r"-O(\d*|[sgz]|fast)", each))
        if level not in ("-O2", "-O3", "-Os", "-Ofast"):
            return WRONG_LEVEL.format(level)
        if not _ARCHITECTURES.match(triple := self.value("-triple")):
            return f"lanewise knows x86 and AArch64, not {triple}"
        if self.is_thin and (others := [each for each in self.arguments if each.startswith(_NEED_THIN_PIPELINE)]):
            return f"{others[0].partition('=')[0]} with -flto=thin needs one unbroken run"
        reasons = (why for flag, why in _LEFT_TO_CLANG.items() if self.has_prefix((flag,)))
        return next(reasons, "" if "-vectorize-slp" in self.arguments else SLP_IS_OFF)

    @property
    def vectorizes(self) -> bool:
        return self.makes_code and not self.refusal


class Listing(NamedTuple):
    jobs: list[Job]
    said: str  # what the driver would have printed before its first job


def list_jobs(clang: list[str], arguments: list[str], folder: str) -> Listing:
    """No jobs if the driver rejects the arguments. Files that one job hands to the next are in `folder`."""
    in_colour = sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb" and not os.environ.get("NO_COLOR")
    added = ["-###", *["-fcolor-diagnostics"] * in_colour]
    command = [*clang, *added, *arguments]
    environment = {**os.environ, "TMPDIR": folder}
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, close_fds=False)
    if done.stdout:  # the answer to a question such as -dumpmachine
        return Listing([], "")
    text = os.fsdecode(done.stderr).replace(f" {' '.join(added)} ", " ")  # from the line of -frecord-command-line
    lines = _JOB.sub("", text).splitlines(keepends=True)
    banner = next((line.strip() for line in lines if " version " in line and ": " not in line), "")
    if not done.returncode and not re.search(rf"(?<!Apple )clang version {VERSION}\.", banner):
        raise InputError(f"{clang[0]} is {banner or 'not clang'}, whose IR we cannot exchange; {ADVICE}")
    if done.returncode or any("error: " in line for line in lines):
        return Listing([], "")
    jobs = [
        Job(tuple(re.sub(r"\\(.)", r"\1", word, flags=re.S) for word in re.findall(_WORD, found[0], re.S)))
        for found in _JOB.finditer(text)
    ]
    return Listing(jobs, "".join(line for line in lines if "-v" in arguments or _DIAGNOSTIC.search(line)))
