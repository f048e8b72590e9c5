"""Checks `lanewise.njit` against `numba.njit`. Numba reads its CPU once, so each batch has a process of its own."""

from __future__ import annotations

import inspect
import os
from collections import Counter
from importlib.util import find_spec
from typing import Any

import numpy as np

import lanewise
from lanewise.errors import InputError
from lanewise.fuzz.campaign import REACHED, CampaignRequest, Outcome, Saved, write
from lanewise.fuzz.numpy_style import calls, ufuncs
from lanewise.fuzz.numpy_style.programs import Program, generate
from lanewise.llvm.isolation import Crash, isolated

BATCH = 20
_SCRIPT = """import numba
import lanewise

{calls}

{program.text}

rank, parameters = {program.rank}, {parameters}
types = (*(numba.types.Array(numba.from_dtype(np.dtype(it)), rank, way) for it, way in parameters), numba.int64)
found = difference(lanewise.njit(types)(program), numba.njit(types)(program), rank, parameters)
assert not found, found
"""


def run_batch(request: CampaignRequest, seeds: range) -> Outcome:
    if not find_spec("numba"):
        raise InputError("Numba is not installed; it comes with lanewise's `numba` extra")
    cpu = request.machines[seeds[0] // BATCH % len(request.machines)].cpu
    environment = {"LANEWISE_STRICT": "1", "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""}
    return _run(request, seeds, environment)


def _run(request: CampaignRequest, seeds: range, environment: dict[str, str]) -> Outcome:
    """Programs share a process, since much of what Numba compiles for one serves the next."""

    def check_all() -> list[tuple[list[str], str | None]]:
        os.environ.update(environment)
        return [check_ufunc(each) if _is_ufunc(each) else check(generate(each)) for each in seeds]

    try:
        found = isolated(check_all)[0]
    except Crash as crash:
        if seeds[1:]:
            parts = [_run(request, range(each, each + 1), environment) for each in seeds]
            return Outcome(sum((it.counts for it in parts), Counter()), [it for part in parts for it in part.saved])
        found = [([], f"crash: {crash}")]
    counts, saved = Counter(programs=len(seeds)), []
    for seed, (reached, failure) in zip(seeds, found):
        counts.update(reached)
        if failure:
            path, settings = request.out / f"numpy{seed}.py", " ".join(map("=".join, environment.items()))
            write(path, "#", [failure[:300], f"{settings} python {path.name}"], _script(seed))
            saved.append(Saved(path, failure.partition(":")[0]))
    return Outcome(counts, saved)


def check(program: Program) -> tuple[list[str], str | None]:
    """The counters that it adds to, and its failure. One that Numba cannot compile has neither."""
    import numba

    names: dict[str, Any] = {"np": np}
    exec(program.text, names)
    arrays = (numba.types.Array(numba.from_dtype(np.dtype(it)), program.rank, way) for it, way in program.parameters)
    types = (*arrays, numba.int64)
    try:
        stock = numba.njit(types)(names["program"])
    except Exception:  # Numba's own faults are of any class
        return [], None
    try:
        ours = lanewise.njit(types)(names["program"])
    except Exception as error:
        return [], f"the compiler fails: {error!r}"
    text = ours.inspect_llvm(types)
    reached = [f"{REACHED}code from both compilers"]
    reached += [f"{REACHED}a fused statement"] * (".in_steps" in text) + ["vectorized"] * (" = load <" in text)
    found = calls.difference(ours, stock, program.rank, program.parameters)
    return reached, found and f"wrong result: {found}"


def check_ufunc(seed: int) -> tuple[list[str], str | None]:
    return [f"{REACHED}a ufunc"], ufuncs.difference(ufuncs.generate(seed))


def _is_ufunc(seed: int) -> bool:
    return seed % 3 == 2


def _script(seed: int) -> str:
    if _is_ufunc(seed):
        return f"from {ufuncs.__name__} import difference\n\nassert not difference('''{ufuncs.generate(seed)}''')\n"
    program = generate(seed)
    return _SCRIPT.format(calls=inspect.getsource(calls), program=program, parameters=[*map(tuple, program.parameters)])
