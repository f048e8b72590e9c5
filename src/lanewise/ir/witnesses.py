"""What a pass tells the checker of a new loop, so that it need not guess. Each entry is a claim to prove."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Value

Edge = tuple[Block, Block]


class Element(NamedTuple):
    """One element of a new load or store, or of a folded operation, does the old `access` of these lanes."""

    access: Instruction
    lanes: Sequence[int]
    others: Sequence[Instruction] = ()  # accesses of the same place on other paths, which it does too


class Selection(NamedTuple):
    """Old phis that are only ever overwritten, all at once: by the last iteration that does so, or by that with the
    best `key`. Each lane keeps its own choice, and in `position` the number of iterations up to it."""

    phis: Sequence[Instruction]
    key: Instruction | None
    position: Instruction  # a new phi
    now: Value  # each lane's own number
    chosen: Instruction  # a freeze: the lanes that overwrite
    nans: Instruction | None = None  # a freeze: those whose candidate is a NaN, if the group is then given up


class SmallLoads(NamedTuple):
    """Old loads that fit so many bits, without a sign. A group is given up at once if they do not."""

    loads: Sequence[Instruction]
    bits: int
    too_large: Instruction  # compares the `or` of their freezes


@dataclass
class Lockstep:
    """A new loop in front of an old one does `vf` of its iterations at a time, each in a lane.

    Keys are of the old loop, but for those of `accesses`. A new scalar stands for all lanes.
    """

    vf: int
    old: Edge  # the back edges
    new: Edge
    total: Value  # the new loop does no more of the old iterations than these
    done: Value  # how many come before the first lane's
    ends: bool = True  # the old latch only counts, so a group may hold the last iteration; else it is a side exit
    active: Instruction | None = None  # the lanes that are below the total, where a group may run over it
    skipped: Instruction | None = None  # the lanes before the first that takes a side exit, if the old loop omits them
    reenters: bool = False  # in the last phase, the old loop gets a way back to the new one

    # What holds of those iterations.
    left_out: Set[Block] = frozenset()  # a lane that comes to one of these blocks takes a side exit
    hoisted: Mapping[Instruction, Instruction] = field(default_factory=dict)  # equal to their copies before the loop
    fixed: Mapping[Value, int] = field(default_factory=dict)  # values from before the loop
    small: Mapping[Value, int] = field(default_factory=dict)  # invariants that fit so many bits, with a sign
    small_loads: SmallLoads | None = None
    settled: Mapping[Instruction, bool] = field(default_factory=dict)  # comparisons, with their outcomes
    unwrapped: Sequence[tuple[Value, str]] = ()  # narrow sums and products that stay in the range of an extension

    # The header's phis, other than inductions.
    carried: dict[Instruction, Instruction] = field(default_factory=dict)  # a new phi's last lane is the first lane's
    parts: dict[Instruction, Instruction] = field(default_factory=dict)  # each lane gathers, or selects, by itself
    selections: list[Selection] = field(default_factory=list)
    cursors: dict[Instruction, Instruction] = field(default_factory=dict)  # carried ones, with how many lanes move them
    periodic: set[Instruction] = field(default_factory=set)  # each group starts as the first does

    values: dict[Instruction, Sequence[Instruction]] = field(default_factory=dict)  # one for all lanes, or for each
    narrowed: dict[Instruction, int] = field(
        default_factory=dict
    )  # of those: the same operation, with so many bits right
    folded: dict[Instruction, tuple[Sequence[Element], int]] = field(default_factory=dict)  # the same, by new value
    accesses: dict[Instruction, Sequence[Element | None]] = field(default_factory=dict)
    lookups: dict[Instruction, Sequence[Element]] = field(default_factory=dict)  # new shuffles of constant tables
    packed: dict[Instruction, Instruction] = field(default_factory=dict)  # new stores, with the old one at a cursor
    places: list[Sequence[Instruction]] = field(default_factory=list)  # accesses of one place, which a register holds
    terms: dict[Instruction, Value] = field(default_factory=dict)  # by the store of `*p = *p op x`: each lane's x
    headers: dict[Block, Block] = field(default_factory=dict)  # of inner loops
    running: dict[Block, Instruction] = field(default_factory=dict)  # by header: the lanes still in an inner loop
    left_by: dict[Edge, Instruction] = field(default_factory=dict)  # the lanes that took one of its several exits


class Rows(NamedTuple):
    """Scalar copies of some rows of a nest: of the outer loop's own code, and of the inner loop's for some passes.

    An old instruction has its copy, or a value that it is known to equal.
    """

    carried: Mapping[Instruction, Instruction]  # the outer loop's phis
    outer: Sequence[Mapping[Instruction, Value]]  # by row
    passes: Sequence[Sequence[Mapping[Instruction, Value]]]  # by row
    skew: int = 0  # the passes by which each row is behind the one before


class Jam(NamedTuple):
    """A new nest does `vf` rows of an old one at a time. One pass of each row is in the new inner loop."""

    group: Lockstep  # the counts and the premises
    rows: Rows


class Unrolled(NamedTuple):
    """Where a test finds that the inner loop has so many passes, a loop of one block does the whole old nest."""

    back_edge: Edge
    block: Block
    rows: Rows


class Peeled(NamedTuple):
    """Copies of a loop's first iterations stand before it."""

    back_edge: Edge
    iterations: Sequence[Mapping[Instruction, Instruction]]


class CarriedLoads(NamedTuple):
    """A loop of one block stays, with a phi in the place of each of these loads."""

    block: Block
    phis: Mapping[Instruction, Instruction]


class CarriedTotal(NamedTuple):
    """A loop stays, and the lanes of its new phis hold parts of what `phi` held."""

    back_edge: Edge
    phi: Instruction
    parts: Sequence[Instruction]


Witness = Lockstep | Jam | Unrolled | Peeled | CarriedLoads | CarriedTotal
