"""The fewest bits in which integer lanes can be computed.

A request for a narrow element wants only the low bits of each lane. Sums, products and logic can give those from
the low bits of their operands. Shifts, comparisons and divisions can only where the operands' ranges fit.
"""

from lanewise.cost.targets.interface import Operand
from lanewise.ir import types
from lanewise.ir.function import Instruction
from lanewise.ir.values import Constant, ConstInt, Value
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.lanes import Lanes

WIDTHS = (8, 16, 32, 64)
_MODULAR = frozenset({"add", "sub", "mul", "and", "or", "xor", "select"})
_UNSIGNED = {"ashr": "lshr", "smin": "umin", "smax": "umax", "sdiv": "udiv", "srem": "urem"}
_NARROWABLE = frozenset({*_MODULAR, *_UNSIGNED, *_UNSIGNED.values(), "shl", "abs"})
_SOURCE_DEPTH = 12


def narrow_operation(context: SlpContext, op: str, operands: list[Lanes], bits: int, wanted: int) -> str | None:
    """The operation that, done in `bits`, gives the low `wanted` bits of `op`. None if there is none."""
    if op in _MODULAR:
        return op
    if op in ("shl", "lshr", "ashr"):
        amounts = [context.ranges.of(lane) for lane in operands[1] if lane is not None]
        most = max(amount.high for amount in amounts)
        if most >= bits or any(amount.low < 0 for amount in amounts):
            return None
        if op == "shl" or wanted + most <= bits:
            return "shl" if op == "shl" else "lshr"
        fit = context.extension(operands[0], bits)
        return "lshr" if fit == "zext" else op if fit and op == "ashr" else None
    if op == "abs":
        return op if _fit_signed(context, operands[0], bits) else None
    if op not in ("smin", "smax", "umin", "umax", "sdiv", "srem", "udiv", "urem"):
        return None
    both = operands[0] + operands[1]
    if context.extension(both, bits) == "zext":
        return _UNSIGNED.get(op, op)
    if op in ("udiv", "urem"):
        return None
    return op if _fit_signed(context, both, bits - (op in ("sdiv", "srem"))) else None


def _fit_signed(context: SlpContext, lanes: Lanes, bits: int) -> bool:
    return all(context.ranges.of(lane).signed_bits <= bits for lane in lanes if lane is not None)


def narrowest(context: SlpContext, lanes: Lanes, limit: int) -> int:
    """The least width that holds the values, and that their sources have already. `limit` if none is less."""
    values = [lane for lane in dict.fromkeys(lanes) if lane is not None]
    floor = 0
    for value in values[0], values[-1]:
        if value not in context.source_bits:
            context.source_bits[value] = _source_bits(value, _SOURCE_DEPTH, {})
        floor = max(floor, context.source_bits[value])
    return next((bits for bits in WIDTHS if floor <= bits < limit and context.extension(values, bits)), limit)


def _source_bits(value: Value, depth: int, seen: dict[Value, int]) -> int:
    if isinstance(value, Constant):
        return 0
    if not isinstance(value, Instruction) or not isinstance(value.type, types.IntType) or depth == 0:
        return value.type.bits
    if value not in seen:
        found = value.operands[0].type.bits if value.op in ("zext", "sext") else value.type.bits
        if value.op in _NARROWABLE:
            found = 0
            for operand in value.operands[value.op == "select" :]:
                if found < value.type.bits:  # else no other operand can make it wider
                    found = max(found, _source_bits(operand, depth - 1, seen))
        seen[value] = found
    return seen[value]


def right_operand_kind(lanes: Lanes, bits: int) -> Operand:
    values = list({lane: None for lane in lanes if lane is not None})
    if not all(isinstance(value, Constant) for value in values):
        return "uniform" if len(values) == 1 else "variable"
    if len(values) > 1:
        return "constant"
    is_power = isinstance(values[0], ConstInt) and (values[0].value % (1 << bits)).bit_count() == 1
    return "power-of-two" if is_power else "uniform-constant"
