"""Python's negative indices: the tests that add a length to an index, and the conditions under which they add none."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.evolution.bounds import bounds_before
from lanewise.analysis.evolution.checks import Conditions, Within, simplified
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.loops import Loop
from lanewise.ir.function import Instruction
from lanewise.ir.operations import inverse_predicate
from lanewise.ir.values import zero


class Wraparound(NamedTuple):
    """A comparison that only chooses between 0 and a length to add, as for Python's negative indices.

    It chooses 0 if `margin` is not negative, and the `sides` are small and, unless `signed`, not negative.
    """

    outcome: bool  # that chooses 0
    margin: Polynomial
    sides: tuple[Polynomial, ...]
    signed: bool


def wraparound(evolution: Evolution, test: Instruction) -> Wraparound | None:
    if test.op != "icmp" or not test.users or not evolution.tracks(test.operands[0]):
        return None
    if not all(user.op == "select" and evolution.tracks(user) for user in test.users):
        return None
    arms = [arm for arm in (2, 1) if all(user.operands[arm] is zero(user.type) for user in test.users)]
    if not arms:
        return None
    outcome, (left, right) = arms[0] == 1, map(evolution.of, test.operands)
    adds_if = inverse_predicate("icmp", test.predicate) if outcome else test.predicate
    if adds_if[-2:] in ("gt", "ge", "eq") and (right.constant or 0) >= 1 << 62:  # a test for overflow
        return Wraparound(outcome, left, (left,), False)
    over = left - right
    margin = {"lt": over, "le": over - 1, "eq": over - 1, "gt": -over, "ge": -over - 1}.get(adds_if[-2:])
    return None if margin is None else Wraparound(outcome, margin, (left, right), adds_if[0] != "u")


def _never_wraps(evolution: Evolution, test: Wraparound, loop: Loop) -> Conditions | None:
    """Conditions under which `test` chooses 0 all through `loop`."""
    conditions: list[Within] = []
    for value in (test.margin, *(side + (test.signed << 59) for side in test.sides)):
        if not (ends := bounds_before(evolution, value, loop)):
            return None
        conditions += [*ends.conditions, Within(ends.low, 1 << 60)]
    return simplified(conditions)


def assume_no_wraparound(evolution: Evolution, loop: Loop) -> Conditions:
    """Settle in `evolution` each test for a negative index that can be made before `loop`, and return the
    conditions for that."""
    conditions: list[Within] = []
    for each in loop.instructions():
        if (test := wraparound(evolution, each)) and (found := _never_wraps(evolution, test, loop)) is not None:
            evolution.settle(each, test.outcome)
            conditions += found
    return simplified(conditions) or ()
