"""The clang inside the ziglang package.

`zig cc` has defaults and spellings of its own, so we compile with `zig clang`, which is clang's unchanged driver.
From `zig cc` come only the headers of C and C++, and the link.
"""

import re

from lanewise.drivers.clang.arguments import options_in
from lanewise.drivers.clang.jobs import Job, list_jobs
from lanewise.errors import InputError

_CHOOSES_HEADERS = ("--target=", "-nostdinc", "-ffreestanding", "-m32")
_NAMES_CXX = re.compile(r"^(?:-x)?c\+\+|\.(?:C|cc|[ch](?:pp|xx|\+\+)m?)$")
_COMPILES_ONLY = ("-x", "-M", "-march=", "-mcpu=", "-mtune=", "-fuse-ld=")


def compiler(zig_cc: list[str], arguments: list[str], folder: str) -> list[str]:
    """The command that takes clang's `arguments`, for zig's target and with its headers."""
    zig, mode = zig_cc
    chosen = [each for each in _respelt(arguments) if each.startswith(_CHOOSES_HEADERS)]
    language = "c++" if mode == "c++" or any(map(_NAMES_CXX.search, arguments)) else "c"
    jobs = list_jobs(zig_cc, [*chosen, "-O2", "-c", "-x", language, "/dev/null", "-o", f"{folder}/o"], folder).jobs
    if not jobs:
        raise InputError(f"the clang of ziglang has no headers for {' '.join(chosen) or 'this machine'}")
    flags = ["--start-no-unused-arguments", "-nostdinc"]
    for flag, value in zip(jobs[0].arguments, jobs[0].arguments[1:]):
        if flag == "-isystem":
            flags += ["-idirafter", value]
        elif flag == "-D" and value != "NDEBUG":
            flags += [flag, value]
    target = f"--target={jobs[0].value('-triple')}"
    return [zig, "clang", *["--driver-mode=g++"] * (mode == "c++"), target, *flags, "--end-no-unused-arguments"]


def linked_by_zig(zig_cc: list[str], arguments: list[str], jobs: list[Job]) -> list[Job]:
    """`jobs`, with `zig cc` in the place of the system's linker and libraries."""
    if not jobs or jobs[-1].is_clang or "-c" in arguments:
        return jobs
    sources: dict[str, str] = {}  # of each file that a job makes
    for job in jobs[:-1]:
        sources[job.output] = sources.pop(job.source, job.source)
    objects = {source: output for output, source in sources.items()}
    arguments, kept = _respelt(arguments), list[str]()
    starts = [at for at, _ in options_in(arguments)]
    for start, end in zip(starts, [*starts[1:], len(arguments)]):
        if not arguments[start].startswith(_COMPILES_ONLY):
            kept += [objects.get(arguments[start], arguments[start]), *arguments[start + 1 : end]]
    return [*jobs[:-1], Job((*zig_cc, *kept, *([] if "-o" in kept else ["-o", "a.out"])))]


def _respelt(arguments: list[str]) -> list[str]:
    """With the target as zig spells it.

    >>> _respelt(["-target", "aarch64-unknown-linux-gnu", "-O2"])
    ['--target=aarch64-linux-gnu', '-O2']
    """
    joined = [f"--target={each}" if flag == "-target" else each for flag, each in zip(["", *arguments], arguments)]
    return [re.sub(r"^(--target=\w+)-(?:pc|unknown|apple)-", r"\1-", each) for each in joined if each != "-target"]
