"""Further versions of a function, for calls that keep missing its guard.

    f  ->  if the guard holds: our code; else the next version, if there is one; else count a miss, and run Numba's code

Python's way into the first version looks at the count after each call, and asks for another version. It holds the GIL
there, and has the arguments as objects.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

from numba.core.itanium_mangler import prepend_namespace

from lanewise.drivers.numba.shapes import likely_parameters
from lanewise.drivers.numba.stages import first_call_of, renamed

MOST_VERSIONS, PATIENCE = 4, 16  # the misses after which one more is compiled
_FALLBACK = """
@"{main}.versions" = common global {{ ptr, ptr, ptr, i64 }} zeroinitializer
define {result} @"{fallback}"({parameters}) {{
  %next = load atomic ptr, ptr @"{main}.versions" acquire, align 8
  %is_last = icmp eq ptr %next, null
  br i1 %is_last, label %last, label %onward
onward:
  %theirs = call {result} %next({parameters})
  ret {result} %theirs
last:
  %counter = load ptr, ptr getelementptr (ptr, ptr @"{main}.versions", i64 1)
  %is_unwatched = icmp eq ptr %counter, null
  br i1 %is_unwatched, label %stock, label %count
count:
  %misses = load atomic i64, ptr %counter monotonic, align 8
  %more = add i64 %misses, 1
  store atomic i64 %more, ptr %counter monotonic, align 8
  br label %stock
stock:
  %own = call {result} @"{main}.numba"({parameters})
  ret {result} %own
}}
"""
_ENTRY = """
define ptr @"{entry}"(ptr %closure, ptr %arguments, ptr %keywords) {{
  %result = call ptr @"{entry}.numba"(ptr %closure, ptr %arguments, ptr %keywords)
  %misses = load atomic i64, ptr getelementptr (ptr, ptr @"{main}.versions", i64 3) monotonic, align 8
  %are_many = icmp sge i64 %misses, {patience}
  %has_returned = icmp ne ptr %result, null
  %asks = and i1 %are_many, %has_returned
  br i1 %asks, label %ask, label %done
ask:
  %hook = load ptr, ptr getelementptr (ptr, ptr @"{main}.versions", i64 2)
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
_DECLARED = {"PyObject_CallObject": "ptr @PyObject_CallObject(ptr, ptr)", "Py_DecRef": "void @Py_DecRef(ptr)"}


def with_misses_counted(text: str, main: Any, fallback: str) -> str:
    """`text` defines the fallback of the LLVM function `main`, which is Numba's code."""
    parameters = ", ".join(f"{each.type} %p{at}" for at, each in enumerate(main.arguments))
    entry, result = prepend_namespace(main.name, ns="cpython"), str(main.global_value_type).partition(" (")[0]
    text = renamed(text, fallback, f"{main.name}.numba")
    text += _FALLBACK.format(main=main.name, fallback=fallback, result=result, parameters=parameters)
    if any(each.name == entry for each in main.module.functions):
        text = renamed(text, entry, f"{entry}.numba") + _ENTRY.format(main=main.name, entry=entry, patience=PATIENCE)
        text += "".join(
            f"declare {it}\n" for name, it in _DECLARED.items() if f"declare {it.partition('(')[0]}(" not in text
        )
    return text


class _State(ctypes.Structure):
    _fields_ = (
        ("next", ctypes.c_void_p),
        ("counter", ctypes.c_void_p),
        ("hook", ctypes.c_void_p),
        ("misses", ctypes.c_int64),
    )


class Versions:
    """Those of one signature."""

    def __init__(self, first: Any) -> None:
        self.results, self._state = [first], _state_of(first)

    def watch(self, hook: Callable[..., None]) -> None:
        """`hook` gets the arguments of a call after many misses."""
        self._hook = hook
        if self._state:
            self._state.hook, self._state.misses = id(hook), 0
            self._state.counter = ctypes.addressof(self._state) + _State.misses.offset

    def stop(self) -> None:
        """Before the hook is freed."""
        for state in filter(None, map(_state_of, self.results)):
            state.counter, state.next, state.misses = None, None, 0

    def likely_for(self, values: dict[str, Any]) -> dict[str, int] | None:
        """Those of the first version that was built for such parameters."""
        known = (first_call_of(str(each.library._get_module_for_linking())) for each in self.results)
        return next((it for it in known if all(values.get(name, value) == value for name, value in it.items())), None)

    def add_for(self, values: dict[str, Any], compile_for: Callable[[dict[str, int]], Any]) -> None:
        """A call may also have missed through an overlap, for which no version helps. Then it waits for longer."""
        assert self._state
        self._state.misses, last = -PATIENCE * 1000, _state_of(self.results[-1])
        if last and len(self.results) < MOST_VERSIONS and self.likely_for(values) is None:
            self.results.append(result := compile_for(likely_parameters(values)))
            if state := _state_of(result):
                state.counter = self._state.counter
            last.next, self._state.misses = result.library.get_pointer_to_function(result.fndesc.llvm_func_name), 0


def _state_of(result: Any) -> _State | None:
    name = f"{result.fndesc.llvm_func_name}.versions"
    engine = result.library.codegen._engine
    return _State.from_address(engine.get_global_value_address(name)) if engine.is_symbol_defined(name) else None
