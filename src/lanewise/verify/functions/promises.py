"""What the attributes of a function and of its pointer arguments promise, and whether its code plainly keeps to it."""

from collections.abc import Iterator

from lanewise.ir.function import Function, Instruction
from lanewise.ir.types import VOID
from lanewise.ir.values import Argument, Local, Value
from lanewise.verify.semantics.attributes import VALUE_ATTRIBUTES, behaviour, memory_access
from lanewise.verify.semantics.instructions import COMPUTING
from lanewise.verify.semantics.machine import MASKED

ACCESSES = frozenset({"load", "store", *MASKED})
CONTROL = frozenset({"phi", "br", "switch", "ret", "unreachable"})
ALIAS_METADATA = ("tbaa", "alias.scope", "noalias", "invariant.load", "invariant.group")
_ABI = ("signext", "zeroext", "inreg", "byval", "byref", "sret", "inalloca", "preallocated", "nest", "swift")
_KEPT_WITHOUT_CALLS = frozenset(
    {"nounwind", "willreturn", "mustprogress", "nofree", "norecurse", "nosync", "nocallback"}
)
_OTHER_PROMISES = frozenset({"noreturn", "speculatable", "allocsize", "allockind", "vscale_range"})
_ENVIRONMENT = ("null_pointer_is_valid", "strictfp", "denormal-fp-math", "denormal-fp-math-f32", "denormal_fpenv")
_ALLOWED_USES = {
    "readnone": {"compare", "merge"},
    "readonly": {"compare", "merge", "read"},
    "writeonly": {"compare", "merge", "write"},
    "captures(none)": {"read", "write", "merge"},
    "nofree": {"read", "write", "merge", "compare"},
}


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


def unchecked_promises(old: Function, new: Function) -> Iterator[str]:
    """What the new function asks of its callers, or promises them, beyond what the old one did."""
    has_events = any(map(is_event, new.instructions()))
    for name in _ENVIRONMENT:
        if old.attributes.get(name) != new.attributes.get(name):
            yield f"the attribute {name} differs"
    for name in new.attributes.keys() - old.attributes.keys():
        if name in _OTHER_PROMISES or (name in _KEPT_WITHOUT_CALLS and has_events):
            yield f"the new function is {name}"
    if not _keeps_to_its_memory(old, new, has_events):
        yield f"the new function is memory({new.attributes['memory']})"
    if _conventions(old) != _conventions(new):
        yield "the calling conventions differ"
    if "noalias" in new.prefix and "noalias" not in old.prefix:
        yield "the new result is noalias"
    for before, after in zip(old.arguments, new.arguments):
        for word in after.attributes:
            if word not in before.attributes and not word.startswith(VALUE_ATTRIBUTES):
                if word not in _ALLOWED_USES or not uses_of(after) <= _ALLOWED_USES[word]:
                    yield f"an argument of the new function is {word}"
    for kind in sorted(alias_metadata(new) - alias_metadata(old)):
        yield f"the new code has !{kind} metadata"


def alias_metadata(function: Function) -> set[str]:
    return {kind for it in function.instructions() for kind in it.metadata if kind in ALIAS_METADATA}


def _conventions(function: Function) -> list[list[str]]:
    listed = [function.prefix, *(each.attributes for each in function.arguments)]
    return [[word for word in words if word.startswith((*_ABI, "cc")) or word.endswith("cc")] for words in listed]


def _keeps_to_its_memory(old: Function, new: Function, has_events: bool) -> bool:
    before, after = memory_access(old.attributes), memory_access(new.attributes)
    if all(after[kind] in (before[kind], "readwrite") or before[kind] == "none" for kind in after):
        return True
    for it in new.instructions():
        if it.op in ACCESSES and (base := base_of(it.pointer)).op != "alloca":
            kinds = ["argmem"] if isinstance(base, Argument) else ["other"] if not base.op else ["argmem", "other"]
            if any(("write" if it.type is VOID else "read") not in after[kind] for kind in kinds):
                return False
    return not has_events
