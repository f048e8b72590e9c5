"""Euclidean distances between all pairs of points."""

import numpy as np


def build(jit):
    @jit
    def pairwise(X):
        n, d = X.shape
        D = np.empty((n, n))
        for i in range(n):
            for j in range(n):
                total = 0.0
                for k in range(d):
                    diff = X[i, k] - X[j, k]
                    total += diff * diff
                D[i, j] = np.sqrt(total)
        return D

    return pairwise


def make_args(rng):
    return (rng.normal(size=(120, 5)),)
