"""What a loop's own exit tests say of how often it runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.values import ConstInt, Value
from lanewise.verify.evolution.evolution import Evolution, tracks
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import Polynomial

LARGE = 1 << 62
_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "le": "gt", "gt": "le"}
Range = tuple[Polynomial, int, int]  # the condition that it is from one number to the other


class Count(NamedTuple):
    """Given the `conditions`, and a distance of at most `LARGE` either way, a test lets the loop go on just
    ceil(distance / step) times; or not at all, if that is negative."""

    distance: Polynomial
    step: int
    conditions: tuple[Range, ...]
    is_exact: bool  # that test alone is the latch's


class Relation(NamedTuple):
    """`low` is less than `high`, at most `high`, equal to it or not: lt, le, eq or ne."""

    kind: str
    low: Value
    high: Value
    sign: str  # s, u or nothing


def relation(test: Instruction, holds: bool) -> Relation:
    sign, kind = test.predicate[:-2], test.predicate[-2:] if holds else _OPPOSITE[test.predicate[-2:]]
    low, high = test.operands[:: -1 if kind[0] == "g" else 1]
    return Relation(kind.replace("g", "l"), low, high, sign)


def count_of(loop: Nest, evolution: Evolution) -> Count | None:
    for block, outside in reversed(loop.exits):
        branch = block.terminator
        if loop.level[block] is loop and loop.always_runs(block):
            stays_if = branch.targets[1] is outside
            for test in _conjuncts(branch.operands[0], stays_if):
                is_alone = test is branch.operands[0]
                if found := _counted(relation(test, stays_if), loop, evolution, is_alone and len(loop.exits) == 1):
                    return found._replace(is_exact=is_alone and block is loop.latch)
    return None


def _conjuncts(condition: Value, holds: bool) -> Iterator[Instruction]:
    """Comparisons that have this outcome, and are not poison, where `condition` has it."""
    match condition:
        case Instruction(op="icmp") if tracks(condition.operands[0]):
            yield condition
        case Instruction(op="and" | "or") if holds == (condition.op == "and"):
            yield from (found for each in condition.operands for found in _conjuncts(each, holds))
        case Instruction(op="select", operands=[test, *arms]):
            if isinstance(other := arms[holds], ConstInt) and other.value != holds:
                yield from (*_conjuncts(test, holds), *_conjuncts(arms[not holds], holds))


def _counted(stays: Relation, loop: Nest, evolution: Evolution, is_only_exit: bool) -> Count | None:
    atoms = evolution.atoms
    for extension in ("sext", "zext")[: 1 if stays.sign == "s" else 2] if stays.kind != "eq" else ():
        (rise, low), (fall, high) = (evolution.of(each, extension).split(atoms.counter(loop)) for each in stays[1:3])
        step = (rise - fall).offset
        is_linear = rise.is_constant and fall.is_constant and not (rise.offset and fall.offset)
        if not is_linear or not 0 < abs(step) < 1 << 32 or not all(atoms.is_fixed_in(x, loop) for x in (low, high)):
            continue
        if stays.kind == "ne":
            distance = high - low if step > 0 else low - high
            if abs(step).bit_count() == 1 and distance.vanishes(abs(step).bit_length() - 1):
                # Started past its end and with no other exit, it would run for more than the most iterations.
                is_endless = is_only_exit and abs(step) < 1 << 14
                return Count(distance, abs(step), () if is_endless else _not_past_end(distance, loop, evolution), False)
        elif step > 0:
            start, end = (low, high) if rise.offset else (high, low)
            ranges: tuple[Range, ...] = ((end, -LARGE // 2, LARGE // 2),)
            if stays.sign == "u":  # on the way down, the last step must not pass zero
                ranges = (start, 0, LARGE), (end, step - (stays.kind == "lt") if fall.offset else 0, LARGE + step)
            return Count(high - low + (stays.kind == "le"), step, ranges, False)
    return None


def _not_past_end(distance: Polynomial, loop: Nest, evolution: Evolution) -> tuple[Range, ...]:
    """Conditions under which `distance` is not negative. The test that leads to the loop may do most of it."""
    block, to = loop.entry, loop.header
    while len(block.successors) == 1 and len(block.branches) == 1 and block is not loop.header:
        block, to = block.predecessors[0], block
    branch = block.terminator
    if branch.op == "br" and len(set(branch.targets)) == 2:
        for test in _conjuncts(branch.operands[0], branch.targets[0] is to):
            enters = relation(test, branch.targets[0] is to)
            low, high = evolution.of(enters.low), evolution.of(enters.high)
            if enters.sign == "s" and distance == high - low - (enters.kind == "lt"):
                return ((high, -LARGE // 2, LARGE // 2),)
    return ((distance, 0, 2 * LARGE - 1),)
