"""Gives the scalar loop a way back to the vector loop, for when that stops early: at the end of a page, say.

resume:  left = phi [so many iterations, by where it comes from]
latch:   if (--left) goto header; else goto the vector loop's checks
"""

from __future__ import annotations

from lanewise.ir.branches import add_incoming, add_phi, branch, remove_trivial_phis, split_edges
from lanewise.ir.function import Block
from lanewise.ir.types import I32
from lanewise.ir.values import const_int
from lanewise.loop.emit.skeleton import Skeleton
from lanewise.loop.emit.values import BlockBuilder

_PATIENCE = 16  # groups, after a check has failed


def add_reentry(skeleton: Skeleton, preheader: Block) -> None:
    plan, loop, resume = skeleton.plan, skeleton.loop, skeleton.resume
    starts, latch = skeleton.starts, loop.latch
    back = BlockBuilder(split_edges([latch], loop.header))
    remove_trivial_phis([back.block])
    counts = {each: plan.vf * (_PATIENCE if each is skeleton.checking.block else 1) for each in resume.predecessors}
    for phi, first in starts.items():
        add_incoming(next(it for it in preheader.phis if it is first), phi.incoming(back.block), back.block)
    allowed = add_phi(resume, [(const_int(I32, count), source) for source, count in counts.items()])
    left = add_phi(loop.header, [(allowed, resume)])
    add_incoming(left, fewer := back.operation("sub", left, const_int(I32, 1)), back.block)
    again = branch(back.compare("ne", fewer, const_int(I32, 0)), loop.header, preheader)
    again.metadata = {"llvm.loop": latch.terminator.metadata["llvm.loop"]}
    back.block.terminator.erase()
    back.block.insert(again)
