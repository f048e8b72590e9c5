"""Phis that are only ever overwritten: a last match, or a minimum with what came with it, such as its index.

Each lane makes its own choice and notes when. The best of those is the loop's, ties and NaNs included.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from lanewise.analysis.loops import Loop
from lanewise.ir.function import Block, Instruction
from lanewise.ir.operations import inverse_predicate, swapped_predicate
from lanewise.ir.types import I1
from lanewise.ir.values import ConstInt, Value
from lanewise.loop.legality.body import Body

_EXTREMES = {"smin": "sl", "smax": "sg", "umin": "ul", "umax": "ug"}


class Fork(NamedTuple):
    """A select's condition and arms, or a phi's block and what its edges bring."""

    by: Value | Block
    ways: tuple[Tree, ...]


Tree = Fork | Literal["kept", "new"]


class Selection(NamedTuple):
    phis: list[Instruction]
    tree: Tree  # says when they are overwritten
    links: set[Instruction]
    key: Instruction | None = None
    candidate: Value | None = None  # for the key
    predicate: str = ""  # by which it beats the key

    @property
    def stops_at_nan(self) -> bool:
        """A NaN overwrites the key, and anything overwrites a NaN. The scalar loop has to do that."""
        return self.key is not None and self.key.type.text in ("float", "double") and self.predicate[0] == "u"


def dependents(phis: Sequence[Instruction], loop: Loop) -> set[Instruction]:
    found, pending = set(phis), list(phis)
    while pending:
        new = [user for user in pending.pop().users if user not in found and loop.defines(user)]
        found.update(new)
        pending += new
    return found


def selections(phis: list[Instruction], body: Body) -> Iterator[Selection]:
    taken: set[Instruction] = set()
    for phi in sorted(phis, key=lambda each: not any(user.predicate for user in each.users)):
        if phi not in taken and (found := _Reader(phi, body).selection()) and taken.isdisjoint(found.phis):
            taken.update(found.phis)
            yield found


class _Reader:
    def __init__(self, first: Instruction, body: Body) -> None:
        self.first, self.body, self.loop = first, body, body.loop
        self.links = dependents([first], body.loop)
        self.test = next((each for each in first.users if each.predicate and each in self.links), None)
        self.candidate = self.test and self.test.operands[self.test.operands[0] is first]
        self.seen: set[Value | None] = {self.test, None}

    def selection(self) -> Selection | None:
        loop, first = self.loop, self.first
        phis = [phi for phi in loop.header.phis if phi in self.links]
        nexts = [phi.incoming(loop.latch) for phi in phis]
        leaving = (user for it in self.links.difference(nexts) for user in it.users if not loop.defines(user))
        if self.candidate in self.links or any(user.targets == (loop.latch,) for user in leaving):
            return None
        tree, *others = (self._tree(value, phi) for phi, value in zip(phis, nexts))
        if (
            tree in (None, "new", "kept")
            or any(each != tree for each in others)
            or not self.links <= {*self.seen, *phis}
        ):
            return None
        assert tree
        if not self.test:
            return Selection(phis, tree, self.links)
        outcome, *more = set(self._outcomes(tree, None))
        if more or outcome is None or (predicate := self._predicate(outcome))[1:] not in ("lt", "le", "gt", "ge"):
            return None
        found = Selection(phis, tree, self.links, first, self.candidate, predicate)
        is_plain = tree in (Fork(self.test, ("new", "kept")), Fork(self.test, ("kept", "new")))
        return None if found.stops_at_nan and not is_plain else found

    def _predicate(self, outcome: bool) -> str:
        assert self.test
        predicate = self.test.predicate if outcome else inverse_predicate(self.test.op, self.test.predicate)
        return predicate if self.test.operands[0] is self.candidate else swapped_predicate(predicate)

    def _outcomes(self, tree: Tree, known: bool | None) -> Iterator[bool | None]:
        """Those of the test under which a new value is taken."""
        if isinstance(tree, Fork):
            for way, outcome in zip(tree.ways, (True, False) if tree.by is self.test else [known] * len(tree.ways)):
                yield from self._outcomes(way, outcome)
        elif tree == "new":
            yield known

    def _tree(self, value: Value, phi: Instruction) -> Tree | None:
        is_key = phi is self.first and self.test is not None
        if value is phi:
            return "kept"
        if not isinstance(value, Instruction) or value not in self.links:
            return None if is_key and value is not self.candidate else "new"
        self.seen.add(value)
        if value.op in _EXTREMES and self.test and is_key and set(value.operands) == {phi, self.candidate}:
            holds = self._predicate(True)[:2] == _EXTREMES[value.op]
            is_alike = self._predicate(holds)[:2] == _EXTREMES[value.op]
            return Fork(self.test, ("new", "kept") if holds else ("kept", "new")) if is_alike else None
        if value.block is self.loop.header and value.op == "phi":
            return None
        if value.op not in ("select", "phi") or not self.body.is_top_level(value):
            return None
        sources = self.body.edges_into(value.parent)
        arms = value.operands[1:] if value.op == "select" else [value.incoming(source) for source, _ in sources]
        if len(ways := tuple(filter(None, (self._tree(each, phi) for each in arms)))) < len(arms):
            return None
        return self._fork(value.operands[0], *ways) if value.op == "select" else Fork(value.parent, ways)

    def _fork(self, condition: Value, then: Tree, otherwise: Tree) -> Tree | None:
        """`a && b` becomes one fork inside another, with the key's test innermost."""
        if condition is self.test or condition not in self.links:
            return Fork(condition, (then, otherwise))
        self.seen.add(condition)
        match condition:
            case Instruction(op="and", operands=[a, b]) | Instruction(op="select", operands=[a, b, ConstInt(value=0)]):
                if (
                    condition.type is I1
                    and self.test in (a, b)
                    and (guard := b if a is self.test else a) not in self.links
                ):
                    return Fork(guard, (Fork(self.test, (then, otherwise)), otherwise))
        return None
