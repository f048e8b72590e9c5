"""Folds that turn scalar work on extracted lanes into vector work."""

from collections.abc import Iterator
from itertools import islice

from lanewise.combine.candidates import (
    EPSILON,
    MAX_USERS,
    Context,
    Proposal,
    as_extract,
    as_lanewise,
    as_operation,
    between,
    lane_index,
    same_operation,
)
from lanewise.combine.permutation import Permuter, lane_of, origin
from lanewise.ir import types
from lanewise.ir.builder import Builder, common_flags
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.types import I1, VectorType
from lanewise.ir.values import Constant, Local, Value, const_vector, lanes_of, poison, splat

_MAX_REUSED = 8  # lanes


def sink_extracts(root: Instruction, context: Context) -> Iterator[Proposal]:
    """op (extract a, i), (extract b, j)  ->  extract (op a, (shuffle b)), i"""
    left, right = map(as_extract, root.operands)
    if not left or not right or left[0].type is not right[0].type:
        return
    if not OPERATIONS[root.op].speculatable:  # another lane may divide by zero
        return
    if left[1] != right[1] and not context.options.binop_extract_shuffle:
        return
    build, lane = context.builder(root), _lane_to_keep(root, left[0], left[1], right[1], context)
    operands = [_moved(build, vector, at, lane) for vector, at in (left, right)]
    whole = build.like(root, operands, types.shaped_like(left[0].type, root.type), root.flags)
    kind = "compare-of-extracts" if root.predicate else "binop-of-extracts"
    yield Proposal(kind, {root: build.extract(whole, lane)}, wins_ties=True)


def join_extracted_compares(root: Instruction, context: Context) -> Iterator[Proposal]:
    """op (cmp (extract a, i), C), (cmp (extract a, j), D)  ->  extract (op c, (shuffle c)), i; c is cmp a, <C, D>"""
    first, second = (as_operation(each, "icmp", "fcmp") for each in root.operands)
    if root.type is not I1 or not first or not second or not same_operation(first, second):
        return
    left, right = as_extract(first.operands[0]), as_extract(second.operands[0])
    low, high = first.operands[1], second.operands[1]
    if not left or not right or left[0] is not right[0] or left[1] == right[1]:
        return
    if not isinstance(low, Constant) or not isinstance(high, Constant) or not context.options.binop_extract_shuffle:
        return
    vector, build = left[0], context.builder(root)
    bounds = const_vector([high if at == right[1] else low for at in range(vector.type.count)])
    compare = build.compare(first.predicate, vector, bounds, common_flags((first, second)))
    lane = _lane_to_keep(root, compare, left[1], right[1], context)
    whole = build.operation(root.op, *(_moved(build, compare, at, lane) for _, at in (left, right)), flags=root.flags)
    yield Proposal("extracted-compares", {root: build.extract(whole, lane)}, wins_ties=True)


def vectorize_inserted(root: Instruction, context: Context) -> Iterator[Proposal]:
    """insert v, (op (extract a, j), C), i  ->  shuffle v, (op a, C)"""
    scalar, lane = as_lanewise(root.operands[1]), lane_index(root)
    if not scalar or lane is None or not OPERATIONS[scalar.op].speculatable:
        return
    extracts = [as_extract(each) for each in scalar.operands if not isinstance(each, Constant)]
    shapes = {each and (each[0].type.count, each[1]) for each in extracts}
    if len(shapes) != 1 or not extracts[0]:
        return
    shape, source_lane = extracts[0][0].type, extracts[0][1]
    operands: list[Value] = []
    for position, operand in enumerate(scalar.operands):
        if isinstance(operand, Constant) and position not in OPERATIONS[scalar.op].scalar_operands:
            operands.append(splat(types.shaped_like(shape, operand.type), operand))
        else:
            operands.append(extract[0] if (extract := as_extract(operand)) else operand)
    permuter = Permuter(root, context)
    whole = permuter.build.like(scalar, operands, types.shaped_like(shape, scalar.type), scalar.flags)
    lanes = tuple(
        (whole, source_lane) if at == lane else lane_of(root.operands[0], at) for at in range(root.type.count)
    )
    for each in (lanes, tuple(map(origin, lanes))):
        if value := permuter.join(each, scalar.type):
            yield Proposal("extract-operate-insert", {root: value}, wins_ties=True)


def merge_inserted_operation(root: Instruction, context: Context) -> Iterator[Proposal]:
    """insert (op a, b), (op x, y), i  ->  op (insert a, x, i), (insert b, y, i)"""
    whole, scalar, lane = as_lanewise(root.operands[0]), as_lanewise(root.operands[1]), lane_index(root)
    if not whole or not scalar or lane is None or whole.op != scalar.op or OPERATIONS[whole.op].kind != "binary":
        return
    build = context.builder(root)
    operands = [build.insert(into, value, lane) for into, value in zip(whole.operands, scalar.operands)]
    yield Proposal("insert-of-operations", {root: build.like(whole, operands, root.type, whole.flags & scalar.flags)})


def forward_extract(root: Instruction, context: Context) -> Iterator[Proposal]:
    """extract (shuffle a, b), i  ->  extract a, j;  extract (insert v, x, i), i  ->  x"""
    extract = as_extract(root)
    if extract and extract[0].op in ("shufflevector", "insertelement"):
        yield Proposal("extract-forwarded", {root: scalar_in(context.builder(root), *extract)})


def reuse_lane(root: Instruction, context: Context) -> Iterator[Proposal]:
    """op x, y  ->  extract (op a, b), i; where that vector exists, and lane i of a and b is x and y"""
    if not isinstance(root.type, VectorType) or root.type.count > _MAX_REUSED or not root.next:
        return
    for lane in range(root.type.count):
        wanted = [_source(operand, lane) for operand in root.operands]
        for twin in _scalar_users(wanted[0] if isinstance(wanted[0][0], Local) else wanted[1]):
            if twin.op != root.op or twin.type is not root.type.scalar or not root.flags <= twin.flags:
                continue
            found = [_source(each, 0) for each in twin.operands]
            is_same = found == wanted or (OPERATIONS[root.op].commutative and found[::-1] == wanted)
            if is_same and twin.users and (between(root, twin) or _may_wait_for(twin, root.next)):
                value = context.builder(root.next).extract(root, lane)
                before = twin if twin.order > root.order else root.next
                yield Proposal("lane-reused", {twin: value}, before=before)


def _source(value: Value, lane: int) -> tuple[Value, int]:
    """Where a lane was computed, before extracts, inserts and shuffles moved it. A scalar is its own lane 0."""
    for _ in range(2 * _MAX_REUSED):
        if extract := as_extract(value):
            value, lane = extract
        elif (insert := as_operation(value, "insertelement")) and lane_index(insert) is not None:
            value, lane = (insert.operands[1], 0) if lane_index(insert) == lane else (insert.operands[0], lane)
        elif value.op == "shufflevector" and (found := origin((value, lane))):
            value, lane = found
        else:
            break
    constants = lanes_of(value)
    return (constants[lane], 0) if constants else (value, lane)


def _scalar_users(lane: tuple[Value, int]) -> list[Instruction]:
    source = lane[0]
    if not isinstance(source, Local):
        return []
    scalars = [source] if not isinstance(source.type, VectorType) else islice(source.users, MAX_USERS)
    same = (each for each in scalars if each is source or as_extract(each) == lane)
    return [user for each in same for user in islice(each.users, MAX_USERS)]


def _may_wait_for(early: Instruction, late: Instruction) -> bool:
    """Whether `late` follows closely and does not end the block, and nothing before it reads `early`."""
    passed = between(early, late)
    return bool(passed and late.next) and not any(each in early.users for each in passed[:-1])


def scalar_in(build: Builder, vector: Value, lane: int) -> Value:
    """One lane of `vector`, taken from as near its source as shuffles and inserts allow."""
    for _ in range(vector.type.count + 8):
        if (insert := as_operation(vector, "insertelement")) and lane_index(insert) is not None:
            if lane_index(insert) == lane:
                return insert.operands[1]
            vector = insert.operands[0]
        elif vector.op == "shufflevector":
            found = origin((vector, lane))
            if not found or not isinstance(found[0].type, VectorType):
                return found[0] if found else poison(vector.type.scalar)
            vector, lane = found
        else:
            break
    return build.extract(vector, lane)


def _lane_to_keep(root: Instruction, vector: Value, first: int, second: int, context: Context) -> int:
    """The lane that is cheaper to extract; on a tie, the one that `root` is inserted into, else the lower."""
    assert isinstance(vector.type, VectorType)
    difference = context.target.extract(vector.type, first).weight - context.target.extract(vector.type, second).weight
    if abs(difference) > EPSILON:
        return first if difference < 0 else second
    user = as_operation(next(iter(root.users)), "insertelement") if root.has_one_use else None
    wanted = lane_index(user) if user else None
    return wanted if wanted is not None and wanted in (first, second) else min(first, second)


def _moved(build: Builder, vector: Value, source: int, lane: int) -> Value:
    if source == lane:
        return vector
    return build.shuffle(vector, None, [source if at == lane else -1 for at in range(vector.type.count)])
