"""The SLP vectorizer: find seeds, search for each cluster's best plan, schedule it, and emit it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lanewise.ir.function import Instruction
from lanewise.ir.hints import is_open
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


def gain(session: Session, within: Sequence[Instruction]) -> float:
    """What `vectorize` would gain. Nothing changes."""
    return Vectorizer(session, False).run(within)


class Vectorizer:
    def __init__(self, session: Session, commits: bool) -> None:
        self.session, self.commits = session, commits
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
        attempts = search.run_once() if budget.is_low else search.run()
        budget.steps += plan.steps - steps
        best = best_finalist(self.throttle, attempts, self.commits and not self.batched and not budget.is_low)
        if best is None:
            return 0.0
        plan.restore(best.outcome)
        return best.price or -EPSILON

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
