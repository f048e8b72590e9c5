"""What a value is computed from."""

from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.values import Constant, Value


def origins(value: Value) -> set[Value]:
    """The arguments, loads and calls that reach `value` through arithmetic and phis.

    With none, unrolling can make a constant of it.
    """
    seen, pending, found = {value}, [value], set()
    while pending:
        each = pending.pop()
        if isinstance(each, Instruction) and (each.op in OPERATIONS or each.op == "phi"):
            pending += [operand for operand in each.operands if operand not in seen]
            seen.update(each.operands)
        elif not isinstance(each, Constant):
            found.add(each)
    return found
