"""Turns a scheduled plan into a `Rewrite`."""

from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.rewrite import Assumption, InRange, Rewrite, Span
from lanewise.ir.types import VOID, IntType
from lanewise.ir.values import Constant, Value
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import Node, Scalar
from lanewise.slp.plan.schedule import Schedule, is_changed


def emit(graph: Graph, schedules: list[Schedule]) -> Rewrite:
    values: dict[Node, Value] = {}
    spans: list[Span] = []
    replacements: dict[Instruction, Value] = {}
    assumptions: list[Assumption] = []
    phis: dict[Instruction, Node] = {}

    def value_of(node: Node) -> Value:
        if node in values:
            return values[node]
        if isinstance(node, Scalar):
            return value_of(node.inside) if node.inside else node.instruction
        assert node.choice.build, "a node is used before it is made"
        return node.choice.build(None)

    for each in schedules:
        if each.phis or each.dead_phis:
            builder = Builder()
            for node in each.phis:
                assert node.choice.build
                builder.locate(node.members[0])
                values[node] = phi = builder.add(node.choice.build(builder))  # type: ignore[arg-type]
                phis[phi] = node
            old = each.block.phis
            assert old[-1].next
            spans.append(Span(old[-1].next, old, [it for it in old if it not in each.dead_phis] + builder.made))
        builder = Builder(next((it for it in each.old if "dbg" in it.metadata), each.before))
        for item in each.items:
            if isinstance(item, Instruction):
                builder.made.append(item)
                continue
            for source in [item.instruction] if isinstance(item, Scalar) else item.members[:1]:
                builder.locate(source)
            needs = [value_of(need) for need in item.choice.needs]
            values[item] = item.choice.build(builder, *needs) if item.choice.build else needs[0]
            assumptions += item.assumptions
            if isinstance(item, Scalar) and item.type is not VOID and is_changed(item):
                replacements[item.instruction] = values[item]
        if each.old or builder.made:
            spans.append(Span(each.before, each.old, builder.made))
        if region := graph.open_regions.get(each.block):
            assumptions += region.dependences.assumptions(each.old)
    for phi, node in phis.items():
        phi.rewire([value_of(need) for need in node.choice.needs], node.members[0].targets)
    assumptions += _ranges(graph.context, spans)
    return Rewrite("plan", spans, replacements, assumptions, {phi: node.lanes for phi, node in phis.items()})


def _ranges(context: SlpContext, spans: list[Span]) -> list[Assumption]:
    """What the plan may have taken for granted of the integers that come from outside it."""
    old = {it: None for span in spans for it in span.old}
    computed = {it for it in old if it.op not in ("phi", "load", "call")}
    found: list[Assumption] = []
    for value in {operand: None for it in old for operand in it.operands}:
        if value not in computed and isinstance(value.type.scalar, IntType) and not isinstance(value, Constant):
            known = context.ranges.known(value)
            if known and known.high - known.low < (1 << value.type.scalar.bits) - 1:
                found.append(InRange(value, known.low, known.high))
    return found
