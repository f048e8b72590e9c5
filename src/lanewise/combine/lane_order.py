"""The `lane-order` pass: a web of lane-wise operations works in any order of its lanes, and gets the cheapest.

Shuffles at the web's edge are merged with the change. Unlike a fold, this sees values with many users. In a loop of
one block, a web includes the phis that it carries, so that its shuffles can leave the loop.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from lanewise.combine.candidates import as_lanewise, as_operation
from lanewise.cost.tuning import USUAL_TRIPS
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.rewrite import Rewrite, Span
from lanewise.ir.types import VectorType
from lanewise.ir.values import Poison, Value, const_vector, lanes_of, poison
from lanewise.session import Session

Order = tuple[int, ...]  # lane i of a reordered value holds what lane order[i] did
_ROUNDS, _MAX_MEMBERS, _MAX_ORDERS, _LEAST_GAIN = 3, 200, 6, 0.9


class _Move(NamedTuple):
    """A shuffle. An operand that is in the web stands for its reordered self."""

    first: Value
    second: Value
    mask: tuple[int, ...]


def run(session: Session) -> None:
    for block in session.function.blocks if session.target.vector_bits else ():
        for _ in range(_ROUNDS):  # two webs become one where the shuffles between them have gone
            if not sum(_Web(session, members).reorder() for members in _webs(block)):
                break


def _webs(block: Block) -> Iterator[list[Instruction]]:
    """Each is found when the one before has been dealt with."""
    seen: set[Instruction] = set()
    for start in [it for it in block if it.op == "shufflevector"]:
        for member in [user for user in start.users if start.block]:
            if member not in seen and _is_member(member, block):
                seen.add(member)
                web = [member]
                for it in web:
                    near = dict.fromkeys(each for each in (*it.operands, *it.users) if each not in seen)
                    fresh = [each for each in near if isinstance(each, Instruction) and _is_member(each, block)]
                    web += fresh
                    seen.update(fresh)
                if len(web) <= _MAX_MEMBERS:
                    yield sorted(web, key=lambda each: each.order)


def _is_member(value: Value, block: Block) -> bool:
    if isinstance(value, Instruction) and value.op == "phi":
        if value.block is not block or len(value.targets) != 2 or value.targets.count(block) != 1:
            return False
        has_room = all(each.terminator.op == "br" for each in value.targets)
        return has_room and all(
            it.op != "phi" and _is_member(it, block) for it in (value.incoming(block), *value.users)
        )
    it = as_lanewise(value)
    return bool(it and it.block is block and isinstance(it.type, VectorType) and OPERATIONS[it.op].speculatable)


class _Web:
    def __init__(self, session: Session, members: list[Instruction]) -> None:
        self.session, self.members, self.count = session, dict.fromkeys(members), members[0].type.count
        self.block, self.phis = members[0].parent, [it for it in members if it.op == "phi"]
        operands = (
            each for it in members[len(self.phis) :] for each in it.operands if isinstance(each.type, VectorType)
        )
        self.inputs = [each for each in dict.fromkeys(operands) if each not in self.members and not lanes_of(each)]
        self.entries = [it for each in self.inputs if (it := as_operation(each, "shufflevector"))]
        users = dict.fromkeys(user for it in members for user in it.users if user not in self.members)
        self.exits = [each for each in users if each.op == "shufflevector" and each.block is members[0].block]
        known = {*members, *self.exits}
        self.results = [it for it in members if not known.issuperset(it.users)]
        self.results += [it for it in self.exits if not self._only_feeds_members(it)]

    def _only_feeds_members(self, it: Instruction) -> bool:
        return all(user in self.members for user in it.users)

    def reorder(self) -> bool:
        orders = list(dict.fromkeys(self._orders()))[:_MAX_ORDERS]
        if not orders or self._may_be_idiom():
            return False
        best = min(orders, key=self._price)
        pays = self._price(best) + _LEAST_GAIN < self._price(tuple(range(self.count)))
        return pays and self.session.commit(self._rewrite(best))

    def _orders(self) -> Iterator[Order]:
        """Those under which a shuffle at the edge would do nothing."""
        for shuffle in (*self.entries, *self.exits):
            if sorted(shuffle.indices) == list(range(self.count)):
                mask = tuple(shuffle.indices)
                yield mask if shuffle.operands[0] in self.members else _inverse(mask)

    def _may_be_idiom(self) -> bool:
        """The back end makes one instruction of a blend of two operations, or of sums of neighbours, in their order."""
        if any(not isinstance(it.operands[1], Poison) or it.type.count < self.count for it in self.exits):
            return True
        picks = (it for it in self.entries if sorted(it.indices) != [*range(self.count)])
        return any(it.operands[0].op in ("mul", "fadd", "fsub") for it in picks)

    def _move(self, value: Value, order: Order, into_web: bool) -> _Move:
        """What gives `value` for the web to read, or in its old order for others."""
        shuffle = as_operation(value, "shufflevector")
        if shuffle and (shuffle in self.exits or self.members.keys().isdisjoint(shuffle.operands)):
            first, second, mask = shuffle.operands[0], shuffle.operands[1], tuple(shuffle.indices)
        else:
            first, second, mask = value, poison(value.type), tuple(range(self.count))
        if first in self.members:
            place = _inverse(order)
            mask = tuple(place[lane] if 0 <= lane < self.count else -1 for lane in mask)
        return _Move(first, second, tuple(mask[lane] for lane in order) if into_web else mask)

    def _price(self, order: Order) -> float:
        moves = {self._move(each, order, True) for each in self.inputs}
        after = [it for it in self.results if self.phis and self._leaves_the_loop(it)]
        moves |= {self._move(each, order, False) for each in self.results if each not in after}
        staying = (it for it in self.entries if it not in self.exits and not self._only_feeds_members(it))
        moves -= {self._move(it, order, False) for it in staying}
        once = [self._move(it, order, False) for it in after] + [self._move(it, order, True) for it in self.phis]
        return self._weight(moves) + self._weight(once) / USUAL_TRIPS

    def _leaves_the_loop(self, result: Instruction) -> bool:
        return all(it in self.members or it in self.exits or it.block is not self.block for it in result.users)

    def _weight(self, moves: Iterable[_Move]) -> float:
        return sum(
            self.session.target.shuffle(first.type, mask).weight
            for first, _, mask in moves
            if isinstance(first.type, VectorType) and mask != tuple(range(first.type.count))
        )

    def _rewrite(self, order: Order) -> Rewrite:
        copies: dict[Value, Instruction] = {}
        made: dict[_Move, Value] = {}
        changes, replacements = dict[Instruction, list[Instruction]](), dict[Instruction, Value]()

        def moved(value: Value, into_web: bool) -> Value:
            if (move := self._move(value, order, into_web)) not in made:
                made[move] = build.shuffle(copies.get(move.first, move.first), move.second, move.mask)
            return made[move]

        def operand(value: Value) -> Value:
            if lanes := lanes_of(value):
                return const_vector([lanes[lane] for lane in order])
            return copies.get(value) or (moved(value, True) if isinstance(value.type, VectorType) else value)

        for it in sorted([*self.members, *self.exits], key=lambda each: each.order):
            build = Builder(it)
            if it in self.members:
                copies[it] = build.add(it.copy(None if it in self.phis else [operand(each) for each in it.operands]))
            if it in self.results:
                replacements[it] = moved(it, False)
            changes[it] = build.made
        rewrite = Rewrite.scattered("lanes-reordered", changes, replacements)
        return self._with_phis(rewrite, copies, order) if self.phis else rewrite

    def _with_phis(self, rewrite: Rewrite, copies: dict[Value, Instruction], order: Order) -> Rewrite:
        (entry,) = set(self.phis[0].targets) - {self.block}
        build = Builder(entry.terminator)
        for phi in self.phis:
            start = build.shuffle(phi.incoming(entry), poison(phi.type), order)
            copies[phi].rewire([start, copies[phi.incoming(self.block)]], [entry, self.block])
        spans, lanes = [Span(entry.terminator, [], build.made), *rewrite.spans], {copies[it]: [it] for it in self.phis}
        return replace(rewrite, spans=spans, phi_lanes=lanes, phi_order=order)


def _inverse(order: Order) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))
