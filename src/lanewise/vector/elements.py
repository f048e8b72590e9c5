"""The types and operations of which vectors are worth forming."""

from functools import cache

from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.types import FloatType, IntType, Type
from lanewise.ir.values import Value


@cache
def is_element(type: Type) -> bool:
    """Whether vectors of this type are worth forming."""
    return (isinstance(type, IntType) and type.bits in (1, 8, 16, 32, 64)) or (
        isinstance(type, FloatType) and type.bits <= 64
    )


def power_of_two(count: int) -> int:
    """The least that holds `count` lanes."""
    return 1 << (count - 1).bit_length()


def packable(value: Value | None) -> bool:
    if not isinstance(value, Instruction) or not is_element(value.type):
        return False
    operation = OPERATIONS.get(value.op)
    if operation is None or not operation.lanewise:
        return value.op == "phi"
    return all(is_element(operand.type) for operand in value.operands)
