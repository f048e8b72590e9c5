"""What a plan costs. Its recipes are expanded in a function of their own, so the price is that of the very
instructions that they stand for, and takes no time that depends on the code around the loop."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from lanewise.analysis.cache import Analyses
from lanewise.analysis.evolution.checks import Check, factored
from lanewise.analysis.evolution.evolution import Atom
from lanewise.analysis.loops import Loop
from lanewise.cost.estimate import iteration_time, longest_path, scalar_time
from lanewise.cost.frequencies import Frequencies
from lanewise.cost.targets.interface import FREE, Cost, Target
from lanewise.cost.tuning import DIVERGENCE, STALL, USUAL_TRIPS
from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.hints import branch_odds
from lanewise.ir.patches import discarded
from lanewise.ir.types import I64, VOID
from lanewise.ir.values import Argument, Value
from lanewise.loop.emit.iteration import VectorLoop
from lanewise.loop.emit.values import BlockBuilder
from lanewise.loop.legality.body import Body
from lanewise.loop.plan import LoopPlan
from lanewise.session import Session

_EXTENT_TEST = 8  # the instructions that test one range against its object
_SIZE_TEST = 3


class Price(NamedTuple):
    each: float  # for one lane of an iteration
    checks: float  # for each run of the loop
    ends: float  # likewise: what its first group needs, and joining the lanes after its last


def price(plan: LoopPlan, session: Session, skips: bool = False) -> Price:
    """With `skips`, no lane needs any block that can be skipped."""
    scratch, scalar = Function(session.module, "", VOID, []), Frequencies(plan.premises.evolution)

    costs: dict[Instruction, Cost] = {}

    def as_it_is(atom: Atom) -> Value:
        assert isinstance(atom, Value)
        return atom

    def ending(block: Block) -> Block:
        return block.insert(Instruction("unreachable", VOID, ())).parent

    def time(loop: Loop) -> float:
        return iteration_time(loop, frequencies, session.target, lambda each: trips(each) * time(each), costs)

    def trips(inner: Loop) -> float:
        old = vector.inner_headers[inner.header]
        return scalar.trips(old) * (DIVERGENCE if old in plan.body.divergent else 1)

    with discarded(scratch):
        before, total, given_up = BlockBuilder(scratch.add_block()), Argument(I64, "total"), ending(scratch.add_block())
        vector = VectorLoop(plan, before, total, as_it_is, lambda _: given_up)
        vector.emit(total)
        vector.erase_unused(session)
        vector.recurrences.scalar_state(total, True, after := BlockBuilder(vector.build.block))
        ending(after.block)
        ends = sum(session.target.cost(it).weight for it in before.block) + _joining_time(after.made, session.target)
        for idiom, lanes, spelling in vector.values.idioms:
            costs.update(dict.fromkeys(spelling, FREE) | {spelling[-1]: idiom.cost(session.target, lanes)})
        likely = {each.predecessors[0].successors[skips] for each in vector.masks.likely}
        frequencies = Frequencies(Analyses(scratch).evolution, likely, bool(plan.dependences.replicated))
        frequencies.shares = {new: scalar.share(old) for new, old in vector.replicated.guarded.items()}
        loop, stalls = frequencies.forest.innermost[vector.header], [] if skips else plan.dependences.stalls()
        waits = (STALL + longest_path(loop, session.target)) / max(min(stalls) // plan.vf, 1) if stalls else 0.0
        cycle = session.target.issue_width  # a stall starts only once the store has its value
        each = max(time(loop) + STALL * len(stalls) * cycle, waits * cycle) / plan.vf
    ways = (conditions for check in factored(plan.checks) for conditions in check.alternatives)
    others = _EXTENT_TEST * len(plan.ahead) + _SIZE_TEST * len(plan.premises.small)
    return Price(each, sum(Check((each,)).weight for each in ways) + others, ends)


def _joining_time(instructions: list[Instruction], target: Target) -> float:
    """They form a chain, of which half is taken to be hidden behind the code that follows."""
    vectors = (it for it in instructions if any(each.type.count > 1 for each in it.operands))
    return sum(max(cost.weight, cost.latency * target.issue_width / 4) for cost in map(target.cost, vectors))


def slowdown_at_worst(plan: LoopPlan, each: float, session: Session) -> float:
    """Its time over the scalar loop's, where the branches always go one way and cost next to nothing.

    0 if no branch is in doubt. `each` is its usual price.
    """
    loop, evolution, target = plan.body.loop, plan.premises.evolution, session.target
    usual = Frequencies(evolution)
    if not any(usual.is_unpredictable(block) and not branch_odds(block.terminator) for block in loop.blocks):
        return 0.0
    foreseen = scalar_time(loop, Frequencies(evolution, predicts=True), target)
    least = scalar_time(loop, Frequencies(evolution, _shortest_way(plan.body, target), predicts=True), target)
    return max(each / foreseen, (each if each < least else price(plan, session, skips=True).each) / least)


def _shortest_way(body: Body, target: Target) -> list[Block]:
    """Through one iteration."""
    ways: dict[Block, tuple[float, list[Block]]] = {}
    for block in reversed(body.loop.blocks):
        onward = (ways[to] for to in body.successors(block) if to in ways)
        weight, rest = min(onward, key=lambda each: each[0], default=(0.0 if block is body.loop.latch else inf, []))
        runs = USUAL_TRIPS if body.forest.innermost[block] is not body.loop else 1
        ways[block] = weight + runs * sum(target.cost(it).weight for it in block), [block, *rest]
    return ways[body.loop.header][1]
