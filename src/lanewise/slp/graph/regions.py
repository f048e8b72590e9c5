"""What the vectorizer knows of a function: its regions, their dependences, and how often each block runs."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.dependences.order import Dependences
from lanewise.analysis.loops import Loop
from lanewise.analysis.readable import Extents
from lanewise.analysis.shapes import Shapes
from lanewise.cost.store_forwarding import RecentStores
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import is_settled
from lanewise.session import Session

REGION_SIZE = 3000  # a longer block is cut into regions, which keeps the time for dependences linear


class LoadGroup(NamedTuple):
    """Loads of one type and stream that see the same memory, and so may be done at once."""

    loads: dict[int, list[Instruction]]  # by offset
    first: Instruction
    extents: Extents  # of the accesses around them


class Region:
    """A stretch of one block. The members of a pack lie in one region."""

    def __init__(self, instructions: list[Instruction], aliasing: Aliasing) -> None:
        self.instructions, self.aliasing, self.block = instructions, aliasing, instructions[0].parent
        self.families: dict[int, list[Instruction]] = {}

    @cached_property
    def dependences(self) -> Dependences:
        return Dependences(self.instructions, self.aliasing)

    @cached_property
    def load_groups(self) -> dict[Instruction, LoadGroup]:
        groups: dict[object, LoadGroup] = {}
        found = {}
        dependences, layout = self.dependences, self.aliasing.layout
        for load, segment in dependences.segments.items():
            if load.op == "load" and layout.is_dense(load.type) and "nontemporal" not in load.metadata:
                address = self.aliasing.address(load)
                fields = dependences.by_field.get(load, 0)  # each field waits for its own store; those may become one
                writers = (dependences.after[dependences.index[load]] & ~fields).bit_length(), fields.bit_count()
                key = address.stream, load.type, address.offset % layout.stride(load.type), writers, id(segment)
                if key not in groups:
                    groups[key] = LoadGroup({}, load, segment.extents[address.stream])
                found[load] = groups[key]
                groups[key].loads.setdefault(address.offset, []).append(load)
        return found

    @cached_property
    def calls_before(self) -> dict[Instruction, int]:
        """For each instruction, how many calls that clobber the vector registers come before it."""
        found, count = {}, 0
        for instruction in self.instructions:
            found[instruction] = count
            count += instruction.op == "call" and not instruction.callee.startswith("llvm.")
        return found


class Regions:
    def __init__(self, session: Session, aliasing: Aliasing | None = None) -> None:
        analyses = session.analyses
        self.function, self.aliasing, self.frequencies = (
            session.function,
            aliasing or analyses.aliasing,
            session.frequencies,
        )
        self.shapes = Shapes(self.aliasing.addresses)
        self.loops, self.dominators = analyses.loops, analyses.loops.dominators
        self.recent_stores = RecentStores(self.function, self.aliasing.addresses, analyses.evolution)
        self._blocks: dict[Block, list[Region]] = {}
        self._homes: dict[Instruction, Region] = {}

    def of_block(self, block: Block) -> list[Region]:
        if block not in self._blocks:
            body = list(block)[:-1]
            pieces = (body[start : start + REGION_SIZE] for start in range(0, len(body), REGION_SIZE))
            self._blocks[block] = [Region(piece, self.aliasing) for piece in pieces]
            for region in self._blocks[block]:
                self._homes.update(dict.fromkeys(region.instructions, region))
        return self._blocks[block]

    def of(self, instruction: Instruction) -> Region | None:
        """None for a terminator, for code that is gone or never runs, and in a loop that is left to LLVM."""
        if instruction.block not in self.dominators.rank or is_settled(instruction.parent):
            return None
        self.of_block(instruction.parent)
        return self._homes.get(instruction)

    def family(self, member: Instruction, size: int) -> list[Instruction]:
        """Up to `size` shifted copies of one formula. Every one of them gets the same answer."""
        region = self.of(member)
        if region is None:
            return [member]
        if not region.families:
            for each in region.instructions:
                region.families.setdefault(self.shapes.of(each).exact, []).append(each)
        family = region.families[self.shapes.of(member).exact]
        start = family.index(member) // size * size
        return family[start : start + size]

    def forget(self, blocks: Iterable[Block]) -> None:
        """These blocks have changed."""
        for block in blocks:
            self._blocks.pop(block, None)

    def loop(self, block: Block) -> Loop | None:
        return self.loops.innermost.get(block)

    def frequency(self, block: Block) -> float:
        return self.frequencies.of(block)

    @cached_property
    def runs(self) -> float:
        """How many instructions run in one call of the function."""
        return sum(self.frequency(block) * len([*block]) for block in self.dominators.order)
