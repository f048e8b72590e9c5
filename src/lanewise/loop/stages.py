"""The vector loops that go in front of one scalar loop, and what they cost together.

Where strides may be one element, or values small, a loop for that case comes first. Each case may have a tail.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lanewise.analysis.loops import Loop
from lanewise.candidates import Withdrawn
from lanewise.cost.estimate import scalar_time
from lanewise.cost.frequencies import Frequencies
from lanewise.cost.tuning import BLOCK_ROWS, GUESSED_SPEEDUP, RIVAL_SPEEDUP, ROW_OVERHEAD, USUAL_TRIPS
from lanewise.ir.branches import remove_trivial_phis
from lanewise.ir.changes import Reloop
from lanewise.ir.function import Block
from lanewise.ir.hints import RARE, REMAINDER, SETTLED, add_loop_hints, mark_blocks
from lanewise.ir.patches import draft, undone
from lanewise.loop import recipes
from lanewise.loop.emit.reentry import add_reentry
from lanewise.loop.emit.skeleton import Skeleton
from lanewise.loop.explain.causes import burden_of
from lanewise.loop.extremes import narrow_extremes
from lanewise.loop.few_iterations import divert_few_iterations, peel
from lanewise.loop.forks import forks
from lanewise.loop.legality.body import Obstacle
from lanewise.loop.legality.premises import Premises
from lanewise.loop.plan import ANY_COUNT, LoopPlan, Shape, make_plan
from lanewise.loop.pricing import slowdown_at_worst
from lanewise.loop.shapes import Shapes
from lanewise.loop.small_values import guess_small_values
from lanewise.loop.switches import switches
from lanewise.report.records import Remark
from lanewise.session import Session, Step

_SHORT = 40  # instructions
_WARM_UP = 8  # elements


class Stages(NamedTuple):
    shapes: list[tuple[Shape, int]]  # each with the most iterations that are quicker in the scalar loop
    time: float  # of an old iteration
    checks: float  # the part of that which run-time checks take
    warm_up: int  # iterations that come before any check
    suits_llvm: bool
    leaves_rest: bool = False  # what fails their guess goes to LLVM's vector loop
    burden: Obstacle | None = None  # for explanations

    @property
    def least(self) -> int:
        """The fewest iterations that any of them takes."""
        return min(max(it.least, 1 if it.masked else it.vf) for it, _ in self.shapes)


def plan_stages(session: Session, loop: Loop, frequencies: Frequencies, by_llvm: float) -> Stages:
    """`by_llvm` is the time of LLVM's vector loop. Raises `Obstacle`."""
    whole = scalar_time(loop, frequencies, session.target)
    with session.trial():
        case = _Case(session, loop.header, unit_strides=True, small_values=True)
        first, plan = case.premises, case.main.plan
        time, checks = case.time_in(whole), min(case.main.price.checks / case.trips, case.time / 4)
        may_win = time < whole and (time - checks) * RIVAL_SPEEDUP < by_llvm
        found = Stages(case.stages(may_win and not first.small_loads), time, checks, _warm_up(plan), _suits_llvm(plan))
        found = found._replace(burden=burden_of(plan)) if session.options.explain else found
    if not may_win or not (first.fixed or first.guesses_values):
        return found
    with suppress(Obstacle), session.trial():
        rest = _Case(session, loop.header, unit_strides=False, small_values=bool(first.fixed))
        if first.small_loads and by_llvm < rest.time * RIVAL_SPEEDUP:
            return found._replace(leaves_rest=True)
        if first.small_loads:  # their test may well fail, and then this loop must hold its own
            found = found._replace(time=max(time, rest.time / GUESSED_SPEEDUP))
        is_likely = bool(first.small_loads or first.fixed) and not rest.premises.small_loads
        found.shapes.extend(rest.stages(is_likely) if rest.pays else ())
    return found


class _Case:
    """The best plan under one set of guesses. Making it changes the loop: call it on trial."""

    def __init__(self, session: Session, header: Block, unit_strides: bool, small_values: bool) -> None:
        all(session.commit(*step) for step in _branches(session, header))
        self.premises = premises = _premises(session, header, unit_strides, small_values)
        self.scalar = scalar_time(premises.loop, Frequencies(premises.evolution), session.target)
        self.shapes = shapes = Shapes(premises, self.scalar)
        self.main = shapes.main()
        (each, setup, _), plan = self.main.price, self.main.plan
        setup += ROW_OVERHEAD * plan.shape.joins_rows
        self.trips = shapes.count or (BLOCK_ROWS if plan.shape.joins_rows else max(USUAL_TRIPS, 4 * plan.vf))
        self.time = each + ((shapes.count or 0) % plan.vf * (self.scalar - each) + setup) / self.trips
        if plan.dependences.replicated:  # it does lane by lane what a branch may skip, and must win even so
            self.scalar = scalar_time(premises.loop, Frequencies(premises.evolution, predicts=True), session.target)
        self.pays = self.time * GUESSED_SPEEDUP < self.scalar

    def time_in(self, whole: float) -> float:
        """On the scale on which the scalar loop, with all its blocks, takes `whole`."""
        plan = self.main.plan
        time = self.time * (whole / self.scalar if self.premises.left_out or plan.dependences.replicated else 1)
        slowdown = slowdown_at_worst(plan, self.main.price.each, self.premises.session) if time < whole else 0
        return whole * slowdown if slowdown > 1 else time

    def stages(self, is_likely: bool) -> list[tuple[Shape, int]]:
        has_tail = self.pays and is_likely and not self.main.plan.dependences.periodic
        tail = self.shapes.tail(self.main.plan.vf) if has_tail else None
        main, *others = (it.briefly(self.scalar) for it in (self.main, tail) if it)
        return [main, *(each for each in others if each[0].least < max(main[0].vf, main[0].least))]


def vectorize(session: Session, header: Block, stages: Stages, remark: Remark) -> Iterator[Step]:
    """Each stage goes in front of the scalar loop, so after those before it. If a later one fails, they stay."""
    if not stages.leaves_rest:
        divert_few_iterations(session, header, stages.warm_up + stages.least)
    yield from _branches(session, header)
    if stages.warm_up:
        peel(session, header, stages.warm_up)
    try:
        first = add_stage(session, header, *stages.shapes[0], remark, stages.leaves_rest)
    except Obstacle:
        raise Withdrawn from None
    yield first
    with suppress(Obstacle):
        for shape, few in stages.shapes[1:]:
            session.commit(*add_stage(session, header, shape, few, Remark("", locations=remark.locations)))


def add_stage(
    session: Session, header: Block, shape: Shape, few: int, remark: Remark, leaves_rest: bool = False
) -> Step:
    """`few` iterations are quicker in the scalar loop than as one more vector. With `leaves_rest`, LLVM follows."""
    function = session.function
    with undone(function):
        with draft(function) as closing:
            premises = _premises(session, header, shape.unit_strides, shape.small_values)
        closing.apply()
        loop, known = premises.loop, set(function.blocks)
        (preheader,), exits = loop.entries, [to for each in loop.nest() for _, to in each.exits]
        with draft(function) as patch:
            plan = make_plan(premises, shape)
            if shape.is_periodic and not plan.dependences.periodic:
                raise Obstacle("unsupported", "an earlier stage hides where its count starts")
            skeleton = Skeleton(plan, session, few)
            skeleton.emit()
            for_slp = skeleton.vector.witness.new[0] if plan.dependences.replicated else None
            mark_blocks((each for each in function.blocks if each not in known and each is not for_slp), SETTLED)
            is_whole, is_sure = (
                shape.most == ANY_COUNT and not leaves_rest,
                not plan.checks and not premises.guesses_values,
            )
            is_remainder = is_whole and is_sure and not loop.children and not plan.body.side_exits
            if is_remainder or premises.reenters or (is_whole and session.options.loop_vectorizer_follows):
                add_loop_hints(loop.latch.terminator, function.module, "isvectorized, i32 1", "unroll.runtime.disable")
            if is_remainder and not premises.limits.total.constant:
                mark_blocks(loop.blocks, RARE)
            elif is_whole and not loop.children:
                mark_blocks(loop.blocks, REMAINDER)
        patch.apply()
        with draft(function) as opening:
            add_reentry(skeleton, preheader) if premises.reenters else remove_trivial_phis(exits)
    remark.message = (
        f"{'up to ' * shape.masked}{plan.vf} iterations of the {'outer ' * bool(loop.children)}loop run side by side"
    )
    remark.guards = tuple(dict.fromkeys(each.meaning for each in plan.checks))
    remark.guards += ("its parameters are small",) * bool(premises.small)
    remark.guards += ("its samples are small",) * bool(premises.small_loads)
    return Step(
        Reloop("loops" if remark.width else "loop-tails", (closing, patch, opening), skeleton.vector.witness), remark
    )


def _branches(session: Session, header: Block) -> Iterator[Step]:
    """Spell each choice in the loop as an extreme, or as a two-way branch."""
    yield from narrow_extremes(session, header)
    yield from switches(session, header)
    yield from forks(session, header)


def _premises(session: Session, header: Block, unit_strides: bool, small_values: bool) -> Premises:
    premises = Premises(header, session, unit_strides)
    if small_values:
        guess_small_values(premises)
    return premises


def _warm_up(plan: LoopPlan) -> int:
    """The iterations in which most searches end, sooner than their checks would pay."""
    if not plan.premises.reenters or not plan.body.side_exits or plan.premises.left_out:
        return 0
    return max(_WARM_UP // max((len(each.members) for each in plan.dependences.groups), default=1), 1)


def _suits_llvm(plan: LoopPlan) -> bool:
    """A short innermost loop without exits, chains or guards on signs, that walks its arrays an element at a time."""
    premises, recurrences = plan.premises, plan.recurrences
    if premises.loop.children or len(premises.loop.exits) > 1 or premises.limits.count is None or premises.checks:
        return False
    if plan.dependences.replicated or recurrences.selections or any(each.links for each in recurrences.chains):
        return False
    if (
        premises.limits.total.constant
        or premises.hoisted
        or premises.guesses_values
        or len(plan.body.instructions) > _SHORT
    ):
        return False
    found = list(recipes.flattened(plan.recipes))
    if any(isinstance(each, recipes.Narrowed) and each.it.op[1:] != "itofp" for each in found):
        return False  # it would keep 64 bits a lane
    if any(it.op == "fpext" for it in plan.body.instructions):
        return False  # it would fill only half a vector with the narrow floats
    if any(isinstance(each, recipes.VectorCall) for each in found):
        return False  # it would make a call for each lane
    return all(
        each.way == "uniform" or abs(each.group.factor) == 1 for each in found if isinstance(each, recipes.Access)
    )
