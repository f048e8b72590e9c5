"""Calls a Numba function, and compares all that two calls did. A saved failure holds a copy of this file."""

import ctypes
import ctypes.util
import platform
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from lanewise.fuzz.source.pages import Fenced

# What generated functions refer to.
GLOBALS: dict[str, Any] = {
    f"{kind}{8 * size}": np.dtype(f"{kind}{size}").type
    for kind in "iuf"
    for size in (1, 2, 4, 8)
    if kind != "f" or size > 2
}
GLOBALS |= {"np": np, "as_strided": as_strided}
_LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
# The flags that NumPy reports, as in fenv.h.
_FLAGS = dict(
    zip(
        ("invalid", "divide", "overflow", "underflow"),
        (1, 4, 8, 16) if platform.machine() == "x86_64" else (1, 2, 4, 8),
    )
)


class View(NamedTuple):
    buffer: int
    offset: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Call(NamedTuple):
    views: list[View]
    scalars: tuple[int, ...]
    at_end: bool
    buffers: dict[int, bytes]

    def arguments(self) -> tuple[list[Any], dict[int, Fenced]]:
        pages = {number: Fenced(data, self.at_end) for number, data in self.buffers.items()}
        arrays: list[Any] = [
            np.ndarray(shape, dtype, pages[number].memory, pages[number].start + offset, strides)
            for number, offset, dtype, shape, strides in self.views
        ]
        return [*arrays, *self.scalars], pages


class Effects(NamedTuple):
    result: str  # or the exception
    buffers: dict[int, bytes]
    flags: set[str]


def observe(function: Callable[..., object], call: Call) -> Effects:
    arguments, pages = call.arguments()
    _LIBM.feclearexcept(sum(_FLAGS.values()))
    try:
        result = function(*arguments)
    except (ArithmeticError, IndexError, ValueError) as error:
        result = error
    raised = _LIBM.fetestexcept(sum(_FLAGS.values()))
    for view in call.views:  # a NaN's payload may differ
        if view.dtype.startswith("f"):
            each = pages[view.buffer]
            floats = np.frombuffer(memoryview(each.memory)[each.start : each.end], view.dtype)
            floats[np.isnan(floats)] = np.nan
    buffers = {number: each.read() for number, each in pages.items()}
    return Effects(repr(result), buffers, {name for name, bit in _FLAGS.items() if raised & bit})


def difference(got: Effects, want: Effects, call: Call) -> tuple[str, str] | None:
    """The kind of failure, and its details."""
    if got.result != want.result:
        return "wrong result", f"it gives {got.result}, not {want.result}"
    for view in call.views:
        if (ours := got.buffers[view.buffer]) != (theirs := want.buffers[view.buffer]):
            if len(ours) != len(theirs):
                return "wrong result", f"bytes beside buffer {view.buffer} are written"
            size = np.dtype(view.dtype).itemsize
            at = next(at for at, pair in enumerate(zip(ours, theirs)) if pair[0] != pair[1]) // size
            one, other = (np.frombuffer(each, view.dtype, 1, at * size)[0] for each in (ours, theirs))
            return "wrong result", f"element {at} of buffer {view.buffer} is {one!r}, not {other!r}"
    if extra := got.flags - want.flags:
        return "new floating-point flag", " and ".join(sorted(extra))
    return None


def set_options(**options: object) -> None:
    """`lanewise.njit` takes none of the optimizer's options."""
    stages: Any = import_module("lanewise.drivers.numba.stages")
    stages.Options = partial(stages.Options, **options)
