"""Which accesses may run for all lanes at once, in which groups, and under which guards.

What cannot, and all that follows from it, is *replicated*: it runs lane after lane at the end of a vector iteration.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product

from lanewise.analysis.dependences.distances import NO_OVERLAP, Iterations, Swaps, Walk, size_of
from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.evolution.checks import Check
from lanewise.ir.function import Instruction
from lanewise.loop.legality import cursors
from lanewise.loop.legality.body import Body, Obstacle
from lanewise.loop.legality.calls import is_square_root
from lanewise.loop.legality.fixed_places import FixedPlace, fixed_places
from lanewise.loop.legality.hulls import merged
from lanewise.loop.legality.premises import Premises
from lanewise.loop.legality.recurrences import Recurrences, inputs
from lanewise.loop.legality.tables import periodic_places, tabled_places

Pair = tuple[Instruction, Instruction]
_MAX_FACTOR, _MAX_STREAMS, _MAX_CHECKS, _MAX_TESTS = 16, 48, 24, 8
_FEW_CHECKS = 4  # of whole ranges; more are merged
_LONGEST_ROW = 32  # elements
_PARTS_APART = "the part of the array that the lanes write is apart from the rest that they use"
_RECENT = 4  # groups, for which a store is still on its way to the cache


@dataclass(eq=False)
class InterleaveGroup:
    """Loads, or stores, of neighbouring elements that are done together."""

    stream: Walk
    members: list[Instruction]  # by offset
    factor: int  # the elements from one lane to the next, where whole vectors are moved; else 0
    needs_mask: bool = True  # else its loads can be read in all lanes
    others: Mapping[Instruction, Sequence[Instruction]] = field(
        default_factory=dict
    )  # by store: the same on other paths
    repeats: Mapping[Instruction, Sequence[Instruction]] = field(
        default_factory=dict
    )  # by load: later ones of its place
    position: int = 0  # in the body; or before it, or after it

    def also_does(self, member: Instruction) -> Sequence[Instruction]:
        return self.others.get(member) or self.repeats.get(member, ())


class AccessPlan:
    def __init__(self, premises: Premises, body: Body, recurrences: Recurrences, vf: int, joins_rows: bool):
        self.body, self.vf, self.streams, self.recurrences = body, vf, premises.streams, recurrences
        self.premises, self.joins_rows, self.longest_row = premises, joins_rows, _LONGEST_ROW if joins_rows else vf
        self.iterations = iterations = Iterations(body.loop, vf, premises.evolution, premises.aliasing, premises.ranges)
        if len(self.streams) > _MAX_STREAMS:
            raise Obstacle("budget", "it accesses too many places")
        self.replicated: set[Instruction] = set()
        self.conflicts: list[list[Instruction]] = []  # the phis and accesses that are the cause of that
        self.groups: list[InterleaveGroup] = []
        self.checks: list[Check] = []
        roots = [body.end_of(it.parent) for it in body.instructions if it.op == "call" and is_square_root(it)]
        nans = [len(body.instructions) for each in recurrences.selections if each.stops_at_nan]
        self.last_test = max([body.last_exit, *roots, *nans])  # after which a group is no longer given up
        self.tested: dict[Walk, list[Walk]] = {}  # loads whose addresses each group tests, with the stores to miss
        self.is_close = False  # fewer lanes might not meet
        self.early = dict(recurrences.early)  # also the accesses that have to go first, and what they need
        self.places: dict[Walk, Sequence[int]] = {}  # each lane's offset from the first's, where that is a constant
        self.periodic: set[Walk] = set()  # those whose places need each group to start at a multiple of its size
        for stream in self.streams:
            if (step := iterations.constant_step(stream)) is not None:
                self.places[stream] = [lane * step for lane in range(vf)]
            elif found := tabled_places(stream, iterations):
                self.places[stream] = found
            elif self._always_reads(stream) and (found := periodic_places(stream, iterations)):
                self.places[stream] = found
                self.periodic.add(stream)
        loads = ((it, each) for each in self.streams for it in each.offsets if it.op == "load" and not body.is_masked)
        self.safe = {
            it for it, stream in loads if not body.is_unconditional(it.parent) and premises.further.is_safe(it, stream)
        }
        self.packed = {stream: start for each in recurrences.cursors for stream, start in each.starts.items()}
        self._replicate(recurrences.ordered)
        for stream in self.streams:
            if (
                stream.writes
                and stream not in self.places
                and stream not in self.packed
                and not self._lanes_apart(stream)
            ):
                self._replicate(list(stream.offsets))
        for load in premises.small_loads:
            self._go_first(load)
        self._pairs = [pair for pair in combinations(self.streams, 2) if iterations.may_meet(*pair, by_type=False)]
        while conflict := self._find_conflict():
            if not self._go_first(conflict[0]):
                self.is_close |= any(
                    conflict[0] in each.offsets and any(places) for each, places in self.places.items()
                )
                self._replicate(conflict)
        self.early = {it: chain for it, chain in self.early.items() if it not in self.replicated}
        if not self.early.keys() >= premises.small_loads.keys():
            raise Obstacle("overlap", "one iteration may access what another writes")
        for stream, place in product(self.streams, premises.invariants):
            if iterations.may_meet(stream, place, by_type=True) and not self._keep_apart(
                stream, place, Swaps(), self.checks
            ):
                stores = (it for it in stream.offsets if it.op == "store")
                raise Obstacle("overlap", "a store may change what each iteration reads", *place.offsets, *stores)
        self.fixed = [place for stream in self.streams for place in self._fixed_places(stream)]
        self.checks = list(dict.fromkeys(self.checks))
        if len(self.checks) > _MAX_CHECKS:
            raise Obstacle(
                "overlap", "too many of its arrays may overlap", *(it for a in self.streams for it in a.offsets)
            )

    def checks_for_repeats(self) -> list[Check] | None:
        """Under which no iteration reads what it writes, so that doing it again changes nothing."""
        if self.replicated or self.tested or self.periodic or any(each.writes and each.reads for each in self.streams):
            return None
        checks: list[Check] = []
        pairs = [(a, b) for a, b in self._pairs if a.reads or b.reads]
        return checks if all(self._keep_apart(*pair, Swaps(), checks) for pair in pairs) else None

    def stalls(self) -> list[int]:
        """For each group of loads that straddles a recent vector store, from which no CPU forwards: by how many
        iterations it is behind."""
        found = []
        for loads, stores in product(self.groups, self.groups):
            first, stream = loads.members[0], loads.stream
            step = loads.factor * size_of(first)
            if stores.stream is stream and step and (first.op, stores.members[0].op) == ("load", "store"):
                behind = (stream.offsets[stores.members[0]] - stream.offsets[first]) / step
                found += [int(behind)] * (1 <= behind < _RECENT * self.vf and behind % self.vf != 0)
        return found

    def _always_reads(self, stream: Walk) -> bool:
        """Then the first lane's address is one that the scalar loop uses."""
        blocks = (it.parent for it in stream.offsets if self.body.is_top_level(it) and it.op == "load")
        return sum(map(self.body.is_unconditional, blocks)) == len(stream.offsets) and not self.body.side_exits

    def _fixed_places(self, stream: Walk) -> list[FixedPlace]:
        """Their accesses no longer take turns with the other replicated ones, so this may add checks."""
        is_fixed = self.iterations.constant_step(stream) == 0
        found, checks = list(fixed_places(stream, self.body, self.replicated) if is_fixed else ()), list[Check]()
        pairs = (pair for pair in self._pairs if found and stream in pair)
        ordered = (pair for pair in pairs if not any(self.replicated.isdisjoint(each.offsets) for each in pair))
        if not all(self._keep_apart(*pair, Swaps(), checks) for pair in ordered):
            return []
        self.checks += checks
        return found

    def _keep_apart(self, one: Walk, other: Walk, swaps: Swaps, checks: list[Check]) -> bool:
        """May add to `checks`."""
        if other in self.packed:
            one, other, swaps = other, one, Swaps(*swaps[::-1])
        if one in self.packed:
            is_read_first = not other.writes and not swaps.earlier and not swaps.same
            ways = cursors.ways_apart(one, other, self.packed, self.iterations, is_read_first)
        else:
            ways = self.iterations.ways_apart(one, other, swaps)
        if ways and () not in ways:
            is_one_array = self.premises.object_of(one) == self.premises.object_of(other)
            checks.append(Check(tuple(ways), _PARTS_APART if is_one_array else NO_OVERLAP))
        return bool(ways)

    def _go_first(self, access: Instruction) -> bool:
        """Move it to the start of the iteration, unless it is there or cannot be."""
        body, early = self.body, self.early
        if access in early or access in self.replicated or not self.premises.may_lead(access):
            return False
        if not body.is_top_level(access) or not body.is_unconditional(access.parent):
            return False
        needed = inputs(access.operands[0], self.recurrences, self.premises) if access.op == "store" else set()
        if needed is None or not self.replicated.isdisjoint(needed):
            return False
        missing = [it for it in (*needed, access) if it not in early and it.op != "phi"]
        early.update((it, None) for it in sorted(missing, key=body.position.__getitem__))
        return True

    def _replicate(self, seeds: list[Instruction]) -> None:
        pending, body = [(seed, seed) for seed in seeds], self.body
        self.conflicts += [seeds] * bool(seeds)
        while pending:
            each, seed = pending.pop()
            if each in self.replicated or not body.loop.defines(each):
                continue
            if not body.is_top_level(each) or not (each.op in ("phi", "load", "store") or is_speculatable(each)):
                if seed.op == "phi":
                    raise Obstacle("dependence", "each iteration needs a result of the one before", seed)
                raise Obstacle("overlap", "one iteration may access what another writes", *seeds)
            self.replicated.add(each)
            pending += [(user, seed) for user in each.users]

    def _lanes_apart(self, stream: Walk) -> bool:
        """Whether no two lanes of a stream share a byte. May add a guard."""
        ways = self.iterations.ways_apart_from_itself(stream)
        if ways and () not in ways:
            self.checks.append(Check(tuple(ways), "the rows of different iterations do not overlap"))
        return bool(ways)

    def _find_conflict(self) -> list[Instruction]:
        """Plan groups and guards. Returns accesses that cannot stay as they are; the first may only be too late."""
        work = [it for it in self.body.instructions if it.op not in ("phi", "br") and it not in self.replicated]
        later = {it for each in self.streams for last, rest in self._alternatives(each).items() for it in (last, *rest)}
        bound = {it.parent for it in work if it not in self.safe and it not in later and not is_speculatable(it)}
        self.free_blocks = {it.parent for it in self.safe if self.body.is_top_level(it)} - bound  # all lanes run these
        self.groups = [group for stream in self.streams for group in self._grouped(stream)]
        self._moved = {each: group.position for group in self.groups for each in group.members}
        self._moved |= {it: group.position for group in self.groups for each in group.others.values() for it in each}
        self._moved |= {it: group.position for group in self.groups for each in group.repeats.values() for it in each}
        self._moved |= {each: 3 * len(self.body.instructions) + self.body.position[each] for each in self.replicated}
        for stream in (each for each in self.streams if each.writes):
            if late := next(self._out_of_order(stream), None):
                return [late, *(each for each in stream.offsets if each is not late)]
        self.tested = {}
        needed: dict[tuple[Walk, Walk], list[Check]] = {}
        for one, other in self._pairs:
            swaps = self._swaps(one, other)
            if not any(swaps):
                continue
            if self._only_loads_overtake(one, other) and not self.iterations.may_meet(one, other, by_type=True):
                continue
            if not self._keep_apart(one, other, swaps, needed.setdefault((one, other), [])):
                if not (self._can_be_tested(one, other) or self._can_be_tested(other, one)):
                    return [*one.offsets, *other.offsets]
                gathered, written = (other, one) if one.writes else (one, other)
                self.tested.setdefault(gathered, []).append(written)
        by_range = [pair for pair, checks in needed.items() if checks and pair[0].stride != pair[1].stride]
        for check, pairs in merged(by_range, self.iterations) if len(by_range) > _FEW_CHECKS else ():
            needed.update((pair, [check]) for pair in pairs)
        self.checks += [check for checks in needed.values() for check in checks]
        return []

    def _can_be_tested(self, gathered: Walk, written: Walk) -> bool:
        """Whether each group can test that the addresses of some loads miss all that it is about to store."""
        stores = [it for it in written.offsets if it.op == "store"]
        accesses = [*gathered.offsets, *stores]
        if gathered.writes or gathered.stride is not None or not self.iterations.constant_step(written):
            return False
        is_plain = self.replicated.isdisjoint(accesses) and all(map(self.body.is_top_level, accesses))
        last = max(self._moved[it] for it in gathered.offsets)
        first = min(self._moved[it] for each in self.streams for it in each.offsets if it.op == "store")
        return is_plain and last < first and sum(map(len, self.tested.values())) < _MAX_TESTS

    def _pairs_of(self, one: Walk, other: Walk) -> Iterator[Pair]:
        """Those with a store, unless both run lane after lane."""
        for a, b in product(one.offsets, other.offsets):
            if "store" in (a.op, b.op) and not (a in self.replicated and b in self.replicated):
                yield a, b

    def _out_of_order(self, stream: Walk) -> Iterator[Instruction]:
        """Accesses that must come before another of their stream, in its lane or a later one, and do not."""
        position, offsets, places = self.body.position, stream.offsets, self.places.get(stream, [0])
        later = {b - a for a, b in combinations(places, 2)}
        for a, b in self._pairs_of(stream, stream):
            if self._moved[a] >= self._moved[b] or self._take_turns(a, b):
                is_swapped = position[a] < position[b] and self._moved[a] > self._moved[b]
                gap = offsets[b] - offsets[a]
                if any(
                    apart in later or (is_swapped and not apart)
                    for apart in range(1 - size_of(b) - gap, size_of(a) - gap)
                ):
                    yield a

    def _swaps(self, one: Walk, other: Walk) -> Swaps:
        earlier = same = later = False
        for a, b in self._pairs_of(one, other):
            is_first, take_turns = self._moved[a] < self._moved[b], self._take_turns(a, b)
            earlier, later = earlier or is_first or take_turns, later or not is_first or take_turns
            same = same or is_first != (self.body.position[a] < self.body.position[b])
        return Swaps(earlier, same, later)

    def _take_turns(self, a: Instruction, b: Instruction) -> bool:
        return any(inner.defines(a) and inner.defines(b) for inner in self.body.loop.children)

    def _only_loads_overtake(self, one: Walk, other: Walk) -> bool:
        loads, stores = (other, one) if one.writes else (one, other)
        last = max(loads.offsets, key=self._moved.__getitem__)
        first = min((each for each in stores.offsets if each.op == "store"), key=self._moved.__getitem__)
        take_turns = last in self.replicated or self._take_turns(last, first)
        return not loads.writes and self._moved[last] < self._moved[first] and not take_turns

    def _grouped(self, stream: Walk) -> list[InterleaveGroup]:
        body, groups = self.body, []
        alike: dict[object, list[Instruction]] = {}
        seen: Counter[object] = Counter()  # a second access to a place joins the other second ones
        others = self._alternatives(stream)
        repeats = self._repeats(stream)
        hidden = self.replicated.union(*others.values(), *repeats.values())
        for each, offset in stream.offsets.items():
            if each not in hidden:
                leader = body.loop.header if each.parent in self.free_blocks else body.leader[each.parent]
                leader = body.loop if each in others else leader
                kind = each.op, each.access_type, leader, each.op == "store" and each in self.early
                seen[kind, offset] += 1
                alike.setdefault((kind, seen[kind, offset]), []).append(each)
        for accesses in alike.values():
            accesses.sort(key=stream.offsets.__getitem__)
            groups += self._split(stream, accesses)
        for group in groups:
            first, positions = group.members[0], [body.position[each] for each in group.members]
            group.needs_mask = self.safe.isdisjoint(group.members) or not all(
                it in self.safe or body.is_unconditional(it.parent) for it in group.members
            )
            group.position = min(positions) if first.op == "load" else max(positions)
            group.repeats = {it: repeats[it] for it in group.members if it in repeats}
            if first in others:
                group.others, group.needs_mask = {it: others[it] for it in group.members}, False
                group.position += len(body.instructions)
            if not self.early.keys().isdisjoint(group.members):
                group.position -= len(body.instructions) * (2 if first.op == "load" else 1)
            if first.op == "store" and max(group.position, 0) <= self.last_test and not group.others:
                group.position = max(positions)
                if not body.is_top_level(first):
                    raise Obstacle("unsupported", "an inner loop stores before the iteration is known to finish", first)
                group.position += len(body.instructions)
        return groups

    def _repeats(self, stream: Walk) -> dict[Instruction, list[Instruction]]:
        """Loads that are made again after a store, by the first of them, where whole ranges are checked anyway."""
        rivals = (one if other is stream else other for one, other in self._pairs if stream in (one, other))
        is_regular = stream in self.places or (self.joins_rows and stream.stride is not None)
        if stream.writes or not is_regular or any(each.stride in (stream.stride, None) for each in rivals):
            return {}
        places: dict[object, list[Instruction]] = {}
        for it, offset in stream.offsets.items():
            if it not in self.replicated and it not in self.early and self.body.is_top_level(it):
                places.setdefault((offset, it.type, it.block, all(user.op == "zext" for user in it.users)), []).append(
                    it
                )
        return {each[0]: each[1:] for each in places.values() if each[1:]}

    def _alternatives(self, stream: Walk) -> dict[Instruction, list[Instruction]]:
        """Stores of one place of which each iteration makes just one, by the last of them. They become one store."""
        places: dict[object, list[Instruction]] = {}
        for it, offset in stream.offsets.items():
            if it.op == "store" and it not in self.replicated and stream in self.places and not self.body.is_masked:
                places.setdefault((offset, it.access_type), []).append(it)
        plain = (each for each in places.values() if each[1:] and all(map(self.body.is_top_level, each)))
        return {each[-1]: each[:-1] for each in plain if self.body.is_partition([it.parent for it in each])}

    def _split(self, stream: Walk, accesses: list[Instruction]) -> list[InterleaveGroup]:
        size = size_of(accesses[0])
        stride = stream.stride.constant if stream.stride is not None else None
        if stride == 0 or (stride is None and stream in self.places):
            return [InterleaveGroup(stream, [each], 0) for each in accesses]
        factor = stride // size if stride and stride % size == 0 and abs(stride) <= _MAX_FACTOR * size else 0
        if abs(factor) > (1 if self.joins_rows else 4) * len(accesses):
            factor = 0
        runs: list[list[Instruction]] = []
        for each in accesses:
            if runs:
                reach, gap = (stream.offsets[each] - stream.offsets[runs[-1][end]] for end in (0, -1))
                if (
                    (gap and gap % size == 0 and reach < abs(factor) * size)
                    if factor
                    else (gap == size and len(runs[-1]) < self.longest_row)
                ):
                    runs[-1].append(each)
                    continue
            runs.append([each])
        return [InterleaveGroup(stream, run, factor) for run in runs]
