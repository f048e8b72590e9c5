"""Moves modules between files' bytes, LLVM and canonical text."""

import codecs
import re
from graphlib import CycleError, TopologicalSorter
from typing import Any

import llvmlite.binding as binding

from lanewise.errors import InputError, check_size
from lanewise.llvm import machines
from lanewise.llvm.isolation import Crash, isolated

MOST_BRACKETS = 1000
_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_TRIPLE = re.compile(r'^[^;\n]*?\btarget\s+triple\s*=\s*"([^"]*)"', re.M)
_LAYOUT = re.compile(r'^[^;\n]*?\btarget\s+datalayout\s*=\s*"[^"]', re.M)
_TYPE_NAME = re.compile(r'%(?:"[^"\n]*"|[-\w.$]+)')
_TYPE = re.compile(rf"^[ \t]*({_TYPE_NAME.pattern})[ \t]*=[ \t]*type [^;\n]*[}}>](?=[ \t\r]*(?:;|$))", re.M)
_FEW_TYPES = 1000  # these keep their lines, for the sake of error messages


def read(source: str | bytes, name: str = "<input>", triple: str = "") -> str:
    """The canonical text of a user's module, whatever state that is in.

    As in opt, `triple` replaces the module's own, and a module with no data layout gets its triple's.
    """
    check_size(len(source), name)
    try:
        return isolated(lambda: _completed(source, name, triple))[0]
    except Crash as crash:
        what = "the bitcode is corrupt" if is_bitcode(source) else "the IR is invalid or nested too deeply"
        raise InputError(f"{name}: {what}; LLVM stopped reading it: {str(crash)[:2000]}") from None


def is_bitcode(source: str | bytes) -> bool:
    return isinstance(source, bytes) and source.startswith(_BITCODE_MAGIC)


def parse(source: str | bytes, name: str = "<input>") -> Any:
    """LLVM's verified module for text or bitcode. Input that may be corrupt goes through `read` instead."""
    try:
        context = binding.create_context()
        if is_bitcode(source):
            module = binding.parse_bitcode(source, context)
        else:
            module = binding.parse_assembly(_text(source, name), context)
        module.verify()
    except RuntimeError as error:
        raise InputError(_message(str(error), name)) from None
    except UnicodeDecodeError as error:  # LLVM's message quotes a name that is not UTF-8
        raise InputError(_message(error.object.decode(errors="replace"), name)) from None
    return module


def canonical_text(source: str | bytes, name: str = "<input>") -> str:
    return str(parse(source, name))


def bitcode(text: str) -> bytes:
    return bytes(parse(text).as_bitcode())


def _completed(source: str | bytes, name: str, triple: str) -> str:
    if not is_bitcode(source):
        source = _text(source, name)
        _check_nesting(source, name)
        source = _outer_types_first(source)
        own = _TRIPLE.search(source)
        layout = "" if _LAYOUT.search(source) else machines.data_layout(triple or (own[1] if own else ""))
        if layout:  # LLVM needs it while parsing, for alignments that the text leaves out
            parse(source, name)  # so that an error quotes the user's own first line
            source = f'target datalayout = "{layout}" {source}'
    module = parse(source, name)
    module.triple = triple or module.triple
    module.data_layout = module.data_layout or machines.data_layout(module.triple)
    return str(module)


def _text(source: str | bytes, name: str) -> str:
    try:
        if isinstance(source, str):
            text = source.removeprefix("\ufeff")
        else:  # PowerShell's `>` writes UTF-16
            is_wide = source[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            text = source.decode("utf-16") if is_wide else source.decode("utf-8-sig", "surrogateescape")
            text = re.sub("[\udc80-\udcff]", lambda byte: f"\\{ord(byte[0]) & 255:X}", text)  # LLVM reads bytes
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: this starts as UTF-16 text, but is not") from None
    if "\0" in text:  # LLVM would take it for the end of the module
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name}:{line}: a NUL byte; this is neither LLVM's text nor its bitcode")
    return text


def _check_nesting(text: str, name: str) -> None:
    """LLVM's parser recurses without a limit."""
    code = re.sub(r'"[^"\n]*"|;.*', "", text)
    depth = 0
    for bracket in re.finditer(r"([\[({<])|[\])}>]", code):
        depth += 1 if bracket[1] else -1
        if depth > MOST_BRACKETS:
            line = code.count("\n", 0, bracket.start()) + 1
            raise InputError(f"{name}:{line}: brackets nest more than {MOST_BRACKETS} deep, which is lanewise's limit")


def _outer_types_first(text: str) -> str:
    """As LLVM prints them. At each definition, its parser walks all the members that are defined by then."""
    lines = {found[1]: found[0] for found in _TYPE.finditer(text)}
    if len(lines) <= _FEW_TYPES or len(lines) < len(_TYPE.findall(text)):
        return text
    members = {name: [each for each in _TYPE_NAME.findall(line)[1:] if each in lines] for name, line in lines.items()}
    try:
        order = list(TopologicalSorter(members).static_order())
    except CycleError:  # LLVM says where
        return text
    return _TYPE.sub(lambda _: lines[order.pop()], text)


def _message(said: str, name: str) -> str:
    said = re.sub(r"^LLVM (IR|bitcode) parsing error\n", "", said).rstrip()
    if place := re.match(r"<string>(:\d+:\d+): error", said):
        return name + place[1] + said[place.end() :]
    return f"{name}: {said}"
