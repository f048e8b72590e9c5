"""Gives a loop with several like results an exit block of its own.

The shuffles that arrange those results then have a place outside the loop, and are not priced for each iteration.
"""

from collections import Counter
from functools import partial

from lanewise.analysis.loops import LoopForest, has_cycle
from lanewise.ir.branches import remove_trivial_phis, split_edges
from lanewise.ir.function import Block
from lanewise.ir.rewrite import Restructure
from lanewise.session import Session
from lanewise.vector.elements import packable

_LEAST_RESULTS = 3  # two are one vector, which needs no arranging


def run(session: Session) -> None:
    function = session.function
    joins = {block for block in function.blocks if len(block.branches) > 1 and len(block.phis) >= _LEAST_RESULTS}
    if not joins or not session.target.vector_bits or not has_cycle(function):
        return
    for loop in LoopForest(function):
        for latch in loop.latches[:1] if not loop.children else ():
            for after in latch.successors if latch.terminator.op == "br" else ():
                if after in joins and after not in loop.blocks:
                    results = {phi.incoming(latch) for phi in after.phis}
                    kinds = Counter((each.op, each.type) for each in results if loop.defines(each) and packable(each))
                    if max(kinds.values(), default=0) >= _LEAST_RESULTS:
                        session.commit(Restructure("exit-block", partial(_split, latch, after)))


def _split(latch: Block, after: Block) -> None:
    remove_trivial_phis([split_edges([latch], after)])
