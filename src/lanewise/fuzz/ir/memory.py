"""The interpreter's memory: separate objects, far apart, that know which of their bytes were reached."""

from collections.abc import Sequence

from lanewise.fuzz.ir.inputs import PAGE, Buffer
from lanewise.fuzz.ir.semantics import Undefined

_SPACING = 1 << 24


class CheckedPages:
    def __init__(self, buffers: Sequence[Buffer]) -> None:
        self.pages = [bytearray(each.page) for each in buffers]
        self._bounds = [(each.start, each.end) for each in buffers]
        self.reached = [[PAGE, 0] for _ in buffers]  # the lowest and highest offsets that had to be in bounds
        self.poisoned: set[int] = set()  # addresses; only on the stack, since the caller sees all else
        self._stack = self.address(len(buffers), 0)

    def address(self, buffer: int, offset: int) -> int:
        return (buffer + 1) * _SPACING + offset

    def allocate(self, size: int) -> int:
        self.pages.append(bytearray(size))
        self._bounds.append((0, size))
        self.reached.append([0, size])
        return self.address(len(self.pages) - 1, 0)

    def is_on_stack(self, address: int) -> bool:
        return address >= self._stack

    def reaches(self, first: int, second: int) -> bool:
        """Whether both addresses are in one object, or just past its end."""
        buffer, low = divmod(min(first, second) - _SPACING, _SPACING)
        high = low + abs(second - first)
        if not 0 <= buffer < len(self.pages) or low < self._bounds[buffer][0] or high > self._bounds[buffer][1]:
            return first == second
        reached = self.reached[buffer]
        reached[0], reached[1] = min(reached[0], low), max(reached[1], high)
        return True

    def read(self, address: int, size: int, align: int) -> bytearray:
        page, offset = self._locate(address, size, align, "read")
        return page[offset : offset + size]

    def write(self, address: int, data: bytes, align: int) -> None:
        page, offset = self._locate(address, len(data), align, "written")
        page[offset : offset + len(data)] = data

    def _locate(self, address: int, size: int, align: int, verb: str) -> tuple[bytearray, int]:
        if not self.reaches(address, address + size):
            raise Undefined(f"{size} bytes are {verb} out of bounds")
        if address % align:
            raise Undefined(f"{size} bytes are {verb} at an address that is not aligned to {align}")
        return self.pages[address // _SPACING - 1], address % _SPACING
