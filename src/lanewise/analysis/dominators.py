"""Which blocks run before which, by Cooper, Harvey and Kennedy's iteration."""

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.values import Value


class DominatorTree:
    """Covers the blocks that the entry reaches. It is stale once a branch changes."""

    def __init__(self, function: Function) -> None:
        self.order = _reverse_postorder(function.entry)
        self.rank = {block: position for position, block in enumerate(self.order)}
        self.parent: dict[Block, Block] = {}  # the immediate dominator; the entry has none
        sources = {block: [each for each in block.predecessors if each in self.rank] for block in self.order[1:]}
        parent, changed = self.parent, True
        while changed:
            changed = False
            for block, found in sources.items():
                first, *others = [each for each in found if each in parent or each is self.order[0]]
                for other in others:
                    first = self.common(first, other)
                if parent.get(block) is not first:
                    parent[block], changed = first, True
        self.children: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order[1:]:
            self.children[self.parent[block]].append(block)
        self._size = dict.fromkeys(self.order, 1)
        for block in self.order[:0:-1]:
            self._size[self.parent[block]] += self._size[block]
        self._number = {function.entry: 0}  # in preorder
        for block in self.order:
            number = self._number[block] + 1
            for child in self.children[block]:
                self._number[child], number = number, number + self._size[child]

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
