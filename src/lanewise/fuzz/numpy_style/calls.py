"""Calls a generated function on arrays that differ in shape and overlap. A saved failure holds a copy of this file."""

import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

CALLS = 120
_LENGTHS, _LAST_LENGTHS = (2, 3, 4, 5), (2, 3, 5, 9, 17, 33, 70)
_SPECIAL = (0.0, -0.0, 0.0, -0.0, 1.0, np.inf, np.nan)


def difference(ours: Any, stock: Any, rank: int, parameters: Sequence[tuple[str, str]]) -> str | None:
    for number in range(CALLS):
        if not _is_defined(stock.py_func, _arguments(number, rank, parameters)[0]):
            continue
        got, wanted = (_effects(each, *_arguments(number, rank, parameters)) for each in (ours, stock))
        if got != wanted:
            return f"call {number}: {'memory differs' if got[0] == wanted[0] else f'{got[0]}, not {wanted[0]}'}"
    return None


def _is_defined(function: Callable[..., Any], arguments: list[Any]) -> bool:
    """Numba does not check the shapes of an update in place, or of a mask. NumPy does."""
    *arrays, k = arguments
    try:
        with warnings.catch_warnings(action="ignore"):
            function(*(each.astype(f"{'f' if each.dtype.kind == 'f' else 'i'}8") for each in arrays), k)
    except ValueError as error:
        return not re.search(r"output operand|shapes( \S+){3}", str(error))
    except (IndexError, TypeError):
        return False
    return True


def _effects(function: Callable[..., Any], arguments: list[Any], memory: list[Any]) -> tuple[str, list[str]]:
    """As text, in which NaNs are equal and zeros are not."""
    alive = _alive()
    try:
        found = [(it.dtype, it.shape, it.strides, it.tolist()) for it in map(np.asarray, function(*arguments))]
        result: object = found, f"{_alive() - alive} leaked"
    except (ArithmeticError, ValueError, AssertionError, TypeError) as error:
        result = type(error), str(error).partition("\nFile")[0]  # Numba names the line that it last compiled
    return repr(result), [repr(each.tolist()) for each in memory]


def _alive() -> int:
    """Numba's records of arrays."""
    from numba.core.runtime import _nrt_python as runtime

    runtime.memsys_enable_stats()
    return int(runtime.memsys_get_stats_mi_alloc() - runtime.memsys_get_stats_mi_free())


def _arguments(number: int, rank: int, parameters: Sequence[tuple[str, str]]) -> tuple[list[Any], list[Any]]:
    """With all the memory that they lie in."""
    random, arrays, memory = np.random.default_rng(number), [], list[Any]()
    usual = [*random.choice(_LENGTHS, rank - 1), random.choice(_LAST_LENGTHS)]
    for dtype, layout in parameters:
        shape = [random.choice((0, 1, 1, 2)) if number and random.random() < 0.03 else each for each in usual]
        shared = [each for each in memory if each.dtype == dtype and random.random() < 0.3]
        memory += [] if shared else [_values(random, dtype, 2 * int(np.prod(usual)) + 4)]
        step = random.choice((1, 2, -1, 0), p=(0.3, 0.4, 0.25, 0.05)) if layout == "A" else 1
        whole = (shared or memory)[-1][random.choice((0, 0, 1, 2)) :]
        flat = whole[::step] if step else np.lib.stride_tricks.as_strided(whole, strides=(0,))
        arrays.append(flat[: int(np.prod(shape))].reshape(shape, order="F" if layout == "F" else "C"))
    return [*arrays, int(random.integers(3))], memory


def _values(random: Any, dtype: str, count: int) -> Any:
    if not dtype.startswith("f"):
        return random.integers(-(limit := random.choice((2, 100, 1 << 40))), limit, count).astype(dtype)
    is_special = random.random(count) < random.choice((0, 0, 0.05, 1))
    return np.where(
        is_special, random.choice(_SPECIAL[: random.choice((4, 7))], count), random.normal(size=count)
    ).astype(dtype)
