"""Loads and stores of vectors: wide, masked, and gathered lane by lane; and what stays true of their metadata."""

from collections.abc import Iterable, Mapping, Sequence

from lanewise.analysis.aliasing import Aliasing
from lanewise.ir import types
from lanewise.ir.builder import Builder, common_metadata
from lanewise.ir.function import Instruction
from lanewise.ir.layout import alignment_at
from lanewise.ir.types import VOID, Type
from lanewise.ir.values import Value, poison
from lanewise.vector.elements import power_of_two
from lanewise.vector.shuffles import resized

Metadata = Mapping[str, str]


def load_lanes(
    build: Builder, element: Type, count: int, address: Value, align: int, metadata: Metadata, mask: Value | None = None
) -> Value:
    """`count` neighbours, padded with poison to a power of two. A lane that `mask` turns off is not read."""
    type = types.vector(element, count)
    if mask is None:
        loaded = build.load(type, address, align, metadata)
    else:
        operands = address, mask, poison(type)
        loaded = build.add(Instruction("masked.load", type, operands, align=align, metadata=metadata))
    return _with_lanes(build, loaded, power_of_two(count))


def store_lanes(
    build: Builder, value: Value, count: int, address: Value, align: int, metadata: Metadata, mask: Value | None = None
) -> Instruction:
    """The first `count` lanes of `value`. A lane that `mask` turns off is not written."""
    value = _with_lanes(build, value, count)
    if mask is None:
        return build.store(value, address, align, metadata)
    return build.add(Instruction("masked.store", VOID, (value, address, mask), align=align, metadata=metadata))


def gather_lanes(build: Builder, element: Type, addresses: Sequence[Value], align: int, metadata: Metadata) -> Value:
    """One scalar load for each lane."""
    gathered: Value = poison(types.vector(element, len(addresses)))
    for lane, address in enumerate(addresses):
        gathered = build.insert(gathered, build.load(element, address, align, metadata), lane)
    return gathered


def _with_lanes(build: Builder, value: Value, count: int) -> Value:
    return resized(build.shuffle, value, count)


def joint_alignment(members: Iterable[tuple[int, Instruction]]) -> int:
    """Of the address from which each of `members`, all of which run, lies at its offset in bytes."""
    return max(alignment_at(access.align, offset) for offset, access in members)


def joint_metadata(members: Sequence[Instruction], aliasing: Aliasing) -> dict[str, str]:
    """For an access of exactly the bytes that `members` touch."""
    metadata = common_metadata(members)
    if "tbaa" not in metadata and all("tbaa" in member.metadata for member in members):
        joined = aliasing.types.joined([member.metadata["tbaa"] for member in members])
        metadata |= {"tbaa": joined} if joined else {}
    return metadata


def partial_metadata(access: Instruction) -> dict[str, str]:
    """For an access of some of the bytes that `access` touches. A type-based alias tag describes the whole."""
    return {kind: node for kind, node in common_metadata([access]).items() if kind != "tbaa"}
