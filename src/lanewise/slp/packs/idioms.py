"""Short expressions that a machine computes with one instruction. Each emits the IR that the back end matches."""

from collections.abc import Callable
from typing import NamedTuple

from lanewise.cost.targets.interface import Cost
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.types import I16, I32, FloatType, Type, VectorType
from lanewise.ir.values import ConstInt, Value, const_int, splat
from lanewise.slp.graph.graph import Graph
from lanewise.slp.graph.lanes import Lanes
from lanewise.slp.graph.nodes import Build, Node
from lanewise.slp.graph.policy import PolicyView
from lanewise.slp.packs.cache import cached
from lanewise.slp.packs.operands import Reading, columns
from lanewise.slp.packs.partial_sums import difference
from lanewise.slp.packs.sums import flatten
from lanewise.slp.packs.trees import picks_by


class Form(NamedTuple):
    operands: list[Lanes]
    element: Type  # of the operands
    cost: Cost
    build: Build


Rows = list[Instruction | None]
Idiom = Callable[[Graph, Rows, VectorType], Form | None]


@cached
def idiom_pack(graph: Graph, policy: PolicyView, lanes: Lanes, element: Type) -> Node | None:
    rows = [lane if isinstance(lane, Instruction) else None for lane in lanes]
    members = [row for row in dict.fromkeys(rows) if row]
    if rows != list(lanes) or any(member.op != members[0].op for member in members):
        return None
    type = types.vector(element, len(lanes))
    for idiom in IDIOMS.get(members[0].op, ()) if graph.target.architecture in ("x86", "aarch64") else ():
        if (form := idiom(graph, rows, type)) and graph.region_of(members):
            needs = [graph.request(each, form.element, members[0].parent) for each in form.operands]
            return graph.pack(lanes, members, type, form.cost, needs, form.build)
    return None


def _operands(graph: Graph, rows: Rows, read: Callable[[Instruction], Reading | None]) -> list[Lanes] | None:
    readings = [read(row) if row else None for row in rows]
    return columns(graph, readings) if all(reading or not row for reading, row in zip(readings, rows)) else None


def float_extreme(graph: Graph, rows: Rows, type: VectorType) -> Form | None:
    """a < b ? a : b  ->  minps"""
    predicates = {picks_by(row) for row in rows if row}
    predicate = predicates.pop()
    if predicates or predicate not in ("olt", "ogt") or graph.target.architecture != "x86":
        return None
    operands = _operands(graph, rows, lambda row: Reading(tuple(row.operands[1:]), None))
    if not operands or not isinstance(type.scalar, FloatType):
        return None

    def build(builder: Builder, left: Value, right: Value) -> Value:
        return builder.select(builder.compare(predicate, left, right), left, right)

    return Form(operands, type.scalar, graph.target.operation("minnum.nnan", type), build)


def absolute_difference(graph: Graph, rows: Rows, type: VectorType) -> Form | None:
    """abs(zext a - zext b)  ->  max(a, b) - min(a, b), in the width of a and b"""
    operands = _operands(graph, rows, difference)
    if not operands or type.scalar is next(filter(None, rows)).type:
        return None
    if graph.context.extension(operands[0] + operands[1], type.scalar.bits) != "zext":
        return None

    def build(builder: Builder, *values: Value) -> Value:
        return builder.operation("sub", builder.operation("umax", *values), builder.operation("umin", *values))

    cost = graph.target.operation("umax", type).times(1 if graph.target.architecture == "aarch64" else 3)
    return Form(operands, type.scalar, cost, build)


def rounding_average(graph: Graph, rows: Rows, type: VectorType) -> Form | None:
    """(a + b + 1) >> 1  ->  pavg, urhadd"""

    def read(row: Instruction) -> Reading | None:
        if row.operands[1] is not const_int(row.type, 1) or row.type.bits <= type.scalar.bits + 1:
            return None
        terms, constant = flatten(row.operands[0], row.parent)
        is_pair = constant == 1 and [factor for _, factor in terms] == [1, 1]
        return Reading(tuple(term for term, _ in terms), None, True) if is_pair else None

    operands = _operands(graph, rows, read) if type.scalar.bits in (8, 16) else None
    if not operands or graph.context.extension(operands[0] + operands[1], type.scalar.bits) != "zext":
        return None
    wide = _widened(type)
    one = splat(wide, const_int(wide.scalar, 1))

    def build(builder: Builder, *values: Value) -> Value:
        total = builder.operation("add", *(builder.cast("zext", each, wide) for each in values))
        return builder.cast("trunc", builder.operation("lshr", builder.operation("add", total, one), one), type)

    return Form(operands, type.scalar, graph.target.operation("add", type), build)


def high_product(graph: Graph, rows: Rows, type: VectorType) -> Form | None:
    """(a * b) >> 16  ->  pmulhw, pmulhuw"""

    def read(row: Instruction) -> Reading | None:
        product, amount = row.operands
        if not isinstance(product, Instruction) or product.op != "mul" or amount is not const_int(row.type, 16):
            return None
        return Reading(tuple(product.operands), None, True) if row.type.bits >= 32 else None

    operands = _operands(graph, rows, read) if type.scalar is I16 else None
    extension = graph.context.extension(operands[0] + operands[1], 16) if operands else None
    if not operands or not extension:
        return None
    wide = _widened(type)

    def build(builder: Builder, *values: Value) -> Value:
        product = builder.operation("mul", *(builder.cast(extension, each, wide) for each in values))
        return builder.cast("trunc", builder.operation("lshr", product, splat(wide, const_int(I32, 16))), type)

    cost = graph.target.operation("mul", type).times(1 if graph.target.architecture == "x86" else 3)
    return Form(operands, I16, cost, build)


def _limit(value: Value, ops: tuple[str, ...]) -> tuple[Value, int] | None:
    if isinstance(value, Instruction) and value.op in ops and isinstance(value.operands[1], ConstInt):
        return value.operands[0], value.operands[1].signed
    return None


def _clamp(row: Instruction) -> tuple[Value, int, int] | None:
    """`row` as a value between two signed limits."""
    if (upper := _limit(row, ("smin", "umin"))) and (lower := _limit(upper[0], ("smax",))):
        return (lower[0], lower[1], upper[1]) if row.op == "smin" or lower[1] >= 0 else None
    if (lower := _limit(row, ("smax",))) and (upper := _limit(lower[0], ("smin",))):
        return upper[0], lower[1], upper[1]
    return None


def saturating_pack(graph: Graph, rows: Rows, type: VectorType) -> Form | None:
    """trunc(clamp(a, least, most))  ->  packus, packss, sqxtun, sqxtn"""
    bits, full = type.scalar.bits, next(filter(None, rows)).type
    clamps = {row: _clamp(row) for row in rows if row}
    limits = {each and each[1:] for each in clamps.values()}
    if bits not in (8, 16) or limits not in ({(0, (1 << bits) - 1)}, {(-1 << bits - 1, (1 << bits - 1) - 1)}):
        return None
    low, high = limits.pop() or (0, 0)
    values = tuple(found[0] if row and (found := clamps[row]) else None for row in rows)
    known = max(graph.context.ranges.of(each).signed_bits for each in values if each)
    source = I16 if known <= 16 and bits == 8 else I32
    if known > source.bits or source.bits > full.bits:
        return None
    wide = types.vector(source, type.count)

    def build(builder: Builder, value: Value) -> Value:
        if source.bits > 2 * bits and graph.target.architecture == "aarch64":  # NEON saturates by halves
            value = _saturated(builder, value, -1 << 15, (1 << 15) - 1, I16)
        return _saturated(builder, value, low, high, type.scalar)

    cost = graph.target.cast("trunc", wide, type).then(graph.target.operation("add", type))
    return Form([values], source, cost, build)


def _saturated(builder: Builder, value: Value, low: int, high: int, element: Type) -> Value:
    for op, limit in ("smax", low), ("smin", high):
        value = builder.operation(op, value, splat(value.type, const_int(value.type.scalar, limit)))
    return builder.cast("trunc", value, types.vector(element, value.type.count))


def _widened(type: VectorType) -> VectorType:
    return types.vector(types.integer(2 * type.scalar.bits), type.count)


IDIOMS: dict[str, tuple[Idiom, ...]] = {
    "select": (float_extreme,),
    "abs": (absolute_difference,),
    **dict.fromkeys(("lshr", "ashr"), (rounding_average, high_product)),
    **dict.fromkeys(("smin", "umin", "smax"), (saturating_pack,)),
}
