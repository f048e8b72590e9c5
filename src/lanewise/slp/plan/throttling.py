"""Chooses which packs to keep, and how scalar code gets the lanes that it still reads.

Every move is made on the plan itself and priced by it, external uses included, and is undone unless it gains.
"""

from __future__ import annotations

from collections.abc import Iterable

from lanewise.ir.builder import Builder
from lanewise.ir.types import VectorType
from lanewise.ir.values import Value
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import UNDECIDED, Choice, Mark, Node, Pack, Plan, Request, Scalar, via
from lanewise.slp.graph.policy import Policy, PolicyView
from lanewise.slp.packs.candidates import fallbacks, offers

EPSILON = 1e-6
_MAX_CASCADE = 40


class Throttle:
    """A plan, and the moves that improve it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.plan = Plan(self._decide, graph.scalars.original)
        self.policy = PolicyView(Policy(2))  # under which requests are met
        self.deadline = 0  # the step after which no further move is tried

    @property
    def spent(self) -> bool:
        return self.plan.steps > self.deadline

    def _decide(self, node: Node) -> Choice:
        if not isinstance(node, Scalar):
            self.plan.steps += len(node.lanes)
            return via(next(offers(self.graph, self.policy, node)))
        original, extract = self.graph.scalars.original(node), self._extraction(node)
        if extract is None:
            return original
        at_hand = all(need.refs or need.type.bits == 0 for need in original.needs)
        may_repeat = node.instruction.op not in ("phi", "freeze")
        return original if at_hand and original.cost <= extract.cost and may_repeat else extract

    def _extraction(self, node: Scalar) -> Choice | None:
        """The cheapest extract of a scalar from a live pack."""
        graph, it, found = self.graph, node.instruction, []
        for pack, lane in graph.holders.get(it, ()):
            if pack.refs and type(pack) is Pack and not pack.banned and not node.banned:
                assert isinstance(pack.type, VectorType)
                held = pack.type.scalar
                to_store = held is it.type and it.has_one_use and next(iter(it.users)).op == "store"
                if extension := "none" if held is it.type else graph.context.extension([it], held.bits):
                    found.append((graph.target.extract(pack.type, lane, to_store), pack, lane, extension))
        if not found:
            return None
        cost, pack, lane, extension = min(found, key=lambda each: each[0].weight)

        def build(builder: Builder, vector: Value) -> Value:
            return builder.cast(extension, builder.extract(vector, lane), it.type)

        return graph.choice(cost, node.block, (pack,), build, "extract")

    def packs(self, since: Mark) -> list[Pack]:
        return [node for node in self.plan.touched(since) if type(node) is Pack and node.refs]

    def settle(self, since: Mark) -> None:
        """Extract each lane of the new packs that is used outside; then let it stay scalar where that is cheaper."""
        graph, plan = self.graph, self.plan
        members = {member for pack in self.packs(since) for member in pack.members if member in graph.holders}
        rank, extracted = graph.context.regions.dominators.rank, []
        for member in sorted(members, key=lambda each: (each.op == "phi", rank[each.parent], each.order), reverse=True):
            inside = graph.scalars.of(member, member.parent)
            for node in graph.scalars.exits.get(member), inside:
                if isinstance(node, Scalar) and node.refs and plan.current(node).kind != "extract":
                    if choice := self._extraction(node):
                        plan.choose(node, choice)
                        extracted.append(node)
        for node in reversed(extracted):
            if node.refs and node.instruction.op != "freeze":
                mark = plan.mark()
                plan.choose(node, graph.scalars.original(node))
                if plan.cost > mark.cost + EPSILON * (node.instruction.op == "load") - EPSILON / 2:
                    plan.undo(mark)

    def throttle(self, since: Mark) -> None:
        """Cut off what costs more than it saves, from the leaves up."""
        for _ in range(3):
            before, margins = self.plan.cost, Margins(self)
            for node in margins.bottom_up(self.plan.touched(since)):
                if node.refs and not self.spent:
                    own, whole = margins.of(node)
                    if whole <= EPSILON and self.try_cut(node):
                        continue
                    if own < 0:
                        self.try_cut(node, peel=True)
            if self.plan.cost > before - EPSILON:
                return

    def try_cut(self, node: Node, peel: bool = False, depth: int = 0) -> bool:
        mark, loosened = self.plan.mark(), len(self.plan.loosened)
        self.cut(node, peel)
        orphans = list(dict.fromkeys(self.plan.loosened[loosened:]))
        del self.plan.loosened[loosened:]
        was_banned, node.banned = node.banned, True
        for orphan in orphans if depth < _MAX_CASCADE else ():
            if orphan.refs and not self.spent and _feeds_no_operation(orphan):
                if not self.try_cut(orphan, False, depth + 1) and peel:
                    self.try_cut(orphan, True, depth + 1)
        node.banned = was_banned
        if self.plan.cost < mark.cost + EPSILON * (-1 if depth else 0.1) and (
            self.plan.cost < mark.cost - EPSILON or not peel
        ):
            return True
        self.plan.undo(mark)
        return False

    def cut(self, node: Node, peel: bool = False) -> None:
        """Do without a pack, or a root's vectors. The packs that only fed it go too, unless it is just peeled off."""
        plan, graph = self.plan, self.graph
        readers = [node] if isinstance(node, Scalar) else readers_of(node)
        was_banned, node.banned = node.banned, True
        held = [node] if peel and not isinstance(node, Scalar) else list(node.choice.needs) if peel else []
        plan.acquire(held)
        for reader in readers:
            if reader.refs:
                plan.choose(reader, UNDECIDED)
        for reader in sorted(readers, key=lambda each: type(each) is Request):
            if reader.refs and reader.choice is UNDECIDED:
                if isinstance(reader, Scalar):
                    plan.choose(reader, graph.scalars.original(reader))
                else:
                    self.choose_best(reader, fallbacks(graph, reader))
        plan.release(held)
        node.banned = was_banned

    def choose_best(self, request: Node, candidates: list[Node]) -> None:
        plan, mark, prices = self.plan, self.plan.mark(), []
        for candidate in candidates if len(candidates) > 1 else ():
            plan.choose(request, via(candidate))
            prices.append(plan.cost)
            plan.undo(mark)
        plan.choose(request, via(candidates[prices.index(min(prices)) if prices else 0]))


def readers_of(node: Node) -> list[Node]:
    """The requests and scalars that read `node`, directly or through shuffles and casts."""
    found: list[Node] = []
    seen, pending = {node}, [node]
    while pending:
        for user in pending.pop().consumers():
            if user not in seen:
                seen.add(user)
                (found if type(user) in (Request, Scalar) else pending).append(user)
    return found


def _feeds_no_operation(pack: Node) -> bool:
    """Only scalar code reads it, and perhaps a phi that it may be keeping alive in turn."""
    return all(
        isinstance(reader, Scalar) or all(user.choice.kind == "phi" for user in reader.consumers())
        for reader in readers_of(pack)
    )


class Margins:
    """A low estimate of what each pack saves, alone and with all below it. Only a doubtful pack is tried for a cut."""

    def __init__(self, throttle: Throttle) -> None:
        self.graph, self.plan = throttle.graph, throttle.plan
        self._whole: dict[Node, float] = {}

    def bottom_up(self, nodes: Iterable[Node]) -> list[Node]:
        """The live packs and roots among `nodes`, each after those that it needs."""
        units = {node: None for node in nodes if node.refs and (type(node) is Pack or _is_root(node))}
        order, seen = [], set()
        for unit in units:
            stack = [(unit, False)]
            while stack:
                node, done = stack.pop()
                if done:
                    order.append(node)
                elif node not in seen and node in units:
                    seen.add(node)
                    stack += [(node, True), *((each, False) for each in _operand_cost(node)[1])]
        return order

    def of(self, node: Node) -> tuple[float, float]:
        moves, below = _operand_cost(node)
        own = -node.choice.cost - moves
        if isinstance(node, Scalar):
            own += self.graph.scalars.original(node).cost * sum(
                len(need.lanes) or need.type.count for need in node.choice.needs[:1]
            )
        for member in node.members:
            scalar = self.graph.scalars.of(member, member.parent)
            assert isinstance(scalar, Scalar)
            choice = self.plan.current(scalar)
            own += self.graph.scalars.original(scalar).cost - (choice.cost if scalar.refs else 0)
        for each in below:
            margin = self._whole.get(each, 0.0)
            self._whole[node] = self._whole.get(node, 0.0) + (margin if len(readers_of(each)) == 1 else min(margin, 0))
        self._whole[node] = whole = own + self._whole.get(node, 0.0)
        return own, whole


def _is_root(node: Node) -> bool:
    return type(node) is Scalar and node.choice.kind not in ("scalar", "extract", "stored", "")


def _operand_cost(node: Node) -> tuple[float, list[Node]]:
    """The price of the shuffles and gathers that feed `node`, and the packs that feed those."""
    packs: list[Node] = []
    cost, seen, pending = 0.0, set(), list(node.choice.needs)
    while pending:
        need = pending.pop()
        if need not in seen and type(need) is not Scalar:
            seen.add(need)
            if type(need) is Pack:
                packs.append(need)
            else:
                cost += need.choice.cost
                pending += need.choice.needs
    return cost, packs
