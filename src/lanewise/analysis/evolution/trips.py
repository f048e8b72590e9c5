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
    """Under the conditions, the back edge is taken at most ceil(distance / step) times."""

    distance: Polynomial
    step: int
    conditions: Conditions
    exact: bool  # the latch tests nothing else, so only another exit can cut the loop short


def trips_of(evolution: Evolution, loop: Loop) -> Trips | None:
    if loop.header not in evolution.loops:
        return None
    forest, exits = evolution.forest, loop.exits
    for block, outside in reversed(exits):
        branch = block.terminator
        if branch.op == "br" and forest.innermost[block] is loop and forest.dominators.dominates(block, loop.latch):
            stays_if = branch.targets[1] is outside
            for test in _needed_to_stay(branch.operands[0], stays_if):
                is_alone = test is branch.operands[0]
                if found := _counted(evolution, test, stays_if, loop, is_alone and len(exits) == 1):
                    return found._replace(exact=block is loop.latch and is_alone)
    return None


def constant_count(evolution: Evolution, loop: Loop) -> int | None:
    """The most iterations that a loop runs, where that is a constant."""
    trips = trips_of(evolution, loop)
    if not trips or trips.distance.constant is None or trips.distance.constant < 0:
        return None
    return evolution.ceiling(trips.distance, trips.step).offset + 1


def _counted(evolution: Evolution, test: Instruction, stays_if: bool, loop: Loop, is_only_exit: bool) -> Trips | None:
    predicate = test.predicate if stays_if else inverse_predicate("icmp", test.predicate)
    if not (sides := _sides(evolution, test, loop)):
        return None
    counter, (moving, end) = evolution.index(loop), sides
    if counter in end.unknowns:
        moving, end, predicate = end, moving, swapped_predicate(predicate)
    step, start = moving.coefficient(counter).constant, moving.without(counter)
    if not step or not evolution.is_fixed_in(start, loop) or not evolution.is_fixed_in(end, loop):
        return None
    distance = end - start if step > 0 else start - end
    if predicate == "ne":
        if all(factor % step == 0 for _, factor in distance.terms) and abs(step).bit_count() == 1:
            # From past its end, a loop with no other exit would run 2**58 times or more, or until its count is poison.
            return Trips(distance, abs(step), () if is_only_exit else _not_past_end(evolution, distance, loop), False)
        return None
    if predicate[1] != ("l" if step > 0 else "g") or abs(step) >> 32:
        return None
    no_wrap = (Within(end + (1 << 61)),) if predicate[0] == "s" else (Within(start), Within(end))
    if predicate[0] == "u" and step < 0:  # the last step must not pass zero
        no_wrap = (Within(start), Within(end + (step + (predicate == "ugt"))))
    return Trips(distance + (predicate[2] == "e"), abs(step), no_wrap, False)


def _sides(evolution: Evolution, test: Instruction, loop: Loop) -> tuple[Polynomial, Polynomial] | None:
    """The operands of a comparison, under an extension that keeps its outcome and shows the loop's count."""
    if evolution.tracks(test.operands[0]):
        for extension in ("sext",) if test.predicate[0] == "s" else ("sext", "zext"):
            left, right = (evolution.of(each, extension) for each in test.operands)
            if evolution.index(loop) in (left - right).unknowns:
                return left, right
    return None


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
        for test in _needed_to_stay(branch.operands[0], enters_if):
            predicate = test.predicate if enters_if else inverse_predicate("icmp", test.predicate)
            if predicate[0] == "s" and evolution.tracks(test.operands[0]):
                low, high = map(evolution.of, test.operands[:: 1 if predicate[1] == "l" else -1])
                if (distance - (high - low - (predicate[2] == "t"))).constant == 0:
                    return (Within(high + (1 << 61)),)
    return (Within(distance),)


def _needed_to_stay(condition: Value, stays_if: bool) -> list[Instruction]:
    """The comparisons that must all equal `stays_if` for `condition` to."""
    if not isinstance(condition, Instruction):
        return []
    parts = condition.operands if condition.op == ("and" if stays_if else "or") else []
    if condition.op == "select":
        decided = condition.operands[1 + stays_if]
        if isinstance(decided, ConstInt) and decided.value != stays_if:
            parts = [condition.operands[0], condition.operands[2 - stays_if]]
    return (
        [condition]
        if condition.op == "icmp"
        else [part for part in parts if isinstance(part, Instruction) and part.op == "icmp"]
    )
