"""Checks one change, before it is applied."""

from collections.abc import Container

from lanewise.ir.changes import Recount, Reloop, Reshape, Unfold, Version
from lanewise.ir.function import Function, Instruction
from lanewise.ir.groups import GROUP
from lanewise.ir.patches import Patch, applied, undone
from lanewise.ir.rewrite import Rewrite
from lanewise.ir.values import ConstInt, Value
from lanewise.ir.witnesses import CarriedLoads, Jam, Lockstep, Peeled, Unrolled
from lanewise.verify.changes.entry_checks import check_entry
from lanewise.verify.changes.overlap_checks import check_overlaps
from lanewise.verify.changes.paths import SamePaths
from lanewise.verify.changes.reshapes import check_region
from lanewise.verify.changes.rewrites import check_rewrite
from lanewise.verify.changes.snapshots import FunctionState, blocks_near
from lanewise.verify.changes.switches import check_switch
from lanewise.verify.changes.unfolds import check_unfold
from lanewise.verify.verdict import Verdict, concluded, require

_NEVER_POISON = ("add", "sub", "mul", "zext", "sext", "ptrtoint", "icmp")


def check_change(function: Function, change: Rewrite | Reshape | Unfold | Version | Reloop | Recount) -> Verdict:
    match change:
        case Rewrite():
            return check_rewrite(function, change)
        case Reshape():
            return concluded(lambda: _check_reshape(function, change))
        case Unfold():
            check = check_switch if change.original.op == "switch" else check_unfold
            return concluded(lambda: check(function, change))
        case Version():
            return concluded(lambda: _check_version(function, change))
        case Recount():
            return concluded(lambda: _check_recount(function, change))
    return concluded(lambda: _check_reloop(function, change))


def _check_recount(function: Function, change: Recount) -> Verdict:
    from lanewise.verify.changes.recounts import check_recount  # only Numba has such changes

    with undone(function):
        return check_recount(function, change.moves, _same_paths(FunctionState(function), change.splits))


def _check_reloop(function: Function, change: Reloop) -> Verdict:
    from lanewise.verify.loops.carried.loads import check_carried_loads  # most modules have no such change
    from lanewise.verify.loops.carried.totals import check_carried_total
    from lanewise.verify.loops.jam import check_jam
    from lanewise.verify.loops.lockstep import check_lockstep
    from lanewise.verify.loops.peeled import check_peeled
    from lanewise.verify.loops.reentry import check_reentry
    from lanewise.verify.loops.unrolled import check_unrolled

    (closing, patch, opening), witness = change.phases, change.witness
    with undone(function):
        group = witness.group if isinstance(witness, Jam) else witness
        near = blocks_near(function, change.patch) if isinstance(witness, (Jam, Unrolled, Lockstep)) else None
        safe = set(group.hoisted.values()) if isinstance(group, Lockstep) else ()
        before = _same_paths(FunctionState(function, near), closing, safe)
        match witness:
            case Jam():
                verdict = check_jam(function, patch, witness, before)
            case Unrolled():
                verdict = check_unrolled(function, patch, witness, before)
            case Peeled():
                verdict = check_peeled(function, patch, witness, before)
            case Lockstep():
                verdict = check_lockstep(function, patch, witness, before)
                if witness.reenters:
                    check_reentry(function, patch, opening, witness)
                    return verdict
            case CarriedLoads():
                verdict = check_carried_loads(function, patch, witness, before)
            case _:
                verdict = check_carried_total(function, patch, witness, before)
        if opening.edits:
            patch.apply()
            _same_paths(before.again(), opening)
    return verdict


def _same_paths(before: FunctionState, patch: Patch, safe: Container[Instruction] = ()) -> FunctionState:
    """Applies a patch that is to change no path's instructions, and returns the function as it leaves it."""
    patch.apply()
    after = before.again() if patch.edits else before
    if patch.edits:
        SamePaths(before, after, safe=safe).compare()
    return after


def _check_reshape(function: Function, change: Reshape) -> Verdict:
    before = FunctionState(function)
    with applied(function, change.patch):
        after = FunctionState(function)
    if change.region:
        return check_region(function, change, before, after)
    SamePaths(before, after).compare()
    return Verdict("proved")


def _check_version(function: Function, change: Version) -> Verdict:
    """The copy is the original, and the check has no effect. It remains to show that it implies each fact marked."""
    before = FunctionState(function, blocks_near(function, change.patch, change.copies) if change.copies else None)
    with applied(function, change.patch):
        paths = SamePaths(before, before.again(), change.branch, change.copies)
        paths.compare()
        if change.copies and all(
            it.metadata.get(GROUP) == old.metadata.get(GROUP) for old, it in change.copies.items()
        ):
            require(all(_is_defined(each, change.patch) for each in change.branch.operands), "the check is not poison")
            return Verdict("proved")
        return (check_overlaps if change.copies else check_entry)(function, change.branch, paths)


def _is_defined(value: Value, patch: Patch) -> bool:
    if isinstance(value, Instruction) and value in patch.added and not value.flags and value.op in _NEVER_POISON:
        return all(_is_defined(each, patch) for each in value.operands)
    return isinstance(value, ConstInt) or value.op == "freeze"
