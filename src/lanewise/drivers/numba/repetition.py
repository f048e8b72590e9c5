"""Whether a function can be run, given up on, and run again without a trace of the first run."""

from __future__ import annotations

from collections.abc import Collection

from lanewise.analysis.arrays import RUNTIME_ALLOCATORS, runtime_allocation
from lanewise.analysis.effects import Effect, effects
from lanewise.analysis.origins import origins
from lanewise.ir.function import Function, Instruction
from lanewise.ir.types import PTR
from lanewise.ir.values import Value

_LOADS, _STORES = ("load", "masked.load", "masked.gather"), ("store", "masked.store", "masked.scatter")
_LEAVE_NOTHING = frozenset({*RUNTIME_ALLOCATORS, "NRT_incref", "NRT_decref", "NRT_MemInfo_call_dtor"})
_MARKERS = ("llvm.lifetime.", "llvm.assume", "llvm.experimental.noalias.scope.decl")


def can_be_repeated(function: Function, outputs: Collection[Value], fallback: str) -> bool:
    """It writes only to `outputs`, which are pointers, and to memory of its own. It reads nothing from `outputs`."""

    def bases(pointer: Value) -> list[Value]:
        return [each for each in origins(pointer) if each.type.scalar is PTR]

    def may_read(pointer: Value) -> bool:
        return all(_is_own(each) or (each in function.arguments and each not in outputs) for each in bases(pointer))

    def may_write(pointer: Value) -> bool:
        return bool(found := bases(pointer)) and all(_is_own(each) or each in outputs for each in found)

    def is_harmless(it: Instruction) -> bool:
        pointers = [each for each in it.operands if each.type.scalar is PTR]
        if it.op in _LOADS:
            return may_read(pointers[0])
        if it.op in _STORES:
            return may_write(pointers[-1])
        if it.op != "call":
            return it.op in ("alloca", "fence") or not it.next or not effects(it, function.module) & Effect.WRITES
        if it.callee.startswith(("llvm.memset.", "llvm.memcpy.", "llvm.memmove.")):
            return may_write(it.arguments[0]) and (it.arguments[1].type is not PTR or may_read(it.arguments[1]))
        if it.callee.strip('"') == fallback or it.callee in _LEAVE_NOTHING or it.callee.startswith(_MARKERS):
            return True
        is_of_numbers = all(each.type.scalar is not PTR for each in it.arguments)
        return is_of_numbers and (_sets_only_errno(it) or not effects(it, function.module) & Effect.WRITES)

    return all(map(is_harmless, function.instructions()))


def _is_own(pointer: Value) -> bool:
    is_allocation = isinstance(pointer, Instruction) and pointer.callee in RUNTIME_ALLOCATORS
    return pointer.op == "alloca" or is_allocation or runtime_allocation(pointer) is not None


def _sets_only_errno(call: Instruction) -> bool:
    return call.parent.function.module.call_attributes(call).get("memory") == "errnomem: write"
