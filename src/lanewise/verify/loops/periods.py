"""Indices that shift or mask the old loop's count.

Where each group starts at a multiple of its size, a counter that steps by a power of two has the same high bits in all
lanes, and known low bits. Shifts and masks by constants keep that so.
"""

from __future__ import annotations

from lanewise.ir.function import Instruction
from lanewise.ir.values import ConstInt, Value
from lanewise.verify.evolution.evolution import tracks
from lanewise.verify.loops.old_lanes import OldLanes

_MAX_DEPTH = 8


def from_first_lane(old: OldLanes, access: Instruction, lane: int) -> int | None:
    """The bytes from the first lane's address to this one's. `counting.py` shows that a phi counts whole groups."""
    distance = 0
    for monomial, factor in old.evolution.of(access.pointer).terms.items():
        match [old.atoms[each] for each in monomial]:
            case atoms if not any(each.loop for each in atoms):
                pass
            case [((Instruction() as index, _), _, _)] if old.witness.done.op == "phi":
                first, own = (_low_bits(old, index, each, _MAX_DEPTH) for each in (0, lane))
                if not first or not own:
                    return None
                distance += factor * (own[0] - first[0])
            case _:
                return None
    return distance


def count_divisors(old: OldLanes) -> dict[int, int]:
    """The atoms that are never more than the loop's count, divided by some number."""
    found = {}
    for number, atom in enumerate(list(old.atoms)):
        match atom.name:
            case Instruction(op="lshr", operands=[value, ConstInt(value=amount)]), _ if tracks(value):
                start, step = _progression(old, value)
                if atom.loop and 0 <= start < step and (1 << amount) % step == 0:
                    found[number] = (1 << amount) // step
    return found


def _progression(old: OldLanes, value: Value) -> tuple[int, int]:
    """Its start and its step, modulo its width; zeros unless both are constants."""
    step, start = old.evolution.of(value, "").split(old.atoms.counter(old.nest))
    return (start.offset, step.offset) if start.is_constant and step.is_constant else (0, 0)


def _low_bits(old: OldLanes, value: Value, lane: int, depth: int) -> tuple[int, int] | None:
    """The value modulo a power of two, and that power. What lies above, the sign too, is the same in all lanes."""
    if not depth or not isinstance(value, Instruction) or not tracks(value) or not value.operands:
        return None
    start, step = _progression(old, value)
    size, found = step * old.witness.vf, None
    if size > 0 and size.bit_count() == 1 and start % size < step:
        found = start % size + step * lane, size
    elif inner := _low_bits(old, value.operands[0], lane, depth - 1):
        low, size = inner
        match value.op, value.operands[-1]:
            case "zext" | "sext" | "trunc", _:
                found = inner
            case "lshr" | "ashr", ConstInt(value=amount):
                found = low >> amount, max(size >> amount, 1)
            case "and", ConstInt(value=mask):
                found = low & mask, size
            case "or" | "xor", ConstInt(value=mask):
                found = (low | mask if value.op == "or" else low ^ mask) % size, size
    return found if found and found[1] < 1 << value.type.bits else None
