"""Splits a claim about the position of a least or greatest element by where that element stands.

The new code compares each element with the extreme, and counts zeros in the outcomes. Once it is given which element
is the first to be equal, that count is a constant, and so is each comparison of the old code that decides the result.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache

from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.semantics.problem import Claim, Problem
from lanewise.verify.symbolic.terms import Substitution, Term, Terms, walk

_EXTREMES = ("smin", "smax", "umin", "umax")


def by_position(problem: Problem, claim: Claim, facts: int) -> list[Claim]:
    """Claims that together imply it. Empty if the new code is of another kind."""
    terms = problem.terms

    def thawed(term: Term) -> Term | None:
        return term.args[0] if term.op == "freeze" and not terms.when(term.args[1]) & ~facts else None

    counts = [each for each in walk([claim.new.value]) if each.op in ("cttz", "ctlz")]
    if not counts:
        return []
    new = claim.new.under(thaw := Substitution(terms, thawed))
    word, is_from_top = thaw.term(counts[0].args[0]), counts[0].op == "ctlz"
    bits = [_bit(terms, word, at) for at in range(word.bits)][:: -1 if is_from_top else 1]
    tests = {at: bit for at, bit in enumerate(bits) if bit is not terms.false}
    if len(tests) < 2 or any(each.op != "eq" for each in tests.values()):
        return []
    extreme = next((x for x in tests[min(tests)].args if all(x in each.args for each in tests.values())), None)
    if not extreme or extreme.op not in _EXTREMES:
        return []

    def name(term: Term) -> Hashable:
        problem.normaliser.facts = facts
        return problem.normaliser.canonical(term)

    members = cache(lambda term: _members(term, extreme.op, members, name))
    elements = {at: name(each.args[each.args[0] is extreme]) for at, each in tests.items()}
    if set(elements.values()) != members(extreme):  # so one of them is equal to it
        return []
    found, worse = [], set[Hashable]()
    for at, best in elements.items():
        known = {terms.make(counts[0].op, word.bits, (word,)): terms.const(word.bits, at)}
        known[terms.by("eq", word, 0)] = terms.false

        def decided(term: Term, best: Hashable = best, known: dict[Term, Term] = known) -> Term | None:
            if term.op != extreme.op[0] + "lt":
                return known.get(term)
            behind, ahead = map(members, term.args[:: 1 if "max" in extreme.op else -1])
            if best in behind and ahead <= members(extreme):
                return terms.false
            return terms.true if best in ahead and behind <= worse else None

        case = Substitution(terms, decided)
        found.append(claim._replace(old=Lane(case.term(claim.old.value), claim.old.poison), new=new.under(case)))
        worse.add(best)
    return found


def _members(
    term: Term, op: str, members: Callable[[Term], frozenset[Hashable]], name: Callable[[Term], Hashable]
) -> frozenset[Hashable]:
    """Those of which it is the extreme."""
    if term.op == "ite" and (test := term.args[0]).op == op[0] + "lt":
        if term.args[1:] == test.args[:: -1 if "max" in op else 1]:
            return members(test.args[0]) | members(test.args[1])
    return members(term.args[0]) | members(term.args[1]) if term.op == op else frozenset([name(term)])


def _bit(terms: Terms, word: Term, at: int) -> Term:
    if word.op == "and":
        return terms.binary("and", *(_bit(terms, each, at) for each in word.args))
    if word.op == "zext":
        return _bit(terms, word.args[0], at) if at < word.args[0].bits else terms.false
    return terms.extract(word, at, 1)
