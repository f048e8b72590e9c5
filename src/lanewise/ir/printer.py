"""Prints our IR as text that LLVM reads. LLVM adds the type suffixes and declarations of intrinsics."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from lanewise.ir.function import Block, Call, DebugRecord, Function, Instruction
from lanewise.ir.operations import FAST, INTRINSICS, MASKED_ACCESSES, OPERATIONS
from lanewise.ir.types import VOID, PointerType
from lanewise.ir.values import Constant, Value

_INTRINSIC_NAMES = {op: name for name, op in INTRINSICS.items()}
_GROUP = re.compile(r"(?<!\S)#\d+")
_BEFORE_ATTRIBUTES = re.compile(r"(?:(?:local_)?unnamed_addr ?)?(?:addrspace\(\d+\) ?)?")


def print_function(function: Function) -> str:
    return Printer(function).function(function)


def name_values(function: Function, numbers: Iterator[int]) -> None:
    """Give each nameless value and block a name that it keeps, where a number would change from print to print."""
    taken = {it.name for it in (*function.arguments, *function.instructions())} | {it.name for it in function.blocks}
    fresh = (name for name in map("t{}".format, numbers) if name not in taken)
    for block in function.blocks:
        block.name = block.name or next(fresh)
        for it in block:
            it.name = it.name or (None if it.type is VOID else next(fresh))


class Printer:
    """Spells instructions. A value with no name, or a name that is taken, gets the next number."""

    def __init__(self, function: Function | None = None) -> None:
        self.names: dict[Value | Block, str] = {}
        self._taken: set[str] = set()
        self._numbered = 0
        if function:
            for argument in function.arguments:
                self.name(argument)
            for block in function.blocks:
                self.name(block)
                for instruction in block:
                    if instruction.type is not VOID:
                        self.name(instruction)

    def name(self, value: Value | Block) -> str:
        if isinstance(value, Constant):
            return value.text
        if value not in self.names:
            wanted = getattr(value, "name", None)
            if wanted is None or wanted in self._taken:
                wanted, self._numbered = str(self._numbered), self._numbered + 1
            self._taken.add(wanted)
            self.names[value] = "%" + wanted
        return self.names[value]

    def typed(self, values: Sequence[Value]) -> str:
        return ", ".join([f"{value.type.text} {self.name(value)}" for value in values])

    def function(self, function: Function) -> str:
        lines = [self.header(function)]
        for block in function.blocks:
            lines.append(self.name(block)[1:] + ":")
            for instruction in block:
                lines += [f"    {self.record(record)}" for record in instruction.records]
                lines.append("  " + self.instruction(instruction))
        return "\n".join([*lines, "}"])

    def header(self, function: Function) -> str:
        parameters = [" ".join((each.type.text, *each.attributes, self.name(each))) for each in function.arguments]
        suffix = function.suffix
        if function.added_attributes:  # of two attributes with one key, LLVM keeps the one spelt in line
            added = "".join(f' "{key}"="{value}" ' for key, value in function.added_attributes.items())
            place = _GROUP.search(suffix) or _BEFORE_ATTRIBUTES.match(suffix)
            assert place is not None
            group = function.module.attribute_text(place[0]) if "#" in place[0] else place[0]
            suffix = suffix[: place.start()] + group + added + suffix[place.end() :]
        start = " ".join(("define", *function.prefix, function.return_type.text, "@" + function.name))
        return f"{start}({', '.join(parameters + ['...'] * function.variadic)}) {suffix} {{"

    def record(self, record: DebugRecord) -> str:
        names = []
        for value in record.values:
            while isinstance(value, Instruction) and value.block is None and value.replacement:
                value = value.replacement
            names.append("poison" if isinstance(value, Instruction) and value.block is None else self.name(value))
        return "".join(piece + name for piece, name in zip(record.template, [*names, ""]))

    def instruction(self, instruction: Instruction, metadata: bool = True) -> str:
        text = self._body(instruction)
        if instruction.type is not VOID:
            text = f"{self.name(instruction)} = {text}"
        if metadata:
            for kind, node in instruction.metadata.items():
                if not kind.startswith("lanewise."):
                    text += f", !{kind} {node}"
        return text

    def _body(self, it: Instruction) -> str:
        op, operands = it.op, it.operands
        head = op + _flags(it.flags)
        if op in _INTRINSIC_NAMES or op in ("call", "invoke"):
            return self._call(it)
        match OPERATIONS[op].kind if op in OPERATIONS and OPERATIONS[op].lanewise else op:
            case "binary":
                return f"{head} {self.typed(operands[:1])}, {self.name(operands[1])}"
            case "compare":
                return f"{head} {it.predicate} {self.typed(operands[:1])}, {self.name(operands[1])}"
            case "cast":
                return f"{head} {self.typed(operands)} to {it.type.text}"
            case "unary" | "select" | "extractelement" | "insertelement" | "unreachable":
                return f"{head} {self.typed(operands)}"
            case "getelementptr":
                return f"{head} {it.element_type.text}, {self.typed(operands)}"
            case "load" | "store" | "ordered.load" | "ordered.store":
                loaded = "" if it.type is VOID else it.type.text + ", "
                ordering = " " + it.template[0] if it.template else ""
                return f"{head.removeprefix('ordered.')} {loaded}{self.typed(operands)}{ordering}, align {it.align}"
            case "shufflevector":
                mask = ", ".join(f"i32 {lane if lane >= 0 else 'poison'}" for lane in it.indices)
                return f"{op} {self.typed(operands)}, <{len(it.indices)} x i32> <{mask}>"
            case "extractvalue" | "insertvalue":
                return f"{op} {self.typed(operands)}, {', '.join(map(str, it.indices))}"
            case "phi":
                pairs = (f"[ {self.name(value)}, {self.name(block)} ]" for value, block in zip(operands, it.targets))
                return f"{head} {it.type.text} {', '.join(pairs)}"
            case "alloca":
                count = ", " + self.typed(operands) if operands else ""
                space = f", addrspace({it.type.space})" if isinstance(it.type, PointerType) and it.type.space else ""
                return f"{head} {it.element_type.text}{count}, align {it.align}{space}"
            case "ret":
                return f"ret {self.typed(operands) or 'void'}"
            case "br":
                return "br " + ", ".join(filter(None, [self.typed(operands), *map(self._label, it.targets)]))
            case "switch":
                default, *targets = map(self._label, it.targets)
                cases = " ".join(f"{self.typed([case])}, {target}" for case, target in zip(operands[1:], targets))
                return f"switch {self.typed(operands[:1])}, {default} [ {cases} ]"
        return self._filled(it.template, operands)

    def _label(self, block: Block) -> str:
        return "label " + self.name(block)

    def _filled(self, template: tuple[str, ...], values: Sequence[Value]) -> str:
        return " ".join(f"{piece} {name}" for piece, name in zip(template, [*map(self.name, values), ""])).strip()

    def _call(self, it: Instruction) -> str:
        site = it.call or Call(arguments=((),) * len(it.operands))
        attributes = list(site.arguments)
        if it.op in MASKED_ACCESSES:
            attributes = [()] * len(attributes)
            attributes[it.type is VOID] = (f"align {it.align}",)
        arguments = (
            " ".join((each.type.text, *words, self.name(each))) for each, words in zip(it.operands, attributes)
        )
        intrinsic = _INTRINSIC_NAMES.get(it.op)
        words = [site.tail, ("call" if intrinsic else it.op) + _flags(it.flags), *site.prefix, it.type.text]
        words += [
            site.signature,
            f"{'@' + intrinsic if intrinsic else self.name(it.operands[-1])}({', '.join(arguments)})",
        ]
        words += [*site.attributes, self._filled(it.template, it.operands[len(attributes) : -1])]
        if it.targets:
            words.append(f"to {self._label(it.targets[0])} unwind {self._label(it.targets[1])}")
        return " ".join(filter(None, words))


def _flags(flags: frozenset[str]) -> str:
    if not flags:
        return ""
    return " fast" if flags == FAST else " " + " ".join(sorted(flags))
