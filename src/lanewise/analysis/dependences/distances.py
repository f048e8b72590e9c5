"""Whether two groups of accesses can meet, and the run-time checks under which they cannot."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

from lanewise.analysis.aliasing import SCOPE_DECLARATION, Aliasing, Place
from lanewise.analysis.evolution.bounds import Bounds, bounds_before, without_indices
from lanewise.analysis.evolution.checks import Check, Conditions, Within, outside, simplified
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.periods import count_divisor
from lanewise.analysis.evolution.polynomials import Polynomial, unknown
from lanewise.analysis.loops import Loop
from lanewise.analysis.ranges import Ranges
from lanewise.ir.function import Instruction
from lanewise.ir.types import PTR
from lanewise.ir.values import Constant

_NEAR_ROWS = 4
NO_OVERLAP = "the arrays do not overlap"


@dataclass(eq=False)
class Walk:
    """Accesses whose addresses differ by constants."""

    address: Polynomial  # without a constant
    offsets: dict[Instruction, int]
    stride: Polynomial | None = None  # from one iteration to the next; None if each has an address of its own

    @property
    def reads(self) -> bool:
        return any(each.op == "load" for each in self.offsets)

    @property
    def writes(self) -> bool:
        return any(each.op == "store" for each in self.offsets)

    @property
    def low(self) -> int:
        return min(self.offsets.values())

    @property
    def high(self) -> int:
        """The end of the last access."""
        return max(offset + size_of(access) for access, offset in self.offsets.items())


class Swaps(NamedTuple):
    """Of two walks: the lanes in which the second's accesses have changed places with one lane of the first's."""

    earlier: bool = True
    same: bool = True
    later: bool = True


def size_of(access: Instruction) -> int:
    return access.parent.function.module.layout.store_size(access.access_type)


def apart_in_one_run(
    pairs: Iterable[tuple[Sequence[Instruction], Sequence[Instruction]]],
    aliasing: Aliasing,
    evolution: Evolution,
    loop: Loop | None,
) -> list[Check]:
    """Checks that keep each pair of streams apart in one run of loop-free code, which may stand in `loop`.

    There is one for each distance. That between pointers which step together is what it was before the loop.
    """
    ranges: dict[Polynomial, tuple[int, int]] = {}
    for pair in pairs:
        starts = [(aliasing.address(each[0]).sum[0], 0) for each in pair]
        one, other = (Walk(Polynomial(), {it: aliasing.address(it).offset for it in each}) for each in pair)
        distance = evolution.flat(starts[1]) - evolution.flat(starts[0])
        if loop and not evolution.is_fixed_in(distance, loop):
            on_entry = evolution.expanded(starts[1]) - evolution.expanded(starts[0])
            if on_entry.symbolic and evolution.is_fixed_in(on_entry, loop):
                distance = on_entry
        low, high = one.low - other.high + 1 - distance.offset, one.high - other.low - 1 - distance.offset
        distance = distance.symbolic
        if -distance in ranges:
            distance, low, high = -distance, -high, -low
        known = ranges.get(distance, (low, high))
        ranges[distance] = min(low, known[0]), max(high, known[1])
    return [Check(((outside(distance, *ends),),), NO_OVERLAP) for distance, ends in ranges.items()]


def ranges_apart(first: Bounds, second: Bounds) -> list[Conditions]:
    """The two ways for ranges of addresses to share no byte. Here `high` is the first byte past a range."""
    given = (*first.conditions, *second.conditions)
    return [(*given, Within(second.low - first.high)), (*given, Within(first.low - second.high))]


class Iterations:
    """Any `vf` iterations of `loop` that follow one another.

    An answer lists the ways for accesses to stay apart: it is empty if none is known, and holds () if they always do.
    """

    def __init__(self, loop: Loop, vf: int, evolution: Evolution, aliasing: Aliasing, ranges: Ranges) -> None:
        self.loop, self.vf, self.evolution, self.aliasing, self.ranges = loop, vf, evolution, aliasing, ranges
        self.counter = evolution.index(loop)
        self._reach, self._places = cache(self.footprint), cache(self._places_of)  # each walk is in many pairs

    def walks(self, accesses: Iterable[Instruction], varying: Container[object]) -> list[Walk]:
        """`varying` holds the values that may differ from one iteration to the next."""
        found: dict[Polynomial, Walk] = {}
        for access in accesses:
            address = self.evolution.of(access.pointer)
            if address.symbolic not in found:
                stride = address.coefficient(self.counter)
                scattered = self.counter in stride.unknowns or any(x in varying for x in self.evolution.inputs(address))
                found[address.symbolic] = Walk(address.symbolic, {}, None if scattered else stride)
            found[address.symbolic].offsets[access] = address.offset
        return list(found.values())

    def footprint(self, walk: Walk, whole: bool) -> Bounds | None:
        """The first byte, and the end of the last: in the whole loop, or in one iteration."""
        address, least, most = without_indices(self.evolution, walk.address, self.loop, self.ranges)
        found = self._whole_range(address) if whole else bounds_before(self.evolution, address, self.loop, whole)
        return found and Bounds(found.low + (walk.low + least), found.high + (walk.high + most), found.conditions)

    def _whole_range(self, address: Polynomial) -> Bounds | None:
        """It may walk at a part of the loop's pace."""
        evolution = self.evolution
        for index in address.unknowns:
            term, scale = evolution.term_of(index), address.coefficient(index).constant or 0
            if term and scale > 0 and (divisor := count_divisor(term[0], evolution, self.loop)):
                rest, count = (
                    bounds_before(evolution, it, self.loop) for it in (address.without(index), unknown(self.counter))
                )
                if rest and count:
                    reach = evolution.quotient(count.high, divisor) * scale
                    return Bounds(rest.low, rest.high + reach, (*rest.conditions, *count.conditions))
        return bounds_before(evolution, address, self.loop)

    def may_meet(self, one: Walk, other: Walk, by_type: bool) -> bool:
        """Distances that hold within one iteration say nothing here, so only objects, scopes and perhaps types count.

        Types tell only that a load does not read what a store wrote. A store may still reuse bytes of another type.
        """
        if not one.writes and not other.writes:
            return False
        pairs = product(self._places(one, by_type), self._places(other, by_type))
        return not all(self.aliasing.places_apart(a, b) for a, b in pairs)

    def ways_apart(self, one: Walk, other: Walk, swaps: Swaps) -> list[Conditions]:
        """Once the loop's limits are in place."""
        ways: list[Conditions] = []
        a, b = self._reach(one, whole=False), self._reach(other, whole=False)
        if a and b and one.stride and {each.coefficient(self.counter) for each in (*a[:2], *b[:2])} == {one.stride}:
            given, step = (*a.conditions, *b.conditions), one.stride.magnitude()
            if one.stride.constant and (a.high - a.low).constant and (b.high - b.low).constant:
                ways.append((*given, *self._at_a_safe_distance(a, b, one.stride.constant, swaps)))
            elif down := self._shared_columns(one, other):
                ways += [(*given, Within(down - step * self.vf))] * (not swaps.same)
            elif not self._share_a_row(a, b, one.stride):
                given += (Within(step, 1 << 40),)
                for first, second in (a, b), (b, a):
                    ways.append((*given, Within(second.low - first.high - step * (self.vf - 1))))
                if not swaps.same:
                    ways.append((*given, Within(step - (a.high - b.low)), Within(step - (b.high - a.low))))
        elif (a := self._reach(one, whole=True)) and (b := self._reach(other, whole=True)):
            ways += ranges_apart(a, b)
        return [kept for each in ways if (kept := simplified(each)) is not None]

    def _share_a_row(self, a: Bounds, b: Bounds, stride: Polynomial) -> bool:
        """Whether one lane's range starts about where another's does, and is too long for a check to pass."""
        gaps = (b.low - a.low - stride * rows for rows in range(1 - self.vf, self.vf) if rows)
        is_long = not (a.high - a.low).constant and not (b.high - b.low).constant
        return is_long and not stride.constant and any(each.constant is not None for each in gaps)

    def _at_a_safe_distance(self, a: Bounds, b: Bounds, step: int, swaps: Swaps) -> list[Within]:
        """Two ranges that move at one pace. One test serves unless they may meet within an iteration alone."""
        last, sizes = self.vf - 1, [(each.high - each.low).offset for each in (a, b)]
        is_one_array = not any(getattr(it, "type", None) is PTR for it in self.evolution.inputs(b.low - a.low))
        same = swaps.same or (swaps.earlier and swaps.later and is_one_array)
        lanes = [(-last, -1)] * swaps.earlier + [(0, 0)] * same + [(1, last)] * swaps.later
        unsafe: list[tuple[int, int]] = []
        for low, high in sorted(sorted((-step * first, -step * final)) for first, final in lanes):
            low, high = low - sizes[1] + 1, high + sizes[0] - 1
            unsafe.append((unsafe.pop()[0] if unsafe and low <= unsafe[-1][1] + 1 else low, high))
        return [outside(b.low - a.low, *each) for each in unsafe]

    def ways_apart_from_itself(self, walk: Walk) -> list[Conditions]:
        """For no two iterations to share a byte that one of them writes."""
        if not walk.stride:
            return []
        step = walk.stride.magnitude()
        ways: list[Conditions] = []
        if row := self.footprint(walk, whole=False):
            if row.low.coefficient(self.counter) == row.high.coefficient(self.counter) == walk.stride:
                ways.append((*row.conditions, Within(step, 1 << 40), Within(step - (row.high - row.low))))
            if down := self._shared_columns(walk, walk):
                ways.append((*row.conditions, Within(down - step * self.vf)))
        return [kept for each in ways if (kept := simplified(each)) is not None]

    def _shared_columns(self, one: Walk, other: Walk) -> Polynomial | None:
        """The bytes of a row, if in each lane an inner loop takes both down one column, a few rows apart."""
        counts = [each for each in self.evolution.inputs(one.address) if isinstance(each, Loop)]
        inner = [each for each in counts if each is not self.loop and each.header in self.loop.blocks]
        span = max(one.high, other.high) - min(one.low, other.low)
        if len(inner) != 1 or not one.stride or span > abs(one.stride.constant or 0):
            return None
        down = one.address.coefficient(self.evolution.index(inner[0]))
        is_near = any(other.address - one.address == down * rows for rows in range(-_NEAR_ROWS, _NEAR_ROWS + 1))
        return down.magnitude() if is_near else None

    def constant_step(self, walk: Walk) -> int | None:
        """Its stride, if the count of the loop is all that moves it."""
        is_plain = walk.stride is not None and self.evolution.is_fixed_in(walk.address.without(self.counter), self.loop)
        return walk.stride.constant if is_plain and walk.stride is not None else None

    def _places_of(self, walk: Walk, by_type: bool) -> set[Place]:
        return {self._place(access, by_type) for access in walk.offsets}

    def _place(self, access: Instruction, by_type: bool) -> Place:
        """A check holds for one run of a block. A scope may come from LLVM's check of one run of an inner loop."""
        stream, tbaa, scopes, noalias, _ = self.aliasing.place(access)
        place = Place(stream, tbaa if by_type else "", scopes, noalias)
        if self.evolution.forest.innermost[access.parent] is self.loop:
            return place
        is_declared = self.aliasing.domains(place.scopes) | self.aliasing.domains(place.noalias) <= self._declared
        return place if is_declared else place._replace(scopes="", noalias="")

    @cached_property
    def _declared(self) -> set[str]:
        """The domains of the scopes that are declared outside the loop alone, and so hold for a whole run of it."""
        found: dict[bool, set[str]] = {False: set(), True: set()}
        for it in self.aliasing.function.instructions():
            if it.callee == SCOPE_DECLARATION and isinstance(scopes := it.operands[0], Constant):
                found[self.loop.defines(it)] |= self.aliasing.domains(scopes.text)
        return found[False] - found[True]
