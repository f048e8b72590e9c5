"""A change lists the facts that it takes from outside its region. Only those that the checker can derive are used."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import count, product

from lanewise.ir.function import Function, Instruction
from lanewise.ir.groups import GROUP
from lanewise.ir.rewrite import Assumption, Computed, Disjoint, InRange, Readable, UnreadLanes, Untouched
from lanewise.ir.types import VOID
from lanewise.ir.values import ConstFloat, Value
from lanewise.verify.evolution.evolution import Evolution
from lanewise.verify.evolution.polynomials import Atom, Atoms
from lanewise.verify.facts.aliasing import Origin, Statements
from lanewise.verify.facts.intervals import Intervals
from lanewise.verify.facts.objects import PAGE
from lanewise.verify.facts.unread_lanes import are_unread
from lanewise.verify.semantics.attributes import behaviour, is_barrier, memory_access
from lanewise.verify.verdict import Verdict

_NEAR = 128  # instructions, which mostly show what can be read; a whole block for each load would take quadratic time


def derived(function: Function, claimed: Iterable[Assumption]) -> list[Assumption]:
    facts = _Facts(function)
    return [found for each in claimed if (found := facts.derived(each))]


def doubted(verdict: Verdict, claimed: Sequence[Assumption], facts: Sequence[Assumption]) -> Verdict:
    """A counterexample counts for nothing if it may break a fact that is true, though not derived."""
    missing = (
        [each for each in claimed if each not in facts and not _is_wider(each, facts)] if not verdict.proved else []
    )
    return (
        Verdict("undecided", f"a claim of the kind {type(missing[0]).__name__} is not derived") if missing else verdict
    )


def _is_wider(fact: Assumption, facts: Sequence[Assumption]) -> bool:
    ranges = (each for each in facts if isinstance(each, InRange))
    return isinstance(fact, InRange) and any(
        each.value is fact.value and fact.low <= each.low and each.high <= fact.high for each in ranges
    )


def _may_wrap(it: Value, extension: str) -> bool:
    """Whether its result may differ from that on unbounded integers."""
    if not isinstance(it, Instruction) or it.op in ("sext", "zext", "xor") or 0 < it.type.bits < 64:
        return False
    return it.flags.isdisjoint(("inbounds", "nsw", "disjoint"))


class _Facts:
    def __init__(self, function: Function) -> None:
        self.function, self.module, self.layout = function, function.module, function.module.layout
        self.statements, self.intervals = Statements(function), Intervals(function.module, steps=2000)
        self._origin = cache(self.statements.origin)
        self.modular, self.exact = (
            Evolution(Atoms(), self.layout, {}, lambda value, lane: Atom((value, lane)), is_whole)
            for is_whole in (lambda *_: False, _may_wrap)
        )

    def derived(self, fact: Assumption) -> Assumption | None:
        match fact:
            case Disjoint():
                return fact if self._are_disjoint(fact.first, fact.second) else None
            case Untouched():
                return replace(fact, accesses=tuple(self._passing(fact.bystander, fact.accesses)))
            case Readable():
                return fact if self._is_readable(fact, _NEAR) or self._is_readable(fact, None) else None
            case InRange():
                return InRange(fact.value, *self.intervals.of(fact.value))
            case UnreadLanes():
                return fact if are_unread(fact.value, fact.lanes) else None
            case Computed():
                return fact if _is_computed(fact.value) else None

    def _are_disjoint(self, ones: Sequence[Instruction], others: Sequence[Instruction]) -> bool:
        """A version's marks were proved with its check."""
        statements, marks = self.statements, self.function.groups_apart
        sides = [{(self._origin(it), it.metadata.get(GROUP, "")) for it in side} for side in (ones, others)]
        unseen = self.function.groups_unseen
        if all(theirs in unseen.get(ours, ()) for (_, ours), (_, theirs) in product(*sides)):
            return _are_stores_then_loads(ones, others)
        return all(
            theirs in marks.get(ours, ()) or statements.share_no_byte(a, b) or statements.differ_in_type(a, b)
            for (a, ours), (b, theirs) in product(*sides)
        ) or all(self._are_other_fields(*pair) for pair in product(ones, others))

    def _are_other_fields(self, one: Instruction, other: Instruction) -> bool:
        """Of records of one size. Where an address may wrap around, only a power of two in that size counts."""
        sizes = [self.layout.store_size(each.access_type) for each in (one, other)]
        for evolution in self.modular, self.exact:
            distance = evolution.of(other.pointer) - evolution.of(one.pointer)
            record = math.gcd(*distance.symbolic.terms.values(), 0 if evolution is self.exact else self._wrap(one))
            if record and sizes[0] <= distance.offset % record <= record - sizes[1]:
                return True
        return False

    def _wrap(self, access: Instruction) -> int:
        return 1 << self.layout.index_bits(access.pointer.type)

    def _passing(self, call: Instruction, accesses: Iterable[Instruction]) -> Iterator[Instruction]:
        """The accesses that a call leaves alone, if it always returns and reaches memory through its arguments only."""
        does, attributes = behaviour(call, self.module), self.module.call_attributes(call)
        reach = memory_access(attributes)
        is_local = "nosync" in attributes or call.callee.startswith("llvm.") or not does.reads
        if does.stops or reach["other"] != "none" or reach["errnomem"] != "none" or not is_local:
            return
        pointers = [each for each in call.arguments if "ptr" in each.type.text]
        theirs = [Origin(self.statements.objects.roots(each), "", "", "") for each in pointers]
        for it in accesses:
            conflicts = does.writes or (does.reads and it.type is VOID)
            if not conflicts or all(self.statements.share_no_byte(self._origin(it), each) for each in theirs):
                yield it

    def _is_readable(self, fact: Readable, reach: int | None) -> bool:
        """By the object's declaration, and by the accesses within `reach` that run whenever this one does."""
        access, objects = fact.access, self.statements.objects
        address, roots = self.modular.of(access.pointer), objects.roots(access.pointer)
        around = _stretch(access, self.function, reach)
        spans = [self._span(it, access.pointer) for it in around if it.op in ("load", "store")]
        align = access.align
        for root in roots if len(roots) == 1 else ():
            (size, declared), offset = objects.declared(root), address - self.modular.of(root)
            if offset.is_constant and 0 <= offset.offset < size:
                spans.append((-offset.offset, size - offset.offset))
                align = max(align, math.gcd(declared, offset.offset))
        low = high = 0
        for start, end in sorted(filter(None, spans), key=lambda each: max(each[0], -each[1])):
            if start - high < PAGE and low - end < PAGE:
                low, high = min(low, start), max(high, end)
        return low <= fact.start and fact.end <= high and fact.align <= align

    def _span(self, access: Instruction, pointer: Value) -> tuple[int, int] | None:
        """Its bytes, from a pointer into the same object."""
        distance, roots = self.modular.of(access.pointer) - self.modular.of(pointer), self.statements.objects.roots
        if (
            distance.is_constant
            and self.layout.is_sized(access.access_type)
            and roots(access.pointer) == roots(pointer)
        ):
            return distance.offset, distance.offset + self.layout.store_size(access.access_type)
        return None


def _is_computed(value: Value) -> bool:
    """Phis and selects hand on nothing but numbers and the results of arithmetic."""
    reached = [value]
    for each in reached:
        if isinstance(each, Instruction) and each.op in ("phi", "select"):
            reached += [it for it in each.operands[each.op == "select" :] if it not in reached]
    numbers = (each for each in reached if each.op not in ("phi", "select", "fadd", "fsub", "fmul"))
    return all(isinstance(each, ConstFloat) and not math.isnan(each.value) for each in numbers)


def _are_stores_then_loads(ones: Sequence[Instruction], others: Sequence[Instruction]) -> bool:
    """All in one block, and each store before each load."""
    kinds = all(it.type is VOID for it in ones) and not any(it.type is VOID for it in others)
    in_order = max((it.order for it in ones), default=-1) < min((it.order for it in others), default=math.inf)
    return kinds and len({it.block for it in (*ones, *others)}) == 1 and in_order


def _stretch(it: Instruction, function: Function, reach: int | None) -> Iterator[Instruction]:
    """Those around it in its block, up to one that may not return or may free memory."""
    for way, each in ("next", it), ("previous", it.previous):
        for _ in count() if reach is None else range(reach):
            if not each or is_barrier(each, function.module):
                break
            yield each
            each = getattr(each, way)
