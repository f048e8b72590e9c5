"""Draws what a program is called with. The checked run then drops an input, or finds how much memory it needs."""

from __future__ import annotations

import math
import struct
from functools import cache
from random import Random
from typing import NamedTuple

from lanewise.fuzz.source.model import F32, F64, Array, Program, Type

ROOM = 1 << 17  # bytes in a buffer, with the arrays starting near its middle
# Numba: the rows from one to the next, and whether a row has a gap after it.
LAYOUTS = {"dense": (1, 0), "padded": (1, 1), "every-other": (2, 0), "backwards": (-1, 0)}
_COUNTS = (0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 31, 32, 33, 47, 63, 64, 65, 100, 127, 129, 1100)
_FLAVOURS = ("small", "small", "positive", "sparse", "sparse", "any", "any", "extreme")
_PERIOD = 1021  # elements


class Filling(NamedTuple):
    type: Type
    flavour: str
    start: int

    def data(self) -> bytes:
        start = self.start * self.type.size
        return _elements(self.type, self.flavour)[start : start + ROOM]


class Input(NamedTuple):
    scalars: tuple[int, ...]  # in the order of `SCALARS`
    buffers: tuple[Filling, ...]
    places: dict[str, tuple[int, int]]  # each array's buffer, and the byte at which it starts
    at_end: bool  # the page's edge comes after the last byte, and not before the first


def draw_inputs(program: Program, count: int, is_numba: bool) -> list[Input]:
    """The first is an ordinary one, since Numba's guard takes its shapes from the first call."""
    random = Random(program.name)
    return [_draw(random, program, is_numba, is_ordinary=not number) for number in range(count)]


def _draw(random: Random, program: Program, is_numba: bool, is_ordinary: bool) -> Input:
    least = 0 if program.index_type.kind == "u" else -1000
    scalars = (
        random.choice(_COUNTS[-10:] if is_ordinary or random.random() < 0.4 else _COUNTS),
        program.width + (0 if is_ordinary else random.choice((0, 0, 0, 0, 0, 1, 2))),
        max(least, random.choice((1, 1, 1, 2, 3, 0, -1, -2))),
        max(least, random.choice((0, 1, 2, 3, 5, 8, 16, -1, -4))),
        random.choice((0, 1, 2, 3, 3, 4, 5, 9, 20)),
    )
    overlaps = 0 if is_ordinary else random.choice((0, 0, 0.5, 1))
    flavour = random.choice(_FLAVOURS)
    buffers: list[Filling] = []
    places: dict[str, tuple[int, int]] = {}
    for at, array in enumerate(arrays := program.parameters):
        hosts = [each for each in arrays[:at] if _may_overlap(each, array, is_numba)]
        if hosts and random.random() < overlaps:
            buffer, start = places[random.choice(hosts).name]
            near, far = random.randint(-4, 4), random.randint(-70, 70)
            distance = random.choice((0, 0, near, near, far, far, scalars[0] + near, near - scalars[0]))
            places[array.name] = buffer, (start // array.type.size + distance) * array.type.size
        else:
            own = flavour if random.random() < 0.6 else random.choice(_FLAVOURS)
            places[array.name] = len(buffers), ROOM // 2
            buffers.append(Filling(array.type, own, random.randrange(_PERIOD)))
    return Input(scalars, tuple(buffers), places, random.random() < 0.75)


def _may_overlap(one: Array, other: Array, is_numba: bool) -> bool:
    """Numba's checked run does not follow NaNs, whose payloads may differ, into integers."""
    shows_payloads = is_numba and one.type != other.type and (one.type.is_float or other.type.is_float)
    return not (one.apart or other.apart or shows_payloads)


@cache
def _elements(type: Type, flavour: str) -> bytes:
    random = Random(type.name + flavour)
    values = [_element(random, type, flavour) for _ in range(_PERIOD)]
    if type.is_float:
        period = struct.pack(f"<{_PERIOD}{ {F32: 'f', F64: 'd'}[type] }", *values)
    else:
        period = b"".join((int(each) % (1 << type.bits)).to_bytes(type.size, "little") for each in values)
    return period * (ROOM // len(period) + 2)


def _element(random: Random, type: Type, flavour: str) -> float:
    if flavour == "small":
        return random.randint(-3 * (type.kind != "u"), 8)
    if flavour == "positive":
        return random.uniform(1, 100)
    if flavour == "sparse":  # long runs before a value that ends a search
        return random.choice((0, 0, -1, 1, 2)) if random.random() < 0.04 else random.uniform(3, 9)
    if flavour == "extreme" and random.random() < 0.4:
        if type.is_float:
            return random.choice((0.0, -0.0, math.inf, -math.inf, math.nan, 1e-42, 3e38, -3e9, 5e9, 2e19))
        return random.choice((0, 1, -1, 1 << type.bits - 1, (1 << type.bits - 1) - 1))
    return random.uniform(-400, 400) if type.is_float else random.getrandbits(type.bits)
