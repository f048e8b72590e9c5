"""What a compiled function keeps, so that fast versions of it can be built when they are first needed."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numba.core import config, registry

from lanewise.drivers.numba import linkage
from lanewise.drivers.numba.stages import Expectations, FastVersion, Jit, build_fast_version, folds_for_callers
from lanewise.drivers.numba.views import has_strided_views
from lanewise.errors import InternalError, LanewiseWarning
from lanewise.llvm import passes
from lanewise.options import strict_by_environment

_MAX_STOCK = 60_000  # characters of a callee that Numba has optimized, such as its np.cross, for it to be inlined


@dataclass(eq=False)
class Recipe:
    title: str  # the function's name in Python
    name: str  # its symbol, which no other function has in any process
    parameters: tuple[str, ...]
    text: str  # its module, as Numba lowered it
    libraries: list[Any]  # of its callees. One of ours has a `recipe`.
    is_inlined: bool  # into the fast versions of its callers
    takes_addresses: bool = False
    likely: dict[str, int] = field(default_factory=dict)  # parameters, if no call has been seen
    bodies: list[Recipe] = field(default_factory=list)  # of its pranges
    reached: list[Recipe] = field(default_factory=list)  # the functions whose versions its stock code calls
    has_versions: bool = True  # else it runs only as stock code, or inlined
    outputs: frozenset[str] | None = None  # of a ufunc's loop
    store: Any = None  # one of Numba's cache files, for its versions

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "text": str(self.unoptimized()), "libraries": [], "store": None}

    def unoptimized(self) -> Any:
        """The function with all that it calls. Our own callees come unoptimized too, and will be inlined."""
        module = passes.parse_shared(self.text)
        for library in dict.fromkeys(self.libraries):
            if (recipe := getattr(library, "recipe", None)) and recipe.is_inlined:
                callee = recipe.unoptimized()
                for function in callee.functions:
                    if not function.is_declaration and function.linkage.name == "external":
                        function.linkage = "linkonce_odr"
                callee.get_function(recipe.name).add_function_attribute("alwaysinline")
                module.link_in(callee)
            else:
                module.link_in(library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            is_numbas = function.name.startswith("_ZN") and function.name != self.name and not function.is_declaration
            if is_numbas and len(text := str(function)) < _MAX_STOCK and "noinline" not in text.partition("define")[0]:
                function.add_function_attribute("alwaysinline")
        return module

    @cached_property
    def folds_when_inlined(self) -> bool:
        """Whether the constants of a caller could decide one of its powers."""
        return folds_for_callers(self.unoptimized(), self.name, _machine())

    def build(self, likely: dict[str, int], explain: bool = False) -> FastVersion | None:
        try:
            module = self.unoptimized()
            is_strided = has_strided_views(" ".join(each.name for each in module.global_variables))
            expected = Expectations(likely, not is_strided and not self.takes_addresses, self.outputs)
            if self.outputs is not None:
                linkage.fail_out_of_line(module)
            return build_fast_version(module, self.name, expected, _machine(), explain)
        except Exception as error:
            if strict_by_environment():
                raise InternalError(f"in {self.title}: {error}") from error
            message = f"{self.title} gets Numba's own code, after an internal error: {error.__cause__ or error!r}"
            warnings.warn(message, LanewiseWarning, stacklevel=1)
            return None


def _machine() -> Jit:
    codegen = registry.cpu_target.target_context.codegen()
    _, cpu, features = codegen.magic_tuple()
    return Jit(codegen._tm, cpu, features, bool(config.LOOP_VECTORIZE))
