"""Chooses the target of a function, from the flags and its own attributes."""

import re
from functools import cache

from lanewise.cost.targets.cpus import catalogue, features_of, switches
from lanewise.cost.targets.families import family_of
from lanewise.cost.targets.gpu import Gpu
from lanewise.cost.targets.interface import Target
from lanewise.cost.targets.machine import TabledTarget
from lanewise.cost.targets.tables import table_named
from lanewise.errors import InputError
from lanewise.ir.function import Function
from lanewise.options import Options

_ARCHITECTURES = {
    "x86": r"x86_64h?|amd64|i[3-9]86",
    "aarch64": r"aarch64(_be|_32)?|arm64(e|ec|_32)?",
    "amdgpu": r"amdgcn",
    "nvptx": r"nvptx(64)?",
}
_OTHERS_WITH_IEEE_VECTORS = r"|riscv(32|64)|s390x|(powerpc|ppc)64le|loongarch64"  # IR with no triple is for the host
_GENERIC_TABLE = "x86-sse4"  # 128 bits, with the operations that most vector units have
_LONGEST_CHAINS = "x86-avx512-zen5"  # beside its scalar code; the baseline and each level have to suit it too


def is_modelled(triple: str) -> bool:
    """Whether the triple has cost tables of its own."""
    return _architecture(triple, "") in ("x86", "aarch64", "amdgpu")


def check_flags(triple: str, options: Options) -> list[str]:
    """Refuse an unknown CPU, and return a warning for each unknown feature."""
    triple, cpu = options.triple or triple, _host()[0] if options.cpu == "native" else options.cpu
    architecture = _architecture(triple, cpu)
    if architecture == "generic":
        if cpu and not triple:
            raise InputError(f"unknown CPU '{cpu}', and no target triple to go with it")
        return []
    if not cpu and not options.features:
        return []
    known = catalogue(architecture)
    if options.cpu not in ("", "native", *known.cpus):
        from difflib import get_close_matches

        hint = "".join(f"; did you mean '{name}'?" for name in get_close_matches(cpu.lower(), known.cpus, 1))
        raise InputError(f"unknown CPU '{cpu}' for {triple or architecture}{hint}")
    unknown = [name for _, name in switches(options.features) if name not in known.features]
    return [f"'{name}' is not a feature of {triple or architecture}, and is ignored" for name in unknown]


def target_for(function: Function, options: Options) -> Target:
    """As under LLVM's opt, a function's own CPU overrides the flag, and the flag's features override its own."""
    attributes = function.attributes
    scalar_only = "noimplicitfloat" in attributes or attributes.get("use-soft-float") == "true"
    preferred = attributes.get("prefer-vector-width", "")
    return target_named(
        options.triple or function.module.triple,
        attributes.get("target-cpu") or options.cpu,
        attributes.get("target-features", "") + "," + options.features,
        attributes.get("tune-cpu", ""),
        0 if scalar_only else int(preferred) if preferred.isdecimal() else None,
    )


def named_features(function: Function, options: Options) -> frozenset[str]:
    """The features that the function asks for itself. A target's intrinsic needs one: `llc` may get other flags."""
    own = target_for(function, Options(triple=options.triple)).features
    return own & target_for(function, options).features


@cache
def target_named(triple: str, cpu: str = "", features: str = "", tune: str = "", width: int | None = None) -> Target:
    """`width` is the most bits to put in a vector; by default, what the CPU that it is tuned for prefers.

    >>> target_named("x86_64-linux-gnu", "skylake-avx512").vector_bits
    256
    """
    if cpu == "native":
        cpu, features = _host()[0], f"{_host()[1]},{features}"
    architecture, tune = _architecture(triple, cpu), tune or cpu
    if architecture == "generic":
        bits = 128 if width is None or width >= 128 else 0
        generic = TabledTarget(architecture, table_named(_GENERIC_TABLE), frozenset(), bits)
        generic.has_ieee_vectors = bool(re.fullmatch(_OTHERS_WITH_IEEE_VECTORS, triple.partition("-")[0]))
        return generic
    is_32_bit = bool(re.match(r"i\d86", triple))
    baseline = {"x86": "" if is_32_bit else "+sse2,", "aarch64": "+neon,"}.get(architecture, "")
    has = features_of(architecture, cpu, baseline + features)
    is_for_many = architecture == "x86" and (tune == "generic" or tune.startswith("x86-64"))
    table = table_named(family_of(architecture, tune, has).name, _LONGEST_CHAINS * is_for_many)
    if architecture in ("amdgpu", "nvptx"):
        return Gpu(architecture, table, has, 32 if architecture == "nvptx" or "gfx9-insts" in has else 0)
    if width is None:
        is_cautious = "prefer-256-bit" in has and tune == cpu
        is_cautious |= "prefer-256-bit" in catalogue(architecture).cpus.get(tune, "") and tune != cpu
        width = 128 if "prefer-128-bit" in has else 256 if is_cautious else 512
    usable = width >= 128 and not has.isdisjoint({"sse2", "neon"}) and "soft-float" not in has
    bits = min(1 << width.bit_length() - 1, table.register_bits) if usable else 0
    return TabledTarget(architecture, table, has, bits, 32 if is_32_bit else 64)


def _architecture(triple: str, cpu: str) -> str:
    """Without a triple, the name of the CPU tells."""
    if not triple and cpu not in ("", "generic"):
        return next((name for name in _ARCHITECTURES if cpu in catalogue(name).cpus), "generic")
    first = triple.partition("-")[0]
    return next((name for name, pattern in _ARCHITECTURES.items() if re.fullmatch(pattern, first)), "generic")


@cache
def _host() -> tuple[str, str]:
    from lanewise.llvm.machines import host_cpu

    return host_cpu()
