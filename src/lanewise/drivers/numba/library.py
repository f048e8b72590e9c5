"""Numba's code library, with a fast version of its function in front of the stock one.

f  ->  if the guard holds: our code; else f.stock, which is what Numba would have made
"""

from __future__ import annotations

import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from numba.core import codegen, config

from lanewise.drivers.numba.stages import Expectations, FastVersion, Jit, build_fast_version, renamed_to_fallback
from lanewise.drivers.numba.vector_math import load_vector_math
from lanewise.drivers.numba.versions import with_misses_counted
from lanewise.drivers.numba.views import may_reach_past_views
from lanewise.errors import InternalError, LanewiseWarning
from lanewise.llvm import passes
from lanewise.options import strict_by_environment
from lanewise.transform.arrays.specialization import EQUAL

OUT_OF_LINE = ".in_steps"  # in the name of a rare part of a function, which both versions share
_SHARED = re.compile(rf"^define weak_odr (.*{re.escape(OUT_OF_LINE)}.*\)).*\n(?s:.*?)^}}", re.M)
_MAX_INLINED = 400_000  # characters of a callee's IR
_MAX_STOCK = 60_000  # of one that Numba has optimized, such as its np.cross


@dataclass
class CompileRequest:
    """How to compile one Python function."""

    function: Any
    likely: dict[str, int]  # parameters, going by the call that set off the compilation
    explain: bool = False
    versions: list[FastVersion] = field(default_factory=list)  # under `explain`: its own, and its prange bodies'


class Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any

    def __init__(self, codegen: Any, name: str, request: CompileRequest | None, state: Any) -> None:
        """`state` is that of Numba's compiler. Without a request, it is only ever inlined, and gets no fast version."""
        super().__init__(codegen, name)
        self._state = state
        self._likely, self._request = (
            request.likely if request else {},
            request if request and request.explain else None,
        )
        self._lowered: Any = None
        self._main = self._source = ""

    def create_ir_module(self, name: str) -> Any:
        module = super().create_ir_module(name)
        self._lowered = self._lowered or module  # wrappers come later
        return module

    def add_ir_module(self, ir_module: Any) -> None:
        super().add_ir_module(ir_module)
        if ir_module is self._lowered:
            self._main = next(each.name for each in ir_module.functions if not each.is_declaration)
            self._source = _SHARED.sub(r"declare \1", str(self._final_module))

    def _unoptimized(self) -> Any:
        """The function with all that it calls. Our own callees come unoptimized too, and will be inlined."""
        module = passes.parse_shared(self._source)
        for library in dict.fromkeys(self._linking_libraries):
            is_ours = isinstance(library, Library) and not library.name.startswith("__numba")
            if is_ours and 0 < len(library._source) < _MAX_INLINED:
                callee = library._unoptimized()
                for function in callee.functions:
                    if not function.is_declaration and function.linkage.name == "external":
                        function.linkage = "linkonce_odr"
                callee.get_function(library._main).add_function_attribute("alwaysinline")
                module.link_in(callee)
            else:
                module.link_in(library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            is_numbas = function.name.startswith("_ZN") and function.name != self._main and not function.is_declaration
            if is_numbas and len(text := str(function)) < _MAX_STOCK and "noinline" not in text.partition("define")[0]:
                function.add_function_attribute("alwaysinline")
        return module

    def _optimize_final_module(self) -> None:
        fast = self._fast_version() if self._state else None
        if fast and fast.module:
            name, text = self._final_module.name, renamed_to_fallback(str(self._final_module), self._main)
            if fast.attributes.get(EQUAL):
                text = with_misses_counted(text, self._final_module.get_function(self._main), fast.fallback)
            self._final_module = passes.parse_shared(text)
            self._final_module.name = name
        super()._optimize_final_module()
        if fast and fast.module:
            self._reload_init.update([load_vector_math] * fast.calls_vector_math)
            self._final_module.link_in(fast.module)
            self._final_module.get_function(fast.fallback).linkage = "internal"
        self._lowered = self._state = None

    def _fast_version(self) -> FastVersion | None:
        _, cpu, features = self._codegen.magic_tuple()
        machine = Jit(self._codegen._tm, cpu, features, bool(config.LOOP_VECTORIZE))
        try:
            module = self._unoptimized()
            names = " ".join(each.name for each in module.global_variables)
            expected = Expectations(self._likely, not may_reach_past_views(names, self._state.typemap))
            fast = build_fast_version(module, self._main, expected, machine, bool(self._request))
        except Exception as error:
            if strict_by_environment():
                raise InternalError(f"in {self.name}: {error}") from error
            message = f"{self.name} gets Numba's own code, after an internal error: {error.__cause__ or error!r}"
            warnings.warn(message, LanewiseWarning, stacklevel=1)
            return None
        if self._request:
            self._request.versions.append(fast)
        return fast
