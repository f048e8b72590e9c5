"""Vectors that are put together from what exists: lanes of other vectors, scalars and constants."""

from collections import Counter
from collections.abc import Sequence

from lanewise.cost.targets.interface import Cost
from lanewise.cost.tuning import STALL
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import Type, VectorType
from lanewise.ir.values import ConstInt, Value
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes, constant_vector, is_literal, padded, variables
from lanewise.slp.graph.nodes import Node, Pack
from lanewise.vector.shuffles import Pick

_JOINED_BY_BACK_END = frozenset({"and", "or", "xor", "shl", "lshr", "ashr"})


def gather(graph: Graph, lanes: Lanes, element: Type, block: Block) -> Node:
    """Inserts, or a broadcast. A repeated lane is inserted once where a shuffle is cheaper than the repeats."""
    values = variables(lanes)
    busy = [lane for lane in lanes if lane is not None]
    if len(values) == 1 < len(busy) == busy.count(values[0]):
        return _broadcast(graph, values[0], types.vector(element, len(lanes)), block)
    plain = _inserts(graph, lanes, element, block)
    distinct = list(dict.fromkeys(busy))
    if len(values) == sum(not is_literal(lane) for lane in busy):
        return plain
    once = _inserts(graph, padded(distinct), element, block)
    spread = graph.shuffle(once, None, [-1 if lane is None else distinct.index(lane) for lane in lanes], block)
    return spread if once.choice.cost + spread.choice.cost < plain.choice.cost else plain


def _is_lone_load(value: Value | None, element: Type, block: Block) -> bool:
    is_load = isinstance(value, Instruction) and value.op == "load"
    return is_load and isinstance(value, Instruction) and value.block is block and value.type is element


def _broadcast(graph: Graph, value: Value, type: VectorType, block: Block) -> Node:
    cost = graph.target.broadcast(type, of_load=_is_lone_load(value, type.scalar, block))

    def build(builder: Builder, scalar: Value) -> Value:
        return builder.splat(builder.cast("trunc", scalar, type.scalar), type.count)

    return graph.step("broadcast", type, block, cost, (graph.scalars.of(value, block),), build)


def _inserts(graph: Graph, lanes: Lanes, element: Type, block: Block) -> Node:
    def make() -> Node:
        type, values = types.vector(element, len(lanes)), variables(lanes)

        def build(builder: Builder, *scalars: Value) -> Value:
            cut = {value: builder.cast("trunc", scalar, element) for value, scalar in zip(values, scalars)}
            made: Value = constant_vector(lanes, element)
            for position, lane in enumerate(lanes):
                if lane in cut:
                    made = builder.insert(made, cut[lane], position)
            return made

        cost = graph.target.gather(type, [_kind(lane, element, block) for lane in lanes])
        if _waits(graph, lanes, element, block):
            cost = cost.then(Cost(0, 0, STALL, STALL * graph.target.issue_width))
        needs = [graph.scalars.of(value, block) for value in values]
        node = Node(type, block, graph.choice(cost, block, needs, build, "gather"), lanes)
        graph.hold(node, set(values))
        return node

    return graph.shared(("gather", lanes, element, block), make)


def _waits(graph: Graph, lanes: Lanes, element: Type, block: Block) -> bool:
    """The back end makes one load of neighbours that fill 128 bits, or the vector; even just after a store.

    It also makes one operation of like shifts, or like logic, by constants.
    """
    while (op := getattr(lanes[0], "op", "")) in _JOINED_BY_BACK_END:
        like = [
            it for it in lanes if isinstance(it, Instruction) and it.op == op and isinstance(it.operands[1], ConstInt)
        ]
        if len(like) < len(lanes):
            break
        lanes = tuple(it.operands[0] for it in like)
    count, size, address = (
        max(min(len(lanes), 128 // (element.bits or 64)), 2),
        element.bits // 8,
        graph.context.aliasing.address,
    )
    for part in (lanes[at : at + count] for at in range(0, len(lanes), count)):
        loads = [it for it in part if isinstance(it, Instruction) and _is_lone_load(it, element, block)]
        if len(loads) == count:
            first = address(loads[0])
            if all(
                (it.stream, it.offset) == (first.stream, first.offset + at * size)
                for at, it in enumerate(map(address, loads))
            ):
                if graph.context.regions.recent_stores.waits(
                    min(loads, key=lambda it: it.order), first.offset, count * size
                ):
                    return True
    return False


def _kind(lane: Value | None, element: Type, block: Block) -> str:
    if lane is None or is_literal(lane):
        return "poison" if lane is None else "constant"
    return "load" if _is_lone_load(lane, element, block) else "value"


def sources_of(graph: Graph, value: Value, block: Block) -> list[tuple[Node, int]]:
    """The live vectors that code in `block` can take `value` from."""
    found = [
        (node, position)
        for node, position in graph.holders.get(value, ())
        if node.refs and not node.banned and (type(node) is Pack or node.block is block)
    ]
    if value.op == "extractelement" and isinstance(value, Instruction):
        vector, lane = value.operands
        if isinstance(vector.type, VectorType) and isinstance(lane, ConstInt) and lane.value < vector.type.count:
            found.append((graph.scalars.of(vector, block), lane.value))
    return found


def borrow(graph: Graph, lanes: Lanes, element: Type, block: Block, partly: bool = False) -> Node | None:
    """Shuffle the lanes out of the fewest live vectors. With `partly`, those that are in none are inserted."""
    offers: dict[Value, list[tuple[Node, int]]] = {}
    for value in variables(lanes):
        if found := sources_of(graph, value, block):
            offers[value] = found
        elif not partly:
            return None
    least = 2 if partly else max(len(offers), 1)
    if len(offers) < least:
        return None
    held = _element_held(graph, offers, element)
    picks = _cover({value: [each for each in found if each[0].type.scalar is held] for value, found in offers.items()})
    if len(picks) < least:
        return None
    if held is not element:
        vector = graph.assemble([picks.get(lane) if lane else None for lane in lanes], block)
        vector = graph.resize(vector, element, graph.context.extension(list(picks), held.bits) == "sext", block)
        picks = {lane: (vector, position) for position, lane in enumerate(lanes) if lane in picks and lane}
    return complete(graph, lanes, [picks.get(lane) if lane else None for lane in lanes], element, block)


def _element_held(graph: Graph, offers: dict[Value, list[tuple[Node, int]]], wanted: Type) -> Type:
    """The element type in which most lanes can be had, of those from which `wanted` can be made."""
    if all(node.type.scalar is wanted for found in offers.values() for node, _ in found):
        return wanted
    counts = Counter([held for found in offers.values() for held in {node.type.scalar: None for node, _ in found}])
    usable = [held for held in counts if held.bits >= wanted.bits or graph.context.extension(list(offers), held.bits)]
    return max(usable, key=lambda held: (counts[held], held is wanted), default=wanted)


def _cover(offers: dict[Value, list[tuple[Node, int]]]) -> dict[Value, tuple[Node, int]]:
    if max(map(len, offers.values())) == 1:
        return {value: found[0] for value, found in offers.items() if found}
    picks: dict[Value, tuple[Node, int]] = {}
    while counts := Counter([node for value, found in offers.items() if value not in picks for node, _ in found]):
        best = max(counts, key=lambda node: (counts[node], -node.type.count))
        for value, found in offers.items():
            for each in found:
                if each[0] is best:
                    picks.setdefault(value, each)
    return picks


def complete(graph: Graph, lanes: Lanes, picks: Sequence[Pick[Node]], element: Type, block: Block) -> Node:
    """Assemble `picks`, and fill in the lanes that have none from constants and scalars."""
    rest = tuple(None if pick else lane for lane, pick in zip(lanes, picks))
    loose = [position for position, lane in enumerate(rest) if lane is not None and not is_literal(lane)]
    if len(loose) > 2:
        filler, loose = gather(graph, rest, element, block), []
    else:
        filler = graph.constant(rest, element, block)
    filled = [
        pick or (None if rest[index] is None or index in loose else (filler, index)) for index, pick in enumerate(picks)
    ]
    vector = graph.assemble(filled, block)
    for position in loose:
        vector = _insert(graph, vector, rest[position], position, block)
    return vector


def _insert(graph: Graph, vector: Node, value: Value | None, position: int, block: Block) -> Node:
    type = vector.type
    assert isinstance(type, VectorType) and value is not None
    cost = graph.target.insert(type, position, _is_lone_load(value, type.scalar, block))

    def build(builder: Builder, into: Value, scalar: Value) -> Value:
        return builder.insert(into, builder.cast("trunc", scalar, type.scalar), position)

    return graph.step(("gather", position), type, block, cost, (vector, graph.scalars.of(value, block)), build)
