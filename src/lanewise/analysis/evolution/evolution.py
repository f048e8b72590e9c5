"""Integers and addresses as polynomials in invariants and the iteration counts of loops.

`Addresses` gives a value as a linear sum, and knows which flags let an extension pass an operation. Here the terms of
that sum are opened in turn: products, and the phis of loops.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lanewise.analysis.evolution.addresses import Addresses, Sum, Term
from lanewise.analysis.evolution.polynomials import WORD, Monomial, Polynomial, collected, number, unknown
from lanewise.analysis.loops import Loop, LoopForest
from lanewise.ir.function import Instruction
from lanewise.ir.layout import DataLayout
from lanewise.ir.types import PTR, IntType
from lanewise.ir.values import ConstInt, Value

_MAX_DEPTH, _MAX_TERMS, _MAX_JOINS = 40, 24, 3
_NO_WRAP = {"sext": "nsw", "zext": "nuw"}


class Unsigned(NamedTuple):
    """A narrow integer, extended with zeros."""

    value: Value


class Quotient(NamedTuple):
    """An unsigned division, rounded down."""

    dividend: Polynomial
    divisor: int


class Least(NamedTuple):
    """The smallest of some unsigned numbers."""

    parts: tuple[Polynomial, ...]


class Narrow(NamedTuple):
    """`scale` times the extension of a number of so many bits, which is congruent to `value`."""

    value: Polynomial
    bits: int
    signed: bool
    scale: int = 1


# What an unknown stands for: a value, extended with its sign, or the count of a loop's finished iterations.
Atom = Value | Unsigned | Loop | Quotient | Least


class Evolution:
    """Takes apart values, and the header phis of `loops`.

    Results hold modulo the index width, wherever the value is not poison, and under what it has been told to assume.
    """

    def __init__(self, forest: LoopForest, loops: Iterable[Loop], layout: DataLayout) -> None:
        self.forest, self.layout, self.bits = forest, layout, layout.index_bits(PTR)
        self.loops = {loop.header: loop for loop in loops if loop.is_simple}
        self.atoms: list[Atom] = []
        self.settled: dict[Value, bool] = {}  # comparisons, with their outcomes
        self.same: dict[Value, Value] = {}  # values that equal a constant, or one from before their loop
        self.unwrapped: dict[Term, None] = {}  # narrow arithmetic without flags, which an extension passes all the same
        self.counts: dict[Loop, Polynomial] = {}  # only so many of a loop's iterations are of interest
        self._addresses = Addresses(layout, prefers_sign=True)
        self._numbers: dict[Atom, int] = {}
        self._known: dict[Term, Polynomial] = {}
        self._whole: dict[Term, Polynomial] = {}

    def tracks(self, value: Value) -> bool:
        """Whether `of` takes it."""
        return value.type is PTR or (isinstance(value.type, IntType) and 1 < value.type.bits <= min(self.bits, 64))

    def of(self, value: Value, extension: str = "sext", depth: int = 0) -> Polynomial:
        """A pointer, or an integer after this extension."""
        if (found := self._whole.get((value, extension))) is None:
            found = self._whole[value, extension] = self.expanded(self._sum(value, extension), depth)
        return found

    def expanded(self, linear: Sum, depth: int = 0) -> Polynomial:
        parts, offset = linear
        terms: list[tuple[Monomial, int]] = [((), offset)]
        for term, scale in parts.items():
            terms += [(monomial, factor * scale) for monomial, factor in self._term(term, depth + 1).terms]
        return collected(terms)

    def flat(self, linear: Sum) -> Polynomial:
        """The sum as it is, with an unknown for each term."""
        return sum((self._opaque(term) * scale for term, scale in linear[0].items()), number(linear[1]))

    def step(self, phi: Instruction, loop: Loop) -> Polynomial | None:
        """What each iteration adds to a header phi, modulo the phi's width."""
        return self._excess((phi, ""), phi.incoming(loop.latch), loop, 0) if self.tracks(phi) else None

    def stride(self, pointer: Value, loop: Loop) -> int | None:
        """The bytes by which each iteration moves `pointer`, where that is a constant."""
        if not self.tracks(pointer):
            return None
        address, counter = self.of(pointer), self.index(loop)
        return address.coefficient(counter).constant if self.is_fixed_in(address.without(counter), loop) else None

    def is_fixed_in(self, polynomial: Polynomial, loop: Loop) -> bool:
        """Whether it has one value all through `loop`, which is known on entry."""
        for each in self.inputs(polynomial):
            if each.header in loop.blocks if isinstance(each, Loop) else loop.defines(each):
                return False
        return True

    def inputs(self, polynomial: Polynomial) -> Iterator[Value | Loop]:
        """The values and the counts that it is computed from."""
        for atom in map(self.atoms.__getitem__, polynomial.unknowns):
            if isinstance(atom, Quotient):
                yield from self.inputs(atom.dividend)
            elif isinstance(atom, Least):
                yield from (each for part in atom.parts for each in self.inputs(part))
            else:
                yield atom.value if isinstance(atom, Unsigned) else atom

    def index(self, atom: Atom) -> int:
        if atom not in self._numbers:
            self._numbers[atom] = len(self.atoms)
            self.atoms.append(atom)
        return self._numbers[atom]

    def settle(self, comparison: Value, outcome: bool) -> None:
        self.settled[comparison] = outcome
        self._known, self._whole = {}, {}

    def equate(self, value: Value, other: Value) -> None:
        self.same[value] = other
        self._known, self._whole = {}, {}

    def unwrap(self, term: Term) -> None:
        self.unwrapped[term] = None
        self._known, self._whole = {}, {}

    def narrow_number(self, term: Term, depth: int = 0) -> Narrow | None:
        """What it extends; in 64 bits, LLVM spells that as a mask, or as a shift to the left and back."""
        match term:
            case value, "sext" | "zext" if 16 < value.type.bits < 64:
                return Narrow(self.of(value, "", depth), value.type.bits, term[1] == "sext")
            case Instruction(op="and", operands=[value, ConstInt(value=mask)]), "" if 0 < mask < 1 << 32:
                found, lowest = self.of(value, "", depth), mask & -mask
                is_whole = mask + lowest == 1 << 32 and not any(factor % lowest for _, factor in found.terms)
                return Narrow(found, 32, False) if is_whole else None
            case Instruction(op="ashr", operands=[value, ConstInt(value=amount)]), "" if amount <= 32:
                terms = self.of(value, "", depth).terms
                if not any(factor % (1 << 32) for _, factor in terms):
                    return Narrow(collected((it, factor >> 32) for it, factor in terms), 32, True, 1 << 32 - amount)
        return None

    def term_of(self, index: int) -> Term | None:
        """The integer or pointer that an unknown stands for."""
        atom = self.atoms[index]
        if isinstance(atom, Value):
            return atom, "sext" * (0 < atom.type.bits < self.bits)
        return (atom.value, "zext") if isinstance(atom, Unsigned) else None

    def quotient(self, dividend: Polynomial, divisor: int) -> Polynomial:
        if dividend.constant is not None:
            return number(dividend.constant % WORD // divisor)
        return dividend if divisor == 1 else unknown(self.index(Quotient(dividend, divisor)))

    def ceiling(self, distance: Polynomial, step: int) -> Polynomial:
        """ceil(distance / step), of a distance that is not negative."""
        return self.quotient(distance + (step - 1), step)

    def least(self, parts: Iterable[Polynomial]) -> Polynomial:
        """Of numbers that are not negative."""
        first, *others = kept = {each.symbolic: each for each in sorted(parts, key=lambda it: -it.offset)}.values()
        return unknown(self.index(Least(tuple(kept)))) if others else first

    def _sum(self, value: Value, extension: str) -> Sum:
        if isinstance(value.type, IntType):
            return self._addresses.sum(value, extension * (value.type.bits < self.bits))
        return self._addresses.of(value).sum

    def _opaque(self, term: Term) -> Polynomial:
        return unknown(self.index(Unsigned(term[0]) if term[1] == "zext" else term[0]))

    def _term(self, term: Term, depth: int) -> Polynomial:
        if term not in self._known:
            value, found = term[0], None
            if value in self.same:
                found = self.of(self.same[value], term[1], depth)
            elif term in self.unwrapped and (narrow := self.narrow_number(term, depth)):
                found = narrow.value * narrow.scale
            elif isinstance(value, Instruction) and self.tracks(value) and depth < _MAX_DEPTH:
                found = self._opened(value, term[1], depth)
            self._known[term] = self._opaque(term) if found is None or len(found.terms) > _MAX_TERMS else found
        return self._known[term]

    def _opened(self, it: Instruction, extension: str, depth: int) -> Polynomial | None:
        op, operands = it.op, it.operands
        keeps_value = not extension or _NO_WRAP[extension] in it.flags
        if op == "phi" and (loop := self.loops.get(it.parent)):
            step = self._excess((it, extension), it.incoming(loop.latch), loop, depth)
            return (
                None if step is None else self.of(loop.start(it), extension, depth) + step * unknown(self.index(loop))
            )
        if op == "phi" and len(incoming := self.forest.incoming(it)) == 1 < len(operands):
            return self.of(incoming[0][0], extension, depth)
        if op == "select" and operands[0] in self.settled:
            return self.of(operands[1 if self.settled[operands[0]] else 2], extension, depth)
        if op == "mul" and keeps_value:
            return self.of(operands[0], extension, depth) * self.of(operands[1], extension, depth)
        if op == "trunc" and keeps_value and self.tracks(operands[0]):
            return self.of(operands[0], extension, depth)
        if op == "xor" and extension != "zext" and isinstance(operands[1], ConstInt) and operands[1].signed == -1:
            return -self.of(operands[0], extension, depth) - 1
        return None

    def _excess(self, phi: Term, value: Value, loop: Loop, depth: int, joins: int = _MAX_JOINS) -> Polynomial | None:
        """By how much `value` exceeds the header phi, on each path to it, if that is the same all through the loop."""
        terms, offset = self._sum(value, phi[1])
        inside = [term for term in terms if loop.defines(term[0]) and term[0] not in self.same]
        if len(inside) != 1 or terms[inside[0]] != 1 or inside[0][1] != phi[1]:
            return None
        rest = self.expanded(({term: scale for term, scale in terms.items() if term not in inside}, offset), depth)
        join = inside[0][0]
        if join is phi[0]:
            return rest
        if not joins or not isinstance(join, Instruction) or join.op != "phi" or join.block is loop.header:
            return None
        first, *others = (self._excess(phi, each, loop, depth, joins - 1) for each, _ in self.forest.incoming(join))
        return rest + first if first is not None and all(each == first for each in others) else None
