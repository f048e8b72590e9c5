"""The form of each value in the vector loop: a scalar where lanes agree, else as narrow a vector as fits."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir import types
from lanewise.ir.branches import add_phi
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.operations import OPERATIONS, POISON_FLAGS
from lanewise.ir.types import I1, Type
from lanewise.ir.values import Constant, ConstInt, Poison, Value, const_int, poison, splat
from lanewise.ir.witnesses import Lockstep
from lanewise.loop import recipes
from lanewise.loop.legality.body import Body
from lanewise.loop.widths import UNSIGNED
from lanewise.vector.idioms import PAIR_PRODUCTS, Idiom
from lanewise.vector.pair_products import pair_products

_NO_EFFECTS = " nounwind willreturn memory(none) "


class BlockBuilder(Builder):
    """A builder that appends to a block."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block
        self._shuffles: dict[object, Value] = {}

    def add(self, instruction: Instruction) -> Instruction:
        end = self.block.last if self.block.last and self.block.last.op == "br" else None
        return self.block.insert(super().add(instruction), end)

    def phi(self, block: Block, incoming: Sequence[tuple[Value, Block]]) -> Instruction:
        self.made.append(add_phi(block, incoming))
        return self.made[-1]

    def shuffle(self, first: Value, second: Value | None, mask: Sequence[int]) -> Value:
        """None is made twice in a block, and none is made of another with one source."""
        if second is None and isinstance(first, Instruction) and first.op == "shufflevector" and first.block:
            if isinstance(first.operands[1], Poison) and first.operands[0].type is first.type:
                mask, first = [first.indices[lane] if lane >= 0 else -1 for lane in mask], first.operands[0]
        if (key := (first, second, tuple(mask), self.block)) not in self._shuffles:
            self._shuffles[key] = super().shuffle(first, second, mask)
        return self._shuffles[key]

    def new_block(self) -> Block:
        return self.block.function.add_block(self.block)


class Values:
    def __init__(self, body: Body, build: BlockBuilder, before: BlockBuilder, witness: Lockstep) -> None:
        self.body, self.vf, self.build, self.witness = body, witness.vf, build, witness
        self.varying = set(body.varying)
        self.before = before  # ahead of the vector loop
        self.hoisted = witness.hoisted
        self.made: dict[object, Value] = {}  # also masks and other things that must outlive a skipped block
        self.signed: set[Value] = set()  # those whose narrow form is to be sign-extended
        self.idioms: list[tuple[Idiom, int, list[Instruction]]] = []  # each with its lanes, and what spells it
        self._copies: dict[tuple[Value, Type, Block], Value] = {}  # resized or spread over the lanes

    def wide(self, type: Type) -> Type:
        return types.vector(type, self.vf)

    def define(self, old: Instruction, new: Value) -> None:
        """For what the checker cannot match by its shape alone: `new` is computed for `old`, and nothing else."""
        self.made[old] = new
        if isinstance(new, Instruction):
            self.witness.values[old] = [new]

    def define_narrow(self, narrow: recipes.Narrowed, new: Value) -> None:
        self.define(narrow.it, new)
        self.witness.narrowed[narrow.it] = narrow.valid
        if narrow.signed and narrow.it.type.bits > 1:
            self.signed.add(narrow.it)

    def scalar(self, value: Value) -> Value:
        return self.hoisted[value] if value in self.hoisted else self.made.get(value, value)  # type: ignore[index]

    def natural(self, value: Value) -> Value:
        return self.vector(value) if value in self.varying else self.scalar(value)

    def vector(self, value: Value, element: Type | None = None) -> Value:
        """`element` is an integer type that holds the value, or all of it that matters."""
        element = element or value.type
        if value in self.varying:
            if (key := (value, element, self.build.block)) not in self._copies:
                self._copies[key] = self.build.resize(self.made[value], self.wide(element), value in self.signed)
            return self._copies[key]
        if isinstance(value, ConstInt):
            return splat(self.wide(element), const_int(element, value.signed))
        if isinstance(value, Constant) and element is value.type:
            return splat(self.wide(element), value)
        build = self.build if self.body.loop.defines(value) and value not in self.hoisted else self.before
        if (key := (value, element, build.block)) not in self._copies:
            self._copies[key] = build.splat(build.resize(self.scalar(value), element, True), self.vf)
        return self._copies[key]

    def untruncated(self, value: Value, element: Type) -> Value:
        """In lanes that are wider than it is, whatever their high bits."""
        while isinstance(value, Instruction) and value.op == "trunc" and value in self.varying:
            value = value.operands[0]
        return self.vector(value, element)

    def lane(self, value: Value, lane: int) -> Value:
        if value not in self.varying:
            return self.scalar(value)
        if (
            isinstance(value, Instruction) and value.op == "getelementptr" and self.body.is_top_level(value)
        ):  # the access folds it in
            return self.build.add(value.copy([self.lane(each, lane) for each in value.operands]))
        return self.build.resize(self.build.extract(self.made[value], lane), value.type, value in self.signed)

    def compute(self, recipe: recipes.Operation) -> None:
        it = recipe.it
        self.build.locate(it)
        match recipe:
            case recipes.Uniform():
                self._repeat(it, it.copy([self.scalar(each) for each in it.operands]))
            case recipes.Widen():
                self._widen(it, recipe.is_regrouped)
            case recipes.Narrowed():
                self._narrowed(it, recipe)
            case recipes.PairProducts():
                self._pair_products(recipe)
            case recipes.Summand(_, idiom, operands):
                self._summand(it, idiom, operands)
            case recipes.Resize():
                self._resize(it)
            case recipes.Same(_, first):
                self.made[it] = self.made[first]
                self.signed.update([it] * (first in self.signed))
            case recipes.PerLane():
                self._per_lane(it)
            case recipes.VectorCall():
                self._vector_call(it, recipe.name)
            case recipes.Settled():
                outcome = const_int(I1, recipe.outcome)
                self.made[it] = splat(self.wide(I1), outcome) if it in self.varying else outcome

    def _widen(self, it: Instruction, is_regrouped: bool) -> None:
        free = range(len(it.operands)) if it.op == "getelementptr" else (0,) if it.op == "select" else ()
        scalars = (*free, *OPERATIONS[it.op].scalar_operands)
        operands = [self.natural(each) if at in scalars else self.vector(each) for at, each in enumerate(it.operands)]
        wide = it.copy(operands, self.wide(it.type))
        wide.call, wide.metadata = None, {}
        wide.flags = it.flags - POISON_FLAGS if is_regrouped else it.flags
        self._repeat(it, wide)

    def _summand(self, it: Instruction, idiom: Idiom, operands: Sequence[Value]) -> None:
        vectors = [self.vector(each, idiom.operands.element) for each in operands]
        known = len(self.build.made)
        self.define(it, idiom.emit(self.build, *vectors))
        self.idioms.append((idiom, self.vf, self.build.made[known:]))

    def _pair_products(self, recipe: recipes.PairProducts) -> None:
        build, type, element = self.build, self.wide(recipe.it.type), PAIR_PRODUCTS.operands.element
        pairs = [[[self.vector(each, element) for each in product] for product in pair] for pair in recipe.pairs]
        total, calls = pair_products(build, pairs, recipe.words, recipe.are_neighbours)
        self.idioms += [(PAIR_PRODUCTS, recipe.words, [each]) for each in calls]
        for term, factor in recipe.others:
            scale = splat(type, const_int(type.scalar, abs(factor)))
            scaled = self.vector(term) if abs(factor) == 1 else build.operation("mul", self.vector(term), scale)
            total = build.operation("add" if factor > 0 else "sub", total, scaled)
        self.define(recipe.it, build.operation("add", total, splat(type, const_int(type.scalar, recipe.constant))))

    def _per_lane(self, it: Instruction) -> None:
        calls = [self.build.add(it.copy([self.lane(each, lane) for each in it.operands])) for lane in range(self.vf)]
        self.witness.values[it], self.made[it] = calls, poison(self.wide(it.type))
        for lane, call in enumerate(calls):
            self.made[it] = self.build.insert(self.made[it], call, lane)

    def _vector_call(self, it: Instruction, name: str) -> None:
        arguments, type = [self.vector(each) for each in it.arguments], self.wide(it.type)
        listed, module = ", ".join(each.type.text for each in arguments), it.parent.function.module
        module.declare(name, f"declare {type.text} @{name}({listed}) {module.intern_attributes(_NO_EFFECTS)}")
        self.define(it, self.build.call(name, type, *arguments))

    def _repeat(self, old: Instruction, new: Instruction) -> None:
        self.made[old] = self.build.add(new)
        if old.op in ("call", "freeze"):
            self.define(old, new)

    def _resize(self, it: Instruction) -> None:
        source = it.operands[0]
        made, signed = self.made[source], source in self.signed
        if it.op == "trunc" or made.type.scalar.bits > source.type.bits:  # a load may come with its extension
            made = self.vector(source, it.type) if made.type.scalar.bits > it.type.bits else made
        elif made.type.scalar is source.type or (signed and it.op == "zext"):
            made, signed = self.vector(source), it.op == "sext"
        self.made[it] = made
        if signed:
            self.signed.add(it)

    def _narrowed(self, it: Instruction, narrow: recipes.Narrowed) -> None:
        element = types.integer(narrow.bits)
        if it.op in ("sitofp", "uitofp"):
            converted = self.build.cast("sitofp", self.vector(it.operands[0], element), self.wide(it.type))
            return self.define_narrow(narrow, converted)
        if it.op == "abs":
            operands = [self.vector(it.operands[0], element), it.operands[1]]
        else:
            first = int(it.op == "select")
            operands = [
                *map(self.natural, it.operands[:first]),
                *(self.vector(each, element) for each in it.operands[first:]),
            ]
        if it.op == "icmp":
            predicate = "u" + it.predicate[1:] if it.predicate[0] == "s" and not narrow.signed else it.predicate
            return self.define_narrow(narrow, self.build.compare(predicate, *operands[:2]))  # type: ignore[arg-type]
        op = it.op if narrow.signed else UNSIGNED.get(it.op, it.op)
        self.define_narrow(narrow, self.build.operation(op, *operands, type=self.wide(element)))
