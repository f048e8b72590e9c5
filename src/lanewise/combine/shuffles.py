"""Folds that merge shuffles, move them through operations, and remove those that cancel."""

from collections.abc import Iterator

from lanewise.combine.candidates import (
    Context,
    Proposal,
    as_extract,
    as_lanewise,
    as_operation,
    detached,
    lane_index,
    same_operation,
)
from lanewise.combine.permutation import Lane, Permuter, lane_of, origin, sources_of
from lanewise.ir import types
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.types import VectorType
from lanewise.ir.values import Constant, Poison, Value, const_vector, lanes_of, poison
from lanewise.vector.elements import power_of_two


def rebuild_permutation(root: Instruction, context: Context) -> Iterator[Proposal]:
    """shuffle (op (shuffle a), (shuffle b))  ->  op a, b; and whatever else the same lanes are cheaper as"""
    if root.op == "insertelement" and not _ends_chain_of_extracts(root):
        return
    lanes = tuple(origin((root, at)) for at in range(root.type.count))
    value = Permuter(root, context).gather(lanes, root.type.scalar)
    if value is None:
        return
    if root.op == "insertelement":
        yield Proposal("inserts-to-shuffle", {root: value}, wins_ties=True)
        return
    moves = [each.op == "shufflevector" for each in detached([value])]
    kind = "shuffles-cancelled" if not any(moves) else "shuffles-merged" if all(moves) else "shuffle-of-operations"
    yield Proposal(kind, {root: value})


def _ends_chain_of_extracts(insert: Instruction) -> bool:
    def inserts_extract(each: Instruction) -> bool:
        return each.op == "insertelement" and lane_index(each) is not None and as_extract(each.operands[1]) is not None

    return inserts_extract(insert) and not (insert.has_one_use and inserts_extract(next(iter(insert.users))))


def sink_shuffles(root: Instruction, context: Context) -> Iterator[Proposal]:
    """op (shuffle a, mask), (shuffle b, mask)  ->  shuffle (op a, b), mask"""
    vectors = [each for each in root.operands if isinstance(each.type, VectorType) and not lanes_of(each)]
    shuffles = [shuffle for each in vectors if (shuffle := as_operation(each, "shufflevector"))]
    if not shuffles or len(shuffles) < len(vectors) or not as_lanewise(root) or not OPERATIONS[root.op].speculatable:
        return
    mask, count = shuffles[0].indices, shuffles[0].operands[0].type.count
    if max(mask) >= count or any(each.indices != mask or each.operands[0].type.count != count for each in shuffles):
        return
    operands: list[Value] = []
    for operand in root.operands:
        if constants := lanes_of(operand):
            placed: dict[int, Constant] = {}
            for picked, constant in zip(mask, constants):
                matters = picked >= 0 and not isinstance(constant, Poison)
                if matters and placed.setdefault(picked, constant) is not constant:
                    return
            spare = next(iter(placed.values()), poison(operand.type.scalar))  # keeps a uniform constant uniform
            operands.append(const_vector([placed.get(at, spare) for at in range(count)]))
        else:
            shuffle = as_operation(operand, "shufflevector")
            operands.append(shuffle.operands[0] if shuffle else operand)
    if root.op == "select" and -1 in mask and not as_operation(root.operands[0], "shufflevector"):
        return  # the condition may pick a constant where the mask gives poison
    build = context.builder(root)
    whole = build.like(root, operands, types.vector(root.type.scalar, count), root.flags)
    yield Proposal("operation-of-shuffles", {root: build.shuffle(whole, None, mask)})


def split_alternation(root: Instruction, context: Context) -> Iterator[Proposal]:
    """shuffle (op1 a, b), (op2 a, b)  ->  each operation on only the lanes that are taken from it"""
    first, second = map(as_lanewise, root.operands)
    if not first or not second or same_operation(first, second) or context.target.registers(first.type) < 2:
        return
    if {first.op, second.op} == {"fadd", "fsub"} and context.target.has_add_subtract(types.vector(root.type.scalar, 2)):
        return  # the back end makes one instruction of the three, for each register
    lanes = [origin((root, at)) for at in range(root.type.count)]
    halves = [list(dict.fromkeys(lane for lane in lanes if lane and lane[0] is each)) for each in (first, second)]
    count = power_of_two(max(map(len, halves)))
    if count >= first.type.count or len(sources_of(lanes)) < 2:
        return
    permuter = Permuter(root, context)
    for order in (None, _ByOrigin(0), _ByOrigin(-1)):
        ordered = [sorted(half, key=order) if order else half for half in halves]
        low, high = (permuter.gather((*half, *[None] * (count - len(half))), root.type.scalar) for half in ordered)
        if low and high:
            places = {lane: side * count + at for side, half in enumerate(ordered) for at, lane in enumerate(half)}
            mask = [places[lane] if lane else -1 for lane in lanes]
            yield Proposal("alternation-split", {root: permuter.build.shuffle(low, high, mask)})


class _ByOrigin:
    """Orders lanes of an operation by where a shuffle took one of its operands from."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.sources: dict[Value, int] = {}

    def __call__(self, lane: Lane) -> tuple[int, int]:
        assert lane and isinstance(lane[0], Instruction)
        operand = lane[0].operands[self.position]
        found = origin(lane_of(operand, lane[1])) if isinstance(operand.type, VectorType) else None
        return (self.sources.setdefault(found[0], len(self.sources)), found[1]) if found else (-1, 0)
