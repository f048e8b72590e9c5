"""Control flow as masks: which lanes are active in each block and on each edge."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

from lanewise.ir import types
from lanewise.ir.branches import branch, jump
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import I1
from lanewise.ir.values import Argument, Value, poison, splat, zero
from lanewise.loop.emit.values import Values
from lanewise.loop.legality.body import Edge, Node
from lanewise.loop.recipes import Narrowed
from lanewise.transform.versioning.checks import TRUE, join


class Mask(NamedTuple):
    """A lane is active if both parts are true. None is true."""

    uniform: Value | None = None
    lanes: Value | None = None


class Masks:
    def __init__(self, values: Values, give_up: Callable[[Value | None], Block]) -> None:
        self.values, self.body, self.build = values, values.body, values.build
        self.give_up = give_up  # leads to the scalar loop; it is told the lanes that leave, if that is all of them
        self.leaving: list[Mask] = []  # by side exits that have not been tested for yet
        self.of: dict[Node | Edge, Mask] = {self.body.loop.header: Mask()}
        self.likely: set[Block] = set()  # blocks that are skipped only if no lane needs them
        self.occupied: set[Value | None] = {None}  # masks that are known to have an active lane
        self.all = splat(values.wide(I1), TRUE)

    def enter(self, node: Node) -> None:
        """A header has been given its mask by its loop."""
        if (leader := self.body.leader[node]) is not node:
            self.of[node] = self.of[leader]
        elif node not in self.of:
            self.of[node] = self._union([self.of[each] for each in self.body.edges_into(node)])

    def active(self, mask: Mask) -> Value:
        """The mask as one value: a scalar if it is uniform."""
        if mask.uniform and mask.lanes:
            return self.build.select(mask.uniform, mask.lanes, zero(mask.lanes.type))
        return mask.lanes or mask.uniform or TRUE

    def vector(self, mask: Mask) -> Value:
        return self.active(Mask(mask.uniform, mask.lanes or self.all))

    def any(self, lanes: Value) -> Value:
        return self.build.reduce("or", lanes)

    def both(self, first: Value | None, second: Value) -> Value:
        return self.build.operation("and", first, second) if first else second

    def _union(self, masks: list[Mask]) -> Mask:
        if all(each.lanes is masks[0].lanes for each in masks):
            return Mask(
                join(self.build, "or", [each.uniform or TRUE for each in masks]) if masks[1:] else masks[0].uniform,
                masks[0].lanes,
            )
        return Mask(None, join(self.build, "or", [self.vector(each) for each in masks]))

    @contextmanager
    def only_if(self, mask: Mask) -> Iterator[None]:
        """Skip what is emitted inside unless a lane is active. Its values are poison then."""
        build, made = self.build, self.values.made
        tests = [] if mask.lanes in self.occupied or not mask.lanes else [self.any(mask.lanes)]
        tests += [mask.uniform] if mask.uniform else []
        if not tests:
            yield
            return
        condition, before, after, inside = join(build, "and", tests), build.block, build.new_block(), build.new_block()
        before.insert(branch(condition, inside, after))
        if not mask.uniform:
            self.likely.add(inside)
        build.block, known, occupied = inside, len(made), self.occupied
        self.occupied = occupied | {mask.lanes}
        yield
        build.block.insert(jump(after))
        for key, value in list(islice(made.items(), known, None)):
            if isinstance(value, Instruction):
                made[key] = build.phi(after, [(value, build.block), (poison(value.type), before)])
        build.block, self.occupied = after, occupied

    def blend(self, phi: Instruction, narrowed: Narrowed | None) -> None:
        values, varies = self.values, phi in self.body.varying
        form = partial(values.vector, element=narrowed and types.integer(narrowed.bits)) if varies else values.scalar
        ways = [(form(value), source) for value, source in self.body.forest.incoming(phi)]
        values.made[phi] = result = self.choose(phi.parent, ways, varies)
        if narrowed:
            values.define_narrow(narrowed, result)
        elif ways[1:]:
            values.define(phi, result)

    def blend_stores(self, store: Instruction, others: Sequence[Instruction]) -> Value:
        """A stand-in for what each lane stores, by whichever of them it runs."""
        values, blended = self.values, Argument(store.access_type, None)
        result = values.vector(store.operands[0])
        for each in others:
            result = self.build.select(self.active(self.of[each.parent]), values.vector(each.operands[0]), result)
        values.made[blended] = result
        values.varying.add(blended)
        return blended

    def choose(self, block: Block, ways: Sequence[tuple[Value, Block]], varies: bool = True) -> Value:
        """For each lane, the value of the edge by which it has come to the block."""
        result = ways[-1][0]
        for value, source in ways[:-1]:
            mask = self.of[source, block]
            result = self.build.select(self.active(mask) if varies else mask.uniform or TRUE, value, result)
        return result

    def fork(self, block: Block) -> None:
        targets, end, mask = self.body.successors(block), block.terminator, self.of[block]
        if len(targets) == 1:
            self.of[block, targets[0]] = mask
            if block not in self.body.side_exits:
                return
        holds: Value = self.build.operation("freeze", self.values.natural(end.operands[0]))
        varies = end in self.body.varying
        for to in end.targets:
            if to is end.targets[1]:
                holds = self.build.operation("xor", holds, splat(holds.type, TRUE))
            taken = (
                mask._replace(lanes=self.both(mask.lanes, holds))
                if varies
                else mask._replace(uniform=self.both(mask.uniform, holds))
            )
            if to not in targets:
                self.leaving.append(taken)
            elif len(targets) > 1:
                self.of[block, to] = taken

    def leave(self) -> None:
        """Test for all side exits so far."""
        varying = [each for each in self.leaving if each.lanes]
        for each in (each for each in self.leaving if not each.lanes):
            self.give_up_if(each)
        if varying:
            mask = self._union(varying) if varying[1:] else varying[0]
            self.give_up_if(mask, mask.lanes if not mask.uniform and varying == self.leaving else None)
        self.leaving = []

    def give_up_if(self, mask: Mask, leaving: Value | None = None) -> None:
        condition = self.both(mask.uniform, self.any(mask.lanes)) if mask.lanes else mask.uniform
        assert condition is not None
        onward = self.build.new_block()
        self.build.block.insert(branch(condition, self.give_up(leaving), onward))
        self.build.block = onward
