"""A vector iteration as a list of recipes, in the order in which they run. Each says how one part gets its lanes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.loops import Loop
from lanewise.ir.function import Block, Instruction
from lanewise.loop.legality.body import Node
from lanewise.loop.legality.dependences import InterleaveGroup


class Induction(NamedTuple):
    """Each lane's value of a counter, from the number of iterations done."""

    phi: Instruction
    step: Polynomial


class Splice(NamedTuple):
    """A fixed-order recurrence: each lane gets what the lane before it computes."""

    phi: Instruction


class Uniform(NamedTuple):
    """All lanes agree, so one scalar serves."""

    it: Instruction


class Widen(NamedTuple):
    it: Instruction
    is_regrouped: bool  # its lanes hold parts of a sum


class Narrowed(NamedTuple):
    """In a smaller integer type that gives the same number."""

    it: Instruction
    bits: int
    signed: bool


class Resize(NamedTuple):
    """An extension or a truncation, put off until a user needs the bits."""

    it: Instruction


class PerLane(NamedTuple):
    """A call without effects, once for each lane."""

    it: Instruction


class Settled(NamedTuple):
    """A comparison that the run-time checks decide."""

    it: Instruction
    outcome: bool


class Blend(NamedTuple):
    """A phi becomes selects on the masks of its edges."""

    phi: Instruction


class Access(NamedTuple):
    """One load for all lanes; whole vectors and a transpose; or a short row for each lane, perhaps once its address
    has been tested against its object's extent."""

    group: InterleaveGroup
    way: Literal["uniform", "whole", "rows", "tested"]
    under: Block | None  # whose mask it has


class Enter(NamedTuple):
    """The mask of a block or of an inner loop, from those of its edges."""

    node: Node


class Branch(NamedTuple):
    """The masks of a block's edges. If a lane takes a side exit, the scalar loop gets the whole group."""

    block: Block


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


Operation = Uniform | Widen | Narrowed | Resize | PerLane | Settled
Recipe = Operation | Induction | Splice | Blend | Access | Enter | Branch | Skippable | InnerLoop | Replicate


def flattened(listed: list[Recipe]) -> Iterator[Recipe]:
    for each in listed:
        yield each
        yield from flattened(each.recipes) if isinstance(each, Skippable | InnerLoop) else ()
