"""Finds the possible overlaps that keep a block's stores apart, and the run-time checks that rule them out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations
from operator import or_
from typing import NamedTuple

from lanewise.analysis.dependences.distances import apart_in_one_run
from lanewise.analysis.dependences.order import Dependences
from lanewise.analysis.evolution.addresses import Stream
from lanewise.analysis.evolution.checks import Check, inputs_of
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.loops import LoopForest
from lanewise.ir.function import Instruction
from lanewise.ir.groups import loads_after_stores
from lanewise.ir.types import PTR
from lanewise.vector.store_runs import Run

_MAX_STREAMS = 16


class VersionedRegion(NamedTuple):
    """Instructions that all run if one does, and the groups of their accesses that are to be kept apart."""

    instructions: list[Instruction]
    runs: list[list[Instruction]]
    groups: list[list[Instruction]]
    pairs: list[tuple[int, int]]
    one_way: list[tuple[int, int]]  # where the second group only loads, and may read what the first stores later
    checks: list[Check]
    early: list[Instruction]  # those of `instructions` that the checks need
    evolution: Evolution  # which names the unknowns of the checks


def blocked_regions(dependences: Dependences, runs: list[Run], forest: LoopForest) -> Iterator[VersionedRegion]:
    """For each region, first what lets loads pass all stores, then only what lets adjacent stores join."""
    segments: dict[int, list[Instruction]] = {}
    for access, segment in dependences.segments.items():
        segments.setdefault(id(segment), []).append(access)
    for accesses in segments.values():
        within = set(accesses)
        own = [run for run in runs if within.issuperset(run)]
        found = [_region(dependences, forest, accesses, own, eager) for eager in (True, False) if own]
        yield from {len(each.pairs + each.one_way): each for each in found if each}.values()


def _region(
    dependences: Dependences,
    forest: LoopForest,
    accesses: list[Instruction],
    runs: list[list[Instruction]],
    eager: bool,
) -> VersionedRegion | None:
    aliasing = dependences.aliasing
    streams: dict[Stream, list[Instruction]] = {}
    for access in accesses:
        streams.setdefault(aliasing.address(access).stream, []).append(access)
    if not 1 < len(streams) <= _MAX_STREAMS or any(access.pointer.type is not PTR for access in accesses):
        return None
    instructions = _extent(dependences, accesses)
    inside, in_runs = dependences.mask(instructions), {store for run in runs for store in run}
    groups, pairs, one_way, needed = list(streams.values()), [], [], 0
    sides: list[tuple[Sequence[Instruction], Sequence[Instruction]]] = []
    loop = forest.innermost.get(accesses[0].parent)
    evolution = Evolution(forest, [loop] if loop else [], aliasing.layout)
    for one, other in combinations(range(len(groups)), 2):
        first, second = groups[one], groups[other]
        if _blocks(dependences, first, second, in_runs, eager) or _blocks(dependences, second, first, in_runs, eager):
            (check,) = apart_in_one_run([(first, second)], aliasing, evolution, loop)
            early = _computation(dependences, inputs_of(check, evolution)) & inside
            if not any(
                it.op == "store" or dependences.after[dependences.index[it]] & inside
                for it in dependences.members(early)
            ):
                needed |= early
                writing = [at for at in (one, other) if any(it.op == "store" for it in groups[at])]
                if writing[1:]:
                    pairs.append((one, other))
                    sides.append((first, second))
                else:
                    one_way.append(pair := (one, other) if writing == [one] else (other, one))
                    sides += loads_after_stores(groups[pair[0]], groups[pair[1]])
    checks, first_of_all = apart_in_one_run(sides, aliasing, evolution, loop), list(dependences.members(needed))
    return (
        VersionedRegion(instructions, runs, groups, pairs, one_way, checks, first_of_all, evolution) if sides else None
    )


def _computation(dependences: Dependences, values: Iterable[object]) -> int:
    """Those of the values that are made in the block, and all that they follow."""
    own = [each for each in values if isinstance(each, Instruction) and each in dependences.index]
    return reduce(or_, (dependences.ancestors[dependences.index[each]] for each in own), dependences.mask(own))


def _extent(dependences: Dependences, accesses: list[Instruction]) -> list[Instruction]:
    """The accesses, and the instructions without effects on either side of them."""
    instructions = dependences.instructions
    start, end = dependences.index[accesses[0]], dependences.index[accesses[-1]] + 1
    while start and dependences.is_free(instructions[start - 1]):
        start -= 1
    while end < len(instructions) and dependences.is_free(instructions[end]):
        end += 1
    return instructions[start:end]


def _blocks(
    dependences: Dependences,
    writer: list[Instruction],
    other: list[Instruction],
    in_runs: set[Instruction],
    eager: bool,
) -> bool:
    """Whether an access of `other` has to wait for a store of `writer` that could be part of a vector."""
    stores = [access for access in writer if access in in_runs]
    if not stores:
        stores = [access for access in writer if access.op == "store"] if in_runs.intersection(other) else []
    mask = dependences.mask(stores)
    waiting = [access for access in other if dependences.after[dependences.index[access]] & mask]
    return any(access.order < stores[-1].order or (eager and access.op == "load") for access in waiting)
