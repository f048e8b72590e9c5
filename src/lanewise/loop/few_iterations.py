"""A short loop that runs a few times is as quick as its vector loops' tests. So one test sends it to a plain copy."""

from __future__ import annotations

from lanewise.analysis.evolution.checks import Within
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.trips import trips_of
from lanewise.analysis.loops import Loop
from lanewise.ir.branches import add_incoming, branch
from lanewise.ir.builder import Builder
from lanewise.ir.changes import Version
from lanewise.ir.cloning import clone_blocks, copied
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import SETTLED, add_loop_hints, mark_blocks
from lanewise.ir.locations import locations
from lanewise.ir.patches import draft
from lanewise.loop.emit.reentry import WARM_UP
from lanewise.loop.legality.lcssa import form_lcssa, is_plain
from lanewise.report.records import Remark
from lanewise.session import Session
from lanewise.transform.versioning.checks import Tester

_MAX_INSTRUCTIONS = 60  # beside a longer body, the tests count for little


def divert_few_iterations(session: Session, header: Block, least: int) -> None:
    """No vector loop takes fewer than `least` iterations."""
    function, loop = session.function, session.analyses.loops.innermost[header]
    trips = trips_of(session.analyses.evolution, loop)
    if not trips or trips.distance.constant is not None or least < 3 or not is_plain(loop):
        return
    if loop.children or len(loop.instructions()) > _MAX_INSTRUCTIONS:
        return
    least += WARM_UP * (len(loop.exits) > 1)
    with draft(function) as patch:
        forest = form_lcssa(header)
        loop = forest.innermost[header]
        evolution, (before,), build = (
            Evolution(forest, [loop], session.layout),
            loop.entries,
            Builder(header.terminator),
        )
        trips = trips_of(evolution, loop)
        assert trips
        copies = _copy(loop)
        is_few = Tester(evolution, build).holds((Within(trips.distance, (least - 2) * trips.step + 1),))
        test = build.add(branch(is_few, copies[header.terminator].parent, header))
        before.terminator.erase()
        for it in build.made:
            before.insert(it)
        mark_blocks({it.parent for it in copies.values()}, SETTLED)
        add_loop_hints(copies[loop.latch.terminator], session.module, "isvectorized, i32 1", "unroll.runtime.disable")
    remark = Remark(f"fewer than {least} iterations go to a scalar copy", locations=locations([header.terminator]))
    session.commit(Version("few-iterations", patch, test, copies), remark)


def _copy(loop: Loop) -> dict[Instruction, Instruction]:
    """Of a closed loop. It shares the exit blocks."""
    copies = clone_blocks([*loop.blocks], loop.entries[0])
    for block, outside in loop.exits:
        for phi in outside.phis:
            add_incoming(phi, copied(phi.incoming(block), copies), copies[block.terminator].parent)
    return copies
