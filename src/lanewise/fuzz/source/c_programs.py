"""Checks `lanewise cc` against clang at -O0, on a batch of functions in one file."""

from __future__ import annotations

import ctypes
import os
import re
import runpy
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import NamedTuple

from lanewise.drivers.clang.installation import find_clang
from lanewise.fuzz.campaign import CampaignRequest, Outcome
from lanewise.fuzz.machines import EMULATOR
from lanewise.fuzz.source import emulation
from lanewise.fuzz.source.batches import THRESHOLDS, Failure, Language, Subject, Verdict, check_seeds
from lanewise.fuzz.source.c_runs import HARNESS, HERE, Case, Runner, checked_text, plain_text, reproducer
from lanewise.llvm.isolation import Crash, isolated
from lanewise.options import LEVELS

BATCH = 20
WITHOUT_LLVMS_LOOPS = "-mllvm=-vectorize-loops=false"  # so that ours gets them all
_WITH_VERSIONS = 0.25  # of the batches for a level of x86-64: these are built for the baseline, and choose as they run
_SHARED = ("-shared", "-fPIC", "-w", "-lm")
_CHECKED = (
    "-O0",
    "-fsanitize=undefined",
    "-fno-sanitize=function,pointer-overflow,null,alignment",
    "-fsanitize-trap=all",
)
_SECONDS_A_BATCH, _SECONDS_A_PROGRAM = 30, 3  # of CPU time; past that, the optimizer does not end
_CHANGE = re.compile(r"^BISECT: running rewrite \(\d+\) (\S+) (\S+) on (\S+)\n", re.M)


class Setting(NamedTuple):
    meaning: tuple[str, ...]  # the flags that the result depends on
    optimizing: tuple[str, ...]  # the others of clang's
    ours: tuple[str, ...]

    @property
    def is_emulated(self) -> bool:
        return self.optimizing[0].startswith("--target=")


def setting_for(request: CampaignRequest, batch: int) -> Setting:
    random, machine = Random(batch), request.machines[batch % len(request.machines)]
    meaning: tuple[str, ...] = (
        f"-march={machine.cpu}",
        f"-ffp-contract={random.choice(('on', 'off')) if machine.fused else 'off'}",
    )
    optimizing = [random.choices(("-O2", "-O3", "-Os"), (7, 8, 1))[0]]
    if machine.is_emulated:  # the checked run is this machine's, so nothing may be fused
        meaning, optimizing = (
            ("-ffp-contract=off",),
            [f"--target={machine.triple}", f"-mcpu={machine.cpu}", *optimizing],
        )
    chances = {WITHOUT_LLVMS_LOOPS: 0.5, "-fno-math-errno": 0.7, "-fno-strict-aliasing": 0.1}
    optimizing += [flag for flag, chance in chances.items() if random.random() < chance]
    ours = [f"-flanewise-slp-threshold={THRESHOLDS[batch % len(THRESHOLDS)]}"] + ["--no-verify"] * (not request.verify)
    ours += [f"-flanewise-passes={','.join(request.passes)}"] if request.passes else []
    if machine.cpu in LEVELS and not request.passes and random.random() < _WITH_VERSIONS:
        meaning, ours = ("-march=x86-64", "-ffp-contract=on"), [*ours, f"-flanewise-cpus={machine.cpu}"]
    return Setting(meaning, tuple(optimizing), tuple(ours))


def run_batch(request: CampaignRequest, seeds: range) -> Outcome:
    setting = setting_for(request, seeds[0] // BATCH)
    linking, running = (" -static", f"{EMULATOR} ") if setting.is_emulated else ("", "")
    command = (
        f"LANEWISE_STRICT=1 lanewise cc {' '.join(sum(setting, ()))}{linking} {{0}} -lm && timeout 5 {running}./a.out"
    )
    return check_seeds(request, seeds, Language(partial(check, setting), command, ".c", "//"))


def check(setting: Setting, subjects: Sequence[Subject]) -> list[Verdict]:
    """A failure that ends the whole batch is traced to its function by halving."""
    _harness()
    with tempfile.TemporaryDirectory(prefix="lanewise-fuzz-") as name:
        source = Path(name, "programs.c")
        source.write_text(plain_text(*(each.program for each in subjects)))
        try:
            said = _compile_with_lanewise(setting, source, _SECONDS_A_BATCH + _SECONDS_A_PROGRAM * len(subjects))
            return isolated(lambda: _run(setting, subjects, source, said))[0]
        except Crash as crash:
            detail = _CHANGE.sub("", str(crash))
    half = len(subjects) // 2
    verdicts = check(setting, subjects[:half]) + check(setting, subjects[half:]) if half else [Verdict()]
    if not any(each.failure for each in verdicts):  # it takes all of them
        text = plain_text(*(each.program for each in subjects))
        verdicts[0] = verdicts[0]._replace(failure=Failure("the compiler fails", detail, (), text))
    return verdicts


def _compile_with_lanewise(setting: Setting, source: Path, seconds: int) -> str:
    """Runs the command in a child of this process, which has the optimizer loaded. Returns the list of its changes."""

    def command() -> None:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        os.environ["LANEWISE_STRICT"] = "1"
        flags = [
            *sum(setting, ()),
            "-flanewise-opt-bisect-limit=-1",
            *(("-c", "-w") if setting.is_emulated else _SHARED),
        ]
        sys.argv, sys.stderr = (
            ["lanewise", "cc", *flags, str(source), "-o", str(source.with_name("ours.so"))],
            os.fdopen(2, "w", 1),
        )
        try:
            runpy.run_module("lanewise", run_name="__main__")
        except SystemExit as exit:
            if exit.code:
                os._exit(1)

    return isolated(command)[1]


def _run(setting: Setting, subjects: Sequence[Subject], source: Path, said: str) -> list[Verdict]:
    checked_source = source.with_name("checked.c")
    checked_source.write_text("".join(checked_text(each.program) for each in subjects))
    checked = _library(
        source.with_name("checked.so"), *setting.meaning, *_CHECKED, "-include", HERE / "checks.h", checked_source
    )
    runners = [Runner(_harness(), checked, each.program) for each in subjects]
    cases = [(it, case) for it, each in zip(runners, subjects) for case in filter(None, map(it.settle, each.inputs))]
    found = _differences(setting, source.with_name("ours.so"), cases)
    failed = [pair for pair, each in zip(cases, found) if each]
    stock = _differences(setting, _stock(setting, source), failed) if failed else []
    failures: dict[Runner, Failure] = {}
    for (runner, case), ours, theirs in zip(failed, filter(None, found), stock):
        if runner not in failures or not failures[runner].is_ours:
            failures[runner] = Failure(*ours, [case.input], reproducer(runner.program, case), not theirs)
    changes, counts = _CHANGE.findall(said), Counter(runner for runner, _ in cases)
    made = (
        frozenset(
            f"{name}: {kind}" if function == it.program.name else "cpus: version"
            for name, kind, function in changes
            if function.partition(".")[0] == it.program.name
        )
        for it in runners
    )
    return [Verdict(counts[it], each, failures.get(it)) for it, each in zip(runners, made)]


def _differences(setting: Setting, compiled: Path, cases: list[tuple[Runner, Case]]) -> list[tuple[str, str] | None]:
    """For each case, the kind of failure and its details. A function that has failed twice is not run again."""
    if setting.is_emulated:
        return [
            (each, "") if each else None
            for each in emulation.failures(compiled, [(it.program, case) for it, case in cases])
        ]
    library, found, failed = ctypes.CDLL(str(compiled)), list[tuple[str, str] | None](), Counter[Runner]()
    for runner, case in cases:
        found.append(runner.difference(library, case) if failed[runner] < 2 else None)
        failed[runner] += bool(found[-1])
    return found


def _stock(setting: Setting, source: Path) -> Path:
    flags, path = (
        [*setting.meaning, *setting.optimizing, *(["-c"] if setting.is_emulated else _SHARED)],
        source.with_name("stock.so"),
    )
    subprocess.run([*find_clang(cxx=False), "-w", *flags, source, "-o", path], check=True)
    return path


def _library(path: Path, *arguments: str | Path, mode: int = ctypes.DEFAULT_MODE) -> ctypes.CDLL:
    subprocess.run([*find_clang(cxx=False), *arguments, *_SHARED, "-o", path], check=True)
    return ctypes.CDLL(str(path), mode)


@cache
def _harness() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory(prefix="lanewise-fuzz-") as name:
        return _library(Path(name, "harness.so"), *HARNESS, mode=ctypes.RTLD_GLOBAL)
