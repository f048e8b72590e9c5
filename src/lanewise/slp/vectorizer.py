"""The SLP vectorizer: find seeds, search for each cluster's best plan, schedule it, and emit it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lanewise.ir.function import Instruction
from lanewise.ir.hints import is_open, is_remainder
from lanewise.ir.locations import locations
from lanewise.report.records import Remark
from lanewise.session import Session
from lanewise.slp.explain.remarks import gain_remark
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import START
from lanewise.slp.graph.regions import REGION_SIZE, Region, Regions
from lanewise.slp.plan.emit import emit
from lanewise.slp.plan.finalists import best_finalist, scheduled
from lanewise.slp.plan.search import Search
from lanewise.slp.plan.throttling import EPSILON, Throttle
from lanewise.slp.seeds.clusters import Cluster, clusters_of
from lanewise.slp.seeds.seeds import Seed, seeds_of

_SMALL = 200  # blocks up to this size get one rewrite for each cluster
_MINOR = 0.05  # of a function's instructions, as often as each runs
_MOST_BEYOND_QUICK, _MISSED = 1.5, 0.25  # a thorough search may gain so many times more, and this for each instruction
_NO_ROOM = frozenset({"catchswitch", "catchpad", "cleanuppad"})


def run(session: Session) -> None:
    vectorizer = Vectorizer(session, True)
    vectorizer.run(None)
    if vectorizer.abandoned:
        roots = locations(it for seed in vectorizer.abandoned.seeds for it in seed.instructions)
        session.decline(Remark("the search has run out of steps, so the rest stays as it is", "budget", roots))
        session.report.statistics[session.pass_name, "out-of-steps"] += 1
    elif session.options.explain:
        from lanewise.slp.explain.misses import explain_misses  # an ordinary build is spared the import

        explain_misses(session)


def vectorize(session: Session, within: Sequence[Instruction]) -> float:
    """Vectorize from the seeds among these instructions. Returns the gain, weighted by how often each block runs."""
    return Vectorizer(session, True).run(within)


def gain(session: Session, within: Sequence[Instruction], decisive: float) -> float:
    """What `vectorize` would gain. Nothing changes. A quick search is enough, unless it comes near to `decisive`."""
    quick = Vectorizer(session, False, is_hurried=True).run(within)
    at_most = _MOST_BEYOND_QUICK * quick + _MISSED * sum(session.frequencies.of(it.parent) for it in within)
    return Vectorizer(session, False).run(within) if quick < decisive < at_most else quick


class Vectorizer:
    def __init__(self, session: Session, commits: bool, is_hurried: bool = False) -> None:
        self.session, self.commits, self.is_hurried = session, commits, is_hurried
        self.regions = Regions(session)
        self.throttle = Throttle(Graph(SlpContext(session, self.regions)))
        self.gained = self.pending = 0.0
        self.batched = 0  # the instructions in the clusters whose plans wait to be committed
        self.abandoned: Cluster | None = None  # the first for which the function's budget had no steps left

    def run(self, within: Sequence[Instruction] | None) -> float:
        function = self.session.function
        if not self.throttle.graph.context.vector_bits or any(block.start.op in _NO_ROOM for block in function.blocks):
            return 0.0
        for clusters in self._rounds(within):
            for cluster in clusters:
                if self.session.budget.is_spent:
                    self.abandoned = cluster
                    self._commit()
                    return self.gained
                if price := self._plan(cluster):
                    self.pending, self.batched = self.pending - price, self.batched + len(cluster.instructions)
                    size = sum(len(each.instructions) for each in self.throttle.graph.open_regions.values())
                    if size < _SMALL or (8 * self.batched > size and size < REGION_SIZE):
                        self._commit()
                elif not self.batched:
                    self.throttle.graph.open_regions.clear()
            self._commit()
        return self.gained

    def _rounds(self, within: Sequence[Instruction] | None) -> Iterator[list[Cluster]]:
        """The clusters of all blocks that are one region; then those of longer blocks, a region at a time."""
        regions, horizontal = self.regions, self.session.options.slp_vectorize_hor
        blocks = regions.function.blocks if within is None else dict.fromkeys(it.parent for it in within)
        chosen = [each for each in blocks if each in regions.dominators.rank and is_open(each)]
        wanted = set(within or ())

        def seeds(region: Region) -> list[Seed]:
            found = seeds_of(region, regions, horizontal)
            return [each for each in found if within is None or not wanted.isdisjoint(each.instructions)]

        short = [region for block in chosen if len(regions.of_block(block)) == 1 for region in regions.of_block(block)]
        long = [block for block in chosen if len(regions.of_block(block)) > 1]
        yield clusters_of([seed for each in short for seed in seeds(each)], regions, REGION_SIZE)
        for block in long:
            for index in reversed(range(len(regions.of_block(block)))):
                for region in regions.of_block(block)[index : index + 1]:
                    yield clusters_of(seeds(region), regions, REGION_SIZE)

    def _plan(self, cluster: Cluster) -> float:
        """Add the cluster's best plan that can be scheduled, and return its price; 0 if none gains."""
        plan = self.throttle.plan
        search, budget, steps = Search(self.throttle, cluster), self.session.budget, plan.steps
        is_hurried = self.is_hurried or budget.is_low or self._is_minor(cluster)
        attempts = search.run_once() if is_hurried else search.run()
        budget.steps += plan.steps - steps
        best = best_finalist(self.throttle, attempts, self.commits and not self.batched and not is_hurried)
        if best is None:
            return 0.0
        plan.restore(best.outcome)
        return best.price or -EPSILON

    def _is_minor(self, cluster: Cluster) -> bool:
        """It is in the remainder of a vector loop; or in no loop, and small beside the rest of the function."""
        blocks = {it.block for it in cluster.instructions if it.block}
        if inside := [each for each in blocks if self.regions.loop(each)]:
            return all(map(is_remainder, inside))
        return cluster.runs(self.regions) < _MINOR * self.regions.runs

    def _commit(self) -> None:
        graph, plan = self.throttle.graph, self.throttle.plan
        cost = plan.cost
        if (
            self.batched
            and (schedules := scheduled(self.throttle, START))
            and plan.cost - cost < max(self.pending, EPSILON)
        ):
            if not self.commits or self.session.commit(emit(graph, schedules), gain_remark(graph, plan.touched(START))):
                self.gained += self.pending - (plan.cost - cost)
            if self.commits:
                self.regions.forget(each.block for each in schedules)
        self.throttle = Throttle(Graph(SlpContext(self.session, self.regions)))
        self.pending, self.batched = 0.0, 0
