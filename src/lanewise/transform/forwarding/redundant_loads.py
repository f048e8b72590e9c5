"""Removes the loads that only a possible overlap made necessary, and the operations that then repeat."""

from collections.abc import Hashable, Iterator

from lanewise.analysis.dependences.order import Dependences
from lanewise.ir.function import Block, Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.rewrite import Rewrite, Span
from lanewise.ir.values import Value
from lanewise.session import Session, Step


def without_repeats(session: Session, block: Block) -> Iterator[Step]:
    body = [it for it in list(block)[:-1] if it.op != "phi"]
    dependences = Dependences(body, session.analyses.aliasing)
    known: dict[Hashable, Value] = {}
    replacements: dict[Instruction, Value] = {}
    for position, it in enumerate(body):
        operands = [replacements.get(each, each) if isinstance(each, Instruction) else each for each in it.operands]
        if it in dependences.segments:
            address = dependences.aliasing.address(it)
            written = position + 1 if it.op == "store" else dependences.after[position].bit_length()
            key: Hashable = address.stream, address.offset, it.access_type, written
        elif it.op in OPERATIONS and it.op != "freeze" and not it.call:
            key = it.op, it.type, it.flags, it.predicate, it.indices, it.element_type, *operands
        else:
            continue
        if it.op == "store":
            known[key] = operands[0]
        elif known.setdefault(key, it) is not it and _may_stand_for(known[key], it):
            replacements[it] = known[key]
    if replacements:
        span = Span(block.terminator, body, [it for it in body if it not in replacements])
        yield Step(Rewrite("repeated-loads", [span], replacements, dependences.assumptions(body)))


def _may_stand_for(first: Value, second: Instruction) -> bool:
    """Metadata such as a range may make one load poison where the other is not."""
    if not isinstance(first, Instruction) or first.op != "load":
        return True
    return all(
        first.metadata.get(kind) in (None, second.metadata.get(kind))
        for kind in ("range", "nonnull", "align", "nofpclass")
    )
