"""Decides what algebra has left: looks for a counterexample, and asks the solver whether there is none."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING

from lanewise.ir.types import PointerType
from lanewise.verify.proof.choices import Picks, is_choice, old_roots, picked
from lanewise.verify.proof.evaluation import Evaluation, Source
from lanewise.verify.proof.failure import any_failure, failure
from lanewise.verify.proof.sampling import samples
from lanewise.verify.semantics.problem import NEW, OLD, Claim, Problem
from lanewise.verify.symbolic.definitions import are_disjoint, bounds_of
from lanewise.verify.symbolic.floats import COMPUTED, Floats
from lanewise.verify.symbolic.terms import Term, Terms, walk
from lanewise.verify.verdict import Undecided

if TYPE_CHECKING:
    from lanewise.verify.proof.solver import Solver, SolverBudget

_SAMPLES = 24
_TERMS_PER_STEP = 40  # a larger problem gets only a sample of each kind
_ROUNDS = 12  # of new picks for the old code's choices
_MAX_OBJECTS = 24


class Counterexample(Exception):
    def __init__(self, claim: Claim, evaluation: Evaluation) -> None:
        self.claim, self.evaluation = claim, evaluation


class CounterexampleSearch:
    """`claims` are all that the problem made; `left` are those that are still open, with `picks` made."""

    def __init__(self, problem: Problem, claims: list[Claim], left: list[Claim], picks: Picks, steps: int) -> None:
        self.problem, self.terms, self.claims, self.left, self.picks = problem, problem.terms, claims, left, picks
        self.steps = steps
        self._budget: SolverBudget | None = None
        self.doubt = ""

    def try_samples(self, is_last: bool) -> None:
        """Raises `Counterexample`; or `Undecided`, once only a later statement of the problem can do."""
        problem, terms = self.problem, self.terms
        if problem.doubts or self.picks:
            return
        possible = self._realistic()
        for sample in samples(problem, _SAMPLES):
            evaluation = Evaluation(terms, sample)
            if len(terms.table) > self.steps * _TERMS_PER_STEP and sample.seed > 3:
                break
            if evaluation.value(possible):
                self._confirm(evaluation, self.left)
                if self.doubt and (not is_last or self.doubt.startswith("the call of")):
                    raise Undecided(f"a difference rests on {self.doubt}")

    def solve(self) -> None:
        """Returns if every claim holds. Raises `Counterexample` or `Undecided`."""
        terms = self.terms
        open_claims = [each for each in self.left if not self._holds_in_outline(each)]
        if self.picks:
            if open_claims:
                self._solve_with_choices(any_failure(terms, open_claims))
            return
        for claim in open_claims:
            solver = self._solver()
            if solver.satisfies([*self._given(failure(terms, claim)), failure(terms, claim)]):
                for evaluation in self._counterexamples(solver, failure(terms, claim)):
                    self._confirm(evaluation, [claim])
                self.doubt = self.doubt or "inputs that may be impossible"
        if self.doubt:
            raise Undecided(f"a difference rests on {self.doubt}")

    def _solver(self, hidden: frozenset[Term] = frozenset()) -> Solver:
        from lanewise.verify.proof.solver import Solver, SolverBudget

        self._budget = self._budget or SolverBudget(self.steps)
        return Solver(self.terms, self._budget, hidden)

    def _holds_in_outline(self, claim: Claim) -> bool:
        """Without the old code's UB conditions, and with the costly terms that both sides share taken for variables."""
        from lanewise.verify.proof.solver import costly

        terms = self.terms
        new = set(walk([claim.new.value, *terms.members(claim.new.poison)]))
        old = walk([claim.old.value, *terms.members(claim.old.poison)])
        hidden = frozenset(each for each in old if each in new and costly(each))
        if not hidden and not claim.ub:
            return False
        fails = failure(terms, claim._replace(ub={}))
        return not self._solver(hidden).satisfies([*self._given(fails), fails])

    def _given(self, about: Term) -> list[Term]:
        """The known facts that share an unknown with `about`."""
        terms, unknowns = self.terms, {each for each in walk([about]) if each.op == "unknown"}
        objects = [each for each in self.problem.objects if not unknowns.isdisjoint(walk([each]))]
        facts = [terms.negation(each) for each in terms.members(self.problem.never)]
        return [each for each in facts if not unknowns.isdisjoint(walk([each]))] + [
            _is_valid(self.problem, each) for each in objects
        ]

    def _realistic(self) -> Term:
        problem, terms = self.problem, self.terms
        objects = [each for each in problem.objects if each.op != "unknown" or each.data.kind != "opaque"]
        if len(objects) > _MAX_OBJECTS:
            problem.doubts.append("the layout of many objects")
            objects = []
        return terms.every(
            [
                terms.negation(terms.any(problem.never | problem.unrealistic)),
                *(_is_valid(problem, each) for each in objects),
                *(_can_coexist(terms, a, b) for a, b in combinations(objects, 2) if a.bits == b.bits),
            ]
        )

    def _counterexamples(self, solver: Solver, fails: Term) -> Iterator[Evaluation]:
        """Models under which `fails` holds: one of any kind, and then one in which nothing unmodelled plays a part."""
        terms, possible = self.terms, self._realistic()
        if self.problem.doubts:
            raise Undecided(f"a difference may rest on {self.problem.doubts[0]}")
        if not solver.satisfies([possible]):
            return
        yield self._evaluated(solver.model, possible)
        plain = []
        for each in walk([fails]):
            if each.op in COMPUTED:
                plain.append(terms.negation(Floats(terms, each.data[0]).is_nan(each)))
        if plain and solver.satisfies(plain):
            yield self._evaluated(solver.model, possible)
        elif plain:
            self.doubt = self.doubt or "the bits of a computed NaN"

    def _evaluated(self, source: Source, possible: Term) -> Evaluation:
        evaluation = Evaluation(self.terms, source)
        if not evaluation.value(possible):
            raise Undecided("the solver's counterexample is not confirmed")
        return evaluation

    def _failing(self, evaluation: Evaluation, claims: list[Claim]) -> Claim | None:
        for claim in claims:
            fails = failure(self.terms, claim)
            if evaluation.value(fails):
                if doubt := self._doubt(evaluation, claim, fails):
                    self.doubt = doubt
                else:
                    return claim
        return None

    def _doubt(self, evaluation: Evaluation, claim: Claim, fails: Term) -> str:
        if fails in evaluation.doubts:
            return evaluation.doubts[fails]
        for flag in self.terms.members(self.terms.fast_math):  # nsz on a select, say, shows in no computed term
            if flag.args[0] in evaluation.values and flag.data[0].is_zero(evaluation.values[flag.args[0]]):
                return "what fast-math flags allow"
        return ""

    def _confirm(self, evaluation: Evaluation, claims: list[Claim]) -> None:
        if claim := self._failing(evaluation, claims):
            raise Counterexample(claim, evaluation)

    def _solve_with_choices(self, first: Term) -> None:
        """Find inputs that defeat every way of picking tried so far; then find a way that answers those inputs."""
        terms, failures = self.terms, [first]
        unpicked = any_failure(terms, self.claims)
        choices = [each for each in walk(old_roots(terms, self.claims)) if is_choice(each, OLD)]
        for _ in range(_ROUNDS):
            solver, fails = self._solver(), terms.every(failures)
            if not solver.satisfies([*self._given(fails), fails]):
                return
            evaluation = next(self._counterexamples(solver, fails), None)
            if evaluation is None:
                raise Undecided("a difference rests on inputs that may be impossible")
            answer = self._answer(evaluation, unpicked, choices)
            if answer is None:
                self._confirm(evaluation, picked(terms, self.claims, self.picks))
                break
            failures.append(any_failure(terms, picked(terms, self.claims, self.picks | answer)))
        raise Undecided(f"a difference rests on {self.doubt or 'what the old code picks for undef or at a freeze'}")

    def _answer(self, evaluation: Evaluation, unpicked: Term, choices: list[Term]) -> Picks | None:
        """Picks under which no claim fails on these inputs, as terms that may serve for other inputs too."""
        terms, fixed = self.terms, []
        everything = list(walk([unpicked]))
        for each in everything:
            if each.op == "unknown" and each.data.kind != "opaque" and not is_choice(each, OLD):
                if not any(is_choice(part, OLD) for part in walk(each.args)):
                    fixed.append(terms.by("eq", each, evaluation.value(each)))
        candidates = [each.new.value for each in self.claims]
        candidates += [each for each in everything if is_choice(each, NEW)]
        candidates += [each for each in everything if each.op == "unknown" and each.data.kind in ("value", "address")]
        options: dict[int, dict[int, Term]] = {}
        for each in candidates:
            options.setdefault(each.bits, {}).setdefault(evaluation.value(each), each)
        among = [
            terms.some(terms.by("eq", each, value) for value in options[each.bits])
            for each in choices
            if each.bits in options
        ]
        for extra in (among, []) if among else ([],):
            solver = self._solver()
            if solver.satisfies([*fixed, *extra, terms.negation(unpicked)]):
                values = {each: solver.model(evaluation, each, ()) for each in choices}
                return {
                    each: options.get(each.bits, {}).get(value) or terms.const(each.bits, value)
                    for each, value in values.items()
                }
        return None


def _is_valid(problem: Problem, object: Term) -> Term:
    """It does not wrap around, takes less than half of the address space, and only the empty one starts at null."""
    terms = problem.terms
    start, end = bounds_of(terms, object)
    is_small = terms.negation(terms.by("slt", terms.binary("sub", end, start), 0))
    in_order = terms.every((terms.negation(terms.binary("ult", end, start)), is_small))
    pointer = object.data.detail if object.op == "unknown" else start
    type = pointer.data.detail if isinstance(pointer, Term) and pointer.op == "unknown" else None
    is_opaque = object.op == "unknown" and object.data.kind == "opaque"
    if is_opaque or problem.null_is_valid or (isinstance(type, PointerType) and type.space):
        return in_order
    return terms.binary("and", in_order, terms.some((terms.negation(terms.by("eq", start, 0)), terms.by("eq", end, 0))))


def _can_coexist(terms: Terms, a: Term, b: Term) -> Term:
    """A pointer's object may be any other, but each global and each alloca has an address of its own."""
    if a.op == b.op == "concat":
        return terms.binary("and", are_disjoint(terms, a, b), terms.differ(a.args[0], b.args[0]))
    return terms.some((terms.binary("eq", a, b), are_disjoint(terms, a, b)))
