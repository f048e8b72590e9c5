"""What `lanewise explain` found. The text, the JSON and the page are views of these."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.report.records import Position, Remark


class Advice(NamedTuple):
    """Changes that were made together, and what the code concerned then cost."""

    changes: tuple[str, ...]
    caveats: tuple[str, ...]
    width: int
    cost_before: float  # both are 0 if it was LLVM's loop vectorizer that took the code
    cost_after: float


@dataclass(eq=False)
class Finding:
    """A plan that was applied, or a candidate that lost."""

    remark: Remark
    positions: list[Position]  # the first is where it is shown
    culprits: list[Position]
    copies: int = 1  # inlining and unrolling repeat code; `remark` is that of the dearest copy
    advice: Advice | None = None
    tried: list[tuple[str, ...]] = field(default_factory=list)  # changes that did not help

    @property
    def lines(self) -> set[Position]:
        return {each._replace(column=0) for each in self.positions}

    @property
    def importance(self) -> tuple[bool, float]:
        """First the misses that a change would mend; then by the scalar cost at stake."""
        return bool(self.remark.cause and self.advice), self.remark.stake


class Line(NamedTuple):
    """Of IR or assembly."""

    text: str
    position: Position | None = None


@dataclass(eq=False)
class FunctionFindings:
    name: str
    symbol: str  # as the IR spells it
    position: Position | None
    findings: list[Finding] = field(default_factory=list)
    folds: Counter[tuple[str, str]] = field(default_factory=Counter)  # the smaller rewrites, by pass and proof
    vector_lines: dict[Position, int] = field(default_factory=dict)  # those that came as vector code, and their lanes
    has_loops: bool = False
    # Only for the page.
    stages: list[tuple[str, list[Line]]] = field(default_factory=list)  # the input; then each pass that changed it
    assembly: list[Line] = field(default_factory=list)

    @property
    def importance(self) -> tuple[bool, float]:
        return max((each.importance for each in self.findings), default=(False, -1.0))

    @property
    def note(self) -> str:
        """What there is to say besides the findings."""
        if self.vector_lines:
            lines = ranges(sorted({each.line for each in self.vector_lines}))
            width = max(self.vector_lines.values())
            return f"came as vector code, from LLVM's loop vectorizer or the source: up to {width} lanes, line {lines}"
        if self.findings:
            return ""
        loops = "; clang's -Rpass-analysis=loop-vectorize says why its loops stay scalar" * self.has_loops
        return f"nothing to pack: no adjacent stores, reductions or like operations{loops}"


@dataclass
class Explanation:
    file: str
    flags: list[str]
    functions: list[FunctionFindings]  # the most important first
    sources: dict[str, list[str]]  # the lines of each file that could be read
    positions: dict[str, Position]  # of the packs' nodes
    warnings: list[str]

    def source_line(self, position: Position) -> str:
        return "".join(self.sources.get(position.file, [])[position.line - 1 : position.line])

    @property
    def summary(self) -> str:
        findings = [each for function in self.functions for each in function.findings]
        missed = [each for each in findings if each.remark.cause]
        counts = f"{len(findings) - len(missed)} vectorized, {len(missed)} missed"
        advised = sum(bool(each.advice) for each in findings)
        return f"{len(self.functions)} function{'s' * (len(self.functions) != 1)}: {counts}, {advised} with advice"


def ranges(numbers: list[int]) -> str:
    """
    >>> ranges([3, 4, 5, 9])
    '3-5, 9'
    """
    present = set(numbers)
    starts, ends = ([each for each in numbers if each + step not in present] for step in (-1, 1))
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends))
