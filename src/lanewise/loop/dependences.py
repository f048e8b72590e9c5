"""Which accesses may run for all lanes at once, in which groups, and under which guards.

What cannot, and all that follows from it, is *serial*: it runs lane after lane at the end of each group of iterations.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations, product

from lanewise.analysis.aliasing import Aliasing, Place
from lanewise.analysis.arrays import ARRAYS
from lanewise.analysis.bounds import Bounds, Conditions, apart, bounds_before, simplified
from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.induction import Induction, Within
from lanewise.analysis.loops import Loop
from lanewise.analysis.polynomials import Polynomial
from lanewise.ir.function import Instruction
from lanewise.loop.body import Body, Obstacle
from lanewise.loop.recurrences import Recurrences
from lanewise.transform.versioning.checks import Guard

_MAX_FACTOR, _MAX_STREAMS, _MAX_GUARDS = 16, 48, 24


@dataclass(eq=False)
class Walk:
    """Accesses whose addresses differ by constants."""

    address: Polynomial
    stride: Polynomial | None  # from one lane to the next; None if each lane has an address of its own
    offsets: dict[Instruction, int] = field(default_factory=dict)
    low: int = 0
    high: int = 0  # the end of the last access

    @property
    def reads(self) -> bool:
        return any(each.op == "load" for each in self.offsets)

    @property
    def writes(self) -> bool:
        return any(each.op == "store" for each in self.offsets)


@dataclass(eq=False)
class InterleaveGroup:
    """Loads, or stores, of neighbouring elements that are done together."""

    stream: Walk
    members: list[Instruction]  # by offset
    factor: int  # the elements from one lane to the next, where whole vectors are moved; else 0
    position: int = 0  # in the body; or before it, or after it


class Dependences:
    def __init__(self, body: Body, induction: Induction, aliasing: Aliasing, recurrences: Recurrences, width: int):
        self.body, self.induction, self.aliasing, self.width = body, induction, aliasing, width
        self.counter = induction.index(body.loop)
        self.streams = self._streams()
        self.serial: set[Instruction] = set()
        self.groups: list[InterleaveGroup] = []
        self.guards: list[Guard] = []
        self.entangled: set[Walk] = set()  # serial streams that may meet another
        self.early = recurrences.early
        self._make_serial(recurrences.ordered)
        for stream in self.streams:
            if stream.writes and not self._lanes_apart(stream):
                self._make_serial(list(stream.offsets))
        pairs = [pair for pair in combinations(self.streams, 2) if self._may_meet(*pair, by_type=False)]
        while conflict := self._find_conflict(pairs):
            self._make_serial(conflict)
        self._pairs = pairs
        if len(self.guards) > _MAX_GUARDS:
            raise Obstacle("overlap", "too many of its arrays may overlap")

    def size(self, access: Instruction) -> int:
        return self.induction.layout.store_size(access.access_type)

    def footprint(self, stream: Walk, whole: bool) -> Bounds | None:
        """The first byte, and the end of the last: in the whole loop, or in one iteration."""
        found = bounds_before(self.induction, stream.address, self.body.loop, whole)
        return found and Bounds(found.low + stream.low, found.high + stream.high, found.conditions)

    def guards_for_repeats(self) -> list[Guard] | None:
        """Under which no iteration reads what it writes, so that doing it again changes nothing."""
        if self.serial or any(each.writes and each.reads for each in self.streams):
            return None
        pairs = [(a, b) for a, b in self._pairs if a.reads or b.reads]
        ways = [tuple(self._ways_apart(*pair, in_place=False)) for pair in pairs]
        return [Guard(each, "") for each in ways if () not in each] if all(ways) else None

    def _streams(self) -> list[Walk]:
        streams: dict[Polynomial, Walk] = {}
        for access in self.body.instructions:
            if access.op in ("load", "store"):
                address = self.induction.of(access.pointer)
                if address.symbolic not in streams:
                    streams[address.symbolic] = Walk(address.symbolic, self._stride(address))
                streams[address.symbolic].offsets[access] = address.offset
        if len(streams) > _MAX_STREAMS:
            raise Obstacle("budget", "it accesses too many places")
        for stream in streams.values():
            stream.low = min(stream.offsets.values())
            stream.high = max(offset + self.size(access) for access, offset in stream.offsets.items())
        return list(streams.values())

    def _stride(self, address: Polynomial) -> Polynomial | None:
        stride = address.coefficient(self.counter)
        scattered = any(atom in self.body.varying for atom in self.induction.atoms_of(address))
        return None if scattered or self.counter in stride.unknowns else stride

    def _make_serial(self, seeds: list[Instruction]) -> None:
        pending, body = [(seed, seed) for seed in seeds], self.body
        while pending:
            each, seed = pending.pop()
            if each in self.serial or not body.loop.defines(each):
                continue
            if not body.is_top_level(each) or not (each.op in ("phi", "load", "store") or is_speculatable(each)):
                if seed.op == "phi":
                    raise Obstacle("dependence", "each iteration needs a result of the one before", each)
                raise Obstacle("overlap", "one iteration may access what another writes", seeds[0], seeds[-1])
            self.serial.add(each)
            pending += [(user, seed) for user in each.users]

    def _lanes_apart(self, stream: Walk) -> bool:
        """Whether no two lanes of a stream share a byte. May add a guard."""
        ways = self._own_ways(stream)
        if ways and () not in ways:
            self.guards.append(Guard(tuple(ways), "the rows of different iterations do not overlap"))
        return bool(ways)

    def _own_ways(self, stream: Walk) -> list[Conditions]:
        if not stream.stride:
            return []
        step, span = stream.stride.magnitude(), stream.high - stream.low
        counts = [each for each in self.induction.atoms_of(stream.address) if isinstance(each, Loop)]
        inner = [each for each in counts if each is not self.body.loop and each.header in self.body.loop.blocks]
        ways: list[Conditions] = []
        if (
            step.constant
            and not inner
            and self.induction.is_fixed_in(stream.address.without(self.counter), self.body.loop)
        ):
            return [()] if span <= step.constant or self._offsets_miss(stream, step.constant) else []
        if row := self.footprint(stream, whole=False):
            if row.low.coefficient(self.counter) == row.high.coefficient(self.counter) == stream.stride:
                ways.append((*row.conditions, Within(step, 1 << 40), Within(step - (row.high - row.low))))
            if len(inner) == 1 and step.constant and span <= step.constant:  # the lanes are columns
                down = stream.address.coefficient(self.induction.index(inner[0])).magnitude()
                ways.append((*row.conditions, Within(down - step * self.width)))
        return [kept for each in ways if (kept := simplified(each)) is not None]

    def _offsets_miss(self, stream: Walk, step: int) -> bool:
        spans = {(offset, offset + self.size(each), each.op == "store") for each, offset in stream.offsets.items()}
        return not any(
            (a[2] or b[2]) and a[0] < b[1] + lane * step and b[0] + lane * step < a[1]
            for a, b in product(spans, spans)
            for lane in range(1, self.width)
        )

    def _may_meet(self, one: Walk, other: Walk, by_type: bool) -> bool:
        """Distances that hold within one iteration say nothing here, so only objects, scopes and perhaps types count.

        Types tell only that a load does not read what a store wrote. A store may still reuse bytes of another type.
        """
        if not one.writes and not other.writes:
            return False
        places = [{self._place(access, by_type) for access in stream.offsets} for stream in (one, other)]
        return not all(self.aliasing.places_apart(a, b) for a, b in product(*places))

    def _place(self, access: Instruction, by_type: bool) -> Place:
        """A guard holds for one run of a block. A scope may come from LLVM's guard of one run of an inner loop."""
        place = self.aliasing.place(access)._replace(guard="")
        place = place if by_type else place._replace(tbaa="")
        trusted = self.body.is_top_level(access) or ARRAYS in access.parent.function.attributes
        return place if trusted else place._replace(scopes="", noalias="")

    def _find_conflict(self, pairs: list[tuple[Walk, Walk]]) -> list[Instruction]:
        """LoopPlan groups and guards. Returns accesses that have to become serial first, if there are any."""
        self.groups = [group for stream in self.streams for group in self._grouped(stream)]
        moved = {each: group.position for group in self.groups for each in group.members}
        moved |= {each: 2 * len(self.body.instructions) + self.body.position[each] for each in self.serial}

        def swapped(one: Walk, other: Walk) -> list[tuple[Instruction, Instruction]]:
            position = self.body.position
            return [
                (a, b)
                for a, b in product(one.offsets, other.offsets)
                if "store" in (a.op, b.op) and (position[a] < position[b]) != (moved[a] < moved[b])
            ]

        def only_loads_overtake(one: Walk, other: Walk) -> bool:
            loads, stores = (other, one) if one.writes else (one, other)
            last = max(loads.offsets, key=moved.__getitem__)
            first = min((each for each in stores.offsets if each.op == "store"), key=moved.__getitem__)
            take_turns = last in self.serial or any(
                inner.defines(last) and inner.defines(first) for inner in self.body.loop.children
            )
            return not loads.writes and moved[last] < moved[first] and not take_turns

        for stream in (each for each in self.streams if each.writes):
            if any(
                -self.size(b) < stream.offsets[b] - stream.offsets[a] < self.size(a) for a, b in swapped(stream, stream)
            ):
                return list(stream.offsets)
        guards = []
        for one, other in pairs:
            accesses = [*one.offsets, *other.offsets]
            if only_loads_overtake(one, other) and not self._may_meet(one, other, by_type=True):
                continue
            if self.serial.issuperset(accesses):
                self.entangled |= {one, other}
            elif not (ways := self._ways_apart(one, other, in_place=not swapped(one, other))):
                return accesses
            elif () not in ways:
                guards.append(Guard(tuple(ways), "the arrays do not overlap"))
        self.guards += guards
        return []

    def _ways_apart(self, one: Walk, other: Walk, in_place: bool) -> list[Conditions]:
        """With `in_place`, the streams may meet within an iteration."""
        ways: list[Conditions] = []
        a, b = self.footprint(one, whole=False), self.footprint(other, whole=False)
        if a and b and one.stride and {each.coefficient(self.counter) for each in (*a[:2], *b[:2])} == {one.stride}:
            step = one.stride.magnitude()
            given = (*a.conditions, *b.conditions, Within(step, 1 << 40))
            for first, second in (a, b), (b, a):
                ways.append((*given, Within(second.low - first.high - step * (self.width - 1))))
            if in_place:
                ways.append((*given, Within(step - (a.high - b.low)), Within(step - (b.high - a.low))))
        elif (a := self.footprint(one, whole=True)) and (b := self.footprint(other, whole=True)):
            ways += apart(a, b)
        return [kept for each in ways if (kept := simplified(each)) is not None]

    def _grouped(self, stream: Walk) -> list[InterleaveGroup]:
        body, groups = self.body, []
        alike: dict[object, list[Instruction]] = {}
        seen: Counter[object] = Counter()  # a second access to a place joins the other second ones
        for each, offset in stream.offsets.items():
            if each not in self.serial:
                kind = each.op, each.access_type, body.leader[each.parent]
                seen[kind, offset] += 1
                alike.setdefault((kind, seen[kind, offset]), []).append(each)
        for accesses in alike.values():
            accesses.sort(key=stream.offsets.__getitem__)
            groups += self._split(stream, accesses)
        for group in groups:
            first, positions = group.members[0], [body.position[each] for each in group.members]
            group.position = min(positions) if first.op == "load" else max(positions)
            if not self.early.keys().isdisjoint(group.members):
                group.position -= len(body.instructions)
            if first.op == "store" and group.position <= body.last_exit:
                if not body.is_top_level(first):
                    raise Obstacle("unsupported", "an inner loop stores before the iteration is known to finish", first)
                group.position += len(body.instructions)
        return groups

    def _split(self, stream: Walk, accesses: list[Instruction]) -> list[InterleaveGroup]:
        size = self.size(accesses[0])
        stride = stream.stride.constant if stream.stride is not None else None
        if stride == 0:
            return [InterleaveGroup(stream, [each], 0) for each in accesses]
        factor = stride // size if stride and stride % size == 0 and abs(stride) <= _MAX_FACTOR * size else 0
        if abs(factor) > 4 * len(accesses):
            factor = 0
        runs: list[list[Instruction]] = []
        for each in accesses:
            if runs:
                reach, gap = (stream.offsets[each] - stream.offsets[runs[-1][end]] for end in (0, -1))
                if (
                    (gap and gap % size == 0 and reach < abs(factor) * size)
                    if factor
                    else (gap == size and len(runs[-1]) < self.width)
                ):
                    runs[-1].append(each)
                    continue
            runs.append([each])
        return [InterleaveGroup(stream, run, factor) for run in runs]
