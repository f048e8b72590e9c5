"""Addresses as base + linear terms + constant."""

import math
from typing import NamedTuple

from lanewise.ir import types
from lanewise.ir.function import Instruction
from lanewise.ir.layout import DataLayout
from lanewise.ir.types import IntType, PointerType, StructType
from lanewise.ir.values import ConstInt, ConstOffset, Value

Term = tuple[Value, str]  # an integer, and how it reaches the index width: "", "sext" or "zext"
Stream = tuple[Value, frozenset[tuple[Term, int]]]
Sum = tuple[dict[Term, int], int]
_MAX_DEPTH, _MAX_TERMS = 32, 8


class Address(NamedTuple):
    """`base + sum(scale * term) + offset` in bytes, wrapping at the index width."""

    base: Value
    terms: dict[Term, int]
    offset: int
    stream: Stream  # equal for addresses that differ by a constant
    exact: bool = True  # the sum does not wrap

    @property
    def sum(self) -> Sum:
        """With the base as one of the terms."""
        return {(self.base, ""): 1, **self.terms}, self.offset


class Addresses:
    """Takes pointers apart. The result holds wherever the pointer is not poison.

    With `prefers_sign`, a `zext nneg` is read as the `sext` that it equals, so that it matches a signed comparison.
    """

    def __init__(self, layout: DataLayout, prefers_sign: bool = False) -> None:
        self.layout, self.prefers_sign = layout, prefers_sign
        self._addresses: dict[Value, Address] = {}
        self._sums: dict[Term, Sum] = {}
        self._wrapping: set[Value] = set()  # the integers whose sums hold only modulo their width

    def of(self, pointer: Value, depth: int = 0) -> Address:
        if (known := self._addresses.get(pointer)) is None:
            known = self._decompose(pointer, depth) or Address(pointer, {}, 0, (pointer, frozenset()))
            self._addresses[pointer] = known
        return known

    def distance(self, first: Value, second: Value) -> int | None:
        """The bytes from `first` to `second`, where that is a constant."""
        start, end = self.of(first), self.of(second)
        return end.offset - start.offset if start.stream == end.stream else None

    def _decompose(self, pointer: Value, depth: int) -> Address | None:
        if isinstance(pointer, ConstOffset):
            inner = self.of(pointer.base)
            return inner._replace(offset=_wrapped(inner.offset + pointer.offset, self.layout.index_bits(pointer.type)))
        if pointer.op != "getelementptr" or depth > _MAX_DEPTH or not isinstance(pointer.type, PointerType):
            return None
        assert isinstance(pointer, Instruction)
        if (step := self._step(pointer)) is None:
            return None
        inner, bits = self.of(pointer.operands[0], depth + 1), self.layout.index_bits(pointer.type)
        terms, offset = add_sums((inner.terms, inner.offset), step, 1)
        is_exact = inner.exact and "inbounds" in pointer.flags and self._wrapping.isdisjoint(pointer.operands)
        if not step[0]:
            return Address(inner.base, inner.terms, _wrapped(offset, bits), inner.stream, is_exact)
        terms = {term: scale for term, exact in terms.items() if (scale := _wrapped(exact, bits))}
        if len(terms) > _MAX_TERMS:
            return None
        return Address(inner.base, terms, _wrapped(offset, bits), (inner.base, frozenset(terms.items())), is_exact)

    def _step(self, gep: Instruction) -> Sum | None:
        """The bytes that a getelementptr adds."""
        if not self.layout.is_sized(gep.element_type):
            return None
        total: Sum = {}, 0
        stepped: types.Type = types.array(gep.element_type, 0)
        bits = self.layout.index_bits(gep.type)
        for index in gep.operands[1:]:
            if isinstance(stepped, StructType):
                assert isinstance(index, ConstInt)
                total = total[0], total[1] + self.layout.field_offset(stepped, index.value)
                stepped = stepped.fields[index.value]
            elif index.type.bits > bits or isinstance(stepped, types.VectorType):
                return None
            else:
                stepped = types.member(stepped, 0)
                total = add_sums(total, self.sum(index, "sext" * (index.type.bits < bits)), self.layout.stride(stepped))
        return total

    def sum(self, value: Value, extension: str = "", depth: int = 0) -> Sum:
        """An integer as linear terms and a constant."""
        if isinstance(value, ConstInt):
            return {}, value.value if extension == "zext" else value.signed
        if (known := self._sums.get((value, extension))) is None:
            if isinstance(value, Instruction) and isinstance(value.type, IntType) and depth < _MAX_DEPTH:
                known = self._expand(value, extension, depth + 1)
            if known is None or len(known[0]) > _MAX_TERMS:
                known = {(value, extension): 1}, 0
            self._sums[value, extension] = known
        return known

    def _expand(self, value: Instruction, extension: str, depth: int) -> Sum | None:
        op = value.op
        if op == "zext":
            return self.sum(value.operands[0], "sext" if self.prefers_sign and "nneg" in value.flags else "zext", depth)
        if op == "sext":
            return self.sum(value.operands[0], "sext", depth) if extension != "zext" else None
        if op == "or" and "disjoint" in value.flags:
            op = "add"  # it wraps in neither sense
        elif extension and {"sext": "nsw", "zext": "nuw"}[extension] not in value.flags:
            return None
        if op not in ("add", "sub", "mul", "shl"):
            return None
        left, right = (self.sum(operand, extension, depth) for operand in value.operands)
        if not extension and (
            value.flags.isdisjoint(("nsw", "disjoint")) or self._wrapping.intersection(value.operands)
        ):
            self._wrapping.add(value)
        if op in ("add", "sub"):
            return add_sums(left, right, 1 if op == "add" else -1)
        if op == "shl":
            return add_sums(({}, 0), left, 1 << right[1]) if not right[0] and 0 <= right[1] < value.type.bits else None
        if left[0] and right[0]:
            return None
        return add_sums(({}, 0), right, left[1]) if right[0] else add_sums(({}, 0), left, right[1])


def period(first: Stream, second: Stream) -> int:
    """The bytes of which the distance between two streams is always a multiple, such as the size of a record."""
    if first[0] is not second[0]:
        return 1
    return math.gcd(*add_sums((dict(first[1]), 0), (dict(second[1]), 0), -1)[0].values())


def add_sums(left: Sum, right: Sum, scale: int) -> Sum:
    """`left + scale * right`."""
    terms = left[0]
    if right[0]:
        terms = dict(terms)
        for term, factor in right[0].items():
            terms[term] = terms.get(term, 0) + scale * factor
            if not terms[term]:
                del terms[term]
    return terms, left[1] + scale * right[1]


def _wrapped(value: int, bits: int) -> int:
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half
