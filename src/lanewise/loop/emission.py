"""Puts a vector loop in front of the scalar one, which stays to do whatever is left.

if enough iterations and the guards hold:
    do a group of iterations, unless one of them takes a side exit; while a whole group is left
the scalar loop, from the first iteration not yet done

Where an iteration may be done twice, a last group steps back to end with the loop, if that beats the scalar loop.
"""

from __future__ import annotations

from functools import cached_property

from lanewise.analysis.arrays import object_extent
from lanewise.analysis.dependences.distances import size_of
from lanewise.analysis.evolution.checks import Within
from lanewise.analysis.evolution.evolution import Atom
from lanewise.analysis.evolution.trips import constant_count
from lanewise.ir.branches import add_incoming, add_phi, branch, jump, remove_trivial_phis, split_edges
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import add_loop_hints
from lanewise.ir.operations import identity
from lanewise.ir.types import I64, PTR
from lanewise.ir.values import Value, const_int, const_vector
from lanewise.ir.witnesses import Lockstep
from lanewise.loop.plan import LoopPlan
from lanewise.loop.replication import ReplicatedRegion
from lanewise.loop.values import BlockBuilder, Values
from lanewise.loop.widening import Limits, Widening
from lanewise.session import Session
from lanewise.transform.versioning.checks import Evaluator, Tester, join

State = dict[Instruction, Value]  # for the header's phis


class Emission:
    def __init__(self, plan: LoopPlan, session: Session) -> None:
        self.plan, self.session, self.loop = plan, session, plan.body.loop
        self.preheader = self.loop.entries[0]
        self.starts: State = {phi: self.loop.start(phi) for phi in self.loop.header.phis}
        self.testing = BlockBuilder(split_edges([self.preheader], self.loop.header))
        remove_trivial_phis([self.testing.block])
        self.guarding = BlockBuilder(self.testing.new_block())
        self.before = BlockBuilder(self.guarding.new_block())
        self.header = self.before.new_block()
        self.build = BlockBuilder(self.header)
        back_edge = self.loop.latch, self.loop.header
        self.witness = Lockstep(plan.vf, back_edge, back_edge, const_int(I64, 0))
        self.witness.settled = {
            it: outcome for it, outcome in plan.evolution.settled.items() if isinstance(it, Instruction)
        }
        self.values = Values(plan.body, plan.ranges, plan.vf, self.build, self.before, self.witness)
        self._frozen: dict[Atom, Value] = {}
        self.widening = Widening(plan, self.values, session.target, lambda: self._giving_up, self.frozen)

    def frozen(self, value: Atom) -> Value:
        """A value from before the loop, as all checks and addresses read it. The old loop may not have needed it."""
        assert isinstance(value, Value)
        if isinstance(value, Instruction) and value.block is self.guarding.block:
            return value
        if value not in self._frozen:
            freeze = Instruction("freeze", value.type, [value])
            self._frozen[value] = self.testing.block.insert(freeze, self.testing.block.first)
            self.testing.made.append(freeze)
        return self._frozen[value]

    def emit(self, few: int) -> None:
        """Up to `few` iterations are done faster by the scalar loop than by a group."""
        plan, build, loop = self.plan, self.build, self.loop
        self.resume = split_edges([self.testing.block], loop.header)
        total = self._enter()
        planned = add_phi(self.header, [(const_int(I64, 0), self.before.block)])
        last_start = self.before.operation("sub", total, const_int(I64, plan.vf))
        may_repeat = self._may_repeat(few)
        self.done = build.operation("umin", planned, last_start) if may_repeat else planned
        self.witness.done = self.values.made[loop] = self.done
        bound: Value = self.before.operation("add", last_start, const_int(I64, 1))
        if may_repeat:
            bound = self.before.select(may_repeat, self.before.operation("sub", total, const_int(I64, few)), bound)
        self.carried = self._start_recurrences()
        self.witness.carried = {phi: new for phi, new in self.carried.items() if isinstance(new, Instruction)}
        self.widening.emit(self.carried)
        replicated = ReplicatedRegion(self.widening)
        following = replicated.emit({phi: self.carried[phi] for phi in plan.recurrences.ordered})
        self.replicated_block = build.block if plan.dependences.replicated else None
        following |= {phi: self.values.vector(phi.incoming(loop.latch)) for phi in plan.recurrences.reductions}
        following |= {
            phi: replicated.value(phi.incoming(loop.latch), plan.vf - 1) for phi in plan.recurrences.fixed_order
        }

        done = build.operation("add", planned, const_int(I64, plan.vf), flags=frozenset({"nuw", "nsw"}))
        for phi, value in ((planned, done), *((self.carried[phi], value) for phi, value in following.items())):
            assert isinstance(phi, Instruction)
            add_incoming(phi, value, build.block)
        again = build.compare("ult", done, bound)
        self.witness.new = build.block, self.header
        after = build.new_block()
        latch = build.block.insert(branch(again, self.header, after))
        add_loop_hints(latch, self.session.module, "isvectorized, i32 1", "unroll.runtime.disable")
        build.block = after
        done = build.operation("add", self.done, const_int(I64, plan.vf))
        self._leave(done, total, following, replicated)
        self.session.erase_unused([*self.testing.made, *self.guarding.made, *self.before.made, *build.made])
        self._erase_dead_cycles()

    def _enter(self) -> Value:
        """Emit the tests, and return the number of iterations."""
        plan, first = self.plan, self.testing
        evaluate = Tester(plan.evolution, first, self.frozen)
        count = plan.evolution.ceiling(plan.trips.distance, plan.trips.step) + 1
        enough = evaluate.holds((*plan.trips.conditions, Within(plan.trips.distance), Within(count - plan.vf)))
        total = evaluate.integer(count)
        first.block.terminator.erase()
        first.block.insert(branch(enough, self.guarding.block, self.resume))
        evaluate = Tester(plan.evolution, self.guarding, self.frozen)
        safe = join(self.guarding, "and", [evaluate.passes(plan.checks), *self._stay_in_objects(evaluate)])
        self.guarding.block.insert(branch(safe, self.before.block, self.resume))
        self._hand_over(self.guarding.block, self.starts)
        self.before.block.insert(jump(self.header))
        return total

    def _may_repeat(self, few: int) -> Value | None:
        """Whether a last group may step back. None if the vector loop takes whole groups only."""
        plan, count = self.plan, constant_count(self.plan.evolution, self.loop)
        only_counts = len(plan.recurrences.inductions) == len(self.starts)
        if not only_counts or few >= (count % plan.vf if count else plan.vf - 1):
            return None
        if (checks := plan.dependences.checks_for_repeats()) is None:
            return None
        return Tester(plan.evolution, self.before, self.frozen).passes(checks)

    def _stay_in_objects(self, evaluate: Tester) -> list[Value]:
        """Tests for loads that run ahead. Where their range is not known yet, the loop tests each address."""
        build, tests, evolution, vf = self.guarding, [], self.plan.evolution, self.plan.vf
        for group, base in self.plan.checked.items():
            start, end = map(evolution.of, object_extent(base, self.session.function, build))
            origin = evolution.of(base)
            if reach := self.plan.dependences.iterations.footprint(group.stream, whole=True):
                inside = Within(reach.low - origin - start), Within(origin + end - reach.high)
                tests.append(evaluate.holds((*reach.conditions, *inside)))
            else:
                first, last = group.members[0], group.members[-1]
                span = group.stream.offsets[last] - group.stream.offsets[first] + size_of(last)
                room = build.operation("usub.sat", evaluate.integer(end - start), const_int(I64, span - 1))
                lanes = (self.before.splat(each, vf) for each in (evaluate.integer(origin + start), room))
                self.widening.limits[group] = Limits(base, evaluate.integer(start), *lanes)
        return tests

    def _start_recurrences(self) -> State:
        build, before, vf, recurrences = self.build, self.before, self.plan.vf, self.plan.recurrences
        scalars = [*recurrences.ordered, *recurrences.fixed_order]
        carried: State = {phi: add_phi(self.header, [(self.starts[phi], before.block)]) for phi in scalars}
        for phi, op in recurrences.reductions.items():
            nothing = identity(op, self.values.wide(phi.type))
            assert nothing is not None
            carried[phi] = self.values.made[phi] = add_phi(self.header, [(nothing, before.block)])
        for phi, step in recurrences.inductions.items():
            type = I64 if phi.type is PTR else phi.type
            steps = before.splat(
                before.resize(Evaluator(self.plan.evolution, before, self.frozen).integer(step), type, True), vf
            )
            ahead = before.operation("mul", steps, const_vector([const_int(type, lane) for lane in range(vf)]))
            first = build.splat(self._counter(phi, self.done, build), vf)
            lanes = build.offset(first, ahead) if phi.type is PTR else build.operation("add", first, ahead)
            self.values.define(phi, lanes)
        return carried

    def _counter(self, phi: Instruction, done: Value, build: BlockBuilder) -> Value:
        step = Evaluator(self.plan.evolution, self.before, self.frozen).integer(self.plan.recurrences.inductions[phi])
        moved = build.operation("mul", done, step)
        if phi.type is PTR:
            return build.offset(self.starts[phi], moved)
        return build.operation("add", self.starts[phi], build.resize(moved, phi.type, True))

    def _scalar_state(self, done: Value, carried: State, build: BlockBuilder) -> State:
        """What the scalar loop's phis hold after `done` iterations."""
        recurrences = self.plan.recurrences
        state = carried | {phi: self._counter(phi, done, build) for phi in recurrences.inductions}
        for phi, op in recurrences.reductions.items():
            flags = frozenset({"reassoc"})
            state[phi] = build.operation(op, self.starts[phi], build.reduce(op, carried[phi], flags))
        return state

    def _hand_over(self, source: Block, state: State) -> None:
        for phi, value in state.items():
            resumed = phi.incoming(self.resume)
            assert isinstance(resumed, Instruction)
            add_incoming(resumed, value, source)

    @cached_property
    def _giving_up(self) -> Block:
        build = BlockBuilder(self.session.function.add_block(self.preheader))
        self._hand_over(build.block, self._scalar_state(self.done, self.carried, build))
        build.block.insert(jump(self.resume))
        return build.block

    def _leave(self, done: Value, total: Value, following: State, replicated: ReplicatedRegion) -> None:
        build, latch = self.build, self.loop.latch
        state = self._scalar_state(done, following, build)
        known = {phi.incoming(latch): state[phi] for phi in self.plan.recurrences.reductions}
        exit = next(to for to in latch.successors if to is not self.loop.header)
        for phi in exit.phis:
            value = phi.incoming(latch)
            add_incoming(phi, known.get(value) or replicated.value(value, self.plan.vf - 1), build.block)
        self._hand_over(build.block, state)
        build.block.insert(branch(build.compare("eq", done, total), exit, self.resume))

    def _erase_dead_cycles(self) -> None:
        """Counters of inner loops that no address turned out to need."""
        for phi in (each for header in self.widening.inner_headers for each in header.phis):
            update = phi.operands[-1]
            if isinstance(update, Instruction) and [*phi.users] == [update] and [*update.users] == [phi]:
                phi.erase()
                self.session.erase_unused([update, *phi.operands])
