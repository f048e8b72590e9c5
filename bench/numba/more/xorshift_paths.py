"""Random walks, each with a generator of its own."""

import numpy as np


def build(jit):
    @jit
    def xorshift_paths(seeds, steps, ends):
        for p in range(seeds.size):
            state, x = seeds[p], 0.0
            for _ in range(steps):
                state ^= state << np.uint64(13)
                state ^= state >> np.uint64(7)
                state ^= state << np.uint64(17)
                x = max(0.0, x + (state >> np.uint64(11)) * 2.0**-53 - 0.5)
            seeds[p], ends[p] = state, x

    return xorshift_paths


def make_args(rng):
    return rng.integers(1, 2**63, 200, np.uint64), 100, np.zeros(200)
