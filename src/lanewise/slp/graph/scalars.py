"""The nodes that stand for the code as it is. Each is made when first asked for, with one reference for each use."""

from functools import reduce

from lanewise.analysis.effects import is_removable
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import is_rare
from lanewise.ir.values import Value
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.nodes import UNOPENED, Choice, Node, Scalar, priced


class Scalars:
    def __init__(self, context: SlpContext) -> None:
        self._context = context
        self._given: dict[Value, Node] = {}  # arguments and constants
        self._inside: dict[Instruction, Scalar] = {}
        self.exits: dict[Instruction, Scalar] = {}  # for the uses after an instruction's loop, or in a fallback

    def of(self, value: Value, reader: Block) -> Node:
        """The node for `value`, as code in `reader` uses it."""
        if not isinstance(value, Instruction) or value.block not in self._context.regions.dominators.rank:
            if value not in self._given:
                self._given[value] = Node(value.type, reader, Choice(0.0, (), lambda _: value, 0.0, "given"))
            return self._given[value]
        inside = self._inside.get(value) or self._new(value)
        after = self.exits.get(value)
        return after if after and self._is_aside(value, reader, after.block) else inside

    def _is_aside(self, it: Instruction, reader: Block, home: Block) -> bool:
        loop = self._context.regions.loop(it.parent)
        return reader not in loop.blocks if loop and home not in loop.blocks else reader is home

    def original(self, node: Scalar) -> Choice:
        """The choice that leaves a scalar as it is."""
        if not hasattr(node, "original"):
            it = node.instruction
            readers = it.targets if it.op == "phi" else [it.parent] * len(it.operands)
            needs = [self.of(*each) for each in zip(it.operands, readers) if isinstance(each[0], Instruction)]
            cost, frequency = self._context.target.cost(it), self._context.regions.frequency(it.parent)
            node.original = priced(cost, frequency, needs, None, "scalar")
        return node.original

    def _new(self, it: Instruction) -> Scalar:
        node = self._inside[it] = Scalar(it.type, it.parent, UNOPENED)
        node.instruction, node.inside = it, None
        node.refs = sum(it.users.values()) + (not it.users or not is_removable(it, self._context.module))
        readers = [
            each for user in it.users if user.block is not it.block or user.op == "phi" for each in _readers(user, it)
        ]
        if readers and (home := self._seldom_run(it, readers)):
            after = self.exits[it] = Scalar(it.type, home)
            after.instruction, after.inside = it, node
            after.refs = sum(self._is_aside(it, reader, home) for reader in readers)
            after.original = after.choice = Choice(0.0, (node,), None, 0.0, "scalar")
            node.refs -= after.refs - 1
        return node

    def _seldom_run(self, it: Instruction, readers: list[Block]) -> Block | None:
        """Where some of `readers` can extract `it` for less than in its own block: after its loop, or in a fallback."""
        loop, dominators = self._context.regions.loop(it.parent), self._context.regions.dominators
        later = [reader for reader in readers if loop and reader not in loop.blocks]
        if loop and later:
            home = reduce(dominators.common, later) if all(map(dominators.rank.get, later)) else it.parent
            return None if home in loop.blocks else home
        fallbacks = (each for each in readers if is_rare(each) and each is not it.block)
        return next((each for each in fallbacks if each in dominators.rank), None)


def _readers(user: Instruction, value: Value) -> list[Block]:
    """The block of each use. A phi reads at the end of a predecessor."""
    if user.op == "phi":
        return [source for operand, source in zip(user.operands, user.targets) if operand is value]
    return [user.parent] * user.operands.count(value)
