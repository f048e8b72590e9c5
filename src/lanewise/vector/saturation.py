"""x86's packs: each clamps the lanes of two registers to half their bits, and joins them within each 128 bits."""

from collections.abc import Sequence

from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.values import Value
from lanewise.vector.shuffles import Pick

_LEVELS = {512: ("avx512bw", "avx512.{}.512"), 256: ("avx2", "avx2.{}"), 128: ("sse2", "sse2.{}.128")}
_PACKS = {32: "packssdw", 16: "packuswb"}
LIMITS = {16: (-32768, 32767), 8: (0, 255)}  # by the bits of the result


def register_for(bits: int, features: frozenset[str]) -> int:
    """The widest of at most so many bits that has packs; 0 if there is none."""
    return next((each for each, (feature, _) in _LEVELS.items() if each <= bits and feature in features), 0)


def saturated(build: Builder, vectors: Sequence[Value], bits: int, register: int) -> list[list[Pick[Value]]]:
    """Where each lane of each vector is found, once it is clamped to so many bits."""
    count, per = vectors[0].type.count, register // vectors[0].type.scalar.bits
    parts = [
        (build.shuffle(each, None, range(start, start + per)), [(at, lane) for lane in range(start, start + per)])
        for start in range(0, count, per)
        for at, each in enumerate(vectors)
    ]
    while (wide := parts[0][0].type.scalar.bits) > bits:
        name, step = f"llvm.x86.{_LEVELS[register][1].format(_PACKS[wide])}", 128 // wide
        type = types.vector(types.integer(wide // 2), 2 * register // wide)
        parts = [
            (
                build.call(name, type, a, b),
                [it for at in range(0, len(x), step) for each in (x, y) for it in each[at : at + step]],
            )
            for (a, x), (b, y) in zip(parts[::2], [*parts[1::2], parts[-1]])
        ]
    places = {origin: (value, lane) for value, origins in parts for lane, origin in reversed([*enumerate(origins)])}
    return [[places[at, lane] for lane in range(count)] for at in range(len(vectors))]
