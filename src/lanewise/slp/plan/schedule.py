"""Puts a plan's nodes among the instructions that stay, in an order that keeps every dependence.

The old order stands where it can. A pack goes where its last member was, and pulls up what it needs.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.ir.function import Block, Instruction
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import Node, Pack, Scalar

Item = Node | Instruction


class Unschedulable(Exception):
    def __init__(self, cycle: list[Node]) -> None:
        self.cycle = cycle


class Schedule(NamedTuple):
    """In one block, `old`, which ends just before `before`, becomes `items`. Phis are apart from both."""

    block: Block
    before: Instruction
    old: list[Instruction]
    items: list[Item]
    phis: list[Node]  # the new ones
    dead_phis: list[Instruction]


def is_changed(node: Node) -> bool:
    return type(node) is not Scalar or node.choice.kind != "scalar"


def schedule(graph: Graph, touched: list[Node]) -> list[Schedule]:
    """A schedule for each block that the plan changes, dominators first."""
    blocks: dict[Block, list[Node]] = {}
    for node in touched:
        if isinstance(node, Scalar) and node.inside:
            if node.refs and is_changed(node) and not node.inside.refs:
                blocks.setdefault(node.block, []).append(node)
        elif (node.refs and is_changed(node) and node.choice.kind != "given") or (
            type(node) is Scalar and not node.refs
        ):
            blocks.setdefault(node.block, []).append(node)
    rank = graph.context.regions.dominators.rank
    return [_Scheduler(graph, block, blocks[block]).run() for block in sorted(blocks, key=rank.__getitem__)]


class _Scheduler:
    def __init__(self, graph: Graph, block: Block, nodes: list[Node]) -> None:
        self.graph, self.block = graph, block
        self.region = graph.open_regions.get(block)
        self.phis = [node for node in nodes if node.refs and node.choice.kind == "phi"]
        self.live = {node: None for node in nodes if node.refs and node.choice.kind != "phi"}
        self.gone = {node.instruction: node for node in nodes if isinstance(node, Scalar) and not node.inside}
        self.packs: dict[Instruction, list[Node]] = {}
        for node in self.live:
            for member in node.members:
                self.packs.setdefault(member, []).append(node)
        self.old = self._span()
        self.within = set(self.old)
        self.items: list[Item] = []
        self.done: dict[Item, bool] = {}

    def _span(self) -> list[Instruction]:
        concerned = [*self.gone, *self.packs]
        if self.region and len(self.graph.context.regions.of_block(self.block)) > 1:
            concerned = [it for it in concerned if it in self.region.dependences.index]  # the rest are erased as unused
        at_start = any(isinstance(node, Scalar) and (node.inside or node.instruction.op == "phi") for node in self.live)
        start = self.block.start
        concerned = [it for it in concerned if it.op != "phi"]
        if not concerned and not at_start:
            return []
        first = start if at_start else min(concerned, key=lambda it: it.order)
        needed = (need for node in self.live for need in node.choice.needs if isinstance(need, Scalar))
        concerned += [need.instruction for need in needed if need.instruction.block is self.block]
        last, old = max((it.order for it in concerned), default=0), []
        while first.order <= last and first.next:
            old.append(first)
            first = first.next
        self.before = first
        return old

    def _check_freezes(self) -> None:
        """Two copies of a freeze may disagree, so each is done once: in one lane of one pack, or as a scalar."""
        for it, packs in self.packs.items():
            if it.op == "freeze" and (it not in self.gone or sum(pack.lanes.count(it) for pack in packs) > 1):
                raise Unschedulable(packs)

    def run(self) -> Schedule:
        self._check_freezes()
        for node in self.live:
            if isinstance(node, Scalar) and node.inside:
                self._visit(node)
        last_members = {max(node.members, key=lambda it: it.order): None for node in self.live if node.members}
        for it in self.old:
            if it not in self.gone or self.gone[it].refs:
                if it.op != "store" or it not in self.gone:
                    self._visit(self.gone.get(it, it))
            for pack in self.packs[it] if it in last_members and it.op != "load" else ():
                if all(member.order <= it.order for member in pack.members):
                    self._visit(pack)
        for node in self.live:
            self._visit(node)
        dead_phis = [it for it in self.gone if it.op == "phi"]
        before = getattr(self, "before", self.block.terminator)
        return Schedule(self.block, before, self.old, self.items, self.phis, dead_phis)

    def _visit(self, root: Item) -> None:
        if root in self.done:
            return
        self.done[root] = False
        path = [(root, self._needs(root))]
        while path:
            item, needs = path[-1]
            need = next(needs, None)
            if need is None:
                path.pop()
                self.done[item] = True
                if item not in self.gone:
                    self.items.append(item)
            elif need not in self.done:
                self.done[need] = False
                path.append((need, self._needs(need)))
            elif not self.done[need]:
                items = [each for each, _ in path]
                raise Unschedulable([each for each in items[items.index(need) :] if isinstance(each, Node)])

    def _needs(self, item: Item) -> Iterator[Item]:
        if isinstance(item, Instruction):
            for operand in item.operands if item not in self.gone else ():
                if isinstance(operand, Instruction):
                    yield from self._maker(operand)
        else:
            for need in item.choice.needs:
                if need in self.live:
                    yield need
                elif isinstance(need, Scalar):
                    yield from self._maker(need.instruction)
        for member in [item] if isinstance(item, Instruction) else item.members if type(item) is Pack else ():
            yield from (each for each in self._earlier(member) if each is not item)

    def _maker(self, value: Instruction) -> Iterator[Item]:
        if value in self.gone:
            yield self.gone[value]
        elif value in self.within:
            yield value

    def _earlier(self, it: Instruction) -> Iterator[Item]:
        """What does the work of the accesses and barriers that `it` must follow."""
        if self.region is None or it not in self.region.dependences.index:
            return
        dependences = self.region.dependences
        outside = dependences.index.get(self.old[0], 0)
        for earlier in dependences.members(dependences.after[dependences.index[it]] >> outside << outside):
            yield from self.packs.get(earlier, ())
            if earlier not in self.gone or earlier not in self.packs:
                yield earlier
