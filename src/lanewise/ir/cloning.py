"""Copies of regions."""

from collections.abc import Mapping, Sequence

from lanewise.ir.branches import add_incoming, add_phi
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.values import Value


def clone_region(blocks: Sequence[Block], after: Block) -> dict[Instruction, Instruction]:
    """Copy blocks that are entered at the first, which has no phis, and left by the last for a block of their own.

    Phis in that block join each value with its copy. Nothing leads to the copies yet. Returns them by original.
    """
    (end,), copies = blocks[-1].successors, clone_blocks(blocks, after)
    last = copies[blocks[-1].terminator].parent
    joins = set(end.phis)
    for phi in end.phis:
        add_incoming(phi, copied(phi.operands[0], copies), last)
    for it, copy in copies.items():
        if outside := [user for user in it.users if user not in copies and user not in joins]:
            replace_uses(it, add_phi(end, [(copy, last), (it, blocks[-1])]), outside)
    return copies


def clone_blocks(blocks: Sequence[Block], after: Block) -> dict[Instruction, Instruction]:
    """The copies read each other and lead to each other. Nothing else knows of them yet. Returns them by original."""
    twins: dict[Block, Block] = {}
    for block in blocks:
        twins[block] = after = after.function.add_block(after)
    copies = {it: it.copy() for block in blocks for it in block}
    for it, copy in copies.items():
        copy.rewire([copied(each, copies) for each in it.operands], [twins.get(each, each) for each in it.targets])
        copy.records = tuple(each._replace(values=tuple(copied(x, copies) for x in each.values)) for each in it.records)
    for it, copy in copies.items():
        twins[it.parent].insert(copy)
    return copies


def copied(value: Value, copies: Mapping[Instruction, Instruction]) -> Value:
    return copies.get(value, value) if isinstance(value, Instruction) else value
