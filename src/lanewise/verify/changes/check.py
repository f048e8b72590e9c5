"""Checks one change, before it is applied."""

from lanewise.ir.changes import Reshape, Version
from lanewise.ir.function import Function
from lanewise.ir.patches import applied
from lanewise.ir.rewrite import Rewrite
from lanewise.verify.changes.entry_checks import check_entry
from lanewise.verify.changes.overlap_checks import check_overlaps
from lanewise.verify.changes.paths import SamePaths
from lanewise.verify.changes.reshapes import check_region
from lanewise.verify.changes.rewrites import check_rewrite
from lanewise.verify.changes.snapshots import FunctionState
from lanewise.verify.verdict import Verdict, concluded


def check_change(function: Function, change: Rewrite | Reshape | Version) -> Verdict:
    if isinstance(change, Rewrite):
        return check_rewrite(function, change)
    return concluded(
        lambda: _check_reshape(function, change) if isinstance(change, Reshape) else _check_version(function, change)
    )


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
    before = FunctionState(function)
    with applied(function, change.patch):
        paths = SamePaths(before, FunctionState(function), change.branch, change.copies)
        paths.compare()
        return (check_overlaps if change.copies else check_entry)(function, change.branch, paths)
