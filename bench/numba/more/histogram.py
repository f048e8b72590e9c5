"""Control: counts in equal bins."""

import numpy as np


def build(jit):
    @jit
    def histogram(values, low, high, counts):
        for value in values:
            at = int((value - low) / (high - low) * counts.size)
            if 0 <= at < counts.size:
                counts[at] += 1

    return histogram


def make_args(rng):
    return rng.normal(size=20000), -3.0, 3.0, np.zeros(64, np.int64)
