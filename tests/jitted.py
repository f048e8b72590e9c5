"""What the Numba tests share: one function under both compilers, run on equal arguments."""

import ctypes
import re

import numba
import numpy as np
from numpy.lib.array_utils import byte_bounds

import lanewise
from lanewise.drivers.numba import versions
from lanewise.fuzz.source.pages import Fenced

_CANARIES = 16


def floats(*shape, dtype=np.float64, step=1):
    """Seeded numbers in the middle of a larger array, so that a stray store shows."""
    size = int(np.prod(shape)) * step
    memory = np.random.default_rng(shape).uniform(1, 200, size + 2 * _CANARIES).astype(dtype)
    return memory[_CANARIES : _CANARIES + size : step].reshape(shape)


def outcome(function, arguments):
    """The result or the exception, and all the memory around the arguments afterwards."""
    try:
        result = function(*arguments)
    except (ArithmeticError, LookupError, ValueError) as error:
        result = repr(error)
    arrays = [each for each in arguments if isinstance(each, np.ndarray)]
    arrays = [each.base if isinstance(each.base, np.ndarray) else each for each in arrays]
    return [
        result if isinstance(result, str | None) else np.asarray(result).tobytes(),
        *map(np.ndarray.tobytes, arrays),
    ]


def fenced(arguments, at_end):
    """Copies that keep strides and overlap, with each array's last or first byte against a guard page."""
    arrays = [each for each in arguments if isinstance(each, np.ndarray) and each.size]
    spans = []  # of arrays that overlap
    for low, high in sorted(map(byte_bounds, arrays)):
        if spans and low < spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], high)
        else:
            spans.append([low, high])
    pages = [Fenced(ctypes.string_at(low, high - low), at_end) for low, high in spans]

    def moved(array):
        address = array.ctypes.data
        low, page = next((low, page) for (low, high), page in zip(spans, pages) if low <= address < high)
        copy = np.ndarray(array.shape, array.dtype, page.memory, page.start + address - low, array.strides)
        copy.flags.writeable = array.flags.writeable
        return copy

    return [moved(each) if isinstance(each, np.ndarray) and each.size else each for each in arguments]


def has_vector(function, operation):
    """Whether the compiled code does `operation`, a pattern, on vectors."""
    return any(re.search(rf"\b{operation} [a-z ]*<\d+ x ", text) for text in function.inspect_llvm().values())


def versions_of(function):
    (result,) = function.overloads.values()
    return versions.versions_of(result.library.recipe).made


def fast_code(function):
    """The IR of its first version."""
    first = versions_of(function)[0]
    return str(first.library._get_module_for_linking().get_function(first.name))


class Pair:
    def __init__(self, function, **options):
        self.stock, self.ours = numba.njit(**options)(function), lanewise.njit(**options)(function)

    def agree(self, make_arguments, stays_in_arrays=True):
        """Assert equal bits, also against guard pages. Returns the exception as text, if there is one."""
        wanted, got = outcome(self.stock, make_arguments()), outcome(self.ours, make_arguments())
        assert got == wanted
        for at_end in (True, False) if stays_in_arrays else ():
            ours, stock = (outcome(each, fenced(make_arguments(), at_end)) for each in (self.ours, self.stock))
            assert ours == stock
        return got[0] if isinstance(got[0], str) else None


def run_elsewhere(function, *arguments):
    """For a worker process: the result, and whether vectors were divided to get it."""
    return function(*arguments), has_vector(function, "fdiv")
