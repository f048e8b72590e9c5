"""The machines that have a table. Each stands for the CPUs that are nearest to it."""

from typing import NamedTuple


class MachineSpec(NamedTuple):
    triple: str
    cpu: str  # what llc generates code for
    model: str  # whose timings llvm-mca uses
    register_bits: int
    vector_registers: int
    scalar_registers: int
    issue_width: int
    features: str = ""
    double_pumped: bool = False  # a 512-bit operation holds its 256-bit unit for two cycles

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0]


_X86, _ARM, _GPU = "x86_64-linux-gnu", "aarch64-linux-gnu", "amdgcn-amd-amdhsa"
MACHINES = {
    "x86-sse2": MachineSpec(_X86, "x86-64", "skylake", 128, 16, 15, 4),
    "x86-sse4": MachineSpec(_X86, "x86-64-v2", "skylake", 128, 16, 15, 4),
    "x86-avx": MachineSpec(_X86, "x86-64-v2", "skylake", 256, 16, 15, 4, "+avx,-slow-unaligned-mem-32"),
    "x86-avx2-intel": MachineSpec(_X86, "x86-64-v3", "skylake", 256, 16, 15, 4),
    "x86-avx2-amd": MachineSpec(_X86, "znver3", "znver3", 256, 16, 15, 4),
    "x86-avx512-skylake": MachineSpec(_X86, "skylake-avx512", "skylake-avx512", 512, 32, 15, 4),
    "x86-avx512-icelake": MachineSpec(_X86, "icelake-server", "icelake-server", 512, 32, 15, 4),
    "x86-avx512-amd": MachineSpec(_X86, "znver4", "znver4", 512, 32, 15, 4, double_pumped=True),
    "aarch64-neon": MachineSpec(_ARM, "generic", "neoverse-v1", 128, 32, 30, 4),
    "aarch64-neon-fp16": MachineSpec(_ARM, "generic", "neoverse-v1", 128, 32, 30, 5, "+v8.2a,+fullfp16,+dotprod"),
    "amdgpu": MachineSpec(_GPU, "gfx1030", "gfx1030", 32, 128, 128, 1),
}
