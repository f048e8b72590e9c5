"""`lanewise.install`: Numba's own decorators compile through lanewise. It is the only code that changes Numba."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest import mock

from numba.core import compiler
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.target_extension import dispatcher_registry, target_registry
from numba.np.ufunc import ufuncbuilder
from numba.stencils import stencil

from lanewise.drivers.numba.switch import is_on, wants_stock

Chooser = Callable[[str | None], bool]  # whether the functions of a module are ours
_undo = ExitStack()


def install(*packages: str) -> None:
    """Compile through lanewise whatever Numba's decorators are given from now on.

    With names of packages or modules, only their functions. A later call replaces this one.
    """
    if odd := [
        each for each in packages if not isinstance(each, str) or not all(map(str.isidentifier, each.split(".")))
    ]:
        raise ValueError(f"install() takes names of packages as they are imported, not {odd[0]!r}")
    uninstall()
    if is_on():
        for switch in _switch_jit, _switch_cfunc, _switch_stencil, _switch_ufuncs:
            switch(partial(_is_chosen, packages))


def uninstall() -> None:
    """Functions that are decorated from now on get Numba's own compiler again. Earlier ones keep theirs."""
    _undo.close()


def _is_chosen(packages: tuple[str, ...], module: str | None) -> bool:
    """Numba's own library never is: its functions are inlined into those that call them."""

    def is_in(*names: str) -> bool:
        return any(f"{module}.".startswith(f"{each}.") for each in names)

    if wants_stock() or (is_in("numba", "lanewise") and not is_in("numba.tests")):
        return False
    return not packages or is_in(*packages)


def _switch_jit(is_chosen: Chooser) -> None:
    """This also serves overloads and the methods of a jitclass."""
    from lanewise.drivers.numba.dispatcher import Dispatcher  # an untested Numba may lack its base classes

    _switch_dispatcher("cpu", Dispatcher, is_chosen)


def _switch_dispatcher(target: str, ours: type, is_chosen: Chooser) -> None:
    before = dispatcher_registry[key := target_registry[target]]

    class Either(before):  # type: ignore[misc, valid-type]
        def __new__(cls, py_func: Any, **options: Any) -> Any:
            return (ours if is_chosen(py_func.__module__) else before)(py_func, **options)

    dict.__setitem__(dispatcher_registry, key, Either)
    _undo.callback(dict.__setitem__, dispatcher_registry, key, before)


def _switch_ufuncs(is_chosen: Chooser) -> None:
    from lanewise.drivers.numba.ufuncs.kernels import KernelDispatcher, gufunc_loop, ufunc_loop

    def start(self: Any, *arguments: Any, **options: Any) -> None:
        stock(self, *arguments, **options)
        self.cache = self.cache and not isinstance(self.nb_func, KernelDispatcher)  # Numba's holds no loop around ours

    _switch_dispatcher("npyufunc", KernelDispatcher, is_chosen)
    stock = ufuncbuilder.GUFuncBuilder.__init__
    _undo.enter_context(mock.patch.object(ufuncbuilder.GUFuncBuilder, "__init__", start))
    for name, ours in ("build_ufunc_wrapper", ufunc_loop), ("build_gufunc_wrapper", gufunc_loop):
        _undo.enter_context(mock.patch.object(ufuncbuilder, name, partial(ours, getattr(ufuncbuilder, name))))


def _switch_cfunc(is_chosen: Chooser) -> None:
    from lanewise.drivers.numba.cache import Cache
    from lanewise.drivers.numba.compilation import with_our_library
    from lanewise.drivers.numba.library import serve_compiled_callers

    def start(
        self: Any, pyfunc: Any, sig: Any, locals: Any, options: Any, pipeline_class: type = compiler.Compiler
    ) -> None:
        def enable_caching() -> None:
            self._cache = Cache(pyfunc, {**options, "locals": locals, "by": pipeline_class, "as": "cfunc"})

        def compile() -> None:
            CFunc.compile(self)
            serve_compiled_callers(self._library)

        is_ours = is_chosen(pyfunc.__module__)
        stock(self, pyfunc, sig, locals, options, with_our_library(pipeline_class) if is_ours else pipeline_class)
        if is_ours:
            self.enable_caching, self.compile = enable_caching, compile

    stock = CFunc.__init__
    _undo.enter_context(mock.patch.object(CFunc, "__init__", start))


def _switch_stencil(is_chosen: Chooser) -> None:
    """A stencil is compiled at each call from Python, so only those inside compiled functions are taken."""
    from lanewise.drivers.numba.callers import serve_caller
    from lanewise.drivers.numba.compilation import with_our_library

    def compile_for_caller(self: Any, *arguments: Any) -> Any:
        with global_compiler_lock, ExitStack() as scope:
            if is_chosen(self.kernel_ir.func_id.modname):
                scope.enter_context(mock.patch.object(compiler, "compile_ir", ours))
            result = stock(self, *arguments)
        serve_caller(result.library)
        return result

    ours = partial(compiler.compile_ir, pipeline_class=with_our_library(compiler.Compiler))
    stock = stencil.StencilFunc.compile_for_argtys
    _undo.enter_context(mock.patch.object(stencil.StencilFunc, "compile_for_argtys", compile_for_caller))
