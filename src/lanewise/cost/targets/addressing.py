"""The addresses that each architecture's loads and stores compute for free."""

from collections.abc import Callable

from lanewise.cost.targets.interface import AddressMode

# Each rule takes the mode, the bytes accessed, the address space and the CPU's features.
Rule = Callable[[AddressMode, int, int, frozenset[str]], bool]


def folds(architecture: str, mode: AddressMode, size: int, space: int, features: frozenset[str]) -> bool:
    if mode.scale == 1 and not mode.has_base:
        mode = mode._replace(has_base=True, scale=0)
    return _RULES[architecture](mode, size, space, features)


def _signed(offset: int, bits: int) -> bool:
    return -(1 << bits - 1) <= offset < 1 << bits - 1


def _x86(mode: AddressMode, size: int, space: int, features: frozenset[str]) -> bool:
    if mode.has_global and (mode.has_base or mode.scale):
        return False  # position-independent code reaches a global relative to the instruction pointer
    is_scaled = mode.scale in (0, 1, 2, 4, 8) or (mode.scale in (3, 5, 9) and not mode.has_base)
    return is_scaled and _signed(mode.offset, 32)


def _aarch64(mode: AddressMode, size: int, space: int, features: frozenset[str]) -> bool:
    is_single = size in (1, 2, 4, 8, 16)  # wider and odd accesses split, and the later parts need an offset
    if mode.has_global:
        return False
    if mode.scale:
        return mode.has_base and not mode.offset and is_single and mode.scale in (1, size)
    return _signed(mode.offset, 9) or (is_single and mode.offset % size == 0 and 0 <= mode.offset < 4096 * size)


def _amdgpu(mode: AddressMode, size: int, space: int, features: frozenset[str]) -> bool:
    if mode.has_global or mode.scale not in (0, 1):
        return False
    is_recent = "gfx12-insts" in features
    if space in (2, 3):  # region and local memory
        return not mode.scale and 0 <= mode.offset < 1 << 16
    if space in (4, 6) and size >= 4 and mode.offset % 4 == 0:  # constant memory, through the scalar unit
        return 0 <= mode.offset < 1 << (23 if is_recent else 20 if "16-bit-insts" in features else 10)
    if space in (5, 7, 8, 9) or (space and "16-bit-insts" not in features):  # through a buffer descriptor
        return 0 <= mode.offset < 1 << (23 if is_recent else 12)
    bits = 24 if is_recent else 12 if "gfx10-insts" in features else 13 if "gfx9-insts" in features else 1
    is_flat = space == 0 or bits == 1
    return not mode.scale and _signed(mode.offset, bits) and not (is_flat and mode.offset < 0)


def _nvptx(mode: AddressMode, size: int, space: int, features: frozenset[str]) -> bool:
    return not mode.scale and not (mode.has_global and mode.has_base) and _signed(mode.offset, 32)


def _generic(mode: AddressMode, size: int, space: int, features: frozenset[str]) -> bool:
    return not mode.has_global and not mode.scale and _signed(mode.offset, 12)


_RULES: dict[str, Rule] = {"x86": _x86, "aarch64": _aarch64, "amdgpu": _amdgpu, "nvptx": _nvptx, "generic": _generic}
