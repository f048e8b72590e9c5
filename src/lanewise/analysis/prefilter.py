"""Tells from its text alone that the default pipeline can do nothing for a function. Much of C++ is such glue."""

import re

from lanewise.ir.operations import INTRINSICS, OPERATIONS

_ARITHMETIC = [op for op, each in OPERATIONS.items() if each.kind in ("binary", "unary", "select")]
_FLOAT_CASTS = [op for op, each in OPERATIONS.items() if each.kind == "cast" and "fp" in op]
_WORK = re.compile(rf" = (?:phi|{'|'.join(_ARITHMETIC + _FLOAT_CASTS)}) ")
_INTRINSIC = re.compile(rf"@(?:{'|'.join(INTRINSICS)})\.")
_VECTOR = re.compile(r"<\d+ x ")


def is_hopeless(text: str) -> bool:
    """It has no vector, computes nothing but addresses and comparisons, and no block has two stores to join.

    >>> is_hopeless("  %x = load i32, ptr %p\\n  store i32 %x, ptr %q"), is_hopeless("  %y = add i32 %x, 1")
    (True, False)
    """
    if _WORK.search(text) or _VECTOR.search(text) or _INTRINSIC.search(text):
        return False
    return all(block.count("  store ") < 2 for block in text.split("\n\n"))
