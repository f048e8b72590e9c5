"""Terms of a sum that one instruction both computes and adds in groups: absolute differences, and products."""

from collections.abc import Sequence

from lanewise.cost.targets.interface import Cost
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import I1, I8, I16, I32
from lanewise.ir.values import Value, const_int
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import Node
from lanewise.slp.packs.operands import Reading, columns
from lanewise.vector.elements import power_of_two


def partial_sums(graph: Graph, terms: Sequence[Value], block: Block) -> Node | None:
    """A vector whose lanes add up to the sum of `terms`."""
    if graph.target.architecture not in ("x86", "aarch64") or terms[0].type is not I32:
        return None
    if len(terms) < 8 or len(terms) != power_of_two(len(terms)):
        return None
    return _absolute_differences(graph, terms, block) or _products(graph, terms, block)


def difference(value: Value | None) -> Reading | None:
    """`value` as `abs(a - b)`."""
    inner = value.operands[0] if isinstance(value, Instruction) and value.op == "abs" else None
    return Reading(tuple(inner.operands), None, True) if isinstance(inner, Instruction) and inner.op == "sub" else None


def _absolute_differences(graph: Graph, terms: Sequence[Value], block: Block) -> Node | None:
    readings = [difference(term) for term in terms]
    if not all(readings):
        return None
    left, right = columns(graph, readings)
    if graph.context.extension(left + right, 8) != "zext":
        return None
    needs, type = [graph.request(each, I8, block) for each in (left, right)], types.vector(I32, len(terms))

    def build(builder: Builder, *values: Value) -> Value:
        wide = builder.operation("sub", *(builder.cast("zext", each, type) for each in values))
        return builder.operation("abs", wide, const_int(I1, 0))

    return graph.step("differences", type, block, graph.target.operation("add", needs[0].type), needs, build)


def differences_reduction(graph: Graph, vectors: Sequence[Node]) -> Cost | None:
    """The back end matches absolute differences together with their reduction, and leaves a sum for each 8 bytes."""
    if not vectors or any(each.choice.kind != "differences" for each in vectors):
        return None
    sums = types.vector(types.I64, max(each.type.count for each in vectors) // 8)
    joins = graph.target.operation("add", sums).times(len(vectors) - 1)
    return joins.then(graph.target.reduction("add", sums) if sums.count > 1 else graph.target.operation("add", I32))


def _products(graph: Graph, terms: Sequence[Value], block: Block) -> Node | None:
    if not all(term.op == "mul" for term in terms) or graph.target.architecture != "x86":
        return None
    left, right = columns(graph, [Reading(tuple(each.operands), None, True) for each in terms])  # type: ignore[attr-defined]
    if any(graph.context.ranges.of(lane).signed_bits > 16 for lane in left + right if lane):
        return None
    needs = [graph.request(each, I16, block) for each in (left, right)]
    type = types.vector(I32, len(terms) // 2)
    return graph.step("products", type, block, pair_products_cost(graph, len(terms)), needs, pair_products)


def weighted_terms(graph: Graph, terms: Sequence[Value], weights: Sequence[int], block: Block) -> Node:
    """A vector whose lanes add up to the sum of `terms`, each times its weight."""
    full, count = terms[0].type, power_of_two(len(terms))
    idle = [const_int(full, 0)] * (count - len(terms))
    sides: list[list[Value]] = [[*terms, *idle], [*(const_int(full, each) for each in weights), *idle]]
    is_short = all(graph.context.ranges.of(lane).signed_bits <= 16 for side in sides for lane in side)
    if is_short and full is I32 and count >= 4 and graph.target.architecture == "x86":
        needs, type = [graph.request(side, I16, block) for side in sides], types.vector(I32, count // 2)
        return graph.step("products", type, block, pair_products_cost(graph, count), needs, pair_products)
    needs, type = [graph.request(side, full, block) for side in sides], types.vector(full, count)
    cost = graph.target.operation("mul", type, "constant")
    return graph.step("weights", type, block, cost, needs, lambda builder, *values: builder.operation("mul", *values))


def pair_products(builder: Builder, left: Value, right: Value) -> Value:
    """Multiply 16-bit lanes and add the products in pairs, as x86's pmaddwd does."""
    count = left.type.count
    wide = builder.operation("mul", *(builder.cast("sext", each, types.vector(I32, count)) for each in (left, right)))
    return builder.operation("add", *(builder.shuffle(wide, None, range(start, count, 2)) for start in (0, 1)))


def pair_products_cost(graph: Graph, count: int) -> Cost:
    return graph.target.operation("mul", types.vector(I16, count))
