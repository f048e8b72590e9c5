"""Folds that turn a vector operation with few live lanes into scalar ones."""

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from lanewise.combine.candidates import (
    MAX_USERS,
    Context,
    Proposal,
    as_lanewise,
    as_operation,
    between,
    lane_index,
)
from lanewise.combine.extracts import scalar_in
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.types import VectorType
from lanewise.ir.values import (
    Constant,
    ConstInt,
    Poison,
    Undef,
    Value,
    const_int,
    const_vector,
    lanes_of,
    poison,
    undef,
)

_WRAPPING: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
# With undef for every operand, these can give any value.
_ONTO = frozenset({*_WRAPPING, "fadd", "fsub", "fmul", "fdiv", "fneg", "smin", "smax", "umin", "umax", "icmp"})


def scalarize_inserted(root: Instruction, context: Context) -> Iterator[Proposal]:
    """op (insert C, x, i), (insert D, y, i)  ->  insert (op C, D), (op x, y), i"""
    inserts = [each for operand in root.operands if (each := as_operation(operand, "insertelement"))]
    if not inserts or not as_lanewise(root) or (lane := lane_index(inserts[0])) is None:
        return
    scalars: list[Value] = []
    bases: list[Value] = []
    for operand in root.operands:
        insert = as_operation(operand, "insertelement")
        if insert and lane_index(insert) == lane and lanes_of(insert.operands[0]):
            scalars.append(insert.operands[1])
            bases.append(insert.operands[0])
        elif constants := lanes_of(operand):
            scalars.append(constants[lane])
            bases.append(operand)
        elif isinstance(operand, Constant) and not isinstance(operand.type, VectorType):
            scalars.append(operand)
            bases.append(operand)
        else:
            return
    columns = list(zip(*(lanes for each in bases if (lanes := lanes_of(each)))))
    columns[lane] = (poison(columns[lane][0].type),) * len(columns[lane])
    folded = [result for column in columns if (result := _fold_lane(root, column))]
    build = context.builder(root)
    if len(folded) == len(columns):
        base: Value = const_vector(folded)
    elif OPERATIONS[root.op].speculatable:
        base = build.like(root, bases, root.type, root.flags)
    else:
        return
    scalar = build.like(root, scalars, root.type.scalar, root.flags)
    yield Proposal("scalarized-insert", {root: build.insert(base, scalar, lane)}, loses_ties=True)


def _fold_lane(operation: Instruction, operands: Sequence[Constant]) -> Constant | None:
    """A constant that `operation` may give for these operands, where that is easy to tell."""
    op, element = operation.op, operation.type.scalar
    if op == "select":
        return operands[1] if isinstance(operands[0], Poison) else None
    if any(isinstance(each, Poison) for each in operands):
        return poison(element)
    unknown = [isinstance(each, Undef) for each in operands]
    if op in ("shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem") and unknown[1]:
        return poison(element)  # the amount may be too large, or the divisor zero
    if (all(unknown) and op in _ONTO) or (any(unknown) and op in ("add", "sub", "xor")):
        return undef(element)
    if op in ("shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem") and unknown[0]:
        return const_int(element, 0)
    if op in _WRAPPING and all(isinstance(each, (ConstInt, Undef)) for each in operands):
        return const_int(
            element, _WRAPPING[op](*(each.value if isinstance(each, ConstInt) else 0 for each in operands))
        )
    return None


def scalarize_extracted(root: Instruction, context: Context) -> Iterator[Proposal]:
    """extract (op a, b), i  ->  op (extract a, i), (extract b, i), where extracts are the only users"""
    if not as_lanewise(root) or not (extracts := sole_extracts(root)):
        return
    if any(user.op == "insertelement" for each in extracts for user in islice(each.users, MAX_USERS)):
        return  # an extract and an insert make one shuffle, which their prices do not show
    build = context.builder(root)
    replacements: dict[Instruction, Value] = {}
    for extract in extracts:
        if (lane := lane_index(extract)) is None:
            return
        operands = [
            scalar_in(build, each, lane) if isinstance(each.type, VectorType) else each for each in root.operands
        ]
        replacements[extract] = build.like(root, operands, extract.type, root.flags)
    yield Proposal("scalarized-extract", replacements, loses_ties=True, before=root)


def sole_extracts(vector: Instruction) -> list[Instruction]:
    """The users of `vector`, if all are extracts that follow closely in its block."""
    if len(vector.users) > MAX_USERS or not isinstance(vector.type, VectorType):
        return []
    if not vector.users or any(each.op != "extractelement" or each.block is not vector.block for each in vector.users):
        return []
    users = sorted(vector.users, key=lambda each: each.order)
    return users if between(vector, users[-1]) else []
