"""Polynomials with integer coefficients, modulo 2**64, over numbered unknowns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

Monomial = tuple[int, ...]  # the unknowns that are multiplied, sorted
WORD = 1 << 64


@dataclass(frozen=True)
class Polynomial:
    """
    >>> x, y = unknown(0), unknown(1)
    >>> ((x + 2) * y - x * y).coefficient(1).constant
    2
    """

    terms: tuple[tuple[Monomial, int], ...] = ()  # sorted; coefficients are signed and never zero

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return collected((*self.terms, *_terms(other)))

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + other * -1

    def __neg__(self) -> Polynomial:
        return self * -1

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        return collected((tuple(sorted(a + b)), x * y) for a, x in self.terms for b, y in _terms(other))

    @property
    def offset(self) -> int:
        """The constant term."""
        return self.terms[0][1] if self.terms and not self.terms[0][0] else 0

    @property
    def constant(self) -> int | None:
        return None if self.terms and self.terms[-1][0] else self.offset

    @property
    def symbolic(self) -> Polynomial:
        """All but the constant term."""
        return Polynomial(self.terms[1:]) if self.offset else self

    @property
    def unknowns(self) -> list[int]:
        return sorted({each for monomial, _ in self.terms for each in monomial})

    def coefficient(self, of: int) -> Polynomial:
        """The terms that hold the unknown `of`, divided by it once."""
        return collected((m[: m.index(of)] + m[m.index(of) + 1 :], factor) for m, factor in self.terms if of in m)

    def without(self, of: int) -> Polynomial:
        """Its value where the unknown `of` is zero."""
        return Polynomial(tuple(term for term in self.terms if of not in term[0]))

    def magnitude(self) -> Polynomial:
        """Itself or its negation, whichever is likelier to be positive."""
        return -self if all(factor < 0 for _, factor in self.symbolic.terms or self.terms) else self


def collected(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    sums: dict[Monomial, int] = {}
    for monomial, factor in terms:
        sums[monomial] = (sums.get(monomial, 0) + factor + WORD // 2) % WORD - WORD // 2
    return Polynomial(tuple(sorted(term for term in sums.items() if term[1])))


def number(value: int) -> Polynomial:
    return collected([((), value)])


def unknown(index: int) -> Polynomial:
    return Polynomial((((index,), 1),))


def _terms(value: Polynomial | int) -> tuple[tuple[Monomial, int], ...]:
    return value.terms if isinstance(value, Polynomial) else (((), value),)
