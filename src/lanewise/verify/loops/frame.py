"""Shows that a change only adds a loop in front of the old one, and names the parts of what it adds."""

from __future__ import annotations

from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Value
from lanewise.verify.changes.snapshots import FunctionState, State
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.verdict import Refuted, require


class Frame:
    """The new blocks are entered at `first`. They lead to `resume`, just before the old loop, or to its `exit`."""

    def __init__(self, before: FunctionState, after: FunctionState, old: Nest) -> None:
        self.blocks = after.blocks.keys() - before.blocks.keys()
        self.first = after.successors(old.entry)[0]
        self.resume = next((each for each in old.header.predecessors if each is not old.latch), old.latch)
        self.exit = next((each for each in old.latch.successors if each not in old.blocks), old.latch)
        is_glue = all(it.op == "phi" for it in after.blocks[self.resume][:-1]) and len(self.resume.successors) == 1
        require({self.first, self.resume} <= self.blocks and is_glue, "the new code stands before the old loop")
        require(before.successors(old.entry) == (old.header,), "the loop has a preheader")
        for it, was in before.states.items():
            if it not in after.states or not self._stays(it, was, after.states[it], old):
                raise Refuted(f"an instruction {it.op} outside the new loop is not what it was")
        for it, state in after.states.items():
            if it not in before.states and state.block not in self.blocks and not _is_spare(it, after.entry):
                raise Refuted(f"an instruction {it.op} is added outside the new loop")
        if before.entry is not after.entry or len(old.header.branches) != 2:
            raise Refuted("a branch is added")

    def resumed(self, phi: Instruction, source: Block) -> Value:
        """What an old phi starts from, by way of a new block."""
        value = phi.incoming(self.resume)
        return value.incoming(source) if isinstance(value, Instruction) and value.block is self.resume else value

    def _stays(self, it: Instruction, was: State, now: State, old: Nest) -> bool:
        if it is old.entry.terminator:
            now = now._replace(targets=was.targets) if now.targets == (self.first,) else now
        elif it in old.starts:  # what it starts from is compared later
            is_resumed = set(now.targets) == {old.latch, self.resume} and it.incoming(old.latch) is old.nexts[it]
            now = now._replace(operands=was.operands, targets=was.targets) if is_resumed else now
        elif it.op == "phi" and was.block is self.exit and self.blocks.issuperset(now.targets[len(was.targets) :]):
            now = now._replace(operands=now.operands[: len(was.operands)], targets=now.targets[: len(was.targets)])
        return was[:4] == now[:4] and was.does_the_same(now, ("llvm.loop",) * (was.block is old.latch))


def _is_spare(it: Instruction, entry: Block) -> bool:
    """A new slot that is only ever accessed in place of some other address."""
    return (
        it.op == "alloca"
        and it.block is entry
        and not it.operands
        and all(user.op == "select" and user.operands[1] is not it for user in it.users)
        and all(
            access.op in ("load", "store") and access.operands.index(user) == len(access.operands) - 1
            for user in it.users
            for access in user.users
        )
    )
