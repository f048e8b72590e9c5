"""A 2D convolution with a filter of any size (5x5 here)."""

import numpy as np


def build(jit):
    @jit
    def convolve2d(image, weights):
        rows, cols = weights.shape
        out = np.zeros((image.shape[0] - rows + 1, image.shape[1] - cols + 1), image.dtype)
        for y in range(out.shape[0]):
            for x in range(out.shape[1]):
                for i in range(rows):
                    for j in range(cols):
                        out[y, x] += image[y + i, x + j] * weights[i, j]
        return out

    return convolve2d


def make_args(rng):
    return rng.random((60, 90), np.float32), rng.random((5, 5), np.float32)
