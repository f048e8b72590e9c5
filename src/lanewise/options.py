"""Every setting of one run of the optimizer."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field

LEVELS = ("x86-64-v2", "x86-64-v3", "x86-64-v4")


def strict_by_environment() -> bool:
    return os.environ.get("LANEWISE_STRICT", "0") not in ("", "0")


def pass_names(text: str) -> tuple[str, ...]:
    """As in opt, the list may name the level that its passes run at.

    >>> pass_names("function(slp-vectorizer, tidy)")
    ('slp-vectorizer', 'tidy')
    """
    return tuple(re.findall(r"[^,\s]+", re.sub(r"\b(?:module|function)\(|\)", "", text)))


@dataclass(frozen=True)
class Options:
    passes: tuple[str, ...] | None = None  # None is the default pipeline
    triple: str = ""
    cpu: str = ""
    features: str = ""
    cpus: tuple[str, ...] = ()  # the `LEVELS` that get versions, rising. Then each function's time is estimated

    slp_threshold: float = 0.0  # the gain that a plan must exceed
    slp_max_reg_size: int = 0  # bits; 0 leaves it to the target
    slp_max_vf: int = 0  # lanes; 0 is no limit
    slp_vectorize_hor: bool = True
    vector_combine: bool = True
    binop_extract_shuffle: bool = True
    vectorizes_loops: bool = True  # else only those that a pragma asks for
    loop_vectorizer_follows: bool = False  # LLVM's is yet to run
    links_libmvec: bool = False  # as each C program does that links glibc's libm

    preview: Callable[[str], str] | None = None  # what that makes of a module's text, where it can be asked
    verify: bool = True
    require_proof: bool = True  # else a change that the checker cannot decide is kept
    bisect_limit: int = -1  # apply only this many rewrites; -1 is no limit
    strict: bool = field(default_factory=strict_by_environment)

    explain: bool = False  # keep the remarks of plans that lost, and the graphs of all
    snapshots: bool = False  # keep each function's text after each pass
    progress: Callable[[str], None] | None = None  # is told which function comes next
