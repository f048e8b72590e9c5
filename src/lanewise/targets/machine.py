"""Prices by counting registers."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir.function import Instruction
from lanewise.ir.types import FloatType, Type, VectorType
from lanewise.targets.instructions import instruction_cost
from lanewise.targets.interface import FREE, AddressMode, Cost, Operand, Target

ONE = Cost(1, 0.5, 1, 1)


class Machine(Target):
    def __init__(self, architecture: str, features: frozenset[str]) -> None:
        self.name = self.architecture = architecture
        self.features = features
        self.vector_bits = 512 if "avx512f" in features else 256 if "avx" in features else 128
        self.vector_registers, self.scalar_registers, self.issue_width = 16, 15, 4

    def operation(self, op: str, type: Type, right: Operand = "variable") -> Cost:
        if op in ("udiv", "sdiv", "urem", "srem", "frem"):
            return ONE.times(8 * type.count if right == "variable" else 5 * self.registers(type))
        return ONE.times(self.registers(type) * (8 if op in ("fdiv", "sqrt") else 1))

    def compare(self, predicate: str, type: Type) -> Cost:
        return ONE.times(self.registers(type))

    def cast(self, op: str, source: Type, result: Type, of_load: bool = False) -> Cost:
        if op == "bitcast" or (op == "trunc" and result.count == 1) or (of_load and op in ("zext", "sext")):
            return FREE
        return ONE.times(max(self.registers(source), self.registers(result)))

    def load(self, type: Type, masked: bool = False) -> Cost:
        return ONE.times(self.registers(type) + 2 * (type.count.bit_count() - 1) + 2 * masked)

    def store(self, type: Type, masked: bool = False) -> Cost:
        return self.load(type, masked)

    def shuffle(self, source: VectorType, mask: tuple[int, ...]) -> Cost:
        per, total = max(self.vector_bits // (source.scalar.bits or 64), 1), 0
        for start in range(0, len(mask), per):
            part = {at: divmod(lane, source.count) for at, lane in enumerate(mask[start : start + per]) if lane >= 0}
            sources = len({(operand, lane // per) for operand, lane in part.values()})
            total += max(sources - 1, 0) + any(lane % per != at for at, (_, lane) in part.items())
        return ONE.times(total)

    def insert(self, type: VectorType, lane: int | None, of_load: bool = False) -> Cost:
        return ONE.times(4 if lane is None else 1)

    def extract(self, type: VectorType, lane: int | None, to_store: bool = False) -> Cost:
        return ONE.times(3 if lane is None else lane > 0 or not isinstance(type.scalar, FloatType))

    def broadcast(self, type: VectorType, of_load: bool = False) -> Cost:
        return FREE if of_load else ONE

    def gather(self, type: VectorType, lanes: Sequence[str]) -> Cost:
        is_free = lanes[0] == "load" or (lanes[0] == "value" and isinstance(type.scalar, FloatType))
        return ONE.times(sum(lane in ("value", "load") for lane in lanes) - is_free)

    def reduction(self, op: str, type: VectorType) -> Cost:
        return ONE.times(2 * (type.count - 1).bit_length() + 1)

    def registers(self, type: Type) -> int:
        return -(-(type.bits or 64 * type.count) // self.vector_bits)

    def spill(self, type: Type) -> Cost:
        return ONE.times(2 * self.registers(type))

    def folds_address(self, mode: AddressMode, access: Type, space: int) -> bool:
        return mode.scale in (0, 1, 2, 4, 8)

    def cost(self, instruction: Instruction) -> Cost:
        return instruction_cost(self, instruction)
