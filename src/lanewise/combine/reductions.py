"""Folds that form horizontal reductions and simplify them."""

from collections.abc import Iterator

from lanewise.combine.candidates import Context, Proposal, as_extract, as_lanewise, as_operation
from lanewise.combine.permutation import Permuter, lane_of, origin
from lanewise.ir.builder import common_flags
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS, REDUCTIONS, identity
from lanewise.ir.types import FloatType, VectorType
from lanewise.ir.values import Value
from lanewise.vector.reductions import IDEMPOTENT, may_regroup

_JOINED_BY = {reduction: op for op, reduction in REDUCTIONS.items()}
# The reductions that give the same result before a cast as after it.
_COMMUTING = {
    "trunc": ("add", "mul", "and", "or", "xor"),
    "zext": ("and", "or", "xor", "umin", "umax"),
    "sext": ("and", "or", "xor", "umin", "umax", "smin", "smax"),
}
_MAX_TERMS, _MAX_DEPTH = 192, 8


def form_reduction(root: Instruction, context: Context) -> Iterator[Proposal]:
    """Every lane of one vector, joined by a ladder of shuffles or by scalar operations  ->  reduce"""
    extract = as_extract(root)
    top = extract[0] if extract else root
    if top.op not in REDUCTIONS or isinstance(root.type, VectorType):
        return
    if not extract and not any(each.op == "extractelement" for each in root.operands):
        return
    op = top.op
    joints: dict[Instruction, None] = {}
    terms: list[tuple[Value, int]] = [extract or (root, 0)]
    # Expanding the latest instruction first stops at the vector that is reduced, even if `op` made that too.
    for _ in range(_MAX_TERMS):
        distinct = list(dict.fromkeys(terms))
        if len(distinct) < len(terms) and op not in IDEMPOTENT:
            return
        terms, vector = distinct, terms[0][0]
        if joints and 1 < vector.type.count == len(terms) and all(value is vector for value, _ in terms):
            reduced = context.builder(root).reduce(op, vector, common_flags(joints))
            yield Proposal("reduction-formed", {root: reduced}, wins_ties=True)
            return
        local = [value for value, _ in terms if isinstance(value, Instruction) and value.block is root.block]
        if not local or len(terms) > _MAX_TERMS:
            return
        latest = max(local, key=lambda each: each.order)
        lanes_taken = [lane for value, lane in terms if value is latest]
        terms = [term for term in terms if term[0] is not latest]
        if latest.op == op and may_regroup(op, latest):
            joints[latest] = None
            terms += [(operand, lane) for operand in latest.operands for lane in lanes_taken]
        elif source := as_extract(latest):
            terms += [source] * len(lanes_taken)
        elif latest.op == "shufflevector":
            origins = [found for lane in lanes_taken if (found := origin((latest, lane)))]
            if len(origins) < len(lanes_taken):
                return
            terms += origins
        else:
            return


def ignore_lane_order(root: Instruction, context: Context) -> Iterator[Proposal]:
    """reduce (op (shuffle a), splat)  ->  reduce (op a, splat), or the same with a simpler shuffle"""
    op, source = _JOINED_BY[root.op], root.operands[-1]
    if not isinstance(source.type, VectorType) or not may_regroup(op, root):
        return
    for shuffle in _shuffles_under(source):
        order = sorted(range(source.type.count), key=shuffle.indices.__getitem__)
        permuter = Permuter(root, context)
        if vector := permuter.gather(tuple(lane_of(source, at) for at in order), source.type.scalar):
            reduced = permuter.build.like(root, [*root.operands[:-1], vector], root.type, root.flags)
            yield Proposal("reduction-of-shuffle", {root: reduced}, wins_ties=not _shuffles_under(vector))


def _shuffles_under(vector: Value) -> list[Instruction]:
    """The nearest shuffle that reorders the lanes of `vector`, if there is one."""
    pending = [vector]
    for value in pending:
        shuffle = as_operation(value, "shufflevector")
        if shuffle and list(shuffle.indices) != sorted(shuffle.indices):
            return [shuffle]
        if len(pending) < 2 * _MAX_DEPTH and (operation := as_lanewise(value)):
            pending += [each for each in operation.operands if isinstance(each.type, VectorType)]
    return []


def reduce_before_cast(root: Instruction, context: Context) -> Iterator[Proposal]:
    """reduce (cast a)  ->  cast (reduce a)"""
    op, cast = _JOINED_BY[root.op], as_operation(root.operands[-1], *_COMMUTING)
    if cast and op in _COMMUTING[cast.op] and isinstance(cast.type, VectorType):
        build = context.builder(root)
        yield Proposal("reduction-of-cast", {root: build.cast(cast.op, build.reduce(op, cast.operands[0]), root.type)})


def merge_reductions(root: Instruction, context: Context) -> Iterator[Proposal]:
    """op (reduce a), (reduce b)  ->  reduce (op a, b); also a difference of sums"""
    op = "add" if root.op == "sub" else root.op
    first, second = (as_operation(each, REDUCTIONS[op]) for each in root.operands)
    if not first or not second or not all(may_regroup(op, each) for each in (root, first, second)):
        return
    left, right = first.operands[-1], second.operands[-1]
    if left.type is not right.type or not isinstance(left.type, VectorType):
        return
    if any(start is not identity(op, root.type) for start in (*first.operands[:-1], *second.operands[:-1])):
        return
    is_float = isinstance(root.type, FloatType)
    flags = common_flags((root, first, second)) & OPERATIONS[op].flags if is_float else frozenset()
    build = context.builder(root)
    reduced = build.reduce(op, build.operation(root.op, left, right, flags=flags), flags)
    yield Proposal("reductions-merged", {root: reduced}, wins_ties=True)
