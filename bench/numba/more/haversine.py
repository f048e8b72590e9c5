"""Great-circle distances, as one array expression; the maths library takes the time."""

import numpy as np


def build(jit):
    @jit
    def haversine(lat, lon, lat0, lon0):
        a = np.sin((lat - lat0) / 2) ** 2 + np.cos(lat) * np.cos(lat0) * np.sin((lon - lon0) / 2) ** 2
        return 12742 * np.arcsin(np.sqrt(a))

    return haversine


def make_args(rng):
    return *rng.uniform(-1, 1, (2, 2000)), 0.3, 0.4
