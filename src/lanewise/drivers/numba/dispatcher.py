"""What `lanewise.njit` returns: Numba's dispatcher, with our compiler and a cache of its own."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import Any

from numba.core import compiler, registry, sigutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaWarning

from lanewise.drivers.numba.cache import Cache
from lanewise.drivers.numba.callers import caller_needs_stock_code, serve_caller
from lanewise.drivers.numba.compilation import with_line_numbers, with_our_library
from lanewise.drivers.numba.explanation import Explanation, explain
from lanewise.drivers.numba.library import serve_compiled_callers
from lanewise.drivers.numba.switch import is_on


class Dispatcher(registry.CPUDispatcher):  # type: ignore[misc]
    def __init__(
        self, py_func: Any, locals: Any = None, targetoptions: Any = None, pipeline_class: type = compiler.Compiler
    ) -> None:
        super().__init__(py_func, locals, targetoptions, with_our_library(pipeline_class))
        self.stock_pipeline = pipeline_class

    def explain(self, *args: Any, **kwargs: Any) -> Explanation:
        """What was vectorized on each line, or why not; given arguments, also whether they take the fast path."""
        return explain(self, args, kwargs)

    def get_overload(self, sig: Any) -> Any:
        """What a compiled caller calls."""
        result = self.overloads[tuple(sigutils.normalize_signature(sig)[0])]
        if not result.objectmode and caller_needs_stock_code(result.library) and not self._stock.is_compiling:
            return self._stock.compile(result.signature)
        serve_caller(result.library)
        return result.entry_point

    def get_compile_result(self, sig: Any) -> Any:
        """What is called through a pointer."""
        result = super().get_compile_result(sig)
        serve_compiled_callers(result.library)
        return result

    @cached_property
    def _stock(self) -> Any:
        return registry.CPUDispatcher(self.py_func, self.locals, self.targetoptions, self.stock_pipeline)

    def compile_with_lines(self, signature: Any) -> Any:
        """Compile once more, without entering the result anywhere."""
        returned = None if isinstance(signature.return_type, types.Generator) else signature.return_type
        with global_compiler_lock, self._compiling_counter, with_line_numbers(self.py_func):
            with warnings.catch_warnings(action="ignore", category=NumbaWarning):  # they were given the first time
                result = self._compiler._compile_core(signature.args, returned)
            if not result.objectmode:
                self.targetctx.remove_user_function(result.entry_point)
        return result

    def enable_caching(self) -> None:
        self._cache = Cache(self.py_func, {**self.targetoptions, "locals": self.locals, "by": self.stock_pipeline})

    @classmethod
    def _rebuild(cls, **state: Any) -> Any:
        """From a pickle, under the settings of the process that reads it."""
        return super()._rebuild(**state) if is_on() else registry.CPUDispatcher._rebuild(**state)
