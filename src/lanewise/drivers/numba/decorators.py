"""`lanewise.jit` and `lanewise.njit`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from numba.core import decorators, sigutils, typeinfer

from lanewise.drivers.numba.switch import asking_for_stock, is_on


def jit(signature_or_function: Any = None, *more: Any, lanewise: bool = True, **options: Any) -> Any:
    """`numba.jit`, with lanewise's passes. `lanewise=False` gives Numba's own code."""
    options |= dict(zip(("locals", "cache", "pipeline_class", "boundscheck"), more))
    return _decorate(decorators.jit, signature_or_function, lanewise, options)


def njit(signature_or_function: Any = None, *more: Any, lanewise: bool = True, **options: Any) -> Any:
    """`numba.njit`, with lanewise's passes. `lanewise=False` gives Numba's own code."""
    options |= dict(zip(("locals", "cache", "pipeline_class", "boundscheck"), more))
    return _decorate(decorators.njit, signature_or_function, lanewise, options)


def _decorate(stock: Callable[..., Any], what: Any, enabled: bool, options: dict[str, Any]) -> Any:
    if not enabled or options.get("_target", "cpu") != "cpu" or not is_on():
        made = asking_for_stock()(stock)(what, **options)
        return made if inspect.isfunction(what) else asking_for_stock()(made)
    cached = options.pop("cache", False)
    wrap = partial(_wrap, stock(**options), cached)  # Numba checks and completes the options
    if what is None or isinstance(what, list):
        return partial(wrap, what)
    return partial(wrap, [what]) if sigutils.is_signature(what) else wrap(None, what)


def _wrap(stock: Callable[..., Any], cached: bool, signatures: list[Any] | None, function: Any) -> Any:
    from lanewise.drivers.numba.dispatcher import Dispatcher  # an untested Numba may lack its base classes

    with asking_for_stock():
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
