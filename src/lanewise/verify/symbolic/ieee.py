"""Exact IEEE 754 arithmetic on bit patterns, in any binary format. A computed NaN is the preferred one."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

_HALF = Fraction(1, 2)
ROUNDINGS: dict[str, Callable[[Fraction], int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "ftrunc": math.trunc,
    "roundeven": round,
    "round": lambda number: math.trunc(number + (_HALF if number > 0 else -_HALF)),
}


class Format(NamedTuple):
    """
    >>> single = FORMATS["float"]
    >>> hex(single.add(single.encode(1), single.encode(2)))
    '0x40400000'
    """

    exponent: int  # bits
    fraction: int
    bits: int
    sign: int  # the patterns of -0.0, infinity and 1.0
    infinity: int
    one: int

    @classmethod
    def of(cls, exponent: int, fraction: int) -> Format:
        ones = (1 << exponent) - 1
        sign = 1 << exponent + fraction
        return cls(exponent, fraction, exponent + fraction + 1, sign, ones << fraction, ones >> 1 << fraction)

    @property
    def nan(self) -> int:
        return self.infinity | 1 << self.fraction - 1

    def is_nan(self, x: int) -> bool:
        return x & ~self.sign > self.infinity

    def is_infinite(self, x: int) -> bool:
        return x & ~self.sign == self.infinity

    def is_finite(self, x: int) -> bool:
        return x & ~self.sign < self.infinity

    def is_zero(self, x: int) -> bool:
        return not x & ~self.sign

    def decode(self, x: int) -> Fraction:
        """The value of a finite pattern."""
        exponent, digits = divmod(x & ~self.sign, 1 << self.fraction)
        if exponent:
            digits += 1 << self.fraction
        scale = max(exponent, 1) - (self.one >> self.fraction) - self.fraction
        return (-digits if x & self.sign else digits) * Fraction(2) ** scale

    def encode(self, number: Fraction | int, zero: int = 0) -> int:
        """The nearest pattern, ties to even. `zero` is the pattern for an exact zero."""
        if not number:
            return zero
        size, bias = abs(Fraction(number)), self.one >> self.fraction
        exponent = size.numerator.bit_length() - size.denominator.bit_length()
        exponent = max(exponent - (size < Fraction(2) ** exponent), 1 - bias)
        digits = round(size * Fraction(2) ** (self.fraction - exponent))
        return min(((exponent + bias - 1) << self.fraction) + digits, self.infinity) | (self.sign if number < 0 else 0)

    def fma(self, a: int, b: int, c: int) -> int:
        sign = (a ^ b) & self.sign
        if self.is_nan(a) or self.is_nan(b) or self.is_nan(c):
            return self.nan
        if self.is_infinite(a) or self.is_infinite(b):
            product = self.infinity | sign
            return self.nan if self.is_zero(a) or self.is_zero(b) or c == product ^ self.sign else product
        if self.is_infinite(c):
            return c
        return self.encode(self.decode(a) * self.decode(b) + self.decode(c), sign & c)

    def add(self, a: int, b: int) -> int:
        return self.fma(a, self.one, b)

    def multiply(self, a: int, b: int) -> int:
        return self.fma(a, b, self.sign)

    def divide(self, a: int, b: int) -> int:
        sign = (a ^ b) & self.sign
        if self.is_nan(a) or self.is_nan(b) or (self.is_zero(a) and self.is_zero(b)):
            return self.nan
        if self.is_infinite(b):
            return self.nan if self.is_infinite(a) else sign
        if self.is_infinite(a) or self.is_zero(b):
            return self.infinity | sign
        return self.encode(self.decode(a) / self.decode(b), sign)

    def remainder(self, a: int, b: int) -> int:
        if not self.is_finite(a) or self.is_nan(b) or self.is_zero(b):
            return self.nan
        if self.is_infinite(b):
            return a
        x, y = self.decode(a), self.decode(b)
        return self.encode(x - math.trunc(x / y) * y, a & self.sign)

    def sqrt(self, a: int) -> int:
        if self.is_zero(a) or a == self.infinity:
            return a
        if a > self.infinity:
            return self.nan
        scale = 1 << (self.one >> self.fraction) + 2 * self.fraction
        square = int(self.decode(a) * scale * scale)
        root = math.isqrt(square)
        return self.encode(Fraction(2 * root + (root * root != square), 2 * scale))

    def round(self, a: int, mode: str) -> int:
        if not self.is_finite(a):
            return self.nan if self.is_nan(a) else a
        return self.encode(ROUNDINGS[mode](self.decode(a)), a & self.sign)

    def convert(self, a: int, source: Format) -> int:
        sign = self.sign if a & source.sign else 0
        if not source.is_finite(a):
            return self.nan if source.is_nan(a) else self.infinity | sign
        return self.encode(source.decode(a), sign)


FORMATS = {
    "half": Format.of(5, 10),
    "bfloat": Format.of(8, 7),
    "float": Format.of(8, 23),
    "double": Format.of(11, 52),
    "fp128": Format.of(15, 112),
}
