"""Option prices: calls of the maths library between plain arithmetic."""

import math

import numpy as np

OVERLAP = [(5, 0)]


def build(jit):
    @jit
    def cnd(d):
        k = 1.0 / (1.0 + 0.2316419 * abs(d))
        poly = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
        tail = 0.3989422804014327 * math.exp(-0.5 * d * d) * poly
        return 1.0 - tail if d > 0 else tail

    @jit
    def black_scholes(spot, strike, years, rate, sigma, call):
        for i in range(spot.size):
            root = sigma * math.sqrt(years[i])
            d1 = (math.log(spot[i] / strike[i]) + (rate + 0.5 * sigma * sigma) * years[i]) / root
            call[i] = spot[i] * cnd(d1) - strike[i] * math.exp(-rate * years[i]) * cnd(d1 - root)

    return black_scholes


def make_args(rng):
    return *rng.uniform(5, 30, (2, 2000)), rng.uniform(0.25, 5, 2000), 0.02, 0.3, np.zeros(2000)
