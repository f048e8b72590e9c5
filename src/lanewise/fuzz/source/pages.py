"""Memory that ends at a page's edge."""

import ctypes
import mmap

_LIBC = ctypes.CDLL(None, use_errno=True)


class Fenced:
    """A copy of `data` that touches an inaccessible page, at its end or at its start."""

    def __init__(self, data: bytes, at_end: bool, writable: bool = True) -> None:
        page = mmap.PAGESIZE
        size = -(-len(data) // page) * page
        self.memory = mmap.mmap(-1, size + 2 * page, mmap.MAP_PRIVATE)
        self.start = page + (size - len(data) if at_end else 0)
        self.end = self.start + len(data)
        self.memory[self.start : self.end] = data
        self.base = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        self._inside = slice(page, page + size)
        for start, length, access in ((0, page, 0), (page, size, 3 if writable else 1), (page + size, page, 0)):
            if _LIBC.mprotect(ctypes.c_void_p(self.base + start), ctypes.c_size_t(length), access):
                raise OSError(ctypes.get_errno(), "cannot make a guard page")

    def read(self) -> bytes:
        """The data, and after it whatever was written beside it."""
        beside = self.memory[self._inside.start : self.start] + self.memory[self.end : self._inside.stop]
        return self.memory[self.start : self.end] + beside.strip(b"\0")
