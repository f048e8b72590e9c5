"""Polynomials modulo 2**64 in atoms, which stand for whatever is not taken apart."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from lanewise.verify.evolution.nests import Nest
from lanewise.verify.facts.intervals import Interval

WORD, HALF = 1 << 64, 1 << 63
Monomial = tuple[int, ...]  # the numbers of the atoms that are multiplied, sorted


class Polynomial:
    """
    >>> x, y = Polynomial([((0,), 1)]), Polynomial([((1,), 1)])
    >>> ((x + 1) * y).substituted(lambda atom: x if atom == 1 else None) == x * x + x
    True
    """

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        self.terms: dict[Monomial, int] = {}
        self._hash = 0
        self._add(terms, 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        self._hash = self._hash or hash(frozenset(self.terms.items()))
        return self._hash

    def __repr__(self) -> str:
        return repr(self.terms)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return self._copy()._add(_terms(other), 1)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self._copy()._add(_terms(other), -1)

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return self if other == 1 else Polynomial()._add(self.terms.items(), other)
        return Polynomial([(tuple(sorted(a + b)), x * y) for a, x in self.terms.items() for b, y in _terms(other)])

    @property
    def offset(self) -> int:
        return self.terms.get((), 0)

    @property
    def is_constant(self) -> bool:
        return not any(self.terms)

    @property
    def symbolic(self) -> Polynomial:
        return self - self.offset if () in self.terms else self

    @property
    def atoms(self) -> set[int]:
        return {atom for monomial in self.terms for atom in monomial}

    def split(self, atom: int) -> tuple[Polynomial, Polynomial]:
        """`a` and `b` for which it is `a * atom + b`, and `b` is without the atom."""
        terms = self.terms.items()
        inside = [(m[: m.index(atom)] + m[m.index(atom) + 1 :], factor) for m, factor in terms if atom in m]
        return Polynomial(inside), Polynomial([each for each in terms if atom not in each[0]])

    def substituted(self, replacement: Callable[[int], Polynomial | None]) -> Polynomial:
        parts: list[tuple[Monomial, int]] = []
        for monomial, factor in self.terms.items():
            replaced = [replacement(atom) for atom in monomial]
            product = [(tuple([atom for atom, by in zip(monomial, replaced) if by is None]), factor)]
            for by in filter(None, replaced):
                product = [(tuple(sorted(a + b)), x * y) for a, x in product for b, y in by.terms.items()]
            parts += product
        return Polynomial(parts)

    def vanishes(self, bits: int) -> bool:
        """Whether its low bits are always zero."""
        return not any(factor % (1 << bits) for factor in self.terms.values())

    def _copy(self) -> Polynomial:
        made = Polynomial.__new__(Polynomial)
        made.terms, made._hash = self.terms.copy(), 0
        return made

    def _add(self, terms: Iterable[tuple[Monomial, int]], scale: int) -> Polynomial:
        """In place, so only while it is being made."""
        sums = self.terms
        for monomial, factor in terms:
            if total := (sums.get(monomial, 0) + factor * scale + HALF) % WORD - HALF:
                sums[monomial] = total
            elif monomial in sums:
                del sums[monomial]
        return self


def number(value: int) -> Polynomial:
    return Polynomial([((), value)])


def _terms(value: Polynomial | int) -> Iterable[tuple[Monomial, int]]:
    return value.terms.items() if isinstance(value, Polynomial) else (((), value),)


class Quotient(NamedTuple):
    """Unsigned, and rounded down."""

    dividend: Polynomial
    divisor: int


class Atom(NamedTuple):
    name: Hashable  # a `Nest` for the number of its finished iterations
    loop: Nest | None = None  # the innermost old loop in which it changes
    interval: Interval | None = None


class Atoms(list[Atom]):
    """By number."""

    def __init__(self) -> None:
        self._numbers: dict[Atom, int] = {}
        self.narrower: dict[Hashable, Interval] = {}  # by name, where more is known than an atom's type says

    def number(self, atom: Atom) -> int:
        if self._numbers.setdefault(atom, len(self)) == len(self):
            self.append(atom)
        return self._numbers[atom]

    def of(self, atom: Atom) -> Polynomial:
        return Polynomial([((self.number(atom),), 1)])

    def counter(self, loop: Nest) -> int:
        return self.number(Atom(loop, loop))

    def quotient(self, dividend: Polynomial, divisor: int) -> Polynomial:
        """Of a dividend that no loop changes."""
        if dividend.is_constant:
            return number(dividend.offset % WORD // divisor)
        return dividend if divisor == 1 else self.of(Atom(Quotient(dividend, divisor)))

    def is_fixed_in(self, polynomial: Polynomial, loop: Nest) -> bool:
        changing = (self[each].loop for each in polynomial.atoms)
        return not any(each and each.header in loop.blocks for each in changing)
