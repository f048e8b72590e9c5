"""Inputs worth trying before the solver. Most wrong code fails on the first few, however hard its arithmetic."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random

from lanewise.ir.types import FloatType
from lanewise.verify.proof.evaluation import Evaluation
from lanewise.verify.symbolic.ieee import FORMATS, Format
from lanewise.verify.symbolic.terms import Term

_OBJECT_BITS = 20
_FLOAT_OF_SIZE = {2: "half", 4: "float", 8: "double"}


class Sample:
    """numbers: small, edges or random. words: how memory is filled. layout: apart, shared or unaligned."""

    def __init__(self, seed: int, numbers: str, words: tuple[int, bool], layout: str, big_endian: bool) -> None:
        self.random, self.numbers, self.words, self.layout = Random(seed), numbers, words, layout
        self.seed, self.big_endian = seed, big_endian
        self._pointers = 0
        self._memory: dict[tuple[object, int], int] = {}

    def __call__(self, evaluation: Evaluation, term: Term, args: tuple[int, ...]) -> int:
        kind, name, detail = term.data
        if kind == "flag":
            return self.numbers == "edges" and detail == "poison" and self.random.random() < 0.05
        if kind == "address":
            return self._address(term)
        if kind == "end":
            return int(args[0] + detail)
        if isinstance(detail, Term):  # the object of this pointer
            start = evaluation.value(detail) >> _OBJECT_BITS << _OBJECT_BITS
            return start | start + (1 << _OBJECT_BITS) - 1 << detail.bits
        if kind == "byte":
            size, is_float = self.words
            word, index = divmod(args[0], size)
            if (name, word) not in self._memory:
                self._memory[name, word] = self._number(8 * size, FORMATS[_FLOAT_OF_SIZE[size]] if is_float else None)
            return self._memory[name, word] >> 8 * (size - 1 - index if self.big_endian else index)
        if kind == "opaque" and term.bits == 1:
            return 0
        return self._number(term.bits, FORMATS.get(detail.text) if isinstance(detail, FloatType) else None)

    def _address(self, term: Term) -> int:
        self._pointers += 1
        middle = 1 << _OBJECT_BITS - 1
        if self.layout == "shared":
            return (1 << _OBJECT_BITS) + middle + self.words[0] * self.random.randrange(4)
        return (self._pointers << _OBJECT_BITS) + middle + (self.words[0] if self.layout == "unaligned" else 0)

    def _number(self, bits: int, format: Format | None) -> int:
        random = self.random
        if self.numbers == "small":
            return format.encode(random.randint(1, 12)) if format else random.randint(0, 100)
        if self.numbers == "random":
            return (
                format.encode(random.getrandbits(40) - (1 << 39)) - (38 << format.fraction)
                if format and format.exponent > 5
                else random.getrandbits(bits)
            )
        if format:
            edges = 0, 0, 1, format.one, format.infinity, format.infinity - 1, format.nan, format.nan + 1
            return random.choice(edges) | random.getrandbits(1) << bits - 1
        return random.choice(
            (0, 1, -1, 2, bits, 1 << bits - 1, (1 << bits - 1) - 1, 1 << bits // 2, random.getrandbits(bits))
        )


def samples(count: int, words: list[tuple[int, bool]], big_endian: bool) -> Iterator[Sample]:
    """`words` are the sizes that the code loads, and whether as floats."""
    for seed in range(count):
        numbers = ("small", "random", "edges")[seed % 3]
        layout = ("apart", "shared", "apart", "unaligned")[seed // 3 % 4]
        yield Sample(seed, numbers, words[seed // 2 % len(words)] if words else (4, False), layout, big_endian)
