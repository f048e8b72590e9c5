"""Whether the old code vouches for the metadata on new instructions."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.verify.algebra.integers import Form
from lanewise.verify.semantics.attributes import VALUE_METADATA
from lanewise.verify.semantics.machine import Piece
from lanewise.verify.verdict import Undecided

Accessed = Mapping[Instruction, Sequence[Piece]]


def vouches(old: Instruction, kind: str, node: str, module: Module) -> bool:
    """It has that very node, or a type tag for the same scalar type as a plain `node`."""
    theirs = old.metadata.get(kind, "")
    if theirs == node or kind == "dbg":
        return True
    accessed = module.metadata_operands(theirs)[1:2]
    return kind == "tbaa" and bool(accessed) and module.metadata_operands(node) == [*accessed, *accessed, "i64 0"]


def check_accesses(old: Accessed, new: Accessed, module: Module) -> None:
    """Each byte that old accesses touch has one that vouches. What metadata says of a loaded value is modelled."""
    touching: dict[tuple[Form, int], list[Instruction]] = {}
    for it, pieces in new.items():
        promises = [each for each in it.metadata.items() if each[0] != "dbg" and each[0] not in VALUE_METADATA]
        if not promises or it in old:
            continue
        if not touching:
            for access, theirs in old.items():
                for place in _bytes(theirs):
                    touching.setdefault(place, []).append(access)
        backers = {tuple(touching[place]) for place in _bytes(pieces) if place in touching}
        for kind, node in promises:
            if not backers or not all(any(vouches(each, kind, node, module) for each in olds) for olds in backers):
                raise Undecided(f"the new code promises more with !{kind} metadata")


def check_operations(old: Collection[Instruction], new: Iterable[Instruction]) -> None:
    """Of those that access no memory: an old one of the same kind has the same."""
    for it in (each for each in new if not each.align):
        for kind, node in it.metadata.items():
            if kind != "dbg" and not any(each.op == it.op and each.metadata.get(kind) == node for each in old):
                raise Undecided(f"the new code promises more with !{kind} metadata")


def _bytes(pieces: Iterable[Piece]) -> Iterable[tuple[Form, int]]:
    return ((piece.stream, piece.offset + at) for piece in pieces for at in range(piece.size))
