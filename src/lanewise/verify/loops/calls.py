"""Calls in a loop: the C library's square root, functions that may set `errno`, and vector libraries."""

from __future__ import annotations

import re

from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.types import DOUBLE, FLOAT
from lanewise.ir.values import zero
from lanewise.verify.loops.symbols import Symbols
from lanewise.verify.semantics.attributes import behaviour
from lanewise.verify.semantics.lanes import Lane

_IN_LIBMVEC = re.compile(r"llvm\.(sin|cos|exp|log|pow)\.f(32|64)")


def sets_errno(call: Instruction, module: Module) -> bool:
    """Whether that is all that it may do. Its result then depends on its operands alone."""
    is_call = call.op == "call" and not any(call.template)
    return (
        is_call
        and module.call_attributes(call).get("memory") == "errnomem: write"
        and not behaviour(call, module).stops
    )


def is_square_root(call: Instruction, module: Module) -> bool:
    """Trusted: the C library's is IEEE's, and leaves `errno` alone unless the number is less than zero."""
    is_named = (call.callee, call.type) in (("sqrtf", FLOAT), ("sqrt", DOUBLE))
    is_builtin = "nobuiltin" not in module.call_attributes(call) and not module.defines(call.callee)
    return is_named and is_builtin and sets_errno(call, module) and [it.type for it in call.arguments] == [call.type]


def square_root(call: Instruction, number: Lane, symbols: Symbols) -> Lane:
    return symbols.instructions.run(Builder().operation("sqrt", call.operands[0], flags=call.flags), [[number]])[0][0]


def is_negative(call: Instruction, number: Lane, symbols: Symbols) -> Lane:
    test = Builder().compare("olt", call.operands[0], nothing := zero(call.type))
    return symbols.instructions.run(test, [[number], symbols.outside(nothing)])[0][0]


def is_vector_version(old: Instruction, new: Instruction, module: Module) -> bool:
    """Trusted: a library's function is what its name says. The old call names it, or allows other bits."""
    count, arguments = new.type.count, "v" * len(old.arguments)
    is_wide = [(it.type.scalar, it.type.count) for it in new.arguments] == [(it.type, count) for it in old.arguments]
    if (
        new.op != "call"
        or not is_wide
        or count == 1
        or not behaviour(old, module).is_pure
        or module.defines(new.callee)
    ):
        return False
    variants = module.call_attributes(old).get("vector-function-abi-variant", "")
    if new.callee in re.findall(rf"_ZGV_LLVM_N{count}{arguments}_[^(,]*\(([^)]*)\)", variants):
        return True
    found, letter = _IN_LIBMVEC.fullmatch(old.callee), {128: "b", 256: "d", 512: "e"}.get(new.type.bits)
    name = found and f"_ZGV{letter}N{count}{arguments}_{found[1]}{'f' * (found[2] == '32')}"
    return "afn" in old.flags and new.callee == name
