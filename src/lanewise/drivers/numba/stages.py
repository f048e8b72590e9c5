"""Builds the fast version of one Numba function: our passes, with LLVM's scalar ones between them."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lanewise.analysis.arrays import ARRAYS, FALLBACK, LIKELY, spell_arrays, spell_pairs
from lanewise.analysis.loops import loops_of
from lanewise.drivers.numba.shapes import arrays_among, parameter_name
from lanewise.ir.module import Module
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.llvm import passes
from lanewise.options import Options
from lanewise.pipeline import run_pipeline
from lanewise.report.records import Remark

# LLVM simplifies the function after each stage that changed it.
STAGES = (
    ("scratch-arrays", "specialize-arrays"),
    ("scratch-arrays", "request-unrolling"),  # sizes and trip counts are constants by now
    ("request-unrolling",),
)
LAST_STAGE = ("iteration-lanes", "branches-to-selects", "version-blocks", "slp-vectorizer", "vector-combine")
# Numba calls the C library's, which has no vector form only because it sets errno. Numba never reads that.
_SQUARE_ROOT = re.compile(r"( call [^@\n]*)@sqrt(f?)\(")
_FIRST_CALL = "lanewise-first-call"
_MAX_LINES = 12_000
_MAX_INLINED_LINES = 100_000  # before simplifying, which takes seconds at this size and leaves a quarter to a tenth
_CALLEE = re.compile(r'\bcall [^@\n]*@("[^"]+"|[-\w$.]+)\(')


class Machine(NamedTuple):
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
    text: str = ""  # under `explain`, the finished IR


def build_fast_version(module: Any, name: str, likely: dict[str, int], machine: Machine, explain: bool) -> FastVersion:
    """`module` holds the function `name` and its callees, and is used up."""
    for function in module.functions:
        if function.name != name and not function.is_declaration and function.linkage.name == "external":
            function.linkage = "linkonce_odr"
    text = str(module)
    spelt, arguments = _spelling(text, name), list(module.get_function(name).arguments)
    fast = FastVersion(spelt, name + ".stock", [parameter_name(each.name) for each in arguments])
    if _inlined_lines(Module(text), spelt, {}) > _MAX_INLINED_LINES:
        return fast
    passes.inline_and_simplify(module, machine.llvm)
    text = _SQUARE_ROOT.sub(lambda call: f"{call[1]}@llvm.sqrt.f{32 if call[2] else 64}(", str(module))
    if not _is_worth_trying(Module(text), spelt):
        return fast
    text = str(passes.parse_shared(_described(text, fast, [str(each.type) for each in arguments], likely)))
    for stage in (*STAGES, LAST_STAGE):
        ours = Module(text)
        options = Options(stage, cpu=machine.cpu, features=machine.features, strict=True, explain=explain)
        fast.remarks += [(ours, each) for each in run_pipeline(ours, options, [spelt]).remarks if explain]
        if stage is LAST_STAGE:
            fast.attributes = ours.function_attributes(spelt)
            module = passes.parse_shared(str(ours))
        elif ours.changed:
            module = passes.parse_shared(str(ours))
            passes.simplify(module.get_function(name), machine.llvm)
            text = str(module)
    passes.finish(module, machine.llvm, machine.vectorize_loops)
    fast.module, fast.text = module, str(module) if explain else ""
    return fast


def renamed_to_fallback(text: str, name: str) -> str:
    """Turn the definition of `name` into that of its fallback. Its callers still call `name`."""
    spelt = _spelling(text, name)
    header = Module(text).header(spelt) or ""
    return text.replace(header, header.replace(f"@{spelt}(", f"@{_fallback(spelt)}(")) + _declaration(header)


def _spelling(text: str, name: str) -> str:
    return name if f"@{name}(" in text else f'"{name}"'


def _fallback(spelt: str) -> str:
    return '"' + spelt.strip('"') + '.stock"'


def _declaration(header: str) -> str:
    return f"\ndeclare{header.removeprefix('define').rpartition(')')[0]})\n"


def _inlined_lines(module: Module, name: str, known: dict[str, int]) -> int:
    """What a function grows to. LLVM sets `alwaysinline` no limit, and each level of calls can multiply the size."""
    if name not in known:
        text = module.function_text(name)
        known[name] = lines = text.count("\n")
        for callee, calls in Counter(_CALLEE.findall(text)).items():
            if "alwaysinline" in module.function_attributes(callee) and callee in module.function_names:
                lines += calls * _inlined_lines(module, callee, known)
        known[name] = lines
    return known[name]


def _is_worth_trying(module: Module, name: str) -> bool:
    """Without a loop, the cost of a call outweighs any gain."""
    try:
        return module.function_text(name).count("\n") < _MAX_LINES and bool(loops_of(module.parse(name)).innermost)
    except UnsupportedSyntax:
        return False


def _described(text: str, fast: FastVersion, types: list[str], likely: dict[str, int]) -> str:
    """Tell the passes about the function's arrays and its fallback."""
    header, position = Module(text).header(fast.spelt) or "", {name: at for at, name in enumerate(fast.parameters)}
    attributes = {
        ARRAYS: spell_arrays(arrays_among(fast.parameters, types)),
        LIKELY: spell_pairs((position[name], value) for name, value in likely.items() if name in position),
        FALLBACK: _fallback(fast.spelt).strip('"'),
        _FIRST_CALL: spell_pairs(likely.items()),
    }
    words = "".join(f' "{key}"="{value}"' for key, value in attributes.items())
    described = re.sub(r"( !dbg !\d+)? \{$", lambda end: words + end[0], header)
    declared = _declaration(header.replace(f"@{fast.spelt}(", f"@{_fallback(fast.spelt)}("))
    return text.replace(header, described) + declared


def first_call_of(text: str) -> dict[str, int]:
    """The likely parameters that a compiled module, perhaps from the cache, was built for."""
    found = re.findall(rf'"{_FIRST_CALL}"="([^"]+)"', text)
    return {name: int(value) for name, value in re.findall(r"([^,=]+)=(\d+)", found[-1])} if found else {}
