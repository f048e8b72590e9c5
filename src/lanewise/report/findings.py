"""What `lanewise explain` found. The text, the JSON and the page are views of these."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.report.records import CpuVersion, Position, Remark
from lanewise.report.verdicts import LoopVerdict


class Advice(NamedTuple):
    """Changes that were made together, and what the code concerned then cost."""

    changes: tuple[str, ...]
    caveats: tuple[str, ...]
    width: int
    cost_before: float  # both are 0 if LLVM has made vectors that cannot be priced
    cost_after: float
    changes_results: bool = False
    flags: tuple[str, ...] = ()
    diff: str = ""

    @property
    def gain(self) -> float | None:
        return self.cost_before / self.cost_after if self.cost_after else None


@dataclass(eq=False)
class Finding:
    """A plan that was applied, a candidate that lost, or the verdict on a loop."""

    remark: Remark
    positions: list[Position]  # the first is where it is shown
    culprits: list[Position]
    verdict: LoopVerdict | None = None
    copies: int = 1  # inlining and unrolling repeat code; `remark` is that of the dearest copy
    advice: Advice | None = None
    tried: list[tuple[str, ...]] = field(default_factory=list)  # changes that did not help
    further: str = ""  # what was in the way once those were made
    written: list[Position] = field(default_factory=list)  # its own code, in any file; a loop's statement comes first
    pack_positions: list[list[Position]] = field(default_factory=list)
    share: float = 0.0  # of the whole report's time

    @property
    def weight(self) -> float:
        """The estimated cost of its code as that stands, in one call of the function. Inner loops have their own."""
        remark, record = self.remark, self.verdict and self.verdict.record
        if remark.cause:
            return record.work * record.frequency if record and record.height > 1 else remark.stake
        return (remark.cost_after or remark.cost_before) * remark.frequency

    @property
    def lines(self) -> set[Position]:
        return {each._replace(column=0) for each in self.positions}

    @property
    def importance(self) -> tuple[bool, float]:
        """First the misses that a change would mend; then by the scalar cost at stake."""
        return bool(self.remark.cause and self.advice), self.remark.stake


@dataclass(eq=False)
class SourceLoop:
    """A loop of the source, in one function that holds its code."""

    position: Position  # of its statement
    shown: Position  # the same, or the call that inlined it from another file
    verdict: LoopVerdict
    finding: Finding | None = None  # that tells the verdict in full
    copies: int = 1
    scalar_copies: int = 0
    end: Position | None = None


class Line(NamedTuple):
    """Of IR or assembly."""

    text: str
    position: Position | None = None


@dataclass(eq=False)
class FunctionFindings:
    name: str
    qualified_name: str
    symbol: str  # as the IR spells it
    position: Position | None
    findings: list[Finding] = field(default_factory=list)
    folds: Counter[tuple[str, str]] = field(default_factory=Counter)  # the smaller rewrites, by pass and proof
    vector_lines: dict[Position, int] = field(default_factory=dict)  # those that came as vector code, and their lanes
    loops: list[SourceLoop] = field(default_factory=list)
    inlined: list[str] = field(default_factory=list)  # the names of the functions whose code it holds
    unit: str = ""  # the source that it was compiled in
    versions: list[CpuVersion] = field(default_factory=list)
    unversioned: str = ""  # why it may have none
    # Only for the page.
    stages: list[tuple[str, list[Line]]] = field(default_factory=list)  # the input; then each pass that changed it
    assembly: list[Line] = field(default_factory=list)

    @property
    def importance(self) -> tuple[bool, float]:
        return max((each.importance for each in self.findings), default=(False, -1.0))

    @property
    def note(self) -> str:
        """What there is to say besides the findings."""
        told = {line for each in self.findings if each.verdict for line in each.lines}
        if came := {line: lanes for line, lanes in self.vector_lines.items() if line not in told}:
            lines = ranges(sorted({each.line for each in came}))
            return f"came as vector code: up to {max(came.values())} lanes, line {lines}"
        return (
            "" if self.findings or self.loops else "nothing to pack: no adjacent stores, reductions or like operations"
        )


class Unit(NamedTuple):
    """A source of a project."""

    name: str
    error: str  # why it could not be explained


@dataclass
class Explanation:
    file: str
    flags: list[str]
    functions: list[FunctionFindings]  # the most important first
    sources: dict[str, list[str]]  # the lines of each file that could be read
    warnings: list[str]
    units: list[Unit] = field(default_factory=list)  # none for a single file
    ranking: str = "estimate"  # what the findings' shares rest on; or "perf", or "clang"
    unmatched: list[str] = field(default_factory=list)  # the patterns that name no function
    names: list[str] = field(default_factory=list)  # of all functions, chosen or not

    def source_line(self, position: Position) -> str:
        return "".join(self.sources.get(position.file, [])[position.line - 1 : position.line])

    @property
    def findings(self) -> list[tuple[FunctionFindings, Finding]]:
        """The dearest first."""
        listed = ((function, each) for function in self.functions for each in function.findings)
        return sorted(listed, key=lambda each: (each[1].share, each[1].weight), reverse=True)

    @property
    def summary(self) -> str:
        findings = [each for _, each in self.findings]
        loops = [it for each in self.functions for it in each.loops]
        missed, advised = sum(bool(it.remark.cause) for it in findings), sum(bool(it.advice) for it in findings)
        counts = f"{len(findings) - missed} vectorized, {missed} missed, {advised} with advice"
        of_loops = f"; {sum(bool(it.verdict.by) for it in loops)} of {counted(len(loops), 'loop')} with vectors"
        sizes = [it.size for each in self.functions for it in each.versions]
        of_versions = f"; {counted(len(sizes), 'version')} for other CPUs, {sum(sizes):,} bytes" * bool(sizes)
        units = f"{counted(len(self.units), 'source')}, " * bool(self.units)
        return f"{units}{counted(len(self.functions), 'function')}: {counts}{of_loops * bool(loops)}{of_versions}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def ranges(numbers: list[int]) -> str:
    """
    >>> ranges([3, 4, 5, 9])
    '3-5, 9'
    """
    present = set(numbers)
    starts, ends = ([each for each in numbers if each + step not in present] for step in (-1, 1))
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends))
