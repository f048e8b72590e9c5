"""Finds the arrays among a Numba function's arguments, and guesses which of their dimensions will not change.

Numba passes an array `a` as several parameters, which are named by position: a.0 and a.1 own it, a.2 is its size,
a.3 the item size, a.4 the data, a.5.N the shape and a.6.N the strides. Element 0 of a tuple `t` is t.0.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from numba.core import types

from lanewise.analysis.arrays import Array

_SMALL, _TINY = 16, 4


def parameter_name(llvm_name: str) -> str:
    """Spelt so that it can stand in an attribute. Numba has put the name's UTF-8 bytes in Latin-1 characters."""
    return quote(llvm_name.removeprefix("arg."), encoding="latin-1", errors="replace")


def parameter_values(arguments: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """What a call passes for each parameter. The data pointer is given as the array itself."""
    found: dict[str, Any] = {}
    for spelt, value in arguments:
        name = quote(unquote(spelt))
        if isinstance(value, np.ndarray):
            found |= {f"{name}.2": value.size, f"{name}.3": value.itemsize, f"{name}.4": value}
            found |= {f"{name}.5.{axis}": each for axis, each in enumerate(value.shape)}
            found |= {f"{name}.6.{axis}": each for axis, each in enumerate(value.strides)}
        elif isinstance(value, tuple):
            found |= parameter_values((f"{name}.{index}", each) for index, each in enumerate(value))
        else:
            found[name] = value
    return found


def in_python(parameter: str, arrays: Iterable[Array]) -> str:
    """
    >>> in_python("t.0.5.1", [Array("t.0", 6, 5, (7, 8), (9, 10))])
    't[0].shape[1]'
    """
    for array in arrays:
        if parameter.startswith(array.name + "."):
            field, _, axis = parameter.removeprefix(array.name + ".").partition(".")
            member = {"2": ".size", "3": ".itemsize", "5": ".shape", "6": ".strides"}.get(field, "")
            parameter = array.name + member + (f".{axis}" if axis else "")
            break
    return re.sub(r"\.(\d+)", r"[\1]", unquote(parameter))


def arrays_among(names: list[str], spelt: list[str]) -> list[Array]:
    """From the names and the types of an LLVM function's parameters."""
    position, found = {name: index for index, name in enumerate(names)}, []
    for name in (each[:-2] for each in position if each.endswith(".4")):
        data = position[f"{name}.4"]
        shape, strides = ([at for each, at in position.items() if each.startswith(f"{name}.{n}.")] for n in (5, 6))
        expected = ["ptr", "ptr", "i64", "i64", "ptr"] + ["i64"] * (2 * len(shape))
        if shape and len(shape) == len(strides) and spelt[data - 4 : strides[-1] + 1] == expected:
            found.append(Array(name, data, data - 1, tuple(shape), tuple(strides)))
    return found


def likely_parameters(values: Mapping[str, Any]) -> dict[str, int]:
    """The lengths, strides and item sizes that later calls probably share with this one."""
    arrays = {name[:-2]: each for name, each in values.items() if isinstance(each, np.ndarray)}
    is_toy = all(length <= _SMALL for each in arrays.values() for length in each.shape)  # perhaps only a warm-up
    likely = {}
    for name, array in arrays.items():
        likely[f"{name}.3"] = dense = array.itemsize
        fixed = [_looks_fixed(array.shape, axis, is_toy) for axis in range(array.ndim)]
        likely |= {f"{name}.5.{axis}": length for axis, length in enumerate(array.shape) if fixed[axis]}
        for axis in sorted(reversed(range(array.ndim)), key=lambda axis: abs(array.strides[axis])):
            if array.strides[axis] == 0 and array.shape[axis] > 1:  # broadcast
                likely[f"{name}.6.{axis}"] = 0
                continue
            if array.strides[axis] != dense:
                break
            likely[f"{name}.6.{axis}"] = dense
            if not fixed[axis]:
                break
            dense *= array.shape[axis]
    return likely


def likely_strides(parameters: Iterable[tuple[str, Any]]) -> dict[str, int]:
    """From Numba's types alone: an array that may have any strides is probably dense along its last axis."""
    return {
        f"{quote(name)}.6.{type.ndim - 1}": np.dtype(type.dtype.name).itemsize
        for name, type in parameters
        if isinstance(type, types.Array) and type.layout == "A" and isinstance(type.dtype, types.Number)
    }


def _looks_fixed(shape: tuple[int, ...], axis: int, is_toy: bool) -> bool:
    """Short rows are coordinates or channels. The first axis counts things, unless it is tiny or of a small matrix."""
    if is_toy:
        return 0 < axis == len(shape) - 1 and 0 < shape[axis] <= _TINY
    if not 0 < shape[axis] <= _SMALL:
        return False
    return axis > 0 or shape == (shape[0],) * 2 or 1 < shape[0] <= _TINY
