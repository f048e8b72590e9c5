"""The form of each value in the vector loop: a scalar where lanes agree, else as narrow a vector as fits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.analysis.ranges import Ranges
from lanewise.ir import types
from lanewise.ir.branches import add_phi
from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.operations import OPERATIONS, POISON_FLAGS
from lanewise.ir.types import I32, IntType, Type
from lanewise.ir.values import Constant, ConstInt, Value, const_int, poison, splat
from lanewise.ir.witnesses import Lockstep
from lanewise.loop.body import Body

_LOW_BITS_ONLY = frozenset({"add", "sub", "mul", "shl", "and", "or", "xor", "select"})
_UNSIGNED = {"sdiv": "udiv", "srem": "urem", "ashr": "lshr", "smin": "umin", "smax": "umax"}
_WHOLE_OPERANDS = frozenset({*_UNSIGNED, *_UNSIGNED.values(), "icmp", "abs"})


class BlockBuilder(Builder):
    """A builder that appends to a block."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block

    def add(self, instruction: Instruction) -> Instruction:
        end = self.block.last if self.block.last and self.block.last.op == "br" else None
        return self.block.insert(super().add(instruction), end)

    def phi(self, block: Block, incoming: Sequence[tuple[Value, Block]]) -> Instruction:
        self.made.append(add_phi(block, incoming))
        return self.made[-1]

    def new_block(self) -> Block:
        return self.block.function.add_block(self.block)


class Narrow(NamedTuple):
    bits: int
    signed: bool


def narrowest(instruction: Instruction, ranges: Ranges) -> Narrow | None:
    """A smaller integer type in which the operation gives the same number."""
    op, operands = instruction.op, instruction.operands[: 1 if instruction.op == "abs" else None]
    if op not in _LOW_BITS_ONLY and op not in _WHOLE_OPERANDS:
        return None
    type = operands[-1].type
    if not isinstance(type, IntType) or type.bits <= 16:
        return None
    spans = [ranges.of(each) for each in (operands if op in _WHOLE_OPERANDS else ())]
    spans += [] if op == "icmp" else [ranges.of(instruction)]
    signed = op == "abs" or any(each.low < 0 for each in spans)
    needed = max(each.signed_bits if signed else each.unsigned_bits or 0 for each in spans)
    bits = max(16, 1 << (needed + (signed and op in ("sdiv", "srem")) - 1).bit_length())
    if bits >= type.bits or (signed and op in _UNSIGNED.values()):
        return None
    if op in ("shl", "lshr", "ashr") and not (isinstance(operands[1], ConstInt) and operands[1].value < bits):
        return None
    return Narrow(bits, signed)


class Values:
    def __init__(
        self, body: Body, ranges: Ranges, vf: int, build: BlockBuilder, before: BlockBuilder, witness: Lockstep
    ) -> None:
        self.body, self.ranges, self.vf, self.build, self.witness = body, ranges, vf, build, witness
        self.before = before  # ahead of the vector loop
        self.made: dict[object, Value] = {}  # also masks and other things that must outlive a skipped block
        self._signed: set[Value] = set()  # those whose narrow form is to be sign-extended
        self._splats: dict[tuple[Value, Type, Block], Value] = {}

    def wide(self, type: Type) -> Type:
        return types.vector(type, self.vf)

    def define(self, old: Instruction, new: Value) -> None:
        """For what the checker cannot match by its shape alone: `new` is computed for `old`, and nothing else."""
        self.made[old] = new
        if isinstance(new, Instruction):
            self.witness.values[old] = [new]

    def scalar(self, value: Value) -> Value:
        return self.made.get(value, value)

    def natural(self, value: Value) -> Value:
        return self.vector(value) if value in self.body.varying else self.scalar(value)

    def vector(self, value: Value, element: Type | None = None) -> Value:
        """`element` is an integer type that holds the value, or all of it that matters."""
        element = element or value.type
        if value in self.body.varying:
            return self.build.resize(self.made[value], self.wide(element), value in self._signed)
        if isinstance(value, ConstInt):
            return splat(self.wide(element), const_int(element, value.signed))
        if isinstance(value, Constant) and element is value.type:
            return splat(self.wide(element), value)
        build = self.build if self.body.loop.defines(value) else self.before
        if (key := (value, element, build.block)) not in self._splats:
            self._splats[key] = build.splat(build.resize(self.scalar(value), element, True), self.vf)
        return self._splats[key]

    def lane(self, value: Value, lane: int) -> Value:
        if value not in self.body.varying:
            return self.scalar(value)
        return self.build.resize(self.build.extract(self.made[value], lane), value.type, value in self._signed)

    def widen(self, it: Instruction, regrouped: bool) -> None:
        """Emit an operation that touches no memory. `regrouped`: its lanes hold parts of a sum."""
        if it not in self.body.varying:
            self._repeat(it, it.copy([self.scalar(each) for each in it.operands]))
        elif it.op in ("zext", "sext", "trunc") and it.operands[0].type.bits > 1:
            self._resize(it)
        elif not regrouped and (narrow := narrowest(it, self.ranges)):
            self._narrowed(it, narrow)
        elif it.op in ("sitofp", "uitofp") and it.operands[0].type.bits > 32 and self._fits_int32(it.operands[0]):
            self.define(it, self.build.cast("sitofp", self.vector(it.operands[0], I32), self.wide(it.type)))
        elif it.op == "call":
            result: Value = poison(self.wide(it.type))
            calls = self.witness.values[it] = []
            for lane in range(self.vf):
                calls.append(call := self.build.add(it.copy([self.lane(each, lane) for each in it.operands])))
                result = self.build.insert(result, call, lane)
            self.made[it] = result
        else:
            free = range(len(it.operands)) if it.op == "getelementptr" else (0,) if it.op == "select" else ()
            scalars = (*free, *OPERATIONS[it.op].scalar_operands)
            operands = [
                self.natural(each) if at in scalars else self.vector(each) for at, each in enumerate(it.operands)
            ]
            wide = it.copy(operands, self.wide(it.type))
            wide.call, wide.metadata = None, {}
            wide.flags = it.flags - POISON_FLAGS if regrouped else it.flags
            self._repeat(it, wide)

    def _repeat(self, old: Instruction, new: Instruction) -> None:
        self.made[old] = self.build.add(new)
        if old.op in ("call", "freeze"):
            self.define(old, new)

    def _fits_int32(self, value: Value) -> bool:
        span = self.ranges.of(value)
        return span.signed_bits <= 32 and span.low >= 0

    def _resize(self, it: Instruction) -> None:
        """An extension is put off until a user needs the bits."""
        source = it.operands[0]
        made, signed = self.made[source], source in self._signed
        if it.op == "trunc":
            made = self.vector(source, it.type) if made.type.scalar.bits > it.type.bits else made
        elif made.type.scalar is source.type or (signed and it.op == "zext"):
            made, signed = self.vector(source), it.op == "sext"
        self.made[it] = made
        if signed:
            self._signed.add(it)

    def _narrowed(self, it: Instruction, narrow: Narrow) -> None:
        element = types.integer(narrow.bits)
        if it.op == "abs":
            operands = [self.vector(it.operands[0], element), it.operands[1]]
        else:
            first = int(it.op == "select")
            operands = [
                *map(self.natural, it.operands[:first]),
                *(self.vector(each, element) for each in it.operands[first:]),
            ]
        if it.op == "icmp":
            predicate = "u" + it.predicate[1:] if it.predicate[0] == "s" and not narrow.signed else it.predicate
            self.define(it, self.build.compare(predicate, *operands[:2]))  # type: ignore[arg-type]
            return
        op = it.op if narrow.signed else _UNSIGNED.get(it.op, it.op)
        self.define(it, self.build.operation(op, *operands, type=self.wide(element)))
        if narrow.signed:
            self._signed.add(it)
