"""Prices a whole instruction by asking a target about its parts."""

import re
from functools import cache

from lanewise.cost.targets.interface import FREE, Cost, Operand, Target
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS, REDUCTIONS
from lanewise.ir.types import DOUBLE, FLOAT, I64, Type, VectorType
from lanewise.ir.values import Constant, ConstInt, Poison, Undef, Value, lanes_of, uniform_int, zero

CALL = Cost(10, 5, 20, 10)
_BRANCH = Cost(1, 0.5, 1, 1)
_JOINED_BY = {reduction: op for op, reduction in REDUCTIONS.items()}
_NO_CODE = frozenset({"phi", "freeze", "alloca", "extractvalue", "insertvalue", "unreachable"})
_SHUFFLE_CALL = re.compile(
    r"llvm\.(x86\.\w+\.(pack|pmadd|pshuf|perm)|aarch64\.neon\.tbl|experimental\.vector\.compress)"
)
_MARKERS = ("llvm.lifetime.", "llvm.assume", "llvm.experimental.noalias.", "llvm.invariant.", "llvm.sideeffect")


def operand_kind(value: Value) -> Operand:
    """What the back end can tell of a right operand."""
    if not isinstance(value, Constant):
        return "uniform" if _is_splat(value) else "variable"
    return _constant_kind(value)


@cache
def _constant_kind(value: Constant) -> Operand:
    lanes = {lane for lane in lanes_of(value) or (value,) if not isinstance(lane, (Poison, Undef))}
    if len(lanes) > 1:
        return "constant"
    is_power = any(isinstance(lane, ConstInt) and lane.value.bit_count() == 1 for lane in lanes)
    return "power-of-two" if is_power else "uniform-constant"


def priced_as(op: str, flags: frozenset[str]) -> str:
    """The name under which to ask for the price of an operation or a reduction with these flags."""
    return f"{op}.nnan" if "nnan" in flags and op in ("minnum", "maxnum", "minimum", "maximum") else op


def instruction_cost(target: Target, instruction: Instruction) -> Cost:
    op, type, operands = instruction.op, instruction.type, instruction.operands
    if op in _NO_CODE:
        return FREE
    if op in ("fcmp", "select") and target.architecture == "x86" and _is_in_float_extreme(instruction):
        return FREE if op == "fcmp" else target.operation("minnum.nnan", type)
    match OPERATIONS[op].kind if op in OPERATIONS else "":
        case "binary" if op == "mul" and type.count > 1 and type.scalar is I64 and all(map(_is_extended, operands)):
            return target.operation("add", type)._replace(latency=4)  # pmuldq
        case "binary":
            return target.operation(op, type, operand_kind(operands[1]))
        case "unary" | "select":
            return target.operation(op, type)
        case "intrinsic" if op in ("fptosi.sat", "fptoui.sat", "lrint", "llrint"):
            return target.cast(op, operands[0].type, type)
        case "intrinsic" if op in ("fshl", "fshr"):
            return target.operation("rotate" if operands[0] is operands[1] else op, type, operand_kind(operands[2]))
        case "intrinsic":
            return target.operation(priced_as(op, instruction.flags), operands[0].type)
        case "compare":
            return target.compare(instruction.predicate, operands[0].type)
        case "cast":
            return target.cast(op, operands[0].type, type, _is_lone_load(operands[0]))
        case "reduction":
            return _reduction(target, instruction)
        case "structure":
            return _structure(target, instruction)
    return _effect(target, instruction)


def _is_in_float_extreme(instruction: Instruction) -> bool:
    """`a < b ? a : b` and its like are one instruction on x86, with the same NaNs and zeros."""
    select = next(iter(instruction.users)) if instruction.op == "fcmp" and instruction.has_one_use else instruction
    test = select.operands[0]
    if select.op != "select" or not isinstance(test, Instruction) or test.op != "fcmp" or len(test.users) > 1:
        return False
    is_strict = test.predicate in ("olt", "ogt", "ule", "uge")
    return is_strict and select.type.scalar in (FLOAT, DOUBLE) and set(test.operands) == set(select.operands[1:])


def _reduction(target: Target, instruction: Instruction) -> Cost:
    op, source = _JOINED_BY[instruction.op], instruction.operands[-1].type
    if not isinstance(source, VectorType):
        return CALL
    if op not in ("fadd", "fmul"):
        return target.reduction(priced_as(op, instruction.flags), source)
    step = target.operation(op, source.scalar)
    if "reassoc" in instruction.flags:
        whole = target.reduction(op, source)
        return whole if isinstance(instruction.operands[0], Constant) else whole.then(step)
    total = FREE
    for lane in range(source.count):
        total = total.then(target.extract(source, lane)).then(step)
    return total


def _structure(target: Target, instruction: Instruction) -> Cost:
    op, operands = instruction.op, instruction.operands
    if op == "getelementptr":
        return _address(target, instruction)
    source = operands[0].type
    if not isinstance(source, VectorType):
        return target.operation("add", source)
    if op == "shufflevector" and operands[1] is zero(source) and _clears_in_place(instruction):
        return target.operation("and", instruction.type)
    if op == "shufflevector":
        return target.shuffle(source, _live_mask(instruction))
    index = operands[-1]
    lane = index.value if isinstance(index, ConstInt) else None
    if lane is not None and lane >= source.count:
        return FREE
    if op == "extractelement":
        return target.extract(source, lane, instruction.has_one_use and next(iter(instruction.users)).op == "store")
    if lane is not None and isinstance(operands[0], (Poison, Undef)):
        filled = "load" if _is_lone_load(operands[1]) else "value"
        return target.gather(source, tuple(filled if each == lane else "poison" for each in range(source.count)))
    return target.insert(source, lane, _is_lone_load(operands[1]))


def _clears_in_place(shuffle: Instruction) -> bool:
    """Each lane is zero or stays in its 128 bits: one mask, shift or byte shuffle for each register."""
    count, each = shuffle.type.count, 128 // max(shuffle.type.scalar.bits, 8)
    stays = all(not 0 <= lane < count or lane // each == at // each for at, lane in enumerate(shuffle.indices))
    return stays and shuffle.operands[0].type is shuffle.type and shuffle.type.scalar.bits > 1


def _live_mask(shuffle: Instruction) -> tuple[int, ...]:
    """The mask, without the lanes of a poison operand, and with an operand that is named twice as the first."""
    first, second = shuffle.operands
    count, mask = first.type.count, shuffle.indices
    if first is second:
        return tuple(lane % count if lane >= 0 else -1 for lane in mask)
    if isinstance(second, (Poison, Undef)):
        return tuple(lane if lane < count else -1 for lane in mask)
    return tuple(lane if lane >= count else -1 for lane in mask) if isinstance(first, (Poison, Undef)) else mask


def _address(target: Target, address: Instruction) -> Cost:
    """A scalar address with at most one variable index folds into its access, on the whole."""
    variable = sum(not isinstance(index, Constant) for index in address.operands[1:])
    if isinstance(address.type, VectorType):
        return target.operation("add", address.type).times(1 + variable)
    return target.operation("add", I64).times((variable - 1) * 2) if variable > 1 else FREE


def _effect(target: Target, instruction: Instruction) -> Cost:
    match instruction.op:
        case "load" | "ordered.load" | "masked.load":
            return target.load(instruction.type, instruction.op == "masked.load")
        case "store" | "ordered.store" | "masked.store":
            return target.store(instruction.access_type, instruction.op == "masked.store")
        case "masked.gather" | "masked.scatter":
            return _lane_by_lane(target, instruction.access_type)
        case "br" | "switch" | "ret":
            return _BRANCH.times(max(len(instruction.targets) - 1, 1))
    if _SHUFFLE_CALL.match(instruction.callee):
        return target.operation("add", instruction.type).times(2 if "compress" in instruction.callee else 1)
    return FREE if instruction.callee.startswith(_MARKERS) else CALL


def _lane_by_lane(target: Target, type: Type) -> Cost:
    return target.load(type.scalar).times(target.gathered_lane * type.count + 2)


def _is_extended(value: Value) -> bool:
    """Whether it is a signed number of 32 bits."""
    if constant := uniform_int(value):
        return abs(constant.signed) < 1 << 31
    return isinstance(value, Instruction) and value.op in ("sext", "zext") and value.operands[0].type.scalar.bits <= 32


def _is_lone_load(value: Value) -> bool:
    return isinstance(value, Instruction) and value.op == "load" and len(value.users) <= 1


def _is_splat(value: Value) -> bool:
    return isinstance(value, Instruction) and value.op == "shufflevector" and len(set(value.indices) - {-1}) == 1
