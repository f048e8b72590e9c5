"""Shuffles between records as they lie in memory and one vector for each field. All vectors have one type."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir.builder import Builder
from lanewise.ir.types import integer, vector
from lanewise.ir.values import Poison, Value, poison, zero
from lanewise.vector.shuffles import assemble


def deinterleave(build: Builder, chunks: Sequence[Value], run: int = 1) -> list[Value]:
    """x0 y0 x1 y1 | x2 y2 x3 y3  ->  x0 x1 x2 x3 | y0 y1 y2 y3, where each of those is `run` lanes."""
    factor, width = len(chunks), chunks[0].type.count // run
    if factor % 2:
        return [_pick(build, chunks, range(field, factor * width, factor), run) for field in range(factor)]
    pairs = [chunks[at : at + 2] for at in range(0, factor, 2)]
    picked = ([_pick(build, pair, range(odd, 2 * width, 2), run) for pair in pairs] for odd in (0, 1))
    return [field for pair in zip(*(deinterleave(build, each, run) for each in picked)) for field in pair]


def interleave(build: Builder, fields: Sequence[Value], run: int = 1) -> list[Value]:
    """The reverse."""
    factor, width = len(fields), fields[0].type.count // run
    if factor % 2:
        sources, order = [fields], [field * width + lane for lane in range(width) for field in range(factor)]
    else:
        sources = list(zip(interleave(build, fields[::2], run), interleave(build, fields[1::2], run)))
        order = [odd * width + lane for lane in range(width) for odd in (0, 1)]
    return [_pick(build, each, order[at : at + width], run) for each in sources for at in range(0, len(order), width)]


def unpack(build: Builder, packed: Value, run: int) -> list[Value]:
    """x0 y0 x1 y1  ->  x0 0 x1 0 | y0 0 y1 0, read as integers that are `run` times as wide. No lane moves far."""
    count, wide = packed.type.count, vector(integer(run * packed.type.scalar.bits), packed.type.count // run)
    masks = ([count + lane if lane % run else lane + field for lane in range(count)] for field in range(run))
    return [build.cast("bitcast", build.shuffle(packed, zero(packed.type), mask), wide) for mask in masks]


def pack(build: Builder, fields: Sequence[Value]) -> Value:
    """The reverse. It takes the low part of each wide lane."""
    run, type = len(fields), fields[0].type
    parts = [build.cast("bitcast", each, vector(integer(type.scalar.bits // run), type.count * run)) for each in fields]
    return assemble(build.shuffle, [(parts[lane % run], lane - lane % run) for lane in range(type.count * run)])


def span(build: Builder, chunks: Sequence[Value], start: int, count: int) -> Value:
    """So many lanes of `chunks` laid end to end."""
    width = chunks[0].type.count
    if count <= width:
        return build.shuffle(chunks[start // width], None, range(start % width, start % width + count))
    return concatenate(build, chunks[start // width : (start + count) // width])


def concatenate(build: Builder, parts: Sequence[Value]) -> Value:
    """Of a power of two of parts."""
    while len(parts) > 1:
        parts = [build.shuffle(low, high, range(2 * low.type.count)) for low, high in zip(parts[::2], parts[1::2])]
    return parts[0]


def _pick(build: Builder, sources: Sequence[Value], wanted: Sequence[int], run: int) -> Value:
    """The runs `wanted` of all `sources` laid end to end."""
    places = [divmod(each * run + at, len(wanted) * run) for each in wanted for at in range(run)]
    picks = [None if isinstance(sources[at], Poison) else (sources[at], lane) for at, lane in places]
    return assemble(build.shuffle, picks) if any(picks) else poison(sources[0].type)
