"""What a patch has changed, if it has moved no instruction and no edge."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Value
from lanewise.verify.changes.snapshots import FunctionState
from lanewise.verify.semantics.instructions import is_harmless
from lanewise.verify.semantics.intrinsics import pure_rule
from lanewise.verify.verdict import Refuted


def is_pure(it: Instruction) -> bool:
    return is_harmless(it, it.operands) or bool(pure_rule(it))


class Difference:
    def __init__(self, before: FunctionState, after: FunctionState) -> None:
        self.before, self.after = before, after
        self.comes_or_goes = before.states.keys() ^ after.states.keys()
        if self._order(before) != self._order(after):
            raise Refuted("an instruction has moved")

    def is_altered(self, it: Instruction) -> bool:
        was, now = self.before.states[it], self.after.states[it]
        return not was.does_the_same(now) or was.operands != now.operands

    def readings(self, changed: Collection[Value]) -> Iterator[tuple[Instruction, Block | None, Value, Value]]:
        """All but `changed` must stay. For each operand of those that differs or is among `changed`: its user, the
        block that a phi gets it from, and what it is before and after."""
        for it, was in self.before.states.items():
            if it in changed and (it.op != "phi" or it not in self.after.states):
                continue
            now = self.after.states[it]
            if not was.does_the_same(now) or was.targets != now.targets:
                raise Refuted(f"an instruction {it.op} is not what it was")
            for at, (old, new) in enumerate(zip(was.operands, now.operands)):
                if old is not new or old in changed:
                    yield it, was.targets[at] if it.op == "phi" else None, old, new

    def _order(self, side: FunctionState) -> list[tuple[Block, Instruction]]:
        return [(block, it) for block, body in side.blocks.items() for it in body if it not in self.comes_or_goes]
