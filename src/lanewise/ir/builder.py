"""Makes detached instructions, and keeps them in order for a `Rewrite`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from lanewise.ir import types
from lanewise.ir.function import NO_METADATA, Call, Instruction
from lanewise.ir.groups import GROUP
from lanewise.ir.operations import NO_FLAGS, OPERATIONS, REDUCTIONS, identity
from lanewise.ir.types import I1, I8, I64, VOID, Type
from lanewise.ir.values import Value, const_int, const_text, const_vector, global_address, lanes_of, poison

# Metadata that stays true of an access which joins accesses that all had the same node.
_JOINABLE = frozenset({"tbaa", "alias.scope", "noalias", "invariant.load", "llvm.access.group", GROUP})
HIDING = 'asm "", "=r,0"'


def common_flags(instructions: Iterable[Instruction]) -> frozenset[str]:
    return frozenset.intersection(*(each.flags for each in instructions))


def common_metadata(accesses: Sequence[Instruction]) -> dict[str, str]:
    """The alias metadata that holds for an access of exactly the bytes that `accesses` touch."""
    return {
        kind: node
        for kind, node in accesses[0].metadata.items()
        if kind in _JOINABLE and all(each.metadata.get(kind) == node for each in accesses)
    }


class Builder:
    """
    >>> from lanewise.ir.values import Argument
    >>> build = Builder()
    >>> build.reduce("add", build.splat(Argument(I8, "x"), 4)).type
    i8
    >>> [each.op for each in build.made]
    ['insertelement', 'shufflevector', 'reduce.add']
    """

    def __init__(self, like: Instruction | None = None) -> None:
        self.made: list[Instruction] = []
        self.location = NO_METADATA
        if like:
            self.locate(like)

    def locate(self, like: Instruction) -> None:
        """Give what follows the debug location of `like`, if it has one."""
        if "dbg" in like.metadata:
            self.location = {"dbg": like.metadata["dbg"]}

    def add(self, instruction: Instruction) -> Instruction:
        if self.location and "dbg" not in instruction.metadata:
            instruction.metadata = {**instruction.metadata, **self.location}
        self.made.append(instruction)
        return instruction

    def operation(
        self, op: str, *operands: Value, flags: frozenset[str] = NO_FLAGS, type: Type | None = None
    ) -> Instruction:
        """Any operation of the table. The result has the first operand's type, unless `type` is given."""
        return self.add(Instruction(op, type or operands[0].type, operands, flags & OPERATIONS[op].flags))

    def cast(self, op: str, value: Value, type: Type, flags: frozenset[str] = NO_FLAGS) -> Value:
        return value if value.type is type else self.operation(op, value, flags=flags, type=type)

    def resize(self, value: Value, type: Type, signed: bool) -> Value:
        """Truncate or extend an integer, or the lanes of a vector."""
        return self.cast("trunc" if type.bits < value.type.bits else "sext" if signed else "zext", value, type)

    def compare(self, predicate: str, left: Value, right: Value, flags: frozenset[str] = NO_FLAGS) -> Instruction:
        element = left.type.element if isinstance(left.type, types.ScalableType) else left.type.scalar
        op = "fcmp" if isinstance(element, types.FloatType) else "icmp"
        type = types.shaped_like(left.type, I1)
        return self.add(Instruction(op, type, (left, right), flags & OPERATIONS[op].flags, predicate=predicate))

    def select(self, condition: Value, then: Value, otherwise: Value, flags: frozenset[str] = NO_FLAGS) -> Instruction:
        return self.operation("select", condition, then, otherwise, flags=flags, type=then.type)

    def extract(self, source: Value, lane: int) -> Value:
        if lanes := lanes_of(source):
            return lanes[lane]
        return self.operation("extractelement", source, const_int(I64, lane), type=types.member(source.type, 0))

    def insert(self, into: Value, value: Value, lane: int) -> Instruction:
        return self.operation("insertelement", into, value, const_int(I64, lane))

    def shuffle(self, first: Value, second: Value | None, mask: Sequence[int]) -> Value:
        """A shuffle, unless it is the identity or a constant. A lane of -1 is poison."""
        if len(mask) == first.type.count and [*mask] == [*range(len(mask))]:
            return first
        second = second or poison(first.type)
        if (low := lanes_of(first)) and (high := lanes_of(second)):
            lanes = (*low, *high, poison(first.type.scalar))
            return const_vector([lanes[lane] for lane in mask])
        type = types.vector(first.type.scalar, len(mask))
        return self.add(Instruction("shufflevector", type, (first, second), indices=tuple(mask)))

    def splat(self, value: Value, count: int) -> Value:
        return self.shuffle(self.insert(poison(types.vector(value.type, count)), value, 0), None, (0,) * count)

    def offset(self, base: Value, bytes: int | Value, flags: frozenset[str] = NO_FLAGS) -> Value:
        """The address `bytes` from `base`."""
        if bytes == 0:
            return base
        index = const_int(I64, bytes) if isinstance(bytes, int) else bytes
        return self.add(Instruction("getelementptr", base.type, (base, index), flags, element_type=I8))

    def load(self, type: Type, address: Value, align: int, metadata: Mapping[str, str] = NO_METADATA) -> Instruction:
        return self.add(Instruction("load", type, (address,), align=align, metadata=metadata))

    def store(self, value: Value, address: Value, align: int, metadata: Mapping[str, str] = NO_METADATA) -> Instruction:
        return self.add(Instruction("store", VOID, (value, address), align=align, metadata=metadata))

    def reduce(self, op: str, source: Value, flags: frozenset[str] = NO_FLAGS) -> Instruction:
        """Join the lanes of `source` with the scalar operation `op`."""
        start = identity(op, source.type.scalar) if op in ("fadd", "fmul") else None
        operands = (start, source) if start else (source,)
        return self.operation(REDUCTIONS[op], *operands, flags=flags, type=source.type.scalar)

    def call(self, name: str, type: Type, *arguments: Value) -> Instruction:
        """A call by name: of an intrinsic outside the table, or of a function that the module declares."""
        operands = (*arguments, global_address(types.PTR, "@" + name))
        return self.add(Instruction("call", type, operands, call=Call(arguments=((),) * len(arguments))))

    def hidden(self, pointer: Value) -> Instruction:
        """The same address, from an empty `asm`. LLVM cannot tell its object, so no load from it is out of bounds."""
        callee = const_text(types.PTR, HIDING)
        return self.add(Instruction("call", pointer.type, (pointer, callee), call=Call(arguments=((),))))
