"""Valid IR for which a target gives wrong results. No change may introduce it."""

from collections.abc import Iterable

from lanewise.cost.targets.interface import Target
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.types import FloatType, Type, VectorType
from lanewise.ir.values import Constant, ConstInt, Value, lanes_of

_ROTATIONS = ("fshl", "fshr")
_MOVE_BITS = frozenset({"select", "freeze", "bitcast", "fneg", "fabs", "copysign"})


def needs_checking(it: Instruction, target: Target) -> bool:
    """False if no operands make it faulty."""
    return it.op in _ROTATIONS or not target.has_ieee_vectors


def is_faulty(it: Instruction, target: Target) -> bool:
    if it.op in _ROTATIONS and isinstance(it.type, VectorType):
        amounts = it.operands[2]
        if lanes := lanes_of(amounts):
            return may_rotate_by_nothing(it.type.scalar, lanes, target)
        return not _is_splat(amounts) and _expands_rotations(it.type.scalar, target)
    return not target.has_ieee_vectors and _computes_with_float_vectors(it)


def may_rotate_by_nothing(element: Type, amounts: Iterable[Value | None], target: Target) -> bool:
    """LLVM 22's x86 back end shifts such a lane of a vector by its whole width, and may fold that to undef.

    Amounts that are not constants yet become some when LLVM unrolls a loop or reads a table. That is harmless only if
    they are all alike, or if the CPU rotates in one instruction.
    """
    distinct = {each for each in amounts if each is not None}
    if any(isinstance(each, ConstInt) and not each.value % element.bits for each in distinct):
        return True
    is_open = len(distinct) > 1 and not all(isinstance(each, Constant) for each in distinct)
    return is_open and _expands_rotations(element, target)


def _expands_rotations(element: Type, target: Target) -> bool:
    return target.architecture == "x86" and not ("avx512f" in target.features and element.bits >= 32)


def _is_splat(vector: Value) -> bool:
    return isinstance(vector, Instruction) and vector.op == "shufflevector" and len(set(vector.indices) - {-1}) == 1


def _computes_with_float_vectors(it: Instruction) -> bool:
    if it.op not in OPERATIONS or it.op in _MOVE_BITS or OPERATIONS[it.op].kind == "structure":
        return False
    types = (each.type for each in (it, *it.operands))
    return any(isinstance(each, VectorType) and isinstance(each.scalar, FloatType) for each in types)
