"""The interval and the known zero bits of each integer."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from lanewise.analysis.tables import table_of
from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.types import IntType
from lanewise.ir.values import Argument, ConstInt, Poison, Value, lanes_of

Interval = tuple[int, int]


class Range(NamedTuple):
    """Holds for each lane that is not poison."""

    low: int  # signed, inclusive
    high: int
    zeros: int  # the bits that are known to be clear

    def unsigned(self, bits: int) -> Interval:
        if self.low >= 0:
            return self.low, self.high
        return (self.low + (1 << bits), self.high + (1 << bits)) if self.high < 0 else (0, (1 << bits) - 1)

    @property
    def signed_bits(self) -> int:
        """The fewest bits from which a sign extension gives the value back."""
        return max(~self.low if self.low < 0 else 0, self.high).bit_length() + 1

    @property
    def unsigned_bits(self) -> int | None:
        """The same for a zero extension; None if the value may be negative."""
        return self.high.bit_length() if self.low >= 0 else None


class Ranges:
    """
    >>> from lanewise.ir.types import I8, I32
    >>> byte = Instruction("zext", I32, [Argument(I8, "x")])
    >>> Ranges(Module("")).of(Instruction("sub", I32, [byte, byte]))[:2]
    (-255, 255)
    """

    def __init__(self, module: Module, given: Mapping[Value, Range] | None = None) -> None:
        self.module, self._known = module, dict(given or {})

    def of(self, value: Value) -> Range:
        """The range of an integer, or of all lanes of a vector of them."""
        known, stack = self._known, [value]
        if value in known:
            return known[value]
        opened: set[Value] = set()
        while stack:
            top = stack[-1]
            if top not in opened and top not in known and top.op in _FOLLOWED:
                assert isinstance(top, Instruction)
                opened.add(top)
                stack += [each for each in top.operands if each not in known and each not in opened and _is_int(each)]
                continue
            if top not in known:
                known[top] = self._compute(top)
            stack.pop()
        return known[value]

    def known(self, value: Value) -> Range | None:
        """The range of `value`, if an answer so far has rested on it."""
        return self._known.get(value)

    def _compute(self, value: Value) -> Range:
        bits = value.type.scalar.bits
        if isinstance(value, ConstInt):
            return Range(value.signed, value.signed, ~value.value & _ones(bits))
        if lanes := lanes_of(value):
            return _union([self._compute(lane) for lane in lanes if not isinstance(lane, Poison)] or [_full(bits)])
        if isinstance(value, Instruction) and value.op in _FOLLOWED:
            # An operand that is still open lies on a cycle, and nothing is assumed of it.
            operands = [self._known.get(each) or _full(each.type.scalar.bits or 1) for each in value.operands]
            return _FOLLOWED[value.op](value, bits, *operands)
        if isinstance(value, Instruction) and value.op == "load" and (table := table_of(value, self.module)):
            return _range(min(table.entries), max(table.entries), bits)
        return self._declared(value, bits)

    def _declared(self, value: Value, bits: int) -> Range:
        bounds: list[str] = []
        if isinstance(value, Instruction) and "range" in value.metadata:
            bounds = [each.split()[1] for each in self.module.metadata_operands(value.metadata["range"])]
        elif isinstance(value, Argument) or (isinstance(value, Instruction) and value.call):
            words = value.attributes if isinstance(value, Argument) else value.call.prefix if value.call else ()
            found = re.search(r"\brange\(i\d+ (-?\d+), (-?\d+)\)", " ".join(words))
            bounds = list(found.groups()) if found else []
        if len(bounds) == 2 and bits > 1 and int(bounds[0]) < int(bounds[1]):
            return _range(int(bounds[0]), int(bounds[1]) - 1, bits)
        return _full(bits)


def _is_int(value: Value) -> bool:
    return isinstance(value.type.scalar, IntType)


def _ones(bits: int) -> int:
    return (1 << bits) - 1


def _full(bits: int) -> Range:
    return Range(-1 << bits - 1, _ones(bits - 1), 0)


def _range(low: int, high: int, bits: int, zeros: int = 0, clamp: bool = False) -> Range:
    """The exact results low..high, wrapped to `bits`; with `clamp`, those out of range are poison."""
    least, most, _ = _full(bits)
    if clamp and low <= most and high >= least:
        low, high = max(low, least), min(high, most)
    shift = (low - least) >> bits << bits
    low, high = (low - shift, high - shift) if high - shift <= most else (least, most)
    zeros &= _ones(bits)
    if zeros >> bits - 1 and high >= 0:
        low, high = max(low, 0), min(high, ~zeros & _ones(bits))
    if low > high:
        return _full(bits)
    return Range(low, high, zeros | (_ones(bits) & ~_ones(high.bit_length()) if low >= 0 else 0))


def _union(ranges: list[Range]) -> Range:
    zeros = -1
    for each in ranges:
        zeros &= each.zeros
    return Range(min(each.low for each in ranges), max(each.high for each in ranges), zeros)


def _trailing(known: Range) -> int:
    return (~known.zeros & known.zeros + 1).bit_length() - 1


def _add(it: Instruction, bits: int, a: Range, b: Range) -> Range:
    low, high = (a.low + b.low, a.high + b.high) if it.op == "add" else (a.low - b.high, a.high - b.low)
    return _range(low, high, bits, _ones(min(_trailing(a), _trailing(b))), "nsw" in it.flags)


def _multiply(it: Instruction, bits: int, a: Range, b: Range) -> Range:
    if it.op == "shl":
        if not 0 <= b.low <= b.high < bits:
            return _full(bits)
        b = Range(1 << b.low, 1 << b.high, _ones(b.low))
    corners = [x * y for x in a[:2] for y in b[:2]]
    return _range(min(corners), max(corners), bits, _ones(_trailing(a) + _trailing(b)), "nsw" in it.flags)


def _shift_right(it: Instruction, bits: int, a: Range, b: Range) -> Range:
    amounts = (b.low, b.high) if 0 <= b.low <= b.high < bits else (0, bits - 1)
    corners = [x >> y for x in (a.unsigned(bits) if it.op == "lshr" else a[:2]) for y in amounts]
    return _range(min(corners), max(corners), bits)


def _bitwise(it: Instruction, bits: int, a: Range, b: Range) -> Range:
    if it.op == "and" and (a.low >= 0 or b.low >= 0):
        return _range(0, min(each.high for each in (a, b) if each.low >= 0), bits, a.zeros | b.zeros)
    if it.op == "xor" and b.low == b.high == -1:
        return _range(~a.high, ~a.low, bits)
    low, high, _ = _full(max(a.signed_bits, b.signed_bits))
    return _range(low, high, bits, a.zeros | b.zeros if it.op == "and" else a.zeros & b.zeros)


def _divide(it: Instruction, bits: int, a: Range, b: Range) -> Range:
    if b.low <= 0:
        return _range(0, a.high, bits) if it.op[0] == "u" and a.low >= 0 else _full(bits)
    low, high = a.unsigned(bits) if it.op[0] == "u" else a[:2]
    if it.op.endswith("rem"):
        return _range(max(min(low, 0), 1 - b.high), min(max(high, 0), b.high - 1), bits)
    return _range(-(-low // b.low) if low < 0 else low // b.high, max(high, 0) // b.low, bits)


def _extreme(it: Instruction, bits: int, a: Range, b: Range) -> Range:
    pick = min if it.op.endswith("min") else max
    first, second = (a[:2], b[:2]) if it.op[0] == "s" else (a.unsigned(bits), b.unsigned(bits))
    return _range(pick(first[0], second[0]), pick(first[1], second[1]), bits)


def _resize(it: Instruction, bits: int, a: Range) -> Range:
    low, high = a.unsigned(it.operands[0].type.scalar.bits) if it.op == "zext" else a[:2]
    return _range(low, high, bits, a.zeros & _ones(it.operands[0].type.scalar.bits - 1))


def _shuffle(it: Instruction, bits: int, *operands: Range) -> Range:
    read = [known for known, value in zip(operands[:2], it.operands) if not isinstance(value, Poison)]
    return _union(read or [_full(bits)])


def _extract(it: Instruction, bits: int, source: Range, lane: Range) -> Range:
    return source if _is_int(it.operands[0]) else _full(bits)


_FOLLOWED: dict[str, Callable[..., Range]] = {
    **dict.fromkeys(("add", "sub"), _add),
    **dict.fromkeys(("mul", "shl"), _multiply),
    **dict.fromkeys(("lshr", "ashr"), _shift_right),
    **dict.fromkeys(("and", "or", "xor"), _bitwise),
    **dict.fromkeys(("udiv", "sdiv", "urem", "srem"), _divide),
    **dict.fromkeys(("smin", "smax", "umin", "umax"), _extreme),
    **dict.fromkeys(("zext", "sext", "trunc"), _resize),
    **dict.fromkeys(("shufflevector", "insertelement"), _shuffle),
    **dict.fromkeys(("ctpop", "ctlz", "cttz"), lambda it, bits, *_: _range(0, bits, bits)),
    "extractelement": _extract,
    "abs": lambda it, bits, a, _: _range(max(a.low, -a.high, 0), max(-a.low, a.high), bits),
    "select": lambda it, bits, _, a, b: _union([a, b]),
    "phi": lambda it, bits, *incoming: _union(list(incoming) or [_full(bits)]),
}
