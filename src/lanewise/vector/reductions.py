"""Joins the lanes of vectors with one associative operation."""

import math
from collections.abc import Iterable, Sequence

from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.operations import REDUCTIONS
from lanewise.ir.values import Constant, ConstFloat, Value, const_float, const_int, splat
from lanewise.vector.shuffles import SEGMENT_BITS, halves, zip_mask

IDEMPOTENT = frozenset(REDUCTIONS) - {"add", "mul", "xor", "fadd", "fmul"}
_ORDERS = {"minnum": "olt", "maxnum": "ogt"}
_NEEDED_FLAG = {"fadd": "reassoc", "fmul": "reassoc", "minnum": "nsz", "maxnum": "nsz"}


def may_regroup(op: str, step: Instruction) -> bool:
    """Whether the flags of `step` let the terms that it joins by `op` change their order."""
    return op not in _NEEDED_FLAG or _NEEDED_FLAG[op] in step.flags


def chain(builder: Builder, op: str, terms: Sequence[tuple[Value, int]], flags: frozenset[str]) -> Value:
    """Join values of one type in order, each as often as its factor says."""
    total: Value | None = None
    for value, factor in terms:
        step = op
        if op in ("add", "fadd"):
            if factor < 0 and total is not None:
                step, factor = {"add": "sub", "fadd": "fsub"}[op], -factor
            if factor != 1:
                scale = (const_int if op == "add" else const_float)(value.type.scalar, factor)
                value = builder.operation(
                    "mul" if op == "add" else "fmul", value, splat(value.type, scale), flags=flags
                )
            factor = 1
        for _ in range(factor):
            total = value if total is None else builder.operation(step, total, value, flags=flags)
    assert total is not None
    return total


def join_vectors(
    builder: Builder, op: str, vectors: Sequence[tuple[Value, int]], flags: frozenset[str], count: int = 0
) -> Value:
    """One vector of `count` lanes, by default as many as the shortest has, whose lanes join to the same result."""
    total: list[tuple[Value, int]] = []
    width, count = max(each.type.count for each, _ in vectors), count or min(each.type.count for each, _ in vectors)
    while True:
        total += sorted((each for each in vectors if each[0].type.count == width), key=lambda each: each[1] < 0)
        joined = chain(builder, op, total, flags)
        if width == count:
            return joined
        width //= 2
        total = [(half, 1) for half in halves(builder, joined)]


def useful_start(op: str, flags: frozenset[str], terms: Iterable[Value]) -> Constant | None:
    """A term that it pays to join to every lane first: after a number, there is no NaN to test for."""
    if op not in _ORDERS or "nnan" in flags:
        return None
    return next((each for each in terms if isinstance(each, ConstFloat) and not math.isnan(each.value)), None)


def reduce_all(
    builder: Builder,
    op: str,
    vectors: Sequence[tuple[Value, int]],
    flags: frozenset[str],
    start: Constant | None = None,
) -> Value:
    """Join all lanes of `vectors`, each as often as its factor says, and a `useful_start`."""
    if start:
        vectors = [(_better(builder, _ORDERS[op], each, splat(each.type, start)), factor) for each, factor in vectors]
        flags |= {"nnan"}
    return builder.reduce(op, join_vectors(builder, op, vectors, flags), flags)


def reduce_each(builder: Builder, op: str, vectors: list[Value], flags: frozenset[str]) -> Value:
    """Lane i of the result joins all lanes of vector i. They are folded into one another, as in a transpose."""
    count, width = len(vectors), vectors[0].type.count
    chunk = min(width, max(count, SEGMENT_BITS // vectors[0].type.scalar.bits))
    masks = [zip_mask(width, chunk, high) for high in (False, True)]
    while len(vectors) > 1:
        half = len(vectors) // 2
        vectors = [
            builder.operation(op, *(builder.shuffle(first, second, mask) for mask in masks), flags=flags)
            for first, second in zip(vectors[:half], vectors[half:])
        ]
    return join_vectors(builder, op, [(vectors[0], 1)], flags, count)


def float_extreme(builder: Builder, predicate: str, values: Value, start: Value) -> Value:
    """The extreme, by "olt" or "ogt", of `start` and the lanes that are numbers. It is a NaN only if `start` is."""
    other = builder.splat(start, values.type.count)
    while True:
        values = _better(builder, predicate, values, other)
        if values.type.count == 1:
            return builder.extract(values, 0)
        values, other = halves(builder, values)


def _better(builder: Builder, predicate: str, value: Value, other: Value) -> Value:
    """`other` wins where `value` is a NaN."""
    return builder.select(builder.compare(predicate, value, other), value, other)
