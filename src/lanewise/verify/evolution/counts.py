"""What a loop's own exit tests say of how often it runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.types import I1
from lanewise.ir.values import Value, const_int
from lanewise.verify.evolution.evolution import Evolution, tracks
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import Polynomial
from lanewise.verify.symbolic.definitions import limits

LARGE = 1 << 62
_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "le": "gt", "gt": "le"}
Range = tuple[Polynomial, int, int]  # the condition that it is from one number to the other


class Count(NamedTuple):
    """Given the `conditions`, and a distance of at most `LARGE` either way, a test lets the loop go on just
    ceil(distance / step) times; or not at all, if that is negative."""

    distance: Polynomial
    step: int
    conditions: tuple[Range, ...]


class Relation(NamedTuple):
    """`low` is less than `high`, at most `high`, equal to it or not: lt, le, eq or ne."""

    kind: str
    low: Value
    high: Value
    sign: str  # s, u or nothing


def relation(test: Value, holds: bool) -> Relation | None:
    if not isinstance(test, Instruction) or test.op != "icmp" or not tracks(test.operands[0]):
        return None
    sign, kind = test.predicate[:-2], test.predicate[-2:] if holds else _OPPOSITE[test.predicate[-2:]]
    low, high = test.operands[:: -1 if kind[0] == "g" else 1]
    return Relation(kind.replace("g", "l"), low, high, sign)


def count_of(loop: Nest, evolution: Evolution) -> Count | None:
    for block, outside in reversed(loop.exits):
        branch = block.terminator
        if loop.level[block] is loop and loop.always_runs(block):
            stays_if = branch.targets[1] is outside
            for test in conjuncts(branch.operands[0], stays_if):
                if found := counted(
                    test, stays_if, loop, evolution, test is branch.operands[0] and len(loop.exits) == 1
                ):
                    return found
    return None


def conjuncts(condition: Value, holds: bool) -> Iterator[Value]:
    """`condition` has this outcome just where they all have it, and are not poison."""
    match condition:
        case Instruction(op="and" | "or") if holds == (condition.op == "and"):
            yield from (found for each in condition.operands for found in conjuncts(each, holds))
        case Instruction(op="select", operands=[test, *arms]) if arms[holds] is const_int(I1, not holds):
            yield from (*conjuncts(test, holds), *conjuncts(arms[not holds], holds))
        case _:
            yield condition


def counted(test: Value, holds: bool, loop: Nest, evolution: Evolution, is_only_exit: bool) -> Count | None:
    """A narrow counter that may wrap is read modulo its width, and the conditions keep it in its range."""
    if not (stays := relation(test, holds)) or stays.kind == "eq":
        return None
    atoms, own, bits = evolution.atoms, "sext" if stays.sign == "s" else "zext", stays.low.type.bits
    for extensions in (("sext", "sext"), (own, own), ("", own), (own, ""))[: 4 if 0 < bits < 64 else 1]:
        (rise, low), (fall, high) = (it.split(atoms.counter(loop)) for it in map(evolution.of, stays[1:3], extensions))
        step, wraps = (rise - fall).offset, not all(extensions)
        meet = -LARGE < fall.offset < 0 < rise.offset < LARGE and not wraps and stays.kind != "ne"
        is_linear = rise.is_constant and fall.is_constant and (meet or not (rise.offset and fall.offset))
        if not is_linear or not 0 < abs(step) < 1 << 32 or not all(atoms.is_fixed_in(x, loop) for x in (low, high)):
            continue
        if wraps and extensions[not rise.offset]:
            continue
        if stays.kind == "ne":
            distance, step = high - low if step > 0 else low - high, abs(step)
            # Started past its end and with no other exit, it would run for more than the most iterations.
            is_endless = is_only_exit and step < 1 << 14
            ranges: tuple[Range, ...] = () if is_endless else _not_past_end(distance, loop, evolution)
            ranges = ((distance, 0, (1 << bits) - 1),) if wraps else ranges
            if step.bit_count() > 1 or not distance.vanishes(step.bit_length() - 1):
                if any(atoms[each].loop for each in distance.atoms):
                    return None
                ranges += (distance, 0, LARGE), (distance - atoms.quotient(distance + (step - 1), step) * step, 0, 0)
            return Count(distance, step, ranges)
        if step > 0:
            start, end = (low, high) if rise.offset else (high, low)
            beyond = step - (stays.kind == "lt")  # by so much the last step may pass the end
            ranges = ((end, -LARGE // 2, LARGE // 2),)
            if meet and stays.sign == "s":
                ranges += ((start, -LARGE // 2, LARGE // 2),)
            elif meet:
                ranges = (low, -fall.offset - (stays.kind == "lt"), LARGE + step), (high, 0, LARGE + step)
            elif wraps or stays.sign == "u":
                least, most = limits(bits, stays.sign == "s") if wraps else (0, LARGE + step)
                ranges = (
                    (start, least, most),
                    (end, least + beyond * bool(fall.offset), most - beyond * wraps * bool(rise.offset)),
                )
            return Count(high - low + (stays.kind == "le"), step, ranges)
    return None


def _not_past_end(distance: Polynomial, loop: Nest, evolution: Evolution) -> tuple[Range, ...]:
    """Conditions under which `distance` is not negative. The test that leads to the loop may do most of it."""
    block, to = loop.entry, loop.header
    while len(block.successors) == 1 and len(block.branches) == 1 and block is not loop.header:
        block, to = block.predecessors[0], block
    branch = block.terminator
    if branch.op == "br" and len(set(branch.targets)) == 2:
        tests = conjuncts(branch.operands[0], branch.targets[0] is to)
        for enters in filter(None, (relation(each, branch.targets[0] is to) for each in tests)):
            low, high = evolution.of(enters.low), evolution.of(enters.high)
            if enters.sign == "s" and distance == high - low - (enters.kind == "lt"):
                return ((high, -LARGE // 2, LARGE // 2),)
    return ((distance, 0, 2 * LARGE - 1),)
