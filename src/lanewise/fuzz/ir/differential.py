"""Optimizes a batch of programs and compares what they do, before and after."""

import gc
import os
import signal
import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lanewise.errors import InputError
from lanewise.fuzz.campaign import REACHED
from lanewise.fuzz.ir.execution import execute
from lanewise.fuzz.ir.interpreter import Interpreter
from lanewise.fuzz.ir.programs import Outcome, Program, difference
from lanewise.fuzz.ir.semantics import Undefined, Unmodelled
from lanewise.fuzz.ir.writer import PRELUDE
from lanewise.fuzz.machines import FuzzMachine
from lanewise.ir.module import Module
from lanewise.llvm import exchange, machines
from lanewise.llvm.isolation import Crash, isolated
from lanewise.optimizer import run_pipeline
from lanewise.options import Options
from lanewise.pipeline import passes_named

_SECONDS_A_BATCH, _SECONDS_A_PROGRAM = 20, 2  # of CPU time; past that, something does not end
_ORIGINAL, _OPTIMIZED = "the original", "the optimized code"


class Setting(NamedTuple):
    machine: FuzzMachine
    options: Options

    def command(self) -> str:
        passes = "" if self.options.passes is None else f" -passes={','.join(self.options.passes)}"
        threshold = f" -slp-threshold={self.options.slp_threshold:g}" if self.options.slp_threshold else ""
        return f"lanewise opt -S -mcpu={self.machine.cpu}{passes}{threshold}"


class Failure(NamedTuple):
    kind: str  # what shrinking must keep
    detail: str

    @property
    def needs_machine_code(self) -> bool:
        return _ORIGINAL in self.kind or _OPTIMIZED in self.kind


class _Failed(Exception):
    """Its arguments are those of a `Failure`."""


def check(programs: Sequence[Program], setting: Setting, compiles: bool = True) -> Counter[str] | Failure:
    """Counts of what happened, or the first failure. The work is done in a child process, which may crash."""
    passes_named(setting.options.passes)  # refuses unknown ones here, and not in each child
    try:
        return isolated(lambda: _check(programs, setting, compiles))[0]
    except _Failed as failed:
        return Failure(*failed.args)
    except Crash as crash:
        stages = [line for line in str(crash).splitlines() if line.startswith("stage: ")]
        return Failure(f"crash while {stages[-1][7:]}" if stages else "crash", str(crash).splitlines()[-1])


def module_text(programs: Sequence[Program], machine: FuzzMachine) -> str:
    header = f'target datalayout = "{machines.data_layout(machine.triple)}"\ntarget triple = "{machine.triple}"\n'
    return header + "\n".join([*(each.text for each in programs), PRELUDE])


def _check(programs: Sequence[Program], setting: Setting, compiles: bool) -> Counter[str]:
    signal.setitimer(signal.ITIMER_PROF, _SECONDS_A_BATCH + _SECONDS_A_PROGRAM * len(programs))
    gc.disable()  # the child ends with its batch
    machine = setting.machine
    before = exchange.canonical_text(module_text(programs, machine))
    after, counts = _optimize(before, setting)
    counts += _interpret(after, programs, machine)
    if compiles:
        _run(_ORIGINAL, before, programs, machine)
        _run(_OPTIMIZED, after, programs, machine)
    counts["programs"] = len(programs)
    return counts


def _interpret(text: str, programs: Sequence[Program], machine: FuzzMachine) -> Counter[str]:
    _enter("interpreting")
    module, counts = Module(text), Counter[str]()
    for program in programs:
        function = module.parse(program.name)
        try:
            for index, case in enumerate(program.cases):
                interpreter = Interpreter(function, case, fused=machine.fused)
                _compare("wrong IR", program, index, Outcome(interpreter.run(), interpreter.memory.pages))
            counts["interpreted"] += 1
        except Undefined as error:
            raise _Failed("undefined behaviour", f"{_describe(program, index)}: {error}") from None
        except Unmodelled as error:
            counts[f"not interpreted: {error}"] += 1
        module.replace(function)
    if exchange.canonical_text(str(module)) != text:
        raise _Failed("round trip", "parsing and printing the optimized module changes it")
    return counts


def _optimize(text: str, setting: Setting) -> tuple[str, Counter[str]]:
    _enter("optimizing")
    module = Module(text)
    try:
        report = run_pipeline(module, replace(setting.options, cpu=setting.machine.cpu, strict=True))
    except Exception as error:
        cause = error.__cause__ or error
        where = traceback.extract_tb(cause.__traceback__)[-1].name
        raise _Failed(f"{type(cause).__name__} in {where}", "".join(traceback.format_exception(cause))) from None
    try:
        optimized = exchange.canonical_text(str(module))
    except InputError as error:
        raise _Failed("invalid IR", str(error)) from None
    counts = Counter({f"{name}: {kind}": number for (name, kind), number in report.statistics.items()})
    made = {(f"{each.pass_name}: {each.kind}", each.function) for each in report.remarks if each.number}
    counts.update(REACHED + change for change, _ in made)
    counts["changed"] = len(module.changed)
    counts["vectorized"] = len(
        {each.function for each in report.remarks if each.kind in ("plan", "loops") and not each.cause}
    )
    return optimized, counts


def _run(what: str, text: str, programs: Sequence[Program], machine: FuzzMachine) -> None:
    _enter(f"compiling or running {what}")
    try:
        results = execute(text, programs, machine)
    except Crash as crash:
        raise _Failed(f"crash while compiling or running {what}", str(crash)) from None
    for program, outcomes in zip(programs, results):
        for index, outcome in enumerate(outcomes):
            _compare(f"wrong result from {what}", program, index, outcome)


def _enter(stage: str) -> None:
    """Leave word for the parent, in case the process ends."""
    os.write(2, f"stage: {stage}\n".encode())


def _compare(kind: str, program: Program, index: int, outcome: Outcome) -> None:
    if found := difference(program, index, outcome):
        raise _Failed(kind, f"{_describe(program, index)}: {found}")


def _describe(program: Program, index: int) -> str:
    case = program.cases[index]
    places = [f"%{name} = buffer{buffer}+{offset}" for name, (buffer, offset) in zip("abcd", case.pointers)]
    return f"with {', '.join(places)}, %n = {case.integers[0]}, %x = {case.integers[1]:#x}"
