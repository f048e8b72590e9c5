"""Whether this process compiles with lanewise at all."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import numba

from lanewise.errors import LanewiseWarning

TESTED_VERSIONS = ((0, 66), (0, 67), (0, 68))  # the hooks are Numba's internals
_wants_stock = ContextVar("wants_stock", default=False)


@contextmanager
def asking_for_stock() -> Iterator[None]:
    """While it lasts, Numba's decorators are Numba's own, even after `install`."""
    token = _wants_stock.set(True)
    try:
        yield
    finally:
        _wants_stock.reset(token)


def wants_stock() -> bool:
    return _wants_stock.get()


def is_on() -> bool:
    return os.environ.get("LANEWISE_DISABLE", "0") in ("", "0") and not numba.config.DISABLE_JIT and _is_tested()


@cache
def _is_tested() -> bool:
    if tuple(numba.version_info.short) in TESTED_VERSIONS:
        return True
    tested = ", ".join(f"{major}.{minor}" for major, minor in TESTED_VERSIONS)
    message = f"lanewise is tested with Numba {tested}, not {numba.__version__}; functions get Numba's own code"
    warnings.warn(message, LanewiseWarning, stacklevel=5)
    return False
