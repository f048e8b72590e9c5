"""Places that every iteration may write, such as a total in a record. A group loads each once, and stores it once."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from lanewise.analysis.dependences.distances import Walk, size_of
from lanewise.ir.function import Instruction
from lanewise.ir.operations import REDUCTIONS
from lanewise.ir.types import IntType
from lanewise.loop.legality.body import Body


class FixedPlace(NamedTuple):
    """Without an `update`, every lane runs all its accesses, and a register takes the value from lane to lane."""

    accesses: list[Instruction]
    update: Instruction | None = None  # of `*p = *p op x`: the terms of the lanes that run it are joined first


def fixed_places(stream: Walk, body: Body, replicated: Container[Instruction]) -> Iterator[FixedPlace]:
    """Of a stream that does not move."""
    offsets = stream.offsets
    for start, first in {offset: it for it, offset in offsets.items() if it.op == "store"}.items():
        accesses = [it for it, offset in offsets.items() if -size_of(it) < offset - start < size_of(first)]
        if all(it in replicated and (offsets[it], it.access_type) == (start, first.access_type) for it in accesses):
            if update := _update(accesses, replicated):
                yield FixedPlace(accesses, update)
            elif all(body.is_unconditional(it.parent) for it in accesses):
                yield FixedPlace(accesses)


def _update(accesses: list[Instruction], replicated: Container[Instruction]) -> Instruction | None:
    match accesses:
        case [Instruction(op="load") as load, Instruction(op="store", operands=[Instruction() as update, _]) as store]:
            is_chain = [*load.users] == [update] and [*update.users] == [store] and load.block is store.block
            if is_chain and isinstance(update.type, IntType) and update.operands.count(load) == 1:
                joins = update.op in REDUCTIONS or (update.op == "sub" and update.operands[0] is load)
                return update if joins and update.operands[update.operands[0] is load] not in replicated else None
    return None
