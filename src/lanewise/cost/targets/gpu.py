"""A GPU thread: a vector is a row of 32-bit registers, and only lanes of 16 bits share an instruction."""

from collections.abc import Sequence

from lanewise.cost.targets.interface import FREE, Cost, Operand
from lanewise.cost.targets.machine import SIMPLE, TabledTarget
from lanewise.ir.types import Type, VectorType


class Gpu(TabledTarget):
    def operation(self, op: str, type: Type, right: Operand = "variable") -> Cost:
        if type.count > 1 and not self.vector_bits and op not in ("and", "or", "xor"):  # no packed instructions
            return self._by_lane(self.operation(op, type.scalar, right), type, type)
        return super().operation(op, type, right)

    def load(self, type: Type, masked: bool = False) -> Cost:
        one = self._measured("load", self._element(type), 1)
        return one.times(4 * type.count if masked else -(-self.registers(type) // 4))

    def store(self, type: Type, masked: bool = False) -> Cost:
        return self.load(type, masked)

    def shuffle(self, source: VectorType, mask: tuple[int, ...]) -> Cost:
        per, total = self._sharing(source), 0
        for start in range(0, len(mask), per):
            lanes = {at: divmod(lane, source.count) for at, lane in enumerate(mask[start : start + per]) if lane >= 0}
            registers = {(operand, lane // per) for operand, lane in lanes.values()}
            total += max(len(registers) - 1, any(lane % per != at for at, (_, lane) in lanes.items()))
        return SIMPLE.times(total)

    def insert(self, type: VectorType, lane: int | None, of_load: bool = False) -> Cost:
        return SIMPLE.times(2 * type.count if lane is None else self._sharing(type) > 1)

    def extract(self, type: VectorType, lane: int | None, to_store: bool = False) -> Cost:
        return SIMPLE.times(2 * type.count if lane is None else lane % self._sharing(type) > 0 and not to_store)

    def broadcast(self, type: VectorType, of_load: bool = False) -> Cost:
        return SIMPLE if self._sharing(type) > 1 else FREE

    def gather(self, type: VectorType, lanes: Sequence[str]) -> Cost:
        per = self._sharing(type)
        return SIMPLE.times(sum(kind != "poison" and lane % per > 0 for lane, kind in enumerate(lanes)))

    def reduction(self, op: str, type: VectorType) -> Cost:
        return self.operation(op, type.scalar).times(type.count - 1)

    def registers(self, type: Type) -> int:
        return -(-self._element(type).bits * type.count // 32)

    def _sharing(self, type: Type) -> int:
        """How many lanes share a register."""
        return max(32 // self._element(type).bits, 1)
