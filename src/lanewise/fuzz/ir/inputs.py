"""The inputs of a generated program: what its pointers point to, how they overlap, and its two integers."""

import math
import mmap
import struct
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import NamedTuple

from lanewise.ir.types import FLOAT, FloatType, Type

PAGE = mmap.PAGESIZE
POINTERS = 4
_ORIGIN = 512  # where a pointer starts in its page, which leaves room for negative indices
_POOL_BYTES = 4 * PAGE
_SPECIAL_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 1e30, -1e30, 1e-40, math.inf, -math.inf, math.nan)


class Parameter(NamedTuple):
    """What a program declares of one pointer."""

    element: Type
    noalias: bool
    align: int
    dereferenceable: int


class Buffer(NamedTuple):
    """A page between two guard pages. The program may touch the bytes from `start` up to `end`."""

    element: Type
    page: bytes
    start: int = 0
    end: int = PAGE


class Case(NamedTuple):
    buffers: tuple[Buffer, ...]
    pointers: tuple[tuple[int, int], ...]  # (buffer, offset)
    integers: tuple[int, int]  # a trip count, and any number


def draw_case(random: Random, parameters: Sequence[Parameter], overlap: bool, exact: bool, typed: bool) -> Case:
    """`exact` keeps floats to small whole numbers. With `typed`, only pointers to the same type overlap."""
    buffers: list[Buffer] = []
    pointers: list[tuple[int, int]] = []
    style = random.choice(("small", "small", "any", "any", "extreme"))
    for parameter in parameters:
        element = parameter.element
        partners = [
            buffer
            for other, (buffer, _) in zip(parameters, pointers)
            if not (other.noalias or parameter.noalias) and _may_share(other.element, element, typed)
        ]
        if overlap and partners and random.random() < 0.8:
            distance = random.choice((0, 1, 1, 2, 3, 4, 7, 8, 15, 16, 17, 31)) * random.choice((1, -1))
            offset = _ORIGIN + distance * element.bits // 8
            pointers.append((random.choice(partners), offset - offset % parameter.align))
        else:
            pool = _pool(element, "whole" if exact and isinstance(element, FloatType) else style)
            start = random.randrange(0, _POOL_BYTES - PAGE, 8)
            pointers.append((len(buffers), _ORIGIN))
            buffers.append(Buffer(element, pool[start : start + PAGE]))
    trips = random.choice((0, 1, 2, 3, 4, 5, 7, 8, 9, 17))
    number = random.choice((random.getrandbits(64), random.randrange(8), -random.randrange(1, 300) % (1 << 64)))
    return Case(tuple(buffers), tuple(pointers), (trips, number))


def against_guards(case: Case, parameters: Sequence[Parameter], reached: Sequence[Sequence[int]], high: bool) -> Case:
    """`case` with each buffer cut down to the bytes that are `reached`, and moved to the end or start of its page."""
    buffers, shifts = [], []
    for index, buffer in enumerate(case.buffers):
        own = [(each, offset) for each, (home, offset) in zip(parameters, case.pointers) if home == index]
        start = min(reached[index][0], *(offset for _, offset in own))
        end = max(reached[index][1], *(offset + each.dereferenceable for each, offset in own))
        align = max(each.align for each, _ in own)
        shift = (PAGE - end) // align * align if high else -(start // align * align)
        cut = -shift % PAGE
        buffers.append(Buffer(buffer.element, buffer.page[cut:] + buffer.page[:cut], start + shift, end + shift))
        shifts.append(shift)
    pointers = tuple((buffer, offset + shifts[buffer]) for buffer, offset in case.pointers)
    return Case(tuple(buffers), pointers, case.integers)


def _may_share(first: Type, second: Type, typed: bool) -> bool:
    """Floats are never read as integers, since the payload of a NaN may vary."""
    return first is second or not (typed or isinstance(first, FloatType) or isinstance(second, FloatType))


@cache
def _pool(element: Type, style: str) -> bytes:
    """Contents are slices of a few fixed pools, which is far quicker than drawing each number."""
    random, count = Random(f"{element} {style}"), _POOL_BYTES * 8 // element.bits
    if isinstance(element, FloatType):
        floats = [_draw_float(random, style) for _ in range(count)]
        return struct.pack(f"<{count}{'f' if element is FLOAT else 'd'}", *floats)
    return b"".join(_draw_int(random, style, element.bits).to_bytes(element.bits // 8, "little") for _ in range(count))


def _draw_float(random: Random, style: str) -> float:
    if style == "whole":
        return float(random.randint(-3, 3))
    if style == "extreme" and random.random() < 0.3:
        return random.choice(_SPECIAL_FLOATS)
    return random.uniform(-8, 8) * (10 ** random.randint(-4, 4) if style == "any" else 1)


def _draw_int(random: Random, style: str, bits: int) -> int:
    if style == "small":
        return random.randrange(12)
    if style == "extreme" and random.random() < 0.6:
        edge = random.choice((0, 1 << bits - 1, 1 << bits // 2, 1 << bits // 2 - 1))
        return (edge + random.randint(-1, 1)) % (1 << bits)
    return random.getrandbits(bits)
