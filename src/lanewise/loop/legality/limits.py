"""How many iterations the vector loop may do, and which of the loop's exits it must still test for.

A test on a counter keeps its outcome for a number of iterations that is known on entry. The vector loop stops at the
least of those numbers, so such a test is settled in it.
"""

from __future__ import annotations

from lanewise.analysis.evolution.checks import Within
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.polynomials import Polynomial, number
from lanewise.analysis.evolution.trips import Trips, conjuncts, counted
from lanewise.analysis.loops import Loop
from lanewise.ir.function import Block
from lanewise.ir.values import Value

_ENDLESS = 1 << 27  # for a loop that counts nothing, until something else limits it


class Limits:
    """Making it tells `evolution` what it has settled."""

    def __init__(self, loop: Loop, evolution: Evolution) -> None:
        self.loop, self.evolution = loop, evolution
        self.conditions: list[Within] = []
        self.side_exits: dict[Block, Block] = {}  # with where they lead
        self.count: Polynomial | None = None  # of all the loop's iterations, if the latch only counts
        self.parts: list[Polynomial] = []
        for block, to in loop.exits:
            if evolution.forest.innermost[block] is not loop or not self._is_counted(block, to):
                self.side_exits[block] = to
        self.is_counted = bool(self.parts)
        self.add()

    @property
    def total(self) -> Polynomial:
        return self.evolution.counts[self.loop]

    def add(self, *limits: Polynomial) -> None:
        self.parts += limits
        self.evolution.counts[self.loop] = self.evolution.least(self.parts or [number(_ENDLESS)])

    def _is_counted(self, block: Block, outside: Block) -> bool:
        end = block.terminator
        stays_if = end.targets[1] is outside
        tests = {
            each: counted(self.evolution, each, stays_if, self.loop, True)
            for each in conjuncts(end.operands[0], stays_if)
        }
        lasting: dict[Value, Polynomial] = {test: self._lasts(trips) for test, trips in tests.items() if trips}
        if block is self.loop.latch and len(lasting) == len(tests):
            self.count = self.evolution.least(each + 1 for each in lasting.values())
            self.parts.append(self.count)
        else:
            self.parts += lasting.values()
            for test in lasting:
                self.evolution.settle(test, stays_if)
        return len(lasting) == len(tests)

    def _lasts(self, trips: Trips) -> Polynomial:
        self.conditions += *trips.conditions, Within(trips.distance)
        return self.evolution.ceiling(trips.distance, trips.step)
