"""Thresholds, weights and offsets come as `int`, though they are mostly as small as the samples that they meet.

Samples of 16 bits often hold only 10 or 12. Where that is all that keeps a loop's lanes wide, it is tested: for
parameters before the loop, and for samples as each group starts.
"""

from __future__ import annotations

from lanewise.analysis.ranges import Range, Ranges
from lanewise.cost.tuning import WIDER_SPEEDUP
from lanewise.ir.function import Instruction
from lanewise.ir.types import I16, I32, I64
from lanewise.ir.values import Constant, Value
from lanewise.loop.legality.premises import Premises
from lanewise.loop.widths import Widths

_NARROW, _MOST_GUESSES = 16, 8
_HEADROOM = 3  # the bits by which a threshold or an offset may exceed what it meets
_SAMPLE_BITS, _SAMPLE_GAIN = (12, 10), 1.5  # the gain is in the bits of all operations, and pays for the tests
_ALIKE = frozenset({"icmp", "smin", "smax", "umin", "umax", "add", "sub"})


def guess_small_values(premises: Premises) -> None:
    """Enters the guesses in `premises`, if they narrow its lanes."""
    _guess_parameters(premises)
    if not premises.small:
        _guess_samples(premises)


def _guess_samples(premises: Premises) -> None:
    body, plain = premises.body, premises.ranges
    loads = [it for it in body.instructions if it.op == "load" and it.type is I16 and it in body.varying]
    is_plain = len(body.loop.exits) == 1 and premises.limits.count is not None and not body.loop.children
    if not loads or not is_plain or not all(body.is_unconditional(it.parent) and premises.may_lead(it) for it in loads):
        return
    if any(user.op == "sext" for it in loads for user in it.users):  # sound and coefficients use all their bits
        return
    for bits in _SAMPLE_BITS:
        ranges = Ranges(plain.module, dict.fromkeys(loads, Range(0, (1 << bits) - 1, 0)))
        narrow, wide = Widths(body, ranges, _NARROW), Widths(body, plain, _NARROW)
        if narrow.usual_bits() <= _NARROW and narrow.all_bits() * _SAMPLE_GAIN < wide.all_bits():
            premises.ranges, premises.small_loads = ranges, dict.fromkeys(loads, bits)
            return


def _guess_parameters(premises: Premises) -> None:
    body, plain, small = premises.body, premises.ranges, dict[Value, int]()
    operands = (each for it in body.instructions for each in it.operands if each.type in (I32, I64))
    fixed = [each for each in operands if not body.loop.defines(each) or each in premises.hoisted]
    given = {each: plain.of(each) for each in fixed if not isinstance(each, Constant)}
    ranges = Ranges(plain.module, given)
    for it in (each for each in body.instructions if each.op in _ALIKE or each.op == "mul"):
        for value, other in it.operands[:2], it.operands[1::-1]:
            if value in given and value not in small and other in body.varying and len(small) < _MOST_GUESSES:
                if (bits := _guess(it, ranges.of(other))) and bits < given[value].signed_bits:
                    small[value], half = bits, 1 << bits - 1
                    given[value] = Range(-half, half - 1, 0)
                    ranges = Ranges(plain.module, given)
    if small and (narrow := Widths(body, ranges, _NARROW)).usual_bits() <= _NARROW:
        if narrow.all_bits() * WIDER_SPEEDUP < Widths(body, plain, _NARROW).all_bits():
            premises.ranges, premises.small = ranges, small


def _guess(user: Instruction, other: Range) -> int:
    """The bits of a signed number that leaves the result narrow; 0 if no likely one does."""
    if user.op == "mul":
        return 8 * (max(-other.low, other.high) < 256)
    most = _NARROW - (user.op in ("add", "sub"))
    return min(other.signed_bits + _HEADROOM, most) * (other.signed_bits <= _NARROW)
