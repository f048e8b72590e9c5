"""Loads from constant arrays of integers."""

from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.types import ArrayType
from lanewise.ir.values import ConstInt, Global

_MAX_ENTRIES = 256


class Table(NamedTuple):
    name: Global
    entries: list[int]  # signed


def table_of(load: Instruction, module: Module) -> Table | None:
    """The table of which it reads one whole entry."""
    base, size = load.pointer, load.type.bits // 8
    while isinstance(base, Instruction) and base.op == "getelementptr":
        base = base.operands[0]
    if not isinstance(base, Global) or not (variable := module.variable(base.text)) or not variable.constant:
        return None
    type = variable.type
    if not isinstance(type, ArrayType) or type.element is not load.type or type.length > _MAX_ENTRIES:
        return None
    entries = module.elements(base.text)
    if not entries or min(load.align, variable.align) < size or not all(isinstance(it, ConstInt) for it in entries):
        return None
    return Table(base, [each.signed for each in entries if isinstance(each, ConstInt)])
