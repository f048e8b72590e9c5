"""A loop runs no faster than its longest loop-carried chain, nor a long block than its critical path."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from lanewise.analysis.loops import Loop
from lanewise.cost.estimate import Estimate, is_real_addition
from lanewise.cost.targets.interface import Target
from lanewise.cost.tuning import HIDDEN, LEAST_PART, WINDOW
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import is_rare
from lanewise.ir.types import FloatType, VectorType
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import Choice, Mark, Node, Pack, Plan, Scalar
from lanewise.slp.graph.regions import REGION_SIZE

_MAX_SIZE, _TEMPORARIES = 2000, 2


def latency_penalty(graph: Graph, plan: Plan, since: Mark) -> float:
    """What must be added to the plan's cost for it to stand for the time of the code that it changes."""
    touched = plan.touched(since)
    loops = {graph.context.regions.loop(node.block): None for node in touched if type(node) is Pack and node.refs}
    carried = sum(_penalty(graph, plan, loop, touched) for loop in loops if loop and not loop.children)
    blocks: dict[Block, list[Node]] = {}
    for node in touched:
        blocks.setdefault(node.block, []).append(node)
    return max(carried, sum(_path_penalty(graph, plan, *each) for each in blocks.items() if len(each[1]) > 2 * WINDOW))


def _path_penalty(graph: Graph, plan: Plan, block: Block, touched: list[Node]) -> float:
    """The path of a block that is not much longer than the core's window is hidden behind the code around it."""
    target, frequency = graph.target, graph.context.regions.frequency(block)
    scalars, live = [it for it in touched if isinstance(it, Scalar)], [it for it in touched if it.refs]

    def path(nodes: Sequence[Node], choice_of: Callable[[Node], Choice]) -> float:
        ready, inside = dict[Node, float](), set(nodes)
        outside = {need for node in nodes for need in choice_of(node).needs if need not in inside}
        outside.update(node for node in nodes if isinstance(node, Scalar) and node.instruction.op == "phi")
        for node, choice in _in_order({block}, [*nodes], outside, choice_of):
            ready[node] = choice.latency + max((ready.get(need, 0.0) for need in choice.needs), default=0.0)
        return max(ready.values(), default=0.0)

    work = sum(target.cost(it).weight for it in islice(block, 2 * REGION_SIZE))  # a plan lies within one region
    change = (
        sum(plan.current(it).cost for it in live) - sum(graph.scalars.original(it).cost for it in scalars)
    ) / frequency
    if work + change < 2 * WINDOW:
        return 0.0
    before = Estimate(work, path(scalars, partial(_original, graph))).time(target)
    after = Estimate(work + change, path(live, plan.current)).time(target)
    return frequency * max(after - before - change, 0.0) * (1 if after > before else HIDDEN)


def _original(graph: Graph, node: Node) -> Choice:
    return graph.scalars.original(node) if isinstance(node, Scalar) else node.choice


def _penalty(graph: Graph, plan: Plan, loop: Loop, touched: list[Node]) -> float:
    blocks = {block for block in loop.blocks if not is_rare(block)}
    frequencies = graph.context.regions.frequencies
    body, frequency = [it for it in loop.instructions() if it.block in blocks], frequencies.of(loop.header)
    if len(body) > _MAX_SIZE:
        return 0.0
    phis = [graph.scalars.of(phi, loop.header) for phi in loop.header.phis]
    inside = [node for node in touched if node.block in blocks]
    old_work = sum(graph.target.cost(it).weight * frequencies.share(it.parent) for it in body)
    change = sum(plan.current(node).cost for node in inside if node.refs)
    change = (
        change - sum(graph.scalars.original(node).cost for node in inside if isinstance(node, Scalar))
    ) / frequency

    original = partial(_original, graph)
    carried = [node for node in phis if node.refs and node.choice.kind == "scalar"]
    carried += [node for node in inside if node.refs and node.choice.kind == "phi" and node.block is loop.header]
    target, trips = graph.target, frequencies.trips(loop)
    stores = (graph.scalars.of(it, it.parent) for it in body if it.op == "store")
    relays = {
        it: found for it in stores if it.refs and it.choice.kind == "scalar" if (found := _readers(graph, it, body))
    }
    old_chain = max(_chain(blocks, phis, original), _through_memory(blocks, relays, {*phis}, original))
    new_chain = max(
        _chain(blocks, carried, plan.current), _through_memory(blocks, relays, {*phis, *carried}, plan.current)
    )
    before = _estimate(target, old_work, old_chain, phis).time(target, trips)
    after = _estimate(target, old_work + change, new_chain, carried).time(target, trips)
    hidden = max(after - before - change, 0.0)
    is_bound = new_chain > max(old_chain, (old_work + change) / target.issue_width)  # a longer chain sets the pace
    return frequency * (hidden + LEAST_PART * before if is_bound else hidden * (1 if after > before else HIDDEN))


def _estimate(target: Target, work: float, chain: float, carried: list[Node]) -> Estimate:
    integers = [node for node in carried if not isinstance(node.type, (VectorType, FloatType))]
    if (excess := len(integers) - target.scalar_registers) > 0:  # these go round through memory
        spill = target.spill(integers[0].type)
        return Estimate(work, chain + spill.latency, spills=(excess + _TEMPORARIES) * spill.weight)
    return Estimate(work, chain)


def _chain(blocks: set[Block], phis: list[Node], choice_of: Callable[[Node], Choice]) -> float:
    """The cycles by which each iteration delays the next."""
    order = _in_order(blocks, [need for phi in phis for need in choice_of(phi).needs], set(phis), choice_of)
    never = float("-inf")
    starts, latest = dict.fromkeys(phis, 0.0), []
    adding = {node for node, _ in order if isinstance(node, Scalar) and is_real_addition(node.instruction)}
    for _ in range(4):
        ready = dict(starts)
        for node, choice in order:
            latency = choice.latency or node in adding
            ready[node] = latency + max((ready.get(need, never) for need in choice.needs), default=never)
        starts = {phi: max((ready.get(need, never) for need in choice_of(phi).needs), default=never) for phi in phis}
        latest.append(max([0.0, *starts.values()]))
    return max(latest[3] - latest[1], 0.0) / 2


def _readers(graph: Graph, store: Node, body: list[Instruction]) -> dict[Instruction, int]:
    """The loads that read what it stores, with how many iterations later."""
    assert isinstance(store, Scalar)
    recent = graph.context.regions.recent_stores
    return {it: later for it in body if it.op == "load" and (later := recent.iterations_between(store.instruction, it))}


def _through_memory(
    blocks: set[Block], relays: dict[Node, dict[Instruction, int]], phis: set[Node], choice_of: Callable[[Node], Choice]
) -> float:
    """The same for what goes round by way of a store."""
    longest = 0.0
    for store, readers in relays.items():
        ahead = {store: 0.0}  # the cycles from a node's result to the store
        for node, choice in reversed(_in_order(blocks, [store], phis, choice_of)):
            cycles = ahead.get(node, 0.0) + choice.latency
            ahead.update((need, max(ahead.get(need, 0.0), cycles)) for need in choice.needs)
            loads = (node.instruction,) if isinstance(node, Scalar) and choice.kind == "scalar" else node.members
            longest = max([longest, *(cycles / readers[it] for it in loads if it in readers)])
    return longest


def _in_order(
    blocks: set[Block], roots: list[Node], given: set[Node], choice_of: Callable[[Node], Choice]
) -> list[tuple[Node, Choice]]:
    """What the roots need in one iteration, each after its own needs."""
    order, seen, stack = list[tuple[Node, Choice]](), set(given), [(each, False) for each in roots]
    while stack:
        node, done = stack.pop()
        if done:
            order.append((node, choice_of(node)))
        elif node not in seen and node.block in blocks:
            seen.add(node)
            stack += [(node, True), *((need, False) for need in choice_of(node).needs)]
    return order
