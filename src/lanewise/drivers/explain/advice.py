"""Finds the change that mends each miss, by making it and optimizing again. Nothing untried is advised.

A remedy that only brings another cause to light is tried once more, together with the remedy for that.
Findings that want the same remedies share a compilation.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, Protocol

from lanewise.drivers.explain.analysis import Analysis, analyse
from lanewise.errors import InputError
from lanewise.options import Options
from lanewise.report.findings import Advice, Finding, FunctionFindings
from lanewise.report.records import Remark, Report

_MOST_TRIALS = 4  # for one finding
_WORTH_A_CPU = 0.85  # of the scalar cost
COST_CAUSES = ("gathers", "extracts", "shuffles", "no-gain")


class Remedy(NamedTuple):
    words: str  # `{}` stands for the parameters that it marks
    caveat: str
    flags: tuple[str, ...] = ()  # the compiler's, or an instruction's; none for a remedy that marks parameters
    cpu: str = ""

    @property
    def marks_parameters(self) -> bool:
        return not self.flags and not self.cpu


Recipe = tuple[Remedy, ...]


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

    def completed(self, options: Options) -> Options:
        """With what its compiler does after us."""

    def remedies(self, cause: str, function: FunctionFindings) -> list[Remedy]:
        """The mildest first."""

    def parameter_names(self, function: FunctionFindings, parameters: tuple[int, ...]) -> list[str]:
        """Of those that can be marked."""

    def changed(self, recipe: Recipe, cases: list[Case], marks: Mapping[FunctionFindings, list[str]]) -> str:
        """The IR after `recipe`."""

    def assembly(self, ir: str, report: Report) -> str: ...

    def source(self, file: str) -> bytes: ...


def advise(subject: Subject, baseline: Analysis, options: Options) -> None:
    queues = {
        finding: _next_cases(subject, Case(function, finding, (), ()), finding.remark)
        for function in baseline.functions.values()
        for finding in function.findings
        if finding.positions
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
    return finding.remark.cause in ("reassociation", "nan-order") and bool(finding.tried) and not finding.advice


def _next_cases(subject: Subject, case: Case, remark: Remark | None) -> list[Case]:
    """`case`, with each remedy for `remark` added in turn."""
    if remark is None:
        return []
    parameters = tuple(sorted({*case.parameters, *remark.parameters}))
    remedies = subject.remedies(remark.cause or ("overlap" if remark.guards else ""), case.function)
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
        yield from (each for node in finding.remark.locations for each in baseline.info.subprograms(node))


def _try(subject: Subject, batch: list[Case], options: Options) -> Iterator[tuple[Case, Remark | None]]:
    """Enter the advice or the failure in each finding. Yields each case, with the miss that it left."""
    recipe, parameters = batch[0].recipe, {case.function: set[int]() for case in batch}
    for case in batch:
        parameters[case.function].update(case.parameters if any(each.marks_parameters for each in recipe) else ())
    marks = {function: subject.parameter_names(function, tuple(sorted(each))) for function, each in parameters.items()}
    symbols, cpu = {function.symbol for function in marks}, max(each.cpu for each in recipe)
    try:
        ir = subject.changed(recipe, batch, marks)
        trial = analyse(ir, subject.name, replace(options, cpu=cpu or options.cpu), lambda each: each.symbol in symbols)
    except InputError:  # the source does not compile that way
        return
    for case in batch:
        after = trial.functions.get(case.function.symbol)
        names = " and ".join(f"`{each}`" for each in marks[case.function])
        changes = tuple(each.words.format(names) for each in recipe)
        left = _still_missed(case.finding, after) if after else None
        if after and not left and (result := _improvement(case, after)):
            case.finding.advice = Advice(changes, tuple(each.caveat for each in recipe), *result)
        else:
            case.finding.tried.append(changes)
        yield case, left


def _still_missed(finding: Finding, after: FunctionFindings) -> Remark | None:
    """A miss of the same code, or the same test, unless most of that code is now vectorized."""
    if not finding.remark.cause:
        return next((each.remark for each in _gains(after, finding) if each.remark.guards), None)
    same = (each.remark for each in after.findings if each.remark.cause and each.lines & finding.lines)
    return next((each for each in same if 2 * each.stake > finding.remark.stake), None)


def _gains(function: FunctionFindings, finding: Finding) -> list[Finding]:
    vectors = (each for each in function.findings if not each.remark.cause and each.remark.kind != "jammed-rows")
    return [each for each in vectors if each.lines & finding.lines]


def _improvement(case: Case, after: FunctionFindings) -> tuple[int, float, float] | None:
    """The width and the costs, if the finding's lines hold more vector code than before."""
    finding, before = case.finding, case.function
    new = [each.remark for each in _gains(after, finding)]
    old = [each.remark for each in _gains(before, finding)] if finding.remark.cause else []
    if sum(each.stake for each in new) - sum(each.stake for each in old) > finding.remark.stake / 3:
        best = max(new, key=lambda each: each.stake)
        if finding.remark.cause not in COST_CAUSES or best.cost_after <= _WORTH_A_CPU * best.cost_before:
            return best.width, best.cost_before, best.cost_after
    widths = [after.vector_lines.get(line, 0) for line in finding.lines if line not in before.vector_lines]
    return (max(widths), 0.0, 0.0) if any(widths) else None


def wider_cpus(triple: str, features: frozenset[str]) -> list[str]:
    """The levels of x86-64 above a CPU with `features`."""
    levels = {"x86-64-v3": "avx2", "x86-64-v4": "avx512vl"} if triple.startswith("x86_64") else {}
    return [cpu for cpu, feature in levels.items() if feature not in features]
