"""Values that a run-time check has found to be small: invariants before the loop, and loads as a group starts."""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.ir.function import Instruction
from lanewise.ir.values import ConstInt, Value
from lanewise.ir.witnesses import Lockstep
from lanewise.verify.evolution.counts import conjuncts
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.facts.intervals import Interval, Intervals
from lanewise.verify.symbolic.definitions import limits


class Guessed(Intervals):
    """Only for one run of the loop: a value from before it may come of an earlier run, whose check has failed."""

    def __init__(self, plain: Intervals, loop: Nest, witness: Lockstep) -> None:
        known = {value: limits(bits, True) for value, bits in witness.small.items()}
        if claim := witness.small_loads:
            known |= dict.fromkeys(claim.loads, limits(claim.bits, False))
        super().__init__(plain.module, known)
        self.plain, self.loop, self.small = plain, loop, witness.small

    def of(self, value: Value) -> Interval:
        return super().of(value) if value in self.small or self.loop.defines(value) else self.plain.of(value)


def found_small(condition: Value) -> Iterator[tuple[Value, int]]:
    """The values that fit so many bits where it holds. It is read as it is spelt, so that no guess proves itself."""
    for test in conjuncts(condition, True):
        match test:
            case Instruction(predicate="ult", operands=[Instruction(op="add") as shifted, ConstInt(value=size)]):
                frozen, half = shifted.operands
                if isinstance(frozen, Instruction) and frozen.op == "freeze" and isinstance(half, ConstInt):
                    if size == 2 * half.value and size.bit_count() == 1:
                        yield frozen.operands[0], size.bit_length() - 1
