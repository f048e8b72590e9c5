"""Many checks of whole ranges as few: the walks through one array are taken together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, product
from math import gcd

from lanewise.analysis.dependences.distances import NO_OVERLAP, Iterations, Walk, ranges_apart
from lanewise.analysis.evolution.bounds import Bounds
from lanewise.analysis.evolution.checks import Check, Within, simplified
from lanewise.analysis.evolution.polynomials import Polynomial, collected
from lanewise.ir.types import PTR

_MAX_WAYS = 4


def merged(
    pairs: Sequence[tuple[Walk, Walk]], iterations: Iterations
) -> Iterator[tuple[Check, list[tuple[Walk, Walk]]]]:
    """Each check comes with the pairs that it keeps apart."""

    def array(walk: Walk) -> frozenset[object]:
        return frozenset(it for it in iterations.evolution.inputs(walk.address) if getattr(it, "type", None) is PTR)

    between: dict[frozenset[object], list[tuple[Walk, Walk]]] = {}
    for one, other in pairs:
        between.setdefault(frozenset((array(one), array(other))), []).append((one, other))
    for arrays, listed in between.items():
        walks = list(dict.fromkeys(walk for pair in listed for walk in pair))
        sides = [[it for it in walks if (array(it) == array(walks[0])) == is_first] for is_first in (True, False)]
        hulls = [list(_hulls(each, iterations)) for each in sides] if len(arrays) == 2 and len(listed) > 2 else [[], []]
        ways = [simplified(way) for one, other in product(*hulls) for way in ranges_apart(one, other)]
        if 0 < len(ways) <= _MAX_WAYS and None not in ways:
            yield Check(tuple(each or () for each in ways), NO_OVERLAP), listed


def _hulls(walks: list[Walk], iterations: Iterations) -> Iterator[Bounds]:
    """Where one of them starts first and one ends last: if strides are positive, and if rows run upwards."""
    ranges = [each for walk in walks if (each := iterations.footprint(walk, whole=True))]
    given = tuple(it for each in ranges for it in each.conditions)
    known = {
        index
        for it in (*(each.value for each in given), iterations.evolution.counts[iterations.loop])
        for index in it.unknowns
    }
    for sign in (1, -1) if len(ranges) == len(walks) else ():
        lows = (a.low for a in ranges if all(_is_likely_positive(b.low - a.low, sign) for b in ranges))
        highs = (a.high for a in ranges if all(_is_likely_positive(a.high - b.high, sign) for b in ranges))
        for low, high in islice(product(lows, highs), 1):
            gaps = [gap for each in ranges for gap in (each.low - low, high - each.high)]
            if sign > 0 or any(not known.issuperset(gap.unknowns) for gap in gaps):
                yield Bounds(low, high, (*given, *(Within(_reduced(gap), 1 << 48) for gap in gaps)))


def _is_likely_positive(value: Polynomial, sign: int) -> bool:
    """Its terms of the highest degree are, where its unknowns have this sign."""
    degree = max((len(monomial) for monomial, _ in value.terms), default=0)
    return all(factor * sign**degree > 0 for monomial, factor in value.terms if len(monomial) == degree)


def _reduced(value: Polynomial) -> Polynomial:
    """Without the factor that its terms share, so that one test serves all multiples."""
    shared = gcd(*(factor for _, factor in value.terms))
    return collected((monomial, factor // shared) for monomial, factor in value.terms) if 0 < shared <= 1024 else value
