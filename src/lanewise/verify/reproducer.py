"""A rewrite as text, for a bug report."""

from lanewise.ir.function import Function, Instruction
from lanewise.ir.printer import Printer
from lanewise.ir.rewrite import Assumption, Disjoint, InRange, Readable, Rewrite, UnreadLanes, Untouched
from lanewise.ir.values import Value

_CONTEXT_DEPTH = 3


def reproducer(function: Function, rewrite: Rewrite) -> str:
    """The spans as a diff, after the definitions that they read. Old values have the names of the counterexample."""
    printer = Printer(function)

    def line(mark: str, instruction: Instruction) -> str:
        return f"{mark} {printer.instruction(instruction, metadata=False)}"

    lines = [line(" ", each) for each in _context(rewrite)]
    for span in rewrite.spans:
        old, new = set(span.old), set(span.new)
        lines.append(f"old, in {printer.name(span.block)}:")
        lines += [line(" " if each in new else "-", each) for each in span.old]
        lines.append("new:")
        lines += [line(" " if each in old else "+", each) for each in span.new]
    lines += [f"{printer.name(old)} becomes {printer.name(new)}" for old, new in rewrite.replacements.items()]
    return "\n".join(lines + [f"assuming that {_assumed(each, printer)}" for each in rewrite.assumptions])


def _context(rewrite: Rewrite) -> list[Instruction]:
    inside = {each: None for span in rewrite.spans for each in (*span.old, *span.new)}
    found: dict[Instruction, None] = {}

    def visit(value: Value, depth: int) -> None:
        if isinstance(value, Instruction) and value not in inside and value not in found and depth:
            for operand in value.operands:
                visit(operand, depth - 1)
            found[value] = None

    for each in inside:
        for operand in each.operands:
            visit(operand, _CONTEXT_DEPTH)
    return list(found)


def _assumed(fact: Assumption, printer: Printer) -> str:
    def spelt(instructions: tuple[Instruction, ...]) -> str:
        return ", ".join(f"`{printer.instruction(each, metadata=False)}`" for each in instructions)

    match fact:
        case Disjoint(first, second, reason):
            return f"{spelt(first)} cannot overlap {spelt(second)} ({reason})"
        case Untouched(bystander, accesses):
            return f"{spelt((bystander,))} may pass {spelt(accesses)}"
        case Readable(pointer, start, end, align):
            return f"bytes {start} to {end} from {printer.name(pointer)} are readable, with align {align}"
        case InRange(value, low, high):
            return f"{printer.name(value)} is from {low} to {high}"
        case UnreadLanes(value, lanes):
            return f"lanes {lanes:#b} of {printer.name(value)} are never read"
