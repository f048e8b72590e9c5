"""Breaks a shuffle into shuffles of single registers, and names the class of each.

Back ends lower the masks of one class to much the same instructions, so the tables hold one price for each class.
Nothing here knows an instruction set.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

Mask = tuple[int, ...]
SEGMENT = 128  # bits; most shuffle instructions work within segments of this size


class RegisterShuffle(NamedTuple):
    """A shuffle of one or two registers of `lanes` lanes each, into one register."""

    element_bits: int
    lanes: int
    mask: Mask

    @property
    def classes(self) -> tuple[str, ...]:
        """Its class, and then ever broader ones that hold it. None if it needs no instruction.

        >>> RegisterShuffle(32, 8, (0, 8, 1, 9, 4, 12, 5, 13)).classes[0]
        '256>256 e32 two within zip'
        >>> RegisterShuffle(32, 8, (4, 5, 6, 7)).classes[0]
        '256>128 e128 one across splat'
        """
        bits, count, mask = self._widened()
        if max(mask) < count and _follows(mask, lambda at: at):
            return ()
        sources = "two" if max(mask) >= count else "one"
        shape = f"{bits * count}>{bits * len(mask)} e{bits} {sources}"
        reach, pattern = _reach_and_pattern(mask, count, max(SEGMENT // bits, 1))
        return f"{shape} {reach} {pattern}", f"{shape} {reach}", shape

    def _widened(self) -> "RegisterShuffle":
        """The same bytes moved as the widest elements that stay whole."""
        bits, count, mask = self
        while count > 1 and len(mask) > 1 and bits < 2 * SEGMENT:
            pairs = list(zip(mask[::2], mask[1::2]))
            if any(low >= 0 and (low % 2 or high not in (-1, low + 1)) for low, high in pairs):
                break
            if any(high >= 0 and high % 2 == 0 for _, high in pairs):
                break
            bits, count, mask = 2 * bits, count // 2, tuple(max(pair) // 2 for pair in pairs)
        return RegisterShuffle(bits, count, mask)


def picks_from_several_parts(count: int, mask: Mask) -> bool:
    """Whether its result is shorter than an operand, and not from one aligned part of each that is as long.

    The back end then takes out each lane, and finds the shuffle again for every type but that of masks.

    >>> [picks_from_several_parts(8, each) for each in [(7, 6, 5, 4), (0, 8, 1, 9), (0, 2, 4, 6)]]
    [False, False, True]
    """
    parts = {(lane // count, lane % count // len(mask)) for lane in mask if lane >= 0}
    return len(parts) > len({operand for operand, _ in parts})


def split(element_bits: int, count: int, mask: Mask, narrowest: int, widest: int) -> list[list[RegisterShuffle]]:
    """For each register of the result, the chain of shuffles that fills it. Registers that repeat come once."""
    per, least = widest // element_bits, max(narrowest // element_bits, 1)
    chains: dict[tuple[tuple[tuple[bool, int], int] | None, ...], list[RegisterShuffle]] = {}
    for start in range(0, len(mask), per):
        origins = tuple(
            ((lane >= count, lane % count // per), lane % count % per) if lane >= 0 else None
            for lane in mask[start : start + per]
        )
        if any(origins) and origins not in chains:
            chains[origins] = list(_chain(element_bits, origins, least, min(count, per)))
    return list(chains.values())


def _chain(bits: int, origins: Sequence[tuple[object, int] | None], least: int, held: int) -> Iterator[RegisterShuffle]:
    """Take two source registers at a time, and blend what they give into the lanes that are already there."""
    registers = list(dict.fromkeys(origin[0] for origin in origins if origin))
    filled: set[int] = set()
    for start in range(0, len(registers), 2):
        pair = registers[start : start + 2]
        lanes = {at: (pair.index(each[0]), each[1]) for at, each in enumerate(origins) if each and each[0] in pair}
        kept = {at: (0, at) for at in filled}
        if filled and len(pair) == 1:
            yield _fitted(bits, kept | {at: (1, lane) for at, (_, lane) in lanes.items()}, least, held)
        else:
            yield _fitted(bits, lanes, least, held)
            if filled:
                yield _fitted(bits, kept | {at: (1, at) for at in lanes}, least, held)
        filled.update(lanes)


def _fitted(bits: int, lanes: dict[int, tuple[int, int]], least: int, held: int) -> RegisterShuffle:
    """In the narrowest registers that hold the lanes, since the low part of a register is free.

    A source of `held` lanes is not made narrower than the result, which would call for widening it again.
    """
    length = max(least, 1 << max(lanes).bit_length())
    highest = max(min(length, held) - 1, *(lane for _, lane in lanes.values()))
    count = max(least, 1 << highest.bit_length())
    first = lanes[min(lanes)][0]
    mask = tuple(lanes[at][1] + count * (lanes[at][0] != first) if at in lanes else -1 for at in range(length))
    return RegisterShuffle(bits, count, mask)


def _reach_and_pattern(mask: Mask, count: int, per: int) -> tuple[str, str]:
    """Whether lanes cross segments of `per` lanes, and how they move."""
    if max(count, len(mask)) <= per:
        return "within", _pattern(mask, count)
    moves = [(at, lane) for at, lane in enumerate(mask) if lane >= 0]
    whole = _pattern(mask, count)
    if any(at // per != lane % count // per for at, lane in moves):
        feeds = {(at // per, lane // per) for at, lane in moves}
        is_simple = len(feeds) == len({at // per for at, _ in moves})
        return "across", whole + ("-by-segment" if is_simple and whole.startswith("mix") else "")
    local = {(at % per, lane % per + per * (lane >= count)) for at, lane in moves}
    repeated = dict(local)
    if whole == "blend" or len(repeated) < len(local):
        return "within", "blend" if whole == "blend" else "uneven"
    return "within", _pattern(tuple(repeated.get(at, -1) for at in range(per)), per)


def _pattern(mask: Mask, count: int) -> str:
    lanes = {lane for lane in mask if lane >= 0}
    if len(lanes) == 1:
        return "broadcast" if lanes == {0} else "splat"
    two = max(lanes) >= count
    moved = sum(lane >= 0 and lane % count != at for at, lane in enumerate(mask))
    if not moved:
        return "low-blend" if mask[0] == 0 and all(lane < 0 or lane >= count for lane in mask[1:]) else "blend"
    swapped = tuple((lane + count) % (2 * count) if lane >= 0 else -1 for lane in mask)
    orders = (mask, swapped) if two else (mask,)
    first = next(at for at, lane in enumerate(mask) if lane >= 0)
    starts = {order[first] for order in orders}
    for name, source in _patterns(count, len(mask), 2 * count if two else count):
        if source(first) in starts and any(_follows(order, source) for order in orders):
            return name
    if any(sum(lane not in (-1, at) for at, lane in enumerate(order)) == 1 for order in orders):
        return "insert"
    half = len(mask) // 2
    if two and all(len({lane >= count for lane in part if lane >= 0}) == 1 for part in (mask[:half], mask[half:])):
        return "halves"
    return f"mix{min(1 << (len(lanes) - 1).bit_length(), 16)}"


@cache
def _patterns(count: int, length: int, total: int) -> list[tuple[str, Callable[[int], int]]]:
    """Named patterns, each as the source of a result's lane. `total` counts the lanes of the sources."""

    def stepping(start: int, step: int, odd: int | None = None) -> Callable[[int], int]:
        if odd is None:
            return lambda at: (start + at * step) % total
        return lambda at: (start + at // 2 * step + at % 2 * odd) % total

    def reversing(group: int) -> Callable[[int], int]:
        return lambda at: at ^ (group - 1)

    return [
        *(("zip", stepping(start, 1, count)) for start in (0, count // 2)),
        *(("transpose", stepping(start, 2, count)) for start in (0, 1)),
        *((name, stepping(start, 2)) for start, name in enumerate(("evens", "odds"))),
        *(("rotate", stepping(start, 1)) for start in range(1, count)),
        *(("swap", reversing(group)) for group in (2, 4, 8) if group < length),
        ("reverse", reversing(length)),
        *(("stride", stepping(start, step)) for step in (4, 8) for start in range(step) if step < total),
        *[("repeat", stepping(0, 1))] * (length > count),
    ]


def _follows(mask: Mask, source: Callable[[int], int]) -> bool:
    return all(lane < 0 or lane == source(at) for at, lane in enumerate(mask))
