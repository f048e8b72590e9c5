"""Runs programs as machine code, each buffer between two guard pages: through the JIT, or under qemu-user."""

import ctypes
import io
import mmap
import struct
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from lanewise.fuzz.ir.inputs import PAGE, POINTERS, Case
from lanewise.fuzz.ir.programs import Outcome, Program
from lanewise.fuzz.machines import CROSS_COMPILER, EMULATOR, FuzzMachine
from lanewise.llvm import exchange, jit, machines
from lanewise.llvm.isolation import Crash

_LEVEL = 1  # at 0, LLVM folds the load of one float into a blend that reads 16 bytes


def execute(text: str, programs: Sequence[Program], machine: FuzzMachine) -> list[list[Outcome]]:
    """What each of `programs` in the module `text` does on each of its cases. A fault ends the process."""
    if machine.is_emulated:
        return _emulate(text, programs, machine)
    code, arena = jit.Program(text, machine.cpu, _LEVEL), _Arena()
    entries = [code.function(each.name, ctypes.c_uint64, *[ctypes.c_uint64] * (POINTERS + 2)) for each in programs]
    return [[arena.call(entry, case) for case in each.cases] for entry, each in zip(entries, programs)]


def _offsets(case: Case) -> list[int]:
    """Where the pointers point in an arena whose even pages are guards."""
    return [(2 * buffer + 1) * PAGE + offset for buffer, offset in case.pointers]


class _Arena:
    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, (2 * POINTERS + 1) * PAGE)
        self._start = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        library = ctypes.CDLL(None, use_errno=True)
        for guard in range(self._start, self._start + len(self._memory), 2 * PAGE):
            if library.mprotect(ctypes.c_void_p(guard), ctypes.c_size_t(PAGE), 0):
                raise OSError(ctypes.get_errno(), "cannot make a guard page")

    def call(self, entry: Callable[..., int], case: Case) -> Outcome:
        pages = [slice((2 * at + 1) * PAGE, (2 * at + 2) * PAGE) for at in range(len(case.buffers))]
        for page, buffer in zip(pages, case.buffers):
            self._memory[page] = buffer.page
        result = entry(*(self._start + offset for offset in _offsets(case)), *case.integers)
        return Outcome(result, [self._memory[page] for page in pages])


def _emulate(text: str, programs: Sequence[Program], machine: FuzzMachine) -> list[list[Outcome]]:
    table = ", ".join(f"ptr @{each.name}" for each in programs)
    module = exchange.parse(f"{text}\n@programs = constant [{len(programs)} x ptr] [{table}]\n")
    requests = [
        struct.pack("<8Q", number, len(case.buffers), *_offsets(case), *case.integers)
        + b"".join(each.page for each in case.buffers)
        for number, program in enumerate(programs)
        for case in program.cases
    ]
    with tempfile.TemporaryDirectory() as folder:
        code, binary, runner = Path(folder, "programs.o"), Path(folder, "run"), Path(__file__).with_name("runner.c")
        code.write_bytes(machines.machine(machine.triple, machine.cpu, level=_LEVEL).emit_object(module))
        subprocess.run([CROSS_COMPILER, "-static", f"-DPAGE={PAGE}", runner, code, "-lm", "-o", binary], check=True)
        done = subprocess.run([EMULATOR, binary], input=b"".join(requests), capture_output=True, cwd=folder, timeout=60)
    if done.returncode:
        raise Crash(done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}")
    answers = io.BytesIO(done.stdout)

    def outcome(case: Case) -> Outcome:
        return Outcome(int.from_bytes(answers.read(8), "little"), [answers.read(PAGE) for _ in case.buffers])

    return [[outcome(case) for case in each.cases] for each in programs]
