"""A 2x2 complex gate on each pair of amplitudes."""

import numpy as np

OVERLAP = [(0, 1)]


def build(jit):
    @jit
    def spin_rotate(state, gate):
        for i in range(state.shape[0]):
            a, b = state[i, 0], state[i, 1]
            state[i, 0] = gate[0, 0] * a + gate[0, 1] * b
            state[i, 1] = gate[1, 0] * a + gate[1, 1] * b

    return spin_rotate


def make_args(rng):
    return tuple((rng.normal(size=(n, 2)) + 1j * rng.normal(size=(n, 2))).astype(np.complex64) for n in (5000, 2))
