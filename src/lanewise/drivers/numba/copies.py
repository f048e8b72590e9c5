"""Copies of a call's arguments, on which a function can run without changing the caller's."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numba.core import types
from numba.typed import Dict, List

from lanewise.drivers.numba.shapes import parameter_values

_MAX_DEPTH = 8  # of jitclass instances that hold each other


@contextmanager
def copies(arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """An instance of a jitclass cannot be copied. It gets copies of its fields, and its own back at the end."""
    copied = _copied_arrays(arguments)

    def copy_of(value: Any, depth: int = _MAX_DEPTH) -> Any:
        if isinstance(value, List | Dict):
            twin = value.copy()
            for key in list(value) if isinstance(value, Dict) else range(len(value)):
                twin[key] = copy_of(value[key], depth)
            return twin
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(copy_of(each, depth) for each in value)
        for name in _fields(value) if depth else ():
            undo.callback(setattr, value, name, own := getattr(value, name))
            setattr(value, name, copy_of(own, depth - 1))
        return value if _fields(value) or callable(value) else copy.deepcopy(value, copied)

    with ExitStack() as undo:
        yield {name: copy_of(value) for name, value in arguments.items()}


def contents(value: Any, depth: int = _MAX_DEPTH) -> Any:
    """With each instance of a jitclass as the fields that it has now."""
    if names := _fields(value):
        return {name: contents(getattr(value, name), depth - 1) for name in names if depth}
    if isinstance(value, dict | Dict):
        return {key: contents(each, depth) for key, each in value.items()}
    return [contents(each, depth) for each in value] if isinstance(value, tuple | list | List) else value


def _fields(value: Any) -> list[str]:
    type = getattr(value, "_numba_type_", None)
    return list(type.struct) if isinstance(type, types.ClassInstanceType) else []


def _copied_arrays(arguments: dict[str, Any]) -> dict[int, Any]:
    """By id. They keep their strides and their alignment, and those that overlap go on doing so."""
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
    return copied


def _byte_bounds(array: Any) -> tuple[int, int]:
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides)]
    start = array.ctypes.data
    return start + sum(min(each, 0) for each in reaches), start + sum(max(each, 0) for each in reaches) + array.itemsize
