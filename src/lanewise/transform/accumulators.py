"""A loop that adds a reduction to its total in each iteration carries the vector instead, and reduces it once.

    total = phi [start, next];  next = total + reduce(v)
->  lanes = phi [0, more];      more = lanes + v;      after the loop: total + reduce(more)
"""

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.analysis.loops import Loop, has_cycle
from lanewise.cost.targets.selection import named_features
from lanewise.ir.branches import add_phi, remove_trivial_phis, split_edges
from lanewise.ir.builder import Builder, common_flags
from lanewise.ir.changes import Reloop
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.locations import locations
from lanewise.ir.operations import FAST, REDUCTIONS, identity
from lanewise.ir.patches import Patch, applied, draft
from lanewise.ir.types import IntType, VectorType
from lanewise.ir.values import Constant
from lanewise.ir.witnesses import CarriedTotal
from lanewise.report.records import Remark
from lanewise.session import Session
from lanewise.vector.carried_sums import carried_sums

_KINDS = frozenset(REDUCTIONS.values())
_MAX_VECTORS = 4  # for one total: each takes a register for the whole loop


class Total(NamedTuple):
    phi: Instruction
    steps: list[Instruction]  # the tree of one operation that makes a phi's next value, the root first
    reductions: dict[Instruction, Instruction]  # for some of the steps, the reduction that it joins


def run(session: Session) -> None:
    function = session.function
    if not has_cycle(function) or not any(it.op in _KINDS for block in function.blocks for it in block):
        return
    for loop in list(session.analyses.loops):
        carry(session, loop)


def may_have_total(loop: Loop) -> bool:
    """Whether it has a phi to which each iteration adds several terms."""
    nexts = (phi.incoming(loop.latch) for phi in loop.header.phis) if _is_suitable(loop) else ()
    steps = (it for it in nexts if isinstance(it, Instruction) and it.op in REDUCTIONS)
    return any(each.op == it.op and loop.defines(each) for it in steps for each in it.operands)


def carry(session: Session, loop: Loop) -> None:
    function = session.function
    for total in list(_totals(loop)) if _is_suitable(loop) else ():
        where = locations(list(total.reductions.values()))
        remark = Remark("a vector is carried through the loop, and reduced once after it", locations=where)
        with draft(function) as closing:
            after = split_edges([loop.latch], loop.exits[0][1])
            remove_trivial_phis([after])
        with applied(function, closing), draft(function) as patch:
            witness = CarriedTotal((loop.latch, loop.header), total.phi, _carry(session, loop, total, after))
        session.commit(Reloop("vector-accumulator", (closing, patch, Patch()), witness), remark)


def _is_suitable(loop: Loop) -> bool:
    """An innermost loop that leaves at its end."""
    is_plain = not loop.children and loop.is_simple and loop.latch.terminator.op == "br"
    return is_plain and [each for each, _ in loop.exits] == [loop.latch]


def _totals(loop: Loop) -> Iterator[Total]:
    for phi in loop.header.phis:
        last, steps = phi.incoming(loop.latch), [phi]
        while steps[-1] is not last and steps[-1].has_one_use:
            step = next(iter(steps[-1].users))
            if step.op != last.op or step.op not in REDUCTIONS or not loop.defines(step):
                break
            steps.append(step)
        if steps[-1] is last is not phi and [each for each in steps[-1].users if loop.defines(each)] == [phi]:
            tree, reductions = [steps[-1]], {}
            for step in tree:
                for each in step.operands:
                    if isinstance(each, Instruction) and each.has_one_use and loop.defines(each):
                        if each.op == step.op:
                            tree.append(each)
                        elif _joins(each, step):
                            reductions[step] = each
            may_regroup = isinstance(phi.type, IntType) or "reassoc" in common_flags([*tree, *reductions.values()])
            if 0 < len(reductions) <= _MAX_VECTORS and may_regroup:
                yield Total(phi, tree, reductions)


def _joins(value: Instruction, step: Instruction) -> bool:
    """Whether `value` is a reduction of the step's own kind."""
    if value.op != REDUCTIONS[step.op]:
        return False
    *start, vector = value.operands
    neutral = identity(step.op, step.type)
    return bool(neutral) and isinstance(vector.type, VectorType) and start in ([], [neutral])


def _carry(session: Session, loop: Loop, total: Total, after: Block) -> list[Instruction]:
    """Returns the new phis. `after` is the loop's exit block."""
    last, op, parts = total.steps[0], total.steps[0].op, []
    flags = common_flags([*total.steps, *total.reductions.values()]) & FAST
    outside, result, tail = [each for each in last.users if not loop.defines(each)], last, Builder(last)
    for step in total.steps:
        step.update(flags=flags, call=None, metadata=Builder(step).location)  # other totals now: they may leave a range
    for step, reduction in total.reductions.items():
        builder = Builder(step)
        vector = reduction.operands[-1]
        if op == "add":
            vector = carried_sums(builder, vector, session.target, named_features(session.function, session.options))
        start = identity(op, vector.type)
        assert isinstance(start, Constant)
        lanes = add_phi(loop.header, [(start, loop.entries[0]), (start, loop.latch)])
        more = builder.operation(op, lanes, vector, flags=flags)
        for it in builder.made:
            step.parent.insert(it, step)
        lanes.rewire([start, more])
        parts.append(lanes)
        result = tail.operation(op, result, tail.reduce(op, more, flags), flags=flags)
    for it in tail.made:
        after.insert(it, after.terminator)
    replace_uses(last, result, outside)
    for step, reduction in total.reductions.items():
        replace_uses(step, step.operands[step.operands[0] is reduction])
        session.erase_unused([step])
    return parts
