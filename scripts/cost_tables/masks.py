"""Samples of shuffle masks: those that real code has, and random ones for the rest."""

from collections.abc import Iterator
from random import Random

from lanewise.cost.targets.families import Family
from lanewise.cost.targets.shuffles import Mask, RegisterShuffle, split
from lanewise.ir.types import DOUBLE, FLOAT, I8, I16, Type, vector

from .backend import Probe
from .probes import function

ELEMENT_OF_BITS = {8: I8, 16: I16, 32: FLOAT, 64: DOUBLE}
SAMPLES_OF_A_CLASS = 5


def random_mask(random: Random, count: int, length: int) -> Mask:
    """A mask of `length` lanes, from one or two sources of `count`."""
    group = random.choice([size for size in (1, 1, 1, 2, 4, 8, 16, 32) if count % size == 0 == length % size])
    if group > 1:
        wide = random_mask(random, count // group, length // group)
        return tuple(lane * group + at if lane >= 0 else -1 for lane in wide for at in range(group))
    if count == length and count % 4 == 0 and random.random() < 0.4:
        per = random.choice([size for size in (2, 4, 8, 16) if size < count and count % size == 0])
        local, is_even = random_mask(random, per, per), random.random() < 0.8
        return tuple(
            start + lane % per + count * (lane >= per) if lane >= 0 else -1
            for start in range(0, count, per)
            for lane in (local if is_even else random_mask(random, per, per))
        )
    total, pick = count * random.choice((1, 2)), random.randrange
    start, step, bit = random.choice((0, 0, 1, count // 2, pick(count))), pick(2, 5), 1 << pick(length.bit_length())
    spot, half = pick(length), max(length // 2, 1)
    source = random.choice(
        (
            lambda at: start,
            lambda at: at + start,
            lambda at: at * step + start % step,
            lambda at: at // step + start,
            lambda at: at % bit + start,
            lambda at: at ^ (bit - 1),
            lambda at: at ^ bit,
            lambda at: at + count * pick(2),
            lambda at: at + count * bool(at & bit),
            lambda at: at + count * bool(at),
            lambda at: at // 2 + start + at % 2 * count,
            lambda at: at // 2 * 2 + start % 2 + at % 2 * count,
            lambda at: at // step + at % step * max(total // step, 1),
            lambda at: pick(total) if at == spot else at,
            lambda at: pick(count) + count * (at >= half),
            lambda at: pick(total),
        )
    )
    defined = length if random.random() < 0.75 else random.choice((half, pick(length) + 1, min(2, length)))
    return tuple(source(at) % total if at < defined else -1 for at in range(length))


def shuffling(element: Type, count: int, mask: Mask) -> Probe:
    source, lanes = vector(element, count), ", ".join(f"i32 {lane if lane >= 0 else 'poison'}" for lane in mask)
    line = f"shufflevector {source} %a, {source} %b, <{len(mask)} x i32> <{lanes}>"
    return function(vector(element, len(mask)), [source] * 2, line)


def register_shuffles(machine: Family) -> Iterator[RegisterShuffle]:
    """A few shuffles of each class that sampling finds."""
    narrowest = 64 if machine.core.architecture == "aarch64" else 128
    widths = [bits for bits in (64, 128, 256, 512) if narrowest <= bits <= machine.core.register_bits]
    random, found = Random(0), dict[str, dict[RegisterShuffle, None]]()
    for bits in ELEMENT_OF_BITS:
        for source, result in ((source, result) for source in widths for result in widths):
            for _ in range(4000 if source == result else 1000):
                mask = random_mask(random, source // bits, result // bits)
                for [shuffle] in split(bits, source // bits, mask, narrowest, machine.core.register_bits):
                    for name in shuffle.classes[:1]:
                        found.setdefault(name, {})[shuffle] = None
    for shuffles in found.values():
        # Words and wider go first, as the same mask on bytes lowers to the same code.
        widest = max(shuffle.element_bits for shuffle in shuffles)
        yield from [shuffle for shuffle in shuffles if shuffle.element_bits == widest][:SAMPLES_OF_A_CLASS]
