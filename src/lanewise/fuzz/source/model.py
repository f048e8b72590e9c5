"""A generated function as a tree, in no language yet. `printing.SPELLINGS` lists the nodes' operations."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple


class Type(NamedTuple):
    kind: str  # i, u or f; b for a condition, and empty for a statement
    bits: int

    @property
    def name(self) -> str:
        return f"{self.kind}{self.bits}"

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    def wrapped(self, value: int) -> int:
        """
        >>> I8.wrapped(200), U8.wrapped(-1)
        (-56, 255)
        """
        half = 1 << self.bits - 1 if self.kind == "i" else 0
        return (value + half) % (1 << self.bits) - half


STATEMENT, CONDITION = Type("", 0), Type("b", 1)
I8, I16, I32, I64, U8, U16, U32, U64 = INTEGERS = tuple(Type(kind, bits) for kind in "iu" for bits in (8, 16, 32, 64))
F32, F64 = FLOATS = Type("f", 32), Type("f", 64)

# Every function takes these: a count, the length of a row, a stride, a distance, and a number for any use.
SCALARS = ("n", "m", "s", "d", "p")
LOOPS = frozenset({"up", "unrolled", "scalar", "down", "by-two", "until", "forever"})


class Node(NamedTuple):
    op: str
    args: tuple[Node, ...] = ()
    type: Type = STATEMENT
    name: str = ""  # of the variable or array that it reads, writes or counts with
    value: float = 0  # of a constant

    def walk(self) -> Iterator[Node]:
        yield self
        for each in self.args:
            yield from each.walk()


class Array(NamedTuple):
    name: str
    type: Type
    columns: int | str = 0  # of a row: a number or a scalar's name; 0 if it has one axis
    local: int = 0  # its length, if it is the function's own scratch array
    entries: tuple[int, ...] = ()  # of such an array that never changes
    apart: bool = False  # it overlaps no other, which C says with `restrict`
    layout: str = "dense"  # Numba: how the caller lays it out, one of `inputs.LAYOUTS`
    view: str = ""  # Numba: what the function takes of it, one of `printing.VIEWS`


class Program(NamedTuple):
    name: str
    arrays: tuple[Array, ...]
    variables: tuple[tuple[str, Type], ...]  # all start at 0, so that any statement may be left out
    body: Node
    index_type: Type  # of the counters and the scalars
    width: int  # the columns that constants may name; `m` is at least this
    count_from: str = ""  # Numba: the array whose length is `n`
    options: str = ""  # Numba: the decorator's arguments

    @property
    def names(self) -> set[str]:
        return {each.name for each in self.body.walk()}

    @property
    def parameters(self) -> list[Array]:
        names = self.names | {self.count_from}
        return [each for each in self.arrays if not each.local and each.name in names]


def constant(type: Type, value: float) -> Node:
    return Node("constant", (), type, value=float(value) if type.is_float else type.wrapped(int(value)))


def apply(op: str, *args: Node) -> Node:
    """An operation whose result has the type of its last operand."""
    return Node(op, args, args[-1].type)


def test(op: str, *args: Node) -> Node:
    return Node(op, args, CONDITION)


def cast(value: Node, type: Type) -> Node:
    return value if value.type == type else Node("cast", (value,), type)


def block(*statements: Node) -> Node:
    return Node("block", tuple(one for each in statements for one in (each.args if each.op == "block" else (each,))))


def assign(target: Node, value: Node) -> Node:
    """`target` is a variable or a load."""
    return Node("set" if target.op == "variable" else "store", (*target.args, value), name=target.name)
