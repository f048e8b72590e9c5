"""Which compiled callers must get a function's stock code, because our version would show in their results."""

from __future__ import annotations

import traceback
from types import FrameType
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from lanewise.drivers.numba.stages import FOLDS_WHEN_INLINED


def caller_needs_stock_code(library: Any) -> bool:
    """Asked while Numba lowers a call of the function in `library`.

    NumPy reports the floating-point flags of a ufunc, and vectors raise others than scalars do. And whether a power of
    a constant argument is folded depends on whether LLVM inlines the function, so on its size. Numba's own cache
    must hold none of our code.
    """
    return any(_is_stock_only(frame) for frame, _ in traceback.walk_stack(None)) or any(
        FOLDS_WHEN_INLINED.encode() in attribute
        for function in library._get_module_for_linking().functions
        for attribute in function.attributes
    )


def _is_stock_only(frame: FrameType) -> bool:
    if frame.f_code is Dispatcher.compile.__code__:
        return type(frame.f_locals["self"]._cache) is FunctionCache
    return frame.f_code is UFuncDispatcher._compile_core.__code__
