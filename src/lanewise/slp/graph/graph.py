"""Makes and prices the vector nodes of a plan. Asking twice for one thing gives one node, so work is shared."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from lanewise.cost.targets.interface import FREE, Cost
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import Type, VectorType
from lanewise.ir.values import Argument, Poison, Value
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.lanes import Lanes, constant_vector, padded
from lanewise.slp.graph.nodes import Build, Choice, Node, Pack, Request, priced
from lanewise.slp.graph.policy import Traced
from lanewise.slp.graph.regions import Region
from lanewise.slp.graph.scalars import Scalars
from lanewise.vector.shuffles import Pick, assemble, is_identity


class Graph:
    def __init__(self, context: SlpContext) -> None:
        self.context, self.target = context, context.target
        self.scalars = Scalars(context)
        self.holders: dict[Value, list[tuple[Node, int]]] = {}  # where each value is a lane, alive or not
        self.open_regions: dict[Block, Region] = {}  # in each block, the one region that the plan may change
        self.cache: dict[Hashable, Node | None] = {}
        self.loads: dict[Instruction, list[Pack]] = {}  # the vector loads of each group, by its first load
        self.covers: dict[Hashable, list[Node]] = {}  # the ways to load some lanes, while the same loads are banned
        self.packs: dict[Hashable, list[Traced[Node | None]]] = {}  # what each maker gave, under which answers

    def choice(self, cost: Cost, block: Block, needs: Sequence[Node], build: Build | None, kind: str) -> Choice:
        return priced(cost, self.context.regions.frequency(block), needs, build, kind)

    def price(self, build: Build, needs: Sequence[Node]) -> Cost:
        """What `build` emits. For code with no price of its own in the target."""
        builder, total = Builder(), FREE
        build(builder, *(Argument(need.type, None) for need in needs))
        ready: dict[Value, float] = {}
        for instruction in builder.made:
            cost = self.target.cost(instruction)
            ready[instruction] = cost.latency + max(ready.get(each, 0.0) for each in instruction.operands)
            total = total.then(cost)
        return total._replace(latency=max(ready.values(), default=0.0))

    def shared(self, key: Hashable, make: Callable[[], Node]) -> Node:
        node = self.cache.get(key)
        if node is None:
            node = self.cache[key] = make()
        return node

    def step(self, key: Hashable, type: Type, block: Block, cost: Cost, needs: Sequence[Node], build: Build) -> Node:
        """A node that is made from `needs` in the way that `key`, led by its kind, stands for."""
        kind = key[0] if isinstance(key, tuple) else key
        return self.shared(
            (key, type, block, *needs), lambda: Node(type, block, self.choice(cost, block, needs, build, str(kind)))
        )

    def request(self, lanes: Sequence[Value | None], element: Type, block: Block) -> Node:
        """`lanes` as a vector, padded to a power of two. It is made outside the loops that do not change it."""
        lanes = padded([None if isinstance(lane, Poison) else lane for lane in lanes])
        block = self._hoisted(lanes, block)
        key = lanes, element, block
        node = self.cache.get(key)
        if node is None:
            node = self.cache[key] = Request(types.vector(element, len(lanes)), block, lanes=lanes)
        return node

    def _hoisted(self, lanes: Lanes, block: Block) -> Block:
        while loop := self.context.regions.loop(block):
            for lane in lanes:
                if isinstance(lane, Instruction) and (lane.block in loop.blocks or lane.op == "invoke"):
                    return block
            block = self.context.regions.dominators.parent[loop.header]
        return block

    def region_of(self, members: Sequence[Instruction]) -> Region | None:
        """The region of instructions that may become one: none of them may need another's result."""
        region = self.context.regions.of(members[0])
        if region is None or self.open_regions.setdefault(region.block, region) is not region:
            return None
        dependences = region.dependences
        if all(member in dependences.index for member in members) and dependences.independent(list(members)):
            return region
        return None

    def pack(
        self, lanes: Lanes, members: Sequence[Instruction], type: Type, cost: Cost, needs: Sequence[Node], build: Build
    ) -> Pack:
        block = members[0].parent
        node = Pack(type, block, self.choice(cost, block, needs, build, members[0].op), lanes)
        node.members = tuple(members)
        self.hold(node, set(members))
        return node

    def hold(self, node: Node, values: set[Instruction] | set[Value]) -> None:
        for position, lane in enumerate(node.lanes):
            if lane is not None and lane in values and node.lanes.index(lane) == position:
                self.holders.setdefault(lane, []).append((node, position))

    def constant(self, lanes: Lanes, element: Type, block: Block) -> Node:
        """The constants among `lanes`; the other lanes are poison."""
        value = constant_vector(lanes, element)

        def make() -> Node:
            assert isinstance(value.type, VectorType)
            cost = FREE if isinstance(value, Poison) else self.target.gather(value.type, ["constant"] * len(lanes))
            home = self._hoisted((), block)
            return Node(value.type, home, self.choice(cost._replace(latency=0), home, (), lambda _: value, "constant"))

        return self.shared((value, block), make)

    def shuffle(self, first: Node, second: Node | None, mask: Sequence[int], block: Block) -> Node:
        mask = tuple(mask)
        if is_identity(mask, first.type.count):
            return first
        key = first, second, mask, block
        if (node := self.cache.get(key)) is None:
            assert isinstance(first.type, VectorType)
            cost = self.target.shuffle(first.type, mask)
            if first.choice.kind == "load" and first.type.bits >= 64 and _repeats(mask, first.type.count):
                whole = types.vector(types.DOUBLE, len(mask) * first.type.scalar.bits // 64)
                cost = min(cost, self.target.broadcast(whole, of_load=True), key=lambda each: each.weight)
            elif first.choice.kind == "load" and _scatters(mask, first.type.count):
                cost = self.target.gather(types.vector(first.type.scalar, len(mask)), ["load"] * len(mask)).then(cost)
            choice = self.choice(
                cost,
                block,
                (first, second) if second else (first,),
                lambda build, a, b=None: build.shuffle(a, b, mask),
                "shuffle",
            )
            node = self.cache[key] = Node(types.vector(first.type.scalar, len(mask)), block, choice)
        return node

    def assemble(self, picks: Sequence[Pick[Node]], block: Block, far_first: bool = False) -> Node:
        """`picks` side by side, by a tree of shuffles that other requests can share."""
        return assemble(partial(self.shuffle, block=block), picks, shared=True, far_first=far_first)

    def resize(self, source: Node, element: Type, signed: bool, block: Block) -> Node:
        """Truncate or extend each lane."""
        type = types.vector(element, source.type.count)
        if type is source.type:
            return source
        op = "trunc" if type.bits < source.type.bits else "sext" if signed else "zext"
        cost = self.target.cast(op, source.type, type)
        return self.step(op, type, block, cost, (source,), lambda build, x: build.cast(op, x, type))


def _repeats(mask: tuple[int, ...], count: int) -> bool:
    """Whether it is several copies of a whole vector, which a load can make as it would of one element."""
    return len(mask) > count and all(lane in (index % count, -1) for index, lane in enumerate(mask))


def _scatters(mask: tuple[int, ...], count: int) -> bool:
    """Whether a few lanes come from all over a long vector. The back end then loads them one by one."""
    return count >= 4 * len(mask) and len({lane // len(mask) for lane in mask if lane >= 0}) > 1
