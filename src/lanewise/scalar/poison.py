"""Whether one value may stand in for another without bringing in poison."""

from typing import NamedTuple

from lanewise.analysis.dominators import DominatorTree
from lanewise.ir.function import Instruction
from lanewise.ir.operations import POISON_FLAGS
from lanewise.ir.values import ConstInt, Global, Value
from lanewise.scalar.forms import as_join

_MAX_VISITS = 64
# Poison in an operand makes their result poison, and without flags they make none of their own.
_TRANSPARENT = frozenset({"add", "sub", "mul", "or", "icmp", "sext", "zext", "trunc", "getelementptr"})


class PoisonSources(NamedTuple):
    flagged: list[Instruction]  # these must lose their flags, or lead from one that must to the reused value
    accesses: list[Instruction]  # these ran before, which shows that their addresses are not poison


def terms_of_reuse(reused: Instruction, root: Instruction, dominators: DominatorTree) -> PoisonSources | None:
    """What it takes for `reused` to be poison only where `root` is.

    None if no loss of flags is enough, or if it would change what `reused` is known to compute.
    """
    spoils_root, computed, flagged, accesses = _spoiling(root), [], [], []
    bits = root.parent.function.module.layout.index_bits(root.type)
    pending, seen = [(reused, False)], {(reused, False)}
    while pending:
        value, is_extended = pending.pop()
        if value in spoils_root:
            continue
        if access := _earlier_access(value, root, dominators):
            accesses.append(access)
            continue
        if not _is_transparent(value) or len(seen) > _MAX_VISITS or (value.call and value.call.prefix):
            return None
        computed.append(value)
        if value.flags & POISON_FLAGS:
            if is_extended:  # the extension was split on the strength of these flags
                return None
            flagged.append(value)
        for operand in value.operands:
            widens = value.op in ("sext", "zext") or (value.op == "getelementptr" and 0 < operand.type.bits < bits)
            if isinstance(operand, Instruction):
                if (step := (operand, is_extended or widens)) not in seen:
                    seen.add(step)
                    pending.append(step)
            elif operand not in spoils_root and not isinstance(operand, (ConstInt, Global)):
                return None
    return PoisonSources(_with_users(flagged, computed), accesses)


def _with_users(flagged: list[Instruction], among: list[Instruction]) -> list[Instruction]:
    """The checker sees a change only through instructions that the rewrite lists."""
    found = list(dict.fromkeys(flagged))
    for value in found:
        found += [each for each in dict.fromkeys(among) if value in each.operands and each not in found]
    return found


def _spoiling(root: Instruction) -> set[Value]:
    """Values whose poison reaches `root`."""
    found: dict[Value, None] = dict.fromkeys(root.operands)
    pending = list(found)
    for value in pending:
        if isinstance(value, Instruction) and _is_transparent(value) and len(found) < _MAX_VISITS:
            fresh = [each for each in value.operands if each not in found]
            found |= dict.fromkeys(fresh)
            pending += fresh
    return set(found)


def _is_transparent(value: Instruction) -> bool:
    if value.op == "shl":
        return isinstance(amount := value.operands[1], ConstInt) and amount.value < value.type.bits
    return value.op in _TRANSPARENT or as_join(value) is not None


def _earlier_access(address: Instruction, root: Instruction, dominators: DominatorTree) -> Instruction | None:
    for user in address.users if len(address.users) <= _MAX_VISITS else ():
        if user.op in ("load", "store") and user.pointer is address and dominators.available(user, root):
            return user
    return None
