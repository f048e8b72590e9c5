"""`skipped-terms`: a float total that skips some terms adds a neutral one instead, so only the sum is carried.

    next = select c, (fadd total, x), total  ->  next = fadd total, (select c, x, -0.0)

LLVM does this only under `nnan`, since the addition may change the payload of a NaN in `total`. That is allowed where
the NaN was computed, as it is in a total that starts from a number.
"""

from lanewise.analysis.loops import Loop, has_cycle
from lanewise.cost.targets.selection import named_features
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.rewrite import Computed, Rewrite
from lanewise.ir.types import DOUBLE, FLOAT
from lanewise.ir.values import ConstFloat, Value, const_float
from lanewise.session import Session

NEUTRAL = {"fadd": -0.0, "fsub": 0.0, "fmul": 1.0}


def run(session: Session) -> None:
    function = session.function
    found = [it for it in function.instructions() if it.op == "select" and it.type in (FLOAT, DOUBLE)]
    if not found or not has_cycle(function) or any(name.startswith("denormal") for name in function.attributes):
        return
    for choice in found:
        if (
            choice.block
            and (loop := session.analyses.loops.innermost.get(choice.block))
            and _has_no_branch(session, choice)
        ):
            for side in 1, 2:
                _add_neutral_term(session, loop, choice, side)


def _add_neutral_term(session: Session, loop: Loop, choice: Instruction, side: int) -> None:
    """`side` is the operand of `choice` that may be the sum."""
    if not choice.block:
        return
    condition, step, total = choice.operands[0], choice.operands[side], choice.operands[3 - side]
    if not isinstance(step, Instruction) or step.op not in NEUTRAL or len(step.users) > 1 or step.flags or choice.flags:
        return
    if total not in step.operands[: 1 if step.op == "fsub" else 2] or not _is_computed(total):
        return
    term = step.operands[step.operands[0] is total]
    if not _feeds(loop, choice, total) or _feeds(loop, choice, condition) or _feeds(loop, choice, term):
        return
    build, neutral = Builder(choice), const_float(step.type, NEUTRAL[step.op])
    chosen = build.select(condition, term, neutral) if side == 1 else build.select(condition, neutral, term)
    made = build.operation(step.op, total, chosen)
    session.commit(Rewrite.replacing("terms-skipped", choice, made, build.made, Computed(total)))


def _has_no_branch(session: Session, choice: Instruction) -> bool:
    """x86 would branch, and then adds nothing at all for a term that is skipped."""
    condition = choice.operands[0]
    if isinstance(condition, Instruction) and condition.op == "fcmp" and condition.operands[0].type is choice.type:
        return True
    return session.target.architecture == "aarch64" or "avx512f" in named_features(session.function, session.options)


def _is_computed(total: Value) -> bool:
    seen, pending = {total}, [total]
    while pending:
        each = pending.pop()
        if isinstance(each, Instruction) and each.op in ("phi", "select"):
            pending += (arms := [it for it in each.operands[each.op == "select" :] if it not in seen])
            seen.update(arms)
        elif each.op not in NEUTRAL and not (isinstance(each, ConstFloat) and each.value == each.value):
            return False
    return True


def _feeds(loop: Loop, source: Instruction, value: Value) -> bool:
    """In this iteration or a later one."""
    seen, pending = {value}, [value]
    while pending:
        if isinstance(each := pending.pop(), Instruction) and loop.defines(each):
            pending += [it for it in each.operands if it not in seen]
            seen.update(each.operands)
    return source in seen
