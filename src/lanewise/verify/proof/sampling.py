"""Inputs worth trying before the solver. Most wrong code fails on the first few, however hard its arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import product
from operator import or_
from random import Random

from lanewise.ir.types import FloatType
from lanewise.verify.proof.evaluation import Evaluation
from lanewise.verify.semantics.problem import Problem
from lanewise.verify.symbolic.ieee import FORMATS, Format
from lanewise.verify.symbolic.terms import Term

_OBJECT_BITS = 20
_FLOAT_OF_SIZE = {2: "half", 4: "float", 8: "double"}
_MAX_DISTANCES = 12

Extents = dict[Term, list[tuple[Term, int]]]  # for an object, the address and the size of each access


class Sample:
    """numbers: small, edges or random. words: how memory is filled. layout: apart, shared or unaligned."""

    def __init__(self, seed: int, numbers: str, words: tuple[int, bool], layout: str, big_endian: bool) -> None:
        self.random, self.numbers, self.words, self.layout = Random(seed), numbers, words, layout
        self.seed, self.big_endian = seed, big_endian
        self.addresses: dict[Term, int] = {}
        self.known: dict[tuple[object, int, tuple[int, ...]], int] = {}  # values of unknowns that are settled
        self.extents: Extents = {}  # an object that is listed here is no larger than these accesses need
        self._memory: dict[tuple[object, int], int] = {}

    def __call__(self, evaluation: Evaluation, term: Term, args: tuple[int, ...]) -> int:
        kind, name, detail = term.data
        if (term.data, term.bits, args) in self.known:
            return self.known[term.data, term.bits, args]
        if kind == "flag":
            return self.numbers == "edges" and detail == "poison" and self.random.random() < 0.05
        if kind == "address":
            if term not in self.addresses:
                self.addresses[term] = self._address()
            return self.addresses[term]
        if kind == "end":
            return int(args[0] + detail)
        if isinstance(detail, Term):  # the object of this pointer
            if accesses := self.extents.pop(term, None):
                ends = [evaluation.value(address) + each for address, size in accesses for each in (0, size)]
                return min(ends) | max(ends) << detail.bits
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

    def _address(self) -> int:
        middle = 1 << _OBJECT_BITS - 1
        if self.layout == "shared":
            return (1 << _OBJECT_BITS) + middle + self.words[0] * self.random.randrange(4)
        return (len(self.addresses) + 1 << _OBJECT_BITS) + middle + (self.words[0] if self.layout == "unaligned" else 0)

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


def samples(problem: Problem, count: int) -> Iterator[Sample]:
    """First one of each kind of number, then those that aim at the problem's own weak places, then the rest."""
    loaded = [each.type.scalar for each in problem.inputs if getattr(each.subject, "op", "") == "load"]
    sizes = {(each.bits // 8, isinstance(each, FloatType)): None for each in loaded if each.bits in (16, 32, 64)}
    words = list(sizes) or [(4, False)]

    def sample(seed: int) -> Sample:
        numbers = ("small", "random", "edges")[seed % 3]
        layout = ("apart", "unaligned", "apart", "shared")[seed // 3 % 4]
        return Sample(seed, numbers, words[seed // 2 % len(words)], layout, problem.layout.big_endian)

    yield from map(sample, range(4))
    tight = sample(0)
    tight.extents = _extents(problem)
    yield tight
    for distance, numbers in list(_meetings(problem).items())[:_MAX_DISTANCES]:
        for number in dict.fromkeys((max(numbers, key=lambda each: each & -each or 1 << 64), numbers[0], numbers[-1])):
            yield from _placed(problem, partial(sample, 0), distance, number)
    yield from map(sample, range(4, count))


def _extents(problem: Problem) -> Extents:
    """What the old code accesses."""
    ub = 0
    for each in {id(claim.ub): claim.ub for claim in problem.claims}.values():
        ub |= reduce(or_, each.values(), 0)
    found: Extents = {}
    for condition in problem.terms.members(ub):
        if condition.op == "inaccessible":
            found.setdefault(condition.args[0], []).append((condition.args[1], condition.data[0]))
    return found


def _meetings(problem: Problem) -> dict[Term, list[int]]:
    """For each distance between two streams, the values at which their accesses meet."""
    found: dict[Term, list[int]] = {}
    for each in problem.terms.members(problem.overlaps):
        if each.op == "eq" and each.args[1].op == "const":
            found.setdefault(each.args[0], []).append(each.args[1].data)
    return found


def _placed(problem: Problem, fresh: Callable[[], Sample], distance: Term, wanted: int) -> Iterator[Sample]:
    """A sample with one pointer moved so that `distance` is `wanted`, if one can do that."""
    start = fresh()
    missing = wanted - Evaluation(problem.terms, start).value(distance)
    for pointer, step in product(list(start.addresses), (missing, -missing)):
        trial, result = fresh(), fresh()
        trial.addresses = result.addresses = start.addresses | {pointer: start.addresses[pointer] + step}
        if (evaluation := Evaluation(problem.terms, trial)).value(distance) == wanted:
            result.known = evaluation.unknowns
            yield result
            return
