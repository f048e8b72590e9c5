"""Which blocks run before which, by Cooper, Harvey and Kennedy's iteration."""

from functools import reduce

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.values import Value


class DominatorTree:
    """Covers the blocks that the entry reaches. It is stale once a branch changes."""

    def __init__(self, function: Function) -> None:
        self.order = _reverse_postorder(function.entry)
        self.rank = {block: position for position, block in enumerate(self.order)}
        self.parent: dict[Block, Block] = {}  # the immediate dominator; the entry has none
        rank, parent = self.rank, self.parent
        self.back_edges = back_edges = list[tuple[Block, Block]]()  # all that lead to an earlier block, or to their own
        for position, block in enumerate(self.order[1:], 1):
            found = None
            for branch in block.branches:
                if (source := branch.block) and (at := rank.get(source)) is not None:
                    if at >= position:
                        back_edges.append((source, block))
                    else:
                        found = self.common(found, source) if found else source
            assert found
            parent[block] = found
        self._count()
        if not all(self.dominates(header, latch) for latch, header in back_edges):  # else one round is enough
            while self._improve():
                pass
            self._count()

    def _improve(self) -> bool:
        changed = False
        for block in self.order[1:]:
            found = reduce(self.common, [each for each in block.predecessors if each in self.rank])
            changed |= self.parent[block] is not found
            self.parent[block] = found
        return changed

    def _count(self) -> None:
        """The size of each subtree, and each block's number in preorder."""
        parent, later = self.parent, self.order[1:]
        size = self._size = dict.fromkeys(self.order, 1)
        for block in reversed(later):
            size[parent[block]] += size[block]
        number, free = {self.order[0]: 0}, {self.order[0]: 1}
        self._number = number
        for block in later:
            number[block] = at = free[parent[block]]
            free[parent[block]], free[block] = at + size[block], at + 1

    def common(self, first: Block, second: Block) -> Block:
        """The nearest block that dominates both."""
        while first is not second:
            if self.rank[first] > self.rank[second]:
                first = self.parent[first]
            else:
                second = self.parent[second]
        return first

    def dominates(self, first: Block, second: Block) -> bool:
        """A block dominates itself. The answer is no where either cannot be reached."""
        if first not in self._number or second not in self._number:
            return False
        return 0 <= self._number[second] - self._number[first] < self._size[first]

    def available(self, value: Value, at: Instruction) -> bool:
        """Whether code placed just before `at` may read `value`."""
        if not isinstance(value, Instruction):
            return True
        if value.op == "invoke":
            normal = value.targets[0]
            return len(normal.branches) == 1 and self.dominates(normal, at.parent)
        return value.order < at.order if value.block is at.block else self.dominates(value.parent, at.parent)


def _reverse_postorder(entry: Block) -> list[Block]:
    order, seen, stack = [], {entry}, [(entry, reversed(entry.successors))]
    while stack:
        for successor in stack[-1][1]:
            if successor not in seen:
                seen.add(successor)
                stack.append((successor, reversed(successor.successors)))
                break
        else:
            order.append(stack.pop()[0])
    return order[::-1]
