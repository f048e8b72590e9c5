"""`cache=True`: files of our own beside Numba's, with the stock code, its recipe, and each version that was built."""

from __future__ import annotations

import re
from typing import Any

import numpy
from numba.core import caching, config

from lanewise.drivers.identity import build_digest, digest
from lanewise.drivers.numba.versions import versions_of
from lanewise.options import strict_by_environment

_BUILD = build_digest()  # taken with the code that was just imported: the files may change while a process runs
# Numba's settings that change the code, and that its own index leaves out.
_SETTINGS = ("OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "USING_SVML")


class _CacheFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Numba's index tells CPUs apart; the file name keeps our builds apart from each other and from Numba's."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.lanewise-{_BUILD}"

    def reduce(self, result: Any) -> Any:
        self._store_versions(recipe := getattr(result.library, "recipe", None))
        return super().reduce(result), recipe

    def rebuild(self, target_context: Any, payload: Any) -> Any:
        result = super().rebuild(target_context, payload[0])
        result.library.recipe = payload[1]
        self._store_versions(payload[1])
        return result

    def _store_versions(self, recipe: Any) -> None:
        place = self.locator.get_cache_path(), f"{self.filename_base}.versions", self.locator.get_source_stamp()
        for each in (recipe, *recipe.reached) if recipe else ():
            loaded = versions_of(each).recipe if each.has_versions else each
            loaded.store = loaded.store or caching.IndexDataCacheFile(*place)


class Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class: type = _CacheFiles

    def __init__(self, py_func: Any, options: object) -> None:
        super().__init__(py_func)
        self.set_options(options)

    def set_options(self, options: object) -> None:
        self._options = _plain(options)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        settings = [getattr(config, name) for name in _SETTINGS]
        ours = digest(self._options, settings, numpy.__version__, strict_by_environment())
        return (*super()._index_key(sig, codegen), ours)


class _LoopFiles(caching.CodeLibraryCacheImpl):  # type: ignore[misc]
    _filename_prefix = f"guf-lanewise-{_BUILD}"


class LoopCache(Cache):
    """For Numba's loop around the kernel of a gufunc."""

    _impl_class = _LoopFiles


def _plain(option: object) -> object:
    """An option's value, free of addresses and of the order of sets, which differ between processes."""
    if isinstance(option, dict):
        return sorted((name, _plain(value)) for name, value in option.items())
    if isinstance(option, set | frozenset):
        return sorted(option)
    return getattr(option, "__qualname__", None) or re.sub(r" at 0x\w+", "", repr(option))
