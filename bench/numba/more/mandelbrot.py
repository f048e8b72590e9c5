"""Escape times on a grid, with complex numbers."""

import numpy as np


def build(jit):
    @jit
    def escape(c, limit):
        z = 0j
        for n in range(limit):
            z = z * z + c
            if z.real * z.real + z.imag * z.imag >= 4:
                return n
        return limit

    @jit
    def mandelbrot(image, limit):
        height, width = image.shape
        for y in range(height):
            for x in range(width):
                image[y, x] = escape(complex(-2 + 3 * x / width, -1 + 2 * y / height), limit)

    return mandelbrot


def make_args(rng):
    return np.zeros((48, 64), np.uint8), 40
