"""How a call is made, apart from the values that it is given."""

from lanewise.ir.function import Function, Instruction
from lanewise.verify.functions.definitions import fixed_difference
from lanewise.verify.functions.identity import content
from lanewise.verify.functions.metadata import PROMISING_METADATA
from lanewise.verify.functions.promises import KEPT_WITHOUT_CALLS
from lanewise.verify.functions.uses import shares_frame
from lanewise.verify.semantics.signatures import IN_MEMORY, Words, at_site, declared, fixed, of_values, promises

_LINKAGE = frozenset({"dso_local", "hidden", "protected", "dllimport", "extern_weak"})


def take_declared_attributes(function: Function) -> None:
    """Give each call what its callee declares of values, where the model will find it."""
    for it in function.instructions():
        if it.call and (callee := declared(function.module, it.callee)) and _fits(it):
            arguments = list(it.call.arguments)
            for at, words in enumerate(callee.parameters):
                arguments[at] += tuple(sorted(of_values(words).difference(arguments[at])))
            prefix = it.call.prefix + tuple(sorted(of_values(callee.result).difference(it.call.prefix)))
            it.update(call=it.call._replace(prefix=prefix, arguments=tuple(arguments)))


def call_difference(before: Instruction, after: Instruction) -> str:
    """Something that is not modelled, in which the new call differs from the old or promises more; else empty."""
    old, new = before.parent.function.module, after.parent.function.module
    if content(old, _unmodelled_operands(before)) != content(new, _unmodelled_operands(after)):
        return "its metadata operands or bundles"
    if not before.call or not after.call:
        return ""
    if difference := fixed_difference(old, at_site(before, old), new, at_site(after, new)):
        return difference
    for ones, others in zip(_all_words(before), _all_words(after)):
        if added := promises(others) - ones:
            return min(added)
    markers = {before.call.tail, after.call.tail}
    if len(markers) > 1 and not markers <= {"", "tail"}:
        return max(markers, key=len)
    if after.call.tail == "tail" and shares_frame(after.parent.function):
        return "" if before.call.tail and shares_frame(before.parent.function) else "tail"
    return ""


def may_do_anything(it: Instruction) -> bool:
    """Whether it is a call of which nothing is known but what the model has."""
    module = it.parent.function.module
    if it.op != "call" or it.callee.startswith("llvm.") or module.defines(it.callee) or any(it.template):
        return False
    if (
        not it.operands[-1].op
        and not declared(module, it.callee)
        and it.operands[-1] not in it.parent.function.arguments
    ):
        return False  # assembly, or an alias
    words = frozenset[str]().union(*_all_words(it))
    is_restricted = promises(words) - KEPT_WITHOUT_CALLS - {"noreturn"} or any(w.startswith(IN_MEMORY) for w in words)
    return not is_restricted and "convergent" not in words and it.metadata.keys().isdisjoint(PROMISING_METADATA)


def may_be_undefined(it: Instruction) -> bool:
    """Whether the call disagrees with its callee on types or on the calling convention."""
    module = it.parent.function.module
    if not it.call or not (callee := declared(module, it.callee)):
        return False
    conventions = [
        {word for word in fixed(each.result) if _is_convention(word)} for each in (callee, at_site(it, module))
    ]
    return not _fits(it) or conventions[0] != conventions[1]


def _is_convention(word: str) -> bool:
    return word not in _LINKAGE and not word.startswith(
        ("internal", "private", "weak", "linkonce", "avail", "dllexport")
    )


def _fits(it: Instruction) -> bool:
    callee = declared(it.parent.function.module, it.callee)
    assert callee and it.call
    listed = it.arguments[: len(callee.parameters)] if it.call.signature else it.arguments
    types = [it.type.text, *(each.type.text for each in listed), *["..."] * bool(it.call.signature)]
    return " ".join(types) == callee.types


def _all_words(it: Instruction) -> list[Words]:
    """For each place, the attributes of the call and of its callee."""
    module = it.parent.function.module
    places, callee = list(at_site(it, module).places), declared(module, it.callee)
    for at, words in enumerate(callee.places[: len(places)] if callee else ()):
        places[at] |= words
    return places


def _unmodelled_operands(it: Instruction) -> str:
    return " ".join([*it.template, *(repr(each) for each in it.operands if each.type.text == "metadata")])
