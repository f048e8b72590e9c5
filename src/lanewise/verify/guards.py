"""Checks that a run-time test keeps its word: where it passes, the accesses that later rewrites take to be apart are.

The test is read from the code that was emitted, so nothing of the pass's arithmetic is trusted.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.rewrite import Guard, Rewrite
from lanewise.ir.types import I1
from lanewise.ir.values import Value
from lanewise.verify.algebra.integers import Form, addends
from lanewise.verify.proof.prover import decide
from lanewise.verify.regions import Region
from lanewise.verify.rewrites import SOLVER_STEPS
from lanewise.verify.semantics.attributes import behaviour
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.semantics.problem import Claim, Problem
from lanewise.verify.symbolic.terms import Term
from lanewise.verify.verdict import Undecided, Verdict, concluded

_MAX_JOINS = 4
_QUESTION = "whether the test lets overlapping accesses pass"
Extent = tuple[Term, int]  # an address, and the bytes from it


def check_guard(function: Function, guard: Guard) -> Verdict:
    """A proof covers every iteration. A counterexample counts only in the first: later, the phis may be tied to each
    other in ways that the checker does not know."""

    def check(region: type[Region]) -> Verdict:
        block = _GuardedBlock(region(function, Rewrite("guard", []), is_near=False), guard)
        return concluded(lambda: decide([block.state], function, SOLVER_STEPS))

    verdict = check(Region)
    if verdict.proved:
        return verdict
    if (first := check(_FirstIteration)).status == "refuted":
        return first
    if verdict.status == "refuted":
        return Verdict("undecided", "a difference may rest on how pointers step through a loop")
    return verdict


class _FirstIteration(Region):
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


class _GuardedBlock:
    def __init__(self, region: Region, guard: Guard) -> None:
        self.guard, self.region = guard, region
        self.problem, self.terms = self.region.problem, self.region.terms
        self.normaliser, self.integers = self.problem.normaliser, self.problem.normaliser.integers
        self.facts = 0  # an access through a poison pointer is undefined behaviour

    def state(self) -> Problem:
        problem, terms, block = self.problem, self.terms, self.guard.block
        branch, *others = block.branches
        if others or branch.op != "br" or not branch.operands or branch.targets[1] is block:
            raise Undecided("the block is not entered by a test alone")
        if any(it.op == "call" and behaviour(it, self.region.module).stops for it in block):
            raise Undecided("a call may keep some of the accesses from running")
        (test,) = self.region.lanes(branch.operands[0])
        problem.claim_never(branch, test.poison, 0, {})
        for fact in self.guard.apart:
            for access in (*fact.first, *fact.second):
                self.facts |= self.region.lanes(access.pointer)[0].poison
        for fact in self.guard.apart:
            for first, second in self._pairs(fact.first, fact.second):
                distance, low, high = terms.binary("sub", second[0], first[0]), 1 - second[1], first[1] - 1
                if self._excludes(test.value, distance, low, high):
                    continue
                earlier = self._on_entry(distance)
                if not self._excludes(test.value, earlier, low, high):
                    outside = (terms.make("outside", 1, (each,), (low, high)) for each in (distance, earlier))
                    meets = terms.negation(terms.some(outside))
                    for end in (low, 0, high):
                        problem.overlaps |= terms.when(terms.by("eq", earlier, end))
                    problem.claim(
                        Claim(
                            _QUESTION,
                            None,
                            I1,
                            Lane(terms.false),
                            Lane(terms.binary("and", test.value, meets)),
                            0,
                            {0: self.facts},
                        )
                    )
        return problem

    def _pairs(self, ones: tuple[Instruction, ...], others: tuple[Instruction, ...]) -> Iterator[tuple[Extent, Extent]]:
        for writers, rest in (ones, others), (others, ones):
            yield from product(self._extents([it for it in writers if it.op == "store"]), self._extents(list(rest)))

    def _extents(self, accesses: list[Instruction]) -> list[Extent]:
        """The bytes that they touch, with neighbours joined."""
        self.normaliser.facts, places = self.facts, []
        for it in accesses:
            address = self.region.lanes(it.pointer)[0].value
            stream, offset = self.normaliser.place(address)
            places.append((stream.id, offset, self.problem.layout.store_size(it.access_type), address))
        found: list[Extent] = []
        last = start = -1
        for stream_id, offset, size, address in sorted(places, key=lambda each: each[:2]):
            if stream_id == last and offset <= start + found[-1][1]:
                found[-1] = found[-1][0], max(found[-1][1], offset + size - start)
            else:
                last, start = stream_id, offset
                found.append((address, size))
        return found

    def _excludes(self, test: Term, distance: Term, low: int, high: int) -> bool:
        """Whether one of the test's parts, `x < limit`, fails for each distance from `low` to `high`."""
        if test.op == "and":
            return any(self._excludes(each, distance, low, high) for each in test.args)
        if test.op != "ult" or test.args[1].op != "const" or test.args[0].bits != distance.bits:
            return False
        self.normaliser.facts = self.facts
        limit, tested, form = test.args[1].data, self.normaliser.form(test.args[0]), self.normaliser.form(distance)
        for sign in (1, -1):
            shift = self.integers.modulo(self.integers.sum(((tested, 1), (form, -sign))), distance.bits)
            if shift.op == "const":
                least = (shift.data + min(sign * low, sign * high)) % (1 << distance.bits)
                if limit <= least < (1 << distance.bits) - (high - low):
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
