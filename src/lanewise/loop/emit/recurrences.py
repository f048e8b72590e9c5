"""Emits the lanes of the header's phis, what the new loop carries for them, and their scalar values again."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.ir.branches import add_incoming, add_phi
from lanewise.ir.function import Instruction
from lanewise.ir.operations import POISON_FLAGS, identity
from lanewise.ir.types import I64, PTR
from lanewise.ir.values import Value, const_int, const_vector, poison
from lanewise.loop.emit.masks import Masks
from lanewise.loop.emit.selections import VectorSelection
from lanewise.loop.emit.values import BlockBuilder
from lanewise.loop.legality.cursors import Cursor
from lanewise.loop.legality.recurrences import Chain
from lanewise.loop.plan import LoopPlan
from lanewise.vector.masks import count_lanes
from lanewise.vector.scans import scan

State = dict[Instruction, Value]  # for the old header's phis


class VectorRecurrences:
    """`invariant` computes a polynomial before the loop."""

    def __init__(self, plan: LoopPlan, masks: Masks, invariant: Callable[[Polynomial], Value]) -> None:
        self.found, self.loop, self.vf, self.invariant = plan.recurrences, plan.body.loop, plan.vf, invariant
        self.values, self.build, self.before = masks.values, masks.build, masks.values.before
        self.witness, self.header = self.values.witness, masks.build.block
        self.starts: State = {phi: self.loop.start(phi) for phi in self.loop.header.phis}
        self.following: State = {}  # what the new phis get for the next group
        self.selections = {each.phis[0]: VectorSelection(each, masks) for each in self.found.selections}

    def start(self) -> None:
        witness, values = self.witness, self.values
        for phi in self.found.ordered:
            witness.carried[phi] = self._phi(self.starts[phi])
        for phi, op in self.found.reductions.items():
            nothing = identity(op, values.wide(phi.type))
            assert nothing is not None
            witness.parts[phi] = values.made[phi] = self._phi(nothing)
        for phi in (phi for each in self.found.selections for phi in each.phis):
            witness.parts[phi] = values.made[phi] = self._phi(values.vector(self.starts[phi]))
        for phi in (each.phi for each in self.found.cursors):
            witness.carried[phi] = values.made[phi] = self._phi(self.starts[phi])
        for each in self.selections.values():
            each.position = self._phi(each.never)

    def finish(self, active: Value | None) -> None:
        """At the end of the latch. Only the `active` lanes have run, if those are given."""
        witness, latch = self.witness, self.build.block
        for phi, part in witness.parts.items():
            following = self.values.vector(phi.incoming(self.loop.latch))
            self.following[phi] = self.build.select(active, following, part) if active else following
        for phi, new in (witness.carried | witness.parts).items():
            add_incoming(new, self.following[phi], latch)
        for each in self.selections.values():
            add_incoming(each.position, each.following, latch)

    def scalar_state(self, done: Value, is_after: bool, build: BlockBuilder) -> State:
        """What the old phis hold after `done` iterations: as the group in hand starts, or after it."""
        held: State = self.following if is_after else {**self.witness.carried, **self.witness.parts}
        state = self.starts | {phi: self.counter(phi, done, build) for phi in self.found.inductions}
        for phi in self.witness.carried:
            state[phi] = build.extract(held[phi], self.vf - 1) if held[phi].type is not phi.type else held[phi]
        for phi, op in self.found.reductions.items():
            flags = frozenset({"reassoc"})
            state[phi] = build.operation(op, self.starts[phi], build.reduce(op, held[phi], flags), flags=flags)
        for each in self.selections.values():
            state |= each.best(held, each.following if is_after else each.position, build)
        return state

    def counter(self, phi: Instruction, done: Value, build: BlockBuilder) -> Value:
        """What an induction holds after `done` iterations."""
        moved = build.operation("mul", done, self.invariant(self.found.inductions[phi]))
        if phi.type is PTR:
            return build.offset(self.starts[phi], moved)
        return build.operation("add", self.starts[phi], build.resize(moved, phi.type, True))

    def induction(self, phi: Instruction, step: Polynomial) -> None:
        build, before, vf, type = self.build, self.before, self.vf, I64 if phi.type is PTR else phi.type
        steps = before.splat(before.resize(self.invariant(step), type, True), vf)
        ahead = before.operation("mul", steps, const_vector([const_int(type, lane) for lane in range(vf)]))
        first = build.splat(self.counter(phi, self.witness.done, build), vf)
        self.values.define(phi, build.offset(first, ahead) if phi.type is PTR else build.operation("add", first, ahead))

    def chain(self, chain: Chain) -> None:
        if chain.kind == "periodic":
            self.witness.periodic.update(chain.phis)
            self._lane_by_lane(chain, {phi: self.starts[phi] for phi in chain.phis}, self.before)
        elif chain.kind == "serial":
            self.witness.carried |= (carried := {phi: self._phi(self.starts[phi]) for phi in chain.phis})
            self.following |= self._lane_by_lane(chain, {**carried}, self.build)
        else:
            (phi,), vf = chain.phis, self.vf
            earlier = self.witness.carried[phi] = self._phi(self.values.vector(self.starts[phi]))
            later = self._scan(chain, earlier) if chain.links else self.values.vector(phi.incoming(self.loop.latch))
            self.following[phi], self.values.made[phi] = (
                later,
                self.build.shuffle(earlier, later, range(vf - 1, 2 * vf - 1)),
            )

    def advance(self, cursor: Cursor, mask: Value) -> None:
        build, phi, new = self.build, cursor.phi, self.witness.carried[cursor.phi]
        count = self.witness.cursors[phi] = count_lanes(build, mask)
        moved = build.operation("mul", count, const_int(I64, cursor.step))
        is_pointer = phi.type is PTR
        self.following[phi] = (
            build.offset(new, moved)
            if is_pointer
            else build.operation("add", new, build.resize(moved, phi.type, False))
        )

    def _phi(self, start: Value) -> Instruction:
        return add_phi(self.header, [(start, self.before.block)])

    def _lane_by_lane(self, chain: Chain, state: State, build: BlockBuilder) -> State:
        """Returns the state after the last lane."""
        made = self.values.made
        made.update((phi, poison(self.values.wide(phi.type))) for phi in state)
        for lane in range(self.vf):
            known: dict[Value, Value] = {phi: value for phi, value in state.items()}
            for phi, value in state.items():
                made[phi] = build.insert(made[phi], value, lane)
            for link in chain.links:
                known[link] = copy = link.copy(
                    [known.get(each) or self.values.lane(each, lane) for each in link.operands]
                )
                copy.flags -= POISON_FLAGS if chain.kind == "periodic" else set()
                build.add(copy)
            state = {phi: known[phi.incoming(self.loop.latch)] for phi in state}
        return state

    def _scan(self, chain: Chain, earlier: Value) -> Value:
        """The running total after each lane. The last lane of `earlier` has it before the first."""
        build, values, cycle = self.build, self.values, {*chain.phis, *chain.links}
        terms: Value | None = None
        for link in chain.links:
            (term,) = (values.vector(each) for each in link.operands if each not in cycle)
            nothing = identity(chain.op, term.type)
            terms = (
                build.operation(link.op, terms or nothing, term) if nothing and (terms or link.op == "sub") else term
            )
        assert terms
        carry = build.shuffle(earlier, None, [self.vf - 1] * self.vf)
        values.define(chain.links[-1], totals := build.operation(chain.op, scan(build, chain.op, terms), carry))
        return totals
