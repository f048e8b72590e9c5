"""`lanewise.optimize`."""

import warnings
from collections.abc import Iterable

from lanewise.drivers.opt import optimize_source
from lanewise.errors import LanewiseWarning
from lanewise.options import Options, pass_names


def optimize(
    ir: str | bytes,
    *,
    passes: str | Iterable[str] | None = None,
    triple: str = "",
    cpu: str = "",
    features: str = "",
    verify: bool = True,
    require_proof: bool = True,
) -> str:
    """Vectorize a module of LLVM IR, given as text or bitcode, and return its text.

    The keywords are `lanewise opt`'s -passes, -mtriple, -mcpu, -mattr, --no-verify and --require-proof.
    Raises `InputError` for bad IR or a bad setting.

    >>> "ret i32 %x" in optimize("define i32 @same(i32 %x) { ret i32 %x }", triple="x86_64-linux-gnu", cpu="znver4")
    True
    """
    if not isinstance(ir, str | bytes):
        raise TypeError(f"ir must be LLVM's text or bitcode, as str or bytes, not {type(ir).__name__}")
    names = None if passes is None else pass_names(passes) if isinstance(passes, str) else tuple(passes)
    options = Options(names, triple, cpu, features, verify=verify, require_proof=require_proof)
    text, report = optimize_source(ir, "<input>", options)
    for warning in report.warnings:
        warnings.warn(warning, LanewiseWarning, stacklevel=2)
    return text
