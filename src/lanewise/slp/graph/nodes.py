"""A plan is data: a graph of nodes, each made in one chosen way from the nodes that it needs.

A node is paid for while something needs it. Scalars start out alive, with one reference a use, so
`Plan.cost` is the exact difference from the code as it stands: extracts, scalars that stay, and shared
packs included. A change costs time in proportion to what it brings to life or lets die.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from lanewise.cost.targets.interface import Cost
from lanewise.ir.function import Block, Instruction
from lanewise.ir.rewrite import Assumption
from lanewise.ir.types import Type
from lanewise.ir.values import Value
from lanewise.slp.graph.lanes import Lanes

Build = Callable[..., Value]  # takes a Builder, and the value of each need


class Choice(NamedTuple):
    cost: float  # weighted by how often its block runs
    needs: tuple[Node, ...]
    build: Build | None = None  # None keeps a scalar as it is, and hands on a request's only need
    latency: float = 0.0
    kind: str = ""


def priced(cost: Cost, frequency: float, needs: Iterable[Node], build: Build | None, kind: str) -> Choice:
    return Choice(cost.weight * frequency, tuple(needs), build, cost.latency, kind)


UNDECIDED = Choice(0.0, ())
UNOPENED = Choice(0.0, (), kind="scalar")  # a scalar as it is, whose operands have no nodes until it changes


class Node:
    """A value that is made in one fixed way: a shuffle, a gather, a cast."""

    __slots__ = ("assumptions", "banned", "block", "choice", "lanes", "members", "refs", "type", "users")

    def __init__(self, type: Type, block: Block, choice: Choice = UNDECIDED, lanes: Lanes = ()) -> None:
        self.type, self.block, self.choice, self.lanes = type, block, choice, lanes
        self.members: tuple[Instruction, ...] = ()  # the instructions whose work it does
        self.assumptions: tuple[Assumption, ...] = ()
        self.refs = 0
        self.users: dict[Node, None] = {}  # all that have ever needed it
        self.banned = False  # a pack that may not be used; a scalar that may not be extracted

    def consumers(self) -> list[Node]:
        return [user for user in self.users if user.refs and self in user.choice.needs]


class Pack(Node):
    """One vector operation, load or store, in place of its `members`."""

    __slots__ = ()


class Request(Node):
    """`lanes` are wanted as a vector in `block`, cut to the element type. Any node that holds them will do."""

    __slots__ = ()


class Scalar(Node):
    """An instruction of the function: it stays, is extracted from a pack, or is computed in another way."""

    __slots__ = ("inside", "instruction", "original")
    instruction: Instruction
    original: Choice
    inside: Scalar | None  # set where this stands only for the uses after the instruction's loop, or in a fallback


def via(offer: Node) -> Choice:
    """The choice that meets a request with `offer`."""
    return Choice(0.0, (offer,), kind="request")


class Mark(NamedTuple):
    length: int
    cost: float


class Outcome(NamedTuple):
    """A state of the plan that can be returned to."""

    cost: float
    states: list[tuple[Node, int, Choice]]


class Plan:
    def __init__(self, decide: Callable[[Node], Choice], original: Callable[[Scalar], Choice]) -> None:
        self.original = original
        self.decide = decide  # how to make a request or a scalar that comes to life
        self.cost = 0.0
        self.steps = 0
        self.loosened: list[Node] = []  # packs that lost a consumer and live on
        self._journal: list[tuple[Node, int, Choice]] = []

    def current(self, node: Node) -> Choice:
        if node.choice is UNOPENED:
            assert isinstance(node, Scalar)
            return self.original(node)
        return node.choice

    def choose(self, node: Node, choice: Choice) -> None:
        """Make the live `node` in another way. What both ways need stays alive throughout."""
        old = self.current(node)
        self._journal.append((node, node.refs, old))
        node.choice = choice
        self.cost += choice.cost - old.cost
        for need in choice.needs:
            need.users[node] = None
        self.acquire(choice.needs)
        self.release(old.needs)

    def acquire(self, nodes: Iterable[Node]) -> None:
        journal, stack = self._journal, list(nodes)[::-1]
        while stack:
            node = stack.pop()
            journal.append((node, node.refs, node.choice))
            node.refs += 1
            if node.refs == 1:
                self.steps += 1
                if type(node) is Request or type(node) is Scalar:
                    node.choice = self.decide(node)
                self.cost += node.choice.cost
                for need in reversed(node.choice.needs):
                    need.users[node] = None
                    stack.append(need)

    def release(self, nodes: Iterable[Node]) -> None:
        journal, stack = self._journal, list(nodes)
        while stack:
            node = stack.pop()
            journal.append((node, node.refs, node.choice))
            node.refs -= 1
            if node.refs == 0:
                self.steps += 1
                choice = self.current(node)
                self.cost -= choice.cost
                stack += choice.needs
            elif type(node) is Pack:
                self.loosened.append(node)

    def mark(self) -> Mark:
        return Mark(len(self._journal), self.cost)

    def undo(self, mark: Mark) -> None:
        journal = self._journal
        for node, refs, choice in reversed(journal[mark.length :]):
            node.refs, node.choice = refs, choice
        del journal[mark.length :]
        self.cost = mark.cost

    def touched(self, since: Mark) -> list[Node]:
        """The nodes that changed after `since`, in the order in which they first did."""
        return list({entry[0]: None for entry in self._journal[since.length :]})

    def outcome(self, since: Mark) -> Outcome:
        return Outcome(self.cost, [(node, node.refs, node.choice) for node in self.touched(since)])

    def restore(self, outcome: Outcome) -> None:
        """Return to `outcome`, from the state at which it began."""
        for node, refs, choice in outcome.states:
            self._journal.append((node, node.refs, node.choice))
            node.refs, node.choice = refs, choice
        self.cost = outcome.cost


START = Mark(0, 0.0)
