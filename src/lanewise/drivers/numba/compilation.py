"""Puts our code library into Numba's compiler, for one function at a time. Nothing of Numba's is patched."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from numba.core import config

from lanewise.drivers.numba.arrays.lowering import lower_our_way
from lanewise.drivers.numba.library import CompileRequest, Library
from lanewise.drivers.numba.shapes import likely_strides

_PRANGE_BODY = "__numba_parfor_gufunc"
_request: ContextVar[CompileRequest | None] = ContextVar("request", default=None)


@contextmanager
def requesting(request: CompileRequest) -> Iterator[None]:
    """While it lasts, `request.function` is compiled as it asks."""
    token = _request.set(request)
    try:
        yield
    finally:
        _request.reset(token)


@cache
def with_our_library(pipeline: type) -> type:
    """A subclass of a Numba compiler that lowers into our library."""

    class Compiler(pipeline):  # type: ignore[misc]
        def _compile_core(self) -> Any:
            _install(self.state)
            return super()._compile_core()

        def define_pipelines(self) -> Any:
            pipelines, state = super().define_pipelines(), self.state
            is_plain = not state.func_id.is_generator and not state.targetctx.enable_boundscheck
            for each in pipelines if is_plain and isinstance(state.library, Library) else ():
                lower_our_way(each)
            return pipelines

    return Compiler


def _install(state: Any) -> None:
    flags, identity = state.flags, state.func_id
    if state.library is not None or flags.force_pyobject or flags.debuginfo or config.OPT == 0:
        return
    request = _request.get()
    if request is None or request.function is not identity.func:
        request = CompileRequest(identity.func, likely_strides(zip(identity.arg_names, state.args)))
    if request.explain:
        flags.debuginfo = flags.dbg_directives_only = state.targetctx.enable_debuginfo = True
    identity.unique_id = f"{identity.unique_id}lanewise"  # or a cached symbol could take the name of a stock one
    state.library = Library(state.targetctx.codegen(), identity.func_qualname, request, state)
    state.library.enable_object_caching()
    if flags.auto_parallel.enabled:
        state.targetctx._internal_codegen = _PrangeCodegen(state.targetctx.codegen(), request, state)


class _PrangeCodegen:
    """Numba compiles the body of a prange with a compiler of its own, into a library that it asks this for."""

    def __init__(self, codegen: Any, request: CompileRequest, state: Any) -> None:
        self._codegen, self._request, self._state = codegen, request, state

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def create_library(self, name: str, **options: Any) -> Any:
        if name.startswith(_PRANGE_BODY):
            return Library(self._codegen, name, self._request, self._state)
        return self._codegen.create_library(name, **options)
