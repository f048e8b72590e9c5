"""Valid IR that LLVM 22's back ends get wrong. No rewrite may introduce it."""

from collections.abc import Iterable

from lanewise.ir.function import Instruction
from lanewise.ir.values import ConstInt, Value, lanes_of


def rotates_by_nothing(op: str, amounts: Iterable[Value | None]) -> bool:
    """x86 shifts such a lane of a vector by its whole width, and may fold that to undef."""
    return op in ("fshl", "fshr") and any(isinstance(x, ConstInt) and not x.value % x.type.bits for x in amounts)


def is_miscompiled(it: Instruction) -> bool:
    return it.type.count > 1 and len(it.operands) == 3 and rotates_by_nothing(it.op, lanes_of(it.operands[-1]) or ())
