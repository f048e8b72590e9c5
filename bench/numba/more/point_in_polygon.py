"""Ray casting for many points."""

import numpy as np


def build(jit):
    @jit
    def inside(x, y, polygon):
        odd = False
        j = len(polygon) - 1
        for i in range(len(polygon)):
            xi, yi, xj, yj = polygon[i, 0], polygon[i, 1], polygon[j, 0], polygon[j, 1]
            if (yi > y) != (yj > y) and x < (xj - xi) * (y - yi) / (yj - yi) + xi:
                odd = not odd
            j = i
        return odd

    @jit
    def point_in_polygon(points, polygon):
        found = np.empty(len(points), np.bool_)
        for p in range(len(points)):
            found[p] = inside(points[p, 0], points[p, 1], polygon)
        return found

    return point_in_polygon


def make_args(rng):
    angles = np.linspace(0, 6.2, 40)
    return rng.uniform(-1, 1, (1000, 2)), np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(
        0.5, 1, (40, 1)
    )
