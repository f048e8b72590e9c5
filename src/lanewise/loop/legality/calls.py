"""Calls that can run in lanes: those without effects, and math functions that may set `errno`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lanewise.analysis.aliasing import Aliasing
from lanewise.ir.function import Instruction
from lanewise.ir.types import DOUBLE, FLOAT
from lanewise.loop.legality.body import Body, Obstacle
from lanewise.session import Session

_IN_LIBMVEC = re.compile(r"llvm\.(sin|cos|exp|log|pow)\.f(32|64)")  # since glibc 2.22
_REGISTERS = {128: ("b", "sse2"), 256: ("d", "avx2"), 512: ("e", "avx512f")}


def is_pure(call: Instruction) -> bool:
    attributes = call.parent.function.module.call_attributes(call)
    return "speculatable" in attributes and attributes.get("memory") == "none" and "convergent" not in attributes


def sets_errno(call: Instruction) -> bool:
    """Whether that is all that it may do."""
    attributes = call.parent.function.module.call_attributes(call) if call.op == "call" else {}
    return attributes.get("memory") == "errnomem: write" and attributes.keys() >= {"willreturn", "nounwind"}


def is_square_root(call: Instruction) -> bool:
    """That of the C library. It sets `errno` only for a negative number, which lanes leave to the scalar loop."""
    function = call.parent.function
    is_builtin = "nobuiltin" not in function.module.call_attributes(call) and not function.module.defines(call.callee)
    is_named = (call.callee, call.type) in (("sqrtf", FLOAT), ("sqrt", DOUBLE))
    return is_named and is_builtin and sets_errno(call) and [it.type for it in call.arguments] == [call.type]


def check_errno(body: Body, aliasing: Aliasing) -> None:
    """Lanes make their calls in order. So one such call leaves the same `errno`, if nothing else can tell."""
    calls = [it for it in body.instructions if sets_errno(it) and not is_square_root(it)]
    for call in calls:
        tags = (it.metadata.get("tbaa", "") for it in body.instructions if it.op in ("load", "store"))
        is_unseen = all(
            tag and "tbaa" in call.metadata and aliasing.types.apart(tag, call.metadata["tbaa"]) for tag in tags
        )
        is_plain = body.is_top_level(call) and not body.is_partial(call.parent) and body.is_unconditional(call.parent)
        if calls[1:] or body.side_exits or not is_plain or not is_unseen or call not in body.varying:
            raise Obstacle("call", "it makes a call", call)


def vector_function(call: Instruction, vf: int, session: Session) -> str | None:
    """The name of a library's version for so many lanes, where the flags allow other bits."""
    return next(_vector_functions(call, vf, session), None)


def _vector_functions(call: Instruction, vf: int, session: Session) -> Iterator[str]:
    module, target, arguments = session.module, session.target, "v" * len(call.arguments)
    if vf * call.type.bits > target.vector_bits or not is_pure(call):
        return
    variants = module.call_attributes(call).get("vector-function-abi-variant", "")
    yield from re.findall(rf"_ZGV_LLVM_N{vf}{arguments}_[^(,]*\(([^)]*)\)", variants)
    letter, feature = _REGISTERS.get(vf * call.type.bits, ("", ""))
    has_glibc = re.fullmatch(r"x86_64-.*linux-gnu", module.triple) and session.options.links_libmvec
    if (
        has_glibc
        and "afn" in call.flags
        and feature in target.features
        and (found := _IN_LIBMVEC.fullmatch(call.callee))
    ):
        yield f"_ZGV{letter}N{vf}{arguments}_{found[1]}{'f' * (found[2] == '32')}"
