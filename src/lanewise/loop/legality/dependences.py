"""Which accesses may run for all lanes at once, in which groups, and under which guards.

What cannot, and all that follows from it, is *replicated*: it runs lane after lane at the end of a vector iteration.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from itertools import combinations, product

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.dependences.distances import NO_OVERLAP, Iterations, Walk, size_of
from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.evolution.checks import Check
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.ir.function import Instruction
from lanewise.loop.legality.body import Body, Obstacle
from lanewise.loop.legality.recurrences import Recurrences

_MAX_FACTOR, _MAX_STREAMS, _MAX_CHECKS = 16, 48, 24


@dataclass(eq=False)
class InterleaveGroup:
    """Loads, or stores, of neighbouring elements that are done together."""

    stream: Walk
    members: list[Instruction]  # by offset
    factor: int  # the elements from one lane to the next, where whole vectors are moved; else 0
    position: int = 0  # in the body; or before it, or after it


class AccessPlan:
    def __init__(self, body: Body, evolution: Evolution, aliasing: Aliasing, recurrences: Recurrences, vf: int):
        self.body, self.vf = body, vf
        self.iterations = Iterations(body.loop, vf, evolution, aliasing)
        self.streams = self.iterations.walks(
            (it for it in body.instructions if it.op in ("load", "store")), body.varying
        )
        if len(self.streams) > _MAX_STREAMS:
            raise Obstacle("budget", "it accesses too many places")
        self.replicated: set[Instruction] = set()
        self.groups: list[InterleaveGroup] = []
        self.checks: list[Check] = []
        self.entangled: set[Walk] = set()  # replicated streams that may meet another
        self.early = recurrences.early
        self._replicate(recurrences.ordered)
        for stream in self.streams:
            if stream.writes and not self._lanes_apart(stream):
                self._replicate(list(stream.offsets))
        pairs = [pair for pair in combinations(self.streams, 2) if self.iterations.may_meet(*pair, by_type=False)]
        while conflict := self._find_conflict(pairs):
            self._replicate(conflict)
        self._pairs = pairs
        if len(self.checks) > _MAX_CHECKS:
            raise Obstacle("overlap", "too many of its arrays may overlap")

    def checks_for_repeats(self) -> list[Check] | None:
        """Under which no iteration reads what it writes, so that doing it again changes nothing."""
        if self.replicated or any(each.writes and each.reads for each in self.streams):
            return None
        pairs = [(a, b) for a, b in self._pairs if a.reads or b.reads]
        ways = [tuple(self.iterations.ways_apart(*pair, in_place=False)) for pair in pairs]
        return [Check(each) for each in ways if () not in each] if all(ways) else None

    def _replicate(self, seeds: list[Instruction]) -> None:
        pending, body = [(seed, seed) for seed in seeds], self.body
        while pending:
            each, seed = pending.pop()
            if each in self.replicated or not body.loop.defines(each):
                continue
            if not body.is_top_level(each) or not (each.op in ("phi", "load", "store") or is_speculatable(each)):
                if seed.op == "phi":
                    raise Obstacle("dependence", "each iteration needs a result of the one before", each)
                raise Obstacle("overlap", "one iteration may access what another writes", seeds[0], seeds[-1])
            self.replicated.add(each)
            pending += [(user, seed) for user in each.users]

    def _lanes_apart(self, stream: Walk) -> bool:
        """Whether no two lanes of a stream share a byte. May add a guard."""
        ways = self.iterations.ways_apart_from_itself(stream)
        if ways and () not in ways:
            self.checks.append(Check(tuple(ways), "the rows of different iterations do not overlap"))
        return bool(ways)

    def _find_conflict(self, pairs: list[tuple[Walk, Walk]]) -> list[Instruction]:
        """Plan groups and guards. Returns accesses that have to become replicated first, if there are any."""
        self.groups = [group for stream in self.streams for group in self._grouped(stream)]
        moved = {each: group.position for group in self.groups for each in group.members}
        moved |= {each: 2 * len(self.body.instructions) + self.body.position[each] for each in self.replicated}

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
            take_turns = last in self.replicated or any(
                inner.defines(last) and inner.defines(first) for inner in self.body.loop.children
            )
            return not loads.writes and moved[last] < moved[first] and not take_turns

        for stream in (each for each in self.streams if each.writes):
            if any(
                -size_of(b) < stream.offsets[b] - stream.offsets[a] < size_of(a) for a, b in swapped(stream, stream)
            ):
                return list(stream.offsets)
        checks = []
        for one, other in pairs:
            accesses = [*one.offsets, *other.offsets]
            if only_loads_overtake(one, other) and not self.iterations.may_meet(one, other, by_type=True):
                continue
            if self.replicated.issuperset(accesses):
                self.entangled |= {one, other}
            elif not (ways := self.iterations.ways_apart(one, other, in_place=not swapped(one, other))):
                return accesses
            elif () not in ways:
                checks.append(Check(tuple(ways), NO_OVERLAP))
        self.checks += checks
        return []

    def _grouped(self, stream: Walk) -> list[InterleaveGroup]:
        body, groups = self.body, []
        alike: dict[object, list[Instruction]] = {}
        seen: Counter[object] = Counter()  # a second access to a place joins the other second ones
        for each, offset in stream.offsets.items():
            if each not in self.replicated:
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
        size = size_of(accesses[0])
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
                    else (gap == size and len(runs[-1]) < self.vf)
                ):
                    runs[-1].append(each)
                    continue
            runs.append([each])
        return [InterleaveGroup(stream, run, factor) for run in runs]
