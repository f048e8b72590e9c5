"""Runs the cases of C functions that were compiled for AArch64, under qemu-user."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from pathlib import Path

from lanewise.fuzz.machines import CROSS_COMPILER, EMULATOR
from lanewise.fuzz.source.c_runs import HERE, Case, statements
from lanewise.fuzz.source.model import Program
from lanewise.fuzz.source.printing import C

_MAIN = """#include <sys/wait.h>
int main(void) {
    for (int at = 0, status; cases[at]; at++) {
        if (!fork()) alarm(5), close(1), _exit(cases[at]());
        wait(&status);
        if (WIFSIGNALED(status)) puts(WTERMSIG(status) == SIGALRM ? "endless loop" : "crash");
        else puts(status ? "wrong result" : "");
        fflush(stdout);
    }
}
"""


def failures(compiled: Path, cases: Sequence[tuple[Program, Case]]) -> list[str]:
    """For each case, how it fails with the functions of an object file; empty if it does not."""
    programs = {program.name: program for program, _ in cases}
    lines = ["#include <stdint.h>", (HERE / "reproducer.h").read_text()]
    lines += [f"int64_t {name}({C(each, checked=False).parameters()});" for name, each in programs.items()]
    lines += [f"static int case{at}(void) {{ {' '.join(statements(*each))} }}" for at, each in enumerate(cases)]
    lines += [f"static int (*cases[])(void) = {{{''.join(f'case{at}, ' for at in range(len(cases)))}0}};", _MAIN]
    command: list[str | Path] = [
        CROSS_COMPILER,
        "-w",
        "-static",
        "-xc",
        "-",
        "-xnone",
        compiled,
        "-lm",
        "-o",
        compiled.with_suffix(""),
    ]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)
    return subprocess.run(
        [EMULATOR, compiled.with_suffix("")], capture_output=True, text=True, check=True
    ).stdout.splitlines()
