"""C compares a `short` as an `int`, and LLVM does not always see that the choice is a minimum or a maximum.

select (wide > ext best), trunc wide, best  ->  max (trunc wide), best      where `wide` fits the narrow type
"""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.analysis.ranges import Ranges
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.operations import swapped_predicate
from lanewise.ir.rewrite import Rewrite
from lanewise.ir.values import Value
from lanewise.report.records import Remark
from lanewise.session import Session, Step


def narrow_extremes(session: Session, header: Block) -> Iterator[Step]:
    ranges = Ranges(session.module)
    for phi in header.phis:
        for choice in [each for each in phi.users if each.op == "select" and each.operands[2] is phi]:
            if op := _extreme(choice, ranges):
                made = (build := Builder(choice)).operation(op, *choice.operands[1:])
                yield Step(Rewrite.replacing("extremes", choice, made, build.made), Remark("made a choice an extreme"))


def _extreme(choice: Instruction, ranges: Ranges) -> str | None:
    test, candidate, best = choice.operands
    if not isinstance(test, Instruction) or test.op != "icmp" or test.predicate in ("eq", "ne"):
        return None
    for predicate, (wide, old) in (
        (test.predicate, test.operands),
        (swapped_predicate(test.predicate), test.operands[::-1]),
    ):
        if isinstance(old, Instruction) and old.op in ("sext", "zext") and old.operands[0] is best:
            known, is_signed = ranges.of(wide), old.op == "sext"
            bits = known.signed_bits if is_signed else known.unsigned_bits
            if bits is not None and bits <= best.type.bits and _is_low_part(candidate, wide):
                if predicate[0] == "s" or not is_signed:
                    return f"{'s' if is_signed else 'u'}{'max' if predicate[1] == 'g' else 'min'}"
    return None


def _is_low_part(narrow: Value, wide: Value) -> bool:
    """LLVM gives a truncation a shift of its own, since that needs no sign."""
    match narrow, wide:
        case Instruction(op="trunc", operands=[Instruction(op="lshr") as shift]), Instruction(op="ashr"):
            return shift.operands == wide.operands
        case Instruction(op="trunc", operands=[source]), _:
            return source is wide
    return False
