"""Normal forms of expressions over the unbounded integers, each with an interval.

Widths are gone here, so code that was narrowed, regrouped or respelt gets the very form that it had before.
Only `wrap` remembers a width, where the interval cannot show that the value fits.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from lanewise.verify.symbolic.definitions import limits
from lanewise.verify.verdict import Undecided

_MAX_FORMS = 400_000
_MAX_PRODUCT_BITS = 512  # a repeated square would otherwise double the size of its interval at each step
_MAX_UNWRAPPED_BITS = 4096  # and so it would again, once `modulo` had taken the wraps off


class Form:
    """
    const             `data`
    sum               the args times the coefficients `data[0]`, plus `data[1]`
    wrap              the arg modulo 2 ** `data[0]`, read as signed if `data[1]`
    shr               the arg divided by 2 ** `data`, rounded down
    ge, zero          1 or 0: the arg is not negative; it is a multiple of 2 ** `data`
    all               1 or 0: every arg is 1
    mul, and, or, xor, min, max, abs, ite, div, rem, power (of two), shift (right, by a variable)
    float             the bits of the arg as a float of the format `data`
    term              the operation `data` of terms.py, on the low bits of the args
    """

    __slots__ = ("args", "data", "high", "id", "low", "op")

    def __init__(self, op: str, args: tuple[Form, ...], data: Any, low: int, high: int, id: int) -> None:
        self.op, self.args, self.data, self.low, self.high, self.id = op, args, data, low, high, id

    def __repr__(self) -> str:
        return f"{self.op}({self.data if self.data is not None else ''}{[each.id for each in self.args]})"

    @property
    def is_truth(self) -> bool:
        return self.low >= 0 and self.high <= 1

    @property
    def bits(self) -> int:
        """The width that holds it as a signed number."""
        return max(self.high, ~self.low, 0).bit_length() + 1


def _age(form: Form) -> int:
    return form.id


def trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1


def addends(form: Form) -> tuple[Iterable[tuple[Form, int]], int]:
    """The weighted parts of a form, and its constant."""
    if form.op == "sum":
        return zip(form.args, form.data[0]), form.data[1]
    return ((), form.data) if form.op == "const" else (((form, 1),), 0)


def _possible_ones(form: Form, depth: int = 0) -> int:
    """The bits that may be set."""
    if form.op == "const":
        return int(form.data)
    ones = -1 if form.low < 0 else (1 << form.high.bit_length()) - 1
    if form.op == "ite":
        return _possible_ones(form.args[1], depth + 1) | _possible_ones(form.args[2], depth + 1) if depth < 4 else ones
    if form.op != "sum":
        return ones
    if len(form.args) == 1 and form.args[0].is_truth:
        return int(form.data[1] | form.data[1] + form.data[0][0])
    seen: int = form.data[1]
    for part, weight in zip(form.args, form.data[0]):
        spread = weight if part.is_truth else _possible_ones(part, depth) * weight if weight & weight - 1 == 0 else None
        if spread is None or spread & seen:
            return ones & -1 << trailing_zeros(math.gcd(*form.data[0], form.data[1]))
        seen |= spread
    return seen


class Integers:
    """Makes forms. Equal forms are one object."""

    def __init__(self) -> None:
        self.table: dict[tuple[str, tuple[Form, ...], Any], Form] = {}
        self.reduced: dict[tuple[Form, int], Form] = {}
        self.zero, self.one = self.const(0), self.const(1)

    def make(self, op: str, args: tuple[Form, ...], data: Any, low: int, high: int) -> Form:
        if low == high and op != "const":
            return self.const(low)
        table, key = self.table, (op, args, data)
        form = table.get(key)
        if form is None:
            form = table[key] = Form(op, args, data, low, high, len(table))
            if form.id > _MAX_FORMS:
                raise Undecided("the code is too large for the budget")
        return form

    def const(self, value: int) -> Form:
        return self.make("const", (), value, value, value)

    def sum(self, parts: Iterable[tuple[Form, int]], constant: int = 0) -> Form:
        weights: dict[Form, int] = {}
        for form, scale in parts:
            if form.op == "sum":
                constant += scale * form.data[1]
                for part, weight in zip(form.args, form.data[0]):
                    weights[part] = weights.get(part, 0) + scale * weight
            elif form.op == "const":
                constant += scale * form.data
            else:
                weights[form] = weights.get(form, 0) + scale
        args = sorted([part for part, weight in weights.items() if weight], key=_age)
        if len(args) == 1 and constant == 0 and weights[args[0]] == 1:
            return args[0]
        low = high = constant
        for part in args:
            weight = weights[part]
            if (
                part.op == "max"
                and len(part.args) == 2
                and weights.get(self.table.get(("min", part.args, None), part)) == -weight
            ):
                del weights[part], weights[self.table["min", part.args, None]]
                return self.sum([*weights.items(), (self.abs(self.minus(*part.args)), weight)], constant)
            low += weight * (part.low if weight > 0 else part.high)
            high += weight * (part.high if weight > 0 else part.low)
        return self.make("sum", tuple(args), (tuple([weights[part] for part in args]), constant), low, high)

    def affine(self, form: Form, scale: int, constant: int = 0) -> Form:
        return form if scale == 1 and constant == 0 else self.sum(((form, scale),), constant)

    def minus(self, a: Form, b: Form, constant: int = 0) -> Form:
        return self.sum(((a, 1), (b, -1)), constant)

    def negation(self, truth: Form) -> Form:
        return self.sum(((truth, -1),), 1)

    def _factored(self, form: Form) -> tuple[Form, int]:
        """A form whose first weight is positive and whose weights share no factor, and what it was scaled by."""
        if form.op != "sum":
            return form, 1
        weights, constant = form.data
        scale = math.gcd(*weights, constant) * (1 if weights[0] > 0 else -1)
        if scale == 1:
            return form, 1
        return self.sum([(part, weight // scale) for part, weight in zip(form.args, weights)], constant // scale), scale

    def product(self, factors: Iterable[Form]) -> Form:
        scale, args = 1, list[Form]()
        for factor in factors:
            if factor.op == "const":
                scale *= factor.data
            else:
                plain, weight = self._factored(factor)
                scale *= weight
                args += plain.args if plain.op == "mul" else (plain,)
        if len(args) < 2:
            return self.affine(args[0], scale) if args else self.const(scale)
        args.sort(key=_age)
        low = high = 1
        for each in args:
            corners = (low * each.low, low * each.high, high * each.low, high * each.high)
            low, high = min(corners), max(corners)
        if len(args) == 2 and args[0] is args[1]:
            low = max(low, 0)
        return self.affine(self.make("mul", tuple(args), None, low, high), scale)

    def bounded(self, form: Form, bits: int) -> Form:
        """A form with the same low bits, whose interval is of a size to compute with."""
        return self.wrap(form, bits, False) if form.bits > max(_MAX_PRODUCT_BITS, 2 * bits + 2) else form

    def wrap(self, form: Form, bits: int, signed: bool) -> Form:
        low, high = limits(bits, signed)
        if low <= form.low and form.high <= high:
            return form
        for reduces in (False, True):
            form = self.modulo(form, bits) if reduces else form
            turns = form.low - low >> bits
            if turns == form.high - low >> bits:
                return self.affine(form, 1, -(turns << bits))
        if bits == 1 and signed:
            return self.affine(self.wrap(form, 1, False), -1)
        if form.op == "sum":
            weights, constant = form.data
            if len(weights) == 1 and form.args[0].is_truth:
                on, off = ((each - low) % (1 << bits) + low for each in (constant + weights[0], constant))
                return self.affine(form.args[0], on - off, off)
            if zeros := trailing_zeros(math.gcd(*weights, constant)):
                return self.affine(self.wrap(self.shr(form, zeros), bits - zeros, signed), 1 << zeros)
        return self.make("wrap", (form,), (bits, signed), low, high)

    def modulo(self, form: Form, bits: int) -> Form:
        """The one form for all that have the same low `bits`."""
        if form.op == "term":
            return form
        found = self.reduced.get((form, bits))
        if found is None:
            found = self.reduced[form, bits] = self._modulo(form, bits)
        return found

    def _modulo(self, form: Form, bits: int) -> Form:
        half, mask = 1 << bits - 1, (1 << bits) - 1
        match form.op:
            case "const":
                return self.const((form.data + half & mask) - half)
            case "sum":
                parts, constant = addends(form)
                kept = [
                    (self.modulo(part, bits - trailing_zeros(weight)), weight)
                    for part, weight in parts
                    if weight & mask
                ]
                made = self.sum(kept, constant)
            case "wrap" if form.data[0] >= bits and form.args[0].bits <= _MAX_UNWRAPPED_BITS:
                return self.modulo(form.args[0], bits)
            case "shr":
                made = self.shr(self.modulo(form.args[0], bits + form.data), form.data)
            case "mul":
                made = self.product([self.modulo(each, bits) for each in form.args])
            case "and" | "or" | "xor":
                made = self.bitwise(form.op, [self.modulo(each, bits) for each in form.args])
            case "ite":
                made = self.ite(form.args[0], self.modulo(form.args[1], bits), self.modulo(form.args[2], bits))
            case _:
                return form
        if made.op not in ("sum", "const"):
            return made
        parts, constant = addends(made)
        return self.sum(
            [(part, (weight + half - 1 & mask) - half + 1) for part, weight in parts], (constant + half & mask) - half
        )

    def congruent(self, a: Form, b: Form, bits: int) -> bool:
        return a is b or self.modulo(self.minus(a, b), bits) is self.zero

    def shr(self, form: Form, amount: int) -> Form:
        if amount == 0:
            return form
        mask, (parts, constant) = (1 << amount) - 1, addends(form)
        whole, rest = list[tuple[Form, int]](), list[tuple[Form, int]]()
        for part, weight in parts:
            rest.append((part, weight)) if weight & mask else whole.append((part, weight >> amount))
        inner, total = self.sum(rest, constant & mask), amount
        if inner.op == "shr":
            inner, total = inner.args[0], amount + inner.data
        elif inner.op == "sum" and (zeros := trailing_zeros(math.gcd(*inner.data[0]))):
            halved = self.sum([(part, weight >> zeros) for part, weight in rest], (constant & mask) >> zeros)
            return self.sum([*whole, (self.shr(halved, amount - zeros), 1)], constant >> amount)
        shifted = self.make("shr", (inner,), total, inner.low >> total, inner.high >> total)
        return self.sum([*whole, (shifted, 1)], constant >> amount)

    def bitwise(self, op: str, operands: Iterable[Form]) -> Form:
        """and, or or xor in two's complement."""
        constant, counts = -1 if op == "and" else 0, dict[Form, int]()
        for operand in operands:
            for each in operand.args if operand.op == op else (operand,):
                if each.op != "const":
                    counts[each] = counts.get(each, 0) + 1
                else:
                    constant = (
                        constant & each.data
                        if op == "and"
                        else constant | each.data
                        if op == "or"
                        else constant ^ each.data
                    )
        args = sorted([each for each, count in counts.items() if op != "xor" or count & 1], key=_age)
        if not args or (op, constant) in (("and", 0), ("or", -1)):
            return self.const(constant)
        if op == "and":
            return self._and(args, constant)
        if op == "xor" and constant < 0:
            return self.affine(self.bitwise(op, [*args, self.const(~constant)]), -1, -1)
        args += [self.const(constant)] if constant else []
        seen = clash = 0
        for each in args:
            ones = _possible_ones(each)
            seen, clash = seen | ones, clash | seen & ones
        if not clash:
            return self.sum([(each, 1) for each in args])
        if seen == 1:
            return self.any(args) if op == "or" else self.wrap(self.sum([(each, 1) for each in args]), 1, False)
        size = 1 << max(each.bits for each in args) - 1
        return self.make(op, tuple(args), None, -size if any(each.low < 0 for each in args) else 0, size - 1)

    def _and(self, args: list[Form], mask: int) -> Form:
        if all(each.is_truth for each in args):
            return self.all(args) if mask & 1 else self.zero
        if mask != -1:
            rest, low = self._and(args, -1), trailing_zeros(mask)
            run = mask >> low
            if run == -1:
                return self.affine(self.shr(rest, low), 1 << low)
            if run & run + 1 == 0:
                return self.affine(self.wrap(self.shr(rest, low), run.bit_length(), False), 1 << low)
            if rest.low >= 0 and mask >> rest.high.bit_length():
                return self.bitwise("and", [*args, self.const(mask & (1 << rest.high.bit_length()) - 1)])
            args = [*(self.modulo(each, mask.bit_length()) if mask > 0 else each for each in args), self.const(mask)]
        if len(args) == 1:
            return args[0]
        if highs := [each.high for each in args if each.low >= 0]:
            return self.make("and", tuple(sorted(args, key=_age)), None, 0, min(highs))
        size = 1 << max(each.bits for each in args) - 1
        return self.make("and", tuple(sorted(args, key=_age)), None, -size, size - 1)

    def all(self, truths: Iterable[Form]) -> Form:
        args = {each: None for truth in truths for each in (truth.args if truth.op == "all" else (truth,))}
        args.pop(self.one, None)
        if self.zero in args or any(each.op == "sum" and self.negation(each) in args for each in args):
            return self.zero
        if len(args) < 2:
            return next(iter(args), self.one)
        return self.make("all", tuple(sorted(args, key=_age)), None, 0, 1)

    def any(self, truths: Iterable[Form]) -> Form:
        return self.negation(self.all([self.negation(each) for each in truths]))

    def alternatives(self, truth: Form) -> Sequence[Form]:
        """The truths that `any` joined."""
        opposite = self.negation(truth)
        if opposite.op == "all":
            return [self.negation(each) for each in opposite.args]
        return () if truth is self.zero else (truth,)

    def not_negative(self, form: Form) -> Form:
        if form.low >= 0 or form.high < 0:
            return self.const(int(form.low >= 0))
        if form.low == -1 and form.high == 0:
            return self.affine(form, 1, 1)
        if form.op == "sum" and form.data[0][0] < 0:
            return self.negation(self.not_negative(self.affine(form, -1, -1)))
        if form.op == "sum" and form.data[0] == (1,) and form.args[0].op == "wrap":
            (bits, signed), (inner,) = form.args[0].data, form.args[0].args
            if not signed and inner.high < 1 << bits and inner.low + (1 << bits) >= -form.data[1]:
                return self.outside(inner, 0, -form.data[1] - 1)  # each negative number counts as large
        return self.make("ge", (form,), None, 0, 1)

    def outside(self, form: Form, low: int, high: int) -> Form:
        within = self.not_negative(self.affine(form, 1, -low)), self.not_negative(self.affine(form, -1, high))
        return self.negation(self.all(within))

    def is_multiple(self, form: Form, bits: int) -> Form:
        """Whether the low `bits` are zero."""
        for reduces in (False, True):
            form = self.modulo(form, bits) if reduces else form
            first, last = -(-form.low >> bits), form.high >> bits
            if first > last or form.op == "const":
                return self.const(int(first <= last))
            if first == last:
                form = self.affine(form, 1, -(first << bits))
                parts, _ = addends(form)
                if 0 in (form.low, form.high) and all(
                    each.low == 0 and each.high == 1 for each in (form.args if form.op == "sum" else (form,))
                ):
                    return self.all(
                        [part if (weight > 0) == (form.high == 0) else self.negation(part) for part, weight in parts]
                    )
                bits = min(bits, max(-form.low, form.high).bit_length())
        form = self.modulo(form, bits)
        if form.op == "sum" and form.data[0][0] < 0:
            form = self.modulo(self.affine(form, -1), bits)
        return self.make("zero", (form,), bits, 0, 1)

    def ite(self, truth: Form, a: Form, b: Form) -> Form:
        if truth.op == "const" or a is b:
            return b if truth is self.zero else a
        if truth.op == "sum" and truth.data == ((-1,), 1):
            truth, a, b = truth.args[0], b, a
        if a.op == b.op == "const":
            return self.affine(truth, a.data - b.data, b.data)
        if "sum" in (a.op, b.op) and (step := self.minus(a, b)).op == "const":
            return self.sum(((b, 1), (truth, step.data)))
        if a.is_truth and b.is_truth and "const" in (a.op, b.op):
            truth, fixed, other = (truth, a, b) if a.op == "const" else (self.negation(truth), b, a)
            return self.any((truth, other)) if fixed.data else self.all((self.negation(truth), other))
        if truth.op == "ge" and b is self.zero and a.op == "min" and a.low >= 0:  # x < 0 ? 0 : min(x, top)
            (x,), tops = truth.args, [each for each in a.args if each.op == "const"]
            others = [
                each.args[0] if each.op == "wrap" and x.high <= each.high else each
                for each in a.args
                if each not in tops
            ]
            if len(tops) == 1 and others == [x]:
                return self.extreme("min", (self.extreme("max", (x, b)), *tops))
        return self.make("ite", (truth, a, b), None, min(a.low, b.low), max(a.high, b.high))

    def extreme(self, op: str, operands: Iterable[Form]) -> Form:
        args = list({each: None for operand in operands for each in (operand.args if operand.op == op else (operand,))})
        pick = min if op == "min" else max
        low, high = pick([each.low for each in args]), pick([each.high for each in args])
        best = min(args, key=lambda each: (each.high, each.low) if op == "min" else (-each.low, -each.high))
        args = [each for each in args if each is best or (each.low < high if op == "min" else each.high > low)]
        if len(args) == 1:
            return args[0]
        if all(each.is_truth for each in args):
            return self.all(args) if op == "min" else self.any(args)
        if op == "max" and len(args) == 2 and best.op == "const":  # a clamp has its lower bound innermost
            other = args[args[0] is best]
            if (
                other.op == "min"
                and len(other.args) == 2
                and (top := next((each for each in other.args if each.op == "const"), None))
            ):
                return self.extreme("min", (self.extreme("max", (other.args[other.args[0] is top], best)), top))
        return self.make(op, tuple(sorted(args, key=_age)), None, low, high)

    def abs(self, form: Form) -> Form:
        if form.low >= 0 or form.high <= 0:
            return form if form.low >= 0 else self.affine(form, -1)
        plain, scale = self._factored(form)
        return self.affine(self.make("abs", (plain,), None, 0, max(-plain.low, plain.high)), abs(scale))

    def divide(self, op: str, a: Form, b: Form) -> Form:
        """div or rem, rounded towards zero."""
        if a.low >= 0 and b.op == "const" and b.data > 0:
            if b.data & b.data - 1 == 0:
                return (
                    self.shr(a, trailing_zeros(b.data))
                    if op == "div"
                    else self.bitwise("and", (a, self.const(b.data - 1)))
                )
            return self.make(op, (a, b), None, 0, a.high // b.data if op == "div" else min(a.high, b.data - 1))
        size = max(-a.low, a.high)
        if b.low > 0:
            size = size // b.low if op == "div" else min(size, b.high - 1)
        return self.make(op, (a, b), None, 0 if a.low >= 0 and (b.low >= 0 or op == "rem") else -size, size)
