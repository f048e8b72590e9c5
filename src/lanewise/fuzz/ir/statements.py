"""The statements of a generated program: each is a kind of code that the optimizer looks for."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from lanewise.fuzz.ir.expressions import Expressions
from lanewise.fuzz.ir.idioms import Expression
from lanewise.fuzz.ir.nests import Nest
from lanewise.fuzz.ir.vectors import VectorCode
from lanewise.fuzz.ir.writer import Writer
from lanewise.ir import types
from lanewise.ir.function import Instruction
from lanewise.ir.types import I1, I16, I32, I64, VOID, FloatType, Type
from lanewise.ir.values import Value, const_int, poison

_LANES = (2, 2, 3, 4, 4, 4, 4, 4, 4, 4, 5, 6, 7, 8, 8, 8, 8, 12, 16, 16)
_PREDICATES = {"smin": "slt", "smax": "sgt", "umin": "ult", "umax": "ugt", "minnum": "olt", "maxnum": "ogt"}


class Statements:
    def __init__(self, write: Writer) -> None:
        self.write = write
        self.lanes = write.pick(_LANES)
        self.expressions = Expressions(write, self.lanes)
        self._results: list[Value] = []
        self._nesting = self._slots = 0

    def function(self, nest: bool) -> None:
        write = self.write
        kinds = (*[self._stores] * 6, *[self._reduction] * 3, *[self._loop] * 4, self._branch, self._branch)
        kinds += (self._vector_code, self._vector_code, self._best_lane, self._mask, self._rows, self._codec)
        (self._nest if nest else write.pick((*kinds, self._codec, self._sums_side_by_side, self._records)))()
        if not nest and write.chance(0.3):
            self._simple()
        result: Value = const_int(I64, 0)
        for each in self._results:
            result = (
                write.operation("xor", write.operation("mul", result, const_int(I64, 31)), each) if result.op else each
            )
        write.add(Instruction("ret", VOID, [result]))

    def _nest(self) -> None:
        for each in Nest(self.write).function():
            self._observe(each)

    def _simple(self) -> None:
        self.write.pick((*[self._stores] * 5, self._reduction, self._reduction, self._vector_code, self._rows))()

    def _draw(self, type: Type | None = None) -> Expression:
        depth = self.write.pick((1, 1, 2, 2, 3) if self.lanes < 7 else (0, 1, 1, 2))
        return self.expressions.draw(type or self.write.main, depth)

    def _observe(self, value: Value) -> None:
        """Make `value` part of what the program does."""
        if not self._nesting and not isinstance(value.type, FloatType) and self.write.chance(0.6):
            self._results.append(self.write.convert(value, I64, signed=False))
        else:
            self._slots += 2
            self.write.write(3, self._slots, value)

    def _disturb(self) -> None:
        """Now and then, a use of some lane by scalar code, or a call that changes memory."""
        write = self.write
        if self.expressions.drawn and write.chance(0.03 + write.oddity):
            self._observe(write.pick(self.expressions.drawn)[1](write.random.randrange(self.lanes)))
        pointer = write.random.randrange(3)
        if write.chance(write.oddity / 3) and not isinstance(write.parameters[pointer].element, FloatType):
            write.call("bump", VOID, write.address(pointer, write.random.randrange(self.lanes)))

    def _stores(self, expression: Expression | None = None, start: int | None = None) -> None:
        write = self.write
        expression = expression or self._draw(I32 if write.main.bits < 32 and write.chance(0.5) else write.main)
        order = write.random.sample(range(self.lanes), self.lanes) if write.chance(0.15) else range(self.lanes)
        pointer, is_conditional = write.pick((0, 0, 0, 0, 0, 3, 1)), write.chance(0.12)
        start = write.pick((0, 0, 0, 1, self.lanes)) if start is None else start
        condition = self.expressions.condition(write.main, 0) if is_conditional else None
        for lane in order if write.chance(0.5) else ():  # every load before the first store
            expression(lane)
        for lane in order:
            with write.only_if(condition(lane)) if condition else nullcontext():
                write.write(pointer, write.random.randrange(8) if write.is_odd() else start + lane, expression(lane))
            self._disturb()

    def _rows(self) -> None:
        """Runs of stores that follow each other in memory, and may share what they are made from."""
        for row in range(self.write.pick((2, 2, 3, 4))):
            self._stores(self.expressions.draw(self.write.main, self.write.pick((0, 1, 1))), row * self.lanes)

    def _records(self) -> None:
        """Updates of records of one array, which may be the same one, or may straddle each other."""
        write, lanes, expression = self.write, min(self.lanes, 4), self._draw()
        stride, join = const_int(I64, write.pick((lanes, lanes, lanes + 1, 2, 3))), self._joiner(write.main)
        shifted = [write.number, write.operation("lshr", write.number, const_int(I64, 1)), write.trips]
        bases = [write.apply("mul", write.operation("and", each, const_int(I64, 1)), stride) for each in shifted]
        places = [(lane, base) for lane in range(lanes) for base in bases[: write.pick((2, 2, 2, 3))]]
        values = [expression(lane) for lane in range(lanes)]
        for lane, base in places if write.chance(0.7) else write.random.sample(places, len(places)):
            write.base = base
            write.write(0, lane, join(write.read(0, lane + write.is_odd()), values[lane]))
        write.base = None

    def _codec(self) -> None:
        """An idiom of narrow integers, stored or summed."""
        write = self.write
        if write.chance(0.5):
            self._stores(self.expressions.idiom(write.main))
        else:
            type = write.pick((I32, I32, I64, I16))
            self._observe(self._reduced(partial(write.apply, "add"), self.expressions.idiom(type), type))

    def _sums_side_by_side(self) -> None:
        write, join = self.write, self._joiner(self.write.main)
        for at in range(write.pick((2, 3, 4))):
            write.write(0, at, self._reduced(join, self.expressions.draw(write.main, write.pick((0, 1))), write.main))

    def _joiner(self, type: Type) -> Callable[[Value, Value], Value]:
        write = self.write
        if isinstance(type, FloatType):
            op = write.pick(("fadd", "fadd", "fadd", "fmul", "minnum", "maxnum"))
        else:
            op = write.pick(("add",) * 6 + ("mul", "and", "or", "xor", "smin", "smax", "umin", "umax"))
        if op in _PREDICATES and write.chance(0.4):
            return lambda left, right: write.select(
                write.test(_PREDICATES[op], left, right), left, right, write.flags("select", type)
            )
        if op in ("add", "fadd") and write.chance(0.15):
            return lambda left, right: write.apply(write.pick((op, op, op.replace("add", "sub"))), left, right)
        return partial(write.apply, op)

    def _reduced(
        self, join: Callable[[Value, Value], Value], expression: Expression, type: Type, *start: Value
    ) -> Value:
        """All lanes and some extra values, joined in a chain or in a tree."""
        write = self.write
        terms = [expression(lane) for lane in range(self.lanes)]
        if write.chance(0.3):
            terms += map(self.expressions.draw(type, 0), range(self.lanes))
        for _ in range(write.pick((0, 0, 1, 1, 2, 3))):
            extra = write.pick((write.constant(type), write.pick(terms), None)) or self.expressions.draw(type, 0)(0)
            terms.insert(write.random.randint(0, len(terms)), extra)
        terms[:0] = start
        is_chain = write.chance(0.6)
        while len(terms) > 1:
            at = 0 if is_chain else write.random.randrange(len(terms) - 1)
            terms[at : at + 2] = [join(*terms[at : at + 2][:: write.pick((1, 1, -1))])]
            if write.is_odd():
                self._observe(terms[at])
        return terms[0]

    def _reduction(self) -> None:
        type = I32 if self.write.main.bits < 32 and self.write.chance(0.6) else self.write.main
        self._observe(self._reduced(self._joiner(type), self._draw(type), type))

    def _best_lane(self) -> None:
        write, expression = self.write, self._draw()
        is_float = isinstance(write.main, FloatType)
        predicate = write.pick(("ogt", "olt", "oge", "ugt") if is_float else ("sgt", "slt", "ugt", "sge", "ule"))
        extreme = write.chance(0.5) and not is_float and predicate[0] + ("max" if predicate[1] == "g" else "min")
        best: Value = expression(0)
        index: Value = const_int(I32, 0)
        for lane in range(1, self.lanes):
            is_better = write.test(predicate, expression(lane), best)
            best = (
                write.apply(extreme, expression(lane), best)
                if extreme
                else write.select(is_better, expression(lane), best)
            )
            if lane == 1 and write.chance(0.5):  # as InstCombine spells it
                index = write.convert(is_better, I32, signed=False)
            else:
                index = write.select(is_better, const_int(I32, lane + write.is_odd()), index)
        for each in (index, best)[: write.pick((1, 2))]:
            self._observe(each)

    def _mask(self) -> None:
        """Any, all, a count or a bit mask of compares. As a select, `and` and `or` stop poison from later lanes."""
        write, condition = self.write, self.expressions.condition(self.write.main, self.write.pick((0, 1)))
        shape = write.pick(("and", "or", "select", "select", "bits", "bits", "count"))
        decided, shifts = const_int(I1, write.chance(0.5)), write.chance(0.3)
        total = condition(0) if shape not in ("bits", "count") else write.convert(condition(0), I32, signed=False)
        for lane in range(1, self.lanes):
            if shape == "select":
                arms = (decided, condition(lane)) if decided.value else (condition(lane), decided)
                total = write.select(total, *arms)
            elif shape == "bits" and shifts:
                bit = write.apply("shl", write.convert(condition(lane), I32, signed=False), const_int(I32, lane))
                total = write.apply("or", total, bit)
            elif shape == "bits":
                bit = write.select(condition(lane), const_int(I32, 1 << lane + write.is_odd()), const_int(I32, 0))
                total = write.apply("or", total, bit)
            else:
                total = write.apply(
                    shape.replace("count", "add"), total, write.convert(condition(lane), total.type, False)
                )
        self._observe(total)

    def _vector_code(self) -> None:
        write = self.write
        if write.chance(0.7):
            expression = self._draw()
            vector: Value = poison(types.vector(write.main, self.lanes))
            for lane in range(self.lanes):
                vector = write.insert(vector, expression(lane), lane)
        else:
            vector = write.convert(write.read(write.pick((0, 1)), 0, self.lanes), write.main, signed=True)
        code = VectorCode(write, vector)
        for _ in range(write.random.randrange(7)):
            code.grow()
        if write.chance(0.7):
            write.write(0, 0, code.pool[-1])
        else:
            self._observe(write.extract(code.pool[-1], 1))
        for _ in range(write.pick((0, 0, 1, 2))):
            self._observe(code.scalar())

    def _branch(self) -> None:
        """Two or three arms, which meet in a phi for each lane."""
        write = self.write
        if write.chance(0.8):
            on = [self.expressions.condition(write.main, 0)(0)]
        else:
            on = [write.operation("and", write.number, const_int(I64, 3)), const_int(I64, 0), const_int(I64, 2)]
        arms = [write.function.add_block() for _ in range(max(len(on), 2))]
        join, ends = write.function.add_block(), []
        write.jump(*arms, on=on)
        self._nesting += 1
        for write.block in arms:
            with write.scope():
                if write.chance(0.2):
                    self._stores()
                expression = self.expressions.draw(write.main, write.pick((0, 1, 1)))
                ends.append(([expression(lane) for lane in range(self.lanes)], write.jump(join)))
        self._nesting -= 1
        write.block = join
        phis = [write.phi(*((values[lane], end) for values, end in ends)) for lane in range(self.lanes)]
        self._stores(phis.__getitem__)

    def _loop(self) -> None:
        """A counted loop. It may carry values, leave early, or hold a short inner loop."""
        write, is_inner = self.write, self.write.base is not None
        counter = I64 if is_inner or write.chance(0.7) else I32
        trips: Value = write.operation("and", write.number, const_int(I64, 3)) if is_inner else write.trips
        trips = const_int(counter, write.pick((2, 4, 8))) if write.chance(0.1) else write.resize(trips, counter, True)
        first = self.expressions.draw(write.main, 0)
        starts = [first(lane) for lane in range(write.pick((0, 0, 1, 1, 2, self.lanes)))]
        body, done = write.function.add_block(), write.function.add_block()
        head = write.jump(body, done, on=[write.compare("sgt", trips, const_int(counter, 0))])
        ways_out, walks = [(starts, head)], not is_inner and write.chance(0.15)
        self._nesting += 1
        with write.scope():
            write.block = body
            index = write.phi((const_int(counter, 0), head))
            carried = [write.phi((each, head)) for each in starts]
            walkers = [write.phi((each, head)) for each in write.pointers] if walks else []
            self._step_base(index, walkers)
            outer, self.expressions = self.expressions, Expressions(write, self.lanes)
            if write.chance(0.1):
                going_on = write.function.add_block()
                stops = write.test("eq", write.convert(write.read(2, 0), I32, True), const_int(I32, 3))
                ways_out.append((list(carried), write.jump(done, going_on, on=[stops])))
                write.block = going_on
            updated = self._loop_body(carried, is_inner)
            self.expressions = outer
            following = write.apply("add", index, const_int(counter, 1))
            elements = [each.element for each in write.parameters]
            stepped = [
                write.element_at(phi, element, const_int(I64, self.lanes)) for phi, element in zip(walkers, elements)
            ]
            predicate = write.pick(("slt", "ult", "ne"))
            latch = write.jump(body, done, on=[write.compare(predicate, following, trips)])
            for phi, value in zip((index, *carried, *walkers), (following, *updated, *stepped)):
                phi.rewire([*phi.operands, value], [head, latch])
            ways_out.append((updated, latch))
        self._nesting -= 1
        write.block = done
        finals = [write.phi(*((values[at], block) for values, block in ways_out)) for at in range(len(starts))]
        for at, each in enumerate(finals):
            write.write(3, -self.lanes + at, each)

    def _step_base(self, index: Value, walkers: list[Instruction]) -> None:
        """`walkers` are pointers that move along with `index`."""
        write = self.write
        stride = self.lanes if walkers else write.pick((*[self.lanes] * 4, 1, self.lanes + 1))
        base = write.apply("mul", index, const_int(index.type, stride)) if stride > 1 else index
        if write.base:
            base = write.apply("add", write.convert(write.base, base.type, signed=True), base)
        elif not walkers and write.chance(0.1):  # an index below zero counts from the end, as in Python
            base = write.apply("sub", base, const_int(base.type, write.pick((0, 0, 2))))
            wrapped = write.apply("add", base, const_int(base.type, 40))
            base = write.select(write.compare("slt", base, const_int(base.type, 0)), wrapped, base)
        write.base = base
        write.known.update(((start, base), each) for start, each in zip(write.pointers, walkers))

    def _loop_body(self, carried: list[Instruction], is_inner: bool) -> list[Value]:
        write = self.write
        if not is_inner and write.chance(0.15):
            self._loop()
        elif not carried or write.chance(0.2):
            write.pick((self._simple, self._simple, self._stores, self._branch))()
        if not carried:
            return []
        join = self._joiner(write.main)
        if len(carried) < self.lanes:
            return [self._reduced(join, self._draw(), write.main, each) for each in carried]
        expression, turn = self._draw(), write.pick((0, 0, 0, 0, 1))
        return [join(carried[(lane + turn) % self.lanes], expression(lane)) for lane in range(self.lanes)]
