"""What both sides of a loop's proof share: the values from before the loop, and a symbol for each cut point."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from lanewise.ir.function import Function, Instruction
from lanewise.ir.types import IntType, Type
from lanewise.ir.values import Argument, Constant, Undef, Value, lanes_of
from lanewise.verify.evolution.evolution import OPENED
from lanewise.verify.facts.intervals import Intervals
from lanewise.verify.loops.conditions import Conditions
from lanewise.verify.semantics.attributes import result_attributes
from lanewise.verify.semantics.constants import Constants
from lanewise.verify.semantics.instructions import Instructions
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.semantics.problem import BOTH, Problem
from lanewise.verify.symbolic.definitions import limits
from lanewise.verify.verdict import require

_TERMS, _MAX_DEPTH = 1_000_000, 100


class Symbols:
    """`added` are the change's new instructions."""

    def __init__(self, function: Function, added: Sequence[Instruction]) -> None:
        self.function, self.module, self.added = function, function.module, set(added)
        self.problem = Problem(function.module.layout, _TERMS, function.attributes)
        self.terms, self.layout, self.conditions = self.problem.terms, self.problem.layout, Conditions(self.problem)
        self.constants, self.intervals = Constants(self.problem, self.module), Intervals(self.module)
        self.on_entry = self.intervals  # what holds before any check
        self.instructions = Instructions(self.constants, BOTH)
        self.frozen = {it.operands[0] for it in added if it.op == "freeze"} - self.added
        self._whole = {
            (it.operands[0], way)
            for it in added
            if it.op == "freeze" and it.operands[0] in self.frozen
            for way in ("", *(user.op for user in it.users))
        }
        self._outside: dict[Value, Lanes] = {}

    def is_whole(self, value: Value, extension: str) -> bool:
        """Whether the new code computes with it as it is, so that no polynomial may open it."""
        return (value, extension) in self._whole

    def symbol(self, name: Hashable, type: Type, range_of: Value | None = None) -> Lane:
        lane = self.problem.unknown_lane(type, "value", name)
        if range_of and isinstance(type, IntType) and type.bits > 1:
            source = self.on_entry if name is range_of else self.intervals
            if (interval := source.of(range_of)) != limits(type.bits, True):
                self.problem.normaliser.ranges[lane.value] = interval
        return lane

    def outside(self, value: Value, depth: int = 0) -> Lanes:
        """A value that is the same all through the loop, or detached code that computes one.

        Where one that the new code freezes is poison, its bits are those that the first freeze picks.
        """
        if (lanes := self._outside.get(value)) is None:
            lanes = self._evaluated(value, depth)
            if value in self.frozen:
                lanes = [self._picked(each) for each in lanes]
            self._outside[value] = lanes
        return lanes

    def _picked(self, lane: Lane) -> Lane:
        choice = self.problem.choice(BOTH, "choice", lane.value.bits)
        return Lane(self.terms.freeze(lane.value, self.terms.any(lane.poison), choice), lane.poison, lane.object)

    def _evaluated(self, value: Value, depth: int) -> Lanes:
        if isinstance(value, Constant):
            if lanes := lanes_of(value):
                return [self.outside(each)[0] for each in lanes]
            return [self._defined(value)] if isinstance(value, Undef) else self.constants.lanes(value)
        require(
            (value not in self.added or value.op == "alloca") and value.type.count == 1,
            "each value is computed before it is read",
        )
        if isinstance(value, Argument):
            is_defined = "noundef" in value.attributes or "lanewise-arrays" in self.function.attributes
            return [self._defined(value) if is_defined else self.symbol(value, value.type, value)]
        assert isinstance(value, Instruction)
        is_scalar = all(each.type.count == 1 for each in value.operands)
        if not value.block or (value.op in OPENED and is_scalar and depth < _MAX_DEPTH):
            return self.instructions.run(value, [self.outside(each, depth + 1) for each in value.operands])[0]
        is_defined = value.op in ("alloca", "freeze") or "noundef" in result_attributes(value, self.module)
        return [self._defined(value) if is_defined else self.symbol(value, value.type, value)]

    def _defined(self, value: Value) -> Lane:
        lane = self.symbol(value, value.type, value)
        return Lane(lane.value, 0, lane.object)
