"""Runs branches without loops: each block once, under its path condition."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import combinations

from lanewise.ir.function import Block, Instruction
from lanewise.verify.algebra.logic import is_contradiction
from lanewise.verify.semantics.lanes import Lanes, choose
from lanewise.verify.semantics.machine import Machine
from lanewise.verify.verdict import Undecided


class Control:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.terms = machine, machine.terms
        self._edges: dict[Block, dict[Block, int]] = {}  # when each edge into a block is not taken

    def enter(self, block: Block) -> None:
        """The first block is always reached."""
        self.machine.off_path = self.joined(list(self._edges[block].values())) if block in self._edges else 0

    def arriving(self, phi: Instruction) -> Lanes:
        """What a phi is given, by the edges that have been run."""
        edges = self._edges[phi.parent].items()
        return self.merged([(off_path, self.machine.lanes(phi.incoming(source))) for source, off_path in edges])

    def branch(self, it: Instruction) -> None:
        terms, machine = self.terms, self.machine
        taken = [terms.true]
        if it.operands:
            tested, ub = machine.instructions.definite(machine.lanes(it.operands[0])[0])
            machine.undefined(it, ub)
            cases = [terms.binary("eq", tested.value, machine.lanes(each)[0].value) for each in it.operands[1:]]
            taken = (
                [tested.value, terms.negation(tested.value)]
                if it.op == "br"
                else [terms.negation(terms.some(cases)), *cases]
            )
        for target in dict.fromkeys(it.targets):
            leads = terms.some(each for each, to in zip(taken, it.targets) if to is target)
            self._edges.setdefault(target, {})[it.parent] = machine.off_path | terms.when(terms.negation(leads))

    def joined(self, edges: list[int]) -> int:
        """When none of the edges is taken. The two arms of a branch give back the conditions from before it."""
        terms = self.terms
        for a, b in combinations(edges, 2):
            if terms.any(a & ~b) is terms.negation(terms.any(b & ~a)):
                return self.joined([a & b, *(each for each in edges if each not in (a, b))])
        shared = -1
        for each in edges:
            shared &= each
        none, normaliser = terms.every(terms.any(each & ~shared) for each in edges), self.machine.problem.normaliser
        normaliser.facts = 0
        return (
            shared if edges[1:] and not none.loose and is_contradiction(normaliser, none) else shared | terms.when(none)
        )

    def merged(self, arriving: Sequence[tuple[int, Lanes]]) -> Lanes:
        """The value that comes by the edge that is taken."""
        terms, found = self.terms, arriving[-1][1]
        for off_path, lanes in arriving[-2::-1]:
            is_taken = terms.negation(terms.any(off_path & ~self.machine.off_path))
            found = [choose(terms, is_taken, *pair) for pair in zip(lanes, found)]
        return found


def in_order(
    start: Block, successors: Callable[[Block], Iterable[Block]] = lambda block: block.successors
) -> list[Block]:
    """The blocks that can be reached, each after all that lead to it."""
    sorter, pending, seen = TopologicalSorter[Block](), [start], {start}
    sorter.add(start)
    for block in pending:
        for successor in successors(block):
            sorter.add(successor, block)
            pending += [successor] * (successor not in seen)
            seen.add(successor)
    try:
        return list(sorter.static_order())
    except CycleError:
        raise Undecided("it has a loop") from None
