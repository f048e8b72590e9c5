"""x86's back end selects psadbw only right below a reduction. Where a loop carries the vector, it is called by name."""

from functools import partial, reduce
from itertools import product

from lanewise.cost.targets.interface import Target
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.types import I8, I32, I64
from lanewise.ir.values import Value, zero
from lanewise.vector import patterns


def carried_sums(builder: Builder, vector: Value, target: Target, named_features: frozenset[str]) -> Value:
    """A vector with the same sum as `vector`, perhaps of fewer lanes."""
    terms, pending = [], [vector]
    while pending:
        term = pending.pop()
        if isinstance(term, Instruction) and term.op == "add" and term.has_one_use:
            pending += term.operands
        else:
            terms.append(_bytes_compared(term))
    count = vector.type.count
    if "sse2" not in target.features or vector.type.scalar is not I32 or count % 8 or not all(terms):
        return vector
    width, level = (32, "avx2") if count % 32 == 0 and "avx2" in named_features else (16, "sse2")
    sums = []
    for pair, start in product(terms, range(0, count, width)):
        mask = [min(lane, count) for lane in range(start, start + width)]
        parts = (builder.shuffle(each, zero(each.type), mask) for each in pair)
        sums.append(builder.call(f"llvm.x86.{level}.psad.bw", types.vector(I64, width // 8), *parts))
    return builder.cast("bitcast", reduce(partial(builder.operation, "add"), sums), types.vector(I32, width // 4))


def _bytes_compared(term: Value) -> list[Value]:
    bound: patterns.Bindings = {}
    found = patterns.match(patterns.parse("(abs (sub (zext a) (zext b)))"), term, bound)
    return [*bound.values()] if found and all(each.type.scalar is I8 for each in bound.values()) else []
