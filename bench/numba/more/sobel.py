"""Gradient magnitude of an 8-bit image."""

import numpy as np

OVERLAP = [(1, 0)]
KERNEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])


def build(jit):
    @jit
    def sobel(image, out):
        for y in range(1, image.shape[0] - 1):
            for x in range(1, image.shape[1] - 1):
                gx = gy = 0
                for i in range(3):
                    for j in range(3):
                        gx += KERNEL[i, j] * image[y + i - 1, x + j - 1]
                        gy += KERNEL[j, i] * image[y + i - 1, x + j - 1]
                out[y, x] = min(255, abs(gx) + abs(gy))

    return sobel


def make_args(rng):
    return rng.integers(0, 256, (100, 200), np.uint8), np.zeros((100, 200), np.uint8)
