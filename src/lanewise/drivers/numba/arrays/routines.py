"""NumPy's reductions, masks and convolution as plain loops. Numba's come already unrolled, which stops vectorizers.

Each gets an array that is not empty. NaNs, ties and signed zeros come out as in Numba's.
Like routines are not made by one closure: their symbols would differ in a serial number alone, which caches can repeat.
"""

from collections.abc import Callable
from typing import Any

import numpy as np


def greatest(a: Any) -> Any:
    best = a.flat[0]
    for value in a.flat:
        if value != value:
            return value
        if value > best:
            best = value
    return best


def least(a: Any) -> Any:
    best = a.flat[0]
    for value in a.flat:
        if value != value:
            return value
        if value < best:
            best = value
    return best


def place_of_greatest(a: Any) -> Any:
    best, place = a.flat[0], 0
    for at, value in enumerate(a.flat):
        if value != value:
            return at
        if value > best:
            best, place = value, at
    return place


def place_of_least(a: Any) -> Any:
    best, place = a.flat[0], 0
    for at, value in enumerate(a.flat):
        if value != value:
            return at
        if value < best:
            best, place = value, at
    return place


def greatest_number(a: Any) -> Any:
    """The last of equals. Only if all are NaNs is the result one."""
    best = a.flat[0]
    for best in a.flat:
        if best == best:
            break
    for value in a.flat:
        if value >= best:
            best = value
    return best


def least_number(a: Any) -> Any:
    best = a.flat[0]
    for best in a.flat:
        if best == best:
            break
    for value in a.flat:
        if value <= best:
            best = value
    return best


def has_any(a: Any) -> bool:
    for value in a.flat:  # noqa: SIM110  Numba has no generator expressions
        if value:
            return True
    return False


def has_all(a: Any) -> bool:
    for value in a.flat:  # noqa: SIM110
        if not value:
            return False
    return True


def masked(a: Any, mask: Any) -> Any:
    """Both have one axis, of one length."""
    count = 0
    for is_wanted in mask:
        count += is_wanted
    chosen, place = np.empty(count, a.dtype), np.uintp(0)
    for at in range(len(a)):
        if mask[at]:
            chosen[place] = a[at]
            place += np.uintp(1)
    return chosen


def convolved(a: Any, v: Any, mode: int) -> Any:
    """`mode` is a place in MODES. BLAS gets the vectors that Numba would give it, and as well aligned."""
    if len(a) < len(v):
        a, v = v, a
    taps, window = np.empty(len(v), a.dtype), np.empty(len(v), a.dtype)
    left, count = ((len(v) - 1, len(a) + len(v) - 1), (len(v) // 2, len(a)), (0, len(a) - len(v) + 1))[mode]
    result, held = np.empty(count, a.dtype), -1
    for at in range(count):
        first, end = max(left - at, 0), min(len(a) + left - at, len(v))
        for k in range(len(v) - first if first != held else 0):
            taps[k] = v[len(v) - 1 - first - k]
        for k in range(end - first):
            window[k] = a[at - left + first + k]
        is_whole, held = end - first == len(v), first  # slices would have their references counted
        result[at] = np.dot(window, taps) if is_whole else np.dot(window[: end - first], taps[: end - first])
    return result


MODES = ("full", "same", "valid")
# By the name of NumPy's function, and of the array's method if it has one.
REDUCTIONS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("max", "amax"), greatest),
    **dict.fromkeys(("min", "amin"), least),
    "argmax": place_of_greatest,
    "argmin": place_of_least,
    "nanmax": greatest_number,
    "nanmin": least_number,
    "any": has_any,
    "all": has_all,
}
