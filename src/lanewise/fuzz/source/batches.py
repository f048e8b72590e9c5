"""What C and Numba share: a batch of programs is generated and checked, and each that fails is shrunk and saved."""

from __future__ import annotations

import pkgutil
from collections import Counter
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NamedTuple

import lanewise
from lanewise.fuzz.campaign import REACHED, CampaignRequest, Outcome, Saved, write
from lanewise.fuzz.source.functions import generate
from lanewise.fuzz.source.inputs import Input, draw_inputs
from lanewise.fuzz.source.model import Program
from lanewise.fuzz.source.shrinking import shrink

SIZE = 160  # nodes
THRESHOLDS = (0, -4, 0, -20, 0, -60, -10)  # below zero, plans that lose are taken too
_INPUTS, _SHRINKING_STEPS = 32, 200


class Subject(NamedTuple):
    program: Program
    inputs: Sequence[Input]


class Failure(NamedTuple):
    kind: str  # what shrinking must keep
    detail: str
    inputs: Sequence[Input]  # those that it takes
    text: str  # a program that shows it
    is_ours: bool = True


class Verdict(NamedTuple):
    runs: int = 0  # the inputs on which the program is well defined
    changes: frozenset[str] = frozenset()
    failure: Failure | None = None


class Language(NamedTuple):
    """With one batch's setting."""

    check: Callable[[Sequence[Subject]], list[Verdict]]
    command: str  # that runs the saved file {0}
    suffix: str
    comment: str


def check_seeds(request: CampaignRequest, seeds: range, language: Language) -> Outcome:
    _import_the_optimizer()
    is_numba = request.language == "numba"
    programs = [generate(seed, is_numba, request.size or SIZE) for seed in seeds]
    verdicts = language.check([Subject(each, draw_inputs(each, _INPUTS, is_numba)) for each in programs])
    outcome = Outcome(Counter(programs=len(programs)), [])
    for program, (runs, changes, failure) in zip(programs, verdicts):
        outcome.counts["runs" if runs else "programs without a valid input"] += runs or 1
        if runs:
            outcome.counts.update({REACHED + each.partition(":")[0] for each in changes})
            outcome.counts.update(f"programs in detail, {each}" for each in changes)
            outcome.counts["vectorized"] += any(each.startswith(("iteration-lanes", "slp-")) for each in changes)
        if failure:
            failure = _shrunk(program, failure, language) if request.shrink and failure.is_ours else failure
            path = request.out / ("" if failure.is_ours else "stock") / f"{program.name}{language.suffix}"
            header = [failure.kind, *failure.detail.splitlines(), language.command.format(path.name)]
            outcome.saved.append(
                Saved(write(path, language.comment, header, failure.text), failure.kind, failure.is_ours)
            )
    return outcome


def _shrunk(program: Program, failure: Failure, language: Language) -> Failure:
    def fails(smaller: Program) -> bool:
        nonlocal failure
        found = language.check([Subject(smaller, inputs)])[0].failure
        if found and found.kind == failure.kind and found.is_ours:
            failure = found
        return failure is found

    inputs = list(failure.inputs)
    if inputs:  # the first that fails is saved, so short counts go before it; Numba's first call stays first
        *first, last = inputs
        shorter = [last._replace(scalars=(n, *last.scalars[1:])) for n in (4, 9, 17, 33) if n < last.scalars[0]]
        inputs = [*first, *shorter, last]
    shrink(program, fails, _SHRINKING_STEPS)
    return failure


def _import_the_optimizer() -> None:
    """Here, so that each child process need not."""
    for module in pkgutil.walk_packages(lanewise.__path__, "lanewise."):
        if not module.name.startswith(("lanewise.fuzz", "lanewise.drivers.numba", "lanewise.__main__")):
            import_module(module.name)
