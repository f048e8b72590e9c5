"""Unroll and jam, with a skew: a nest in front of the old one does several of its rows in one inner loop.

With three rows and a skew of 1, by iteration of the inner loop:

    row 0:   0  1 | 2 ... m-1 |
    row 1:      0 | 1 ... m-2 | m-1
    row 2:        | 0 ... m-3 | m-2  m-1

The old nest does the last rows, and at least one, so it also gives the results.
"""

from __future__ import annotations

from collections.abc import Iterable

from lanewise.analysis.evolution.checks import Within, factored
from lanewise.ir.branches import add_incoming, add_phi, branch, jump
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import add_loop_hints
from lanewise.ir.operations import WRAP
from lanewise.ir.types import I1, I64
from lanewise.ir.values import Value, const_int
from lanewise.ir.witnesses import Jam
from lanewise.loop.emit.entry import Entry
from lanewise.loop.emit.values import BlockBuilder
from lanewise.loop.legality.wavefronts import Wavefront

_KEPT = ("dbg", "tbaa")  # an alias scope may hold for one row only


class JammedNest(Entry):
    def __init__(self, front: Wavefront) -> None:
        super().__init__(front.premises)
        self.front, self.header = front, self.before.new_block()
        self.build, self.planned = (
            BlockBuilder(self.header),
            add_phi(self.header, [(const_int(I64, 0), self.before.block)]),
        )
        self.group = front.premises.witness(
            front.rows, self.header, self.counts.integer(self.limits.total - 1), self.planned
        )
        end = self.loop.latch.terminator
        (test,) = end.operands
        assert isinstance(test, Instruction)
        self.group.ends, self.group.settled = False, {**self.group.settled, test: end.targets[0] is self.loop.header}
        self.carried = {phi: add_phi(self.header, [(start, self.before.block)]) for phi, start in self.starts.items()}
        self.rows: list[dict[Instruction, Instruction]] = [{} for _ in range(front.rows)]
        self.passes = [[dict[Instruction, Instruction]() for _ in range(front.lead + 1)] for _ in self.rows]

    def emit(self) -> Jam:
        front, build, total, last = self.front, self.build, self.group.total, self.front.rows - 1
        counts = (
            Within(self.limits.total - (front.rows + 1)),
            *front.conditions,
            Within(front.length - (front.lead + 1)),
        )
        self.enter(counts, lambda test: [test.passes(factored(front.checks))])
        bound = self.before.operation("sub", total, const_int(I64, last))
        self.before.block.insert(jump(self.header))
        for time in range(2 * front.lead + 1):
            self._run({row: time - front.skew * row for row in range(front.rows)})
        state = {phi: self._value(phi.incoming(self.loop.latch), last, front.lead) for phi in self.carried}
        for phi, new in self.carried.items():
            add_incoming(new, state[phi], build.block)
        self.hand_over(build.block, state)
        self._repeat(self.planned, front.rows, bound, self.resume)
        self.group.new = build.block, self.header
        made = [*self.counting.made, *self.checking.made, *self.before.made, *build.made]
        front.premises.session.erase_unused(made, {total, *self.group.hoisted.values()})
        return Jam(self.group, front.skew, self.carried, self.rows, self.passes)

    def _run(self, numbers: dict[int, int]) -> None:
        """All that happens at one time. Each row is at the pass of this number, if it has such a one."""
        front, instructions = self.front, self.front.premises.body.instructions
        for row in (row for row, number in numbers.items() if not number):
            for phi in front.ready:
                self._value(phi, row, 0)
            self._copy(instructions[: front.start], row, 0)
        if numbers[0] == front.lead:
            self._inner_loop(numbers)
        for row in (row for row, number in numbers.items() if 0 <= number <= front.lead != numbers[0]):
            self._copy(front.inner.header, row, numbers[row])
        for row in (row for row, number in numbers.items() if number == front.lead):
            self._copy(instructions[front.end + 1 :], row, front.lead)

    def _inner_loop(self, numbers: dict[int, int]) -> None:
        front, build, inner = self.front, self.build, self.front.inner
        starts = {(phi, row): self._value(phi, row, at) for row, at in numbers.items() for phi in inner.header.phis}
        before, block = build.block, build.new_block()
        before.insert(jump(block))
        build.block, self.group.headers[inner.header] = block, block
        for (phi, row), start in starts.items():
            self.passes[row][numbers[row]][phi] = build.phi(block, [(start, before)])
        for row, at in numbers.items():
            self._copy(inner.header, row, at)
        for phi, row in starts:
            add_incoming(
                self.passes[row][numbers[row]][phi], self._value(phi.incoming(inner.latch), row, numbers[row]), block
            )
        count, after = self.tester(self.before).integer(front.length - front.lead), build.new_block()
        self._repeat(add_phi(block, [(const_int(I64, 0), before)]), 1, count, after)
        build.block = after

    def _repeat(self, counter: Instruction, step: int, bound: Value, after: Block) -> None:
        build = self.build
        add_incoming(
            counter, following := build.operation("add", counter, const_int(I64, step), flags=WRAP), build.block
        )
        end = build.block.insert(branch(build.compare("ult", following, bound), counter.parent, after))
        add_loop_hints(end, after.function.module, "isvectorized, i32 1", "unroll.runtime.disable")

    def _copy(self, instructions: Iterable[Instruction], row: int, number: int) -> None:
        for it in (each for each in instructions if each.op != "br" and each.op != "phi"):
            self._value(it, row, number)

    def _value(self, old: Value, row: int, number: int) -> Value:
        """In a row, and in one of its passes. It is computed here, unless it has been before."""
        inner = self.front.inner
        if not isinstance(old, Instruction) or not self.loop.defines(old):
            return old
        if old in self.group.hoisted or old in self.group.settled:
            return self.group.hoisted.get(old) or const_int(I1, self.group.settled[old])
        made = self.passes[row][number] if inner.defines(old) else self.rows[row]
        if old in made:
            return made[old]
        if old in self.carried:
            return self._value(old.incoming(self.loop.latch), row - 1, self.front.lead) if row else self.carried[old]
        if old.op == "phi" and inner.defines(old):
            return self._value(old.incoming(inner.latch) if number else inner.start(old), row, max(number - 1, 0))
        if old.op == "phi":
            return self._value(old.operands[0], row, self.front.lead)
        made[old] = copy = old.copy([self._value(each, row, number) for each in old.operands])
        copy.metadata = {kind: node for kind, node in old.metadata.items() if kind in _KEPT}
        return self.build.add(copy)
