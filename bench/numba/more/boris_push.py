"""Charged particles in uniform fields, with slices and small temporaries."""

import numpy as np

OVERLAP = [(0, 1)]


def build(jit):
    @jit
    def cross(a, b):
        return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])

    @jit
    def boris_push(x, v, E, B, dt):
        t = 0.5 * dt * B
        s = 2 * t / (1 + (t * t).sum())
        for p in range(x.shape[0]):
            minus = v[p] + 0.5 * dt * E
            plus = minus + cross(minus + cross(minus, t), s)
            v[p, :] = plus + 0.5 * dt * E
            x[p] += dt * v[p]

    return boris_push


def make_args(rng):
    return *rng.normal(size=(2, 600, 3)), *rng.normal(size=(2, 3)), 0.01
