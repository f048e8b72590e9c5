"""Emits the vector loop itself, recipe by recipe."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lanewise.analysis.arrays import object_extent
from lanewise.analysis.dependences.distances import size_of
from lanewise.analysis.evolution.evolution import Atom
from lanewise.analysis.loops import Loop
from lanewise.ir import types
from lanewise.ir.branches import add_incoming, add_phi, branch, jump
from lanewise.ir.function import Block, Instruction
from lanewise.ir.operations import WRAP
from lanewise.ir.types import I64, PTR
from lanewise.ir.values import Value, const_int, const_vector, poison, splat, zero
from lanewise.ir.witnesses import SmallLoads
from lanewise.loop import recipes
from lanewise.loop.emit.accesses import VectorAccesses
from lanewise.loop.emit.masks import Mask, Masks
from lanewise.loop.emit.recurrences import State, VectorRecurrences
from lanewise.loop.emit.replication import ReplicatedRegion
from lanewise.loop.emit.values import BlockBuilder, Values
from lanewise.loop.legality.dependences import InterleaveGroup
from lanewise.loop.plan import LoopPlan
from lanewise.session import Session
from lanewise.transform.versioning.checks import TRUE, Evaluator, join


class VectorLoop:
    """It follows the block of `before`, which gets all that does not change from one iteration to the next.

    `frozen` gives a value from outside as the checks have seen it. `give_up` gives the block for a side exit.
    """

    def __init__(
        self,
        plan: LoopPlan,
        before: BlockBuilder,
        total: Value,
        frozen: Callable[[Atom], Value],
        give_up: Callable[[Value | None], Block],
    ) -> None:
        self.plan, self.body, self.before, self.frozen = plan, plan.body, before, frozen
        self.evolution, self.header = plan.premises.evolution, before.new_block()
        self.build, self.outside = BlockBuilder(self.header), Evaluator(self.evolution, before, frozen)
        self.planned = add_phi(self.header, [(const_int(I64, 0), before.block)])  # iterations, by whole groups
        self.witness = plan.premises.witness(plan.vf, self.header, total, self.planned)
        self.values = Values(plan.body, self.build, before, self.witness)
        self.masks = Masks(self.values, give_up)
        self.memory = VectorAccesses(self.values, self._evaluator, self.outside, plan)
        self.replicated = ReplicatedRegion(self.masks, self.memory)
        self.recurrences = VectorRecurrences(plan, self.masks, self.outside.integer)
        self._evaluators: dict[Block, Evaluator] = {}
        self.inner_headers: dict[Block, Loop] = {}
        self.inner_latches: list[Instruction] = []

    def emit(self, bound: Value, last_start: Value | None = None) -> None:
        """It runs while fewer than `bound` iterations are planned. No group starts after `last_start`, if given.

        `build` is left in the block after the loop.
        """
        plan, build, witness = self.plan, self.build, self.witness
        self.before.block.insert(jump(self.header))
        witness.done = build.operation("umin", self.planned, last_start) if last_start else self.planned
        self.values.made[self.body.loop] = witness.done
        if plan.shape.masked:
            witness.active = self._lanes_that_exist()
            self.masks.of[self.body.loop.header] = Mask(None, witness.active)
            self.masks.occupied.add(witness.active)
        self.recurrences.start()
        self._run(plan.recipes)
        self.recurrences.finish(witness.active)
        planned = build.operation("add", self.planned, const_int(I64, plan.vf), flags=WRAP)
        add_incoming(self.planned, planned, build.block)
        again, after = build.compare("ult", planned, bound), build.new_block()
        build.block.insert(branch(again, self.header, after))
        witness.new, build.block = (build.block, self.header), after

    def last(self, value: Value) -> Value:
        """An old value in the last lane."""
        return self.replicated.value(value, self.plan.vf - 1)

    def erase_unused(self, session: Session, more: Sequence[Instruction] = ()) -> None:
        """Such as the lanes of addresses that were computed afresh, and the counters that only those read."""
        kept = {self.witness.total, *self.witness.hoisted.values()}
        session.erase_unused([*more, *self.before.made, *self.build.made], kept)
        for phi in (each for header in self.inner_headers for each in header.phis):
            update = phi.operands[-1]
            if isinstance(update, Instruction) and [*phi.users] == [update] and [*update.users] == [phi]:
                phi.erase()
                session.erase_unused([update, *phi.operands], kept)

    def _run(self, listed: list[recipes.Recipe]) -> None:
        values, masks = self.values, self.masks
        for recipe in listed:
            match recipe:
                case recipes.Induction(phi, step):
                    self.recurrences.induction(phi, step)
                case recipes.Carried(chain):
                    self.recurrences.chain(chain)
                case recipes.Position(selection):
                    self.recurrences.selections[selection.phis[0]].note()
                case recipes.Advance(cursor):
                    self.recurrences.advance(cursor, masks.vector(masks.of[cursor.block]))
                case recipes.SquareRoot(call):
                    self._square_root(call)
                case recipes.Blend(phi, narrowed):
                    masks.blend(phi, narrowed)
                case recipes.Leave(fold, leaves_if):
                    self._leave(fold, leaves_if) if fold else masks.leave()
                case recipes.AreSmall(bits):
                    self._are_small(bits)
                case recipes.Access(under=under):
                    self._access(recipe, masks.of[under].lanes if under else None)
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
                    self.recurrences.following |= self.replicated.emit(instructions, ordered)
                case _:
                    values.compute(recipe)

    def _lanes_that_exist(self) -> Instruction:
        build, vf = self.build, self.plan.vf
        type = types.integer(min(max(self.plan.premises.session.target.vector_bits // vf, 8), 32))
        left = build.operation("umin", build.operation("sub", self.witness.total, self.planned), const_int(I64, vf))
        numbers = const_vector([const_int(type, lane) for lane in range(vf)])
        return build.compare("ult", numbers, build.splat(build.resize(left, type, False), vf))

    def _evaluator(self) -> Evaluator:
        def meaning(atom: Atom) -> Value:
            if isinstance(atom, Loop):
                return self.values.made[atom]
            assert isinstance(atom, Value)
            is_plain = self.body.loop.defines(atom) or atom.type is PTR
            return self.values.scalar(atom) if is_plain else self.frozen(atom)

        return self._evaluators.setdefault(self.build.block, Evaluator(self.evolution, self.build, meaning))

    def _square_root(self, call: Instruction) -> None:
        build, number = self.build, self.values.natural(call.operands[0])
        build.locate(call)
        is_negative, mask = (
            build.operation("freeze", build.compare("olt", number, zero(number.type))),
            self.masks.of[call.parent],
        )
        is_varying = call in self.body.varying
        self.masks.give_up_if(Mask(None, self.masks.both(mask.lanes, is_negative)) if is_varying else Mask(is_negative))
        self.values.made[call] = build.operation("sqrt", number, flags=call.flags)

    def _leave(self, fold: recipes.Fold, leaves_if: bool) -> None:
        build = self.build
        tests = [build.operation("freeze", each.vector(fold.roots[0])) for each in self.memory.records.slices(fold)]
        tests = tests if leaves_if else [build.operation("xor", each, splat(each.type, TRUE)) for each in tests]
        self.masks.give_up_if(Mask(None, join(build, "or", tests)))
        self.masks.leaving = []

    def _are_small(self, loads: dict[Instruction, int]) -> None:
        build, bits = self.build, min(loads.values())
        together = join(build, "or", [build.operation("freeze", self.values.vector(each)) for each in loads])
        test = build.compare("ugt", together, splat(together.type, const_int(together.type.scalar, (1 << bits) - 1)))
        self.witness.small_loads = SmallLoads([*loads], bits, test)
        self.masks.give_up_if(Mask(None, test))

    def _access(self, recipe: recipes.Access, mask: Value | None) -> None:
        group, way = recipe.group, recipe.way
        self.build.locate(group.members[0])
        for store, others in group.others.items():
            self.memory.blended[store] = self.masks.blend_stores(store, others)
        for written in self.plan.dependences.tested.get(group.stream, ()):
            meets = self.build.operation("freeze", self.memory.meets(group, written))
            self.masks.give_up_if(Mask(None, self.masks.both(mask, meets)))
        if way == "uniform":
            self.memory.uniform(group)
        elif way == "whole":
            self.memory.whole(recipe, mask)
        elif way == "looked up":
            self.memory.looked_up(group)
        elif way == "packed":
            self.memory.packed(group, mask or self.masks.all)
        elif way == "joined rows":
            self.memory.joined_rows(recipe)
        elif way == "permuted":
            self.memory.permuted(group, mask)
        else:
            self.memory.rows(group, mask, self.memory.addresses(group) if way == "rows" else self._tested(group, mask))

    def _tested(self, group: InterleaveGroup, mask: Value | None) -> list[Value]:
        """Each lane's address. The group is given up unless those of the active lanes are inside their object."""
        build, before, evolution, base = self.build, self.before, self.evolution, self.plan.ahead[group]
        start, end = map(evolution.of, object_extent(base, self.body.loop.header.function, before))
        first, last, vf = group.members[0], group.members[-1], self.plan.vf
        span = group.stream.offsets[last] - group.stream.offsets[first] + size_of(last)
        room = before.operation("usub.sat", self.outside.integer(end - start), const_int(I64, span - 1))
        origin = before.splat(self.outside.integer(evolution.of(base) + start), vf)
        addresses = build.cast("ptrtoint", self.memory.pointers(group), origin.type)
        offsets = build.operation("freeze", build.operation("sub", addresses, origin))
        outside = build.operation("xor", build.compare("ult", offsets, before.splat(room, vf)), self.masks.all)
        self.masks.give_up_if(Mask(None, self.masks.both(mask, outside)))
        lowest = before.offset(base, self.outside.integer(start))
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
