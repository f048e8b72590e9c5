"""What planning reads and never changes: the target, the options, and the analyses of the function."""

from collections.abc import Sequence

from lanewise.analysis.ranges import Ranges
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.types import Type
from lanewise.ir.values import Value
from lanewise.session import Session
from lanewise.slp.graph.regions import Regions


class SlpContext:
    def __init__(self, session: Session, regions: Regions) -> None:
        self.target, self.options, self.module = session.target, session.options, session.module
        self.regions, self.shapes, self.aliasing = regions, regions.shapes, regions.aliasing
        self.ranges, self.source_bits = Ranges(session.module), dict[Value, int]()
        self.vector_bits = self.target.vector_bits and (self.options.slp_max_reg_size or self.target.vector_bits)

    def register_lanes(self, type: Type, like: Value | None = None) -> int:
        """The lanes of `type` in the widest vector. A value `like` that is computed from narrower ones gets theirs."""
        bits = type.scalar.bits
        while isinstance(like, Instruction) and like.op in OPERATIONS and like.operands[0].type.bits:
            like = like.operands[0]
            bits = like.type.bits if bits == 1 or 1 < like.type.bits < bits else bits
            if like.op == "phi" or self.shapes.of(like).size > 16:
                break
        return max(min(self.vector_bits // max(bits, 8), 64), 2)

    def extension(self, lanes: Sequence[Value | None], bits: int) -> str | None:
        """How the low `bits` of each lane give its value back: "zext", "sext", or None if they do not."""
        known = [self.ranges.of(lane) for lane in lanes if lane is not None]
        if all(each.low >= 0 and each.high >> bits == 0 for each in known):
            return "zext"
        return "sext" if all(each.signed_bits <= bits for each in known) else None
