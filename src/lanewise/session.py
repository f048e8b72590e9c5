"""The one place where the IR changes: each rewrite is checked, numbered, and committed or dropped."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from lanewise.analysis.effects import is_removable
from lanewise.cost.targets.faults import is_faulty
from lanewise.cost.targets.interface import Target
from lanewise.errors import InternalError
from lanewise.ir.function import Function, Instruction, replace_uses
from lanewise.ir.rewrite import Restructure, Rewrite
from lanewise.ir.values import Value
from lanewise.options import Options
from lanewise.report.records import Remark, Report


@dataclass
class Trial:
    """Set `keep` to let the changes made during a trial stand."""

    keep: bool = False


class Budget:
    """The steps of search that one function may take, in all passes and trials. Real functions use a small part."""

    THOROUGH = 500_000  # after these, each cluster gets one plan in place of a competition
    EACH = 8  # and after this many more for each instruction, none

    def __init__(self, function: Function) -> None:
        self.function, self.steps = function, 0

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
    """What a pass gets: one function, its target, and the way to change it."""

    def __init__(self, function: Function, target: Target, options: Options, report: Report, numbered: int = 0) -> None:
        self.function, self.target, self.options, self.report = function, target, options, report
        self.module, self.layout = function.module, function.module.layout
        self.pass_name, self.budget = "", Budget(function)
        self.numbered = numbered  # rewrites so far in the module
        self.committed: list[Remark] = []
        self._on_trial = 0  # rewrites that may yet be taken back. Bisection does not part them, which would undo all

    def commit(self, rewrite: Rewrite | Restructure, remark: Remark | None = None) -> bool:
        """Apply `rewrite`, unless bisection, a fault of the back end or the checker stops it."""
        if 0 <= self.options.bisect_limit <= self.numbered - self._on_trial:
            return False
        spans = rewrite.spans if isinstance(rewrite, Rewrite) else ()
        if any(is_faulty(each, self.target) for span in spans for each in span.new if not each.block):
            return False
        remark = self._labelled(remark or Remark(rewrite.kind, locations=_locations(rewrite)))
        remark.kind = rewrite.kind
        if not self._passes_check(rewrite, remark):
            return False
        if isinstance(rewrite, Rewrite):
            self._apply(rewrite)
        elif not self._restructure(rewrite, remark):
            return False
        remark.number = self.numbered = self.numbered + 1
        self.committed.append(remark)
        self._on_trial += self.function.journal is not None
        return True

    def decline(self, remark: Remark) -> None:
        """Say why something was left as it is."""
        self.report.remarks.append(self._labelled(remark))

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        """Make changes that are taken back unless they are kept. Trials nest."""
        function, trial = self.function, Trial()
        outermost = function.journal is None
        journal = function.journal = [] if function.journal is None else function.journal
        mark, committed, numbered = len(journal), len(self.committed), self.numbered
        try:
            yield trial
        finally:
            if not trial.keep:
                function.undo(mark)
                del self.committed[committed:]
                self._on_trial -= self.numbered - numbered
                self.numbered = numbered
            if outermost:
                function.journal, self._on_trial = None, 0

    def finish(self) -> None:
        """Enter the rewrites that stand in the report."""
        for remark in self.committed:
            self.report.remarks.append(remark)
            self.report.statistics[remark.pass_name, remark.kind] += 1
            if remark.proof != "unchecked":
                self.report.statistics["verify", remark.proof] += 1
            if remark.guard_proof:
                self.report.statistics["verify", f"guards-{remark.guard_proof}"] += 1

    def _labelled(self, remark: Remark) -> Remark:
        remark.pass_name, remark.function = self.pass_name, self.function.name
        return remark

    def _passes_check(self, rewrite: Rewrite | Restructure, remark: Remark) -> bool:
        if not self.options.verify:
            remark.proof = "unchecked"
            return True
        if isinstance(rewrite, Restructure):
            remark.proof = "tested"
        else:
            from lanewise.verify.rewrites import check_rewrite  # a run that changes nothing is spared the import

            remark.proof, remark.proof_detail = check_rewrite(self.function, rewrite)
            if remark.proof == "refuted":
                from lanewise.verify.reproducer import reproducer

                pair = reproducer(self.function, rewrite)
                self._report_refuted(remark, f"{remark.proof_detail}\nthe rewrite, for `lanewise verify`:\n{pair}")
        if remark.proof.startswith("proved") or not (remark.proof == "refuted" or self.options.require_proof):
            return True
        self._drop(remark)
        return False

    def _restructure(self, change: Restructure, remark: Remark) -> bool:
        known = set(self.function.instructions())
        with self.trial() as trial:
            change.apply()
            if any(is_faulty(each, self.target) for each in self.function.instructions() if each not in known):
                return False
            if change.guard and self.options.verify:
                from lanewise.verify.guards import check_guard

                remark.guard_proof, remark.proof_detail = check_guard(self.function, change.guard())
            trial.keep = remark.guard_proof != "refuted"
        if not trial.keep:
            remark.proof = "refuted"
            self._report_refuted(remark, remark.proof_detail)
            self._drop(remark)
        return trial.keep

    def _drop(self, remark: Remark) -> None:
        self.report.statistics["verify", "refuted" if remark.proof == "refuted" else "dropped-unproved"] += 1
        remark.cause = "unproved"
        self.report.remarks.append(remark)

    def _report_refuted(self, remark: Remark, evidence: str) -> None:
        what = f"the checker refutes a rewrite ({self.pass_name}, {remark.kind})"
        if self.options.strict:
            raise InternalError(f"{what}: {evidence}")
        self.report.warnings.append(f"in @{self.function.name}, {what}, which is dropped: {evidence}")

    def _apply(self, rewrite: Rewrite) -> None:
        maybe_dead: list[Value] = []
        for span in rewrite.spans:
            block, staying = span.block, set(span.new)
            for instruction in span.old:
                if instruction not in staying:
                    maybe_dead += instruction.operands
                    instruction.update(replacement=rewrite.replacements.get(instruction))
            for instruction in span.old:
                instruction.detach() if instruction in staying else instruction.erase()
            for instruction in span.new:
                block.insert(instruction, span.before)
            maybe_dead += span.new
        for old, new in rewrite.replacements.items():
            replace_uses(old, new)
        self.erase_unused([*maybe_dead, *rewrite.replacements])

    def erase_unused(self, candidates: Iterable[Value]) -> None:
        """Erase those of `candidates` that nothing needs, and then their operands in turn."""
        pending = list(candidates)
        while pending:
            value = pending.pop()
            if isinstance(value, Instruction) and value.block and not value.users and is_removable(value, self.module):
                pending += value.operands
                value.erase()


def _locations(rewrite: Rewrite | Restructure) -> tuple[str, ...]:
    spans = rewrite.spans if isinstance(rewrite, Rewrite) else ()
    return tuple(dict.fromkeys(each.metadata["dbg"] for span in spans for each in span.old if "dbg" in each.metadata))
