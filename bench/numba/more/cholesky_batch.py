"""Cholesky factors of small matrices of any size (6 here)."""

import math

import numpy as np

OVERLAP = [(1, 0)]


def build(jit):
    @jit
    def cholesky_batch(A, L):
        n = A.shape[1]
        for b in range(A.shape[0]):
            for i in range(n):
                for j in range(i + 1):
                    s = A[b, i, j]
                    for k in range(j):
                        s -= L[b, i, k] * L[b, j, k]
                    L[b, i, j] = math.sqrt(s) if i == j else s / L[b, j, j]

    return cholesky_batch


def make_args(rng):
    m = rng.normal(size=(400, 6, 6))
    return m @ m.transpose(0, 2, 1) + np.eye(6), np.zeros((400, 6, 6))
