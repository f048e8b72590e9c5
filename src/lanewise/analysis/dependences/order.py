"""What must run before what, within a stretch of one block. Sets of instructions are bit masks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lanewise.analysis.aliasing import Aliasing, Place
from lanewise.analysis.effects import Effect, effects
from lanewise.analysis.evolution.addresses import Stream, period
from lanewise.analysis.readable import Extents
from lanewise.ir.function import Instruction
from lanewise.ir.groups import loads_after_stores
from lanewise.ir.rewrite import Assumption, Disjoint, Untouched
from lanewise.ir.types import PointerType

_ACCESSES = {"load": False, "masked.load": False, "store": True, "masked.store": True}  # whether each writes
_MAX_PLACES, _MAX_BYTES, _MAX_FIELDS = 96, 512, 32


class Field(NamedTuple):
    """The bytes that an access touches in its stream."""

    offset: int
    size: int
    exact: bool

    def misses(self, other: Field, period: int) -> bool:
        """Whether they are different fields of records of `period` bytes. Only a power of two survives a wrap."""
        period = period if self.exact and other.exact else period & -period
        return self.size <= (other.offset - self.offset) % period <= period - other.size


@dataclass
class Accesses:
    """Those at one place, since the last barrier."""

    reads: int = 0
    writes: int = 0
    unsized: int = 0  # calls, which may touch any offset
    conflicts: list[Accesses] = field(default_factory=list)  # at other streams that may overlap
    strided: list[tuple[Accesses, int]] = field(default_factory=list)  # in arrays of records of this size
    fields: dict[Field, int] = field(default_factory=dict)  # the accesses of each
    siblings: list[Accesses] = field(default_factory=list)  # at the same stream, itself included


@dataclass
class Segment:
    """A run of instructions that all execute if one does, and in which no memory is freed."""

    extents: dict[Stream, Extents] = field(default_factory=lambda: defaultdict(Extents))


class Dependences:
    """A barrier is an instruction that may not return, or whose memory effects are unknown: no access crosses it."""

    def __init__(self, instructions: list[Instruction], aliasing: Aliasing) -> None:
        self.instructions, self.aliasing = instructions, aliasing
        self.index = {instruction: position for position, instruction in enumerate(instructions)}
        self.after = [0] * len(instructions)  # what each must follow, besides its operands
        self.by_field: dict[Instruction, int] = {}  # the part of that which is in other records of one array
        self.segments: dict[Instruction, Segment] = {}  # of plain loads and stores
        self.bystanders: list[Instruction] = []  # calls with effects that are no barriers
        self._barrier = self._since_barrier = self._hidden = 0
        self._segment = Segment()
        self._places: dict[Place, Accesses] = {}
        self._bytes: dict[Stream, dict[int, tuple[int, int]]] = {}  # each byte's last writer, and its readers since
        for position, instruction in enumerate(instructions):
            if found := effects(instruction, aliasing.module):
                bit = 1 << position
                self.after[position] = (self._barrier | self._order(instruction, bit, found)) & ~bit

    def mask(self, instructions: Iterable[Instruction]) -> int:
        found = 0
        for instruction in instructions:
            found |= 1 << self.index[instruction]
        return found

    def members(self, mask: int) -> Iterator[Instruction]:
        while mask:
            lowest = mask & -mask
            yield self.instructions[lowest.bit_length() - 1]
            mask ^= lowest

    @cached_property
    def ancestors(self) -> list[int]:
        """All that each instruction follows, directly or not."""
        found: list[int] = []
        index = self.index
        for instruction, pending in zip(self.instructions, self.after):
            for operand in instruction.operands if instruction.op != "phi" else ():
                if operand in index:
                    pending |= 1 << index[operand]
            reached = pending
            while pending:
                last = pending.bit_length() - 1
                reached |= found[last]
                pending &= ~(found[last] | 1 << last)
            found.append(reached)
        return found

    def independent(self, instructions: list[Instruction]) -> bool:
        mask, ancestors, index = self.mask(instructions), self.ancestors, self.index
        return not any(ancestors[index[instruction]] & mask for instruction in instructions)

    def is_free(self, instruction: Instruction) -> bool:
        """Whether only its operands hold it in place."""
        return instruction.op != "phi" and not effects(instruction, self.aliasing.module) & ~Effect.MAY_TRAP

    def assumptions(self, span: list[Instruction]) -> list[Assumption]:
        """The facts that let the accesses of `span` change places."""
        places: dict[Place, list[Instruction]] = {}
        for instruction in span:
            if instruction.op in _ACCESSES:
                places.setdefault(self.aliasing.place(instruction), []).append(instruction)
        found: list[Assumption] = []
        groups = [(place, tuple(group), any(_ACCESSES[each.op] for each in group)) for place, group in places.items()]
        for position, (place, group, writes) in enumerate(groups):
            for other_place, other, other_writes in groups[max(0, position - 2 * _MAX_PLACES) : position]:
                if (writes or other_writes) and place.stream != other_place.stream:
                    reason = self.aliasing.places_apart(place, other_place)
                    found += [Disjoint(other, group, reason)] if reason else self._other_fields(other, group)
                    for stored, loaded in (place, other_place), (other_place, place):
                        if self.aliasing.is_unseen(stored, loaded):
                            found += [
                                Disjoint(*it, "guard") for it in loads_after_stores(places[stored], places[loaded])
                            ]
        accesses = [each for group in places.values() for each in group if each in self.index]
        within = set(span)
        for call in self.bystanders:
            if call in within:
                found.append(Untouched(call, tuple(each for each in accesses if not self._ordered(call, each))))
        return found

    def _other_fields(self, first: Sequence[Instruction], second: Sequence[Instruction]) -> list[Disjoint]:
        address, layout = self.aliasing.address, self.aliasing.layout
        record = period(address(first[0]).stream, address(second[0]).stream)
        if record == 1:
            return []
        sides: list[dict[Field, list[Instruction]]] = [{}, {}]
        for fields, accesses in zip(sides, (first, second)):
            for it in (each for each in accesses if layout.is_sized(each.access_type)):
                own = Field(address(it).offset, layout.store_size(it.access_type), address(it).exact)
                fields.setdefault(own, []).append(it)
        pairs = (
            (accesses, [it for other, them in sides[1].items() if own.misses(other, record) for it in them])
            for own, accesses in sides[0].items()
        )
        return [Disjoint(tuple(accesses), tuple(apart), "fields") for accesses, apart in pairs if apart]

    def _ordered(self, first: Instruction, second: Instruction) -> bool:
        early, late = sorted((self.index[first], self.index[second]))
        return bool(self.after[late] >> early & 1)

    def _order(self, instruction: Instruction, bit: int, found: Effect) -> int:
        layout = self.aliasing.layout
        if found == Effect.MAY_TRAP:
            return 0
        if len(self._places) < _MAX_PLACES:
            if instruction.op in _ACCESSES and layout.is_sized(instruction.access_type):
                if (size := layout.store_size(instruction.access_type)) <= _MAX_BYTES:
                    self._since_barrier |= bit
                    return self._access(instruction, bit, size)
            elif found & Effect.ARGUMENTS_ONLY and not found & Effect.MAY_STOP and _has_scalar_pointers(instruction):
                self._since_barrier |= bit
                return self._call(instruction, bit, found)
        earlier = self._barrier | self._since_barrier
        self._barrier, self._since_barrier = bit, 0
        self._segment, self._places, self._bytes = Segment(), {}, {}
        return earlier

    def _at(self, place: Place) -> Accesses:
        if place not in self._places:
            made = Accesses()
            made.siblings.append(made)
            for other_place, other in self._places.items():
                if other_place.stream == place.stream:
                    made.siblings.append(other)
                    other.siblings.append(made)
                elif not self.aliasing.places_apart(place, other_place):
                    size = period(place.stream, other_place.stream)
                    for one, two, places in (made, other, (other_place, place)), (other, made, (place, other_place)):
                        if not self.aliasing.is_unseen(*places):
                            one.strided.append((two, size)) if size > 1 else one.conflicts.append(two)
            self._places[place] = made
        return self._places[place]

    def _access(self, access: Instruction, bit: int, size: int) -> int:
        writes, address = _ACCESSES[access.op], self.aliasing.address(access)
        here, earlier = self._at(self.aliasing.place(access)), 0
        for other in here.conflicts:
            earlier |= other.writes | other.reads if writes else other.writes
        own = Field(address.offset, size, address.exact)
        for other, record in here.strided:
            met = other.writes | other.reads if writes else other.writes
            for each, accesses in other.fields.items() if met else ():
                met &= ~accesses if own.misses(each, record) else -1
            earlier |= met
            self.by_field[access] = self.by_field.get(access, 0) | met
        if own in here.fields or len(here.fields) < _MAX_FIELDS:
            here.fields[own] = here.fields.get(own, 0) | bit
        for other in here.siblings:
            earlier |= other.unsized if writes else other.unsized & other.writes
        touched = self._bytes.setdefault(address.stream, {})
        wrap = (1 << self.aliasing.layout.index_bits(access.pointer.type)) - 1
        for offset in range(address.offset, address.offset + size):
            writer, readers = touched.get(offset & wrap, (0, 0))
            earlier |= writer | readers if writes else writer
            touched[offset & wrap] = (bit, 0) if writes else (writer, readers | bit)
        here.writes, here.reads = here.writes | bit * writes, here.reads | bit * (not writes)
        if access.op in ("load", "store"):
            self.segments[access] = self._segment
            self._segment.extents[address.stream].add(address.offset, address.offset + size)
        return earlier

    def _call(self, call: Instruction, bit: int, found: Effect) -> int:
        self.bystanders.append(call)
        earlier, writes = 0, bool(found & Effect.WRITES)
        if found & Effect.HIDDEN:
            earlier, self._hidden = self._hidden, bit
        if writes:
            self._segment = Segment()
        for pointer in call.arguments if found & (Effect.READS | Effect.WRITES) else ():
            if isinstance(pointer.type, PointerType):
                here = self._at(Place(self.aliasing.addresses.of(pointer).stream))
                for other in here.conflicts + here.siblings + [each for each, _ in here.strided]:
                    earlier |= other.writes | other.reads if writes else other.writes
                here.writes, here.reads = here.writes | bit * writes, here.reads | bit * (not writes)
                here.unsized |= bit
        return earlier


def _has_scalar_pointers(call: Instruction) -> bool:
    return all("ptr" not in each.type.text or isinstance(each.type, PointerType) for each in call.arguments)
