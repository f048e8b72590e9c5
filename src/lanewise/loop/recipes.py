"""A vector iteration as a list of recipes, in the order in which they run. Each says how one part gets its lanes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.loops import Loop
from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Value
from lanewise.loop.legality.body import Node
from lanewise.loop.legality.cursors import Cursor
from lanewise.loop.legality.dependences import InterleaveGroup
from lanewise.loop.legality.recurrences import Chain
from lanewise.loop.legality.selections import Selection
from lanewise.vector.idioms import Idiom


class Induction(NamedTuple):
    """Each lane's value of a counter, from the number of iterations done."""

    phi: Instruction
    step: Polynomial


class Carried(NamedTuple):
    """The lanes of phis that depend on earlier lanes."""

    chain: Chain


class Position(NamedTuple):
    """Notes in which iteration each lane has last made its choice."""

    selection: Selection


class Advance(NamedTuple):
    """A cursor moves by the number of lanes that have stored."""

    cursor: Cursor


class Uniform(NamedTuple):
    """All lanes agree, so one scalar serves."""

    it: Instruction


class Widen(NamedTuple):
    it: Instruction
    is_regrouped: bool  # its lanes hold parts of a sum


class Narrowed(NamedTuple):
    """In a smaller integer type, which gives the same number or at least its `valid` low bits."""

    it: Instruction
    bits: int
    signed: bool
    valid: int


class PairProducts(NamedTuple):
    """A sum of 32 bits, whose products of 16-bit numbers are made and added two at a time."""

    it: Instruction
    pairs: list[tuple[tuple[Value, ...], tuple[Value, ...]]]
    others: list[tuple[Value, int]]  # its other terms, with their factors
    constant: int
    words: int  # that one instruction takes
    are_neighbours: bool  # in memory


class Summand(NamedTuple):
    """An idiom that the back end selects because only the total of its lanes matters."""

    it: Instruction
    idiom: Idiom
    operands: tuple[Value, ...]


class Resize(NamedTuple):
    """An extension or a truncation, put off until a user needs the bits."""

    it: Instruction


class Same(NamedTuple):
    """It repeats an earlier instruction, once the loads that are made again are seen through."""

    it: Instruction
    first: Instruction


class PerLane(NamedTuple):
    """A call, once for each lane."""

    it: Instruction


class VectorCall(NamedTuple):
    """A vector library's function for all lanes."""

    it: Instruction
    name: str


class SquareRoot(NamedTuple):
    """A call of the C library's. If a lane's number is negative, the scalar loop gets the whole group."""

    it: Instruction


class Settled(NamedTuple):
    """A comparison that the run-time checks decide."""

    it: Instruction
    outcome: bool


class Blend(NamedTuple):
    """A phi becomes selects on the masks of its edges."""

    phi: Instruction
    narrowed: Narrowed | None


Bundle = tuple[Value, ...]


class Fold(NamedTuple):
    """Like statements as one, on stand-ins. Each iteration has `times` of its lanes, in the order of memory."""

    times: int
    backwards: bool
    roots: list[Value]
    operations: list[tuple[Operation, list[Instruction]]]  # each with those that it stands for
    leaves: dict[Value, Bundle]


class Saturation(NamedTuple):
    """The fields of a record are clamped and packed by the same instructions."""

    patterns: Sequence[str]  # of each field's clamp; empty if it has none
    bits: int  # of the lanes that are clamped
    register: int


class Access(NamedTuple):
    """uniform    one load for all lanes
    whole      whole vectors and a transpose
    permuted   a whole vector and a shuffle, where constant tables or a periodic index give the addresses
    looked up  a shuffle of a small constant table
    packed     the active lanes side by side, at a cursor
    rows       a short row for each lane
    joined rows  the same, side by side in the order of memory
    tested     rows, once each address has been tested against its object's extent
    """

    group: InterleaveGroup
    way: Literal["uniform", "whole", "permuted", "looked up", "packed", "rows", "joined rows", "tested"]
    under: Block | None  # whose mask it has
    run: int = 1  # so many neighbours are taken apart in place, as the parts of a wider lane
    fold: Fold | None = None  # of the stored values
    saturation: Saturation | None = None


class Enter(NamedTuple):
    """The mask of a block or of an inner loop, from those of its edges."""

    node: Node


class Branch(NamedTuple):
    """The masks of a block's edges."""

    block: Block


class Leave(NamedTuple):
    """If a lane has taken a side exit so far, the scalar loop gets the whole group."""

    fold: Fold | None = None  # of their conditions
    leaves_if: bool = True  # what those then are


class AreSmall(NamedTuple):
    """Unless all lanes of these loads fit so many bits, the next loop gets the group."""

    bits: dict[Instruction, int]


class Skippable(NamedTuple):
    """Recipes that run only if a lane is active in `node`."""

    node: Node
    recipes: list[Recipe]


class InnerLoop(NamedTuple):
    """One loop for all lanes, until the last has left it."""

    loop: Loop
    recipes: list[Recipe]


class Replicate(NamedTuple):
    """What keeps its scalar order, lane after lane."""

    instructions: list[Instruction]


Operation = Uniform | Widen | Narrowed | PairProducts | Summand | Resize | Same | PerLane | VectorCall | Settled
Control = SquareRoot | Enter | Branch | Leave | AreSmall | Skippable | InnerLoop
Recipe = Operation | Control | Induction | Carried | Position | Advance | Blend | Access | Replicate


def flattened(listed: list[Recipe]) -> Iterator[Recipe]:
    for each in listed:
        yield each
        yield from flattened(each.recipes) if isinstance(each, (Skippable, InnerLoop)) else ()
