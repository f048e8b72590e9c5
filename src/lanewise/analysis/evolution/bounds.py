"""The least and the greatest value of a polynomial over a loop nest, in terms that are known before it starts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from lanewise.analysis.evolution.checks import Conditions, Within
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.evolution.trips import trips_of
from lanewise.analysis.loops import Loop
from lanewise.analysis.ranges import Ranges

# With these limits on the two factors of each term, no sum of a few terms wraps.
_MAX_STRIDE, _MAX_TRIPS, _MAX_PRODUCT = 1 << 30, 1 << 28, 1 << 58
_MAX_INDICES = 1 << 12  # a wider range would often take in other arrays, and a check of it would fail


class Bounds(NamedTuple):
    low: Polynomial
    high: Polynomial  # inclusive
    conditions: Conditions


def bounds(evolution: Evolution, value: Polynomial, loops: Iterable[Loop]) -> Bounds | None:
    """Take the counts of `loops` out of `value`, which must be linear in them."""
    loops = list(loops)
    counters = {evolution.index(loop): loop for loop in loops}
    present = [each for each in value.unknowns if each in counters]
    for counter in present:
        if not counters.keys().isdisjoint(value.coefficient(counter).unknowns):
            return None
    low = high = value
    conditions: Conditions = ()
    for counter in present:
        low, high = low.without(counter), high.without(counter)
    for counter in present:
        stride, loop = value.coefficient(counter), counters[counter]
        trips = trips_of(evolution, loop)
        distance = bounds(evolution, trips.distance, loops) if trips else None
        if not trips or not distance:
            return None
        size = stride.magnitude()
        limit = _MAX_PRODUCT // size.offset if size.constant else _MAX_TRIPS
        conditions += (*distance.conditions, Within(distance.high, limit))
        conditions += () if size.constant else (Within(size, _MAX_STRIDE),)
        for each in trips.conditions:
            if not (ends := bounds(evolution, each.value, loops)):
                return None
            conditions += (*ends.conditions, Within(ends.low, each.limit), Within(ends.high, each.limit))
        reach = stride * evolution.ceiling(distance.high, trips.step)
        low, high = (low, high + reach) if size is stride else (low + reach, high)
    return Bounds(low, high, conditions)


def bounds_before(evolution: Evolution, value: Polynomial, loop: Loop, whole: bool = True) -> Bounds | None:
    """Bounds over all of `loop`, or over one iteration as a function of its count, that a guard can compute."""
    found = bounds(evolution, value, list(loop.nest())[not whole :])
    if not found:
        return None
    own = evolution.index(loop)
    conditions: Conditions = ()
    for each in found.conditions:
        if not (ends := bounds(evolution, each.value, [loop])):
            return None
        conditions += (*ends.conditions, Within(ends.low, each.limit), Within(ends.high, each.limit))
    parts = [found.low.without(own), found.high.without(own), found.low.coefficient(own), found.high.coefficient(own)]
    if not all(evolution.is_fixed_in(each, loop) for each in (*parts, *(each.value for each in conditions))):
        return None
    return found._replace(conditions=conditions)


def without_indices(evolution: Evolution, value: Polynomial, loop: Loop, ranges: Ranges) -> tuple[Polynomial, int, int]:
    """Take out the small numbers that the loop computes, such as a table's index; with the least and most they add."""
    low = high = 0
    for index in value.unknowns:
        term, scale = evolution.term_of(index), value.coefficient(index).constant
        if term and scale and loop.defines(term[0]) and term[0].type.bits:
            known = ranges.of(term[0])
            least, most = known.unsigned(term[0].type.bits) if term[1] == "zext" else known[:2]
            if most - least < _MAX_INDICES:
                value, (least, most) = value.without(index), sorted((least * scale, most * scale))
                low, high = low + least, high + most
    return value, low, high
