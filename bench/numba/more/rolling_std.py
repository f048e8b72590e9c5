"""A moving standard deviation, by slices."""

import numpy as np


def build(jit):
    @jit
    def rolling_std(x, window):
        out = np.full(x.size, np.nan)
        for i in range(window - 1, x.size):
            out[i] = x[i - window + 1 : i + 1].std()
        return out

    return rolling_std


def make_args(rng):
    return rng.normal(size=2000), 20
