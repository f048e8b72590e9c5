"""Branches, phis and the edges between blocks. Call these inside a `draft`."""

from collections.abc import Iterable, Sequence

from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.types import VOID
from lanewise.ir.values import Value


def jump(to: Block) -> Instruction:
    return Instruction("br", VOID, (), targets=(to,))


def branch(condition: Value, then: Block, otherwise: Block) -> Instruction:
    return Instruction("br", VOID, (condition,), targets=(then, otherwise))


def add_phi(block: Block, incoming: Sequence[tuple[Value, Block]]) -> Instruction:
    values, sources = zip(*incoming)
    return block.insert(Instruction("phi", values[0].type, values, targets=sources), block.first)


def add_incoming(phi: Instruction, value: Value, source: Block) -> None:
    phi.rewire([*phi.operands, value], [*phi.targets, source])


def redirect(terminator: Instruction, old: Block, new: Block) -> None:
    """Also serves to rename a phi's source."""
    terminator.rewire(terminator.operands, [new if each is old else each for each in terminator.targets])


def split_block(start: Instruction) -> Block:
    """Move `start` and all that follows to a new block, which the old one jumps to."""
    block = start.parent
    tail = block.function.add_block(block)
    for phi in (phi for successor in dict.fromkeys(block.successors) for phi in successor.phis):
        redirect(phi, block, tail)
    for it in [it for it in block if it.order >= start.order]:
        it.detach()
        tail.insert(it)
    block.insert(Builder(start).add(jump(tail)))
    return tail


def split_edges(sources: Sequence[Block], to: Block) -> Block:
    """Lead the edges from `sources` to `to` through a new block."""
    middle = to.function.add_block(sources[-1])
    middle.insert(jump(to))
    for phi in to.phis:
        moved = [pair for pair in zip(phi.operands, phi.targets) if pair[1] in sources]
        kept = [pair for pair in zip(phi.operands, phi.targets) if pair[1] not in sources]
        phi.rewire(*zip(*kept, (add_phi(middle, moved), middle)))
    for source in sources:
        redirect(source.terminator, to, middle)
    return middle


def remove_trivial_phis(blocks: Iterable[Block]) -> None:
    for block in blocks:
        for phi in block.phis:
            sources = list(dict.fromkeys(each for each in phi.operands if each is not phi))
            if len(sources) == 1:
                replace_uses(phi, sources[0])
                phi.erase()
