"""Keeps LLVM from folding the calls of the math library that stock Numba makes at run time.

A fold can change bits: `pow(x, 0.5)` becomes `sqrt`, and a float32 function of a constant is computed in float64.
Stock Numba gets some of those folds, from constants in the source. We must get the same ones and none from the guard,
so the calls are sealed once LLVM has inlined and unrolled what it would for Numba.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from lanewise.analysis.origins import origins
from lanewise.drivers.numba.integers import PURE
from lanewise.ir.function import Function, Instruction
from lanewise.ir.values import Argument, Constant

_FLOAT32 = "a?(?:sin|cos|tan)h?|atan2|exp(?:2|10|m1)?|log(?:2|10|1p)?|erfc?|[lt]gamma|cbrt|hypot"
_NAME = rf"(?:llvm\.pow\.f(?:32|64)|powf?|llvm\.(?:{_FLOAT32})\.f32|(?:{_FLOAT32})f)"
# Under fastmath, rounding may differ anyway.
_CALL = re.compile(rf"( call (?![^@\n]*\b(?:fast|afn) )[^@\n]*@)({_NAME})(\((?:[^()\n]|\([^()\n]*\))*\))")
# LLVM's loop vectorizer would drop the seal of an intrinsic, and then fold the vector's constant exponent.
_LIBRARY_NAMES = {"llvm.pow.f64": ("pow", "double"), "llvm.pow.f32": ("powf", "float")}


def has_math_calls(text: str) -> bool:
    return bool(_CALL.search(text))


def sealed(text: str) -> str:
    """The module `text`, in which LLVM no longer knows what those calls compute."""
    for intrinsic, (name, type) in _LIBRARY_NAMES.items():
        if f"@{intrinsic}(" in text:
            text = re.sub(rf"\ndeclare [^@\n]*@{name}\(.*", "", text)
            text += f"\ndeclare {type} @{name}({type}, {type}) {PURE}\n"
    return _CALL.sub(lambda call: f"{call[1]}{_LIBRARY_NAMES.get(call[2], (call[2],))[0]}{call[3]} nobuiltin", text)


def folds_when_unrolled(function: Function) -> bool:
    return any(
        not origins(each) for call in _calls(function) for each in call.arguments if not isinstance(each, Constant)
    )


def folds_when_inlined(function: Function) -> bool:
    """Whether a caller's constants could decide a power. An integer exponent gets there only if it is huge."""
    operands = (each for call in _calls(function) if "pow" in call.callee for each in call.arguments)
    sources = (origins(each) for each in operands if each.op != "sitofp")
    return any(each and all(isinstance(source, Argument) for source in each) for each in sources)


def _calls(function: Function) -> Iterator[Instruction]:
    return (
        it for it in function.instructions() if it.callee and "afn" not in it.flags and re.fullmatch(_NAME, it.callee)
    )
