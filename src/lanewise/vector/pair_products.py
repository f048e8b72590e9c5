"""Sums of products of 16-bit lanes. x86's pmaddwd is called by name: among shuffles, the back end loses sight of it."""

from collections.abc import Sequence
from functools import partial, reduce

from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.types import I32
from lanewise.ir.values import Value
from lanewise.vector.transposes import concatenate

_NAMES = {32: ("avx512bw", "avx512.pmaddw.d.512"), 16: ("avx2", "avx2.pmadd.wd"), 8: ("sse2", "sse2.pmadd.wd")}
Product = Sequence[Value]


def words_for(lanes: int, features: frozenset[str], vector_bits: int, are_neighbours: bool) -> int:
    """How many 16-bit numbers one instruction takes from each side; 0 if there is no such instruction."""
    most = min(max(lanes * (1 + are_neighbours), 8 * (lanes > 2)), vector_bits // 16)
    return next((words for words, (feature, _) in _NAMES.items() if words <= most and feature in features), 0)


def pair_products(
    build: Builder, pairs: Sequence[Sequence[Product]], words: int, are_neighbours: bool
) -> tuple[Value, list[Instruction]]:
    """Each lane's sum, and the calls. Only neighbours in memory leave their 128 bits before the end."""
    count, half = pairs[0][0][0].type.count, words // 2
    order = sorted(range(count), key=lambda lane: (0, 0) if are_neighbours else (lane // words, lane & 4))
    calls, sums = list[Instruction](), []
    for start in range(0, count, half):
        zipped = [lane + side for lane in order[start : start + half] for side in (0, count)]
        for pair in pairs:
            sides = [build.shuffle(first, second, zipped) for first, second in zip(*pair)]
            calls.append(build.call(f"llvm.x86.{_NAMES[words][1]}", types.vector(I32, half), *sides))
        sums.append(reduce(partial(build.operation, "add"), list[Value](calls[-len(pairs) :])))
    return build.shuffle(concatenate(build, sums), None, [order.index(lane) for lane in range(count)]), calls
