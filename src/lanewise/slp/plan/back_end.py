"""A second opinion where estimates are close: how many instructions LLVM's back end makes of each candidate."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.printer import Printer
from lanewise.ir.rewrite import Rewrite
from lanewise.ir.values import Local, Value
from lanewise.slp.graph.context import SlpContext

_MAX_SIZE = 400  # the back end takes about 25 ms for this many instructions
_LONG = ("fdiv", "sqrt")  # one instruction each, which a count would take for cheap
_MAX_WEIGHT = 4  # of any other operation
_GLOBAL = re.compile(r'@(?!llvm\.)(?:"[^"]*"|[-\w.$]+)')
_FOLDED_LOAD = re.compile(r"(?!v?mov|v?p?broadcast|lea).*\(")
_MOVE = re.compile(r"v?mov[a-z]*\t%[xyz]mm\d+, %[xyz]mm\d+$|mov\tv\d+\.16b, |vzeroupper|ret")


def measured_price(context: SlpContext, rewrite: Rewrite) -> float | None:
    """The machine instructions that `rewrite` adds, weighted as a plan's price is. None if counting cannot tell."""
    spans = [each for each in rewrite.spans if each.old]  # the others are what is hoisted out of loops
    if context.target.architecture not in ("x86", "aarch64") or len(spans) != 1:
        return None
    (span,) = spans
    if len(span.old) > _MAX_SIZE or not all(_is_countable(context, it) for it in (*span.old, *span.new)):
        return None
    inside = set(span.old)
    outputs = [it for it in span.old if not inside.issuperset(it.users)]
    read = [*(each for it in (*span.old, *span.new) for each in it.operands), *rewrite.replacements.values()]
    inputs = [
        each for each in dict.fromkeys(read) if isinstance(each, Local) and each not in inside and each not in span.new
    ]
    if any(each not in inside for each in rewrite.replacements):
        return None
    features = ",".join(f"+{each}" for each in sorted(context.target.features))
    triple = context.options.triple or context.module.triple
    before, after = (
        _count(_standalone(body, inputs, outputs, replaced, context.target.vector_bits), triple, features)
        for body, replaced in ((span.old, {}), (span.new, rewrite.replacements))
    )
    long_before, long_after = (
        sum(context.target.cost(it).weight - 1 for it in body if it.op in _LONG) for body in (span.old, span.new)
    )
    return (after + long_after - before - long_before) * context.regions.frequency(span.block)


def _is_countable(context: SlpContext, it: Instruction) -> bool:
    if it.op not in OPERATIONS and it.op not in ("load", "store"):
        return False
    type_texts = "".join([it.element_type.text, *(each.type.text for each in (it, *it.operands))])
    if "%" in type_texts or "addrspace" in type_texts or "vscale" in type_texts:
        return False
    is_cheap = it.op in ("load", "store", "shufflevector", *_LONG) or it.op.startswith("reduce")
    return is_cheap or context.target.cost(it).weight <= _MAX_WEIGHT


def _standalone(
    body: Sequence[Instruction],
    inputs: Sequence[Value],
    outputs: Iterable[Instruction],
    replaced: Mapping[Instruction, Value],
    bits: int,
) -> str:
    """A function of `body` alone. What comes from outside is an argument, and what is read outside is kept alive."""
    printer = Printer()
    printer.names = {each: f"%v{number}" for number, each in enumerate([*inputs, *body])}
    for old, new in replaced.items():
        while isinstance(new, Instruction) and new in replaced:
            new = replaced[new]
        printer.names[old] = printer.name(new)
    lines = [printer.instruction(it, metadata=False) for it in body]
    lines += [f"call void (...) @llvm.fake.use({printer.typed([it])})" for it in outputs]
    named: dict[str, str] = {}
    text = _GLOBAL.sub(lambda found: named.setdefault(found[0], f"@g{len(named)}"), "\n".join(lines))
    declarations = [f"{name} = external dso_local global i8" for name in named.values()]
    declarations.append("declare void @llvm.fake.use(...)")
    widths = f'"prefer-vector-width"="{bits}" "min-legal-vector-width"="0"'  # or AVX-512 would join two registers
    header = f"define void @f({printer.typed(inputs)}) nounwind {widths} {{"
    return "\n".join([*declarations, header, re.sub(r" #\d+", "", text), "ret void", "}"])


@lru_cache(256)
def _count(function: str, triple: str, features: str) -> float:
    from lanewise.llvm.jit import assembly  # most runs never start a back end

    lines = re.findall(r"^\t([a-z].*?)\s*(?:[#/].*)?$", assembly(function, triple, "", features), re.M)
    return sum(1 + 0.5 * bool(_FOLDED_LOAD.match(line)) for line in lines if not _MOVE.match(line))
