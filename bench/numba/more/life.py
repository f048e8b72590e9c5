"""A step of Conway's game on a torus."""

import numpy as np

OVERLAP = [(1, 0)]


def build(jit):
    @jit
    def life(grid, out):
        n, m = grid.shape
        for i in range(n):
            for j in range(m):
                count = 0
                for di in (-1, 0, 1):
                    for dj in (-1, 0, 1):
                        count += grid[(i + di) % n, (j + dj) % m]
                out[i, j] = count == 3 or (count == 4 and grid[i, j] == 1)

    return life


def make_args(rng):
    return rng.integers(0, 2, (50, 60), np.uint8), np.zeros((50, 60), np.uint8)
