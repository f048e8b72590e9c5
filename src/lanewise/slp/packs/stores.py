"""Stores to adjacent addresses become one vector store."""

from collections.abc import Hashable
from itertools import groupby
from typing import NamedTuple

from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.values import Value
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import padded
from lanewise.slp.graph.nodes import Node, Pack
from lanewise.slp.graph.policy import PolicyView
from lanewise.vector.accesses import joint_alignment, joint_metadata, store_lanes
from lanewise.vector.elements import power_of_two
from lanewise.vector.store_runs import Run


class StorePacks(NamedTuple):
    packs: list[Pack]
    blocked: list[Run]  # adjacent stores that have to wait for one another
    widest: int  # the most lanes that are computed as one vector


def store_packs(graph: Graph, policy: PolicyView, runs: list[Run]) -> StorePacks:
    """Packs for `runs`. Short slices of like values are computed as one wide vector, and stored in parts."""
    shapes, packs, widest = graph.context.shapes, [], 0
    usable, blocked = _independent(graph, [each for run in runs for each in _slices(graph.context, policy, run)])
    alike: dict[Hashable, list[Run]] = {}
    for stores in usable:
        formulas = frozenset(shapes.of(store.operands[0]).shallow for store in stores)
        computed = all(shapes.of(store.operands[0]).size > 1 for store in stores)
        alike.setdefault((stores[0].block, len(stores), formulas) if computed else stores[0], []).append(stores)
    for slices in alike.values():
        width = power_of_two(len(slices[0]))
        most = max(min(policy.lanes, graph.context.register_lanes(slices[0][0].access_type)) // width, 1)
        while slices:
            count = 1 << min(most, len(slices)).bit_length() - 1
            if count > 1 and not (_computed_together(graph, slices[:count]) and policy.prefers("merge")):
                count = 1
            group, slices = slices[:count], slices[count:]
            lanes = [lane for stores in group for lane in padded([store.operands[0] for store in stores])]
            widest = max(widest, len(lanes))
            wide = graph.request(lanes, group[0][0].access_type, group[0][0].parent)
            for index, stores in enumerate(group):
                start = index * width
                part = graph.shuffle(wide, None, range(start, start + width), stores[0].parent)
                packs.append(_store(graph, stores, part))
    return StorePacks(packs, blocked, widest)


def _slices(context: SlpContext, policy: PolicyView, run: Run) -> list[Run]:
    """Other cuts compete where they keep like values together better, as in a record whose first field is odd."""

    def formula(store: Instruction) -> int:
        return context.shapes.of(store.operands[0]).deep

    def uniform(slices: list[Run]) -> int:
        return sum(len(each) ** 2 for each in slices if len(set(map(formula, each))) == 1)

    cuts = {"start": policy.slices(run)}
    if len(run) > 2 and len(set(map(formula, run))) > 1:
        others = {
            "end": [each[::-1] for each in policy.slices(run[::-1])][::-1],
            "formula": [each for _, part in groupby(run, formula) for each in policy.slices(list(part))],
        }
        for name, slices in others.items():
            if uniform(slices) > max(map(uniform, cuts.values())):
                cuts[name] = slices
    return cuts.get(policy.way("cut"), cuts["start"]) if len(cuts) > 1 else cuts["start"]


def _computed_together(graph: Graph, slices: list[Run]) -> bool:
    values = [store.operands[0] for stores in slices for store in stores]
    members = [each for each in dict.fromkeys(values) if isinstance(each, Instruction)]
    return len(members) == len(values) and graph.region_of(members) is not None


def _independent(graph: Graph, slices: list[Run]) -> tuple[list[Run], list[Run]]:
    """The parts of `slices` in which no store has to wait for another, and those that were halved to find them."""
    usable, blocked, pending = [], [], slices[::-1]
    while pending:
        stores = pending.pop()
        if len(stores) > 1 and all(store.block for store in stores):
            if graph.region_of(stores):
                usable.append(stores)
            else:
                blocked.append(stores)
                half = power_of_two(len(stores)) // 2
                pending += [stores[half:], stores[:half]]
    return usable, blocked


def _store(graph: Graph, stores: Run, value: Node) -> Pack:
    first = min(stores, key=lambda store: store.order)
    size = first.access_type.bits // 8
    type = types.vector(first.access_type, len(stores))
    align = joint_alignment((index * size, store) for index, store in enumerate(stores))

    def build(builder: Builder, vector: Value, base: Value) -> Value:
        address = builder.offset(base, -size * stores.index(first))
        return store_lanes(builder, vector, len(stores), address, align, joint_metadata(stores, graph.context.aliasing))

    return graph.pack(
        (), stores, type, graph.target.store(type), (value, graph.scalars.of(first.pointer, first.parent)), build
    )
