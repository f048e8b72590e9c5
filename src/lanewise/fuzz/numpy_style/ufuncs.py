"""Draws the kernel of a `vectorize` or `guvectorize`, and compares results and floating-point flags under `install`."""

from __future__ import annotations

from random import Random
from typing import Any

import numpy as np

import lanewise

_FORMS = (
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} / {})",
    "np.sqrt({} + {})",
    "max({}, {})",
    "({} if x > y else {})",
)
_ODD = (0.0, -1.0, np.nan, np.inf, 1e30, 1e-30)


def generate(seed: int) -> str:
    """A script that defines `kernel` and `decorator`."""
    random = Random(seed)

    def value(depth: int) -> str:
        if not depth:
            return random.choice(("x", "x", "y", "y", "t", "2"))
        return random.choice(_FORMS).format(value(depth - 1), value(random.randrange(depth)))

    type, first, second = random.choice(("f4", "f8")), value(random.randint(1, 3)), value(1)
    if random.random() < 0.4:
        steps = (
            f"    t = y\n    for _ in range({random.choice((1, 3, 20))}):\n        t = {first}\n    return {second}\n"
        )
        return f'def kernel(x, y):\n{steps}\ndecorator = numba.vectorize(["{type}({type}, {type})"])\n'
    store = random.choice(("out[k] = t", "out[k] = t", "out[k] += t", "out[k] = t; row[k] = 1"))
    steps = f"    t = y\n    for k, x in enumerate(row):\n        if {second} != 3:\n            t = {first}\n"
    layout = f'["{type}[:], {type}, {type}[:]"], "(n),()->(n)"'
    return f"def kernel(row, y, out):\n{steps}        {store}\n\ndecorator = numba.guvectorize({layout})\n"


def difference(text: str) -> str | None:
    """Where LLVM runs the untaken side of a branch, Numba raises flags that ours need not."""
    import numba

    exec(text, names := {"np": np, "numba": numba})
    stock = names["decorator"](names["kernel"])
    lanewise.install()
    try:
        ours = names["decorator"](names["kernel"])
    finally:
        lanewise.uninstall()
    for seed in range(60):
        (wanted, flags), (got, raised) = (_outcome(each, seed) for each in (stock, ours))
        if not all(np.array_equal(*pair, equal_nan=True) for pair in zip(wanted, got)):
            return f"wrong result: in call {seed}"
        if raised - flags:
            return f"new floating-point flag: {raised - flags} in call {seed}"
    return None


def _outcome(ufunc: Any, seed: int) -> tuple[list[Any], set[str]]:
    random, said = np.random.default_rng(seed), set[str]()
    type = np.dtype(ufunc.types[0][0])
    x, out = random.uniform(1, 2, (2, 300, 3)).astype(type)
    y = random.uniform(1, 2, (300, 3) if not ufunc.signature else 300).astype(type)
    if seed % 20 == 1:  # rarely, since a failed attempt is followed by a rest
        x.flat[random.integers(x.size, size=3)] = random.choice(_ODD, 3)
    out = x if seed % 7 == 6 else out
    with np.errstate(all="call", call=lambda flag, _: said.add(flag)):
        ufunc(x, y if seed % 3 else y.flat[0], out)
    return [x, out, np.signbit(out) & ~np.isnan(out)], said
