"""Plain records of what the passes did and why. Views read these and nothing else."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

LOOP_PASS, LEFT_TO_LLVM, KEPT_SCALAR = "iteration-lanes", "left-to-llvm", "kept-scalar"  # a pass, and two of its kinds


class Position(NamedTuple):
    """A place in the user's source."""

    file: str
    line: int
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f":{self.column}" if self.column else "")


@dataclass(frozen=True)
class PackRecord:
    """One node of a plan's graph."""

    kind: str  # an operation, or "gather", "shuffle", "broadcast", "constant"
    type: str
    lanes: tuple[str, ...]  # each lane's scalar, as IR text
    operands: tuple[int, ...]  # positions in the remark's `packs`
    scalar_cost: float
    vector_cost: float
    outside_uses: tuple[int, ...] = ()  # the lanes that scalar code still reads
    cut: bool = False  # throttling left it scalar
    locations: tuple[str, ...] = ()  # `!dbg` nodes


@dataclass(frozen=True, eq=False)
class LoopRecord:
    """A loop as it came to the loop vectorizer."""

    function: str
    locations: tuple[str, ...]  # as in the remarks on it; the first is that of its statement
    own: tuple[str, ...]  # those outside its inner loops
    parent: LoopRecord | None
    height: int
    work: float  # of an iteration, without its inner loops
    frequency: float
    lanes: int  # of the widest vector in it
    carries_floats: bool


@dataclass
class Remark:
    """Something that a pass did, or declined to do.

    docs/explain.md lists the causes of a miss.
    """

    message: str
    cause: str = ""  # empty if the change was made
    locations: tuple[str, ...] = ()  # `!dbg` nodes of the code concerned
    culprits: tuple[str, ...] = ()  # `!dbg` nodes of what stood in the way
    width: int = 0  # lanes
    cost_before: float = 0.0
    cost_after: float = 0.0
    frequency: float = 1.0  # how often the code is taken to run; the costs are for one time
    guards: tuple[str, ...] = ()
    parameters: tuple[int, ...] = ()  # those whose `noalias` would rule out the overlap that blocks or is tested for
    packs: tuple[PackRecord, ...] = ()  # filled only under `Options.explain`
    saving: Time | None = None  # what the change takes off the function's estimate
    distance: int = 0  # of a dependence, in iterations; 0 if it is not known
    # The session fills in the rest.
    pass_name: str = ""
    function: str = ""
    kind: str = ""
    number: int = 0  # what `-opt-bisect-limit` counts
    proof: str = ""  # proved, proved-fast-math, undecided, refuted, tested or unchecked
    proof_detail: str = ""
    guard_proof: str = ""  # of the run-time test that it adds: proved, undecided or refuted

    @property
    def stake(self) -> float:
        """The scalar cost of the code concerned, for one call of the function."""
        return self.cost_before * self.frequency

    @property
    def refusal(self) -> str:
        """The message of a miss, as a sentence of its own."""
        what = f"its plan is not proved ({self.message})" if self.cause == "unproved" else self.message
        return f"{'loop ' * (self.pass_name == LOOP_PASS)}not vectorized: {what}"


@dataclass(frozen=True)
class Snapshot:
    """A function's text after a pass; `pass_name` is empty for the input."""

    function: str
    pass_name: str
    text: str


class Time(NamedTuple):
    """The estimate for one call of a function."""

    total: float
    in_loops: float
    scalar: float = 0.0  # the total before any change


class CpuVersion(NamedTuple):
    """A function's version for a higher level of x86-64."""

    function: str
    level: str
    symbol: str
    speedup: float  # by the estimate
    size: int = 0  # bytes of code; 0 until it is measured


@dataclass
class Report:
    remarks: list[Remark] = field(default_factory=list)
    statistics: Counter[tuple[str, str]] = field(default_factory=Counter)  # (pass, counter)
    snapshots: list[Snapshot] = field(default_factory=list)
    loops: list[LoopRecord] = field(default_factory=list)  # under `Options.explain`
    leaves_shuffles: bool = False  # in a loop that is left to LLVM's vectorizer
    warnings: list[str] = field(default_factory=list)
    positions: dict[str, Position] = field(default_factory=dict)  # of the remarks' nodes, under `Options.explain`

    times: dict[str, Time] = field(default_factory=dict)  # these three under `Options.cpus`
    versions: list[CpuVersion] = field(default_factory=list)
    unversioned: dict[str, str] = field(default_factory=dict)  # why a function may have none

    def count(self, remark: Remark, step: int = 1) -> None:
        """A change that stands."""
        self.statistics[remark.pass_name, remark.kind] += step
        if remark.proof != "unchecked":
            self.statistics["verify", remark.proof] += step
        if remark.guard_proof:
            self.statistics["verify", f"guards-{remark.guard_proof}"] += step

    def forget(self, functions: set[str]) -> None:
        for remark in (each for each in self.remarks if each.function in functions and each.number):
            self.count(remark, -1)
        self.statistics, self.remarks = +self.statistics, [it for it in self.remarks if it.function not in functions]

    def located(self, nodes: tuple[str, ...]) -> list[Position]:
        return list(dict.fromkeys(self.positions[node] for node in nodes if node in self.positions))
