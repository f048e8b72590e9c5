"""Emits the part of a group of iterations that keeps its scalar order, lane after lane."""

from __future__ import annotations

from functools import cache

from lanewise.analysis.dependences.distances import size_of
from lanewise.ir.function import Instruction
from lanewise.ir.types import VectorType
from lanewise.ir.values import Value
from lanewise.loop.widening import Mask, Widening


class ReplicatedRegion:
    def __init__(self, widening: Widening) -> None:
        self.widening, self.plan, self.build = widening, widening.plan, widening.build
        self.last: dict[Value, Value] = {}  # the replicated values of the lane in hand
        self._active = cache(widening.active)
        self._lane = cache(widening.values.lane)
        # Places that all iterations share, and nothing else touches, stay in registers from lane to lane.
        self._cells: dict[Instruction, tuple[object, int]] = {}
        dependences, body = self.plan.dependences, self.plan.body
        for stream in dependences.streams:
            types, size = {each.access_type for each in stream.offsets}, size_of(next(iter(stream.offsets)))
            simple = all(body.is_unconditional(each.parent) and at % size == 0 for each, at in stream.offsets.items())
            if (
                simple
                and len(types) == 1
                and stream.stride is not None
                and not stream.stride
                and stream not in dependences.entangled
                and dependences.replicated.isdisjoint(each.pointer for each in stream.offsets)  # or it moves after all
            ):
                self._cells |= {each: (stream, at) for each, at in stream.offsets.items()}
        self._held: dict[tuple[object, int], Value] = {}

    def emit(self, state: dict[Instruction, Value]) -> dict[Instruction, Value]:
        """`state` is what the ordered phis hold before the first lane. Returns what they hold after the last."""
        body = self.plan.body
        work = [each for each in body.instructions if each in self.plan.dependences.replicated and each not in state]
        for lane in range(self.plan.vf):
            self.last = {phi: value for phi, value in state.items()}
            for each in work:
                self.build.locate(each)
                self.last[each] = self._replica(each, lane)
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
        if cell := self._cells.get(it):
            if it.op == "load" and cell in self._held:
                return self._held[cell]
            self._held[cell] = copy if it.op == "load" else operands[0]
            if it.op == "store" and lane < self.plan.vf - 1:
                return copy
        elif it.op in ("load", "store") and not self.plan.body.is_unconditional(it.parent):
            active = self._is_active(masks[it.parent], lane)
            copy.operands[-1] = self.build.select(active, operands[-1], self.widening.memory.spare)
            copy.metadata, copy.align = {}, min(copy.align, 64)
        return self.build.add(copy)
