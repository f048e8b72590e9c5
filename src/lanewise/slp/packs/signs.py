"""Float lanes that differ only in sign share a vector: one xor flips the sign bits, which is exact."""

from collections.abc import Sequence

from lanewise.cost.targets.interface import FREE
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import Type
from lanewise.ir.values import ConstFloat, Local, Value, const_int, const_vector
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes
from lanewise.slp.graph.nodes import Node
from lanewise.slp.packs.operands import negated, without_sign


def split_signs(lanes: Lanes) -> tuple[Lanes, list[bool]]:
    """The lanes without their fnegs, and which had one."""
    pairs = [without_sign(lane) if lane else (None, False) for lane in lanes]
    return tuple(value for value, _ in pairs), [flip for _, flip in pairs]


def signed(graph: Graph, lanes: Lanes, flips: Sequence[bool], element: Type, block: Block, fused: bool = False) -> Node:
    """`lanes`, negated where `flips` says. `fused`: the consumer can negate a whole operand for nothing."""
    lanes = tuple(negated(x) if flip and isinstance(x, ConstFloat) else x for x, flip in zip(lanes, flips))
    flips = tuple(flip and lane is not None and not isinstance(lane, ConstFloat) for lane, flip in zip(lanes, flips))
    source = graph.request(lanes, element, block)
    if not any(flips):
        return source
    type = source.type
    if all(flip or lane is None for lane, flip in zip(lanes, flips)):
        cost = FREE if fused else graph.target.operation("fneg", type)
        return graph.step(("fneg", fused), type, source.block, cost, (source,), lambda b, x: b.operation("fneg", x))
    bits = types.integer(element.bits)
    mask = const_vector([const_int(bits, flip << element.bits - 1) for flip in flips])

    def build(builder: Builder, value: Value) -> Value:
        return builder.cast("bitcast", builder.operation("xor", builder.cast("bitcast", value, mask.type), mask), type)

    cost = graph.target.operation("xor", mask.type, "constant")
    return graph.step(("sign", flips), type, source.block, cost, (source,), build)


def float_sum(
    graph: Graph,
    lanes: Lanes,
    members: Sequence[Instruction],
    columns: Sequence[tuple[Lanes, Sequence[bool]]],
    flags: frozenset[str],
) -> Node:
    """Lanes of fadd and fsub as one fadd of two columns, each with the lanes that it negates."""
    type, block = types.vector(members[0].type, len(lanes)), members[0].parent
    needs = [signed(graph, column, flips, type.scalar, block) for column, flips in columns]
    cost = graph.target.operation("fadd", type)
    return graph.pack(lanes, members, type, cost, needs, lambda b, *x: b.operation("fadd", *x, flags=flags))


def factors(graph: Graph, left: Lanes, right: Lanes, element: Type, block: Block, fused: bool) -> list[Node]:
    """The operands of a product. Both sides' signs go on the side whose flip is free or most widely shared."""
    (left, left_flips), (right, right_flips) = split_signs(left), split_signs(right)
    flips = [one != other for one, other in zip(left_flips, right_flips)]
    on_left = any(flips) and _reuse(left) > _reuse(right)
    none = [False] * len(flips)
    return [
        signed(graph, left, flips if on_left else none, element, block, fused),
        signed(graph, right, none if on_left else flips, element, block, fused),
    ]


def _reuse(lanes: Lanes) -> int:
    return sum(len(lane.users) if isinstance(lane, Local) else 100 for lane in lanes if lane)
