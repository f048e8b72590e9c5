"""The cut that throttling chooses, beside the best of all cuts."""

import itertools
import random

import pytest
from support import X86, optimize
from unrolled import each, kernel

from lanewise.cost.targets.selection import target_for
from lanewise.ir.module import Module
from lanewise.llvm import exchange
from lanewise.options import Options
from lanewise.report.records import Report
from lanewise.session import Session
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import START, Choice
from lanewise.slp.graph.policy import Policy, PolicyView
from lanewise.slp.graph.regions import Regions
from lanewise.slp.packs.stores import store_packs
from lanewise.slp.plan.emit import emit
from lanewise.slp.plan.schedule import schedule
from lanewise.slp.plan.search import Search
from lanewise.slp.plan.throttling import Throttle
from lanewise.vector.store_runs import store_runs

OPTIONS = Options(triple=X86, cpu="x86-64-v3")


def random_tree(seed):
    """Four lanes of one expression. Leaves are loads or unrelated arguments; some lanes are also used outside."""
    rng, lines, arguments, used, numbers = random.Random(seed), [], [], [], itertools.count()

    def node(depth):
        name = f"%v{next(numbers)}."
        if depth and (depth == 3 or rng.random() < 0.6):
            lines.append(
                each(4, f"{name}$ = {rng.choice(['add', 'xor', 'mul'])} i32 {node(depth - 1)}$, {node(depth - 1)}$")
            )
            used.extend(f"call void @use(i32 {name}{i})" for i in rng.sample(range(4), rng.choice([0, 0, 1, 2, 4])))
        elif rng.random() < 0.6:
            arguments.append(f"ptr noalias {name}p")
            lines.append(each(4, f"{name}$ = load i32, {name}p[$]"))
        else:
            arguments.extend(f"i32 {name}{i}" for i in range(4))
        return name

    stores = each(4, f"store i32 {node(3)}$, %out[$]")
    return kernel(
        f"void (ptr noalias %out, {', '.join(arguments)})", *lines, stores, *used, after="declare void @use(i32)"
    )


def whole_plan(ir):
    """Every pack that the stores lead to, with nothing cut."""
    function = Module(exchange.canonical_text(ir)).parse("f")
    session = Session(function, target_for(function, OPTIONS), OPTIONS, Report())
    regions = Regions(session)
    graph = Graph(SlpContext(session, regions))
    throttle = Throttle(graph)
    throttle.policy = PolicyView(Policy(4, sums=False, dots=False, butterflies=False))
    throttle.deadline = 10**9
    for pack in store_packs(graph, throttle.policy, store_runs(list(function.entry), regions.aliasing)).packs:
        for store in pack.members:
            throttle.plan.choose(graph.scalars.of(store, store.parent), Choice(0.0, (pack,), None, 0.0, "stored"))
    throttle.settle(START)
    return throttle


def best_of_all_cuts(throttle):
    plan, whole = throttle.plan, throttle.plan.mark()
    packs, best = [pack for pack in throttle.packs(START) if pack.choice.kind not in ("store", "load")], 0.0
    for count in range(len(packs) + 1):
        for cut in itertools.combinations(packs, count):
            for pack in cut:
                if pack.refs:
                    throttle.cut(pack)
            best = min(best, plan.cost)
            plan.undo(whole)
    return best


def test_no_cut_of_a_tree_is_better():
    needed_a_cut = 0
    for seed in range(100):
        throttle = whole_plan(random_tree(seed))
        uncut, best = throttle.plan.cost, best_of_all_cuts(throttle)
        throttle.throttle(START)
        assert min(throttle.plan.cost, 0.0) <= best + 1e-6, seed
        needed_a_cut += best < min(uncut, 0.0) - 1e-6
    assert needed_a_cut >= 10


def weight(function):
    return sum(target_for(function, OPTIONS).cost(each).weight for each in function.instructions())


def test_the_price_is_that_of_the_code():
    """External uses included: a plan's price is the difference between the new and the old instructions."""
    for seed in range(30):
        throttle = whole_plan(random_tree(seed))
        throttle.throttle(START)
        graph, before = throttle.graph, weight(throttle.graph.context.regions.function)
        rewrite = emit(graph, schedule(graph, throttle.plan.touched(START)))
        assert Session(graph.context.regions.function, graph.target, OPTIONS, Report()).commit(rewrite)
        assert weight(graph.context.regions.function) - before == pytest.approx(throttle.plan.cost, abs=0.5), seed


@pytest.mark.parametrize(("op", "competes"), [("add", True), ("sdiv", False)])
def test_policies_compete_only_if_the_first_packs_are_not_hopeless(monkeypatch, op, competes):
    varied, vary = [], Search._vary
    monkeypatch.setattr(Search, "_vary", lambda *arguments: varied.append(1) or vary(*arguments))
    lane = f"%x$ = load i64, %a[$]; %y$ = {op} i64 %x$, %k$; store i64 %y$, %out[$]"
    optimize(
        kernel("void (ptr noalias %out, ptr %a, i64 %k0, i64 %k1, i64 %k2, i64 %k3)", each(4, lane)), "slp-vectorizer"
    )
    assert bool(varied) == competes
