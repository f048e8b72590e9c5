"""A function as it stands at one moment, to be compared with what a patch makes of it."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from operator import attrgetter
from typing import NamedTuple

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.hints import RARE, REMAINDER, SETTLED
from lanewise.ir.patches import Patch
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
    """Of all its blocks, or of those that are `near` a patch. The others are the same before and after it."""

    def __init__(self, function: Function, near: Container[Block] | None = None) -> None:
        self.function, self.near, self.entry = function, near, function.entry
        self.blocks = {block: list(block) for block in function.blocks if near is None or block in near}
        self.states = {
            it: State(block, it.next, tuple(it.operands), it.targets, fields(it), it.metadata)
            for block, instructions in self.blocks.items()
            for it in instructions
        }

    def again(self) -> FunctionState:
        """The same part of the function, as it is now."""
        return FunctionState(self.function, self.near)

    def successors(self, block: Block) -> tuple[Block, ...]:
        return self.states[self.blocks[block][-1]].targets if block in self.blocks else block.successors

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
        following = (it for each in self.successors(block) for it in self.blocks.get(each, ()))
        for phi in (self.states[it] for it in following if it.op == "phi"):
            yield from (value for value, source in zip(phi.operands, phi.targets) if source is block)


def blocks_near(function: Function, patch: Patch, watched: Iterable[Instruction] = ()) -> set[Block]:
    """Of a patch that is not yet applied: each block that it names or that holds an instruction which it names,
    those that lead there, and where all of these lead. The users of `watched` instructions count as named."""
    named: list[object] = [function.entry, *(each for it in watched for each in (it, *it.users))]
    for primitive, arguments in patch.edits:
        named += (arguments[0], *arguments[2]) if primitive is Instruction.rewire else arguments  # type: ignore[misc]
    touched = {each for each in named if isinstance(each, Block)}
    for it in named:
        if isinstance(it, Instruction):
            touched.update(it.targets, [it.block] if it.block else ())
    leading = touched.union(*(each.predecessors for each in touched))
    return leading.union(*(each.successors for each in leading if each.last))
