"""Reads each lane as one chosen operation, and lines the lanes' operands up by look-ahead."""

from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.operations import NO_FLAGS, OPERATIONS, identity, swapped_predicate
from lanewise.ir.types import IntType
from lanewise.ir.values import ConstFloat, ConstInt, Local, Value, const_int, float_from_bits
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes


class Reading(NamedTuple):
    """One lane as an operation."""

    operands: tuple[Value, ...]
    flags: frozenset[str] | None  # None for a lane that lacks the operation: any flag holds of it
    commutes: bool = False


def read_as(value: Value, model: Instruction, op: str) -> Reading | None:
    """`value` as the operation `op`, with the types and the predicate of `model`, if it is that."""
    if not isinstance(value, Instruction) or value.block is not model.block:
        return None
    operands, operation = tuple(value.operands), OPERATIONS[op]
    if value.op == op:
        if operands[0].type is not model.operands[0].type:
            return None
        if not value.predicate:
            return Reading(operands, value.flags, operation.commutative)
        swapped = swapped_predicate(value.predicate)
        if model.predicate == value.predicate:
            return Reading(operands, value.flags, swapped == value.predicate)
        return Reading(operands[::-1], value.flags) if model.predicate == swapped else None
    if op == "sext" and value.op == "zext" and "nneg" in value.flags and operands[0].type is model.operands[0].type:
        return Reading(operands, NO_FLAGS)
    if op == "add" and value.op == "or" and "disjoint" in value.flags:
        return Reading(operands, NO_FLAGS, True)
    respelt = _respelt(value, op) if len(operands) == 2 else None
    return Reading((operands[0], respelt), value.flags - {"nsw", "nuw"}, operation.commutative) if respelt else None


def _respelt(it: Instruction, op: str) -> Value | None:
    """The right operand with which `op` does what `it` does. Wrap flags do not carry over."""
    right, type = it.operands[1], it.type
    if isinstance(right, ConstFloat) and (it.op, op) in (("fsub", "fadd"), ("fadd", "fsub")):
        return negated(right)
    if not isinstance(type, IntType) or type.bits == 1:
        return None
    if it.op == "add" and right is it.operands[0] and op in ("mul", "shl"):
        return const_int(type, 2 if op == "mul" else 1)
    if not isinstance(right, ConstInt):
        return None
    match it.op, op:
        case ("add", "sub") | ("sub", "add"):
            return const_int(type, -right.value)
        case "shl", "mul" if right.value < type.bits:
            return const_int(type, 1 << right.value)
        case "mul", "shl" if right.value.bit_count() == 1:
            return const_int(type, right.value.bit_length() - 1)
        case "xor", "add" if right.value == 1 << type.bits - 1:
            return right
    return None


def read_as_idle(value: Value, op: str) -> Reading | None:
    """An integer as `op value, identity`. A float is never padded: that could change a NaN's bits."""
    neutral = identity(op, value.type) if isinstance(value.type, IntType) else None
    return Reading((value, neutral), None, OPERATIONS[op].commutative) if neutral else None


def negated(constant: ConstFloat) -> ConstFloat:
    return float_from_bits(constant.type, constant.bits ^ 1 << constant.type.bits - 1)


def columns(graph: Graph, readings: list[Reading | None]) -> list[Lanes]:
    """The lanes of each operand. Where a lane commutes, it takes the order that best matches its neighbours."""
    rows = [list(reading.operands) if reading else None for reading in readings]
    busy = [(reading, row) for reading, row in zip(readings, rows) if reading and row]
    first = next((row for reading, row in busy if not reading.commutes), busy[0][1])
    previous, side = first, _side_of_broadcast(first, [row for _, row in busy])
    for reading, row in busy:
        if reading.commutes and side is not None:
            row[:2] = row[:2] if row[side] is first[side] else row[1::-1]
        elif reading.commutes and row is not first:
            straight, crossed = _fit(graph, previous, row[0], row[1]), _fit(graph, previous, row[1], row[0])
            if straight == crossed and previous is not first:
                straight, crossed = _fit(graph, first, row[0], row[1]), _fit(graph, first, row[1], row[0])
            if crossed > straight:
                row[0], row[1] = row[1], row[0]
        previous = row
    return [tuple(row[index] if row else None for row in rows) for index in range(len(first))]


def _side_of_broadcast(first: list[Value], rows: list[list[Value]]) -> int | None:
    """Where `first` has a variable that every lane has."""
    shared = (side for side, value in enumerate(first[:2]) if all(value in row[:2] for row in rows))
    return next((side for side in shared if len(rows) > 3 and isinstance(first[side], Local)), None)


def _fit(graph: Graph, previous: list[Value], left: Value, right: Value) -> int:
    score = affinity(graph, previous[0], left) + affinity(graph, previous[1], right)
    step = graph.context.shapes.step(previous[0], left)
    return score + 3 * (step is not None and step == graph.context.shapes.step(previous[1], right))


def affinity(graph: Graph, first: Value, second: Value) -> int:
    """How well two values would share a vector. A sign is no obstacle, and a pack that has both is a help."""
    first, second = without_sign(first)[0], without_sign(second)[0]
    score = graph.context.shapes.likeness(first, second)
    if first is not second and first in graph.holders and second in graph.holders and first.op != "load":
        packs = {node for node, _ in graph.holders[first] if node.refs}
        score += 4 * any(node in packs for node, _ in graph.holders[second])
    return score


def without_sign(value: Value) -> tuple[Value, bool]:
    """The operand of an fneg and True, or the value and False."""
    if value.op == "fneg" and isinstance(value, Instruction):
        return value.operands[0], True
    return value, False
