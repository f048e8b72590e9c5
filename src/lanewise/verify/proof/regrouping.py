"""Gives float terms one spelling for all that their fast-math flags, or plain associativity, let them become."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.semantics.problem import Claim
from lanewise.verify.symbolic.floats import Floats, is_negation
from lanewise.verify.symbolic.ieee import Format
from lanewise.verify.symbolic.terms import Substitution, Term, Terms, walk

Flags = dict[Term, frozenset[str]]
_NONE: frozenset[str] = frozenset()


def flags_in(terms: Terms, conditions: int) -> Flags:
    """The fast-math flags of each result on the way to a lane."""
    found: Flags = {}
    for each in terms.members(conditions):
        if each.op in ("fast-math", "unfinite"):
            flags = each.data[1] if each.op == "fast-math" else {each.data[1]}
            found[each.args[0]] = found.get(each.args[0], _NONE) | flags
    return found


def gains_flags(terms: Terms, claim: Claim, facts: int) -> bool:
    """Whether the new code has a fast-math flag that the old code lacks."""
    extra = claim.new.poison & terms.fast_math & ~facts
    if not extra:
        return False
    given = flags_in(terms, facts & terms.fast_math)
    anywhere, old_terms = _NONE.union(*given.values()), None
    for value, flags in flags_in(terms, extra).items():
        if not flags <= given.get(value, anywhere):
            return True
        if value not in given and value.args:
            old_terms = old_terms or set(walk([claim.old.value]))
            if value in old_terms:
                return True
    return False


def regrouped(terms: Terms, claim: Claim, facts: int, uses_flags: bool) -> list[Claim]:
    """Claims of which any one implies `claim`, up to what the old code's flags allow if `uses_flags`."""
    old_flags = flags_in(terms, facts) if uses_flags else {}
    anywhere = _NONE.union(*old_flags.values())
    poison = claim.new.poison
    if "reassoc" in anywhere:  # another order has other partial results, which may overflow where the old did not
        for each in terms.members(poison):
            if each.op == "unfinite" and each.data[1] in anywhere and each.args[0].op in ("fadd", "fmul", "fmuladd"):
                poison &= ~terms.when(each)
    old = Regrouping(terms, old_flags).lane(claim.old)
    own = flags_in(terms, claim.new.poison | facts & ~terms.fast_math) if uses_flags else {}
    old_terms = set(walk([claim.old.value]))
    inherited = {
        each: old_flags.get(each, _NONE) if each in old_terms else anywhere for each in walk([claim.new.value])
    }
    new = Lane(claim.new.value, poison, claim.new.object)
    return [
        claim._replace(old=old, new=Regrouping(terms, flags).lane(new))
        for flags in ([own, inherited] if anywhere else [own])
    ]


class Regrouping:
    """Under one side's flags. A chain of one operation becomes a `regrouped` term, whose operands have no order."""

    def __init__(self, terms: Terms, flags: Flags) -> None:
        self.terms, self.flags = terms, flags
        self.substitution = Substitution(terms, self._replacement)

    def lane(self, lane: Lane) -> Lane:
        made = lane.under(self.substitution)
        return made.poisoned(lane.poison) if not self.flags else made

    def _has(self, term: Term, flag: str) -> bool:
        return flag in self.flags.get(term, _NONE)

    def _replacement(self, term: Term) -> Term | None:
        if term.op == "fadd" or (term.op in ("fmuladd", "fma") and self._splits(term)):
            return self._sum(term)
        if term.op == "fmul" or (term.op == "fdiv" and self._has(term, "arcp")):
            return self._product(term)
        if extreme := self._as_extreme(term):
            return self._extreme(term, extreme[0])
        return None

    def _splits(self, term: Term) -> bool:
        return self._has(term, "contract") or self._has(term, "reassoc")

    def _sum(self, root: Term) -> Term:
        format: Format = root.data[0]
        floats, regroups = Floats(self.terms, format), self._has(root, "reassoc")
        counts: Counter[Term] = Counter()
        pending = [(root, 0)]
        while pending:
            term, sign = pending.pop()
            plain, own = floats.split_sign(term)
            opens = term is root or (regroups and self._has(plain, "reassoc") and len(counts) + len(pending) < 10_000)
            opens = opens and (not sign ^ own or self._has(root, "nsz") or regroups)
            if opens and plain.op == "fadd":
                pending += [(each, sign ^ own) for each in plain.args]
            elif opens and plain.op in ("fmuladd", "fma") and self._splits(plain):
                product = self._factors(format, plain.args[:2], self._has(plain, "reassoc"))
                counts[floats.negate(product, sign ^ own ^ plain.data[1])] += 1
                pending.append((plain.args[2], sign ^ own))
            elif regroups and self._has(plain, "reassoc") and plain.op == "quiet":
                pending.append((plain.args[0], sign ^ own))
            elif regroups and self._has(plain, "reassoc") and (count := _multiple(plain, format)):
                pending += [(plain.args[0], sign ^ own)] * count
            elif not (plain.op == "const" and plain.data == 0 and (sign ^ own or self._has(root, "nsz"))):
                counts[floats.negate(self.substitution.term(plain), sign ^ own)] += 1
        addends = list(counts.elements())
        numbers = [each for each in addends if each.op == "const" and format.is_finite(each.data)]
        if regroups and len(numbers) > 1:
            total = format.encode(sum(format.decode(each.data) for each in numbers))
            addends = [each for each in addends if each not in numbers] + [floats.constant(total)]
        return self._joined("fadd", format, addends or [floats.constant(0)])

    def _product(self, root: Term) -> Term:
        format: Format = root.data[0]
        operands = root.args
        if root.op == "fdiv":
            floats, divisor = Floats(self.terms, format), self.substitution.term(operands[1])
            operands = operands[0], floats.operation("fdiv", floats.constant(format.one), divisor)
        return self._factors(format, operands, self._has(root, "reassoc"))

    def _factors(self, format: Format, operands: tuple[Term, ...], regroups: bool) -> Term:
        floats, sign, found, pending = Floats(self.terms, format), 0, list[Term](), list(operands)
        while pending:
            plain, own = floats.split_sign(pending.pop())
            sign ^= own
            if regroups and plain.op in ("fmul", "quiet") and self._has(plain, "reassoc") and len(found) < 10_000:
                pending += plain.args
            elif plain.op != "const" or plain.data != format.one:
                found.append(
                    plain if plain.op == "fdiv" and plain.args[0].op == "const" else self.substitution.term(plain)
                )
        return floats.negate(self._joined("fmul", format, found or [floats.constant(format.one)]), sign)

    def _as_extreme(self, term: Term) -> tuple[tuple[Format, tuple[bool, bool, bool]], tuple[Term, ...]] | None:
        """Its kind and operands. With no NaN and no signed zero, a compare and a select are one too."""
        if term.op == "fextreme":
            is_plain = self._has(term, "nsz") and all(self._has(each, "nnan") for each in term.args)
            return (term.data[0], (term.data[1][0], False, False)) if is_plain else term.data, term.args
        if term.op == "ite" and term.args[0].op in ("flt", "fle") and set(term.args[1:]) == set(term.args[0].args):
            compare, chosen, fallback = term.args
            format = compare.data[0]
            is_number = not format.is_nan(fallback.data) if fallback.op == "const" else self._has(fallback, "nnan")
            if is_number and (self._has(term, "nsz") or _has_one_zero(term.args[1:], format)):
                return (format, (chosen is compare.args[1], False, False)), (chosen, fallback)
        return None

    def _extreme(self, root: Term, kind: tuple[Format, tuple[bool, bool, bool]]) -> Term | None:
        leaves, inner, pending = dict[Term, None](), set[Term](), [root]
        while pending:
            term = pending.pop()
            if (found := self._as_extreme(term)) and found[0] == kind:
                pending += () if term in inner else found[1]
                inner.add(term)
            else:
                leaves[term] = None
        orders_zeros = kind[1][2]
        if not (orders_zeros or all(self._has(each, "nsz") for each in inner) or _has_one_zero(leaves, kind[0])):
            return None
        return self._joined(kind[1], kind[0], list(dict.fromkeys(map(self.substitution.term, leaves))))

    def _joined(self, op: object, format: Format, operands: list[Term]) -> Term:
        if len(operands) == 1:
            return Floats(self.terms, format).quiet(operands[0])
        return self.terms.make(
            "regrouped", format.bits, tuple(sorted(operands, key=lambda each: each.id)), (format, op)
        )


def _multiple(term: Term, format: Format) -> int:
    """n, if `term` is x times a small whole n."""
    if term.op != "fmul" or term.args[1].op != "const" or not format.is_finite(term.args[1].data):
        return 0
    factor = format.decode(term.args[1].data)
    return int(factor) if factor.denominator == 1 and 1 < factor <= 64 else 0


def _has_one_zero(values: Iterable[Term], format: Format) -> bool:
    """Whether 0.0 and -0.0 cannot both be among them."""
    doubtful = [each for each in values if each.op != "const" or format.is_zero(each.data)]
    return len(doubtful) < 2 or all(map(_has_no_minus_zero, doubtful))


def _has_no_minus_zero(term: Term, depth: int = 0) -> bool:
    if term.op == "const":
        return bool(term.data != 1 << term.bits - 1)
    if term.op == "and":
        return term.args[1].op == "const" and not term.args[1].data >> term.bits - 1
    if depth > 16 or is_negation(term):
        return False
    clear = [_has_no_minus_zero(each, depth + 1) for each in term.args] if term.op in _SIGN_RULES else []
    return term.op in ("sitofp", "uitofp") or (term.op in _SIGN_RULES and _SIGN_RULES[term.op](term, clear))


# A sum is -0.0 only if both addends are. A fused product may round to it, so the sign of that must be known.
_SIGN_RULES = {
    "fadd": lambda term, clear: any(clear),
    "fmul": lambda term, clear: term.args[0] is term.args[1],
    "ite": lambda term, clear: all(clear[1:]),
    **dict.fromkeys(("fma", "fmuladd"), lambda term, clear: term.args[0] is term.args[1] and not term.data[1]),
    **dict.fromkeys(("sqrt", "quiet", "fextreme"), lambda term, clear: all(clear)),
}
