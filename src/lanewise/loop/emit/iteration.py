"""Emits the vector loop itself, recipe by recipe."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.analysis.arrays import object_extent
from lanewise.analysis.dependences.distances import size_of
from lanewise.analysis.evolution.evolution import Atom
from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.loops import Loop
from lanewise.ir.branches import add_incoming, add_phi, branch, jump
from lanewise.ir.function import Block, Instruction
from lanewise.ir.operations import WRAP, identity
from lanewise.ir.types import I64, PTR
from lanewise.ir.values import Value, const_int, const_vector, poison, zero
from lanewise.ir.witnesses import Lockstep
from lanewise.loop import recipes
from lanewise.loop.emit.accesses import VectorAccesses
from lanewise.loop.emit.masks import Mask, Masks
from lanewise.loop.emit.replication import ReplicatedRegion
from lanewise.loop.emit.values import BlockBuilder, Values
from lanewise.loop.legality.dependences import InterleaveGroup
from lanewise.loop.plan import LoopPlan
from lanewise.session import Session
from lanewise.transform.versioning.checks import TRUE, Evaluator

State = dict[Instruction, Value]  # for the old header's phis


class VectorLoop:
    """It follows the block of `before`, which gets all that does not change from one iteration to the next.

    `frozen` gives a value from outside as the checks have seen it. `give_up` gives the block for a side exit.
    """

    def __init__(
        self, plan: LoopPlan, before: BlockBuilder, frozen: Callable[[Atom], Value], give_up: Callable[[], Block]
    ) -> None:
        self.plan, self.body, self.before, self.frozen = plan, plan.body, before, frozen
        loop, self.header = plan.body.loop, before.new_block()
        self.starts: State = {phi: loop.start(phi) for phi in loop.header.phis}
        self.build = BlockBuilder(self.header)
        self.planned = add_phi(self.header, [(const_int(I64, 0), before.block)])  # iterations, by whole groups
        self.witness = Lockstep(plan.vf, (loop.latch, loop.header), (self.header, self.header), self.planned)
        self.witness.settled = {
            it: fixed for it, fixed in plan.evolution.settled.items() if isinstance(it, Instruction)
        }
        self.values = Values(plan.body, self.build, before, self.witness)
        self.masks = Masks(self.values, give_up)
        self.memory = VectorAccesses(self.values, self._evaluator, plan.ahead)
        self.replicated = ReplicatedRegion(self.masks, self.memory)
        self.following: State = {}  # what the new phis get for the next iteration
        self.inner_headers: dict[Block, Loop] = {}
        self.inner_latches: list[Instruction] = []

    def emit(self, bound: Value, last_start: Value | None = None) -> None:
        """It runs while fewer than `bound` iterations are planned. No group starts after `last_start`, if given.

        `build` is left in the block after the loop.
        """
        plan, build, witness, latch = self.plan, self.build, self.witness, self.body.loop.latch
        self.before.block.insert(jump(self.header))
        witness.done = build.operation("umin", self.planned, last_start) if last_start else self.planned
        self.values.made[self.body.loop] = witness.done
        self._start_recurrences()
        self._run(plan.recipes)
        self.following |= {phi: self.values.vector(phi.incoming(latch)) for phi in plan.recurrences.reductions}
        self.following |= {phi: self.last(phi.incoming(latch)) for phi in plan.recurrences.fixed_order}
        planned = build.operation("add", self.planned, const_int(I64, plan.vf), flags=WRAP)
        add_incoming(self.planned, planned, build.block)
        for phi, value in self.following.items():
            add_incoming(witness.carried[phi], value, build.block)
        again, after = build.compare("ult", planned, bound), build.new_block()
        build.block.insert(branch(again, self.header, after))
        witness.new, build.block = (build.block, self.header), after

    def last(self, value: Value) -> Value:
        """An old value in the last lane."""
        return self.replicated.value(value, self.plan.vf - 1)

    def counter(self, phi: Instruction, done: Value, build: BlockBuilder) -> Value:
        """What an induction holds after `done` iterations."""
        moved = build.operation("mul", done, self._invariant(self.plan.recurrences.inductions[phi]))
        if phi.type is PTR:
            return build.offset(self.starts[phi], moved)
        return build.operation("add", self.starts[phi], build.resize(moved, phi.type, True))

    def erase_unused(self, session: Session) -> None:
        """Such as the lanes of addresses that were computed afresh, and the counters that only those read."""
        session.erase_unused([*self.before.made, *self.build.made])
        for phi in (each for header in self.inner_headers for each in header.phis):
            update = phi.operands[-1]
            if isinstance(update, Instruction) and [*phi.users] == [update] and [*update.users] == [phi]:
                phi.erase()
                session.erase_unused([update, *phi.operands])

    def _run(self, listed: list[recipes.Recipe]) -> None:
        values, masks = self.values, self.masks
        for recipe in listed:
            match recipe:
                case recipes.Induction(phi, step):
                    self._induction(phi, step)
                case recipes.Splice(phi):
                    later = values.vector(phi.incoming(self.body.loop.latch))
                    first = self.build.insert(poison(later.type), self.witness.carried[phi], 0)
                    values.made[phi] = self.build.shuffle(later, first, [values.vf, *range(values.vf - 1)])
                case recipes.Blend(phi):
                    values.made[phi] = masks.blend(phi)
                    if phi.operands[1:]:
                        values.define(phi, values.made[phi])
                case recipes.Access(group, way, under):
                    self._access(group, way, masks.of[under].lanes if under else None)
                case recipes.Enter(node):
                    masks.enter(node)
                case recipes.Branch(block):
                    masks.fork(block)
                case recipes.Skippable(node, inside):
                    with masks.only_if(masks.of[node]):
                        self._run(inside)
                case recipes.InnerLoop(loop, inside):
                    self._inner_loop(loop, inside)
                case recipes.Replicate(instructions):
                    ordered: State = {phi: self.witness.carried[phi] for phi in self.plan.recurrences.ordered}
                    self.following |= self.replicated.emit(instructions, ordered)
                case _:
                    values.compute(recipe)

    def _invariant(self, polynomial: Polynomial) -> Value:
        return Evaluator(self.plan.evolution, self.before, self.frozen).integer(polynomial)

    def _evaluator(self) -> Evaluator:
        def meaning(atom: Atom) -> Value:
            if isinstance(atom, Loop):
                return self.values.made[atom]
            assert isinstance(atom, Value)
            is_plain = self.body.loop.defines(atom) or atom.type is PTR
            return self.values.scalar(atom) if is_plain else self.frozen(atom)

        return Evaluator(self.plan.evolution, self.build, meaning)

    def _start_recurrences(self) -> None:
        recurrences, carried, before = self.plan.recurrences, self.witness.carried, self.before.block
        for phi in (*recurrences.ordered, *recurrences.fixed_order):
            carried[phi] = add_phi(self.header, [(self.starts[phi], before)])
        for phi, op in recurrences.reductions.items():
            nothing = identity(op, self.values.wide(phi.type))
            assert nothing is not None
            carried[phi] = self.values.made[phi] = add_phi(self.header, [(nothing, before)])

    def _induction(self, phi: Instruction, step: Polynomial) -> None:
        build, before, vf, type = self.build, self.before, self.plan.vf, I64 if phi.type is PTR else phi.type
        steps = before.splat(before.resize(self._invariant(step), type, True), vf)
        ahead = before.operation("mul", steps, const_vector([const_int(type, lane) for lane in range(vf)]))
        first = build.splat(self.counter(phi, self.witness.done, build), vf)
        self.values.define(phi, build.offset(first, ahead) if phi.type is PTR else build.operation("add", first, ahead))

    def _access(self, group: InterleaveGroup, way: str, mask: Value | None) -> None:
        self.build.locate(group.members[0])
        if way == "uniform":
            self.memory.uniform(group)
        elif way == "whole":
            self.memory.whole(group, mask)
        else:
            self.memory.rows(group, mask, self.memory.addresses(group) if way == "rows" else self._tested(group, mask))

    def _tested(self, group: InterleaveGroup, mask: Value | None) -> list[Value]:
        """Each lane's address. The group is given up unless those of the active lanes are inside their object."""
        build, before, evolution, base = self.build, self.before, self.plan.evolution, self.plan.ahead[group]
        start, end = map(evolution.of, object_extent(base, self.body.loop.header.function, before))
        first, last, vf = group.members[0], group.members[-1], self.plan.vf
        span = group.stream.offsets[last] - group.stream.offsets[first] + size_of(last)
        room = before.operation("usub.sat", self._invariant(end - start), const_int(I64, span - 1))
        origin = before.splat(self._invariant(evolution.of(base) + start), vf)
        addresses = build.cast("ptrtoint", self.memory.pointers(group), origin.type)
        offsets = build.operation("freeze", build.operation("sub", addresses, origin))
        outside = build.operation("xor", build.compare("ult", offsets, before.splat(room, vf)), self.masks.all)
        self.masks.give_up_if(Mask(None, self.masks.both(mask, outside)))
        lowest = before.offset(base, self._invariant(start))
        return [build.offset(lowest, build.extract(offsets, lane)) for lane in range(vf)]

    def _inner_loop(self, loop: Loop, body: list[recipes.Recipe]) -> None:
        masks, made, exits, mask = self.masks, self.values.made, self.body.exits(loop), self.masks.of[loop]
        with masks.only_if(mask):
            self._iterate(loop, body, mask.lanes)
        for edge in exits:
            if len(exits) == 1:
                masks.of[edge] = mask
            else:
                left = self.build.operation("freeze", made[edge])
                if loop in self.body.divergent:
                    masks.of[edge] = Mask(mask.uniform, masks.both(mask.lanes, left))
                else:
                    masks.of[edge] = Mask(masks.both(mask.uniform, left), mask.lanes)

    def _iterate(self, loop: Loop, body: list[recipes.Recipe], entering: Value | None) -> None:
        """Leaves in `values.made` the phis of the exit blocks, and for each exit the lanes that took it."""
        build, values, masks, made = self.build, self.values, self.masks, self.values.made
        phis, exits, divergent = loop.header.phis, self.body.exits(loop), loop in self.body.divergent
        replicated = self.plan.dependences.replicated  # such a phi only passes on a value from before the loop
        results = {edge: [phi for phi in edge[1].phis if phi not in replicated] for edge in exits}

        def form(phi: Instruction, value: Value) -> Value:
            return values.vector(value) if phi in self.body.varying else values.scalar(value)

        starts: dict[object, Value] = {loop: const_int(I64, 0), **{phi: form(phi, loop.start(phi)) for phi in phis}}
        if divergent:
            starts[loop.header] = entering or masks.all
            for edge in exits:
                starts[edge] = zero(masks.all.type)
                starts.update((phi, poison(values.wide(phi.type))) for phi in results[edge])
        before, header = build.block, build.new_block()
        before.insert(jump(header))
        build.block, self.inner_headers[header] = header, loop
        carried = {key: build.phi(header, [(start, before)]) for key, start in starts.items()}
        made.update(carried)
        self.witness.headers[loop.header] = header
        self.witness.values.update((phi, [carried[phi]]) for phi in phis)
        if divergent:
            self.witness.running[loop.header] = carried[loop.header]
        lanes = carried[loop.header] if divergent else entering
        masks.occupied = masks.occupied | ({lanes} if divergent else set())
        masks.of[loop.header] = Mask(None, lanes)
        self._run(body)

        again = masks.of[loop.latch, loop.header]
        following: dict[object, Value] = {phi: form(phi, phi.incoming(loop.latch)) for phi in phis}
        following[loop] = build.operation("add", carried[loop], const_int(I64, 1))
        for edge in exits:
            left = masks.vector(masks.of[edge]) if divergent else masks.of[edge].uniform or TRUE
            following[edge] = build.operation("or", carried[edge], left) if divergent else left
            for phi in results[edge]:
                last = form(phi, phi.operands[0])
                following[phi] = build.select(left, last, carried[phi]) if divergent else last
        following[loop.header] = masks.vector(again) if divergent else TRUE
        if divergent:
            condition = masks.any(following[loop.header])
        else:  # where ways that the lanes took apart meet again, their masks have taken in the test for the exit
            condition = again.uniform or TRUE if again.lanes is lanes else masks.any(masks.vector(again))
        for key, phi in carried.items():
            add_incoming(phi, following[key], build.block)
        after = build.new_block()
        latch = build.block
        self.inner_latches.append(latch.insert(branch(condition, header, after)))
        for edge in exits:
            made[edge] = self.witness.left_by[edge] = build.phi(after, [(following[edge], latch)])
            for phi in results[edge]:
                values.define(phi, build.phi(after, [(following[phi], latch)]))
        build.block = after
