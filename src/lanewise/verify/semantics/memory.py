"""The exact model of memory: bytes at addresses, where any two pointers may overlap unless their objects differ."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from lanewise.ir.function import Instruction
from lanewise.ir.types import I8, PointerType
from lanewise.verify.algebra.integers import Form
from lanewise.verify.algebra.lowering import Lowering
from lanewise.verify.semantics.attributes import Behaviour
from lanewise.verify.semantics.lanes import Lane, byte_range, choose, joined_bytes
from lanewise.verify.semantics.machine import Piece
from lanewise.verify.semantics.problem import Claim, Problem, UbConditions
from lanewise.verify.symbolic.terms import Term
from lanewise.verify.verdict import Undecided

Bytes = dict[int, Lane]  # by offset


@dataclass
class _Stores:
    """Consecutive stores to one stream, all under the same conditions."""

    object: Term
    stream: Form
    off_path: int
    bytes: Bytes = field(default_factory=dict)


@dataclass
class Event:
    """A call, and how much had happened to memory before it."""

    call: Instruction
    behaviour: Behaviour
    off_path: int
    number: int
    layers: int
    pieces: int


class Heap:
    """What both sides find in memory, and what is known of its objects."""

    def __init__(self, problem: Problem, after_calls: str, name: object = None) -> None:
        self.problem, self.terms, self.name = problem, problem.terms, name
        self.after_calls = after_calls  # the kind of unknown that a call leaves in memory
        self.lowering = Lowering(problem.terms)
        self._room = problem.terms.budget // 10
        self.allocas: set[Term] = set()
        self.exclusive: set[Term] = set()  # the objects of noalias arguments
        self.private: set[Term] = set()  # objects that no call can reach
        self.spared: dict[Instruction, set[tuple[Form, int]]] = {}  # bytes that a call is assumed to leave alone

    def spend(self, bytes: int) -> None:
        self._room -= bytes
        if self._room < 0:
            raise Undecided("too many bytes may overlap for the budget")

    def address(self, stream: Form, offset: int, bits: int) -> Term:
        return self.terms.displace(self.lowering.term(stream, bits), offset)

    def are_apart(self, a: Term, b: Term) -> bool:
        """Whether no byte may be written through one object and accessed through the other."""
        if a is b or not _is_plain(a) or not _is_plain(b):
            return False
        return a.op == b.op == "concat" or any(each in self.allocas or each in self.exclusive for each in (a, b))

    def byte(self, epoch: int, address: Term, is_pointer: bool) -> Lane:
        """What an address holds at the start, or just after a call."""
        terms, kind, args = self.terms, self.after_calls if epoch else "byte", (address,)
        name = ("what a call leaves in memory" if epoch else "memory", epoch, self.name)
        poison = terms.when(terms.unknown(1, "flag" if kind == "byte" else kind, name, "poison", args))
        return Lane(terms.unknown(8, kind, name, None, args), poison, self._loaded if is_pointer else None)

    @property
    def _loaded(self) -> Term:
        """Stands for the object of a pointer that was already in memory, until the whole pointer is known."""
        return self.terms.unknown(1, "opaque", "a pointer in memory")

    def provenance(self, marks: Term | None, pointer: Term) -> Term:
        if marks is self._loaded:
            is_input = all(each.op == "unknown" and each.data.kind == "byte" for each in pointer.args)
            return self.problem.object_of(pointer, "object" if is_input and pointer.args else "opaque")
        if marks and marks.bits == 2 * pointer.bits:
            return marks
        if pointer.op == "const" and pointer.data == 0 and marks is None:
            return self.terms.const(2 * pointer.bits, 0)
        return self.problem.object_of(pointer, "opaque")


def _is_plain(object: Term) -> bool:
    """Whether it is the object of a global, an alloca, or a pointer that the code was given."""
    return object.op == "concat" or (object.op == "unknown" and object.data.kind == "object")


class ExactMemory:
    """One side's memory, as the layers that its stores and calls put on top of the heap."""

    def __init__(self, heap: Heap) -> None:
        self.heap, self.problem, self.terms = heap, heap.problem, heap.terms
        self.layers: list[_Stores | Event] = []
        self.pieces: list[Piece] = []  # all that were written
        self.accessed: dict[Instruction, list[Piece]] = {}
        self.events: list[Event] = []
        self.untouched: dict[Instruction, list[Instruction]] = {}  # for an access, the calls that spare it
        self._is_open = False

    def initial(self, piece: Piece, offset: int, address: Term) -> Lane:
        """A byte of `piece` before anything has run."""
        return self.heap.byte(0, address, isinstance(piece.type, PointerType))

    def is_constant(self, object: Term) -> bool:
        return False

    def call(self, call: Instruction, behaviour: Behaviour, off_path: int) -> None:
        self.events.append(Event(call, behaviour, off_path, len(self.events) + 1, len(self.layers), len(self.pieces)))
        self._is_open = False
        if behaviour.writes:
            self.layers.append(self.events[-1])

    def write(self, piece: Piece, value: Callable[[], Lane]) -> None:
        self._note(piece)
        top = self.layers[-1] if self._is_open else None
        if not isinstance(top, _Stores) or (top.object, top.stream, top.off_path) != (
            piece.object,
            piece.stream,
            piece.off_path,
        ):
            self.layers.append(top := _Stores(piece.object, piece.stream, piece.off_path))
        self._is_open, lane = True, value()
        for index in range(piece.size):
            top.bytes[piece.offset + index] = byte_range(self.terms, lane, index, 1, self.problem.layout)
        self.pieces.append(piece)

    def read(self, piece: Piece) -> Lane:
        self._note(piece)
        bytes = self.bytes(piece, len(self.layers))
        lane = self.joined(piece, bytes)
        if lane.object is None and any(each.object for each in bytes):
            doubt = self.terms.unknown(1, "opaque", "a pointer that is loaded as an integer", None, (lane.value,))
            return lane.poisoned(self.terms.when(doubt))
        return lane

    def joined(self, piece: Piece, bytes: list[Lane]) -> Lane:
        lane = joined_bytes(self.terms, bytes, self.problem.layout)
        if not isinstance(piece.type, PointerType):
            return Lane(lane.value, lane.poison)
        is_whole = all(each.object is lane.object for each in bytes)
        object = (
            self.heap.provenance(lane.object, lane.value) if is_whole else self.problem.object_of(lane.value, "opaque")
        )
        return Lane(lane.value, lane.poison, object)

    def bytes(self, piece: Piece, layers: int) -> list[Lane]:
        """What the bytes of `piece` hold after the first so many layers."""
        heap, relevant = self.heap, list[_Stores | Event]()
        for layer in () if self.is_constant(piece.object) else self.layers[:layers]:
            if not (
                piece.object in heap.private if isinstance(layer, Event) else heap.are_apart(layer.object, piece.object)
            ):
                relevant.append(layer)
        return [self._byte(piece, piece.offset + index, relevant) for index in range(piece.size)]

    def _byte(self, piece: Piece, offset: int, layers: list[_Stores | Event]) -> Lane:
        terms, heap, is_pointer = self.terms, self.heap, isinstance(piece.type, PointerType)
        bits = piece.object.bits // 2
        address = heap.address(piece.stream, offset, bits)
        options: list[tuple[Term, Lane]] = []
        for layer in reversed(layers):
            runs = terms.negation(terms.any(layer.off_path & ~piece.off_path))
            if isinstance(layer, Event):
                if (piece.stream, offset) not in heap.spared.get(layer.call, ()):
                    options.append((runs, heap.byte(layer.number, address, is_pointer)))
            elif layer.stream is not piece.stream:
                options += self._overlaps(layer, piece, offset, runs)
            elif offset in layer.bytes:
                options.append((runs, layer.bytes[offset]))
            if options and options[-1][0] is terms.true:
                found = options.pop()[1]
                break
        else:
            found = self.initial(piece, offset, address)
        heap.spend(1 + len(options))
        for condition, lane in reversed(options):
            found = choose(terms, condition, lane, found)
        return found

    def _overlaps(self, layer: _Stores, piece: Piece, offset: int, runs: Term) -> list[tuple[Term, Lane]]:
        terms, bits, found = self.terms, piece.object.bits // 2, []
        if layer.object.bits != piece.object.bits:
            meets = terms.unknown(1, "opaque", "whether address spaces overlap", (layer.stream, piece.stream))
            return [(meets, Lane(terms.unknown(8, "opaque", "another address space", (id(layer), offset))))]
        distance = terms.binary(
            "sub", self.heap.address(layer.stream, 0, bits), self.heap.address(piece.stream, 0, bits)
        )
        for stored in sorted(layer.bytes):
            meets = terms.by("eq", distance, offset - stored)
            self.problem.overlaps |= terms.when(meets)
            found.append((terms.binary("and", runs, meets), layer.bytes[stored]))
        return found

    def _note(self, piece: Piece) -> None:
        self.accessed.setdefault(piece.access, []).append(piece)
        for call in self.untouched.get(piece.access, ()):
            self.heap.spared.setdefault(call, set()).update(
                (piece.stream, piece.offset + at) for at in range(piece.size)
            )


def claim_same_memory(
    old: ExactMemory, new: ExactMemory, at: tuple[Event, Event] | None, off_path: int, ub: UbConditions
) -> None:
    """Each byte that either side has written is refined, at a pair of calls or else at the end."""
    problem, heap = old.problem, old.heap
    layers = [each.layers for each in at] if at else [len(old.layers), len(new.layers)]
    written = old.pieces[: at[0].pieces] + new.pieces[: at[1].pieces] if at else old.pieces + new.pieces
    spared = heap.spared.get(at[0].call, ()) if at else ()
    # The caller sees what a noalias argument points to, should a call unwind.
    unseen = heap.allocas if not at else heap.private & heap.allocas if at[0].behaviour.stops else heap.private
    seen: set[tuple[Form, int, int]] = set()
    for piece in written:
        places = {(piece.stream, piece.offset + index, piece.off_path) for index in range(piece.size)}
        if piece.object in unseen or places <= seen:
            continue
        seen |= places
        piece = piece._replace(off_path=piece.off_path | off_path)
        before, after = old.bytes(piece, layers[0]), new.bytes(piece, layers[1])
        watched = [index for index in range(piece.size) if (piece.stream, piece.offset + index) not in spared]
        if len(watched) == piece.size and all(each.poison == before[0].poison for each in before):
            lanes = old.joined(piece, before), new.joined(piece, after)
            problem.claim(Claim(piece.access, piece.lane, piece.type, *lanes, piece.off_path, ub))
        else:
            for index in watched:
                problem.claim(
                    Claim(piece.access, piece.lane, I8, before[index], after[index], piece.off_path, ub, index)
                )


def claim_no_new_bytes(old: ExactMemory, new: ExactMemory, off_path: int, ub: UbConditions) -> None:
    """Another thread may own a byte that the old code leaves alone, so not even its own value may be stored there."""
    for piece in new.pieces:
        if piece.object not in old.heap.allocas:
            subject = "a store to a byte that the old code does not write"
            old.problem.claim_never(subject, _is_new(piece, old), piece.off_path | off_path, ub)


def _is_new(piece: Piece, old: ExactMemory) -> int:
    terms, heap, bits, found = old.terms, old.heap, piece.object.bits // 2, 0
    for offset in range(piece.offset, piece.offset + piece.size):
        within: list[Term] = []
        for each in sorted(old.pieces, key=lambda each: each.stream is not piece.stream):
            runs = terms.negation(terms.any(each.off_path & ~piece.off_path))
            if each.stream is piece.stream:
                within += [runs] if each.offset <= offset < each.offset + each.size else []
            elif terms.true in within:
                break
            elif each.object.bits == piece.object.bits:
                ends = heap.address(piece.stream, offset, bits), heap.address(each.stream, each.offset, bits)
                within.append(terms.binary("and", runs, terms.by("ult", terms.binary("sub", *ends), each.size)))
        found |= terms.when(terms.negation(terms.some(within)))
    return found
