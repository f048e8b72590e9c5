"""Emits a group of loads or stores for all lanes: whole vectors and a transpose where the lanes' records lie
side by side, else one short row for each lane."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import cached_property

from lanewise.ir import types
from lanewise.ir.builder import common_metadata
from lanewise.ir.function import Instruction
from lanewise.ir.types import I1, I8, PTR
from lanewise.ir.values import Value, const_int, const_vector, poison, zero
from lanewise.ir.witnesses import Element
from lanewise.loop.emit.values import Values
from lanewise.loop.legality.dependences import InterleaveGroup
from lanewise.transform.versioning.checks import Evaluator
from lanewise.vector.accesses import gather_lanes, load_lanes, store_lanes
from lanewise.vector.elements import power_of_two
from lanewise.vector.transposes import concatenate, deinterleave, interleave

_SPARE_BYTES = 256


class VectorAccesses:
    def __init__(self, values: Values, evaluator: Callable[[], Evaluator], ahead: Container[InterleaveGroup]) -> None:
        self.values, self.build, self.vf = values, values.build, values.vf
        self.evaluator, self.ahead = evaluator, ahead

    @cached_property
    def spare(self) -> Value:
        """Where lanes that are switched off load and store."""
        entry = self.build.block.function.entry
        return entry.insert(
            Instruction("alloca", PTR, (), align=64, element_type=types.array(I8, _SPARE_BYTES)), entry.first
        )

    def uniform(self, group: InterleaveGroup) -> None:
        first = group.members[0]
        pointer = self.evaluator().pointer(group.stream.address + group.stream.offsets[first])
        loaded = self.build.load(first.type, pointer, self._align(group), common_metadata([first]))
        self.values.witness.accesses[loaded] = [Element(first, range(self.vf))]
        self.values.made[first] = self.build.splat(loaded, self.vf) if first in self.values.body.varying else loaded

    def pointers(self, group: InterleaveGroup) -> Value:
        """Each lane's address of the first member."""
        lead = min(group.members, key=self.values.body.position.__getitem__)
        offsets = group.stream.offsets
        return self.build.offset(self.values.vector(lead.pointer), offsets[group.members[0]] - offsets[lead])

    def _size(self, group: InterleaveGroup) -> int:
        return self.build.block.function.module.layout.store_size(group.members[0].access_type)

    def _align(self, group: InterleaveGroup) -> int:
        """Nothing is known of an address that the scalar loop may never come to."""
        return 1 if group in self.ahead else min(self._size(group), *(each.align for each in group.members))

    def _did(self, elements: Sequence[Element | None]) -> None:
        """Say what the access that was just emitted does."""
        self.values.witness.accesses[next(it for it in reversed(self.build.made) if it.align)] = elements

    def _fields(self, group: InterleaveGroup) -> dict[int, Instruction]:
        offsets = group.stream.offsets
        return {(offsets[each] - offsets[group.members[0]]) // self._size(group): each for each in group.members}

    def whole(self, group: InterleaveGroup, mask: Value | None) -> None:
        build, vf, factor, size = self.build, self.vf, abs(group.factor), self._size(group)
        first, fields, metadata = group.members[0], self._fields(group), common_metadata(group.members)
        type, align = self.values.wide(first.access_type), self._align(group)
        order = range(vf)[:: 1 if group.factor > 0 else -1]
        lowest = group.stream.offsets[first] + min(0, group.factor * size * (vf - 1))
        start = self.evaluator().pointer(group.stream.address + lowest)

        def chunk_mask(at: int) -> Value:
            lanes = [order[each // factor] if each % factor in fields else vf for each in range(at, at + vf)]
            if mask is None:
                return const_vector([const_int(I1, lane < vf) for lane in lanes])
            return build.shuffle(mask, zero(mask.type), lanes)

        def elements(at: int, known: int = 0) -> list[Element | None]:
            """`known` of them have been loaded before."""
            places = [divmod(each, factor) for each in range(at + known, at + vf)]
            found = [Element(fields[field], [order[lane]]) if field in fields else None for lane, field in places]
            return [*[None] * known, *found]

        starts, end = range(0, factor * vf, vf), factor * (vf - 1) + max(fields) + 1
        if first.op == "store":
            stored = [
                self.values.vector(fields[at].operands[0]) if at in fields else poison(type) for at in range(factor)
            ]
            for at, chunk in zip(starts, interleave(build, [build.shuffle(each, None, order) for each in stored])):
                address = build.offset(start, at * size)
                if any(elements(at)):
                    lanes = None if mask is None and len(fields) == factor else chunk_mask(at)
                    store_lanes(build, chunk, vf, address, align, metadata, lanes)
                    self._did(elements(at))
            return
        chunks: list[Value] = []
        for at in starts:
            if not any(elements(at)):
                chunks.append(poison(type))
            elif mask is not None:
                address = build.offset(start, at * size)
                chunks.append(load_lanes(build, type.scalar, vf, address, align, metadata, chunk_mask(at)))
                self._did(elements(at))
            else:
                back = max(0, at + vf - end)  # nothing past the last element may be read
                loaded = build.load(type, build.offset(start, (at - back) * size), align, metadata)
                self._did(elements(at - back, back))
                chunks.append(build.shuffle(loaded, None, [*range(back, vf), *[-1] * back]))
        for at, field in enumerate(deinterleave(build, chunks)):
            if at in fields:
                self.values.made[fields[at]] = build.shuffle(field, None, order)

    def rows(self, group: InterleaveGroup, mask: Value | None, addresses: list[Value]) -> None:
        """`addresses` are each lane's, of the first member."""
        runs: list[list[Instruction]] = []
        fields = self._fields(group)
        for at, each in fields.items():
            if at - 1 not in fields or len(runs[-1]) == min(self.vf, _SPARE_BYTES // self._size(group)):
                runs.append([])
            runs[-1].append(each)
        for run in runs:
            offset = group.stream.offsets[run[0]] - group.stream.offsets[group.members[0]]
            places = [self.build.offset(each, offset) for each in addresses]
            if mask is not None:
                places = [
                    self.build.select(self.build.extract(mask, lane), each, self.spare)
                    for lane, each in enumerate(places)
                ]
            known, move = len(self.build.made), self._load_rows if run[0].op == "load" else self._store_rows
            move(run, places, self._align(group), common_metadata(run) if mask is None else {})
            for lane, it in enumerate(it for it in self.build.made[known:] if it.align):
                self.values.witness.accesses[it] = [Element(each, [lane]) for each in run]

    def addresses(self, group: InterleaveGroup) -> list[Value]:
        stream = group.stream
        if stream.stride is None:
            pointers = self.pointers(group)
            return [self.build.extract(pointers, lane) for lane in range(self.vf)]
        evaluate = self.evaluator()
        addresses = [evaluate.pointer(stream.address + stream.offsets[group.members[0]])]
        for _ in range(1, self.vf):
            addresses.append(self.build.offset(addresses[-1], evaluate.integer(stream.stride)))
        return addresses

    def _load_rows(self, run: list[Instruction], places: list[Value], align: int, metadata: dict[str, str]) -> None:
        build, element, count = self.build, run[0].type, len(run)
        if count == 1:
            self.values.made[run[0]] = gather_lanes(build, element, places, align, metadata)
            return
        padded = power_of_two(count)
        rows = [build.load(types.vector(element, count), place, align, metadata) for place in places]
        full = [build.shuffle(row, None, [*range(count), *[-1] * (padded - count)]) for row in rows]
        each = self.vf // padded
        chunks = [concatenate(build, full[at : at + each]) for at in range(0, self.vf, each)]
        self.values.made.update(zip(run, deinterleave(build, chunks)))

    def _store_rows(self, run: list[Instruction], places: list[Value], align: int, metadata: dict[str, str]) -> None:
        build, count = self.build, len(run)
        padded = power_of_two(count)
        fields = [self.values.vector(each.operands[0]) for each in run]
        chunks = interleave(build, fields + [poison(fields[0].type)] * (padded - count))
        for lane, place in enumerate(places):
            chunk, at = divmod(lane * padded, self.vf)
            row = (
                build.shuffle(chunks[chunk], None, range(at, at + count))
                if count > 1
                else build.extract(chunks[0], lane)
            )
            build.store(row, place, align, metadata)
