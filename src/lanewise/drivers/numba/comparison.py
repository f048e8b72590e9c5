"""`lanewise.compare`: our code against Numba's own, on copies of the arguments."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba._helperlib import rnd_get_np_state_ptr, rnd_get_py_state_ptr, rnd_get_state, rnd_set_state
from numba.core.registry import CPUDispatcher
from numba.typed import Dict, List

from lanewise.drivers.numba.copies import contents, copies
from lanewise.drivers.numba.dispatcher import Dispatcher
from lanewise.drivers.numba.twins import Twins

_SECONDS, _MAX_ROUNDS = 0.3, 200
_GENERATORS = (rnd_get_np_state_ptr, rnd_get_py_state_ptr)  # of np.random and random, inside compiled code
_FASTMATH_TOLERANCE = {2: 1e-2, 4: 1e-4}  # by bytes, relative to the largest value; 1e-10 for wider floats


@dataclass(frozen=True)
class Comparison:
    """True if nothing differs. Times are those of the fastest call."""

    differences: tuple[str, ...]  # "the result", "the exception", or names of arguments
    stock_seconds: float
    seconds: float

    @property
    def same(self) -> bool:
        return not self.differences

    @property
    def speedup(self) -> float:
        return self.stock_seconds / self.seconds

    def __bool__(self) -> bool:
        return self.same

    def __repr__(self) -> str:
        verdict = "same results" if self.same else f"DIFFERENT: {', '.join(self.differences)}"
        times = f"Numba {self.stock_seconds * 1e6:,.1f} us, lanewise {self.seconds * 1e6:,.1f} us"
        return f"{verdict}; {times}: {self.speedup:.2f}x"


def compare(function: Any, /, *args: Any, **kwargs: Any) -> Comparison:
    """Run a jitted function as Numba and as lanewise compile it; check that they agree, and time both.

    The result, the exception and all arguments afterwards must have the same bits. NaNs count as equal, and
    `fastmath` allows for rounding. The arguments themselves are not changed.
    """
    if not isinstance(function, CPUDispatcher):
        raise TypeError(f"compare() takes a function from lanewise.njit or numba.njit, not {type(function).__name__}")
    is_ours = isinstance(function, Dispatcher)
    twins = Twins(CPUDispatcher if is_ours else Dispatcher)
    pair = [(twins.of(function), twins.swapped), (function, lambda value: value)][:: 1 if is_ours else -1]
    bound, seeds = function._compiler.pysig.bind(*args, **kwargs), [rnd_get_state(each()) for each in _GENERATORS]

    def run(contender: Any, swapped: Callable[[Any], Any]) -> tuple[dict[str, Any], float]:
        call = copy.copy(bound)
        with copies(bound.arguments) as copied:
            call.arguments = {name: swapped(value) for name, value in copied.items()}
            positional, named = call.args, call.kwargs
            result = error = None
            for generator, seed in zip(_GENERATORS, seeds):
                rnd_set_state(generator(), seed)
            start = time.perf_counter()
            try:
                result = contender(*positional, **named)
            except Exception as raised:
                if not contender.overloads or type(raised).__module__.startswith("numba"):  # it never ran
                    raise
                error = repr(raised)
            seconds = time.perf_counter() - start
            return contents({"the result": result, "the exception": error, **copied}), seconds

    (wanted, _), (got, _) = (run(*each) for each in pair)
    loosely = bool(function.targetoptions.get("fastmath"))
    differences = tuple(name for name in wanted if not _same(wanted[name], got[name], loosely))
    rounds: list[list[float]] = []
    while len(rounds) < _MAX_ROUNDS and len(rounds) * sum(map(min, zip(*rounds))) < _SECONDS:
        rounds.append([run(*each)[1] for each in pair])
    return Comparison(differences, *map(min, zip(*rounds)))


def _same(wanted: Any, got: Any, loosely: bool) -> bool:
    if isinstance(wanted, dict | Dict):
        return _same(list(wanted.items()), list(got.items()), loosely)
    if isinstance(wanted, tuple | list | List):
        return len(wanted) == len(got) and all(_same(*pair, loosely) for pair in zip(wanted, got))
    if isinstance(wanted, np.random.Generator):
        return bool(wanted.bit_generator.state == got.bit_generator.state)
    if not isinstance(wanted, np.ndarray | np.generic | float | complex):
        return bool(wanted == got)
    wanted, got = np.asarray(wanted), np.asarray(got)
    if (wanted.shape, wanted.dtype) != (got.shape, got.dtype):
        return False
    if wanted.dtype.names:
        return all(_same(wanted[name], got[name], loosely) for name in wanted.dtype.names)
    if wanted.dtype.kind == "c":
        return _same((wanted.real, wanted.imag), (got.real, got.imag), loosely)
    if wanted.dtype.kind != "f":
        return bool(wanted.tobytes() == got.tobytes())
    if loosely:
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        return bool(
            np.allclose(wanted, got, 0, scale * _FASTMATH_TOLERANCE.get(wanted.itemsize, 1e-10), equal_nan=True)
        )
    return bool(np.all((wanted == got) & (np.signbit(wanted) == np.signbit(got)) | np.isnan(wanted) & np.isnan(got)))
