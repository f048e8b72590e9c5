"""Integer sums whose lanes group, sign and scale their terms differently.

Each lane is flattened, and the terms are lined up.
"""

from collections.abc import Callable

from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.types import Type, VectorType
from lanewise.ir.values import Value, const_int, const_vector, zero
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes
from lanewise.slp.graph.nodes import Node
from lanewise.slp.graph.policy import PolicyView
from lanewise.slp.packs.cache import cached
from lanewise.slp.packs.operands import affinity
from lanewise.vector.sums import MAX_TERMS, Sum, Term, flatten, is_sum

Rows = list[list[Term | None]]


@cached
def sum_pack(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type) -> Node | None:
    return arranged_sum(graph, lanes, element, _lined_up)


def arranged_sum(
    graph: Graph, lanes: Lanes, element: Type, arrange: Callable[[Graph, list[Sum | None]], Rows]
) -> Node | None:
    """`arrange` says which of the lanes' terms share a vector."""
    members = [lane for lane in dict.fromkeys(lanes) if isinstance(lane, Instruction) and is_sum(lane)]
    if 2 * len(members) <= len(set(lanes) - {None}) or element.bits == 1 or not graph.region_of(members):
        return None
    block, full, type = members[0].parent, members[0].type, types.vector(element, len(lanes))
    sums = [flatten(lane, block) if lane else None for lane in lanes]
    rows = arrange(graph, sums)
    if not rows or any(term and term[0] in members for row in rows for term in row):
        return None
    columns = [[term[0] if term else lane and zero(full) for lane, term in zip(lanes, row)] for row in rows]
    scales = [_scales([term[1] if term else None for term in row], element) for row in rows]
    order = sorted(range(len(rows)), key=lambda index: set(scales[index]) != {1})
    needs = [graph.request(column, element, block) for column in columns]
    constants = [each.constant if each else 0 for each in sums]

    def build(builder: Builder, *values: Value) -> Value:
        total: Value | None = None
        for index in order:
            total = _accumulate(graph, builder, total, values[index], scales[index])
        assert total is not None
        offset = _constants(element, constants)
        return total if offset is zero(type) else builder.operation("add", total, offset)

    return graph.pack(lanes, members, type, graph.price(build, needs), needs, build)


def _lined_up(graph: Graph, sums: list[Sum | None]) -> Rows:
    """For each column, each lane's term. A lane's terms go where they best match the lane before."""
    longest = max((each.terms for each in sums if each), key=len)
    if len(longest) > MAX_TERMS:
        return []
    previous = list(longest)
    rows: Rows = [[None] * len(sums) for _ in longest]
    for lane, each in enumerate(sums):
        scores = [
            (
                -2 * affinity(graph, above[0], term[0]) - 3 * (above[1] == term[1]) - (abs(above[1]) == abs(term[1])),
                column,
                index,
            )
            for column, above in enumerate(previous)
            for index, term in enumerate(each.terms if each else ())
        ]
        placed = set()
        for _, column, index in sorted(scores):
            if each and rows[column][lane] is None and index not in placed:
                placed.add(index)
                rows[column][lane] = previous[column] = each.terms[index]
    return rows


def _scales(factors: list[int | None], element: Type) -> list[int]:
    """The factors in the element's width. A lane without the term follows the others."""
    known = next(factor for factor in factors if factor is not None)
    return [const_int(element, known if factor is None else factor).signed for factor in factors]


def _constants(element: Type, numbers: list[int]) -> Value:
    return const_vector([const_int(element, number) for number in numbers])


def _accumulate(graph: Graph, builder: Builder, total: Value | None, value: Value, scales: list[int]) -> Value:
    type = value.type
    assert isinstance(type, VectorType)
    if set(scales) == {1, -1} and total is not None:
        mask = tuple(index + type.count * (scale < 0) for index, scale in enumerate(scales))
        blended = graph.target.operation("sub", type).then(graph.target.shuffle(type, mask))
        if blended.weight <= graph.target.operation("mul", type, "constant").weight:
            return builder.shuffle(builder.operation("add", total, value), builder.operation("sub", total, value), mask)
    op = "sub" if all(scale < 0 for scale in scales) and total is not None else "add"
    scales = [-scale for scale in scales] if op == "sub" else scales
    if set(scales) != {1}:
        if len(set(scales)) == 1 and scales[0] > 0 and scales[0].bit_count() == 1:
            value = builder.operation("shl", value, _constants(type.scalar, [scales[0].bit_length() - 1] * type.count))
        else:
            value = builder.operation("mul", value, _constants(type.scalar, scales))
    return value if total is None else builder.operation(op, total, value)
