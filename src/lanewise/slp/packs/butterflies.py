"""Lanes that read each value twice, with either sign:  a + b, a - b  ->  (a, -b) + (b, a)

One operand is then a shuffle of the other.
"""

from lanewise.ir.builder import common_flags
from lanewise.ir.function import Instruction
from lanewise.ir.types import FloatType, Type
from lanewise.ir.values import Value
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes
from lanewise.slp.graph.nodes import Node
from lanewise.slp.graph.policy import PolicyView
from lanewise.slp.packs.cache import cached
from lanewise.slp.packs.signs import float_sum
from lanewise.slp.packs.sums import Rows, arranged_sum
from lanewise.vector.sums import Sum

_SIGNS = {"fadd": 1, "fsub": -1}


@cached
def butterfly_pack(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type) -> Node | None:
    if not isinstance(element, FloatType):
        return arranged_sum(graph, lanes, element, _crossed)
    members = [lane for lane in dict.fromkeys(lanes) if isinstance(lane, Instruction) and lane.op in _SIGNS]
    sums: list[Sum | None] = [Sum([(it.operands[0], 1), (it.operands[1], _SIGNS[it.op])], 0) for it in members]
    rows = _crossed(graph, sums) if len(members) == len(lanes) else []
    if not rows or not graph.region_of(members):
        return None
    terms = [[term for term in row if term] for row in rows]
    columns = [(tuple(value for value, _ in row), [sign < 0 for _, sign in row]) for row in terms]
    return float_sum(graph, lanes, members, columns, common_flags(members))


def _crossed(graph: Graph, sums: list[Sum | None]) -> Rows:
    pairs = [each.terms for each in sums if each and len(each.terms) == 2]
    sides = _own_sides([(first[0], second[0]) for first, second in pairs]) if len(pairs) == len(sums) else None
    return [[pair[side ^ row] for pair, side in zip(pairs, sides)] for row in (0, 1)] if sides else []


def _own_sides(pairs: list[tuple[Value, Value]]) -> list[int] | None:
    """For each lane, the operand that no other lane calls its own."""
    readers: dict[Value, list[int]] = {}
    for lane, pair in enumerate(pairs):
        for value in pair:
            readers.setdefault(value, []).append(lane)
    if len(pairs) < 4 or any(len(set(lanes)) != 2 or len(lanes) != 2 for lanes in readers.values()):
        return None
    sides: dict[int, int] = {}
    for lane in range(len(pairs)):
        side = 0
        while lane not in sides:
            sides[lane] = side
            other = pairs[lane][1 - side]
            lane = sum(readers[other]) - lane
            side = pairs[lane].index(other)
    return [sides[lane] for lane in range(len(pairs))]
