"""Expressions that come near to what one vector instruction computes, or that only a rewriting makes alike."""

from collections.abc import Callable

from lanewise.fuzz.ir.writer import Writer
from lanewise.ir import types
from lanewise.ir.types import I1, I8, I16, I32, I64, Type
from lanewise.ir.values import Value, const_int

Expression = Callable[[int], Value]  # writes the code of one lane
Source = Callable[[Type], Expression]  # draws an operand


class Codec:
    """Narrow integers worked on in a wider type. A bound or a shift is often one off what the idiom needs."""

    def __init__(self, write: Writer, source: Source) -> None:
        self.write, element = write, write.parameters[1].element
        self.narrow = element if element in (I8, I16) else write.pick((I8, I16))
        self.wide = write.pick((I32, I32, I64, types.integer(2 * self.narrow.bits)))
        self.signed = write.chance(0.4)
        self._sides = [(source(self.narrow), self.signed != write.chance(0.08)) for _ in range(2)]
        self._shape = write.pick((self._distance, self._average, self._high, self._product, self._clamp, self._clamp))
        self._spelling = write.random.randrange(12)
        self._miss = write.pick((0, 0, 0, 0, 1, -1))
        self._low = -(1 << self.narrow.bits - 1) if self.signed != write.chance(0.3) else 0

    def __call__(self, lane: int) -> Value:
        write = self.write
        return self._shape(*(write.convert(side(lane), self.wide, how != write.is_odd()) for side, how in self._sides))

    def _with(self, op: str, value: Value, number: int) -> Value:
        return self.write.apply(op, value, const_int(self.wide, number))

    def _shifted(self, value: Value, amount: int) -> Value:
        return self._with("ashr" if self._spelling % 2 else "lshr", value, amount)

    def _distance(self, first: Value, second: Value) -> Value:
        write, sign = self.write, "su"[self._spelling % 2]
        if self._spelling < 6:
            return write.apply("abs", write.apply("sub", first, second), const_int(I1, self._spelling % 2))
        if self._spelling < 9:
            return write.apply("sub", *(write.apply(sign + op, first, second) for op in ("max", "min")))
        ways = write.apply("sub", first, second), write.apply("sub", second, first)
        return write.select(write.test(sign + ("lt" if self._miss else "gt"), first, second), *ways)

    def _average(self, first: Value, second: Value) -> Value:
        if self._spelling < 6:
            return self._shifted(self.write.apply("add", self._with("add", first, 1 + self._miss), second), 1)
        total = self.write.apply("add", first, second)
        return self._shifted(self._with("add", total, 1 + self._miss) if self._spelling < 10 else total, 1)

    def _product(self, first: Value, second: Value) -> Value:
        return self.write.apply("mul", first, second)

    def _high(self, first: Value, second: Value) -> Value:
        product, bits = self._product(first, second), self.narrow.bits
        if self._spelling < 8:
            return self._shifted(product, bits + self._miss)
        return self._shifted(self._with("add", product, (1 << bits - 2) + self._miss), bits - 1)

    def _clamp(self, first: Value, second: Value) -> Value:
        write, value = self.write, self.write.apply(("add", "sub", "mul")[self._spelling % 3], first, second)
        high = self._low + (1 << self.narrow.bits) - 1 + self._miss
        bounds = [("smax", "slt", self._low), ("smin", "sgt", high)][:: 1 if self._spelling % 2 else -1]
        for op, predicate, bound in bounds[: 1 if self._spelling in (6, 7) else 2]:
            limit = const_int(self.wide, bound)
            if self._spelling < 9:
                value = write.apply(op, value, limit)
            else:
                value = write.select(write.test(predicate, value, limit), limit, value)
        return value


def bounded(write: Writer, type: Type, source: Source) -> Expression:
    """Integers whose range just fits a narrower type, or just does not."""
    whole, op = source(type), write.pick(("and", "and", "lshr", "ashr", "ashr", "umin", "srem"))
    bits = min(write.pick((4, 7, 7, 8, 8, 9, 15, 15, 16, 17, 31, 32)), type.bits - 1)
    operand = const_int(type, type.bits - bits if op.endswith("shr") else (1 << bits) - 1)
    bias = write.pick((0, 0, 0, 1, -1, -(1 << bits - 1)))

    def lane_of(lane: int) -> Value:
        value = write.apply(op, whole(lane), operand)
        return write.apply("add", value, const_int(type, bias)) if bias else value

    return lane_of


def linear(write: Writer, type: Type, source: Source) -> Expression:
    """A sum of integers that each lane scales, signs and groups in its own way, as a colour transform does."""
    terms = [source(type) for _ in range(write.pick((2, 2, 3, 4)))]
    factors = write.pick(((1, -1), (1, 1, -1, 2, -2), (0, 1, -1, 4, 3, -7, 77), (1 << type.bits - 1, 128, -128, 1)))
    in_step, has_constant = write.chance(0.6), write.chance(0.4)

    def lane_of(lane: int) -> Value:
        total: Value | None = None
        for term in terms if write.chance(0.6) else write.random.sample(terms, len(terms)):
            value, factor = term(lane if in_step else 0), write.pick(factors)
            subtracts = factor < 0 and total is not None
            factor = -factor if subtracts else factor
            if factor > 1 and factor.bit_count() == 1:
                value = write.apply("shl", value, const_int(type, factor.bit_length() - 1))
            elif factor not in (0, 1):
                value = write.apply("mul", value, const_int(type, factor))
            if factor:
                total = value if total is None else write.apply("sub" if subtracts else "add", total, value)
        total = total or terms[0](lane)
        return write.apply("add", total, write.constant(type)) if has_constant else total

    return lane_of


def signed_products(write: Writer, type: Type, source: Source) -> Expression:
    """`a * b + c * d` in floats, with signs that follow the lane, as in a complex product."""
    factors = [source(type) for _ in range(4)]
    period, fuses = write.pick((2, 2, 4)), write.chance(0.5)
    negated = [write.pick((None, None, 0, 1, 2, 3, "product", "sum", "fsub")) for _ in range(period)]

    def lane_of(lane: int) -> Value:
        def signed(value: Value, place: int | str) -> Value:
            return write.apply("fneg", value) if negated[lane % period] == place else value

        a, b, c, d = (signed(each(lane), at) for at, each in enumerate(factors))
        addend = signed(write.apply("fmul", c, d), "product")
        if fuses:
            return signed(write.apply("fmuladd", a, b, addend), "sum")
        join = "fsub" if negated[lane % period] == "fsub" else "fadd"
        return signed(write.apply(join, write.apply("fmul", a, b), addend), "sum")

    return lane_of
