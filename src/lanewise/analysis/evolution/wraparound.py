"""Wraparound that hides an address: Python's negative indices, and narrow arithmetic without flags. Both are
assumed not to happen, in return for values whose ranges a check has to test."""

from __future__ import annotations

from collections.abc import Iterable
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


def assume_no_negative_index(evolution: Evolution, loop: Loop) -> list[Within]:
    """Settle in `evolution` each such test that can be made before `loop`. Returns what must hold all through it."""
    needed: list[Within] = []
    for each in loop.instructions():
        if each not in evolution.settled and (test := wraparound(evolution, each)):
            values = (test.margin, *(side + (test.signed << 59) for side in test.sides))
            if throughout(evolution, claims := [Within(value, 1 << 60) for value in values], loop) is not None:
                evolution.settle(each, test.outcome)
                needed += claims
    return needed


def assume_no_overflow(evolution: Evolution, loop: Loop) -> list[Within]:
    """The same for the narrow integers that the loop's addresses are extended from."""
    needed: list[Within] = []
    for access in (each for each in loop.instructions() if each.op in ("load", "store")):
        for term in filter(None, map(evolution.term_of, evolution.of(access.pointer).unknowns)):
            if loop.defines(term[0]) and (narrow := evolution.narrow_number(term)):
                claim = Within(narrow.value + narrow.signed * (1 << narrow.bits - 1), 1 << narrow.bits)
                if throughout(evolution, [claim], loop) is not None:
                    evolution.unwrap(term)
                    needed.append(claim)
    return needed


def throughout(evolution: Evolution, claims: Iterable[Within], loop: Loop) -> Conditions | None:
    """Conditions, known before `loop`, under which the claims hold in all its iterations."""
    conditions: list[Within] = []
    for value, limit in claims:
        if not (ends := bounds_before(evolution, value, loop)):
            return None
        conditions += [*ends.conditions, Within(ends.low, limit), *[Within(ends.high, limit)] * (limit < 1 << 60)]
    return simplified(conditions)
