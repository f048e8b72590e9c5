"""Runs a function on one input, lane by lane, and sees what machine code hides: poison, bounds and alignment.

It has two uses. On a generated program it *repairs*: a flag that makes a result poison is removed if that poison
would be observed, so the program keeps every flag that its inputs allow. On optimized code it only checks.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

from lanewise.fuzz.ir.inputs import Case
from lanewise.fuzz.ir.memory import CheckedPages
from lanewise.fuzz.ir.semantics import (
    DIVISIONS,
    MEANINGS,
    PARTIAL,
    Number,
    Undefined,
    Unmodelled,
    breaks,
    compare,
    fit,
    from_bits,
    is_out_of_domain,
    signed,
    to_bits,
)
from lanewise.ir import types
from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.operations import REDUCTIONS
from lanewise.ir.types import DOUBLE, FLOAT, I8, FloatType, StructType, Type
from lanewise.ir.values import ConstAggregate, ConstFloat, ConstInt, Null, Poison, Undef, Value

_MAX_STEPS = 200_000
# Whole numbers below this add and multiply exactly in any order, even as floats.
_EXACT_BELOW = 1 << 13
_JOINED_BY = {reduction: op for op, reduction in REDUCTIONS.items()}
_NO_EFFECT = ("llvm.lifetime.", "llvm.experimental.noalias.")


class Poisoned(NamedTuple):
    """A lane that is poison because of `causes`, and what it holds once they are repaired."""

    value: Number
    causes: frozenset[
        tuple[Instruction | None, str]
    ]  # (instruction, flag); no flag if the operation itself is at fault


_POISON = Poisoned(0, frozenset({(None, "")}))
Lanes = list[Any]  # of numbers and `Poisoned`; a scalar has one


class Interpreter:
    def __init__(self, function: Function, case: Case, *, fused: bool, repairs: bool = False, exact: bool = False):
        """`fused`: the machine rounds an fmuladd once. `exact`: floats must stay small whole numbers."""
        self.function, self.layout, self.memory = function, function.module.layout, CheckedPages(case.buffers)
        self._fused, self._repairs, self._exact = fused, repairs, exact
        addresses = [self.memory.address(buffer, offset) for buffer, offset in case.pointers]
        self._values: dict[Value, Lanes] = {
            argument: [value] for argument, value in zip(function.arguments, (*addresses, *case.integers))
        }

    def run(self) -> int:
        """The function's result. `memory` then holds what it left."""
        block, previous, steps = self.function.entry, self.function.entry, 0
        while steps < _MAX_STEPS:
            self._values.update([(phi, self._lanes(phi.incoming(previous))) for phi in block.phis])
            for instruction in block:
                steps += 1
                if instruction is not block.last and instruction.op != "phi":
                    self._values[instruction] = self._execute(instruction)
            if block.terminator.op == "ret":
                return int(self._scalar(block.terminator.operands[0], "is returned"))
            previous, block = block, self._successor(block.terminator)
        raise Undefined("the function does not end")

    def _successor(self, branch: Instruction) -> Block:
        if branch.op not in ("br", "switch"):
            raise Undefined(f"`{branch.op}` is reached")
        if not branch.operands:
            return branch.targets[0]
        value = self._scalar(branch.operands[0], "decides a branch")
        if branch.op == "br":
            return branch.targets[1 - value]  # type: ignore[no-any-return]
        cases = [self._lanes(each)[0] for each in branch.operands[1:]]
        return branch.targets[cases.index(value) + 1 if value in cases else 0]

    def _lanes(self, value: Value) -> Lanes:
        if value not in self._values:
            if isinstance(value, ConstInt | ConstFloat):
                self._values[value] = [value.value]
            elif isinstance(value, ConstAggregate):
                self._values[value] = [self._lanes(each)[0] for each in value.elements]
            elif isinstance(value, Poison | Undef | Null):
                self._values[value] = [_POISON if isinstance(value, Poison) else 0] * value.type.count
            else:
                raise Unmodelled(repr(value))
        return self._values[value]

    def _scalar(self, value: Value, use: str) -> Number:
        return self._observed(self._lanes(value)[0], use)

    def _observed(self, lane: Number, use: str) -> Number:
        if type(lane) is not Poisoned:
            return lane
        for cause, flag in lane.causes:
            if not self._repairs or not cause or not (flag or cause.op.startswith("fpto")):
                raise Undefined(f"poison {use}" + (f", from `{cause.op} {flag}`" if cause else ""))
            if flag:
                cause.flags -= {flag}
            elif not cause.op.endswith(".sat"):
                cause.op += ".sat"
        return lane.value

    def _execute(self, each: Instruction) -> Lanes:
        op = each.op
        if op == "call":
            return self._call(each)
        operands = [self._lanes(operand) for operand in each.operands]
        count = each.type.count
        if op in MEANINGS or each.predicate:
            source, result = each.operands[0].type.scalar, each.type.scalar
            if count == 1:
                return [self._operate(each, op, source, result, [lanes[0] for lanes in operands])]
            return [self._operate(each, op, source, result, list(lane)) for lane in _by_lane(operands, count)]
        match op:
            case "getelementptr":
                return [self._offset(each, lane) for lane in _by_lane(operands, count)]
            case "load" | "ordered.load":
                return self._load(each.type, self._observed(operands[0][0], "is an address"), each.align)
            case "store" | "ordered.store":
                self._store(each.access_type, operands[0], self._observed(operands[1][0], "is an address"), each.align)
                return []
            case "select":
                return [self._select(each, *lane) for lane in _by_lane(operands, count)]
            case "shufflevector":
                both = [*operands[0], *operands[1], _POISON]
                return [both[picked] for picked in each.indices]
            case "extractelement":
                index = _value(operands[1][0])
                return [_tainted(operands[0][index], operands[1]) if index < len(operands[0]) else _POISON]
            case "insertelement":
                index = _value(operands[2][0])
                lanes = [operands[1][0] if at == index else lane for at, lane in enumerate(operands[0])]
                return [_tainted(lane, operands[2]) if index < count else _POISON for lane in lanes]
            case "freeze":
                return [self._observed(lane, "is frozen") if self._repairs else _value(lane) for lane in operands[0]]
            case "bitcast":
                return self._bitcast(operands[0], each.operands[0].type.scalar, each.type)
            case "alloca":
                return [self.memory.allocate(self.layout.stride(each.element_type) * (operands or [[1]])[0][0])]
            case _ if op in _JOINED_BY:
                element = each.type
                terms = [lane for lanes in operands for lane in lanes]
                return [reduce(lambda *pair: self._operate(each, _JOINED_BY[op], element, element, [*pair]), terms)]
            case _ if op.startswith("masked."):
                return self._masked(each, operands)
        raise Unmodelled(op)

    def _operate(self, each: Instruction, op: str, source: Type, target: Type, lane: Lanes) -> Number:
        if isinstance(source, FloatType) and source not in (FLOAT, DOUBLE):
            raise Unmodelled(source.text)
        if op in DIVISIONS:
            lane[1] = self._observed(lane[1], "is a divisor")
            if op[0] == "s" and signed(lane[1], source) == -1:
                lane[0] = self._observed(lane[0], "is divided by -1")
            if not lane[1] or (op[0] == "s" and signed(lane[1], source) == -1 and lane[0] == 1 << source.bits - 1):
                raise Undefined("a division overflows or is by zero")
        poisoned = Poisoned in map(type, lane)
        values = [_value(operand) for operand in lane] if poisoned else lane
        if each.predicate:
            result: Number = compare(each.predicate, source, *values)
        else:
            result = fit(MEANINGS["fma" if op == "fmuladd" and self._fused else op](source, target, *values), target)
        if self._repairs and isinstance(target, FloatType):
            self._check_predictable(op, values, result)
            if op == "fneg" and not result and not self._exact and each.operands[0].op in ("fmuladd", "fma"):
                raise Undefined("a fused sum of zero is negated")  # AArch64's fnmadd may give the other zero
        broken = [flag for flag in each.flags if breaks(flag, op, source, target, values, result)]
        if op in PARTIAL and is_out_of_domain(op, source, target, values):
            broken.append("")
        if broken:
            result = Poisoned(result, frozenset((each, flag) for flag in broken))
        return _tainted(result, lane) if poisoned else result

    def _check_predictable(self, op: str, operands: Lanes, result: float) -> None:
        if self._exact:
            if not abs(result) < _EXACT_BELOW:
                raise Undefined("a float is too large to be exact in every order")
        elif op == "copysign" and math.isnan(operands[1]):
            raise Undefined("the sign of a NaN is read")
        elif op in ("minnum", "maxnum") and not any(operands) and len({math.copysign(1, x) for x in operands}) > 1:
            raise Undefined("zeros of both signs are compared")

    def _select(self, select: Instruction, condition: Number, then: Number, otherwise: Number) -> Number:
        picked = then if _value(condition) else otherwise
        value, type = _value(picked), select.type.scalar
        test = select.operands[0]
        relation, flags = getattr(test, "predicate", "")[1:], select.flags | getattr(test, "flags", select.flags)
        if self._repairs and isinstance(type, FloatType) and (relation in ("le", "ge") or "nnan" in flags):
            # Where no NaN can come, LLVM's back ends make a minss or an fminnm of this, which may pick the other zero.
            self._check_predictable("minnum", [_value(then), _value(otherwise)], value)
        broken = frozenset((select, flag) for flag in select.flags if breaks(flag, "select", type, type, [], value))
        return _tainted(picked, [condition, Poisoned(0, broken)] if broken else [condition])

    def _offset(self, gep: Instruction, lane: Sequence[Number]) -> Number:
        start = address = _value(lane[0])
        type: Type = types.array(gep.element_type, 0)
        for operand, index in zip(gep.operands[1:], lane[1:]):
            if isinstance(type, StructType):
                address += self.layout.field_offset(type, _value(index))
                type = type.fields[_value(index)]
            else:
                type = types.member(type, 0)
                address += signed(_value(index), operand.type.scalar) * self.layout.stride(type)
        broken = ["nuw"] if "nuw" in gep.flags and address < start else []
        if "inbounds" in gep.flags and not self.memory.reaches(start, address):
            broken.append("inbounds")
        address %= 1 << 64
        return _tainted(Poisoned(address, frozenset((gep, flag) for flag in broken)) if broken else address, lane)

    def _load(self, type: Type, address: int, align: int) -> Lanes:
        element, bits = type.scalar, self._lane_bits(type)
        whole = int.from_bytes(self.memory.read(address, self.layout.store_size(type), align), "little")
        lanes = [from_bits(whole >> at * bits & (1 << bits) - 1, element) for at in range(type.count)]
        if poisoned := self.memory.poisoned:
            return [
                lane if poisoned.isdisjoint(_bytes(address, at, bits)) else _POISON for at, lane in enumerate(lanes)
            ]
        return lanes

    def _store(self, type: Type, lanes: Lanes, address: int, align: int) -> None:
        bits, poisoned = self._lane_bits(type), self.memory.poisoned
        if self.memory.is_on_stack(address):
            for at, lane in enumerate(lanes):
                (poisoned.update if isinstance(lane, Poisoned) else poisoned.difference_update)(
                    _bytes(address, at, bits)
                )
            lanes = [*map(_value, lanes)]
        whole = sum(
            to_bits(self._observed(lane, "is stored"), type.scalar) << at * bits for at, lane in enumerate(lanes)
        )
        self.memory.write(address, whole.to_bytes(self.layout.store_size(type), "little"), align)

    def _lane_bits(self, type: Type) -> int:
        if bits := self.layout.bits(type.scalar):
            return bits
        raise Unmodelled(type.text)

    def _masked(self, access: Instruction, operands: list[Lanes]) -> Lanes:
        element, is_load = access.access_type.scalar, access.type is not types.VOID
        (pointers, mask, lanes) = operands if is_load else (operands[1], operands[2], operands[0])
        lanes, step = list(lanes), 0 if access.op.endswith(("gather", "scatter")) else self.layout.stride(element)
        for at, enabled in enumerate(mask):
            if self._observed(enabled, "is a mask"):
                address = self._observed(pointers[0 if step else at], "is an address") + at * step
                if is_load:
                    lanes[at] = self._load(element, address, 1)[0]
                else:
                    self._store(element, [lanes[at]], address, 1)
        return lanes

    def _bitcast(self, lanes: Lanes, source: Type, type: Type) -> Lanes:
        if (
            self._repairs
            and isinstance(source, FloatType)
            and (self._exact or any(map(math.isnan, map(_value, lanes))))
        ):
            raise Undefined("the bits of a float that may vary are read")
        old, new = self._lane_bits(source), self._lane_bits(type)
        whole = sum(to_bits(_value(lane), source) << at * old for at, lane in enumerate(lanes))
        return [
            _tainted(from_bits(whole >> at & (1 << new) - 1, type.scalar), lanes[at // old : -(-(at + new) // old)])
            for at in range(0, new * type.count, new)
        ]

    def _call(self, call: Instruction) -> Lanes:
        if call.callee == "bump":
            address = self._scalar(call.operands[0], "is an address")
            self._store(I8, [fit(self._load(I8, address, 1)[0] + 1, I8)], address, 1)
        elif call.callee == "llvm.assume":
            if not self._scalar(call.operands[0], "is assumed"):
                raise Undefined("an assumption is false")
        elif not call.callee.startswith(_NO_EFFECT):
            raise Unmodelled(call.callee or "inline assembly")
        return []


def _bytes(address: int, lane: int, bits: int) -> range:
    return range(address + lane * bits // 8, address - (-(lane + 1) * bits // 8))


def _value(lane: Number) -> Number:
    return lane.value if type(lane) is Poisoned else lane


def _tainted(result: Number, operands: Sequence[Number]) -> Number:
    """`result`, which is poison too if one of `operands` is."""
    causes = [each.causes for each in (result, *operands) if type(each) is Poisoned]
    return Poisoned(_value(result), frozenset.union(*causes)) if causes else result


def _by_lane(operands: list[Lanes], count: int) -> list[tuple[Number, ...]]:
    """The operands of each lane. A scalar operand serves them all."""
    return list(zip(*(lanes if len(lanes) == count else lanes * count for lanes in operands)))
