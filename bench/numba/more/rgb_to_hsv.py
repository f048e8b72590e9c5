"""A colour conversion that is mostly branches."""

import numpy as np

OVERLAP = [(1, 0)]


def build(jit):
    @jit
    def rgb_to_hsv(rgb, hsv):
        for i in range(rgb.shape[0]):
            r, g, b = rgb[i]
            high, low = max(r, g, b), min(r, g, b)
            span = high - low
            if span == 0:
                hue = 0.0
            elif high == r:
                hue = (g - b) / span
            elif high == g:
                hue = 2 + (b - r) / span
            else:
                hue = 4 + (r - g) / span
            hsv[i, 0] = hue / 6 + 1 if hue < 0 else hue / 6
            hsv[i, 1] = span / high if high > 0 else 0
            hsv[i, 2] = high

    return rgb_to_hsv


def make_args(rng):
    return rng.random((5000, 3), np.float32), np.zeros((5000, 3), np.float32)
