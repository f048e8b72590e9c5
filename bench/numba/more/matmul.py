"""The textbook product of two matrices."""

import numpy as np


def build(jit):
    @jit
    def matmul(a, b, c):
        for i in range(a.shape[0]):
            for j in range(b.shape[1]):
                c[i, j] = 0
                for k in range(a.shape[1]):
                    c[i, j] += a[i, k] * b[k, j]

    return matmul


def make_args(rng):
    return rng.random((50, 40)), rng.random((40, 60)), np.zeros((50, 60))
