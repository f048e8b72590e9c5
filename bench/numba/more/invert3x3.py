"""Batched inverses by cofactors, under an explicit signature with any strides."""

import numpy as np

OVERLAP = [(1, 0)]


def build(jit):
    @jit("void(float64[:, :, :], float64[:, :, :])")
    def invert3x3(a, out):
        for n in range(a.shape[0]):
            m = a[n]
            for i in range(3):
                for j in range(3):
                    p, q, r, s = (i + 1) % 3, (i + 2) % 3, (j + 1) % 3, (j + 2) % 3
                    out[n, j, i] = m[p, r] * m[q, s] - m[p, s] * m[q, r]
            det = m[0, 0] * out[n, 0, 0] + m[0, 1] * out[n, 1, 0] + m[0, 2] * out[n, 2, 0]
            for i in range(3):
                for j in range(3):
                    out[n, i, j] /= det

    return invert3x3


def make_args(rng):
    return rng.normal(size=(1500, 3, 3)), np.zeros((1500, 3, 3))
