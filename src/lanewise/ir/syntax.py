"""Reads types, constants and attributes from a line of LLVM's canonical text."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable

from lanewise.ir import types, values
from lanewise.ir.layout import DataLayout
from lanewise.ir.types import FLOAT, FLOATS, ArrayType, FloatType, IntType, StructType, Type, VectorType
from lanewise.ir.values import Constant, ConstInt

TOKEN = re.compile(r'[-+\w.$#:]+(?:"[^"]*")?|[%@!$]?"[^"]*"|[%@!][-\w.$\\]+|\S')
_NEEDS_CARE = re.compile(r"[^-\w.%@, =]|\S=")
MAX_DEPTH = 100  # of a type; the analyses recurse over its members
TOO_DEEP = f"a type or a constant nested more than {MAX_DEPTH} deep"
_OPENERS, _CLOSERS = frozenset("([{<"), frozenset(")]}>")
_PLAIN_TYPES: dict[str, Type] = {
    **FLOATS,
    **{each.text: each for each in (types.I1, types.I8, types.I16, types.I32, types.I64)},
    **{name: types.other(name) for name in ("void", "label", "metadata", "token", "x86_amx")},
}
_INTEGER_TYPE = re.compile(r"i\d+")
_CONSTANT_WORDS = frozenset(
    {
        *("true", "false", "null", "none", "undef", "poison", "zeroinitializer", "splat", "asm", "blockaddress"),
        *("getelementptr", "bitcast", "ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast", "trunc", "add", "sub"),
        *("xor", "extractelement", "insertelement", "shufflevector", "dso_local_equivalent", "no_cfi", "ptrauth"),
    }
)


class UnsupportedSyntax(Exception):
    """Valid IR that we do not read. The function is left as it came."""


def spell(tokens: list[str]) -> str:
    text = tokens[0] if tokens else ""
    for before, token in zip(tokens, tokens[1:], strict=False):  # noqa: RUF007
        text += token if token in "(),=" or before in "(=" else " " + token
    return text


class Cursor:
    """A position in the tokens of one line."""

    def __init__(self, layout: DataLayout, named_type: Callable[[str], Type | None], line: str = "") -> None:
        self.layout, self.named_type = layout, named_type
        self.load(line)

    def load(self, line: str) -> None:
        is_plain = _NEEDS_CARE.search(line) is None  # as most are: a split is three times quicker
        self.tokens: list[str] = line.replace(",", " ,").split() if is_plain else TOKEN.findall(line)
        self.tokens.append("")
        self.at = 0

    def peek(self) -> str:
        return self.tokens[self.at]

    def take(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, token: str) -> bool:
        if self.tokens[self.at] == token:
            self.at += 1
            return True
        return False

    def rest(self) -> list[str]:
        return self.tokens[self.at : -1]

    def skip_group(self) -> None:
        """Pass over a bracket and all that it holds."""
        depth = 0
        while True:
            token = self.take()
            depth += (token in _OPENERS) - (token in _CLOSERS)
            if depth == 0:
                return

    def at_type(self) -> bool:
        token = self.peek()
        return token in _PLAIN_TYPES or token in ("ptr", "target") or token[0] in "<[{%" or _is_integer_type(token)

    def at_value(self) -> bool:
        token = self.peek()
        return (not token[0].isalpha() and token[0] != '"') or token in _CONSTANT_WORDS or token.startswith('c"')

    def attributes(self, until: Callable[[], bool]) -> tuple[str, ...]:
        """Words such as `noundef`, `align 4` and `range(i32 0, 8)`."""
        found = []
        while not until():
            start = self.at
            word = self.take()
            if self.peek() == "(":
                self.skip_group()
            elif self.accept("=") or word in ("align", "cc"):
                self.at += 1
            found.append(word if self.at == start + 1 else spell(self.tokens[start : self.at]))
        return tuple(found)

    def type(self) -> Type:
        token = self.tokens[self.at]
        self.at += 1
        if plain := _PLAIN_TYPES.get(token):
            return plain
        if token == "ptr":
            if self.tokens[self.at] != "addrspace":
                return types.PTR
            self.at += 4
            return types.pointer(int(self.tokens[self.at - 2]))
        if token == "{" or (token == "<" and self.accept("{")):
            fields = []
            while not self.accept("}"):
                fields.append(self.type())
                self.accept(",")
            return _shallow(types.struct(tuple(fields), token == "<" and self.accept(">"), ""))
        if token in "<[":
            is_scalable = self.accept("vscale") and self.accept("x")
            count = int(self.take())
            self.at += 1
            element = self.type()
            self.at += 1
            if token == "[":
                return _shallow(types.array(element, count))
            return types.scalable(element, count) if is_scalable else types.vector(element, count)
        if _is_integer_type(token):
            return types.integer(int(token[1:]))
        if token == "target":
            start = self.at - 1
            self.skip_group()
            return types.other(spell(self.tokens[start : self.at]))
        if named := self.named_type(token):
            return named
        raise UnsupportedSyntax(f"the type {token}")

    def constant(self, type: Type) -> Constant:
        start = self.at
        token = self.take()
        if token[0] == "@":
            return values.global_address(type, token)
        if token[0] in "-0123456789" and len(token) < 4000:
            if isinstance(type, IntType):
                return values.const_int(type, int(token))
            return _float(type, token) if isinstance(type, FloatType) and type.bits <= 64 else self._text(type, start)
        if token in ("true", "false"):
            return values.const_int(type, int(token == "true"))
        if token in ("poison", "undef"):
            return values.poison(type) if token == "poison" else values.undef(type)
        if token in ("zeroinitializer", "null"):
            return values.zero(type)
        if token == "splat" and isinstance(type, VectorType):
            return values.splat(type, self._elements()[0])
        if token in _OPENERS:
            packed = token == "<" and self.peek() == "{"
            self.at -= not packed
            elements = self._elements()
            self.at += packed
            return values.const_aggregate(type, elements)
        if token == "getelementptr" and (made := self._offset(type, start)):
            return made
        self.at = start + 1
        return self._expression(type, start)

    def _elements(self) -> tuple[Constant, ...]:
        self.at += 1
        found = []
        while self.peek() not in _CLOSERS:
            found.append(self.constant(self.type()))
            self.accept(",")
        self.at += 1
        return tuple(found)

    def _offset(self, type: Type, start: int) -> Constant | None:
        while self.peek() != "(":
            if self.take() == "inrange":
                return None
        self.at += 1
        stepped = self.type()
        base, *indices = self._elements()
        if isinstance(type, VectorType) or not self.layout.is_sized(stepped):
            return None
        offset, stepped = 0, types.array(stepped, 0)
        for index in indices:
            if not isinstance(index, ConstInt) or not isinstance(stepped, (ArrayType, StructType)):
                return None
            if isinstance(stepped, StructType):
                offset += self.layout.field_offset(stepped, index.value)
            else:
                offset += index.signed * self.layout.stride(stepped.element)
            stepped = types.member(stepped, index.value)
        return values.const_offset(type, spell(self.tokens[start : self.at]), base, offset)

    def _expression(self, type: Type, start: int) -> Constant:
        head = self.tokens[start]
        if head == "asm":
            while self.peek() != "(":
                self.at += 1
        elif head in ("dso_local_equivalent", "no_cfi"):
            self.at += 1
        elif head[0] == "!":
            if self.peek() in _OPENERS:
                self.skip_group()
        elif head in _CONSTANT_WORDS and head != "none":
            while self.peek() != "(":
                if self.take() == "inrange":
                    self.skip_group()
            self.skip_group()
        return self._text(type, start)

    def _text(self, type: Type, start: int) -> Constant:
        return values.const_text(type, spell(self.tokens[start : self.at]))


def _shallow(type: Type) -> Type:
    if type.depth > MAX_DEPTH:
        raise UnsupportedSyntax(TOO_DEEP)
    return type


def _is_integer_type(token: str) -> bool:
    return _INTEGER_TYPE.fullmatch(token) is not None


def _float(type: Type, token: str) -> Constant:
    if not token.startswith("0x"):
        return values.const_float(type, float(token))
    if token[2] in "HR":
        return values.float_from_bits(type, int(token[3:], 16))
    bits = int(token, 16)
    if type is not FLOAT:
        return values.float_from_bits(type, bits)
    if bits >> 52 & 0x7FF == 0x7FF:
        return values.float_from_bits(type, bits >> 63 << 31 | 0xFF << 23 | bits >> 29 & 0x7FFFFF)
    return values.const_float(type, struct.unpack("<d", struct.pack("<Q", bits))[0])
