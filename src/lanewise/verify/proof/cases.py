"""Splits a claim by the conditions of its selects, and simplifies each case by its path condition."""

from __future__ import annotations

from lanewise.verify.semantics.problem import Claim
from lanewise.verify.symbolic.floats import Floats
from lanewise.verify.symbolic.terms import Substitution, Term, Terms


def cases(terms: Terms, claim: Claim) -> list[Claim]:
    """One claim for each way that the old code's last select goes, or else the new code's. Empty if neither has one."""
    select = next((each.value for each in (claim.old, claim.new) if each.value.op == "ite"), None)
    if not select or (condition := select.args[0]).loose:
        return []
    return [
        claim._replace(off_path=claim.off_path | terms.when(each)) for each in (condition, terms.negation(condition))
    ]


def on_path(terms: Terms, claim: Claim) -> Claim:
    """The claim with each condition that its path decides replaced by its outcome."""
    outcomes: dict[Term, Term] = {}
    off_path, pending = claim.off_path, [(each, False) for each in terms.members(claim.off_path) if not each.loose]
    for term, holds in pending:
        outcomes[term] = terms.true if holds else terms.false
        off_path |= terms.when(terms.negation(term) if holds else term)
        pending += _parts(terms, term, holds)
    decided = _Folding(terms, outcomes.get)
    old = claim.old.under(decided).poisoned(claim.old.poison)
    return claim._replace(old=old, new=claim.new.under(decided), off_path=off_path)


class _Folding(Substitution):
    """A float operand that becomes a neutral constant drops out."""

    def term(self, term: Term) -> Term:
        made = super().term(term)
        if made is term or made.op not in ("fadd", "fmul"):
            return made
        floats, (a, b) = Floats(self.terms, made.data[0]), made.args
        a, b = (b, a) if a.op == "const" else (a, b)
        neutral = floats.format.sign if made.op == "fadd" else floats.format.one
        return floats.quiet(a) if b.op == "const" and b.data == neutral else made


def _parts(terms: Terms, term: Term, holds: bool) -> list[tuple[Term, bool]]:
    """What follows for its operands."""
    if term.op == "xor" and term.args[1] is terms.true:
        return [(term.args[0], not holds)]
    if term.op in (("and",) if holds else ("or", "any")):
        return [(each, holds) for each in term.args]
    if term.op == "ite":
        condition, then, otherwise = term.args
        opposite = terms.false if holds else terms.true
        if opposite in (then, otherwise):
            return [(condition, otherwise is opposite), (then if otherwise is opposite else otherwise, holds)]
    return []
