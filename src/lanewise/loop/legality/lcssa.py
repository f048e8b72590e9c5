"""Puts a loop nest into loop-closed SSA form (LCSSA): each value leaves its loop through a phi in an exit block."""

from __future__ import annotations

from collections.abc import Container

from lanewise.analysis.loops import Loop, LoopForest
from lanewise.ir.branches import add_phi, remove_trivial_phis, split_edges
from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Value, poison
from lanewise.loop.legality.body import Obstacle
from lanewise.session import Session


def is_plain(loop: Loop, excused: Container[Instruction] = ()) -> bool:
    """Whether the surgery here can handle it: simple loops and two-way branches only."""
    branches = [block.terminator for block in loop.blocks if block.terminator not in excused]
    return (
        all(each.is_simple for each in loop.nest())
        and all(each.op == "br" and len(set(each.targets)) == len(each.targets) for each in branches)
        and loop.entries[0].terminator.op in ("br", "switch")
    )


def form_lcssa(header: Block, session: Session) -> LoopForest:
    """Give a plain loop a preheader. Give it and its inner loops exit blocks of their own, with a phi for
    each value that is read outside. Returns the loops as they then are."""
    if not is_plain(loop := session.analyses.loops.innermost[header]):
        raise Obstacle("unsupported", "its branches are not simple")
    remove_trivial_phis([split_edges(loop.entries, header)])
    for block, outside in dict.fromkeys(edge for each in loop.nest() for edge in each.exits):
        split_edges([block], outside)
    forest = session.analyses.loops
    for each in reversed(list(forest.innermost[header].nest())):
        for instruction in each.instructions():
            if any(user.block not in each.blocks for user in instruction.users):
                _close_value(instruction, each, forest)
    return forest


def _close_value(value: Instruction, loop: Loop, forest: LoopForest) -> None:
    """Make the users outside `loop` read `value` through phis in the exit blocks."""
    dominators = forest.dominators
    exits = {outside: block for block, outside in loop.exits if dominators.dominates(value.parent, block)}
    reaching: dict[Block, Value] = {}
    open_phis: list[Instruction] = []

    def at(block: Block) -> Value:
        while block not in reaching and block not in exits and block in dominators.parent:
            if dominators.parent[block] in loop.blocks:  # paths from several exits meet here
                reaching[block] = phi = add_phi(block, [(poison(value.type), block)])
                open_phis.append(phi)
            else:
                block = dominators.parent[block]
        if block not in reaching:
            reaching[block] = add_phi(block, [(value, exits[block])]) if block in exits else poison(value.type)
        return reaching[block]

    for user in [each for each in value.users if each.block not in loop.blocks]:
        places = user.targets if user.op == "phi" else [user.parent] * len(user.operands)
        pairs = zip(user.operands, places)
        user.rewire([at(place) if each is value and place not in loop.blocks else each for each, place in pairs])
    while open_phis:
        phi = open_phis.pop()
        sources = [each.parent for each in phi.parent.branches for to in each.targets if to is phi.parent]
        phi.rewire([at(source) for source in sources], sources)
