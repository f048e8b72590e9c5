"""Offers to run a few rows of a nest at once, as scalar code, where each row is one long chain.

That is all that a wavefront allows: its lanes would lie along a diagonal, and each need a load and a store of its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from lanewise.analysis.loops import Loop
from lanewise.candidates import LoopCandidate, Withdrawn
from lanewise.cost.estimate import iteration_estimate, iteration_time
from lanewise.cost.frequencies import Frequencies
from lanewise.cost.tuning import JAM_SPEEDUP
from lanewise.ir.branches import remove_trivial_phis
from lanewise.ir.changes import Reloop
from lanewise.ir.function import Block
from lanewise.ir.hints import SETTLED, mark_blocks
from lanewise.ir.patches import draft, undone
from lanewise.loop.emit.jam import JammedNest
from lanewise.loop.legality.body import Obstacle
from lanewise.loop.legality.premises import Premises
from lanewise.loop.legality.wavefronts import Wavefront, is_straight
from lanewise.report.records import Remark
from lanewise.session import Session, Step

_ROWS, _MAX_INSTRUCTIONS = 4, 1200  # more rows would want more registers for their addresses than x86 has


def candidates(session: Session, loop: Loop, frequencies: Frequencies, remark: Remark) -> Iterator[LoopCandidate]:
    if not is_straight(loop) or frequencies.trips(loop) < 2 * _ROWS:
        return
    (inner,), target = loop.children, session.target
    estimate, trips = iteration_estimate(inner, frequencies, target), frequencies.trips(inner)
    jammed = estimate._replace(chain=estimate.chain / _ROWS).time(target, trips)
    if jammed * JAM_SPEEDUP >= estimate.time(target, trips):
        return
    with suppress(Obstacle), draft(session.function):
        front = Wavefront(Premises(loop.header, session, unit_strides=False), _ROWS)
        if (front.lead + 1) * _ROWS * len(inner.instructions()) > _MAX_INSTRUCTIONS:
            return
        checks = sum(each.weight for each in front.checks) / frequencies.trips(loop)
        remark.message = f"{_ROWS} iterations of the outer loop run side by side, as scalar code"
        remark.message += f", each {front.skew} behind the last" * bool(front.skew)
        remark.guards, remark.width = tuple(dict.fromkeys(each.meaning for each in front.checks)), _ROWS
    if remark.width:
        time = iteration_time(loop, frequencies, target, lambda _: trips * jammed) + checks
        yield LoopCandidate(loop, time, _ROWS, partial(_jam, session, loop.header, remark), remark)


def _jam(session: Session, header: Block, remark: Remark) -> Iterator[Step]:
    function = session.function
    try:
        with undone(function):
            with draft(function) as closing:
                premises = Premises(header, session, unit_strides=False)
            closing.apply()
            if not is_straight(premises.loop):
                raise Withdrawn
            known, exits = set(function.blocks), [to for each in premises.loop.nest() for _, to in each.exits]
            with draft(function) as patch:
                witness = JammedNest(Wavefront(premises, _ROWS)).emit()
                mark_blocks((each for each in function.blocks if each not in known), SETTLED)
            patch.apply()
            with draft(function) as opening:
                remove_trivial_phis(exits)
    except Obstacle:
        raise Withdrawn from None
    yield Step(Reloop("jammed-rows", (closing, patch, opening), witness), remark)
