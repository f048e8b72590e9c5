"""A module as LLVM's canonical text, of which only the parts that a pass asks for are parsed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from lanewise.ir import types
from lanewise.ir.function import Function, Instruction
from lanewise.ir.layout import DataLayout
from lanewise.ir.parser import parse_function
from lanewise.ir.printer import print_function
from lanewise.ir.syntax import TOO_DEEP, Cursor, UnsupportedSyntax
from lanewise.ir.types import StructType, Type
from lanewise.ir.values import ConstAggregate, Constant, const_int

_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_HEADER = re.compile(rf"^(define|declare) [^@\n]*@({_NAME})\(.*", re.M)
_ATTRIBUTE = re.compile(r'"([^"]*)"(?:="([^"]*)")?|(\w+)(?:\(([^)]*)\)|=(\w+))?')
_REPLACEABLE = frozenset({"weak", "linkonce", "common", "extern_weak", "appending", "externally_initialized"})


@lru_cache(4096)
def _operands_of(node_text: str) -> tuple[str, ...]:
    return tuple(re.findall(r'!"[^"]*"|[^,\s][^,]*', node_text.partition("{")[2][:-1]))


class Variable(NamedTuple):
    """A global variable."""

    type: Type
    align: int  # 0 if it names none
    constant: bool
    exact: bool  # the linker cannot put another size or other contents in its place, nor leave it null
    line: str


class Module:
    def __init__(self, text: str) -> None:
        self.text = text
        self.triple = self._target("triple")
        self.layout = DataLayout(self._target("datalayout"))
        self._headers: dict[str, str] = {}
        self._bodies: dict[str, tuple[int, int]] = {}
        for found in _HEADER.finditer(text):
            self._headers[found[2]] = found[0]
            if found[1] == "define":
                self._bodies[found[2]] = found.start(), text.index("\n}", found.end()) + 2
        self._replaced: dict[str, str] = {}
        self._types: dict[str, Type] = {}
        self._groups: dict[str, dict[str, str]] = {}
        self._declared: dict[str, dict[str, str]] = {}
        self._adopted: dict[str, str] = {}
        self._added: dict[str, str] = {}  # lines, by what they define
        self._interned: dict[str, str] = {}
        self.elements, self._variable = cache(self._elements), cache(self._read_variable)  # a table's line is long

    def __str__(self) -> str:
        return self._with(self._replaced)

    def with_only(self, name: str) -> str:
        """The module's text with the changes to one function alone."""
        return self._with({name: self._replaced[name]})

    def with_texts(self, texts: dict[str, str]) -> str:
        """The module's text with these in place of some functions."""
        return self._with(self._replaced | texts)

    def _with(self, replaced: dict[str, str]) -> str:
        pieces, done = [], 0
        for name, (start, end) in self._bodies.items():
            if name in replaced:
                pieces += [self.text[done:start], replaced[name]]
                done = end
        return "".join([*pieces, self.text[done:], *self._added.values()])

    @property
    def function_names(self) -> list[str]:
        """The functions that have a body, in order, spelt without the `@`."""
        return list(self._bodies)

    @property
    def global_names(self) -> list[str]:
        """The variables, aliases and ifuncs, spelt with the `@`."""
        return list(self._variable_lines)

    def defines(self, name: str) -> bool:
        """Whether it has a body for the function."""
        return name in self._bodies

    @property
    def changed(self) -> list[str]:
        return list(self._replaced)

    def function_text(self, name: str) -> str:
        start, end = self._bodies[name]
        return self._replaced.get(name) or self.text[start:end]

    def parse(self, name: str) -> Function:
        """A fresh copy of a function as it came or was adopted. Raises `UnsupportedSyntax` if it must stay so."""
        if name in self._address_taken:
            raise UnsupportedSyntax("a block whose address is taken")
        start, end = self._bodies[name]
        try:
            return parse_function(self, self._adopted.get(name) or self.text[start:end])
        except RecursionError:
            raise UnsupportedSyntax(TOO_DEEP) from None

    def replace(self, function: Function) -> None:
        self.replace_text(function.name, print_function(function))

    def replace_text(self, name: str, text: str) -> None:
        self._replaced[name] = text

    def adopt(self, name: str, text: str) -> None:
        """Start again from what another optimizer has made of a function."""
        self._adopted[name] = text

    def restore(self, name: str) -> None:
        self._replaced.pop(name, None)

    def header(self, name: str) -> str | None:
        """The `define` or `declare` line of a function."""
        return self._headers.get(name)

    def declare(self, name: str, line: str) -> None:
        """Add the declaration `line` of a function, unless the module has the name. Intrinsics need none."""
        if name not in self._headers:
            self._headers[name] = line
            self._added[name] = f"\n{line}\n"

    def define_constant(self, name: str, contents: str) -> None:
        """Add a private global, unless the module has the name."""
        if name not in self._variable_lines:
            line = self._variable_lines[name] = f"private unnamed_addr constant {contents}"
            self._added[name] = f"\n{name} = {line}\n"

    def attribute_text(self, group: str) -> str:
        return self._group_lines[group]

    def attributes_in(self, words: Iterable[str]) -> dict[str, str]:
        """The attributes of the groups, such as `#0`, among `words`."""
        merged: dict[str, str] = {}
        for word in words:
            if word in self._group_lines:
                if word not in self._groups:
                    found = _ATTRIBUTE.findall(self._group_lines[word])
                    self._groups[word] = {each[0] or each[2]: each[1] or each[3] or each[4] for each in found}
                merged |= self._groups[word]
        return merged

    def function_attributes(self, name: str) -> dict[str, str]:
        if name not in self._declared:
            self._declared[name] = self.attributes_in(self._headers.get(name, "").split())
        return self._declared[name]

    def call_attributes(self, call: Instruction) -> dict[str, str]:
        """The function attributes of a call and of its callee."""
        declared = self.function_attributes(call.callee)
        return declared | self.attributes_in(call.call.attributes) if call.call and call.call.attributes else declared

    def named_type(self, name: str) -> Type | None:
        if name not in self._types and name in self._type_lines:
            line = self._type_lines[name]
            try:
                body = None if line == "opaque" else self._cursor(line).type()
            except RecursionError:
                raise UnsupportedSyntax(TOO_DEEP) from None
            is_struct = isinstance(body, StructType)
            self._types[name] = types.struct(body.fields, body.packed, name) if is_struct else types.other(name)  # type: ignore[union-attr]
        return self._types.get(name)

    def type_text(self, name: str) -> str:
        """The body of a named type; empty for any other name."""
        return self._type_lines.get(name, "")

    def global_text(self, name: str) -> str:
        """What follows the `=` of a variable, an alias or an ifunc; empty for any other name."""
        return self._variable_lines.get(name, "")

    def variable(self, name: str) -> Variable | None:
        """The global variable called `name`, with the `@`; None for a function or an alias."""
        return self._variable(self.global_text(name))

    def _read_variable(self, line: str) -> Variable | None:
        found = re.match(r"((?:[\w()]+ )*?)(global|constant) ", line)
        if not found:
            return None
        align = re.search(r', align (\d+)[^"]*$', line)
        exact = _REPLACEABLE.isdisjoint(found[1].split())
        type = self._cursor(line[found.end() :]).type()
        return Variable(type, int(align[1]) if align else 0, found[2] == "constant", exact, line)

    def initializer(self, name: str) -> Constant | None:
        """The contents of a global that can never change."""
        variable = self.variable(name)
        if not variable or not variable.constant or not variable.exact or variable.line.startswith("external"):
            return None
        cursor = self._cursor(variable.line.partition("constant ")[2])
        return cursor.constant(cursor.type())

    def _elements(self, name: str) -> tuple[Constant, ...]:
        """Those of an array that can never change; none for any other global."""
        contents = self.initializer(name)
        if contents and contents.text.startswith('c"'):
            spelt = re.findall(r"\\(\w\w)|\\?(.)", contents.text[2:-1])
            return tuple(const_int(types.I8, int(code, 16) if code else ord(plain)) for code, plain in spelt)
        return contents.elements if isinstance(contents, ConstAggregate) else ()

    def metadata(self, node: str) -> str:
        """The text of a metadata node such as `!7`."""
        return self._metadata_lines.get(node, "")

    def metadata_operands(self, node: str) -> list[str]:
        """The operands of a plain node: `!{!1, i64 0}` gives `["!1", "i64 0"]`."""
        return list(_operands_of(self.metadata(node)))

    def add_metadata(self, text: str) -> str:
        """Add a node and return its name. `!self` in `text` stands for that name."""
        node = f"!{len(self._metadata_lines)}"  # canonical text numbers its nodes from 0 without gaps
        self.define_metadata(node, text.replace("!self", node))
        return node

    def define_metadata(self, node: str, text: str) -> None:
        self._metadata_lines[node], self._added[node] = text, f"\n{node} = {text}\n"

    @property
    def metadata_names(self) -> list[str]:
        return [f"!{at}" for at in range(len(self._metadata_lines))]

    def intern_attributes(self, text: str) -> str:
        """The attribute group with this text, which is added if there is none."""
        groups = self._group_lines
        if not (group := next((name for name, each in groups.items() if each == text), "")):
            group = f"#{len(groups)}"
            groups[group], self._added[group] = text, f"\nattributes {group} = {{{text}}}\n"
        return group

    def intern_metadata(self, text: str) -> str:
        """The node with this text, which is added the first time that it is asked for."""
        if text not in self._interned:
            self._interned[text] = self.add_metadata(text)
        return self._interned[text]

    def _cursor(self, line: str) -> Cursor:
        return Cursor(self.layout, self.named_type, line)

    def _target(self, what: str) -> str:
        found = re.search(rf'^target {what} = "(.*)"', self.text, re.M)
        return found[1] if found else ""

    def _lines(self, pattern: str) -> dict[str, str]:
        return dict(re.findall("\n" + pattern, self.text))

    @cached_property
    def _type_lines(self) -> dict[str, str]:
        return self._lines(rf"(%{_NAME}) = type (.*)")

    @cached_property
    def _variable_lines(self) -> dict[str, str]:
        return self._lines(rf"(@{_NAME}) = (.*)")

    @cached_property
    def _group_lines(self) -> dict[str, str]:
        return self._lines(r"attributes (#\d+) = \{(.*)\}")

    @cached_property
    def _metadata_lines(self) -> dict[str, str]:
        return self._lines(r"(!\d+) = (.*)")

    @cached_property
    def _address_taken(self) -> set[str]:
        return set(re.findall(rf"blockaddress\(@({_NAME})", self.text))
