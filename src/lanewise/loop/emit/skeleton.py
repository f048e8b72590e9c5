"""Puts a vector loop in front of the scalar one, which stays to do whatever is left.

if enough iterations and the guards hold:
    do a group of iterations, unless one of them takes a side exit; while a whole group is left
the scalar loop, from the first iteration not yet done

A last group may turn off the lanes that are too many. Where an iteration may be done twice, it may instead step back
to end with the loop.
"""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.analysis.arrays import object_extent
from lanewise.analysis.evolution.checks import Within, factored
from lanewise.ir.branches import add_incoming, branch, jump
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import add_loop_hints
from lanewise.ir.types import I1, I64
from lanewise.ir.values import Value, const_int
from lanewise.loop import recipes
from lanewise.loop.emit.entry import Entry
from lanewise.loop.emit.iteration import VectorLoop
from lanewise.loop.emit.values import BlockBuilder
from lanewise.loop.legality.body import Obstacle
from lanewise.loop.plan import LoopPlan
from lanewise.session import Session
from lanewise.transform.versioning.checks import Tester
from lanewise.vector.masks import as_bits


class Skeleton(Entry):
    """Up to `few` iterations are done faster by the scalar loop than by a group."""

    def __init__(self, plan: LoopPlan, session: Session, few: int) -> None:
        super().__init__(plan.premises)
        self.plan, self.session, self.few, self._given_up = plan, session, min(few, plan.vf - 1), list[Block]()
        self.vector = VectorLoop(plan, self.before, self.counts.integer(self.limits.total), self.frozen, self._give_up)

    def emit(self) -> None:
        vector, before, vf, module = self.vector, self.before, const_int(I64, self.plan.vf), self.session.module
        total = vector.witness.total
        self._enter()
        last_start = before.operation("sub", total, vf)
        bound: Value = total if self.plan.shape.masked else before.operation("add", last_start, const_int(I64, 1))
        if may_repeat := self._may_repeat():
            bound = before.select(may_repeat, before.operation("sub", total, const_int(I64, self.few)), bound)
        vector.emit(bound, last_start if may_repeat else None)
        add_loop_hints(vector.witness.new[0].terminator, module, "isvectorized, i32 1", "unroll.runtime.disable")
        if not self.plan.shape.masked:  # a short loop that straddles a line of code takes twice as long
            add_loop_hints(vector.witness.new[0].terminator, module, "align, i32 32")
        for latch in vector.inner_latches:
            add_loop_hints(latch, module, "isvectorized, i32 1")
        self._leave(total if self.plan.shape.masked else vector.build.operation("add", vector.witness.done, vf))
        vector.erase_unused(self.session, [*self.counting.made, *self.checking.made])

    def _enter(self) -> None:
        plan, total = self.plan, self.limits.total
        least = max(1 if total.constant else plan.shape.least, 1 if plan.shape.masked else plan.vf)
        if least >= plan.shape.most:
            raise Obstacle("no-gain", "it has too few iterations")
        self.enter(
            [Within(total - least, plan.shape.most - least)],
            lambda test: (test.passes(factored(plan.checks)), *self._stay_in_objects(test), *self._are_small()),
        )

    def _are_small(self) -> Iterator[Value]:
        build, premises = self.checking, self.plan.premises
        for value, bits in premises.small.items():
            copy = premises.hoisted.get(value, value) if isinstance(value, Instruction) else value
            shifted = build.operation("add", self.frozen(copy), const_int(value.type, 1 << bits - 1))
            yield build.compare("ult", shifted, const_int(value.type, 1 << bits))

    def _may_repeat(self) -> Value | None:
        """Whether a last group may step back. None if the vector loop takes whole groups only."""
        plan, count = self.plan, self.limits.total.constant
        if plan.shape.masked or not plan.only_counts or self.few >= (count % plan.vf if count else plan.vf - 1):
            return None
        checks = plan.dependences.checks_for_repeats()
        return None if checks is None else self.tester(self.before).passes(factored(checks))

    def _stay_in_objects(self, test: Tester) -> list[Value]:
        """Tests for loads that run ahead. Where their range is not known yet, the loop tests each address."""
        tests, evolution = [], self.plan.premises.evolution
        for group, base in self.plan.ahead.items():
            if group.stream.stride is not None and (
                reach := self.plan.dependences.iterations.footprint(group.stream, whole=True)
            ):
                ends = object_extent(base, self.session.function, self.checking)
                start, end = (evolution.of(base) + evolution.of(each) for each in ends)
                tests.append(test.holds((*reach.conditions, Within(reach.low - start), Within(end - reach.high))))
        return tests

    def _give_up(self, leaving: Value | None) -> Block:
        """A loop that only searches goes on from the first lane that is `leaving`."""
        if not self._given_up:
            build, witness, plan = BlockBuilder(self.counting.new_block()), self.vector.witness, self.plan
            done, tests = witness.done, sum(isinstance(each, recipes.Leave) for each in recipes.flattened(plan.recipes))
            is_search = plan.only_counts and not any(each.writes for each in plan.premises.streams) and not plan.ahead
            if leaving and is_search and tests == 1 and not self.loop.children and not self.session.layout.big_endian:
                witness.skipped = build.operation("cttz", as_bits(build, leaving, I64), const_int(I1, 0))
                done = build.operation("add", done, witness.skipped)
            self.hand_over(build.block, self.vector.recurrences.scalar_state(done, False, build))
            self._given_up.append(build.block.insert(jump(self.resume)).parent)
        return self._given_up[0]

    def _leave(self, done: Value) -> None:
        build, latch, recurrences = self.vector.build, self.loop.latch, self.vector.recurrences
        state = recurrences.scalar_state(done, True, build)
        if not self.plan.shape.masked:
            self.hand_over(build.block, state)
        if self.limits.count is None:
            build.block.insert(jump(self.resume))
            return
        whole = *self.plan.recurrences.inductions, *self.vector.witness.parts, *self.vector.witness.cursors
        known = {phi.incoming(latch): state[phi] for phi in whole}
        exit = next(to for to in latch.successors if to is not self.loop.header)
        for phi in exit.phis:
            if isinstance(value := phi.incoming(latch), Instruction) and value in self.plan.recurrences.inductions:
                known.setdefault(
                    value, recurrences.counter(value, build.operation("sub", done, const_int(I64, 1)), build)
                )
            add_incoming(phi, known.get(value) or self.vector.last(value), build.block)
        if self.plan.shape.masked:
            build.block.insert(jump(exit))
        else:
            build.block.insert(
                branch(build.compare("eq", done, self.counts.integer(self.limits.count)), exit, self.resume)
            )
