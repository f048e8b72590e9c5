"""Gives a loop with several like results an exit block of its own.

The shuffles that arrange those results then have a place outside the loop, and are not priced for each iteration.
"""

from collections import Counter

from lanewise.analysis.loops import has_cycle
from lanewise.ir.branches import remove_trivial_phis, split_edges
from lanewise.ir.changes import Reshape
from lanewise.ir.patches import draft
from lanewise.session import Session
from lanewise.vector.elements import packable

_LEAST_RESULTS = 3  # two are one vector, which needs no arranging


def run(session: Session) -> None:
    function = session.function
    joins = {block for block in function.blocks if len(block.branches) > 1 and len(block.phis) >= _LEAST_RESULTS}
    if not joins or not session.target.vector_bits or not has_cycle(function):
        return
    for loop in session.analyses.loops:
        for latch in loop.latches[:1] if not loop.children else ():
            for after in latch.successors if latch.terminator.op == "br" else ():
                if after in joins and after not in loop.blocks:
                    results = {phi.incoming(latch) for phi in after.phis}
                    kinds = Counter((each.op, each.type) for each in results if loop.defines(each) and packable(each))
                    if max(kinds.values(), default=0) >= _LEAST_RESULTS:
                        with draft(function) as patch:
                            remove_trivial_phis([split_edges([latch], after)])
                        session.commit(Reshape("exit-block", patch))
