"""The signed range of an integer all through a call, given ranges for some arguments."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from itertools import product

from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.types import IntType
from lanewise.ir.values import ConstInt, Value

Interval = tuple[int, int]  # inclusive; it holds wherever the value is not poison
MOST_ITERATIONS = 1 << 48  # trusted: no run gets through more of one loop
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "smin": min,
    "smax": max,
}


class Intervals:
    def __init__(self, module: Module, given: Mapping[Value, Interval]) -> None:
        self.module, self._known = module, dict(given)

    def of(self, value: Value) -> Interval:
        if isinstance(value, ConstInt):
            return value.signed, value.signed
        if value not in self._known:
            half = 1 << max(value.type.bits, 1) - 1
            self._known[value] = -half, half - 1  # also what a cycle sees
            if isinstance(value, Instruction) and isinstance(value.type, IntType) and (found := self._exact(value)):
                clipped = max(found[0], -half), min(found[1], half - 1)
                if clipped == found or "nsw" in value.flags:
                    self._known[value] = clipped
        return self._known[value]

    def outcome(self, test: Instruction) -> bool | None:
        """That of an integer comparison, if it always has the same."""
        (a, b), (c, d) = map(self.of, test.operands)
        if test.predicate[0] == "u" and min(a, c) < 0:
            return None
        if test.predicate in ("eq", "ne"):
            return test.predicate == "ne" if b < c or d < a else None
        compare = getattr(operator, test.predicate[1:])
        return bool(compare(a, d)) if compare(a, d) == compare(b, c) else None

    def _exact(self, it: Instruction) -> Interval | None:
        """As if nothing wrapped."""
        op = "add" if it.op == "or" and "disjoint" in it.flags else it.op
        if op == "phi":
            return self._phi(it)
        if op == "load":
            ends = [
                int(each)
                for each in re.findall(
                    r" (-?\d+)", " ".join(self.module.metadata_operands(it.metadata.get("range", "")))
                )
            ]
            return (ends[0], ends[1] - 1) if len(ends) == 2 and ends[0] < ends[1] else None
        if op == "select":
            test, *arms = it.operands
            return _hull([self.of(each) for each in ([arms[not test.value]] if isinstance(test, ConstInt) else arms)])
        if not it.operands or not all(isinstance(each.type, IntType) for each in it.arguments):
            return None
        first, second = self.of(it.arguments[0]), self.of(it.arguments[-1])
        if op in _ARITHMETIC:
            return _hull([(each, each) for each in (_ARITHMETIC[op](a, b) for a, b in product(first, second))])
        if op in ("sext", "trunc", "zext"):
            is_plain = op != "zext" or first[0] >= 0
            return first if is_plain else (0, (1 << it.operands[0].type.bits - ("nneg" in it.flags)) - 1)
        if op in ("and", "umin") and max(first[0], second[0]) >= 0:
            return 0, min(each[1] for each in (first, second) if each[0] >= 0)
        if op == "urem" and second[0] >= 0:
            return 0, second[1]
        if op in ("shl", "ashr", "lshr") and second[0] == second[1] and 0 <= second[0] < it.type.bits:
            low, high = (0, (1 << it.type.bits) - 1) if op == "lshr" and first[0] < 0 else first
            return (low << second[0], high << second[0]) if op == "shl" else (low >> second[0], high >> second[0])
        return (0, first[1]) if op == "udiv" and first[0] >= 0 else None

    def _phi(self, phi: Instruction) -> Interval:
        """Each edge gives it a fresh value, or adds a step to the one that it has."""
        steps = {each: self._step(phi, each) for each in phi.operands}
        low, high = _hull([self.of(each) for each, step in steps.items() if not step] or [(0, 0)])
        down, up = _hull([(0, 0), *filter(None, steps.values())])
        low, high = low + down * MOST_ITERATIONS, high + up * MOST_ITERATIONS
        half, cannot_wrap = 1 << phi.type.bits - 1, all(_only_nsw(phi, each) for each, step in steps.items() if step)
        return (max(low, -half), min(high, half - 1)) if cannot_wrap else (low, high)

    def _step(self, phi: Instruction, value: Value) -> Interval | None:
        if value is phi:
            return 0, 0
        if isinstance(value, Instruction) and (value.op == "add" or "disjoint" in value.flags):
            for base, amount in value.operands, value.operands[::-1]:
                if step := self._step(phi, base):
                    return step[0] + self.of(amount)[0], step[1] + self.of(amount)[1]
        return None


def _only_nsw(phi: Instruction, value: Value) -> bool:
    return isinstance(value, Instruction) and "nsw" in value.flags and phi in value.operands


def _hull(intervals: list[Interval]) -> Interval:
    return min(each[0] for each in intervals), max(each[1] for each in intervals)
