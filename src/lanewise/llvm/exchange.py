"""Moves modules between files' bytes, LLVM and canonical text."""

import re
from typing import Any

import llvmlite.binding as binding

from lanewise.errors import InputError


def parse(source: str | bytes, name: str = "<input>") -> Any:
    """LLVM's verified module for text or bitcode."""
    try:
        context = binding.create_context()
        if isinstance(source, bytes) and source.startswith((b"BC\xc0\xde", b"\xde\xc0\x17\x0b")):
            module = binding.parse_bitcode(source, context)
        else:
            module = binding.parse_assembly(source if isinstance(source, str) else source.decode("utf-8-sig"), context)
        module.verify()
    except RuntimeError as error:
        raise InputError(re.sub("<string>", lambda _: name, str(error))) from None
    return module


def canonical_text(source: str | bytes, name: str = "<input>") -> str:
    return str(parse(source, name))
