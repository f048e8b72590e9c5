"""Plans a loop at one width: behind which checks its iterations can be lanes, and by which recipes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from lanewise.analysis.dependences.distances import size_of
from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.evolution.checks import Check, Within
from lanewise.analysis.loops import Loop
from lanewise.cost.targets.interface import Target
from lanewise.cost.targets.selection import named_features
from lanewise.ir import types
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import IntType
from lanewise.ir.values import Value
from lanewise.loop import recipes
from lanewise.loop.folds import Folder
from lanewise.loop.idioms import Idioms
from lanewise.loop.legality.body import Body, Obstacle
from lanewise.loop.legality.calls import check_errno, is_square_root, vector_function
from lanewise.loop.legality.dependences import AccessPlan, InterleaveGroup
from lanewise.loop.legality.instructions import check_divisions, short_inner_loops
from lanewise.loop.legality.premises import Premises
from lanewise.loop.legality.recurrences import Recurrences, classify
from lanewise.loop.legality.tables import looked_up
from lanewise.loop.recipes import Recipe
from lanewise.loop.widths import Widths
from lanewise.vector.lookups import Lookup, lookup_for

_FEW_RECIPES = 8  # these cost less than a test whether any lane needs them
_HEAVY = 20  # the weight from which a block gets that test even if it only computes
ANY_COUNT, _MOST_POSITIONS = 1 << 61, 1 << 31


class Shape(NamedTuple):
    """What is chosen before a plan is made."""

    vf: int
    floor: int = 16  # the bits of its narrowest lanes, bytes apart
    masked: bool = False  # its last group turns off the lanes that are too many
    unit_strides: bool = False
    small_values: bool = False
    folds: bool = True  # like statements become one
    joins_rows: bool = False  # each iteration is a short row, and a vector holds several
    least: int = 1  # the count from which its checks pay
    most: int = ANY_COUNT  # the count from which it leaves the whole loop to others
    is_periodic: bool = False  # its price rests on where its count starts


@dataclass
class LoopPlan:
    shape: Shape
    premises: Premises
    body: Body
    recurrences: Recurrences
    dependences: AccessPlan
    checks: list[Check]
    ahead: dict[InterleaveGroup, Value]  # loads that run ahead of a side exit, with the object that they must stay in
    recipes: list[Recipe]

    @property
    def vf(self) -> int:
        return self.shape.vf

    @property
    def only_counts(self) -> bool:
        """Whether an iteration needs nothing but its number."""
        return len(self.recurrences.inductions) == len(self.body.loop.header.phis)

    @property
    def folds(self) -> bool:
        return any(
            isinstance(it, (recipes.Access, recipes.Leave)) and it.fold for it in recipes.flattened(self.recipes)
        )

    def lookup(self, load: Instruction) -> tuple[Lookup, Value, list[int]] | None:
        """The shuffle that does it, with its index and its table."""
        session, found = self.premises.session, looked_up(load, self.dependences.iterations)
        if not found or found[0] not in self.body.varying or not self.body.is_top_level(load):
            return None
        features = named_features(session.function, session.options)
        lookup = lookup_for(types.vector(load.type, self.vf), len(found[1]), features, session.target.vector_bits)
        return lookup and (lookup, *found)


def make_plan(premises: Premises, shape: Shape) -> LoopPlan:
    """Raises `Obstacle`."""
    body, further = premises.body, premises.further
    if shape.masked:
        body = Body(body.loop, body.forest, body.side_exits, masked=True)
    recurrences = classify(premises, body, shape.vf)
    while True:
        dependences = AccessPlan(premises, body, recurrences, shape.vf, shape.joins_rows)
        if not dependences.replicated.isdisjoint(recurrences.early):
            recurrences = recurrences.without_early()
        elif not dependences.replicated.isdisjoint(
            [*recurrences.regrouped, *(it for each in dependences.packed for it in each.offsets)]
        ):
            recurrences = recurrences.without_regrouping()
        else:
            break
    check_divisions(body)
    check_errno(body, premises.aliasing)
    checks = [*premises.checks, *further.checks(), *short_inner_loops(body, premises.evolution), *dependences.checks]
    checks += [Check((each.conditions,), "no index overflows") for each in recurrences.cursors if each.conditions]
    if recurrences.selections:
        checks.append(Check(((Within(premises.limits.total, _MOST_POSITIONS),),), "its count fits 31 bits"))
    loads = (each for each in dependences.groups if each.stream in further.objects and _runs_ahead(each, body))
    ahead = {group: further.objects[group.stream] for group in loads}
    plan = LoopPlan(shape, premises, body, recurrences, dependences, checks, ahead, [])
    if shape.masked:
        _check_masking(plan)
    plan.recipes += _Planner(plan, premises.session.target).iteration()
    return plan


def _runs_ahead(group: InterleaveGroup, body: Body) -> bool:
    """The first lane is always one that the scalar loop runs."""
    first = group.members[0]
    return (
        first.op == "load"
        and max(group.position, 0) <= body.last_exit
        and (first in body.varying or body.is_partial(first.parent) or len(group.members) > 1 or group.position < 0)
    )


def _check_masking(plan: LoopPlan) -> None:
    """No lane is known to be the last, so the loop may hand on nothing but counters and sums."""
    loop, limits, recurrences = plan.body.loop, plan.premises.limits, plan.recurrences
    known = {
        *recurrences.inductions,
        *(it.incoming(loop.latch) for it in (*recurrences.inductions, *recurrences.reductions)),
    }
    results = (each for block, to in loop.exits if block is loop.latch for phi in to.phis for each in phi.operands)
    is_plain = limits.total == limits.count and not plan.body.side_exits and not loop.children
    is_wide = not (
        plan.dependences.early
        or plan.dependences.replicated
        or recurrences.selections
        or recurrences.ordered
        or recurrences.cursors
    )
    if not is_plain or not is_wide or any(loop.defines(each) and each not in known for each in results):
        raise Obstacle("unsupported", "its last lane is not known")


class _Planner:
    """Chooses the recipes."""

    def __init__(self, plan: LoopPlan, target: Target) -> None:
        self.plan, self.body, self.premises, self.target = plan, plan.body, plan.premises, target
        self.groups = {group.position: group for group in plan.dependences.groups}
        self.replicated, self.early = plan.dependences.replicated, plan.dependences.early
        chains = plan.recurrences.chains
        self.kept = kept = {
            *self.replicated,
            *plan.recurrences.regrouped,
            *(it for each in chains for it in each.links),
        }
        self.widths = Widths(self.body, self.premises.ranges, plan.shape.floor, kept)
        self.narrowed = self.widths.narrowed
        self.given = {*self.premises.hoisted, *(each.links[-1] for each in chains if each.kind == "scan")}
        self.given.update(it for each in plan.recurrences.cursors for it in each.links)
        self.untested: list[Block] = []  # those with side exits, since the last test for them
        loads: dict[Value, InterleaveGroup] = {it: group for group in plan.dependences.groups for it in group.members}
        repeats = (each for group in plan.dependences.groups for each in group.repeats.items())
        self.twins, self._computed = (
            {it: first for first, later in repeats for it in later},
            dict[object, Instruction](),
        )
        loads |= {it: loads[first] for it, first in self.twins.items()}
        self.idioms = Idioms(self.premises.session, self.widths, plan.vf, plan.recurrences.regrouped, loads)
        self.folder = Folder(
            self.body, loads, lambda it: None if it in self.given or it in kept else self._operation(it)
        )

    def iteration(self) -> Iterator[Recipe]:
        body, groups = self.body, sorted(self.groups.items())
        first = [self._access(group, None) for position, group in groups if position < 0]
        yield from (recipes.Induction(*each) for each in self.plan.recurrences.inductions.items())
        yield from (each for each in first if each.group.members[0].op == "load")
        yield from [recipes.AreSmall(self.premises.small_loads)] * bool(self.premises.small_loads)
        for it, chain in self.early.items():
            if chain or (it.op not in ("load", "store") and it not in self.given):
                yield recipes.Carried(chain) if chain else self._operation(it)
        yield from (each for each in first if each.group.members[0].op == "store")
        yield from self._level(body.loop)
        yield from map(recipes.Position, self.plan.recurrences.selections)
        yield from self._leave()
        for position, group in groups:
            if position >= len(
                body.instructions
            ):  # stores that had to wait for the last side exit, or for their other arms
                block = body.loop.header if group.others else group.members[0].parent
                yield recipes.Skippable(block, [self._access(group, block)])
        yield from map(recipes.Advance, self.plan.recurrences.cursors)
        in_order = [it for it in body.instructions if it in self.replicated and it not in self.plan.recurrences.ordered]
        yield recipes.Replicate(in_order)

    def _leave(self) -> Iterator[Recipe]:
        """One test serves all side exits since the last."""
        blocks, self.untested, body = self.untested, [], self.body
        ways = {each.successors[0] is body.side_exits[each] for each in blocks}
        are_plain = all(body.is_top_level(each.terminator) and body.is_unconditional(each) for each in blocks)
        if len(ways) == 1 and are_plain and self.plan.shape.folds:
            yield recipes.Leave(self.folder.of_tests([each.terminator.operands[0] for each in blocks]), *ways)
        elif blocks:
            yield recipes.Leave()

    def _level(self, loop: Loop) -> Iterator[Recipe]:
        for node in self.body.nodes[loop]:
            yield recipes.Enter(node)
            if isinstance(node, Loop):
                yield recipes.InnerLoop(node, list(self._level(node)))
            else:
                yield from self._block(node, loop)

    def _block(self, block: Block, loop: Loop) -> Iterator[Recipe]:
        """The phis of a header, and those after an inner loop, belong to their loop's recipe."""
        joins = (
            phi for phi in block.phis if self.body.is_join(phi) and phi not in self.replicated and phi not in self.given
        )
        yield from (recipes.Blend(phi, self.narrowed.get(phi)) for phi in joins)
        found: list[Recipe] = []
        for it in (each for each in block if each.op not in ("phi", "br") and each not in self.replicated):
            if group := self.groups.get(self.body.position[it]):
                found.append(self._access(group, block))
            elif it in self.twins:
                found.append(recipes.Same(it, self.twins[it]))
            elif it.op == "call" and is_square_root(it):
                found.append(recipes.SquareRoot(it))
            elif it.op not in ("load", "store") and it not in self.early and it not in self.given:
                found.append(self._once((None if it in self.kept else self.idioms.recipe(it)) or self._operation(it)))
        if not all(isinstance(each, recipes.Operation) and is_speculatable(each.it) for each in found):
            yield from self._leave()
        yield from [recipes.Skippable(block, found)] if self._is_worth_skipping(block, found) else found
        yield recipes.Branch(block)
        self.untested += [block] * (block in self.body.side_exits)
        yield from self._leave() if self.body.loop.children else ()

    def _is_worth_skipping(self, block: Block, found: list[Recipe]) -> bool:
        """It may also have to be: what is uniform must not run for no lane, nor may a load that rests on its page."""
        if block in self.plan.dependences.free_blocks:
            return False
        effects = [it for it in found if not isinstance(it, recipes.Operation) or not is_speculatable(it.it)]
        is_light = len(found) <= _FEW_RECIPES and all(
            isinstance(it, recipes.Access) and it.way == "whole" and it.under and it.group.members[0].op == "load"
            for it in effects
        )
        is_heavy = self.body.is_partial(block) and sum(self.target.cost(it).weight for it in block) > _HEAVY
        return is_heavy or (bool(effects) and not (is_light and self.body.is_lanes_only(block)))

    def _once(self, recipe: recipes.Operation) -> recipes.Operation:
        it = recipe.it
        if self.twins and isinstance(recipe, (recipes.Widen, recipes.Narrowed, recipes.Resize)) and it not in self.kept:
            operands = (
                self.twins.get(each) or self.premises.hoisted.get(each, each) if isinstance(each, Instruction) else each
                for each in it.operands
            )
            key = it.block, it.op, it.type, it.flags, it.predicate, it.element_type, type(recipe), recipe[1:], *operands
            if it.op != "freeze" and (first := self._computed.setdefault(key, it)) is not it:
                self.twins[it] = first
                return recipes.Same(it, first)
        return recipe

    def _operation(self, it: Instruction) -> recipes.Operation:
        if it in self.premises.evolution.settled:
            return recipes.Settled(it, self.premises.evolution.settled[it])
        if it not in self.body.varying:
            return recipes.Uniform(it)
        if it.op in ("zext", "sext", "trunc") and it.operands[0].type.bits > 1 < it.type.bits:
            return recipes.Resize(it)
        if it in self.narrowed:
            return self.narrowed[it]
        if it.op in ("sitofp", "uitofp") and it.operands[0].type.bits > 32:
            if (span := self.premises.ranges.of(it.operands[0])).signed_bits <= 32 and span.low >= 0:
                return recipes.Narrowed(it, 32, True, it.type.bits)
        if it.op == "call":
            name = vector_function(it, self.plan.vf, self.premises.session)
            return recipes.VectorCall(it, name) if name else recipes.PerLane(it)
        return recipes.Widen(it, it in self.plan.recurrences.regrouped)

    def _access(self, group: InterleaveGroup, under: Block | None) -> recipes.Access:
        stream, first, vf, further = group.stream, group.members[0], self.plan.vf, self.premises.further
        if stream in self.plan.dependences.packed:
            return recipes.Access(group, "packed", under)
        if len(group.members) == 1 and self.plan.lookup(first):
            return recipes.Access(group, "looked up", None)
        if group in self.plan.ahead:
            if stream.stride is None or not self.plan.dependences.iterations.footprint(stream, whole=True):
                return recipes.Access(group, "tested", under)
        if stream.stride is not None and not stream.stride:
            return recipes.Access(group, "uniform", under)
        if first.op == "load" and not self.plan.shape.masked:
            if stream in further.pages:
                return self._whole(group, None) if group.factor else recipes.Access(group, "rows", None)
            under = under if group.needs_mask else None
        is_masked = bool(under and self.body.is_partial(under))
        price = self.target.load if first.op == "load" else self.target.store
        masks_pay = price(types.vector(first.access_type, vf), masked=True).weight + 2
        if stream.stride is None and (places := self.plan.dependences.places.get(stream)):
            size, has_repeats = size_of(first), len(set(places)) < vf
            span = (max(places) - min(places)) // size + 1
            needs_mask = is_masked or (first.op == "store" and span > vf)
            most = len(set(places)) if stream in self.plan.dependences.periodic else 2 * vf  # its gaps may not be there
            if span <= most and not any(each % size for each in places):
                if not needs_mask or (masks_pay < 2 * vf and not has_repeats):
                    return recipes.Access(group, "permuted", under)
        is_whole = bool(group.factor)
        if is_masked or (first.op == "store" and len(group.members) < abs(group.factor)):
            is_whole = is_whole and masks_pay * abs(group.factor) < 2 * vf * len(group.members)
        if is_whole:
            return self._whole(group, under)
        if self.plan.shape.joins_rows and len(group.members) > 1:
            if is_masked or group.others or len(group.members).bit_count() > 1:
                raise Obstacle("no-gain", "its rows take several pieces each")
            if first.op == "load" or (fold := self.folder.of_stores(group)):
                return recipes.Access(group, "joined rows", under, fold=None if first.op == "load" else fold)
        return recipes.Access(group, "rows", under)

    def _whole(self, group: InterleaveGroup, under: Block | None) -> recipes.Access:
        first, factor = group.members[0], abs(group.factor)
        fold = (
            self.folder.of_stores(group) if first.op == "store" and self.plan.shape.folds and not group.others else None
        )
        if first.op == "load":
            bits = min(map(self.widths.extended_bits, group.members))
        else:
            stored = [each.operands[0] for each in group.members if each.operands[0] in self.body.varying]
            bits = 0 if group.others else min((self.widths.bits_before(each) for each in stored), default=0)
        is_integer = isinstance(first.access_type, IntType) and not self.premises.session.layout.big_endian
        run = min(bits // first.access_type.bits, factor & -factor) if is_integer else 1
        is_open = first.op == "store" and self.kept.isdisjoint(each.operands[0] for each in group.members)
        return recipes.Access(
            group, "whole", under, max(run, 1), fold, self.idioms.saturation(group, fold) if is_open else None
        )
