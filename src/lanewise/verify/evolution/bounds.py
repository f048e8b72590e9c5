"""Shows that a polynomial stays in a range, all through a loop nest, where the run-time checks have passed.

Nothing is compared modulo 2**64. A polynomial is written as a sum of parts that are known to be small: tested values,
narrow atoms, and strides times counts. Its range is the sum of theirs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.values import ConstInt, Value
from lanewise.verify.evolution.counts import LARGE, Count, relation
from lanewise.verify.evolution.evolution import Evolution
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import HALF, WORD, Atoms, Monomial, Polynomial, Quotient
from lanewise.verify.facts.intervals import Interval

_MAX_PARTS = 3  # tested values in one sum


class Tested(NamedTuple):
    """0 <= value < limit"""

    value: Polynomial
    limit: int


Choice = list[list[Tested]]  # all of one of the lists hold


def established(condition: Value, evolution: Evolution) -> list[Choice]:
    """What holds where `condition` is true, and not poison."""
    match condition:
        case Instruction(op="and"):
            return [choice for each in condition.operands for choice in established(each, evolution)]
        case Instruction(op="or"):
            ways: Choice = []
            for parts in (established(each, evolution) for each in condition.operands):
                ways += parts[0] if len(parts) == 1 else [[it for each in parts if len(each) == 1 for it in each[0]]]
            return [ways]
        case Instruction(op="icmp", predicate="ult", operands=[value, ConstInt() as limit]) if value.type.bits == 64:
            return [[[Tested(evolution.of(value), limit.value)]]]
    return []


class Bounds:
    def __init__(self, atoms: Atoms, counts: Callable[[Nest], Count | None], given: Sequence[Choice]) -> None:
        self.atoms, self.counts, self.given = atoms, counts, given
        ranges: dict[Polynomial, list[Interval]] = {}
        for value, limit in (each for choice in given if len(choice) == 1 for each in choice[0]):
            found, known = (-value.offset, limit - 1 - value.offset), ranges.setdefault(value.symbolic, [])
            for other in list(known):
                if both := _common(other, found):
                    known.remove(other)
                    found = both
            known.append(found)
        self._tested: dict[Monomial, list[tuple[Polynomial, Interval]]] = {}
        for value, intervals in ranges.items():
            for monomial in value.terms:
                self._tested.setdefault(monomial, []).extend((value, each) for each in intervals)
        self._spans: dict[tuple[Polynomial, int], list[Interval]] = {}
        self._last: dict[Nest, tuple[Polynomial, int] | None] = {}

    def also(self, given: Sequence[Choice]) -> Bounds:
        return Bounds(self.atoms, self.counts, [*self.given, *given])

    def shows(self, claim: Callable[[Bounds], bool], about: Polynomial) -> bool:
        """Whether `claim` holds outright, or in each alternative of one check on what it is `about`."""
        if claim(self):
            return True
        atoms = about.atoms
        near = sorted(self._cases, key=lambda each: (-len(each[0] & atoms), len(each[0])))
        return any(all(map(claim, cases)) for _, cases in near)

    def within(self, value: Polynomial, low: int, high: int) -> bool:
        """Whether it is congruent to a number from `low` to `high`."""
        for signed, start in (value, low), (value * -1, -high):
            if found := self._least(signed):
                room = high - low - found[1]
                if any((a - start) % WORD + b - a <= room for a, b in self._spans_of(found[0], _MAX_PARTS)):
                    return True
        return False

    def last(self, loop: Nest) -> tuple[Polynomial, int] | None:
        """An invariant bound on the count of the loop's finished iterations, and a number that bounds that."""
        if loop not in self._last:
            self._last[loop] = None
            count = self.counts(loop)
            if count and (found := self._least(count.distance * -1)) and found[1] <= LARGE:
                most, step = found[0] * -1, count.step
                span = self._narrowest(most)
                is_invariant = not any(self.atoms[each].loop for each in most.atoms)
                if is_invariant and span and span[0] >= 0 and span[1] <= LARGE:
                    if all(self.within(*each) for each in count.conditions):
                        self._last[loop] = self.atoms.quotient(most + (step - 1), step), -(-span[1] // step)
        return self._last[loop]

    def decides(self, test: Instruction, outcome: bool, evolution: Evolution) -> bool:
        """Whether a comparison has this outcome wherever it is not poison."""
        if not (holds := relation(test, outcome)):
            return False
        low, high = evolution.of(holds.low), evolution.of(holds.high)
        if holds.kind in ("eq", "ne"):
            return self.within(high - low, *((0, 0) if holds.kind == "eq" else (1, WORD - 1)))
        least, strict = -HALF if holds.sign == "s" else 0, holds.kind == "lt"
        for fixed, other, sign in (low, high, 1), (high, low, -1):
            if fixed.is_constant:
                edge = (fixed.offset - least) % WORD + least + sign * strict
                return self.within(other, *((edge, least + WORD - 1) if sign > 0 else (least, edge)))
        return self.within(low, least // 2, LARGE - 1) and self.within(high - low, strict, LARGE)

    @cached_property
    def _cases(self) -> list[tuple[set[int], list[Bounds]]]:
        """For each check with alternatives: its atoms, and the bounds in each."""
        sure = [each for each in self.given if len(each) == 1]
        return [
            (
                {atom for way in choice for each in way for atom in each.value.atoms},
                [Bounds(self.atoms, self.counts, [*sure, [way]]) for way in choice],
            )
            for choice in self.given
            if len(choice) > 1
        ]

    def _least(self, value: Polynomial) -> tuple[Polynomial, int] | None:
        """Without counts, and the most by which `value` exceeds that."""
        slack = 0
        for atom in value.atoms:
            name = self.atoms[atom].name
            if isinstance(name, Nest) or (isinstance(name, Again) and isinstance(name.of, Nest)):
                loop, (stride, value) = self.atoms[atom].loop, value.split(atom)
                span, last = self._narrowest(stride), self.last(loop) if loop else None
                if not span or not last or span[0] < 0 < span[1]:
                    return None
                if isinstance(name, Again):
                    last = self.atoms.quotient(last[0], name.divisor), last[1] // name.divisor
                slack += max(-span[0], span[1]) * last[1]
                value += stride * last[0] if span[0] < 0 else 0
        return value, slack

    def _narrowest(self, value: Polynomial) -> Interval | None:
        """Read as a signed number."""
        found = [((a + HALF) % WORD - HALF, b - a) for a, b in self._spans_of(value, _MAX_PARTS)]
        found = [(low, low + width) for low, width in found if low + width < HALF]
        return (max(low for low, _ in found), min(high for _, high in found)) if found else None

    def _spans_of(self, value: Polynomial, parts: int) -> list[Interval]:
        """Intervals, each of which holds a number that is congruent to it."""
        key, offset = (value.symbolic, parts), value.offset
        if key not in self._spans:
            self._spans[key] = []
            self._spans[key] = list(dict.fromkeys((a, b) for a, b in self._sums(*key) if b - a < WORD))
        return [(low + offset, high + offset) for low, high in self._spans[key]]

    def _sums(self, value: Polynomial, parts: int) -> Iterator[Interval]:
        if not value.terms:
            yield 0, 0
            return
        fewest = min(value.terms, key=lambda each: len(self._tested.get(each, ())))
        ways = {
            (*_times(tested, interval, factor // own), parts - 1): None
            for monomial, factor in (value.terms.items() if parts and fewest in self._tested else ())
            for tested, interval in self._tested[monomial]
            if factor % (own := tested.terms[monomial]) == 0
        }
        if len(fewest) == 1 and (natural := self._natural(fewest[0])):
            ways[Polynomial([(fewest, value.terms[fewest])]), _scaled(natural, value.terms[fewest]), parts] = None
        for part, (low, high), left in ways:
            if high - low < WORD:
                yield from ((low + a, high + b) for a, b in self._spans_of(value - part, left))

    def _natural(self, atom: int) -> Interval | None:
        name, _, interval = self.atoms[atom]
        if isinstance(name, Quotient) and (span := self._narrowest(name.dividend)) and span[0] >= 0:
            return span[0] // name.divisor, span[1] // name.divisor
        return self.atoms.narrower.get(name.of if isinstance(name, Again) else name, interval)


class Again(NamedTuple):
    """The name of an atom's value in another iteration."""

    of: object
    which: int = -1  # tells several apart
    divisor: int = 1  # of a count


def _common(first: Interval, second: Interval) -> Interval | None:
    """Of two arcs on the circle of 64-bit numbers: what they share, if that is one arc."""
    for (low, high), (start, end) in (first, second), (second, first):
        if (offset := (start - low) % WORD) <= high - low and offset + end - start < WORD:
            return low + offset, min(high, low + offset + end - start)
    return None


@lru_cache(4096)
def _times(value: Polynomial, interval: Interval, factor: int) -> tuple[Polynomial, Interval]:
    return value * factor, _scaled(interval, factor)


def _scaled(interval: Interval, factor: int) -> Interval:
    low, high = sorted(end * factor for end in interval)
    return low, high
