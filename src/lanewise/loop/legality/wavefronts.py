"""Rows that can run side by side if each stays a few iterations behind the one before, as in a wavefront.

An access of a later row overtakes one of an earlier row that lies further along by more than their lag.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from lanewise.analysis.dependences.distances import NO_OVERLAP, Iterations, Walk, ranges_apart, size_of
from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.evolution.bounds import bounds_before
from lanewise.analysis.evolution.checks import Check, Conditions, Within, simplified
from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.evolution.trips import trips_of
from lanewise.analysis.loops import Loop
from lanewise.ir.types import PTR
from lanewise.loop.legality.body import Obstacle
from lanewise.loop.legality.calls import is_pure
from lanewise.loop.legality.premises import Premises
from lanewise.loop.legality.selections import dependents

_MAX_SKEW, _MAX_CHECKS = 2, 40
_SHORT = 4  # iterations; a check that only shorter rows would pass is not worth making


def is_straight(loop: Loop) -> bool:
    """Whether it has one inner loop, of one block, and no branches but the two that lead back."""
    forks = {block for block in loop.blocks if block.successors[1:]}
    if [len(each.blocks) for each in loop.children] != [1] or forks != {loop.latch, loop.children[0].header}:
        return False
    return all(it.op != "call" or is_pure(it) for it in loop.instructions())


class Wavefront:
    """So many rows of a straight nest, at the least skew that is safe. Raises `Obstacle`."""

    def __init__(self, premises: Premises, rows: int) -> None:
        self.premises, self.rows, self.evolution, self.loop = premises, rows, premises.evolution, premises.loop
        self.iterations = Iterations(self.loop, rows, self.evolution, premises.aliasing, premises.ranges)
        (self.inner,), self.position = self.loop.children, premises.body.position
        self.start, self.end = self.position[self.inner.header.start], self.position[self.inner.header.terminator]
        trips, limits = trips_of(self.evolution, self.inner), premises.limits
        if not trips or not trips.exact or not self.evolution.is_fixed_in(trips.distance, self.loop):
            raise Obstacle("unsupported", "its rows differ in length")
        self.length = self.evolution.ceiling(trips.distance, trips.step) + 1
        self.conditions = (*trips.conditions, Within(trips.distance))
        later = (it for it, at in self.position.items() if at >= self.start and it not in premises.hoisted)
        results = dependents([it for it in later if self.inner.defines(it) or not is_speculatable(it)], self.loop)
        self.ready = [phi for phi in self.loop.header.phis if phi not in results]  # before the last row has ended
        others = dependents([phi for phi in self.loop.header.phis if phi in results], self.loop)
        if any(self.position[it] <= self.end and it not in self.loop.header.phis for it in others):
            raise Obstacle("dependence", "each iteration needs a result of the one before")
        if limits.parts != [limits.count] or premises.reenters or self.loop.latch.terminator.operands[0].op != "icmp":
            raise Obstacle("unsupported", "it has several counts")
        self.skew, checks = self._least_skew()
        self.checks, self.lead = [*premises.checks, *checks], self.skew * (rows - 1)

    def _least_skew(self) -> tuple[int, list[Check]]:
        for skew in range(_MAX_SKEW + 1):
            found = dict.fromkeys(tuple(each) for each in self._ways_apart(skew))
            if all(found) and len(found) <= _MAX_CHECKS:
                return skew, [Check(ways, NO_OVERLAP) for ways in found if () not in ways]
        raise Obstacle("overlap", "one row may access what another writes")

    def _ways_apart(self, skew: int) -> Iterator[list[Conditions]]:
        """For all that may meet. A list is empty if no check could pass."""
        streams, may_meet = self.premises.streams, self.iterations.may_meet
        for one, other in (each for each in product(streams, streams) if may_meet(*each, by_type=False)):
            if self._arrays(one) == self._arrays(other):
                yield from self._in_one_array(one, other, skew)
            elif streams.index(one) < streams.index(other):
                yield self._ranges_apart(one, other)
        pairs = product(streams, self.premises.invariants)
        yield from (self._ranges_apart(*each) for each in pairs if may_meet(*each, by_type=True))

    def _arrays(self, walk: Walk) -> set[object]:
        return {it for it in self.evolution.inputs(walk.address) if getattr(it, "type", None) is PTR}

    def _ranges_apart(self, one: Walk, other: Walk) -> list[Conditions]:
        a, b = (self.iterations.footprint(each, whole=True) for each in (one, other))
        return [kept for way in (ranges_apart(a, b) if a and b else ()) if (kept := simplified(way)) is not None]

    def _in_one_array(self, earlier: Walk, later: Walk, skew: int) -> Iterator[list[Conditions]]:
        """What a later row overtakes must lie ahead of its own access, or behind it by all that is left of a row."""
        along, position = self.evolution.index(self.inner), self.position
        step, own = earlier.address.coefficient(along), later.address.coefficient(along)
        sign = 1 if step.magnitude() is step else -1
        for a, b, rows in product(earlier.offsets, later.offsets, range(1, self.rows)):
            if position[a] < self.start or position[b] > self.end or "store" not in (a.op, b.op):
                continue
            if later.stride is None or earlier.stride != later.stride or (step and own and step != own):
                yield []
                return
            reached = (later.address.without(along) if step else later.address) + later.stride * rows
            gap = (reached + later.offsets[b] - earlier.address - earlier.offsets[a]) * sign
            nearest, size = gap - step * (sign * (skew * rows + self.inner.defines(b))), max(size_of(a), size_of(b))
            first = nearest.without(along)
            if first.constant is not None and -size < first.constant < size + _SHORT * abs(step.constant or 0):
                yield []
            else:
                yield self._is_positive(gap - size if first.magnitude() is first else -nearest - size)

    def _is_positive(self, value: Polynomial) -> list[Conditions]:
        found = bounds_before(self.evolution, value, self.loop)
        conditions = found and simplified((*found.conditions, Within(found.low)))
        return [] if conditions is None else [conditions]
