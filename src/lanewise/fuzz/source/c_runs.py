"""Runs a C function on an input: first checked, which gives the right result and the bytes that it needs, and then as
a compiler made it, with no byte to spare."""

from __future__ import annotations

import ctypes
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lanewise.fuzz.source.inputs import ROOM, Input
from lanewise.fuzz.source.model import SCALARS, Program
from lanewise.fuzz.source.pages import Fenced
from lanewise.fuzz.source.printing import STEPS, C

_BUFFERS = 16
HERE = Path(__file__).parent
HARNESS = ("-O2", f"-DBUFFERS={_BUFFERS}", f"-DROOM={ROOM}", f"-DSTEPS={STEPS}", str(HERE / "harness.c"))


class Buffer(NamedTuple):
    before: bytes
    after: bytes
    free_bits: bytes  # of `after`, those that may differ
    is_written: bool


class Case(NamedTuple):
    input: Input
    buffers: dict[int, Buffer]
    pointers: list[tuple[int, int]]  # a buffer, and an offset in what is left of it
    result: int


def checked_text(program: Program) -> str:
    """The checked function, and one that calls any function of its type."""
    printer = C(program, checked=True)
    arrays = [f"arrays[{at}]" for at in range(len(program.parameters))]
    arguments = ", ".join(arrays + [f"scalars[{at}]" for at in range(len(SCALARS))])
    header = f"int64_t call_{program.name}(typeof({program.name}) *f, void **arrays, int64_t *scalars)"
    return f"{printer.function()}{header} {{ return f({arguments}); }}\n"


class Runner:
    def __init__(self, harness: ctypes.CDLL, checked: ctypes.CDLL, program: Program) -> None:
        self.harness, self.checked, self.program, self.arrays = harness, checked, program, program.parameters
        self.extents = (ctypes.c_int64 * 3 * _BUFFERS).in_dll(harness, "extents")
        self.buffers, self.free_bits = (
            ctypes.addressof(ctypes.c_char.in_dll(harness, each)) for each in ("buffers", "free_bits")
        )

    def settle(self, input: Input) -> Case | None:
        """None if the program is not well defined on `input`."""
        places = [input.places[each.name] for each in self.arrays]
        data = {number: input.buffers[number].data() for number, _ in places}
        for number in data:
            starts = [start for buffer, start in places if buffer == number]
            self.harness.reset(number, data[number], ctypes.c_int64(min(starts)), ctypes.c_int64(max(starts)))
        stopped, result = self._call(self.checked, [self.buffers + at * ROOM + start for at, start in places], input)
        if stopped:
            return None
        buffers, lows = {}, {}
        for number in data:
            unit = max(each.type.size for each, (buffer, _) in zip(self.arrays, places) if buffer == number)
            low, high, is_written = self.extents[number]
            lows[number], high = low // unit * unit, -(-high // unit) * unit
            start, size = number * ROOM + lows[number], high - lows[number]
            after, free_bits = (ctypes.string_at(each + start, size) for each in (self.buffers, self.free_bits))
            buffers[number] = Buffer(data[number][lows[number] : high], after, free_bits, bool(is_written))
        return Case(input, buffers, [(number, start - lows[number]) for number, start in places], result)

    def difference(self, library: ctypes.CDLL, case: Case) -> tuple[str, str] | None:
        """The kind of failure, and its details."""
        pages = {at: Fenced(each.before, case.input.at_end, each.is_written) for at, each in case.buffers.items()}
        pointers = [pages[number].base + pages[number].start + offset for number, offset in case.pointers]
        stopped, result = self._call(library, pointers, case.input)
        if stopped:
            return ("endless loop", "") if stopped == signal.SIGVTALRM else ("crash", signal.Signals(stopped).name)
        for number, buffer in case.buffers.items():
            if (found := pages[number].read()) != buffer.after:
                if len(found) != len(buffer.after):
                    return "wrong result", f"bytes beside buffer {number} are written"
                for at, (got, want, free) in enumerate(zip(found, buffer.after, buffer.free_bits)):
                    if (got ^ want) & ~free:
                        return "wrong result", f"byte {at} of buffer {number} is {got:#x}, not {want:#x}"
        return ("wrong result", f"it returns {result}, not {case.result}") if result != case.result else None

    def _call(self, library: ctypes.CDLL, pointers: list[int], input: Input) -> tuple[int, int]:
        name, result = self.program.name, ctypes.c_int64()
        arrays, scalars = (ctypes.c_void_p * len(pointers))(*pointers), (ctypes.c_int64 * len(SCALARS))(*input.scalars)
        stopped = self.harness.call(self.checked[f"call_{name}"], library[name], arrays, scalars, ctypes.byref(result))
        return stopped, result.value


def plain_text(*programs: Program) -> str:
    return "#include <stdint.h>\n\n" + "\n".join(C(each, checked=False).function() for each in programs)


def reproducer(program: Program, case: Case) -> str:
    """A whole program, which exits with 0 if the function gives the right result."""
    lines = list(statements(program, case))
    return (
        f"{plain_text(program)}\n{(HERE / 'reproducer.h').read_text()}\nint main(void) {{\n    "
        + "\n    ".join(lines)
        + "\n}\n"
    )


def statements(program: Program, case: Case) -> Iterator[str]:
    """The body of a function that returns whether the case goes wrong."""

    def spelt(data: bytes) -> str:
        return '"' + "".join(f"\\x{each:02x}" for each in data) + '"'

    for number, each in case.buffers.items():
        where = f"{len(each.before)}, {case.input.at_end:d}, {each.is_written:d}"
        yield f"unsigned char *buffer{number} = fenced({where}, {spelt(each.before)});"
    pointers = [f"(void *)(buffer{number} + {offset})" for number, offset in case.pointers]
    yield f"typeof({program.name}) *volatile function = {program.name};"
    yield f"int wrong = function({', '.join([*pointers, *map(str, case.input.scalars)])}) != {case.result};"
    for number, each in case.buffers.items():
        if each.is_written:
            free = spelt(each.free_bits) if any(each.free_bits) else "0"
            yield f"wrong |= differs({number}, buffer{number}, {len(each.after)}, {spelt(each.after)}, {free});"
    yield "return wrong;"
