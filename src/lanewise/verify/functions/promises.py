"""What the attributes of a function and of its arguments promise, and whether its code plainly keeps to it."""

from collections.abc import Iterator

from lanewise.ir.function import Function
from lanewise.ir.types import VOID
from lanewise.ir.values import Argument, Constant, Global, Value
from lanewise.verify.functions.definitions import fixed_difference
from lanewise.verify.functions.uses import ACCESSES, is_event, origins, uses_of
from lanewise.verify.semantics.attributes import memory_access
from lanewise.verify.semantics.signatures import Signature, declared, name_in, promises

KEPT_WITHOUT_CALLS = frozenset(
    {"nounwind", "willreturn", "mustprogress", "nofree", "norecurse", "nosync", "nocallback"}
)
_ALLOWED_USES = {
    "readnone": {"compare", "merge"},
    "readonly": {"compare", "merge", "read"},
    "writeonly": {"compare", "merge", "write"},
    "captures(none)": {"read", "write", "merge"},
    "captures(address)": {"read", "write", "merge", "compare"},
    "nofree": {"read", "write", "merge", "compare"},
}
Access = tuple[str, str]  # argmem, other or either; and read or write


def signature_of(function: Function) -> Signature:
    signature = declared(function.module, function.name)
    assert signature
    return signature


def unchecked_promises(old: Function, new: Function) -> Iterator[str]:
    """What the new function asks of its callers, or promises them, beyond what the old one did."""
    before, after = signature_of(old), signature_of(new)
    if difference := fixed_difference(old.module, before, new.module, after):
        yield f"the functions differ in {difference}"
    has_calls = any(is_event(it) or (it.op == "call" and it.callee[:5] != "llvm.") for it in new.instructions())
    for word in sorted(promises(after.function) - before.function):
        if name_in(word) not in ("memory", "noreturn") and (has_calls or word not in KEPT_WITHOUT_CALLS):
            yield f"the new function is {word}"
    if not _keeps_to_its_memory(old, new):
        yield f"the new function is memory({new.attributes['memory']})"
    for word in sorted(promises(after.result) - before.result):
        yield f"the new result is {word}"
    for earlier, argument in zip(old.arguments, new.arguments):
        for word in sorted(promises(frozenset(argument.attributes))):
            if word not in earlier.attributes:
                is_kept = plainly_keeps(new, argument, word)
            else:  # the new code must not break what the old code kept
                is_kept = word not in _ALLOWED_USES or uses_of(argument) <= _ALLOWED_USES[word] | uses_of(earlier)
            if not is_kept:
                yield f"an argument of the new function is {word}"


def plainly_keeps(function: Function, argument: Argument, word: str) -> bool:
    if word == "returned":
        return all(it.operands[0] is argument for it in function.instructions() if it.op == "ret")
    return word in _ALLOWED_USES and uses_of(argument) <= _ALLOWED_USES[word]


def beyond_its_memory(function: Function) -> set[Access]:
    """The loads and stores that its `memory` attribute may not allow."""
    allowed, found = memory_access(function.attributes), set[Access]()
    for it in function.instructions():
        for origin in origins(it.pointer) if it.op in ACCESSES else ():
            kind, mode = _kind_of(function, origin), "write" if it.type is VOID else "read"
            if kind and any(mode not in allowed[each] for each in ("argmem", "other") if kind in (each, "either")):
                found.add((kind, mode))
    return found


def _kind_of(function: Function, origin: Value) -> str:
    """Empty for memory that no caller sees change."""
    if isinstance(origin, Argument):
        return "argmem"
    if isinstance(origin, Global) and (variable := function.module.variable(origin.text)) and variable.constant:
        return ""
    return "other" if isinstance(origin, Constant) else "" if origin.op == "alloca" else "either"


def _keeps_to_its_memory(old: Function, new: Function) -> bool:
    before, after = memory_access(old.attributes), memory_access(new.attributes)
    if all(after[kind] in (before[kind], "readwrite") or before[kind] == "none" for kind in after):
        return beyond_its_memory(new) <= beyond_its_memory(old)
    return not beyond_its_memory(new) and not any(map(is_event, new.instructions()))
