"""From statements of a problem to a verdict, cheapest means first."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property

from lanewise.ir.function import Function
from lanewise.verify.algebra.logic import is_contradiction
from lanewise.verify.proof.cases import cases, on_path
from lanewise.verify.proof.implications import Implications
from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.semantics.problem import Claim, Problem
from lanewise.verify.symbolic.terms import ALWAYS, Term
from lanewise.verify.verdict import OutOfSteps, Undecided, Verdict

Attempt = Callable[[], Problem]
_MAX_SELECTS = 4  # nested ones, that a claim is split by


class Progress:
    """A problem after algebra. The later stages are imported where they are needed, since most checks need none."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.picks = problem, dict[Term, Term]()
        self.uses_flags = self.gains_flags = False
        terms, claims = problem.terms, problem.claims
        if problem.old_choices and claims:
            from lanewise.verify.proof.choices import guess, picked

            self.picks = guess(terms, claims)
            claims = picked(terms, claims, self.picks)
        self._implications = Implications(problem)
        self._open = filter(None, map(self._remainder, claims))
        self.first_open = next(self._open, None)  # the rest can wait, since a later attempt may prove everything

    @cached_property
    def left(self) -> list[Claim]:
        return [self.first_open, *self._open] if self.first_open else []

    def _remainder(self, claim: Claim) -> Claim | None:
        terms, left = self.problem.terms, self._implications.remainder(claim)
        if left is None and not terms.fast_math:
            return None
        from lanewise.verify.proof.positions import by_position
        from lanewise.verify.proof.regrouping import gains_flags, regrouped

        facts = self._implications.facts(claim)
        self.gains_flags = self.gains_flags or (not facts & 1 and gains_flags(terms, claim, facts))
        if left is None or self._is_logical(left, facts) or self._holds_by_cases(claim, _MAX_SELECTS):
            return None
        if (parts := by_position(self.problem, claim, facts)) and not any(map(self._implications.remainder, parts)):
            return None
        for uses_flags in (False, True)[: 1 + bool(facts & terms.fast_math)]:
            if any(self._implications.remainder(each) is None for each in regrouped(terms, left, facts, uses_flags)):
                self.uses_flags = self.uses_flags or uses_flags
                return None
        return left

    def _holds_by_cases(self, claim: Claim, selects: int) -> bool:
        terms = self.problem.terms
        if claim.off_path:
            claim = on_path(terms, claim)
            left = self._implications.remainder(claim)
            if left is None or self._is_logical(left, self._implications.facts(claim)):
                return True
            if self._is_logical(
                claim._replace(new=claim.old.poisoned(ALWAYS), old=Lane(claim.old.value)), claim.off_path
            ):
                return True  # the path cannot be taken
        ways = cases(terms, claim) if selects else []
        return bool(ways) and all(self._holds_by_cases(each, selects - 1) for each in ways)

    def _is_logical(self, claim: Claim, facts: int) -> bool:
        """Whether it holds whatever its comparisons give."""
        if claim.old.value is not claim.new.value and claim.old.value.bits > 1:
            return False
        from lanewise.verify.proof.failure import failure

        terms = self.problem.terms
        # Poison that is itself a formula stays in sight, for what it says of its parts.
        compound = sum(terms.when(each) for each in terms.members(facts) if each.op in ("ite", "and", "or", "xor"))
        self.problem.normaliser.facts = facts & ~compound
        stated = claim._replace(old=claim.old.poisoned(compound), off_path=0, ub={})
        return is_contradiction(self.problem.normaliser, failure(terms, stated))

    def proved(self) -> Verdict:
        if self.gains_flags:
            return Verdict("undecided", "the new code has a fast-math flag that the old code lacks")
        return Verdict("proved-fast-math" if self.uses_flags else "proved")


def decide(attempts: Iterable[Attempt], function: Function, steps: int) -> Verdict:
    """Each attempt states the same question, more faithfully than the one before. A proof of any one is enough.

    `steps` bounds the solver; `function` gives the names for a counterexample.
    """
    stated, reason = [], ""
    for attempt in attempts:
        try:
            progress = Progress(attempt())
        except Undecided as undecided:
            reason = str(undecided)
            continue
        if not progress.first_open:
            return progress.proved()
        stated.append(progress)

    from lanewise.verify.proof.counterexample import describe
    from lanewise.verify.proof.search import Counterexample, CounterexampleSearch

    searches: dict[Progress, CounterexampleSearch] = {}
    for solves in (False, True):
        for progress in list(searches) if solves else stated:
            try:
                if solves:
                    searches[progress].solve()
                    return progress.proved()
                search = CounterexampleSearch(
                    progress.problem, progress.problem.claims, progress.left, progress.picks, steps
                )
                search.try_samples(is_last=progress is stated[-1])
                searches[progress] = search
            except OutOfSteps as undecided:  # the later statements are larger still
                return Verdict("undecided", str(undecided))
            except Undecided as undecided:
                reason = str(undecided)
            except Counterexample as refuted:
                if refuted.claim.is_needed:
                    return Verdict("refuted", describe(progress.problem, refuted.claim, refuted.evaluation, function))
                reason = f"it rests on {refuted.claim.subject}"
    return Verdict("undecided", reason)
