"""What a load from a constant array of integers can give."""

from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.values import ConstInt, Global

_MAX_ENTRIES = 256


def table_read(load: Instruction, module: Module) -> tuple[Global, list[int]] | None:
    """The array and its signed entries, if the load's alignment makes it read just one of them."""
    root = load.pointer
    while isinstance(root, Instruction) and root.op == "getelementptr":
        root = root.operands[0]
    if not isinstance(root, Global) or not (variable := module.variable(root.text)):
        return None
    size = module.layout.store_size(load.type)
    if not variable.type.text.endswith(f" x {load.type.text}]") or min(load.align, variable.align) % size:
        return None
    if module.layout.store_size(variable.type) > size * _MAX_ENTRIES or not variable.align:
        return None
    elements = module.elements(root.text)
    entries = [each.signed for each in elements if isinstance(each, ConstInt) and each.type.bits == 8 * size]
    return (root, entries) if entries and len(entries) == len(elements) else None
