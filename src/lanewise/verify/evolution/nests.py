"""A loop's blocks and inner loops, as they stand when it is read."""

from __future__ import annotations

from collections.abc import Iterator, Set

from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Edge
from lanewise.verify.verdict import Undecided


class Nest:
    """One edge leads in and one leads back, here and in each inner loop. An edge to a block `left_out` is an exit."""

    def __init__(
        self, latch: Block, header: Block, parent: Nest | None = None, left_out: Set[Block] = frozenset()
    ) -> None:
        self.latch, self.header, self.parent, self.left_out = latch, header, parent, left_out
        self.blocks = _leading_to(latch, header, left_out)
        entries = [each for each in header.predecessors if each is not latch]
        if len(entries) != 1 or len(header.branches) != 2 or entries[0] in self.blocks:
            raise Undecided("a loop has several ways in, or back")
        self.entry = entries[0]
        self.starts = {phi: phi.incoming(self.entry) for phi in header.phis}
        self.nexts = {phi: phi.incoming(latch) for phi in header.phis}
        self.nodes: list[Block | Nest] = []  # each after all that lead to it
        self.level: dict[Block, Nest] = {}  # the innermost loop of each block
        order = self._reverse_postorder()
        if len(order) < len(self.blocks) or not left_out.isdisjoint(self.blocks):
            raise Undecided("a loop can be entered in the middle")
        for block in order:
            back = [each for each in block.predecessors if order.get(each, -1) >= order[block]]
            if block is header or (not back and block not in self.level):
                self.nodes.append(block)
                self.level[block] = self
            elif block not in self.level:
                self.nodes.append(inner := Nest(back[0], block, self, left_out))
                self.level.update(inner.level)
        self.children = [each for each in self.nodes if isinstance(each, Nest)]
        self.exits: list[Edge] = [(at, to) for at in order for to in at.successors if to not in self.blocks]

    def __iter__(self) -> Iterator[Nest]:
        yield self
        for child in self.children:
            yield from child

    def instructions(self) -> Iterator[Instruction]:
        for node in self.nodes:
            yield from node.instructions() if isinstance(node, Nest) else node

    def defines(self, value: Value) -> bool:
        return isinstance(value, Instruction) and value.block in self.blocks

    def incoming(self, phi: Instruction) -> list[tuple[Value, Block]]:
        return [pair for pair in zip(phi.operands, phi.targets) if pair[1] not in self.left_out]

    def always_runs(self, block: Block) -> bool:
        """Whether every iteration that comes to the back edge has run `block`."""
        reached = [self.header] * (block is not self.header)
        for each in reached:
            reached += [to for to in each.successors if to in self.blocks and to is not block and to not in reached]
        return self.latch not in reached

    def _reverse_postorder(self) -> dict[Block, int]:
        finished: list[Block] = []
        seen = set[Block]()

        def visit(block: Block) -> None:
            seen.add(block)
            if block.terminator.op != "br" or len(set(block.successors)) != len(block.successors):
                raise Undecided("a loop has a branch that is not simple")
            for each in block.successors:
                if each in self.blocks and each not in seen:
                    visit(each)
            finished.append(block)

        visit(self.header)
        return {block: rank for rank, block in enumerate(reversed(finished))}


def _leading_to(latch: Block, header: Block, left_out: Set[Block]) -> set[Block]:
    found, pending = {header, latch}, [latch] * (latch is not header)
    for block in pending:
        if not block.branches:
            raise Undecided("a loop can be entered in the middle")
        sources = [each for each in block.predecessors if each not in found and each not in left_out]
        pending += sources
        found.update(sources)
    return found
