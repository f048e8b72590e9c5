"""A short loop that runs a few times is over as soon as its vector loops' tests would be. So it does without them.

Where its count tells, one test sends it to a plain copy. A search, which may end at any time, also starts with copies
of its first iterations.
"""

from __future__ import annotations

from lanewise.analysis.evolution.checks import Within
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.trips import trips_of
from lanewise.analysis.loops import Loop
from lanewise.ir.branches import add_incoming, branch, redirect
from lanewise.ir.builder import Builder
from lanewise.ir.changes import Reloop, Version
from lanewise.ir.cloning import clone_blocks, copied
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import SETTLED, add_loop_hints, mark_blocks
from lanewise.ir.locations import locations
from lanewise.ir.patches import Patch, draft, undone
from lanewise.ir.witnesses import Peeled
from lanewise.loop.legality.lcssa import form_lcssa, is_plain
from lanewise.report.records import Remark
from lanewise.session import Session
from lanewise.transform.versioning.checks import Tester

_MAX_INSTRUCTIONS = 60  # beside a longer body, the tests count for little
_UNROLLED = 8  # a loop that cannot run so often gets no gain from being unrolled at run time
_MAX_PEELED = 160  # instructions


def divert_few_iterations(session: Session, header: Block, least: int) -> None:
    """No vector loop takes fewer than `least` iterations."""
    function, loop = session.function, session.analyses.loops.innermost[header]
    trips = trips_of(session.analyses.evolution, loop)
    if not trips or trips.distance.constant is not None or least < 3 or not is_plain(loop):
        return
    if loop.children or len(loop.instructions()) > _MAX_INSTRUCTIONS:
        return
    with draft(function) as patch:
        forest = form_lcssa(header, session)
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
        hints = "isvectorized, i32 1", *["unroll.runtime.disable"] * (least <= _UNROLLED)
        add_loop_hints(copies[loop.latch.terminator], session.module, *hints)
    remark = Remark(f"fewer than {least} iterations go to a scalar copy", locations=locations([header.terminator]))
    session.commit(Version("few-iterations", patch, test, copies), remark)


def peel(session: Session, header: Block, wanted: int) -> None:
    function, loop = session.function, session.analyses.loops.innermost[header]
    if loop.children or not (count := min(wanted, _MAX_PEELED // len(loop.instructions()))):
        return
    with undone(function):
        with draft(function) as closing:
            loop = form_lcssa(header, session).innermost[header]
        closing.apply()
        with draft(function) as patch:
            witness = Peeled((loop.latch, header), [_peel_one(loop) for _ in range(count)])
        patch.apply()
    remark = Remark(f"its first {count} iterations come before any test", locations=locations([header.terminator]))
    session.commit(Reloop("peeled", (closing, patch, Patch()), witness), remark)


def _peel_one(loop: Loop) -> dict[Instruction, Instruction]:
    (before,), header, copies = loop.entries, loop.header, _copy(loop)
    first, end = copies[header.terminator].parent, copies[loop.latch.terminator]
    redirect(before.terminator, header, first)
    redirect(end, first, header)
    end.update(metadata={kind: node for kind, node in end.metadata.items() if kind != "llvm.loop"})
    for phi in header.phis:
        following = phi.incoming(loop.latch)
        copies[phi].rewire([phi.incoming(before)], [before])
        phi.rewire([copied(following, copies), following], [end.parent, loop.latch])
    mark_blocks({it.parent for it in copies.values()}, SETTLED)
    return copies


def _copy(loop: Loop) -> dict[Instruction, Instruction]:
    """Of a closed loop. It shares the exit blocks."""
    copies = clone_blocks([*loop.blocks], loop.entries[0])
    for block, outside in loop.exits:
        for phi in outside.phis:
            add_incoming(phi, copied(phi.incoming(block), copies), copies[block.terminator].parent)
    return copies
