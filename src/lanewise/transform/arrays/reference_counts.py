"""`reference-counts`: a view that is made and dropped inside a loop costs no count of references.

    incref(a); ... ; decref(a)  ->  ...

The first call waits until it meets the second, and is made only on the ways out of the loop. That is safe as long as
nothing on the way can release a reference.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.arrays import ACQUIRE, RELEASE, RUNTIME_ALLOCATORS
from lanewise.analysis.effects import Effect, effects
from lanewise.analysis.loops import Loop
from lanewise.ir.branches import split_edges
from lanewise.ir.changes import Recount
from lanewise.ir.function import Block, Instruction
from lanewise.ir.locations import locations
from lanewise.ir.patches import applied, draft
from lanewise.report.records import Remark
from lanewise.session import Session


class _Loan(NamedTuple):
    acquire: Instruction
    releases: list[Instruction]
    exits: list[tuple[Block, Block]]


def run(session: Session) -> None:
    """One pair may stand in the way of another, so the rest is tried again after each that goes."""
    waiting = [it for it in reversed(session.function.instructions()) if it.callee == ACQUIRE]
    while loan := next(filter(None, (_loan(session, each) for each in waiting)), None):
        waiting.remove(loan.acquire)
        remark = Remark("a view's references are not counted", locations=locations([loan.acquire]))
        session.commit(_cancelled(session, loan), remark)


def _loan(session: Session, acquire: Instruction) -> _Loan | None:
    loop = session.analyses.loops.innermost.get(acquire.parent)
    if not loop or not session.analyses.loops.reducible:
        return None
    loan, entered, passed = _Loan(acquire, [], []), list[Block](), set[Block]()

    def walk(start: Instruction | None, loop: Loop) -> bool:
        it = start
        while it and it.next and not _may_release(session, it):
            it = it.next
        if it and it.callee == RELEASE and it.operands[0] is acquire.operands[0]:
            loan.releases.append(it)
            return True
        if not it or it.op not in ("br", "switch") or loop.header in it.targets:
            return False
        passed.add(it.parent)
        for each in dict.fromkeys(it.targets):
            if each not in loop.blocks:
                loan.exits.append((it.parent, each))
            elif each not in entered:
                entered.append(each)
        return True

    if not walk(acquire.next, loop) or not all(walk(each.first, loop) for each in entered):
        return None
    is_closed = all(passed.issuperset(each.predecessors) for each in entered)
    return loan if is_closed and all(at.successors.count(to) == 1 for at, to in loan.exits) else None


def _may_release(session: Session, it: Instruction) -> bool:
    if it.callee == ACQUIRE or it.callee in RUNTIME_ALLOCATORS or not effects(it, session.module) & Effect.WRITES:
        return False
    if it.op == "call":
        return it.callee.startswith("llvm.lifetime") or "nofree" not in session.module.call_attributes(it)
    return it.op != "store"


def _cancelled(session: Session, loan: _Loan) -> Recount:
    with draft(session.function) as splits:
        ways_out = [split_edges([source], to) for source, to in loan.exits]
    with applied(session.function, splits), draft(session.function) as moves:
        for block in ways_out:
            block.insert(loan.acquire.copy(loan.acquire.operands), block.terminator)
        for each in (loan.acquire, *loan.releases):
            each.erase()
    return Recount("references-cancelled", splits, moves)
