"""Loads of one place, such as a bound or a pointer in a record, that LLVM has left in a loop because a store might
change it. Copies before the loop stand for them, and a check shows that no store does."""

from __future__ import annotations

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.loops import Loop
from lanewise.ir.function import NO_METADATA, Block, Instruction
from lanewise.ir.values import Value


def invariants(loop: Loop, aliasing: Aliasing) -> list[Instruction]:
    """The loads that each iteration starts by running, and what is computed from those alone."""
    found: dict[Value, bool] = {}  # whether it is sure to be the same in the first iteration, whatever is stored
    written = {aliasing.address(it)[2:4] for it in loop.instructions() if it.op == "store"}
    always, has_stored = _always_run(loop), False
    for it in loop.instructions():
        has_stored = has_stored or it.op == "store"
        inside = [each for each in it.operands if loop.defines(each)]
        if not all(each in found for each in inside):
            continue
        if it.op == "load":
            if it.block in always and aliasing.address(it)[2:4] not in written and all(map(found.get, inside)):
                found[it] = not has_stored
        elif is_speculatable(it) and it.op != "freeze":
            found[it] = all(map(found.get, inside))
    listed = [it for it in found if isinstance(it, Instruction)]
    return listed if any(it.op == "load" for it in listed) else []


def hoist(listed: list[Instruction], preheader: Block) -> dict[Instruction, Instruction]:
    """Returns the copies by original."""
    copies: dict[Value, Instruction] = {}
    made: dict[object, Instruction] = {}
    for it in listed:
        copy = it.copy([copies.get(each, each) for each in it.operands])
        copy.metadata = {"dbg": it.metadata["dbg"]} if "dbg" in it.metadata else NO_METADATA
        key = it.op, it.type, it.flags, it.predicate, it.align, it.element_type, it.call, *copy.operands
        copies[it] = made.get(key) or made.setdefault(key, preheader.insert(copy, preheader.terminator))
    return {it: copies[it] for it in listed}


def _always_run(loop: Loop) -> set[Block]:
    """The blocks that an iteration comes to before it can leave."""
    found, ahead = set[Block](), {loop.header}
    inner = {block for child in loop.children for block in child.blocks}
    for block in loop.blocks:
        ahead.discard(block)
        if not ahead and block not in inner:
            found.add(block)
        if not all(to in loop.blocks for to in block.successors):
            break
        ahead.update(to for to in block.successors if not (block in inner and _is_earlier(to, block, loop)))
    return found


def _is_earlier(block: Block, other: Block, loop: Loop) -> bool:
    return next(each for each in loop.blocks if each in (block, other)) is block
