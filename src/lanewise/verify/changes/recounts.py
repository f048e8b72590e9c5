"""Shows that each object is freed when it was, although calls that count its references have gone or come later.

The new count of an object lags behind the old by its *debt*. A debt starts where the old code takes a reference, so the
object is alive; the old code cannot free it while it has one. Nor can the new code, if it then releases nothing.
"""

from __future__ import annotations

from collections import Counter

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.patches import Patch, applied
from lanewise.ir.values import Value
from lanewise.verify.changes.difference import Difference
from lanewise.verify.changes.snapshots import FunctionState
from lanewise.verify.semantics.attributes import behaviour
from lanewise.verify.semantics.instructions import COMPUTING
from lanewise.verify.verdict import Refuted, Verdict, require

_CHANGES = {"NRT_incref": 1, "NRT_decref": -1}
_KEEP_ALL = ("NRT_incref", "NRT_MemInfo_alloc", "NRT_MemInfo_alloc_aligned")
_PLAIN = ("phi", "load", "store", "br", "switch", "unreachable", *COMPUTING)


def check_recount(function: Function, moves: Patch, before: FunctionState) -> Verdict:
    with applied(function, moves):
        after = FunctionState(function)
        difference = Difference(before, after)
        readings = list(difference.readings(difference.comes_or_goes))
    require(not readings and before.entry is after.entry, "all else stays")
    calls = {it: (before.states.get(it) or after.states[it]).operands for it in difference.comes_or_goes}
    require(all(it.op == "call" and len(calls[it]) == 2 for it in calls), "only counts come or go")
    debts = {before.entry: Counter[Value]()}
    for block in before.reached(before.entry):
        owed = _after(block, debts[block].copy(), before, after)
        if any(debts.setdefault(each, owed) != owed for each in before.successors(block)):
            raise Refuted("a count depends on the path")
    return Verdict("proved")


def _after(block: Block, owed: Counter[Value], before: FunctionState, after: FunctionState) -> Counter[Value]:
    """Between two instructions that stay, the old calls are taken to come first."""
    new = iter(after.blocks[block])
    for it in before.blocks[block]:
        if it not in after.states:
            _count(owed, before.states[it].operands, 1)
            continue
        while (added := next(new)) is not it:
            _count(owed, after.states[added].operands, -1)
        if owed.total() and (owed[it] or _may_release(it)):
            raise Refuted("a reference may be released while another is not counted")
    return +owed


def _count(owed: Counter[Value], operands: tuple[Value, ...], side: int) -> None:
    record, callee = operands
    change = _CHANGES.get(getattr(callee, "text", "").removeprefix("@"), 0)
    require(change == 1 or (change and side == 1), "only counts come or go")
    owed[record] += change * side
    if owed[record] < 0:
        raise Refuted("an object keeps a reference too many")


def _may_release(it: Instruction) -> bool:
    """After a `ret`, the caller may."""
    if it.op in _PLAIN or it.callee in _KEEP_ALL:
        return False
    return it.callee in _CHANGES or behaviour(it, it.parent.function.module).frees
