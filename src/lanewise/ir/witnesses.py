"""What a pass tells the checker of a new loop, so that it need not guess. Each entry is a claim to prove."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Value

Edge = tuple[Block, Block]


class Element(NamedTuple):
    """One element of a new load or store does the old `access` of these lanes."""

    access: Instruction
    lanes: Sequence[int]


@dataclass
class Lockstep:
    """A new loop in front of an old one does `vf` of its iterations at a time, each in a lane.

    Keys are of the old loop, but for those of `accesses`. A new scalar stands for all lanes.
    """

    vf: int
    old: Edge  # the back edges
    new: Edge
    done: Value  # how many old iterations come before the first lane's
    carried: dict[Instruction, Instruction] = field(default_factory=dict)  # the first lane's value, or a sum's parts
    values: dict[Instruction, Sequence[Instruction]] = field(default_factory=dict)  # one for all lanes, or for each
    accesses: dict[Instruction, Sequence[Element | None]] = field(default_factory=dict)
    settled: dict[Instruction, bool] = field(default_factory=dict)  # comparisons that the run-time checks decide
    headers: dict[Block, Block] = field(default_factory=dict)  # of inner loops
    running: dict[Block, Instruction] = field(default_factory=dict)  # by header: the lanes still in an inner loop
    left_by: dict[Edge, Instruction] = field(default_factory=dict)  # the lanes that took one of its several exits


class CarriedLoads(NamedTuple):
    """A loop of one block stays, with a phi in the place of each of these loads."""

    block: Block
    phis: Mapping[Instruction, Instruction]


class CarriedTotal(NamedTuple):
    """A loop stays, and the lanes of its new phis hold parts of what `phi` held."""

    back_edge: Edge
    phi: Instruction
    parts: Sequence[Instruction]


Witness = Lockstep | CarriedLoads | CarriedTotal
