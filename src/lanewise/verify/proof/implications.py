"""Proves claims by normal forms and sets of conditions alone. This is where nearly every right rewrite ends."""

from __future__ import annotations

from lanewise.verify.algebra.integers import Form
from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.semantics.problem import Claim, Problem, UbConditions
from lanewise.verify.symbolic.floats import Floats
from lanewise.verify.symbolic.terms import ALWAYS, Term

_NEARBY = 1 << 12  # offsets within this fraction of the address space cannot wrap around it


class Implications:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.terms, self.normaliser = problem, problem.terms, problem.normaliser
        self._extents: dict[int, dict[Term, list[tuple[Form, int, int, int]]]] = {}
        self._finite: dict[tuple[int, Term, str], bool] = {}
        self._meanings: dict[tuple[int, str], set[Form]] = {}

    def facts(self, claim: Claim) -> int:
        """The conditions that may be taken not to hold."""
        return claim.old.poison | claim.off_path | self.problem.never | reached(claim.ub, claim.off_path)

    def remainder(self, claim: Claim) -> Claim | None:
        """The claim without what algebra proves of it; None if that is all."""
        facts, old, new = self.facts(claim), claim.old, claim.new
        if facts & ALWAYS:
            return None
        is_equal = self._same(old.value, new.value, facts) and self._keeps_object(old.object, new.object, facts)
        unproved = 0
        for condition in self.terms.members(new.poison & ~facts & ~self.terms.fast_math):
            if not self._is_excluded(condition, facts):
                unproved |= self.terms.when(condition)
        if is_equal and not unproved:
            return None
        kept = old if is_equal else new
        return claim._replace(new=Lane(kept.value, unproved | new.poison & self.terms.fast_math, kept.object))

    def _same(self, old: Term, new: Term, facts: int) -> bool:
        """Facts that hold for one side's operations alone can also drive two forms apart."""
        for self.normaliser.facts in () if old is new else (facts, 0):
            if self.normaliser.canonical(old) is self.normaliser.canonical(new):
                return True
        return old is new

    def _keeps_object(self, old: Term | None, new: Term | None, facts: int) -> bool:
        if old is None or old.op == "const":
            return True
        return new is not None and old.bits == new.bits and self._same(old, new, facts)

    def _is_excluded(self, condition: Term, facts: int) -> bool:
        normaliser = self.normaliser
        normaliser.facts = facts
        if condition.op in ("inaccessible", "misaligned", "strays") and self._is_within(condition, facts):
            return True
        if condition.op == "unfinite" and self._is_finite(condition.args[0], condition, facts):
            return True
        if condition.op == "ite" and self._is_excluded_choice(condition, facts):
            return True
        normaliser.facts = facts
        alternatives = normaliser.integers.alternatives(normaliser.truth(condition))
        if all(each in self._known(facts, condition.op) for each in alternatives):
            return True
        return all(each in self._known(facts, "") for each in alternatives)

    def _known(self, facts: int, op: str) -> set[Form]:
        """The truths that the facts deny: those facts with the operation `op`, or all that are not inputs."""
        if (facts, op) not in self._meanings:
            normaliser, found = self.normaliser, set[Form]()
            for fact in self.terms.members(facts & ~self.terms.fast_math):
                if fact.op == op or (not op and fact.op not in ("unknown", "inaccessible", "strays")):
                    found.update(normaliser.integers.alternatives(normaliser.meaning(fact)))
            self._meanings[facts, op] = found
        return self._meanings[facts, op]

    def _is_finite(self, value: Term, like: Term, facts: int) -> bool:
        """A minimum, a maximum or a select is a NaN, or infinite, only if one of its operands is."""
        terms, (format, flag) = self.terms, like.data
        if (facts, value, flag) not in self._finite:
            options = value.args if value.op in ("fextreme", "quiet") else value.args[1:] if value.op == "ite" else ()
            if (
                flag == "nnan"
                and value.op == "ite"
                and value.args[0].op in ("flt", "fle")
                and options[0] in value.args[0].args
            ):
                options = options[1:]  # the comparison holds, so the first is a number
            elif value.op == "and" and value.args[1].op == "const" and value.args[1].data == format.sign - 1:
                options = value.args[:1]
            self._finite[facts, value, flag] = not terms.when(Floats(terms, format).unfinite(value, flag)) & ~facts or (
                bool(options) and all(self._is_finite(each, like, facts) for each in options)
            )
        return self._finite[facts, value, flag]

    def _is_excluded_choice(self, choice: Term, facts: int) -> bool:
        """The poison of a select, against that of an old select on the same condition."""
        terms, normaliser = self.terms, self.normaliser
        truth, arms = normaliser.truth(choice.args[0]), [facts, facts]
        for fact in terms.members(facts):
            if fact.op == "ite":
                theirs = normaliser.truth(fact.args[0])
                if theirs is truth or theirs is normaliser.integers.negation(truth):
                    for side in (0, 1):
                        arms[side ^ (theirs is not truth)] |= terms.when(fact.args[1 + side])
        return all(
            known & ALWAYS or self._is_excluded(each, known)
            for arm, known in zip(choice.args[1:], arms)
            for each in terms.members(terms.when(arm) & ~known)
        )

    def _is_within(self, condition: Term, facts: int) -> bool:
        """An object has no holes, so what lies between two accesses of it is accessible too."""
        normaliser = self.normaliser
        if condition.op == "misaligned":
            object, (address,), size, align = None, condition.args, 0, condition.data
        elif condition.op == "inaccessible":
            (object, address), (size, align) = condition.args, condition.data
        else:
            (object, address, *steps), (_, strides) = condition.args, condition.data
            if any(each.op != "const" or each.data >> each.bits - 1 for each in steps):
                return False
            size, align = sum(each.data * stride for each, stride in zip(steps, strides)), 1
        stream, offset = normaliser.place(address)
        low, high, is_aligned = offset + 1, offset - 1, align == 1
        for theirs, extents in self._accessed(facts).items():
            for other, start, length, alignment in extents:
                if other is stream and abs(start - offset) + length < (1 << address.bits) // _NEARBY:
                    is_aligned = is_aligned or (alignment >= align and (start - offset) % align == 0)
                    if theirs is object:
                        low, high = min(low, start), max(high, start + length)
        return is_aligned and (object is None or (low <= offset and offset + size <= high))

    def _accessed(self, facts: int) -> dict[Term, list[tuple[Form, int, int, int]]]:
        """For each object: the stream, offset, size and alignment of each access that is known to be defined."""
        if facts not in self._extents:
            found = self._extents[facts] = {}
            for fact in self.terms.members(facts):
                if fact.op == "inaccessible":
                    size, align = fact.data
                    found.setdefault(fact.args[0], []).append((*self.normaliser.place(fact.args[1]), size, align))
                elif fact.op == "misaligned":
                    found.setdefault(self.terms.true, []).append((*self.normaliser.place(fact.args[0]), 0, fact.data))
        return self._extents[facts]


def reached(ub: UbConditions, off_path: int) -> int:
    """The UB conditions of the places that are reached whenever no condition in `off_path` holds."""
    found = 0
    for theirs, conditions in ub.items():
        if not theirs & ~off_path:
            found |= conditions
    return found
