"""Expressions as text, such as "(lshr (add a b) 1)": to find in scalar code, and to emit as vectors.

A term is a variable, an integer, or an operation or a predicate with its operands. Operands after those that are
written are ignored, as is the flag of `abs`.

Only in a pattern:  `lshr|ashr`    either operation
                    `(sum a b 1)`  those terms and that constant, added in any order and grouping
Only in emission:   `zext`, `sext` double the width, and `trunc` halves it; `trunc.i8` names it
                    `even`, `odd`  every other lane
"""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS, swapped_predicate
from lanewise.ir.types import I1
from lanewise.ir.values import ConstInt, Value, const_int, splat
from lanewise.vector.sums import flatten

Bindings = dict[str, Value]


class Apply(NamedTuple):
    ops: tuple[str, ...]
    operands: tuple[Term, ...]


Term = Apply | str | int


@cache
def parse(text: str) -> Apply:
    """
    >>> parse("(lshr|ashr a 1)")
    Apply(ops=('lshr', 'ashr'), operands=('a', 1))
    """
    stack: list[list[Term]] = [[]]
    for token in re.findall(r"[()]|[^()\s]+", text):
        if token == "(":
            stack.append([])
        elif token == ")":
            head, *operands = stack.pop()
            stack[-1].append(Apply(tuple(str(head).split("|")), tuple(operands)))
        else:
            stack[-1].append(token if token[0].isalpha() else int(token))
    ((whole,),) = stack
    assert isinstance(whole, Apply)
    return whole


def roots(text: str) -> tuple[str, ...]:
    """The operations in which a value that matches may end."""
    ops = parse(text).ops
    if ops == ("sum",):
        return "add", "sub", "or"
    return ops if ops[0] in OPERATIONS else ("icmp", "fcmp")


def match(pattern: Term, value: Value, bound: Bindings) -> bool:
    """Whether `value` has that form. The variables are added to `bound`."""
    if isinstance(pattern, str):
        return bound.setdefault(pattern, value) is value
    if isinstance(pattern, int):
        return isinstance(value, ConstInt) and value.signed == pattern
    if not isinstance(value, Instruction):
        return False
    if pattern.ops == ("sum",):
        return _match_sum(pattern, value, bound)
    operands = value.operands
    if value.predicate and swapped_predicate(value.predicate) in pattern.ops and value.predicate not in pattern.ops:
        operands = operands[::-1]
    elif (value.predicate or value.op) not in pattern.ops:
        return False
    return all(match(term, operand, bound) for term, operand in zip(pattern.operands, operands))


def operand(text: str, value: Value) -> Value:
    """The `a` of a value that is known to match."""
    bound: Bindings = {}
    match(parse(text), value, bound)
    return bound["a"]


def _match_sum(pattern: Apply, value: Instruction, bound: Bindings) -> bool:
    terms, constant = flatten(value, value.parent)
    wanted = [each for each in pattern.operands if not isinstance(each, int)]
    if len(terms) != len(wanted) or constant != sum(each for each in pattern.operands if isinstance(each, int)):
        return False
    return all(factor == 1 and match(each, term, bound) for each, (term, factor) in zip(wanted, terms))


def emit(builder: Builder, expression: Apply, bound: Bindings) -> Value:
    """A term that is written twice is made once. A constant has the type of the operand before it."""
    made: dict[Term, Value] = {name: value for name, value in bound.items()}

    def value_of(term: Term) -> Value:
        if term not in made:
            assert isinstance(term, Apply), f"{term} is not bound"
            operands: list[Value] = []
            for each in term.operands:
                if isinstance(each, int):
                    operands.append(splat(operands[-1].type, const_int(operands[-1].type.scalar, each)))
                else:
                    operands.append(value_of(each))
            made[term] = _apply(builder, term.ops[0], operands)
        return made[term]

    return value_of(expression)


def _apply(builder: Builder, op: str, operands: list[Value]) -> Value:
    first, (name, _, width) = operands[0], op.partition(".i")
    if name in ("zext", "sext", "trunc"):
        bits = int(width) if width else first.type.scalar.bits // 2 if name == "trunc" else first.type.scalar.bits * 2
        return builder.cast(name, first, types.shaped_like(first.type, types.integer(bits)))
    if op in ("even", "odd"):
        return builder.shuffle(first, None, range(op == "odd", first.type.count, 2))
    if op == "select":
        return builder.select(first, operands[1], operands[2])
    if op not in OPERATIONS:
        return builder.compare(op, first, operands[1])
    never_poison = [const_int(I1, 0)] * len(OPERATIONS[op].scalar_operands)
    return builder.operation(op, *operands, *never_poison)
