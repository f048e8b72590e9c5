"""Emits the part of a group of iterations that keeps its scalar order, lane after lane."""

from __future__ import annotations

from functools import cache

from lanewise.ir.function import Instruction
from lanewise.ir.types import VectorType
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Element
from lanewise.loop.widening import Mask, Widening


class ReplicatedRegion:
    def __init__(self, widening: Widening) -> None:
        self.widening, self.plan, self.build = widening, widening.plan, widening.build
        self.last: dict[Value, Value] = {}  # the replicated values of the lane in hand
        self._active = cache(widening.active)
        self._lane = cache(widening.values.lane)
        self.witness = widening.witness

    def emit(self, state: dict[Instruction, Value]) -> dict[Instruction, Value]:
        """`state` is what the ordered phis hold before the first lane. Returns what they hold after the last."""
        body = self.plan.body
        work = [each for each in body.instructions if each in self.plan.dependences.replicated and each not in state]
        for lane in range(self.plan.vf):
            self.last = {phi: value for phi, value in state.items()}
            for each in work:
                self.build.locate(each)
                self.last[each] = copy = self._replica(each, lane)
                if isinstance(copy, Instruction) and each.op in ("load", "store"):
                    self.witness.accesses[copy] = [Element(each, [lane])]
                elif isinstance(copy, Instruction) and (
                    each.op == "freeze" or (each.op == "phi" and each.operands[1:])
                ):
                    self.witness.values[each] = [*self.witness.values.get(each, ()), copy]
            state = {phi: self.value(phi.incoming(body.loop.latch), lane) for phi in state}
        return state

    def value(self, value: Value, lane: int) -> Value:
        return self.last[value] if value in self.last else self._lane(value, lane)

    def _is_active(self, mask: Mask, lane: int) -> Value:
        active = self._active(mask)
        return self.build.extract(active, lane) if isinstance(active.type, VectorType) else active

    def _replica(self, it: Instruction, lane: int) -> Value:
        operands, masks = [self.value(each, lane) for each in it.operands], self.widening.masks
        if it.op == "phi":
            result = operands[-1]
            for value, source in zip(operands[:-1], it.targets):
                result = self.build.select(self._is_active(masks[source, it.parent], lane), value, result)
            return result
        copy = it.copy(operands)
        if it.op in ("load", "store") and not self.plan.body.is_unconditional(it.parent):
            active = self._is_active(masks[it.parent], lane)
            copy.operands[-1] = self.build.select(active, operands[-1], self.widening.memory.spare)
            copy.metadata, copy.align = {}, min(copy.align, 64)
        return self.build.add(copy)
