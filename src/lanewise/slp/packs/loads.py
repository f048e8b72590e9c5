"""Lanes that are loads: cover them with vector loads, and shuffle. One rule serves contiguous, reversed,
permuted, strided and transposed accesses."""

from collections.abc import Iterator

from lanewise.analysis.readable import is_sanitized, readable_around
from lanewise.cost.targets.interface import Cost
from lanewise.cost.tuning import STALL
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.groups import GROUP
from lanewise.ir.rewrite import Readable
from lanewise.ir.values import Value
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes, padded, variables
from lanewise.slp.graph.nodes import Node, Pack, Scalar
from lanewise.slp.graph.regions import LoadGroup
from lanewise.slp.packs.gathers import complete, gather
from lanewise.vector.accesses import joint_alignment, joint_metadata, load_lanes
from lanewise.vector.elements import power_of_two
from lanewise.vector.shuffles import Pick

_MAX_LANES = 64
_HIDDEN_STALL = 12.0  # cycles; where the store is further back, other work hides most, so it counts as that weight


def load_offers(graph: Graph, lanes: Lanes, block: Block) -> list[Node]:
    """Ways to get `lanes`, which are loads or constants, with the likeliest first."""
    loads = [lane for lane in variables(lanes) if isinstance(lane, Instruction)]
    element = loads[0].type
    wanted: dict[int, tuple[LoadGroup, list[Instruction]]] = {}
    for load in loads:
        region = graph.context.regions.of(load)
        is_open = region and graph.open_regions.setdefault(region.block, region) is region
        if region and is_open and (group := region.load_groups.get(load)):
            wanted.setdefault(id(group), (group, []))[1].append(load)
    banned = [pack for group, _ in wanted.values() for pack in graph.loads.get(group.first, ()) if pack.banned]
    key = lanes, block, *wanted, *banned
    if key not in graph.covers:
        graph.covers[key] = _covers(graph, lanes, element, block, [*wanted.values()])
    used = set(loads)
    return sorted(graph.covers[key], key=lambda node: _estimate(graph, node, used, set()))


def _covers(
    graph: Graph, lanes: Lanes, element: types.Type, block: Block, wanted: list[tuple[LoadGroup, list[Instruction]]]
) -> list[Node]:
    offers = {gather(graph, lanes, element, block): None}
    for width, shared in _layouts(graph, lanes, element.bits):
        picks: dict[Value | None, Pick[Node]] = {}
        for group, members in wanted:
            picks.update(_cover(graph, group, members, width, shared))
        if len(picks) == sum(lane is not None for lane in dict.fromkeys(lanes)) and 2 * width == len(lanes):
            offers[graph.assemble([picks.get(lane) for lane in lanes], block, far_first=True)] = None
        if picks:
            offers[complete(graph, lanes, [picks.get(lane) for lane in lanes], element, block)] = None
    return [*offers]


def _layouts(graph: Graph, lanes: Lanes, bits: int) -> Iterator[tuple[int, bool]]:
    """The lanes of each vector load, and whether they lie on a grid that other requests will hit too."""
    count, register = len(lanes), max(graph.context.vector_bits // bits, 2)
    yield min(max(count, register), _MAX_LANES), False
    if count < register:
        yield count, False
    for width in dict.fromkeys((count, count // 2, 2 * count, 4 * count)):
        if 2 <= width <= min(max(count, register), _MAX_LANES):
            yield width, True


def _cover(
    graph: Graph, group: LoadGroup, loads: list[Instruction], width: int, grid: bool
) -> dict[Value | None, Pick[Node]]:
    size = loads[0].type.bits // 8
    pending = sorted(((graph.context.aliasing.address(load).offset, load) for load in loads), key=lambda each: each[0])
    origin, last = min(group.loads), max(group.loads)
    picks: dict[Value | None, Pick[Node]] = {}
    while pending:
        start = pending[0][0] - (pending[0][0] - origin) % (width * size) * grid
        inside = [each for each in pending if each[0] < start + width * size]
        pending = pending[len(inside) :]
        end = min(start + width * size, last + size) if grid else inside[-1][0] + size
        if end - start > size and (found := _window(graph, group, start, end)):
            picks.update({load: (found[0], (offset - found[1]) // size) for offset, load in inside})
    return picks


def _window(graph: Graph, group: LoadGroup, start: int, end: int) -> tuple[Node, int] | None:
    """A load of the bytes from `start` to `end`, and where it starts: it grows to a whole vector if it safely can."""
    size = group.first.type.bits // 8
    whole = power_of_two((end - start) // size) * size
    found = []
    for low, high in dict.fromkeys(((start, start + whole), (end - whole, end), (start, end))):
        key = "load", group.first, low, high
        if key not in graph.cache:
            graph.cache[key] = _load(graph, group, low, high)
        if (node := graph.cache[key]) and not node.banned:
            found.append((node, low))
            if not _stall(graph, group, low, high).weight:
                break
    return min(found, key=lambda each: each[0].choice.cost, default=None)


def _stall(graph: Graph, group: LoadGroup, start: int, end: int) -> Cost:
    """The wait for stores that cannot be forwarded. The back end splits an odd length, the longest part first."""
    size = min(1 << (end - start).bit_length() - 1, graph.context.vector_bits // 8)
    stores = graph.context.regions.recent_stores
    reading = [it for offset, loads in group.loads.items() if start <= offset < start + size for it in loads]
    first = min(reading, key=lambda it: it.order, default=group.first)
    if stores.waits(first, start, size):
        return Cost(0, 0, STALL, STALL * graph.target.issue_width)
    risk = stores.risk(group.first, start, size)
    return Cost(0, 0, _HIDDEN_STALL * risk, _HIDDEN_STALL * risk)


def _load(graph: Graph, group: LoadGroup, start: int, end: int) -> Pack | None:
    first, element = group.first, group.first.type
    origin, size = graph.context.aliasing.address(first).offset, element.bits // 8
    slots = [group.loads.get(offset, []) for offset in range(start, end, size)]
    members = [load for slot in slots for load in slot]
    has_gaps = not all(slots)
    if has_gaps and not _is_readable(graph, group, members[0], start, end):
        return None
    type, lanes = types.vector(element, len(slots)), padded([slot[0] if slot else None for slot in slots])
    align = joint_alignment((index * size, load) for index, slot in enumerate(slots) for load in slot)

    def build(builder: Builder, base: Value) -> Value:
        metadata = joint_metadata(members, graph.context.aliasing)
        if has_gaps:
            metadata = {kind: node for kind, node in metadata.items() if kind == GROUP}
        return load_lanes(builder, element, len(slots), builder.offset(base, start - origin), align, metadata)

    base = graph.scalars.of(first.pointer, first.parent)
    cost = graph.target.load(type).then(_stall(graph, group, start, end))
    node = graph.pack(lanes, members, types.vector(element, len(lanes)), cost, (base,), build)
    graph.loads.setdefault(first, []).append(node)
    if has_gaps:
        node.assumptions = (Readable(first, start - origin, end - origin),)
    elif first not in members:  # that it ran shows that the base is not poison
        node.assumptions = (Readable(first, 0, size),)
    return node


def _is_readable(graph: Graph, group: LoadGroup, member: Instruction, start: int, end: int) -> bool:
    if is_sanitized(graph.context.regions.function):
        return False
    low, high = group.extents.around(graph.context.aliasing.address(member).offset)
    if declared := readable_around(group.first, graph.context.regions.function, graph.context.aliasing.addresses):
        origin = graph.context.aliasing.address(group.first).offset
        low, high = min(low, origin + declared.start), max(high, origin + declared.end)
    return low <= start and end <= high


def _estimate(graph: Graph, node: Node, used: set[Instruction], seen: set[Node]) -> float:
    """This request's part of the price of `node`. Other requests will want the other lanes of a wide load."""
    if node in seen:
        return 0.0
    seen.add(node)
    if isinstance(node, Scalar):
        return graph.scalars.original(node).cost
    if node.refs:
        return 0.0
    if type(node) is Pack:
        return node.choice.cost * (0.25 + 0.75 * sum(member in used for member in node.members) / len(node.members))
    is_inner = len(seen) > 1 and len(node.choice.needs) == 2 and node.choice.kind == "shuffle"
    return node.choice.cost * (0.6 if is_inner else 1) + sum(
        _estimate(graph, each, used, seen) for each in node.choice.needs
    )
