"""Conditions that are tested at run time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import NamedTuple

from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.polynomials import WORD, Polynomial
from lanewise.analysis.loops import Loop
from lanewise.ir.values import Value


class Within(NamedTuple):
    """The condition 0 <= value < limit, of 64 unsigned bits."""

    value: Polynomial
    limit: int = 1 << 62


Conditions = tuple[Within, ...]  # all of them


class Check(NamedTuple):
    """A run-time check. It passes if any one of the alternatives holds."""

    alternatives: tuple[Conditions, ...]
    meaning: str = ""  # what it establishes, in the words of a remark

    @property
    def weight(self) -> int:
        """Roughly its instructions, where the first alternative holds."""
        terms = [each.value.symbolic.terms for each in self.alternatives[0]]
        return sum(1 + sum(len(monomial) + (abs(factor) != 1) for monomial, factor in each) for each in terms)


def inputs_of(check: Check, evolution: Evolution) -> list[Value | Loop]:
    return [each for conditions in check.alternatives for value, _ in conditions for each in evolution.inputs(value)]


def outside(value: Polynomial, low: int, high: int) -> Within:
    """The condition that `value` is none of low..high."""
    return Within(value - (high + 1), WORD - (high + 1 - low))


def simplified(conditions: Iterable[Within]) -> Conditions | None:
    """Without those that others imply, or that always hold. None if one never holds."""
    arcs: dict[Polynomial, list[Within]] = {}
    for each in conditions:
        if each.value.constant is None:
            known = arcs.setdefault(each.value.symbolic, [])
            for other in list(known):
                if both := _common(each, other) or _common(other, each):
                    known.remove(other)
                    each = both
            known.append(each)
        elif each.value.constant % WORD >= each.limit:
            return None
    found = tuple(each for known in arcs.values() for each in known)
    return None if any(_excludes(*pair) for pair in permutations(found, 2)) else found


def _common(first: Within, second: Within) -> Within | None:
    """One condition for two on the same value, if the second range starts inside the first and they meet only there."""
    start = (first.value.offset - second.value.offset) % WORD
    if start >= first.limit or start + second.limit > WORD:
        return None
    return Within(second.value, min(second.limit, first.limit - start))


def _excludes(known: Within, other: Within) -> bool:
    """Whether `other` tests a negative multiple of a value that `known` keeps small, and so never holds."""
    ours, theirs = known.value.symbolic, other.value.symbolic
    scale = theirs.terms[0][1] // ours.terms[0][1]
    if scale >= 0 or -scale * known.limit > WORD // 4 or other.limit > WORD // 4 or theirs != ours * scale:
        return False
    return -WORD // 4 < other.value.offset - scale * known.value.offset < 0


def factored(checks: Sequence[Check]) -> list[Check]:
    """The same, with one check for what all the alternatives of any of them share."""
    shared = [[it for it in each.alternatives[0] if all(it in way for way in each.alternatives)] for each in checks]
    rests = (
        tuple(tuple(it for it in way if it not in own) for way in each.alternatives)
        for each, own in zip(checks, shared)
    )
    common = simplified(it for each in shared for it in each)
    if common is None:
        return list(checks)
    return [Check(ways) for ways in dict.fromkeys([(common,), *rests]) if () not in ways]
