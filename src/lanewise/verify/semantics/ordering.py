"""The quick model of memory, for a span whose new code writes the very bytes that the old code wrote.

Within a stream, offsets say what overlaps. Between streams nothing is known, so each byte written and each call gets a
bit, and the new code must find the same bits set as the old code did, apart from those that an assumption excuses.
An access under a branch or a mask must be under the same condition on both sides, and what an assumption says of it
holds only where it happens. What does not fit raises `Undecided`, and goes to the exact model.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from lanewise.ir.function import Instruction
from lanewise.ir.types import I1, PointerType, integer
from lanewise.verify.algebra.integers import Form
from lanewise.verify.semantics.attributes import Behaviour
from lanewise.verify.semantics.lanes import Lane, byte_range, choose, joined_bytes
from lanewise.verify.semantics.machine import Piece
from lanewise.verify.semantics.problem import Claim, Problem, UbConditions
from lanewise.verify.verdict import Undecided

Groups = tuple[Sequence[Instruction], Sequence[Instruction]]  # each of the first may pass each of the second
_HAPPENS = "whether an access is left out"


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
    guard: int = 0  # where this is true, the byte may have held something else


class OrderedMemory:
    """Serves the old code, and after `restart` the new.

    With `merges`, a new store that always happens stands for an old one and for the conditional ones that follow it.
    """

    def __init__(self, problem: Problem, groups: dict[Instruction, int], merges: bool = False) -> None:
        self.problem, self.terms, self.groups, self.merges = problem, problem.terms, groups, merges
        self.ub: UbConditions | None = None  # set once the old code has run
        self.done = self.count = 0
        self.writes: dict[Form, dict[int, list[_Write]]] = defaultdict(dict)
        self.written: dict[Form, dict[int, int]] = defaultdict(dict)  # how often so far
        self.reads: dict[Form, dict[int, list[_Read]]] = defaultdict(dict)
        self.stream_bits: dict[Form, int] = defaultdict(int)
        self.calls: dict[Instruction, tuple[int, int]] = {}  # its bit, and those before it
        self.readers = self.aloof = self.call_bits = 0  # calls that write nothing; those that read nothing either
        self._group_bits: dict[int, int] = defaultdict(int)
        self._excused: dict[int, int] = {}

    def restart(self, ub: UbConditions) -> None:
        self.ub, self.done, self.written = ub, 0, defaultdict(dict)

    def finish(self) -> None:
        if self.done != (1 << self.count) - 1:
            raise Undecided("the new code leaves out a store or a call")

    def call(self, call: Instruction, behaviour: Behaviour, off_path: int) -> None:
        is_reader = not behaviour.writes and not behaviour.stops
        is_aloof = is_reader and not behaviour.reads
        if self.ub is None:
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
        if self.ub is None:
            write = _Write(piece, value, self.done, self.count)
            self.stream_bits[piece.stream] |= self._number(piece.access, piece.size)
            for offset in offsets:
                history.setdefault(offset, []).append(write)
                written[offset] = len(history[offset])
            return
        runs: dict[tuple[_Write, ...], list[int]] = {}
        for offset in offsets:
            count = written.get(offset, 0)
            if count >= len(history.get(offset, ())):
                raise Undecided("the new code writes a byte that the old code did not")
            olds: tuple[_Write, ...] = (history[offset][count],)
            if self.merges and not piece.guard and not olds[0].piece.guard:
                olds += tuple(takewhile(lambda each: each.piece.guard, history[offset][count + 1 :]))
            written[offset] = count + len(olds)
            runs.setdefault(olds, []).append(offset)
        for olds, run in runs.items():
            if run[-1] - run[0] >= len(run):
                raise Undecided("stores overlap")
            for old in olds:
                passed = (old.before ^ self.done) & ~self.stream_bits[piece.stream] & ~self.aloof
                self._allow(passed, self.groups.get(olds[0].piece.access, 0))
                self.done |= (1 << len(run)) - 1 << old.first_bit + run[0] - old.piece.offset
            if olds[0].piece.access is not piece.access or olds[0].piece.guard != piece.guard:
                self._claim_written(olds, piece, self._part(value(), run[0] - piece.offset, len(run)), run)

    def _claim_written(self, olds: Sequence[_Write], piece: Piece, after: Lane, run: list[int]) -> None:
        terms, first, ub = self.terms, olds[0].piece, self.ub or {}
        if first.guard != piece.guard:
            skipped, skips = Lane(terms.any(first.guard)), Lane(terms.any(piece.guard))
            self.problem.claim(Claim(_HAPPENS, None, I1, skipped, skips, piece.off_path & ~piece.guard, ub))
        before, *later = (self._part(each.value(), run[0] - each.piece.offset, len(run)) for each in olds)
        for each, lane in zip(olds[1:], later):
            before = choose(terms, terms.any(each.piece.guard), before, lane)
        type = first.type if len(run) == first.size else integer(8 * len(run))
        self.problem.claim(Claim(first.access, first.lane, type, before, after, piece.off_path, ub))

    def read(self, piece: Piece) -> Lane:
        stream, groups = piece.stream, self.groups.get(piece.access, 0)
        reads, written, history = self.reads[stream], self.written[stream], self.writes[stream]
        foreign, done = ~(self.stream_bits[stream] | self.readers), self.done
        sure = 0 if piece.guard else groups  # the assumptions that hold whether or not this load happens
        found, fresh = [], None
        for index, offset in enumerate(range(piece.offset, piece.offset + piece.size)):
            last = history[offset][written[offset] - 1] if offset in written else None
            earlier = reads.setdefault(offset, [])
            if read := self._earlier_read(earlier, last, foreign, piece, groups):
                read.groups |= sure
            else:
                excuses = groups | self.groups.get(last.piece.access, 0) if last else 0
                if last and not last.piece.guard and not (last.before ^ done) & foreign & ~self._excuses(excuses):
                    lane = last.value()
                    read = _Read(last, done, sure, lane, offset - last.piece.offset, lane.poison, piece.guard)
                else:
                    fresh = fresh or self._fresh(piece, is_input=not earlier and not last and self.ub is None)
                    poison = self.terms.when(self.terms.unknown(1, *fresh[1], index))
                    read = _Read(last, done, sure, fresh[0], index, poison)
                earlier.append(read)
            if piece.guard and groups:
                earlier.append(replace(read, before=done, groups=groups, guard=piece.guard))
            found.append(read)
        for guard in {each.guard for each in found if each.guard & ~piece.guard}:
            self.problem.claim_never(_HAPPENS, guard, piece.off_path, self.ub or {}, is_needed=False)
        return self._joined(piece, found)

    def _earlier_read(
        self, earlier: list[_Read], last: _Write | None, foreign: int, piece: Piece, groups: int
    ) -> _Read | None:
        """One that has seen the same byte; for choice, one that needs no further condition."""
        doubtful = None
        for read in reversed(earlier):
            passed = (read.before ^ self.done) & foreign
            if read.last is last and not (passed and passed & ~self._excuses(read.groups | groups)):
                if not read.guard & ~piece.guard:
                    return read
                if not doubtful:
                    doubtful = read
                elif doubtful.lane is read.lane and doubtful.guard != read.guard:  # either is enough
                    neither = self.terms.binary("and", self.terms.any(doubtful.guard), self.terms.any(read.guard))
                    doubtful = replace(doubtful, guard=self.terms.when(neither))
        return doubtful if piece.guard else None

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
        name = ("what memory holds", piece.access, piece.stream, piece.offset, self.done, self.ub is None)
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
