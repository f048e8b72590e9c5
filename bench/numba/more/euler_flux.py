"""Rusanov fluxes of the 1D Euler equations, with the fields as rows."""

import math

import numpy as np

OVERLAP = [(1, 0)]


def build(jit):
    @jit
    def physical(rho, momentum, energy):
        u = momentum / rho
        p = 0.4 * (energy - 0.5 * momentum * u)
        return (momentum, momentum * u + p, (energy + p) * u), abs(u) + math.sqrt(1.4 * p / rho)

    @jit
    def euler_flux(U, F):
        for i in range(U.shape[1] - 1):
            left, a = physical(U[0, i], U[1, i], U[2, i])
            right, b = physical(U[0, i + 1], U[1, i + 1], U[2, i + 1])
            for k in range(3):
                F[k, i] = 0.5 * (left[k] + right[k]) - 0.5 * max(a, b) * (U[k, i + 1] - U[k, i])

    return euler_flux


def make_args(rng):
    return rng.uniform(0.9, 1.1, (3, 3000)) * np.array([[1], [0.1], [2.5]]), np.zeros((3, 3000))
