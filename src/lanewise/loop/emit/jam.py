"""Unroll and jam, with a skew: a nest in front of the old one does several of its rows in one inner loop.

With three rows and a skew of 1, by iteration of the inner loop:

    row 0:   0  1 | 2 ... m-1 |
    row 1:      0 | 1 ... m-2 | m-1
    row 2:        | 0 ... m-3 | m-2  m-1

The old nest does the last rows, and at least one, so it also gives the results.
"""

from __future__ import annotations

from lanewise.analysis.evolution.checks import Within, factored
from lanewise.ir.branches import add_incoming, add_phi, branch, jump
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import add_loop_hints
from lanewise.ir.operations import WRAP
from lanewise.ir.types import I1, I64
from lanewise.ir.values import Value, const_int
from lanewise.ir.witnesses import Jam
from lanewise.loop.emit.entry import Entry
from lanewise.loop.emit.rows import RowCopies
from lanewise.loop.emit.values import BlockBuilder
from lanewise.loop.legality.wavefronts import Wavefront

_NONE = const_int(I64, 0)


class JammedNest(Entry):
    def __init__(self, front: Wavefront) -> None:
        super().__init__(front.premises)
        self.front, self.build, before = front, BlockBuilder(self.before.new_block()), self.before.block
        self.planned, total = add_phi(self.build.block, [(_NONE, before)]), self.counts.integer(self.limits.total - 1)
        self.group, end = (
            front.premises.witness(front.rows, self.build.block, total, self.planned),
            self.loop.latch.terminator,
        )
        (test,) = end.operands
        assert isinstance(test, Instruction)
        self.group.ends, self.group.settled = False, {**self.group.settled, test: end.targets[0] is self.loop.header}
        self.copies = RowCopies(self.loop, self.build, before, (front.rows, front.lead + 1), self._known)

    def emit(self) -> Jam:
        front, build, group, header = self.front, self.build, self.group, self.build.block
        counts = Within(self.limits.total - (front.rows + 1)), Within(front.length - (front.lead + 1))
        self.enter((*counts, *front.conditions), lambda test: [test.passes(factored(front.checks))])
        bound = self.before.operation("sub", group.total, const_int(I64, front.rows - 1))
        self.before.block.insert(jump(header))
        for time in range(2 * front.lead + 1):
            self._run([time - front.skew * row for row in range(front.rows)])
        rows = self.copies.finish(front.skew)
        self.hand_over(build.block, {phi: new.incoming(build.block) for phi, new in rows.carried.items()})
        self._repeat(self.planned, front.rows, bound, self.resume)
        group.new = build.block, header
        made = [*self.counting.made, *self.checking.made, *self.before.made, *build.made]
        front.premises.session.erase_unused(made, {group.total, *group.hoisted.values()})
        return Jam(group, rows)

    def _known(self, old: Instruction, number: int) -> Value | None:
        return const_int(I1, self.group.settled[old]) if old in self.group.settled else self.group.hoisted.get(old)

    def _run(self, numbers: list[int]) -> None:
        """All that happens at one time. Each row is at the pass of this number, if it has such a one."""
        front, copies = self.front, self.copies
        for row in (row for row, number in enumerate(numbers) if not number):
            for phi in front.ready:
                copies.value(phi, row, 0)
            copies.copy(copies.opening, row, 0)
        if numbers[0] == front.lead:
            self._inner_loop(numbers)
        for row in (row for row, number in enumerate(numbers) if 0 <= number <= front.lead != numbers[0]):
            copies.copy(front.inner.header, row, numbers[row])
        for row in (row for row, number in enumerate(numbers) if number == front.lead):
            copies.copy(copies.closing, row, front.lead)

    def _inner_loop(self, numbers: list[int]) -> None:
        front, build, inner, copies = self.front, self.build, self.front.inner, self.copies
        starts = {(phi, *at): copies.value(phi, *at) for at in enumerate(numbers) for phi in inner.header.phis}
        before, block = build.block, build.new_block()
        before.insert(jump(block))
        build.block, self.group.headers[inner.header] = block, block
        phis = {key: build.phi(block, [(start, before)]) for key, start in starts.items()}
        for (phi, row, number), new in phis.items():
            copies.passes[row][number][phi] = new
        for at in enumerate(numbers):
            copies.copy(inner.header, *at)
        for (phi, row, number), new in phis.items():
            add_incoming(new, copies.value(phi.incoming(inner.latch), row, number), block)
        count, after = self.tester(self.before).integer(front.length - front.lead), build.new_block()
        self._repeat(add_phi(block, [(_NONE, before)]), 1, count, after)
        build.block = after

    def _repeat(self, counter: Instruction, step: int, bound: Value, after: Block) -> None:
        build = self.build
        following = build.operation("add", counter, const_int(I64, step), flags=WRAP)
        add_incoming(counter, following, build.block)
        end = build.block.insert(branch(build.compare("ult", following, bound), counter.parent, after))
        add_loop_hints(end, after.function.module, "isvectorized, i32 1", "unroll.runtime.disable")
