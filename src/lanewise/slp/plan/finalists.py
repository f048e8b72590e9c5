"""Chooses among the search's best attempts, once each is scheduled and its spills are known."""

from typing import NamedTuple

from lanewise.slp.graph.nodes import START, Mark, Node, Outcome, Pack, Request, Scalar
from lanewise.slp.plan.back_end import measured_price
from lanewise.slp.plan.emit import emit
from lanewise.slp.plan.latency import latency_penalty
from lanewise.slp.plan.pressure import spill_penalty
from lanewise.slp.plan.schedule import Schedule, Unschedulable, schedule
from lanewise.slp.plan.search import Attempt
from lanewise.slp.plan.throttling import EPSILON, Throttle

_FINALISTS, _MAX_REPAIRS = 3, 24
_CLOSE, _CLOSE_PART = 2.0, 0.15  # an estimate's error: this for each run of the block, or this part of the gain
_CERTAIN = frozenset({"load", "store", "stored", "scalar", "request", "constant", "given"})


class Finalist(NamedTuple):
    price: float
    outcome: Outcome


def best_finalist(throttle: Throttle, attempts: list[Attempt], may_measure: bool) -> Finalist | None:
    """None if the scalar code wins. The plan is left as it was."""
    graph, plan = throttle.graph, throttle.plan
    limit, start = -graph.context.options.slp_threshold - EPSILON, plan.mark()
    finalists: list[Finalist] = []
    distinct = {each.price: each for each in reversed(attempts)}
    for attempt in sorted(distinct.values(), key=lambda each: each.price)[:_FINALISTS]:
        if attempt.price < limit and not any(
            attempt.price > each.price + _margin(throttle, each) for each in finalists
        ):
            plan.restore(attempt.outcome)
            if schedules := scheduled(throttle, start):
                price = (
                    plan.cost
                    - start.cost
                    + latency_penalty(graph, plan, start)
                    + spill_penalty(graph.context, schedules)
                )
                if price < limit:
                    finalists.append(Finalist(price, plan.outcome(start)))
            plan.undo(start)
    finalists.sort(key=lambda each: each.price)
    if finalists and may_measure and not graph.context.options.slp_threshold:
        return _by_back_end(throttle, finalists)
    return next(iter(finalists), None)


def _live(outcome: Outcome) -> set[Node]:
    return {node for node, refs, _ in outcome.states if refs and type(node) is not Scalar}


def _margin(throttle: Throttle, finalist: Finalist) -> float:
    frequency = max(
        (throttle.graph.context.regions.frequency(node.block) for node in _live(finalist.outcome)), default=1
    )
    return max(_CLOSE * frequency, -_CLOSE_PART * finalist.price)


def _by_back_end(throttle: Throttle, finalists: list[Finalist]) -> Finalist | None:
    """Those that are close to the best, the scalar code among them, are ranked by their machine code."""
    graph, plan, best = throttle.graph, throttle.plan, finalists[0]
    bound = best.price + _margin(throttle, best)
    close = [each for each in finalists if each.price <= bound]
    is_plain = all(node.choice.kind in _CERTAIN for node in _live(best.outcome))
    if is_plain or (len(close) == 1 and bound < 0):
        return best
    prices = []
    for each in close:
        plan.restore(each.outcome)
        measured = measured_price(graph.context, emit(graph, schedule(graph, plan.touched(START))))
        penalties = each.price - plan.cost
        plan.undo(START)
        if measured is None:
            return best
        prices.append(measured + penalties + each.price / 4)  # a count sees no slow instruction, so both have a say
    return None if min(prices) > 0 else close[prices.index(min(prices))]


def scheduled(throttle: Throttle, since: Mark) -> list[Schedule]:
    """Schedule the plan. Where packs wait for one another, give up an extract or a pack until none does."""
    banned = []
    try:
        for _ in range(_MAX_REPAIRS):
            try:
                return schedule(throttle.graph, throttle.plan.touched(since))
            except Unschedulable as error:
                culprit = min(error.cycle, key=_worth)
                banned.append(culprit)
                culprit.banned = True
                throttle.cut(culprit, peel=True)
        return []
    finally:
        for node in banned:
            node.banned = False


def _worth(node: Node) -> tuple[int, int]:
    """The order in which the nodes of a cycle are given up."""
    if isinstance(node, Scalar):
        return (0 if node.choice.kind == "extract" else 2 if node.choice.kind != "stored" else 5), 0
    if type(node) is Pack:
        return (1 if node.choice.kind != "store" else 3), len(node.members)
    return 4 if type(node) is not Request else 6, 0
