"""Values that are not instructions. Equal constants are one object, so compare them with `is`."""

from __future__ import annotations

import struct
from functools import cache
from typing import TYPE_CHECKING

from lanewise.ir.types import BFLOAT, DOUBLE, FLOAT, HALF, FloatType, IntType, PointerType, Type, VectorType, vector

if TYPE_CHECKING:
    from lanewise.ir.function import Instruction


class Value:
    """Anything that can be an operand. `op` is an instruction's operation, and empty for the rest."""

    __slots__ = ("op", "type")
    op: str
    type: Type


class Local(Value):
    """An argument or an instruction. `users` counts the operands of attached instructions that name it."""

    __slots__ = ("name", "users")
    name: str | None
    users: dict[Instruction, int]

    @property
    def has_one_use(self) -> bool:
        return len(self.users) == 1 and next(iter(self.users.values())) == 1


class Argument(Local):
    __slots__ = ("attributes",)

    def __init__(self, type: Type, name: str | None, attributes: tuple[str, ...] = ()) -> None:
        self.op, self.type, self.name, self.users = "", type, name, {}
        self.attributes = attributes  # such as "noalias", "align 16", "dereferenceable(64)"

    def __repr__(self) -> str:
        return f"{self.type} %{self.name or 'arg'}"


class Constant(Value):
    """A constant. Those without a subclass (expressions, inline asm, metadata) are known by their text alone."""

    __slots__ = ("text",)

    def __init__(self, type: Type, text: str) -> None:
        self.op, self.type, self.text = "", type, text

    def __repr__(self) -> str:
        return f"{self.type} {self.text}"


class ConstInt(Constant):
    __slots__ = ("signed", "value")
    value: int  # unsigned
    signed: int


class ConstFloat(Constant):
    """A half, bfloat, float or double."""

    __slots__ = ("bits",)
    bits: int

    @property
    def value(self) -> float:
        if self.type is BFLOAT:
            return float(struct.unpack("<f", struct.pack("<I", self.bits << 16))[0])
        return float(struct.unpack(_FORMATS[self.type], self.bits.to_bytes(self.type.bits // 8, "little"))[0])


class ConstAggregate(Constant):
    """A vector, array or struct, element by element."""

    __slots__ = ("elements",)
    elements: tuple[Constant, ...]


class Poison(Constant):
    __slots__ = ()


class Undef(Constant):
    __slots__ = ()


class Null(Constant):
    """The null pointer, or the `zeroinitializer` of a type that is no integer, float or fixed vector."""

    __slots__ = ()


class Global(Constant):
    """The address of a global variable or a function; `text` is its name, with the `@`."""

    __slots__ = ()


class ConstOffset(Constant):
    """A constant `getelementptr`: `offset` bytes from `base`."""

    __slots__ = ("base", "offset")
    base: Constant
    offset: int


_FORMATS: dict[Type, str] = {HALF: "<e", FLOAT: "<f", DOUBLE: "<d"}


@cache
def const_int(type: Type, value: int) -> ConstInt:
    """The integer `value`, wrapped to `type`."""
    if not 0 <= value < 1 << type.bits:
        return const_int(type, value % (1 << type.bits))
    signed = value - (value >> (type.bits - 1) << type.bits)
    made = ConstInt(type, ("false", "true")[value] if type.bits == 1 else _decimal(signed, type.bits))
    made.value, made.signed = value, signed
    return made


def _decimal(signed: int, bits: int) -> str:
    return str(signed) if bits < 4096 else f"u0x{signed % (1 << bits):X}"  # Python limits decimal digits


@cache
def float_from_bits(type: Type, bits: int) -> ConstFloat:
    if type is FLOAT:  # spelt as the double of the same value; a NaN keeps its payload
        if bits >> 23 & 0xFF == 0xFF:
            wide = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
        else:
            wide = struct.unpack("<Q", struct.pack("<d", struct.unpack("<f", struct.pack("<I", bits))[0]))[0]
        text = f"0x{wide:016X}"
    else:
        text = f"0x{bits:016X}" if type is DOUBLE else f"0x{'H' if type is HALF else 'R'}{bits:04X}"
    made = ConstFloat(type, text)
    made.bits = bits
    return made


def const_float(type: Type, value: float) -> ConstFloat:
    """The float `value`, which `type` must be able to hold."""
    if type is BFLOAT:
        return float_from_bits(type, const_float(FLOAT, value).bits >> 16)
    return float_from_bits(type, int.from_bytes(struct.pack(_FORMATS[type], value), "little"))


@cache
def const_aggregate(type: Type, elements: tuple[Constant, ...]) -> Constant:
    if elements and all(isinstance(each, Poison) for each in elements):
        return poison(type)
    body = ", ".join(f"{each.type.text} {each.text}" for each in elements)
    if isinstance(type, VectorType):
        text = f"<{body}>"
    elif type.text.startswith("["):
        text = f"[{body}]"
    else:
        text = f"<{{ {body} }}>" if getattr(type, "packed", False) else f"{{ {body} }}"
    made = ConstAggregate(type, text)
    made.elements = elements
    return made


def const_vector(elements: list[Constant] | tuple[Constant, ...]) -> Constant:
    return const_aggregate(vector(elements[0].type, len(elements)), tuple(elements))


def splat(type: Type, element: Constant) -> Constant:
    """`element` in every lane of `type`, or itself if `type` is a scalar."""
    return const_aggregate(type, (element,) * type.count) if isinstance(type, VectorType) else element


@cache
def poison(type: Type) -> Poison:
    return Poison(type, "poison")


@cache
def undef(type: Type) -> Undef:
    return Undef(type, "undef")


@cache
def zero(type: Type) -> Constant:
    if isinstance(type, VectorType):
        return splat(type, zero(type.scalar))
    if isinstance(type, IntType):
        return const_int(type, 0)
    if isinstance(type, FloatType) and type.bits <= 64:
        return float_from_bits(type, 0)
    return Null(type, "null" if isinstance(type, PointerType) else "zeroinitializer")


@cache
def global_address(type: Type, name: str) -> Global:
    return Global(type, name)


@cache
def const_offset(type: Type, text: str, base: Constant, offset: int) -> ConstOffset:
    made = ConstOffset(type, text)
    made.base, made.offset = base, offset
    return made


@cache
def const_text(type: Type, text: str) -> Constant:
    return Constant(type, text)


def lanes_of(value: Value) -> tuple[Constant, ...] | None:
    """The lanes of a constant vector, where they are known one by one."""
    if not isinstance(value.type, VectorType):
        return None
    if isinstance(value, ConstAggregate):
        return value.elements
    if isinstance(value, (Poison, Undef)):
        return ((poison if isinstance(value, Poison) else undef)(value.type.scalar),) * value.type.count
    return None


def uniform_int(value: Value) -> ConstInt | None:
    """The constant integer that `value` is, or holds in every lane."""
    if isinstance(value, ConstAggregate) and isinstance(value.type, VectorType) and len(set(value.elements)) == 1:
        value = value.elements[0]
    return value if isinstance(value, ConstInt) else None
