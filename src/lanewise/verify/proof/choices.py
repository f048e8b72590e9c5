"""Guesses what the old code should pick, at each undef and each freeze, to do as the new code does."""

from __future__ import annotations

from collections.abc import Iterable

from lanewise.ir.types import VOID
from lanewise.verify.semantics.problem import NEW, OLD, Claim, UbConditions
from lanewise.verify.symbolic.terms import Substitution, Term, Terms, commutes, walk

Picks = dict[Term, Term]
_NEUTRAL = {"add": 0, "sub": 0, "or": 0, "xor": 0, "shl": 0, "lshr": 0, "ashr": 0, "mul": 1, "and": -1}


def is_choice(term: Term, owner: str) -> bool:
    return term.op == "unknown" and term.data.kind in ("choice", "undef") and term.data.name[0] is owner


def old_roots(terms: Terms, claims: Iterable[Claim]) -> list[Term]:
    """All that the old code computes for these claims."""
    roots, conditions, seen = [], 0, set()
    for claim in claims:
        roots += [claim.old.value, claim.old.object or claim.old.value]
        conditions |= claim.old.poison | claim.off_path
        if id(claim.ub) not in seen:
            seen.add(id(claim.ub))
            for off_path, ub in claim.ub.items():
                conditions |= off_path | ub
    return roots + terms.members(conditions)


def picked(terms: Terms, claims: list[Claim], picks: Picks) -> list[Claim]:
    """The claims, with the old code's choices made."""
    substitution, made = Substitution(terms, picks.get), dict[int, UbConditions]()
    for claim in claims:
        if id(claim.ub) not in made:
            ub = made[id(claim.ub)] = {}
            for off_path, conditions in claim.ub.items():
                off_path = substitution.conditions(off_path)
                ub[off_path] = ub.get(off_path, 0) | substitution.conditions(conditions)
    return [
        each._replace(
            old=each.old.under(substitution), off_path=substitution.conditions(each.off_path), ub=made[id(each.ub)]
        )
        for each in claims
    ]


def guess(terms: Terms, claims: list[Claim]) -> Picks:
    """A pick for every choice: its twin where the two sides have the same shape, and otherwise something harmless."""
    matcher = _Matcher()
    for claim in claims:
        old, new = claim.old.value, claim.new.value
        if old.op in ("freeze", "use") and new.op != old.op:
            matcher.match(old.args[2], new)
        elif old.op in _NEUTRAL and is_choice(new, NEW) and all(is_choice(each, OLD) for each in old.args):
            matcher.match(old.args[0], new)  # undef * undef is any value
            matcher.match(old.args[1], terms.const(old.bits, _NEUTRAL[old.op]))
        elif old.loose and new.loose:
            matcher.match_lone_undefs(old, new)
        matcher.match(old, new)
        matcher.match_twins([old], [new])
    picks = matcher.picks
    for claim in claims:
        matcher.match_twins(*([lane.value, *terms.members(lane.poison)] for lane in (claim.old, claim.new)))
    roots = old_roots(terms, claims)
    matcher.match_twins(
        roots, [each for claim in claims if claim.type is VOID for each in terms.members(claim.new.poison)]
    )
    everything = list(walk(roots))
    for each in everything:
        if (
            each.op in ("freeze", "use")
            and is_choice(each.args[2], OLD)
            and not any(is_choice(part, OLD) for part in walk(each.args[:1]))
        ):
            picks.setdefault(each.args[2], each.args[0])
    for each in everything:
        if is_choice(each, OLD):
            picks.setdefault(each, terms.const(each.bits, 0))
    return picks


class _Matcher:
    def __init__(self) -> None:
        self.picks: Picks = {}
        self._seen: set[Term] = set()
        self._taken: set[Term] = set()
        self._shapes: dict[Term, int] = {}
        self._numbers: dict[object, int] = {}

    def shape(self, term: Term) -> int:
        """Equal for terms that differ only in their choices."""
        if term not in self._shapes:
            args = [self.shape(each) for each in term.args]
            args[:2] = sorted(args[:2]) if commutes(term) else args[:2]
            data = None if is_choice(term, OLD) or is_choice(term, NEW) else term.data
            self._shapes[term] = self._numbers.setdefault((term.op, term.bits, data, *args), len(self._numbers))
        return self._shapes[term]

    def match_twins(self, old: list[Term], new: list[Term]) -> None:
        """Wherever they stand, uses and freezes of like values."""
        twins: dict[tuple[str, int], list[Term]] = {}
        for each in walk(new):
            if each.op in ("freeze", "use") and is_choice(each.args[2], NEW):
                twins.setdefault((each.op, self.shape(each.args[0])), []).append(each)
        for each in walk(old) if twins else ():
            if each.op in ("freeze", "use") and (like := twins.get((each.op, self.shape(each.args[0])))):
                if each.args[2] not in self.picks:  # each in turn, should the new code have several
                    untaken = (twin for twin in like if twin.args[2] not in self._taken)
                    self.match(each, next(untaken, like[0]))

    def match_lone_undefs(self, old: Term, new: Term) -> None:
        """If each side has just one, they belong together however the operations around them were regrouped."""
        ours, theirs = ([each for each in walk([side]) if each.loose and not each.args] for side in (old, new))
        if len(ours) == len(theirs) == 1:
            self.match(ours[0], theirs[0])

    def match(self, old: Term, new: Term) -> None:
        if old is new or old.bits != new.bits or old in self._seen:
            return
        if is_choice(old, OLD):
            self._taken.add(self.picks.setdefault(old, new))
        elif old.op == new.op == "use" and old.args[0] is not new.args[0]:
            return
        elif old.op == new.op and len(old.args) == len(new.args):
            self._seen.add(old)
            args = new.args
            if commutes(old) and any(
                self.shape(old.args[at]) == self.shape(args[1 - at]) != self.shape(args[at]) for at in (0, 1)
            ):
                args = (args[1], args[0], *args[2:])
            for pair in zip(old.args, args):
                self.match(*pair)
