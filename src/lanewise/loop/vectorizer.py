"""Offers, for each loop, to run its iterations as lanes, or to leave it to LLVM's loop vectorizer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from lanewise.analysis.dependences.distances import size_of
from lanewise.analysis.effects import Effect, effects
from lanewise.analysis.evolution.trips import constant_count
from lanewise.analysis.loops import Loop, has_cycle
from lanewise.analysis.readable import is_sanitized
from lanewise.candidates import LoopCandidate, Withdrawn
from lanewise.cost.frequencies import Frequencies
from lanewise.cost.tuning import GUESSED_SPEEDUP, USUAL_TRIPS
from lanewise.ir.branches import remove_trivial_phis
from lanewise.ir.changes import Hint, Reloop
from lanewise.ir.function import Block
from lanewise.ir.hints import RARE, SETTLED, add_loop_hints, is_open, mark_blocks
from lanewise.ir.locations import locations
from lanewise.ir.patches import draft
from lanewise.ir.types import holds_vector
from lanewise.loop import jamming, recipes, short_rows
from lanewise.loop.emit.reentry import add_reentry
from lanewise.loop.emit.skeleton import Skeleton
from lanewise.loop.few_iterations import divert_few_iterations, peel
from lanewise.loop.forks import forks
from lanewise.loop.legality.body import Obstacle
from lanewise.loop.legality.detours import detours
from lanewise.loop.legality.lcssa import is_plain
from lanewise.loop.legality.premises import Premises
from lanewise.loop.llvm_loops import preview_of
from lanewise.loop.plan import ANY_COUNT, LoopPlan, Shape, make_plan
from lanewise.loop.pricing import scalar_time, slowdown_at_worst
from lanewise.loop.shapes import Shapes
from lanewise.loop.small_values import guess_small_values
from lanewise.loop.switches import is_small_switch, switches
from lanewise.report.records import Remark
from lanewise.session import Session, Step
from lanewise.transform.versioning.checks import may_add_copies

_SHORT, _MAX_INSTRUCTIONS = 40, 2500
_SHORTEST_ROW, _LONGEST_ROW = 4, 16  # iterations
_WARM_UP = 8  # elements
_LEFT = "left-to-llvm"


def candidates(session: Session) -> Iterator[LoopCandidate]:
    """Those of inner loops first."""
    function = session.function
    if not session.target.vector_bits or not has_cycle(function):
        return
    frequencies, may_copy = session.frequencies, may_add_copies(function) and not is_sanitized(function)
    theirs = {loop: found for loop in frequencies.forest if (found := _llvms(session, loop, frequencies))}
    for root in frequencies.forest.roots:
        for loop in reversed(list(root.nest())):
            if loop in theirs:
                yield theirs[loop]
            if may_copy and frequencies.forest.reducible and (loop not in theirs or theirs[loop].time):
                yield from _ours(session, loop, frequencies, explains=loop not in theirs)


def _ours(session: Session, loop: Loop, frequencies: Frequencies, explains: bool) -> Iterator[LoopCandidate]:
    is_open_to_us = False
    try:
        _check(session, loop)
        is_open_to_us = True
        yield _candidate(session, loop, frequencies)
    except Obstacle as obstacle:
        if session.options.explain and obstacle.cause and explains:
            message, culprits = f"the loop's iterations are not lanes: {obstacle}", locations([*obstacle.culprits])
            session.decline(Remark(message, obstacle.cause, _locations(loop), culprits))
    if is_open_to_us:
        yield from jamming.candidates(session, loop, frequencies, Remark("", locations=_locations(loop)))


def hand_over(session: Session) -> bool:
    """Have LLVM vectorize the loops that were left to it. True if it does so at once, since we have taken no other."""
    run, name = session.options.preview, session.function.name
    if not run or not any(each.kind == _LEFT for each in session.committed):
        return False
    preview, inner = preview_of(session.module, run), [each for each in session.analyses.loops if not each.children]
    left = [each for each in inner if not is_open(each.header) and "isvectorized" not in each.hints()]
    if all(each.kind == _LEFT for each in session.committed):
        taken = [each for each in inner if each not in left and preview.of(each, session.target)]
        if not any(_may_suit_llvm(each, session) for each in taken) and preview.importer.adopt(name):
            session.continue_with(session.module.parse(name))
            return True
    stride = session.analyses.evolution.stride
    accesses = [(it, each) for each in left for it in each.instructions() if it.op in ("load", "store")]
    session.report.leaves_shuffles |= any(stride(it.pointer, at) not in (None, 0, size_of(it)) for it, at in accesses)
    return False


def _llvms(session: Session, loop: Loop, frequencies: Frequencies) -> LoopCandidate | None:
    """What LLVM's vectorizer makes of it. Nothing beats a loop that a pragma asks for, or that cannot be priced."""
    preview, hints = session.options.preview, loop.hints()
    if not preview or session.committed or loop.children or not _may_suit_llvm(loop, session):
        return None
    if not (found := preview_of(session.module, preview).of(loop, session.target)):
        return None
    time, count = found.time, constant_count(frequencies.evolution, loop)
    if not found.vf:
        time = time / count if count else 0.0
    elif count:
        time += count % found.vf * (scalar_time(loop, frequencies, session.target) - time) / count
    if any(each.startswith(("vectorize.", "interleave.")) for each in hints):
        time = 0.0
    remark = Remark("left to LLVM's loop vectorizer", locations=_locations(loop), width=found.vf)
    may_copy = time and not count and may_add_copies(session.function)
    cases = short_rows.versions(session, loop, frequencies.evolution) if may_copy else []
    is_row = may_copy and not cases and loop.parent and found.least > _SHORTEST_ROW
    steps = partial(_leave_to_llvm, session, loop, remark, min(found.least, _LONGEST_ROW) if is_row else 0)
    return LoopCandidate(
        loop,
        time,
        found.vf,
        steps,
        remark,
        special_cases=cases,
        refusal=partial(_keep_scalar, session, loop),
        is_default=True,
    )


def _may_suit_llvm(loop: Loop, session: Session) -> bool:
    """False spares a module the preview. It takes no vectors, and no call with effects but those of intrinsics."""
    return not any(
        holds_vector(it.type)
        or it.op in ("invoke", "ordered.load", "ordered.store")
        or (it.op == "call" and not it.callee.startswith("llvm.") and effects(it, session.module) & Effect.MAY_STOP)
        for it in loop.instructions()
    )


def _check(session: Session, loop: Loop) -> None:
    """Turn most loops down before anything is drafted. An obstacle without a cause is not worth a remark."""
    hints = loop.hints()
    if (
        "isvectorized" in hints
        or hints.get("vectorize.width") == "i32 1"
        or hints.get("vectorize.enable") == "i1 false"
    ):
        raise Obstacle("", "")
    small = [block.terminator for block in loop.blocks if is_small_switch(block.terminator)]
    if not is_plain(loop, small) or not is_open(loop.header):
        raise Obstacle("unsupported", "its branches are not simple")
    detours(loop)
    if not any(session.analyses.evolution.step(phi, loop) for phi in loop.header.phis):
        raise Obstacle("unsupported", "nothing counts its iterations")
    if len(loop.instructions()) > _MAX_INSTRUCTIONS:
        raise Obstacle("budget", "it is too long")
    if not session.budget.pay_for_candidate():
        raise Obstacle("budget", "the function has too many loops")


def _candidate(session: Session, loop: Loop, frequencies: Frequencies) -> LoopCandidate:
    """Where strides may be one element, or values small, a loop for that case comes first."""
    tests_data = False
    stages, whole = list[tuple[Shape, int]](), scalar_time(loop, frequencies, session.target)
    for is_first in (True, False):
        with session.trial():
            all(session.commit(*step) for step in _branches(session, loop.header))
            premises = _premises(session, loop.header, is_first, is_first or stages[0][0].unit_strides)
            scalar = scalar_time(premises.loop, Frequencies(premises.evolution), session.target)
            try:
                main = (shapes := Shapes(premises, scalar)).main()
            except Obstacle:
                if not stages:
                    raise
                break
            (each, setup, _), plan = main.price, main.plan
            trips = shapes.count or max(USUAL_TRIPS, 4 * plan.vf)
            own = each + ((shapes.count or 0) % plan.vf * (scalar - each) + setup) / trips
            if plan.dependences.replicated:  # it does lane by lane what a branch may skip, and must win even so
                scalar = scalar_time(premises.loop, Frequencies(premises.evolution, predicts=True), session.target)
            if not stages:
                is_partial = premises.left_out or plan.dependences.replicated
                time = own * (whole / scalar if is_partial else 1)
                if time < whole and (slowdown := slowdown_at_worst(plan, each, session)) > 1:
                    time = whole * slowdown
                checks, is_simple, warm_up = min(setup / trips, own / 4), _suits_llvm(plan), _warm_up(plan)
            elif tests_data:  # the test may well fail, and then this loop must hold its own
                time = max(time, own / GUESSED_SPEEDUP)
            if (pays := own * GUESSED_SPEEDUP < scalar) or not stages:
                is_likely = (is_first or tests_data or stages[0][0].unit_strides) and not premises.small_loads
                found = [main, *filter(None, [shapes.tail(plan.vf) if pays and is_likely else None])]
                stages += [it.briefly(scalar) for it in found]
            tests_data = bool(premises.small_loads)
            if not premises.fixed and not premises.guesses_values:
                break
    vf = stages[0][0].vf
    if is_simple and session.options.loop_vectorizer_follows and not session.options.preview:
        remark = Remark("left to LLVM's loop vectorizer")
        return LoopCandidate(loop, time, vf, partial(_leave_to_llvm, session, loop, remark), remark)
    remark = Remark("", locations=_locations(loop), width=vf)
    cases = (
        short_rows.versions(session, loop, frequencies.evolution)
        if session.options.preview or not session.options.loop_vectorizer_follows
        else []
    )
    return LoopCandidate(
        loop, time, vf, partial(_vectorize, session, loop.header, stages, warm_up, remark), remark, checks, cases
    )


def _warm_up(plan: LoopPlan) -> int:
    """The iterations in which most searches end, sooner than their checks would pay."""
    if not plan.premises.reenters or not plan.body.side_exits or plan.premises.left_out:
        return 0
    return max(_WARM_UP // max((len(each.members) for each in plan.dependences.groups), default=1), 1)


def _branches(session: Session, header: Block) -> Iterator[Step]:
    """Spell each choice in the loop as a two-way branch."""
    yield from switches(session, header)
    yield from forks(session, header)


def _premises(session: Session, header: Block, unit_strides: bool, small_values: bool) -> Premises:
    premises = Premises(header, session, unit_strides)
    if small_values:
        guess_small_values(premises)
    return premises


def _leave_to_llvm(session: Session, loop: Loop, remark: Remark, row: int = 0) -> Iterator[Step]:
    """Rows of up to `row` iterations, for which LLVM's loops are too wide, get a loop of ours in front."""
    with suppress(Obstacle):
        for shape, few in _for_short_rows(session, loop, row) if row else ():
            session.commit(*_stage(session, loop.header, shape, few, Remark("", locations=remark.locations)))
    with draft(session.function) as patch:
        mark_blocks(loop.blocks, SETTLED)  # vectors in it would put LLVM off
    yield Step(Hint(_LEFT, patch), remark)


def _keep_scalar(session: Session, loop: Loop) -> Iterator[Step]:
    with draft(session.function) as patch:
        add_loop_hints(loop.latches[0].terminator, session.module, "isvectorized, i32 1")
    remark = Remark("kept from LLVM's loop vectorizer, whose loop would be slower", locations=_locations(loop))
    yield Step(Hint("kept-scalar", patch), remark)


def _for_short_rows(session: Session, loop: Loop, row: int) -> list[tuple[Shape, int]]:
    _check(session, loop)
    with draft(session.function):
        premises = Premises(loop.header, session, unit_strides=False)
        scalar = scalar_time(premises.loop, Frequencies(premises.evolution), session.target)
        return [it.briefly(scalar) for it in Shapes(premises, scalar).short_rows(row)]


def _vectorize(
    session: Session, header: Block, stages: list[tuple[Shape, int]], warm_up: int, remark: Remark
) -> Iterator[Step]:
    """Each stage goes in front of the scalar loop, so after those before it. If a later one fails, they stay."""
    least = min(max(it.least, 1 if it.masked else it.vf) for it, _ in stages)
    divert_few_iterations(session, header, warm_up + least)
    yield from _branches(session, header)
    if warm_up:
        peel(session, header, warm_up)
    for at, (shape, few) in enumerate(stages):
        try:
            step = _stage(session, header, shape, few, Remark("", locations=remark.locations) if at else remark)
        except Obstacle:
            if not at:
                raise Withdrawn from None
            return
        if not at:
            yield step
        else:
            session.commit(*step)


def _stage(session: Session, header: Block, shape: Shape, few: int, remark: Remark) -> Step:
    """`few` iterations are quicker in the scalar loop than as one more vector."""
    function = session.function
    with draft(function):
        with draft(function) as closing:
            premises = _premises(session, header, shape.unit_strides, shape.small_values)
        closing.apply()
        loop, known = premises.loop, set(function.blocks)
        (preheader,), exits = loop.entries, [to for each in loop.nest() for _, to in each.exits]
        with draft(function) as patch:
            plan = make_plan(premises, shape)
            skeleton = Skeleton(plan, session, few)
            skeleton.emit()
            for_slp = skeleton.vector.witness.new[0] if plan.dependences.replicated else None
            mark_blocks((each for each in function.blocks if each not in known and each is not for_slp), SETTLED)
            is_whole, is_sure = shape.most == ANY_COUNT, not plan.checks and not premises.guesses_values
            is_remainder = is_whole and is_sure and not loop.children and not plan.body.side_exits
            if is_remainder or premises.reenters or (is_whole and session.options.loop_vectorizer_follows):
                add_loop_hints(loop.latch.terminator, function.module, "isvectorized, i32 1", "unroll.runtime.disable")
            if is_remainder and not premises.limits.total.constant:
                mark_blocks(loop.blocks, RARE)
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


def _locations(loop: Loop) -> tuple[str, ...]:
    """The first is that of the loop's own statement."""
    return locations([loop.latches[0].terminator, *loop.instructions()])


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
    return all(
        each.way == "uniform" or abs(each.group.factor) == 1 for each in found if isinstance(each, recipes.Access)
    )
