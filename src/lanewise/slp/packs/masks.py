"""Conditions that each set one bit of an integer: a vector compare, and its lanes as a bit mask."""

from typing import NamedTuple

from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.types import I1, IntType
from lanewise.ir.values import ConstInt, Value, zero
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import Choice
from lanewise.slp.graph.policy import PolicyView
from lanewise.vector.masks import as_bits


class BitMask(NamedTuple):
    root: Instruction
    bits: dict[int, Value]  # the condition of each bit
    extras: list[Value]  # the other values that are or-ed in


def _position(value: Value) -> int | None:
    return value.value.bit_length() - 1 if isinstance(value, ConstInt) and value.value.bit_count() == 1 else None


def _bit(value: Value) -> tuple[int, Value, Value | None] | None:
    """`value` as `rest | condition << position`."""
    if not isinstance(value, Instruction):
        return None
    if value.op == "zext" and value.operands[0].type is I1:
        return 0, value.operands[0], None
    if value.op == "shl" and isinstance(amount := value.operands[1], ConstInt) and amount.value < value.type.bits:
        inner = _bit(value.operands[0]) if value.operands[0].op == "zext" else None
        return inner and (amount.value, inner[1], None)
    if value.op == "select":
        test, then, otherwise = value.operands
        if otherwise is zero(value.type) and (position := _position(then)) is not None:
            return position, test, None
        if isinstance(then, Instruction) and then.op == "or" and then.operands[0] is otherwise:
            position = _position(then.operands[1])
            return None if position is None else (position, test, otherwise)
    return None


def mask_at(root: Instruction, taken: set[Instruction]) -> BitMask | None:
    """The mask that ends in `root`. Its steps are added to `taken`."""
    if not isinstance(root.type, IntType) or root.type is I1 or root.op not in ("or", "select"):
        return None
    bits: dict[int, Value] = {}
    extras: list[Value] = []
    stack: list[Value] = [root]
    while stack:
        value = stack.pop()
        if not isinstance(value, Instruction) or value.block is not root.block or value in taken:
            extras.append(value)
        elif (found := _bit(value)) and found[0] not in bits:
            taken.add(value)
            bits[found[0]] = found[1]
            stack += [found[2]] if found[2] else []
        elif value.op == "or":
            taken.add(value)
            stack += value.operands
        else:
            extras.append(value)
    return BitMask(root, bits, extras) if len(bits) >= 3 else None


def bit_mask(graph: Graph, policy: PolicyView, mask: BitMask) -> Choice | None:
    if graph.context.module.layout.big_endian:
        return None
    block, type = mask.root.parent, mask.root.type
    runs: list[list[int]] = []
    for position in sorted(mask.bits):
        follows = runs and runs[-1][-1] == position - 1
        if (
            follows
            and _alike(graph, policy, mask.bits[position - 1], mask.bits[position])
            and policy.allows(len(runs[-1]) + 1)
        ):
            runs[-1].append(position)
        else:
            runs.append([position])
    if all(len(run) == 1 for run in runs):
        return None
    needs = [
        graph.request([mask.bits[each] for each in run], I1, block)
        if len(run) > 1
        else graph.scalars.of(mask.bits[run[0]], block)
        for run in runs
    ]
    needs += [graph.scalars.of(each, block) for each in mask.extras]

    def build(builder: Builder, *values: Value) -> Value:
        total, *others = [
            *(as_bits(builder, value, type, len(run), run[0]) for value, run in zip(values, runs)),
            *values[len(runs) :],
        ]
        for other in others:
            total = builder.operation("or", total, other)
        return total

    return graph.choice(graph.price(build, needs), block, needs, build, "mask")


def _alike(graph: Graph, policy: PolicyView, first: Value, second: Value) -> bool:
    same = graph.context.shapes.of(first).shallow == graph.context.shapes.of(second).shallow
    return same or not policy.prefers("by_address")
