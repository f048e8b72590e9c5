"""What the old code may rely on, though it is not modelled. A proof holds regardless; a counterexample does not."""

from collections.abc import Iterator

from lanewise.ir.function import Function
from lanewise.ir.module import Module
from lanewise.ir.values import Global, Local
from lanewise.verify.functions.call_sites import may_be_undefined, may_do_anything
from lanewise.verify.functions.definitions import is_unnamed
from lanewise.verify.functions.metadata import marks_constant, promised_by
from lanewise.verify.functions.promises import beyond_its_memory, plainly_keeps, signature_of
from lanewise.verify.functions.uses import ACCESSES, allocas, is_event, is_in_memory, origins, uses_of
from lanewise.verify.semantics.calls import name_of
from lanewise.verify.semantics.signatures import IN_MEMORY, name_in, promises

_OF_OVERLAPS = frozenset({"tbaa", "tbaa.struct", "alias.scope", "noalias"})  # counterexamples keep such accesses apart
_LOCAL = ("private", "internal")


def doubts(old: Function, new: Function) -> Iterator[str]:
    uses = set[str]().union(*map(uses_of, allocas(old) + allocas(new)))
    spelt = [[(it.name, it.element_type, it.align) for it in allocas(each)] for each in (old, new)]
    if uses & {"compare", "merge"} or ("escape" in uses and spelt[0] != spelt[1]):
        yield "the address of an alloca"
    yield from (f"what {word} allows" for word in _attributes_in_play(old, new))
    yield from (f"!{kind} metadata" for kind in sorted(promised_by(old) - _OF_OVERLAPS))
    if marks_constant(old):
        yield "!tbaa metadata"
    for it in old.instructions():
        if (it.call and any(it.template)) or may_be_undefined(it):
            yield f"what {name_of(it)} promises"
        if it.op in ACCESSES:
            names = sorted(each.text for each in origins(it.pointer) if isinstance(each, Global))
            yield from (f"the contents of {name}" for name in names if _is_out_of_reach(old.module, name))
    before, after = _addresses_taken(old), _addresses_taken(new)
    for name in sorted(before.keys() | after.keys()):
        earlier, later = old.module.variable(name), new.module.variable(name)
        is_compared_or_swapped = before.get(name, True) or after.get(name, True)
        if bool(earlier) != bool(later) or (earlier and is_unnamed(earlier) and is_compared_or_swapped):
            yield f"the address of {name}"


def calls_are_free(old: Function, new: Function) -> bool:
    """Whether the old code's calls may do anything at all, so that what they do may be part of a counterexample."""
    own: list[Local] = [*allocas(old), *allocas(new)]
    own += [each for each in old.arguments if promises(frozenset(each.attributes)) or is_in_memory(each)]
    events = [it for it in old.instructions() if is_event(it)]
    if "memory" in old.attributes and events:
        return False
    return all(map(may_do_anything, events)) and not any("escape" in uses_of(each) for each in own)


def _attributes_in_play(old: Function, new: Function) -> Iterator[str]:
    signature = signature_of(old)
    yield from sorted(promises(signature.result))
    yield from (word for word in sorted(signature.function) if name_in(word) in ("allocsize", "allockind"))
    if beyond_its_memory(old):
        yield f"memory({old.attributes['memory']})"
    for argument, later in zip(old.arguments, new.arguments):
        before, after = uses_of(argument), uses_of(later)
        for word in argument.attributes:
            if word.startswith(IN_MEMORY):
                is_in_play = bool(before | after)
            elif word.startswith(("writable", "dead_on")):
                is_in_play = "write" in before | after
            elif word.startswith("initializes"):
                is_in_play = before != {"write"}
            elif word.startswith("captures") and "ret:" in word:
                is_in_play = any(user.op not in (*ACCESSES, "ret") for user in argument.users)
            else:
                is_in_play = bool(promises(frozenset([word]))) and word != "noalias"
                is_in_play = is_in_play and not plainly_keeps(old, argument, word)
            if is_in_play:
                yield word


def _addresses_taken(function: Function) -> dict[str, bool]:
    """The globals that are used other than to be accessed, and whether that may be to compare them."""
    found: dict[str, bool] = {}
    for it in function.instructions():
        for operand in () if it.op in ("load", "getelementptr", "phi", "select") else it.operands:
            for origin in origins(operand):
                if isinstance(origin, Global):
                    found[origin.text] = found.get(origin.text, False) or it.op in ("icmp", "ptrtoint", "ptrtoaddr")
    return found


def _is_out_of_reach(module: Module, name: str) -> bool:
    """Whether it is a variable that only this module names, whose other code may show what it holds."""
    variable = module.variable(name)
    return bool(variable and not variable.constant and variable.line.startswith(_LOCAL))
