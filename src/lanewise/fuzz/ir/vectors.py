"""Code that is already vector code, as intrinsics and other vectorizers leave it."""

from lanewise.fuzz.ir.expressions import apply_safely, arity, draw_op, draw_predicate
from lanewise.fuzz.ir.writer import INTEGERS, Writer
from lanewise.ir import types
from lanewise.ir.types import I64, FloatType
from lanewise.ir.values import Value, const_int, const_vector, poison


class VectorCode:
    """Grows a pool of vectors of one element type, mostly from the latest."""

    def __init__(self, write: Writer, first: Value) -> None:
        self.write, self.element, self.pool = write, first.type.scalar, [first]

    def grow(self) -> None:
        steps = (
            *(self._operation, self._shuffle) * 3,
            *(self._split, self._split, self._lane_operation, self._lane_operation, self._select),
            *(self._cast, self._insert_loaded, self._ladder),
        )
        self.pool.append(self.write.pick(steps)(self.pool[-1]))

    def scalar(self) -> Value:
        """A lane or a reduction of a vector in the pool."""
        write, vector = self.write, self._like(self.pool[-1])
        if write.chance(0.15):
            index = write.operation("urem", write.number, const_int(I64, vector.type.count))
            return write.operation("extractelement", vector, index, type=self.element)
        if write.chance(0.6):
            return write.extract(vector, write.random.randrange(vector.type.count))
        op = self._associative()
        return write.reduce(op, vector, write.flags(op, self.element) - {"nsw", "nuw", "disjoint"})

    def _associative(self) -> str:
        if isinstance(self.element, FloatType):
            return self.write.pick(("fadd", "fadd", "maxnum" if self.write.exact else "fmul"))
        return self.write.pick(("add", "add", "mul", "and", "or", "xor", "smin", "umax"))

    def _like(self, model: Value) -> Value:
        write, count = self.write, model.type.count
        if write.chance(0.4):
            return write.pick([each for each in self.pool if each.type is model.type] or [model])
        loaded = write.read(write.pick((1, 2)), write.pick((0, 1, count)), count)
        return write.convert(loaded, self.element, write.chance(0.5))

    def _other(self, model: Value) -> Value:
        if self.write.chance(0.75):
            return self._like(model)
        constants = [self.write.constant(self.element) for _ in range(self.write.pick((1, model.type.count)))]
        return const_vector([constants[at % len(constants)] for at in range(model.type.count)])

    def _operation(self, vector: Value) -> Value:
        op = draw_op(self.write, self.element)
        return apply_safely(self.write, op, [vector, *(self._other(vector) for _ in range(arity(op) - 1))])

    def _select(self, vector: Value) -> Value:
        condition = self.write.test(draw_predicate(self.write, self.element), vector, self._other(vector))
        return self.write.select(condition, self._other(vector), vector)

    def _shuffle(self, vector: Value) -> Value:
        write, count = self.write, vector.type.count
        second = self._other(vector) if write.chance(0.5) else None
        lanes = list(range(count * (2 if second else 1)))
        length = write.pick((count, count, count, max(count // 2, 2), min(2 * count, 16)))
        blend = [at + count * write.chance(0.5) if second else at ^ 1 if at ^ 1 < count else at for at in range(count)]
        mask = write.pick((lanes[::-1], lanes[::2], lanes[1::2], blend, write.random.choices(lanes, k=length)))
        return write.shuffle(vector, second, (mask * length)[:length])

    def _split(self, vector: Value) -> Value:
        """Takes vectors apart, works on the parts alike, and puts them together, mostly in the old order."""
        write, count = self.write, vector.type.count
        if count % 2:
            return self._operation(vector)
        order = write.pick((list(range(count)), [*range(0, count, 2), *range(1, count, 2)], [*range(count)][::-1]))
        op = draw_op(write, self.element)
        wholes = [vector, *(self._other(vector) for _ in range(arity(op) - 1))]
        low, high = (
            apply_safely(write, op, [write.shuffle(each, None, half) for each in wholes])
            for half in (order[: count // 2], order[count // 2 :])
        )
        back = [order.index(at) for at in range(count)]
        return write.shuffle(low, high, back if write.chance(0.7) else write.random.choices(back, k=count))

    def _lane_operation(self, vector: Value) -> Value:
        write, lanes = self.write, range(vector.type.count)
        op, other, into = draw_op(write, self.element), self._other(vector), self._like(vector)
        for lane in write.random.sample(lanes, write.pick((1, 1, 2))):
            sources = [vector, other, other][: arity(op)]
            operands = [write.extract(each, lane if write.chance(0.7) else write.pick(lanes)) for each in sources]
            into = write.insert(into, apply_safely(write, op, operands) if write.chance(0.8) else operands[0], lane)
        return into

    def _cast(self, vector: Value) -> Value:
        """There and back, with some work in between."""
        write, element = self.write, self.write.pick(INTEGERS)
        count, spare = divmod(vector.type.bits, element.bits)
        if isinstance(self.element, FloatType) or spare or not 1 < count <= 32 or write.chance(0.4):
            signed = write.chance(0.5)
            sides = [write.convert(each, element, signed) for each in (vector, self._like(vector))]
            return write.convert(write.apply(write.pick(("and", "or", "xor")), *sides), self.element, signed)
        cast = write.cast("bitcast", vector, types.vector(element, count))
        return write.cast("bitcast", self._shuffle_in_place(cast), vector.type)

    def _shuffle_in_place(self, vector: Value) -> Value:
        count = vector.type.count
        turn = self.write.pick((1, 2, 4, count // 2))
        return self.write.shuffle(vector, None, [(at + turn) % count for at in range(count)])

    def _insert_loaded(self, vector: Value) -> Value:
        write = self.write
        scalar = write.convert(write.read(write.pick((1, 2)), write.pick((0, 0, 1))), self.element, signed=True)
        lone: Value = write.insert(poison(vector.type), scalar, 0)
        if write.chance(0.5):
            lone = write.apply(self._associative(), lone, self._other(vector))
        lane = write.random.randrange(vector.type.count)
        return write.shuffle(vector, lone, [vector.type.count if at == lane else at for at in range(vector.type.count)])

    def _ladder(self, vector: Value) -> Value:
        write, op, total, count = self.write, self._associative(), vector, vector.type.count
        live = count
        while live := live // 2:
            moved = write.shuffle(total, None, [at + live if at < live else -1 for at in range(count)])
            total = write.apply(op, total, moved)
        return write.insert(vector, write.extract(total, 0), write.random.randrange(count))
