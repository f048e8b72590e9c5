"""Calls and other instructions, as the user wrote them. A message names nothing that only LLVM or Numba has made."""

import re

from lanewise.ir.function import Instruction

_CALLS = (
    (
        r"llvm\.(lifetime|stack(save|restore))\b.*",
        "declares a variable in memory, of which each lane would need its own",
    ),
    (r"llvm\.mem(cpy|move)\b.*", "copies a block of memory"),
    (r"llvm\.(memset|experimental\.memset)\b.*", "fills a block of memory"),
    (r"llvm\.experimental\.noalias\..*", "holds an inlined function with restrict parameters"),
    (r"llvm\.assume", "holds an assumption"),
    (r"llvm\.prefetch\b.*", "prefetches"),
    (r"llvm\.(ubsan|debug)?trap", "may trap"),
    (r"llvm\.\w+\.with\.overflow\..*", "tests for overflow"),
    (r"llvm\.(x86|aarch64)\..*", "uses an intrinsic of the CPU"),
    (r"NRT_\w*(ncref|ecref)\w*", "counts the references to an array"),
    (r"NRT_\w+", "allocates an array"),
    (r"_?Py\w+|numba_gil\w+|numba_unpickle", "calls into Python"),
    (r"_ZN5numba.*", "calls one of Numba's routines"),
)
_OPERATIONS = (
    (r"ordered\..*|atomicrmw|cmpxchg|fence", "a volatile or atomic access"),
    (r"alloca", "an array of run-time size"),
    (r"invoke|landingpad|resume", "a call that may throw"),
    (r"(extract|insert)value", "a struct that is passed as one value"),
)


def call_in_words(call: Instruction) -> str:
    """What the code around it does, as in "it calls `hypot`"."""
    if not call.callee:
        return (
            "holds inline assembly"
            if getattr(call.operands[-1], "text", "")[:3] == "asm"
            else "calls through a pointer"
        )
    known = (words for pattern, words in _CALLS if re.fullmatch(pattern, call.callee))
    intrinsic = re.match(r"llvm\.(?:experimental\.constrained\.)?(\w+)", call.callee)
    return next(known, f"calls `{intrinsic[1] if intrinsic else call.callee}`")


def oddity_in_words(it: Instruction) -> str:
    """Of an instruction that has no form for lanes."""
    types = [each.type for each in (it, *it.operands)]
    odd = (f"a number of {each.bits} bits" for each in types if each.bits not in (0, 1, 8, 16, 32, 64))
    known = (words for pattern, words in _OPERATIONS if re.fullmatch(pattern, it.op))
    return "vector code" if any(each.count > 1 for each in types) else next(known, next(odd, "an unusual operation"))
