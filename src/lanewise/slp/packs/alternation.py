"""Lanes of two operations, such as add and sub, on operands that line up."""

from lanewise.cost.targets.interface import Cost
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.operations import NO_FLAGS, OPERATIONS
from lanewise.ir.types import Type
from lanewise.ir.values import Value
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes
from lanewise.slp.graph.nodes import Node
from lanewise.slp.graph.policy import PolicyView
from lanewise.slp.packs.cache import cached
from lanewise.slp.packs.narrowing import narrow_operation, right_operand_kind
from lanewise.slp.packs.operands import Reading, columns, read_as
from lanewise.slp.packs.signs import float_sum, split_signs
from lanewise.vector.elements import packable


@cached
def alternating_pack(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type) -> Node | None:
    """Both operations on all lanes, and a blend; or, for fadd and fsub, a flip of signs and one fadd."""
    members = [lane for lane in dict.fromkeys(lanes) if isinstance(lane, Instruction) and packable(lane)]
    if len(members) != len(set(lanes) - {None}) or any(member.op == "phi" for member in members):
        return None
    first = members[0]
    second = next((member for member in members if not read_as(member, first, first.op)), None)
    if second is None or not _alternate(first, second) or not graph.region_of(members):
        return None
    models = first, second
    readings: list[Reading | None] = []
    sides = []
    for lane in lanes:
        side = int(lane is not None and not read_as(lane, first, first.op))
        readings.append(read_as(lane, models[side], models[side].op) if lane else None)
        sides.append(side)
        if lane and not readings[-1]:
            return None
    operands, block = columns(graph, readings), first.parent
    type = types.vector(element, len(lanes))
    flags = [
        frozenset.intersection(*(it.flags or NO_FLAGS for it, at in zip(readings, sides) if it and at == side))
        for side in (0, 1)
    ]
    if element is not first.type:
        flags = [NO_FLAGS, NO_FLAGS]
        if any(narrow_operation(graph.context, it.op, operands, element.bits, element.bits) != it.op for it in models):
            return None
    mask = tuple(index + len(lanes) * side for index, side in enumerate(sides))
    subtracts = [lane is not None and models[side].op == "fsub" for lane, side in zip(lanes, sides)]
    fused = graph.target.has_add_subtract(type) and all(
        lane is None or minus == (index % 2 == 0) for index, (lane, minus) in enumerate(zip(lanes, subtracts))
    )
    if {first.op, second.op} == {"fadd", "fsub"} and not fused:
        right, flips = split_signs(operands[1])
        minus = [one != other for one, other in zip(flips, subtracts)]
        return float_sum(
            graph, lanes, members, [(operands[0], [False] * len(lanes)), (right, minus)], flags[0] & flags[1]
        )
    source = element if first.operands[0].type is first.type else first.operands[0].type
    needs = [graph.request(column, source, block) for column in operands]

    def build(builder: Builder, *values: Value) -> Value:
        one, other = (
            builder.compare(it.predicate, values[0], values[1], own)
            if it.predicate
            else builder.operation(it.op, *values, flags=own, type=type)
            for it, own in zip(models, flags)
        )
        return builder.shuffle(one, other, mask)

    one, other = (_cost(graph, model, needs[0].type, type, operands) for model in models)
    blend = graph.target.shuffle(needs[0].type if first.predicate else type, mask)  # type: ignore[arg-type]
    cost = (
        one if fused and {first.op, second.op} == {"fadd", "fsub"} else one.then(other._replace(latency=0)).then(blend)
    )
    return graph.pack(lanes, members, type, cost, needs, build)


def _alternate(first: Instruction, second: Instruction) -> bool:
    one, other = OPERATIONS[first.op], OPERATIONS[second.op]
    if not one.speculatable or not other.speculatable or one.scalar_operands or other.scalar_operands:
        return False
    if first.op == second.op and not first.predicate:
        return False
    return one.kind == other.kind and [each.type for each in first.operands] == [each.type for each in second.operands]


def _cost(graph: Graph, model: Instruction, source: Type, result: Type, operands: list[Lanes]) -> Cost:
    if model.predicate:
        return graph.target.compare(model.predicate, source)
    if OPERATIONS[model.op].kind == "cast":
        return graph.target.cast(model.op, source, result)
    return graph.target.operation(model.op, source, right_operand_kind(operands[-1], source.scalar.bits))
