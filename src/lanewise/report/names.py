"""Names as the user typed them, from LLVM's escapes and from C++'s mangled symbols."""

import ctypes
import ctypes.util
import os
import re
from functools import cache


def unescaped(text: str) -> str:
    r"""The text of one of LLVM's quoted strings or names.

    >>> unescaped(r'"caf\C3\A9\\.c"')
    'café\\.c'
    """
    raw = text.removeprefix('"').removesuffix('"').encode(errors="surrogateescape")
    raw = re.sub(rb"\\([0-9A-Fa-f]{2})|\\\\", lambda found: bytes.fromhex((found[1] or b"5C").decode()), raw)
    return os.fsdecode(raw)


def readable(message: str) -> str:
    """With each `name` in it as it was typed.

    >>> readable(r'it calls `_ZN1A3addEi` and `gr\\C3\\B6n`')
    'it calls `A::add` and `grön`'
    """
    return re.sub(r"`([^`]*)`", lambda found: f"`{qualified(unescaped(found[1]))}`", message)


def qualified(symbol: str) -> str:
    """With its namespaces and classes, but without its parameters and its result.

    >>> qualified("_ZN12_GLOBAL__N_11n3maxIiEET_S2_S2_"), qualified("_ZNK1VclEi"), qualified("main")
    ('n::max<int>', 'V::operator()', 'main')
    """
    text = _demangled(symbol).replace("(anonymous namespace)::", "") if symbol.startswith("_Z") else symbol
    plain = re.sub(r"operator(\(\)|[^(]+)", lambda found: "o" * len(found[0]), text)
    depth, start, end = 0, 0, len(text)
    for at, letter in enumerate(plain):
        if not depth and letter == "(":
            end = at
        elif not depth and letter == " " and end == len(text):
            start = at + 1
        depth += (letter in "(<{") - (letter in ")>}")
    return re.sub(r"\[abi:[^]]*\]", "", text[start:end])


@cache
def _runtime() -> ctypes.CDLL:
    return ctypes.CDLL(ctypes.util.find_library("stdc++") or ctypes.util.find_library("c++"))


def _demangled(symbol: str) -> str:
    demangle = _runtime()["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    if not (made := demangle(os.fsencode(symbol), None, None, ctypes.byref(ctypes.c_int()))):
        return symbol
    text = ctypes.string_at(made)
    _runtime().free(ctypes.c_void_p(made))
    return os.fsdecode(text)
