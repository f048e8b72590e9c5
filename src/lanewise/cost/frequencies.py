"""How often each block runs: the one model of loops and branches."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property

from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.trips import constant_count
from lanewise.analysis.loops import Loop
from lanewise.cost.tuning import LONG_TRIPS, MOST_RUNS, PREDICTABLE, RARE_SHARE, SKIP_ODDS, USUAL_TRIPS
from lanewise.ir.function import Block
from lanewise.ir.hints import branch_odds, is_rare, profiled_calls


class Frequencies:
    """A branch that can lead to one of `likely` does so. Others follow their profile. A loop's exits are rare.

    With `predicts`, the CPU foresees even the branches on data.
    """

    def __init__(self, evolution: Evolution, likely: Collection[Block] = (), predicts: bool = False) -> None:
        self.evolution, self.forest, self.likely, self.predicts = evolution, evolution.forest, likely, predicts
        self.shares: dict[Block, float] = {}  # where they are known better
        self._trips: dict[Loop, int] = {}
        self._runs: dict[Block, float] = {}

    def of(self, block: Block) -> float:
        """In one call of the function."""
        if block not in self._runs:
            loop = self.forest.innermost.get(block)
            iterations = min(self.entries(loop) * self.trips(loop), MOST_RUNS) if loop else 1.0
            self._runs[block] = iterations * self.share(block)
        return self._runs[block]

    def entries(self, loop: Loop) -> float:
        """How often a loop starts, in one call of the function."""
        return self.starts(loop) * (self.of(loop.parent.header) if loop.parent else 1.0)

    def share(self, block: Block) -> float:
        """In one iteration of the block's own loop."""
        loop = self.forest.innermost.get(block)
        return 1.0 if loop and loop.header is block else self._share(block)

    def starts(self, loop: Loop) -> float:
        """How often a loop starts, in one iteration of the loop around it."""
        return self._share(loop.header)

    def trips(self, loop: Loop) -> int:
        if loop not in self._trips:
            self._trips[loop] = constant_count(self.evolution, loop) or round(self.profiled_trips(loop)) or USUAL_TRIPS
        return self._trips[loop]

    def profiled_trips(self, loop: Loop) -> float:
        """On average, and at most as many as it takes for a loop to count as long; 0 without a profile."""
        odds = branch_odds(loop.latches[0].terminator).get(loop.header, 0.0)
        if not 0 < odds < 1 or len(loop.exits) > 1 or not profiled_calls(loop.header.function):
            return 0.0
        return min(1 / (1 - odds), LONG_TRIPS)

    def forks(self, block: Block) -> bool:
        """Whether it ends in a branch that is expected to go more than one way within its loop."""
        loop, end = self.forest.innermost.get(block), block.terminator
        ways = [to for to in end.targets if (not loop or to in loop.blocks) and to not in self.likely]
        is_open = len(ways) > 1 and end.op != "invoke"
        return is_open and max(branch_odds(end).values(), default=0.0) < PREDICTABLE

    def is_unpredictable(self, block: Block) -> bool:
        """Whether it forks on data that changes from one iteration to the next."""
        loop = self.forest.innermost.get(block)
        return bool(loop and not self.predicts and self.forks(block) and loop.defines(block.terminator.operands[0]))

    def _share(self, block: Block) -> float:
        return RARE_SHARE if is_rare(block) else self.shares.get(block) or max(self._flow.get(block, 0.0), RARE_SHARE)

    @cached_property
    def _flow(self) -> dict[Block, float]:
        """What reaches each block in one iteration of its loop; for a header, in one of the loop around that."""
        order, rank = self.forest.dominators.order, self.forest.dominators.rank
        flow = {order[0]: 1.0}

        def spread(amount: float, source: Block, targets: Collection[Block], loop: Loop | None) -> None:
            onward = [to for to in targets if rank[to] > rank[source] and (not loop or to in loop.blocks)]
            onward = [to for to in onward if to in self.likely] or [to for to in onward if not is_rare(to)]
            if len(onward) == 1:
                flow[onward[0]] = flow.get(onward[0], 0.0) + amount
                return
            known = branch_odds(source.terminator)
            odds: list[float] = [1 if len(to.branches) > 1 else SKIP_ODDS for to in onward]
            if known.keys() >= set(targets):
                odds = [max(known[to], RARE_SHARE) for to in onward]
            for to, each in zip(onward, odds):
                flow[to] = flow.get(to, 0.0) + amount * each / sum(odds)

        for block in order:
            loop, amount = self.forest.innermost.get(block), flow.get(block, 0.0)
            if loop and loop.header is block:
                spread(amount, block, [to for _, to in loop.exits], loop.parent)
                amount = 1.0
            spread(amount, block, dict.fromkeys(block.successors), loop)
        return flow
