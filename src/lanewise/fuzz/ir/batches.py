"""Runs a range of seeds in batches. A seed and a size decide the program, its machine and its passes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from lanewise.fuzz.campaign import CampaignRequest, Outcome, Saved, write
from lanewise.fuzz.ir.differential import Failure, Setting, check, module_text
from lanewise.fuzz.ir.programs import SIZE, Program, generate
from lanewise.fuzz.ir.shrinking import shrink
from lanewise.fuzz.machines import FuzzMachine
from lanewise.options import Options

BATCH = 125  # programs that share a module and a setting
# A threshold below zero also takes plans that lose, and so reaches code that the cost model usually avoids.
_LOOPS = ("iteration-lanes", "slp-vectorizer", "vector-combine")
_OPTIONS = (
    *(Options(slp_threshold=each) for each in (0, -20, 0, -4, 0)),
    *(Options(_LOOPS, slp_threshold=each) for each in (-40, -4)),
)


class Finding(NamedTuple):
    program: Program
    setting: Setting
    failure: Failure


def setting_for(seed: int, machines: Sequence[FuzzMachine]) -> Setting:
    batch = seed // BATCH
    return Setting(machines[batch % len(machines)], _OPTIONS[batch % len(_OPTIONS)])  # the counts are coprime


def fuzz(
    seeds: range, machines: Sequence[FuzzMachine], size: int = SIZE, **changes: Any
) -> Iterator[tuple[Counter[str], list[Finding]]]:
    """The counts and the findings of each batch. `changes` override fields of its options."""
    for _, batch in groupby(seeds, lambda seed: seed // BATCH):
        numbers = list(batch)
        machine, options = setting_for(numbers[0], machines)
        setting = Setting(machine, replace(options, **changes))
        nests = 9 if (setting.options.passes or ())[:1] == _LOOPS[:1] else 1  # of ten programs
        counts, findings = _bisect(
            [generate(seed, machine.fused, seed % 10 >= 10 - nests, size) for seed in numbers], setting
        )
        counts[f"on {machine.cpu}"] = len(numbers)
        if not setting.options.slp_threshold:
            counts["at the usual threshold"] = counts["programs"]
            counts["vectorized at the usual threshold"] = counts["vectorized"]
        yield counts, findings


def _bisect(programs: Sequence[Program], setting: Setting) -> tuple[Counter[str], list[Finding]]:
    result = check(programs, setting)
    if not isinstance(result, Failure):
        return result, []
    counts: Counter[str] = Counter(programs=1 if len(programs) == 1 else 0)
    findings = []
    for half in (programs[: len(programs) // 2], programs[len(programs) // 2 :]) if len(programs) > 1 else ():
        more, found = _bisect(half, setting)
        counts += more
        findings += found
    # A failure that no half shows belongs to the programs together.
    return counts, findings or [Finding(programs[0], setting, result)]


def shrunk(finding: Finding) -> Finding:
    program, setting, failure = finding

    def fails(smaller: Program) -> bool:
        result = check([smaller], setting, compiles=failure.needs_machine_code)
        return isinstance(result, Failure) and result.kind == failure.kind

    program = shrink(program, setting.machine.fused, fails)
    result = check([program], setting)
    return Finding(program, setting, result) if isinstance(result, Failure) else finding


def save(finding: Finding, folder: Path) -> Path:
    """Write a module that `lanewise opt` reads, with the failure and the command in its first lines."""
    program, setting, failure = finding
    path = folder / f"{program.name}.ll"
    comments = [failure.kind, *failure.detail.splitlines(), f"{setting.command()} {path.name}"]
    return write(path, ";", comments, module_text([program], setting.machine))


def run_batch(request: CampaignRequest, seeds: range) -> Outcome:
    changes = {"verify": request.verify, **({"passes": request.passes} if request.passes else {})}
    ((counts, findings),) = fuzz(seeds, request.machines, request.size or SIZE, **changes)
    kept = [shrunk(each) if request.shrink else each for each in findings]
    return Outcome(counts, [Saved(save(each, request.out), each.failure.kind) for each in kept])
