"""The kinds of metadata that the checker knows, and whether the old code backs those promises that it does not model.

A new access may promise only what old accesses of the same bytes promised, which run whenever it does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product

from lanewise.ir.function import Function, Instruction
from lanewise.ir.module import Module
from lanewise.ir.types import VOID
from lanewise.verify.functions.execution import Execution
from lanewise.verify.functions.identity import content
from lanewise.verify.functions.objects import Bytes
from lanewise.verify.functions.uses import ACCESSES, is_event
from lanewise.verify.semantics.attributes import VALUE_METADATA
from lanewise.verify.symbolic.terms import Term

_SCOPES = ("alias.scope", "noalias")
_OF_BYTES = ("tbaa", "invariant.load", "noalias.addrspace")
PROMISING_METADATA = (*_OF_BYTES, *_SCOPES, "tbaa.struct", "invariant.group", "callees", "captures", "nofree", "fpmath")
_HINTS = (
    *("dbg", "DIAssignID", "annotation", "srcloc", "heapallocsite", "nosanitize"),
    *("prof", "unpredictable", "nontemporal", "irr_loop", "memprof", "callsite"),
    *("llvm.loop", "llvm.access.group"),  # they speak of loops, and a function with one is not modelled
)
KNOWN_METADATA = frozenset({*PROMISING_METADATA, *_HINTS, *VALUE_METADATA})
Scopes = tuple[str, str]  # the lists of an access: those that it is in, and those that it is apart from


def promised_by(function: Function) -> set[str]:
    return {kind for it in function.instructions() for kind in it.metadata if kind in PROMISING_METADATA}


def unbacked_metadata(old: Execution, new: Execution) -> Iterator[str]:
    """The kinds in which the new code may promise more than the old. A call is backed by its twin."""
    if not promised_by(new.function):
        return
    touched, backers = old.memory.by_byte(), defaultdict[Scopes, set[Scopes]](set)
    for before, after in zip(old.memory.events, new.memory.events):
        backers[_scopes(after.call)].add(_scopes(before.call))
        for kind in (kind for kind in PROMISING_METADATA if kind in after.call.metadata and kind not in _SCOPES):
            if not _implies(old.module, new.module, after.call, kind)(before.call):
                yield kind
    for it in new.values:
        if not isinstance(it, Instruction) or is_event(it):
            continue
        for kind in (kind for kind in PROMISING_METADATA if kind in it.metadata):
            if kind == "fpmath":
                is_backed = _is_as_loose(old, new, it)
            elif it.op not in ACCESSES or kind not in (*_OF_BYTES, *_SCOPES):
                is_backed = False
            elif kind in _SCOPES:
                found = _backers(old, new, it, touched, lambda each: any(_scopes(each)))
                backers[_scopes(it)].update(map(_scopes, found or ()))
                is_backed = found is not None
            else:
                is_backed = _backers(old, new, it, touched, _implies(old.module, new.module, it, kind)) is not None
            if not is_backed:
                yield kind
    for one, other in product(backers, repeat=2):
        if _are_apart(new.module, one, other):
            if not all(_are_apart(old.module, *pair) for pair in product(backers[one], backers[other])):
                yield "noalias"


def contradicts_itself(run: Execution) -> bool:
    """Whether metadata may say that two accesses are apart which plainly are not."""
    module = run.module
    for pieces in run.memory.by_byte().values() if promised_by(run.function) else ():
        tags = {(each.access.metadata.get("tbaa", ""), _scopes(each.access)) for each in pieces}
        for (tag, scopes), (other, others) in product(tags, repeat=2):
            is_related = (
                tag == other or _generalises(module, tag, module, other) or _generalises(module, other, module, tag)
            )
            if (tag and other and not is_related) or _are_apart(module, scopes, others):
                return True
    return False


def marks_constant(function: Function) -> bool:
    """Whether a TBAA tag says that its memory never changes."""
    tags = {it.metadata["tbaa"] for it in function.instructions() if "tbaa" in it.metadata}
    return any(function.module.metadata_operands(tag)[3:][-1:] == ["i64 1"] for tag in tags)


def _backers(
    old: Execution, new: Execution, access: Instruction, touched: Bytes, fits: Callable[[Instruction], bool]
) -> set[Instruction] | None:
    """Fitting old accesses of all its bytes, of which one runs if it does, and writes if it does. Else None."""
    found = set[Instruction]()
    for piece in new.memory.accessed.get(access, ()):
        for offset in range(piece.offset, piece.offset + piece.size):
            pieces = [each for each in touched.get((piece.stream, offset), ()) if fits(each.access)]
            alike = [each for each in pieces if (each.access.type is VOID) == (access.type is VOID)]
            pieces = alike if alike or access.type is VOID else pieces
            if all(each.off_path & ~piece.off_path for each in pieces):
                if not pieces or old.control.joined([each.off_path for each in pieces]) & ~piece.off_path:
                    return None
            found.update(each.access for each in pieces)
    return found


def _implies(old: Module, new: Module, access: Instruction, kind: str) -> Callable[[Instruction], bool]:
    """The test for an old access whose metadata says at least as much as that of `access`."""
    node, known = access.metadata[kind], {"": False}

    def test(earlier: Instruction) -> bool:
        other = earlier.metadata.get(kind, "")
        if other not in known:
            is_same = content(old, other) == content(new, node)
            known[other] = is_same or (kind == "tbaa" and _generalises(new, node, old, other))
        return known[other]

    return test


def _generalises(module: Module, tag: str, other_module: Module, other: str) -> bool:
    """Whether `tag` is the plain tag of the type that `other` accesses, or of an ancestor of that type."""
    operands, accessed = module.metadata_operands(tag), other_module.metadata_operands(other)[1:2]
    if len(operands) != 3 or operands[0] != operands[1] or operands[2] != "i64 0":
        return False
    wanted, seen = content(module, operands[0]), set[str]()
    while accessed and accessed[0] not in seen:
        if content(other_module, accessed[0]) == wanted:
            return True
        seen.add(accessed[0])
        fields = other_module.metadata_operands(accessed[0])
        accessed = fields[1:2] if len(fields) in (2, 3) and fields[0].startswith('!"') else []
    return False


def _scopes(access: Instruction) -> Scopes:
    return access.metadata.get("alias.scope", ""), access.metadata.get("noalias", "")


def _are_apart(module: Module, one: Scopes, other: Scopes) -> bool:
    """Whether, in some domain, one access is apart from all the scopes that the other is in."""
    for inside, apart in (one[0], other[1]), (other[0], one[1]):
        domains = defaultdict[str, set[str]](set)
        for scope in module.metadata_operands(inside):
            domains["".join(module.metadata_operands(scope)[1:2])].add(scope)
        if any(scopes.issubset(module.metadata_operands(apart)) for scopes in domains.values()):
            return True
    return False


def _is_as_loose(old: Execution, new: Execution, it: Instruction) -> bool:
    """Whether the old code computes each lane too, and only ever with the same `!fpmath`."""
    accuracy, loose, exact = content(new.module, it.metadata["fpmath"]), set[Term](), set[Term]()
    for earlier, lanes in old.values.items():
        if isinstance(earlier, Instruction) and earlier.op == it.op:
            is_loose = content(old.module, earlier.metadata.get("fpmath", "")) == accuracy
            (loose if is_loose else exact).update(each.value for each in lanes)
    return {each.value for each in new.values[it]} <= loose - exact
