"""The signed range of an integer, or of all lanes of a vector, all through a call."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import product

from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.types import IntType
from lanewise.ir.values import Argument, ConstAggregate, ConstInt, Poison, Value
from lanewise.verify.facts.tables import table_read
from lanewise.verify.semantics.attributes import result_attributes
from lanewise.verify.symbolic.definitions import limits

Interval = tuple[int, int]  # inclusive; it holds wherever the value is not poison
MOST_ITERATIONS = 1 << 48  # trusted: no run gets through more of one loop
_MONOTONE: dict[str, Callable[[int, int], int]] = {  # in each operand, so that the corners are the extremes
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "smin": min,
    "smax": max,
    "shl": operator.lshift,
    "ashr": operator.rshift,
    "sdiv": lambda a, b: a // b if a >= 0 else -(-a // b),
}
_UNSIGNED = {"umin": "smin", "umax": "smax", "lshr": "ashr", "udiv": "sdiv"}
_RANGE = re.compile(r"range\(i\d+ (-?\d+), (?:i\d+ )?(-?\d+)\)")


class Intervals:
    def __init__(self, module: Module, given: Mapping[Value, Interval] | None = None, steps: float = math.inf) -> None:
        """After so many values, it knows nothing of any more."""
        self.module, self._known, self._steps = module, dict(given or {}), steps

    def of(self, value: Value) -> Interval:
        if isinstance(value, ConstInt):
            return value.signed, value.signed
        if value not in self._known:
            bits = max(value.type.scalar.bits, 1)
            least, most = self._known[value] = limits(bits, True)  # also what a cycle sees
            if (
                isinstance(value.type.scalar, IntType)
                and len(self._known) < self._steps
                and (found := self._exact(value))
            ):
                low, high = found
                if isinstance(value, Instruction) and "nsw" in value.flags and low <= most and high >= least:
                    low, high = max(low, least), min(high, most)
                if (turns := low - least >> bits) == high - least >> bits:
                    self._known[value] = low - (turns << bits), high - (turns << bits)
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

    def _exact(self, it: Value) -> Interval | None:
        """As if nothing wrapped."""
        if isinstance(it, Argument):
            return _declared(it.attributes)
        if isinstance(it, ConstAggregate):
            return self._any_of(it.elements)
        if not isinstance(it, Instruction):
            return None
        match it.op:
            case "phi":
                return self._phi(it)
            case "select":
                test, *arms = it.operands
                return self._any_of([arms[not test.value]] if isinstance(test, ConstInt) else arms)
            case "shufflevector" | "insertelement":
                return self._any_of(it.operands[:2])
            case "extractelement":
                return self.of(it.operands[0])
            case "load" if table := table_read(it, self.module):
                return min(table[1]), max(table[1])
            case "load" | "call" | "invoke":
                return _declared(result_attributes(it, self.module))
        is_integer = it.operands and all(isinstance(each.type.scalar, IntType) for each in it.arguments)
        return self._arithmetic(it) if is_integer else None

    def _any_of(self, values: Iterable[Value]) -> Interval | None:
        found = [self.of(each) for each in values if not isinstance(each, Poison)]
        return _hull(found) if found else None

    def _arithmetic(self, it: Instruction) -> Interval | None:
        op, bits = it.op, it.operands[0].type.scalar.bits
        first, second = self.of(it.arguments[0]), self.of(it.arguments[-1])
        if op in ("and", "or", "xor"):
            return _bitwise(op, "disjoint" in it.flags, first, second)
        if op == "zext" and "nneg" in it.flags:
            return max(first[0], 0), max(first[1], 0)
        if op in _UNSIGNED or op in ("zext", "urem"):
            op, first, second = _UNSIGNED.get(op, op), _unsigned(first, bits), _unsigned(second, bits)
        if op in ("shl", "ashr") and not 0 <= second[0] <= second[1] < bits:  # other amounts give poison
            second = 0, bits - 1
        elif op in ("sdiv", "srem", "urem"):
            if second[0] < 0:
                return None
            second = max(second[0], 1), max(second[1], 1)
        if op in _MONOTONE:
            return _hull([(each, each) for each in (_MONOTONE[op](a, b) for a, b in product(first, second))])
        if op in ("srem", "urem"):
            return max(min(first[0], 0), 1 - second[1]), min(max(first[1], 0), second[1] - 1)
        if op == "abs":
            return max(first[0], -first[1], 0), max(-first[0], first[1])
        return first if op in ("sext", "zext", "trunc") else (0, bits) if op in ("ctpop", "ctlz", "cttz") else None

    def _phi(self, phi: Instruction) -> Interval:
        """Each edge gives it a fresh value, or adds a step to the one that it has."""
        steps = {each: self._step(phi, each) for each in phi.operands}
        low, high = self._any_of(each for each, step in steps.items() if not step) or (0, 0)
        down, up = _hull([(0, 0), *filter(None, steps.values())])
        low, high = low + down * MOST_ITERATIONS, high + up * MOST_ITERATIONS
        half = 1 << phi.type.scalar.bits - 1
        cannot_wrap = all(_only_nsw(phi, each) for each, step in steps.items() if step)
        return (max(low, -half), min(high, half - 1)) if cannot_wrap else (low, high)

    def _step(self, phi: Instruction, value: Value, depth: int = 4) -> Interval | None:
        if value is phi:
            return 0, 0
        if depth and isinstance(value, Instruction) and (value.op == "add" or "disjoint" in value.flags):
            for base, amount in value.operands, value.operands[::-1]:
                if step := self._step(phi, base, depth - 1):
                    return step[0] + self.of(amount)[0], step[1] + self.of(amount)[1]
        return None


def _declared(words: Iterable[str]) -> Interval | None:
    found = next(filter(None, map(_RANGE.fullmatch, words)), None)
    return (int(found[1]), int(found[2]) - 1) if found and int(found[1]) < int(found[2]) else None


def _unsigned(interval: Interval, bits: int) -> Interval:
    low, high = interval
    return interval if low >= 0 else (low + (1 << bits), high + (1 << bits)) if high < 0 else limits(bits, False)


def _bitwise(op: str, is_disjoint: bool, first: Interval, second: Interval) -> Interval:
    if op == "and" and (highs := [high for low, high in (first, second) if low >= 0]):
        return 0, min(highs)
    if op == "xor" and second == (-1, -1):
        return ~first[1], ~first[0]
    size = 1 << max(~first[0], first[1], ~second[0], second[1], 0).bit_length()
    low, high = (0 if min(first[0], second[0]) >= 0 else -size), size - 1
    return (max(low, first[0] + second[0]), min(high, first[1] + second[1])) if is_disjoint else (low, high)


def _only_nsw(phi: Instruction, value: Value) -> bool:
    return isinstance(value, Instruction) and "nsw" in value.flags and phi in value.operands


def _hull(intervals: list[Interval]) -> Interval:
    return min(each[0] for each in intervals), max(each[1] for each in intervals)
