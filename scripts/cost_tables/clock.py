"""Times x86 vector instructions on this machine's CPU, in cycles.

Each runs as a chain, for its latency, and with twelve destinations in turn, for its throughput. A chain of scalar
products, three cycles each on every CPU with AVX, is the yardstick.
"""

import ctypes
import re
import subprocess
import tempfile
import timeit
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

_VECTOR = re.compile(r"(%[xyz]mm)\d+")
_PLAIN = re.compile(r"v\w+ (\$-?\d+, )?(%[xyz]mm\d+, )+%[xyz]mm\d+( \{%k\d\})?( \{z\})?")
_COPIES, _ROUNDS, _TRIES = 48, 4000, 5
_YARDSTICK = ["imulq %rax, %rax"] * _COPIES
# Denormals would be slow, so they are flushed while it runs.
_LOOP = """.globl {name}
{name}: stmxcsr -4(%rsp); movl $0x9fc0, -8(%rsp); ldmxcsr -8(%rsp); vzeroall
movl $0x3f800000, -8(%rsp); vbroadcastss -8(%rsp), %ymm0; vmovaps %ymm0, %ymm1; vmovaps %ymm0, %ymm2
.p2align 6
1: {body}
decq %rdi; jnz 1b; ldmxcsr -4(%rsp); vzeroupper; ret
"""


class Clocked(NamedTuple):
    latency: int
    throughput: float


def form_of(line: str) -> str:
    """Its mnemonic and its kind of destination, which a form with a memory operand shares."""
    return " ".join([line.split()[0], *_VECTOR.findall(line)[-1:]])


def clocked(lines: Iterable[str]) -> dict[str, Clocked]:
    """By form, for those that work on vector registers alone."""
    forms = {form_of(line): line for line in lines if _PLAIN.fullmatch(line) and not line.startswith("vmov")}
    bodies = [_YARDSTICK]
    for line in forms.values():
        bodies.append([_renamed(line, 0)] * _COPIES)
        bodies.append([_renamed(line, 4 + copy % 12) for copy in range(_COPIES)])
    yardstick, *seconds = _seconds(bodies)
    cycles = [3 * each / yardstick for each in seconds]
    return {
        form: Clocked(round(latency), max(round(4 * throughput) / 4, 0.25))
        for form, latency, throughput in zip(forms, cycles[::2], cycles[1::2])
    }


def _renamed(line: str, destination: int) -> str:
    """Its last source is register 0. The others differ, or the CPU might know the result without them."""
    registers = iter([*range(1, len(_VECTOR.findall(line)) - 1), 0, destination])
    return _VECTOR.sub(lambda found: f"{found[1]}{next(registers)}", line)


def _seconds(bodies: list[list[str]]) -> list[float]:
    """The least of several tries, which are spread over the whole run."""
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "loops.s"), Path(folder, "loops.so")
        source.write_text("".join(_LOOP.format(name=f"f{at}", body="\n".join(it)) for at, it in enumerate(bodies)))
        subprocess.run(["clang-22", "-shared", "-Wl,-z,noexecstack", source, "-o", library], check=True)
        loaded = ctypes.CDLL(str(library))
    loops = [partial(loaded[f"f{at}"], ctypes.c_long(_ROUNDS)) for at in range(len(bodies))]
    tries = [[min(timeit.repeat(each, number=1, repeat=2)) for each in loops] for _ in range(_TRIES)]
    return [min(each) for each in zip(*tries)]
