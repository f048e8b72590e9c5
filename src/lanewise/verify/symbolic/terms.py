"""Symbolic bit vectors. Equal terms are one object, so most lanes of a right rewrite are equal by `is`.

A truth value has one bit, and a float is its bit pattern. A set of conditions, such as the reasons for which a lane
may be poison, is a Python integer with a bit for each; joining two sets or testing inclusion is one operation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from lanewise.verify.symbolic.concrete import INTEGER, signed
from lanewise.verify.verdict import Undecided

ALWAYS = 1  # the set that holds the condition `true`
COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "eq", "smin", "smax", "umin", "umax"})
_COMPARISONS = frozenset({"eq", "ult", "slt"})
_ZERO_IS_NEUTRAL = frozenset({"add", "sub", "or", "xor", "shl", "lshr", "ashr"})


class Term:
    """`op` is const, unknown, any, ite, zext, sext, extract, concat, or a key in concrete.py or definitions.py."""

    __slots__ = ("args", "bits", "data", "id", "loose", "op")

    def __init__(self, op: str, bits: int, args: tuple[Term, ...], data: Any, id: int) -> None:
        self.op, self.bits, self.args, self.data, self.id = op, bits, args, data, id
        self.loose = False  # it holds an undef, so each use may see another value

    def __repr__(self) -> str:
        return f"{self.op}:{self.bits}({self.data if self.data is not None else ''}{[each.id for each in self.args]})"


class Unknown(NamedTuple):
    """The data of a variable, or of an uninterpreted function of the term's arguments.

    Kinds: value, address, object, end, byte and flag are inputs; choice and undef are picked by the program as it runs;
    opaque stands for something that is not modelled, on which no counterexample may rest.
    """

    kind: str
    name: object
    detail: object = None


class Terms:
    """Makes terms, folding what is plain at a glance, and numbers the conditions."""

    def __init__(self, budget: int = 2_000_000) -> None:
        self.table: dict[tuple[str, int, Any, tuple[Term, ...]], Term] = {}
        self.budget = budget
        self.has_undef = False
        self.false, self.true = self.const(1, 0), self.const(1, 1)
        self.conditions: list[Term] = [self.true]
        self.positions: dict[Term, int] = {self.true: 0}
        self.loose = 0  # the conditions that hold an undef
        self.fast_math = 0  # those that never hold, and only record a fast-math flag on the way to a lane

    def make(self, op: str, bits: int, args: tuple[Term, ...], data: Any = None) -> Term:
        table, key = self.table, (op, bits, data, args)
        term = table.get(key)
        if term is None:
            term = table[key] = Term(op, bits, args, data, len(table))
            if term.id > self.budget:
                raise Undecided("the code is too large for the budget")
            if self.has_undef:
                for each in args:
                    if each.loose:
                        term.loose = True
        return term

    def const(self, bits: int, value: int) -> Term:
        return self.make("const", bits, (), value & (1 << bits) - 1)

    def unknown(self, bits: int, kind: str, name: object, detail: object = None, args: tuple[Term, ...] = ()) -> Term:
        term = self.make("unknown", bits, args, tuple.__new__(Unknown, (kind, name, detail)))  # twice as quick
        if kind == "undef":
            term.loose = self.has_undef = True
        return term

    def binary(self, op: str, a: Term, b: Term) -> Term:
        """An integer operation or comparison. A constant operand of a commutative one stands second."""
        if op in COMMUTATIVE and b.op != "const" and (a.op == "const" or a.id > b.id):
            a, b = b, a
        bits = 1 if op in _COMPARISONS else a.bits
        if b.op == "const":
            if a.op == "const" and op in INTEGER:
                return self.const(bits, INTEGER[op](a.bits, a.data, b.data))
            if folded := self._with_constant(op, a, b):
                return folded
        elif a is b and op in ("and", "or", "eq"):
            return self.true if op == "eq" else a
        elif bits == 1 and op in ("and", "or") and b.op == "xor" and b.args == (a, self.true):
            return self.const(1, op == "or")
        return self.make(op, bits, (a, b))

    def _with_constant(self, op: str, a: Term, b: Term) -> Term | None:
        value = b.data
        if op == "eq":
            return None if a.bits > 1 else a if value else self.negation(a)
        if value == 0:
            return a if op in _ZERO_IS_NEUTRAL else b if op in ("mul", "and") else None
        if value == 1 and op in ("mul", "udiv", "sdiv"):
            return a
        if op in ("and", "or") and value == (1 << a.bits) - 1:
            return a if op == "and" else b
        if op == "xor" and a.op == "xor" and a.args[1].op == "const":
            return self.binary(op, a.args[0], self.const(a.bits, value ^ a.args[1].data))
        return None

    def by(self, op: str, a: Term, value: int) -> Term:
        """`binary`, with a number on the right."""
        return self.binary(op, a, self.const(a.bits, value))

    def negation(self, a: Term) -> Term:
        return self.binary("xor", a, self.true)

    def differ(self, a: Term, b: Term) -> Term:
        return self.negation(self.binary("eq", a, b))

    def every(self, conditions: Iterable[Term]) -> Term:
        return self.negation(self.some(map(self.negation, conditions)))

    def some(self, conditions: Iterable[Term]) -> Term:
        found = tuple(dict.fromkeys([each for each in conditions if each is not self.false]))
        if self.true in found:
            return self.true
        return self.make("any", 1, found) if len(found) > 1 else found[0] if found else self.false

    def ite(self, condition: Term, a: Term, b: Term) -> Term:
        if condition.op == "const" or a is b:
            return b if condition is self.false else a
        if condition.op == "xor" and condition.args[1] is self.true:
            condition, a, b = condition.args[0], b, a
        return self.make("ite", a.bits, (condition, a, b))

    def resize(self, a: Term, bits: int, is_signed: bool = False) -> Term:
        if bits <= a.bits:
            return self.extract(a, 0, bits)
        if a.op == "const":
            return self.const(bits, signed(a.data, a.bits) if is_signed else a.data)
        if a.op == "zext" or (a.op == "sext" and is_signed):
            return self.make(a.op, bits, a.args)
        return self.make("sext" if is_signed else "zext", bits, (a,))

    def extract(self, a: Term, low: int, bits: int) -> Term:
        if bits == a.bits:
            return a
        op = a.op
        if op == "const":
            return self.const(bits, a.data >> low)
        if op == "extract":
            return self.extract(a.args[0], a.data + low, bits)
        if op in ("zext", "sext"):
            if low + bits <= a.args[0].bits:
                return self.extract(a.args[0], low, bits)
            if low == 0:
                return self.make(op, bits, a.args)
        elif op == "concat":
            parts, start = [], 0
            for part in a.args:
                first, last = max(low, start), min(low + bits, start + part.bits)
                if first < last:
                    parts.append(self.extract(part, first - start, last - first))
                start += part.bits
            return self.concat(parts)
        elif op in ("and", "or", "xor") and a.args[0].op == "concat":
            return self.binary(op, self.extract(a.args[0], low, bits), self.extract(a.args[1], low, bits))
        return self.make("extract", bits, (a,), low)

    def concat(self, parts: Sequence[Term]) -> Term:
        """The first part is the least significant."""
        first = parts[0]
        if (
            first.op == "ite"
            and all(each.op == "ite" and each.args[0] is first.args[0] for each in parts[1:])
            and len(parts) > 1
        ):
            return self.ite(first.args[0], *(self.concat([each.args[arm] for each in parts]) for arm in (1, 2)))
        joined: list[Term] = []
        for whole in parts:
            for part in whole.args if whole.op == "concat" else (whole,):
                last = joined[-1] if joined else None
                if last and last.op == part.op == "const":
                    joined[-1] = self.const(last.bits + part.bits, last.data | part.data << last.bits)
                elif (
                    last
                    and last.op == part.op == "extract"
                    and (last.args, last.data + last.bits) == (part.args, part.data)
                ):
                    joined[-1] = self.extract(part.args[0], last.data, last.bits + part.bits)
                else:
                    joined.append(part)
        return (
            joined[0] if len(joined) == 1 else self.make("concat", sum([each.bits for each in joined]), tuple(joined))
        )

    def displace(self, address: Term, offset: int) -> Term:
        """`address + offset`, with all constants in one place."""
        if address.op == "add" and address.args[1].op == "const":
            address, offset = address.args[0], offset + address.args[1].data
        return self.by("add", address, offset)

    def freeze(self, value: Term, poison: Term, choice: Term) -> Term:
        if poison.op == "const" or choice is value:
            return choice if poison is self.true else value
        if choice.op == "freeze" and choice.args[0] is value and not self.when(choice.args[1]) & ~self.when(poison):
            return choice
        return self.make("freeze", value.bits, (value, poison, choice))

    def use(self, value: Term, is_undef: Term, choice: Term) -> Term:
        """What one use of an input sees."""
        if choice is value or is_undef is self.false:
            return value
        if choice.op == "use" and choice.args[:2] == (value, is_undef):
            return choice
        if is_undef is self.true and (choice.op != "unknown" or choice.data.kind not in ("undef", "choice")):
            return choice
        return self.make("use", value.bits, (value, is_undef, choice))

    def when(self, condition: Term) -> int:
        """The set of conditions of which one holds exactly when `condition` does."""
        position = self.positions.get(condition)
        if position is None:
            if condition is self.false:
                return 0
            if condition.op == "any":
                found = 0
                for each in condition.args:
                    found |= self.when(each)
                return found
            position = self.positions[condition] = len(self.conditions)
            self.conditions.append(condition)
            if condition.loose:
                self.loose |= 1 << position
            if condition.op == "fast-math":
                self.fast_math |= 1 << position
        return 1 << position

    def members(self, conditions: int) -> list[Term]:
        found = []
        while conditions:
            position = conditions.bit_length() - 1
            found.append(self.conditions[position])
            conditions ^= 1 << position
        return found[::-1]

    def any(self, conditions: int) -> Term:
        """The term that says whether one of a set holds."""
        return self.true if conditions & ALWAYS else self.some(self.members(conditions & ~self.fast_math))

    def rebuild(self, term: Term, args: Sequence[Term]) -> Term:
        """`term` with other arguments."""
        match term.op:
            case op if op in INTEGER or op in COMMUTATIVE:
                return self.binary(op, *args)
            case "ite" | "freeze" | "use":
                made: Term = getattr(self, term.op)(*args)
                return made
            case "zext" | "sext":
                return self.resize(args[0], term.bits, term.op == "sext")
            case "extract":
                return self.extract(args[0], term.data, term.bits)
            case "concat":
                return self.concat(args)
            case "any":
                return self.some(args)
        if commutes(term) and args[1].op != "const" and (args[0].op == "const" or args[0].id > args[1].id):
            args = (args[1], args[0], *args[2:])
        return self.make(term.op, term.bits, tuple(args), term.data)


def commutes(term: Term) -> bool:
    """Whether its first two arguments may change places."""
    if term.op == "overflow":
        return term.data[0] in ("add", "mul")
    return term.op in COMMUTATIVE or term.op in ("fadd", "fmul", "fma", "fmuladd", "feq", "fextreme")


def walk(roots: Iterable[Term]) -> Iterator[Term]:
    """Each term under `roots`, once."""
    pending = list(dict.fromkeys(roots))[::-1]
    seen = set(pending)
    while pending:
        term = pending.pop()
        yield term
        for each in term.args:
            if each not in seen:
                seen.add(each)
                pending.append(each)


class Substitution:
    """Replaces the terms for which `replacement` gives another, wherever they stand."""

    def __init__(self, terms: Terms, replacement: Callable[[Term], Term | None], only_loose: bool = False) -> None:
        self.terms, self.replacement, self.only_loose = terms, replacement, only_loose
        self.done: dict[Term, Term] = {}

    def term(self, term: Term) -> Term:
        if self.only_loose and not term.loose:
            return term
        made = self.done.get(term)
        if made is None:
            made = self.replacement(term)
            if made is None:
                args = tuple([self.term(each) for each in term.args])
                made = term if args == term.args else self.terms.rebuild(term, args)
            self.done[term] = made
        return made

    def conditions(self, conditions: int) -> int:
        changing = conditions & self.terms.loose if self.only_loose else conditions
        found = conditions ^ changing
        for each in self.terms.members(changing):
            found |= self.terms.when(self.term(each))
        return found
