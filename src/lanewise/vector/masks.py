"""Vectors of conditions, and the integers that are read from them. Lane 0 is bit 0, so these are for little-endian."""

from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.types import I1, I64, Type
from lanewise.ir.values import Value, const_int


def as_bits(build: Builder, conditions: Value, type: Type, busy: int | None = None, shift: int = 0) -> Value:
    """The first `busy` lanes, by default all, as the bits of an integer from bit `shift` on."""
    count = conditions.type.count
    has_idle = busy is not None and busy < count
    if has_idle:  # one poison lane would spoil all bits
        conditions = build.operation("freeze", conditions)
    bits = build.resize(build.cast("bitcast", conditions, types.integer(count)), type, False)
    if has_idle:
        bits = build.operation("and", bits, const_int(type, (1 << (busy or 0)) - 1))
    return build.operation("shl", bits, const_int(type, shift)) if shift else bits


def count_true(build: Builder, conditions: Value, type: Type) -> Value:
    """How many lanes hold, in either byte order."""
    return build.resize(build.operation("ctpop", as_bits(build, conditions, _word(conditions))), type, False)


def count_lanes(build: Builder, conditions: Value) -> Instruction:
    """The same, in 64 bits throughout."""
    return build.operation("ctpop", as_bits(build, conditions, I64))


def true_lane(build: Builder, conditions: Value, type: Type, busy: int | None = None, last: bool = False) -> Value:
    """The index of the first lane that holds, or of the last. Poison if none does."""
    bits = as_bits(build, conditions, _word(conditions), busy)
    found = build.operation("ctlz" if last else "cttz", bits, const_int(I1, 1))
    if last:
        found = build.operation("xor", found, const_int(bits.type, bits.type.bits - 1))
    return build.resize(found, type, False)


def _word(conditions: Value) -> Type:
    return types.integer(max(conditions.type.count, 32))
