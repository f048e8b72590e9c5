"""Makes and prices the nodes of a plan. Asking twice for the same thing gives the same node, so work is shared."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

from lanewise.analysis.effects import is_removable
from lanewise.analysis.ranges import Ranges
from lanewise.cost.targets.interface import FREE, Cost
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.types import Type, VectorType
from lanewise.ir.values import Argument, Constant, ConstInt, Poison, Value, const_int, const_vector, poison
from lanewise.session import Session
from lanewise.slp.graph.nodes import UNOPENED, Build, Choice, Lanes, Node, Pack, Request, Scalar
from lanewise.slp.graph.regions import COLD, Region, Regions
from lanewise.vector.elements import power_of_two

Item = TypeVar("Item")


@dataclass(frozen=True)
class Policy:
    """The first choices of one attempt. Several policies compete for the same code."""

    lanes: int  # the most that a seed may have
    mixed: str = "alternate"  # what unlike lanes become: "alternate", "split" or "regroup"
    narrow: bool = True  # compute in the fewest bits that hold the values
    sums: bool = True  # line up the terms of integer sums that are grouped differently
    unique: bool = True  # compute a repeated lane once, and shuffle
    by_address: bool = True  # order a reduction's terms by address, not by formula
    butterflies: bool = True  # compute a + b and a - b from one vector and a shuffle of it
    dots: bool = True  # expand sums to products of 16-bit values
    merge: bool = True  # compute short runs of like stores as one wide vector
    cut: str = "start"  # a run of stores is sliced from its "start", from its "end", or by "formula"
    rootless: bool = False  # also pack like operations that no root leads to
    odd: bool = True  # pad 3, 6 or 7 lanes to a vector, rather than split them


class Graph:
    def __init__(self, session: Session, regions: Regions) -> None:
        self.target, self.layout, self.module = session.target, session.layout, session.module
        self.function, self.options = session.function, session.options
        self.regions, self.shapes, self.aliasing = regions, regions.shapes, regions.aliasing
        self.ranges = Ranges(session.module)
        self.vector_bits = self.target.vector_bits and (self.options.slp_max_reg_size or self.target.vector_bits)
        self.policy = Policy(2)
        self.consulted: set[str] = set()  # the fields of the policy that made a difference
        self.widest = 0  # the most lanes that a seed has been given under this policy
        self.blocked: list[list[Instruction]] = []  # adjacent stores that have to wait for one another
        self.holders: dict[Value, list[tuple[Node, int]]] = {}  # where each value is a lane, alive or not
        self.scalars: dict[Instruction, Scalar] = {}
        self.exits: dict[Instruction, Scalar] = {}
        self.open_regions: dict[Block, Region] = {}
        self.cache: dict[Hashable, Node | None] = {}

    def prefers(self, field: str) -> bool:
        self.consulted.add(field)
        return bool(getattr(self.policy, field))

    def register_lanes(self, type: Type, like: Value | None = None) -> int:
        """The lanes of `type` in the widest vector. A value `like` that is computed from narrower ones gets theirs."""
        bits = type.scalar.bits
        while isinstance(like, Instruction) and like.op in OPERATIONS and like.operands[0].type.bits:
            like = like.operands[0]
            bits = like.type.bits if bits == 1 or 1 < like.type.bits < bits else bits
            if like.op == "phi" or self.shapes.of(like).size > 16:
                break
        return max(min(self.vector_bits // max(bits, 8), 64), 2)

    def slices(self, items: Sequence[Item]) -> list[list[Item]]:
        """Cut `items` into the lanes of whole vectors, the widest first. Single items are left out."""
        found, rest, width = [], list(items), self.policy.lanes
        while len(rest) > 1:
            if len(rest) >= width or (4 * len(rest) >= 3 * width and self.prefers("odd")):
                found.append(rest[:width])
                self.widest = max(self.widest, width)
                del rest[:width]
            else:
                width //= 2
        return found

    def choice(self, cost: Cost, block: Block, needs: Sequence[Node], build: Build | None, kind: str) -> Choice:
        return Choice(cost.weight * self.regions.frequency(block), tuple(needs), build, cost.latency, kind)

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

    # Scalars

    def scalar(self, value: Value, reader: Block) -> Node:
        """The node for `value`, as code in `reader` uses it."""
        if not isinstance(value, Instruction) or value.block not in self.regions.dominators.rank:
            return self.shared(value, lambda: Node(value.type, reader, Choice(0.0, (), lambda _: value, 0.0, "given")))
        inside = self.scalars.get(value) or self._new_scalar(value)
        after = self.exits.get(value)
        return after if after and self._is_aside(value, reader, after.block) else inside

    def _is_aside(self, it: Instruction, reader: Block, home: Block) -> bool:
        loop = self.regions.loop(it.parent)
        return reader not in loop.blocks if loop and home not in loop.blocks else reader is home

    def original(self, node: Scalar) -> Choice:
        """The choice that leaves a scalar as it is."""
        if not hasattr(node, "original"):
            it = node.instruction
            readers = it.targets if it.op == "phi" else [it.parent] * len(it.operands)
            needs = [self.scalar(*each) for each in zip(it.operands, readers) if isinstance(each[0], Instruction)]
            node.original = self.choice(self.target.cost(it), it.parent, needs, None, "scalar")
        return node.original

    def _new_scalar(self, it: Instruction) -> Scalar:
        node = self.scalars[it] = Scalar(it.type, it.parent, UNOPENED)
        node.instruction, node.inside = it, None
        node.refs = sum(it.users.values()) + (not it.users or not is_removable(it, self.module))
        readers = [
            each for user in it.users if user.block is not it.block or user.op == "phi" for each in _readers(user, it)
        ]
        if readers and (home := self._seldom_run(it, readers)):
            after = self.exits[it] = Scalar(it.type, home)
            after.instruction, after.inside = it, node
            after.refs = sum(self._is_aside(it, reader, home) for reader in readers)
            after.original = after.choice = Choice(0.0, (node,), None, 0.0, "scalar")
            node.refs -= after.refs - 1
        return node

    def _seldom_run(self, it: Instruction, readers: list[Block]) -> Block | None:
        """Where some of `readers` can extract `it` for less than in its own block: after its loop, or in a fallback."""
        loop, dominators = self.regions.loop(it.parent), self.regions.dominators
        later = [reader for reader in readers if loop and reader not in loop.blocks]
        if loop and later:
            home = reduce(dominators.common, later) if all(map(dominators.rank.get, later)) else it.parent
            return None if home in loop.blocks else home
        fallbacks = (each for each in readers if COLD in each.terminator.metadata and each is not it.block)
        return next((each for each in fallbacks if each in dominators.rank), None)

    # Vectors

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
        while loop := self.regions.loop(block):
            for lane in lanes:
                if isinstance(lane, Instruction) and (lane.block in loop.blocks or lane.op == "invoke"):
                    return block
            block = self.regions.dominators.parent[loop.header]
        return block

    def region_of(self, members: Sequence[Instruction]) -> Region | None:
        """The region of instructions that may become one: none of them may need another's result."""
        region = self.regions.of(members[0])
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
        if len(mask) == first.type.count and all(lane in (index, -1) for index, lane in enumerate(mask)):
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

    def resize(self, source: Node, element: Type, signed: bool, block: Block) -> Node:
        """Truncate or extend each lane."""
        type = types.vector(element, source.type.count)
        if type is source.type:
            return source
        op = "trunc" if type.bits < source.type.bits else "sext" if signed else "zext"
        cost = self.target.cast(op, source.type, type)
        return self.step(op, type, block, cost, (source,), lambda build, x: build.cast(op, x, type))

    def extension(self, lanes: Sequence[Value | None], bits: int) -> str | None:
        """How the low `bits` of each lane give its value back: "zext", "sext", or None if they do not."""
        known = [self.ranges.of(lane) for lane in lanes if lane is not None]
        if all(each.low >= 0 and each.high >> bits == 0 for each in known):
            return "zext"
        return "sext" if all(each.signed_bits <= bits for each in known) else None


def _repeats(mask: tuple[int, ...], count: int) -> bool:
    """Whether it is several copies of a whole vector, which a load can make as it would of one element."""
    return len(mask) > count and all(lane in (index % count, -1) for index, lane in enumerate(mask))


def _scatters(mask: tuple[int, ...], count: int) -> bool:
    """Whether a few lanes come from all over a long vector. The back end then loads them one by one."""
    return count >= 4 * len(mask) and len({lane // len(mask) for lane in mask if lane >= 0}) > 1


def _readers(user: Instruction, value: Value) -> list[Block]:
    """The block of each use. A phi reads at the end of a predecessor."""
    if user.op == "phi":
        return [source for operand, source in zip(user.operands, user.targets) if operand is value]
    return [user.parent] * user.operands.count(value)


def padded(lanes: Sequence[Value | None]) -> Lanes:
    return (*lanes, *(None,) * (power_of_two(len(lanes)) - len(lanes)))


def is_literal(lane: Value | None) -> bool:
    """Whether it can stand in a constant vector."""
    return isinstance(lane, Constant) and type(lane) is not Constant


def constant_vector(lanes: Lanes, element: Type) -> Constant:
    def cut(lane: Value | None) -> Constant:
        if isinstance(lane, ConstInt):
            return const_int(element, lane.value)
        if not isinstance(lane, Constant) or not is_literal(lane):
            return poison(element)
        return lane if lane.type is element else const_int(element, 0)  # an undef

    return const_vector([cut(lane) for lane in lanes])
