"""The control flow of one iteration, and which of its values differ from lane to lane.

Lanes run through the body in one fixed order, each block under a mask. A side exit is not followed: if a lane
would take one, the whole group of iterations is handed back to the scalar loop.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence

from lanewise.analysis.loops import Loop, LoopForest
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import I1
from lanewise.ir.values import Value, const_int

Node = Block | Loop  # of one level of the nest: a block, or an inner loop as a whole
Edge = tuple[Block, Block]


class Obstacle(Exception):
    """Why a loop's iterations cannot be lanes. The cause is one of a `Remark`'s."""

    def __init__(self, cause: str, message: str, *culprits: Instruction) -> None:
        super().__init__(message)
        self.cause, self.culprits = cause, culprits


class Body:
    """Of a plain, closed loop. In a `masked` one, some lanes may be off from the start."""

    def __init__(self, loop: Loop, forest: LoopForest, side_exits: Mapping[Block, Block], masked: bool = False) -> None:
        self.loop, self.forest, self.side_exits, self.is_masked = loop, forest, side_exits, masked
        self.nodes: dict[Loop, list[Node]] = {}
        self.leader: dict[Node, Node] = {}  # the first node of its level that runs exactly when it does
        for each in loop.nest():
            self._order(each)
        self.instructions = [each for block in self._blocks(loop) for each in block]
        self.position = {each: index for index, each in enumerate(self.instructions)}
        # Up to here a lane may be one that the scalar loop would never have reached.
        self.last_exit = max((self.end_of(block) for block in self.side_exits), default=-1)
        self.varying: set[Value] = set(loop.header.phis)
        self.divergent: set[Loop] = set()  # inner loops that lanes leave at different times
        self._lanes: dict[Node | Edge, Hashable] = {}  # equal where the same lanes are active, if any is
        known = None
        while known != (known := (len(self.varying), len(self.divergent))):
            self._spread(loop, loop if masked else None)

    def successors(self, block: Block) -> list[Block]:
        return [each for each in block.successors if each in self.loop.blocks]

    def exits(self, inner: Loop) -> list[Edge]:
        return [edge for edge in inner.exits if edge[1] in self.loop.blocks]

    def edges_into(self, node: Node) -> list[Edge]:
        if isinstance(node, Loop):
            return [(node.entries[0], node.header)]
        return [(source, node) for source in node.predecessors if source in self.loop.blocks]

    def operands(self, it: Instruction) -> list[Value]:
        """But for what a phi gets from a block that lanes never come to."""
        return [value for value, _ in self.forest.incoming(it)] if it.op == "phi" else it.operands

    def is_join(self, phi: Instruction) -> bool:
        """Whether ways meet in it within one iteration of one loop."""
        level, edges = self.forest.innermost[phi.parent], self.edges_into(phi.parent)
        return phi.block is not level.header and self.forest.innermost[edges[0][0]] is level

    def is_top_level(self, instruction: Instruction) -> bool:
        return self.forest.innermost[instruction.parent] is self.loop

    def is_partial(self, block: Block) -> bool:
        """Whether it may run for some of the lanes only."""
        return self._lanes[block] is not None

    def is_lanes_only(self, block: Block) -> bool:
        """Whether no branch before it goes one way for all lanes."""
        ends = (it for it in self.instructions[: self.position[block.terminator]] if it.op == "br")
        return not self.loop.children and all(it in self.varying or len(self.successors(it.parent)) < 2 for it in ends)

    def is_unconditional(self, block: Block) -> bool:
        return self.leader[block] is self.loop.header

    def is_partition(self, blocks: Sequence[Block]) -> bool:
        """Whether each iteration runs just one of these blocks, which are of the top level."""
        origins = [_origin(each) for each in blocks]
        counts: dict[Node, set[int]] = {}  # how many of them a path can have passed
        for node in self.nodes[self.loop]:
            edges = [] if node is self.loop.header else self.edges_into(node)
            earlier = {count for source, _ in edges for count in counts[self._node(source, self.loop)]} or {0}
            counts[node] = {count + (origins.count(node) if isinstance(node, Block) else 0) for count in earlier}
        return counts[self.loop.latch] == {1}

    def is_speculative(self, instruction: Instruction) -> bool:
        return self.position[instruction] <= self.last_exit

    def _blocks(self, loop: Loop) -> Iterator[Block]:
        for node in self.nodes[loop]:
            yield from self._blocks(node) if isinstance(node, Loop) else (node,)

    def end_of(self, block: Block) -> int:
        node = self._node(block, self.loop)
        return max(self.position[each.terminator] for each in (node.blocks if isinstance(node, Loop) else [node]))

    def _node(self, block: Block, level: Loop) -> Node:
        inner = self.forest.innermost[block]
        while inner is not level and inner.parent is not level and inner.parent:
            inner = inner.parent
        return block if inner is level else inner

    def _order(self, level: Loop) -> None:
        nodes = self.nodes[level] = list(dict.fromkeys(self._node(block, level) for block in level.blocks))
        after: dict[Node, set[Node]] = {}  # the nodes that every way on from it passes
        before: dict[Node, list[Node]] = {node: [] for node in nodes}
        for node in reversed(nodes):
            targets = [to for _, to in self.exits(node)] if isinstance(node, Loop) else self.successors(node)
            if isinstance(node, Loop) and any(to not in level.blocks for to in targets):
                raise Obstacle("unsupported", "a jump leaves two inner loops at once")
            inside = [self._node(to, level) for to in targets if to in level.blocks and to is not level.header]
            after[node] = {node}
            if len(inside) == len(targets):
                after[node] |= set.intersection(*(after[each] for each in inside))
            for each in inside:
                before[each].append(node)
        dominators: dict[Node, set[Node]] = {}
        for node in nodes:
            above = set.intersection(*(dominators[each] for each in before[node])) if before[node] else set()
            dominators[node] = above | {node}
            self.leader[node] = next(each for each in nodes if each in dominators[node] and node in after[each])

    def _spread(self, level: Loop, active: Hashable) -> None:
        lanes = self._lanes
        for node in self.nodes[level]:
            arriving = {active} if node is level.header else {lanes[edge] for edge in self.edges_into(node)}
            joins = len(arriving) > 1
            leader = self.leader[node]
            lanes[node] = lanes[leader] if leader is not node else node if joins else arriving.pop()
            if isinstance(node, Loop):
                self._spread_through(node)
                continue
            for each in node:
                if not self.varying.isdisjoint(self.operands(each)) or (joins and each.op == "phi"):
                    self.varying.add(each)
            targets = self.successors(node)
            forks = len(targets) > 1 and node.terminator in self.varying
            for to in targets:
                lanes[node, to] = (node, to) if forks else lanes[node]

    def _spread_through(self, inner: Loop) -> None:
        active = inner if inner in self.divergent else self._lanes[inner]
        self._spread(inner, active)
        if any(self._lanes[edge] != active for edge in self.exits(inner)):
            self.divergent.add(inner)
        if inner in self.divergent:
            for edge in self.exits(inner):
                self._lanes[edge] = ("left by", edge)
                self.varying.update(edge[1].phis)


def _origin(block: Block) -> Block:
    """A block behind a branch on a phi of constants runs just if the block does that gave that phi its value."""
    if len(block.branches) == 1 and (end := block.predecessors[0].terminator).operands:
        flag = end.operands[0]
        if isinstance(flag, Instruction) and flag.op == "phi" and flag.operands == [const_int(I1, 1), const_int(I1, 0)]:
            source = flag.targets[end.targets.index(block)]
            return source if len(source.successors) == 1 else block
    return block
