"""Gives integer operations that LLVM calls poison the result that the CPU's scalar instruction has.

Numba emits them unchecked, and users rely on what comes out: sums wrap, a shift takes its amount modulo the width, and
a float that does not fit its integer type gives what the conversion gives. That lasts only while LLVM knows too little
to fold them, and while they stay scalar. We change both, so the meaning is spelt out first.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from lanewise.analysis.origins import origins
from lanewise.cost.targets.interface import Target
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Function, Instruction, replace_uses
from lanewise.ir.module import Module
from lanewise.ir.operations import FAST, OPERATIONS, POISON_FLAGS
from lanewise.ir.types import I1, I32, I64, IntType, Type
from lanewise.ir.values import Constant, Value, const_float, const_int, zero

_MAY_BE_POISON = re.compile(r" (?:nsw|nuw|shl|[al]shr|fpto[su]i) |@llvm\.abs\.")
_SEALED = "lanewise.convert."  # a conversion that LLVM cannot fold
PURE = "nofree nosync nounwind speculatable willreturn memory(none)"


def define_results(module: Module, target: Target) -> None:
    """Before LLVM or any pass of ours sees the module. It may leave calls, for `unseal_conversions`."""

    def defined(it: Instruction, build: Builder) -> Value | None:
        if not isinstance(it.type, IntType) or it.type.bits > 64:
            return None
        if it.op in ("fptosi", "fptoui"):
            return _converted(it, build, module, target)
        return _shifted(it, build) if it.op in ("shl", "lshr", "ashr") else None

    for name in module.function_names:
        if _MAY_BE_POISON.search(module.function_text(name)):
            function = module.parse(name)
            _let_wrap(function)
            _replace(function, defined)


def unseal_conversions(module: Module) -> None:
    """Once LLVM's scalar passes have found their constants, and before vectors are made."""
    for name in module.function_names:
        if _SEALED in module.function_text(name):
            _replace(module.parse(name), _unsealed)


def _replace(function: Function, make: Callable[[Instruction, Builder], Value | None]) -> None:
    for it in function.instructions():
        build = Builder(it)
        if value := make(it, build):
            for each in build.made:
                it.parent.insert(each, it)
            replace_uses(it, value)
            it.erase()
    function.module.replace(function)


def _let_wrap(function: Function) -> None:
    """Drop the promises of all integers but those that are only indices, which may not leave their arrays anyway."""
    pending = [
        each
        for it in function.instructions()
        if it.op not in OPERATIONS and it.op not in ("phi", "load")
        for each in it.operands
    ]
    seen: set[Value] = set()
    while pending:
        it = pending.pop()
        if not isinstance(it, Instruction) or it in seen or it.op in ("getelementptr", "load"):
            continue
        seen.add(it)
        pending += it.operands
        it.update(flags=it.flags - (POISON_FLAGS - FAST))
        if it.op == "abs":
            it.rewire([it.operands[0], zero(I1)])
        if it.op in OPERATIONS and it.call and isinstance(it.type.scalar, IntType):
            it.update(call=it.call._replace(prefix=()))  # a range that was derived from those promises


def _shifted(it: Instruction, build: Builder) -> Value | None:
    value, amount = it.operands
    if isinstance(amount, Constant):
        return None
    type = _register_for(it.type)
    masked = build.operation("and", build.resize(amount, type, False), const_int(type, type.bits - 1))
    return build.resize(build.operation(it.op, build.resize(value, type, it.op == "ashr"), masked), it.type, False)


def _converted(it: Instruction, build: Builder, module: Module, target: Target) -> Value:
    """Types of less than 32 bits get the low bits of a signed conversion."""
    value, type = it.operands[0], _register_for(it.type)
    op = it.op if type is it.type else "fptosi"

    def sealed(op: str, value: Value, type: Type) -> Value:
        name = f"{_SEALED}{op}.{type}.{value.type}"
        module.declare(name, f"declare {type} @{name}({value.type}) {PURE}")
        return build.call(name, type, value)

    if target.architecture == "aarch64":
        result: Value = build.operation(f"{op}.sat", value, type=type)
    elif op == "fptosi" or "avx512f" in target.features:
        result = sealed(op, value, type)
    elif type is I32:
        result = sealed("fptosi", value, I64)
    else:
        low = sealed("fptosi", value, I64)
        high = sealed("fptosi", build.operation("fsub", value, const_float(value.type, 2.0**63)), I64)
        result = build.operation(
            "or", low, build.operation("and", high, build.operation("ashr", low, const_int(I64, 63)))
        )
    return build.resize(result, it.type, False)


def _unsealed(it: Instruction, build: Builder) -> Value | None:
    """x86's vector conversions of 32 and 64 bits agree with its scalar ones, so only a constant needs spelling out."""
    if not it.callee.startswith(_SEALED):
        return None
    op, value, bits = it.callee.split(".")[2], it.operands[0], it.type.bits
    converted = build.operation(op, value, type=it.type)
    if origins(value):
        return build.operation("freeze", converted)
    if op == "fptosi":  # both ends give the least integer
        fits = build.compare("olt", build.operation("fabs", value), const_float(value.type, 2.0 ** (bits - 1)))
        return build.select(fits, converted, const_int(it.type, 1 << bits - 1))
    ends = (
        build.compare("ogt", value, const_float(value.type, -1.0)),
        build.compare("olt", value, const_float(value.type, 2.0**bits)),
    )
    return build.select(build.operation("and", *ends), converted, const_int(it.type, -1))


def _register_for(type: Type) -> Type:
    return types.integer(max(type.bits, 32))
