"""The natural loops of a function, and how they nest."""

from __future__ import annotations

from collections.abc import Container, Iterator

from lanewise.analysis.dominators import DominatorTree
from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.ir.values import Value

MAX_HEIGHT = 128  # the analyses recurse over a nest


class Loop:
    def __init__(self, header: Block, latches: list[Block]) -> None:
        self.header, self.latches = header, latches
        self.blocks: dict[Block, None] = {}  # in reverse postorder, those of inner loops included
        self.parent: Loop | None = None
        self.children: list[Loop] = []
        self.height = 1  # of the nest that it heads

    def __repr__(self) -> str:
        return f"<loop at {self.header}>"

    @property
    def latch(self) -> Block:
        (only,) = self.latches
        return only

    @property
    def entries(self) -> list[Block]:
        return [block for block in self.header.predecessors if block not in self.blocks]

    @property
    def exits(self) -> list[tuple[Block, Block]]:
        """The edges that leave the loop."""
        return [(block, to) for block in self.blocks for to in dict.fromkeys(block.successors) if to not in self.blocks]

    @property
    def is_simple(self) -> bool:
        """One edge leads in, and one leads back."""
        return len(self.latches) == 1 and len(self.header.branches) == 2

    def defines(self, value: object) -> bool:
        return isinstance(value, Instruction) and value.block in self.blocks

    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block]

    def nest(self) -> Iterator[Loop]:
        """This loop and those inside it, outer ones first."""
        yield self
        for child in self.children:
            yield from child.nest()

    def start(self, phi: Instruction) -> Value:
        """What a phi of a simple loop's header holds in the first iteration."""
        return phi.operands[phi.targets[0] is self.latch]

    def hints(self) -> dict[str, str]:
        """The loop's `llvm.loop.` metadata: {"vectorize.width": "i32 1", "unroll.disable": ""}."""
        module, found = self.header.function.module, {}
        for node in module.metadata_operands(self.latches[0].terminator.metadata.get("llvm.loop", ""))[1:]:
            name, *rest = module.metadata_operands(node) or [""]
            if name.startswith('!"llvm.loop.'):
                found[name[12:-1]] = ", ".join(rest)
        return found


class LoopForest:
    """It is stale once a branch changes. Blocks that are `left_out` belong to no loop: edges to them are exits."""

    def __init__(self, function: Function, left_out: Container[Block] = ()) -> None:
        self.dominators = dominators = DominatorTree(function)
        self.left_out = left_out
        self.innermost: dict[Block, Loop] = {}
        self.roots: list[Loop] = []
        self.reducible = True
        sources: dict[Block, list[Block]] = {}
        for source, header in dominators.back_edges:
            sources.setdefault(header, []).append(source)
        for header, backward in reversed(sources.items()):
            latches = [each for each in backward if dominators.dominates(header, each)]
            self.reducible &= latches == backward
            if latches := [each for each in latches if each not in left_out]:
                self._discover(Loop(header, latches))
        for block in dominators.order:
            loop = self.innermost.get(block)
            if loop and loop.header is block:
                (loop.parent.children if loop.parent else self.roots).append(loop)
            while loop:
                loop.blocks[block], loop = None, loop.parent

    def __iter__(self) -> Iterator[Loop]:
        return (loop for root in self.roots for loop in root.nest())

    def incoming(self, phi: Instruction) -> list[tuple[Value, Block]]:
        """But for what comes from blocks that are left out."""
        return [pair for pair in zip(phi.operands, phi.targets) if pair[1] not in self.left_out]

    def _discover(self, loop: Loop) -> None:
        """Walk back from the latches, stepping over the inner loops, which are known by now."""
        self.innermost[loop.header] = loop
        pending = list(loop.latches)
        while pending:
            block = pending.pop()
            inner = self.innermost.get(block)
            while inner and inner.parent:
                inner = inner.parent
            if inner is loop or block not in self.dominators.rank or block in self.left_out:
                continue
            if inner:
                inner.parent, block, loop.height = loop, inner.header, max(loop.height, inner.height + 1)
                if loop.height > MAX_HEIGHT:
                    raise UnsupportedSyntax(f"loops nested more than {MAX_HEIGHT} deep")
            else:
                self.innermost[block] = loop
            pending += block.predecessors


def has_cycle(function: Function) -> bool:
    """A quick test, which may also say yes of blocks that are merely listed out of order."""
    seen = set()
    for block in function.blocks:
        seen.add(block)
        if not seen.isdisjoint(block.successors):
            return True
    return False
