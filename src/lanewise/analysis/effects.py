"""What an instruction may do besides computing its result."""

import re
from enum import IntFlag

from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.values import ConstInt, lanes_of


class Effect(IntFlag):
    NONE = 0
    READS = 1
    WRITES = 2
    MAY_STOP = 4  # may throw, exit or run for ever
    MAY_TRAP = 8  # undefined behaviour on some operands
    HIDDEN = 16  # has an effect that no load or store can see
    ARGUMENTS_ONLY = 32  # reads and writes only through its pointer arguments


ANYTHING = Effect.READS | Effect.WRITES | Effect.MAY_STOP | Effect.MAY_TRAP | Effect.HIDDEN
_READ, _WRITE = Effect.READS | Effect.MAY_TRAP, Effect.WRITES | Effect.MAY_TRAP
_KEEPS_ALIVE = Effect.WRITES | Effect.MAY_STOP | Effect.HIDDEN
_FIXED = {
    **{op: Effect.NONE for op, operation in OPERATIONS.items() if operation.speculatable},
    **dict.fromkeys(("phi", "scalable.shufflevector"), Effect.NONE),
    **dict.fromkeys(("load", "masked.load", "masked.gather"), _READ),
    **dict.fromkeys(("store", "masked.store", "masked.scatter"), _WRITE),
}
_ALWAYS_REMOVABLE = frozenset({*OPERATIONS, "alloca", "phi", "load"})
_ACCESS = {"none": Effect.NONE, "read": Effect.READS, "write": Effect.WRITES, "readwrite": Effect.READS | Effect.WRITES}


def effects(instruction: Instruction, module: Module) -> Effect:
    op = instruction.op
    if op in _FIXED:
        return _FIXED[op]
    if op in OPERATIONS:
        return Effect.NONE if _divides_safely(instruction) else Effect.MAY_TRAP
    return _call_effects(instruction, module) if op == "call" else ANYTHING


def is_speculatable(instruction: Instruction) -> bool:
    """Whether it may run where the program did not run it."""
    operation = OPERATIONS.get(instruction.op)
    if operation is None or "noundef" in (instruction.call.prefix if instruction.call else ()):
        return False
    if instruction.call and any("noundef" in words for words in instruction.call.arguments):
        return False
    return operation.speculatable or _divides_safely(instruction)


def is_removable(instruction: Instruction, module: Module) -> bool:
    """Whether it can go once nothing uses it."""
    return instruction.op in _ALWAYS_REMOVABLE or not effects(instruction, module) & _KEEPS_ALIVE


def _divides_safely(division: Instruction) -> bool:
    divisor, signed = division.operands[1], division.op[0] == "s"
    return all(
        isinstance(lane, ConstInt) and lane.value != 0 and not (signed and lane.signed == -1)
        for lane in lanes_of(divisor) or (divisor,)
    )


def _call_effects(call: Instruction, module: Module) -> Effect:
    attributes = module.call_attributes(call)
    has_bundles = bool(call.template and call.template[0]) and call.callee != "llvm.assume"
    if "memory" not in attributes or has_bundles or "returns_twice" in attributes:
        return ANYTHING
    found = Effect.NONE if "speculatable" in attributes else Effect.MAY_TRAP
    if "nounwind" not in attributes or "willreturn" not in attributes:
        found |= Effect.MAY_STOP
    places = dict(re.findall(r"(?:(\w+): )?(\w+)", attributes["memory"]))
    default = _ACCESS[places.pop("", "none")]
    arguments, elsewhere = _ACCESS[places.pop("argmem")] if "argmem" in places else default, default
    if "errnomem" in places:
        elsewhere |= _ACCESS[places.pop("errnomem")]
    if "convergent" in attributes or any(_ACCESS[access] for access in places.values()):
        found |= Effect.HIDDEN
    if call.callee.startswith(("llvm.memcpy", "llvm.memmove", "llvm.memset")) and _is_volatile(call):
        return ANYTHING
    if (arguments or elsewhere) and "nosync" not in attributes and not call.callee.startswith("llvm."):
        elsewhere |= Effect.NONE if attributes["memory"] == "errnomem: write" else arguments | elsewhere
    return found | arguments | elsewhere | (Effect.NONE if elsewhere else Effect.ARGUMENTS_ONLY)


def _is_volatile(transfer: Instruction) -> bool:
    last = transfer.arguments[-1]
    return not isinstance(last, ConstInt) or last.value != 0
