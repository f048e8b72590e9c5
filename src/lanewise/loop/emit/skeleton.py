"""Puts a vector loop in front of the scalar one, which stays to do whatever is left.

if enough iterations and the guards hold:
    do a group of iterations, unless one of them takes a side exit; while a whole group is left
the scalar loop, from the first iteration not yet done

Where an iteration may be done twice, a last group steps back to end with the loop, if that beats the scalar loop.
"""

from __future__ import annotations

from functools import cached_property

from lanewise.analysis.arrays import object_extent
from lanewise.analysis.evolution.checks import Within
from lanewise.analysis.evolution.evolution import Atom
from lanewise.analysis.evolution.trips import constant_count
from lanewise.ir.branches import add_incoming, branch, jump, remove_trivial_phis, split_edges
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import add_loop_hints
from lanewise.ir.types import I64
from lanewise.ir.values import Value, const_int
from lanewise.loop.emit.iteration import State, VectorLoop
from lanewise.loop.emit.values import BlockBuilder
from lanewise.loop.plan import LoopPlan
from lanewise.session import Session
from lanewise.transform.versioning.checks import Tester, join


class Skeleton:
    def __init__(self, plan: LoopPlan, session: Session) -> None:
        self.plan, self.session, self.loop = plan, session, plan.body.loop
        self.counting = BlockBuilder(split_edges(self.loop.entries, self.loop.header))
        remove_trivial_phis([self.counting.block])
        self.checking = BlockBuilder(self.counting.new_block())
        self.before = BlockBuilder(self.checking.new_block())
        self.vector = VectorLoop(plan, self.before, self._frozen, lambda: self._giving_up)
        self.resume = split_edges([self.counting.block], self.loop.header)
        self._freezes: dict[Atom, Value] = {}

    def emit(self, few: int) -> None:
        """Up to `few` iterations are done faster by the scalar loop than by a group."""
        vector, before, vf, module = self.vector, self.before, const_int(I64, self.plan.vf), self.session.module
        total = self._enter()
        last_start = before.operation("sub", total, vf)
        bound: Value = before.operation("add", last_start, const_int(I64, 1))
        if may_repeat := self._may_repeat(few):
            bound = before.select(may_repeat, before.operation("sub", total, const_int(I64, few)), bound)
        vector.emit(bound, last_start if may_repeat else None)
        add_loop_hints(vector.witness.new[0].terminator, module, "isvectorized, i32 1", "unroll.runtime.disable")
        for latch in vector.inner_latches:
            add_loop_hints(latch, module, "isvectorized, i32 1")
        self._leave(vector.build.operation("add", vector.witness.done, vf), total)
        vector.erase_unused(self.session)
        self.session.erase_unused([*self.counting.made, *self.checking.made])

    def _frozen(self, value: Atom) -> Value:
        """All checks and addresses must see the same value, even one that the old loop would not have needed."""
        assert isinstance(value, Value)
        if isinstance(value, Instruction) and value.block in (self.checking.block, self.before.block):
            return value
        if value not in self._freezes:
            freeze = Instruction("freeze", value.type, [value])
            self._freezes[value] = self.counting.block.insert(freeze, self.counting.block.first)
            self.counting.made.append(freeze)
        return self._freezes[value]

    def _tester(self, build: BlockBuilder) -> Tester:
        return Tester(self.plan.evolution, build, self._frozen)

    def _enter(self) -> Value:
        """Emit the tests, and return the number of iterations."""
        plan, counting, checking = self.plan, self.counting, self.checking
        test, count = self._tester(counting), plan.evolution.ceiling(plan.trips.distance, plan.trips.step) + 1
        enough = test.holds((*plan.trips.conditions, Within(plan.trips.distance), Within(count - plan.vf)))
        total = test.integer(count)
        counting.block.terminator.erase()
        counting.block.insert(branch(enough, checking.block, self.resume))
        test = self._tester(checking)
        safe = join(checking, "and", [test.passes(plan.checks), *self._stay_in_objects(test)])
        checking.block.insert(branch(safe, self.before.block, self.resume))
        self._hand_over(checking.block, self.vector.starts)
        return total

    def _may_repeat(self, few: int) -> Value | None:
        """Whether a last group may step back. None if the vector loop takes whole groups only."""
        plan, count = self.plan, constant_count(self.plan.evolution, self.loop)
        only_counts = len(plan.recurrences.inductions) == len(self.vector.starts)
        if not only_counts or few >= (count % plan.vf if count else plan.vf - 1):
            return None
        checks = plan.dependences.checks_for_repeats()
        return None if checks is None else self._tester(self.before).passes(checks)

    def _stay_in_objects(self, test: Tester) -> list[Value]:
        """Tests for loads that run ahead. Where their range is not known yet, the loop tests each address."""
        tests, evolution = [], self.plan.evolution
        for group, base in self.plan.ahead.items():
            if reach := self.plan.dependences.iterations.footprint(group.stream, whole=True):
                ends = object_extent(base, self.session.function, self.checking)
                start, end = (evolution.of(base) + evolution.of(each) for each in ends)
                tests.append(test.holds((*reach.conditions, Within(reach.low - start), Within(end - reach.high))))
        return tests

    def _scalar_state(self, done: Value, carried: State, build: BlockBuilder) -> State:
        """What the scalar loop's phis hold after `done` iterations."""
        recurrences, vector = self.plan.recurrences, self.vector
        state = carried | {phi: vector.counter(phi, done, build) for phi in recurrences.inductions}
        for phi, op in recurrences.reductions.items():
            flags = frozenset({"reassoc"})
            state[phi] = build.operation(op, vector.starts[phi], build.reduce(op, carried[phi], flags))
        return state

    def _hand_over(self, source: Block, state: State) -> None:
        for phi, value in state.items():
            resumed = phi.incoming(self.resume)
            assert isinstance(resumed, Instruction)
            add_incoming(resumed, value, source)

    @cached_property
    def _giving_up(self) -> Block:
        build, witness = BlockBuilder(self.counting.new_block()), self.vector.witness
        self._hand_over(build.block, self._scalar_state(witness.done, dict(witness.carried.items()), build))
        build.block.insert(jump(self.resume))
        return build.block

    def _leave(self, done: Value, total: Value) -> None:
        build, latch = self.vector.build, self.loop.latch
        state = self._scalar_state(done, self.vector.following, build)
        known = {phi.incoming(latch): state[phi] for phi in self.plan.recurrences.reductions}
        exit = next(to for to in latch.successors if to is not self.loop.header)
        for phi in exit.phis:
            value = phi.incoming(latch)
            add_incoming(phi, known.get(value) or self.vector.last(value), build.block)
        self._hand_over(build.block, state)
        build.block.insert(branch(build.compare("eq", done, total), exit, self.resume))
