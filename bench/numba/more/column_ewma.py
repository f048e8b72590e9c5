"""Exponential averages down each column, skipping NaN."""

import numpy as np

OVERLAP = [(2, 0)]


def build(jit):
    @jit
    def column_ewma(table, alpha, out):
        for column in range(table.shape[1]):
            mean = 0.0
            for row in range(table.shape[0]):
                if not np.isnan(table[row, column]):
                    mean += alpha * (table[row, column] - mean)
                out[row, column] = mean

    return column_ewma


def make_args(rng):
    return np.where(rng.random((400, 40)) < 0.05, np.nan, rng.normal(size=(400, 40))), 0.1, np.zeros((400, 40))
