"""Offers, for each loop, to run its iterations as lanes, or to leave it to LLVM's loop vectorizer.

A vector loop is drafted to be priced.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.trips import constant_count, trips_of
from lanewise.analysis.loops import Loop, has_cycle
from lanewise.analysis.readable import is_sanitized
from lanewise.candidates import LoopCandidate, Withdrawn
from lanewise.cost.estimate import iteration_time
from lanewise.cost.frequencies import Frequencies
from lanewise.cost.targets.interface import Target
from lanewise.cost.tuning import DIVERGENCE, USUAL_TRIPS
from lanewise.ir.branches import remove_trivial_phis
from lanewise.ir.changes import Hint, Reloop
from lanewise.ir.function import Block
from lanewise.ir.hints import RARE, SETTLED, add_loop_hints, is_open, mark_blocks
from lanewise.ir.locations import locations
from lanewise.ir.patches import draft
from lanewise.loop.body import Obstacle
from lanewise.loop.emission import Emission
from lanewise.loop.lcssa import form_lcssa, is_plain
from lanewise.loop.plan import LoopPlan, check_instructions, make_plan
from lanewise.loop.values import narrowest
from lanewise.report.records import Remark
from lanewise.session import Session, Step
from lanewise.transform.versioning.checks import may_add_copies

_SHORT = 40  # instructions


def candidates(session: Session) -> Iterator[LoopCandidate]:
    """Those of inner loops first."""
    function = session.function
    if not (session.target.vector_bits and has_cycle(function) and may_add_copies(function)) or is_sanitized(function):
        return
    frequencies = session.frequencies
    for root in frequencies.forest.roots if frequencies.forest.reducible else ():
        for loop in reversed(list(root.nest())):
            try:
                _check(session, loop, frequencies.evolution)
                yield _candidate(session, loop, frequencies)
            except Obstacle as obstacle:
                if session.options.explain and obstacle.cause:
                    message, culprits = (
                        f"the loop's iterations are not lanes: {obstacle}",
                        locations(list(obstacle.culprits)),
                    )
                    session.decline(Remark(message, obstacle.cause, _locations(loop), culprits))


def _check(session: Session, loop: Loop, evolution: Evolution) -> None:
    """Turn most loops down before anything is drafted. An obstacle without a cause is not worth a remark."""
    hints = loop.hints()
    if (
        "isvectorized" in hints
        or hints.get("vectorize.width") == "i32 1"
        or hints.get("vectorize.enable") == "i1 false"
    ):
        raise Obstacle("", "")
    if not is_plain(loop) or not is_open(loop.header):
        raise Obstacle("unsupported", "its branches are not simple")
    trips = trips_of(evolution, loop)
    if not trips or not trips.exact:
        raise Obstacle("unsupported", "the number of its iterations is not known when it starts")
    check_instructions(loop, session)
    if not session.budget.pay_for_candidate():
        raise Obstacle("budget", "the function has too many loops")


def _candidate(session: Session, loop: Loop, frequencies: Frequencies) -> LoopCandidate:
    scalar, count = _scalar_time(loop, frequencies, session.target), constant_count(frequencies.evolution, loop)
    with draft(session.function):
        plan = _plan(session, loop.header)
        each, setup = _vector_time(session, plan)
        suits_llvm = session.options.loop_vectorizer_follows and _suits_llvm(plan)
    trips = count or max(USUAL_TRIPS, 4 * plan.vf)
    time = each + ((count or 0) % plan.vf * (scalar - each) + setup) / trips
    if suits_llvm:
        remark = Remark("left to LLVM's loop vectorizer")
        return LoopCandidate(loop, time, plan.vf, partial(_leave_to_llvm, session, loop, remark), remark)
    remark, few = Remark("", locations=_locations(loop), width=plan.vf), int(plan.vf * time / scalar)
    return LoopCandidate(loop, time, plan.vf, partial(_vectorize, session, loop.header, few, remark), remark)


def _plan(session: Session, header: Block) -> LoopPlan:
    forest = form_lcssa(header)
    return make_plan(forest.innermost[header], forest, session)


def _scalar_time(loop: Loop, frequencies: Frequencies, target: Target) -> float:
    return iteration_time(
        loop, frequencies, target, lambda each: frequencies.trips(each) * _scalar_time(each, frequencies, target)
    )


def _vector_time(session: Session, plan: LoopPlan) -> tuple[float, float]:
    """That of one lane of an iteration, and that of the checks. It emits the loop."""
    emission, scalar_trips = Emission(plan, session), Frequencies(plan.evolution).trips
    trips = {
        each: scalar_trips(each) * (DIVERGENCE if each in plan.body.divergent else 1) for each in plan.body.loop.nest()
    }
    emission.emit(plan.vf)
    frequencies = Frequencies(session.analyses.evolution, emission.widening.likely)

    def time(loop: Loop) -> float:
        scalars = emission.widening.inner_headers
        return iteration_time(loop, frequencies, session.target, lambda each: trips[scalars[each.header]] * time(each))

    setup = sum(session.target.cost(each).weight for each in emission.guarding.block)
    return time(frequencies.forest.innermost[emission.header]) / plan.vf, setup


def _leave_to_llvm(session: Session, loop: Loop, remark: Remark) -> Iterator[Step]:
    with draft(session.function) as patch:
        mark_blocks(loop.blocks, SETTLED)  # vectors in it would put LLVM off
    yield Step(Hint("left-to-llvm", patch), remark)


def _vectorize(session: Session, header: Block, few: int, remark: Remark) -> Iterator[Step]:
    """`few` iterations are quicker in the scalar loop than as one more vector."""
    function = session.function
    with draft(function) as patch:
        try:
            plan = _plan(session, header)
            known, emission = set(function.blocks), Emission(plan, session)
            emission.emit(few)
        except Obstacle:
            raise Withdrawn from None
        mark_blocks(
            (each for each in function.blocks if each not in known and each is not emission.replicated_block), SETTLED
        )
        loop = plan.body.loop
        is_remainder = not plan.checks and not loop.children and not plan.body.side_exits
        if is_remainder or session.options.loop_vectorizer_follows:
            add_loop_hints(loop.latch.terminator, function.module, "isvectorized, i32 1", "unroll.runtime.disable")
        if is_remainder and not constant_count(plan.evolution, loop):
            mark_blocks(loop.blocks, RARE)
        remove_trivial_phis(to for each in loop.nest() for _, to in each.exits)
        remark.message = f"{plan.vf} iterations of the {'outer ' * bool(loop.children)}loop run side by side"
    remark.guards = tuple(dict.fromkeys(each.meaning for each in plan.checks))
    yield Step(Reloop("loops", patch), remark)


def _locations(loop: Loop) -> tuple[str, ...]:
    """The first is that of the loop's own statement."""
    return locations([loop.latches[0].terminator, *loop.instructions()])


def _suits_llvm(plan: LoopPlan) -> bool:
    """A short innermost loop without exits, chains or guards on signs, that walks its arrays an element at a time."""
    dependences = plan.dependences
    if plan.body.loop.children or plan.body.side_exits or dependences.replicated or plan.evolution.settled:
        return False
    if constant_count(plan.evolution, plan.body.loop) or len(plan.body.instructions) > _SHORT:
        return False
    if any(narrowest(each, plan.ranges) for each in plan.body.instructions):
        return False  # it would keep 64 bits a lane
    return all(
        abs(group.factor) == 1 or (group.stream.stride is not None and not group.stream.stride)
        for group in dependences.groups
    )
