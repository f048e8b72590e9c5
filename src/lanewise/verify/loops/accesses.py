"""Shows that each element of a new access does the old one that it claims to, or only reads what can be read."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property

from lanewise.ir.function import Instruction
from lanewise.ir.types import VOID
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Element
from lanewise.verify.algebra.diagrams import TRUE
from lanewise.verify.evolution.bounds import Bounds
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import HALF, Polynomial
from lanewise.verify.facts.metadata import vouches
from lanewise.verify.facts.objects import Objects
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.symbols import require
from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.symbolic.terms import Term

ACCESSES = frozenset({"load", "store", "masked.load", "masked.store"})
_MAX_GAP = 4096  # bytes between two accesses; more might hold a protected page


class Accesses:
    def __init__(self, group: Group, bounds: Bounds, extents: dict[Instruction, tuple[Value, Value, Value]]) -> None:
        """`extents` has, for an old load, the pointer that starts its object and the offsets of that object's ends."""
        self.group, self.old, self.conditions, self.layout = group, group.old, group.conditions, group.symbols.layout
        self.bounds, self.extents = bounds, extents
        self.times: dict[Instruction, int] = {}  # of the new accesses so far
        self.stores: dict[Nest, list[tuple[int, int]]] = {}  # the paths of an old store and of its new one
        self.has_stored = False
        self._stream = cache(group.in_lane)
        self._is_inside = cache(self._inside_extent)

    def run(self, it: Instruction, path: int) -> None:
        group, conditions, type = self.group, self.conditions, it.access_type.scalar
        elements, size = group.witness.accesses.get(it, ()), self.layout.store_size(type)
        require(len(elements) == it.access_type.count and self.layout.bits(type) == 8 * size, "the witness fits")
        self.times[it], self.has_stored = len(self.times), self.has_stored or it.type is VOID
        olds = list(dict.fromkeys(each.access for each in elements if each))
        promises = (vouches(old, *each, group.symbols.module) for each in it.metadata.items() for old in olds)
        require(olds and all(promises), "a new access promises no more than the old")
        pointer, is_real = self._past_spare(it, path)
        loaded = []
        for at, element in enumerate(elements):
            enabled = group.truth(it.operands[1 + (it.type is VOID)], path, at) if "masked" in it.op else TRUE
            happens = conditions.both(conditions.both(path, is_real), enabled)
            stands_in = self._matched(it, pointer, at, element, path, happens) if element else 0
            if not conditions.implies(happens, stands_in):
                require(it.type is not VOID, "no byte is written that the old code leaves alone")
                self._check_readable(it, pointer, at * size, happens, olds)
            loaded.append(group.symbols.symbol((it, at), type))
        if it.type is not VOID:
            group.values[it] = loaded

    def check_stores(self, loop: Nest, finishing: int) -> None:
        """At the end of an iteration of a new loop."""
        for old, new in self.stores.get(loop, ()):
            require(self.conditions.implies(self.conditions.both(old, finishing), new), "no store is left out")

    def address(self, access: Instruction, lane: int) -> tuple[Polynomial, int]:
        address = self.old.evolution.of(access.pointer)
        stream = self._stream(address.symbolic, lane)
        return stream, address.offset

    def _past_spare(self, it: Instruction, path: int) -> tuple[Value, int]:
        """A lane that is switched off may go to a slot of the new code's own. Returns where and when it does not."""
        match it.pointer:
            case Instruction(op="select", operands=[test, pointer, Instruction(op="alloca") as spare]):
                if spare in self.group.symbols.added:
                    size, align = Objects(self.group.symbols.function).declared(spare)
                    fits = self.layout.store_size(it.access_type) <= size and it.align <= align
                    require(fits and it.metadata.keys() <= {"dbg"}, "an access fits the spare slot")
                    return pointer, self.group.truth(test, path)
        return it.pointer, TRUE

    def _matched(self, it: Instruction, pointer: Value, at: int, element: Element, path: int, happens: int) -> int:
        """Returns the paths on which one of the old accesses happens."""
        group, conditions, old = self.group, self.conditions, element.access
        loop, offset = group.nest.level[it.parent], at * self.layout.store_size(old.access_type)
        is_alike = old.access_type is it.access_type.scalar and old.op == it.op.removeprefix("masked.")
        require(is_alike and group.twins[loop] is self.old.nest.level[old.parent], "an access stays what it was")
        require(it.align <= old.align and offset % it.align == 0, "an access keeps its alignment")
        ways = []
        for lane in element.lanes:
            theirs = self.old.iterations[lane].paths[old.parent]
            ways.append(both := conditions.both(theirs, path))
            require(conditions.implies(both, happens), "no lane of an access is masked off")
            require(self._is_at(old, lane, pointer, offset, both), "an access keeps its address")
            if it.type is VOID:
                self.stores.setdefault(loop, []).append((theirs, happens))
                stored = self.old.value(old.operands[0], lane)
                group.refines(stored, group.lanes(it.operands[0])[at], both, "a stored value")
        return conditions.some(ways)

    def _is_at(self, old: Instruction, lane: int, pointer: Value, offset: int, path: int) -> bool:
        group, before = self.group, self.old.value(old.pointer, lane)
        (found,) = group.lanes(pointer)
        (stream, start), ours = self.address(old, lane), group.evolution.of(pointer)
        is_equal = ours + (offset - start) == stream
        value = before.value if is_equal else group.symbols.terms.displace(found.value, offset)
        return self.conditions.refines(before, Lane(value, found.poison, found.object), path)

    def _check_readable(self, it: Instruction, pointer: Value, offset: int, path: int, olds: list[Instruction]) -> None:
        """It lies between two old accesses of its object, or inside that object's extent."""
        conditions, (lane,) = self.conditions, self.group.lanes(pointer)
        require(conditions.never(path, lane.poison), "no address is poison")
        address, size = self.group.evolution.of(pointer) + offset, self.layout.store_size(it.access_type.scalar)
        near = [
            (start - address.offset, access)
            for start, access, theirs in self._neighbours.get((address.symbolic, lane.object), ())
            if abs(start - address.offset) < _MAX_GAP and conditions.implies(path, theirs)
        ]
        is_aligned = it.align == 1 or any(x.align >= it.align and (at + offset) % it.align == 0 for at, x in near)
        require(is_aligned, "a further load is aligned")
        ends = [start + self.layout.store_size(each.access_type) for start, each in near]
        if not near or min(start for start, _ in near) > 0 or max(ends) < size:
            inside = (self._is_within(old, lane, address, size, path) for old in olds if old in self.extents)
            require(any(inside), "a further load can be read")

    @cached_property
    def _neighbours(self) -> dict[tuple[Polynomial, Term | None], list[tuple[int, Instruction, int]]]:
        """The old accesses by stream and object, each with its offset and its path."""
        found: dict[tuple[Polynomial, Term | None], list[tuple[int, Instruction, int]]] = {}
        for access in (each for each in self.old.instructions if each.op in ACCESSES):
            for lane, now in enumerate(self.old.iterations):
                stream, offset = self.address(access, lane)
                key = stream.symbolic, self.old.value(access.pointer, lane).object
                found.setdefault(key, []).append((stream.offset + offset, access, now.paths[access.parent]))
        return found

    def _is_within(self, old: Instruction, pointer: Lane, address: Polynomial, size: int, path: int) -> bool:
        root = self.extents[old][0]
        if pointer.object is not self.group.symbols.outside(root)[0].object:
            return False
        if self._is_tested(old, address, size, path):
            return True
        for lane in range(self.group.vf):
            # Where the old address has no atom of its lane, it says where any lane would read.
            stream, start = self.address(old, lane)
            generic = self.old.evolution.of(old.pointer)
            if (shift := address - stream - start).is_constant and shift.offset == 0 and self._is_closed(generic):
                return self._is_inside(old, size)
        return any(self._between(old, address, size))

    def _is_closed(self, address: Polynomial) -> bool:
        atoms = (self.old.atoms[each] for each in address.atoms)
        return all(not loop or name is loop for name, loop, _ in atoms)

    def _between(self, old: Instruction, address: Polynomial, size: int) -> Iterator[bool]:
        """A gap in a vector lies between places that lanes would read."""
        stream, shifts = self.old.evolution.of(old.pointer).symbolic, []
        for other in (each for each in self.extents if self.old.evolution.of(each.pointer).symbolic == stream):
            if self.extents[other] == self.extents[old] and self._is_closed(stream) and self._is_inside(other, size):
                places = (self.address(other, lane) for lane in range(self.group.vf))
                shifts += [each.offset for each in (at + start - address for at, start in places) if each.is_constant]
        yield bool(shifts) and min(shifts) <= 0 <= max(shifts)

    def _inside_extent(self, old: Instruction, size: int) -> bool:
        """In every iteration of the nest, whether or not the old code comes to it."""
        evolution = self.old.evolution
        root, start, end = map(evolution.of, self.extents[old])
        offset = evolution.of(old.pointer) - root
        return all(self.bounds.within(each, 0, HALF - 1 - size) for each in (offset - start, end - offset - size))

    def _is_tested(self, old: Instruction, address: Polynomial, size: int, path: int) -> bool:
        """The path has passed a test of this very offset against the room in the object."""
        group, terms = self.group, self.group.symbols.terms
        root, start, end = map(self.old.evolution.of, self.extents[old])
        for offset, room, test in self._tests():
            match room:
                case Instruction(op="usub.sat", operands=[length, spare]):
                    beyond, short = address - root - start - offset, group.evolution.of(spare)
                    if beyond.is_constant and short.is_constant and 0 <= beyond.offset <= short.offset + 1 - size:
                        is_room = group.evolution.of(length) == end - start
                        if (
                            is_room
                            and test is not terms.true
                            and self.conditions.implies(path, self.conditions.of(test))
                        ):
                            return True
        return False

    def _tests(self) -> Iterator[tuple[Polynomial, Value, Term]]:
        """For each lane of each `offset < splat(room)` so far."""
        group = self.group
        for it, lanes in list(group.values.items()):
            match it:
                case Instruction(predicate="ult", operands=[offsets, Instruction(op="shufflevector") as rooms]):
                    inserted = rooms.operands[0]
                    if isinstance(inserted, Instruction) and inserted.op == "insertelement":
                        room = inserted.operands[1]
                        for at, lane in enumerate(lanes):
                            if not lane.poison and group.lanes(rooms)[at].value is group.lanes(room)[0].value:
                                yield group.evolution.of(offsets, "", at), room, lane.value
