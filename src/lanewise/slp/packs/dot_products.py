"""Lanes that are 32-bit sums of products of 16-bit values, of which one instruction does two terms."""

from collections.abc import Sequence

from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.types import I32, Type
from lanewise.ir.values import Value, const_int, const_vector
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes
from lanewise.slp.graph.nodes import Node
from lanewise.slp.graph.policy import PolicyView
from lanewise.slp.packs.cache import cached
from lanewise.vector.idioms import PAIR_PRODUCTS
from lanewise.vector.sums import MAX_TERMS, flatten, is_sum

Product = tuple[Value, Value]


@cached
def dot_pack(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type) -> Node | None:
    members = [lane for lane in dict.fromkeys(lanes) if isinstance(lane, Instruction) and is_sum(lane)]
    if not PAIR_PRODUCTS.is_on(graph.target) or element is not I32 or len(lanes) < 4:
        return None
    if len(members) != len(set(lanes) - {None}) or members[0].type is not I32:
        return None
    block, zero = members[0].parent, const_int(I32, 0)
    products: dict[Value | None, list[Product]] = {}
    constants: dict[Value | None, int] = {}
    for member in members:
        terms, constants[member] = flatten(member, block, lambda value: not _is_short(graph.context, value))
        factors = dict(terms)
        found = [_product(graph.context, term, factors[term]) for term in graph.context.shapes.in_memory_order(factors)]
        if not 0 < len(found) <= MAX_TERMS or not all(found):
            return None
        products[member] = [each for each in found if each]
    is_scaled = any(
        right not in (const_int(I32, 1), const_int(I32, -1)) for each in products.values() for _, right in each
    )
    if not is_scaled or not graph.region_of(members):
        return None
    needs = []
    for start in range(0, max(map(len, products.values())), 2):
        pairs: list[Sequence[Value | None]] = []
        for lane in lanes:
            row = products.get(lane)
            pairs += (
                (row[at] if at < len(row) else (row[0][0], zero) for at in (start, start + 1))
                if row
                else [(None, None)] * 2
            )
        needs += [graph.request(side, PAIR_PRODUCTS.operands.element, block) for side in zip(*pairs)]
    offset = const_vector([const_int(I32, constants.get(lane, 0)) for lane in lanes])

    def build(builder: Builder, *values: Value) -> Value:
        total, *others = (PAIR_PRODUCTS.emit(builder, *pair) for pair in zip(values[::2], values[1::2]))
        for other in others + [offset] * any(constants.values()):
            total = builder.operation("add", total, other)
        return total

    type, count = types.vector(I32, len(lanes)), len(needs) // 2
    additions = graph.target.operation("add", type).times(count - 1 + any(constants.values()))
    cost = PAIR_PRODUCTS.cost(graph.target, 2 * len(lanes)).times(count).then(additions)
    return graph.pack(lanes, members, type, cost, needs, build)


def _is_short(context: SlpContext, value: Value) -> bool:
    return PAIR_PRODUCTS.operands.holds(value, context.ranges)


def _product(context: SlpContext, term: Value, factor: int) -> Product | None:
    scale = const_int(I32, factor)
    if _is_short(context, term) and _is_short(context, scale):
        return term, scale
    if factor == 1 and isinstance(term, Instruction) and term.op == "mul":
        left, right = sorted(term.operands, key=lambda each: context.shapes.of(each).anchor)
        return (left, right) if _is_short(context, left) and _is_short(context, right) else None
    return None
