"""Every value of a random 8-bit expression lies in its range and has its known zero bits."""

import random

from lanewise.analysis.ranges import Ranges
from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.types import I8
from lanewise.ir.values import Argument, const_int


def signed(value):
    return (value + 128) % 256 - 128


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# On signed operands. None is poison or undefined.
MEANINGS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "shl": lambda a, b: a << b if 0 <= b < 8 else None,
    "lshr": lambda a, b: a % 256 >> b if 0 <= b < 8 else None,
    "ashr": lambda a, b: a >> b if 0 <= b < 8 else None,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "udiv": lambda a, b: a % 256 // (b % 256) if b else None,
    "urem": lambda a, b: a % 256 % (b % 256) if b else None,
    "sdiv": lambda a, b: quotient(a, b) if b and (a, b) != (-128, -1) else None,
    "srem": lambda a, b: a - b * quotient(a, b) if b and (a, b) != (-128, -1) else None,
    "smin": min,
    "smax": max,
    "umin": lambda a, b: min(a % 256, b % 256),
    "umax": lambda a, b: max(a % 256, b % 256),
}


def test_ranges_hold():
    rng, narrowed = random.Random(1), 0
    for _ in range(300):
        inputs = list(range(-128, 128))
        samples = {Argument(I8, "x"): inputs, Argument(I8, "y"): rng.sample(inputs, 256)}
        for number in rng.randrange(8), rng.randrange(-128, 128), rng.choice([-128, -1, 15, 127]):
            samples[const_int(I8, number)] = [number] * 256
        ranges = Ranges(Module(""))
        for _ in range(8):
            op, operands = rng.choice(list(MEANINGS)), rng.choices(list(samples), k=2)
            no_wrap = op in ("add", "sub", "mul", "shl") and rng.random() < 0.5
            it = Instruction(op, I8, operands, frozenset(["nsw"] * no_wrap))
            exact = [None if None in pair else MEANINGS[op](*pair) for pair in zip(*map(samples.get, operands))]
            samples[it] = [None if x is None or (no_wrap and x != signed(x)) else signed(x) for x in exact]
            known = ranges.of(it)
            assert all(known.low <= x <= known.high and not x & known.zeros for x in samples[it] if x is not None)
            narrowed += known.signed_bits < 8
    assert narrowed > 600
