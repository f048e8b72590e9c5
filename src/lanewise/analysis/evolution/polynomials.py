"""Polynomials with integer coefficients, modulo 2**64, over numbered unknowns."""

from __future__ import annotations

from collections.abc import Iterable

Monomial = tuple[int, ...]  # the unknowns that are multiplied, sorted
Terms = tuple[tuple[Monomial, int], ...]  # sorted; coefficients are signed and never zero
WORD, _HALF = 1 << 64, 1 << 63


class Polynomial:
    """
    >>> x, y = unknown(0), unknown(1)
    >>> ((x + 2) * y - x * y).coefficient(1).constant
    2
    """

    __slots__ = ("terms",)

    def __init__(self, terms: Terms = ()) -> None:
        self.terms = terms

    def __repr__(self) -> str:
        return f"Polynomial({self.terms})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.terms)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial(_sum(self.terms, _terms(other), 1)) if other else self

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial(_sum(self.terms, _terms(other), -1)) if other else self

    def __neg__(self) -> Polynomial:
        return self * -1

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return self if other == 1 else Polynomial(_sum((), self.terms, other))
        return collected([(tuple(sorted(a + b)), x * y) for a, x in self.terms for b, y in other.terms])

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
        terms = [(m[: m.index(of)] + m[m.index(of) + 1 :], factor) for m, factor in self.terms if of in m]
        return Polynomial(tuple(sorted(terms)))

    def without(self, of: int) -> Polynomial:
        """Its value where the unknown `of` is zero."""
        return Polynomial(tuple([term for term in self.terms if of not in term[0]]))

    def magnitude(self) -> Polynomial:
        """Itself or its negation, whichever is likelier to be positive."""
        return -self if all(factor < 0 for _, factor in self.symbolic.terms or self.terms) else self


def collected(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    return Polynomial(_sum((), terms, 1))


def _sum(first: Terms, second: Iterable[tuple[Monomial, int]], scale: int) -> Terms:
    sums = dict(first)
    for monomial, factor in second:
        if total := (sums.pop(monomial, 0) + factor * scale + _HALF) % WORD - _HALF:
            sums[monomial] = total
    return tuple(sorted(sums.items()))


def number(value: int) -> Polynomial:
    return Polynomial((((), value),) if value and -_HALF <= value < _HALF else _sum((), (((), value),), 1))


def unknown(index: int) -> Polynomial:
    return Polynomial((((index,), 1),))


def _terms(value: Polynomial | int) -> Terms:
    return value.terms if isinstance(value, Polynomial) else (((), value),)
