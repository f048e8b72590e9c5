"""Offers, for each loop, to run its iterations as lanes, or to leave it to LLVM's loop vectorizer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from math import inf

from lanewise.analysis.dependences.distances import NO_OVERLAP, size_of
from lanewise.analysis.effects import Effect, effects
from lanewise.analysis.evolution.trips import constant_count
from lanewise.analysis.loops import Loop
from lanewise.analysis.readable import is_sanitized
from lanewise.candidates import LoopCandidate
from lanewise.cost.estimate import scalar_time
from lanewise.cost.frequencies import Frequencies
from lanewise.ir.changes import Hint
from lanewise.ir.hints import REMAINDER, SETTLED, add_loop_hints, is_cold, is_open, mark_blocks
from lanewise.ir.patches import draft, undone
from lanewise.ir.types import holds_vector
from lanewise.loop import jamming, short_rows
from lanewise.loop.explain.causes import miss_for
from lanewise.loop.explain.records import loop_locations, record_loops
from lanewise.loop.legality.body import Obstacle
from lanewise.loop.legality.detours import detours
from lanewise.loop.legality.lcssa import is_plain
from lanewise.loop.legality.premises import Premises
from lanewise.loop.llvm_loops import does_it_all, preview_of
from lanewise.loop.plan import Shape
from lanewise.loop.shapes import Shapes
from lanewise.loop.stages import Stages, add_stage, plan_stages, vectorize
from lanewise.loop.switches import is_small_switch
from lanewise.report.records import KEPT_SCALAR, LEFT_TO_LLVM, Remark
from lanewise.session import Session, Step
from lanewise.transform.versioning.checks import may_add_copies

_MAX_INSTRUCTIONS, _MAX_HEIGHT = 2500, 6
_SHORTEST_ROW, _LONGEST_ROW = 4, 16  # iterations
_FEWEST_TRIPS = 2  # on average, in a profile


def candidates(session: Session) -> Iterator[LoopCandidate]:
    """Those of inner loops first."""
    if session.options.explain:
        record_loops(session)
    frequencies = session.frequencies
    theirs = {loop: found for loop in frequencies.forest if (found := _llvms(session, loop, frequencies))}
    for root in frequencies.forest.roots:
        for loop in reversed(list(root.nest())):
            if loop in theirs:
                yield theirs[loop]
            if loop not in theirs or theirs[loop].time:
                yield from _ours(session, loop, frequencies, theirs[loop].time if loop in theirs else inf)


def _ours(session: Session, loop: Loop, frequencies: Frequencies, by_llvm: float) -> Iterator[LoopCandidate]:
    is_open_to_us = False
    try:
        _check(session, loop)
        is_open_to_us = True
        yield _candidate(session, loop, frequencies, by_llvm)
    except Obstacle as obstacle:
        if session.options.explain and obstacle.cause and by_llvm == inf:
            session.decline(miss_for(obstacle, loop, session))
    if is_open_to_us:
        yield from jamming.candidates(session, loop, frequencies, Remark("", locations=loop_locations(loop)))


def hand_over(session: Session) -> bool:
    """Have LLVM vectorize the loops that were left to it. True if it does so at once, since we have taken no other."""
    run, name = session.options.preview, session.function.name
    if not run or not any(each.kind == LEFT_TO_LLVM for each in session.committed):
        return False
    preview, inner = preview_of(session.module, run), [each for each in session.analyses.loops if not each.children]
    left = [each for each in inner if not is_open(each.header) and "isvectorized" not in each.hints()]
    if all(each.kind == LEFT_TO_LLVM for each in session.committed):
        taken = [each for each in inner if each not in left and preview.of(each, session.target)]
        if not any(_may_suit_llvm(each, session) for each in taken) and preview.importer.adopt(name):
            session.continue_with(session.module.parse(name))
            for loop in (each for each in session.analyses.loops if "isvectorized" in each.hints()):
                if not any(holds_vector(it.type) for it in loop.instructions()) and not does_it_all(loop):
                    mark_blocks(loop.blocks, REMAINDER)
            return True
    stride = session.analyses.evolution.stride
    accesses = [(it, each) for each in left for it in each.instructions() if it.op in ("load", "store")]
    session.report.leaves_shuffles |= any(stride(it.pointer, at) not in (None, 0, size_of(it)) for it, at in accesses)
    return False


def _llvms(session: Session, loop: Loop, frequencies: Frequencies) -> LoopCandidate | None:
    """What LLVM's vectorizer makes of it. Nothing beats a loop that a pragma asks for, or that cannot be priced."""
    preview, hints = session.options.preview, loop.hints()
    if not preview or session.committed or loop.children or not session.target.vector_bits:
        return None
    if not _may_suit_llvm(loop, session):
        return None
    if not (found := preview_of(session.module, preview).of(loop, session.target)):
        return None
    time, count = found.time, constant_count(frequencies.evolution, loop)
    if not found.vf:
        time = time / count if count else 0.0
    elif count:
        time += count % found.vf * (scalar_time(loop, frequencies, session.target) - time) / count
    remark = Remark("left to LLVM's loop vectorizer", locations=loop_locations(loop), width=found.vf, cost_after=time)
    remark.guards = (NO_OVERLAP,) * found.checks_overlaps
    if any(each.startswith(("vectorize.", "interleave.")) for each in hints):
        time = 0.0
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
        least=found.least,
        refusal=partial(_keep_scalar, session, loop, remark.locations),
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
    hints, function = loop.hints(), session.function
    if "isvectorized" in hints:
        raise Obstacle("", "")
    if hints.get("vectorize.width") == "i32 1" or hints.get("vectorize.enable") == "i1 false":
        raise Obstacle("unsupported", "a pragma forbids it")
    if not session.target.vector_bits:
        raise Obstacle("unsupported", "the flags, or the function's attributes, allow no vector registers")
    if not may_add_copies(function) or is_sanitized(function):
        raise Obstacle("unsupported", "the function is optimized for size, or sanitized, so no loop gets a second form")
    if not session.analyses.loops.reducible:
        raise Obstacle("unsupported", "the function jumps into the middle of a loop")
    if loop.height > _MAX_HEIGHT:
        raise Obstacle("budget", "its nest is too deep")
    if not session.options.vectorizes_loops and hints.get("vectorize.enable") != "i1 true":
        raise Obstacle("unsupported", "-fno-vectorize forbids it")
    if streaming := [it for it in loop.instructions() if "nontemporal" in it.metadata]:
        raise Obstacle("unsupported", "a non-temporal access would lose its mark", *streaming[:1])
    small = [block.terminator for block in loop.blocks if is_small_switch(block.terminator)]
    if not is_plain(loop, small) or not is_open(loop.header):
        raise Obstacle("unsupported", "its branches are not simple")
    detours(loop)
    if not any(session.analyses.evolution.step(phi, loop) for phi in loop.header.phis):
        raise Obstacle("unsupported", "nothing counts its iterations")
    if len(loop.instructions()) > _MAX_INSTRUCTIONS:
        raise Obstacle("budget", "it is too long")
    if is_cold(session.function):
        raise Obstacle("no-gain", "the function is cold")
    if (trips := session.frequencies.profiled_trips(loop)) and trips < _FEWEST_TRIPS:
        raise Obstacle("no-gain", "by the profile, it seldom repeats")
    if not session.budget.pay_for_candidate():
        raise Obstacle("budget", "the function has too many loops")


def _candidate(session: Session, loop: Loop, frequencies: Frequencies, by_llvm: float) -> LoopCandidate:
    stages, options = plan_stages(session, loop, frequencies, by_llvm), session.options
    vf, is_blind = stages.shapes[0][0].vf, options.loop_vectorizer_follows and not options.preview
    if stages.suits_llvm and is_blind:
        remark = Remark("left to LLVM's loop vectorizer", locations=loop_locations(loop))
        return LoopCandidate(loop, stages.time, vf, partial(_leave_to_llvm, session, loop, remark), remark)
    remark = Remark("", locations=loop_locations(loop), width=vf)
    steps = partial(_vectorize, session, loop, stages, remark)
    cases = [] if is_blind else short_rows.versions(session, loop, frequencies.evolution)
    lanes = session.target.vector_bits // 16 if stages.shapes[0][0].joins_rows else vf
    excuse = miss_for(stages.burden, loop, session) if stages.burden else None
    return LoopCandidate(loop, stages.time, lanes, steps, remark, stages.checks, cases, stages.least, excuse=excuse)


def _vectorize(session: Session, loop: Loop, stages: Stages, remark: Remark) -> Iterator[Step]:
    yield from vectorize(session, loop.header, stages, remark)
    if stages.leaves_rest:
        rest = Remark("larger samples are left to LLVM's loop vectorizer", locations=remark.locations)
        yield from _leave_to_llvm(session, loop, rest)


def _leave_to_llvm(session: Session, loop: Loop, remark: Remark, row: int = 0) -> Iterator[Step]:
    """Rows of up to `row` iterations, for which LLVM's loops are too wide, get a loop of ours in front."""
    with suppress(Obstacle):
        for shape, few in _for_short_rows(session, loop, row) if row else ():
            session.commit(*add_stage(session, loop.header, shape, few, Remark("", locations=remark.locations)))
    with draft(session.function) as patch:
        mark_blocks(loop.blocks, SETTLED)  # vectors in it would put LLVM off
    yield Step(Hint(LEFT_TO_LLVM, patch), remark)


def _keep_scalar(session: Session, loop: Loop, places: tuple[str, ...]) -> Iterator[Step]:
    with draft(session.function) as patch:
        add_loop_hints(loop.latches[0].terminator, session.module, "isvectorized, i32 1")
    remark = Remark("kept from LLVM's loop vectorizer, whose loop would be slower", locations=places)
    yield Step(Hint(KEPT_SCALAR, patch), remark)


def _for_short_rows(session: Session, loop: Loop, row: int) -> list[tuple[Shape, int]]:
    _check(session, loop)
    with undone(session.function):
        premises = Premises(loop.header, session, unit_strides=False)
        scalar = scalar_time(premises.loop, Frequencies(premises.evolution), session.target)
        return [it.briefly(scalar) for it in Shapes(premises, scalar).short_rows(row)]
