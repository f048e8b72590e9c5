"""Folds that widen, narrow and scalarize loads, and store one lane in place of a vector."""

from collections.abc import Iterator

from lanewise.analysis.effects import Effect, effects
from lanewise.analysis.evolution.addresses import Addresses
from lanewise.analysis.readable import readable_around
from lanewise.combine.candidates import MAX_DISTANCE, MAX_USERS, Context, Proposal, as_operation, between, lane_index
from lanewise.combine.scalarization import sole_extracts
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.layout import alignment_at
from lanewise.ir.types import I64, VectorType
from lanewise.ir.values import Poison, Undef, Value, const_int
from lanewise.vector.accesses import load_lanes, partial_metadata


def widen_load(root: Instruction, context: Context) -> Iterator[Proposal]:
    """insert poison, (load p), 0  ->  load vector p; likewise a shuffle that only pads a loaded vector"""
    if root.op == "insertelement":
        load, others = as_operation(root.operands[1], "load"), root.operands[0]
        if not isinstance(others, (Poison, Undef)) or lane_index(root) != 0:
            return
    else:
        load, others = as_operation(root.operands[0], "load"), root.operands[1]
        if not load or root.type.count <= load.type.count:
            return
        if any(picked not in (-1, at if at < load.type.count else -1) for at, picked in enumerate(root.indices)):
            return
    if not load or not load.has_one_use or not _is_plain(load, context) or not between(load, root):
        return
    # The load is already part of the instruction that fills the other lanes.
    if len(root.users) > MAX_USERS or any(each.op in ("insertelement", "shufflevector") for each in root.users):
        return
    if _may_follow_store(load, context):  # a load that is wider than a store in flight has to wait for it
        return
    proof = readable_around(load, context.function, Addresses(context.layout))
    if proof and proof.end >= context.layout.store_size(root.type):
        build = context.builder(load)
        wide = build.load(root.type, load.pointer, max(load.align, proof.align))
        if root.op == "insertelement" and isinstance(others, Undef):  # memory may hold poison, which undef is not
            wide = build.operation("freeze", wide)
        yield Proposal("load-widened", {root: wide}, wins_ties=True, before=load, assumptions=[proof])


def narrow_load(root: Instruction, context: Context) -> Iterator[Proposal]:
    """shuffle (load p), lanes from i to j  ->  shuffle (load the part of p that holds them)"""
    if not root.users or len(root.users) > MAX_USERS or not _is_plain(root, context):
        return
    users = list(root.users)
    for each in users:
        if each.op != "shufflevector" or each.operands[0] is not root or max(each.indices) >= root.type.count:
            return
    lanes = [picked for each in users for picked in each.indices if picked >= 0]
    if not lanes or not all(between(root, each) for each in users):
        return
    count = 1 << (max(lanes) - min(lanes)).bit_length()
    if not 1 < count < root.type.count:
        return
    first = min(min(lanes), root.type.count - count)
    build, offset = context.builder(root), first * context.layout.stride(root.type.scalar)
    address, align = build.offset(root.pointer, offset), alignment_at(root.align, offset)
    part = load_lanes(build, root.type.scalar, count, address, align, partial_metadata(root))
    replacements = {each: build.shuffle(part, None, [max(at - first, -1) for at in each.indices]) for each in users}
    yield Proposal("load-narrowed", replacements, before=root)


def scalarize_load(root: Instruction, context: Context) -> Iterator[Proposal]:
    """extract (load p), i  ->  load p[i], where extracts are the only users"""
    extracts = sole_extracts(root)
    if not extracts or not _is_plain(root, context):
        return
    before = root
    if not all(context.dominators.available(each.operands[1], root) for each in extracts):
        before = extracts[0]
        if len(extracts) > 1 or _writes(between(root, before), context):
            return
    build = context.builder(before)
    loads: dict[Value, Value] = {}
    for each in extracts:
        if each.operands[1] not in loads:
            address, align = _lane_address(build, root, each, context)
            loads[each.operands[1]] = build.load(each.type, address, align, partial_metadata(root))
    yield Proposal("load-scalarized", {each: loads[each.operands[1]] for each in extracts}, before=before, reads=root)


def store_one_lane(root: Instruction, context: Context) -> Iterator[Proposal]:
    """store (insert (load p), x, i), p  ->  store x, p[i]"""
    insert = as_operation(root.operands[0], "insertelement")
    load = insert and as_operation(insert.operands[0], "load")
    if not insert or not load or load.pointer is not root.pointer or not _is_plain(root, context):
        return
    run = between(load, root)
    if run and not _writes(run[:-1], context):
        build = context.builder(root)
        address, align = _lane_address(build, root, insert, context)
        store = build.store(insert.operands[1], address, align, partial_metadata(root))
        yield Proposal("store-of-one-lane", {root: store}, reads=load)


def _lane_address(build: Builder, access: Instruction, lane: Instruction, context: Context) -> tuple[Value, int]:
    """The address and alignment, within `access`, of the lane that an extract or an insert names."""
    type = access.access_type
    size = context.layout.stride(type.scalar)
    if (known := lane_index(lane)) is not None:
        return build.offset(access.pointer, known * size), alignment_at(access.align, known * size)
    # A lane that is poison or out of range makes the old result poison, so any lane within the vector will do.
    index = build.resize(build.operation("freeze", lane.operands[-1]), I64, signed=False)
    index = build.operation("umin" if type.count & type.count - 1 else "and", index, const_int(I64, type.count - 1))
    address = Instruction("getelementptr", access.pointer.type, (access.pointer, index), element_type=type.scalar)
    return build.add(address), alignment_at(access.align, size)


def _is_plain(access: Instruction, context: Context) -> bool:
    """Whether its lanes lie in memory as an array's elements do, and nothing asks for it to stay whole."""
    type = access.access_type
    if not isinstance(type, VectorType) and not any(isinstance(each.type, VectorType) for each in access.users):
        return False
    return context.layout.is_dense(type.scalar) and "nontemporal" not in access.metadata


def _writes(run: list[Instruction], context: Context) -> bool:
    return any(effects(each, context.module) & Effect.WRITES for each in run)


def _may_follow_store(load: Instruction, context: Context) -> bool:
    earlier = [load]
    while earlier[-1].previous and len(earlier) < MAX_DISTANCE:
        earlier.append(earlier[-1].previous)
    return _writes(earlier, context)
