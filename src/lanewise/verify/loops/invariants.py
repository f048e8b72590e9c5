"""Shows that the copies before a loop are safe to run, and that they are what the loop computes for as long as no
store changes what they read. `dependences.py` shows that none does."""

from __future__ import annotations

from collections.abc import Mapping

from lanewise.ir.function import Block, Instruction
from lanewise.verify.changes.snapshots import fields
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.semantics.instructions import is_harmless
from lanewise.verify.verdict import require


def check_copies(loop: Nest, copies: Mapping[Instruction, Instruction]) -> None:
    is_bare = all(it.op in ("phi", "br") or it in copies.values() for it in loop.entry)
    require(not copies or is_bare, "nothing stands between the copies and the loop")
    unsure: set[Instruction] = set()  # a store of the first iteration may come before the original
    has_stored, found = False, 0
    for it in loop.instructions():
        has_stored = has_stored or it.op == "store"
        if copy := copies.get(it):
            inside = [each for each in it.operands if isinstance(each, Instruction) and loop.defines(each)]
            operands = [
                copies.get(each) if isinstance(each, Instruction) and each in inside else each for each in it.operands
            ]
            is_alike = fields(it) == fields(copy) and operands == copy.operands and copy.metadata.keys() <= {"dbg"}
            require(is_alike and copy.block is loop.entry, "an invariant is copied as it is")
            if it.op == "load":
                require(unsure.isdisjoint(inside) and _runs_first(it.parent, loop), "an invariant can be loaded")
            else:
                require(is_harmless(it, it.operands) and it.op != "freeze", "an invariant can be computed")
            if (has_stored and it.op == "load") or not unsure.isdisjoint(inside):
                unsure.add(it)
            found += 1
    require(found == len(copies), "the witness fits")


def _runs_first(block: Block, loop: Nest) -> bool:
    """Whether an iteration comes to it before it can leave or end."""
    reached = [loop.header] * (block is not loop.header)
    for each in reached:
        if each is loop.latch or not loop.blocks.issuperset(each.successors):
            return False
        reached += [to for to in each.successors if to is not block and to not in reached]
    return True
