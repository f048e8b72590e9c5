"""Lanes, or the terms of a sum, that are all one row of the idiom table."""

from collections.abc import Sequence

from lanewise.cost.targets.interface import Cost
from lanewise.ir import types
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import Type
from lanewise.ir.values import Value, const_int
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes
from lanewise.slp.graph.nodes import Node
from lanewise.slp.graph.policy import PolicyView
from lanewise.slp.packs.cache import cached
from lanewise.slp.packs.operands import Reading, columns
from lanewise.vector.elements import power_of_two
from lanewise.vector.idioms import IDIOMS, PAIR_PRODUCTS, Idiom, candidates

_LEAST_TERMS = 8
_BELOW_REDUCTIONS = {idiom.name: idiom for idiom in IDIOMS if idiom.needs_reduction}


@cached
def idiom_pack(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type) -> Node | None:
    members = [lane for lane in dict.fromkeys(lanes) if isinstance(lane, Instruction)]
    for idiom in candidates(graph.target, members[0].op) if members else ():
        if idiom.result is element and (operands := _operands(graph, idiom, lanes)) and graph.region_of(members):
            needs = [graph.request(each, idiom.operands.element, members[0].parent) for each in operands]
            count = len(lanes)
            return graph.pack(
                lanes, members, idiom.result_type(count), idiom.cost(graph.target, count), needs, idiom.emit
            )
    return None


def partial_sums(graph: Graph, terms: Sequence[Value], block: Block) -> Node | None:
    """A vector whose lanes add up to the sum of `terms`."""
    if len(terms) >= _LEAST_TERMS and len(terms) == power_of_two(len(terms)):
        for idiom in candidates(graph.target, terms[0].op, summed=True):
            if operands := _operands(graph, idiom, tuple(terms)):
                return _summed(graph, idiom, operands, block)
    return None


def weighted_terms(graph: Graph, terms: Sequence[Value], weights: Sequence[int], block: Block) -> Node:
    """A vector whose lanes add up to the sum of `terms`, each times its weight."""
    full, count, idiom = terms[0].type, power_of_two(len(terms)), PAIR_PRODUCTS
    idle = [const_int(full, 0)] * (count - len(terms))
    sides: list[tuple[Value, ...]] = [(*terms, *idle), (*(const_int(full, each) for each in weights), *idle)]
    if idiom.is_on(graph.target) and full is idiom.result and count > idiom.group:
        if all(idiom.operands.holds(lane, graph.context.ranges) for side in sides for lane in side):
            return _summed(graph, idiom, sides, block)
    needs, type = [graph.request(side, full, block) for side in sides], types.vector(full, count)
    cost = graph.target.operation("mul", type, "constant")
    return graph.step("weights", type, block, cost, needs, lambda builder, *values: builder.operation("mul", *values))


def fused_reduction(graph: Graph, vectors: Sequence[Node]) -> Cost | None:
    """The price of adding up `vectors`, if the back end selects their idiom together with the reduction."""
    kinds = {each.choice.kind for each in vectors}
    idiom = _BELOW_REDUCTIONS.get(kinds.pop()) if len(kinds) == 1 else None
    return idiom.reduction_cost(graph.target, max(each.type.count for each in vectors), len(vectors)) if idiom else None


def _operands(graph: Graph, idiom: Idiom, lanes: Lanes) -> list[Lanes] | None:
    readings: list[Reading | None] = []
    for lane in lanes:
        operands = idiom.read(lane, graph.context.ranges) if lane else None
        if lane and not operands:
            return None
        readings.append(Reading(operands, None, idiom.commutes) if operands else None)
    return columns(graph, readings)


def _summed(graph: Graph, idiom: Idiom, operands: Sequence[Lanes], block: Block) -> Node:
    needs, count = [graph.request(each, idiom.operands.element, block) for each in operands], len(operands[0])
    key = idiom.name, idiom
    return graph.step(key, idiom.result_type(count), block, idiom.cost(graph.target, count), needs, idiom.emit)
