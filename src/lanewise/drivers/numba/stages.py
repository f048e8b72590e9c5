"""Builds the fast version of one Numba function: our passes, with LLVM's scalar ones between them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lanewise.analysis.arrays import ARRAYS, FALLBACK, LIKELY, Array, spell_arrays, spell_pairs
from lanewise.analysis.loops import LoopForest
from lanewise.cost.targets.interface import Target
from lanewise.cost.targets.selection import target_named
from lanewise.drivers.numba.float_flags import may_raise_new_flags, with_flags_restored
from lanewise.drivers.numba.inlining import inlined, is_too_large_to_inline
from lanewise.drivers.numba.integers import define_results, unseal_conversions
from lanewise.drivers.numba.math_calls import folds_when_inlined
from lanewise.drivers.numba.shapes import arrays_among, parameter_name
from lanewise.drivers.numba.vector_math import load_vector_math
from lanewise.ir.module import Module
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.llvm import passes
from lanewise.optimizer import run_pipeline
from lanewise.options import Options
from lanewise.pipeline import NUMBA_STAGES
from lanewise.report.records import Remark

FOLDS_WHEN_INLINED = "lanewise-folds-when-inlined"  # an attribute: callers are to get stock code
_FIRST_CALL = "lanewise-first-call"
_MAX_LINES = 12_000


class Jit(NamedTuple):
    llvm: Any
    cpu: str
    features: str
    vectorize_loops: bool


@dataclass
class FastVersion:
    spelt: str  # its name in IR text
    fallback: str  # the name that it calls the stock version by
    parameters: list[str]
    module: Any = None  # None if the stock version is to stand alone
    remarks: list[tuple[Module, Remark]] = field(default_factory=list)  # each with the module that its locations are in
    attributes: dict[str, str] = field(default_factory=dict)  # they describe the guard
    arrays: list[Array] = field(default_factory=list)
    calls_vector_math: bool = False
    text: str = ""  # under `explain`, the finished IR


class Expectations(NamedTuple):
    likely: dict[str, int]  # parameters
    stays_in_views: bool  # nothing is accessed through an array but its elements


def build_fast_version(module: Any, name: str, expected: Expectations, machine: Jit, explain: bool) -> FastVersion:
    """`module` holds the function `name` and its callees, and is used up."""
    for function in module.functions:
        if function.name != name and not function.is_declaration and function.linkage.name == "external":
            function.linkage = "linkonce_odr"
    text = str(module)
    spelt, arguments = _spelling(text, name), list(module.get_function(name).arguments)
    fast = FastVersion(spelt, name + ".stock", [parameter_name(each.name) for each in arguments])
    whole, target = Module(text), target_named(module.triple, machine.cpu, machine.features)
    if target.architecture not in ("x86", "aarch64") or is_too_large_to_inline(whole, spelt):
        return fast
    try:
        define_results(whole, target)
        whole = Module(inlined(whole, spelt, machine.llvm))
        if whole.function_text(spelt).count("\n") >= _MAX_LINES:
            return fast
        function = whole.parse(spelt)
    except UnsupportedSyntax:
        return fast
    if not LoopForest(function).innermost:  # the cost of a call outweighs any gain
        return fast
    fast.arrays = arrays_among(fast.parameters, [str(each.type) for each in arguments])
    text = str(passes.parse_shared(_described(whole, fast, expected, folds_when_inlined(function))))

    def run(stage: tuple[str, ...], text: str) -> Module:
        ours = Module(text)
        options = Options(
            stage,
            cpu=machine.cpu,
            features=machine.features,
            strict=True,
            explain=explain,
            loop_vectorizer_follows=machine.vectorize_loops,
            links_libmvec=load_vector_math(),
        )
        fast.remarks += [(ours, each) for each in run_pipeline(ours, options, [spelt]).remarks if explain]
        return ours

    for stage in NUMBA_STAGES[:-1]:
        if (ours := run(stage, text)).changed:
            module = passes.parse_shared(str(ours))
            passes.simplify(module.get_function(name), machine.llvm)
            text = str(module)
    unseal_conversions(ours := Module(text))
    ours = run(NUMBA_STAGES[-1], str(passes.parse_shared(str(ours))) if ours.changed else text)
    fast.attributes, fast.calls_vector_math = ours.function_attributes(spelt), "@_ZGV" in str(ours)
    fast.module = _finished(passes.parse_shared(str(ours)), fast, machine, target)
    fast.text = str(fast.module) if explain else ""
    return fast


def _finished(module: Any, fast: FastVersion, machine: Jit, target: Target) -> Any:
    passes.finish(module, machine.llvm, machine.vectorize_loops)
    name = fast.spelt.strip('"')
    text = str(module.get_function(name))
    if may_raise_new_flags(text, target):
        ours = Module(str(module))
        module = passes.parse_shared(with_flags_restored(ours, fast.spelt, fast.fallback, target.architecture))
    if " = alloca [" in text:  # or its arrays would grow each frame of a caller that recurses
        module.get_function(name).add_function_attribute("noinline")
    return module


def renamed_to_fallback(text: str, name: str) -> str:
    """Turn the definition of `name` into that of its fallback. Its callers still call `name`."""
    return renamed(text, name, f"{name}.stock") + _declaration(Module(text).header(_spelling(text, name)) or "")


def renamed(text: str, old: str, new: str) -> str:
    """Only the definition gets the new name."""
    spelt = _spelling(text, old)
    return re.sub(rf"(\ndefine [^@\n]*)@{re.escape(spelt)}\(", lambda found: f'{found[1]}@"{new}"(', text, count=1)


def _spelling(text: str, name: str) -> str:
    return name if f"@{name}(" in text else f'"{name}"'


def _fallback(spelt: str) -> str:
    return '"' + spelt.strip('"') + '.stock"'


def _declaration(header: str) -> str:
    return f"\ndeclare{header.removeprefix('define').rpartition(')')[0]})\n"


def _described(module: Module, fast: FastVersion, expected: Expectations, folds: bool) -> str:
    """Tell the passes about the function's arrays and its fallback."""
    header, position = module.header(fast.spelt) or "", {name: at for at, name in enumerate(fast.parameters)}
    likely = expected.likely
    attributes = {
        ARRAYS: spell_arrays(fast.arrays if expected.stays_in_views else ()),
        LIKELY: spell_pairs((position[name], value) for name, value in likely.items() if name in position),
        FALLBACK: _fallback(fast.spelt).strip('"'),
        _FIRST_CALL: spell_pairs(likely.items()),
        **({FOLDS_WHEN_INLINED: ""} if folds else {}),
    }
    words = "".join(f' "{key}"="{value}"' for key, value in attributes.items())
    described = re.sub(r"( !dbg !\d+)? \{$", lambda end: words + end[0], header)
    declared = _declaration(header.replace(f"@{fast.spelt}(", f"@{_fallback(fast.spelt)}("))
    return module.text.replace(header, described) + declared


def first_call_of(text: str) -> dict[str, int]:
    """The likely parameters that a compiled module, perhaps from the cache, was built for."""
    found = re.findall(rf'"{_FIRST_CALL}"="([^"]+)"', text)
    return {name: int(value) for name, value in re.findall(r"([^,=]+)=(\d+)", found[-1])} if found else {}
