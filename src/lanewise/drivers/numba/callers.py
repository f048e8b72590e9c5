"""What a compiled caller gets: the stock code, where our versions would show in its results, or else a version."""

from __future__ import annotations

import traceback
from types import FrameType
from typing import Any

from numba.core import registry
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from lanewise.drivers.numba.library import Library, serve_compiled_callers


def serve_caller(library: Any) -> None:
    """While Numba compiles a call of the function in `library`. A caller of ours sees to versions when it is called."""
    lowering = registry.cpu_target.target_context._codelib_stack
    if (not lowering or not isinstance(lowering[-1], Library)) and not caller_needs_stock_code(library):
        serve_compiled_callers(library)


def caller_needs_stock_code(library: Any) -> bool:
    """Asked while Numba lowers a call of the function in `library`.

    NumPy reports the floating-point flags of a ufunc, and vectors raise others than scalars do. And whether a power of
    a constant argument is folded depends on whether LLVM inlines the function, so on its size. Numba's own cache
    must hold none of our code.
    """
    recipe = getattr(library, "recipe", None)
    return any(_is_stock_only(frame) for frame, _ in traceback.walk_stack(None)) or bool(
        recipe and recipe.folds_when_inlined
    )


def _is_stock_only(frame: FrameType) -> bool:
    if frame.f_code is Dispatcher.compile.__code__:
        return type(frame.f_locals["self"]._cache) is FunctionCache
    return frame.f_code is UFuncDispatcher._compile_core.__code__
