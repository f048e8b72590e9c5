"""Shows that each lane of the new loop is an iteration below the total, or is turned off; and so that the loop ends.

planned = phi [0, next];  next = planned + vf;  again = next < bound
done = planned, or umin(planned, total - vf) for a last group that steps back
active = lane < umin(total - planned, vf), for a last group under a mask
"""

from __future__ import annotations

from lanewise.ir.function import Instruction
from lanewise.ir.types import I64
from lanewise.ir.values import Value, const_int, lanes_of
from lanewise.verify.evolution.bounds import Bounds, established
from lanewise.verify.evolution.counts import LARGE
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.limits import Limits
from lanewise.verify.verdict import require


class Counting:
    def __init__(self, group: Group, limits: Limits) -> None:
        self.group, self.limits, self.total, nest, bounds = group, limits, limits.total, group.nest, limits.bounds
        self.least = 1 if group.witness.active else group.vf  # iterations in a group
        require(bounds.within(self.total - self.least, 0, LARGE), "the first group is whole")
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
        match test:
            case Instruction(predicate="eq", operands=[done, count]) if done.type is I64:
                after = self.group.evolution.of(self.group.witness.done) + self.group.vf
                return self.group.evolution.of(done) == after and self.limits.is_count(count)
        return False

    def is_mask(self, active: Instruction) -> bool:
        """Whether it holds for the lanes below the total."""
        group, of = self.group, self.group.evolution.of
        match active:
            case Instruction(predicate="ult", operands=[numbers, Instruction(op="shufflevector") as lefts]):
                left = spread(lefts)
                left = left.operands[0] if isinstance(left, Instruction) and left.op == "trunc" else left
                element = numbers.type.scalar
                is_in_order = lanes_of(numbers) == tuple(const_int(element, lane) for lane in range(group.vf))
                if is_in_order and isinstance(left, Instruction) and left.op == "umin" and left.type is I64:
                    is_rest = of(left.operands[0]) == self.total - of(group.witness.done)
                    is_plain = not active.flags and not any(each.poison for each in group.lanes(active))
                    return (
                        is_rest
                        and is_plain
                        and left.operands[1] is const_int(I64, group.vf)
                        and group.vf < 1 << element.bits
                    )
        return False

    def _check_steps(self) -> None:
        group, done = self.group, self.group.witness.done
        assert isinstance(self.planned, Instruction)
        steps = [group.nest.starts[self.planned], self.following.operands[1]]
        require(steps == [const_int(I64, 0), const_int(I64, group.vf)], "the count goes up by a group")
        match done:
            case Instruction(op="umin", operands=[self.planned, last_start]):
                require(not group.witness.periodic, "each group starts alike")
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
                witness = group.witness
                ends = short.is_constant and 0 <= short.offset <= (0 if witness.active else group.vf)
                require(
                    ends and not (witness.active and witness.done is not self.planned),
                    "the new loop ends with the old one",
                )
                if short.offset < self.least - 1:
                    only_counts = not (witness.carried or witness.parts or witness.periodic)
                    require(witness.done is not self.planned and only_counts, "each group is whole")
                    self.repeats.append(bounds)


def spread(shuffle: Instruction) -> Value | None:
    """The scalar that it puts in every lane."""
    match shuffle.operands[0]:
        case Instruction(op="insertelement", operands=[_, scalar, at]) if at is const_int(I64, 0):
            return None if any(shuffle.indices) else scalar
    return None
