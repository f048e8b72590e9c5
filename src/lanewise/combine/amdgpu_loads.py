"""Narrows AMDGPU's buffer and image loads to the lanes that are read."""

import re

from lanewise.combine.demand import Lanes, listed
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.types import I32, Type, vector
from lanewise.ir.values import ConstInt, Value, const_int, global_address
from lanewise.vector.elements import power_of_two

_BUFFER = re.compile(r"llvm\.amdgcn\.((?:(?:raw|struct)\.(?:ptr\.)?|s\.)?t?buffer\.load(?:\.format)?)\.v\d+\w+")
# Gathers and `msaa.load` give one channel of four texels, so their mask does not choose lanes.
_IMAGE = re.compile(r"llvm\.amdgcn\.image\.(?:load|sample|getlod|getresinfo)\.")
# The argument that holds the offset in bytes. A format or typed load converts whole records, so it has none to move.
_OFFSET_ARGUMENT = {
    **dict.fromkeys(("raw.buffer.load", "raw.ptr.buffer.load", "s.buffer.load"), 1),
    **dict.fromkeys(("struct.buffer.load", "struct.ptr.buffer.load"), 2),
}
# Bits of the last argument. A swizzled buffer's bytes are not contiguous; that bit moved in GFX12.
_VOLATILE, _SWIZZLED = 1 << 31, 1 << 3 | 1 << 6


def narrow_intrinsic(
    call: Instruction, demanded: Lanes, build: Builder, module: Module
) -> tuple[Instruction, list[int]] | None:
    """A narrower call, and the lanes of `call` that it gives."""
    policy, buffer = call.arguments[-1] if call.arguments else None, _BUFFER.fullmatch(call.callee)
    if not isinstance(policy, ConstInt) or policy.value & _VOLATILE or call.type.count == 1:
        return None
    operands = list(call.operands)
    if buffer:
        kept = _buffer_lanes(buffer[1], call.type, demanded, policy.value)
        if kept[0]:
            at, skipped = _OFFSET_ARGUMENT[buffer[1]], kept[0] * module.layout.store_size(call.type.scalar)
            operands[at] = _plus(build, operands[at], skipped)
    elif _IMAGE.match(call.callee) and isinstance(operands[0], ConstInt):
        channels = list(listed(operands[0].value & 0b1111))  # the result packs them from lane 0
        kept = [lane for lane in listed(demanded) if lane < len(channels)]
        operands[0] = const_int(I32, sum(1 << channels[lane] for lane in kept))
    else:
        return None
    if not 0 < len(kept) < call.type.count:
        return None
    type = vector(call.type.scalar, len(kept)) if len(kept) > 1 else call.type.scalar
    operands[-1] = _declared(call, type, module)
    return build.add(call.copy(operands, type)), kept


def _buffer_lanes(family: str, type: Type, demanded: Lanes, policy: int) -> list[int]:
    """The shortest run that holds the lanes `demanded` and that one instruction loads."""
    first, end, is_scalar = next(listed(demanded)), demanded.bit_length(), family == "s.buffer.load"
    if family not in _OFFSET_ARGUMENT or policy & _SWIZZLED or (is_scalar and (first, end) == (1, 4)):
        first = 0  # the scalar unit would round three lanes up to four again, from a worse alignment
    if family.endswith(("format", "tbuffer.load")):
        return list(range(end))
    per_word = max(32 // (type.scalar.bits or 32), 1)
    if is_scalar and per_word > 1:  # it loads whole words
        return list(range(type.count))
    if end - first > 1:
        first -= first % per_word
    count = end - first
    if count != 3 or type.scalar.bits != 32:
        count = power_of_two(count)
    return list(range(first, first + count) if first + count <= type.count else range(type.count))


def _plus(build: Builder, offset: Value, bytes: int) -> Value:
    if isinstance(offset, ConstInt):
        return const_int(offset.type, offset.value + bytes)
    return build.operation("add", offset, const_int(offset.type, bytes))


def _declared(call: Instruction, type: Type, module: Module) -> Value:
    """The callee's twin that returns `type`. The first type suffix of its name is that of the result."""
    name = re.sub(r"\.v\d+(?=[a-z]+\d+(?:\.|$))", f".v{type.count}" if type.count > 1 else ".", call.callee, count=1)
    header = module.header(call.callee) or ""
    module.declare(name, header.replace(f"{call.type} @{call.callee}(", f"{type} @{name}("))
    return global_address(call.operands[-1].type, "@" + name)
