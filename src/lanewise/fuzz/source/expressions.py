"""The grammar of values, conditions and indices. A new kind is one more rule.

A rule need only be well defined for a fair part of the inputs: the checked run drops the others.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from lanewise.fuzz.source.drawing import Rules, Scope
from lanewise.fuzz.source.model import F64, I32, I64, U32, Array, Node, Type, apply, cast, constant, test

VALUES = Rules[Callable[[Scope, Type], Node | None]]()
CONDITIONS = Rules[Callable[[Scope], Node | None]]()
INDICES = Rules[Callable[[Scope, Node], Node | None]]()  # from a counter
ORDERS = ("<", "<=", ">", ">=")


def value(scope: Scope, type: Type) -> Node:
    if scope.depth <= 0 or scope.chance(0.15):
        return leaf(scope, type)
    return VALUES.draw(scope.below(), type)


def leaf(scope: Scope, type: Type) -> Node:
    if scope.values and scope.chance(0.4):
        return convert(scope, scope.pick(scope.values[-3:]), type)
    if scope.chance(0.1):
        return cast(integer(scope), type)
    return convert(scope, datum(scope), type)


def datum(scope: Scope) -> Node:
    return element(scope, scope.pick(scope.draft.outputs if scope.chance(0.06) else scope.draft.inputs))


def integer(scope: Scope) -> Node:
    """A counter, a shape or another scalar, perhaps scaled."""
    base = scope.pick([*scope.counters, *scope.counters, scope.scalar("m"), scope.scalar(scope.pick("mnpd"))])
    return apply("*", scope.number(2, 3, 8, 16, 32), base) if scope.chance(0.3) else base


def literal(scope: Scope, type: Type) -> Node:
    if type.is_float:
        return constant(type, scope.pick((0, 1, 2, 3, -1, 0.5, 0.1, -0.25, 1.5, 7, 255, 1e10)))
    large = (0x7F, 0xFF, -1, 1 << type.bits - 1, 0x2C1B3C6D, 0x9E3779B97F4A7C15)
    return constant(type, scope.pick(large if scope.chance(0.25) else (0, 1, 2, 3, 4, 5, 7, 12)))


def operand(scope: Scope, type: Type) -> Node:
    return literal(scope, type) if scope.chance(0.3) else value(scope, type)


def convert(scope: Scope, node: Node, type: Type) -> Node:
    """A float that does not fit has a result in Numba, and none in C."""
    if not node.type.is_float or type.is_float or (scope.draft.is_numba and scope.chance(0.6)):
        return cast(node, type)
    fits = test("and", test(">=", node, constant(node.type, 0)), test("<", node, constant(node.type, 127)))
    return apply("select", fits, cast(node, type), literal(scope, type))


def small(scope: Scope) -> Node:
    """A number from the data that can be an index or a count."""
    index = scope.draft.index
    return apply("&", convert(scope, datum(scope), index), scope.number(1, 3, 7, 15))


def element(scope: Scope, array: Array) -> Node:
    """An array is mostly walked in one way."""
    draft = scope.draft
    if array.columns:
        columns = [scope.number(*range(draft.width))] + [scope.column] * 12 * bool(scope.column)
        column, counters = scope.pick(columns), [scope.row or scope.inner]
    else:
        column, counters = None, [scope.row, scope.row, scope.column or scope.inner]
    if scope.inner and draft.habit((array, scope.inner.name), lambda: scope.chance(0.6)):
        counters = [scope.inner]
    counter = draft.habit((array, *counters), lambda: scope.pick(counters)) or scope.pick(
        scope.counters or [scope.number(0, 1, 2)]
    )
    rule = draft.habit(array, lambda: INDICES.choose(scope)) if scope.chance(0.9) else INDICES.choose(scope)
    row = rule(replace(scope, column=None) if column else scope, counter) or counter
    return Node("load", (row, column) if column else (row,), array.type, array.name)


def condition(scope: Scope) -> Node:
    return CONDITIONS.draw(scope.uniform() if scope.inner and scope.chance(0.4) else scope)


@VALUES.add(10, share=1)
def arithmetic(scope: Scope, type: Type) -> Node:
    return apply(scope.pick("++-**"), value(scope, type), operand(scope, type))


@VALUES.add(2)
def without_overflow(scope: Scope, type: Type) -> Node:
    return apply(scope.pick(("exact+", "exact-", "exact*")), leaf(scope, type), operand(scope.leaves(), type))


@VALUES.add(4)
def bitwise(scope: Scope, type: Type) -> Node | None:
    return None if type.is_float else apply(scope.pick("&|^^"), value(scope, type), operand(scope, type))


@VALUES.add(4)
def shift(scope: Scope, type: Type) -> Node | None:
    return None if type.is_float else apply(scope.pick(("<<", ">>")), value(scope, type), _amount(scope, type))


@VALUES.add(3, share=0.3)
def rotation(scope: Scope, type: Type) -> Node | None:
    if type.kind != "u":
        return None
    word, amount = leaf(scope, type), _amount(scope, type)
    rest = apply("-", constant(type, type.bits), amount)
    rest = rest if scope.draft.is_numba else apply("&", rest, constant(type, type.bits - 1))
    return apply("|", apply("<<", word, amount), apply(">>", word, rest))


def _amount(scope: Scope, type: Type) -> Node:
    if scope.chance(0.4):
        return constant(type, scope.pick(range(1, type.bits)))
    amount = cast(integer(scope), type) if scope.chance(0.6) else leaf(scope, type)
    return amount if scope.draft.is_numba and scope.chance(0.6) else apply("&", amount, constant(type, type.bits - 1))


@VALUES.add(3)
def division(scope: Scope, type: Type) -> Node:
    op, dividend = "/" if type.is_float else scope.pick(("//", "%")), value(scope, type)
    if scope.chance(0.25):
        return apply(op, dividend, constant(type, scope.pick((2, 3, 7, 10, 16))))
    divisor = leaf(scope, type)
    if scope.chance(0.5 if type.is_float or scope.draft.is_numba else 0):
        return apply(op, dividend, divisor)
    is_safe = test(scope.pick(("!=", "!=", ">")), divisor, constant(type, 0))
    return apply("select", is_safe, apply(op, dividend, divisor), operand(scope.leaves(), type))


@VALUES.add(4, share=0.3)
def power(scope: Scope, type: Type) -> Node | None:
    if not scope.draft.is_numba or not type.is_float:
        return None
    whole = cast(integer(scope), type)
    fraction = apply("/", constant(type, scope.pick((1, 1, 2, -1))), whole)
    exponent = scope.pick((whole, fraction, fraction, literal(scope, type), leaf(scope, type), integer(scope)))
    return cast(Node("**", (value(scope, type), exponent), type if exponent.type == type else F64), type)


@VALUES.add(3)
def extreme(scope: Scope, type: Type) -> Node:
    return apply(scope.pick(("min", "max")), value(scope.leaves(), type), operand(scope.leaves(), type))


@VALUES.add(3)
def unary(scope: Scope, type: Type) -> Node:
    if type.is_float:
        return apply(scope.pick(("negate", "fabs", "sqrt", "sqrt", "floor")), value(scope, type))
    return apply(scope.pick(("negate", "abs", "abs")), apply("-", leaf(scope, type), leaf(scope, type)))


@VALUES.add(3)
def choice(scope: Scope, type: Type) -> Node:
    return apply("select", condition(scope), value(scope, type), operand(scope, type))


@VALUES.add(3)
def other_type(scope: Scope, type: Type) -> Node:
    other = scope.pick([*scope.draft.types, I32, U32, I64, F64])
    inner = arithmetic(scope, other)
    return convert(scope, inner if scope.draft.is_numba or not other.is_float else leaf(scope, other), type)


@CONDITIONS.add(6, share=1)
def threshold(scope: Scope) -> Node:
    left = scope.pick(scope.values) if scope.values and scope.chance(0.4) else datum(scope)
    return test(scope.pick((*ORDERS, "!=", "==")), left, constant(left.type, scope.pick((0, 0, 1, 2, 5))))


@CONDITIONS.add(4)
def comparison(scope: Scope) -> Node:
    type = scope.pick(scope.draft.types)
    return test(scope.pick((*ORDERS, "!=", "==")), value(scope.below(), type), leaf(scope, type))


@CONDITIONS.add(2)
def position(scope: Scope) -> Node:
    left = integer(scope)
    if scope.chance(0.4):
        return test("==", apply("&", left, scope.number(1, 3)), scope.number(0, 1))
    return test(scope.pick((*ORDERS, "!=", "==")), left, scope.pick((scope.scalar("p"), integer(scope))))


@CONDITIONS.add(2)
def both_or_either(scope: Scope) -> Node:
    return test(scope.pick(("and", "or")), threshold(scope), condition(scope.leaves()))


@INDICES.add(16, share=1)
def plain(scope: Scope, counter: Node) -> Node:
    return counter


@INDICES.add(5)
def neighbour(scope: Scope, counter: Node) -> Node:
    op = "exact-" if scope.draft.index.kind == "i" and scope.chance(0.3) else "exact+"
    return apply(op, counter, scope.number(1, 1, 2, 3, 4, 8))


@INDICES.add(30)
def window(scope: Scope, counter: Node) -> Node | None:
    others = [each for each in scope.counters if each != counter]
    return apply("exact+", counter, others[0]) if others else None


@INDICES.add(2)
def displaced(scope: Scope, counter: Node) -> Node:
    return apply("exact+", counter, scope.scalar("d"))


@INDICES.add(3)
def strided(scope: Scope, counter: Node) -> Node:
    return apply("exact*", counter, scope.scalar("s") if scope.chance(0.6) else scope.number(2, 3))


@INDICES.add(2)
def mirrored(scope: Scope, counter: Node) -> Node | None:
    if scope.draft.is_numba and scope.chance(0.5):
        return apply("exact-", scope.number(-1), counter)
    last = apply("exact-", scope.scalar("n"), scope.number(1))
    return apply("exact-", last, counter) if counter == scope.row else None


@INDICES.add(2, share=0.3)
def looked_up(scope: Scope, counter: Node) -> Node:
    array = scope.pick(scope.draft.inputs)
    found = Node("load", (counter, scope.number(0))[: 1 + bool(array.columns)], array.type, array.name)
    return apply("&", convert(scope, found, scope.draft.index), scope.number(3, 15, 63))


@INDICES.add(1, share=0.3)
def halved(scope: Scope, counter: Node) -> Node:
    return apply(scope.pick((">>", "^", "&")), counter, scope.number(1, 1, 3))
