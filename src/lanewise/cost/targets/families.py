"""The families of CPUs that have a cost table: which CPUs belong to each, and how `scripts/cost_tables` measures it."""

from typing import NamedTuple


class Core(NamedTuple):
    triple: str
    register_bits: int
    vector_registers: int
    scalar_registers: int
    issue_width: int = 4
    double_pumped: bool = False  # a 512-bit operation holds its 256-bit unit for two cycles
    gathered_lane: float = 3  # the weight of each lane of a gather or a scatter. Zen 5 takes 1.4 cycles for one

    @property
    def architecture(self) -> str:
        """As the triple spells it."""
        return self.triple.partition("-")[0]


class Family(NamedTuple):
    name: str  # of its table in data/, led by the architecture
    core: Core
    cpu: str  # what llc generates code for
    model: str  # whose timings llvm-mca uses
    needs: tuple[str, ...] = ()  # a member has all these features
    tuned_for: tuple[str, ...] = ("",)  # and is tuned for a CPU whose name starts with one of these
    features: str = ""  # that llc gets beside `cpu`
    clocked: bool = False  # its vector instructions are timed on such a CPU, since the model is another's


_SSE, _AVX = Core("x86_64-linux-gnu", 128, 16, 15), Core("x86_64-linux-gnu", 256, 16, 15)
_AVX512, _NEON = Core("x86_64-linux-gnu", 512, 32, 15), Core("aarch64-linux-gnu", 128, 32, 30)
_AMD = ("znver", "bdver", "btver")

# A CPU belongs to the first family of its architecture that it fits.
FAMILIES = (
    Family(
        "x86-avx512-zen5",
        _AVX512._replace(issue_width=6, gathered_lane=8),
        "znver5",
        "znver4",
        ("avx512f",),
        ("znver5",),
        clocked=True,
    ),
    Family(
        "x86-avx512-amd", _AVX512._replace(double_pumped=True, gathered_lane=5), "znver4", "znver4", ("avx512f",), _AMD
    ),
    Family("x86-avx512-icelake", _AVX512, "icelake-server", "icelake-server", ("avx512f", "avx512vbmi")),
    Family("x86-avx512-skylake", _AVX512, "skylake-avx512", "skylake-avx512", ("avx512f",)),
    Family("x86-avx2-amd", _AVX._replace(gathered_lane=5), "znver3", "znver3", ("avx2",), _AMD),
    Family("x86-avx2-intel", _AVX, "x86-64-v3", "skylake", ("avx2",)),
    Family("x86-avx", _AVX, "x86-64-v2", "skylake", ("avx",), features="+avx,-slow-unaligned-mem-32"),
    Family("x86-sse4", _SSE, "x86-64-v2", "skylake", ("sse4.1",)),
    Family("x86-sse2", _SSE, "x86-64", "skylake"),
    Family(
        "aarch64-neon-fp16",
        _NEON._replace(issue_width=5),
        "generic",
        "neoverse-v1",
        ("fullfp16", "dotprod"),
        features="+v8.2a,+fullfp16,+dotprod",
    ),
    Family("aarch64-neon", _NEON, "generic", "neoverse-v1"),
    Family("amdgpu", Core("amdgcn-amd-amdhsa", 32, 128, 128, 1), "gfx1030", "gfx1030"),
)


def family_of(architecture: str, tuned_for: str, features: frozenset[str]) -> Family:
    """
    >>> family_of("x86", "znver2", frozenset({"avx", "avx2"})).name
    'x86-avx2-amd'
    """
    kin = (each for each in FAMILIES if each.name.startswith("amdgpu" if architecture == "nvptx" else architecture))
    return next(each for each in kin if features.issuperset(each.needs) and tuned_for.startswith(each.tuned_for))
