"""Control: dynamic programming, in which each cell needs the one before."""

import numpy as np


def build(jit):
    @jit
    def edit_distance(a, b):
        table = np.empty((a.size + 1, b.size + 1), np.int32)
        table[0] = np.arange(b.size + 1)
        for i in range(1, a.size + 1):
            table[i, 0] = i
            for j in range(1, b.size + 1):
                table[i, j] = min(
                    table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + (a[i - 1] != b[j - 1])
                )
        return table[-1, -1]

    return edit_distance


def make_args(rng):
    return rng.integers(0, 4, 150, np.uint8), rng.integers(0, 4, 170, np.uint8)
