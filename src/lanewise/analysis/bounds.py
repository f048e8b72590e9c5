"""The least and the greatest value of a polynomial over a loop nest, in terms that are known before it starts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from lanewise.analysis.induction import Induction, Within, is_tracked
from lanewise.analysis.loops import Loop
from lanewise.analysis.polynomials import Polynomial
from lanewise.ir.function import Instruction
from lanewise.ir.operations import inverse_predicate
from lanewise.ir.values import zero

# With these limits on the two factors of each term, no sum of a few terms wraps.
_MAX_STRIDE, _MAX_TRIPS, _MAX_PRODUCT = 1 << 30, 1 << 28, 1 << 58

Conditions = tuple[Within, ...]  # all of them


class Bounds(NamedTuple):
    low: Polynomial
    high: Polynomial  # inclusive
    conditions: Conditions


def bounds(induction: Induction, value: Polynomial, loops: Iterable[Loop]) -> Bounds | None:
    """Take the counts of `loops` out of `value`, which must be linear in them."""
    loops = list(loops)
    counters = {induction.index(loop): loop for loop in loops}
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
        trips = induction.trips(loop)
        distance = bounds(induction, trips.distance, loops) if trips else None
        if not trips or not distance:
            return None
        size = stride.magnitude()
        limit = _MAX_PRODUCT // size.offset if size.constant else _MAX_TRIPS
        conditions += (*distance.conditions, Within(distance.high, limit))
        conditions += () if size.constant else (Within(size, _MAX_STRIDE),)
        for each in trips.conditions:
            if not (ends := bounds(induction, each.value, loops)):
                return None
            conditions += (*ends.conditions, Within(ends.low, each.limit), Within(ends.high, each.limit))
        reach = stride * induction.ceiling(distance.high, trips.step)
        low, high = (low, high + reach) if size is stride else (low + reach, high)
    return Bounds(low, high, conditions)


def bounds_before(induction: Induction, value: Polynomial, loop: Loop, whole: bool = True) -> Bounds | None:
    """Bounds over all of `loop`, or over one iteration as a function of its count, that a guard can compute."""
    found = bounds(induction, value, list(loop.nest())[not whole :])
    if not found:
        return None
    own = induction.index(loop)
    conditions: Conditions = ()
    for each in found.conditions:
        if not (ends := bounds(induction, each.value, [loop])):
            return None
        conditions += (*ends.conditions, Within(ends.low, each.limit), Within(ends.high, each.limit))
    parts = [found.low.without(own), found.high.without(own), found.low.coefficient(own), found.high.coefficient(own)]
    if not all(induction.is_fixed_in(each, loop) for each in (*parts, *(each.value for each in conditions))):
        return None
    return found._replace(conditions=conditions)


def simplified(conditions: Iterable[Within]) -> Conditions | None:
    """Without repeats and those that always hold. None if one never holds."""
    limits: dict[Polynomial, int] = {}
    for value, limit in conditions:
        if value.constant is None:
            limits[value] = min(limit, limits.get(value, limit))
        elif not 0 <= value.constant < limit:
            return None
    return tuple(Within(*each) for each in limits.items())


class Wraparound(NamedTuple):
    """A comparison that only chooses between 0 and a length to add, as for Python's negative indices.

    It chooses 0 if `margin` is not negative, and the `sides` are small and, unless `signed`, not negative.
    """

    outcome: bool  # that chooses 0
    margin: Polynomial
    sides: tuple[Polynomial, ...]
    signed: bool


def wraparound(induction: Induction, test: Instruction) -> Wraparound | None:
    if test.op != "icmp" or not test.users or not is_tracked(test.operands[0]):
        return None
    if not all(user.op == "select" and is_tracked(user) for user in test.users):
        return None
    arms = [arm for arm in (2, 1) if all(user.operands[arm] is zero(user.type) for user in test.users)]
    if not arms:
        return None
    outcome, (left, right) = arms[0] == 1, map(induction.of, test.operands)
    adds_if = inverse_predicate("icmp", test.predicate) if outcome else test.predicate
    if adds_if[-2:] in ("gt", "ge", "eq") and (right.constant or 0) >= 1 << 62:  # a test for overflow
        return Wraparound(outcome, left, (left,), False)
    over = left - right
    margin = {"lt": over, "le": over - 1, "eq": over - 1, "gt": -over, "ge": -over - 1}.get(adds_if[-2:])
    return None if margin is None else Wraparound(outcome, margin, (left, right), adds_if[0] != "u")


def _never_wraps(induction: Induction, test: Wraparound, loop: Loop) -> Conditions | None:
    """Conditions under which `test` chooses 0 all through `loop`."""
    conditions: list[Within] = []
    for value in (test.margin, *(side + (test.signed << 59) for side in test.sides)):
        if not (ends := bounds_before(induction, value, loop)):
            return None
        conditions += [*ends.conditions, Within(ends.low, 1 << 60)]
    return simplified(conditions)


def assume_no_wraparound(induction: Induction, loop: Loop) -> Conditions:
    """Settle in `induction` each test for a negative index that can be made before `loop`, and return the
    conditions for that."""
    conditions: list[Within] = []
    for each in loop.instructions():
        if (test := wraparound(induction, each)) and (found := _never_wraps(induction, test, loop)) is not None:
            induction.settle(each, test.outcome)
            conditions += found
    return simplified(conditions) or ()


def apart(first: Bounds, second: Bounds) -> list[Conditions]:
    """The two ways for ranges of addresses to share no byte. Here `high` is the first byte past a range."""
    given = (*first.conditions, *second.conditions)
    return [(*given, Within(second.low - first.high)), (*given, Within(first.low - second.high))]
