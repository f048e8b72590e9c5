"""The code that leads a call through a function's versions, and the data that steers it.

    f        ->  its first version, or its stock code while there is none
    version  ->  if the guard holds: our code; else the next version, or the stock code. The last one counts a miss

Python's way in asks for a version before the first call, and after a call once misses are many. It holds the GIL there,
has the arguments as objects, and is not in the middle of compiled code.
"""

from __future__ import annotations

import ctypes
import re
from typing import Any

from numba.core.itanium_mangler import prepend_namespace

from lanewise.llvm import passes

PATIENCE = 16  # the misses after which one more version is asked for
CHOICE, LINK, CHOSEN = ".choice", ".link", ".chosen"  # endings of symbols
OUT_OF_LINE = ".in_steps"  # in the name of a rare part of a function, which all versions share


class Choice(ctypes.Structure):
    """One for each function, also where callers hold copies of its code."""

    _fields_ = (
        ("first", ctypes.c_void_p),
        ("stock", ctypes.c_void_p),
        ("hook", ctypes.py_object),
        ("misses", ctypes.c_int64),
        ("is_new", ctypes.c_int64),
    )


class Link(ctypes.Structure):
    """One for each version."""

    _fields_ = (("next", ctypes.c_void_p), ("misses", ctypes.c_void_p))


_CHOSEN = """
@"{name}.choice" = global {{ ptr, ptr, ptr, i64, i64 }} {{ ptr null, ptr @"{name}", ptr null, i64 0, i64 0 }}
declare {result} @"{name}"({parameters})
define {result} @"{name}.chosen"({parameters}) {{
  %first = load atomic ptr, ptr @"{name}.choice" acquire, align 8
  %has_none = icmp eq ptr %first, null
  br i1 %has_none, label %stock, label %version
version:
  %ours = tail call {result} %first({parameters})
  ret {result} %ours
stock:
  %numbas = tail call {result} @"{name}"({parameters})
  ret {result} %numbas
}}
"""
_ENTRY = """
declare ptr @PyObject_CallObject(ptr, ptr)
declare void @Py_DecRef(ptr)
declare ptr @"{entry}.numba"(ptr, ptr, ptr)
define ptr @"{entry}"(ptr %closure, ptr %arguments, ptr %keywords) {{
  %hook = load ptr, ptr getelementptr (ptr, ptr @"{name}.choice", i64 2)
  %new = load i64, ptr getelementptr (ptr, ptr @"{name}.choice", i64 4)
  %is_known = icmp eq i64 %new, 0
  br i1 %is_known, label %call, label %ask_first
ask_first:
  %first_answer = call ptr @PyObject_CallObject(ptr %hook, ptr %arguments)
  call void @Py_DecRef(ptr %first_answer)
  %first_raised = icmp eq ptr %first_answer, null
  br i1 %first_raised, label %raise, label %call
call:
  %result = call ptr @"{entry}.numba"(ptr %closure, ptr %arguments, ptr %keywords)
  %misses = load atomic i64, ptr getelementptr (ptr, ptr @"{name}.choice", i64 3) monotonic, align 8
  %are_many = icmp sge i64 %misses, {patience}
  %has_returned = icmp ne ptr %result, null
  %asks = and i1 %are_many, %has_returned
  br i1 %asks, label %ask, label %done
ask:
  %answer = call ptr @PyObject_CallObject(ptr %hook, ptr %arguments)
  %has_raised = icmp eq ptr %answer, null
  %dropped = select i1 %has_raised, ptr %result, ptr %answer
  call void @Py_DecRef(ptr %dropped)
  br i1 %has_raised, label %raise, label %done
raise:
  ret ptr null
done:
  ret ptr %result
}}
"""
_FALLBACK = """
@"{version}.link" = global {{ ptr, ptr }} zeroinitializer
define {result} @"{fallback}"({parameters}) {{
  %counter = load atomic ptr, ptr getelementptr (ptr, ptr @"{version}.link", i64 1) monotonic, align 8
  %is_unwatched = icmp eq ptr %counter, null
  br i1 %is_unwatched, label %onward, label %count
count:
  %misses = load atomic i64, ptr %counter monotonic, align 8
  %more = add i64 %misses, 1
  store atomic i64 %more, ptr %counter monotonic, align 8
  br label %onward
onward:
  %next = load atomic ptr, ptr @"{version}.link" acquire, align 8
  %theirs = tail call {result} %next({parameters})
  ret {result} %theirs
}}
"""


def add_choice(module: Any, name: str, for_compiled_callers: bool) -> None:
    """`module` has the optimized stock code of `name`, and wrappers that call it by the ending CHOSEN."""
    text, entry = _CHOSEN.format(name=name, **_prototype(module, name)), prepend_namespace(name, ns="cpython")
    for function in module.functions:
        if function.name == entry:
            function.name = f"{entry}.numba"
            text += _ENTRY.format(name=name, entry=entry, patience=PATIENCE)
    _link(module, text)
    module.get_global_variable(name + CHOICE).linkage = "linkonce_odr"
    if for_compiled_callers:
        module.get_function(name).name = f"{name}.numba"
        module.get_function(name + CHOSEN).name = name


def add_link(module: Any, name: str, fallback: str, version: str) -> None:
    """The function `name` of `module` becomes `version`."""
    _link(module, _FALLBACK.format(version=version, fallback=fallback, **_prototype(module, name)))
    module.get_function(fallback).linkage = "internal"
    module.get_function(name).name = version


def choose_stock_code(module: Any) -> None:
    """In all the functions that it holds copies of. They must not be merged with those that are loaded."""
    if names := choices_in(module):
        for name in names:
            module.get_global_variable(name + CHOICE).linkage = "internal"
        for function in module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"


def fail_out_of_line(module: Any) -> None:
    """An attempt gives up where it would need such a part."""
    for name in [each.name for each in module.functions if each.is_declaration and OUT_OF_LINE in each.name]:
        _link(
            module, 'define i32 @"{name}"({parameters}) {{ ret i32 1 }}'.format(name=name, **_prototype(module, name))
        )


def choices_in(module: Any) -> list[str]:
    """The functions whose versions its code calls."""
    shared = (each.name for each in module.global_variables if each.linkage.name != "internal")
    return [name.removesuffix(CHOICE) for name in shared if name.endswith(CHOICE)]


def _prototype(module: Any, name: str) -> dict[str, str]:
    function = module.get_function(name)
    parameters = ", ".join(f"{each.type} %p{at}" for at, each in enumerate(function.arguments))
    return {"parameters": parameters, "result": re.sub(r" \(.*", "", str(function.global_value_type))}


def _link(module: Any, text: str) -> None:
    added = passes.parse_shared(text)
    added.triple, added.data_layout = module.triple, module.data_layout
    module.link_in(added)
