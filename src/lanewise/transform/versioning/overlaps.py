"""Finds the possible overlaps that keep a block's stores apart, and the run-time tests that rule them out."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from lanewise.analysis.addresses import Addresses, Stream, Sum, add_sums
from lanewise.analysis.dependences import Dependences
from lanewise.analysis.loops import Loop
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.types import I64, PTR
from lanewise.ir.values import Value, const_int
from lanewise.transform.versioning.checks import join
from lanewise.vector.store_runs import store_runs

_MAX_STREAMS = 16


class Test(NamedTuple):
    """Passes unless `sum(scale * term)` lies in low..high. A pointer among the terms counts as its address."""

    terms: tuple[tuple[tuple[Value, str], int], ...]
    low: int
    high: int

    @property
    def weight(self) -> int:
        return 1 + len(self.terms) + sum(abs(scale) != 1 for _, scale in self.terms)


class Stretch(NamedTuple):
    """Instructions that all run if one does, and the groups of their accesses that are to be kept apart."""

    instructions: list[Instruction]
    runs: list[list[Instruction]]
    groups: list[list[Instruction]]
    pairs: list[tuple[int, int]]
    tests: list[Test]
    early: list[Instruction]  # those of `instructions` that the tests need


def blocked_stretches(dependences: Dependences, loop: Loop | None) -> Iterator[Stretch]:
    """For each stretch, first what lets loads pass all stores, then only what lets adjacent stores join."""
    runs = store_runs(dependences.instructions, dependences.aliasing)
    if not runs:
        return
    segments: dict[int, list[Instruction]] = {}
    for access, segment in dependences.segments.items():
        segments.setdefault(id(segment), []).append(access)
    for accesses in segments.values():
        within = set(accesses)
        own = [run for run in runs if within.issuperset(run)]
        found = [_stretch(dependences, loop, accesses, own, eager) for eager in (True, False) if own]
        yield from {len(each.pairs): each for each in found if each}.values()


def _stretch(
    dependences: Dependences, loop: Loop | None, accesses: list[Instruction], runs: list[list[Instruction]], eager: bool
) -> Stretch | None:
    aliasing = dependences.aliasing
    streams: dict[Stream, list[Instruction]] = {}
    for access in accesses:
        streams.setdefault(aliasing.address(access).stream, []).append(access)
    if not 1 < len(streams) <= _MAX_STREAMS or any(access.pointer.type is not PTR for access in accesses):
        return None
    instructions = _extent(dependences, accesses)
    inside, in_runs = dependences.mask(instructions), {store for run in runs for store in run}
    groups, pairs, tests, needed = list(streams.values()), [], [], 0
    for one, other in combinations(range(len(groups)), 2):
        first, second = groups[one], groups[other]
        if _blocks(dependences, first, second, in_runs, eager) or _blocks(dependences, second, first, in_runs, eager):
            test = _test(dependences, loop, first, second)
            own = [
                value for (value, _), _ in test.terms if isinstance(value, Instruction) and value in dependences.index
            ]
            mask = dependences.mask(own)
            for value in own:
                mask |= dependences.ancestors[dependences.index[value]]
            is_pure = not any(
                dependences.after[dependences.index[it]] & inside for it in dependences.members(mask & inside)
            )
            if test.terms and is_pure and not any(it.op == "store" for it in dependences.members(mask & inside)):
                pairs.append((one, other))
                tests.append(test)
                needed |= mask & inside
    early = list(dependences.members(needed))
    return Stretch(instructions, runs, groups, pairs, _merged(tests), early) if pairs else None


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


def _test(dependences: Dependences, loop: Loop | None, first: list[Instruction], second: list[Instruction]) -> Test:
    aliasing = dependences.aliasing
    spans = []
    for group in first, second:
        ends = [(aliasing.address(it).offset, aliasing.layout.store_size(it.access_type)) for it in group]
        spans.append((min(offset for offset, _ in ends), max(offset + size for offset, size in ends)))
    terms, offset = add_sums(
        _symbolic(aliasing.addresses, second[0].pointer), _symbolic(aliasing.addresses, first[0].pointer), -1
    )
    if loop and loop.is_simple:
        terms, offset = _at_entry(aliasing.addresses, loop, (terms, offset))
    low, high = spans[0][0] - spans[1][1] + 1 - offset, spans[0][1] - spans[1][0] - 1 - offset
    if not terms and not low <= 0 <= high:
        return Test((), 0, 0)
    return Test(tuple(terms.items()), low, high)


def _symbolic(addresses: Addresses, pointer: Value) -> Sum:
    """The address without its constant offset."""
    address = addresses.of(pointer)
    return add_sums(({(address.base, ""): 1}, 0), (address.terms, 0), 1)


def _linear(addresses: Addresses, value: Value) -> Sum:
    if value.type is not PTR:
        return addresses.sum(value)
    return _symbolic(addresses, value)[0], addresses.of(value).offset


def _at_entry(addresses: Addresses, loop: Loop, distance: Sum) -> Sum:
    """A distance between pointers that step together is what it was before the loop."""
    start = distance
    step: Sum = {}, 0
    for (value, extension), scale in distance[0].items():
        if loop.defines(value):
            assert isinstance(value, Instruction)
            if value.op != "phi" or value.block is not loop.header or extension:
                return distance
            itself: Sum = {(value, ""): 1}, 0
            start = add_sums(start, add_sums(_linear(addresses, loop.start(value)), itself, -1), scale)
            step = add_sums(step, add_sums(_linear(addresses, value.incoming(loop.latch)), itself, -1), scale)
    return start if step == ({}, 0) else distance


def _merged(tests: list[Test]) -> list[Test]:
    """One test for each distance, and none that a test of a fraction of that distance covers."""
    found: list[Test] = []
    for test in sorted(tests, key=lambda each: sum(abs(scale) for _, scale in each.terms)):
        for index, other in enumerate(found):
            if dict(other.terms) == {term: -scale for term, scale in test.terms}:
                test = Test(other.terms, -test.high, -test.low)
            if dict(other.terms) == dict(test.terms):
                found[index] = Test(other.terms, min(test.low, other.low), max(test.high, other.high))
                break
        else:
            found.append(test)
    return found


def passes(builder: Builder, tests: list[Test]) -> Value:
    """Emit the tests. Their operands are frozen, so that the branch on the result is always defined."""
    integers: dict[tuple[Value, str], Value] = {}
    results = []
    for test in tests:
        total: Value = const_int(I64, -test.low)
        for (value, extension), scale in test.terms:
            if (value, extension) not in integers:
                frozen = builder.operation("freeze", value)
                integers[value, extension] = builder.cast(extension or "ptrtoint", frozen, I64)
            term = integers[value, extension]
            term = term if abs(scale) == 1 else builder.operation("mul", term, const_int(I64, abs(scale)))
            total = builder.operation("add" if scale > 0 else "sub", total, term)
        results.append(builder.compare("ugt", total, const_int(I64, test.high - test.low)))
    return join(builder, "and", results)
