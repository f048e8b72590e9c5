"""Finds the best plan for a cluster of seeds: policies compete, each is throttled, and the winner is refined."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.slp.graph.lanes import padded
from lanewise.slp.graph.nodes import UNDECIDED, Choice, Node, Outcome, Pack, Request, via
from lanewise.slp.graph.policy import Policy, PolicyView
from lanewise.slp.packs.candidates import computed_pack, offers
from lanewise.slp.packs.stores import store_packs
from lanewise.slp.plan.latency import latency_penalty
from lanewise.slp.plan.throttling import EPSILON, Throttle
from lanewise.slp.seeds.clusters import Cluster
from lanewise.slp.seeds.seeds import Seed
from lanewise.vector.elements import power_of_two

_BASE_STEPS, _STEPS_EACH = 400, 12  # one attempt's budget: this many, and this many for each instruction
_ATTEMPTS = 10  # the whole search's budget, in attempts
_MAX_OFFERS = _MAX_CARRIED = 4
_AMPLE = 0.6  # of its instructions: where the widest vectors save this much, narrower ones do not save more
_HOPELESS = 1.0  # for each instruction: where the first packs cost this much more than they save, no policy gains
_SMALL = 60  # instructions; in a larger cluster, like operations gain at the widest vectors or not at all
_VALUES = {"mixed": ("alternate", "split", "regroup"), "cut": ("start", "formula", "end")}  # the rest are switches
_FIELDS = ("cut", "dots", "butterflies", "mixed", "merge", "narrow", "sums", "by_address", "odd", "unique")


class Attempt(NamedTuple):
    price: float  # the plan's change in cost, with what it adds to loop-carried chains
    policy: Policy
    outcome: Outcome
    adopted: Outcome | None  # before throttling; kept only for explanations


class Search:
    def __init__(self, throttle: Throttle, cluster: Cluster) -> None:
        self.throttle, self.plan, self.graph = throttle, throttle.plan, throttle.graph
        self.seeds = [seed for seed in cluster.seeds if all(map(_exists, (*seed.instructions, *seed.lanes)))]
        self.size, self.runs = len(cluster.instructions), cluster.runs(self.graph.context.regions)
        self.allowance = _BASE_STEPS + _STEPS_EACH * self.size
        self.limit = self.plan.steps + _ATTEMPTS * self.allowance
        self.start = self.plan.mark()
        self.attempts: dict[Policy, Attempt] = {}
        self.consulted: set[str] = set()  # the fields of the policy that made a difference to some attempt
        self.unthrottled = 0.0  # the last attempt's price, with all its packs
        self.granted = 0  # the most lanes that some attempt gave a seed
        self.blocked: list[list[Instruction]] = []  # adjacent stores that have to wait for one another

    def run(self) -> list[Attempt]:
        """The attempts, the best first. The plan is left as it was."""
        if any(seed.kind != "like" for seed in self.seeds):
            self._compete()
        self._add_like(self._refined(), halves=self.size <= _SMALL)
        return self._ranked()

    def run_once(self) -> list[Attempt]:
        """Only the first policy, at the widest vectors."""
        if (lanes := self._widest()) > 1:
            if any(seed.kind != "like" for seed in self.seeds):
                self._attempt(Policy(lanes))
            else:
                self._add_like(self._best(), halves=False)
        return self._ranked()

    def _compete(self) -> None:
        """Find the best policy for the widest vectors, then halve the width for as long as that may gain."""
        if (lanes := self._widest()) < 2:
            return
        if self._attempt(Policy(lanes)).price >= 0 and self.unthrottled > _HOPELESS * self.runs:
            return
        best = self._vary(Policy(lanes), _FIELDS)
        lanes, limit = power_of_two(self.granted) // 2, self.limit
        while lanes >= 2 and -_AMPLE * self.runs < best.price <= 0:
            self.limit = max(limit, self.plan.steps + self.allowance)
            narrower = self._attempt(replace(best.policy, lanes=lanes))
            if narrower.price < best.price:
                narrower = self._vary(narrower.policy, _FIELDS)
            if narrower.price > best.price + EPSILON:
                return
            best, lanes = narrower, lanes // 2

    def _best(self) -> Attempt:
        return next(iter(self._ranked()), None) or Attempt(0.0, Policy(2), self.plan.outcome(self.start), None)

    def _refined(self) -> Attempt:
        plan, throttle, best = self.plan, self.throttle, self._best()
        throttle.policy = PolicyView(best.policy)
        plan.restore(best.outcome)
        self._refine()
        refined, price = plan.outcome(self.start), self._price()
        if price < best.price - EPSILON:
            best = self.attempts[best.policy] = best._replace(price=price, outcome=refined)
        plan.undo(self.start)
        return best

    def _add_like(self, best: Attempt, halves: bool) -> None:
        """Add to an attempt what like operations with no root can gain; with `halves`, at each width."""
        plan, throttle = self.plan, self.throttle
        alike = [seed for seed in self.seeds if seed.kind == "like"]
        lanes = self._widest()
        while alike and lanes >= 2:
            policy = replace(best.policy, lanes=lanes, rootless=True)
            throttle.policy = PolicyView(policy)
            throttle.deadline = plan.steps + 2 * self.allowance
            if best.price < 0:
                plan.restore(best.outcome)
            rooted = plan.mark()
            for seed in alike:
                self._try_like(seed)
            throttle.deadline = plan.steps + self.allowance
            throttle.throttle(rooted)
            self.attempts[policy] = Attempt(self._price(), policy, plan.outcome(self.start), best.adopted)
            plan.undo(self.start)
            lanes = min(lanes, power_of_two(throttle.policy.widest)) // 2 * halves

    def _widest(self) -> int:
        stored = sum(len(seed.lanes) for seed in self.seeds if seed.kind == "stores")
        most = 0
        for seed in self.seeds:
            count = power_of_two(stored if seed.kind == "stores" else len(seed.lanes))
            most = max(most, min(count, self.graph.context.register_lanes(seed.lanes[-1].type, seed.lanes[-1])))
        return min(most, self.graph.context.options.slp_max_vf or most)

    def _ranked(self) -> list[Attempt]:
        return sorted(self.attempts.values(), key=lambda attempt: attempt.price)

    def _vary(self, policy: Policy, fields: tuple[str, ...]) -> Attempt:
        """Try each other value of those `fields` that made a difference, and keep it if it is better."""
        best = self._attempt(policy)
        for field in fields:
            for value in _VALUES.get(field, (True, False)) if field in self.consulted else ():
                if self.plan.steps < self.limit:
                    other = self._attempt(replace(best.policy, **{field: value}))  # type: ignore[arg-type]
                    best = other if other.price < best.price - EPSILON else best
        return best

    def _attempt(self, policy: Policy) -> Attempt:
        if policy not in self.attempts:
            graph, plan, throttle = self.graph, self.plan, self.throttle
            throttle.policy, throttle.deadline = PolicyView(policy), plan.steps + self.allowance
            self._adopt_stores()
            for seed in self.seeds:
                self._adopt_root(seed)
            throttle.settle(self.start)
            self.unthrottled = plan.cost - self.start.cost
            adopted = plan.outcome(self.start) if graph.context.options.explain else None
            throttle.deadline = plan.steps + self.allowance
            throttle.throttle(self.start)
            self.attempts[policy] = Attempt(self._shorten_chains(), policy, plan.outcome(self.start), adopted)
            self.consulted.update(throttle.policy.read)
            self.granted = max(self.granted, throttle.policy.widest)
            plan.undo(self.start)
        return self.attempts[policy]

    def _shorten_chains(self) -> float:
        """Throttling sees no latency: where that undoes the gain, try carried vectors as scalars. Returns the price."""
        plan, price = self.plan, self._price()
        if price > 0 > plan.cost - self.start.cost:
            loop_of = self.graph.context.regions.loop
            phis = (pack for pack in self.throttle.packs(self.start) if pack.choice.kind == "phi")
            carried = [pack for pack in phis if (loop := loop_of(pack.block)) and loop.header is pack.block]
            for pack in carried if len(carried) <= _MAX_CARRIED else ():
                mark = plan.mark()
                self.throttle.cut(pack)
                self.throttle.throttle(self.start)
                if (shorter := self._price()) < price - EPSILON:
                    price = shorter
                else:
                    plan.undo(mark)
        return price

    def _price(self) -> float:
        return self.plan.cost - self.start.cost + latency_penalty(self.graph, self.plan, self.start)

    def _adopt_stores(self) -> None:
        runs = [seed.instructions for seed in self.seeds if seed.kind == "stores"]
        found = store_packs(self.graph, self.throttle.policy, runs)
        self.blocked += found.blocked
        self.granted = max(self.granted, found.widest)
        for pack in found.packs:
            stored = Choice(0.0, (pack,), None, 0.0, "stored")
            for store in pack.members:
                self.plan.choose(self.graph.scalars.of(store, store.parent), stored)

    def _adopt_root(self, seed: Seed) -> None:
        root = seed.instructions[0]
        if (
            seed.choose
            and self._is_scalar(root)
            and self.graph.region_of([root])
            and (choice := seed.choose(self.graph, self.throttle.policy))
        ):
            self.plan.choose(self.graph.scalars.of(root, root.parent), choice)

    def _is_scalar(self, it: Instruction) -> bool:
        node = self.graph.scalars.of(it, it.parent)
        return node.refs > 0 and node.choice.kind in ("scalar", "reduction")

    def _try_like(self, seed: Seed) -> None:
        """Pack operations that no root leads to, where that pays for extracting them."""
        graph, plan, policy = self.graph, self.plan, self.throttle.policy
        left = [it for it in seed.instructions if self._is_scalar(it)]
        for layer in self._layers(left) if len(left) > 1 and not self.throttle.spent else ():
            for lanes in policy.slices(graph.context.shapes.in_memory_order(layer)):
                if not self.throttle.spent and (pack := computed_pack(graph, policy, padded(lanes))):
                    mark = plan.mark()
                    plan.acquire([pack])
                    self.throttle.settle(mark)
                    plan.release([pack])
                    if plan.cost < mark.cost + EPSILON and not graph.context.regions.loop(pack.block):
                        continue  # it is throttled last: a later pack may read as vectors what is extracted now
                    self.throttle.throttle(mark)
                    if plan.cost > mark.cost - EPSILON:
                        plan.undo(mark)
                    elif graph.context.regions.loop(pack.block):
                        price, outcome = self._price(), plan.outcome(mark)
                        plan.undo(mark)
                        if price < self._price() - EPSILON:
                            plan.restore(outcome)

    def _layers(self, group: list[Instruction]) -> list[list[Instruction]]:
        """Parts of `group` in which none needs another, the last first."""
        region = self.graph.region_of(group[:1])
        if region is None or any(it not in region.dependences.index for it in group):
            return []
        dependences = region.dependences
        layers: list[tuple[int, list[Instruction]]] = []
        for it in group:
            ancestors = dependences.ancestors[dependences.index[it]]
            depth = next((at + 1 for at in reversed(range(len(layers))) if layers[at][0] & ancestors), 0)
            mask, members = layers[depth] if depth < len(layers) else (0, [])
            layers[depth : depth + 1] = [(mask | dependences.mask([it]), [*members, it])]
        return [members for _, members in reversed(layers) if len(members) > 1]

    def _refine(self) -> None:
        """Meet each request that pays for shuffles or inserts in its other ways, one at a time."""
        self.throttle.deadline = self.plan.steps + 3 * self.allowance
        for node in self.plan.touched(self.start):
            if type(node) is Request and node.refs and not self.throttle.spent and _is_costly(node.choice.needs[0]):
                self._improve(node)

    def _improve(self, request: Node) -> None:
        plan, before, tried = self.plan, self.plan.mark(), {request.choice.needs[0]}
        plan.choose(request, UNDECIDED)
        released, best = plan.mark(), None
        for offer in islice(offers(self.graph, self.throttle.policy, request), _MAX_OFFERS + 1) if request.refs else ():
            if offer not in tried:
                tried.add(offer)
                plan.choose(request, via(offer))
                self.throttle.settle(released)
                self.throttle.throttle(released)
                if plan.cost < (best or before).cost - EPSILON:
                    best = plan.outcome(released)
                plan.undo(released)
        plan.restore(best) if best else plan.undo(before)


def _exists(value: object) -> bool:
    return not isinstance(value, Instruction) or value.block is not None


def _is_costly(offer: Node) -> bool:
    return offer.choice.kind not in ("constant", "broadcast") and type(offer) is not Pack
