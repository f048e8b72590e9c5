"""The way into a new loop that stands in front of the old one, and the way on to that.

counting:  if too few iterations are left, go to resume
checking:  if a run-time check fails, go to resume
before:    what does not change in the new loop
resume:    the old loop's phis, for each way that leads to it
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from lanewise.analysis.evolution.checks import Within, simplified
from lanewise.analysis.evolution.evolution import Atom
from lanewise.ir.branches import add_incoming, branch, remove_trivial_phis, split_edges
from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Value
from lanewise.loop.emit.values import BlockBuilder
from lanewise.loop.legality.body import Obstacle
from lanewise.loop.legality.premises import Premises
from lanewise.transform.versioning.checks import Tester, join


class Entry:
    resume: Block

    def __init__(self, premises: Premises) -> None:
        self.premises, self.loop, self.limits = premises, premises.loop, premises.limits
        self.starts = {phi: self.loop.start(phi) for phi in self.loop.header.phis}
        self.counting = BlockBuilder(split_edges(self.loop.entries, self.loop.header))
        remove_trivial_phis([self.counting.block])
        self.checking = BlockBuilder(self.counting.new_block())
        self.before = BlockBuilder(self.checking.new_block())
        self._freezes: dict[Atom, Value] = {}
        self.counts = Tester(premises.evolution, self.counting, self.frozen)

    def frozen(self, value: Atom) -> Value:
        """All checks and addresses must see the same value, even one that the old loop would not have needed."""
        assert isinstance(value, Value)
        if isinstance(value, Instruction) and value.block in (self.checking.block, self.before.block):
            return value
        if value not in self._freezes:
            freeze = Instruction("freeze", value.type, [value])
            self._freezes[value] = self.counting.block.insert(freeze, self.counting.block.first)
            self.counting.made.append(freeze)
        return self._freezes[value]

    def tester(self, build: BlockBuilder) -> Tester:
        tester = Tester(self.premises.evolution, build, self.frozen)
        tester.reuse(self.counts)
        return tester

    def enter(self, counts: Iterable[Within], tests: Callable[[Tester], Iterable[Value]]) -> None:
        counting, checking = self.counting, self.checking
        if (enough := simplified((*self.limits.conditions, *counts))) is None:
            raise Obstacle("no-gain", "it has too few iterations")
        test, self.resume = self.counts.holds(enough), split_edges([counting.block], self.loop.header)
        counting.block.terminator.erase()
        counting.block.insert(branch(test, checking.block, self.resume))
        safe = join(checking, "and", list(tests(self.tester(checking))))
        checking.block.insert(branch(safe, self.before.block, self.resume))
        self.hand_over(checking.block, self.starts)

    def hand_over(self, source: Block, state: Mapping[Instruction, Value]) -> None:
        for phi, value in state.items():
            resumed = phi.incoming(self.resume)
            assert isinstance(resumed, Instruction)
            add_incoming(resumed, value, source)
