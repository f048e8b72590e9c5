"""Says why code stayed scalar. What the vectorizer left is searched once more, and each loser gets one cause.

An overlap counts only if the search wins once it is assumed away. Otherwise the cause is what keeps the lanes
from running together, or else the dearest overhead of the plan that came closest, as it was before throttling.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from lanewise.analysis.aliasing import Aliasing, Place
from lanewise.analysis.effects import Effect, effects
from lanewise.analysis.pointer_names import overlaps_ruled_out, pointer_name
from lanewise.analysis.source_words import call_in_words
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import is_open
from lanewise.ir.locations import locations
from lanewise.report.records import Remark
from lanewise.session import Session
from lanewise.slp.explain.chains import ordered_chains
from lanewise.slp.explain.remarks import gain_remark
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import padded
from lanewise.slp.graph.nodes import START, Node, Outcome, Pack
from lanewise.slp.graph.regions import REGION_SIZE, Regions
from lanewise.slp.packs.candidates import computed_pack
from lanewise.slp.plan.finalists import best_finalist
from lanewise.slp.plan.latency import latency_penalty
from lanewise.slp.plan.schedule import Unschedulable, schedule
from lanewise.slp.plan.search import Search
from lanewise.slp.plan.throttling import EPSILON, Throttle
from lanewise.slp.seeds.clusters import Cluster, clusters_of
from lanewise.slp.seeds.seeds import seeds_of

_OVERHEADS = {"gather": "gathers", "broadcast": "gathers", "extract": "extracts", "shuffle": "shuffles"}
_OVERHEAD_TEXTS = {
    "gathers": "putting scattered values into vectors",
    "extracts": "extracting or recomputing the lanes that scalar code still reads",
    "shuffles": "moving values between lanes",
}
_OPERATION_NAMES = {"fshl": "rotate", "fshr": "rotate", "fmuladd": "multiply-add"}
_LEAST_COST = 4
_LEAST_ROOTLESS = 8  # a smaller cluster with no store and no reduction is not worth a remark


class _NothingOverlaps(Aliasing):
    def places_apart(self, first: Place, second: Place) -> str:
        return "assumed"


def explain_misses(session: Session) -> None:
    function = session.function
    regions, wishful = Regions(session), Regions(session, _NothingOverlaps(function))
    context = SlpContext(session, regions)
    if not context.vector_bits:
        session.decline(Remark("the target, or the function's attributes, allow no vector registers", "unsupported"))
        return
    stretches = [each for block in function.blocks if _matters(block, regions) for each in regions.of_block(block)]
    seeds = [seed for each in stretches for seed in seeds_of(each, regions, session.options.slp_vectorize_hor)]
    plans = [each for each in session.committed if each.kind == "plan"]
    covered = {node for plan in plans for node in plan.locations}
    misses = []
    for cluster in clusters_of(seeds, regions, REGION_SIZE):
        if any(seed.kind != "like" for seed in cluster.seeds) or len(cluster.instructions) >= _LEAST_ROOTLESS:
            roots = locations(it for seed in cluster.seeds for it in seed.instructions)
            remark = _miss(session, cluster, regions, wishful)
            if remark and not (plans and _is_residue(cluster, remark, covered.issuperset(roots))):
                misses.append(replace(remark, locations=tuple(dict.fromkeys(roots + remark.locations))))
    chains = (remark for region in stretches for remark in ordered_chains(context, region))
    misses += [each for each in chains if not (each.locations and covered.issuperset(each.locations))]
    # The copies of an unrolled loop are one finding.
    for remark in {(each.message, frozenset(each.locations) or id(each)): each for each in misses}.values():
        session.decline(remark)


def _is_residue(cluster: Cluster, miss: Remark, is_covered: bool) -> bool:
    """Whether it is only what an applied plan left around itself: its gathers, its extracts, its guard."""
    if miss.cause in ("call", "errno", "overlap"):
        return False
    has_stores = any(seed.kind == "stores" for seed in cluster.seeds)
    return miss.cost_before < _LEAST_COST or (not has_stores and (is_covered or miss.cause == "budget"))


def _matters(block: Block, regions: Regions) -> bool:
    """Not a fallback, nor what finishes off a loop that LLVM's loop vectorizer has taken."""
    loop = regions.loop(block)
    is_done = loop is not None and "isvectorized" in loop.hints()
    return block in regions.dominators.rank and is_open(block) and not is_done


def _miss(session: Session, cluster: Cluster, regions: Regions, wishful: Regions) -> Remark | None:
    loser = _Loser(session, cluster, regions)
    if loser.gain <= EPSILON and (pairs := _overlapping(cluster, regions, wishful)):
        loser = _Loser(session, cluster, wishful)
        if loser.gain > EPSILON and not loser.is_vetoed:
            store, other = sorted(pairs[0], key=lambda it: it.op != "store")
            names = pointer_name(regions.aliasing, store), pointer_name(regions.aliasing, other)
            access = "load from" if other.op == "load" else "store to"
            second = f"the {access} {names[1]}" if names[0] != names[1] else f"another {access} {names[1]}"
            remark = loser.remark(f"the store to {names[0]} may overlap {second}", "overlap")
            remark.culprits = locations([store, other])
            remark.parameters = overlaps_ruled_out(session.function, [([one], [two]) for one, two in pairs])[1]
            return remark
    return loser.cause()


def _overlapping(cluster: Cluster, regions: Regions, wishful: Regions) -> list[tuple[Instruction, Instruction]]:
    """For each two pointers, the first accesses that only a possible overlap keeps in order. One is the cluster's."""
    own, aliasing = {it for it in cluster.instructions if it.op in ("load", "store")}, regions.aliasing
    pairs: dict[object, tuple[Instruction, Instruction]] = {}
    for region in dict.fromkeys(regions.of(it) for it in cluster.instructions if it in own):
        twin = region and wishful.of(region.instructions[0])
        assert region and twin
        known, assumed = region.dependences, twin.dependences
        last = max(it.order for it in known.segments if it in own) if own & known.segments.keys() else 0
        for late in known.segments:
            position = known.index[late]
            for early in known.members(known.after[position] & ~assumed.after[position]):
                if early in known.segments and late.order <= last and (early in own or late in own):
                    key = aliasing.address(early).stream, aliasing.address(late).stream, early.op
                    pairs.setdefault(key, (early, late))
    return sorted(pairs.values(), key=lambda pair: (pair[0].op != "store", not own.issuperset(pair)))


class _Loser:
    """A cluster, with its plan set to the best one if that gains, and else to the one that came closest."""

    def __init__(self, session: Session, cluster: Cluster, regions: Regions) -> None:
        self.cluster, self.graph = cluster, Graph(SlpContext(session, regions))
        self.throttle = Throttle(self.graph)
        self.plan = self.throttle.plan
        search = Search(self.throttle, cluster)
        attempts = search.run()
        self.blocked = search.blocked
        self.gain = -attempts[0].price if attempts else 0.0
        self.is_vetoed = self.gain > EPSILON and not best_finalist(self.throttle, attempts, True)
        if self.gain > EPSILON:
            self.plan.restore(attempts[0].outcome)
        else:
            adopted = [each.adopted for each in attempts if each.adopted and _has_packs(each.adopted)]
            if outcomes := adopted or list(self._rootless()):
                self.plan.restore(min(outcomes, key=self._loss))

    def remark(self, message: str, cause: str) -> Remark:
        remark = replace(gain_remark(self.graph, self.plan.touched(START)), message=message, cause=cause)
        if not remark.packs:
            remark.frequency = self.graph.context.regions.frequency(self.cluster.seeds[0].instructions[0].parent)
            remark.cost_before = sum(self.graph.target.cost(it).weight for it in self.cluster.instructions)
        return remark

    def cause(self) -> Remark | None:
        live = [node for node in self.plan.touched(START) if node.refs]
        gathered = [node for node in live if node.choice.kind == "gather"]
        groups = [[it for it in node.lanes if isinstance(it, Instruction)] for node in gathered]
        for group in *self.blocked[:1], *groups:
            if found := self._obstacle(group):
                return found
        if self.gain > EPSILON:
            if self.gain <= (threshold := self.graph.context.options.slp_threshold) + EPSILON:
                return self.remark(f"the gain of {self.gain:g} does not exceed -slp-threshold={threshold:g}", "no-gain")
            try:
                schedule(self.graph, self.plan.touched(START))
            except Unschedulable:
                return self.remark("the vector operations would each have to wait for another", "dependence")
            if self.is_vetoed:
                return self.remark("with its spills, and as the back end compiles it, this gains nothing", "no-gain")
            return self.remark("this gains only on top of the other plans, and the search runs once", "budget")
        return self._overhead(live) if any(type(node) is Pack for node in live) else None

    def _rootless(self) -> Iterator[Outcome]:
        """Each group of like operations, packed whatever that costs."""
        graph, plan = self.graph, self.plan
        for seed in self.cluster.seeds:
            lanes = graph.context.shapes.in_memory_order(seed.instructions)[
                : graph.context.register_lanes(seed.lanes[0].type)
            ]
            if seed.kind == "like" and (pack := computed_pack(graph, self.throttle.policy, padded(lanes))):
                plan.acquire([pack])
                self.throttle.settle(START)
                plan.release([pack])
                outcome = plan.outcome(START)
                plan.undo(START)
                yield from [outcome] * _has_packs(outcome)

    def _loss(self, outcome: Outcome) -> float:
        self.plan.restore(outcome)
        loss = self.plan.cost + latency_penalty(self.graph, self.plan, START)
        self.plan.undo(START)
        return loss

    def _obstacle(self, group: list[Instruction]) -> Remark | None:
        """What keeps like instructions from being one, apart from the price."""
        group = list(dict.fromkeys(group))
        if len(group) < 2 or len({(it.op, it.callee, it.block) for it in group}) > 1 or group[0].op == "load":
            return None
        if group[0].op == "call":
            return self._call(group[0], "has no vector form")
        region = self.graph.context.regions.of(group[0])
        if region is None or any(it not in region.dependences.index for it in group):
            return None
        dependences = region.dependences
        if dependences.independent(group):
            return None
        own, before = dependences.mask(group), 0
        for it in group:
            before |= dependences.ancestors[dependences.index[it]]
        between = [
            it for it in dependences.members(before & ~own) if dependences.ancestors[dependences.index[it]] & own
        ]
        for it in between:
            if it.op not in ("load", "store") and effects(it, self.graph.context.module) & ~Effect.MAY_TRAP:
                if it.callee or it.op == "call":
                    return self._call(it, "is in the way: it may read or write this memory, or not return")
                remark = self.remark("a volatile or atomic access is in the way", "dependence")
                return replace(remark, culprits=locations([it]))
        remark = self.remark("each lane needs the result of another", "dependence")
        return replace(remark, culprits=locations(between[:1]))

    def _call(self, call: Instruction, why: str) -> Remark:
        words = call_in_words(call)
        name = words.replace("calls", "the call to") if words.startswith("calls `") else f"the code that {words}"
        sets_errno = self.graph.context.module.call_attributes(call).get("memory") == "errnomem: write"
        remark = self.remark(f"{name} may set errno", "errno") if sets_errno else self.remark(f"{name} {why}", "call")
        return replace(remark, culprits=locations([call]))

    def _overhead(self, live: list[Node]) -> Remark:
        if self.plan.cost < -EPSILON and latency_penalty(self.graph, self.plan, START) > EPSILON:
            return self.remark(
                "vectors would take fewer operations, but lengthen the chain from one iteration to the next", "latency"
            )
        remark = self.remark("vectors would cost no less than the scalar code", "no-gain")
        costs = dict.fromkeys(_OVERHEAD_TEXTS, 0.0)
        for node in live:
            if node.choice.kind in _OVERHEADS:
                costs[_OVERHEADS[node.choice.kind]] += node.choice.cost
        packed = (self.graph.scalars.of(it, it.parent) for node in live for it in node.members)
        twice = (each for each in set(packed) if each.refs and self.plan.current(each).kind == "scalar")
        costs["extracts"] += sum(self.plan.current(each).cost for each in twice)
        costs = {cause: cost / remark.frequency for cause, cost in costs.items()}
        cause = max(costs, key=costs.__getitem__)
        if (saved := sum(costs.values()) - self.plan.cost / remark.frequency) > EPSILON and costs[cause]:
            message = f"{_OVERHEAD_TEXTS[cause]} costs {costs[cause]:.3g}"
            if rest := sum(costs.values()) - costs[cause]:
                message += f" and other moves {rest:.3g}"
            return replace(remark, message=f"{message}, while the vector operations save {saved:.3g}", cause=cause)
        excess: dict[tuple[tuple[str, ...], str], float] = {}
        packs = {node: (_operations(node), node.type.text) for node in live if type(node) is Pack}
        for node, key in packs.items():
            scalars = sum(self.graph.target.cost(it).weight for it in node.members)
            excess[key] = (
                excess.get(key, 0.0) + node.choice.cost - scalars * self.graph.context.regions.frequency(node.block)
            )
        kinds, vector = slowest = max(excess, key=excess.__getitem__)
        if excess[slowest] > EPSILON:
            remark.message = f"this CPU has no quick {kinds[0]} of {vector}"
            if len(kinds) > 1:
                remark.message = (
                    f"the lanes do different things ({', '.join(kinds)}), and a vector would do each to all"
                )
                remark.cause = "unlike-lanes"
            remark.culprits = locations(node.members[0] for node, key in packs.items() if key == slowest)[:1]
        elif costs[cause]:
            remark.cause = cause
            remark.message = (
                f"{_OVERHEAD_TEXTS[cause]} costs {costs[cause]:.3g}, and the vector operations save nothing"
            )
        return remark


def _operations(pack: Node) -> tuple[str, ...]:
    """What its lanes do. A lane that only passes through does nothing."""
    names = (_OPERATION_NAMES.get(it.op, it.op) for it in pack.members)
    passes = pack.choice.kind != "load" and any(lane and lane not in pack.members for lane in pack.lanes)
    return (*dict.fromkeys(names), *["nothing"] * passes)


def _has_packs(outcome: Outcome) -> bool:
    return any(type(node) is Pack and refs for node, refs, _ in outcome.states)
