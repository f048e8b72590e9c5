"""How many bits each operation needs in a lane, and so how many lanes a loop gets."""

from __future__ import annotations

from collections import Counter

from lanewise.analysis.ranges import Ranges
from lanewise.ir.function import Instruction
from lanewise.ir.types import DOUBLE, FLOAT, IntType
from lanewise.ir.values import ConstInt, Value
from lanewise.loop.legality.body import Body, Obstacle
from lanewise.loop.recipes import Narrowed

UNSIGNED = {"sdiv": "udiv", "srem": "urem", "ashr": "lshr", "smin": "umin", "smax": "umax"}
_LOW_BITS_ONLY = frozenset({"add", "sub", "mul", "shl", "and", "or", "xor", "select"})
_WHOLE_OPERANDS = frozenset({*UNSIGNED, *UNSIGNED.values(), "icmp", "abs"})
_MAX_VF = 32


def narrowest(instruction: Instruction, ranges: Ranges) -> Narrowed | None:
    """A smaller integer type in which the operation gives the same number."""
    op, operands = instruction.op, instruction.operands[: 1 if instruction.op == "abs" else None]
    if op not in _LOW_BITS_ONLY and op not in _WHOLE_OPERANDS:
        return None
    type = operands[-1].type
    if not isinstance(type, IntType) or type.bits <= 16:
        return None
    spans = [ranges.of(each) for each in (operands if op in _WHOLE_OPERANDS else ())]
    spans += [] if op == "icmp" else [ranges.of(instruction)]
    signed = op == "abs" or any(each.low < 0 for each in spans)
    needed = max(each.signed_bits if signed else each.unsigned_bits or 0 for each in spans)
    bits = max(16, 1 << (needed + (signed and op in ("sdiv", "srem")) - 1).bit_length())
    if bits >= type.bits or (signed and op in UNSIGNED.values()):
        return None
    if op in ("shl", "lshr", "ashr") and not (isinstance(operands[1], ConstInt) and operands[1].value < bits):
        return None
    return Narrowed(instruction, bits, signed)


def vectorization_factor(body: Body, ranges: Ranges, vector_bits: int, count: int | None) -> int:
    """A register's worth of the widest type that a good part of the work on data is done in."""
    data: set[Value] = set()
    pending = [each.operands[0] for each in body.instructions if each.op == "store"]
    pending += [each for each in body.instructions if each.type in (FLOAT, DOUBLE) or each.op == "load"]
    pending += [each.incoming(body.loop.latch) for each in body.loop.header.phis]
    while pending:
        if (value := pending.pop()) in body.varying and value not in data and isinstance(value, Instruction):
            data.add(value)
            pending += value.operands if value.op != "load" else ()
    sizes: Counter[int] = Counter()
    for each in body.instructions:
        if each in data and each.type.bits > 1 and each.op not in ("zext", "sext", "trunc"):
            is_counter = each.block is body.loop.header and each.op == "phi"
            if not is_counter and not (each.op == "add" and each.operands[0] in body.loop.header.phis):
                sizes[(narrowest(each, ranges) or each.type).bits] += 1
    bits = max((size for size, times in sizes.items() if 4 * times >= sizes.total()), default=64)
    vf = min(vector_bits // bits, _MAX_VF)
    while count and vf > 2 and count % vf * 4 > count:
        vf //= 2
    if vf < 2 or (count and count < vf):
        raise Obstacle("no-gain", "it has too few iterations")
    return vf
