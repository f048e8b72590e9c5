"""A loop's old total is its new one, joined with all lanes of the vectors that it now carries too."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir.builder import Builder
from lanewise.ir.function import Function, Instruction
from lanewise.ir.patches import Patch, applied
from lanewise.ir.rewrite import Rewrite
from lanewise.ir.values import Value, splat
from lanewise.ir.witnesses import CarriedTotal
from lanewise.verify.changes.difference import Difference, is_pure
from lanewise.verify.changes.regions import RewrittenRegion
from lanewise.verify.changes.rewrites import SOLVER_STEPS
from lanewise.verify.changes.snapshots import FunctionState
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.facts.metadata import check_operations
from lanewise.verify.loops.sums import neutral
from lanewise.verify.proof.prover import decide
from lanewise.verify.semantics.lanes import Lanes
from lanewise.verify.verdict import Verdict, require


def check_carried_total(function: Function, patch: Patch, witness: CarriedTotal, before: FunctionState) -> Verdict:
    loop, phi, parts = Nest(*witness.back_edge), witness.phi, witness.parts
    last = loop.nexts[phi]
    assert isinstance(last, Instruction)
    require(last.op[0] != "f" or "reassoc" in last.flags, "the total may be regrouped")
    op, flags = last.op, last.flags & {"reassoc"}

    def joined(total: Value, vectors: Sequence[Value]) -> Value:
        build = Builder()
        for each in vectors:
            total = build.operation(op, total, build.reduce(op, each, flags), flags=flags)
        return total

    check_operations(before.states, patch.added)
    with applied(function, patch):
        difference = Difference(before, FunctionState(function))
        require(all(map(is_pure, difference.comes_or_goes.difference(parts))), "only arithmetic comes or goes")
        for part in parts:
            is_empty = part.block is loop.header and part.incoming(loop.entry) is splat(
                part.type, neutral(op, phi.type)
            )
            require(is_empty and part in difference.comes_or_goes, "a part starts empty")
        changed = _holding_totals(phi, loop, difference)
        pairs: list[tuple[Value, Value]] = [
            (last, joined(phi.incoming(loop.latch), [each.incoming(loop.latch) for each in parts]))
        ]
        pairs += [
            (old, new) for it, source, old, new in difference.readings(changed) if (it, source) != (phi, loop.latch)
        ]
    around = RewrittenRegion(function, Rewrite("totals", []), is_near=False)
    state: dict[Value, Lanes] = {each: around.problem.input(each, each.type) for each in (phi, *parts)}
    old = _Side(around, changed, {phi: _Side(around, changed, state).lanes(joined(phi, parts))})
    expected = [old.lanes(each) for each, _ in pairs]
    with applied(function, patch):
        new = _Side(around, changed, state)
        for (_, value), lanes in zip(pairs, expected):
            around.problem.claim_lanes(phi, value.type, lanes, new.lanes(value), 0, {})
    return decide([lambda: around.problem], function, SOLVER_STEPS)


def _holding_totals(phi: Instruction, loop: Nest, difference: Difference) -> set[Instruction]:
    """Those that come, go or are altered, the total's phi, and the arithmetic in the loop that follows from them."""
    pure = {it for it in loop.instructions() if is_pure(it)}
    pending = [phi, *difference.comes_or_goes, *filter(difference.is_altered, pure - difference.comes_or_goes)]
    found = set(pending)
    for it in pending:
        pending += pure.intersection(it.users) - found
        found.update(pure.intersection(it.users))
    return found


class _Side:
    """The values in one iteration, given the phis' `state`. Those that have not `changed` are shared."""

    def __init__(self, around: RewrittenRegion, changed: set[Instruction], state: dict[Value, Lanes]) -> None:
        self.around, self.changed, self.values = around, changed, dict(state)

    def lanes(self, it: Value) -> Lanes:
        if it not in self.values:
            if not isinstance(it, Instruction) or (it.block and it not in self.changed):
                return self.around.lanes(it)
            self.values[it] = self.around.both.run(it, [self.lanes(each) for each in it.operands])[0]
        return self.values[it]
