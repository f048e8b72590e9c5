"""Loop nests whose iterations could be lanes: rows and columns, branches, sums, chains and shared cells."""

from collections.abc import Callable
from typing import NamedTuple

from lanewise.fuzz.ir.expressions import apply_safely, arity, draw_op, draw_predicate
from lanewise.fuzz.ir.writer import INTEGERS, Writer
from lanewise.ir.function import Block, replace_uses
from lanewise.ir.types import I32, I64, FloatType, IntType, Type
from lanewise.ir.values import Value, const_int

Index = Callable[[], Value]


class Variable(NamedTuple):
    """One with an `op` is only ever joined with other values. Any other is read and assigned freely."""

    value: Value
    op: str = ""


class Nest:
    def __init__(self, write: Writer) -> None:
        self.write, self.counter_type = write, write.pick((I64, I64, I32))
        self.counters: list[Value] = []  # the outermost first
        self.variables: list[Variable] = []
        self.row = self._plus(self._masked(write.number, 7), write.pick((0, 1, 4)))  # a stride known only at run time
        self.indices = [self._draw_index(writes=pointer in (0, 3)) for pointer in range(4)]

    def function(self) -> list[Value]:
        """Returns what the variables hold at the end."""
        write = self.write
        for _ in range(write.pick((0, 0, 1, 1, 2))):
            type = write.pick((write.main, write.main, I32))
            ops = ("fadd", "fadd", "fmul", "") if isinstance(type, FloatType) else ("add", "add", "xor", "smax", "")
            self.variables.append(Variable(write.constant(type), write.pick(ops)))
        trips = self._plus(self._times(write.resize(write.trips, self.counter_type, True), 2), write.pick((0, 3)))
        self._loop(self._number(write.pick((4, 8, 19))) if write.chance(0.1) else trips)
        return [each.value for each in self.variables]

    def _number(self, value: int) -> Value:
        return const_int(self.counter_type, value)

    def _arithmetic(self, op: str, left: Value, right: int | Value) -> Value:
        right = self._number(right) if isinstance(right, int) else right
        return self.write.operation(op, left, right, flags=frozenset() if self.write.is_odd() else frozenset({"nsw"}))

    def _plus(self, left: Value, right: int | Value) -> Value:
        return self._arithmetic("add", left, right) if right != 0 else left

    def _times(self, left: Value, right: int | Value) -> Value:
        return self._arithmetic("mul", left, right) if right != 1 else left

    def _masked(self, value: Value, mask: int) -> Value:
        return self.write.operation("and", self.write.convert(value, self.counter_type, True), self._number(mask))

    def _draw_index(self, writes: bool) -> Index:
        """How one pointer is indexed. Each use adds a small constant."""
        write, counters = self.write, self.counters
        stride = write.pick((1, 1, 1, 2, 3, 4, 4, 8, -1))
        pitch = self.row if write.chance(0.35) else self._number(write.pick((3, 4, 8, 40)))

        def inner() -> int | Value:
            return counters[-1] if counters[1:] else 0

        def offset(limit: int) -> int:
            return write.random.randrange(-1, 5) if write.is_odd() else write.random.randrange(abs(limit))

        def records() -> Value:
            return self._plus(self._times(counters[0], stride), offset(stride if writes else stride + 2))

        def rows() -> Value:
            return self._plus(self._plus(self._times(counters[0], pitch), inner()), offset(1))

        def columns() -> Value:
            return self._plus(self._times(counters[-1], pitch), counters[0]) if counters[1:] else counters[0]

        def shared() -> Value:
            return self._plus(self._number(offset(3)), inner())

        def looked_up() -> Value:
            return self._masked(write.read(2, counters[0]), 7)

        def cursor() -> Value:
            """A position that is kept in memory, which the loop may change."""
            position = self._masked(write.read(source, offset(2)), 7)
            return self._plus(position, counters[0]) if stride == 2 else position

        source = write.pick((0, 2, 3, 3))
        return write.pick((*[records] * 6, *[rows] * 3, columns, columns, shared, shared, looked_up, cursor))

    def _index(self, pointer: int) -> Value:
        return (self._draw_index(writes=False) if self.write.is_odd() else self.indices[pointer])()

    def _value(self, type: Type, depth: int) -> Value:
        write = self.write
        if depth <= 0:
            return self._leaf(type)
        if write.chance(0.15):
            return write.select(self._condition(), self._value(type, depth - 1), self._leaf(type))
        if write.chance(0.2):
            return write.convert(self._value(write.pick(INTEGERS), depth), type, write.chance(0.5))
        op = draw_op(write, type)
        operands = [self._value(type, depth - 1 - write.random.randint(0, at)) for at in range(arity(op))]
        return apply_safely(write, op, operands)

    def _leaf(self, type: Type) -> Value:
        write = self.write
        if write.chance(0.15):
            return write.constant(type)
        if write.chance(0.35):
            value = write.pick([*self.counters, self.row, *(each.value for each in self.variables * 3 if not each.op)])
        else:
            pointer = write.pick((1, 1, 1, 1, 2, 2, 2, 0, 3))
            value = write.read(pointer, self._index(pointer))
        return write.convert(value, type, write.chance(0.5))

    def _condition(self) -> Value:
        write = self.write
        if write.chance(0.25):  # the same in all iterations of the outer loop
            same = write.pick([self.row, *self.counters[1:]])
            return write.test("ne", self._masked(same, write.pick((1, 2))), self._number(0))
        return write.test(draw_predicate(write, write.main), self._value(write.main, 0), self._leaf(write.main))

    def _statements(self, depth: int) -> None:
        write, count = self.write, len(self.variables)
        kinds = [self._store, self._store, self._assign, self._assign, self._declare]
        kinds += [lambda: self._branch(depth - 1), lambda: self._inner_loop(depth - 1)] * (depth > 0)
        for _ in range(write.pick((1, 1, 2, 3))):
            write.pick(kinds)()
        for each in self.variables[count:]:
            self._store(each.value)
        del self.variables[count:]

    def _store(self, value: Value | None = None) -> None:
        write, pointer = self.write, self.write.pick((0, 0, 3))
        value, index = value or self._value(write.main, write.pick((1, 2))), self._index(pointer)
        if write.chance(0.3):
            op = "fadd" if isinstance(write.main, FloatType) else "add"
            value = write.apply(op, write.read(pointer, index), write.convert(value, write.main, True))
        write.write(pointer, index, value)

    def _declare(self) -> None:
        self.variables.append(Variable(self._value(self.write.main, 1)))

    def _assign(self) -> None:
        if not self.variables:
            return self._declare()
        at = self.write.random.randrange(len(self.variables))
        old, op = self.variables[at]
        new = self._value(old.type, self.write.pick((0, 1, 2)))
        if op or self.write.chance(0.7):
            step = op or ("add" if isinstance(old.type, IntType) else "fadd")
            new = self.write.apply(step.replace("add", "sub") if self.write.chance(0.2) else step, old, new)
        self.variables[at] = Variable(new, op)

    def _meet(self, ways: list[tuple[list[Variable], Block]]) -> None:
        """Give each variable the value that it has at the end of the block that control came from."""
        for at, first in enumerate(ways[0][0]):
            incoming = [(variables[at].value, block) for variables, block in ways]
            differs = any(value is not first.value for value, _ in incoming)
            self.variables[at] = first._replace(value=self.write.phi(*incoming)) if differs else first

    def _branch(self, depth: int) -> None:
        write, condition, before = self.write, self._condition(), list(self.variables)
        arms, join = [write.function.add_block() for _ in range(write.pick((1, 1, 2)))], write.function.add_block()
        head = write.jump(*[*arms, join][:2], on=[condition])
        ways = [(before, head)] if len(arms) == 1 else []
        for write.block in arms:
            self.variables = list(before)
            self._statements(depth)
            ways.append((list(self.variables), write.jump(join)))
        write.block = join
        self._meet(ways)

    def _inner_loop(self, depth: int) -> None:
        write = self.write
        if write.chance(0.7):
            self._declare()
        varying = self.counters[-1] if write.chance(0.5) else write.read(2, self.counters[0])
        self._loop(write.pick((self.row, self.row, self._number(3), self._masked(varying, 3))), depth)

    def _loop(self, trips: Value, depth: int = 2) -> None:
        """Counts up or down, by one or more. An inner loop may end early."""
        write, is_inner = self.write, bool(self.counters)
        step, first = write.pick((1, 1, 1, 1, 1, 2, 3, -1)), write.pick((0, 0, 0, 1))
        body, done = write.function.add_block(), write.function.add_block()
        start, end = (self._number(first), trips) if step > 0 else (self._plus(trips, -1), self._number(first - 1))
        head = write.jump(body, done, on=[write.compare("sgt", trips, self._number(first))])
        ways_out, write.block = [(list(self.variables), head)], body
        counter = write.phi((start, head))
        phis = [write.phi((each.value, head)) for each in self.variables]
        self.variables = [each._replace(value=phi) for each, phi in zip(self.variables, phis)]
        self.counters.append(counter)
        if is_inner and write.chance(0.2):
            stops, going_on = self._condition(), write.function.add_block()
            ways_out.append((list(self.variables), write.jump(done, going_on, on=[stops])))
            write.block = going_on
        self._statements(depth)
        if self.variables:
            self._assign()
        self.counters.pop()
        following = self._plus(counter, step)
        predicates = ("sgt", "ne") if step < 0 else ("slt", "ult", "ne")[: 3 if step == 1 else 2]
        latch = write.jump(body, done, on=[write.compare(write.pick(predicates), following, end)])
        for phi, value in zip((counter, *phis), (following, *(each.value for each in self.variables))):
            phi.rewire([*phi.operands, value], [head, latch])
        write.block = done
        self._meet([*ways_out, (list(self.variables), latch)])
        for phi in phis:
            if phi.operands[1] is phi:  # the loop leaves this variable alone
                replace_uses(phi, phi.operands[0])
                phi.erase()
