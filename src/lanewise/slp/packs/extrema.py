"""Arg-min and arg-max: reduce to the extreme, compare each lane with it, and take the first or last that is equal."""

from typing import NamedTuple

from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.operations import swapped_predicate
from lanewise.ir.types import IntType
from lanewise.ir.values import ConstInt, Value, const_int, zero
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import Choice
from lanewise.slp.graph.policy import PolicyView
from lanewise.vector.elements import is_element, power_of_two
from lanewise.vector.masks import true_lane
from lanewise.vector.reductions import float_extreme
from lanewise.vector.trees import link, picks_by

_MAX_LANES = 64


class Contest(NamedTuple):
    """`value predicate best ? label : earlier`"""

    predicate: str
    value: Value
    best: Value
    label: int
    earlier: Value


class ExtremumSearch(NamedTuple):
    root: Instruction
    steps: list[Contest]  # the earliest first


def _readings(it: Value) -> list[Contest]:
    if not isinstance(it, Instruction) or not isinstance(it.type, IntType) or it.op not in ("select", "zext"):
        return []
    test, *picked = it.operands
    index, earlier = picked or (const_int(it.type, 1), zero(it.type))
    if not isinstance(test, Instruction) or not isinstance(index, ConstInt) or not test.predicate:
        return []
    first, second = test.operands
    orders = ("olt", "ogt") if test.op == "fcmp" else ("slt", "sgt", "sle", "sge", "ult", "ugt", "ule", "uge")
    if test.predicate not in orders or not is_element(first.type):
        return []
    swapped = swapped_predicate(test.predicate)
    return [
        Contest(test.predicate, first, second, index.signed, earlier),
        Contest(swapped, second, first, index.signed, earlier),
    ]


def _leads_to(before: Contest, step: Contest) -> bool:
    """Whether `step` compares with the better of the two values that `before` compared."""
    best = step.best
    if (before.predicate, before.label + 1) != (step.predicate, step.label) or not isinstance(best, Instruction):
        return False
    if not isinstance(best.type, IntType):
        is_pick = best.op == "select" and picks_by(best) == step.predicate
        return is_pick and best.operands[1:] == [before.value, before.best]
    found = link(best)
    return bool(
        found and found.op == _extreme(step.predicate) and {found.left, found.right} == {before.value, before.best}
    )


def _extreme(predicate: str) -> str:
    return predicate[0] + ("max" if predicate[1] == "g" else "min")


def search_at(root: Instruction, taken: set[Instruction]) -> ExtremumSearch | None:
    """The search whose result is `root`. Its steps are added to `taken`."""
    for last in _readings(root):
        steps = [last]
        while len(steps) < _MAX_LANES - 1:
            before = next((each for each in _readings(steps[-1].earlier) if _leads_to(each, steps[-1])), None)
            if before is None:
                break
            steps.append(before)
        if len(steps) >= 3:
            taken.update(step.earlier for step in steps[:-1] if isinstance(step.earlier, Instruction))
            return ExtremumSearch(root, steps[::-1])
    return None


def position(graph: Graph, policy: PolicyView, search: ExtremumSearch) -> Choice | None:
    if graph.context.module.layout.big_endian:
        return None
    first, block, type = search.steps[0], search.root.parent, search.root.type
    predicate, element = first.predicate, first.value.type
    lanes, index = [step.value for step in search.steps], first.label
    with_start = first.earlier is const_int(type, index - 1) and first.best.op == first.value.op
    if with_start:
        lanes, index = [first.best, *lanes], index - 1
    count, is_integer = power_of_two(len(lanes)), isinstance(element, IntType)
    filled = [lane if lane < len(lanes) else 0 for lane in range(count)]
    needs = [graph.shuffle(graph.request(lanes, element, block), None, filled, block)]
    if not (with_start and is_integer):
        needs += [graph.scalars.of(first.best, block), graph.scalars.of(first.earlier, block)]

    def build(builder: Builder, values: Value, *start: Value) -> Value:
        top = (
            builder.reduce(_extreme(predicate), values)
            if is_integer
            else float_extreme(builder, predicate, values, start[0])
        )
        equal = builder.compare("eq" if is_integer else "oeq", values, builder.splat(top, count))
        found = true_lane(builder, equal, type, len(lanes), last=predicate[2] == "e")
        found = builder.operation("add", found, const_int(type, index)) if index else found
        return builder.select(builder.compare(predicate, top, start[0]), found, start[1]) if start else found

    return graph.choice(graph.price(build, needs), block, needs, build, "extremum")
