"""Expressions that are written once for each lane, nearly alike."""

from lanewise.fuzz.ir import idioms
from lanewise.fuzz.ir.idioms import Expression
from lanewise.fuzz.ir.writer import FLOATS, INTEGERS, Writer
from lanewise.ir.operations import OPERATIONS, swapped_predicate
from lanewise.ir.types import I1, I32, FloatType, Type
from lanewise.ir.values import Value, const_int, splat, uniform_int

_INTEGER_OPS = (
    *("add", "sub", "mul") * 6,
    *("and", "or", "xor", "shl", "lshr", "ashr") * 2,
    *("smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"),
    *("udiv", "sdiv", "urem", "srem", "abs", "fshl", "fshr", "ctpop", "ctlz", "freeze"),
)
_EXACT_FLOAT_OPS = (*("fadd", "fsub", "fmul") * 5, "fmuladd", "fmuladd", "fneg", "fabs", "minnum", "maxnum")
_FLOAT_OPS = (*_EXACT_FLOAT_OPS, "fdiv", "fdiv", "sqrt", "copysign", "floor", "rint", "fma", "minimum", "maximum")
_ALTERNATES = {"add": "sub", "sub": "add", "fadd": "fsub", "fsub": "fadd", "mul": "shl", "shl": "mul", "or": "add"}
_ARITY = dict.fromkeys(("abs", "ctpop", "ctlz", "freeze", "fneg", "fabs", "sqrt", "floor", "rint"), 1)
_ARITY |= {"fmuladd": 3, "fma": 3}
_INTEGER_PREDICATES = ("eq", "ne", "slt", "sgt", "sle", "sge", "ult", "ugt", "ule", "uge")
_FLOAT_PREDICATES = ("olt", "ogt", "olt", "ogt", "ole", "oge", "oeq", "une", "ult", "uge", "one", "uno")


def draw_op(write: Writer, type: Type) -> str:
    if isinstance(type.scalar, FloatType):
        return write.pick(_EXACT_FLOAT_OPS if write.exact else _FLOAT_OPS)
    return write.pick(_INTEGER_OPS)


def draw_predicate(write: Writer, type: Type) -> str:
    return write.pick(_FLOAT_PREDICATES if isinstance(type.scalar, FloatType) else _INTEGER_PREDICATES)


def arity(op: str) -> int:
    return _ARITY.get(op, 2)


def apply_safely(write: Writer, op: str, operands: list[Value]) -> Value:
    """`op` on scalars or vectors, with a shift amount or a divisor brought into range first."""
    type = operands[0].type

    def bounded(how: str, value: Value, bound: int) -> Value:
        if known := uniform_int(value):
            return splat(type, const_int(type.scalar, known.value & bound if how == "and" else known.value | bound))
        return write.operation(how, value, splat(type, const_int(type.scalar, bound)))

    if op in ("shl", "lshr", "ashr"):
        operands = [operands[0], bounded("and", operands[1], type.scalar.bits - 1)]
    elif not OPERATIONS[op].speculatable:
        operands = [operands[0], bounded("or", bounded("and", operands[1], 126), 1)]
    elif op in ("abs", "ctlz"):
        operands = [operands[0], const_int(I1, 0)]
    elif op in ("fshl", "fshr"):
        operands = [operands[0], *operands]
    return write.apply(op, *operands)


class Expressions:
    """Draws the expressions of `lanes` lanes. A later one may use an earlier one, in any order of lanes."""

    def __init__(self, write: Writer, lanes: int) -> None:
        self.write, self.lanes = write, lanes
        self.drawn: list[tuple[Type, Expression]] = []

    def draw(self, type: Type, depth: int) -> Expression:
        write = self.write
        earlier = [each for its_type, each in self.drawn if its_type is type]
        if earlier and write.chance(0.2):
            expression, order = write.pick(earlier), self._order()
            return lambda lane: expression(order[lane])
        if depth <= 0:
            kind = write.pick((self._loaded,) * 32 + (self._constant, self._invariant) * 4 + (self._looked_up,))
        else:
            rare = [self._converted, self._selected, self._butterfly, self._mixture, self._mixture] * 2
            rare += (self._selected, self._branched, self._row_product, self._row_product)
            rare += () if isinstance(type, FloatType) else (self.idiom,) * 4
            kind = self._operation if write.chance(0.6) else write.pick(rare)
        made = kind(type, depth)

        def once(lane: int) -> Value:
            if (once, lane) not in write.known:
                write.known[once, lane] = made(lane)
            return write.known[once, lane]

        self.drawn.append((type, once))
        return once

    def condition(self, type: Type, depth: int) -> Expression:
        left, right, predicate = self.draw(type, depth), self._second(type, depth), draw_predicate(self.write, type)

        def lane_of(lane: int) -> Value:
            if self.write.is_odd():
                return self.write.test(swapped_predicate(predicate), right(lane), left(lane))
            return self.write.test(predicate, left(lane), right(lane))

        return lane_of

    def _order(self) -> list[int]:
        lanes, random = list(range(self.lanes)), self.write.random
        orders = (
            lanes[::-1],
            [min(lane ^ 1, self.lanes - 1) for lane in lanes],
            [lane // 2 for lane in lanes],
            lanes[1:] + lanes[:1],
            random.sample(lanes, len(lanes)),
        )
        return lanes if self.write.chance(0.65) else self.write.pick(orders)

    def _second(self, type: Type, depth: int) -> Expression:
        return (
            self._constant(type, 0) if self.write.chance(0.3) else self.draw(type, depth - self.write.pick((0, 1, 2)))
        )

    def _loaded(self, type: Type, depth: int) -> Expression:
        write, order = self.write, self._order()
        pointer, start = write.pick((1, 1, 1, 2, 2, 2, 0)), write.pick((0, 0, 0, 1, 4, self.lanes, -2))
        stride, signed = write.pick((1,) * 12 + (2, 3, 0)), write.chance(0.5)

        def lane_of(lane: int) -> Value:
            index = write.random.randrange(12) if write.is_odd() else start + stride * order[lane]
            return write.convert(write.read(pointer, index), type, signed != write.is_odd())

        return lane_of

    def _constant(self, type: Type, depth: int) -> Expression:
        constants = [self.write.constant(type) for _ in range(self.write.pick((1, 1, 2, self.lanes)))]
        return lambda lane: constants[lane % len(constants)]

    def _invariant(self, type: Type, depth: int) -> Expression:
        def lane_of(lane: int) -> Value:
            if type not in self.write.known:
                self.write.known[type] = self.write.convert(self.write.number, type, signed=True)
            return self.write.known[type]

        return lane_of

    def _operation(self, type: Type, depth: int) -> Expression:
        write = self.write
        op = draw_op(write, type)
        operands = [self.draw(type, depth - 1), *(self._second(type, depth - 1) for _ in range(arity(op) - 1))]
        other = _ALTERNATES.get(op, op) if write.chance(0.2) else op

        def lane_of(lane: int) -> Value:
            if write.is_odd():  # the lane lacks the operation
                return operands[0](lane)
            own = _ALTERNATES.get(op, op) if write.is_odd() else other if lane % 2 else op
            values = [each(lane) for each in operands]
            if OPERATIONS[own].commutative and write.chance(3 * write.oddity):
                values[:2] = values[1::-1]
            return apply_safely(write, own, values)

        return lane_of

    def _converted(self, type: Type, depth: int) -> Expression:
        source, signed = self.draw(self.write.pick(INTEGERS + FLOATS[1:]), depth - 1), self.write.chance(0.5)
        return lambda lane: self.write.convert(source(lane), type, signed != self.write.is_odd())

    def _selected(self, type: Type, depth: int) -> Expression:
        write, first, second = self.write, self.draw(type, depth - 1), self._second(type, depth - 1)
        if write.chance(0.5):  # a minimum or a maximum
            predicate = draw_predicate(write, type)
            return lambda lane: write.select(
                write.test(predicate, first(lane), second(lane)), first(lane), second(lane)
            )
        condition = self.condition(write.pick((type, type, write.parameters[1].element)), 0)
        return lambda lane: write.select(condition(lane), first(lane), second(lane), write.flags("select", type))

    def _butterfly(self, type: Type, depth: int) -> Expression:
        source, distance = self.draw(type, depth - 1), self.write.pick((1, 2, 4))
        add, subtract = ("fadd", "fsub") if isinstance(type, FloatType) else ("add", "sub")

        def lane_of(lane: int) -> Value:
            low, high = source(lane & ~distance), source((lane | distance) % self.lanes)
            return self.write.apply(subtract if lane & distance else add, low, high)

        return lane_of

    def _branched(self, type: Type, depth: int) -> Expression:
        """Each lane has a branch of its own."""
        write, condition = self.write, self.condition(type, 0)
        then, otherwise = self._operation(type, 1), self._second(type, 0)

        def lane_of(lane: int) -> Value:
            usual, test = otherwise(lane), condition(lane)
            side, join = write.function.add_block(), write.function.add_block()
            head = write.jump(side, join, on=[test])
            with write.scope():
                write.block = side
                unusual = then(lane), write.jump(join)
            write.block = join
            return write.phi((usual, head), unusual)

        return lane_of

    def idiom(self, type: Type, depth: int = 0) -> Expression:
        codec = idioms.Codec(self.write, lambda narrow: self._loaded(narrow, 0))
        return lambda lane: self.write.convert(codec(lane), type, codec.signed)

    def _mixture(self, type: Type, depth: int) -> Expression:
        kind = (
            idioms.signed_products if isinstance(type, FloatType) else self.write.pick((idioms.linear, idioms.bounded))
        )
        return kind(self.write, type, lambda type: self.draw(type, depth - 2))

    def _row_product(self, type: Type, depth: int) -> Expression:
        """Lanes of a matrix product: each is a short sum over a row and a column."""
        write, length = self.write, self.write.pick((2, 2, 3, 4))
        columns, signed = write.pick((1, 2, 4, self.lanes)), write.chance(0.5)
        is_pairwise, is_float = write.chance(0.3), isinstance(type, FloatType)
        fuses = is_float and write.chance(0.5)

        def element(pointer: int, index: int) -> Value:
            if (element, pointer, index) not in write.known:
                write.known[element, pointer, index] = write.convert(write.read(pointer, index), type, signed)
            return write.known[element, pointer, index]

        def lane_of(lane: int) -> Value:
            total: Value | None = None
            for at in range(length):
                row, column = lane // columns * length + at, at * columns + lane % columns
                pair = element(1, row), element(2, row if is_pairwise and columns == 1 else column)
                if total and fuses:
                    total = write.apply("fmuladd", *pair, total)
                else:
                    product = write.apply("fmul" if is_float else "mul", *pair)
                    total = write.apply("fadd" if is_float else "add", total, product) if total else product
            assert total
            return total

        return lane_of

    def _looked_up(self, type: Type, depth: int) -> Expression:
        write, index = self.write, self._loaded(I32, 0)

        def lane_of(lane: int) -> Value:
            return write.convert(write.read(2, write.operation("and", index(lane), const_int(I32, 7))), type, True)

        return lane_of
