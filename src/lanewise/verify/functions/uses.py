"""What a function's instructions are, and where its pointers come from and go."""

from lanewise.ir.function import Function, Instruction
from lanewise.ir.types import VOID
from lanewise.ir.values import Argument, ConstOffset, Local, Value
from lanewise.verify.semantics.attributes import behaviour
from lanewise.verify.semantics.instructions import COMPUTING
from lanewise.verify.semantics.machine import MASKED
from lanewise.verify.semantics.signatures import IN_MEMORY

ACCESSES = frozenset({"load", "store", *MASKED})
CONTROL = frozenset({"phi", "br", "switch", "ret", "unreachable"})


def uses_of(pointer: Local) -> set[str]:
    """What happens to the pointers that are based on this one: read, write, compare, merge and escape."""
    found, seen, pending = set[str](), {pointer}, [pointer]
    while pending:
        value = pending.pop()
        for user in value.users:
            if user.op in ("getelementptr", "phi", "select"):
                found.update(["merge"] * (user.op != "getelementptr"))
                pending += [user] * (user not in seen)
                seen.add(user)
            elif user.op in ACCESSES and user.pointer is value and user.operands.count(value) == 1:
                found.add("write" if user.type is VOID else "read")
            else:
                found.add("compare" if user.op == "icmp" else "escape")
    return found


def base_of(pointer: Value) -> Value:
    while isinstance(pointer, Instruction) and pointer.op == "getelementptr":
        pointer = pointer.operands[0]
    return pointer


def is_event(it: Instruction) -> bool:
    """Whether it is a call with effects, or something else whose effects are not modelled."""
    if it.op in COMPUTING or it.op in ACCESSES or it.op in CONTROL or it.op == "alloca" or is_assumption(it):
        return False
    return not behaviour(it, it.parent.function.module).is_pure


def is_assumption(it: Instruction) -> bool:
    return it.callee == "llvm.assume" and not any(it.template)


def origins(pointer: Value) -> set[Value]:
    """What it may be based on, through offsets, selects and phis."""
    found, seen, pending = set[Value](), {pointer}, [pointer]
    for value in pending:
        if isinstance(value, ConstOffset):
            sources: list[Value] = [value.base]
        elif isinstance(value, Instruction) and value.op in ("getelementptr", "select", "phi"):
            sources = value.operands[:1] if value.op == "getelementptr" else value.operands[value.op == "select" :]
        else:
            found.add(value)
            continue
        pending += [each for each in sources if each not in seen]
        seen.update(sources)
    return found


def allocas(function: Function) -> list[Instruction]:
    return [it for it in function.instructions() if it.op == "alloca"]


def is_in_memory(argument: Argument) -> bool:
    return any(word.startswith(IN_MEMORY) for word in argument.attributes)


def shares_frame(function: Function) -> bool:
    """Whether a callee could come by a pointer into the function's own stack, which `tail` rules out."""
    own = [*allocas(function), *filter(is_in_memory, function.arguments)]
    return function.variadic or any("escape" in uses_of(each) for each in own)


def may_reach_frame(pointer: Value) -> bool:
    return any(
        is_in_memory(each)
        if isinstance(each, Argument)
        else isinstance(each, Instruction) and (each.op == "alloca" or shares_frame(each.parent.function))
        for each in origins(pointer)
    )
