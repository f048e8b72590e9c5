"""Reads an integer as `constant + sum(factor * term)`, which wraps alike in any order."""

from collections.abc import Callable
from typing import NamedTuple

from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import IntType
from lanewise.ir.values import ConstInt, Value

MAX_TERMS = 16
Term = tuple[Value, int]


class Sum(NamedTuple):
    terms: list[Term]
    constant: int


def is_sum(value: Value | None) -> bool:
    if not isinstance(value, Instruction) or not isinstance(value.type, IntType):
        return False
    return value.op in ("add", "sub") or (value.op == "or" and "disjoint" in value.flags)


def scaling(value: Instruction) -> int | None:
    """The constant by which `value` multiplies its first operand."""
    amount = value.operands[1] if value.op in ("mul", "shl") else None
    if not isinstance(amount, ConstInt) or (value.op == "shl" and amount.value >= value.type.bits):
        return None
    return amount.signed if value.op == "mul" else 1 << amount.value


def flatten(root: Value, block: Block, opens: Callable[[Value], bool] | None = None) -> Sum:
    """A shared part stays a term, unless it only scales or shifts another, or `opens` says so."""
    factors: dict[Value, int] = {}
    constant, stack, opened = 0, [(root, 1)], 0
    while stack:
        value, factor = stack.pop()
        if isinstance(value, ConstInt):
            constant += factor * value.signed
            continue
        if isinstance(value, Instruction) and value.block is block and opened < (8 if opens else 2) * MAX_TERMS:
            opened += 1
            if (scale := scaling(value)) is not None:
                stack.append((value.operands[0], factor * scale))
                continue
            is_affine = any(isinstance(operand, ConstInt) for operand in value.operands)
            is_own = value is root or is_affine or (value.has_one_use and abs(factor) == 1)
            if is_sum(value) and (is_own or (opens and opens(value))):
                stack += [(value.operands[1], -factor if value.op == "sub" else factor), (value.operands[0], factor)]
                continue
        factors[value] = factors.get(value, 0) + factor
    return Sum([term for term in factors.items() if term[1]], constant)
