"""Finds which bytes of its buffers a module's code may access, by running it with each access reported."""

import ctypes
import re

import llvmlite.binding as binding

from lanewise.ir.builder import Builder
from lanewise.ir.module import Module
from lanewise.ir.types import I64, VOID, PointerType
from lanewise.ir.values import const_int

_REPORT = "test.report"
_WHOLE_BUFFER = -1  # as a size
_HARMLESS = ("llvm.lifetime.", "llvm.assume", "llvm.prefetch", "llvm.ptrmask")
_COPIES = ("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")


def extents_of(ir, buffers, run):
    """For each `Fenced` buffer, the offsets at which accesses start and end.

    `run(traced_ir, found)` runs the code, and returns `found` from the process in which it did.
    """
    starts = [each.base + each.start for each in buffers]
    sizes = [each.end - each.start for each in buffers]
    found = [set() for _ in buffers]

    @ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_int64)
    def report(address, size):
        for start, whole, ends in zip(starts, sizes, found):
            if 0 <= (at := address - start) < whole:
                ends.update((0, whole) if size == _WHOLE_BUFFER else (at, min(at + size, whole)))

    binding.add_symbol(_REPORT, ctypes.cast(report, ctypes.c_void_p).value)
    return run(_traced(ir), found)


def _traced(ir):
    module = Module(ir)
    module.declare(_REPORT, f"declare void @{_REPORT}(ptr, i64)")
    for name in module.function_names:
        function = module.parse(name)
        promised = [(function.entry.first, *each) for argument in function.arguments for each in _promises(argument)]
        accessed = [(it, *each) for it in function.instructions() for each in _accesses(it, module)]
        for before, pointer, size in promised + accessed:
            if pointer.type.text == "ptr":
                size = const_int(I64, size) if isinstance(size, int) else size
                before.parent.insert(Builder().call(_REPORT, VOID, pointer, size), before)
        module.replace(function)
    return str(module)


def _promises(argument):
    for word in argument.attributes:
        if size := re.fullmatch(r"dereferenceable\w*\((\d+)\)", word):
            yield argument, int(size[1])
        elif word.startswith(("byval", "sret")):
            yield argument, _WHOLE_BUFFER


def _accesses(it, module):
    """Pairs of an address and a size."""
    if it.op in ("load", "store", "ordered.load", "ordered.store"):
        yield it.pointer, module.layout.store_size(it.access_type)
    elif it.callee.startswith(_COPIES) and it.arguments[2].type is I64:
        yield from ((each, it.arguments[2]) for each in it.arguments[:2])
    elif it.op in ("masked.gather", "masked.scatter"):
        yield from ((each, _WHOLE_BUFFER) for each in it.parent.function.arguments)
    elif it.op.startswith(("call", "masked.", "atomicrmw", "cmpxchg")) and not it.callee.startswith(_HARMLESS):
        yield from ((each, _WHOLE_BUFFER) for each in it.arguments if isinstance(each.type, PointerType))
