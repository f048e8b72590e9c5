"""The CPUs that programs are compiled for, and whether this machine can run their code."""

import shutil
from typing import NamedTuple

from lanewise.llvm import machines

CROSS_COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
_X86, _AARCH64 = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"


class FuzzMachine(NamedTuple):
    triple: str
    cpu: str
    fused: bool  # it rounds an fmuladd once
    needs: tuple[str, ...] = ()  # the features that a host needs to run its code

    @property
    def is_emulated(self) -> bool:
        return self.triple.partition("-")[0] != machines.host_triple().partition("-")[0].replace("arm64", "aarch64")

    @property
    def can_run(self) -> bool:
        if self.is_emulated:
            return self.triple == _AARCH64 and all(map(shutil.which, (CROSS_COMPILER, EMULATOR)))
        features = machines.host_cpu()[1].split(",")
        return all(f"+{each}" in features for each in self.needs)


_AVX512 = ("avx512bw", "avx512cd", "avx512dq", "avx512vl")
_ZEN4 = ("sse4a", "gfni", "avx512vbmi2", "avx512vnni", "avx512bitalg", "avx512ifma", "avx512bf16", "avx512vpopcntdq")
MACHINES = (
    FuzzMachine(_X86, "x86-64", False),
    FuzzMachine(_X86, "x86-64-v2", False, ("sse4.2", "popcnt")),
    FuzzMachine(_X86, "x86-64-v3", True, ("avx2", "fma", "bmi2")),
    FuzzMachine(_X86, "x86-64-v4", True, _AVX512),
    FuzzMachine(_X86, "znver4", True, _AVX512 + _ZEN4),
    FuzzMachine(_AARCH64, "neoverse-n1", True, ("dotprod",)),
)
