"""Finds the trees of one associative operation, whose terms may be joined in any order."""

from collections import Counter
from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.operations import FAST, NO_FLAGS, REDUCTIONS, swapped_predicate
from lanewise.ir.types import I1, FloatType
from lanewise.ir.values import ConstFloat, Value, const_int
from lanewise.vector.elements import is_element
from lanewise.vector.reductions import IDEMPOTENT

_EXTREMES = {"slt": "smin", "sle": "smin", "sgt": "smax", "sge": "smax", "ult": "umin", "ule": "umin"}
_EXTREMES |= {"ugt": "umax", "uge": "umax"}
_SUBTRACTIONS = {"sub": "add", "fsub": "fadd"}


class Link(NamedTuple):
    """One step of a tree: `left op right`, or `left - right`."""

    op: str
    left: Value
    right: Value
    flags: frozenset[str] = NO_FLAGS
    subtracts: bool = False
    lazy: bool = False  # a logical and or or, which hides a poison `right`


class Tree(NamedTuple):
    op: str
    root: Instruction
    terms: dict[Value, int]  # how often each is joined; negative if it is subtracted
    flags: frozenset[str]
    lazy: bool
    weighted: bool = False  # terms with different factors share a vector


def link(value: Value) -> Link | None:
    if not isinstance(value, Instruction) or not is_element(value.type):
        return None
    op = _SUBTRACTIONS.get(value.op, value.op)
    if op in REDUCTIONS:
        if op in ("fadd", "fmul") and "reassoc" not in value.flags:
            return None
        return Link(op, value.operands[0], value.operands[1], value.flags & FAST, op != value.op)
    return _select_link(value) if op == "select" else None


def _select_link(select: Instruction) -> Link | None:
    test, then, otherwise = select.operands
    if otherwise is const_int(I1, 0):
        return Link("and", test, then, lazy=True)
    if then is const_int(I1, 1):
        return Link("or", test, otherwise, lazy=True)
    predicate = picks_by(select)
    if predicate is None or (predicate not in _EXTREMES and "s" + predicate[1:] not in _EXTREMES):
        return None
    assert isinstance(test, Instruction)
    if test.op == "icmp":
        return Link(_EXTREMES[predicate], then, otherwise)
    if "nnan" in test.flags and "nsz" in select.flags:
        return Link("minnum" if predicate[1] == "l" else "maxnum", then, otherwise, frozenset({"nnan", "nsz"}))
    return None


def picks_by(select: Instruction) -> str | None:
    """The predicate p for which `select` is `a p b ? a : b`."""
    test, then, otherwise = select.operands
    if not isinstance(test, Instruction) or not test.predicate:
        return None
    if test.operands == [then, otherwise]:
        return test.predicate
    return swapped_predicate(test.predicate) if test.operands == [otherwise, then] else None


def _only_user(value: Instruction) -> Instruction | None:
    """The one instruction that reads `value`, not counting a compare of the two values that it picks between."""
    users = list(value.users)
    if len(users) == 2:
        for pick, test in users, users[::-1]:
            step = link(pick) if test.predicate else None
            if step and step.op in IDEMPOTENT and {step.left, step.right} == set(test.operands):
                return pick
    return users[0] if value.has_one_use else None


def _continues(value: Value, op: str, user: Instruction) -> Link | None:
    """`value` as an inner step of the tree of `op` that `user` belongs to."""
    found = link(value)
    if found and isinstance(value, Instruction) and value.block is user.block and _only_user(value) is user:
        if found.op == op or (op == "add" and found.op == "or" and "disjoint" in value.flags):
            return found
    return None


def is_root(value: Instruction) -> bool:
    if not link(value):
        return False
    user = _only_user(value)
    outer = link(user) if user else None
    return not (user and outer and value in (outer.left, outer.right) and _continues(value, outer.op, user))


def tree_at(root: Value) -> Tree | None:
    """None if `root` is no such operation, or if the order of its terms may show in the result."""
    top = link(root)
    if top is None or not isinstance(root, Instruction):
        return None
    terms: Counter[Value] = Counter()
    flags, lazy = top.flags, False
    stack: list[tuple[Value, Link | None, int]] = [(root, top, 1)]
    while stack:
        value, step, sign = stack.pop()
        if step is None:
            terms[value] += sign
            continue
        assert isinstance(value, Instruction)
        flags, lazy = flags & step.flags, lazy or step.lazy
        for operand, factor in (step.right, -sign if step.subtracts else sign), (step.left, sign):
            stack.append((operand, _continues(operand, top.op, value), factor))
    if top.op in ("minnum", "maxnum") and "nsz" not in flags and not all(map(_lacks_negative_zero, terms)):
        return None
    if isinstance(root.type, FloatType) and 0 in terms.values():  # x - x is not 0 for every x
        return None
    counts = {
        term: 1 if top.op in IDEMPOTENT else count % 2 if top.op == "xor" else count for term, count in terms.items()
    }
    return Tree(top.op, root, {term: count for term, count in counts.items() if count}, flags, lazy)


def _lacks_negative_zero(value: Value) -> bool:
    if isinstance(value, ConstFloat):
        return value.bits != 1 << value.type.bits - 1
    if not isinstance(value, Instruction) or "nsz" in value.flags:
        return False
    return value.op in ("fabs", "sitofp", "uitofp") or (value.op == "fmul" and value.operands[0] is value.operands[1])
