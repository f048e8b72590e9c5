"""`lanewise.jit` and `lanewise.njit`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from lanewise.errors import LanewiseWarning

try:
    import numba
    from numba.core import sigutils, typeinfer
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("this needs Numba: pip install 'lanewise[numba]'", name=error.name) from error

TESTED_VERSIONS = ((0, 68),)  # the hooks are Numba's internals


def jit(signature_or_function: Any = None, *more: Any, lanewise: bool = True, **options: Any) -> Any:
    """`numba.jit`, with lanewise's passes. `lanewise=False` gives Numba's own code."""
    options |= dict(zip(("locals", "cache", "pipeline_class", "boundscheck"), more))
    return _decorate(numba.jit, signature_or_function, lanewise, options)


def njit(signature_or_function: Any = None, *more: Any, lanewise: bool = True, **options: Any) -> Any:
    """`numba.njit`, with lanewise's passes. `lanewise=False` gives Numba's own code."""
    options |= dict(zip(("locals", "cache", "pipeline_class", "boundscheck"), more))
    return _decorate(numba.njit, signature_or_function, lanewise, options)


def _decorate(stock: Callable[..., Any], what: Any, enabled: bool, options: dict[str, Any]) -> Any:
    disabled = not enabled or os.environ.get("LANEWISE_DISABLE", "0") not in ("", "0")
    if disabled or numba.config.DISABLE_JIT or options.get("_target", "cpu") != "cpu" or not _is_tested():
        return stock(what, **options)
    cached = options.pop("cache", False)
    wrap = partial(_wrap, stock(**options), cached)  # Numba checks and completes the options
    if what is None or isinstance(what, list):
        return partial(wrap, what)
    return partial(wrap, [what]) if sigutils.is_signature(what) else wrap(None, what)


def _wrap(stock: Callable[..., Any], cached: bool, signatures: list[Any] | None, function: Any) -> Any:
    from lanewise.drivers.numba.dispatcher import Dispatcher

    model = stock(function)
    dispatcher = Dispatcher(function, model.locals, model.targetoptions, model._compiler.pipeline_class)
    if cached:
        dispatcher.enable_caching()
    if signatures is not None:
        with typeinfer.register_dispatcher(dispatcher):
            for signature in signatures:
                dispatcher.compile(signature)
            dispatcher.disable_compile()
    return dispatcher


@cache
def _is_tested() -> bool:
    if tuple(numba.version_info.short) in TESTED_VERSIONS:
        return True
    tested = ", ".join(f"{major}.{minor}" for major, minor in TESTED_VERSIONS)
    message = f"lanewise is tested with Numba {tested}, not {numba.__version__}; functions get Numba's own code"
    warnings.warn(message, LanewiseWarning, stacklevel=4)
    return False
