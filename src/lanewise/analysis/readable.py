"""Which bytes may be read although the program does not read them."""

import re

from lanewise.analysis.evolution.addresses import Addresses
from lanewise.ir.function import Function, Instruction
from lanewise.ir.layout import alignment_at
from lanewise.ir.rewrite import Readable
from lanewise.ir.values import Argument, ConstInt, Global, Value

_STRETCH = 1024  # bytes; three of these and an access are less than a page


class Extents:
    """The bytes that are accessed through one base. Those in between belong to the same object, but a program may
    have protected some of its pages, so a gap that could hold a page shows nothing.

    >>> extents = Extents()
    >>> for start in 0, 20, 5000:
    ...     extents.add(start, start + 4)
    >>> extents.around(0)
    (0, 24)
    """

    def __init__(self) -> None:
        self._stretches: dict[int, tuple[int, int]] = {}

    def add(self, start: int, end: int) -> None:
        low, high = self._stretches.get(start // _STRETCH, (start, end))
        self._stretches[start // _STRETCH] = min(low, start), max(high, end)

    def around(self, offset: int) -> tuple[int, int]:
        """The readable bytes near `offset`, which an access starts at."""
        own = offset // _STRETCH
        near = [self._stretches[each] for each in (own - 1, own, own + 1) if each in self._stretches]
        return near[0][0], max(high for _, high in near)


def is_sanitized(function: Function) -> bool:
    """A sanitizer would report an extra read, however harmless."""
    return any(name.startswith("sanitize_") for name in function.attributes)


def readable_around(access: Instruction, function: Function, addresses: Addresses) -> Readable | None:
    """The bytes around an access that its object's declaration vouches for, anywhere in `function`."""
    address = addresses.of(access.pointer)
    if address.terms or is_sanitized(function):
        return None
    size, align = _declared(address.base, function)
    if not 0 <= address.offset < size:
        return None
    return Readable(access, -address.offset, size - address.offset, alignment_at(align, address.offset))


def _declared(base: Value, function: Function) -> tuple[int, int]:
    """The size and the alignment of the object that starts at `base`; a size of 0 if unknown."""
    layout = function.module.layout
    if isinstance(base, Argument):
        words = " ".join(base.attributes)
        size, align = re.search(r"\bdereferenceable\((\d+)\)", words), re.search(r"\balign (\d+)", words)
        return int(size[1]) if size else 0, int(align[1]) if align else 1
    if isinstance(base, Global) and (variable := function.module.variable(base.text)):
        is_known = variable.exact and layout.is_sized(variable.type)
        return layout.store_size(variable.type) if is_known else 0, variable.align or 1
    if isinstance(base, Instruction) and base.op == "alloca" and layout.is_sized(base.element_type):
        count = base.operands[0] if base.operands else None
        if count is None or isinstance(count, ConstInt):
            return layout.stride(base.element_type) * (count.value if count else 1), base.align
    return 0, 1
