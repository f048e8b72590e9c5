"""One vector operation for many scalar ones."""

from __future__ import annotations

from lanewise.cost.targets.faults import may_rotate_by_nothing
from lanewise.cost.targets.interface import FREE, Cost
from lanewise.ir import types
from lanewise.ir.builder import Builder, common_flags
from lanewise.ir.function import Instruction
from lanewise.ir.operations import FAST, NO_FLAGS, OPERATIONS
from lanewise.ir.types import I1, FloatType, IntType, Type
from lanewise.ir.values import Value, const_int
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes, variables
from lanewise.slp.graph.nodes import Build, Node, Pack
from lanewise.slp.graph.policy import PolicyView
from lanewise.slp.packs.cache import cached
from lanewise.slp.packs.narrowing import WIDTHS, narrow_operation, narrowest, right_operand_kind
from lanewise.slp.packs.operands import Reading, columns, read_as, read_as_idle
from lanewise.slp.packs.signs import factors, signed, split_signs
from lanewise.vector.elements import packable

_RESIZES = ("zext", "sext", "trunc")
_STAND_INS = {"or": ("add",), "shl": ("mul",), "zext": ("sext",), "sub": ("add",), "fsub": ("fadd",)}
_UNSIGNED_PREDICATES = {"slt": "ult", "sle": "ule", "sgt": "ugt", "sge": "uge"}


@cached
def like_pack(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type) -> Node | None:
    """Every lane is, or can be spelt as, the same operation."""
    for model, op in _candidates(lanes):
        if op == "phi":
            return _phi(graph, lanes, element)
        readings = [read_as(lane, model, op) if lane else None for lane in lanes]
        if all(reading or lane is None for lane, reading in zip(lanes, readings)):
            return _operation(graph, policy, lanes, element, model, op, readings)
    return None


@cached
def padded_pack(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type) -> Node | None:
    """Some lanes lack the operation, and take its identity."""
    for model, op in _candidates(lanes):
        if op != "phi" and OPERATIONS[op].identity is not None:
            found = [read_as(lane, model, op) if lane else None for lane in lanes]
            readings = [reading or (read_as_idle(lane, op) if lane else None) for lane, reading in zip(lanes, found)]
            busy = sum(lane is not None for lane in lanes)
            if sum(map(bool, readings)) == busy and 2 * sum(map(bool, found)) >= busy:
                return _operation(graph, policy, lanes, element, model, op, readings)
    return None


def _candidates(lanes: Lanes) -> list[tuple[Instruction, str]]:
    """Operations that the lanes might all be, the commonest first, each with a lane that is one."""
    instructions = [lane for lane in lanes if isinstance(lane, Instruction)]
    ops = [lane.op for lane in instructions]
    commonest = sorted(dict.fromkeys(ops), key=ops.count, reverse=True)[:3]
    found = [(model, op) for op in commonest if packable(model := instructions[ops.index(op)])]
    return found + [(model, other) for model, op in found for other in _STAND_INS.get(op, ()) if other not in ops]


def _operation(
    graph: Graph,
    policy: PolicyView,
    lanes: Lanes,
    element: Type,
    model: Instruction,
    op: str,
    readings: list[Reading | None],
) -> Node | None:
    real = [(lane, reading.flags) for lane, reading in zip(lanes, readings) if reading and reading.flags is not None]
    members = [lane for lane in dict(real) if isinstance(lane, Instruction)]
    if not members or not graph.region_of(members):
        return None
    flags = frozenset.intersection(*(flags for _, flags in real))
    maker = PackMaker(graph, lanes, members, element, flags, columns(graph, readings))
    kind = OPERATIONS[op].kind
    if kind == "compare":
        return maker.compare(model.predicate, policy)
    if op in _RESIZES:
        return maker.resize(op)
    if kind == "cast" or model.type is not model.operands[op == "select"].type:
        return maker.convert(op)
    return maker.float_operation(op) if isinstance(element, FloatType) else maker.integer_operation(op)


class PackMaker:
    """The lanes of one pack, and the columns of their operands."""

    def __init__(
        self,
        graph: Graph,
        lanes: Lanes,
        members: list[Instruction],
        element: Type,
        flags: frozenset[str],
        operands: list[Lanes],
    ) -> None:
        self.graph, self.target, self.lanes, self.members = graph, graph.target, lanes, members
        self.element, self.flags, self.operands = element, flags, operands
        self.block, self.full = members[0].parent, members[0].type
        self.type = types.vector(element, len(lanes))

    def pack(self, cost: Cost, needs: list[Node], build: Build) -> Pack:
        return self.graph.pack(self.lanes, self.members, self.type, cost.then(self._spills()), needs, build)

    def operand(self, index: int, element: Type | None = None) -> Node:
        lanes = self.operands[index]
        return self.graph.request(lanes, element or next((x.type for x in lanes if x), self.full), self.block)

    def _spills(self) -> Cost:
        """No vector register survives a call, while integers have callee-saved registers."""
        calls = self.graph.open_regions[self.block].calls_before
        here = max(calls[member] for member in self.members)
        total = FREE
        for lanes in self.operands if here else ():
            defined = [calls[lane] for lane in lanes if isinstance(lane, Instruction) and lane in calls]
            if (
                defined
                and max(defined) < here
                and isinstance(self.full, IntType)
                and lanes[0]
                and lanes[0].op != "load"
            ):
                total = total.then(self.target.spill(self.type))
        return total

    def resize(self, op: str) -> Node:
        source = next(lane.type for lane in self.operands[0] if lane)
        if source.bits >= self.element.bits:
            return self.pack(FREE, [self.operand(0, self.element)], lambda _, value: value)
        need, type, flags = self.operand(0), self.type, self.flags
        cost = self.target.cast(op, need.type, type, of_load=self._is_plain_load(self.operands[0]))
        return self.pack(cost, [need], lambda builder, value: builder.cast(op, value, type, flags))

    def convert(self, op: str) -> Node | None:
        """A cast, or an intrinsic whose result has another type than its operands."""
        if self.element is not self.full or op == "is.fpclass":
            return None
        needs, type, flags = [self.operand(index) for index in range(len(self.operands))], self.type, self.flags
        if OPERATIONS[op].kind != "cast":
            cost = self.target.operation(op, needs[0].type)
            return self.pack(cost, needs, lambda builder, *values: builder.operation(op, *values, type=type))
        if op in ("sitofp", "uitofp") and needs[0].type.scalar.bits > 32:
            known = [self.graph.context.ranges.of(lane) for lane in self.operands[0] if lane]
            if all(each.signed_bits <= 32 and (op == "sitofp" or each.low >= 0) for each in known):
                op, needs, flags = "sitofp", [self.operand(0, types.I32)], NO_FLAGS
        elif op == "uitofp" and "nneg" in flags:
            op = "sitofp"
        cost = self.target.cast(op, needs[0].type, type, of_load=self._is_plain_load(self.operands[0]))
        return self.pack(cost, needs, lambda builder, value: builder.cast(op, value, type, flags))

    def _is_plain_load(self, lanes: Lanes) -> bool:
        """Whether the lanes are one vector in memory."""
        if not all(isinstance(lane, Instruction) and lane.op == "load" for lane in lanes) or not lanes[0]:
            return False
        steps = {self.graph.context.shapes.step(one, other) for one, other in zip(lanes, lanes[1:]) if one and other}  # noqa: RUF007
        return steps == {lanes[0].type.bits // 8}

    def compare(self, predicate: str, policy: PolicyView) -> Node:
        both, flags = self.operands[0] + self.operands[1], self.flags
        element = next(lane.type for lane in both if lane)
        if isinstance(element, IntType) and element.bits > 8:
            bits = min(element.bits, max(narrowest(self.graph.context, side, element.bits) for side in self.operands))
            fit = self.graph.context.extension(both, bits) if bits < element.bits else None
            if fit and policy.prefers("narrow"):
                element, flags = types.integer(bits), NO_FLAGS
                predicate = _UNSIGNED_PREDICATES.get(predicate, predicate) if fit == "zext" else predicate
        needs = [self.operand(0, element), self.operand(1, element)]
        cost = self.target.compare(predicate, needs[0].type)
        return self.pack(cost, needs, lambda builder, left, right: builder.compare(predicate, left, right, flags))

    def _select(self, flags: frozenset[str]) -> Node:
        condition, *_ = conditions = [lane for lane in dict.fromkeys(self.operands[0]) if lane]
        test = self.graph.scalars.of(condition, self.block) if len(conditions) == 1 else self.operand(0)
        needs = [test, self.operand(1, self.element), self.operand(2, self.element)]
        cost = self.target.operation("select", self.type)
        if len(conditions) == 1:
            cost = cost.then(self.target.broadcast(self.type))
        return self.pack(cost, needs, lambda builder, *values: builder.select(*values, flags))

    def float_operation(self, op: str) -> Node:
        flags, needs = self.flags, []
        if op == "select":
            return self._select(flags)
        if op in ("fmul", "fdiv", "fmuladd", "fma"):
            needs = factors(
                self.graph, self.operands[0], self.operands[1], self.element, self.block, op in ("fmuladd", "fma")
            )
        for lanes in self.operands[len(needs) :]:
            bare, flips = split_signs(lanes)
            needs.append(signed(self.graph, bare, flips, self.element, self.block, op in ("fmuladd", "fma")))
        cost = self.target.operation(op, self.type, right_operand_kind(self.operands[-1], self.element.bits))
        return self.pack(cost, needs, lambda builder, *values: builder.operation(op, *values, flags=flags))

    def integer_operation(self, op: str) -> Node | None:
        element, type, operands = self.element, self.type, self.operands
        flags = self.flags if element is self.full else NO_FLAGS
        if op == "select":
            return self._select(flags)
        if not OPERATIONS[op].speculatable:  # an idle lane must not divide by poison
            operands[1] = tuple(lane or const_int(self.full, 1) for lane in operands[1])
            operands[0] = tuple(lane or const_int(self.full, 0) for lane in operands[0])
        if op in ("fshl", "fshr") and may_rotate_by_nothing(self.full, operands[-1], self.target):
            return None
        fixed = OPERATIONS[op].scalar_operands
        count = len(operands) - len(fixed)
        if (found := self._working_form(op, count)) is None:
            return None
        op, working, cost = found
        flags = flags if working is self.full else NO_FLAGS
        needs = [self.operand(index, working) for index in range(count)]
        if op in ("fshl", "fshr") and operands[0] == operands[1]:
            cost = self.target.operation("rotate", needs[0].type, right_operand_kind(operands[2], working.bits))
        # Whether a lane may be poison at zero or at the least value: only if all lanes say so.
        all_say = working is self.full and all(x is const_int(I1, 1) for x in operands[-1] if x)
        extra = [const_int(I1, int(all_say))] * len(fixed)

        def build(builder: Builder, *values: Value) -> Value:
            return builder.cast("trunc", builder.operation(op, *values, *extra, flags=flags), type)

        return self.pack(cost, needs, build)

    def _working_form(self, op: str, count: int) -> tuple[str, Type, Cost] | None:
        """The cheapest operation and width, from the element's up, that gives the element's bits."""
        forms = []
        for bits in (self.element.bits, *(each for each in WIDTHS if self.element.bits < each <= self.full.bits)):
            is_full = bits == self.full.bits
            if (
                narrow := op
                if is_full
                else narrow_operation(self.graph.context, op, self.operands, bits, self.element.bits)
            ):
                working = types.vector(types.integer(bits), len(self.lanes))
                cost = self.target.operation(narrow, working, right_operand_kind(self.operands[count - 1], bits))
                if working is not self.type:
                    cost = cost.then(self.target.cast("trunc", working, self.type))
                forms.append((narrow, working.scalar, cost))
        return min(forms[:2], key=lambda form: form[2].weight, default=None)


def _phi(graph: Graph, lanes: Lanes, element: Type) -> Node | None:
    members = [lane for lane in variables(lanes) if isinstance(lane, Instruction) and lane.op == "phi"]
    first = members[0]
    if any(lane is not None and lane not in members for lane in lanes) or element is not first.type:
        return None
    if not graph.region_of(members) or any(each not in graph.context.regions.dominators.rank for each in first.targets):
        return None
    if any(value is source.terminator for phi in members for value, source in zip(phi.operands, phi.targets)):
        return None
    type, flags = types.vector(element, len(lanes)), common_flags(members) & FAST
    needs = [
        graph.request(
            [lane.incoming(source) if isinstance(lane, Instruction) else None for lane in lanes], element, source
        )
        for source in first.targets
    ]
    return graph.pack(lanes, members, type, FREE, needs, lambda _: Instruction("phi", type, (), flags))
