"""A load gets its bytes from a recent store only if that one store holds them all. Otherwise it waits for memory."""

from __future__ import annotations

from functools import cache, cached_property

from lanewise.analysis.evolution.addresses import Addresses, Stream
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.loops import Loop
from lanewise.ir.function import Function, Instruction
from lanewise.ir.types import VectorType
from lanewise.ir.values import Value

_IN_FLIGHT = 600  # instructions of IR, from a store to a load that no longer waits for it
_FEWEST, _MOST = 3, 12  # iterations
_JUST_BEFORE, _NEAR = 64, 64  # instructions; bytes from the start of an array
_UNSEEN = 0.5  # the risk of a load that lies askew in what a callee has just written


class RecentStores:
    def __init__(self, function: Function, addresses: Addresses, evolution: Evolution) -> None:
        self.function, self.addresses, self.evolution = function, addresses, evolution
        self._pieces: dict[tuple[Stream, Loop | None], dict[int, int]] = {}
        self.waits = cache(self._waits)

    def risk(self, load: Instruction, start: int, size: int) -> float:
        """How likely a load of `size` bytes at the offset `start` of a local array is to wait, from 0 to 1."""
        address = self.addresses.of(load.pointer)
        if address.base.op != "alloca" or address.terms:
            return 0.0
        if pieces := self._written(address.stream, None):
            return float(_straddles(pieces, start, size))
        return _UNSEEN if start % size else 0.0

    def _waits(self, load: Instruction, start: int, size: int) -> bool:
        """Whether a load of `size` bytes in its place, at the offset `start` of its stream, is all but sure to wait."""
        is_near = self._waits_in_its_block(load, start, size) or self._follows_an_indexed_store(load, size)
        return is_near or self._waits_for_an_iteration(load, start, size)

    def _waits_for_an_iteration(self, load: Instruction, start: int, size: int) -> bool:
        """Whether it straddles the stores of the last iterations. The shorter those are, the more are on their way."""
        loop = self.evolution.forest.innermost.get(load.parent)
        pieces = self._written(self.addresses.of(load.pointer).stream, loop) if loop else {}
        if not loop or not pieces or (step := self.evolution.stride(load.pointer, loop)) is None:
            return False
        count = min(max(_IN_FLIGHT // len(loop.instructions()), _FEWEST), _MOST)
        return any(_straddles(pieces, start + step * back, size) for back in range(1, count + 1))

    def iterations_between(self, store: Instruction, load: Instruction) -> int:
        """After which `load` reads what `store` wrote; 0 unless those are few."""
        loop, (written, read) = (
            self.evolution.forest.innermost[load.parent],
            map(self.addresses.of, (store.pointer, load.pointer)),
        )
        if written.stream != read.stream or not (step := self.evolution.stride(load.pointer, loop)):
            return 0
        count, rest = divmod(written.offset - read.offset, step)
        return count if 0 < count <= _MOST and not rest else 0

    def _waits_in_its_block(self, load: Instruction, start: int, size: int) -> bool:
        """Whether a store just before it, in its block, writes a part of those bytes.

        Stores that write them all between them are taken to become one, after the load.
        """
        written: dict[int, Instruction] = {}
        for it in reversed(self._stores.get(self.addresses.of(load.pointer).stream, ())):
            first = self.addresses.of(it.pointer).offset
            shared = range(max(first, start), min(first + it.access_type.bits // 8, start + size))
            written.update((byte, it) for byte in shared if it.block is load.block)
        return len(written) < size and any(it.order < load.order for it in written.values())

    def _follows_an_indexed_store(self, load: Instruction, size: int) -> bool:
        """Whether a store just before it writes one element of the array that it reads, chosen at run time."""
        own, it = self.addresses.of(load.pointer), load.previous
        for _ in range(_JUST_BEFORE):
            if it and it.op == "store" and it.access_type.bits < 8 * size:
                other = self.addresses.of(it.pointer)
                is_indexed = other.base is own.base and len(other.terms) == len(own.terms) + 1
                if is_indexed and own.terms.items() <= other.terms.items() and 0 <= own.offset - other.offset < _NEAR:
                    return it.access_type.bits // 8 in (
                        scale for term, scale in other.terms.items() if term not in own.terms
                    )
            it = it and it.previous
        return False

    @cached_property
    def _stores(self) -> dict[Stream, list[Instruction]]:
        found: dict[Stream, list[Instruction]] = {}
        for it in self.function.instructions():
            if it.op == "store" and it.access_type.bits >= 8:
                found.setdefault(self.addresses.of(it.pointer).stream, []).append(it)
        return found

    def _written(self, stream: Stream, loop: Loop | None) -> dict[int, int]:
        """For each byte, where the store of it starts. Adjacent scalar stores are taken to become one."""
        if (stream, loop) not in self._pieces:
            stores = [it for it in self._stores.get(stream, ()) if not loop or it.block in loop.blocks]
            pieces = self._pieces[stream, loop] = {}
            previous = None
            for offset, it in sorted(((self.addresses.of(it.pointer).offset, it) for it in stores), key=lambda x: x[0]):
                kind = it.access_type, it.block
                joins = kind == previous and offset - 1 in pieces and not isinstance(it.access_type, VectorType)
                origin = pieces[offset - 1] if joins else offset
                pieces.update(dict.fromkeys(range(offset, offset + it.access_type.bits // 8), origin))
                previous = kind
        return self._pieces[stream, loop]


def relayed(loop: Loop, evolution: Evolution) -> dict[Instruction, Value]:
    """The loads of an innermost loop that read what the iteration before has stored, each with that value."""
    accesses = [it for it in loop.instructions() if it.op in ("load", "store")] if not loop.children else []
    counter, later = evolution.index(loop), {}
    loaded = {it.type for it in accesses if it.op == "load"}
    for it in (it for it in accesses if it.op == "store" and it.access_type in loaded and evolution.tracks(it.pointer)):
        if evolution.is_fixed_in((address := evolution.of(it.pointer)).without(counter), loop):
            later[address - address.coefficient(counter), it.access_type] = it.operands[0]
    types = {type for _, type in later}
    loads = (it for it in accesses if it.op == "load" and it.type in types)
    return {it: later[key] for it in loads if (key := (evolution.of(it.pointer), it.type)) in later}


def _straddles(pieces: dict[int, int], start: int, size: int) -> bool:
    """A long store may yet be split in halves, so a load within one is safe only at a multiple of its own size."""
    origins = {pieces.get(byte) for byte in range(start, start + size)}
    return len(origins) > 1 or any(origin is not None and (start - origin) % size for origin in origins)
