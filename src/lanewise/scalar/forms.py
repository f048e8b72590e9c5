"""Normal forms of integer sums, products, minima and maxima, which are equal however the value is grouped."""

from collections.abc import Iterable
from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.types import IntType, PointerType, Type
from lanewise.ir.values import ConstInt, Value

_MAX_DEPTH, _MAX_TERMS = 32, 16
_EXTREMES = frozenset({"smin", "smax", "umin", "umax"})


class Expression(NamedTuple):
    """`op` over `terms`. Each has its factor in a sum, and its power in a product."""

    op: str
    type: Type
    terms: frozenset[tuple[Value, int]]
    constant: int


class Join(NamedTuple):
    """An associative operation on two values."""

    op: str
    left: Value
    right: Value


def as_join(value: Value) -> Join | None:
    """Also sees a sum in `or disjoint`, and a minimum or a maximum in a compare and a select."""
    if not isinstance(value, Instruction):
        return None
    op, operands = value.op, value.operands
    if op == "select":
        return _selected_extreme(value)
    if op == "or" and "disjoint" in value.flags:
        op = "add"
    is_join = (op in ("add", "mul") or op in _EXTREMES) and isinstance(value.type, IntType)
    return Join(op, operands[0], operands[1]) if is_join else None


def _selected_extreme(select: Instruction) -> Join | None:
    test, then, otherwise = select.operands
    if test.op != "icmp" or not isinstance(select.type, (IntType, PointerType)):
        return None
    assert isinstance(test, Instruction)
    if test.predicate in ("eq", "ne") or test.operands not in ([then, otherwise], [otherwise, then]):
        return None
    if isinstance(select.type, PointerType):  # equal addresses may differ in the object that they point into
        return None
    is_minimum = (test.predicate[1] == "l") == (test.operands[0] is then)
    return Join(test.predicate[0] + ("min" if is_minimum else "max"), then, otherwise)


class Forms:
    """Two values with one form are equal wherever neither is poison. Arithmetic wraps."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, Value], Expression] = {}

    def of(self, op: str, value: Value, depth: int = 0) -> Expression:
        if (form := self._known.get((op, value))) is None:
            form = self._expand(op, value, depth + 1) if depth < _MAX_DEPTH else None
            if form is None or len(form.terms) > _MAX_TERMS:
                form = Expression(op, value.type, frozenset({(value, 1)}), op == "mul")
            self._known[op, value] = form
        return form

    def joined(self, op: str, left: Value, right: Value, depth: int = 0) -> Expression:
        first, second = self.of(op, left, depth), self.of(op, right, depth)
        if op in _EXTREMES:
            return first._replace(terms=first.terms | second.terms)
        if op == "add":
            return _sum(left.type, ((first, 1), (second, 1)))
        powers = dict(first.terms)
        for term, power in second.terms:
            powers[term] = powers.get(term, 0) + power
        return Expression(
            op, left.type, frozenset(powers.items()), first.constant * second.constant % (1 << left.type.bits)
        )

    def _expand(self, op: str, value: Value, depth: int) -> Expression | None:
        if isinstance(value, ConstInt) and op not in _EXTREMES:
            return Expression(op, value.type, frozenset(), value.value)
        if (join := as_join(value)) and join.op == op:
            return self.joined(*join, depth)
        if op != "add" or value.op not in ("sub", "mul", "shl"):
            return None
        assert isinstance(value, Instruction)
        left, right = value.operands
        if value.op == "sub":
            return _sum(value.type, ((self.of(op, left, depth), 1), (self.of(op, right, depth), -1)))
        if not isinstance(right, ConstInt) or (value.op == "shl" and right.value >= value.type.bits):
            return None
        return _sum(value.type, [(self.of(op, left, depth), right.value if value.op == "mul" else 1 << right.value)])


def _sum(type: Type, scaled: Iterable[tuple[Expression, int]]) -> Expression:
    factors: dict[Value, int] = {}
    constant, modulus = 0, 1 << type.bits
    for form, scale in scaled:
        constant += scale * form.constant
        for term, factor in form.terms:
            factors[term] = (factors.get(term, 0) + scale * factor) % modulus
    return Expression("add", type, frozenset(each for each in factors.items() if each[1]), constant % modulus)
