"""The objects that one side knows by name: its allocas, and the globals of its module."""

from __future__ import annotations

from lanewise.ir.function import Instruction
from lanewise.ir.types import I8, PointerType
from lanewise.ir.values import Constant, ConstInt, const_int
from lanewise.verify.algebra.integers import Form
from lanewise.verify.semantics.constants import Constants
from lanewise.verify.semantics.lanes import Lane, byte_range, choose, members
from lanewise.verify.semantics.machine import Piece
from lanewise.verify.semantics.memory import ExactMemory, Heap
from lanewise.verify.semantics.problem import BOTH
from lanewise.verify.symbolic.definitions import bounds_of
from lanewise.verify.symbolic.terms import ALWAYS, Term
from lanewise.verify.verdict import Undecided

_MAX_TABLE = 1024  # the bytes of a constant that is read at a variable index
Bytes = dict[tuple[Form, int], list[Piece]]  # by stream and offset


class NamedMemory(ExactMemory):
    """An alloca starts as undef, and a constant holds its initializer."""

    def __init__(self, heap: Heap, constants: Constants) -> None:
        super().__init__(heap)
        self.constants, self.module, self.layout = constants, constants.module, constants.layout
        self._tables: dict[Term, dict[int, Lane] | None] = {}
        self._undefined: dict[Term, Term] = {}
        self.original: Bytes | None = None  # for the new code, what the old code accesses

    def by_byte(self) -> Bytes:
        """The accesses of each byte."""
        found: Bytes = {}
        for pieces in self.accessed.values():
            for piece in pieces:
                for offset in range(piece.offset, piece.offset + piece.size):
                    found.setdefault((piece.stream, offset), []).append(piece)
        return found

    def read(self, piece: Piece) -> Lane:
        """`noalias` speaks only of the bytes that the old code accesses. Any other may have changed unseen."""
        lane, terms = super().read(piece), self.terms
        if self.original is None or not self._rests_on_noalias(piece.object):
            return lane
        unsure = terms.unknown(1, "opaque", "what noalias says of bytes that the old code does not access")
        for offset in range(piece.offset, piece.offset + piece.size):
            earlier = self.original.get((piece.stream, offset), ())
            lane = lane.poisoned(
                terms.when(terms.every([unsure, *(terms.any(it.off_path & ~piece.off_path) for it in earlier)]))
            )
        return lane

    def _rests_on_noalias(self, object: Term) -> bool:
        heap = self.heap
        if not heap.exclusive or object in heap.allocas or self.is_constant(object):
            return False
        written = {piece.object for piece in self.pieces} - heap.allocas - {object}
        if object in heap.exclusive:
            return bool(written) or any(each.behaviour.writes for each in self.events)
        return not written.isdisjoint(heap.exclusive)

    def allocate(self, alloca: Instruction, name: object) -> Lane:
        """Allocas of one `name` have one address on both sides: the old code may pick the place that the new picks."""
        problem, terms, bits = self.problem, self.terms, self.layout.bits(alloca.type)
        count = alloca.operands[0] if alloca.operands else const_int(I8, 1)
        if not isinstance(count, ConstInt) or not self.layout.is_sized(alloca.element_type):
            raise Undecided("an alloca of variable size is not modelled")
        size = self.layout.stride(alloca.element_type) * count.value
        if size >> bits - 2:
            raise Undecided("an alloca is too large")
        base = terms.unknown(bits, "address", (name, size, alloca.align), alloca.type)
        start = terms.displace(base, alloca.align)  # a counterexample has no more alignment than is promised
        problem.unrealistic |= terms.when(terms.make("misaligned", 1, (base,), 2 * alloca.align))
        object = terms.concat((start, terms.displace(start, size)))
        problem.never |= terms.when(terms.make("inaccessible", 1, (object, start), (size, alloca.align)))
        problem.objects[object] = None
        self.heap.allocas.add(object)
        return Lane(start, 0, object)

    def is_constant(self, object: Term) -> bool:
        name = self.constants.globals.get(object)
        variable = name and self.module.variable(name.text)
        return bool(variable and variable.constant)

    def forbidden(self, object: Term, writes: bool) -> int:
        """When it is undefined behaviour to access the object at all."""
        if not writes or object in self.heap.allocas:
            return 0
        if object.op == "ite":
            arms = (self.terms.any(self.forbidden(each, writes)) for each in object.args[1:])
            return self.terms.when(self.terms.ite(object.args[0], *arms))
        if object in self.constants.globals:
            return ALWAYS * self.is_constant(object)
        return self.problem.mishap("the memory is read-only", None, object)

    def initial(self, piece: Piece, offset: int, address: Term) -> Lane:
        terms, object = self.terms, piece.object
        if object.op == "ite":
            arms = (self.initial(piece._replace(object=each), offset, address) for each in object.args[1:])
            return choose(terms, object.args[0], next(arms), next(arms))
        if object in self.heap.allocas:
            if address not in self._undefined:
                self._undefined[address] = self.problem.choice(BOTH, "undef", 8)
            nothing = terms.const(object.bits, 0) if isinstance(piece.type, PointerType) else None
            return Lane(self._undefined[address], 0, nothing)
        if (table := self._table(object)) is None:
            return super().initial(piece, offset, address)
        start = bounds_of(terms, object)[0]
        found = Lane(terms.unknown(8, "opaque", "a byte of a constant that is not modelled", None, (address,)))
        found = found.poisoned(terms.when(terms.unknown(1, "opaque", found.value.data.name, "poison", (address,))))
        stream, first = self.problem.place(Lane(start))
        if stream is piece.stream:
            return table.get(offset - first, found)
        if len(table) <= _MAX_TABLE:
            index = terms.binary("sub", address, start)
            for at, lane in table.items():
                found = choose(terms, terms.by("eq", index, at), lane, found)
        return found

    def _table(self, object: Term) -> dict[int, Lane] | None:
        if object not in self._tables:
            name = self.constants.globals.get(object)
            contents = self.module.initializer(name.text) if name else None
            self._tables[object] = None if contents is None else self._bytes(contents)
        return self._tables[object]

    def _bytes(self, contents: Constant) -> dict[int, Lane]:
        """Those of its bytes that lanes of whole bytes fill."""
        try:
            lanes, parts = iter(self.constants.lanes(contents)), members(self.layout, contents.type)
        except Undecided:
            return {}
        found = {}
        for type, start in parts:
            size, odd = divmod(self.layout.bits(type.scalar), 8)
            for at, lane in zip(range(type.count), lanes):
                for index in range(0 if odd else size):
                    found[start + at * size + index] = byte_range(self.terms, lane, index, 1, self.layout)
        return found
