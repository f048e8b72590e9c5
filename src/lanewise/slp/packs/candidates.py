"""The ways to meet a request, in the order in which the policy tries them."""

from collections.abc import Hashable, Iterator

from lanewise.ir import types
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import IntType, Type
from lanewise.ir.values import Value
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes, is_literal, padded, variables
from lanewise.slp.graph.nodes import Node
from lanewise.slp.graph.policy import PolicyView
from lanewise.slp.packs.alternation import alternating_pack
from lanewise.slp.packs.butterflies import butterfly_pack
from lanewise.slp.packs.cache import Maker
from lanewise.slp.packs.dot_products import dot_pack
from lanewise.slp.packs.gathers import borrow, complete, gather, sources_of
from lanewise.slp.packs.idioms import idiom_pack
from lanewise.slp.packs.loads import load_offers
from lanewise.slp.packs.narrowing import WIDTHS, narrowest
from lanewise.slp.packs.operations import like_pack, padded_pack
from lanewise.slp.packs.reductions import joint_reduction
from lanewise.slp.packs.signs import signed, split_signs
from lanewise.slp.packs.sums import sum_pack
from lanewise.vector.elements import packable, power_of_two
from lanewise.vector.shuffles import Pick
from lanewise.vector.sums import is_sum

_MAX_COPIES = 3  # the packs that may compute one scalar


def offers(graph: Graph, policy: PolicyView, request: Node) -> Iterator[Node]:
    """Nodes that hold the lanes of `request`. There is always one."""
    return (node for node in _offers(graph, policy, request.lanes, request.type.scalar, request.block) if node)


def fallbacks(graph: Graph, request: Node) -> list[Node]:
    """The offers that compute nothing new."""
    lanes, element, block = request.lanes, request.type.scalar, request.block
    if not variables(lanes):
        return [graph.constant(lanes, element, block)]
    borrowed = borrow(graph, lanes, element, block, partly=True)
    return [gather(graph, lanes, element, block), *([borrowed] if borrowed else [])]


def computed_pack(graph: Graph, policy: PolicyView, lanes: Lanes) -> Node | None:
    """One operation for all of `lanes`, whoever may want it."""
    first = lanes[0]
    assert isinstance(first, Instruction)
    makers = (
        _at_best_width(graph, policy, maker, lanes, first.type, first.parent) for maker in (idiom_pack, like_pack)
    )
    return joint_reduction(graph, policy, lanes, first.type) or next(filter(None, makers), None)


def _offers(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type, block: Block) -> Iterator[Node | None]:
    values = variables(lanes)
    if not values:
        yield graph.constant(lanes, element, block)
        return
    full = values[0].type
    if all(value.op == "load" for value in values):
        for node in load_offers(graph, lanes, block):
            yield graph.resize(node, element, False, block)
        return
    yield borrow(graph, lanes, element, block)
    bare, flips = split_signs(lanes)
    if any(flips):
        yield signed(graph, bare, flips, element, block)
    if len(values) > 1 and all(len(sources_of(graph, value, block)) < _MAX_COPIES for value in values):
        repeats = power_of_two(len(set(lanes) - {None})) < len(lanes)
        first = repeats and policy.prefers("unique")
        if first:
            yield _once_each(graph, lanes, element, block)
        yield from _computed(graph, policy, lanes, element, full, block)
        if repeats and not first:
            yield _once_each(graph, lanes, element, block)
    yield borrow(graph, lanes, element, block, partly=True)
    yield gather(graph, lanes, element, block)


def _computed(
    graph: Graph, policy: PolicyView, lanes: Lanes, element: Type, full: Type, block: Block
) -> Iterator[Node | None]:
    def by(maker: Maker) -> Node | None:
        return _at_best_width(graph, policy, maker, lanes, element, block)

    yield joint_reduction(graph, policy, lanes, element)
    yield by(idiom_pack)
    values = variables(lanes)
    sums = isinstance(full, IntType) and 2 * sum(map(is_sum, values)) > len(values)
    ragged = sums and len({graph.context.shapes.of(value).shallow for value in values}) > 1
    alike = len({graph.context.shapes.of(value).kind for value in values}) == 1
    if sums and (dot := dot_pack(graph, policy, lanes, element)) and policy.prefers("dots"):
        yield dot
    if sums or (not alike and not isinstance(full, IntType)):
        if (crossed := by(butterfly_pack)) and policy.prefers("butterflies"):
            yield crossed
    if not alike:
        if policy.way("mixed") == "regroup":
            yield _regrouped(graph, policy, lanes, element, block)
        if policy.way("mixed") != "alternate":
            yield _split(graph, lanes, element, block)
    if ragged and policy.prefers("sums"):
        yield by(sum_pack)
    yield by(like_pack)
    if not alike or len(values) < len(set(lanes) - {None}):
        yield by(alternating_pack)
        yield by(padded_pack)
    yield _split(graph, lanes, element, block)
    if sums:
        yield by(sum_pack)
    if isinstance(full, IntType):
        for bits in (element.bits, *(each for each in WIDTHS if element.bits < each <= full.bits)):
            wide = like_pack(graph, policy, lanes, types.integer(bits))
            yield wide and graph.resize(wide, element, False, block)
    yield _reordered(graph, policy, lanes, element, block)
    yield _halves(graph, lanes, element, block)


def _at_best_width(
    graph: Graph, policy: PolicyView, maker: Maker, lanes: Lanes, element: Type, block: Block
) -> Node | None:
    """Compute in fewer bits and extend where the values allow; in more, and truncate, where the operation must."""
    model = variables(lanes)[0]
    if not isinstance(element, IntType) or element.bits == 1:
        return maker(graph, policy, lanes, element)
    if element.bits > 8 and model.op not in ("zext", "sext", "trunc", "phi"):
        bits = narrowest(graph.context, lanes, element.bits)
        if (
            bits < element.bits
            and policy.prefers("narrow")
            and (node := maker(graph, policy, lanes, types.integer(bits)))
        ):
            return graph.resize(node, element, graph.context.extension(lanes, bits) == "sext", block)
    node = maker(graph, policy, lanes, element)
    if node is None and element is not model.type and (node := maker(graph, policy, lanes, model.type)):
        return graph.resize(node, element, False, block)
    return node


def _once_each(graph: Graph, lanes: Lanes, element: Type, block: Block) -> Node:
    distinct = [lane for lane in dict.fromkeys(lanes) if lane is not None]
    mask = [-1 if lane is None else distinct.index(lane) for lane in lanes]
    return graph.shuffle(graph.request(distinct, element, block), None, mask, block)


def _split(graph: Graph, lanes: Lanes, element: Type, block: Block) -> Node | None:
    """A vector for each kind of lane, and shuffles to merge them."""
    for key in _kind, _formula:
        groups: dict[Hashable, list[Value]] = {}
        for value in variables(lanes):
            groups.setdefault(key(graph.context, value), []).append(value)
        if len(groups) > 1 or any(map(is_literal, lanes)):
            break
    else:
        return None
    picks: dict[Value | None, Pick[Node]] = {}
    for group in groups.values():
        if len(group) > 1 and (packable(group[0]) or group[0].op in ("load", "extractelement")):
            members = set(group)
            in_place = power_of_two(len(group)) == len(lanes)
            part = graph.request([x if x in members else None for x in lanes] if in_place else group, element, block)
            picks.update({value: (part, part.lanes.index(value)) for value in group})
    return complete(graph, lanes, [picks.get(lane) for lane in lanes], element, block) if picks else None


def _kind(context: SlpContext, value: Value) -> Hashable:
    return context.shapes.of(value).kind, getattr(value, "block", None)


def _formula(context: SlpContext, value: Value) -> Hashable:
    return context.shapes.of(value).whole


def _regrouped(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type, block: Block) -> Node | None:
    """Each lane is computed beside the shifted copies of its own formula, wherever those are used: a transpose."""
    picks: dict[Value | None, Pick[Node]] = {}
    for value in variables(lanes):
        if value not in picks and isinstance(value, Instruction) and packable(value):
            family = graph.context.regions.family(value, len(lanes))
            node = (
                _at_best_width(graph, policy, like_pack, padded(family), element, value.parent)
                if len(family) > 1
                else None
            )
            picks.update({member: (node, position) for position, member in enumerate(family) if node})
    found = [picks.get(lane) for lane in lanes]
    return (
        complete(graph, lanes, found, element, block) if 4 * sum(map(bool, found)) > 3 * len(variables(lanes)) else None
    )


def _reordered(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type, block: Block) -> Node | None:
    """Compute in the order of memory, and shuffle once at the end."""
    order = graph.context.shapes.in_memory_order(variables(lanes))
    if padded(order) == lanes or len(order) < len(set(lanes) - {None}):
        return None
    node = _at_best_width(graph, policy, like_pack, padded(order), element, block)
    node = node or _at_best_width(graph, policy, alternating_pack, padded(order), element, block)
    return node and graph.shuffle(node, None, [-1 if lane is None else order.index(lane) for lane in lanes], block)


def _halves(graph: Graph, lanes: Lanes, element: Type, block: Block) -> Node | None:
    half = len(lanes) // 2
    if half < 2 or not variables(lanes[:half]) or not variables(lanes[half:]):
        return None
    low, high = graph.request(lanes[:half], element, block), graph.request(lanes[half:], element, block)
    return graph.shuffle(low, high, range(len(lanes)), block)
