"""Prices any type from a measured table: it is cut into the registers that the back end will use."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from lanewise.cost.targets import addressing, shuffles
from lanewise.cost.targets.families import FAMILIES
from lanewise.cost.targets.instructions import CALL, instruction_cost
from lanewise.cost.targets.interface import FREE, AddressMode, Cost, Operand, Target
from lanewise.cost.targets.tables import Table
from lanewise.ir.function import Instruction
from lanewise.ir.types import BFLOAT, HALF, I1, I16, I32, I64, FloatType, IntType, Type, VectorType, integer, vector

SIMPLE = Cost(1, 0.25, 1, 1)
# Operations and predicates that cost what another does.
_PRICED_AS = {
    **{"or": "and", "xor": "and", "fsub": "fadd", "fshr": "fshl", "ceil": "floor", "is.fpclass": "copysign"},
    **{"nearbyint": "rint", "roundeven": "rint", "llrint": "lrint"},
    **{"maxnum": "minnum", "maximum": "minimum", "maximumnum": "minimumnum"},
    **{"maxnum.nnan": "minnum.nnan", "maximum.nnan": "minimum.nnan"},
}
_FLOAT_PREDICATES = {"oeq": "oeq", "une": "oeq", "one": "one", "ueq": "one", "ord": "ord", "uno": "ord"}
_INTEGER_PREDICATES = {"slt": "sgt", "sle": "sge", "ult": "ugt", "ule": "uge"}
_POINTER_CASTS = ("ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast")
_MEMOISED = "operation compare cast load store shuffle insert extract broadcast reduction registers spill _gather"

_BY_LANE = 4  # instructions, to move one lane of a mask


class TabledTarget(Target):
    def __init__(
        self, architecture: str, table: Table, features: frozenset[str], vector_bits: int, word_bits: int = 64
    ) -> None:
        self.architecture, self.features, self.vector_bits = architecture, features, vector_bits
        self.name = table.name if architecture in table.name else architecture
        self.vector_registers = table.vector_registers if word_bits == 64 else 8
        self.scalar_registers = table.scalar_registers if word_bits == 64 else 7
        self.issue_width = table.issue_width
        self.gathered_lane = next(each.core.gathered_lane for each in FAMILIES if each.name == table.name)
        self._table, self._word_bits = table, word_bits
        # NEON has half registers, and fills them by giving short vectors wider lanes.
        self._narrowest = 64 if architecture == "aarch64" else 128
        for name in _MEMOISED.split():  # the search asks the same few questions very often
            setattr(self, name, cache(getattr(self, name)))

    def operation(self, op: str, type: Type, right: Operand = "variable") -> Cost:
        op, element = _PRICED_AS.get(op, op), self._element(type)
        if op == "freeze":
            return FREE
        if op in ("fma", "fmuladd") and self.architecture == "x86":
            if not self.features.isdisjoint({"fma", "fma4"}) and element is not HALF:
                return self._measured(op if "avx2" in self.features else "fmul", element, type.count)
            if op == "fmuladd":
                return self.operation("fmul", type).then(self.operation("fadd", type))
            return self._by_lane(CALL, type, type)
        if type.scalar is I1:
            return self._measured("and", element, type.count).times(2 if op == "select" else 1)
        kinds = (right, "uniform-constant") if right == "power-of-two" else (right,)
        row = next((f"{op}.{kind}" for kind in kinds if self._table.row(f"{op}.{kind} {element}")), op)
        if not self._is_native(type.scalar) or not self._table.row(f"{row} {element}"):
            return self._by_lane(self._emulated(op, type.scalar), type, type)
        cost = self._measured(row, element, type.count)
        return cost.then(SIMPLE) if 0 < type.scalar.bits < element.bits and op not in _MODULAR else cost

    def compare(self, predicate: str, type: Type) -> Cost:
        if not self._is_native(type.scalar):
            return self._by_lane(self._emulated("sub", type.scalar), type, type)
        if isinstance(type.scalar, FloatType):
            row = "fcmp." + _FLOAT_PREDICATES.get(predicate, "ult" if predicate[0] == "u" else "olt")
        else:
            row = "icmp." + _INTEGER_PREDICATES.get(predicate, predicate)
        return self._measured(row, self._element(type), type.count)

    def cast(self, op: str, source: Type, result: Type, of_load: bool = False) -> Cost:
        if op == "bitcast":
            return self._bitcast(source, result, of_load)
        before, after, lanes = self._element(source), self._element(result), source.count
        if source.scalar is I1:
            whole = integer(min(after.bits, 64))
            widened = self._measured("mask.sext" if op[0] == "s" else "mask.zext", whole, lanes)
            return widened.then(self._measured(f"sitofp {whole}", after, lanes)) if op.endswith("fp") else widened
        if result.scalar is I1 and op == "trunc":
            return self._measured("add", before, lanes)
        if not self._is_native(source.scalar) or not self._is_native(result.scalar):
            return self._by_lane(FREE if op == "trunc" else SIMPLE if op.endswith("ext") else CALL, source, result)
        if op in _POINTER_CASTS:
            op = "trunc" if after.bits < before.bits else "zext"
        if before is after:
            return self._measured("and", after, lanes) if source.bits and op.endswith("ext") else FREE
        op = _PRICED_AS.get(op, op)
        if of_load and self._table.row(f"{op}.load {before} {after}"):
            return self._measured(f"{op}.load {before}", after, lanes)
        return self._measured(f"{op} {before}", after, lanes)

    def load(self, type: Type, masked: bool = False) -> Cost:
        return self._access("load", type, masked)

    def store(self, type: Type, masked: bool = False) -> Cost:
        return self._access("store", type, masked)

    def shuffle(self, source: VectorType, mask: tuple[int, ...]) -> Cost:
        if source.scalar is I1 and self.architecture == "x86" and shuffles.picks_from_several_parts(source.count, mask):
            return SIMPLE.times(_BY_LANE * sum(lane >= 0 for lane in mask))
        element, widest = self._element(source), self._table.register_bits
        bits = self._lane_bits(element, max(source.count, len(mask)))
        chains = shuffles.split(bits, source.count, mask, self._narrowest, widest)
        cost = _side_by_side(_in_turn(map(self._register_shuffle, chain)) for chain in chains)
        if self._lane_bits(element, source.count) != self._lane_bits(element, len(mask)):
            return cost.then(SIMPLE)
        return cost.then(SIMPLE.times(2)) if source.scalar is I1 and cost.weight and self._has_masks else cost

    def insert(self, type: VectorType, lane: int | None, of_load: bool = False) -> Cost:
        cost = self._at_lane("insert.load" if of_load else "insert", type, lane)
        return cost.then(SIMPLE.times(4 if self._has_masks else 1)) if type.scalar is I1 else cost

    def extract(self, type: VectorType, lane: int | None, to_store: bool = False) -> Cost:
        if type.scalar is I1 and lane is not None and type.count > 1:
            cost = self._measured("mask.extract", self._element(type), min(type.count, self._per_register(type)))
            return cost.then(SIMPLE.times(2)) if self._has_masks else cost  # its bit is isolated, behind a busy port
        return self._at_lane("extract.store" if to_store else "extract", type, lane)

    def broadcast(self, type: VectorType, of_load: bool = False) -> Cost:
        lanes = max(min(type.count, self._per_register(type)), 2)
        return self._measured("broadcast.load" if of_load else "broadcast", self._element(type), lanes)

    def gather(self, type: VectorType, lanes: Sequence[str]) -> Cost:
        return self._gather(type, tuple(lanes))

    def reduction(self, op: str, type: VectorType) -> Cost:
        element, per = self._element(type), self._per_register(type)
        if type.count == 1 or not self._is_native(type.scalar):
            return self._by_lane(self.operation(op, type.scalar), type, type.scalar)
        row = f"reduce.{_PRICED_AS.get(op, op) if op.startswith('max') else op}"
        if type.scalar is I1:
            row = "mask.reduce." + ("xor" if op in ("xor", "add") else "or")
        elif not self._table.row(f"{row} {element}"):
            row = "reduce.minimum"
        cost = self._measured(row, element, min(type.count, per))
        if type.count > per:
            cost = cost.then(self.operation(op, vector(type.scalar, per)).times((type.count - 1) // per))
        is_padded = type.count % per and type.count.bit_count() > 1
        return cost.then(SIMPLE) if is_padded else cost

    def registers(self, type: Type) -> int:
        if not isinstance(type, VectorType):
            return -(-type.bits // self._word_bits) if isinstance(type, IntType) else 1
        return 1 if type.scalar is I1 and self._has_masks else -(-type.count // self._per_register(type))

    def spill(self, type: Type) -> Cost:
        whole = vector(type.scalar, _power_of_two(type.count)) if type.count > 1 else type
        return self.store(whole).then(self.load(whole))

    def folds_address(self, mode: AddressMode, access: Type, space: int) -> bool:
        size = (access.bits + 7) // 8 or self._word_bits // 8 * access.count
        return addressing.folds(self.architecture, mode, size, space, self.features)

    def cost(self, instruction: Instruction) -> Cost:
        return instruction_cost(self, instruction)

    # Types as registers hold them.

    @property
    def _has_masks(self) -> bool:
        """Whether vectors of i1 have registers of their own."""
        return "avx512f" in self.features

    def _element(self, type: Type) -> Type:
        """The element of the table that stands for that of `type`."""
        element = type.scalar
        if element is I1 and type.count > 1:  # as wide as what was compared, of which this is the likeliest
            return integer(min(max(self._table.register_bits // _power_of_two(type.count), 8), 32))
        if isinstance(element, FloatType):
            return I16 if element is BFLOAT else element if element.bits <= 64 else I64
        return integer(min(max(_power_of_two(element.bits or self._word_bits), 8), 64))

    def _is_native(self, element: Type) -> bool:
        return element.bits <= 64 and element is not BFLOAT

    def _per_register(self, type: Type) -> int:
        return self._table.register_bits // self._element(type).bits

    def _lane_bits(self, element: Type, lanes: int) -> int:
        is_promoted = self.architecture == "aarch64" and isinstance(element, IntType) and lanes > 1
        return max(element.bits, self._narrowest // _power_of_two(lanes)) if is_promoted else element.bits

    # Prices put together from measured parts.

    def _measured(self, name: str, element: Type, lanes: int) -> Cost:
        """Lanes are padded to a power of two, and past the widest measurement they go piece by piece."""
        row = self._table.row(f"{name} {element}")
        if not row:
            return CALL.times(lanes)
        widest = max(row)
        if lanes <= widest:
            return row[min(count for count in row if count >= lanes)]
        rest = [self._measured(name, element, lanes % widest)] if lanes % widest else []
        return _side_by_side([row[widest].times(lanes // widest), *rest])

    def _emulated(self, op: str, element: Type) -> Cost:
        """A scalar operation that takes several words, or a call."""
        if isinstance(element, FloatType) or op.endswith(("div", "rem")):
            return CALL
        words = self.registers(element)
        return SIMPLE.times(words * (words if op == "mul" else 1 if op in _MODULAR else 3))

    def _by_lane(self, scalar: Cost, source: Type, result: Type) -> Cost:
        moves = (isinstance(source, VectorType) + isinstance(result, VectorType)) * source.count
        return scalar.times(source.count).then(SIMPLE.times(moves))

    def _bitcast(self, source: Type, result: Type, of_load: bool) -> Cost:
        if source.scalar is I1 and source.count > 1:
            return self._measured("mask.bitcast", self._element(source), source.count)
        if result.scalar is I1 and result.count > 1:
            return self._measured("mask.from-bits", self._element(result), result.count)
        changes_unit = isinstance(source, IntType) != isinstance(result, IntType)
        if changes_unit and not of_load and self._table.register_bits > 32:
            return self._measured("extract.first", I32, 2).times(max(2 * (source.bits // 64) - 1, 1))
        return FREE

    def _access(self, op: str, type: Type, masked: bool) -> Cost:
        element = self._element(type)
        lanes = max(type.bits // element.bits, 1) if type.scalar.bits > 64 or type.scalar is I1 else type.count
        if masked:
            return self._measured(f"masked.{op}", element, lanes)
        row, per = self._table.row(f"{op} {element}"), self._per_register(type)
        if lanes in row:
            return row[lanes]
        if lanes > per:
            rest = [self._access(op, vector(element, lanes % per), False)] if lanes % per else []
            return _side_by_side([row[per].times(lanes // per), *rest])
        pieces = [row[1 << bit] for bit in range(lanes.bit_length()) if lanes >> bit & 1]
        return _side_by_side(pieces).then(SIMPLE.times(len(pieces) - 1))

    def _register_shuffle(self, shuffle: shuffles.RegisterShuffle) -> Cost:
        classes = shuffle.classes
        return (self._table.shuffle(classes) or SIMPLE.times(2)) if classes else FREE

    def _at_lane(self, name: str, type: VectorType, lane: int | None) -> Cost:
        element, per = self._element(type), self._per_register(type)
        if lane is None:
            return self._measured(f"{name}.variable", element, type.count)
        segment, within = divmod(lane % per, shuffles.SEGMENT // element.bits)
        place = ("upper" if within else "upper-first") if segment else "low" if within else "first"
        return self._measured(f"{name}.{place}", element, min(type.count, per))

    def _gather(self, type: VectorType, lanes: tuple[str, ...]) -> Cost:
        """Each segment is built on its own, and then those of a register are joined."""
        element = I16 if self._element(type) is HALF else self._element(type)
        per, per_segment, registers = self._per_register(type), shuffles.SEGMENT // element.bits, []
        for start in range(0, len(lanes), per):
            starts = range(start, min(start + per, len(lanes)), per_segment)
            segments = [lanes[at : at + per_segment] for at in starts]
            cost = _side_by_side(self._segment(element, each) for each in segments)
            joins = sum(not {"value", "load"}.isdisjoint(each) for each in segments[1:])
            joins += len(segments) > 1 and not joins and "constant" in lanes[start + per_segment : start + per]
            registers.append(cost.then(self.shuffle(vector(I64, 2), (0, 1, 2, 3)).times(joins)))
        cost = _side_by_side(registers)
        return cost.then(SIMPLE.times(type.count if self._has_masks else 2)) if type.scalar is I1 else cost

    def _segment(self, element: Type, lanes: tuple[str, ...]) -> Cost:
        filled = [(lane, kind) for lane, kind in enumerate(lanes) if kind in ("value", "load")]
        if not filled:
            return FREE
        type = vector(element, shuffles.SEGMENT // element.bits)
        if "constant" in lanes:
            return _in_turn([SIMPLE.times(0.5), *(self.insert(type, lane, kind == "load") for lane, kind in filled)])
        share = lanes.count("load") / len(filled)
        loads, values = (self._measured(f"gather.{kind}", element, len(filled)) for kind in ("load", "value"))
        cost = Cost(*(share * of_loads + (1 - share) * of_values for of_loads, of_values in zip(loads, values)))
        return cost.then(SIMPLE) if lanes[0] == "poison" else cost


# The low bits of their results do not depend on the high bits of their operands.
_MODULAR = frozenset({"add", "sub", "mul", "and", "select"})


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _in_turn(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(sum, zip(FREE, *costs)))


def _side_by_side(costs: Iterable[Cost]) -> Cost:
    uops, throughput, latency, weight = zip(FREE, *costs)
    return Cost(sum(uops), sum(throughput), max(latency), sum(weight))
