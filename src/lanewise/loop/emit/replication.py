"""Emits the part of a group of iterations that keeps its scalar order, lane after lane."""

from __future__ import annotations

from functools import cache

from lanewise.ir.function import Instruction
from lanewise.ir.types import VectorType
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Element
from lanewise.loop.emit.accesses import VectorAccesses
from lanewise.loop.emit.masks import Mask, Masks


class ReplicatedRegion:
    def __init__(self, masks: Masks, memory: VectorAccesses) -> None:
        self.masks, self.memory, self.body, self.build = masks, memory, masks.body, masks.build
        self.witness, self.last = masks.values.witness, dict[Value, Value]()  # the values of the lane in hand
        self._active, self._lane = cache(masks.active), cache(masks.values.lane)

    def emit(self, work: list[Instruction], state: dict[Instruction, Value]) -> dict[Instruction, Value]:
        """`state` is what the ordered phis hold before the first lane. Returns what they hold after the last."""
        for lane in range(self.witness.vf):
            self.last = {phi: value for phi, value in state.items()}
            for each in work:
                self.build.locate(each)
                self.last[each] = copy = self._replica(each, lane)
                if isinstance(copy, Instruction) and each.op in ("load", "store"):
                    self.witness.accesses[copy] = [Element(each, [lane])]
                elif isinstance(copy, Instruction) and (
                    each.op == "freeze" or (each.op == "phi" and self.body.operands(each)[1:])
                ):
                    self.witness.values[each] = [*self.witness.values.get(each, ()), copy]
            state = {phi: self.value(phi.incoming(self.body.loop.latch), lane) for phi in state}
        return state

    def value(self, value: Value, lane: int) -> Value:
        return self.last[value] if value in self.last else self._lane(value, lane)

    def _is_active(self, mask: Mask, lane: int) -> Value:
        active = self._active(mask)
        return self.build.extract(active, lane) if isinstance(active.type, VectorType) else active

    def _replica(self, it: Instruction, lane: int) -> Value:
        operands, masks = [self.value(each, lane) for each in self.body.operands(it)], self.masks.of
        if it.op == "phi":
            result = operands[-1]
            for value, source in zip(operands[:-1], (source for _, source in self.body.forest.incoming(it))):
                result = self.build.select(self._is_active(masks[source, it.parent], lane), value, result)
            return result
        copy = it.copy(operands)
        if it.op in ("load", "store") and not self.body.is_unconditional(it.parent):
            active = self._is_active(masks[it.parent], lane)
            copy.operands[-1] = self.build.select(active, operands[-1], self.memory.spare)
            copy.metadata, copy.align = {}, min(copy.align, 64)
        return self.build.add(copy)
