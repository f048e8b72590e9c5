"""What a pass offers where the worth of a change depends on what else could be done. `choose.py` decides."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lanewise.analysis.loops import Loop
from lanewise.ir.function import Instruction
from lanewise.report.records import Remark
from lanewise.session import Step


class Withdrawn(Exception):
    """Raised by a candidate's steps: it cannot be made after all."""


@dataclass
class Candidate:
    """Changes to a region that pay only through the vectors that SLP then finds in it. Its trial shows their worth."""

    region: Sequence[Instruction]
    steps: Callable[[], Iterator[Step]]  # each is applied before the next is asked for
    removes_branches: bool = False  # whose odds are only guessed
    remark: Remark | None = None  # that of one of the steps, which is to show the costs
    guards: tuple[str, ...] = ()  # these two go on the remarks of all that is done behind its run-time checks
    parameters: tuple[int, ...] = ()


class SpecialCase(NamedTuple):
    """A version of the loop around a loop, for one count of the inner one. It pays through SLP."""

    trips: int
    steps: Callable[[], Iterator[Step]]


@dataclass
class LoopCandidate:
    """A way to run a loop with vectors, and its price."""

    loop: Loop
    time: float  # of an iteration of the old loop
    vf: int
    steps: Callable[[], Iterator[Step]]
    remark: Remark
    checks: float = 0.0  # the part of that time which its run-time checks take
    special_cases: Sequence[SpecialCase] = ()
    least: int = 1  # the fewest iterations for which it uses vectors
    refusal: Callable[[], Iterator[Step]] | None = None  # keeps a default from happening
    is_default: bool = False  # it is what happens without us, so it is the rivals that have to win
    excuse: Remark | None = None  # what is said if it loses
