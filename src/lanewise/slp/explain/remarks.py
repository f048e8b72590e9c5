"""Describes a plan: what it replaces, what it costs, and its graph."""

from collections.abc import Iterator

from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import is_remainder
from lanewise.ir.locations import locations
from lanewise.ir.printer import Printer
from lanewise.ir.values import Argument, Value, lanes_of
from lanewise.report.records import PackRecord, Remark, Time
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
    remark = Remark(
        f"vectorized {sum(it.op != 'getelementptr' for it in replaced)} operations, up to {width} lanes wide",
        locations=locations(replaced),
        width=width,
        cost_before=sum(graph.scalars.original(node).cost for node in scalars) / frequency,
        cost_after=sum(node.choice.cost for node in vectors) / frequency,
        frequency=frequency,
        packs=tuple(_Drawing(graph, vectors, touched).records(scalars, frequency))
        if graph.context.options.explain
        else (),
    )
    loops = [loop for node in packs if (loop := graph.context.regions.loop(node.block))]
    if not any("isvectorized" in loop.hints() or is_remainder(loop.header) for loop in set(loops)):  # those are counted
        saved = (remark.cost_before - remark.cost_after) * frequency
        remark.saving = Time(saved, saved * bool(loops))
    return remark


class _AsItCame(Printer):
    """A copy has the name of its original, which is what the listing of the input shows."""

    def name(self, value: Value | Block) -> str:
        if isinstance(value, Instruction):
            return f"%{value.name or (value.origin and value.origin.name) or 'new'}"
        return super().name(value)


class _Drawing:
    """A plan without its bookkeeping: requests are looked through, and extracts are marks on their packs."""

    def __init__(self, graph: Graph, vectors: list[Node], touched: list[Node]) -> None:
        self.graph, self.printer = graph, _AsItCame(graph.context.regions.function)
        self.extracts = [node for node in vectors if node.choice.kind == "extract"]
        live = [node for node in vectors if type(node) is not Request and node.choice.kind not in ("extract", "stored")]
        self.counted = {member for node in live for member in _members(node)}
        self.cut: dict[Value | None, Node] = {}  # for each scalar, the pack that it was tried in
        for node in touched:
            if type(node) is Pack and not node.refs and all(map(self._stays, node.members)):
                self.cut.update(dict.fromkeys(node.members, node))
        self.numbers = {node: number for number, node in enumerate(dict.fromkeys([*live, *self.cut.values()]))}

    def records(self, replaced: list[Scalar], frequency: float) -> Iterator[PackRecord]:
        saved = dict.fromkeys(self.numbers, 0.0)
        owners = {it: node for node in reversed(self.numbers) if node.refs for it in _members(node)}
        first = next(iter(owners.values()), next(iter(self.numbers), None))
        for scalar in sorted(replaced, key=lambda each: -each.instruction.order) if first else ():
            # An address, or a step of a reduction, is saved by the node that does its user.
            it = scalar.instruction
            owner = owners.get(it) or next(filter(None, map(owners.get, it.users)), first)
            assert owner
            owners[it] = owner
            saved[owner] += self.graph.scalars.original(scalar).cost
        for node in self.numbers:
            read = [each for each in self.extracts if each.choice.needs[0] is node and isinstance(each, Scalar)]
            yield PackRecord(
                node.choice.kind,
                node.type.text,
                self._lanes(node),
                tuple(dict.fromkeys(self._operands(node))),
                saved[node] / frequency,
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
