"""An access whose address is chosen, as in `(c ? a : b)[i]`, becomes a branch with one access in each arm.

LLVM makes such an access out of two in the source. Each arm's then has a plain stride, and a mask.
"""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.analysis.loops import Loop
from lanewise.ir.branches import add_phi, branch, jump, split_block
from lanewise.ir.changes import Reshape, Unfold
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.patches import draft
from lanewise.ir.types import I1, VOID
from lanewise.ir.values import Value, const_int
from lanewise.report.records import Remark
from lanewise.session import Session, Step

_IN_ADDRESSES = frozenset({"getelementptr", "add", "sub", "mul", "shl", "or", "sext", "zext"})
_MAX_FORKS = 4


def forks(session: Session, header: Block) -> Iterator[Step]:
    loop = session.analyses.loops.innermost[header]
    accesses = (it for it in loop.instructions() if it.op in ("load", "store"))
    found = [(it, choice) for it in accesses if (choice := _choice(it, loop, session))]
    for access, choice in found if len(found) <= _MAX_FORKS else ():
        assert access.next
        with draft(session.function) as patch:
            flags = [(const_int(I1, not at), source) for at, source in enumerate(choice.targets)]
            condition = add_phi(choice.parent, flags) if flags else choice.operands[0]
            split_block(access.next)
            split_block(access)
        yield Step(Reshape("split", patch), Remark("split a block"))
        with draft(session.function) as patch:
            _fork(access, choice, condition)
        yield Step(Unfold("forks", patch, access), Remark("gave each choice of an address its own access"))


def _choice(access: Instruction, loop: Loop, session: Session) -> Instruction | None:
    """The one select or phi that keeps its address from having a stride, between two values from before the loop."""
    evolution = session.analyses.evolution
    if not evolution.tracks(access.pointer):
        return None
    match [it for it in dict.fromkeys(evolution.inputs(evolution.of(access.pointer))) if loop.defines(it)]:
        case [Instruction(op="select" | "phi") as choice] if len(choice.operands) == 2 + (choice.op == "select"):
            is_join = choice.op == "select" or all(each.header is not choice.block for each in loop.nest())
            is_fixed = not any(map(loop.defines, choice.operands[-2:]))
            chain = _between(choice, access.pointer)  # empty if it leads through an inner loop's phi
            is_direct = access.pointer in (choice, *chain) and all(it.op in _IN_ADDRESSES for it in chain)
            return choice if is_join and is_fixed and is_direct else None
    return None


def _between(choice: Instruction, value: Value, depth: int = 6) -> list[Instruction]:
    """What computes `value` from the choice, in order."""
    if not isinstance(value, Instruction) or value is choice or value.op in ("phi", "load") or not depth:
        return []
    found = [it for each in value.operands for it in _between(choice, each, depth - 1)]
    return [*found, value] if found or choice in value.operands else []


def _fork(access: Instruction, choice: Instruction, condition: Value) -> None:
    start, function, arms = access.parent, access.parent.function, []
    (join,) = start.successors
    for option in choice.operands[-2:]:
        arm, copies = function.add_block(start), dict[Value, Value]({choice: option})
        for it in dict.fromkeys(_between(choice, access.pointer)):
            copies[it] = arm.insert(it.copy([copies.get(each, each) for each in it.operands]))
        arms.append((arm.insert(access.copy([*access.operands[:-1], copies[access.pointer]])), arm))
        arm.insert(jump(join))
    if access.type is not VOID:
        replace_uses(access, add_phi(join, arms))
    access.erase()
    start.terminator.erase()
    start.insert(branch(condition, arms[0][1], arms[1][1]))
