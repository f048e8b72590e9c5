"""Finds code that may reach memory through an array without being among its elements."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numba.core import types
from numba.core.types.misc import CPointer, MemInfoPointer

# Each compiled function leaves a global with its name in all modules that call it, however deeply, cached or not.
_AS_STRIDED = "NumbaEnv5numba2np8arrayobj10as_strided"


def may_reach_past_views(globals: str, typemap: Mapping[str, Any]) -> bool:
    """`typemap` has the types of the function's variables, and `globals` names the variables of its linked module."""
    return _AS_STRIDED in globals or _takes_addresses(typemap, set())


def _takes_addresses(typemap: Mapping[str, Any], seen: set[Any]) -> bool:
    """Through `array.ctypes`, a cffi buffer, or an intrinsic that is not Numba's own."""
    for type in set(typemap.values()) - seen:
        seen.add(type)
        if isinstance(type, types.ArrayCTypes | CPointer | MemInfoPointer):
            return True
        if isinstance(type, types.Function) and any(map(_is_users_intrinsic, type.templates)):
            return True
        for result in type.dispatcher.overloads.values() if isinstance(type, types.Dispatcher) else ():
            if _takes_addresses(getattr(result.type_annotation, "typemap", None) or {}, seen):
                return True
    return False


def _is_users_intrinsic(template: Any) -> bool:
    definition = getattr(template, "_definition_func", None)
    return definition is not None and not definition.__module__.startswith("numba.")
