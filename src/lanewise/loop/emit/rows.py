"""Scalar copies of the rows of a straight nest."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from lanewise.analysis.loops import Loop
from lanewise.ir.branches import add_incoming, add_phi
from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Rows
from lanewise.loop.emit.values import BlockBuilder

_KEPT = ("dbg", "tbaa")  # an alias scope may hold for one run of the inner loop only


class RowCopies:
    """They go in the block of `build`, the header of a loop that is entered from `before`.

    `known` gives the value of an instruction in a pass, if it needs no copy.
    """

    def __init__(
        self,
        loop: Loop,
        build: BlockBuilder,
        before: Block,
        shape: tuple[int, int],
        known: Callable[[Instruction, int], Value | None],
    ) -> None:
        self.loop, self.inner, self.build, self.known, (rows, passes) = loop, loop.children[0], build, known, shape
        self.carried = {phi: add_phi(build.block, [(loop.start(phi), before)]) for phi in loop.header.phis}
        self.outer = [dict[Instruction, Value]() for _ in range(rows)]
        self.passes = [[dict[Instruction, Value]() for _ in range(passes)] for _ in range(rows)]
        listed, self.last = loop.instructions(), passes - 1
        self.opening = listed[: listed.index(self.inner.header.start)]
        self.closing = listed[listed.index(self.inner.header.terminator) :]

    def copy(self, instructions: Iterable[Instruction], row: int, number: int) -> None:
        for it in (each for each in instructions if each.op not in ("br", "phi")):
            self.value(it, row, number)

    def value(self, old: Value, row: int, number: int) -> Value:
        """In a row, and in one of its passes. It is computed here, unless it has been before."""
        if not isinstance(old, Instruction) or not self.loop.defines(old):
            return old
        inner = self.inner
        made = self.passes[row][number] if inner.defines(old) else self.outer[row]
        if found := made.get(old) or self.known(old, number):
            return made.setdefault(old, found)
        if old in self.carried:
            return self.value(old.incoming(self.loop.latch), row - 1, self.last) if row else self.carried[old]
        if old.op == "phi" and inner.defines(old):
            return self.value(old.incoming(inner.latch) if number else inner.start(old), row, max(number - 1, 0))
        if old.op == "phi":
            return self.value(old.operands[0], row, self.last)
        made[old] = copy = old.copy([self.value(each, row, number) for each in old.operands])
        copy.metadata = {kind: node for kind, node in old.metadata.items() if kind in _KEPT}
        return self.build.add(copy)

    def at_end(self, old: Value) -> Value:
        return self.value(old, len(self.outer) - 1, self.last)

    def finish(self, skew: int = 0) -> Rows:
        """In the new loop's latch."""
        for phi, new in self.carried.items():
            add_incoming(new, self.at_end(phi.incoming(self.loop.latch)), self.build.block)
        return Rows(self.carried, self.outer, self.passes, skew)
