"""What the Numba tests share: one function under both compilers, run on equal arguments."""

import re

import numba
import numpy as np

import lanewise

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
    arrays = [each if each.base is None else each.base for each in arguments if isinstance(each, np.ndarray)]
    return [
        result if isinstance(result, str | None) else np.asarray(result).tobytes(),
        *map(np.ndarray.tobytes, arrays),
    ]


def has_vector(function, operation):
    """Whether the compiled code does `operation`, a pattern, on vectors."""
    return any(re.search(rf"\b{operation} [a-z ]*<\d+ x ", text) for text in function.inspect_llvm().values())


class Pair:
    def __init__(self, function, **options):
        self.stock, self.ours = numba.njit(**options)(function), lanewise.njit(**options)(function)

    def agree(self, make_arguments):
        """Assert equal bits. Returns the exception as text, if there is one."""
        wanted, got = outcome(self.stock, make_arguments()), outcome(self.ours, make_arguments())
        assert got == wanted
        return got[0] if isinstance(got[0], str) else None


def run_elsewhere(function, *arguments):
    """For a worker process: the result, and whether vectors were divided to get it."""
    return function(*arguments), has_vector(function, "fdiv")
