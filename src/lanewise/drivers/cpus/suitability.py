"""Which functions may have a version: it must give the baseline's bits, keep the ABI, and be possible to jump to."""

import re
from itertools import pairwise

from lanewise.cost.targets.selection import target_for, target_named
from lanewise.drivers.clang.jobs import Job
from lanewise.ir.function import Function, Instruction
from lanewise.ir.hints import is_cold
from lanewise.ir.types import FloatType, Type, holds_vector
from lanewise.options import Options

_OTHER_BITS = frozenset({"reassoc", "arcp", "afn", "nsz"})
_SPECIAL = frozenset({"naked", "optnone", "optsize", "minsize", "returns_twice", "strictfp", "presplitcoroutine"})
_PLAIN_START = re.compile(r"(?:x86_\w*cc|cc|preserve_\w*cc|swift\w*cc|available_externally)\b")
_OWN_FRAME = re.compile(r"llvm\.(?:returnaddress|frameaddress|addressofreturnaddress|localescape|eh\.return)")
_OF_VECTORS = re.compile("s?sse|avx|fma")
_LEAST_SIZE = 12  # instructions


def is_worth_a_try(function: Function) -> bool:
    return len(function.instructions()) >= _LEAST_SIZE or bool(function.blocks[1:])


def obstacle(function: Function, job: Job) -> str:
    """Why it can have none; empty if it can."""
    attributes, instructions = function.attributes, function.instructions()
    calls = [it for it in instructions if it.op in ("call", "invoke")]
    fuses = "fma" in target_for(function, Options()).features
    if is_cold(function) or _SPECIAL & attributes.keys():
        return "it is cold, small by request, or has a special entry"
    is_shared = any(each.endswith("_odr") for each in function.prefix)
    is_placed = re.search(
        r"\b(section|prologue|prefix) " if is_shared else r"\b(section|prologue|prefix|comdat)\b", function.suffix
    )
    if function.variadic or is_placed or any(map(_PLAIN_START.match, function.prefix)):
        return "it takes variable arguments, or has a section or a calling convention of its own"
    if _has_own_target(function, job):
        return "it names a target of its own"
    if any(it.flags & _OTHER_BITS or (fuses and "contract" in it.flags) for it in instructions):
        return "its fast-math flags would let each version round differently"
    if job.has_prefix(("-fveclib=",)) and any(isinstance(it.type, FloatType) and it.call for it in instructions):
        return "the vector math library rounds differently at each width"
    passed = (each.type for it in calls if not it.callee.startswith("llvm.") for each in (it, *it.arguments))
    if any(map(_is_wide, (function.return_type, *(each.type for each in function.arguments), *passed))):
        return "it passes wide vectors, whose registers depend on the CPU"
    if any(map(_is_bound_to_its_place, calls)):
        return "it holds inline assembly, or looks at its own frame"
    return ""


def _has_own_target(function: Function, job: Job) -> bool:
    """Its caller has then tested the CPU, or wants no more of it."""
    given = [value for flag, value in pairwise(job.arguments) if flag == "-target-feature"]
    usual = target_named(function.module.triple, job.value("-target-cpu"), ",".join(given))
    differing = usual.features ^ target_for(function, Options()).features
    return function.attributes.get("target-cpu") != job.value("-target-cpu") or any(map(_OF_VECTORS.match, differing))


def _is_wide(type: Type) -> bool:
    return holds_vector(type) and not 0 < type.bits <= 128


def _is_bound_to_its_place(call: Instruction) -> bool:
    """Assembly may define labels, and its SSE instructions stall among AVX ones. An empty one is only a barrier."""
    text, attributes = getattr(call.operands[-1], "text", ""), call.parent.function.module.call_attributes(call)
    is_assembly = text.startswith("asm") and not re.match(r'asm[\w ]*""', text)
    return (
        is_assembly or bool(_OWN_FRAME.match(call.callee)) or bool({"noduplicate", "alwaysinline"} & attributes.keys())
    )
