"""The least and greatest coordinates, and the centroid."""

import numpy as np


def build(jit):
    @jit
    def bounding_box(points):
        out = np.zeros((3, points.shape[1]))
        out[0], out[1] = np.inf, -np.inf
        for point in points:
            for k, value in enumerate(point):
                out[0, k] = min(out[0, k], value)
                out[1, k] = max(out[1, k], value)
                out[2, k] += value
        out[2] /= len(points)
        return out

    return bounding_box


def make_args(rng):
    return (rng.normal(size=(8000, 3)),)
