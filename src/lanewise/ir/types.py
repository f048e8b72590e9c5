"""LLVM's types. Equal types are one object, so compare them with `is`."""

from __future__ import annotations

from functools import cache


class Type:
    """Any type. Those without a subclass (void, label, token, scalable vectors) are only carried along."""

    __slots__ = ("bits", "count", "depth", "scalar", "text")

    def __init__(self, text: str, bits: int = 0) -> None:
        self.text = text
        self.bits = bits  # of the whole integer, float or vector; 0 for pointers and the rest
        self.scalar: Type = self  # a vector's element
        self.count = 1  # a vector's lanes
        self.depth = 0  # how deep arrays and structs nest in it

    def __repr__(self) -> str:
        return self.text


class IntType(Type):
    __slots__ = ()


class FloatType(Type):
    __slots__ = ()


class PointerType(Type):
    __slots__ = ("space",)
    space: int


class VectorType(Type):
    """A vector of fixed length."""

    __slots__ = ()


class ScalableType(Type):
    """`<vscale x minimum x element>`."""

    __slots__ = ("element", "minimum")
    element: Type
    minimum: int


class ArrayType(Type):
    __slots__ = ("element", "length")
    element: Type
    length: int


class StructType(Type):
    __slots__ = ("fields", "packed")
    fields: tuple[Type, ...]
    packed: bool


@cache
def integer(bits: int) -> IntType:
    return IntType(f"i{bits}", bits)


@cache
def pointer(space: int) -> PointerType:
    made = PointerType(f"ptr addrspace({space})" if space else "ptr")
    made.space = space
    return made


@cache
def vector(element: Type, count: int) -> VectorType:
    made = VectorType(f"<{count} x {element.text}>", element.bits * count)
    made.scalar, made.count = element, count
    return made


@cache
def scalable(element: Type, minimum: int) -> ScalableType:
    made = ScalableType(f"<vscale x {minimum} x {element.text}>")
    made.element, made.minimum = element, minimum
    return made


@cache
def array(element: Type, length: int) -> ArrayType:
    made = ArrayType(f"[{length} x {element.text}]")
    made.element, made.length, made.depth = element, length, element.depth + 1
    return made


@cache
def struct(fields: tuple[Type, ...], packed: bool, name: str) -> StructType:
    """A struct; `name` is empty for a literal one."""
    body = "{ " + ", ".join(field.text for field in fields) + " }" if fields else "{}"
    made = StructType(name or (f"<{body}>" if packed else body))
    made.fields, made.packed = fields, packed
    made.depth = 1 + max((field.depth for field in fields), default=0)
    return made


@cache
def other(text: str) -> Type:
    return Type(text)


def shaped_like(shape: Type, element: Type) -> Type:
    """`element`, in as many lanes as `shape` has."""
    if isinstance(shape, ScalableType):
        return scalable(element, shape.minimum)
    return vector(element, shape.count) if isinstance(shape, VectorType) else element


def member(aggregate: Type, index: int) -> Type:
    """The type of a struct's field, or of an array's or a vector's element."""
    if isinstance(aggregate, StructType):
        return aggregate.fields[index]
    return aggregate.element if isinstance(aggregate, (ArrayType, ScalableType)) else aggregate.scalar


@cache
def holds_vector(type: Type) -> bool:
    """Whether it is a vector, or has one among its members."""
    if isinstance(type, StructType):
        return any(map(holds_vector, type.fields))
    return holds_vector(type.element) if isinstance(type, ArrayType) else isinstance(type, (VectorType, ScalableType))


VOID = other("void")
PTR = pointer(0)
I1, I8, I16, I32, I64 = integer(1), integer(8), integer(16), integer(32), integer(64)
HALF, BFLOAT = FloatType("half", 16), FloatType("bfloat", 16)
FLOAT, DOUBLE = FloatType("float", 32), FloatType("double", 64)
FLOATS = {
    each.text: each
    for each in (
        *(HALF, BFLOAT, FLOAT, DOUBLE),
        *(FloatType("x86_fp80", 80), FloatType("fp128", 128), FloatType("ppc_fp128", 128)),
    )
}
