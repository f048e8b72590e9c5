"""Emits one trip of the vector loop: the body's blocks in a row, each under its mask, then the replicated region."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.evolution.evolution import Atom
from lanewise.analysis.loops import Loop
from lanewise.cost.targets.interface import Target
from lanewise.ir.branches import add_incoming, branch, jump
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import add_loop_hints
from lanewise.ir.types import I1, I64, PTR
from lanewise.ir.values import Value, const_int, poison, splat, zero
from lanewise.loop.accesses import VectorAccesses
from lanewise.loop.body import Edge, Node
from lanewise.loop.dependences import InterleaveGroup
from lanewise.loop.plan import LoopPlan
from lanewise.loop.values import Values
from lanewise.transform.versioning.checks import TRUE, Evaluator, join


class Mask(NamedTuple):
    """A lane is active if both parts are true. None is true."""

    uniform: Value | None = None
    lanes: Value | None = None


class Limits(NamedTuple):
    base: Value
    start: Value  # the offset from there of its object's first byte
    origin: Value  # in each lane: the address of that byte
    room: Value  # in each lane: how many offsets from there a group may start at


class Widening:
    def __init__(
        self,
        plan: LoopPlan,
        values: Values,
        target: Target,
        give_up: Callable[[], Block],
        frozen: Callable[[Value], Value],
    ) -> None:
        self.plan, self.body, self.values, self.build = plan, plan.body, values, values.build
        self.give_up = give_up  # leads to the scalar loop
        self.frozen, self.witness = frozen, values.witness
        self.memory = VectorAccesses(values, self.evaluator, target, plan.checked)
        self.masks: dict[Node | Edge, Mask] = {}
        self.limits: dict[InterleaveGroup, Limits] = {}  # for loads whose addresses are tested as they come
        self.inner_headers: dict[Block, Loop] = {}
        self.likely: set[Block] = set()  # blocks that are skipped only if no lane needs them
        self._groups = {group.position: group for group in plan.dependences.groups}
        self._occupied: set[Value | None] = {None}  # masks that are known to have an active lane
        self._all = splat(values.wide(I1), TRUE)

    def emit(self, carried: dict[Instruction, Value]) -> None:
        """`carried` has what the delayed phis hold in the first lane."""
        for position in sorted(each for each in self._groups if each < 0):
            self.memory.access(self._groups[position], None)
        for each in self.plan.recurrences.early:
            if each.op == "phi":
                later = self.values.vector(each.incoming(self.body.loop.latch))
                first, vf = self.build.insert(poison(later.type), carried[each], 0), self.plan.vf
                self.values.made[each] = self.build.shuffle(later, first, [vf, *range(vf - 1)])
            elif each.op != "load":
                self.values.widen(each, False)
        self._level(self.body.loop, Mask())
        for position in sorted(self._groups):
            if position >= len(self.body.instructions):  # stores that had to wait for the last side exit
                group = self._groups[position]
                with self._only_if(mask := self.masks[group.members[0].parent]):
                    self.memory.access(group, mask.lanes)

    def evaluator(self) -> Evaluator:
        def meaning(atom: Atom) -> Value:
            if isinstance(atom, Loop):
                return self.values.made[atom]
            assert isinstance(atom, Value)
            is_plain = self.body.loop.defines(atom) or atom.type is PTR
            return self.values.scalar(atom) if is_plain else self.frozen(atom)

        return Evaluator(self.plan.evolution, self.build, meaning)

    def active(self, mask: Mask) -> Value:
        """The mask as one value: a scalar if it is uniform."""
        if mask.uniform and mask.lanes:
            return self.build.select(mask.uniform, mask.lanes, zero(mask.lanes.type))
        return mask.lanes or mask.uniform or TRUE

    def _vector(self, mask: Mask) -> Value:
        return self.active(Mask(mask.uniform, mask.lanes or self._all))

    def _any(self, lanes: Value) -> Value:
        return self.build.reduce("or", lanes)

    def _both(self, first: Value | None, second: Value) -> Value:
        return self.build.operation("and", first, second) if first else second

    def _level(self, loop: Loop, entry: Mask) -> None:
        for node in self.body.nodes[loop]:
            leader = self.body.leader[node]
            if leader is not node:
                mask = self.masks[leader]
            else:
                mask = (
                    entry
                    if node is loop.header
                    else self._union([self.masks[each] for each in self.body.edges_into(node)])
                )
            self.masks[node] = mask
            if isinstance(node, Loop):
                self._inner_loop(node, mask)
            else:
                self._block(node, mask, is_header=node is loop.header)

    def _union(self, masks: list[Mask]) -> Mask:
        if all(each.lanes is masks[0].lanes for each in masks):
            return Mask(
                join(self.build, "or", [each.uniform or TRUE for each in masks]) if masks[1:] else masks[0].uniform,
                masks[0].lanes,
            )
        return Mask(None, join(self.build, "or", [self._vector(each) for each in masks]))

    @contextmanager
    def _only_if(self, mask: Mask, needed: bool = True) -> Iterator[None]:
        """Skip what is emitted inside unless a lane is active. Its values are poison then."""
        build, made = self.build, self.values.made
        tests = [] if mask.lanes in self._occupied or not mask.lanes or not needed else [self._any(mask.lanes)]
        tests += [mask.uniform] if mask.uniform and needed else []
        if not tests:
            yield
            return
        condition, before, after, inside = join(build, "and", tests), build.block, build.new_block(), build.new_block()
        before.insert(branch(condition, inside, after))
        if not mask.uniform:
            self.likely.add(inside)
        build.block, known, occupied = inside, len(made), self._occupied
        self._occupied = occupied | {mask.lanes}
        yield
        build.block.insert(jump(after))
        for key, value in list(islice(made.items(), known, None)):
            if isinstance(value, Instruction):
                made[key] = build.phi(after, [(value, build.block), (poison(value.type), before)])
        build.block, self._occupied = after, occupied

    def _block(self, block: Block, mask: Mask, is_header: bool) -> None:
        replicated, values = self.plan.dependences.replicated, self.values
        for phi in block.phis:
            if not is_header and phi not in replicated and phi not in values.made:
                values.made[phi] = blend = self._blend(phi)
                if phi.operands[1:]:
                    values.define(phi, blend)
        work = [each for each in block if each.op not in ("phi", "br") and each not in replicated]
        with self._only_if(mask, needed=not all(map(is_speculatable, work))):
            for each in work:
                self.build.locate(each)
                if group := self._groups.get(self.body.position[each]):
                    self._check_limits(group, mask)
                    self.memory.access(group, mask.lanes)
                elif each in self.plan.evolution.settled:
                    outcome = const_int(I1, self.plan.evolution.settled[each])
                    values.made[each] = splat(values.wide(I1), outcome) if each in self.body.varying else outcome
                elif each.op not in ("load", "store") and each not in self.plan.recurrences.early:
                    values.widen(each, each in self.plan.recurrences.regrouped)
        self._branch(block, mask)

    def _blend(self, phi: Instruction) -> Value:
        varies = phi in self.body.varying
        form = self.values.vector if varies else self.values.scalar
        result = form(phi.operands[-1])
        for value, source in zip(phi.operands[:-1], phi.targets):
            mask = self.masks[source, phi.parent]
            result = self.build.select(self.active(mask) if varies else mask.uniform or TRUE, form(value), result)
        return result

    def _branch(self, block: Block, mask: Mask) -> None:
        targets, end = self.body.successors(block), block.terminator
        if len(targets) == 1:
            self.masks[block, targets[0]] = mask
            if block not in self.body.side_exits:
                return
        holds: Value = self.build.operation("freeze", self.values.natural(end.operands[0]))
        varies = end in self.body.varying
        for to in end.targets:
            if to is end.targets[1]:
                holds = self.build.operation("xor", holds, splat(holds.type, TRUE))
            taken = (
                mask._replace(lanes=self._both(mask.lanes, holds))
                if varies
                else mask._replace(uniform=self._both(mask.uniform, holds))
            )
            if to not in targets:
                self._give_up_if(taken)
            elif len(targets) > 1:
                self.masks[block, to] = taken

    def _give_up_if(self, mask: Mask) -> None:
        condition = self._both(mask.uniform, self._any(mask.lanes)) if mask.lanes else mask.uniform
        assert condition is not None
        onward = self.build.new_block()
        self.build.block.insert(branch(condition, self.give_up(), onward))
        self.build.block = onward

    def _check_limits(self, group: InterleaveGroup, mask: Mask) -> None:
        if group in self.limits:
            build, (base, start, origin, room) = self.build, self.limits[group]
            addresses = build.cast("ptrtoint", self.memory.pointers(group), origin.type)
            offsets = build.operation("freeze", build.operation("sub", addresses, origin))
            outside = build.operation("xor", build.compare("ult", offsets, room), self._all)
            self._give_up_if(Mask(None, self._both(mask.lanes, outside)))
            first = build.offset(base, start)
            self.memory.tested[group] = [build.offset(first, build.extract(offsets, at)) for at in range(self.plan.vf)]

    def _inner_loop(self, loop: Loop, mask: Mask) -> None:
        made, exits = self.values.made, self.body.exits(loop)
        with self._only_if(mask):
            self._iterate(loop, mask.lanes)
        for edge in exits:
            if len(exits) == 1:
                self.masks[edge] = mask
            else:
                left = self.build.operation("freeze", made[edge])
                if loop in self.body.divergent:
                    self.masks[edge] = Mask(mask.uniform, self._both(mask.lanes, left))
                else:
                    self.masks[edge] = Mask(self._both(mask.uniform, left), mask.lanes)

    def _iterate(self, loop: Loop, entering: Value | None) -> None:
        """Leaves in `values.made` the phis of the exit blocks, and for each exit the lanes that took it."""
        build, values, made = self.build, self.values, self.values.made
        phis, exits, divergent = loop.header.phis, self.body.exits(loop), loop in self.body.divergent
        replicated = self.plan.dependences.replicated  # such a phi only passes on a value from before the loop
        results = {edge: [phi for phi in edge[1].phis if phi not in replicated] for edge in exits}

        def form(phi: Instruction, value: Value) -> Value:
            return values.vector(value) if phi in self.body.varying else values.scalar(value)

        starts: dict[object, Value] = {loop: const_int(I64, 0), **{phi: form(phi, loop.start(phi)) for phi in phis}}
        if divergent:
            starts[loop.header] = entering or self._all
            for edge in exits:
                starts[edge] = zero(self._all.type)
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
        self._occupied = self._occupied | ({lanes} if divergent else set())
        self._level(loop, Mask(None, lanes))

        again = self.masks[loop.latch, loop.header]
        following: dict[object, Value] = {phi: form(phi, phi.incoming(loop.latch)) for phi in phis}
        following[loop] = build.operation("add", carried[loop], const_int(I64, 1))
        for edge in exits:
            left = self._vector(self.masks[edge]) if divergent else self.masks[edge].uniform or TRUE
            following[edge] = build.operation("or", carried[edge], left) if divergent else left
            for phi in results[edge]:
                last = form(phi, phi.operands[0])
                following[phi] = build.select(left, last, carried[phi]) if divergent else last
        following[loop.header] = self._vector(again) if divergent else TRUE
        if divergent:
            condition = self._any(following[loop.header])
        else:  # where ways that the lanes took apart meet again, their masks have taken in the test for the exit
            condition = again.uniform or TRUE if again.lanes is lanes else self._any(self._vector(again))
        for key, phi in carried.items():
            add_incoming(phi, following[key], build.block)
        after = build.new_block()
        latch = build.block
        add_loop_hints(latch.insert(branch(condition, header, after)), header.function.module, "isvectorized, i32 1")
        for edge in exits:
            made[edge] = self.witness.left_by[edge] = build.phi(after, [(following[edge], latch)])
            for phi in results[edge]:
                values.define(phi, build.phi(after, [(following[phi], latch)]))
        build.block = after
