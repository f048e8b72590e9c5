"""Indices that shift or mask a loop's count, as in `chroma[i >> 1]` and `key[i & 3]`.

A group of lanes that starts at a multiple of its size shares the count's high bits, and each lane's low bits are known.
"""

from __future__ import annotations

from operator import and_, or_, xor
from typing import NamedTuple

from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.loops import Loop
from lanewise.ir.function import Instruction
from lanewise.ir.values import ConstInt, Value

_BITWISE, _MAX_DEPTH = {"and": and_, "or": or_, "xor": xor}, 5


class LowBits(NamedTuple):
    """All lanes agree in the bits above so many."""

    bits: int
    lanes: list[int]


def low_bits(value: Value, evolution: Evolution, loop: Loop, vf: int, depth: int = _MAX_DEPTH) -> LowBits | None:
    if not depth or not isinstance(value, Instruction) or not evolution.tracks(value):
        return None
    found = None
    if step := _aligned_step(value, evolution, loop, vf):
        start = evolution.of(value, "").offset % step
        found = LowBits((step * vf).bit_length() - 1, [start + step * lane for lane in range(vf)])
    elif value.operands and (inner := low_bits(value.operands[0], evolution, loop, vf, depth - 1)):
        match value.op, value.operands[1:]:
            case "zext" | "sext" | "trunc", _:
                found = inner
            case "lshr" | "ashr", [ConstInt(value=amount)]:
                found = LowBits(max(inner.bits - amount, 0), [each >> amount for each in inner.lanes])
            case "and" | "or" | "xor", [ConstInt(value=mask)]:
                lanes = [_BITWISE[value.op](each, mask) % (1 << inner.bits) for each in inner.lanes]
                found = LowBits(inner.bits, lanes)
    return found if found and found.bits < value.type.bits else None


def count_divisor(value: Value, evolution: Evolution, loop: Loop) -> int | None:
    """The number by which it divides the loop's count."""
    match value:
        case Instruction(op="lshr", operands=[shifted, ConstInt(value=amount)]) if evolution.tracks(shifted):
            step = _aligned_step(shifted, evolution, loop, 1)
            if step and step <= 1 << amount and 0 <= evolution.of(shifted, "").offset < step:
                return (1 << amount) // step
    return None


def _aligned_step(value: Value, evolution: Evolution, loop: Loop, vf: int) -> int | None:
    """A power of two, by which it counts up from the start of a group."""
    found, counter = evolution.of(value, ""), evolution.index(loop)
    step, start = found.coefficient(counter).constant, found.without(counter).constant
    is_aligned = step and step > 0 and (step * vf).bit_count() == 1 and start is not None and start % (step * vf) < step
    return step if is_aligned else None
