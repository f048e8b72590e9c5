"""Computes terms on numbers. Every counterexample is confirmed here, whoever found it."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.verify.symbolic.concrete import FLOAT, INTEGER, compute_float, signed
from lanewise.verify.symbolic.definitions import defined
from lanewise.verify.symbolic.floats import BLIND_TO_PAYLOAD, COMPUTED, is_negation
from lanewise.verify.symbolic.ieee import Format
from lanewise.verify.symbolic.terms import Term, Terms

_PAYLOAD = "the bits of a computed NaN"
_OWN_PAYLOAD = "the payload of a computed NaN"  # the value is that NaN itself, and most operations cannot tell
_FAST_MATH = "what fast-math flags allow"

Source = Callable[["Evaluation", Term, tuple[int, ...]], int]  # the value of an unknown, given its arguments'


class Evaluation:
    """`doubts` says, for a term whose value rests on something that is not modelled, what that is."""

    def __init__(self, terms: Terms, source: Source) -> None:
        self.terms, self.source = terms, source
        self.values: dict[Term, int] = {}
        self.doubts: dict[Term, str] = {}
        self.unknowns: dict[tuple[object, int, tuple[int, ...]], int] = {}

    def value(self, term: Term) -> int:
        known = self.values.get(term)
        if known is None:
            known, doubt = self._compute(term)
            known = self.values[term] = known & (1 << term.bits) - 1
            if doubt:
                self.doubts[term] = doubt
        return known

    def _with_doubt(self, term: Term) -> tuple[int, str]:
        return self.value(term), self.doubts.get(term, "")

    def _compute(self, term: Term) -> tuple[int, str]:
        op = term.op
        if op == "const":
            return term.data, ""
        if op == "ite":
            condition, doubt = self._with_doubt(term.args[0])
            chosen = self._with_doubt(term.args[1 if condition else 2])
            return chosen[0], doubt or chosen[1]
        if op == "any" or (term.bits == 1 and op in ("and", "or")):
            return self._first(term.args, int(op != "and"))
        if op not in INTEGER and op not in FLOAT and op not in ("unknown", "zext", "sext", "extract", "concat"):
            value, doubt = self._with_doubt(defined(self.terms, term))
            if op in BLIND_TO_PAYLOAD and doubt in (_PAYLOAD, _OWN_PAYLOAD):
                doubt = self._doubt_of(term)
            return self._computed(term, value, doubt) if op in COMPUTED else (value, doubt)
        args = [self.value(each) for each in term.args]
        doubt = self._doubt_of(term)
        if op == "unknown":
            key = term.data, term.bits, tuple(args)
            if key not in self.unknowns:
                self.unknowns[key] = self.source(self, term, key[2]) & (1 << term.bits) - 1
            return self.unknowns[key], doubt or (_name(term) if term.data.kind == "opaque" else "")
        if op in INTEGER:
            return INTEGER[op](term.args[0].bits, *args), doubt
        if op in FLOAT:
            value = compute_float(op, term.data, args)
            return self._computed(term, value, doubt) if op in COMPUTED else (value, doubt)
        if op == "concat":
            value = 0
            for part, each in zip(term.args[::-1], args[::-1]):
                value = value << part.bits | each
            return value, doubt
        return signed(args[0], term.args[0].bits) if op == "sext" else args[0] >> (term.data or 0), doubt

    def _first(self, args: tuple[Term, ...], deciding: int) -> tuple[int, str]:
        """One operand that has the deciding value beyond doubt is enough."""
        value, doubts = 1 - deciding, ""
        for each in args:
            found, doubt = self._with_doubt(each)
            if found == deciding:
                if not doubt:
                    return deciding, ""
                value = deciding
            doubts = doubts or doubt
        return value, doubts

    def _doubt_of(self, term: Term) -> str:
        for each in term.args:
            doubt = self.doubts.get(each)
            if doubt == _OWN_PAYLOAD and not is_negation(term):
                doubt = "" if term.op in BLIND_TO_PAYLOAD else _PAYLOAD
            if doubt:
                return doubt
        return ""

    def _computed(self, term: Term, value: int, doubt: str) -> tuple[int, str]:
        format: Format = term.data[0]
        if self.terms.fast_math and term.op != "fconvert":
            if not all(_is_exact(format, each) for each in (value, *map(self.value, term.args))):
                return value, doubt or _FAST_MATH
        return value, doubt or (_OWN_PAYLOAD if format.is_nan(value) else "")


def _is_exact(format: Format, pattern: int) -> bool:
    """Small whole numbers other than zero: no order of operations and no sign of a zero can change those."""
    if not format.is_finite(pattern) or format.is_zero(pattern):
        return False
    number = format.decode(pattern)
    return number.denominator == 1 and abs(number) < 1 << format.fraction


def _name(term: Term) -> str:
    name = term.data.name
    while isinstance(name, tuple):
        name = name[0]
    return name if isinstance(name, str) else "a value that is not modelled"
