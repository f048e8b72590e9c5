"""Plans a loop: decides whether its iterations can be lanes, how many, behind which checks, and by which recipes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.evolution.checks import Check
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.trips import Trips, constant_count, trips_of
from lanewise.analysis.evolution.wraparound import assume_no_wraparound
from lanewise.analysis.loops import Loop, LoopForest
from lanewise.analysis.ranges import Ranges
from lanewise.cost.targets.interface import Target
from lanewise.ir import types
from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Value
from lanewise.loop import recipes
from lanewise.loop.legality.body import Body, Obstacle
from lanewise.loop.legality.dependences import AccessPlan, InterleaveGroup
from lanewise.loop.legality.instructions import check_divisions, loads_ahead, short_inner_loops
from lanewise.loop.legality.recurrences import Recurrences, classify
from lanewise.loop.recipes import Recipe
from lanewise.loop.widths import narrowest, vectorization_factor
from lanewise.session import Session


@dataclass
class LoopPlan:
    body: Body
    evolution: Evolution
    trips: Trips
    recurrences: Recurrences
    dependences: AccessPlan
    vf: int
    checks: list[Check]
    ahead: dict[InterleaveGroup, Value]  # loads that run ahead of a side exit, with the object that they must stay in
    recipes: list[Recipe]


def make_plan(loop: Loop, forest: LoopForest, session: Session) -> LoopPlan:
    """For a loop in LCSSA form. Raises `Obstacle`."""
    evolution = Evolution(forest, list(loop.nest()), session.layout)
    trips = trips_of(evolution, loop)
    if not trips or not trips.exact:
        raise Obstacle("unsupported", "the number of its iterations is not known when it starts")
    signs = assume_no_wraparound(evolution, loop)
    body, ranges, aliasing = Body(loop, forest), Ranges(session.module), session.analyses.aliasing
    recurrences = classify(body, evolution)
    vf = vectorization_factor(body, ranges, session.target.vector_bits, constant_count(evolution, loop))
    while True:
        dependences = AccessPlan(body, evolution, aliasing, recurrences, vf)
        if not dependences.replicated.isdisjoint(recurrences.early):
            recurrences = recurrences.without_fixed_order()
        elif not dependences.replicated.isdisjoint(recurrences.regrouped):
            recurrences = recurrences.without_regrouping()
        else:
            break
    checks = [Check((signs,), "no index is negative")] if signs else []
    check_divisions(body)
    checks += [*short_inner_loops(body, evolution), *dependences.checks]
    ahead = loads_ahead(dependences.groups, body, session)
    plan = LoopPlan(body, evolution, trips, recurrences, dependences, vf, checks, ahead, [])
    plan.recipes += _Planner(plan, ranges, session.target).iteration()
    return plan


class _Planner:
    """Chooses the recipes."""

    def __init__(self, plan: LoopPlan, ranges: Ranges, target: Target) -> None:
        self.plan, self.body, self.ranges, self.target = plan, plan.body, ranges, target
        self.groups = {group.position: group for group in plan.dependences.groups}
        self.replicated, self.early = plan.dependences.replicated, plan.recurrences.early

    def iteration(self) -> Iterator[Recipe]:
        body, groups = self.body, sorted(self.groups.items())
        yield from (recipes.Induction(*each) for each in self.plan.recurrences.inductions.items())
        yield from (self._access(group, None) for position, group in groups if position < 0)
        yield from (
            recipes.Splice(it) if it.op == "phi" else self._operation(it) for it in self.early if it.op != "load"
        )
        yield from self._level(body.loop)
        for position, group in groups:
            if position >= len(body.instructions):  # stores that had to wait for the last side exit
                yield recipes.Skippable(block := group.members[0].parent, [self._access(group, block)])
        in_order = [it for it in body.instructions if it in self.replicated and it not in self.plan.recurrences.ordered]
        yield recipes.Replicate(in_order)

    def _level(self, loop: Loop) -> Iterator[Recipe]:
        for node in self.body.nodes[loop]:
            yield recipes.Enter(node)
            if isinstance(node, Loop):
                yield recipes.InnerLoop(node, list(self._level(node)))
            else:
                yield from self._block(node, loop)

    def _block(self, block: Block, loop: Loop) -> Iterator[Recipe]:
        """The phis of a header, and those after an inner loop, belong to their loop's recipe."""
        if block is not loop.header and self.body.forest.innermost[block.predecessors[0]] is loop:
            yield from (recipes.Blend(phi) for phi in block.phis if phi not in self.replicated)
        work = [it for it in block if it.op not in ("phi", "br") and it not in self.replicated]
        found: list[Recipe] = []
        for it in work:
            if group := self.groups.get(self.body.position[it]):
                found.append(self._access(group, block))
            elif it.op not in ("load", "store") and it not in self.early:
                found.append(self._operation(it))
        yield from found if all(map(is_speculatable, work)) else [recipes.Skippable(block, found)]
        yield recipes.Branch(block)

    def _operation(self, it: Instruction) -> recipes.Operation:
        is_regrouped = it in self.plan.recurrences.regrouped
        if it in self.plan.evolution.settled:
            return recipes.Settled(it, self.plan.evolution.settled[it])
        if it not in self.body.varying:
            return recipes.Uniform(it)
        if it.op in ("zext", "sext", "trunc") and it.operands[0].type.bits > 1:
            return recipes.Resize(it)
        if not is_regrouped and (narrowed := narrowest(it, self.ranges)):
            return narrowed
        if it.op in ("sitofp", "uitofp") and it.operands[0].type.bits > 32:
            if (span := self.ranges.of(it.operands[0])).signed_bits <= 32 and span.low >= 0:
                return recipes.Narrowed(it, 32, signed=True)
        return recipes.PerLane(it) if it.op == "call" else recipes.Widen(it, is_regrouped)

    def _access(self, group: InterleaveGroup, under: Block | None) -> recipes.Access:
        stream, first, vf = group.stream, group.members[0], self.plan.vf
        if group in self.plan.ahead and not self.plan.dependences.iterations.footprint(stream, whole=True):
            return recipes.Access(group, "tested", under)
        if stream.stride is not None and not stream.stride:
            return recipes.Access(group, "uniform", under)
        is_whole = bool(group.factor)
        if (under and self.body.is_partial(under)) or (first.op == "store" and len(group.members) < abs(group.factor)):
            price = self.target.load if first.op == "load" else self.target.store
            masked = price(types.vector(first.access_type, vf), masked=True).weight + 2
            is_whole = is_whole and masked * abs(group.factor) < 2 * vf * len(group.members)
        return recipes.Access(group, "whole" if is_whole else "rows", under)
