"""Shows that the premises hold in all the iterations below the new loop's total."""

from __future__ import annotations

from functools import cache, partial

from lanewise.ir.function import Instruction
from lanewise.ir.types import I64, IntType
from lanewise.ir.values import Value
from lanewise.verify.evolution.bounds import Bounds, Choice
from lanewise.verify.evolution.counts import LARGE, Count, conjuncts, count_of, counted
from lanewise.verify.evolution.evolution import Evolution
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import Polynomial
from lanewise.verify.loops.group import Group
from lanewise.verify.symbolic.definitions import limits
from lanewise.verify.verdict import require


class Limits:
    """`given` is what the run-time checks establish. Each premise may rest on those before it."""

    def __init__(self, group: Group, given: list[Choice]) -> None:
        self.group, self.old, self.given, witness = group, group.old, given, group.witness
        require(witness.total.type is I64 and not group.nest.defines(witness.total), "the witness fits")
        self.total, self._on_entry = group.evolution.of(witness.total), Bounds(self.old.atoms, lambda _: None, given)
        evolution = self.old.new_evolution()
        for value, constant in witness.fixed.items():
            is_small = isinstance(value.type, IntType) and 0 <= constant <= limits(value.type.bits, True)[1]
            require(
                is_small and self._on_entry.within(evolution.of(value), constant, constant), "the checks fix a value"
            )
            evolution.fix(value, constant)
        self.counts = self._latch_counts(evolution) if witness.ends else []
        require(
            all(self._is_at_most(witness.total, each) for each in self.counts),
            "the old loop runs as often as the new one supposes",
        )
        for test, outcome in witness.settled.items():
            lasts = self._lasts(test, outcome, evolution)
            is_settled = lasts is not None and self._is_at_most(witness.total, lasts)
            require(
                is_settled or self._bounds(evolution).decides(test, outcome, evolution),
                "the checks settle a comparison",
            )
            evolution.settle(test, outcome)
        for value, extension in witness.unwrapped:
            narrow, bounds = evolution.narrow_number(value, extension), self._bounds(evolution)
            sides = (narrow[0] - narrow[1][0], narrow[0] * -1 + narrow[1][1]) if narrow else ()
            require(sides and all(bounds.within(each, 0, LARGE) for each in sides), "a narrow index does not wrap")
            evolution.unwrap(value, extension)
        self.bounds = self._bounds(self.old.evolution)

    def is_count(self, value: Value) -> bool:
        """Whether it is the number of all the old loop's iterations."""
        is_least = bool(self.counts) and all(self._is_at_most(value, each) for each in self.counts)
        return is_least and all(each in self.counts for each in self._parts(value))

    def _bounds(self, evolution: Evolution) -> Bounds:
        inner = cache(partial(count_of, evolution=evolution))

        def count(loop: Nest) -> Count | None:
            return Count(self.total - 1, 1, ()) if loop is self.old.nest else inner(loop)

        return Bounds(self.old.atoms, count, self.given)

    def _latch_counts(self, evolution: Evolution) -> list[Polynomial]:
        """For each of its tests, the iterations that it allows."""
        end = self.old.nest.latch.terminator
        stays_if = end.targets[0] is self.old.nest.header
        found = [self._lasts(each, stays_if, evolution) for test in end.operands for each in conjuncts(test, stays_if)]
        require(found and None not in found, "the old loop runs as often as the new one supposes")
        return [each + 1 for each in found if each is not None]

    def _lasts(self, test: Value, outcome: bool, evolution: Evolution) -> Polynomial | None:
        """The number of iterations after which a test first has the other outcome."""
        count = counted(test, outcome, self.old.nest, evolution, True)
        if not count or not all(
            self._on_entry.within(*each) for each in ((count.distance, 0, LARGE), *count.conditions)
        ):
            return None
        return self.old.atoms.quotient(count.distance + (count.step - 1), count.step)

    def _parts(self, value: Value) -> list[Polynomial]:
        """Those that it is the least of."""
        if isinstance(value, Instruction) and value.op == "umin" and value in self.group.symbols.added:
            return [part for each in value.operands for part in self._parts(each)]
        return [self.group.evolution.of(value)]

    def _is_at_most(self, value: Value, limit: Polynomial) -> bool:
        return any(
            each == limit
            or (
                (limit - each).is_constant
                and 0 < (limit - each).offset <= LARGE
                and self._on_entry.within(each, 0, LARGE)
            )
            for each in self._parts(value)
        )
