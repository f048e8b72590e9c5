"""What a changed function may hold for the model to cover it. Anything else allows neither verdict."""

from collections.abc import Iterator

from lanewise.ir.function import Function, Instruction
from lanewise.ir.types import FloatType
from lanewise.verify.functions.call_sites import may_be_undefined
from lanewise.verify.functions.metadata import KNOWN_METADATA
from lanewise.verify.functions.promises import signature_of
from lanewise.verify.functions.targets import aligns_aggregates
from lanewise.verify.functions.uses import is_assumption, is_event, may_reach_frame
from lanewise.verify.semantics.instructions import COMPUTING, is_modelled_call
from lanewise.verify.semantics.machine import MASKED
from lanewise.verify.semantics.signatures import FAST_MATH, at_site, declared, is_hint, is_understood, of_values

_ARITHMETIC = frozenset({"fadd", "fsub", "fmul", "fdiv", "frem", "fcmp"})


def not_covered(function: Function) -> Iterator[str]:
    module = function.module
    signature = signature_of(function)
    if aligns_aggregates(module):
        yield "a data layout that aligns aggregates"
    yield from (f"the attribute {word}" for word in sorted(signature.function) if not is_understood(word))
    fast_math = {word: FAST_MATH[word] for word in sorted(signature.function) if word in FAST_MATH}
    for it in function.instructions():
        yield from (f"!{kind} metadata" for kind in it.metadata if kind not in KNOWN_METADATA)
        if it.op == "alloca":
            yield from (f"an alloca that is {word}" for word in it.flags)
        if it.call:
            yield from _in_call(it)
        if it.op in _ARITHMETIC or (it.call and it.op not in MASKED and isinstance(it.type.scalar, FloatType)):
            yield from (f"{word} on an operation without its flag" for word in fast_math if fast_math[word] - it.flags)


def _in_call(it: Instruction) -> Iterator[str]:
    function = it.parent.function
    site = at_site(it, function.module)
    if it.op in COMPUTING or it.op in MASKED or is_assumption(it) or is_modelled_call(it):
        own = declared(function.module, it.callee)
        implied = {"nounwind", "willreturn", "nofree", "nosync", "nocallback", "norecurse", "mustprogress", "strictfp"}
        implied |= own.function if own else {"memory(none)"} if it.op in COMPUTING else set()
        words = {word for word in site.function - implied if not is_hint(word)}
        for place in site.result, *site.parameters:
            words |= {word for word in place if word[:6] != "align "} if it.op in MASKED else place - of_values(place)
        if it.op in MASKED:
            words |= it.flags | site.result | {f"!{kind}" for kind in it.metadata if kind in ("range", "noundef")}
            words |= {"tail"} if it.call and it.call.tail == "tail" and may_reach_frame(it.pointer) else set()
        yield from (f"{word} on a call of an intrinsic" for word in sorted(words))
        return
    if not is_event(it) and it.call and (it.call.tail == "musttail" or may_be_undefined(it)):
        yield "a call without effects that is musttail or does not fit its callee"
    callee = declared(function.module, it.callee)
    words = set(site.function | callee.function if callee else site.function)
    if "convergent" in words and len(function.blocks) > 1:
        yield "a convergent call beside branches"
    yield from (f"a call that is {word}" for word in sorted(words) if not is_understood(word))
