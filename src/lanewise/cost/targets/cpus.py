"""From a CPU's name and a list of features to the features that it really has."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

from lanewise.cost.targets.tables import read_data

_X86_LEVELS = ("sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2", "avx512f")
# The features that each one brings with it, of those that matter to vector code.
_NEEDS: dict[str, tuple[str, ...]] = {
    **{higher: (lower,) for lower, higher in pairwise(_X86_LEVELS)},
    **dict.fromkeys(("fma", "fma4", "f16c"), ("avx",)),
    **dict.fromkeys(("avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512vnni", "avx512ifma"), ("avx512f",)),
    **dict.fromkeys(("avx512vbmi", "avx512vbmi2", "avx512fp16", "avx512bf16", "avx512bitalg"), ("avx512bw",)),
    "avx512f": ("avx2", "fma", "f16c"),
    "avx10.1": ("avx512cd", "avx512dq", "avx512vl", "avx512vnni", "avx512vbmi", "avx512vbmi2", "avx512fp16"),
    "avx10.2": ("avx10.1",),
    "avxvnni": ("avx2",),
    "sse4a": ("sse3",),
    "xop": ("fma4",),
    **dict.fromkeys(("neon", "fullfp16"), ("fp-armv8",)),
    **dict.fromkeys(("dotprod", "i8mm", "bf16"), ("neon",)),
    "sve": ("fullfp16",),
    "sve2": ("sve",),
}


class Catalogue(NamedTuple):
    """What LLVM knows of an architecture."""

    cpus: dict[str, str]  # each one's features, apart by spaces
    features: frozenset[str]


@cache
def catalogue(architecture: str) -> Catalogue:
    data = read_data(f"cpus-{architecture}")
    return Catalogue(data["cpus"], frozenset(data["features"].split()))


def switches(features: str) -> list[tuple[bool, str]]:
    """
    >>> switches("+AVX2,-fma,,sse4.2")
    [(True, 'avx2'), (False, 'fma'), (True, 'sse4.2')]
    """
    named = filter(None, map(str.strip, features.lower().split(",")))
    return [(each[0] != "-", each.lstrip("+-")) for each in named]


def features_of(architecture: str, cpu: str, features: str) -> frozenset[str]:
    """Those of `cpu`, changed by each switch of `features` in turn. One of another architecture is ignored."""
    found: set[str] = set()
    known = catalogue(architecture)
    for is_on, name in switches(known.cpus.get(cpu, "").replace(" ", ",") + "," + features):
        if name in known.features:
            found = found | _with_needs(name) if is_on else {each for each in found if name not in _with_needs(each)}
    return frozenset(found)


@cache
def _with_needs(feature: str) -> frozenset[str]:
    return frozenset({feature}).union(*map(_with_needs, _NEEDS.get(feature, ())))
