"""Describes a plan: what it replaces, what it costs, and its graph."""

from collections.abc import Iterator

from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.locations import locations
from lanewise.ir.printer import Printer
from lanewise.ir.values import Argument, Value, lanes_of
from lanewise.report.records import PackRecord, Remark
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.nodes import Node, Pack, Request, Scalar

_AS_THEY_WERE = ("scalar", "given", "")


def gain_remark(graph: Graph, touched: list[Node]) -> Remark:
    """For the plan as it stands, which changed the nodes `touched`."""
    scalars = [node for node in touched if isinstance(node, Scalar) and (not node.refs or node.choice.kind != "scalar")]
    vectors = [node for node in touched if node.refs and node.choice.kind not in _AS_THEY_WERE]
    packs = [node for node in vectors if type(node) is Pack]
    width = max((len(pack.members) for pack in packs if pack.choice.kind != "load"), default=0)
    width = width or max((node.type.count for node in vectors), default=0)
    replaced = list(dict.fromkeys(node.instruction for node in scalars))
    frequency = max((graph.context.regions.frequency(node.block) for node in scalars), default=1.0)
    return Remark(
        f"vectorized {sum(it.op != 'getelementptr' for it in replaced)} operations, up to {width} lanes wide",
        locations=locations(replaced),
        width=width,
        cost_before=sum(graph.scalars.original(node).cost for node in scalars) / frequency,
        cost_after=sum(node.choice.cost for node in vectors) / frequency,
        frequency=frequency,
        packs=tuple(_Drawing(graph, vectors, touched).records(frequency)) if graph.context.options.explain else (),
    )


class _Drawing:
    """A plan without its bookkeeping: requests are looked through, and extracts are marks on their packs."""

    def __init__(self, graph: Graph, vectors: list[Node], touched: list[Node]) -> None:
        self.graph, self.printer = graph, Printer(graph.context.regions.function)
        self.extracts = [node for node in vectors if node.choice.kind == "extract"]
        live = [node for node in vectors if type(node) is not Request and node.choice.kind not in ("extract", "stored")]
        self.counted = {member for node in live for member in _members(node)}
        self.cut: dict[Value | None, Node] = {}  # for each scalar, the pack that it was tried in
        for node in touched:
            if type(node) is Pack and not node.refs and all(map(self._stays, node.members)):
                self.cut.update(dict.fromkeys(node.members, node))
        self.counted.clear()
        self.numbers = {node: number for number, node in enumerate(dict.fromkeys([*live, *self.cut.values()]))}

    def records(self, frequency: float) -> Iterator[PackRecord]:
        for node in self.numbers:
            members = [it for it in _members(node) if it not in self.counted]
            self.counted.update(members)
            scalars = [self.graph.scalars.of(it, it.parent) for it in members]
            read = [each for each in self.extracts if each.choice.needs[0] is node and isinstance(each, Scalar)]
            yield PackRecord(
                node.choice.kind,
                node.type.text,
                self._lanes(node),
                tuple(dict.fromkeys(self._operands(node))),
                sum(self.graph.scalars.original(each).cost for each in scalars if isinstance(each, Scalar)) / frequency,
                (node.choice.cost + sum(each.choice.cost for each in read)) / frequency,
                tuple(sorted({node.lanes.index(each.instruction) for each in read})),
                not node.refs,
                locations(_members(node) or [lane for lane in node.lanes if isinstance(lane, Instruction)]),
            )

    def _stays(self, it: Instruction) -> bool:
        return it not in self.counted and it not in self.cut and self.graph.scalars.of(it, it.parent).refs > 0

    def _operands(self, node: Node) -> Iterator[int]:
        for need in node.choice.needs:
            if need in self.numbers:
                yield self.numbers[need]
            elif not isinstance(need, Scalar):
                yield from self._operands(need)
            elif need.choice.kind == "extract":
                yield self.numbers[need.choice.needs[0]]
            elif need.instruction in self.cut:
                yield self.numbers[self.cut[need.instruction]]

    def _lanes(self, node: Node) -> tuple[str, ...]:
        if node.choice.kind == "shuffle" and node.choice.build and not node.lanes:
            made = node.choice.build(Builder(), *(Argument(need.type, None) for need in node.choice.needs))
            count, mask = node.choice.needs[0].type.count, getattr(made, "indices", ())
            return tuple(f"lane {each % count} of operand {each // count + 1}" * (each >= 0) for each in mask)
        if node.choice.kind == "constant" and node.choice.build:
            return tuple(map(self._text, lanes_of(node.choice.build(None)) or ()))
        scalars = [need.instruction for need in node.choice.needs if isinstance(need, Scalar)]
        spread = scalars * node.type.count if node.choice.kind == "broadcast" else ()
        return tuple(map(self._text, node.lanes or _members(node) or spread))

    def _text(self, lane: Value | None) -> str:
        if isinstance(lane, Instruction):
            return self.printer.instruction(lane, metadata=False)
        return "" if lane is None else self.printer.typed([lane])


def _members(node: Node) -> tuple[Instruction, ...]:
    return (node.instruction,) if isinstance(node, Scalar) else node.members
