"""A value as a flat list of lanes, each with its bits and the conditions under which it is poison."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir.layout import DataLayout
from lanewise.ir.types import VOID, ArrayType, StructType, Type
from lanewise.verify.symbolic.terms import Substitution, Term, Terms
from lanewise.verify.verdict import Undecided

MAX_LANES = 4096


class Lane:
    """`value` means nothing while the lane is poison. A pointer also has the `object` that it may access."""

    __slots__ = ("object", "poison", "value")

    def __init__(self, value: Term, poison: int = 0, object: Term | None = None) -> None:
        self.value, self.poison, self.object = value, poison, object

    def under(self, substitution: Substitution) -> Lane:
        object = self.object and substitution.term(self.object)
        return Lane(substitution.term(self.value), substitution.conditions(self.poison), object)

    def poisoned(self, conditions: int) -> Lane:
        return Lane(self.value, self.poison | conditions, self.object) if conditions else self


Lanes = Sequence[Lane]


def members(layout: DataLayout, type: Type, offset: int = 0) -> list[tuple[Type, int]]:
    """The scalars and vectors inside `type`, each with its offset in bytes."""
    if layout.bits(type):
        return [(type, offset)]
    if type is VOID:
        return []
    if not layout.is_sized(type):
        raise Undecided(f"the type {type} is not modelled")
    if layout.store_size(type) > 8 * MAX_LANES:
        raise Undecided(f"a value of type {type} is too large")
    if isinstance(type, StructType):
        parts = [(field, layout.field_offset(type, index)) for index, field in enumerate(type.fields)]
    else:
        assert isinstance(type, ArrayType)
        parts = [(type.element, index * layout.stride(type.element)) for index in range(type.length)]
    return [each for part, start in parts for each in members(layout, part, offset + start)]


def lane_types(layout: DataLayout, type: Type) -> list[Type]:
    if type.count > MAX_LANES:
        raise Undecided(f"a value of type {type} is too large")
    if type.bits:
        return [type.scalar] * type.count
    return [member.scalar for member, _ in members(layout, type) for _ in range(member.count)]


def choose(terms: Terms, condition: Term, a: Lane, b: Lane, poison: int = 0) -> Lane:
    """`a` if the condition holds, else `b`. The poison of the other does not show; `poison` is the condition's."""
    if condition.op == "const":
        return (a if condition.data else b).poisoned(poison)
    poison |= a.poison & b.poison | (a.poison | b.poison) & terms.fast_math
    if (a.poison | b.poison) & ~poison:
        poison |= terms.when(terms.ite(condition, terms.any(a.poison & ~poison), terms.any(b.poison & ~poison)))
    comparable = a.object and b.object and a.object.bits == b.object.bits
    object = terms.ite(condition, a.object, b.object) if a.object and b.object and comparable else None
    return Lane(terms.ite(condition, a.value, b.value), poison, object)


def regroup(terms: Terms, lanes: Lanes, bits: int, big_endian: bool) -> list[Lane]:
    """The same bits in lanes of another width, as a bitcast or a trip through memory gives them."""
    old = lanes[0].value.bits
    if old == bits:
        return list(lanes)
    ordered, made = lanes[::-1] if big_endian else lanes, []
    for low in range(0, old * len(lanes), bits):
        parts, poison = [], 0
        touched = ordered[low // old : (low + bits - 1) // old + 1]
        for index, lane in enumerate(touched, low // old):
            first, last = max(low, index * old), min(low + bits, (index + 1) * old)
            parts.append(terms.extract(lane.value, first - index * old, last - first))
            poison |= lane.poison
        made.append(Lane(terms.concat(parts), poison, touched[-1 if big_endian else 0].object))
    return made[::-1] if big_endian else made


def byte_range(terms: Terms, lane: Lane, start: int, size: int, layout: DataLayout) -> Lane:
    """The part of a lane that lies `start` bytes after its address."""
    bits = lane.value.bits
    if bits == 8 * size:
        return lane
    low = bits - 8 * (start + size) if layout.big_endian else 8 * start
    return Lane(terms.extract(lane.value, low, 8 * size), lane.poison, lane.object)


def joined_bytes(terms: Terms, bytes: Lanes, layout: DataLayout) -> Lane:
    return regroup(terms, bytes, 8 * len(bytes), layout.big_endian)[0]
