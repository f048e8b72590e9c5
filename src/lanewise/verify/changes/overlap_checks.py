"""Shows that where a version's check passes, the accesses that are marked as apart are.

The check and the marks are read from the code that was emitted, so nothing of the pass's arithmetic is trusted.
"""

from __future__ import annotations

from itertools import combinations, product
from typing import NamedTuple

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.groups import GROUP
from lanewise.ir.rewrite import Rewrite
from lanewise.ir.types import I1, PTR, VOID
from lanewise.ir.values import Value
from lanewise.verify.algebra.integers import Form, addends
from lanewise.verify.changes.paths import SamePaths
from lanewise.verify.changes.regions import RewrittenRegion
from lanewise.verify.changes.rewrites import SOLVER_STEPS
from lanewise.verify.proof.prover import decide
from lanewise.verify.semantics.attributes import behaviour
from lanewise.verify.semantics.control import in_order
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.semantics.problem import Claim, Problem
from lanewise.verify.symbolic.terms import Term
from lanewise.verify.verdict import Refuted, Undecided, Verdict, concluded, require

_MAX_JOINS, _BITS = 4, 64
OVERLAP = "whether the test lets overlapping accesses pass"
Groups = tuple[list[Instruction], list[Instruction]]


class _Extent(NamedTuple):
    """Neighbouring accesses of one stream."""

    stream: Form
    offset: int
    size: int
    accesses: list[Instruction]
    facts: int  # poison that makes any one of them undefined behaviour


def check_overlaps(function: Function, branch: Instruction, paths: SamePaths) -> Verdict:
    """A proof covers every iteration of a loop around the check. A counterexample counts only in the first: later, the
    phis may be tied to each other in ways that the checker does not know."""
    if function.module.layout.bits(PTR) != _BITS:
        raise Undecided("its pointers do not have 64 bits")
    apart = _marked_apart(function, paths)
    copies = [it for it in paths.after.states if it in paths.originals]
    blocks = {it.parent for it in copies}
    if len(in_order(branch.targets[0], lambda block: [to for to in block.successors if to in blocks])) != len(blocks):
        raise Refuted("a copy does not follow from the check")
    all_run = len(blocks) == 1 and not any(it.op == "call" and behaviour(it, function.module).stops for it in copies)

    def check(region: type[RewrittenRegion]) -> Verdict:
        code = _CheckedCode(region(function, Rewrite("check", []), is_near=False), branch, apart, all_run)
        return concluded(lambda: decide([code.state], function, SOLVER_STEPS))

    verdict = check(RewrittenRegion)
    if verdict.proved:
        return verdict
    if (first := check(_FirstIteration)).status == "refuted":
        return first
    if verdict.status == "refuted":
        return Verdict("undecided", "a difference may rest on how pointers step through a loop")
    return verdict


def _marked_apart(function: Function, paths: SamePaths) -> list[Groups]:
    """The pairs of groups that aliasing will take to be apart, other than by marks that the originals had."""
    groups: dict[str, list[Instruction]] = {}
    for it in paths.after.states:
        if it in paths.originals and it.metadata.get(GROUP) != paths.originals[it].metadata.get(GROUP):
            groups.setdefault(it.metadata.get(GROUP, ""), []).append(it)
    far = (it for block in paths.after.function.blocks if block not in paths.after.blocks for it in block)
    earlier = {
        *(it.metadata.get(GROUP) for it in far),
        *(it.metadata.get(GROUP) for it in paths.before.states.values()),
    }
    apart, unseen = function.groups_apart, function.groups_unseen
    if any(name in earlier or earlier & {*apart.get(name, ()), *unseen.get(name, ())} for name in groups):
        raise Refuted("a mark speaks of accesses that the check does not cover")
    found = [
        (groups[a], groups[b]) for a, b in combinations(groups, 2) if b in apart.get(a, ()) or a in apart.get(b, ())
    ]
    for writing, loads in ((groups[a], groups[b]) for a, b in product(groups, groups) if b in unseen.get(a, ())):
        require(len({it.block for it in writing + loads}) == 1, "a one-way mark stays in one block")
        found += [([it], [each for each in loads if each.order > it.order]) for it in writing if it.type is VOID]
    return found


class _FirstIteration(RewrittenRegion):
    """Each phi of a loop holds what it is given on entry."""

    def lanes(self, value: Value, depth: int = 0) -> Lanes:
        if isinstance(value, Instruction) and value.op == "phi" and value not in self.values:
            sources = _reached_before(value.parent).intersection(value.targets)
            if len(starts := {value.incoming(source) for source in sources}) == 1:
                self.values[value] = self.lanes(starts.pop(), depth)
            elif sources != set(value.targets):
                self.problem.doubts.append("a loop with several entries")
        return super().lanes(value, depth)


def _reached_before(block: Block) -> set[Block]:
    """The blocks that can run before `block` ever has."""
    pending = [block.function.entry]
    seen = {block, *pending}
    for each in pending:
        pending += [successor for successor in dict.fromkeys(each.successors) if successor not in seen]
        seen.update(each.successors)
    return seen - {block}


class _CheckedCode:
    def __init__(self, region: RewrittenRegion, branch: Instruction, apart: list[Groups], all_run: bool) -> None:
        self.region, self.branch, self.apart, self.all_run = region, branch, apart, all_run
        self.problem, self.terms = self.region.problem, self.region.terms
        self.normaliser, self.integers = self.problem.normaliser, self.problem.normaliser.integers
        self.facts = (
            0  # an access through a poison pointer is undefined behaviour; these are of accesses that surely run
        )

    def state(self) -> Problem:
        (test,) = self.region.lanes(self.branch.operands[0])
        self.problem.claim_never(self.branch, test.poison, 0, {})
        for access in (it for pair in self.apart for group in pair for it in group) if self.all_run else ():
            self.facts |= self._pointer(access).poison
        for ones, others in self.apart:
            for writers, rest in (ones, others), (others, ones):
                for first, second in product(
                    self._extents([it for it in writers if it.type is VOID]), self._extents(rest)
                ):
                    self._claim_apart(test.value, first, second)
        return self.problem

    def _pointer(self, access: Instruction) -> Lane:
        return self.region.lanes(access.pointer)[0]

    def _size(self, access: Instruction) -> int:
        return self.problem.layout.store_size(access.access_type)

    def _extents(self, accesses: list[Instruction]) -> list[_Extent]:
        places = []
        for it in accesses:
            self.normaliser.facts = facts = self.facts | self._pointer(it).poison
            places.append(_Extent(*self.normaliser.place(self._pointer(it).value), self._size(it), [it], facts))
        found: list[_Extent] = []
        for each in sorted(places, key=lambda each: (each.stream.id, each.offset)):
            if found and (last := found[-1]).stream is each.stream and each.offset <= last.offset + last.size:
                size = max(last.size, each.offset + each.size - last.offset)
                found[-1] = last._replace(
                    size=size, accesses=last.accesses + each.accesses, facts=last.facts & each.facts
                )
            else:
                found.append(each)
        return found

    def _claim_apart(self, test: Term, first: _Extent, second: _Extent) -> None:
        shift, streams = second.offset - first.offset, self.integers.sum(((second.stream, 1), (first.stream, -1)))
        if self._excludes(test, streams, 1 - second.size - shift, first.size - 1 - shift, first.facts | second.facts):
            return
        if self.all_run:
            self._claim_distance(test, first.accesses[0], second.accesses[0], 1 - second.size, first.size - 1)
        else:
            for one, other in product(first.accesses, second.accesses):
                self._claim_distance(test, one, other, 1 - self._size(other), self._size(one) - 1)

    def _claim_distance(self, test: Term, one: Instruction, other: Instruction, low: int, high: int) -> None:
        """That the check fails where the bytes from one access to the other are in low..high."""
        problem, terms, start, end = self.problem, self.terms, self._pointer(one), self._pointer(other)
        distance = terms.binary("sub", end.value, start.value)
        earlier = self._on_entry(distance) if self.all_run else distance
        self.normaliser.facts = facts = self.facts | start.poison | end.poison
        if not self._excludes(test, self.normaliser.form(earlier), low, high, facts):
            meets = terms.negation(
                terms.some(terms.make("outside", 1, (each,), (low, high)) for each in (distance, earlier))
            )
            for each in (low, 0, high):
                problem.overlaps |= terms.when(terms.by("eq", earlier, each))
            problem.claim(
                Claim(OVERLAP, None, I1, Lane(terms.false), Lane(terms.binary("and", test, meets)), 0, {0: facts})
            )

    def _excludes(self, test: Term, distance: Form, low: int, high: int, facts: int) -> bool:
        """Whether one of the test's parts, `x < limit`, fails for each distance from `low` to `high`."""
        if test.op == "and":
            return any(self._excludes(each, distance, low, high, facts) for each in test.args)
        if test.op != "ult" or test.args[1].op != "const" or test.args[0].bits != _BITS:
            return False
        self.normaliser.facts = facts
        limit, tested = test.args[1].data, self.normaliser.form(test.args[0])
        for sign in (1, -1):
            shift = self.integers.modulo(self.integers.sum(((tested, 1), (distance, -sign))), _BITS)
            if shift.op == "const":
                least = (shift.data + min(sign * low, sign * high)) % (1 << _BITS)
                if limit <= least < (1 << _BITS) - (high - low):
                    return True
        return False

    def _on_entry(self, distance: Term) -> Term:
        """By induction, a weighted sum of phis that no back edge changes is what it was when the loop was entered."""
        terms, region, bits = self.terms, self.region, distance.bits
        self.normaliser.facts = self.facts
        weights = dict(addends(self.normaliser.canonical(distance))[0])
        phis = {
            value: weights[form]
            for value, lanes in list(region.values.items())
            if isinstance(value, Instruction) and value.op == "phi" and len(lanes) == 1
            if lanes[0].value.bits == bits and (form := self.normaliser.form(lanes[0].value)) in weights
        }
        if len({phi.block for phi in phis}) != 1:
            return distance
        current = self._weighted([(region.lanes(phi)[0], weight) for phi, weight in phis.items()])
        entries = []
        for source in next(iter(phis)).targets:
            arriving = {phi: self._arriving(phi.incoming(source)) for phi in phis}
            total = self._weighted([(arriving[phi], weight) for phi, weight in phis.items()])
            keeps_poison = all(not region.lanes(phi)[0].poison & ~arriving[phi].poison for phi in phis)
            if not keeps_poison or self._form(total, total.poison) is not self._form(current, total.poison):
                entries.append(total)
        if len(entries) != 1:
            return distance
        self.facts |= entries[0].poison  # it would have reached the phis, and stayed
        return terms.binary("add", terms.binary("sub", distance, current.value), entries[0].value)

    def _arriving(self, value: Value, depth: int = 0) -> Lane:
        """Looks through the phis that join the two copies of a block."""
        if isinstance(value, Instruction) and value.op == "phi" and len(value.operands) == 2 and depth < _MAX_JOINS:
            first, second = (self._arriving(each, depth + 1) for each in value.operands)
            if first.value is second.value and first.poison == second.poison:
                return first
        return self.region.lanes(value)[0]

    def _weighted(self, lanes: list[tuple[Lane, int]]) -> Lane:
        terms, total = self.terms, Lane(self.terms.const(lanes[0][0].value.bits, 0))
        for lane, weight in lanes:
            total = Lane(
                terms.binary("add", total.value, terms.by("mul", lane.value, weight)), total.poison | lane.poison
            )
        return total

    def _form(self, lane: Lane, facts: int) -> Form:
        self.normaliser.facts = facts
        return self.normaliser.canonical(lane.value)
