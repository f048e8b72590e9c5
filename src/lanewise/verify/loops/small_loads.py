"""Shows that a group goes on only if some of its loads are small, and that nothing rests on this before the test."""

from __future__ import annotations

from lanewise.ir.function import Instruction
from lanewise.ir.values import Value, uniform_int
from lanewise.ir.witnesses import SmallLoads
from lanewise.verify.loops.group import Group
from lanewise.verify.semantics.instructions import is_harmless
from lanewise.verify.symbolic.terms import Term
from lanewise.verify.verdict import require


def check_small_loads(group: Group, claim: SmallLoads) -> None:
    """The test is read as it is spelt, so that no guess proves itself."""
    old, header, test = group.old, group.nest.header, claim.too_large
    require(test.predicate == "ugt" and not test.flags and test.block is header, "the witness fits")
    most = uniform_int(test.operands[1])
    require(most and most.value < 1 << claim.bits < 1 << most.type.bits - 1, "the loads are tested")
    onward = group.conditions.some(group.paths[header, to] for to in header.successors if to in group.nest.blocks)
    for lane in range(group.vf):
        tested = _joined(group, test.operands[0], lane)
        is_heeded = not group.conditions.both(onward, group.truth(test, onward, lane))
        require(is_heeded and all(old.value(it, lane).value in tested for it in claim.loads), "the loads are tested")
    for it in (each for each in header if each.op not in ("phi", "br", "freeze")):
        olds = [each.access for each in group.witness.accesses.get(it, ()) if each]
        is_plain = it.op == "load" and all(_is_sure(group, each) for each in olds)
        require(is_plain or is_harmless(it, it.operands), "nothing comes before the test of the loads")
    require(all(it.op == "load" and _is_sure(group, it) for it in claim.loads), "the witness fits")


def _joined(group: Group, value: Value, lane: int) -> set[Term]:
    """All that it has every bit of, wherever that is not poison."""
    if isinstance(value, Instruction) and value.op == "or" and not value.flags:
        return {term for each in value.operands for term in _joined(group, each, lane)}
    is_frozen = isinstance(value, Instruction) and value.op == "freeze"
    return {group.lanes(value.operands[0])[lane].value} if is_frozen and isinstance(value, Instruction) else set()


def _is_sure(group: Group, load: Instruction) -> bool:
    """Each lane runs it, at an address that no loaded value has a part in."""
    nest, atoms = group.old.nest, group.old.atoms
    start = group.old.evolution.of(load.pointer).split(atoms.counter(nest))
    is_counted = group.witness.ends and len(nest.exits) == 1 and not group.witness.active and not nest.children
    return is_counted and nest.always_runs(load.parent) and all(atoms.is_fixed_in(each, nest) for each in start)
