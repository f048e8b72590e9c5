"""Which compiled callers must get a function's stock code, because our version would show in their results."""

from __future__ import annotations

import traceback
from typing import Any

from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from lanewise.drivers.numba.stages import FOLDS_WHEN_INLINED


def caller_needs_stock_code(library: Any) -> bool:
    """Asked while Numba lowers a call of the function in `library`.

    NumPy reports the floating-point flags of a ufunc, and vectors raise others than scalars do. And whether a power of
    a constant argument is folded depends on whether LLVM inlines the function, so on its size.
    """
    for_ufunc = any(frame.f_code is UFuncDispatcher._compile_core.__code__ for frame, _ in traceback.walk_stack(None))
    return for_ufunc or any(
        FOLDS_WHEN_INLINED.encode() in attribute
        for function in library._get_module_for_linking().functions
        for attribute in function.attributes
    )
