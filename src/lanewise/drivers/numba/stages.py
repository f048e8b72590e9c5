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
from lanewise.drivers.numba.repetition import can_be_repeated
from lanewise.drivers.numba.shapes import arrays_among, parameter_name
from lanewise.drivers.numba.vector_math import load_vector_math
from lanewise.ir.function import Function
from lanewise.ir.module import Module
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.llvm import passes
from lanewise.optimizer import run_pipeline
from lanewise.options import Options
from lanewise.pipeline import NUMBA_STAGES
from lanewise.report.records import LoopRecord, Remark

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
    loops: tuple[Module, list[LoopRecord]] | None = None  # as they came to the loop vectorizer
    attributes: dict[str, str] = field(default_factory=dict)  # they describe the guard
    arrays: list[Array] = field(default_factory=list)
    calls_vector_math: bool = False
    text: str = ""  # under `explain`, the finished IR


class Expectations(NamedTuple):
    likely: dict[str, int]  # parameters
    stays_in_views: bool  # nothing is accessed through an array but its elements
    outputs: (
        frozenset[str] | None
    )  # for an attempt, the arrays that it may write. It keeps its flags, and can be repeated.


def has_loop(module: Any, name: str) -> bool:
    text = str(module.get_function(name))
    try:
        return bool(LoopForest(Module(text).parse(_spelling(text, name))).innermost)
    except UnsupportedSyntax:
        return False


def folds_for_callers(module: Any, name: str, machine: Jit) -> bool:
    """`module` is as for `build_fast_version`."""
    has_power = any("pow" in each.name for each in module.functions if each.is_declaration)
    prepared = has_power and _prepared(module, name, machine)
    return bool(prepared and folds_when_inlined(prepared[1]))


def _prepared(module: Any, name: str, machine: Jit) -> tuple[Module, Function] | None:
    """With its callees inlined. None if it is too large, or has no loop: then the cost of a call outweighs any gain."""
    for each in module.functions:
        if each.name != name and not each.is_declaration and each.linkage.name == "external":
            each.linkage = "linkonce_odr"
    whole, target = Module(str(module)), target_named(module.triple, machine.cpu, machine.features)
    spelt = _spelling(whole.text, name)
    if target.architecture not in ("x86", "aarch64") or is_too_large_to_inline(whole, spelt):
        return None
    try:
        define_results(whole, target)
        whole = Module(inlined(whole, spelt, machine.llvm))
        if whole.function_text(spelt).count("\n") >= _MAX_LINES:
            return None
        function = whole.parse(spelt)
        return (whole, function) if LoopForest(function).innermost else None
    except UnsupportedSyntax:
        return None


def build_fast_version(module: Any, name: str, expected: Expectations, machine: Jit, explain: bool) -> FastVersion:
    """`module` holds the function `name` and its callees, and is used up."""
    spelt, arguments = _spelling(str(module.get_function(name)), name), list(module.get_function(name).arguments)
    fast = FastVersion(spelt, name + ".stock", [parameter_name(each.name) for each in arguments])
    if not (prepared := _prepared(module, name, machine)):
        return fast
    target = target_named(module.triple, machine.cpu, machine.features)
    fast.arrays = arrays_among(fast.parameters, [str(each.type) for each in arguments])
    text = str(passes.parse_shared(_described(prepared[0], fast, expected)))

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
        report = run_pipeline(ours, options, [spelt])
        fast.remarks += [(ours, each) for each in report.remarks if explain]
        fast.loops = (ours, report.loops) if report.loops else fast.loops
        return ours

    for stage in NUMBA_STAGES[:-1]:
        if (ours := run(stage, text)).changed:
            module = passes.parse_shared(str(ours))
            passes.simplify(module.get_function(name), machine.llvm)
            text = str(module)
    unseal_conversions(ours := Module(text))
    ours = run(NUMBA_STAGES[-1], str(passes.parse_shared(str(ours))) if ours.changed else text)
    fast.attributes, fast.calls_vector_math = ours.function_attributes(spelt), "@_ZGV" in str(ours)
    passes.finish(module := passes.parse_shared(str(ours)), machine.llvm, machine.vectorize_loops)
    if expected.outputs is None:
        fast.module = _without_new_flags(module, fast, target)
    elif _can_be_repeated(module, fast, expected.outputs):
        fast.module = module
    fast.text = str(fast.module) if explain else ""
    return fast


def _without_new_flags(module: Any, fast: FastVersion, target: Target) -> Any:
    if not may_raise_new_flags(str(module.get_function(fast.spelt.strip('"'))), target):
        return module
    return passes.parse_shared(with_flags_restored(Module(str(module)), fast.spelt, fast.fallback, target.architecture))


def _can_be_repeated(module: Any, fast: FastVersion, outputs: frozenset[str]) -> bool:
    """Its first two parameters take its result and its exception."""
    try:
        function = Module(str(module)).parse(fast.spelt)
    except UnsupportedSyntax:
        return False
    written = [0, 1, *(each.data for each in fast.arrays if each.name in outputs)]
    return can_be_repeated(function, [function.arguments[at] for at in written], fast.fallback)


def _spelling(text: str, name: str) -> str:
    return name if f"@{name}(" in text else f'"{name}"'


def _fallback(spelt: str) -> str:
    return '"' + spelt.strip('"') + '.stock"'


def _declaration(header: str) -> str:
    return f"\ndeclare{header.removeprefix('define').rpartition(')')[0]})\n"


def _described(module: Module, fast: FastVersion, expected: Expectations) -> str:
    """Tell the passes about the function's arrays and its fallback."""
    header, position = module.header(fast.spelt) or "", {name: at for at, name in enumerate(fast.parameters)}
    likely = expected.likely
    attributes = {
        ARRAYS: spell_arrays(fast.arrays if expected.stays_in_views else ()),
        LIKELY: spell_pairs((position[name], value) for name, value in likely.items() if name in position),
        FALLBACK: _fallback(fast.spelt).strip('"'),
    }
    words = "".join(f' "{key}"="{value}"' for key, value in attributes.items())
    described = re.sub(r"( !dbg !\d+)? \{$", lambda end: words + end[0], header)
    declared = _declaration(header.replace(f"@{fast.spelt}(", f"@{_fallback(fast.spelt)}("))
    return module.text.replace(header, described) + declared
