"""The primitive operations of terms, on numbers. Everything else is defined by these (definitions.py)."""

import math
from collections.abc import Callable
from typing import Any

from lanewise.verify.symbolic.ieee import Format


def signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def _quotient(a: int, b: int) -> int:
    """Rounded towards zero. Dividing by zero is undefined behaviour, which is recorded apart; here it gives 0."""
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _to_integer(format: Format, bits: int, a: int) -> int:
    whole = math.trunc(format.decode(a)) if format.is_finite(a) else 0
    return whole if abs(whole) < 1 << bits else 0


# Each takes the width of the operands and the operands. The caller wraps the result.
INTEGER: dict[str, Callable[[int, int, int], int]] = {
    "add": lambda bits, a, b: a + b,
    "sub": lambda bits, a, b: a - b,
    "mul": lambda bits, a, b: a * b,
    "and": lambda bits, a, b: a & b,
    "or": lambda bits, a, b: a | b,
    "xor": lambda bits, a, b: a ^ b,
    "shl": lambda bits, a, b: a << min(b, bits),
    "lshr": lambda bits, a, b: a >> min(b, bits),
    "ashr": lambda bits, a, b: signed(a, bits) >> min(b, bits),
    "udiv": lambda bits, a, b: _quotient(a, b),
    "urem": lambda bits, a, b: a - b * _quotient(a, b),
    "sdiv": lambda bits, a, b: _quotient(signed(a, bits), signed(b, bits)),
    "srem": lambda bits, a, b: a - b * _quotient(signed(a, bits), signed(b, bits)),
    "eq": lambda bits, a, b: a == b,
    "ult": lambda bits, a, b: a < b,
    "slt": lambda bits, a, b: signed(a, bits) < signed(b, bits),
}

# Each takes the two parts of the term's data, which are a format and one detail, and then the operands.
FLOAT: dict[str, Callable[..., int]] = {
    "fadd": lambda format, _, a, b: format.add(a, b),
    "fmul": lambda format, _, a, b: format.multiply(a, b),
    "fdiv": lambda format, _, a, b: format.divide(a, b),
    "frem": lambda format, _, a, b: format.remainder(a, b),
    "fma": lambda format, sign, a, b, c: format.fma(a ^ sign, b, c),
    "sqrt": lambda format, _, a: format.sqrt(a),
    "quiet": lambda format, _, a: format.nan if format.is_nan(a) else a,
    "fround": lambda format, mode, a: format.round(a, mode),
    "fconvert": lambda format, source, a: format.convert(a, source),
    "sitofp": lambda format, bits, a: format.encode(signed(a, bits)),
    "uitofp": lambda format, _, a: format.encode(a),
    "fptoint": _to_integer,
}


def compute_float(op: str, data: Any, operands: list[int]) -> int:
    return FLOAT[op](*data, *operands)
