"""The one place where a function changes for good: each change is checked, numbered, and committed or dropped."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lanewise.analysis.cache import Analyses
from lanewise.analysis.effects import is_removable
from lanewise.cost.frequencies import Frequencies
from lanewise.cost.targets.faults import is_faulty, needs_checking
from lanewise.cost.targets.interface import Target
from lanewise.errors import InternalError
from lanewise.ir.changes import Change, Hint, Trusted, Version
from lanewise.ir.function import Block, Function, Instruction, replace_uses
from lanewise.ir.hints import is_cold
from lanewise.ir.patches import applied, draft, undone
from lanewise.ir.rewrite import Rewrite
from lanewise.ir.values import Value
from lanewise.options import Options
from lanewise.report.records import Remark, Report


class Step(NamedTuple):
    change: Change
    remark: Remark | None = None


@dataclass
class Trial:
    """The changes that were made on trial, in order. None of them has been checked."""

    steps: list[Step] = field(default_factory=list)


class Budget:
    """The steps of search that one function may take, in all passes and trials. Real functions use a small part.

    A cold one starts where the thorough search ends.
    """

    TRIALS = 250_000  # after these, no more candidates are tried
    THOROUGH = 500_000  # after these, each cluster gets one plan in place of a competition
    EACH = 8  # and after this many more for each instruction, none
    _BLOCK = 4  # what each block of the function adds to a candidate, whose trial renews the analyses
    _GROWTH = 6  # the blocks that each candidate before it may yet bring

    def __init__(self, function: Function) -> None:
        self.candidates = 0
        self.function, self.steps = function, self.THOROUGH + 1 if is_cold(function) else 0

    def pay_for_candidate(self) -> bool:
        """False if no steps are left for one."""
        if self.steps > self.TRIALS:
            return False
        self.candidates += 1
        self.steps += self._BLOCK * (len(self.function.blocks) + self._GROWTH * self.candidates)
        return True

    @property
    def is_low(self) -> bool:
        return self.steps > self.THOROUGH

    @property
    def is_spent(self) -> bool:
        return self.is_low and self.steps > self._limit

    @cached_property
    def _limit(self) -> int:
        return self.THOROUGH + self.EACH * len(self.function.instructions())


class Session:
    """What a pass gets: one function, its target, its analyses, and the way to change it."""

    def __init__(self, function: Function, target: Target, options: Options, report: Report, numbered: int = 0) -> None:
        self.function, self.target, self.options, self.report = function, target, options, report
        self.module, self.layout = function.module, function.module.layout
        self.pass_name, self.budget = "", Budget(function)
        self.numbered = numbered  # changes so far in the module
        self.committed: list[Remark] = []
        self._trial: Trial | None = None
        self._analyses = Analyses(function)
        self._frequencies: Frequencies | None = None

    @property
    def analyses(self) -> Analyses:
        self._analyses = self._analyses.current()
        return self._analyses

    @property
    def frequencies(self) -> Frequencies:
        if not self._frequencies or self._frequencies.evolution is not self.analyses.evolution:
            self._frequencies = Frequencies(self.analyses.evolution)
        return self._frequencies

    def commit(self, change: Change, remark: Remark | None = None) -> bool:
        """Apply `change`, unless bisection, a fault of the back end or the checker stops it."""
        if 0 <= self.options.bisect_limit <= self.numbered or self._is_faulty(change):
            return False
        remark = self._labelled(remark or Remark(change.kind, locations=_locations(change)))
        remark.kind = change.kind
        if self._trial:
            self._trial.steps.append(Step(change, remark))
        elif self._passes_check(change, remark):
            self._enter(remark)
        else:
            return False
        self._apply(change)
        return True

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        """Changes committed inside are not checked, and are taken back at the end. `keep` makes them again."""
        outer, self._trial = self._trial, Trial()
        try:
            with undone(self.function):
                yield self._trial
        finally:
            self._trial = outer

    def keep(self, trial: Trial) -> bool:
        """Make all of a trial's changes, or none: each builds on those before it. Bisection does not part them."""
        with draft(self.function) as patch:
            for change, remark in trial.steps:
                assert remark
                if not self._passes_check(change, remark):
                    return False
                self._apply(change)
        patch.apply()
        for _, remark in trial.steps:
            assert remark
            self._enter(remark)
        return True

    def continue_with(self, function: Function) -> None:
        """The same function, as LLVM has transformed it."""
        self.function = self.budget.function = function
        self._analyses = Analyses(function)

    def decline(self, remark: Remark) -> None:
        """Say why something was left as it is."""
        self.report.remarks.append(self._labelled(remark))

    def finish(self) -> None:
        """Enter the changes that stand in the report."""
        for remark in self.committed:
            self.report.remarks.append(remark)
            self.report.count(remark)

    def _labelled(self, remark: Remark) -> Remark:
        remark.pass_name, remark.function = self.pass_name, self.function.name
        return remark

    def _enter(self, remark: Remark) -> None:
        remark.number = self.numbered = self.numbered + 1
        self.committed.append(remark)

    def _is_faulty(self, change: Change) -> bool:
        if isinstance(change, Rewrite):
            return any(is_faulty(each, self.target) for span in change.spans for each in span.new if not each.block)
        if not any(needs_checking(each, self.target) for each in change.patch.added):
            return False
        with applied(self.function, change.patch):
            return any(is_faulty(each, self.target) for each in change.patch.added)

    def _passes_check(self, change: Change, remark: Remark) -> bool:
        if not self.options.verify or isinstance(change, Hint):
            remark.proof = "unchecked"
            return True
        if isinstance(change, Trusted):
            remark.proof = "tested"
            return True
        from lanewise.verify.check import check_change  # a run that changes nothing is spared the import

        remark.proof, remark.proof_detail = check_change(self.function, change)
        remark.guard_proof = remark.proof if isinstance(change, Version) else ""
        if remark.proof.startswith("proved") or not (remark.proof == "refuted" or self.options.require_proof):
            return True
        if remark.proof == "refuted":
            self._report_refuted(change, remark)
        self.report.statistics["verify", "refuted" if remark.proof == "refuted" else "dropped-unproved"] += 1
        remark.cause = "unproved"
        self.report.remarks.append(remark)
        return False

    def _report_refuted(self, change: Change, remark: Remark) -> None:
        what, evidence = f"the checker refutes a rewrite ({self.pass_name}, {remark.kind})", remark.proof_detail
        if isinstance(change, Rewrite):
            from lanewise.verify.changes.reproducer import reproducer

            evidence += f"\nthe rewrite, for `lanewise verify`:\n{reproducer(self.function, change)}"
        if self.options.strict:
            raise InternalError(f"{what}: {evidence}")
        self.report.warnings.append(f"in @{self.function.name}, {what}, which is dropped: {evidence}")

    def _apply(self, change: Change) -> None:
        if isinstance(change, Rewrite):
            self._rewrite(change)
        else:
            change.patch.apply()

    def _rewrite(self, rewrite: Rewrite) -> None:
        maybe_dead: list[Value] = []
        for span in rewrite.spans:
            block, staying = span.block, set(span.new)
            made = [each for each in span.new if not each.block]  # what only moves stays: later steps may name it
            for instruction in span.old:
                if instruction not in staying:
                    maybe_dead += instruction.operands
                    instruction.update(replacement=rewrite.replacements.get(instruction))
            for instruction in span.old:
                instruction.detach() if instruction in staying else instruction.erase()
            for instruction in span.new:
                block.insert(instruction, span.before)
            maybe_dead += made
        for old, new in rewrite.replacements.items():
            replace_uses(old, new)
        self.erase_unused([*maybe_dead, *rewrite.replacements])

    def erase_unused(
        self, candidates: Iterable[Value], kept: Container[Value] = (), within: Block | None = None
    ) -> None:
        """Erase those of `candidates` that nothing needs, and then their operands in turn."""
        pending = list(candidates)
        while pending:
            value = pending.pop()
            if isinstance(value, Instruction) and value.block and not value.users and is_removable(value, self.module):
                if within in (None, value.block) and value not in kept:
                    pending += value.operands
                    value.erase()


def _locations(change: Change) -> tuple[str, ...]:
    spans = change.spans if isinstance(change, Rewrite) else ()
    return tuple(dict.fromkeys(each.metadata["dbg"] for span in spans for each in span.old if "dbg" in each.metadata))
