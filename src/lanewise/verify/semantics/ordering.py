"""The quick model of memory, for a span whose new code writes the very bytes that the old code wrote.

Within a stream, offsets say what overlaps. Between streams nothing is known, so each byte written and each call gets a
bit, and the new code must find the same bits set as the old code did, apart from those that an assumption excuses.
What does not fit raises `Undecided`, and goes to the exact model.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from lanewise.ir.function import Instruction
from lanewise.ir.types import PointerType, integer
from lanewise.verify.algebra.integers import Form
from lanewise.verify.semantics.attributes import Behaviour
from lanewise.verify.semantics.lanes import Lane, byte_range, joined_bytes
from lanewise.verify.semantics.machine import Piece
from lanewise.verify.semantics.problem import Claim, Hazards, Problem
from lanewise.verify.verdict import Undecided

Groups = tuple[Sequence[Instruction], Sequence[Instruction]]  # each of the first may pass each of the second


@dataclass(slots=True, eq=False)
class _Write:
    piece: Piece
    value: Callable[[], Lane]
    before: int  # the bits of what came before it
    first_bit: int


@dataclass(slots=True)
class _Read:
    """A byte that was read: byte `index` of `lane`."""

    last: _Write | None  # of this byte, in its own stream
    before: int
    groups: int
    lane: Lane
    index: int
    poison: int


class OrderedMemory:
    """Serves the old code, and after `restart` the new."""

    def __init__(self, problem: Problem, groups: dict[Instruction, int]) -> None:
        self.problem, self.terms, self.groups = problem, problem.terms, groups
        self.hazards: Hazards | None = None  # set once the old code has run
        self.done = self.count = 0
        self.writes: dict[Form, dict[int, list[_Write]]] = defaultdict(dict)
        self.written: dict[Form, dict[int, int]] = defaultdict(dict)  # how often so far
        self.reads: dict[Form, dict[int, list[_Read]]] = defaultdict(dict)
        self.stream_bits: dict[Form, int] = defaultdict(int)
        self.calls: dict[Instruction, tuple[int, int]] = {}  # its bit, and those before it
        self.readers = self.aloof = self.call_bits = 0  # calls that write nothing; those that read nothing either
        self._group_bits: dict[int, int] = defaultdict(int)
        self._excused: dict[int, int] = {}

    def restart(self, hazards: Hazards) -> None:
        self.hazards, self.done, self.written = hazards, 0, defaultdict(dict)

    def finish(self) -> None:
        if self.done != (1 << self.count) - 1:
            raise Undecided("the new code leaves out a store or a call")

    def call(self, call: Instruction, behaviour: Behaviour, away: int) -> None:
        is_reader = not behaviour.writes and not behaviour.stops
        is_aloof = is_reader and not behaviour.reads
        if self.hazards is None:
            before = self.done
            bit = self._number(call, 1)
            self.calls[call] = bit, before
            self.call_bits |= bit
            self.readers |= bit * is_reader
            self.aloof |= bit * is_aloof
            return
        if call not in self.calls:
            raise Undecided("the new code has a call of its own")
        bit, before = self.calls[call]
        passed = (before ^ self.done) & (self.call_bits if is_aloof else -1)
        if is_reader:
            passed &= ~self.readers | (self.aloof if is_aloof else 0)
        self._allow(passed, self.groups.get(call, 0))
        self.done |= bit

    def write(self, piece: Piece, value: Callable[[], Lane]) -> None:
        history, written = self.writes[piece.stream], self.written[piece.stream]
        offsets = range(piece.offset, piece.offset + piece.size)
        if self.hazards is None:
            write = _Write(piece, value, self.done, self.count)
            self.stream_bits[piece.stream] |= self._number(piece.access, piece.size)
            for offset in offsets:
                history.setdefault(offset, []).append(write)
                written[offset] = len(history[offset])
            return
        runs: dict[_Write, list[int]] = {}
        for offset in offsets:
            count = written[offset] = written.get(offset, 0) + 1
            if count > len(history.get(offset, ())):
                raise Undecided("the new code writes a byte that the old code did not")
            runs.setdefault(history[offset][count - 1], []).append(offset)
        for old, run in runs.items():
            if run[-1] - run[0] >= len(run):
                raise Undecided("stores overlap")
            passed = (old.before ^ self.done) & ~self.stream_bits[piece.stream] & ~self.aloof
            self._allow(passed, self.groups.get(old.piece.access, 0))
            self.done |= (1 << len(run)) - 1 << old.first_bit + run[0] - old.piece.offset
            if old.piece.access is not piece.access:
                before = self._part(old.value(), run[0] - old.piece.offset, len(run))
                after = self._part(value(), run[0] - piece.offset, len(run))
                type = old.piece.type if len(run) == old.piece.size else integer(8 * len(run))
                self.problem.claim(
                    Claim(old.piece.access, old.piece.lane, type, before, after, piece.away, self.hazards)
                )

    def read(self, piece: Piece) -> Lane:
        stream, groups = piece.stream, self.groups.get(piece.access, 0)
        reads, written, history = self.reads[stream], self.written[stream], self.writes[stream]
        foreign, done = ~(self.stream_bits[stream] | self.readers), self.done
        found, fresh = [], None
        for index, offset in enumerate(range(piece.offset, piece.offset + piece.size)):
            last = history[offset][written[offset] - 1] if offset in written else None
            earlier = reads.setdefault(offset, [])
            for read in reversed(earlier):
                passed = (read.before ^ done) & foreign
                if read.last is last and not (passed and passed & ~self._excuses(read.groups | groups)):
                    read.groups |= groups
                    break
            else:
                if last and not (last.before ^ done) & foreign & ~self._excuses(
                    groups | self.groups.get(last.piece.access, 0)
                ):
                    lane = last.value()
                    read = _Read(last, done, groups, lane, offset - last.piece.offset, lane.poison)
                else:
                    fresh = fresh or self._fresh(piece, is_input=not earlier and not last and self.hazards is None)
                    poison = self.terms.when(self.terms.unknown(1, *fresh[1], index))
                    read = _Read(last, done, groups, fresh[0], index, poison)
                earlier.append(read)
            found.append(read)
        return self._joined(piece, found)

    def _joined(self, piece: Piece, found: list[_Read]) -> Lane:
        poison, first, is_whole = 0, found[0].lane, found[0].lane.value.bits == 8 * piece.size
        for index, read in enumerate(found):
            poison |= read.poison
            is_whole = is_whole and read.lane is first and read.index == index
        if not is_whole:
            first = joined_bytes(
                self.terms, [self._part(each.lane, each.index, 1) for each in found], self.problem.layout
            )
        if not isinstance(piece.type, PointerType):
            return Lane(first.value, poison)
        return Lane(first.value, poison, first.object or self.problem.object_of(first.value, "opaque"))

    def _fresh(self, piece: Piece, is_input: bool) -> tuple[Lane, tuple[str, object]]:
        """Only the first read of a byte is free to hold anything; the others may in truth be tied to it."""
        problem, terms = self.problem, self.terms
        name = ("what memory holds", piece.access, piece.stream, piece.offset, self.done, self.hazards is None)
        kind = "opaque" if not is_input else "address" if isinstance(piece.type, PointerType) else "value"
        value = terms.unknown(8 * piece.size, kind, name, piece.type)
        is_pointer = isinstance(piece.type, PointerType)
        lane = Lane(value, 0, problem.object_of(value, "object" if is_input else kind) if is_pointer else None)
        return lane, ("flag" if is_input else "opaque", (name[0], value))

    def _part(self, lane: Lane, start: int, size: int) -> Lane:
        return byte_range(self.terms, lane, start, size, self.problem.layout)

    def _number(self, instruction: Instruction, size: int) -> int:
        bits = (1 << size) - 1 << self.count
        self.count += size
        self.done |= bits
        if groups := self.groups.get(instruction, 0):
            self._excused.clear()
            for group in _positions(groups):
                self._group_bits[group] |= bits
        return bits

    def _excuses(self, groups: int) -> int:
        """The bits that a member of these groups may pass."""
        if groups not in self._excused:
            bits = 0
            for group in _positions(groups):
                bits |= self._group_bits[group ^ 1]
            self._excused[groups] = bits
        return self._excused[groups]

    def _allow(self, passed: int, groups: int) -> None:
        if passed and passed & ~self._excuses(groups):
            raise Undecided("a store or a call changes places with another, and no assumption allows it")


def numbered_groups(pairs: Iterable[Groups]) -> dict[Instruction, int]:
    """For each instruction, a bit for each group that it is in. Groups 2n and 2n + 1 may pass each other."""
    found: dict[Instruction, int] = {}
    for number, group in enumerate(side for pair in pairs for side in pair):
        for each in group:
            found[each] = found.get(each, 0) | 1 << number
    return found


def _positions(bits: int) -> Iterable[int]:
    while bits:
        position = bits.bit_length() - 1
        yield position
        bits ^= 1 << position
