"""Writes the function of one generated program: its blocks, its memory accesses and its conversions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from random import Random
from typing import TypeVar

from lanewise.fuzz.ir.inputs import POINTERS, Parameter
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.layout import alignment_at
from lanewise.ir.module import Module
from lanewise.ir.operations import FAST, NO_FLAGS, OPERATIONS
from lanewise.ir.types import DOUBLE, FLOAT, I1, I8, I16, I32, I64, PTR, VOID, FloatType, Type
from lanewise.ir.values import Argument, Constant, Value, const_float, const_int, splat

Choice = TypeVar("Choice")

INTEGERS, FLOATS = (I8, I16, I32, I32, I64), (FLOAT, FLOAT, DOUBLE)
_ELEMENTS = (I8, I16, I32, I64, FLOAT, DOUBLE)

# What every module of programs starts with: a function with an effect, and a type-based alias tag for each element.
PRELUDE = "\n".join(
    [
        "define void @bump(ptr %p) noinline {",
        "  %old = load i8, ptr %p\n  %new = add i8 %old, 1\n  store i8 %new, ptr %p\n  ret void\n}",
        '!0 = !{!"root"}\n!1 = !{!"char", !0, i64 0}',
        *(f'!{2 + at} = !{{!"{each}", !1, i64 0}}' for at, each in enumerate(_ELEMENTS)),
        *(f"!{8 + at} = !{{!{2 + at}, !{2 + at}, i64 0}}" for at in range(len(_ELEMENTS))),
        "",
    ]
)


@cache
def _prelude() -> Module:
    return Module(PRELUDE)


class Writer(Builder):
    """Appends to `i64 @name(ptr, ptr, ptr, ptr, i64 %n, i64 %x)`. Pointers 0 and 3 are the usual outputs."""

    def __init__(self, name: str, random: Random) -> None:
        super().__init__()
        self.random = random
        self.main = self.pick(FLOATS if self.chance(0.4) else INTEGERS)
        # Floats either keep IEEE's order on any values, or carry fast-math flags on small whole numbers.
        self.exact = self.chance(0.45)
        self.typed = self.chance(0.2)
        self.oddity = self.pick((0.0, 0.0, 0.02, 0.05, 0.15))  # how often a lane departs from its neighbours
        self._flag_rate = self.pick((0.0, 0.5, 0.9, 1.0, 1.0))
        self._address_style = random.randrange(4)
        self.parameters = self._draw_parameters()
        self.pointers = [Argument(PTR, "abcd"[at], _attributes(each)) for at, each in enumerate(self.parameters)]
        self.trips, self.number = Argument(I64, "n"), Argument(I64, "x")
        self.function = Function(_prelude(), name, I64, [*self.pointers, self.trips, self.number])
        self.block = self.function.add_block()
        self.known: dict[object, Value] = {}  # values that dominate the end of `block`, by what they were made for
        self.base: Value | None = None  # the index that the enclosing loops add to every access

    def _draw_parameters(self) -> list[Parameter]:
        family = FLOATS if isinstance(self.main, FloatType) else INTEGERS
        source = self.pick((self.main, self.main, self.pick(family), self.pick(INTEGERS)))
        elements = [self.main, source, source if self.chance(0.8) else self.pick(INTEGERS + FLOATS), self.main]
        noalias = self.pick((1.0, 1.0, 0.5, 0.0, 0.0))
        return [
            Parameter(
                each,
                self.chance(noalias),
                self.pick((16, 32)) if self.chance(0.15) else each.bits // 8,
                self.pick((3, 4, 8, 16)) * each.bits // 8 if self.chance(0.2) else 0,
            )
            for each in elements[:POINTERS]
        ]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, choices: Sequence[Choice]) -> Choice:
        return choices[int(self.random.random() * len(choices))]

    def is_odd(self) -> bool:
        return self.chance(self.oddity)

    def add(self, instruction: Instruction) -> Instruction:
        return self.block.insert(instruction)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Around code that does not dominate what follows it."""
        known, base = dict(self.known), self.base
        yield
        self.known, self.base = known, base

    @contextmanager
    def only_if(self, condition: Value) -> Iterator[None]:
        side, join = self.function.add_block(), self.function.add_block()
        self.jump(side, join, on=[condition])
        with self.scope():
            self.block = side
            yield
            self.jump(join)
        self.block = join

    def jump(self, *targets: Block, on: Sequence[Value] = ()) -> Block:
        """End the block, and return it."""
        self.add(Instruction("switch" if len(on) > 1 else "br", VOID, on, targets=targets))
        return self.block

    def phi(self, *incoming: tuple[Value, Block]) -> Instruction:
        values, blocks = zip(*incoming)
        return self.add(Instruction("phi", values[0].type, values, targets=blocks))

    def flags(self, op: str, type: Type) -> frozenset[str]:
        """Flags at random. The interpreter takes away those that the inputs do not allow."""
        allowed = OPERATIONS[op].flags
        if allowed is FAST:
            if not isinstance(type.scalar, FloatType):
                return NO_FLAGS
            if self.exact:
                return FAST - {self.pick(sorted(FAST))} if self.is_odd() else FAST
            allowed = frozenset({"nnan", "ninf"})
        return frozenset(flag for flag in sorted(allowed) if self.chance(self._flag_rate))

    def apply(self, op: str, *operands: Value, type: Type | None = None) -> Value:
        return self.operation(op, *operands, flags=self.flags(op, operands[0].type), type=type)

    def test(self, predicate: str, left: Value, right: Value) -> Value:
        op = "fcmp" if isinstance(left.type.scalar, FloatType) else "icmp"
        return self.compare(predicate, left, right, self.flags(op, left.type))

    def constant(self, type: Type) -> Constant:
        if isinstance(type, FloatType):
            return const_float(type, self.pick((1, 2, -1, 3, 0, -2) if self.exact else (1, 2, -1, 0.5, 0, -0.0, 7.25)))
        edge = 1 << self.random.randrange(type.bits)
        return const_int(type, self.pick((1, 2, 3, 5, 0, -1, edge, edge - 1, self.random.randint(-128, 255))))

    def convert(self, value: Value, element: Type, signed: bool) -> Value:
        source, type = value.type.scalar, types.shaped_like(value.type, element)
        if source is element:
            return value
        if isinstance(source, FloatType):
            resize = "fpext" if source.bits < element.bits else "fptrunc"
            return self.apply(
                resize if isinstance(element, FloatType) else "fptosi" if signed else "fptoui", value, type=type
            )
        if not isinstance(element, FloatType):
            return self.apply("trunc" if source.bits > element.bits else "sext" if signed else "zext", value, type=type)
        if self.exact and source is not I1:
            value = self.operation("and", value, splat(value.type, const_int(source, 3)))
        return self.apply("sitofp" if signed else "uitofp", value, type=type)

    def address(self, pointer: int, index: int | Value) -> Value:
        """The address of an element, in one of the ways that front ends spell it."""
        element, start = self.parameters[pointer].element, self.pointers[pointer]
        if isinstance(index, Value):
            return self.element_at(start, element, index)
        if self.base is None or self._address_style < 2:
            if self.base and (start, self.base) not in self.known:
                self.known[start, self.base] = self.element_at(start, element, self.base)
            row = self.known.get((start, self.base), start)
            step, count = (I8, index * element.bits // 8) if self._address_style % 2 else (element, index)
            return self.element_at(row, step, const_int(I64, count)) if index else row
        if (self.base, index) not in self.known:
            offset = const_int(self.base.type, index)
            self.known[self.base, index] = self.apply("add", self.base, offset) if index else self.base
        return self.element_at(start, element, self.known[self.base, index])

    def element_at(self, start: Value, element: Type, index: Value) -> Value:
        index = self.convert(index, I64, signed=True)
        flags = frozenset({"inbounds"}) if self._flag_rate else NO_FLAGS
        return self.add(Instruction("getelementptr", PTR, (start, index), flags, element_type=element))

    def read(self, pointer: int, index: int | Value, count: int = 0) -> Value:
        """An element, or a vector of `count`."""
        element = self.parameters[pointer].element
        type = types.vector(element, count) if count else element
        load = self.load(type, self.address(pointer, index), self._alignment(pointer, index), self._tags(type))
        if self.is_odd() and self.chance(0.05):
            load.update(op="ordered.load", flags=frozenset({"volatile"}))
        return load

    def write(self, pointer: int, index: int | Value, value: Value, signed: bool = True) -> None:
        value = self.convert(value, self.parameters[pointer].element, signed)
        self.store(value, self.address(pointer, index), self._alignment(pointer, index), self._tags(value.type))

    def _alignment(self, pointer: int, index: int | Value) -> int:
        size = self.parameters[pointer].element.bits // 8
        return (
            size
            if self.base or isinstance(index, Value)
            else alignment_at(self.parameters[pointer].align, index * size)
        )

    def _tags(self, type: Type) -> dict[str, str]:
        return {"tbaa": f"!{8 + _ELEMENTS.index(type)}"} if self.typed and type in _ELEMENTS else {}


def _attributes(parameter: Parameter) -> tuple[str, ...]:
    words = ["noalias"] if parameter.noalias else []
    words += [f"align {parameter.align}"] if parameter.align > 8 else []
    return (*words, f"dereferenceable({parameter.dereferenceable})") if parameter.dereferenceable else tuple(words)
