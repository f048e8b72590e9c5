"""Runs a range of seeds in batches, for any language, and reports what they reached."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from lanewise.fuzz.machines import FuzzMachine

# Each module has `BATCH`, the seeds that share a setting, and `run_batch(request, seeds)`.
LANGUAGES = {
    "ir": "ir.batches",
    "c": "source.c_programs",
    "numba": "source.numba_programs",
    "numpy": "numpy_style.batches",
}
REACHED = "programs with "  # starts a counter of the programs in which a kind of change was made


class CampaignRequest(NamedTuple):
    language: str
    machines: Sequence[FuzzMachine]
    out: Path
    size: int | None = None
    passes: tuple[str, ...] | None = None
    verify: bool = True
    shrink: bool = True


class Saved(NamedTuple):
    path: Path
    kind: str
    is_ours: bool = True  # or else the stock compiler fails too


class Outcome(NamedTuple):
    counts: Counter[str]
    saved: list[Saved]


def run(request: CampaignRequest, seeds: range, jobs: int = 1) -> Iterator[Outcome]:
    """One for each batch, in the order of the seeds."""
    language = import_module(f"lanewise.fuzz.{LANGUAGES[request.language]}")
    groups = (list(group) for _, group in groupby(seeds, lambda seed: seed // language.BATCH))
    batches, work = [range(each[0], each[-1] + 1) for each in groups], partial(language.run_batch, request)
    if jobs == 1:
        yield from map(work, batches)
    else:
        with get_context("fork").Pool(jobs) as pool:
            yield from pool.imap(work, batches)


def write(path: Path, comment: str, header: Sequence[str], text: str) -> Path:
    """Save a failing program, with `header` in its first lines."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{comment} {line}\n" for line in header) + text)
    return path


def table(counts: Counter[str], everything: bool) -> list[str]:
    """In how many programs each kind of change was made; with `everything`, the other counters too."""
    return [f"{counts[name]:9} {name}" for name in sorted(counts) if everything or name.startswith(REACHED)]
