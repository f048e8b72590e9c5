"""Control: a sparse matrix times a vector, bound by its scattered loads."""

import numpy as np

OVERLAP = [(4, 3)]


def build(jit):
    @jit
    def csr_matvec(starts, columns, values, x, y):
        for row in range(y.size):
            total = 0.0
            for at in range(starts[row], starts[row + 1]):
                total += values[at] * x[columns[at]]
            y[row] = total

    return csr_matvec


def make_args(rng):
    starts = np.concatenate([[0], rng.integers(2, 14, 2000).cumsum()]).astype(np.int32)
    return starts, rng.integers(0, 2000, starts[-1], np.int32), rng.random(starts[-1]), rng.random(2000), np.zeros(2000)
