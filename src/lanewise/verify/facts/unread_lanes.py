"""Whether some lanes of a value could be poison without any effect. Sets of lanes are bit masks."""

from collections.abc import Sequence

from lanewise.ir.function import Instruction
from lanewise.ir.types import VectorType
from lanewise.ir.values import ConstInt, Value, lanes_of
from lanewise.verify.semantics.instructions import COMPUTING, may_object
from lanewise.verify.semantics.operations import DIVISIONS, LANEWISE


def are_unread(value: Instruction, lanes: int) -> bool:
    """Follows the poison forwards, until each user has dropped it."""
    spoilt: dict[Value, int] = {value: lanes}
    pending = list(value.users) if lanes else []
    while pending:
        user = pending.pop()
        found = _spread(user, [spoilt.get(each, 0) for each in user.operands])
        if found is None:
            return False
        if found := found & (1 << user.type.count) - 1 & ~spoilt.get(user, 0):
            spoilt[user] = spoilt.get(user, 0) | found
            pending += user.users
    return True


def _spread(it: Instruction, spoilt: Sequence[int]) -> int | None:
    """The lanes of its result that poison in these lanes of its operands reaches. None if that may have an effect."""
    count = it.type.count
    match it.op, it.operands:
        case "extractelement", [_, ConstInt() as lane]:
            return spoilt[0] >> lane.value & 1
        case "insertelement", [_, _, ConstInt() as lane] if lane.value < count:
            return spoilt[0] & ~(1 << lane.value) | spoilt[1] << lane.value
        case "shufflevector", [first, _]:
            both = spoilt[0] | spoilt[1] << first.type.count
            return sum((both >> picked & 1) << lane for lane, picked in enumerate(it.indices) if picked >= 0)
        case "select", [test, *_] if lanes_of(test):
            return spoilt[1] & ~_lanes_with(test, 0) | spoilt[2] & ~_lanes_with(test, 1)
        case "bitcast", [source]:
            theirs = [at for at in range(source.type.count) if spoilt[0] >> at & 1]
            spans = (range(at * count // source.type.count, -(-(at + 1) * count // source.type.count)) for at in theirs)
            return sum({1 << lane for span in spans for lane in span})
        case "masked.store" | "masked.scatter", [_, pointer, mask]:
            off = _lanes_with(mask, 0)
            return None if spoilt[0] & ~off or spoilt[1] & ~(off * (pointer.type.count > 1)) or spoilt[2] else 0
        case "masked.load" | "masked.gather", [pointer, mask, _]:
            is_read = spoilt[0] & ~(_lanes_with(mask, 0) * (pointer.type.count > 1)) or spoilt[1]
            return None if is_read else spoilt[2] & ~_lanes_with(mask, 1)
    if it.op != "phi" and (it.op not in COMPUTING or (it.call and may_object(it)) or _may_trap(it, spoilt)):
        return None if any(spoilt) else 0
    found, is_lanewise = 0, it.op in LANEWISE or it.op in ("phi", "select", "freeze", "getelementptr", "inttoptr")
    for operand, lanes in zip(it.operands, spoilt):
        found |= lanes if is_lanewise and isinstance(operand.type, VectorType) else -bool(lanes)
    return found


def _may_trap(it: Instruction, spoilt: Sequence[int]) -> bool:
    if it.op not in DIVISIONS:
        return False
    divisors = lanes_of(it.operands[1]) or it.operands[1:]
    return bool(spoilt[1]) or (
        it.op[0] == "s" and not all(isinstance(x, ConstInt) and x.signed != -1 for x in divisors)
    )


def _lanes_with(mask: Value, truth: int) -> int:
    lanes = enumerate(lanes_of(mask) or ())
    return sum(1 << at for at, each in lanes if isinstance(each, ConstInt) and each.value == truth)
