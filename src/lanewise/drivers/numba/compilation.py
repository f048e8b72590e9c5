"""Puts our code library into Numba's compiler, for one function at a time. Nothing of Numba's is patched."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

from numba.core import config

from lanewise.drivers.numba.arrays.lowering import BodyLibrary, lower_our_way
from lanewise.drivers.numba.library import PRANGE_BODY, Library
from lanewise.drivers.numba.recipes import Recipe
from lanewise.drivers.numba.shapes import likely_strides
from lanewise.drivers.numba.views import takes_addresses

_explained: ContextVar[object] = ContextVar("explained", default=None)


@contextmanager
def with_line_numbers(function: object) -> Iterator[None]:
    token = _explained.set(function)
    try:
        yield
    finally:
        _explained.reset(token)


@cache
def with_our_library(pipeline: type, has_versions: bool = True) -> type:
    """A subclass of a Numba compiler that lowers into our library."""

    class Compiler(pipeline):  # type: ignore[misc]
        def _compile_core(self) -> Any:
            _install(self.state, has_versions)
            return super()._compile_core()

        def define_pipelines(self) -> Any:
            pipelines, state = super().define_pipelines(), self.state
            is_plain = not state.func_id.is_generator and not state.targetctx.enable_boundscheck
            for each in pipelines if is_plain and isinstance(state.library, Library) else ():
                lower_our_way(each)
            return pipelines

    return Compiler


def _install(state: Any, has_versions: bool) -> None:
    flags, identity = state.flags, state.func_id
    if state.library is not None or flags.force_pyobject or flags.debuginfo or config.OPT == 0:
        return
    if _explained.get() is identity.func:
        flags.debuginfo = flags.dbg_directives_only = state.targetctx.enable_debuginfo = True
    # Numba's serial numbers repeat between processes, so a cached symbol could take the name of another function.
    identity.unique_id = f"{identity.unique_id}lanewise{secrets.token_hex(6)}"
    codegen, bodies = state.targetctx.codegen(), list[Recipe]()

    def complete(recipe: Recipe, is_body: bool = False) -> None:
        recipe.parameters, recipe.takes_addresses = tuple(identity.arg_names), takes_addresses(state.typemap)
        recipe.likely = likely_strides(zip(identity.arg_names, state.args))
        if is_body:
            bodies.append(recipe)
        else:
            recipe.bodies = [each for each in bodies if each in recipe.reached]

    state.library = Library(codegen, identity.func_qualname, complete, has_versions)
    state.library.enable_object_caching()
    if flags.auto_parallel.enabled:
        kind = Library if state.targetctx.enable_boundscheck else BodyLibrary
        body = partial(kind, codegen, complete=partial(complete, is_body=True), has_versions=True)
        state.targetctx._internal_codegen = _PrangeCodegen(codegen, body)


class _PrangeCodegen:
    """Numba compiles the body of a prange with a compiler of its own, into a library that it asks this for."""

    def __init__(self, codegen: Any, library_for_body: Any) -> None:
        self._codegen, self._library_for_body = codegen, library_for_body

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def create_library(self, name: str, **options: Any) -> Any:
        if name.startswith(PRANGE_BODY):
            return self._library_for_body(name)
        return self._codegen.create_library(name, **options)
