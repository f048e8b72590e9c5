"""Gives a loop-free region a second version, which runs where its accesses are found not to overlap."""

from collections.abc import Sequence

from lanewise.analysis.evolution.checks import Check
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.ir.branches import branch, split_edges
from lanewise.ir.builder import Builder
from lanewise.ir.cloning import clone_region
from lanewise.ir.function import Block, Instruction
from lanewise.ir.groups import Pairs, mark_groups
from lanewise.ir.hints import RARE, SETTLED, mark_blocks
from lanewise.transform.versioning.checks import Tester

_NEARLY_ALWAYS = '!{!"branch_weights", i32 2000, i32 1}'


def add_version(
    blocks: Sequence[Block],
    checks: Sequence[Check],
    evolution: Evolution,
    groups: Sequence[Sequence[Instruction]],
    pairs: Pairs,
    one_way: Pairs = (),
) -> tuple[Instruction, dict[Instruction, Instruction]]:
    """The checks keep each pair of groups apart. `blocks` are reached by a jump, and stay as the fallback.

    Returns the branch on the checks, and the copies by original.
    """
    function, head = blocks[0].function, split_edges(blocks[0].predecessors, blocks[0])
    copies = clone_region(blocks, head)
    build = Builder(next(it for group in groups for it in group if it.op == "store"))
    test = build.add(branch(Tester(evolution, build).passes(checks), copies[blocks[0].terminator].parent, blocks[0]))
    test.metadata = {**test.metadata, "prof": function.module.intern_metadata(_NEARLY_ALWAYS)}
    head.terminator.erase()
    for it in build.made:
        head.insert(it)
    mark_groups([[copies[it] for it in group if it in copies] for group in groups], pairs, one_way)
    mark_blocks([head], SETTLED)  # the back end makes each test a compare and a branch, which vectors do not beat
    mark_blocks(blocks, RARE)
    for block in blocks:
        function.move_block(block, len(function.blocks) - 1)
    return test, copies
