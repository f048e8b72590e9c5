"""Turns terms into the normal forms of integers.py."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.verify.algebra.integers import Form, Integers, addends
from lanewise.verify.symbolic.concrete import signed as as_signed
from lanewise.verify.symbolic.definitions import defined, limits
from lanewise.verify.symbolic.terms import Term, Terms, commutes


class Normaliser:
    """Under `facts`, a set of conditions that do not hold, such as the overflow of an `add nsw`.

    A remembered form is used again under any facts that agree on the conditions that were asked while making it.
    """

    def __init__(self, terms: Terms) -> None:
        self.terms, self.integers = terms, Integers()
        self.facts = 0
        self.ranges: dict[Term, tuple[int, int]] = {}  # of variables, as signed numbers
        self._indices: dict[Term, Term] = {}  # for a lane number, the condition that it is too large
        self._asked = 0
        self._fitting: dict[Form, tuple[Form, int]] = {}
        self._forms: dict[tuple[Term, bool | None], tuple[Form, int, int]] = {}

    def form(self, term: Term, signed: bool | None = None) -> Form:
        """The value of `term` as a signed or an unsigned number; by default, any number with the same low bits."""
        known = self._forms.get((term, signed))
        if known and self.facts & known[1] == known[2]:
            self._asked |= known[1]
            return known[0]
        outer, self._asked = self._asked, 0
        if signed is not None:
            made = self._exact(term, signed)
        elif term.bits == 1 and self.is_ruled_out(term):
            made = self.integers.zero
        else:
            made = _RULES.get(term.op, Normaliser._opaque)(self, term)
            if term in self._indices:
                made = self._as_index(term, made)
        self._forms[term, signed] = made, self._asked, self.facts & self._asked
        self._asked |= outer
        return made

    def note_index(self, too_large: Term) -> None:
        """Wherever this `outside` condition is ruled out, its operand has the interval that it names."""
        if self._indices.setdefault(too_large.args[0], too_large) is too_large:
            self._forms.clear()

    def canonical(self, term: Term) -> Form:
        """The same form for terms that the normaliser can show to be equal."""
        return self.integers.modulo(self.form(term), term.bits)

    def place(self, address: Term) -> tuple[Form, int]:
        """An address as a stream, which is the same for addresses a constant apart, and an offset."""
        offset = 0
        if address.op == "add" and address.args[1].op == "const":
            address, offset = address.args[0], address.args[1].data
        stream = self.canonical(address)
        if stream.op in ("sum", "const"):
            parts, constant = addends(stream)
            stream, offset = self.integers.sum(parts) if constant else stream, offset + constant
        return stream, as_signed(offset % (1 << address.bits), address.bits)

    def meaning(self, fact: Term) -> Form:
        """The form that a condition among the facts would have if it were not."""
        return self.integers.wrap(_RULES.get(fact.op, Normaliser._opaque)(self, fact), 1, False)

    def truth(self, term: Term) -> Form:
        return self.form(term, False)

    def is_ruled_out(self, condition: Term | None) -> bool:
        position = self.terms.positions.get(condition) if condition else None
        if not position:
            return False
        self._asked |= 1 << position
        return bool(self.facts >> position & 1)

    def _as_index(self, term: Term, form: Form) -> Form:
        too_large = self._indices[term]
        low, high = too_large.data
        if (form.low < low or form.high > high) and self.is_ruled_out(too_large):
            return self.integers.make(
                "term", (self.integers.modulo(form, term.bits),), ("index", term.bits, high, (term.bits,)), low, high
            )
        return form

    def _never_overflows(self, term: Term, signed: bool) -> bool:
        return self.is_ruled_out(self.terms.table.get(("overflow", 1, (term.op, signed), term.args)))

    def _is_disjoint(self, term: Term) -> bool:
        terms = self.terms
        both = terms.table.get(("and", term.bits, None, term.args))
        return both is not None and self.is_ruled_out(terms.negation(terms.by("eq", both, 0)))

    def _exact(self, term: Term, signed: bool) -> Form:
        """Once the facts show that a value fits, they show it for any other spelling of it."""
        integers, exact = self.integers, self._by_facts(term, signed)
        wrapped = integers.wrap(self.form(term), term.bits, signed)
        if exact:
            if wrapped is not exact:
                self._fitting[wrapped] = exact, self._asked & self.facts
            return exact
        if (known := self._fitting.get(wrapped)) is not None:
            self._asked |= known[1]
            if not known[1] & ~self.facts:
                return known[0]
        return wrapped

    def _by_facts(self, term: Term, signed: bool) -> Form | None:
        integers, op = self.integers, term.op
        if op in ("add", "sub", "mul", "shl") and self._never_overflows(term, signed):
            if exact := self._unwrapped(op, signed, *term.args):
                return exact
        elif op == "or" and term.bits > 1 and self._is_disjoint(term):
            return integers.sum([(self.form(each, signed), 1) for each in term.args])
        elif op == "extract" and term.data == 0:
            if self.is_ruled_out(self.terms.table.get(("outside", 1, limits(term.bits, signed), term.args))):
                return self.form(term.args[0], signed)
        if not signed and term.bits > 1 and op != "const":
            negative = self.terms.table.get(("slt", 1, None, (term, self.terms.const(term.bits, 0))))
            if self.is_ruled_out(negative):
                return self.form(term, True)
        return None

    def _unwrapped(self, op: str, signed: bool, a: Term, b: Term) -> Form | None:
        """The result of an operation in unlimited width."""
        integers, left = self.integers, self.form(a, signed)
        if op == "shl":
            power = self._power(b)
            return power and integers.product((left, power))
        if op == "mul":
            return integers.product((left, self.form(b, signed)))
        return integers.sum(((left, 1), (self.form(b, signed), 1 if op == "add" else -1)))

    def _power(self, amount: Term) -> Form | None:
        form = self.form(amount, False)
        if not 0 <= form.high < amount.bits:
            return None
        return self.integers.make(
            "power", (form,), None, 1 << max(form.low, 0), 1 << form.high
        )  # facts may give a low below 0

    def _opaque(self, term: Term) -> Form:
        args = [self.canonical(each) for each in term.args]
        if len(args) > 1 and args[0].id > args[1].id and commutes(term):
            args[:2] = args[1], args[0]
        if term.op == "regrouped":
            args.sort(key=lambda each: each.id)
        data = (term.op, term.bits, term.data, tuple([each.bits for each in term.args]))
        low, high = self.ranges.get(term) or (
            0,
            term.bits if term.op in ("ctlz", "cttz", "ctpop") else (1 << term.bits) - 1,
        )
        if term.op == "lshr":  # by any amount, it is no more than it was
            high = min(high, self.form(term.args[0], False).high)
        return self.integers.make("term", tuple(args), data, low, high)

    def _defined(self, term: Term) -> Form:
        return self.form(defined(self.terms, term))

    def _const(self, term: Term) -> Form:
        return self.integers.const(as_signed(term.data, term.bits) if term.bits > 1 else term.data)

    def _sum(self, term: Term) -> Form:
        """A whole chain at once: the forms of its partial sums would take quadratic time."""
        parts, pending, seen = [], [(term, 1)], set()
        while pending:
            each, sign = pending.pop()
            if each is term or (each.op in ("add", "sub") and each not in seen and (each, None) not in self._forms):
                seen.add(each)
                pending += ((each.args[0], sign), (each.args[1], sign if each.op == "add" else -sign))
            else:
                parts.append((self.form(each), sign))
        return self.integers.sum(parts)

    def _chain(self, term: Term) -> list[Term]:
        """The operands of a tree of one associative operation."""
        leaves, pending, seen = [], list(term.args), set()
        while pending:
            each = pending.pop()
            if each.op == term.op and each not in seen and not (each.op == "or" and self._is_disjoint(each)):
                seen.add(each)
                pending += each.args
            else:
                leaves.append(each)
        return leaves

    def _product(self, term: Term) -> Form:
        return self.integers.bounded(self.integers.product([self.form(each) for each in self._chain(term)]), term.bits)

    def _bitwise(self, term: Term) -> Form:
        integers = self.integers
        if term.op == "or" and term.bits > 1 and self._is_disjoint(term):
            return integers.sum([(self.form(each), 1) for each in term.args])
        if term.bits > 1:
            return integers.bitwise(term.op, [self.form(each) for each in self._chain(term)])
        truths = [self.truth(each) for each in self._chain(term)]
        if term.op != "xor":
            return integers.all(truths) if term.op == "and" else integers.any(truths)
        if len(truths) == 2 and term.args[1] is self.terms.true:
            return integers.negation(self.truth(term.args[0]))
        return integers.sum([(each, 1) for each in truths])

    def _any(self, term: Term) -> Form:
        return self.integers.any([self.truth(each) for each in term.args])

    def _shift(self, term: Term) -> Form:
        integers, (a, b) = self.integers, term.args
        power = self._power(b)
        if power is None:
            return self._opaque(term)
        if term.op == "shl":
            return integers.bounded(integers.product((self.form(a), power)), term.bits)
        value, amount = self.form(a, term.op == "ashr"), self.form(b, False)
        if amount.op == "const":
            return integers.shr(value, amount.data)
        corners = [end >> by for end in (value.low, value.high) for by in (max(amount.low, 0), amount.high)]
        return integers.make("shift", (value, amount), None, min(corners), max(corners))

    def _divide(self, term: Term) -> Form:
        return self.integers.divide(term.op[1:], *[self.form(each, term.op[0] == "s") for each in term.args])

    def _extend(self, term: Term) -> Form:
        return self.form(term.args[0], term.op == "sext")

    def _extract(self, term: Term) -> Form:
        return self.integers.shr(self.form(term.args[0]), term.data)

    def _concat(self, term: Term) -> Form:
        parts, position = [], 0
        for each in term.args:
            parts.append((self.form(each, False), 1 << position))
            position += each.bits
        return self.integers.sum(parts)

    def _equal(self, term: Term) -> Form:
        a, b = term.args
        return self.integers.is_multiple(self.integers.minus(self.form(a), self.form(b)), a.bits)

    def _less(self, term: Term) -> Form:
        a, b = [self.form(each, term.op == "slt") for each in term.args]
        return self.integers.not_negative(self.integers.minus(b, a, -1))

    def _choice(self, term: Term) -> Form:
        condition, first, second = term.args
        truth = self.truth(condition)
        if truth.op == "const":
            return self.form(first if truth.data else second)
        a, b = [self.form(each, False if term.bits == 1 else None) for each in (first, second)]
        if condition.op in ("slt", "ult") and term.bits > 1:
            x, y = [self.form(each, condition.op == "slt") for each in condition.args]
            if known := self._ordering(x, y, a, b, term.bits):
                return known
        return self.integers.ite(truth, a, b)

    def _ordering(self, x: Form, y: Form, a: Form, b: Form, bits: int) -> Form | None:
        """`x < y ? a : b` as a minimum, a maximum or a distance."""
        integers = self.integers
        same = integers.congruent
        pairs = [(x, y)]
        pairs += [(x, integers.const(y.data - 1))] if y.op == "const" else []
        pairs += [(integers.const(x.data + 1), y)] if x.op == "const" else []
        for low, high in pairs:
            if same(a, low, bits) and same(b, high, bits):
                return integers.extreme("min", (low, high))
            if same(a, high, bits) and same(b, low, bits):
                return integers.extreme("max", (low, high))
        if same(a, integers.affine(b, -1), bits):
            for low, high in pairs:
                distance = integers.minus(high, low)
                for sign in (1, -1):
                    if same(a, integers.affine(distance, sign), bits):
                        return integers.affine(integers.abs(distance), sign)
        return None

    def _extreme(self, term: Term) -> Form:
        return self.integers.extreme(term.op[1:], [self.form(each, term.op[0] == "s") for each in self._chain(term)])

    def _abs(self, term: Term) -> Form:
        return self.integers.abs(self.form(term.args[0], True))

    def _overflow(self, term: Term) -> Form:
        exact = self._unwrapped(*term.data, *term.args)
        return self.integers.outside(exact, *limits(term.args[0].bits, term.data[1])) if exact else self._opaque(term)

    def _saturate(self, term: Term) -> Form:
        integers, exact = self.integers, self._unwrapped(*term.data, *term.args)
        if exact is None:
            return self._opaque(term)
        low, high = map(integers.const, limits(term.bits, term.data[1]))
        return integers.extreme("min", (integers.extreme("max", (exact, low)), high))

    def _outside(self, term: Term) -> Form:
        (value,), (low, high) = term.args, term.data
        if high > limits(value.bits, low < 0)[1]:
            return self._defined(term)
        return self.integers.outside(self.form(value, low < 0), low, high)

    def _population(self, term: Term) -> Form:
        parts, seen = addends(self.form(term.args[0], False))
        counted = []
        for part, weight in parts:
            if weight < 0:  # a negated truth
                part, weight, seen = self.integers.negation(part), -weight, seen + weight
            counted.append((part, weight))
        for part, weight in counted:
            if not part.is_truth or weight.bit_count() != 1 or weight & seen or seen < 0:
                return self._opaque(term)
            seen |= weight
        return self.integers.sum([(part, 1) for part, _ in counted], seen.bit_count() - len(counted))

    def _funnel(self, term: Term) -> Form:
        return self._defined(term) if term.args[2].op == "const" else self._opaque(term)

    def _to_float(self, term: Term) -> Form:
        value = self.form(term.args[0], term.op == "sitofp")
        return self.integers.make("float", (value,), term.data[0], 0, (1 << term.bits) - 1)


_RULES: dict[str, Callable[[Normaliser, Term], Form]] = {
    **dict.fromkeys(("add", "sub"), Normaliser._sum),
    **dict.fromkeys(("and", "or", "xor"), Normaliser._bitwise),
    **dict.fromkeys(("shl", "lshr", "ashr"), Normaliser._shift),
    **dict.fromkeys(("udiv", "sdiv", "urem", "srem"), Normaliser._divide),
    **dict.fromkeys(("zext", "sext"), Normaliser._extend),
    **dict.fromkeys(("ult", "slt"), Normaliser._less),
    **dict.fromkeys(("smin", "smax", "umin", "umax"), Normaliser._extreme),
    **dict.fromkeys(("fshl", "fshr"), Normaliser._funnel),
    **dict.fromkeys(("sitofp", "uitofp"), Normaliser._to_float),
    **dict.fromkeys(("freeze", "fast-math", "misaligned"), Normaliser._defined),
    "const": Normaliser._const,
    "mul": Normaliser._product,
    "any": Normaliser._any,
    "extract": Normaliser._extract,
    "concat": Normaliser._concat,
    "eq": Normaliser._equal,
    "ite": Normaliser._choice,
    "abs": Normaliser._abs,
    "overflow": Normaliser._overflow,
    "saturate": Normaliser._saturate,
    "outside": Normaliser._outside,
    "ctpop": Normaliser._population,
}
