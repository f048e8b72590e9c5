"""Moves the lanes that a mask selects to the front of a vector."""

from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.module import Module
from lanewise.ir.types import I8, I32, I64, PTR, Type
from lanewise.ir.values import Value, const_int, const_vector, global_address, poison

# For each mask of eight lanes, the numbers of its lanes in order, in four bits each.
_ORDERS = [
    sum(lane << 4 * at for at, lane in enumerate(it for it in range(8) if bits >> it & 1)) for bits in range(256)
]
_TABLE = "@lanewise.packing"


def can_pack(type: Type, features: frozenset[str], named: frozenset[str]) -> bool:
    """In one register. `named` are the features that the function asks for itself."""
    return _has_instruction(type, features) or ("avx2" in named and type.count == 8 and type.scalar.bits == 32)


def packed(build: Builder, lanes: Value, mask: Value, features: frozenset[str], module: Module) -> Value:
    type = lanes.type
    if _has_instruction(type, features):
        name = {"float": "f32", "double": "f64"}.get(type.scalar.text, type.scalar.text)
        return build.call(f"llvm.experimental.vector.compress.v{type.count}{name}", type, lanes, mask, poison(type))
    module.define_constant(_TABLE, f"[256 x i32] [{', '.join(f'i32 {each}' for each in _ORDERS)}], align 4")
    bits = build.resize(build.cast("bitcast", mask, I8), I64, False)
    place = build.offset(global_address(PTR, _TABLE), build.operation("mul", bits, const_int(I64, 4)))
    shifts = const_vector([const_int(I32, 4 * lane) for lane in range(8)])
    order = build.operation("lshr", build.splat(build.load(I32, place, 4), 8), shifts)
    return build.call(
        "llvm.x86.avx2.permd" if type is types.vector(I32, 8) else "llvm.x86.avx2.permps", type, lanes, order
    )


def _has_instruction(type: Type, features: frozenset[str]) -> bool:
    needed = {"avx512vl", "avx512f" if type.scalar.bits >= 32 else "avx512vbmi2"}
    return features >= needed and type.bits in (128, 256, 512)
