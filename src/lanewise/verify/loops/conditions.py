"""Paths and masks as decision diagrams, and refinement on a path.

Poison is ruled out by the old code: where that runs an instruction, whatever would make it undefined does not hold.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property

from lanewise.ir.types import VOID
from lanewise.verify.algebra.diagrams import FALSE, TRUE, Diagram
from lanewise.verify.proof.implications import Implications
from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.semantics.problem import NEW, Claim, Problem
from lanewise.verify.symbolic.definitions import limits
from lanewise.verify.symbolic.terms import ALWAYS, Term

_EXTREMES = ("smin", "smax", "umin", "umax")
_MAX_STEPS = 300_000
_PER_LANE = 1 << 20  # levels: a lane's variables lie together, or "any lane" would take exponential room


class Conditions(Diagram):
    def __init__(self, problem: Problem) -> None:
        super().__init__(_MAX_STEPS)
        self.problem, self.terms = problem, problem.terms
        self.lane = 0  # that of the variables made next
        self._formulas = {self.terms.false: FALSE, self.terms.true: TRUE}
        self._terms = {FALSE: self.terms.false, TRUE: self.terms.true}
        self._undefined: dict[int, int] = {}  # by path
        self._picking: dict[int, int] = {}  # by the path on which a freeze is known to pick nothing
        self._implications = Implications(problem)

    def of(self, truth: Term) -> int:
        if (found := self._formulas.get(truth)) is None:
            match truth.op:
                case "any" | "or":
                    found = self.some(map(self.of, truth.args))
                case "and":
                    found = self.both(*map(self.of, truth.args))
                case "xor":
                    a, b = map(self.of, truth.args)
                    found = self.choose(b, self.without(TRUE, a), a)
                case "ite":
                    found = self.choose(*map(self.of, truth.args))
                case _:
                    found = self.variable(self.lane * _PER_LANE + len(self._formulas))
            self._formulas[truth] = found
        return found

    def named(self, *name: object) -> int:
        """A variable of its own."""
        return self.of(self.terms.unknown(1, "opaque", name))

    def term(self, formula: int) -> Term:
        if formula not in self._terms:
            made = self._terms[formula] = self.terms.unknown(1, "opaque", "a path", formula)
            self._formulas[made] = formula
        return self._terms[formula]

    def only_on(self, path: int, lane: Lane) -> Lane:
        """Elsewhere it is taken for poison, which any value refines."""
        return lane.poisoned(self.terms.when(self.term(self.without(TRUE, path))))

    def undefined(self, path: int, conditions: int) -> None:
        """Of the old code, and only before anything is asked."""
        self._undefined[path] = self._undefined.get(path, 0) | conditions

    def frozen(self, lane: Lane) -> Lane:
        terms, known = self.terms, self._ruled_out.all(lane.poison)
        if known == TRUE:
            return Lane(lane.value, 0, lane.object)
        self.lane = max(self.nodes[known][0], 0) // _PER_LANE
        choice = self.problem.choice(NEW, "choice", lane.value.bits)
        picks = self.term(self.without(TRUE, known))
        value = terms.ite(picks, choice, lane.value)
        if value.bits == 1:
            self.of(value)
        else:
            self._picking[known] = terms.when(picks)
        return Lane(value, 0, lane.object and terms.ite(picks, terms.const(lane.object.bits, 0), lane.object))

    def never(self, path: int, conditions: int) -> bool:
        """Whether none of them holds on `path`."""
        return not conditions or self.refines(Lane(self.terms.true), Lane(self.terms.true, conditions), path)

    def refines(self, old: Lane, new: Lane, path: int) -> bool:
        if path == FALSE or (old.value is new.value and old.object is new.object and not new.poison & ~old.poison):
            return True
        terms, extra = self.terms, self._unexcused(new.poison & ~old.poison, old.poison, path)
        if old.object and new.object and self._on(path, old.object) is not self._on(path, new.object):
            return False
        before, after = (old.value, new.value) if old.value is new.value else self._decided(path, old.value, new.value)
        if before is after and not extra:
            return True
        if extra & terms.fast_math:  # a flag that the old code lacks
            return False
        facts = old.poison
        for theirs, conditions in (*self._undefined.items(), *self._picking.items()):
            facts |= conditions if self.implies(path, theirs) else 0
        claim = Claim("", None, VOID, Lane(before, facts), Lane(after, extra), 0, {})
        return self._implications.remainder(claim) is None

    def _decided(self, path: int, old: Term, new: Term) -> tuple[Term, Term]:
        """One term twice, if the path makes them equal."""
        if old.op == new.op and old.op in _EXTREMES and _candidates(old) == _candidates(new):
            return old, old
        if old.bits == 1 and self.both(path, self.of(old)) == self.both(path, self.of(new)):
            return old, old
        return (old, old) if self._on(path, old) is self._on(path, new) else (old, self._on(path, new, old.id))

    def _on(self, path: int, term: Term, oldest: int = -1) -> Term:
        """Past the selects that the path decides, as far as they are younger than `oldest`."""
        while term.op == "ite" and term.id > oldest:
            taken = self.both(path, self.of(term.args[0]))
            if taken not in (FALSE, path):
                break
            term = term.args[1 if taken == path else 2]
        return term

    def _unexcused(self, conditions: int, old_poison: int, path: int) -> int:
        """Those that may hold on the path, where the old value is not poison."""
        left, terms = 0, self.terms
        for each in terms.members(conditions):
            left |= 0 if self.implies(path, self._ruled_out.one(each)) else terms.when(each)
        if not left:
            return 0
        own = _RuledOut(self, {TRUE: old_poison}, self._ruled_out)
        return sum(terms.when(each) for each in terms.members(left) if not self.implies(path, own.one(each)))

    @cached_property
    def _ruled_out(self) -> _RuledOut:
        return _RuledOut(self, self._undefined)


def _candidates(extreme: Term) -> set[Term]:
    """All that it is the least, or the greatest, of; but for a constant that never is."""
    never = limits(extreme.bits, extreme.op[0] == "s")[extreme.op[1:] == "min"] % (1 << extreme.bits)
    found, pending = set[Term](), [extreme]
    for term in pending:
        pending += [each for each in term.args if each not in found] if term.op == extreme.op else ()
        found.update(term.args if term.op == extreme.op else ())
    return {each for each in found if each.op != extreme.op and (each.op, each.data) != ("const", never)}


class _RuledOut:
    """For a condition, the paths on which it does not hold. `facts` has the conditions that do not, by path."""

    def __init__(self, conditions: Conditions, facts: Mapping[int, int], besides: _RuledOut | None = None) -> None:
        self.conditions, self.terms, self.facts, self.besides = conditions, conditions.terms, facts, besides
        self._known: dict[Term, int] = {}

    def all(self, conditions: int) -> int:
        found = FALSE if conditions & ALWAYS else TRUE
        for each in self.terms.members(conditions & ~self.terms.fast_math):
            found = self.conditions.both(found, self.one(each))
        return found

    def one(self, condition: Term) -> int:
        if (found := self._known.get(condition)) is None:
            diagram, when = self.conditions, self.terms.when
            found = diagram.either(self._stated(condition), self._inside.get(condition, FALSE))
            if condition.op == "ite":  # the poison of a select
                test, *arms = condition.args
                found = diagram.either(found, diagram.choose(diagram.of(test), *(self.all(when(x)) for x in arms)))
            elif condition.op == "unknown" and condition.data.name == "a path":
                found = diagram.either(found, diagram.without(TRUE, condition.data.detail))
            if self.besides:
                found = diagram.either(found, self.besides.one(condition))
            self._known[condition] = found
        return found

    def _stated(self, condition: Term) -> int:
        bit = self.terms.when(condition)
        return self.conditions.some(path for path, conditions in self.facts.items() if conditions & bit)

    @cached_property
    def _inside(self) -> dict[Term, int]:
        """Where a select is not poison, neither is the arm that it takes."""
        diagram, found = self.conditions, dict[Term, int]()
        for select in self._selects():
            path, test = diagram.either(self._stated(select), found.get(select, FALSE)), diagram.of(select.args[0])
            for arm, taken in zip(select.args[1:], (diagram.both(path, test), diagram.without(path, test))):
                for each in self.terms.members(self.terms.when(arm)):
                    found[each] = diagram.either(found.get(each, FALSE), taken)
        return found

    def _selects(self) -> Iterator[Term]:
        """Each before those in its arms."""
        pending = 0
        for conditions in self.facts.values():
            pending |= conditions
        while pending:
            position = pending.bit_length() - 1
            pending ^= 1 << position
            if (condition := self.terms.conditions[position]).op == "ite":
                yield condition
                pending |= self.terms.when(condition.args[1]) | self.terms.when(condition.args[2])
