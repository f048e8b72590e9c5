"""Checks `lanewise.njit` against `numba.njit`. Numba reads its CPU once, so each batch has a process of its own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib.util import find_spec

from lanewise.errors import InputError
from lanewise.fuzz.campaign import CampaignRequest, Outcome
from lanewise.fuzz.source.batches import THRESHOLDS, Failure, Language, Subject, Verdict, check_seeds
from lanewise.fuzz.source.printing import Python
from lanewise.llvm.isolation import Crash, isolated

BATCH = 14


def run_batch(request: CampaignRequest, seeds: range) -> Outcome:
    if not find_spec("numba"):
        raise InputError("Numba is not installed; it comes with lanewise's `numba` extra")
    return isolated(lambda: _run_batch(request, seeds))[0]


def _run_batch(request: CampaignRequest, seeds: range) -> Outcome:
    batch = seeds[0] // BATCH
    cpu = request.machines[batch % len(request.machines)].cpu
    environment = {"LANEWISE_STRICT": "1", "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""}
    os.environ |= environment
    from lanewise.fuzz.source import numba_checks, numba_runs

    options = {"slp_threshold": THRESHOLDS[batch % len(THRESHOLDS)], "verify": request.verify}
    numba_runs.set_options(**options)
    numba_checks.warm_up()

    def check(subject: Subject) -> Verdict:
        try:
            return isolated(lambda: numba_checks.check(subject, f"set_options(**{options})"))[0]
        except Crash as crash:
            text = Python(subject.program, checked=False).function()
            return Verdict(failure=Failure("crash while compiling", str(crash), subject.inputs[:1], text))

    def check_all(subjects: Sequence[Subject]) -> list[Verdict]:
        return [check(each) for each in subjects]

    command = " ".join(f"{name}={value}" for name, value in environment.items()) + " timeout 60 python {0}"
    return check_seeds(request, seeds, Language(check_all, command, ".py", "#"))
