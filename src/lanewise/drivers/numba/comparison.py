"""`lanewise.compare`: our code against Numba's own, on copies of the arguments."""

from __future__ import annotations

import copy
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.core.registry import CPUDispatcher
from numba.typed import Dict, List

from lanewise.drivers.numba.dispatcher import Dispatcher
from lanewise.drivers.numba.shapes import parameter_values

_SECONDS, _MAX_ROUNDS = 0.3, 200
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
    pair = (_twin(function, CPUDispatcher, {}), function) if is_ours else (function, _twin(function, Dispatcher, {}))
    bound = function._compiler.pysig.bind(*args, **kwargs)

    def run(contender: Any) -> tuple[dict[str, Any], float]:
        call = copy.copy(bound)
        call.arguments = _copies(bound.arguments)
        positional, named = call.args, call.kwargs
        result = error = None
        start = time.perf_counter()
        try:
            result = contender(*positional, **named)
        except Exception as raised:
            if not contender.overloads or type(raised).__module__.startswith("numba"):  # it never ran
                raise
            error = repr(raised)
        seconds = time.perf_counter() - start
        return {"the result": result, "the exception": error, **call.arguments}, seconds

    (wanted, _), (got, _) = map(run, pair)
    loosely = bool(function.targetoptions.get("fastmath"))
    differences = tuple(name for name in wanted if not _same(wanted[name], got[name], loosely))
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + _SECONDS
    while not rounds or (len(rounds) < _MAX_ROUNDS and time.perf_counter() < deadline):
        rounds.append([run(each)[1] for each in pair])
    return Comparison(differences, *map(min, zip(*rounds)))


def _twin(function: Any, kind: type, twins: dict[Any, Any]) -> Any:
    """The function, and those that it calls by name, compiled by the other dispatcher."""
    if function not in twins:
        original = function.py_func
        names, cells = dict(original.__globals__), [type(each)() for each in original.__closure__ or ()]
        twin = type(original)(original.__code__, names, original.__name__, original.__defaults__, tuple(cells))
        twin.__kwdefaults__ = original.__kwdefaults__
        pipeline = getattr(function, "stock_pipeline", function._compiler.pipeline_class)
        twins[function] = made = kind(twin, function.locals, function.targetoptions, pipeline)

        def swapped(value: Any) -> Any:
            return _twin(value, kind, twins) if type(value) is type(function) else value

        names |= {name: swapped(names[name]) for name in original.__code__.co_names if name in names}
        for cell, model in zip(cells, original.__closure__ or ()):
            cell.cell_contents = swapped(model.cell_contents)
        if not function._can_compile:
            for signature in function.nopython_signatures:
                made.compile(signature)
            made.disable_compile()
    return twins[function]


def _copies(arguments: dict[str, Any]) -> dict[str, Any]:
    """Arrays keep their strides and their alignment, and those that overlap go on doing so."""
    arrays = [
        each for each in parameter_values(arguments.items()).values() if isinstance(each, np.ndarray) and each.size
    ]
    clusters: list[list[Any]] = []  # start, end, arrays
    for (low, high), array in sorted(((_byte_bounds(each), each) for each in arrays), key=lambda each: each[0]):
        if not clusters or low >= clusters[-1][1]:
            clusters.append([low, high, []])
        clusters[-1][1] = max(clusters[-1][1], high)
        clusters[-1][2].append(array)
    copied: dict[int, Any] = {}
    for low, high, members in clusters:
        memory = np.zeros(high - low + 64, np.uint8)
        shift = (low - memory.ctypes.data) % 64 - low
        for array in members:
            twin = copied[id(array)] = np.ndarray(
                array.shape, array.dtype, memory, array.ctypes.data + shift, array.strides
            )
            twin[...] = array
            twin.flags.writeable = array.flags.writeable
    return {name: _copy(value, copied) for name, value in arguments.items()}


def _byte_bounds(array: Any) -> tuple[int, int]:
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides)]
    start = array.ctypes.data
    return start + sum(min(each, 0) for each in reaches), start + sum(max(each, 0) for each in reaches) + array.itemsize


def _copy(value: Any, copied: dict[int, Any]) -> Any:
    if isinstance(value, List | Dict):
        twin = value.copy()
        for key in list(value) if isinstance(value, Dict) else range(len(value)):
            twin[key] = _copy(value[key], copied)
        return twin
    return value if isinstance(value, CPUDispatcher) else copy.deepcopy(value, copied)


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
