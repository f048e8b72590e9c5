"""Runs the blocks before a new loop: they have no effect, and where a check fails, the old loop starts as it did."""

from __future__ import annotations

from lanewise.ir.function import Block
from lanewise.ir.values import Value
from lanewise.verify.algebra.diagrams import TRUE
from lanewise.verify.evolution.bounds import Choice, established
from lanewise.verify.loops.frame import Frame
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.limits import Limits
from lanewise.verify.loops.small_values import found_small
from lanewise.verify.verdict import require


def check_entry(group: Group, frame: Frame) -> tuple[Limits, set[Block]]:
    """Returns what their tests establish; and those blocks, with the new loop's and the one that resumes the old."""
    visited, block, found, witness = {frame.resume, *group.nest.blocks}, frame.first, list[Choice](), group.witness
    require(visited <= frame.blocks, "the new loop is new")
    small, copies, starts = set[tuple[Value, int]](), dict[Value, Value](witness.hoisted.items()), group.old.nest.starts
    while block is not group.nest.header:
        require(block in frame.blocks - visited and len(block.branches) == 1, "the checks form one line")
        visited.add(block)
        for it in list(block)[:-1]:
            group.set_up(it)
        group.branch(end := block.terminator, TRUE)
        if end.operands:
            resumes = end.targets[1] is frame.resume and all(frame.resumed(x, block) is starts[x] for x in starts)
            require(resumes, "a failed check leads to the old loop as it was")
            found += established(end.operands[0], group.evolution)
            small.update(found_small(end.operands[0]))
        block = end.targets[0]
    guessed = {(copies.get(value, value), bits) for value, bits in witness.small.items()}
    require(guessed <= small, "the checks find a value small")
    return Limits(group, found), visited
