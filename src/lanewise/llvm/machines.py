"""What LLVM knows of triples, CPUs and features."""

import re
from functools import cache
from typing import Any

import llvmlite.binding as binding

from lanewise.llvm.isolation import isolated


@cache
def _initialize() -> None:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()


def host_triple() -> str:
    return str(binding.get_process_triple())


def host_cpu() -> tuple[str, str]:
    """This machine's CPU and its features, spelt as for `-mcpu` and `-mattr`."""
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def names_architecture(triple: str) -> bool:
    return bool(binding.get_triple_parts(triple).Arch != "unknown")


def machine(triple: str, cpu: str = "", features: str = "", level: int = 3, jit: bool = False) -> Any:
    """LLVM's target machine. Raises `RuntimeError` for a triple that has no back end."""
    _initialize()
    target = binding.Target.from_triple(triple)
    model, relocation = ("jitdefault", "default") if jit else ("default", "pic")
    return target.create_target_machine(cpu, features, level, relocation, model, jit=jit)


def data_layout(triple: str) -> str:
    """The layout that goes with `triple`; empty if LLVM has no back end for it."""
    try:
        return str(machine(triple).target_data)
    except RuntimeError:
        return ""


@cache
def unrecognized(triple: str, cpu: str, features: str) -> tuple[str, ...]:
    """Those of `cpu` and `features` that the triple's back end does not know, which it says only on stderr."""
    _, said = isolated(lambda: bool(machine(triple, cpu, features)))
    questions = [each for each in (cpu, *features.split(",")) if each in ("help", "+help", "+cpuhelp")]
    return tuple(dict.fromkeys([*re.findall(r"^'(.*)' is not a recognized", said, re.M), *questions]))
