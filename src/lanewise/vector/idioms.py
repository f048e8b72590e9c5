"""Short expressions that a CPU computes with one vector instruction, as a table. `patterns.py` has the notation.

A vectorizer asks which idioms a scalar expression `matches`, what one costs at some number of lanes, and has it
emitted on vectors of its operands. What is emitted is plain IR, in the form that LLVM's back end selects.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from lanewise.analysis.ranges import Ranges
from lanewise.cost.targets.interface import Cost, Target
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.types import BFLOAT, DOUBLE, FLOAT, HALF, I8, I16, I32, I64, FloatType, IntType, Type
from lanewise.ir.values import Value
from lanewise.vector import patterns


class Fit(NamedTuple):
    """The element in which the operands are given, and the extension that must give back their values."""

    element: Type
    extension: Literal["zext", "sext"] | None = None

    def holds(self, value: Value, ranges: Ranges) -> bool:
        if self.extension is None:
            return value.type is self.element
        known = ranges.of(value)
        bits = known.unsigned_bits if self.extension == "zext" else known.signed_bits
        return bits is not None and bits <= self.element.bits


@dataclass(frozen=True, eq=False)
class Idiom:
    name: str
    patterns: tuple[str, ...]  # the ways to write it, over `a` and perhaps `b`
    exact_in: Type  # the narrowest type of the expression in which it cannot overflow
    operands: Fit
    result: Type  # each lane holds the expression's low bits
    emits: str
    costs: Mapping[str, tuple[int, str]]  # for each CPU feature that has it, so many of a measured operation
    commutes: bool = False
    # For a term of a sum: the instruction adds this many neighbours, and only the sum of all lanes is defined.
    group: int = 1
    needs_reduction: bool = False  # the back end selects it only right below the reduction, and makes 64-bit sums

    def is_on(self, target: Target) -> bool:
        return not target.features.isdisjoint(self.costs)

    def read(self, value: Value, ranges: Ranges) -> tuple[Value, ...] | None:
        """The operands, if the scalar `value` is this idiom. Only their low bits are needed."""
        type = value.type
        if type is not self.exact_in and not (self.group == 1 and _is_wider(type, self.exact_in)):
            return None
        for pattern in self.patterns:
            bound: patterns.Bindings = {}
            if patterns.match(patterns.parse(pattern), value, bound):
                if all(self.operands.holds(each, ranges) for each in bound.values()):
                    return tuple(bound[name] for name in sorted(bound))
        return None

    def cost(self, target: Target, lanes: int) -> Cost:
        """For operands of so many lanes."""
        count, op = next(cost for feature, cost in self.costs.items() if feature in target.features)
        source, result = types.vector(self.operands.element, lanes), types.vector(self.result, lanes)
        if result.bits < source.bits:
            return target.cast("trunc", source, result).then(target.operation(op, result).times(count))
        return target.operation(op, source).times(count)

    def emit(self, builder: Builder, *operands: Value) -> Value:
        return patterns.emit(builder, patterns.parse(self.emits), dict(zip("abc", operands)))

    def result_type(self, lanes: int) -> Type:
        """Of what is emitted for operands of so many lanes."""
        return types.vector(self.result, lanes if self.needs_reduction else lanes // self.group)

    def reduction_cost(self, target: Target, lanes: int, vectors: int = 1) -> Cost:
        """Adding up so many results of an idiom that `needs_reduction`, whatever IR says it."""
        sums = types.vector(I64, lanes // self.group)
        last = target.reduction("add", sums) if sums.count > 1 else target.operation("add", self.result)
        return target.operation("add", sums).times(vectors - 1).then(last)


def _is_wider(type: Type, other: Type) -> bool:
    return isinstance(type, IntType) and isinstance(other, IntType) and type.bits > other.bits


def clamps(low: int, high: int) -> tuple[str, ...]:
    upper = "smin|umin" if low >= 0 else "smin"
    return f"({upper} (smax a {low}) {high})", f"(smax (smin a {high}) {low})"


def _saturated(operand: str, low: int, high: int, result: Type) -> str:
    return f"(trunc.{result.text} (smin (smax {operand} {low}) {high}))"


_FLOATS: tuple[FloatType, ...] = (HALF, BFLOAT, FLOAT, DOUBLE)
_BYTES, _WORDS = ((0, 255), (-128, 127)), ((0, 65535), (-32768, 32767))

# Lane i is the sum of products 2i and 2i + 1, so it also serves lanes that are each a sum of products.
PAIR_PRODUCTS = Idiom(  # pmaddwd
    "pair-products",
    patterns=("(mul a b)",),
    exact_in=I32,
    operands=Fit(I16, "sext"),
    result=I32,
    emits="(add (even (mul (sext a) (sext b))) (odd (mul (sext a) (sext b))))",
    costs={"sse2": (1, "mul")},
    commutes=True,
    group=2,
)

# Of two rows that match, the earlier is the better.
IDIOMS: tuple[Idiom, ...] = (
    *(
        Idiom(  # minps, maxps
            "float-extreme",
            patterns=(f"(select ({order} a b) a b)",),
            exact_in=type,
            operands=Fit(type),
            result=type,
            emits=f"(select ({order} a b) a b)",
            costs={"sse2": (1, "minnum.nnan")},
        )
        for type in _FLOATS
        for order in ("olt", "ogt")
    ),
    *(
        Idiom(  # uabd
            "absolute-difference",
            patterns=("(abs (sub a b))",),
            exact_in=wide,
            operands=Fit(type, "zext"),
            result=type,
            emits="(sub (umax a b) (umin a b))",
            costs={"sse2": (3, "umax"), "neon": (1, "umax")},
            commutes=True,
        )
        for type, wide in ((I8, I16), (I16, I32), (I32, I64))
    ),
    *(
        Idiom(  # pavgb, urhadd
            "rounding-average",
            patterns=("(lshr|ashr (sum a b 1) 1)",),
            exact_in=wide,
            operands=Fit(type, "zext"),
            result=type,
            emits="(trunc (lshr (add (add (zext a) (zext b)) 1) 1))",
            costs={"sse2": (1, "add"), "neon": (1, "add")},
            commutes=True,
        )
        for type, wide in ((I8, I16), (I16, I32))
    ),
    *(
        Idiom(  # pmulhuw, pmulhw
            "high-product",
            patterns=("(lshr|ashr (mul a b) 16)",),
            exact_in=I32,
            operands=fit,
            result=I16,
            emits=f"(trunc (lshr (mul ({fit.extension} a) ({fit.extension} b)) 16))",
            costs={"sse2": (1, "mul"), "neon": (3, "mul")},
            commutes=True,
        )
        for fit in (Fit(I16, "zext"), Fit(I16, "sext"))
    ),
    *(
        Idiom(  # packus, packss, sqxtun, sqxtn
            "saturating-pack",
            patterns=clamps(*limits),
            exact_in=wide,
            operands=Fit(wide, "sext"),
            result=type,
            emits=_saturated(operand, *limits, type),
            costs=dict.fromkeys(features, (1, "add")),
        )
        for wide, type, both_signs, operand, features in (
            (I16, I8, _BYTES, "a", ("sse2", "neon")),
            (I32, I16, _WORDS, "a", ("sse2", "neon")),
            (I32, I8, _BYTES, "a", ("sse2",)),
            (I32, I8, _BYTES, _saturated("a", -32768, 32767, I16), ("neon",)),  # NEON saturates by halves
        )
        for limits in both_signs
    ),
    Idiom(  # psadbw, uabal
        "sum-of-differences",
        patterns=("(abs (sub a b))",),
        exact_in=I32,
        operands=Fit(I8, "zext"),
        result=I32,
        emits="(abs (sub (zext.i32 a) (zext.i32 b)))",
        costs={"sse2": (1, "add"), "neon": (1, "add")},
        commutes=True,
        group=8,
        needs_reduction=True,
    ),
    PAIR_PRODUCTS,
)


class Match(NamedTuple):
    idiom: Idiom
    operands: tuple[Value, ...]


def matches(value: Value, target: Target, ranges: Ranges, summed: bool = False) -> Iterator[Match]:
    """The idioms that compute the scalar `value`. With `summed`, those for a value that is only added up."""
    for idiom in candidates(target, value.op, summed):
        if operands := idiom.read(value, ranges):
            yield Match(idiom, operands)


@cache
def candidates(target: Target, op: str, summed: bool = False) -> tuple[Idiom, ...]:
    """The target's idioms that may end in the operation `op`."""
    rooted = (idiom for idiom in IDIOMS if any(op in patterns.roots(each) for each in idiom.patterns))
    return tuple(idiom for idiom in rooted if idiom.is_on(target) and (idiom.group > 1) == summed)
