"""Relates the old header's phis to the new loop's: on entry, after each group, and where the new loop is left."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from lanewise.ir.function import Instruction
from lanewise.ir.types import I1, I64
from lanewise.ir.values import Value, zero
from lanewise.verify.algebra.diagrams import TRUE
from lanewise.verify.evolution.polynomials import Polynomial
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.limits import Limits
from lanewise.verify.loops.selections import Selected
from lanewise.verify.loops.sums import neutral, total
from lanewise.verify.semantics.lanes import Lane, choose
from lanewise.verify.verdict import require


class States:
    """Making it proves the entry, and gives the new phis any related values."""

    def __init__(self, group: Group, limits: Limits, planned: Instruction) -> None:
        self.group, self.old, self.witness, self.limits = group, group.old, group.witness, limits
        old, witness, symbols, nest = group.old, group.witness, group.symbols, group.nest
        self.done = group.evolution.of(witness.done)
        positions = [each.position for each in witness.selections]
        phis = [planned, *witness.carried.values(), *witness.parts.values(), *positions]
        require(len(set(phis)) == len(phis) and nest.starts.keys() == set(phis), "each new phi has a meaning")
        require(not witness.active or not (witness.carried or witness.periodic or positions), "the last lane is known")
        group.values[planned] = [Lane(symbols.symbol(planned, planned.type).value)]
        for phi, new in witness.carried.items():
            require(new.type.scalar is phi.type, "the witness fits")
            self._starts_as(old.nest.starts[phi], group.lanes(nest.starts[new])[-1])
            others = (symbols.symbol((new, lane), phi.type) for lane in range(new.type.count - 1))
            group.values[new] = [*others, old.value(phi, 0)]
        for phi, new in witness.parts.items():
            require(new.type.scalar is phi.type and new.type.count == group.vf, "the witness fits")
            for found in group.lanes(nest.starts[new]):
                self._starts_as(neutral(old.sums[phi].op, phi.type) if phi in old.sums else old.nest.starts[phi], found)
            group.values[new] = [old.value(phi, lane) for lane in range(group.vf)]
        for new in positions:
            fits = limits.bounds.within(limits.total, 0, (1 << new.type.scalar.bits) - 1) and new.type.count == group.vf
            require(fits and nest.starts[new] is zero(new.type), "a position starts at none, and does not wrap")
            group.values[new] = [Lane(symbols.symbol((new, lane), new.type.scalar).value) for lane in range(group.vf)]

    def check_step(self, finishing: int) -> None:
        group, old, conditions, last = self.group, self.old, self.group.conditions, self.group.vf - 1
        for phi in self.witness.periodic:
            group.refines(
                old.value(old.nest.nexts[phi], last), old.value(phi, 0), finishing, "what each group starts with"
            )
        for phi, new in (each for each in self.witness.carried.items() if each[0] not in self.witness.cursors):
            found = group.lanes(group.nest.nexts[new])[-1]
            group.refines(old.value(old.nest.nexts[phi], last), found, finishing, "what the loop carries")
        for phi, new in self.witness.parts.items():
            for lane, (found, exists) in enumerate(zip(group.lanes(group.nest.nexts[new]), old.exists)):
                runs, rests = conditions.both(finishing, exists), conditions.without(finishing, exists)
                group.refines(old.value(old.nest.nexts[phi], lane), found, runs, "what the loop carries")
                group.refines(old.value(phi, lane), found, rests, "the part of a lane that is off")
        for each in old.selections:
            self._check_positions(each, finishing)

    def check_resumed(self, given: Mapping[Instruction, Value], path: int, is_done: bool) -> None:
        """The old loop's phis get the state after the group, or else that before it."""
        group, old, vf = self.group, self.old, self.group.vf
        later = vf if is_done else self._skipped(path)
        for phi, value in given.items():
            state = old.value(old.nest.nexts[phi], vf - 1) if is_done else old.value(phi, 0)
            if phi in old.inductions:
                require(group.is_closed_form(phi, later, state, value, 0, path), "the old loop resumes in step")
            else:
                state = (
                    self._joined(phi, is_done) if phi in self.witness.parts or phi in self.witness.cursors else state
                )
                group.refines(state, group.lanes(value)[0], path, "what the old loop resumes with")

    def check_result(self, value: Value, new: Value, path: int) -> None:
        """What the old loop's last iteration computes. An induction that is poison stays so."""
        group, old, nexts = self.group, self.old, self.old.nest.nexts
        lanes = self.limits.total - self.done if self.witness.active else group.vf
        if joined := [phi for phi in (*self.witness.parts, *self.witness.cursors) if nexts[phi] is value]:
            return group.refines(self._joined(joined[0], True), group.lanes(new)[0], path, "a result of the loop")
        require(value not in old.links, "only a finished total is read")
        for phi in (each for each in nexts if each in old.inductions and value in (each, nexts[each])):
            state = old.value(value, 0 if self.witness.active else group.vf - 1)
            if group.is_closed_form(phi, Polynomial() + lanes - (value is phi), state, new, 0, path):
                return None
        require(not self.witness.active or not old.nest.defines(value), "the last lane is known")
        return group.refines(old.value(value, group.vf - 1), group.lanes(new)[0], path, "a result of the loop")

    def _starts_as(self, start: Value, found: Lane) -> None:
        self.group.refines(self.group.symbols.outside(start)[0], found, TRUE, "what the loop starts with")

    def _check_positions(self, selected: Selected, finishing: int) -> None:
        """Where the old condition is poison, so is what it selects, until a later choice replaces it."""
        group, (_, _, position, now, chosen, nans) = self.group, selected.claim
        require(
            chosen.op == "freeze" and chosen.type.count == group.vf and now.type is position.type, "the witness fits"
        )
        for lane, iteration in enumerate(self.old.iterations):
            group.conditions.lane = lane
            taken = selected.overwrites(
                partial(self.old.value, lane=lane), lambda *edge, it=iteration: it.paths[edge], finishing
            )
            group.refines(taken, group.lanes(chosen.operands[0])[lane], finishing, "whether a lane chooses")
            if selected.stops_at_nan:
                require(nans and nans.op == "freeze" and nans.type is chosen.type, "the witness fits")
                assert nans
                is_nan = selected.is_nan(partial(self.old.value, lane=lane))
                group.refines(is_nan, group.lanes(nans.operands[0])[lane], finishing, "whether a candidate is a NaN")
                require(
                    not group.conditions.both(finishing, group.truth(nans, finishing, lane)), "no candidate is a NaN"
                )
            number, earlier = group.lanes(now)[lane], group.lanes(position)[lane]
            is_own = (group.evolution.of(now, "", lane) - self.done - (lane + 1)).vanishes(number.value.bits)
            require(is_own and not number.poison, "a position counts the iterations")
            noted = choose(group.symbols.terms, group.lanes(chosen)[lane].value, number, earlier)
            group.refines(noted, group.lanes(group.nest.nexts[position])[lane], finishing, "a choice's position")

    def _joined(self, phi: Instruction, is_done: bool) -> Lane:
        """From the lanes' parts."""
        group, parts = self.group, self.witness.parts

        def held(new: Instruction) -> list[Lane]:
            return list(group.lanes(group.nest.nexts[new] if is_done else new))

        if phi in self.witness.cursors:
            return held(self.witness.carried[phi])[-1]
        for each in (each for each in self.old.selections if phi in each.claim.phis):
            return each.best(held(each.claim.position), {it: held(parts[it]) for it in each.claim.phis})[phi]
        start = group.symbols.outside(self.old.nest.starts[phi])[0]
        return total(group.symbols, self.old.sums[phi].op, start, held(parts[phi]), parts[phi].type)

    def _skipped(self, path: int) -> Polynomial | int:
        """The lanes before the first of a mask do nothing but go on, so the old loop need not run them."""
        group, old, conditions, skipped = self.group, self.old, self.group.conditions, self.witness.skipped
        if not skipped:
            return 0
        is_search = old.inductions >= old.nest.starts.keys() and not any(it.op == "store" for it in old.instructions)
        bits = skipped.operands[0]
        bits = bits.operands[0] if isinstance(bits, Instruction) and bits.op == "zext" else bits
        is_first = skipped.op == "cttz" and skipped.type is I64 and not group.symbols.layout.big_endian
        require(
            is_search and is_first and isinstance(bits, Instruction) and bits.op == "bitcast", "only a search skips"
        )
        assert isinstance(bits, Instruction)
        mask = bits.operands[0]
        require(mask.type.scalar is I1 and mask.type.count == group.vf and not self.witness.active, "the witness fits")
        for lane in range(group.vf):
            path = conditions.without(path, group.truth(mask, path, lane))
            require(conditions.implies(path, old.completes(lane)), "a skipped lane takes no exit")
        require(not path, "a lane is left to run")
        return group.evolution.of(skipped)
