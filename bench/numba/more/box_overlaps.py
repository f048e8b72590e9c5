"""Intersection over union of two sets of boxes, in a prange loop."""

import numpy as np
from numba import prange


def build(jit):
    @jit(parallel=True)
    def box_overlaps(a, b):
        out = np.zeros((a.shape[0], b.shape[0]), a.dtype)
        for i in prange(a.shape[0]):
            area = (a[i, 2] - a[i, 0]) * (a[i, 3] - a[i, 1])
            for j in range(b.shape[0]):
                w = min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0])
                if w > 0:
                    h = min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1])
                    if h > 0:
                        out[i, j] = w * h / (area + (b[j, 2] - b[j, 0]) * (b[j, 3] - b[j, 1]) - w * h)
        return out

    return box_overlaps


def make_args(rng):
    corners = rng.random((2, 150, 2), np.float32)
    return tuple(np.concatenate([corners, corners + np.float32(0.2)], axis=2))
