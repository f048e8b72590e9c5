"""`request-unrolling`: asks LLVM to unroll the short loops of constant length that stand in another loop.

Their iterations become straight-line code, which is what SLP packs, and their scratch arrays get constant indices.
"""

from lanewise.analysis.evolution.trips import trips_of
from lanewise.analysis.loops import Loop
from lanewise.ir.changes import Hint
from lanewise.ir.hints import add_loop_hints
from lanewise.ir.patches import draft
from lanewise.session import Session

_MAX_TRIPS, _MAX_INSTRUCTIONS = 16, 1000


def run(session: Session) -> None:
    forest, evolution = session.analyses.loops, session.analyses.evolution

    def unrolled_size(loop: Loop) -> int | None:
        """Mark what fits, from the inside out. None where a loop remains."""
        inner = [unrolled_size(child) for child in loop.children]
        trips = trips_of(evolution, loop)
        if None in inner or not loop.parent or not trips or trips.distance.constant is None or loop.hints():
            return None
        count = evolution.ceiling(trips.distance, trips.step).offset + 1
        own = [each for each in loop.instructions() if forest.innermost[each.parent] is loop]
        size = count * (sum(filter(None, inner)) + sum(each.op not in ("phi", "br", "getelementptr") for each in own))
        if not 0 < count <= _MAX_TRIPS or size > _MAX_INSTRUCTIONS or not _indexes_memory(loop):
            return None
        with draft(session.function) as patch:
            add_loop_hints(loop.latch.terminator, session.module, "unroll.full")
        session.commit(Hint("loops", patch))
        return size

    for root in forest.roots:
        unrolled_size(root)


def _indexes_memory(loop: Loop) -> bool:
    """Rounds that only repeat the same arithmetic gain nothing from being laid end to end."""
    return any(each.op in ("load", "store") and loop.defines(each.pointer) for each in loop.instructions())
