"""What each operation does to one lane, after the LangRef: its bits, and when it makes poison."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from lanewise.ir.types import FloatType, Type
from lanewise.verify.symbolic.definitions import limits
from lanewise.verify.symbolic.floats import Floats
from lanewise.verify.symbolic.ieee import FORMATS
from lanewise.verify.symbolic.terms import ALWAYS, Term, Terms

_POISONING = frozenset({"nnan", "ninf"})
_RELAXING = frozenset({"reassoc", "nsz", "arcp", "contract", "afn"})
DIVISIONS = frozenset({"udiv", "sdiv", "urem", "srem"})


class ScalarOperation(NamedTuple):
    """An operation on scalars."""

    terms: Terms
    op: str
    flags: frozenset[str]
    predicate: str
    operand: Type  # the first operand's
    result: Type

    def floats(self, type: Type | None = None) -> Floats:
        return Floats(self.terms, FORMATS[(type or self.operand).text])


Result = tuple[Term, int]  # the bits, and the conditions for poison that the operation itself adds
Rule = Callable[..., Result]


def rule_for(step: ScalarOperation) -> Rule:
    """The function that takes `step` and its operands' bits."""
    rule = _INTEGER_RULES.get(step.op)
    if rule:
        return rule
    if step.op not in _FLOAT_RULES or any(
        isinstance(each, FloatType) and each.text not in FORMATS for each in (step.operand, step.result)
    ):
        return _unmodelled
    if step.op in ("fptosi", "fptoui"):
        return _to_integer
    value = _FLOAT_RULES[step.op]
    if not step.flags:
        return lambda step, *operands: (value(step, *operands), 0)
    if "nneg" in step.flags:
        return lambda step, a: (value(step, a), step.terms.when(step.terms.by("slt", a, 0)))

    def flagged(step: ScalarOperation, *operands: Term) -> Result:
        result = value(step, *operands)
        if step.op == "fcmp":
            return result, fast_math(step.terms, step.flags & _POISONING, step.operand, *operands)
        if step.operand is step.result:
            return result, fast_math(step.terms, step.flags, step.result, result, *operands)
        before = fast_math(step.terms, step.flags & _POISONING, step.operand, *operands)
        return result, before | fast_math(step.terms, step.flags, step.result, result)

    return flagged


def fast_math(terms: Terms, flags: frozenset[str], type: Type, *values: Term) -> int:
    """The conditions that fast-math flags put on an operation's result, which comes first, and its operands."""
    if type.text not in FORMATS:
        return terms.when(terms.unknown(1, "opaque", f"fast-math flags on {type}", flags, values)) if flags else 0
    found, format = 0, FORMATS[type.text]
    floats = Floats(terms, format)
    for flag in ("nnan", "ninf"):
        if flag in flags:
            for each in values:
                found |= terms.when(floats.unfinite(each, flag))
    if relaxing := flags & _RELAXING:
        found |= terms.when(terms.make("fast-math", 1, (floats.split_sign(values[0])[0],), (format, relaxing)))
    return found


def _age(term: Term) -> int:
    return term.id


def division_ub(terms: Terms, op: str, dividend: Term, dividend_poison: int, divisor: Term) -> int:
    """When a division by a divisor that is not poison is undefined behaviour."""
    found = terms.when(terms.by("eq", divisor, 0))
    if op[0] == "s" and (minus_one := terms.by("eq", divisor, -1)) is not terms.false:
        least = terms.binary("or", terms.by("eq", dividend, 1 << dividend.bits - 1), terms.any(dividend_poison))
        found |= terms.when(terms.binary("and", minus_one, least))
    return found


def _unmodelled(step: ScalarOperation, *operands: Term) -> Result:
    terms, name = step.terms, f"{step.op} on {step.operand}"
    if step.op in ("fadd", "fmul"):
        operands = tuple(sorted(operands, key=_age))
    value = terms.unknown(step.result.bits, "opaque", name, (step.predicate, step.result), operands)
    poison = terms.when(terms.unknown(1, "opaque", name, "poison", operands))
    for flag in sorted(step.flags):
        poison |= terms.when(terms.unknown(1, "opaque", name, flag, operands))
    return value, poison


def overflow(terms: Terms, op: str, signed: bool, a: Term, b: Term) -> Term:
    if op in ("add", "mul") and b.op != "const" and (a.op == "const" or a.id > b.id):
        a, b = b, a
    if b.op == "const" and (b.data == 0 or (b.data == 1 and op == "mul" and b.bits > 1)):
        return terms.false
    return terms.make("overflow", 1, (a, b), (op, signed))


def _too_far(terms: Terms, amount: Term) -> int:
    if amount.op == "const":
        return ALWAYS if amount.data >= amount.bits else 0
    return terms.when(terms.make("outside", 1, (amount,), (0, amount.bits - 1)))


def _arithmetic(step: ScalarOperation, a: Term, b: Term) -> Result:
    terms, op, flags = step[:3]
    poison = _too_far(terms, b) if op == "shl" else 0
    if "nsw" in flags:
        poison |= terms.when(overflow(terms, op, True, a, b))
    if "nuw" in flags:
        poison |= terms.when(overflow(terms, op, False, a, b))
    return terms.binary(op, a, b), poison


def _plain(step: ScalarOperation, a: Term, b: Term) -> Result:
    terms = step.terms
    shared = terms.when(terms.negation(terms.by("eq", terms.binary("and", a, b), 0))) if "disjoint" in step.flags else 0
    return terms.binary(step.op, a, b), shared


def _shift_right(step: ScalarOperation, a: Term, b: Term) -> Result:
    terms = step.terms
    value, poison = terms.binary(step.op, a, b), _too_far(terms, b)
    if "exact" in step.flags:
        poison |= terms.when(terms.differ(terms.binary("shl", value, b), a))
    return value, poison


def _divide(step: ScalarOperation, a: Term, b: Term) -> Result:
    terms, poison = step.terms, 0
    if "exact" in step.flags and not (b.op == "const" and b.data == 1):
        poison = terms.when(terms.negation(terms.by("eq", terms.binary(step.op[0] + "rem", a, b), 0)))
    return terms.binary(step.op, a, b), poison


def _resize(step: ScalarOperation, a: Term) -> Result:
    terms, poison = step.terms, 0
    if "nneg" in step.flags:
        poison = terms.when(terms.by("slt", a, 0))
    for flag in ("nsw", "nuw") if step.flags else ():
        if flag in step.flags:
            poison |= terms.when(terms.make("outside", 1, (a,), limits(step.result.bits, flag == "nsw")))
    return terms.resize(a, step.result.bits, step.op == "sext"), poison


def compare(terms: Terms, predicate: str, a: Term, b: Term) -> Term:
    if predicate in ("eq", "ne"):
        holds = terms.binary("eq", a, b)
    else:
        holds = terms.binary(predicate[0] + "lt", *((a, b) if predicate[1:] in ("lt", "ge") else (b, a)))
    return terms.negation(holds) if predicate[-1] == "e" else holds


def _compare(step: ScalarOperation, a: Term, b: Term) -> Result:
    terms = step.terms
    mixed = terms.when(terms.by("slt", terms.binary("xor", a, b), 0)) if step.flags else 0
    return compare(terms, step.predicate, a, b), mixed


def _three_way(step: ScalarOperation, a: Term, b: Term) -> Result:
    terms, less, bits = step.terms, step.op[0] + "lt", step.result.bits
    above = terms.resize(terms.binary(less, b, a), bits)
    return terms.ite(terms.binary(less, a, b), terms.const(bits, -1), above), 0


def _counting(step: ScalarOperation, a: Term, is_poison: Term) -> Result:
    terms = step.terms
    worst = terms.by("eq", a, 1 << a.bits - 1 if step.op == "abs" else 0)
    return terms.make(step.op, a.bits, (a,)), terms.when(terms.binary("and", worst, is_poison))


def _saturating(step: ScalarOperation, a: Term, b: Term) -> Result:
    terms, op = step.terms, step.op[1:4]
    if op == "add" and b.op != "const" and (a.op == "const" or a.id > b.id):
        a, b = b, a
    return terms.make("saturate", a.bits, (a, b), (op, step.op[0] == "s")), _too_far(terms, b) if op == "shl" else 0


def _reversed(step: ScalarOperation, a: Term) -> Result:
    unit = 8 if step.op == "bswap" else 1
    return step.terms.concat([step.terms.extract(a, low, unit) for low in reversed(range(0, a.bits, unit))]), 0


def _whole(step: ScalarOperation, *operands: Term) -> Result:
    return step.terms.make(step.op, step.result.bits, operands), 0


def _range_tests(step: ScalarOperation, a: Term) -> tuple[Term, Term]:
    """Whether a float is above the integers that are too small for the result, and below those too large."""
    floats = step.floats()
    format, (low, high) = floats.format, limits(step.result.bits, step.op.startswith("fptosi"))
    below = format.encode(low - 1)
    is_excluded = not format.is_finite(below) or format.decode(below) < low
    return (
        floats.compare("ogt" if is_excluded else "oge", a, floats.constant(below)),
        floats.compare("olt", a, floats.constant(format.encode(high + 1))),
    )


def _truncated(step: ScalarOperation, a: Term) -> Term:
    return step.floats().operation("fptoint", a, detail=step.result.bits, bits=step.result.bits)


def _to_integer(step: ScalarOperation, a: Term) -> Result:
    terms = step.terms
    return _truncated(step, a), terms.when(terms.negation(terms.binary("and", *_range_tests(step, a))))


def _to_integer_saturated(step: ScalarOperation, a: Term) -> Term:
    terms, bits = step.terms, step.result.bits
    (low, high), (above, below) = limits(bits, step.op == "fptosi.sat"), _range_tests(step, a)
    clamped = terms.ite(above, terms.ite(below, _truncated(step, a), terms.const(bits, high)), terms.const(bits, low))
    return terms.ite(step.floats().is_nan(a), terms.const(bits, 0), clamped)


def _in_class(step: ScalarOperation, a: Term, test: Term) -> Term:
    return class_test(step.floats(), a, test.data)


def class_test(floats: Floats, a: Term, test: int) -> Term:
    if test & 3 != 3:
        return floats.operation("fclass", a, detail=test, bits=1) if test else floats.terms.false
    return floats.terms.binary("or", floats.is_nan(a), class_test(floats, a, test & ~3))


def _copy_sign(step: ScalarOperation, a: Term, b: Term) -> Term:
    floats = step.floats()
    return step.terms.binary("or", floats.magnitude(a), step.terms.by("and", b, floats.format.sign))


def _extreme(step: ScalarOperation, a: Term, b: Term) -> Term:
    return step.floats().extreme(a, b, step.op[:3] == "max", step.op[3:] == "imum", step.op[3:] != "num")


def _round(step: ScalarOperation, a: Term) -> Term:
    return step.floats().operation("fround", a, detail="roundeven" if step.op in ("rint", "nearbyint") else step.op)


def _from_integer(step: ScalarOperation, a: Term) -> Term:
    return step.floats(step.result).operation(step.op, a, detail=a.bits)


def _each(names: Iterable[str], rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names, rule)


_INTEGER_RULES: dict[str, Rule] = {
    **_each(("add", "sub", "mul", "shl"), _arithmetic),
    **_each(("and", "or", "xor", "smin", "smax", "umin", "umax"), _plain),
    **_each(("lshr", "ashr"), _shift_right),
    **_each(DIVISIONS, _divide),
    **_each(("trunc", "zext", "sext", "ptrtoint", "ptrtoaddr"), _resize),
    **_each(("scmp", "ucmp"), _three_way),
    **_each(("abs", "ctlz", "cttz"), _counting),
    **_each((f"{sign}{op}.sat" for sign in "su" for op in ("add", "sub", "shl")), _saturating),
    **_each(("bswap", "bitreverse"), _reversed),
    **_each(("ctpop", "fshl", "fshr"), _whole),
    "icmp": _compare,
}
_FLOAT_RULES: dict[str, Callable[..., Term]] = {
    "fadd": lambda step, a, b: step.floats().add(a, b),
    "fsub": lambda step, a, b: step.floats().add(a, step.floats().negate(b)),
    "fmul": lambda step, a, b: step.floats().multiply(a, b),
    "fdiv": lambda step, a, b: step.floats().divide(a, b),
    "fneg": lambda step, a: step.floats().negate(a),
    "fabs": lambda step, a: step.floats().magnitude(a),
    "fcmp": lambda step, a, b: step.floats().compare(step.predicate, a, b),
    "canonicalize": lambda step, a: step.floats().quiet(a),
    "copysign": _copy_sign,
    "is.fpclass": _in_class,
    **dict.fromkeys(("frem", "sqrt"), lambda step, *operands: step.floats().operation(step.op, *operands)),
    **dict.fromkeys(("fma", "fmuladd"), lambda step, a, b, c: step.floats().multiply_add(step.op, a, b, c)),
    **dict.fromkeys(("fpext", "fptrunc"), lambda step, a: step.floats(step.result).convert(a, step.floats().format)),
    **dict.fromkeys(("minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum"), _extreme),
    **dict.fromkeys(("floor", "ceil", "ftrunc", "rint", "nearbyint", "round", "roundeven"), _round),
    **dict.fromkeys(("sitofp", "uitofp"), _from_integer),
    **dict.fromkeys(("fptosi", "fptoui"), _truncated),
    **dict.fromkeys(("fptosi.sat", "fptoui.sat"), _to_integer_saturated),
}
LANEWISE = frozenset({*_INTEGER_RULES, *_FLOAT_RULES, "lrint", "llrint"})
