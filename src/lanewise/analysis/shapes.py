"""How alike two values are, looking ahead through their operands.

Each value gets numbers that stand for its expression to several depths, so a comparison takes constant time.
"""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from lanewise.analysis.evolution.addresses import Addresses
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS, swapped_predicate
from lanewise.ir.values import Constant, ConstInt, Value

_NOWHERE = (1 << 30, 0)


class Shape(NamedTuple):
    kind: int  # the operation and its types
    shallow: int  # and its operands' kinds
    deep: int  # and theirs
    whole: int  # all the way down to the objects that it loads from
    exact: int  # with constants, and the distances between its loads: equal for shifted copies of one formula
    anchor: tuple[int, int]  # the stream and the offset of its first load
    size: int  # its operations, as a tree, up to a limit


class Shapes:
    def __init__(self, addresses: Addresses) -> None:
        self.addresses = addresses
        self._numbers: dict[Hashable, int] = {}
        self._shapes: dict[Value, Shape] = {}

    def of(self, value: Value) -> Shape:
        shapes = self._shapes
        if value in shapes:
            return shapes[value]
        stack = [value]
        while stack:
            top = stack[-1]
            if _is_formula(top):
                assert isinstance(top, Instruction)
                waiting = [each for each in top.operands if each not in shapes and _precedes(each, top)]
                if waiting:
                    stack += waiting
                    continue
                shapes[top] = self._formula(top)
            else:
                shapes[top] = self._leaf(top)
            stack.pop()
        return shapes[value]

    def in_memory_order(self, values: Iterable[Value]) -> list[Value]:
        return sorted(values, key=lambda value: (self.of(value).anchor, getattr(value, "order", 0)))

    def likeness(self, first: Value, second: Value) -> int:
        """How well `second` would do in the lane after `first`."""
        if first is second:
            return 9
        one, other = self.of(first), self.of(second)
        score = 0
        if one.kind == other.kind:
            score = 3 + (one.shallow == other.shallow) + (one.deep == other.deep)
            score += (one.whole == other.whole) + (one.exact == other.exact)
        if one.anchor[0] == other.anchor[0] != _NOWHERE[0]:
            score += 2 + 2 * (abs(other.anchor[1] - one.anchor[1]) == max(first.type.bits // 8, 1))
        return score

    def step(self, first: Value, second: Value) -> int | None:
        """The bytes between the first loads of two values."""
        one, other = self.of(first).anchor, self.of(second).anchor
        return other[1] - one[1] if one[0] == other[0] != _NOWHERE[0] else None

    def _number(self, *key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _leaf(self, value: Value) -> Shape:
        if isinstance(value, Constant):
            kind = self._number("constant")
            return Shape(kind, kind, kind, kind, self._number(value), _NOWHERE, 0)
        kind = whole = self._number(value.op, value.type)
        anchor = _NOWHERE
        if isinstance(value, Instruction) and value.op == "load":
            address = self.addresses.of(value.pointer)
            whole, anchor = self._number(kind, address.base), (self._number(address.stream), address.offset)
        elif isinstance(value, Instruction) and value.op == "extractelement":
            source, lane = value.operands
            if isinstance(lane, ConstInt):
                anchor = self._number("lanes", source), lane.value * max(value.type.bits // 8, 1)
        return Shape(kind, kind, kind, whole, whole, anchor, int(value.op == "load"))

    def _formula(self, it: Instruction) -> Shape:
        operands = [self._shapes[each] if _precedes(each, it) else self._leaf(each) for each in it.operands]
        anchor = min(each.anchor for each in operands)
        exact = [(each.exact, each.anchor[1] - anchor[1] if each.anchor is not _NOWHERE else 0) for each in operands]
        op = "add" if it.op == "or" and "disjoint" in it.flags else it.op
        predicate = min(it.predicate, swapped_predicate(it.predicate)) if it.predicate else ""
        if op == "select" and isinstance(test := it.operands[0], Instruction) and test.predicate:
            if set(test.operands) == set(it.operands[1:]):  # a minimum is unlike a maximum
                op += test.predicate if test.operands[0] is it.operands[1] else swapped_predicate(test.predicate)
        kind = self._number(op, it.type, it.operands[0].type, predicate)
        commutes = OPERATIONS[it.op].commutative or bool(predicate)
        columns = [*zip(*(each[:4] for each in operands))]
        columns = [columns[0], columns[1], columns[3], tuple(exact)]
        if commutes:
            columns = [each if each[0] <= each[1] else (each[1], each[0], *each[2:]) for each in columns]
        shallow, deep, whole, same = (self._number(kind, depth, each) for depth, each in enumerate(columns))
        if predicate:
            same = self._number(same, it.predicate)
        return Shape(kind, shallow, deep, whole, same, anchor, min(1 + sum(each.size for each in operands), 64))


def _is_formula(value: Value) -> bool:
    return value.op in OPERATIONS and OPERATIONS[value.op].lanewise


def _precedes(operand: Value, user: Instruction) -> bool:
    """Unreachable code may use a value before it is defined."""
    return not isinstance(operand, Instruction) or operand.block is not user.block or operand.order < user.order
