"""The guard at a fast version's entry, in Python's words, and tried on Python's values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lanewise.analysis.arrays import parse_pairs
from lanewise.drivers.numba.shapes import in_python
from lanewise.drivers.numba.stages import FastVersion
from lanewise.transform.arrays.specialization import APART, EQUAL, SMALL, SMALL_LIMIT

Values = Mapping[str, Any]  # by parameter. A prange body also has parameters that no argument gives.
_NUMBAS_OWN = ("sched.4", "__arr.4")  # a prange body's share of the range, and its reductions


class Assumption(NamedTuple):
    text: str
    failure: Callable[[Values], str]  # why it does not hold; empty if it does


def assumptions_of(version: FastVersion) -> Iterator[Assumption]:
    names, attributes = version.parameters, version.attributes
    shown = [in_python(name, version.arrays) for name in names]

    def differs(at: int, allowed: range, values: Values) -> str:
        value = values.get(names[at])
        return f"{shown[at]} is {value}" if isinstance(value, int | np.integer) and int(value) not in allowed else ""

    def overlap(one: int, others: list[int], values: Values) -> str:
        met = [shown[at] for at in others if np.may_share_memory(values.get(names[one], 0), values.get(names[at], 0))]
        return f"{shown[one]} overlaps {', '.join(met)}" if met else ""

    for at, value in parse_pairs(attributes.get(EQUAL, "")):
        yield Assumption(f"{shown[at]} == {value}", partial(differs, at, range(value, value + 1)))
    for at in map(int, filter(None, attributes.get(SMALL, "").split(","))):
        yield Assumption(f"0 <= {shown[at]} < 2**31", partial(differs, at, range(SMALL_LIMIT)))
    apart: dict[int, list[int]] = {}
    for one, other in parse_pairs(attributes.get(APART, "")):
        if not names[one].endswith(_NUMBAS_OWN) and not names[other].endswith(_NUMBAS_OWN):
            apart.setdefault(one, []).append(other)
    for one, others in apart.items():
        yield Assumption(
            f"{shown[one]} does not overlap {', '.join(shown[at] for at in others)}", partial(overlap, one, others)
        )
