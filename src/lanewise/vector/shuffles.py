"""Brings lanes from any number of vectors into one.

The vectors may be IR values or the nodes of a plan: the caller says how one shuffle of them is made.
"""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from lanewise.ir.builder import Builder
from lanewise.ir.types import Type
from lanewise.ir.values import Value

SEGMENT_BITS = 128  # shuffles that stay within such a part of a register are the cheapest


class Typed(Protocol):
    @property
    def type(self) -> Type: ...


Vector = TypeVar("Vector", bound=Typed)
Pick = tuple[Vector, int] | None  # a vector and a lane of it
Shuffle = Callable[[Vector, Vector | None, Sequence[int]], Vector]


def assemble(
    shuffle: Shuffle[Vector], picks: Sequence[Pick[Vector]], shared: bool = False, far_first: bool = False
) -> Vector:
    """A tree of shuffles that puts `picks` side by side.

    `shared` prefers inner shuffles that the other columns of a transpose need too.
    `far_first` joins source i with source i + n/2 first, which suits halves that come straight from memory.
    """
    while True:
        sources = list({pick[0]: None for pick in picks if pick})
        if len(sources) <= 2:
            return _join(shuffle, picks, sources)
        half = len(sources) // 2
        pairs = zip(sources[:half], sources[half:]) if far_first else zip(sources[::2], sources[1::2])
        far_first = False
        for first, second in pairs:
            picks = _merge(shuffle, picks, first, second, _shareable(picks, first, second) if shared else None)


def resized(shuffle: Shuffle[Vector], source: Vector, count: int) -> Vector:
    """The first `count` lanes. Those that `source` lacks are poison."""
    return shuffle(source, None, [lane if lane < source.type.count else -1 for lane in range(count)])


def is_identity(mask: Sequence[int], count: int) -> bool:
    """Whether a first operand of `count` lanes may stand for the shuffle."""
    return len(mask) == count and not [lane for index, lane in enumerate(mask) if lane != index and lane != -1]


def halves(build: Builder, source: Value) -> tuple[Value, Value]:
    half = source.type.count // 2
    return build.shuffle(source, None, range(half)), build.shuffle(source, None, range(half, 2 * half))


def zip_mask(width: int, chunk: int, high: bool, run: int = 1) -> list[int]:
    """Runs of lanes from two vectors in turn, out of the low or the high half of each `chunk` lanes.

    >>> zip_mask(8, 4, high=True)
    [2, 10, 3, 11, 6, 14, 7, 15]
    """
    starts = (base + chunk // 2 * high + at for base in range(0, width, chunk) for at in range(0, chunk // 2, run))
    return [source + start + lane for start in starts for source in (0, width) for lane in range(run)]


def _join(shuffle: Shuffle[Vector], picks: Sequence[Pick[Vector]], sources: list[Vector]) -> Vector:
    """One shuffle of at most two `sources`; picks from other vectors become poison."""
    width = max(sources[0].type.count, sources[-1].type.count)
    if len(sources) == 2 and width > len(picks):
        # Lanes in the low part of a wide source need no wide shuffle.
        highest = max([pick[1] for pick in picks if pick and pick[0] in sources])
        width = min(width, max(len(picks), 1 << highest.bit_length()))
    first, *second = [each if each.type.count == width else resized(shuffle, each, width) for each in sources]
    starts = dict(zip(sources, (0, width)))
    mask = [starts[pick[0]] + pick[1] if pick and pick[0] in starts else -1 for pick in picks]
    return shuffle(first, second[0] if second else None, mask)


def _merge(
    shuffle: Shuffle[Vector], picks: Sequence[Pick[Vector]], first: Vector, second: Vector, mask: list[int] | None
) -> list[Pick[Vector]]:
    """Replace the picks from two sources by picks from one shuffle of them: by `mask`, or into their final places."""
    if mask is None:
        merged = _join(shuffle, picks, [first, second])
        return [(merged, index) if pick and pick[0] in (first, second) else pick for index, pick in enumerate(picks)]
    merged, width = shuffle(first, second, mask), first.type.count
    moved = {((first, second)[lane // width], lane % width): (merged, index) for index, lane in enumerate(mask)}
    return [moved.get(pick, pick) if pick else None for pick in picks]


def _shareable(picks: Sequence[Pick[Vector]], first: Vector, second: Vector) -> list[int] | None:
    """A concatenation, an interleave or a de-interleave that keeps the lanes wanted here."""
    width = first.type.count
    if first.type is not second.type:
        return None
    if 2 * width <= len(picks):
        return list(range(2 * width))
    wanted = sorted({pick[1] for pick in picks if pick and pick[0] in (first, second)})
    run = len(wanted)
    if run & run - 1 == 0 and wanted[0] % run == 0 and wanted[-1] - wanted[0] == run - 1 and 2 * run <= width:
        chunk = min(width, max(2 * run, SEGMENT_BITS // first.type.scalar.bits))
        return zip_mask(width, chunk, wanted[0] % chunk >= chunk // 2, run)
    if len({lane % 2 for lane in wanted}) == 1:
        return list(range(wanted[0] % 2, 2 * width, 2))
    return None
