"""Where plans start: stores, reductions, vectors and aggregates built lane by lane, and like operations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.types import IntType, VectorType
from lanewise.ir.values import ConstInt, Poison, Value
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import Choice
from lanewise.slp.graph.policy import PolicyView
from lanewise.slp.graph.regions import Region, Regions
from lanewise.slp.packs.extrema import position, search_at
from lanewise.slp.packs.masks import bit_mask, mask_at
from lanewise.slp.packs.reductions import reduction
from lanewise.slp.packs.weighted_sums import weighted_tree
from lanewise.vector.elements import is_element, packable
from lanewise.vector.store_runs import store_runs
from lanewise.vector.trees import Tree, is_root, tree_at

_DEAR = frozenset({"fdiv", "sqrt", "sdiv", "udiv", "srem", "urem"})
_SPELT_AS = {"or": "add"}
_MAX_LIKE = 64


class Seed(NamedTuple):
    """`kind` is "stores", "root" (one instruction that `choose` computes from vectors) or "like"."""

    kind: str
    instructions: list[Instruction]
    lanes: Sequence[Value]
    choose: Callable[[Graph, PolicyView], Choice | None] | None = None


def seeds_of(region: Region, regions: Regions, horizontal: bool) -> list[Seed]:
    found = [
        Seed("stores", run, [store.operands[0] for store in run])
        for run in store_runs(region.instructions, region.aliasing)
    ]
    found += _insertions(region)
    if horizontal:
        found += _reductions(region)
    return [*found, *_like_operations(region, regions)]


def _reductions(region: Region) -> Iterator[Seed]:
    taken: set[Instruction] = set()
    together: dict[Hashable, list[Instruction]] = {}
    for root in reversed(region.instructions):
        if root in taken:
            continue
        if search := search_at(root, taken):
            lanes = [search.steps[0].best, *(step.value for step in search.steps)]
            yield Seed("root", [root], lanes, partial(position, search=search))
        elif mask := mask_at(root, taken):
            yield Seed("root", [root], [*mask.bits.values()], partial(bit_mask, mask=mask))
        elif tree := _tree(root):
            yield Seed("root", [root], [*tree.terms], partial(reduction, tree=tree))
            together.setdefault((tree.op, root.type), []).insert(0, root)
    yield from (Seed("like", roots, roots) for roots in together.values() if 1 < len(roots) <= _MAX_LIKE)


def _tree(root: Instruction) -> Tree | None:
    if not is_root(root):
        return None
    tree = tree_at(root)
    tree = weighted_tree(root, tree) or tree
    return tree if tree and sum(isinstance(each, Instruction) for each in tree.terms) > 3 else None


def _insertions(region: Region) -> Iterator[Seed]:
    for last in region.instructions:
        if last.op == "insertelement" and isinstance(last.type, VectorType) and is_element(last.type.scalar):
            if last.has_one_use and next(iter(last.users)).op == last.op and next(iter(last.users)).block is last.block:
                continue
            lanes: dict[int, Value] = {}
            base: Value = last
            while isinstance(base, Instruction) and base.op == last.op and (base is last or base.has_one_use):
                lane = base.operands[2]
                if not isinstance(lane, ConstInt) or lane.value >= last.type.count:
                    break
                lanes.setdefault(lane.value, base.operands[1])
                base = base.operands[0]
            if sum(isinstance(each, Instruction) for each in lanes.values()) > 1:
                yield Seed("root", [last], [*lanes.values()], partial(_built_vector, last=last, base=base, lanes=lanes))
        elif last.op == "insertvalue" and not any(user.op == last.op for user in last.users):
            fields: dict[Hashable, list[Instruction]] = {}
            base = last
            while isinstance(base, Instruction) and base.op == last.op:
                if isinstance(value := base.operands[1], Instruction) and packable(value):
                    fields.setdefault((value.type, value.block), []).insert(0, value)
                base = base.operands[0]
            yield from (Seed("like", each, each) for each in fields.values() if len(set(each)) == len(each) > 1)


def _built_vector(
    graph: Graph, policy: PolicyView, last: Instruction, base: Value, lanes: dict[int, Value]
) -> Choice | None:
    type, block = last.type, last.parent
    assert isinstance(type, VectorType)
    if any(isinstance(each, Instruction) and not each.block for each in (base, *lanes.values())):
        return None
    order = sorted(lanes)
    values = graph.request([lanes[index] for index in order], type.scalar, block)
    mask = [order.index(index) if index in lanes else -1 for index in range(type.count)]
    made = graph.shuffle(values, None, mask, block)
    if len(lanes) < type.count and not isinstance(base, Poison):
        blend = [index + type.count * (index not in lanes) for index in range(type.count)]
        made = graph.shuffle(made, graph.scalars.of(base, block), blend, block)
    return Choice(0.0, (made,), lambda _, value: value, 0.0, "vector")


def _like_operations(region: Region, regions: Regions) -> Iterator[Seed]:
    """Groups with no common root: the phis of one type, and the tops of like expressions."""
    shapes = regions.shapes
    groups: dict[Hashable, list[Instruction]] = {}
    counts = Counter([(_SPELT_AS.get(it.op, it.op), it.type) for it in region.instructions])
    for it in region.instructions:
        if counts[_SPELT_AS.get(it.op, it.op), it.type] > 1 and it.users and packable(it):
            if it.op == "phi":
                kinds = [shapes.of(it.incoming(source)).kind for source in region.block.predecessors]
                if any(shapes.of(each).size > 0 for each in it.operands):
                    groups.setdefault((it.type, *kinds), []).append(it)
            elif (shape := shapes.of(it)).size > 1 or it.op in _DEAR:
                groups.setdefault(shape.shallow if it.op in _DEAR or it.predicate else shape.deep, []).append(it)
    alike = [group for group in groups.values() if len(group) > 1]
    group_of = {it: index for index, group in enumerate(alike) for it in group}
    for group in reversed(alike):
        above = {frozenset(group_of.get(user, -1) for user in it.users) for it in group}
        is_inner = len(above) == 1 and -1 not in (users := next(iter(above))) and group_of[group[0]] not in users
        if group[0].op == "phi" or group[0].op in _DEAR or not is_inner:
            for start in range(0, len(group) - 1, _MAX_LIKE):
                part = group[start : start + _MAX_LIKE]
                if _may_pay(part, regions):
                    yield Seed("like", part, part)


def _may_pay(group: list[Instruction], regions: Regions) -> bool:
    """Each lane costs about one extract, and one insert unless it comes from memory."""
    first = group[0]
    if first.op == "phi" and isinstance(first.type, IntType) and len(group) < 4:  # mostly counters and cursors
        arriving = ([regions.shapes.of(phi.incoming(source)) for phi in group] for source in first.targets)
        alike = (Counter(each.shallow for each in shapes if each.size > 1) for shapes in arriving)
        return any(count > 1 for counts in alike for count in counts.values())
    if first.op == "phi" or first.op in _DEAR:
        return True
    shape = regions.shapes.of(first)
    return shape.size * (len(group) - 1) >= 2 * len(group) or any(
        each.op == "extractelement" for each in first.operands
    )
