"""The fast versions of a compiled function. Each is built when it is first needed, for the shapes of that call."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from numba.core import codegen, registry
from numba.core.compiler_lock import global_compiler_lock

from lanewise.drivers.identity import digest
from lanewise.drivers.numba import linkage
from lanewise.drivers.numba.recipes import Recipe
from lanewise.drivers.numba.shapes import likely_parameters, parameter_values
from lanewise.drivers.numba.vector_math import load_vector_math

MOST_VERSIONS = 4  # for calls from Python; a last one then assumes only what they all do
_LOADED: dict[str, Versions] = {}  # by symbol. Numba never unloads code.


class Version(NamedTuple):
    likely: dict[str, int]
    name: str
    library: Any  # None where the stock code stands alone
    reached: list[str]  # the functions whose versions it calls


class _Code(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _verify_declare_only_symbols(self) -> None:
        """What it shares with the stock code is loaded already."""


def versions_of(recipe: Recipe, kind: Callable[[Recipe], Versions] | None = None) -> Versions:
    """Its stock code must be loaded, by itself or as part of a caller."""
    if recipe.name not in _LOADED:
        _LOADED[recipe.name] = (kind or Versions)(recipe)
    return _LOADED[recipe.name]


class Versions:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.made = recipe, list[Version]()
        self.seen: list[dict[str, int]] = []  # what was likely, going by calls from Python
        self._counters: list[tuple[dict[str, int], int]] = []  # for such versions, where their misses are counted
        self._codegen = registry.cpu_target.target_context.codegen()
        self._choice = linkage.Choice.from_address(self._address(recipe.name + linkage.CHOICE))
        self._misses = ctypes.addressof(self._choice) + linkage.Choice.misses.offset
        ctypes.pythonapi.Py_IncRef(hook := ctypes.py_object(self._called))  # a call may come while Python shuts down
        self._choice.hook, self._choice.is_new = hook, True

    def likely_for(self, values: dict[str, Any]) -> dict[str, int] | None:
        """Those of the first version that was built for such parameters."""
        return next((it for it in self.seen if all(values.get(key, value) == value for key, value in it.items())), None)

    def add_for_call(self, values: dict[str, Any]) -> None:
        """A call may also have missed through an overlap, for which no version helps. Then it waits for longer."""
        with global_compiler_lock:
            self._choice.misses = -linkage.PATIENCE * 1000
            if len(self.seen) <= MOST_VERSIONS and self.likely_for(values) is None:
                likely, earlier = likely_parameters(values), self.seen * (len(self.seen) == MOST_VERSIONS)
                likely = {key: value for key, value in likely.items() if all(it.get(key) == value for it in earlier)}
                self._add(likely, self._misses)
                self.seen.append(likely)
                self._choice.misses = 0
            self._choice.is_new = False

    def add_for_compiled_callers(self) -> None:
        """Those that do not inline it. Their arguments are not known."""
        with global_compiler_lock:
            self._add(self.recipe.likely, None)

    def _called(self, *arguments: Any) -> None:
        with suppress(ImportError):  # Python is shutting down
            self.add_for_call(parameter_values(zip(self.recipe.parameters, arguments)))

    def _add(self, likely: dict[str, int], misses: int | None) -> None:
        if all(each.likely != likely for each in self.made):
            self.made.append(version := self._fetch(likely))
            own = {each.name for each in self.recipe.bodies}
            for recipe in self.recipe.reached:
                if recipe.name in version.reached and recipe.name not in own:
                    versions_of(recipe).add_for_compiled_callers()
        self._counters += [(likely, misses)] if misses else []
        self._chain()
        for recipe in self.recipe.bodies:
            versions_of(recipe)._add(likely, misses)

    def _fetch(self, likely: dict[str, int]) -> Version:
        """From the cache, or newly built. Processes that save at once can mix up its files, so each holds its name."""
        name, store = f"{self.recipe.name}.{digest(sorted(likely.items()))}", self.recipe.store
        stored, code, reached, calls_vector_math = (store and store.load(name)) or ("", None, [], False)
        if stored == name and (not calls_vector_math or load_vector_math()):
            return Version(likely, name, code and self._codegen.unserialize_library(code), reached)
        library, fast = None, self.recipe.build(likely)
        reached = [each.name for each in self.recipe.reached]
        if fast and fast.module:
            linkage.add_link(fast.module, self.recipe.name, fast.fallback, name)
            library, reached = _Code(self._codegen, name), linkage.choices_in(fast.module)
            library.enable_object_caching()
            library._final_module = fast.module
            library._finalize_final_module()
        if fast and store:
            with suppress(OSError):  # the folder has gone, and this is only a call
                code = library and library.serialize_using_object_code()
                store.save(name, (name, code, reached, fast.calls_vector_math))
        return Version(likely, name, library, reached)

    def _chain(self) -> None:
        """Those that assume most come first. Other threads may be running them, so it is linked from its end."""
        onward, counters = self._choice.stock, self._counters
        for version in sorted((each for each in reversed(self.made) if each.library), key=lambda it: len(it.likely)):
            link = linkage.Link.from_address(self._address(version.name + linkage.LINK))
            link.next, link.misses = onward, next((at for likely, at in counters if likely == version.likely), None)
            counters = [] if link.misses else counters
            onward = self._codegen._engine.get_function_address(version.name)
        if onward != self._choice.stock:
            self._choice.first = onward

    def _address(self, variable: str) -> int:
        return int(self._codegen._engine.get_global_value_address(variable))


def loaded_among(names: list[str]) -> list[Recipe]:
    return [_LOADED[each].recipe for each in names if each in _LOADED]
