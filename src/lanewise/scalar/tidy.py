"""The `tidy` pass: removes dead code and common subexpressions that other passes leave behind."""

from collections.abc import Hashable

from lanewise.analysis.effects import is_removable
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.rewrite import Rewrite, UnreadLanes
from lanewise.ir.values import poison
from lanewise.session import Session

_MAX_CANDIDATES = 8  # the latest twins of an instruction, which are the likeliest to dominate it


def run(session: Session) -> None:
    if session.committed or session.options.passes is not None:  # by default, untouched code stays as it came
        remove_dead_code(session)
        merge_twins(session)


def remove_dead_code(session: Session) -> None:
    """Whatever no effect needs is dead, cycles through phis included."""
    instructions = session.function.instructions()
    pending = [each for each in instructions if not is_removable(each, session.module)]
    live = set(pending)
    for user in pending:
        for operand in user.operands:
            if isinstance(operand, Instruction) and operand not in live:
                live.add(operand)
                pending.append(operand)
    for dead in reversed(instructions):
        if dead.block and dead not in live and (dead.op == "phi" or not dead.users):
            unread = UnreadLanes(dead, (1 << dead.type.count) - 1)
            session.commit(Rewrite.replacing("dead-code", dead, poison(dead.type), (), unread))


def merge_twins(session: Session) -> None:
    """An operation gives way to a dominating one of the same operands that has no flag which it lacks."""
    dominators = session.analyses.loops.dominators
    computed: dict[Hashable, list[Instruction]] = {}
    for instruction in [each for block in dominators.order for each in block if each.op in OPERATIONS]:
        if not instruction.block:
            continue
        twins = computed.setdefault(_key(instruction), [])
        for twin in twins[-_MAX_CANDIDATES:]:
            if twin.block and twin.flags <= instruction.flags and dominators.available(twin, instruction):
                session.commit(Rewrite.replacing("common-subexpression", instruction, twin, ()))
                break
        else:
            twins.append(instruction)


def _key(each: Instruction) -> Hashable:
    operands = tuple(each.operands)
    ordered = (frozenset(operands[:2]), operands[2:]) if OPERATIONS[each.op].commutative else operands
    attributes = (
        (each.call.prefix, each.call.arguments)
        if each.call and (each.call.prefix or any(each.call.arguments))
        else None
    )
    return (
        each.op,
        each.type,
        ordered,
        each.predicate,
        each.indices,
        each.element_type,
        attributes,
        each.metadata.get("fpmath"),
    )
