"""Shows that the old loop has a whole group of iterations left whenever the new loop starts one, and so that it ends.

planned = phi [0, next];  next = planned + vf;  again = next < bound
done = planned, or umin(planned, total - vf) for a last group that steps back
"""

from __future__ import annotations

from lanewise.ir.function import Instruction
from lanewise.ir.types import I64
from lanewise.ir.values import Value, const_int
from lanewise.verify.evolution.bounds import Bounds, established
from lanewise.verify.evolution.counts import LARGE
from lanewise.verify.loops.group import Group
from lanewise.verify.verdict import require


class Counting:
    def __init__(self, group: Group, bounds: Bounds) -> None:
        self.group, self.bounds, nest = group, bounds, group.nest
        count, last = bounds.counts(group.old.nest), bounds.last(group.old.nest)
        require(count and count.is_exact and last, "the old loop runs as often as the new one supposes")
        assert last
        self.total = last[0] + 1
        require(bounds.within(self.total - group.vf, 0, LARGE), "the first group is whole")
        self.repeats: list[Bounds] = []  # what holds wherever a group steps back
        match nest.latch.terminator.operands:
            case [Instruction(predicate="ult", operands=[Instruction(op="add") as following, bound])]:
                self.following, self.planned = following, following.operands[0]
                counts = isinstance(self.planned, Instruction) and nest.nexts.get(self.planned) is following
                require(counts and nest.latch.successors[0] is nest.header, "the new loop counts its groups")
                self._check_steps()
                self._check_bound(bound, bounds)
            case _:
                require(False, "the new loop counts its groups")

    def is_end(self, test: Value) -> bool:
        """Whether it says that the group just done held the old loop's last iteration."""
        evolution = self.group.evolution
        if not isinstance(test, Instruction) or test.predicate != "eq" or test.operands[0].type.bits != 64:
            return False
        left, right = map(evolution.of, test.operands)
        return left - right == evolution.of(self.group.witness.done) + self.group.vf - self.total

    def _check_steps(self) -> None:
        group, done = self.group, self.group.witness.done
        assert isinstance(self.planned, Instruction)
        steps = [group.nest.starts[self.planned], self.following.operands[1]]
        require(steps == [const_int(I64, 0), const_int(I64, group.vf)], "the count goes up by a group")
        match done:
            case Instruction(op="umin", operands=[self.planned, last_start]):
                require(group.evolution.of(last_start) == self.total - group.vf, "no group runs over")
            case _:
                require(done is self.planned, "a group starts where it was planned")

    def _check_bound(self, bound: Value, bounds: Bounds) -> None:
        group = self.group
        require(not group.nest.defines(bound), "the new loop's bound is fixed")
        match bound:
            case Instruction(op="select", operands=[test, then, otherwise]) if bound in group.symbols.added:
                self._check_bound(then, bounds.also(established(test, group.evolution)))
                self._check_bound(otherwise, bounds)
            case _:
                short = self.total - group.evolution.of(bound)
                require(short.is_constant and 0 <= short.offset <= group.vf, "the new loop ends with the old one")
                if short.offset < group.vf - 1:
                    require(group.witness.done is not self.planned and not group.witness.carried, "each group is whole")
                    self.repeats.append(bounds)
