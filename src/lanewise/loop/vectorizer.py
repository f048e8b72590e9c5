"""Chooses, in each loop nest, the loops whose iterations become lanes.

A candidate's vector loop is emitted on trial and priced. It competes with the best that can be done inside the
loop: lanes for its inner loops, SLP within an iteration, or LLVM's loop vectorizer.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import NamedTuple

from lanewise.analysis.arrays import ARRAYS
from lanewise.analysis.evolution.addresses import Addresses
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.trips import constant_count, trips_of
from lanewise.analysis.loops import Loop, LoopForest, has_cycle
from lanewise.analysis.readable import is_sanitized
from lanewise.cost.estimate import USUAL_TRIPS, expected_trips, frequencies, iteration_cost
from lanewise.ir.branches import remove_trivial_phis
from lanewise.ir.function import Block, Instruction
from lanewise.ir.groups import mark_groups
from lanewise.ir.hints import add_loop_hints
from lanewise.ir.locations import locations
from lanewise.ir.rewrite import Restructure
from lanewise.ir.values import Value
from lanewise.loop.body import Obstacle
from lanewise.loop.emission import Emission
from lanewise.loop.plan import LoopPlan, check_instructions, make_plan
from lanewise.loop.values import narrowest
from lanewise.report.records import Remark
from lanewise.session import Session
from lanewise.slp.graph.regions import COLD, Regions
from lanewise.slp.vectorizer import gain
from lanewise.transform.lcssa import form_lcssa, is_plain
from lanewise.transform.versioning.checks import may_add_copies

_LEAST_SPEEDUP = 1.3  # the estimate is rough, and the code doubles
_LEAST_GAIN = 3.0  # in an iteration
_SHORT = 40  # instructions
_DIVERGENCE = 1.6  # how much longer than the average lane an inner loop's slowest one runs
_WORK = 30_000  # trials in one function, times its blocks


class _Price(NamedTuple):
    """Of one iteration, as lanes."""

    cost: float
    width: int
    suits_llvm: bool  # its loop vectorizer, which is yet to run, does as well


class _Chosen(NamedTuple):
    header: Block
    price: _Price
    rival: float  # the cost of an iteration otherwise
    locations: tuple[str, ...]


def run(session: Session) -> None:
    function = session.function
    if session.target.vector_bits and has_cycle(function) and may_add_copies(function) and not is_sanitized(function):
        _Chooser(session).run()


class _Chooser:
    def __init__(self, session: Session) -> None:
        self.session, self.forest = session, LoopForest(session.function)
        self.evolution = Evolution(self.forest, list(self.forest), session.layout)
        self.trials = max(4, _WORK // len(session.function.blocks))
        self.llvm_follows = ARRAYS in session.function.attributes
        self.chosen: list[_Chosen] = []  # inner loops first
        self.costs: dict[Loop, float] = {}  # of an iteration, done in the best way

    def run(self) -> None:
        if not self.forest.reducible:
            return
        for root in self.forest.roots:
            for loop in reversed(list(root.nest())):
                self._consider(loop)
        for chosen in reversed(self.chosen):  # an inner loop still serves the outer one's remainder
            remark = Remark("", "", chosen.locations, (), chosen.price.width, chosen.rival, chosen.price.cost)
            with suppress(Obstacle), self.session.trial() as trial:
                trial.keep = self.session.commit(Restructure("loops", partial(self._vectorize, chosen, remark)), remark)

    def _consider(self, loop: Loop) -> None:
        try:
            self._check(loop)
            with self.session.trial():
                price = self._price(loop)
        except Obstacle as obstacle:
            if self.session.options.explain and obstacle.cause:
                self._decline(loop, str(obstacle), obstacle.cause, locations(list(obstacle.culprits)))
            return
        rival = self._cost(loop)
        threshold = self.session.options.slp_threshold
        pays = max(price.cost * _LEAST_SPEEDUP, price.cost + _LEAST_GAIN) + threshold < rival
        if pays and rival < price.cost * price.width * 0.7 and not price.suits_llvm:
            rival -= self._slp_gain(loop)
        if price.suits_llvm:
            self.costs[loop] = min(price.cost, rival)
            _keep_from_slp(loop.blocks if pays else ())  # vectors in it would put LLVM off
        elif pays and price.cost + threshold < rival:
            self.costs[loop] = price.cost
            self.chosen.append(_Chosen(loop.header, price, rival, _locations(loop)))
        else:
            self._decline(loop, f"that would cost {price.cost:.0f} an iteration, against {rival:.0f}", "no-gain", ())

    def _decline(self, loop: Loop, why: str, cause: str, culprits: tuple[str, ...]) -> None:
        if self.session.options.explain:
            where = _locations(loop)
            self.session.decline(Remark(f"the loop's iterations are not lanes: {why}", cause, where, culprits))

    def _check(self, loop: Loop) -> None:
        """Turn most loops down before anything is changed. An obstacle without a cause is not worth a remark."""
        hints = loop.hints()
        if (
            "isvectorized" in hints
            or hints.get("vectorize.width") == "i32 1"
            or hints.get("vectorize.enable") == "i1 false"
        ):
            raise Obstacle("", "")
        if not is_plain(loop) or COLD in loop.header.terminator.metadata:
            raise Obstacle("unsupported", "its branches are not simple")
        trips = trips_of(self.evolution, loop)
        if not trips or not trips.exact:
            raise Obstacle("unsupported", "the number of its iterations is not known when it starts")
        check_instructions(loop, self.session.function)
        self.trials -= 1
        if self.trials < 0:
            raise Obstacle("budget", "the function has too many loops")

    def _cost(self, loop: Loop) -> float:
        if loop not in self.costs:
            self.costs[loop] = iteration_cost(
                loop,
                self.forest,
                self.session.target,
                lambda inner: expected_trips(inner, self.evolution) * self._cost(inner),
            )
        return self.costs[loop]

    def _slp_gain(self, loop: Loop) -> float:
        """In one iteration. Loops that already have lanes are left out."""
        if any(each.header is loop.header for each in self.chosen):
            return 0.0
        own = [block for block in loop.blocks if self.forest.innermost[block] is loop]
        often = frequencies(loop, self.forest)
        inner = sum(
            often[each.header] * expected_trips(each, self.evolution) * self._slp_gain(each) for each in loop.children
        )
        busiest = max(own, key=lambda block: sum(1 for _ in block))
        with self.session.trial():
            if not self.llvm_follows:
                _assume_apart(busiest)
            gained = gain(self.session, own)
        return inner + often[busiest] * gained / Regions(self.session.function).frequency(loop.header)

    def _plan(self, header: Block) -> LoopPlan:
        forest = form_lcssa(header)
        return make_plan(forest.innermost[header], forest, self.session)

    def _price(self, loop: Loop) -> _Price:
        plan, target = self._plan(loop.header), self.session.target
        emission = Emission(plan, self.session)
        emission.emit(plan.width)
        forest, widening = LoopForest(self.session.function), emission.widening

        def cost(vector: Loop) -> float:
            return iteration_cost(vector, forest, target, whole, widening.likely)

        def whole(inner: Loop) -> float:
            scalar = widening.inner_headers[inner.header]
            return (
                expected_trips(scalar, plan.evolution)
                * cost(inner)
                * (_DIVERGENCE if scalar in plan.body.divergent else 1)
            )

        setup = sum(target.cost(each).weight for each in emission.guarding.block)
        count = constant_count(self.evolution, loop) or max(USUAL_TRIPS, 4 * plan.width)
        left_over = (constant_count(self.evolution, loop) or 0) % plan.width / count
        each = cost(forest.innermost[emission.header]) / plan.width
        return _Price(
            each + left_over * (self._cost(loop) - each) + setup / count,
            plan.width,
            self.llvm_follows and _suits_llvm(plan),
        )

    def _vectorize(self, chosen: _Chosen, remark: Remark) -> None:
        plan, function = self._plan(chosen.header), self.session.function
        known, emission = set(function.blocks), Emission(plan, self.session)
        emission.emit(int(plan.width * chosen.price.cost / chosen.rival))
        _keep_from_slp(each for each in function.blocks if each not in known and each is not emission.serial_block)
        loop = plan.body.loop
        is_remainder = not plan.guards and not loop.children and not plan.body.side_exits
        if is_remainder or self.llvm_follows:
            add_loop_hints(loop.latch.terminator, function.module, "isvectorized, i32 1", "unroll.runtime.disable")
        if is_remainder and not constant_count(plan.evolution, loop):
            _keep_from_slp(loop.blocks)
        remove_trivial_phis(to for each in loop.nest() for _, to in each.exits)
        remark.message = f"{plan.width} iterations of the {'outer ' * bool(loop.children)}loop run side by side"
        remark.guards = tuple(dict.fromkeys(each.meaning for each in plan.guards))


def _assume_apart(block: Block) -> None:
    """As `version-blocks` can arrange: accesses through different pointers do not overlap."""
    addresses = Addresses(block.function.module.layout)
    groups: dict[Value, list[Instruction]] = {}
    for it in (each for each in block if each.op in ("load", "store")):
        groups.setdefault(addresses.of(it.pointer).base, []).append(it)
    if groups:
        mark_groups(list(groups.values()), combinations(range(len(groups)), 2))


def _keep_from_slp(blocks: Iterable[Block]) -> None:
    for block in blocks:
        block.terminator.update(metadata={**block.terminator.metadata, COLD: ""})


def _locations(loop: Loop) -> tuple[str, ...]:
    """The first is that of the loop's own statement."""
    return locations([loop.latches[0].terminator, *loop.instructions()])


def _suits_llvm(plan: LoopPlan) -> bool:
    """A short innermost loop without exits, chains or guards on signs, that walks its arrays an element at a time."""
    dependences = plan.dependences
    if plan.body.loop.children or plan.body.side_exits or dependences.serial or plan.evolution.settled:
        return False
    if constant_count(plan.evolution, plan.body.loop) or len(plan.body.instructions) > _SHORT:
        return False
    if any(narrowest(each, plan.ranges) for each in plan.body.instructions):
        return False  # it would keep 64 bits a lane
    return all(
        abs(group.factor) == 1 or (group.stream.stride is not None and not group.stream.stride)
        for group in dependences.groups
    )
