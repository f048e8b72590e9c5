"""Parses one function of LLVM's canonical text, which LLVM has verified."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from lanewise.ir import types
from lanewise.ir.function import Block, Call, DebugRecord, Function, Instruction
from lanewise.ir.operations import FAST, INTRINSICS, MASKED_ACCESSES, NO_FLAGS, OPERATIONS, POISON_FLAGS
from lanewise.ir.syntax import Cursor, UnsupportedSyntax, spell
from lanewise.ir.types import I1, VOID, ScalableType, Type, VectorType
from lanewise.ir.values import Argument, ConstInt, Local, Value, lanes_of

if TYPE_CHECKING:
    from lanewise.ir.module import Module

_FLAG_WORDS = FAST | POISON_FLAGS | {"fast"}
_ATTACHMENTS = re.compile(r"(?:, ![-\w.$\\]+ !\d+)+$")
_CONTINUED = re.compile(r"\n(?:    +(?=[^ #])|  (?=\]))")
_LABEL = re.compile(r'("[^"]*"|[^\s:]+):')
_RECORD_VALUE = re.compile(r'(%(?:"[^"]*"|[-\w.$]+))(?=[,)])')
_TYPE_SUFFIXES = re.compile(r"(?:\.(?:v\d+)?(?:[ifp]|bf)\d+)+$")


def parse_function(module: Module, text: str) -> Function:
    """Raises `UnsupportedSyntax` for funclets, computed branches and other rarities."""
    return _Parser(module).function(text)


class _Parser(Cursor):
    def __init__(self, module: Module) -> None:
        super().__init__(module.layout, module.named_type)
        self.module = module
        self.locals: dict[str, Local] = {}
        self.forward: dict[Value, str] = {}  # stand-ins for values that are used before their line
        self.blocks: dict[str, Block] = {}
        self.attachments: dict[str, dict[str, str]] = {}

    def function(self, text: str) -> Function:
        header, *lines = _CONTINUED.sub(" ", text).split("\n")
        self.made = function = self.header(header)
        block = None
        placed: list[tuple[Block, Instruction, list[str]]] = []
        records: list[str] = []
        for line in lines:
            if line.startswith("    #"):
                records.append(line.strip())
            elif line.startswith("  "):
                if block is None:
                    unnamed = sum(argument.name is None for argument in function.arguments)
                    function.blocks.append(block := self.block(f"%{unnamed}"))
                placed.append((block, self.instruction(line), records))
                records = []
            elif label := _LABEL.match(line):
                function.blocks.append(block := self.block("%" + label[1]))
        for block, instruction, records in placed:
            if self.forward:
                instruction.operands = [self.resolved(operand) for operand in instruction.operands]
            if records:
                instruction.records = tuple(map(self.record, records))
            block.insert(instruction)
        function.edits = 0
        return function

    def header(self, line: str) -> Function:
        self.load(line)
        self.at = 1
        prefix = self.attributes(self.at_type)
        return_type, name = self.type(), self.take()
        function = Function(self.module, name[1:], return_type, [])
        self.at += 1
        while not self.accept(")"):
            if self.accept("..."):
                function.variadic = True
                continue
            type, attributes, local = self.type(), self.attributes(self.at_value), self.take()
            self.locals[local] = argument = Argument(type, _name(local), attributes)
            function.arguments.append(argument)
            self.accept(",")
        function.prefix, function.suffix = prefix, spell(self.rest()[:-1])
        function.attributes = self.module.attributes_in(self.rest())
        return function

    def block(self, name: str) -> Block:
        if name not in self.blocks:
            self.blocks[name] = Block(self.made, _name(name))
        return self.blocks[name]

    def label(self) -> Block:
        self.at += 2
        return self.block(self.tokens[self.at - 1])

    def local(self, name: str, type: Type) -> Value:
        if known := self.locals.get(name):
            return known
        stand_in = Argument(type, None)
        self.forward[stand_in] = name
        return stand_in

    def resolved(self, value: Value) -> Value:
        return self.locals[self.forward[value]] if value in self.forward else value

    def value(self, type: Type) -> Value:
        """An operand, and the comma after it."""
        token = self.tokens[self.at]
        if token[0] == "%":
            self.at += 1
            found = self.local(token, type)
        else:
            found = self.constant(type)
        if self.tokens[self.at] == ",":
            self.at += 1
        return found

    def typed(self) -> Value:
        return self.value(self.type())

    def operands(self) -> list[Value]:
        found = []
        while self.peek():
            found.append(self.typed())
        return found

    def flags(self) -> frozenset[str]:
        start = self.at
        while self.tokens[self.at] in _FLAG_WORDS:
            self.at += 1
        if self.at == start:
            return NO_FLAGS
        return FAST if self.tokens[start] == "fast" else frozenset(self.tokens[start : self.at])

    def record(self, line: str) -> DebugRecord:
        pieces = _RECORD_VALUE.split(line)
        if any(name not in self.locals for name in pieces[1::2]):
            raise UnsupportedSyntax("a debug record of an unusual form")
        return DebugRecord(tuple(pieces[::2]), tuple(self.locals[name] for name in pieces[1::2]))

    def instruction(self, line: str) -> Instruction:
        attached = _ATTACHMENTS.search(line) if ", !" in line else None
        self.load(line[: attached.start()] if attached else line)
        name = self.tokens[0] if self.tokens[0][0] == "%" else None
        self.at = 2 if name else 0
        op = self.take()
        if op not in _READERS:
            raise UnsupportedSyntax(f"the instruction {op}")
        made = _READERS[op](self, op)
        if attached:
            if attached[0] not in self.attachments:
                pairs = (each.split(" ") for each in attached[0].split(", !")[1:])
                self.attachments[attached[0]] = {kind: node for kind, node in pairs}
            made.metadata = self.attachments[attached[0]]
        if name:
            made.name = _name(name)
            self.locals[name] = made
        return made

    def binary(self, op: str) -> Instruction:
        flags, type = self.flags(), self.type()
        return Instruction(op, type, (self.value(type), self.value(type)), flags)

    def unary(self, op: str) -> Instruction:
        flags, operand = self.flags(), self.typed()
        return Instruction(op, self.type() if self.accept("to") else operand.type, (operand,), flags)

    def compare(self, op: str) -> Instruction:
        flags, predicate, type = self.flags(), self.take(), self.type()
        operands = self.value(type), self.value(type)
        return Instruction(op, types.shaped_like(type, I1), operands, flags, predicate=predicate)

    def select(self, op: str) -> Instruction:
        flags, operands = self.flags(), self.operands()
        return Instruction(op, operands[1].type, operands, flags)

    def element(self, op: str) -> Instruction:
        operands = self.operands()
        type = operands[0].type
        return Instruction(op, types.member(type, 0) if op == "extractelement" else type, operands)

    def shuffle(self, op: str) -> Instruction:
        start = self.at
        first, second, mask = self.operands()
        lanes = lanes_of(mask)
        if lanes is None:
            self.at = start
            return self.opaque("scalable." + op, types.shaped_like(mask.type, types.member(first.type, 0)))
        indices = tuple(lane.value if isinstance(lane, ConstInt) else -1 for lane in lanes)
        return Instruction(op, types.vector(first.type.scalar, len(lanes)), (first, second), indices=indices)

    def field(self, op: str) -> Instruction:
        operands = [self.typed() for _ in range(1 if op == "extractvalue" else 2)]
        indices, type = tuple(map(int, self.rest()[::2])), operands[0].type
        if op == "extractvalue":
            for index in indices:
                type = types.member(type, index)
        return Instruction(op, type, operands, indices=indices)

    def address(self, op: str) -> Instruction:
        flags, stepped = self.flags(), self.type()
        self.at += 1
        operands = self.operands()
        type = operands[0].type
        for operand in operands:
            if isinstance(operand.type, (VectorType, ScalableType)):
                type = types.shaped_like(operand.type, types.member(type, 0))
        return Instruction(op, type, operands, flags, element_type=stepped)

    def access(self, op: str) -> Instruction:
        flags = frozenset(word for word in ("atomic", "volatile") if self.accept(word))
        if op == "load":
            type = self.type()
            self.at += 1
            operands = [self.typed()]
        else:
            type, operands = VOID, [self.typed(), self.typed()]
        *ordering, _, align = self.rest()
        if not flags:
            return Instruction(op, type, operands, align=int(align))
        return Instruction("ordered." + op, type, operands, flags, align=int(align), template=(spell(ordering[:-1]),))

    def alloca(self, op: str) -> Instruction:
        flags = frozenset(word for word in ("inalloca", "swifterror") if self.accept(word))
        held = self.type()
        self.accept(",")
        count = [] if self.peek() == "align" else [self.typed()]
        rest = self.rest()
        type = types.pointer(int(rest[-2]) if "addrspace" in rest else 0)
        return Instruction(op, type, count, flags, align=int(rest[1]), element_type=held)

    def phi(self, op: str) -> Instruction:
        flags, type = self.flags(), self.type()
        operands, sources = [], []
        while self.accept("["):
            operands.append(self.value(type))
            sources.append(self.block(self.take()))
            self.at += 1
            self.accept(",")
        return Instruction(op, type, operands, flags, targets=tuple(sources))

    def terminator(self, op: str) -> Instruction:
        operands, targets = [], []
        while token := self.peek():
            if token == "label":
                targets.append(self.label())
            elif token in (",", "void") or (op == "switch" and token in "[]"):
                self.at += 1
            else:
                operands.append(self.typed())
        return Instruction(op, VOID, operands, targets=tuple(targets))

    def call(self, op: str) -> Instruction:
        tail = ""
        if op.endswith("tail"):
            tail, op = op, self.take()
        flags, prefix, type = self.flags(), self.attributes(self.at_type), self.type()
        start = self.at
        if self.peek() == "(":
            self.skip_group()
        signature = spell(self.tokens[start : self.at])
        callee = self.value(types.PTR)
        self.at += 1
        operands, each_attributes = [], []
        while not self.accept(")"):
            if self.peek() == "..." or (self.peek() == "metadata" and self.tokens[self.at + 1][0] != "!"):
                raise UnsupportedSyntax("a call that forwards varargs or wraps a value in metadata")
            argument_type = self.type()
            each_attributes.append(self.attributes(self.at_value))
            operands.append(self.value(argument_type))
        attributes = self.attributes(lambda: self.peek() in ("", "[", "to"))
        start = self.at
        if self.peek() == "[":
            self.skip_group()
        template, bundled = self.templated(self.tokens[start : self.at])
        targets = tuple(self.label() for word in ("to", "unwind") if self.accept(word))
        site = Call(tail, prefix, signature, tuple(each_attributes), attributes)
        made = Instruction(
            op, type, [*operands, *bundled, callee], flags, targets=targets, call=site, template=template
        )
        known = INTRINSICS.get(_TYPE_SUFFIXES.sub("", made.callee))
        if known and op == "call" and not template[0] and tail != "musttail":
            made.op, made.operands = known, operands
            if known in MASKED_ACCESSES:
                words = each_attributes[made.operands.index(made.pointer, type is VOID)]
                made.align = next((int(word[6:]) for word in words if word.startswith("align ")), 1)
        return made

    def templated(self, tokens: list[str]) -> tuple[tuple[str, ...], list[Value]]:
        """Split text that we do not model around the local values that it names."""
        pieces: list[list[str]] = [[]]
        found = []
        for token in tokens:
            if token[0] == "%" and self.named_type(token) is None:
                found.append(self.local(token, VOID))
                pieces.append([])
            elif token in self.locals:
                raise UnsupportedSyntax(f"{token}, which names both a type and a value")
            else:
                pieces[-1].append(token)
        return tuple(map(spell, pieces)), found

    def opaque(self, op: str, type: Type | None = None) -> Instruction:
        template, operands = self.templated(self.tokens[2 if self.tokens[0][0] == "%" else 0 : -1])
        return Instruction(op, type or self.opaque_type(op), operands, template=template)

    def opaque_type(self, op: str) -> Type:
        if op in ("fence", "resume"):
            return VOID
        if op != "landingpad":  # the others take a pointer first
            self.attributes(self.at_type)
            self.typed()
        return types.struct((self.type(), I1), False, "") if op == "cmpxchg" else self.type()


def _name(spelt: str) -> str | None:
    return None if spelt[1].isdigit() else spelt[1:]


_BY_KIND = {
    "binary": _Parser.binary,
    "unary": _Parser.unary,
    "cast": _Parser.unary,
    "compare": _Parser.compare,
    "select": _Parser.select,
}
_READERS: dict[str, Callable[[_Parser, str], Instruction]] = {
    **{op: _BY_KIND[operation.kind] for op, operation in OPERATIONS.items() if operation.kind in _BY_KIND},
    **dict.fromkeys(("extractelement", "insertelement"), _Parser.element),
    **dict.fromkeys(("extractvalue", "insertvalue"), _Parser.field),
    **dict.fromkeys(("load", "store"), _Parser.access),
    **dict.fromkeys(("br", "switch", "ret", "unreachable"), _Parser.terminator),
    **dict.fromkeys(("call", "invoke", "tail", "musttail", "notail"), _Parser.call),
    **dict.fromkeys(("fence", "resume", "landingpad", "atomicrmw", "cmpxchg", "va_arg"), _Parser.opaque),
    "shufflevector": _Parser.shuffle,
    "getelementptr": _Parser.address,
    "alloca": _Parser.alloca,
    "phi": _Parser.phi,
}
