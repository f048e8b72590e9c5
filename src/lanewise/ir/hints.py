"""Requests to LLVM's loop passes."""

from lanewise.ir.function import Instruction
from lanewise.ir.module import Module


def add_loop_hints(latch: Instruction, module: Module, *hints: str) -> None:
    """Add `llvm.loop.` hints, such as "unroll.disable" or "isvectorized, i32 1", to a latch's branch."""
    nodes = module.metadata_operands(latch.metadata.get("llvm.loop", ""))[1:]
    for hint in hints:
        name, comma, rest = hint.partition(",")
        nodes.append(module.add_metadata(f'!{{!"llvm.loop.{name}"{comma}{rest}}}'))
    node = module.add_metadata(f"distinct !{{{', '.join(['!self', *nodes])}}}")
    latch.update(metadata={**latch.metadata, "llvm.loop": node})
