"""Finds code that may reach memory through an array without being among its elements."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numba.core import types
from numba.core.types.misc import CPointer, MemInfoPointer

# Each compiled function leaves a global with its name in all modules that call it, however deeply, cached or not.
_AS_STRIDED = "NumbaEnv5numba2np8arrayobj10as_strided"


def has_strided_views(globals: str) -> bool:
    """`globals` names the variables of the function's linked module."""
    return _AS_STRIDED in globals


def takes_addresses(typemap: Mapping[str, Any], seen: set[Any] | None = None) -> bool:
    """Through `array.ctypes`, a cffi buffer, or an intrinsic that is not Numba's own. `typemap` is by variable."""
    seen = set() if seen is None else seen
    for type in set(typemap.values()) - seen:
        seen.add(type)
        if isinstance(type, types.ArrayCTypes | CPointer | MemInfoPointer):
            return True
        if isinstance(type, types.Function) and any(map(_is_users_intrinsic, type.templates)):
            return True
        for result in type.dispatcher.overloads.values() if isinstance(type, types.Dispatcher) else ():
            if recipe := getattr(result.library, "recipe", None):
                if recipe.takes_addresses:
                    return True
            elif not hasattr(result.type_annotation, "typemap") or takes_addresses(
                result.type_annotation.typemap, seen
            ):
                return True  # the types of a cached stock function are gone
    return False


def _is_users_intrinsic(template: Any) -> bool:
    definition = getattr(template, "_definition_func", None)
    return definition is not None and not definition.__module__.startswith("numba.")
