"""Shows that bytes which the new loop reads, and the old one may not, can be read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.values import Value
from lanewise.verify.algebra.diagrams import FALSE
from lanewise.verify.evolution.bounds import Bounds
from lanewise.verify.evolution.polynomials import HALF, Polynomial, Quotient
from lanewise.verify.facts.objects import PAGE, Objects
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.old_lanes import OldLanes
from lanewise.verify.semantics.intrinsics import is_hiding
from lanewise.verify.symbolic.terms import Term
from lanewise.verify.verdict import require


class Extent(NamedTuple):
    """The pointer that starts an object, and the offsets from there of its ends."""

    root: Value
    start: Value
    end: Value


def extents_of(old: OldLanes) -> dict[Instruction, Extent]:
    """For the old loads of objects whose size is known. Call it on the function as it was."""
    objects, found = Objects(old.symbols.function), {}
    ends_of = cache(objects.extent)
    for it in (each for each in old.instructions if each.op == "load"):
        root, *others = objects.roots(it.pointer) or [it]
        if not others and not old.nest.defines(root) and (ends := ends_of(root)):
            found[it] = Extent(root, *ends)
    return found


class FurtherLoads:
    def __init__(self, group: Group, bounds: Bounds, extents: dict[Instruction, Extent]) -> None:
        self.group, self.old, self.conditions, self.bounds = group, group.old, group.conditions, bounds
        self.extents, self.size = extents, group.symbols.layout.store_size
        self._stays_inside, self._page_of = cache(self._inside), cache(self._page)
        self._read_pages = cache(self._pages_read)

    def check(self, it: Instruction, pointer: Value, offset: int, path: int, olds: Sequence[Instruction]) -> None:
        """One element of the new load `it`, which stands for `olds`. An object has no holes, so it may lie between two
        places that can be read."""
        conditions, (lane,) = self.conditions, self.group.lanes(pointer)
        require(conditions.never(path, lane.poison), "no address is poison")
        address, size = self.group.evolution.of(pointer) + offset, self.size(it.access_type.scalar)
        near = [
            (start - address.offset, access, conditions.implies(path, theirs))
            for start, access, theirs in self._places.get((address.symbolic, lane.object), ())
            if abs(start - address.offset) < PAGE
        ]
        aligning = (runs and x.align >= it.align and (start + offset) % it.align == 0 for start, x, runs in near)
        require(it.align == 1 or any(aligning), "a further load is aligned")
        pages = self._read_pages(address.symbolic, lane.object, path) if self._may_overread(pointer) else ()
        spans = [
            (at, at + self.size(x.access_type))
            for at, x, runs in near
            if runs or (pages and self._page_of(x) in pages) or self._stays_inside(x)
        ]
        is_between = spans and min(spans)[0] <= 0 and max(end for _, end in spans) >= size
        extents = (self.extents[each] for each in olds if each in self.extents)
        is_tested = (self._is_tested(each, lane.object, address, size, path) for each in extents)
        require(is_between or any(is_tested), "a further load can be read")

    @cached_property
    def _places(self) -> dict[tuple[Polynomial, Term | None], list[tuple[int, Instruction, int]]]:
        """The old accesses of all lanes by stream and object, each with its offset and its path."""
        found: dict[tuple[Polynomial, Term | None], list[tuple[int, Instruction, int]]] = {}
        for access in (each for each in self.old.instructions if each.op in ("load", "store")):
            for lane, now in enumerate(self.old.iterations):
                stream, offset = self.old.address(access, lane)
                key = stream.symbolic, self.old.value(access.pointer, lane).object
                found.setdefault(key, []).append((stream.offset + offset, access, now.paths[access.parent]))
        return found

    def _inside(self, load: Instruction) -> bool:
        """Whether it is inside its object for all counts of the nest, even those at which it does not run."""
        if load not in self.extents:
            return False
        root, start, end = map(self.old.evolution.of, self.extents[load])
        return self._stays_between(load, root + start, root + end)

    def _stays_between(self, access: Instruction, start: Polynomial, end: Polynomial) -> bool:
        atoms, size, address = self.old.atoms, self.size(access.access_type), self.old.evolution.of(access.pointer)
        if self.group.witness.active or any(atoms[each].loop not in (None, atoms[each].name) for each in address.atoms):
            return False
        return all(self.bounds.within(each, 0, HALF - 1 - size) for each in (address - start, end - address - size))

    def _may_overread(self, pointer: Value) -> bool:
        """Whether LLVM cannot tell its object, and memory is protected by whole pages."""
        while isinstance(pointer, Instruction) and pointer.op == "getelementptr" and not pointer.flags:
            pointer = pointer.operands[0]
        function = self.group.symbols.function
        is_watched = function.module.triple.startswith(("aarch64", "arm")) or "sanitize_" in " ".join(
            function.attributes
        )
        return is_hiding(pointer) and not is_watched

    def _page(self, access: Instruction) -> int | None:
        """The atom that numbers a page in which it stays, for all counts."""
        address = self.old.evolution.of(access.pointer)
        for number, (name, _, _) in enumerate(list(self.old.atoms)):
            if isinstance(name, Quotient) and name.divisor == PAGE and name.dividend.atoms <= address.atoms:
                start = self.old.atoms.of(self.old.atoms[number]) * PAGE
                if self._stays_between(access, start, start + PAGE):
                    return number
        return None

    def _pages_read(self, stream: Polynomial, object: Term | None, path: int) -> set[int]:
        """Those in which the old loop is sure to access a byte, on this path."""
        paths: dict[int, int] = {}
        for _, access, theirs in self._places.get((stream, object), ()):
            if (page := self._page_of(access)) is not None:
                paths[page] = self.conditions.either(paths.get(page, FALSE), theirs)
        return {page for page, theirs in paths.items() if self.conditions.implies(path, theirs)}

    def _is_tested(self, extent: Extent, object: Term | None, address: Polynomial, size: int, path: int) -> bool:
        """Whether the path has passed a test of this very offset against the room in the object."""
        root, start, end = map(self.old.evolution.of, extent)
        for offset, length, short, test in self._tests():
            beyond = address - root - start - offset
            if beyond.is_constant and short.is_constant and 0 <= beyond.offset <= short.offset + 1 - size:
                if length == end - start and self.conditions.implies(path, self.conditions.of(test)):
                    return object is self.group.symbols.outside(extent.root)[0].object
        return False

    def _tests(self) -> Iterator[tuple[Polynomial, Polynomial, Polynomial, Term]]:
        """For each lane of each `offset < splat(usub.sat(length, short))` so far: those three, and its outcome."""
        group, of = self.group, self.group.evolution.of
        for it, lanes in list(group.values.items()):
            match it:
                case Instruction(predicate="ult", operands=[offsets, Instruction(op="shufflevector") as rooms]):
                    match rooms.operands[0]:
                        case Instruction(operands=[_, Instruction(op="usub.sat") as room, _]):
                            for at, lane in enumerate(lanes):
                                if not lane.poison and group.lanes(rooms)[at].value is group.lanes(room)[0].value:
                                    yield of(offsets, "", at), of(room.operands[0]), of(room.operands[1]), lane.value
