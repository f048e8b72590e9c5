"""Blocks that have no form for lanes, but that most iterations pass by. Lanes treat the way there as a side exit."""

from __future__ import annotations

from lanewise.analysis.loops import Loop
from lanewise.ir.function import Block
from lanewise.ir.hints import branch_odds
from lanewise.loop.legality.body import Obstacle
from lanewise.loop.legality.instructions import obstacle_in

_RARELY = 20  # runs of a branch for each that takes the detour, at least


def detours(loop: Loop) -> dict[Block, Obstacle]:
    """Those blocks, and the ones that lanes would come to only through them; each with the reason."""
    found = {block: obstacle for block in loop.blocks if (obstacle := obstacle_in(block))}
    for block in loop.blocks if found else ():
        sources = [each for each in block.predecessors if each in loop.blocks]
        earlier = [each for each in sources if not _leads_back(each, block, loop)]
        if block is not loop.header and block not in found and all(each in found for each in earlier):
            found[block] = found[earlier[0]]
    if obstacle := found.get(loop.header) or found.get(loop.latch):
        raise obstacle
    return found


def is_rare(block: Block, to: Block) -> bool:
    """Whether a profile, `__builtin_expect` or a cold callee says that the edge is seldom taken."""
    module = block.function.module
    if odds := branch_odds(block.terminator):
        return odds[to] * _RARELY <= 1
    return any(it.op == "call" and "cold" in module.call_attributes(it) for it in to)


def _leads_back(source: Block, block: Block, loop: Loop) -> bool:
    return any(each.header is block and source in each.latches for each in loop.nest())
