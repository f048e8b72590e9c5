"""Folds that move casts through shuffles and operations."""

from collections.abc import Iterator

from lanewise.combine.candidates import Context, Proposal, SharingBuilder, as_operation
from lanewise.combine.permutation import Permuter, rescale
from lanewise.ir import types
from lanewise.ir.function import Instruction
from lanewise.ir.types import I1, IntType, Type, VectorType
from lanewise.ir.values import ConstInt, Poison, Value, const_int, const_vector, lanes_of, poison, uniform_int
from lanewise.vector.masks import as_bits

_MAX_MASKS = 16


def hoist_bitcast(root: Instruction, context: Context) -> Iterator[Proposal]:
    """bitcast (shuffle a, b)  ->  shuffle (bitcast a), (bitcast b), with narrower or wider lanes"""
    shuffle = as_operation(root.operands[0], "shufflevector")
    if not shuffle or not isinstance(root.type, VectorType) or not root.type.bits:
        return
    source, element = shuffle.operands[0].type, root.type.scalar
    if source.bits % element.bits:
        return
    lanes = tuple((shuffle, picked) if picked >= 0 else None for picked in shuffle.indices)
    if (rescaled := rescale(lanes, source.scalar.bits, element.bits)) is None:
        return
    build, type = context.builder(root), types.vector(element, source.bits // element.bits)
    mask = [lane[1] if lane else -1 for lane in rescaled]
    first = _bitcast(build, shuffle.operands[0], type)
    second = _bitcast(build, shuffle.operands[1], type) if max(mask) >= type.count else None
    candidate = Proposal("bitcast-of-shuffle", {root: build.shuffle(first, second, mask)})
    candidate.wins_ties = shuffle.has_one_use and len(candidate.new) <= 2
    yield candidate


def _bitcast(build: SharingBuilder, value: Value, type: Type) -> Value:
    if isinstance(value, Poison):
        return poison(type)
    inner = as_operation(value, "bitcast")
    return build.cast("bitcast", inner.operands[0] if inner else value, type)


def merge_bitcasts(root: Instruction, context: Context) -> Iterator[Proposal]:
    """bitcast (bitcast a)  ->  bitcast a"""
    if root.operands[0].op == "bitcast" and isinstance(root.operands[0].type, VectorType):
        yield Proposal("bitcasts-merged", {root: _bitcast(context.builder(root), root.operands[0], root.type)})


def sink_casts(root: Instruction, context: Context) -> Iterator[Proposal]:
    """logic (cast a), (cast b)  ->  cast (logic a, b); a constant will do for one if it survives the way back"""
    casts = [cast for each in root.operands if (cast := as_operation(each, "zext", "sext", "trunc"))]
    if not casts or not isinstance(root.type, VectorType):
        return
    op, source = casts[0].op, casts[0].operands[0].type
    operands: list[Value] = []
    for operand in root.operands:
        if (cast := as_operation(operand, op)) and cast.operands[0].type is source:
            operands.append(cast.operands[0])
        elif constant := _before_cast(operand, op, source, masks=root.op == "and"):
            operands.append(constant)
        else:
            return
    build = context.builder(root)
    yield Proposal("logic-of-casts", {root: build.cast(op, build.operation(root.op, *operands), root.type)})


def _before_cast(constant: Value, op: str, source: Type, masks: bool) -> Value | None:
    """The constant of type `source` that the cast `op` turns into `constant`."""
    lanes = [each for each in lanes_of(constant) or () if isinstance(each, ConstInt)]
    if len(lanes) < source.count:
        return None
    narrow = [const_int(source.scalar, each.value) for each in lanes]
    if op == "zext" and not masks and any(new.value != old.value for new, old in zip(narrow, lanes)):
        return None
    if op == "sext" and any(new.signed != old.signed for new, old in zip(narrow, lanes)):
        return None
    return const_vector(tuple(narrow))


def shift_before_extending(root: Instruction, context: Context) -> Iterator[Proposal]:
    """lshr (zext a), C  ->  zext (lshr a, C);  ashr (sext a), C  ->  sext (ashr a, C)"""
    cast = as_operation(root.operands[0], "zext" if root.op == "lshr" else "sext")
    amounts = lanes_of(root.operands[1])
    if not cast or not amounts:
        return
    source = cast.operands[0]
    small = [each.value for each in amounts if isinstance(each, ConstInt) and each.value < source.type.scalar.bits]
    if len(small) == len(amounts):
        build, narrow = context.builder(root), const_vector([const_int(source.type.scalar, each) for each in small])
        shifted = build.operation(root.op, source, narrow, flags=root.flags)
        yield Proposal("shift-of-cast", {root: build.cast(cast.op, shifted, root.type)})


def concatenate_masks(root: Instruction, context: Context) -> Iterator[Proposal]:
    """or (zext (bitcast a)), (shl (zext (bitcast b)), n)  ->  zext (bitcast (shuffle a, b)), for <n x i1> a and b"""
    if not isinstance(root.type, IntType) or context.layout.big_endian:
        return
    pieces: list[tuple[int, Value]] = []
    pending = list(root.operands)
    while pending and len(pending) + len(pieces) <= _MAX_MASKS:
        value, shift = pending.pop(), 0
        if inner := as_operation(value, "or"):
            pending += inner.operands
            continue
        if (shifted := as_operation(value, "shl")) and (amount := uniform_int(shifted.operands[1])):
            value, shift = shifted.operands[0], amount.value
        extended = as_operation(value, "zext")
        cast = extended and as_operation(extended.operands[0], "bitcast")
        if not cast or cast.operands[0].type.scalar is not I1:
            return
        pieces.append((shift, cast.operands[0]))
    if pending:
        return
    pieces.sort(key=lambda piece: piece[0])
    start, lanes = pieces[0][0], list[tuple[Value, int]]()
    for shift, mask in pieces:
        if shift != start + len(lanes):
            return
        lanes += [(mask, at) for at in range(mask.type.count)]
    permuter = Permuter(root, context)
    if start + len(lanes) <= root.type.bits and (joined := permuter.gather(tuple(lanes), I1)):
        value = as_bits(permuter.build, joined, root.type, shift=start)
        yield Proposal("masks-concatenated", {root: value}, wins_ties=True)
