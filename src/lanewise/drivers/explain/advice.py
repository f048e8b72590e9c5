"""Finds the change that mends each miss, by making it and optimizing again. Nothing untried is advised.

A remedy that only brings another cause to light is tried once more, together with the remedy for that.
Findings that want the same remedies share a compilation.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

from lanewise.drivers.explain.analysis import Analysis, analyse
from lanewise.drivers.explain.loops import Statements
from lanewise.errors import InputError
from lanewise.options import Options
from lanewise.report.findings import Advice, Finding, FunctionFindings
from lanewise.report.records import Remark, Report

_MOST_TRIALS = 4  # for one finding
_WORTH_IT = 0.85  # of the scalar cost, for another CPU or a changed loop
COST_CAUSES = ("gathers", "extracts", "shuffles", "no-gain")


class Remedy(NamedTuple):
    words: str  # `{}` stands for the parameters that it marks
    caveat: str
    flags: tuple[str, ...] = ()  # the compiler's, or an instruction's; none for a remedy that marks parameters
    cpu: str = ""
    changes_results: bool = False
    marks_loop: bool = False
    drops: tuple[str, ...] = ()  # of the compiler's flags

    @property
    def marks_parameters(self) -> bool:
        return not self.flags and not self.cpu and not self.marks_loop and not self.drops


Recipe = tuple[Remedy, ...]
Result = tuple[int, float, float]  # the width, and the cost before and after


class Case(NamedTuple):
    """A recipe to be tried on a finding."""

    function: FunctionFindings
    finding: Finding
    recipe: Recipe
    parameters: tuple[int, ...]


class Subject(Protocol):
    """The user's file."""

    name: str
    flags: list[str]
    ir: str  # canonical, with a position for each instruction

    def completed(self, options: Options, recipe: Recipe = ()) -> Options:
        """With what its compiler does after us."""

    def remedies(self, cause: str, function: FunctionFindings, finding: Finding) -> list[Remedy]:
        """The mildest first."""

    def parameter_names(self, function: FunctionFindings, parameters: tuple[int, ...]) -> list[str]:
        """Of those that can be marked."""

    def changed(self, recipe: Recipe, cases: list[Case], marks: Mapping[FunctionFindings, list[str]]) -> str:
        """The IR after `recipe`."""

    def diff(self, case: Case, marks: list[str]) -> str:
        """Of the edits that `changed` makes for one case."""

    def statements(self) -> Statements: ...

    def finished(self, ir: str, report: Report, recipe: Recipe = ()) -> str:
        """Our output, as its compiler hands that to the back end."""

    def assembly(self, ir: str, report: Report) -> str: ...

    def source(self, file: str) -> bytes: ...


def advise(subject: Subject, baseline: Analysis, options: Options) -> None:
    queues = {
        finding: _next_cases(subject, Case(function, finding, (), ()), finding.remark)
        for function in baseline.functions.values()
        for finding in function.findings
        if finding.positions and (finding.remark.cause or not finding.verdict)
    }
    options = replace(options, snapshots=False)
    for _ in range(_MOST_TRIALS):
        for batch in _batches([queue.pop(0) for queue in queues.values() if queue], baseline):
            for case, revealed in _try(subject, batch, options):
                queue = queues[case.finding]
                queue[:] = [] if case.finding.advice else _next_cases(subject, case, revealed) + queue
    for function in baseline.functions.values():
        function.findings = [each for each in function.findings if not _is_disproved(each)] or function.findings


def _is_disproved(finding: Finding) -> bool:
    """The order of a chain was not what decided, if the chain stays scalar once it is free."""
    is_chain = finding.remark.cause in ("reassociation", "nan-order") and not finding.verdict
    return is_chain and bool(finding.tried) and not finding.advice


def _next_cases(subject: Subject, case: Case, remark: Remark | None) -> list[Case]:
    """`case`, with each remedy for `remark` added in turn."""
    if remark is None:
        return []
    parameters = tuple(sorted({*case.parameters, *remark.parameters}))
    remedies = subject.remedies(remark.cause or ("overlap" if remark.guards else ""), case.function, case.finding)
    if any(each in case.recipe for each in remedies):
        return []
    usable = (
        each for each in remedies if not each.marks_parameters or subject.parameter_names(case.function, parameters)
    )
    return [case._replace(recipe=(*case.recipe, each), parameters=parameters) for each in usable]


def _batches(cases: list[Case], baseline: Analysis) -> list[list[Case]]:
    """Marks on one function must not be what helps another, which inlines it or comes from the same template."""
    bodies = {function: set(_bodies(baseline, function)) for function in {case.function for case in cases}}
    batches: list[list[Case]] = []
    for case in cases:
        own, marks = case.function, any(each.marks_parameters for each in case.recipe)
        for batch in batches:
            others = (other.function for other in batch if marks and other.function is not own)
            if batch[0].recipe == case.recipe:
                if not any(own.position in bodies[other] or other.position in bodies[own] for other in others):
                    batch.append(case)
                    break
        else:
            batches.append([case])
    return batches


def _bodies(baseline: Analysis, function: FunctionFindings) -> Iterator[object]:
    """Where the function starts, and each that it has inlined."""
    yield function.position
    for finding in function.findings:
        scopes = (each for node in finding.remark.locations for each in baseline.info.subprograms(node))
        yield from map(baseline.info.position, scopes)


def _try(subject: Subject, batch: list[Case], options: Options) -> Iterator[tuple[Case, Remark | None]]:
    """Enter the advice or the failure in each finding. Yields each case, with the miss that it left."""
    recipe, parameters = batch[0].recipe, {case.function: set[int]() for case in batch}
    for case in batch:
        parameters[case.function].update(case.parameters if any(each.marks_parameters for each in recipe) else ())
    marks = {function: subject.parameter_names(function, tuple(sorted(each))) for function, each in parameters.items()}
    symbols, cpu = {function.symbol for function in marks}, max(each.cpu for each in recipe)

    def choose(functions: list[FunctionFindings]) -> list[FunctionFindings]:
        return [each for each in functions if each.symbol in symbols]

    try:
        ir, finish = subject.changed(recipe, batch, marks), partial(subject.finished, recipe=recipe)
        options = subject.completed(replace(options, cpu=cpu or options.cpu), recipe)
        trial = analyse(ir, subject.name, options, choose, finish, {})
    except InputError:  # the source does not compile that way
        return
    for case in batch:
        after, left, result = trial.functions.get(case.function.symbol), None, None
        if after and case.finding.verdict:
            left, result = _outcome_of_loop(case.finding, after)
        elif after and not (left := _still_missed(case.finding, after)):
            result = _improvement(case, after)
        names = " and ".join(f"`{each}`" for each in marks[case.function])
        changes = tuple(each.words.format(names) for each in recipe)
        if result:
            caveats, flags = tuple(each.caveat for each in recipe), tuple(it for each in recipe for it in each.flags)
            changes_results, diff = (
                any(each.changes_results for each in recipe),
                subject.diff(case, marks[case.function]),
            )
            case.finding.advice = Advice(changes, caveats, *result, changes_results, flags, diff)
        else:
            case.finding.tried.append(changes)
            case.finding.further = left.message if left and left.cause != case.finding.remark.cause else ""
        yield case, left


def _outcome_of_loop(finding: Finding, after: FunctionFindings) -> tuple[Remark | None, Result | None]:
    """The miss that is left; or the result, if every copy of the loop now has lanes, and they pay."""
    assert finding.verdict and finding.verdict.record
    place, height = finding.written[0][:2], finding.verdict.record.height
    same = [
        it
        for it in after.loops
        if it.position[:2] == place and it.verdict.record and it.verdict.record.height == height
    ]
    for loop in same:
        if loop.scalar_copies or not loop.verdict.has_own_lanes:
            return (loop.verdict.remark if loop.verdict.remark.cause else None), None
    remarks = [each.verdict.remark for each in same]
    if remarks and all(0 < each.cost_after <= _WORTH_IT * each.cost_before for each in remarks):
        before = min(remarks[0].cost_before, finding.remark.cost_before) if same[0].verdict.by == "llvm" else 0
        if not before or remarks[0].cost_after <= _WORTH_IT * before:
            return None, (remarks[0].width, before or remarks[0].cost_before, remarks[0].cost_after)
    return None, None


def _still_missed(finding: Finding, after: FunctionFindings) -> Remark | None:
    """A miss of the same code, or the same test, unless most of that code is now vectorized."""
    if not finding.remark.cause:
        return next((each.remark for each in _gains(after, finding) if each.remark.guards), None)
    same = (
        each.remark for each in after.findings if each.remark.cause and not each.verdict and each.lines & finding.lines
    )
    return next((each for each in same if 2 * each.stake > finding.remark.stake), None)


def _gains(function: FunctionFindings, finding: Finding) -> list[Finding]:
    vectors = (each for each in function.findings if not each.remark.cause and each.remark.kind != "jammed-rows")
    return [each for each in vectors if each.lines & finding.lines]


def _improvement(case: Case, after: FunctionFindings) -> Result | None:
    """The width and the costs, if the finding's lines hold more vector code than before."""
    finding, before = case.finding, case.function
    new = [each.remark for each in _gains(after, finding)]
    old = [each.remark for each in _gains(before, finding)] if finding.remark.cause else []
    if sum(each.stake for each in new) - sum(each.stake for each in old) > finding.remark.stake / 3:
        best = max(new, key=lambda each: each.stake)
        if finding.remark.cause not in COST_CAUSES or best.cost_after <= _WORTH_IT * best.cost_before:
            return best.width, best.cost_before, best.cost_after
    widths = [after.vector_lines.get(line, 0) for line in finding.lines if line not in before.vector_lines]
    return (max(widths), 0.0, 0.0) if any(widths) else None


def wider_cpus(triple: str, features: frozenset[str]) -> list[str]:
    """The levels of x86-64 above a CPU with `features`."""
    levels = {"x86-64-v3": "avx2", "x86-64-v4": "avx512vl"} if triple.startswith("x86_64") else {}
    return [cpu for cpu, feature in levels.items() if feature not in features]
