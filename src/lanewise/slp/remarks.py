"""Says what a plan gained, or the one cause that decided against it."""

from lanewise.ir.function import Instruction
from lanewise.report.records import Remark
from lanewise.slp.clusters import Cluster
from lanewise.slp.graph import Graph
from lanewise.slp.plan import Node, Pack, Scalar


def locations(instructions: list[Instruction]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(it.metadata["dbg"] for it in instructions if "dbg" in it.metadata))


def gain_remark(graph: Graph, touched: list[Node]) -> Remark:
    """For a plan that is about to be committed, and changed the nodes `touched`."""
    scalars = [node for node in touched if isinstance(node, Scalar) and (not node.refs or node.choice.kind != "scalar")]
    vectors = [
        node for node in touched if node.refs and not (isinstance(node, Scalar) and node.choice.kind == "scalar")
    ]
    packs = [node for node in vectors if type(node) is Pack]
    width = max((len(pack.members) for pack in packs if pack.choice.kind != "load"), default=0)
    width = width or max((node.type.count for node in vectors), default=0)
    return Remark(
        f"vectorized {len(scalars)} scalar operations, up to {width} lanes wide",
        locations=locations([node.instruction for node in scalars]),
        width=width,
        cost_before=sum(graph.original(node).cost for node in scalars),
        cost_after=sum(node.choice.cost for node in vectors),
    )


def miss_remark(graph: Graph, cluster: Cluster, cause: str) -> Remark:
    """For a cluster that stays scalar."""
    return Remark("not vectorized", cause, locations([it for seed in cluster.seeds for it in seed.instructions]))
