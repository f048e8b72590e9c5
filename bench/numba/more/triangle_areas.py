"""Mesh areas, written with array expressions on rows."""

import numpy as np


def build(jit):
    @jit
    def triangle_areas(vertices, faces):
        areas = np.empty(len(faces))
        for f in range(len(faces)):
            u = vertices[faces[f, 1]] - vertices[faces[f, 0]]
            v = vertices[faces[f, 2]] - vertices[faces[f, 0]]
            areas[f] = 0.5 * np.sqrt(np.sum(np.cross(u, v) ** 2))
        return areas

    return triangle_areas


def make_args(rng):
    return rng.normal(size=(500, 3)), rng.integers(0, 500, (1000, 3))
