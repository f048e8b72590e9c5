"""What `lanewise.njit` returns: Numba's dispatcher, with our compiler and a cache of its own."""

from __future__ import annotations

import re
import warnings
import weakref
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy
from numba.core import caching, compiler, config, registry, sigutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaWarning

from lanewise.drivers.identity import build_digest, digest
from lanewise.drivers.numba.callers import caller_needs_stock_code
from lanewise.drivers.numba.compilation import requesting, with_our_library
from lanewise.drivers.numba.explanation import Explanation, explain
from lanewise.drivers.numba.library import CompileRequest
from lanewise.drivers.numba.shapes import likely_parameters, parameter_values
from lanewise.drivers.numba.switch import is_on
from lanewise.drivers.numba.versions import Versions
from lanewise.options import strict_by_environment

_BUILD = build_digest()  # taken with the code that was just imported: the files may change while a process runs
# Numba's settings that change the code, and that its own index leaves out.
_SETTINGS = ("OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "USING_SVML")


class _CacheFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Numba's index tells CPUs apart; the file name keeps our builds apart from each other and from Numba's."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.lanewise-{_BUILD}"


class Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CacheFiles

    def __init__(self, py_func: Any, options: object) -> None:
        super().__init__(py_func)
        self._options = _plain(options)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        settings = [getattr(config, name) for name in _SETTINGS]
        ours = digest(self._options, settings, numpy.__version__, strict_by_environment())
        return (*super()._index_key(sig, codegen), ours)


def _plain(option: object) -> object:
    """An option's value, free of addresses and of the order of sets, which differ between processes."""
    if isinstance(option, dict):
        return sorted((name, _plain(value)) for name, value in option.items())
    if isinstance(option, set | frozenset):
        return sorted(option)
    return getattr(option, "__qualname__", None) or re.sub(r" at 0x\w+", "", repr(option))


class Dispatcher(registry.CPUDispatcher):  # type: ignore[misc]
    def __init__(
        self, py_func: Any, locals: Any = None, targetoptions: Any = None, pipeline_class: type = compiler.Compiler
    ) -> None:
        super().__init__(py_func, locals, targetoptions, with_our_library(pipeline_class))
        self.stock_pipeline, self.versions = pipeline_class, dict[tuple[Any, ...], Versions]()

    def add_overload(self, result: Any) -> None:
        super().add_overload(result)
        if not result.objectmode:
            owner, signature = weakref.ref(self), result.signature
            versions = self.versions[signature.args] = Versions(result)
            versions.watch(partial(_missed, owner, signature))
            weakref.finalize(self, versions.stop).atexit = False

    def explain(self, *args: Any, **kwargs: Any) -> Explanation:
        """What was vectorized on each line, or why not; given arguments, also whether they take the fast path."""
        return explain(self, args, kwargs)

    def get_overload(self, sig: Any) -> Any:
        """What a compiled caller calls."""
        result = self.overloads[tuple(sigutils.normalize_signature(sig)[0])]
        if result.objectmode or not caller_needs_stock_code(result.library) or self._stock.is_compiling:
            return result.entry_point
        return self._stock.compile(result.signature)

    @cached_property
    def _stock(self) -> Any:
        return registry.CPUDispatcher(self.py_func, self.locals, self.targetoptions, self.stock_pipeline)

    def compile_apart(self, signature: Any, request: CompileRequest) -> Any:
        """Compile once more, without entering the result anywhere."""
        returned = None if isinstance(signature.return_type, types.Generator) else signature.return_type
        with global_compiler_lock, self._compiling_counter, requesting(request):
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

    def _compile_for_args(self, *args: Any, **kws: Any) -> Any:
        likely = likely_parameters(parameter_values(zip(self._compiler.pysig.parameters, args)))
        with requesting(CompileRequest(self.py_func, likely)):
            return super()._compile_for_args(*args, **kws)


def _missed(owner: Callable[[], Dispatcher | None], signature: Any, *arguments: Any) -> None:
    if dispatcher := owner():
        values = parameter_values(zip(dispatcher._compiler.pysig.parameters, arguments))
        with global_compiler_lock:
            dispatcher.versions[signature.args].add_for(
                values, lambda likely: dispatcher.compile_apart(signature, CompileRequest(dispatcher.py_func, likely))
            )
