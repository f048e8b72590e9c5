"""A rewrite as a small module with @src and @tgt, which `lanewise verify` reads."""

import re
from collections.abc import Sequence
from itertools import chain

from lanewise.ir.function import Function, Instruction
from lanewise.ir.module import Module
from lanewise.ir.printer import Printer
from lanewise.ir.rewrite import Assumption, Computed, Disjoint, InRange, Readable, Rewrite, UnreadLanes, Untouched
from lanewise.ir.types import I32, VOID, VectorType
from lanewise.ir.values import Constant, Value, const_int, poison

_ADDRESS_DEPTH = 8
_REFERENCE = re.compile(r'[%@](?:"[^"]*"|[-\w.$]+)|#\d+')


def reproducer(function: Function, rewrite: Rewrite) -> str:
    """The spans one after another. What they read are arguments, and what other code reads is the result."""
    printer = Printer(function)
    old = [it for span in rewrite.spans for it in span.old if it.op != "phi"]
    new = [it for span in rewrite.spans for it in span.new if it.op != "phi" or it in rewrite.phi_lanes]
    kept = [it for it in new if it.op == "load" and it.block]
    before: list[Value] = [each for each in (*rewrite.replacements, *kept) if each.type is not VOID]
    after = list(before)
    for span in rewrite.spans:
        for phi in (each for each in span.new if each in rewrite.phi_lanes):
            for operand, source in zip(phi.operands, phi.targets):
                lanes = rewrite.phi_lanes[phi]
                old += _gathered(
                    phi,
                    [
                        each.incoming(source) if isinstance(each, Instruction) and each in span.old else each
                        for each in lanes
                    ],
                )
                before.append(old[-1])
                after.append(operand)
    sides = {"src": (old, before), "tgt": _applied(rewrite, new, after, printer)}
    inside = {it for body, _ in sides.values() for it in body}
    read = [each for body, results in sides.values() for each in chain(*(it.operands for it in body), results)]
    inputs, context = _outside(read, inside)
    code = "\n".join(
        _function(name, inputs, context + body, results, printer) for name, (body, results) in sides.items()
    )
    notes = [f"; assuming that {_assumed(each, printer)}" for each in rewrite.assumptions]
    lines = [f'target datalayout = "{function.module.layout.text}"', *_definitions(function.module, code), *notes, code]
    return re.sub(r"%(\d+)\b", r"%.\1", "\n".join(lines))  # numbers would have to come in order


def _applied(
    rewrite: Rewrite, new: list[Instruction], results: list[Value], printer: Printer
) -> tuple[list[Instruction], list[Value]]:
    """Copies of the new instructions, which read the replacements."""
    copies: dict[Value, Value] = {}

    def final(value: Value) -> Value:
        if (
            isinstance(value, Instruction)
            and value not in copies
            and rewrite.replacements.get(value, value) is not value
        ):
            replacement = final(rewrite.replacements[value])
            return replacement if replacement not in new or value.op != "phi" else value
        return copies.get(value, value)

    body: list[Instruction] = []
    for it in new:
        body += _gathered(it, rewrite.phi_lanes[it]) if it.op == "phi" else [it.copy(list(map(final, it.operands)))]
        if it not in rewrite.replacements:
            copies[it] = body[-1]
        if it.type is not VOID:
            printer.names[body[-1]] = printer.name(it)
    return body, list(map(final, results))


def _function(name: str, inputs: list[Value], body: list[Instruction], results: list[Value], printer: Printer) -> str:
    lines = [printer.instruction(it, metadata=False) for it in body]
    type, returned = "{ " + ", ".join(each.type.text for each in results) + " }", "poison"
    for at, each in enumerate(results):
        lines.append(f"%result.{at} = insertvalue {type} {returned}, {printer.typed([each])}, {at}")
        returned = f"%result.{at}"
    type, returned = (type, f" {returned}") if results else ("void", "")
    return "\n  ".join([f"define {type} @{name}({printer.typed(inputs)}) {{", *lines, f"ret {type}{returned}"]) + "\n}"


def _outside(read: list[Value], inside: set[Instruction]) -> tuple[list[Value], list[Instruction]]:
    """The arguments, and the address arithmetic that says which accesses are neighbours."""
    inputs: dict[Value, None] = {}
    context: dict[Instruction, None] = {}

    def visit(value: Value, depth: int) -> None:
        if isinstance(value, Constant) or value in inside or value in inputs or value in context:
            return
        is_step = value.op == "getelementptr" or (
            depth and value.op in ("add", "sub", "or", "shl", "mul", "sext", "zext")
        )
        if isinstance(value, Instruction) and is_step and depth < _ADDRESS_DEPTH and inside.isdisjoint(value.operands):
            for operand in value.operands:
                visit(operand, depth + 1)
            context[value] = None
        else:
            inputs[value] = None

    for each in read:
        visit(each, 0)
    return list(inputs), list(context)


def _gathered(phi: Instruction, held: Sequence[Value | None]) -> list[Instruction]:
    """Instructions of which the last gives a vector of the type of `phi`, with these values in its lanes."""
    scalar, made = phi.type.scalar, [Instruction("bitcast", phi.type, [poison(phi.type)])]
    vector = made[0]
    for index, (value, at) in enumerate((each, at) for each in held for at in range(each.type.count if each else 1)):
        if value and isinstance(value.type, VectorType):
            made.append(value := Instruction("extractelement", value.type.scalar, [value, const_int(I32, at)]))
        if value and value.type is not scalar:
            made.append(value := Instruction("trunc", scalar, [value]))
        if value:
            made.append(vector := Instruction("insertelement", phi.type, [vector, value, const_int(I32, index)]))
    return made


def _definitions(module: Module, code: str) -> list[str]:
    """The types, globals and attributes that `code` names."""
    found: dict[str, str] = {}

    def visit(text: str) -> None:
        for word in _REFERENCE.findall(text):
            if word not in found and word not in ("@src", "@tgt") and not word.startswith("@llvm."):
                line = _definition(module, word)
                visit(line.replace(word, "", 1))
                found[word] = line

    visit(code)
    return [line for line in found.values() if line]


def _definition(module: Module, word: str) -> str:
    if word[0] == "#":
        return f"attributes {word} = {{{module.attribute_text(word)}}}"
    if word[0] == "%":
        return module.type_text(word) and f"{word} = type {module.type_text(word)}"
    if variable := module.variable(word):
        space = re.search(r"addrspace\(\d+\) (?=global|constant)", variable.line)
        align = f", align {variable.align}" if variable.align else ""
        return f"{word} = external {space[0] if space else ''}global {variable.type}{align}"
    return " ".join([f"declare void {word}()", *re.findall(r"#\d+", module.header(word[1:]) or "")])


def _assumed(fact: Assumption, printer: Printer) -> str:
    def spelt(instructions: tuple[Instruction, ...]) -> str:
        return ", ".join(f"`{printer.instruction(each, metadata=False)}`" for each in instructions)

    match fact:
        case Disjoint(first, second, reason):
            return f"{spelt(first)} cannot overlap {spelt(second)} ({reason})"
        case Untouched(bystander, accesses):
            return f"{spelt((bystander,))} may pass {spelt(accesses)}"
        case Readable(access, start, end, align):
            pointer = access.pointer
            return f"bytes {start} to {end} from {printer.name(pointer)} are readable, with align {align}"
        case InRange(value, low, high):
            return f"{printer.name(value)} is from {low} to {high}"
        case UnreadLanes(value, lanes):
            return f"lanes {lanes:#b} of {printer.name(value)} are never read"
        case Computed(value):
            return f"{printer.name(value)} is no NaN but a computed one"
