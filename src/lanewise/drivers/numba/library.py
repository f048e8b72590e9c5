"""Numba's code library. It compiles the stock code, and keeps the recipe for fast versions."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from numba.core import codegen

from lanewise.drivers.numba import linkage
from lanewise.drivers.numba.recipes import Recipe
from lanewise.drivers.numba.stages import has_loop
from lanewise.drivers.numba.versions import loaded_among, versions_of

_SHARED = re.compile(rf"^define weak_odr (.*{re.escape(linkage.OUT_OF_LINE)}.*\)).*\n(?s:.*?)^}}", re.M)
PRANGE_BODY = "__numba_parfor_gufunc"
_MAX_INLINED = 400_000  # characters of a callee's IR


class Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def __init__(
        self, codegen: Any, name: str, complete: Callable[[Recipe], None] | None = None, has_versions: bool = False
    ) -> None:
        """`complete` adds to the recipe what Numba's types tell."""
        super().__init__(codegen, name)
        self.recipe: Recipe | None = None
        self._complete, self.has_versions = complete, has_versions
        self._lowered: Any = None

    def create_ir_module(self, name: str) -> Any:
        module = super().create_ir_module(name)
        self._lowered = self._lowered or module  # wrappers come later
        return module

    def add_ir_module(self, ir_module: Any) -> None:
        super().add_ir_module(ir_module)
        if ir_module is self._lowered:
            main = next(each.name for each in ir_module.functions if not each.is_declaration)
            text = _SHARED.sub(r"declare \1 norecurse", str(self._final_module))
            is_inlined = len(text) < _MAX_INLINED and not self.name.startswith(PRANGE_BODY)
            self.recipe = Recipe(self.name, main, (), text, self._linking_libraries, is_inlined)
            self.recipe.has_versions = self.has_versions

    def add_llvm_module(self, module: Any) -> None:
        """A wrapper calls the chosen version, so the stock code is not inlined into it."""
        for function in module.functions if self.recipe and self.has_versions else ():
            if self.recipe and function.name == self.recipe.name:
                function.name += linkage.CHOSEN
        super().add_llvm_module(module)

    def _optimize_final_module(self) -> None:
        """Stock code without a loop serves compiled callers best: they can inline it."""
        if not self.has_versions:
            linkage.choose_stock_code(self._final_module)
        super()._optimize_final_module()
        if self.recipe and self._complete:
            self.recipe.reached = loaded_among(linkage.choices_in(self._final_module))
            self._complete(self.recipe)
        if self.recipe and self.has_versions:
            linkage.add_choice(self._final_module, self.recipe.name, has_loop(self._final_module, self.recipe.name))
        self._lowered = self._complete = None

    def _finalize_specific(self) -> None:
        super()._finalize_specific()
        if self.recipe and self.has_versions:
            versions_of(self.recipe)

    def get_llvm_str(self) -> str:
        return str(self._with_versions())

    def get_asm_str(self) -> str:
        return str(self._codegen._tm.emit_assembly(self._with_versions()))

    def _with_versions(self) -> Any:
        module = self._final_module.clone()
        if self._finalized and self.recipe and self.has_versions:
            if not (own := versions_of(self.recipe)).made:
                own.add_for_compiled_callers()
            for version in (it for each in (self.recipe, *self.recipe.reached) for it in versions_of(each).made):
                if version.library:
                    code = version.library._get_module_for_linking().clone()
                    code.get_function(version.name).linkage = "external"
                    module.link_in(code)
        return module


def serve_compiled_callers(library: Any) -> None:
    """Callers that are not ours never ask for a version."""
    if (recipe := getattr(library, "recipe", None)) and recipe.has_versions:
        versions_of(recipe).add_for_compiled_callers()
