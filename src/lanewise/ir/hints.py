"""Metadata that steers later passes, ours or LLVM's, and has no bearing on results."""

from collections.abc import Iterable

from lanewise.ir.function import Block, Instruction
from lanewise.ir.module import Module

# Marks on a block's terminator.
RARE = "lanewise.rare"  # it is a fallback, and seldom runs
SETTLED = "lanewise.settled"  # it has vectors, or is to get them, from a loop vectorizer


def mark_blocks(blocks: Iterable[Block], mark: str) -> None:
    for block in blocks:
        block.terminator.update(metadata={**block.terminator.metadata, mark: ""})


def is_rare(block: Block) -> bool:
    return RARE in block.terminator.metadata


def is_open(block: Block) -> bool:
    """Whether it is worth looking for vectors in it."""
    return not is_rare(block) and SETTLED not in block.terminator.metadata


def add_loop_hints(latch: Instruction, module: Module, *hints: str) -> None:
    """Add `llvm.loop.` hints, such as "unroll.disable" or "isvectorized, i32 1", to a latch's branch."""
    nodes = module.metadata_operands(latch.metadata.get("llvm.loop", ""))[1:]
    for hint in hints:
        name, comma, rest = hint.partition(",")
        nodes.append(module.add_metadata(f'!{{!"llvm.loop.{name}"{comma}{rest}}}'))
    node = module.add_metadata(f"distinct !{{{', '.join(['!self', *nodes])}}}")
    latch.update(metadata={**latch.metadata, "llvm.loop": node})
