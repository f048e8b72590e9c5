"""Shows that each arm of a new branch makes the access that the old code makes when its address is chosen that way."""

from __future__ import annotations

from lanewise.ir.changes import Unfold
from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.patches import applied
from lanewise.ir.types import I1
from lanewise.ir.values import Value, const_int
from lanewise.verify.changes.snapshots import FunctionState, fields
from lanewise.verify.evolution.evolution import OPENED
from lanewise.verify.verdict import Verdict, require


def check_unfold(function: Function, change: Unfold) -> Verdict:
    before, access = FunctionState(function), change.original
    start, (end,) = access.parent, access.parent.successors
    require(before.blocks[start][:-1] == [access] and access.op in ("load", "store"), "the access stands alone")
    require(len(end.branches) == 1 and not end.phis, "the access stands alone")
    with applied(function, change.patch):
        after, fork = FunctionState(function), start.terminator
        arms = after.blocks.keys() - before.blocks.keys()
        require(
            fork is start.first and fork.op == "br" and len(arms) == 2 and arms == {*fork.targets}, "there are two arms"
        )
        made = [_Arm(arm, fork.operands[0], at, before).access(access, end) for at, arm in enumerate(fork.targets)]
        joins = end.phis[:1]
        require(
            all(dict(zip(it.targets, it.operands)) == dict(zip(fork.targets, made)) for it in joins), "the arms join"
        )
        for block, listed in before.blocks.items():
            require(block is start or after.blocks.get(block) == [*joins[: block is end], *listed], "all else stays")
        for it, was in (each for each in before.states.items() if each[1].block is not start):
            operands = [joins[0] if each is access and joins else each for each in was.operands]
            is_same = (it.operands, it.targets) == (operands, was.targets) and was.does_the_same(after.states[it])
            require(is_same and access not in operands and before.entry is after.entry, "all else stays")
    return Verdict("proved")


class _Arm:
    """`way` is 0 where the condition holds."""

    def __init__(self, block: Block, condition: Value, way: int, before: FunctionState) -> None:
        self.block, self.condition, self.way, self.before = block, condition, way, before
        self.has_chosen = False

    def access(self, old: Instruction, end: Block) -> Instruction:
        """If the condition is poison, so was the old address."""
        *address, new, jump = self.block
        is_plain = all(it.op in OPENED for it in address) and (jump.op, jump.targets) == ("br", (end,))
        is_alike = (
            fields(new) == fields(old) and new.metadata == old.metadata and new.operands[:-1] == old.operands[:-1]
        )
        require(is_plain and is_alike and self._equals(new.pointer, old.pointer), "an arm makes the old access")
        require(self.has_chosen, "the branch is on what chooses the address")
        return new

    def _equals(self, new: Value, old: Value) -> bool:
        if new is old or not isinstance(old, Instruction):
            return new is old
        if self._chosen(old) is new:
            self.has_chosen = True
            return True
        is_copy = isinstance(new, Instruction) and new.block is self.block and fields(new) == fields(old)
        return (
            is_copy
            and isinstance(new, Instruction)
            and [*map(self._equals, new.operands, old.operands)] == [True] * len(old.operands)
        )

    def _chosen(self, it: Instruction) -> Value | None:
        """A phi goes with a flag beside it, if what it takes is not computed again before it is."""
        flag = self.condition
        if it.op == "select":
            return it.operands[1 + self.way] if it.operands[0] is flag else None
        if it.op != "phi" or not isinstance(flag, Instruction) or (flag.op, flag.block) != ("phi", it.block):
            return None
        if flag.operands != [const_int(I1, 1), const_int(I1, 0)] or flag.targets[0] is flag.targets[1]:
            return None
        value, entry = it.incoming(flag.targets[self.way]), self.before.entry
        if isinstance(value, Instruction) and value.block is not entry:
            is_earlier = value.block is not it.block and it.block not in self.before.reached(
                entry, without=value.parent
            )
            return value if is_earlier else None
        return value
