"""How often a loop runs."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.evolution.checks import Conditions, Within
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.loops import Loop
from lanewise.ir.function import Instruction
from lanewise.ir.operations import inverse_predicate, swapped_predicate
from lanewise.ir.values import ConstInt, Value


class Trips(NamedTuple):
    """Under the conditions, a test lets its loop go on just ceil(distance / step) times."""

    distance: Polynomial
    step: int
    conditions: Conditions
    exact: bool = False  # the latch tests nothing else, so only another exit can cut the loop short


def trips_of(evolution: Evolution, loop: Loop) -> Trips | None:
    """A bound on how often the back edge is taken."""
    if loop in evolution.counts:
        return Trips(evolution.counts[loop] - 1, 1, ())
    if loop.header not in evolution.loops:
        return None
    forest, exits = evolution.forest, loop.exits
    for block, outside in reversed(exits):
        branch = block.terminator
        if branch.op == "br" and forest.innermost[block] is loop and forest.dominators.dominates(block, loop.latch):
            stays_if = branch.targets[1] is outside
            for test in conjuncts(branch.operands[0], stays_if):
                is_alone = test is branch.operands[0]
                if found := counted(evolution, test, stays_if, loop, is_alone and len(exits) == 1):
                    return found._replace(exact=block is loop.latch and is_alone)
    return None


def constant_count(evolution: Evolution, loop: Loop) -> int | None:
    """The most iterations that a loop runs, where that is a constant."""
    trips = trips_of(evolution, loop)
    if not trips or trips.distance.constant is None or trips.distance.constant < 0:
        return None
    return evolution.ceiling(trips.distance, trips.step).offset + 1


def counted(evolution: Evolution, test: Value, holds: bool, loop: Loop, is_only_exit: bool = False) -> Trips | None:
    """For how long a comparison of a counter with an invariant, or with another, has this outcome."""
    if not isinstance(test, Instruction) or test.op != "icmp" or not evolution.tracks(test.operands[0]):
        return None
    predicate = test.predicate if holds else inverse_predicate("icmp", test.predicate)
    for sides, relation in (test.operands, predicate), (test.operands[::-1], swapped_predicate(predicate)):
        own = "sext" if relation[0] == "s" else "zext"
        for extensions in (("sext", "sext"), (own, own), ("", own))[: 2 + (0 < sides[0].type.bits < 64)]:
            moving, end = map(evolution.of, sides, extensions)
            step, start = moving.coefficient(counter := evolution.index(loop)).constant, moving.without(counter)
            fall = -(end.coefficient(counter).constant or 0)
            if step and 0 < min(step, fall) <= max(step, fall) < 1 << 16 and extensions[0] and relation[1] == "l":
                return _until_they_meet(evolution, relation, start, end.without(counter), step, fall, loop)
            if not step or abs(step) >> 32 or not all(evolution.is_fixed_in(each, loop) for each in (start, end)):
                continue
            distance, wraps_at = end - start if step > 0 else start - end, 0 if extensions[0] else sides[0].type.bits
            if relation == "ne":
                return _until_equal(evolution, distance, abs(step), wraps_at, loop, is_only_exit)
            if relation[1] != ("l" if step > 0 else "g"):
                return None
            return Trips(distance + (relation[2] == "e"), abs(step), _no_wrap(relation, start, end, step, wraps_at))
    return None


def _until_they_meet(
    evolution: Evolution, relation: str, low: Polynomial, high: Polynomial, rise: int, fall: int, loop: Loop
) -> Trips | None:
    """Two counters walk towards each other."""
    if not evolution.is_fixed_in(low, loop) or not evolution.is_fixed_in(high, loop):
        return None
    is_strict, shift = relation[2] == "t", 1 << 61
    ends = (low + shift, high + shift) if relation[0] == "s" else (low - (fall - is_strict), high)
    return Trips(high - low + (not is_strict), rise + fall, tuple(map(Within, ends)))


def _until_equal(
    evolution: Evolution, distance: Polynomial, step: int, wraps_at: int, loop: Loop, is_only_exit: bool
) -> Trips:
    if wraps_at:
        conditions: Conditions = (Within(distance, 1 << wraps_at),)
    else:  # from past its end, a loop with no other exit would run 2**58 times or more, or until its count is poison
        conditions = () if is_only_exit and step.bit_count() == 1 else _not_past_end(evolution, distance, loop)
    if step.bit_count() > 1 or any(factor % step for _, factor in distance.terms):
        conditions += Within(distance), Within(distance - evolution.ceiling(distance, step) * step, 1)
    return Trips(distance, step, conditions)


def _no_wrap(relation: str, start: Polynomial, end: Polynomial, step: int, wraps_at: int) -> Conditions:
    """The counter stays in the range of its type until it has passed the end."""
    beyond = abs(step) - (relation[2] == "t")
    if wraps_at:
        size, least = 1 << wraps_at, -(1 << wraps_at - 1) * (relation[0] == "s")
        return Within(start - least, size), Within(end - (least + beyond * (step < 0)), size - beyond)
    if relation[0] == "s":
        return (Within(end + (1 << 61)),)
    return Within(start), Within(end - beyond * (step < 0))


def _not_past_end(evolution: Evolution, distance: Polynomial, loop: Loop) -> Conditions:
    """Conditions under which `distance` is not negative whenever `loop` starts.

    The test that leads to the loop serves best, since the distance may well be negative where that fails.
    """
    block, to = loop.entries[0], loop.header
    while block.terminator.op == "br" and len(block.successors) == 1 and len(block.branches) == 1:
        block, to = block.predecessors[0], block
    branch = block.terminator
    if branch.op == "br" and len(set(branch.targets)) == 2:
        enters_if = branch.targets[0] is to
        for test in conjuncts(branch.operands[0], enters_if):
            if not isinstance(test, Instruction) or test.op != "icmp":
                continue
            predicate = test.predicate if enters_if else inverse_predicate("icmp", test.predicate)
            if predicate[0] == "s" and evolution.tracks(test.operands[0]):
                low, high = map(evolution.of, test.operands[:: 1 if predicate[1] == "l" else -1])
                if (distance - (high - low - (predicate[2] == "t"))).constant == 0:
                    return (Within(high + (1 << 61)),)
    return (Within(distance),)


def conjuncts(condition: Value, holds: bool) -> list[Value]:
    """The tests that must all equal `holds` for `condition` to."""
    parts: list[Value] = []
    if isinstance(condition, Instruction) and condition.op == ("and" if holds else "or"):
        parts = condition.operands
    elif isinstance(condition, Instruction) and condition.op == "select":
        decided = condition.operands[1 + holds]
        if isinstance(decided, ConstInt) and decided.value != holds:
            parts = [condition.operands[0], condition.operands[2 - holds]]
    return [test for part in parts for test in conjuncts(part, holds)] or [condition]
