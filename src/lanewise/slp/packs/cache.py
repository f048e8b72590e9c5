"""One pack for each maker and set of lanes, under all the policies that the maker cannot tell apart."""

from collections.abc import Callable

from lanewise.ir.function import Instruction
from lanewise.ir.types import Type
from lanewise.ir.values import Value
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes
from lanewise.slp.graph.nodes import Node
from lanewise.slp.graph.policy import PolicyView

Maker = Callable[[Graph, PolicyView, Lanes, Type], Node | None]


def cached(make: Maker) -> Maker:
    """The maker gives no pack while that is banned."""

    def lookup(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type) -> Node | None:
        def usable(view: PolicyView) -> Node | None:
            made = make(graph, view, lanes, element)
            return made if made and all(_is_ready(graph, lane, made) for lane in lanes) else None

        node = policy.recall(graph.packs.setdefault((make, lanes, element), []), usable)
        return None if node is None or node.banned else node

    return lookup


def _is_ready(graph: Graph, lane: Value | None, pack: Node) -> bool:
    """A lane that lacks the operation is an operand of the pack, so it may not be computed later."""
    if not isinstance(lane, Instruction) or not pack.members:
        return True
    regions, member = graph.context.regions, pack.members[0]
    if lane.block is pack.block:
        return lane.order <= member.order or regions.of(lane) is regions.of(member)
    loop = regions.loop(lane.parent)  # after its loop, a value may be extracted as late as its first use
    return regions.dominators.available(lane, member) and (loop is None or pack.block in loop.blocks)
