"""A function as it stands at one moment, to be compared with what a patch makes of it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from operator import attrgetter
from typing import NamedTuple

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.hints import RARE, REMAINDER, SETTLED
from lanewise.ir.values import Value

fields = attrgetter("op", "type", "flags", "predicate", "align", "indices", "element_type", "call", "template")


class State(NamedTuple):
    block: Block
    next: Instruction | None
    operands: tuple[Value, ...]
    targets: tuple[Block, ...]
    fields: tuple[object, ...]  # all else that says what it does, but for its metadata
    metadata: Mapping[str, str]

    def does_the_same(self, other: State, ignoring: Collection[str] = ()) -> bool:
        """Given like operands."""
        if self.metadata is other.metadata:
            return self.fields == other.fields and len(self.operands) == len(other.operands)
        kinds = (self.metadata.keys() | other.metadata.keys()).difference((RARE, REMAINDER, SETTLED), ignoring)
        alike = self.fields == other.fields and all(
            self.metadata.get(each) == other.metadata.get(each) for each in kinds
        )
        return alike and len(self.operands) == len(other.operands)


class FunctionState:
    def __init__(self, function: Function) -> None:
        self.entry = function.entry
        self.blocks = {block: list(block) for block in function.blocks}
        self.states = {
            it: State(
                block,
                it.next,
                tuple(it.operands),
                it.targets,
                fields(it),
                it.metadata,
            )
            for block, instructions in self.blocks.items()
            for it in instructions
        }

    def successors(self, block: Block) -> tuple[Block, ...]:
        return self.states[self.blocks[block][-1]].targets

    def reached(self, start: Block, last: Block | None = None, without: Block | None = None) -> list[Block]:
        """From `start`, going no further than `last`, and never into `without`."""
        found, seen = [start], {start, without}
        for block in found:
            for each in self.successors(block) if block is not last else ():
                if each not in seen:
                    seen.add(each)
                    found.append(each)
        return found

    def reads(self, block: Block) -> Iterator[Value]:
        """The values that are read in it, or by phis on the edges that leave it."""
        for it in self.blocks[block]:
            yield from self.states[it].operands if it.op != "phi" else ()
        for phi in (self.states[it] for each in self.successors(block) for it in self.blocks[each] if it.op == "phi"):
            yield from (value for value, source in zip(phi.operands, phi.targets) if source is block)
