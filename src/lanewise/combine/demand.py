"""Which lanes of each vector the program reads: the union over all users, at any depth, to a fixed point."""

from collections.abc import Iterator, Sequence

from lanewise.analysis.effects import is_speculatable
from lanewise.combine.candidates import lane_index
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.types import VectorType
from lanewise.ir.values import ConstInt, Value, lanes_of

Lanes = int  # a bit for each lane
ALL: Lanes = -1


def demanded_lanes(instructions: Sequence[Instruction]) -> dict[Instruction, Lanes]:
    """For each vector, and for each extract, which counts as one lane."""
    demanded = {each: 0 for each in instructions if isinstance(each.type, VectorType) or each.op == "extractelement"}
    pending = dict.fromkeys(user for each in demanded for user in (each, *each.users))
    while pending:
        user, _ = pending.popitem()
        for operand, lanes in zip(user.operands, _reads(user, demanded.get(user, ALL))):
            if isinstance(operand, Instruction) and operand in demanded:
                union = demanded[operand] | lanes & every_lane(operand)
                if union != demanded[operand]:
                    demanded[operand], pending[operand] = union, None
    return demanded


def every_lane(value: Value) -> Lanes:
    return (1 << value.type.count) - 1


def listed(lanes: Lanes) -> Iterator[int]:
    """
    >>> list(listed(0b1010))
    [1, 3]
    """
    return (lane for lane in range(lanes.bit_length()) if lanes >> lane & 1)


def may_be(condition: Value, truth: bool) -> Lanes:
    """The lanes in which a condition is not known to be the opposite of `truth`."""
    known = enumerate(lanes_of(condition) or ())
    return ~sum(1 << lane for lane, each in known if isinstance(each, ConstInt) and each.value != truth)


def _reads(user: Instruction, wanted: Lanes) -> list[Lanes]:
    """The lanes of each operand that `user` needs, to give the lanes `wanted` and to have its effects."""
    operands, if_wanted = user.operands, ALL if wanted else 0
    match user.op:
        case "extractelement":
            lane = lane_index(user)
            return [if_wanted if lane is None else if_wanted & 1 << lane, if_wanted]
        case "insertelement" if (lane := lane_index(user)) is not None:
            return [wanted & ~(1 << lane), wanted >> lane & 1, 0]
        case "shufflevector":
            picked = sum({1 << user.indices[lane] for lane in listed(wanted) if user.indices[lane] >= 0})
            return [picked, picked >> operands[0].type.count]
        case "select" if isinstance(operands[0].type, VectorType):
            return [wanted, wanted & may_be(operands[0], True), wanted & may_be(operands[0], False)]
        case "bitcast" if isinstance(user.type, VectorType) and operands[0].type.count != user.type.count:
            return [_covering(wanted, user.type.count, operands[0].type.count)]
        case "masked.store" | "masked.scatter":
            enabled = may_be(operands[2], True)
            return [enabled, enabled if user.op == "masked.scatter" else ALL, ALL]
        case "masked.load" | "masked.gather":
            pointers = may_be(operands[1], True) if user.op == "masked.gather" else ALL
            return [pointers, ALL, wanted & may_be(operands[1], False)]
        case "udiv" | "urem":  # a bad divisor in any lane is undefined behaviour, and so is INT_MIN / -1
            return [wanted, ALL]
    is_lanewise = user.op == "getelementptr" or (user.op in OPERATIONS and OPERATIONS[user.op].lanewise)
    if isinstance(user.type, VectorType) and (user.op == "phi" or (is_lanewise and is_speculatable(user))):
        return [wanted if isinstance(each.type, VectorType) else if_wanted for each in operands]
    return [ALL] * len(operands)


def _covering(wanted: Lanes, count: int, source_count: int) -> Lanes:
    """The lanes of a bitcast's source that share bits with those wanted of its result.

    >>> bin(_covering(0b10, 2, 8)), bin(_covering(0b100, 8, 2))
    ('0b11110000', '0b1')
    """
    covering = 0
    for lane in listed(wanted):
        covering |= (1 << -(-(lane + 1) * source_count // count)) - (1 << lane * source_count // count)
    return covering
