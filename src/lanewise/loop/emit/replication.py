"""Emits the part of a group of iterations that keeps its scalar order, lane after lane."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from itertools import groupby

from lanewise.ir.builder import common_metadata
from lanewise.ir.function import Block, Instruction
from lanewise.ir.operations import identity
from lanewise.ir.types import VectorType
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Element
from lanewise.loop.emit.accesses import VectorAccesses
from lanewise.loop.emit.masks import Mask, Masks

_FEW = 3  # accesses, which are cheaper to send to a spare slot than to branch around


class ReplicatedRegion:
    def __init__(self, masks: Masks, memory: VectorAccesses) -> None:
        self.masks, self.memory, self.body, self.build = masks, memory, masks.body, masks.build
        self.witness, self.last = masks.values.witness, dict[Value, Value]()  # the values of the lane in hand
        self._active, self._lane = cache(masks.active), cache(masks.values.lane)
        self.guarded: dict[Block, Block] = {}  # new blocks that run for one lane, with the old ones
        self._accesses: dict[Block, int] = {}
        self._places: dict[Instruction, list[Instruction]] = {}  # for an access of a fixed place, all of them
        self._held: dict[Instruction, Value] = {}  # what such a place holds, by its first access

    def emit(self, work: list[Instruction], state: dict[Instruction, Value]) -> dict[Instruction, Value]:
        """`state` is what the ordered phis hold before the first lane. Returns what they hold after the last."""
        for place in self.memory.plan.dependences.fixed:
            self.witness.places.append(place.accesses)
            if place.update:
                self._update(place.accesses[0], place.update, place.accesses[1])
                work = [it for it in work if it is not place.update and it not in place.accesses]
            else:
                self._places.update(dict.fromkeys(place.accesses, place.accesses))
        parts = [
            (key, list(listed)) for key, listed in groupby(work, lambda it: (it.parent, self._is_guarded(it, work)))
        ]
        for lane in range(self.witness.vf):
            self.last = {phi: value for phi, value in state.items()}
            for (block, is_guarded), listed in parts:
                self._guarded(listed, block, lane) if is_guarded else self._run(listed, lane, False)
            state = {phi: self.value(phi.incoming(self.body.loop.latch), lane) for phi in state}
        return state

    def value(self, value: Value, lane: int) -> Value:
        return self.last[value] if value in self.last else self._lane(value, lane)

    def _is_guarded(self, it: Instruction, work: list[Instruction]) -> bool:
        """A block with many accesses gets a branch for each lane, as in the scalar loop."""
        if it.parent not in self._accesses:
            self._accesses[it.parent] = sum(each.block is it.parent and each.op in ("load", "store") for each in work)
        return it.op != "phi" and self._accesses[it.parent] > _FEW and not self.body.is_unconditional(it.parent)

    def _guarded(self, listed: list[Instruction], block: Block, lane: int) -> None:
        made, known = self.masks.values.made, self._lane
        with self.masks.only_if(Mask(self._is_active(self.masks.of[block], lane))):
            self._lane, self.guarded[self.build.block] = cache(self.masks.values.lane), block
            self._run(listed, lane, True)
            made.update(((it, lane), self.last[it]) for it in listed if it.op != "store")
        self.last.update((it, made[it, lane]) for it in listed if it.op != "store")
        self._lane = known

    def _run(self, listed: Iterable[Instruction], lane: int, is_active: bool) -> None:
        for each in listed:
            self.build.locate(each)
            if each in self._places and self._stays_in_a_register(each, lane):
                continue
            self.last[each] = copy = self._replica(each, lane, is_active)
            if each in self._places and each.op == "load":
                self._held[each] = copy
            if isinstance(copy, Instruction) and each.op in ("load", "store"):
                self.witness.accesses[copy] = [Element(each, [lane])]
            elif isinstance(copy, Instruction) and (
                each.op == "freeze" or (each.op == "phi" and self.body.operands(each)[1:])
            ):
                self.witness.values[each] = [*self.witness.values.get(each, ()), copy]

    def _stays_in_a_register(self, access: Instruction, lane: int) -> bool:
        """False for the first load of a group, and for its last store."""
        first, *_ = place = self._places[access]
        if access.op == "store":
            self._held[first] = self.value(access.operands[0], lane)
            return (access, lane + 1) != ([it for it in place if it.op == "store"][-1], self.witness.vf)
        if first in self._held:
            self.last[access] = self._held[first]
        return first in self._held

    def _update(self, load: Instruction, update: Instruction, store: Instruction) -> None:
        """If no lane runs it, the place is left alone."""
        build, mask, op = self.build, self.masks.of[store.parent], "add" if update.op == "sub" else update.op
        build.locate(update)
        terms = self.masks.values.vector(update.operands[update.operands[0] is load])
        nothing, pointer = identity(op, terms.type), self.memory.stepped_address(load, 0)
        assert nothing and pointer
        if is_partial := not self.body.is_unconditional(store.parent):
            terms = build.select(active := self.masks.vector(mask), terms, nothing)
            pointer = build.select(self.masks.any(active), pointer, self.memory.spare)
        align, metadata = min(load.align, store.align, 64), {} if is_partial else common_metadata([load, store])
        loaded = build.load(load.type, pointer, align, metadata)
        stored = build.store(build.operation(update.op, loaded, build.reduce(op, terms)), pointer, align, metadata)
        for new, old in (loaded, load), (stored, store):
            self.witness.accesses[new] = [Element(old, range(self.witness.vf))]
        self.witness.terms[store] = terms

    def _is_active(self, mask: Mask, lane: int) -> Value:
        active = self._active(mask)
        return self.build.extract(active, lane) if isinstance(active.type, VectorType) else active

    def _replica(self, it: Instruction, lane: int, is_active: bool) -> Value:
        address = self.memory.stepped_address(it, lane) if it.op in ("load", "store") else None
        operands = [self.value(each, lane) for each in self.body.operands(it)[: -1 if address else None]]
        operands, masks = [*operands, *filter(None, [address])], self.masks.of
        if it.op == "phi":
            result = operands[-1]
            for value, source in zip(operands[:-1], (source for _, source in self.body.forest.incoming(it))):
                result = self.build.select(self._is_active(masks[source, it.parent], lane), value, result)
            return result
        copy = it.copy(operands)
        if it.op in ("load", "store") and not is_active and not self.body.is_unconditional(it.parent):
            active = self._is_active(masks[it.parent], lane)
            copy.operands[-1] = self.build.select(active, operands[-1], self.memory.spare)
            copy.metadata, copy.align = {}, min(copy.align, 64)
        return self.build.add(copy)
