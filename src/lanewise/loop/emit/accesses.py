"""Emits a group of loads or stores for all lanes: whole vectors and a transpose where the lanes' records lie
side by side, else one short row for each lane."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from lanewise.analysis.dependences.distances import Walk
from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.ir import types
from lanewise.ir.builder import common_metadata
from lanewise.ir.function import Instruction
from lanewise.ir.types import I1, I8, I64, PTR
from lanewise.ir.values import Value, const_int, const_vector, poison, splat, zero
from lanewise.ir.witnesses import Element
from lanewise.loop.emit.records import Loaded, Records
from lanewise.loop.emit.values import Values
from lanewise.loop.legality.dependences import InterleaveGroup
from lanewise.loop.legality.tables import moving_part
from lanewise.loop.plan import LoopPlan
from lanewise.loop.recipes import Access
from lanewise.transform.versioning.checks import Evaluator
from lanewise.vector.accesses import gather_lanes, load_lanes, store_lanes
from lanewise.vector.elements import power_of_two
from lanewise.vector.masks import count_lanes
from lanewise.vector.packing import packed
from lanewise.vector.transposes import concatenate, deinterleave, interleave, span

_SPARE_BYTES = 256


class VectorAccesses:
    """`evaluator` computes in the loop, and `outside` before it."""

    def __init__(self, values: Values, evaluator: Callable[[], Evaluator], outside: Evaluator, plan: LoopPlan) -> None:
        self.values, self.build, self.vf, self.plan = values, values.build, values.vf, plan
        self.evaluator, self.outside = evaluator, outside
        self.blended: dict[Instruction, Value] = {}  # what is stored by those that also stand for others
        self.records, self._starts = Records(values), dict[tuple[Polynomial, bool], Value]()

    @cached_property
    def spare(self) -> Value:
        """Where lanes that are switched off load and store."""
        entry = self.build.block.function.entry
        return entry.insert(
            Instruction("alloca", PTR, (), align=64, element_type=types.array(I8, _SPARE_BYTES)), entry.first
        )

    def uniform(self, group: InterleaveGroup) -> None:
        first = group.members[0]
        pointer = self._pointer(group, group.stream.offsets[first])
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
        is_further = group in self.plan.ahead or not group.needs_mask or self._is_paged(group)
        return 1 if is_further else min(self._size(group), *(each.align for each in group.members))

    def _is_paged(self, group: InterleaveGroup) -> bool:
        pages = self.plan.premises.further.pages
        return group.stream in pages and group.members[0].op == "load" and not self.plan.shape.masked

    def _metadata(self, group: InterleaveGroup, members: Sequence[Instruction]) -> dict[str, str]:
        others = (it for each in members for it in group.also_does(each))
        return {} if self._is_paged(group) else common_metadata([*members, *others])

    def _pointer(self, group: InterleaveGroup, offset: int) -> Value:
        """So many bytes from the first lane's address of the stream."""
        return self._in_stream(group.stream, offset, self._is_paged(group))

    def _in_stream(self, stream: Walk, offset: int, is_hidden: bool) -> Value:
        address = stream.address
        start = address - moving_part(stream, self.plan.dependences.iterations)
        if not any(getattr(each, "type", None) is PTR for each in self.outside.evolution.inputs(start)):
            return self.build.offset(self.evaluator().pointer(address), offset)
        if (key := (start, is_hidden)) not in self._starts:
            base = self.outside.pointer(start)
            self._starts[key] = self.values.before.hidden(base) if is_hidden else base
        moved = self.evaluator().integer(address - start) if address != start else 0
        return self.build.offset(self.build.offset(self._starts[key], moved), offset)

    def _stored(self, store: Instruction) -> Value:
        return self.blended.get(store) or store.operands[0]

    def _did(self, group: InterleaveGroup, elements: list[Element | None], new: Instruction | None = None) -> None:
        """Say what a new access does; by default, the one that was just emitted."""
        new = new or next(it for it in reversed(self.build.made) if it.align)
        if group.others or group.repeats:
            elements = [it and it._replace(others=group.also_does(it.access)) for it in elements]
        self.values.witness.accesses[new] = elements

    def _fields(self, group: InterleaveGroup) -> dict[int, Instruction]:
        offsets = group.stream.offsets
        return {(offsets[each] - offsets[group.members[0]]) // self._size(group): each for each in group.members}

    def whole(self, recipe: Access, mask: Value | None) -> None:
        build, vf, group = self.build, self.vf, recipe.group
        factor, size, first, fields = abs(group.factor), self._size(group), group.members[0], self._fields(group)
        type, align, metadata = first.access_type, self._align(group), self._metadata(group, group.members)
        order = range(vf)[:: 1 if group.factor > 0 else -1]
        start = self._pointer(group, group.stream.offsets[first] + min(0, group.factor * size * (vf - 1)))

        def chunk_mask(at: int, count: int) -> Value:
            lanes = [order[each // factor] if each % factor in fields else vf for each in range(at, at + count)]
            if mask is None:
                return const_vector([const_int(I1, lane < vf) for lane in lanes])
            return build.shuffle(mask, zero(mask.type), lanes)

        def elements(at: int, count: int) -> list[Element | None]:
            places = (divmod(each, factor) for each in range(at, at + count))
            return [Element(fields[field], [order[lane]]) if field in fields else None for lane, field in places]

        if first.op == "store":
            stored = [self._stored(fields[at]) if at in fields else None for at in range(factor)]
            for index, chunk in enumerate(self.records.joined(stored, type, recipe)):
                if any(done := elements(at := index * chunk.type.count, count := chunk.type.count)):
                    lanes = None if mask is None and len(fields) == factor else chunk_mask(at, count)
                    store_lanes(build, chunk, count, build.offset(start, at * size), align, metadata, lanes)
                    self._did(group, done)
            return
        register = self.plan.premises.session.target.vector_bits // (8 * size)
        chunks, end = list[Value](), factor * (vf - 1) + max(fields) + 1
        wanted = factor & -factor if self.plan.folds else recipe.run  # wider loads would straddle more recent stores
        count = max(vf, min(vf * wanted, register, 1 << end.bit_length() - 1))
        for at in range(0, factor * vf, count):
            if not any(done := elements(at, count)):
                chunks.append(poison(types.vector(type, count)))
            elif mask is not None:
                address = build.offset(start, at * size)
                chunks.append(load_lanes(build, type, count, address, align, metadata, chunk_mask(at, count)))
                self._did(group, done)
            else:
                back = max(0, at + count - end)  # nothing past the last element may be read
                loaded = build.load(types.vector(type, count), build.offset(start, (at - back) * size), align, metadata)
                self._did(group, [*[None] * back, *done[: count - back]])
                chunks.append(build.shuffle(loaded, None, [*range(back, count), *[-1] * back]))
        self.records.split(Loaded(chunks, group.factor, recipe.run), fields, group.repeats)

    def permuted(self, group: InterleaveGroup, mask: Value | None) -> None:
        """Each lane's place is a constant."""
        (access,), stream, dependences, build = group.members, group.stream, self.plan.dependences, self.build
        places, align, metadata = dependences.places[stream], self._align(group), self._metadata(group, group.members)
        indices = [(each - min(places)) // self._size(group) for each in places]
        readers = [[lane for lane, each in enumerate(indices) if each == at] for at in range(max(indices) + 1)]
        if stream in dependences.periodic:
            start = build.offset(self.values.lane(access.pointer, 0), min(places))
        else:
            fixed = stream.address - moving_part(stream, dependences.iterations)
            start = self.outside.pointer(fixed + (stream.offsets[access] + min(places)))
        if mask or (access.op == "store" and not all(readers)):
            mask = mask or splat(self.values.wide(I1), const_int(I1, 1))
            mask = build.shuffle(mask, zero(mask.type), [each[0] if each else self.vf for each in readers])
        if access.op == "store":
            ordered = build.shuffle(
                self.values.vector(self._stored(access)), None, [(each or [-1])[0] for each in readers]
            )
            store_lanes(build, ordered, len(readers), start, align, metadata, mask)
        else:
            loaded = load_lanes(build, access.type, len(readers), start, align, metadata, mask)
            self.values.made[access] = build.shuffle(loaded, None, indices)
        self._did(group, [Element(access, each) if each else None for each in readers])

    def looked_up(self, group: InterleaveGroup) -> None:
        (load,), build, vf = group.members, self.build, self.vf
        found = self.plan.lookup(load)
        assert found
        lookup, index, table = found
        indices, parts = self.values.vector(index, load.type), list[Value]()
        for start in range(0, vf, lookup.lanes):
            lanes = [min(lane, vf) for lane in range(start, start + lookup.lanes)]
            parts.append(call := lookup.emit(build, table, build.shuffle(indices, zero(indices.type), lanes)))
            self.values.witness.lookups[call] = [Element(load, [lane]) for lane in lanes if lane < vf]
        self.values.made[load] = build.shuffle(concatenate(build, parts), None, range(vf))

    def packed(self, group: InterleaveGroup, mask: Value) -> None:
        (store,), build, session = group.members, self.build, self.plan.premises.session
        pointer, stored = self._pointer(group, group.stream.low), self.values.vector(store.operands[0])
        element = types.integer(store.access_type.bits)
        count = build.splat(build.resize(count_lanes(build, mask), element, False), self.vf)
        first = build.compare("ult", const_vector([const_int(element, lane) for lane in range(self.vf)]), count)
        lanes = packed(build, stored, mask, session.target.features, session.module)
        new = store_lanes(build, lanes, self.vf, pointer, self._align(group), common_metadata([store]), first)
        self.values.witness.packed[new] = store

    def joined_rows(self, recipe: Access) -> None:
        """The lanes' rows lie side by side in a vector, as if they did in memory."""
        build, group, members = self.build, recipe.group, recipe.group.members
        places, align, metadata = self.addresses(group), self._align(group), self._metadata(group, members)
        count, type = len(members), members[0].access_type
        if recipe.fold:
            chunks = self.records.joined([*map(self._stored, members)], type, recipe)
            rows = [span(build, chunks, lane * count, count) for lane in range(self.vf)]
            moves = [build.store(row, place, align, metadata) for row, place in zip(rows, places)]
        else:
            moves = [build.load(types.vector(type, count), place, align, metadata) for place in places]
            self.records.split(Loaded([concatenate(build, moves)], count, 1), self._fields(group), group.repeats)
        for lane, move in enumerate(moves):
            self._did(group, [Element(each, [lane]) for each in members], move)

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
            move(run, places, self._align(group), self._metadata(group, run) if mask is None else {})
            for lane, it in enumerate(it for it in self.build.made[known:] if it.align):
                self._did(group, [Element(each, [lane]) for each in run], it)

    def meets(self, group: InterleaveGroup, written: Walk) -> Value:
        """For each lane, whether its loads touch the range that the lanes of `written` store in."""
        build, offsets, last = self.build, group.stream.offsets, group.members[-1]
        moved = self.plan.dependences.places[written][-1]
        size = offsets[last] + self._size(group) - offsets[group.members[0]]
        low, high = written.low + min(moved, 0) - size + 1, written.high + max(moved, 0)
        start = build.splat(build.cast("ptrtoint", self._in_stream(written, low, False), I64), self.vf)
        beyond = build.operation("sub", build.cast("ptrtoint", self.pointers(group), start.type), start)
        return build.compare("ult", beyond, splat(start.type, const_int(I64, high - low)))

    def stepped_address(self, access: Instruction, lane: int) -> Value | None:
        """That of one lane, if its stream has a constant stride."""
        stream = next(each for each in self.plan.premises.streams if access in each.offsets)
        step = self.plan.dependences.iterations.constant_step(stream)
        return None if step is None else self._in_stream(stream, stream.offsets[access] + lane * step, False)

    def addresses(self, group: InterleaveGroup) -> list[Value]:
        stream = group.stream
        if stream.stride is None:
            lead = min(group.members, key=self.values.body.position.__getitem__)
            offset = stream.offsets[group.members[0]] - stream.offsets[lead]
            return [self.build.offset(self.values.lane(lead.pointer, lane), offset) for lane in range(self.vf)]
        evaluate = (
            self.outside if self.outside.evolution.is_fixed_in(stream.stride, self.plan.body.loop) else self.evaluator()
        )
        addresses = [self._pointer(group, stream.offsets[group.members[0]])]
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
        fields = [self.values.vector(self._stored(each)) for each in run]
        chunks = interleave(build, fields + [poison(fields[0].type)] * (padded - count))
        for lane, place in enumerate(places):
            chunk, at = divmod(lane * padded, self.vf)
            row = (
                build.shuffle(chunks[chunk], None, range(at, at + count))
                if count > 1
                else build.extract(chunks[0], lane)
            )
            build.store(row, place, align, metadata)
