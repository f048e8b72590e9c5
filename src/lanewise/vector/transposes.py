"""Shuffles between records as they lie in memory and one vector for each field. All vectors have one type."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir.builder import Builder
from lanewise.ir.values import Poison, Value, poison
from lanewise.vector.shuffles import assemble


def deinterleave(build: Builder, chunks: Sequence[Value]) -> list[Value]:
    """x0 y0 x1 y1 | x2 y2 x3 y3  ->  x0 x1 x2 x3 | y0 y1 y2 y3"""
    factor, width = len(chunks), chunks[0].type.count
    if factor % 2:
        return [_pick(build, chunks, range(field, factor * width, factor)) for field in range(factor)]
    pairs = [chunks[at : at + 2] for at in range(0, factor, 2)]
    halves = [deinterleave(build, [_pick(build, pair, range(odd, 2 * width, 2)) for pair in pairs]) for odd in (0, 1)]
    return [field for pair in zip(*halves) for field in pair]


def interleave(build: Builder, fields: Sequence[Value]) -> list[Value]:
    """The reverse."""
    factor, width = len(fields), fields[0].type.count
    if factor % 2:
        sources, order = [fields], [field * width + lane for lane in range(width) for field in range(factor)]
    else:
        sources = list(zip(interleave(build, fields[::2]), interleave(build, fields[1::2])))
        order = [odd * width + lane for lane in range(width) for odd in (0, 1)]
    return [_pick(build, each, order[at : at + width]) for each in sources for at in range(0, len(order), width)]


def concatenate(build: Builder, parts: Sequence[Value]) -> Value:
    """Of a power of two of parts."""
    while len(parts) > 1:
        parts = [build.shuffle(low, high, range(2 * low.type.count)) for low, high in zip(parts[::2], parts[1::2])]
    return parts[0]


def _pick(build: Builder, sources: Sequence[Value], wanted: Sequence[int]) -> Value:
    """The elements `wanted` of all `sources` laid end to end."""
    places = [divmod(each, len(wanted)) for each in wanted]
    picks = [None if isinstance(sources[at], Poison) else (sources[at], lane) for at, lane in places]
    return assemble(build.shuffle, picks) if any(picks) else poison(sources[0].type)
