"""Groups the seeds whose plans could share work, so that they are searched and priced together."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from lanewise.ir.function import Instruction
from lanewise.ir.hints import is_settled
from lanewise.slp.graph.regions import Region, Regions
from lanewise.slp.seeds.seeds import Seed
from lanewise.vector.elements import packable


@dataclass(eq=False)
class Cluster:
    seeds: list[Seed] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)  # all that its plans might replace
    merged_into: Cluster | None = None

    def leader(self) -> Cluster:
        found = self
        while found.merged_into:
            found = found.merged_into
        if found is not self:
            self.merged_into = found
        return found

    def runs(self, regions: Regions) -> float:
        """How many of its instructions run in one call of the function."""
        return sum(regions.frequency(it.block) for it in self.instructions if it.block in regions.dominators.rank)

    def join(self, other: Cluster) -> Cluster:
        large, small = sorted((self, other), key=lambda each: -len(each.instructions))
        if large is not small:
            large.seeds += small.seeds
            large.instructions += small.instructions
            small.merged_into = large
        return large


def clusters_of(seeds: list[Seed], regions: Regions, limit: int) -> list[Cluster]:
    """Seeds belong together if their expressions meet, or load from one stream. A cluster stops merging at `limit`."""
    owners: dict[Hashable, Cluster] = {}
    clusters = []
    for seed in seeds:
        cluster = Cluster([seed])
        clusters.append(cluster)
        home = regions.of(seed.instructions[0])
        pending: list[object] = [*seed.instructions, *seed.lanes]
        if seed.kind == "stores":  # rows of one object may be computed as one vector
            pending.append((home, regions.aliasing.address(seed.instructions[0]).base))
        while pending:
            key = pending.pop()
            if not isinstance(key, (Instruction, tuple)) or (
                isinstance(key, Instruction) and not _near(key, home, regions)
            ):
                continue
            if key in owners:
                other = owners[key].leader()
                if len(other.instructions) + len(cluster.instructions) <= limit:
                    cluster = cluster.join(other)
                continue
            if isinstance(key, tuple):
                owners[key] = cluster
            elif key.op == "load":
                pending.append((key.block, regions.aliasing.address(key).stream))
            elif packable(key) or key.op in ("extractelement", "insertelement"):
                pending += key.operands
            elif key.op != "store":
                continue
            if isinstance(key, Instruction):
                owners[key] = cluster
                cluster.instructions.append(key)
    order = {id(seed): index for index, seed in enumerate(seeds)}
    leaders = [cluster for cluster in clusters if not cluster.merged_into]
    for cluster in leaders:
        cluster.seeds.sort(key=lambda seed: order[id(seed)])
    return leaders


def _near(it: Instruction, home: Region | None, regions: Regions) -> bool:
    return home is not None and not is_settled(it.parent) and (it.block is not home.block or regions.of(it) is home)
