"""The spills that a plan adds, where its schedule keeps more values alive than there are vector registers."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from lanewise.ir import types
from lanewise.ir.function import Instruction
from lanewise.ir.types import FloatType, VectorType
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.nodes import Node, Request, Scalar
from lanewise.slp.plan.schedule import Item, Schedule


def spill_penalty(context: SlpContext, schedules: list[Schedule]) -> float:
    """A plan earns nothing for spills that it may save: the back end's own order often avoids those."""
    target, total = context.target, 0.0
    for each in schedules:
        if len(each.items) > target.vector_registers and (peak := _peak(context, each.items)) > target.vector_registers:
            added = max(peak - max(_peak(context, each.old), target.vector_registers), 0)
            whole = types.vector(types.I32, context.vector_bits // 32)
            total += added * target.spill(whole).weight * context.regions.frequency(each.block)
    return total


def _peak(context: SlpContext, items: Sequence[Item]) -> int:
    """The most vector registers that computed values hold at once. A load or a constant can be had again."""
    made = {_identity(item): position for position, item in enumerate(items) if _is_held(item)}
    last = {need: position for position, item in enumerate(items) for need in _needs(item) if need in made}
    changes = [0] * len(items)
    for value, end in last.items():
        if made[value] < end:
            registers = context.target.registers(value.type)
            changes[made[value]] += registers
            changes[end] -= registers
    return max(accumulate(changes), default=0)


def _is_held(item: Item) -> bool:
    kind = item.op if isinstance(item, Instruction) else item.choice.kind
    return kind not in ("load", "constant", "broadcast") and isinstance(item.type, (VectorType, FloatType))


def _identity(item: Item) -> Item:
    return item.instruction if isinstance(item, Scalar) else item


def _needs(item: Item) -> Iterable[Item]:
    if isinstance(item, Instruction):
        return (each for each in item.operands if isinstance(each, Instruction))
    return () if type(item) is Request else map(_maker, item.choice.needs)


def _maker(node: Node) -> Item:
    while type(node) is Request:
        node = node.choice.needs[0]
    return _identity(node)
