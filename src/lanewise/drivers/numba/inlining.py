"""Puts a function's callees into it, so that one guard serves all."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from lanewise.drivers.numba.math_calls import folds_when_unrolled, has_math_calls, sealed
from lanewise.ir.module import Module
from lanewise.llvm import passes

_MAX_LINES = 100_000  # before simplifying, which takes seconds at this size and leaves a quarter to a tenth
_CALLEE = re.compile(r'\bcall [^@\n]*@("[^"]+"|[-\w$.]+)\(')
# Numba calls the C library's, which has no vector form only because it sets errno. Numba never reads that.
_SQUARE_ROOT = re.compile(r"( call [^@\n]*)@sqrt(f?)\(")


def is_too_large_to_inline(module: Module, name: str) -> bool:
    """LLVM sets `alwaysinline` no limit, and each level of calls can multiply the size."""
    known: dict[str, int] = {}

    def lines(name: str) -> int:
        if name not in known:
            text = module.function_text(name)
            known[name] = total = text.count("\n")
            for callee, calls in Counter(_CALLEE.findall(text)).items():
                if "alwaysinline" in module.function_attributes(callee) and callee in module.function_names:
                    total += calls * lines(callee)
            known[name] = total
        return known[name]

    return lines(name) > _MAX_LINES


def inlined(module: Module, name: str, machine: Any) -> str:
    """The module's text, simplified, with the math calls of `name` sealed."""
    held_back = _callers_of_math(module)  # LLVM decides, as it does for Numba, whether constants reach those calls
    simplified = passes.parse_shared(_not_forced(module, held_back))
    passes.inline_and_simplify(simplified, machine)
    if has_math_calls(text := str(simplified)):
        if folds_when_unrolled(Module(text).parse(name)):
            passes.simplify(simplified.get_function(name.strip('"')), machine, level=3)
        simplified = passes.parse_shared(sealed(str(simplified)))
        if left := [each for each in simplified.functions if {each.name, f'"{each.name}"'} & set(held_back)]:
            for each in left:
                each.add_function_attribute("alwaysinline")
            passes.inline_and_simplify(simplified, machine)
        text = str(simplified)
    return _SQUARE_ROOT.sub(lambda call: f"{call[1]}@llvm.sqrt.f{32 if call[2] else 64}(", text)


def _callers_of_math(module: Module) -> list[str]:
    """Among the functions that are to be inlined."""
    texts = {name: module.function_text(name) for name in module.function_names}
    found = [name for name, text in texts.items() if has_math_calls(text)]
    for callee in found:
        found += [name for name, text in texts.items() if name not in found and f"@{callee}(" in text]
    return [name for name in found if "alwaysinline" in module.function_attributes(name)]


def _not_forced(module: Module, names: list[str]) -> str:
    text = str(module)
    for name in names:
        header = module.function_text(name).partition("\n")[0]
        spelt_out = re.sub(r"#\d+", lambda group: module.attribute_text(group[0]).replace("alwaysinline", ""), header)
        text = text.replace(header, spelt_out)
    return text
