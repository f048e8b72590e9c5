"""What takes the place of Numba's compiler of kernels, and of its builders of loops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba.core import compiler, sigutils, targetconfig
from numba.core.compiler_lock import global_compiler_lock
from numba.np.ufunc import ufuncbuilder, wrappers

from lanewise.drivers.numba.cache import Cache, LoopCache
from lanewise.drivers.numba.compilation import with_our_library
from lanewise.drivers.numba.switch import is_on
from lanewise.drivers.numba.ufuncs.attempts import with_attempts
from lanewise.drivers.numba.ufuncs.rows import Operand


class KernelDispatcher(ufuncbuilder.UFuncDispatcher):  # type: ignore[misc]
    def enable_caching(self) -> None:
        self.cache = Cache(self.py_func, None)

    def _compile_core(self, sig: Any, flags: Any, locals: Any) -> Any:
        contexts = self.targetdescr.typing_context, self.targetdescr.target_context
        with global_compiler_lock, targetconfig.ConfigStack().enter(flags.copy()):
            if isinstance(self.cache, Cache):
                self.cache.set_options({"flags": flags.get_mangle_string(), "locals": locals, "as": "kernel"})
            if (result := self.cache.load_overload(sig, contexts[1])) is None:
                ours = with_our_library(compiler.Compiler, has_versions=False)
                arguments = self.py_func, *sigutils.normalize_signature(sig), flags, locals
                result = compiler.compile_extra(*contexts, *arguments, pipeline_class=ours)
                self.cache.save_overload(sig, result)
            self.overloads.setdefault(result.signature, result)
            return result

    @classmethod
    def _rebuild(cls, **state: Any) -> Any:
        return super()._rebuild(**state) if is_on() else ufuncbuilder.UFuncDispatcher._rebuild(**state)


def ufunc_loop(
    stock: Callable[..., Any], library: Any, context: Any, name: str, signature: Any, objmode: bool, cres: Any
) -> Any:
    operands = [*(Operand(each, (), False) for each in signature.args), Operand(signature.return_type, (), True)]
    return with_attempts(stock(library, context, name, signature, objmode, cres), cres, operands)


def gufunc_loop(
    stock: Callable[..., Any], py_func: Any, cres: Any, sin: Any, sout: Any, cache: bool, is_parfors: bool
) -> Any:
    if is_parfors or not (recipe := getattr(cres.library, "recipe", None)):
        return stock(py_func, cres, sin, sout, cache, is_parfors)
    wrapper = wrappers._GufuncWrapper(py_func, cres, sin, sout, cache=False, is_parfors=False)
    if recipe.store:
        wrapper.cache = LoopCache(py_func, (recipe.name, sin, sout))
    operands = [Operand(*pair, at >= len(sin)) for at, pair in enumerate(zip(cres.signature.args, sin + sout))]
    return with_attempts(wrapper.build(), cres, operands)
