"""Runs one side's instructions in order: accesses, calls, and the undefined behaviour that they may have."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from lanewise.ir.function import Instruction
from lanewise.ir.types import I8, VOID, Type, integer
from lanewise.ir.values import Value
from lanewise.verify.algebra.integers import Form
from lanewise.verify.semantics.attributes import Behaviour, result_attributes
from lanewise.verify.semantics.instructions import Instructions
from lanewise.verify.semantics.lanes import Lane, Lanes, choose, members, regroup
from lanewise.verify.semantics.problem import UbConditions
from lanewise.verify.symbolic.terms import ALWAYS, Term

MAX_CASES = 64
MASKED = frozenset({"masked.load", "masked.store", "masked.gather", "masked.scatter"})


class Piece(NamedTuple):
    """The whole bytes that one lane of an access takes up."""

    access: Instruction
    object: Term
    stream: Form
    offset: int
    size: int
    type: Type
    off_path: int  # the conditions under which it is not accessed
    lane: int | None = None  # of a vector
    guard: int = 0  # the part of `off_path` that comes from branches and masks


class Memory(Protocol):
    def read(self, piece: Piece) -> Lane: ...

    def write(self, piece: Piece, value: Callable[[], Lane]) -> None: ...

    def call(self, call: Instruction, behaviour: Behaviour, off_path: int) -> None: ...


class Machine:
    def __init__(self, instructions: Instructions, memory: Memory, lanes: Callable[[Value], Lanes]) -> None:
        self.instructions, self.memory, self.lanes = instructions, memory, lanes
        self.problem, self.terms, self.layout = instructions.problem, instructions.terms, instructions.layout
        self.off_path = 0  # the conditions under which the current instruction is not reached
        self.stopped = 0  # those of them that say that a call has not come back
        self.ub: UbConditions = {}
        self.log: list[tuple[Instruction | str, int, int]] = []  # each UB condition with its cause and its `off_path`
        self.forbidden: Callable[[Term, bool], int] = self.read_only
        self.lasting: Container[Term] = ()  # objects that no call frees
        self.enumerated: Container[Instruction] = ()  # accesses to run once for each address that they may have
        self.accessed: dict[Instruction, list[Piece]] = {}
        self._values: dict[Instruction, Lanes] = {}  # of stores, computed only if memory asks
        self._freeing: list[object] = []
        self._freed: dict[Term, tuple[int, int]] = {}

    def undefined(self, cause: Instruction | str, conditions: int, off_path: int = 0) -> None:
        if conditions:
            off_path |= self.off_path
            self.ub[off_path] = self.ub.get(off_path, 0) | conditions
            self.log.append((cause, conditions, off_path))

    def read_only(self, object: Term, writes: bool) -> int:
        return self.problem.mishap("the memory is read-only", None, object) if writes else 0

    def stop(self, call: object) -> int:
        """The condition that a call does not come back."""
        return self.terms.when(self.terms.unknown(1, "flag", (call, 0), "stops"))

    def freed_by(self, call: object, object: Term) -> int:
        return self.problem.mishap("a call frees the memory", call, object)

    def call(self, it: Instruction, behaviour: Behaviour, name: object) -> None:
        """`name` is the same for the call and for its twin on the other side."""
        self.memory.call(it, behaviour, self.off_path)
        if behaviour.stops:
            self.off_path, self.stopped = self.off_path | self.stop(name), self.stopped | self.stop(name)
        if behaviour.frees:
            self._freeing.append(name)

    def access(self, it: Instruction) -> Lanes:
        """Run a load or a store, plain or masked."""
        if it.op in MASKED:
            return self._masked(it)
        (pointer,) = self.lanes(it.pointer)
        cases = self._cases(pointer) if it in self.enumerated else [(0, pointer)]
        if it.op == "store":
            for off_path, each in cases:
                self._store(it, each, it.access_type, it.align, partial(self.stored, it), off_path)
            return ()
        lanes, *others = [self._load(it, each, it.type, it.align, off_path) for off_path, each in cases]
        for (off_path, _), loaded in zip(cases[1:], others):
            lanes = [choose(self.terms, self.terms.any(off_path), *pair) for pair in zip(lanes, loaded)]
        if it.metadata:
            lanes, broken = self.instructions.attributed(
                lanes, it.type, result_attributes(it, self.instructions.module)
            )
            self.undefined(it, broken)
        return lanes

    def _cases(self, pointer: Lane) -> list[tuple[int, Lane]]:
        """`base + index * stride`, for each value of an index that has few; and when the index has another."""
        terms, address, normaliser = self.terms, pointer.value, self.problem.normaliser
        normaliser.facts = 0
        for base, step in (address.args, address.args[::-1]) if address.op == "add" and not address.loose else ():
            index, stride = (
                (step.args[0], step.args[1].data) if step.op == "mul" and step.args[1].op == "const" else (step, 1)
            )
            form = normaliser.form(index, False)
            if form.low < form.high < MAX_CASES:
                return [
                    (
                        terms.when(terms.negation(terms.by("eq", index, at))),
                        Lane(terms.displace(base, at * stride), pointer.poison, pointer.object),
                    )
                    for at in range(form.low, form.high + 1)
                ]
        return [(0, pointer)]

    def stored(self, store: Instruction) -> Lanes:
        if store not in self._values:
            self._values[store] = self.instructions.used(self.lanes(store.operands[0]))
        return self._values[store]

    def _masked(self, it: Instruction) -> Lanes:
        terms, type, is_store = self.terms, it.access_type.scalar, it.type is VOID
        pointers, mask, made = self.lanes(it.pointer), self.lanes(it.operands[1 + is_store]), []
        data = self.stored(it) if is_store else self.lanes(it.operands[2])
        for at, (enabled, lane) in enumerate(zip(mask, data)):
            enabled, unclear = self.instructions.definite(enabled)
            if unclear:
                doubt = terms.unknown(1, "opaque", "a mask with a poison lane")
                self.undefined(it, terms.when(terms.binary("and", terms.any(unclear), doubt)))
            if it.op in ("masked.gather", "masked.scatter"):
                pointer, align = pointers[at], it.align
            else:
                offset = at * self.layout.store_size(type)
                pointer = Lane(terms.displace(pointers[0].value, offset), pointers[0].poison, pointers[0].object)
                align = min(it.align, offset & -offset or it.align)
            off_path = terms.when(terms.negation(enabled.value))
            if off_path & ALWAYS:
                made.append(lane)
            elif is_store:
                self._store(it, pointer, type, align, partial(list, [lane]), off_path)
            else:
                made.append(choose(terms, enabled.value, self._load(it, pointer, type, align, off_path)[0], lane))
        return () if is_store else made

    def _pieces(
        self, it: Instruction, pointer: Lane, type: Type, align: int, off_path: int
    ) -> list[tuple[Piece, Type]]:
        """Each piece, and the scalar or the vector of odd lanes that it holds."""
        layout, terms = self.layout, self.terms
        parts, size = members(layout, type), layout.store_size(type)
        if not size:
            self.problem.doubts.append("an access of no bytes")
            return []
        pointer, ub = self.instructions.definite(pointer)
        object = pointer.object
        assert object
        ub |= terms.when(terms.make("inaccessible", 1, (object, pointer.value), (size, align)))
        self.undefined(it, ub | self.forbidden(object, it.type is VOID) | self._is_freed(object), off_path)
        (stream, start), off_path, pieces = self.problem.place(pointer), off_path | self.off_path, []
        guard = off_path & ~self.stopped
        for part, offset in parts:
            bits, scalar = layout.bits(part.scalar), part.scalar
            if bits % 8:
                size = layout.store_size(part)
                pieces.append(
                    (Piece(it, object, stream, start + offset, size, integer(8 * size), off_path, None, guard), part)
                )
            else:
                size = bits // 8
                for at in range(part.count):
                    lane = None if part is scalar else at
                    pieces.append(
                        (
                            Piece(it, object, stream, start + offset + at * size, size, scalar, off_path, lane, guard),
                            scalar,
                        )
                    )
        self.accessed.setdefault(it, []).extend(piece for piece, _ in pieces)
        return pieces

    def _is_freed(self, object: Term) -> int:
        if not self._freeing or object in self.lasting:
            return 0
        known, conditions = self._freed.get(object, (0, 0))
        for call in self._freeing[known:]:
            conditions |= self.freed_by(call, object)
        self._freed[object] = len(self._freeing), conditions
        return conditions

    def _load(self, it: Instruction, pointer: Lane, type: Type, align: int, off_path: int) -> Lanes:
        made: list[Lane] = []
        for piece, held in self._pieces(it, pointer, type, align, off_path):
            lane = self.memory.read(piece)
            made += [lane] if held is piece.type else self._unpadded(lane, held)
        return made

    def _store(
        self, it: Instruction, pointer: Lane, type: Type, align: int, value: Callable[[], Lanes], off_path: int
    ) -> None:
        at, pieces = 0, self._pieces(it, pointer, type, align, off_path)
        for piece, held in pieces:
            self.memory.write(piece, partial(self._padded, value, at, held, piece.type))
            at += held.count
        if pieces and not self.layout.bits(type):  # the padding of an aggregate becomes undef
            first = pieces[0][0]
            filled = {offset for each, _ in pieces for offset in range(each.offset, each.offset + each.size)}
            for offset in range(first.offset, first.offset + self.layout.store_size(type)):
                if offset not in filled:
                    self.memory.write(first._replace(offset=offset, size=1, type=I8, lane=None), self._undefined_byte)

    def _undefined_byte(self) -> Lane:
        return Lane(self.problem.choice(self.instructions.owner, "undef", 8))

    def _padded(self, value: Callable[[], Lanes], at: int, held: Type, whole: Type) -> Lane:
        if held is whole:
            return value()[at]
        terms, lanes = self.terms, value()[at : at + held.count]
        (joined,) = regroup(terms, lanes, held.bits, self.layout.big_endian)
        parts = [joined.value]
        if held.bits < whole.bits:
            parts.append(terms.unknown(whole.bits - held.bits, "opaque", "the padding of an odd width"))
        is_uniform = all(each.poison == joined.poison for each in lanes)
        return Lane(terms.concat(parts), joined.poison if is_uniform else self._blurred(joined.poison, lanes, -1))

    def _unpadded(self, lane: Lane, held: Type) -> Sequence[Lane]:
        terms = self.terms
        value, poison = terms.extract(lane.value, 0, held.bits), lane.poison
        if held.bits < lane.value.bits:  # defined only if the same type was stored there
            padding = terms.extract(lane.value, held.bits, lane.value.bits - held.bits)
            if padding.op != "unknown":
                poison |= terms.when(terms.unknown(1, "opaque", "a load of an odd width", None, (padding,)))
        lanes = regroup(terms, [Lane(value, poison)], held.scalar.bits, self.layout.big_endian)
        if len(lanes) == 1:
            return lanes
        return [Lane(each.value, self._blurred(poison, (), at)) for at, each in enumerate(lanes)]

    def _blurred(self, poison: int, lanes: Lanes, part: int) -> int:
        """Memory tracks poison by bytes, so which of a byte's lanes are poison is left open."""
        terms = self.terms
        which = terms.unknown(
            1, "opaque", "poison in part of a byte", part, tuple([terms.any(each.poison) for each in lanes])
        )
        return terms.when(terms.binary("and", terms.any(poison), which))
