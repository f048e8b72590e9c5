"""Metadata that steers later passes, ours or LLVM's, and has no bearing on results."""

import re
from collections.abc import Iterable

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.module import Module

# Marks on a block's terminator.
RARE = "lanewise.rare"  # it is a fallback, and seldom runs
REMAINDER = "lanewise.remainder"  # it runs what a vector loop leaves over or turns down
SETTLED = "lanewise.settled"  # it has vectors, or is to get them, from a loop vectorizer


def mark_blocks(blocks: Iterable[Block], mark: str) -> None:
    for block in blocks:
        block.terminator.update(metadata={**block.terminator.metadata, mark: ""})


def is_rare(block: Block) -> bool:
    return RARE in block.terminator.metadata


def is_remainder(block: Block) -> bool:
    return REMAINDER in block.terminator.metadata


def is_settled(block: Block) -> bool:
    return SETTLED in block.terminator.metadata


def is_open(block: Block) -> bool:
    """Whether it is worth looking for vectors in it."""
    return not is_rare(block) and not is_settled(block)


def branch_odds(end: Instruction) -> dict[Block, float]:
    """How likely each target is, by a profile or `__builtin_expect`; empty without one."""
    if "prof" not in end.metadata:
        return {}
    listed = end.parent.function.module.metadata_operands(end.metadata["prof"])
    weights, odds = [int(it[4:]) % (1 << 32) for it in listed if it.startswith("i32 ")], dict[Block, float]()
    for to, weight in zip(end.targets, weights) if len(weights) == len(end.targets) and any(weights) else ():
        odds[to] = odds.get(to, 0.0) + weight / sum(weights)
    return odds


def profiled_calls(function: Function) -> int | None:
    """How often a profile saw it called; None without one."""
    node = re.search(r"!prof (!\d+)", function.suffix)
    kind, *counts = function.module.metadata_operands(node[1]) if node else [""]
    return int(counts[0][4:]) if kind == '!"function_entry_count"' and counts[0] != "i64 -1" else None


def is_cold(function: Function) -> bool:
    """Whether its author or a profile says that no time is spent in it."""
    return "cold" in function.attributes or profiled_calls(function) == 0


def add_loop_hints(latch: Instruction, module: Module, *hints: str) -> None:
    """Add `llvm.loop.` hints, such as "unroll.disable" or "isvectorized, i32 1", to a latch's branch."""
    nodes = module.metadata_operands(latch.metadata.get("llvm.loop", ""))[1:]
    for hint in hints:
        name, comma, rest = hint.partition(",")
        nodes.append(module.add_metadata(f'!{{!"llvm.loop.{name}"{comma}{rest}}}'))
    node = module.add_metadata(f"distinct !{{{', '.join(['!self', *nodes])}}}")
    latch.update(metadata={**latch.metadata, "llvm.loop": node})
