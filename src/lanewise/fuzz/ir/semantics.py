"""What each operation gives on one lane of concrete values, and which of its flags those values break.

Integers are unsigned Python ints, and floats are Python floats that their type can hold.
"""

import ctypes
import ctypes.util
import math
import operator
import struct
from collections.abc import Callable
from typing import Any

from lanewise.ir.types import DOUBLE, FLOAT, FloatType, Type

Number = Any  # an int or a float, as the IR's type says
Meaning = Callable[..., Number]  # (operand type, result type, *operands)

_LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
_FMA = {
    type: ctypes.CFUNCTYPE(real, real, real, real)((name, _LIBM))
    for type, real, name in ((FLOAT, ctypes.c_float, "fmaf"), (DOUBLE, ctypes.c_double, "fma"))
}


class Undefined(Exception):
    """The program's behaviour on this input is undefined, or is not the same for every right compiler."""


class Unmodelled(Exception):
    """The program holds something that the interpreter does not know."""


def signed(value: int, type: Type) -> int:
    return value - (value >> type.bits - 1 << type.bits)


def fit(value: Number, type: Type) -> Number:
    """`value`, wrapped or rounded to `type`."""
    if type is FLOAT:
        return ctypes.c_float(value).value
    return value if type is DOUBLE else value & (1 << (type.bits or 64)) - 1


def limits(type: Type, is_signed: bool) -> tuple[int, int]:
    return (-1 << type.bits - 1, (1 << type.bits - 1) - 1) if is_signed else (0, (1 << type.bits) - 1)


def to_bits(value: Number, type: Type) -> int:
    if isinstance(type, FloatType):
        return int.from_bytes(struct.pack("<f" if type is FLOAT else "<d", value), "little")
    return int(value)


def from_bits(bits: int, type: Type) -> Number:
    if isinstance(type, FloatType):
        return struct.unpack("<f" if type is FLOAT else "<d", bits.to_bytes(type.bits // 8, "little"))[0]
    return bits


def _plain(function: Callable[..., Number]) -> Meaning:
    return lambda type, result, *operands: function(*operands)


def _signed(function: Callable[..., Number]) -> Meaning:
    return lambda type, result, *operands: function(*(signed(each, type) for each in operands))


def _saturating(function: Callable[..., int], is_signed: bool) -> Meaning:
    exact = _signed(function) if is_signed else _plain(function)
    return lambda type, result, *operands: _clamp(exact(type, result, *operands), *limits(result, is_signed))


def _clamp(value: Number, low: int, high: int) -> Number:
    return min(max(value, low), high)


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _divide(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _to_int(is_signed: bool) -> Meaning:
    return lambda type, result, value: int(_clamp(value, *limits(result, is_signed))) if value == value else 0


def _to_float(value: int, result: Type) -> float:
    """Bits that a double would round away are kept as one sticky bit, so that a float is rounded only once."""
    spare = max(abs(value).bit_length() - 53, 0) if result is FLOAT else 0
    kept = abs(value) >> spare | bool(abs(value) & (1 << spare) - 1)
    return math.copysign(kept << spare, value)


def _rounding(function: Callable[[float], int]) -> Meaning:
    return _plain(lambda value: math.copysign(function(value), value) if math.isfinite(value) else value)


def _extreme(pick: Callable[..., float], ignores_nan: bool) -> Meaning:
    def meaning(left: float, right: float) -> float:
        if left != left or right != right:
            return (right if left != left else left) if ignores_nan else math.nan
        return pick(left, right, key=lambda each: (each, math.copysign(1, each)))

    return _plain(meaning)


def _funnel(type: Type, high: int, low: int, amount: int) -> int:
    return (high << type.bits | low) >> amount


MEANINGS: dict[str, Meaning] = {
    **{op: _plain(operator.add) for op in ("add", "fadd")},
    **{op: _plain(operator.sub) for op in ("sub", "fsub")},
    **{op: _plain(operator.mul) for op in ("mul", "fmul")},
    "and": _plain(operator.and_),
    "or": _plain(operator.or_),
    "xor": _plain(operator.xor),
    "shl": lambda type, result, value, amount: value << amount % type.bits,
    "lshr": lambda type, result, value, amount: value >> amount % type.bits,
    "ashr": lambda type, result, value, amount: signed(value, type) >> amount % type.bits,
    "udiv": _plain(operator.floordiv),
    "urem": _plain(operator.mod),
    "sdiv": _signed(_quotient),
    "srem": _signed(lambda left, right: left - right * _quotient(left, right)),
    "umin": _plain(min),
    "umax": _plain(max),
    "smin": _signed(min),
    "smax": _signed(max),
    "uadd.sat": _saturating(operator.add, False),
    "usub.sat": _saturating(operator.sub, False),
    "sadd.sat": _saturating(operator.add, True),
    "ssub.sat": _saturating(operator.sub, True),
    "abs": lambda type, result, value, _: abs(signed(value, type)),
    "ctpop": _plain(int.bit_count),
    "ctlz": lambda type, result, value, _: type.bits - value.bit_length(),
    "cttz": lambda type, result, value, _: (value & -value).bit_length() - 1 if value else type.bits,
    "bswap": lambda type, result, value: int.from_bytes(value.to_bytes(type.bits // 8, "little"), "big"),
    "fshl": lambda type, result, high, low, amount: _funnel(type, high, low, type.bits - amount % type.bits),
    "fshr": lambda type, result, high, low, amount: _funnel(type, high, low, amount % type.bits),
    **{op: _plain(lambda value: value) for op in ("trunc", "zext", "fpext", "fptrunc", "ptrtoint", "ptrtoaddr")},
    "inttoptr": _plain(int),
    "sext": _signed(int),
    "uitofp": lambda type, result, value: _to_float(value, result),
    "sitofp": lambda type, result, value: _to_float(signed(value, type), result),
    **{op: _to_int(True) for op in ("fptosi", "fptosi.sat")},
    **{op: _to_int(False) for op in ("fptoui", "fptoui.sat")},
    "fdiv": _plain(_divide),
    "fneg": _plain(operator.neg),
    "fabs": _plain(abs),
    "copysign": _plain(math.copysign),
    "sqrt": _plain(lambda value: math.sqrt(value) if value >= 0 else math.nan),
    "floor": _rounding(math.floor),
    "ceil": _rounding(math.ceil),
    "ftrunc": _rounding(math.trunc),
    "rint": _rounding(round),
    "minnum": _extreme(min, True),
    "maxnum": _extreme(max, True),
    "minimum": _extreme(min, False),
    "maximum": _extreme(max, False),
    "fma": lambda type, result, *operands: _FMA[type](*operands),
    "fmuladd": lambda type, result, left, right, addend: fit(left * right, type) + addend,  # where there is no fma
}

_RELATIONS = {each: getattr(operator, each) for each in ("eq", "ne", "lt", "le", "gt", "ge")}


def compare(predicate: str, type: Type, left: Number, right: Number) -> int:
    if isinstance(type, FloatType):
        if left != left or right != right:
            return int(predicate[0] in "ut")
        return int(_RELATIONS[predicate[1:]](left, right) if predicate[1:] in _RELATIONS else predicate[0] in "ot")
    if predicate[0] == "s":
        left, right = signed(left, type), signed(right, type)
    return int(_RELATIONS[predicate[-2:]](left, right))


def breaks(flag: str, op: str, type: Type, result_type: Type, operands: list[Number], result: Number) -> bool:
    """Whether `flag` makes this result poison."""
    match flag:
        case "nuw":
            return bool(MEANINGS[op](type, result_type, *operands) != result)
        case "nsw":
            exact = [signed(operands[0], type), *(each if op == "shl" else signed(each, type) for each in operands[1:])]
            return bool(MEANINGS[op](type, result_type, *exact) != signed(result, result_type))
        case "exact" if op in ("lshr", "ashr"):
            return bool(operands[0] & (1 << operands[1] % type.bits) - 1)
        case "exact":
            return bool(MEANINGS[op[0] + "rem"](type, result_type, *operands))
        case "disjoint":
            return bool(operands[0] & operands[1])
        case "nneg":
            return signed(operands[0], type) < 0
        case "samesign":
            return bool((operands[0] ^ operands[1]) >> type.bits - 1)
        case "nnan":
            return any(each != each for each in (*operands, result))
        case "ninf":
            return any(each in (math.inf, -math.inf) for each in (*operands, result))
    return False


def is_out_of_domain(op: str, type: Type, result_type: Type, operands: list[Number]) -> bool:
    """Whether the result is poison whatever the flags."""
    if op in ("shl", "lshr", "ashr"):
        return bool(operands[1] >= type.bits)
    if op in ("fptosi", "fptoui"):
        low, high = limits(result_type, op == "fptosi")
        return not low - 1 < operands[0] < high + 1
    return bool(operands[1]) and operands[0] == (1 << type.bits - 1 if op == "abs" else 0)


PARTIAL = frozenset({"shl", "lshr", "ashr", "fptosi", "fptoui", "abs", "ctlz", "cttz"})
DIVISIONS = frozenset({"udiv", "urem", "sdiv", "srem"})
