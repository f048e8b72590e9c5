"""The shuffles that look up each lane in a small table, which fits a register."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.types import Type
from lanewise.ir.values import Value, const_int, const_vector


class Lookup(NamedTuple):
    name: str
    feature: str
    bits: int  # of an entry
    lanes: int
    entries: int  # that one lane can reach; the register holds the table once for each such window

    def emit(self, build: Builder, table: Sequence[int], indices: Value) -> Instruction:
        padded = [*table[: self.entries], *[0] * self.entries]
        constant = const_vector([const_int(indices.type.scalar, padded[at % self.entries]) for at in range(self.lanes)])
        return build.call(self.name, types.vector(indices.type.scalar, self.lanes), constant, indices)


# Of two rows that fit, the earlier is the better.
LOOKUPS = (
    Lookup("llvm.x86.avx512.pshuf.b.512", "avx512bw", 8, 64, 16),
    Lookup("llvm.x86.avx2.pshuf.b", "avx2", 8, 32, 16),
    Lookup("llvm.x86.ssse3.pshuf.b.128", "ssse3", 8, 16, 16),
    Lookup("llvm.aarch64.neon.tbl1.v16i8", "neon", 8, 16, 16),
    Lookup("llvm.x86.avx512.permvar.qi.512", "avx512vbmi", 8, 64, 64),
    Lookup("llvm.x86.avx512.permvar.hi.512", "avx512bw", 16, 32, 32),
    Lookup("llvm.x86.avx512.permvar.si.512", "avx512f", 32, 16, 16),
    Lookup("llvm.x86.avx2.permd", "avx2", 32, 8, 8),
)


def lookup_for(type: Type, entries: int, features: frozenset[str], vector_bits: int) -> Lookup | None:
    """For a vector of this type, from a table of which so many entries may be read."""
    rows = [it for it in LOOKUPS if it.feature in features and it.bits == type.scalar.bits and entries <= it.entries]
    usable = [it for it in rows if it.bits * it.lanes <= vector_bits]
    return next((it for it in usable if it.lanes <= type.count), min(usable, key=lambda it: it.lanes, default=None))
