"""Chooses the target of a function, from the flags and its own attributes."""

from functools import cache

from lanewise.ir.function import Function
from lanewise.options import Options
from lanewise.targets.interface import Target
from lanewise.targets.machine import Machine

_ARCHITECTURES = {"x86_64": "x86", "amd64": "x86", "i386": "x86", "i486": "x86", "i586": "x86", "i686": "x86"} | {
    "aarch64": "aarch64",
    "arm64": "aarch64",
    "amdgcn": "amdgpu",
    "nvptx": "nvptx",
    "nvptx64": "nvptx",
}


def is_modelled(triple: str) -> bool:
    """Whether the triple has cost tables of its own."""
    return _ARCHITECTURES.get(triple.partition("-")[0]) in ("x86", "aarch64", "amdgpu")


def target_for(function: Function, options: Options) -> Target:
    attributes = function.attributes
    return target_named(
        options.triple or function.module.triple,
        attributes.get("target-cpu") or options.cpu,
        attributes.get("target-features", "") + "," + options.features,
    )


@cache
def target_named(triple: str, cpu: str = "", features: str = "") -> Target:
    named = {each[1:] for each in features.lower().split(",") if each.startswith("+")}
    if cpu in ("x86-64-v3", "haswell", "skylake"):
        named |= {"avx", "avx2"}
    if cpu in ("native", "znver4", "x86-64-v4"):
        named |= {"avx", "avx2", "avx512f"}
    return Machine(_ARCHITECTURES.get(triple.partition("-")[0], "generic"), frozenset(named))
