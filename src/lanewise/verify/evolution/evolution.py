"""An integer or an address that is not poison, as a polynomial in invariants and the counts of loops."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from lanewise.ir import types
from lanewise.ir.function import Block, Instruction
from lanewise.ir.layout import DataLayout
from lanewise.ir.types import PTR, IntType, StructType
from lanewise.ir.values import ConstInt, ConstOffset, Value, lanes_of
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import Atom, Atoms, Polynomial, number
from lanewise.verify.facts.intervals import Interval
from lanewise.verify.semantics.intrinsics import is_hiding
from lanewise.verify.symbolic.definitions import limits

OPENED = frozenset({"getelementptr", "ptrtoint", "add", "sub", "mul", "shl", "or", "xor", "sext", "zext", "trunc"})
_NO_WRAP = {"sext": "nsw", "zext": "nuw"}
_MAX_DEPTH, _MAX_TERMS = 120, 60
Place = tuple[Value, str, int]  # a value, how it is extended to 64 bits ("" if only its own bits count), and a lane


class Evolution:
    """`name` gives the atom of a value that is not taken apart. `loops` gives, for a header, its loop and the old one
    whose count it shares. A value that `is_whole` under an extension is not taken apart."""

    def __init__(
        self,
        atoms: Atoms,
        layout: DataLayout,
        loops: Mapping[Block, tuple[Nest, Nest]],
        name: Callable[[Value, int], Atom],
        is_whole: Callable[[Value, str], bool] = lambda *_: False,
    ) -> None:
        self.atoms, self.layout, self.loops, self.name, self.is_whole = atoms, layout, loops, name, is_whole
        self.settled: dict[Value, bool] = {}
        self.given: dict[Value, Polynomial] = {}
        self.same: Mapping[Instruction, Instruction] = {}
        self.unwrapped: set[tuple[Value, str]] = (
            set()
        )  # these extensions keep the number that the value's terms add up to
        self._known: dict[Place, Polynomial] = {}
        self._depth, self._joins = 0, False

    def settle(self, comparison: Value, outcome: bool) -> None:
        self.settled[comparison] = outcome
        self._known.clear()

    def fix(self, value: Value, constant: int) -> None:
        self.given[value] = number(constant)
        self._known.clear()

    def unwrap(self, value: Value, extension: str) -> None:
        self.unwrapped.add((value, extension))
        self._known.clear()

    def of(self, value: Value, extension: str = "sext", lane: int = 0) -> Polynomial:
        if isinstance(value, ConstInt):
            return number(value.value if extension == "zext" else value.signed)
        if value in self.given:
            return self.given[value]
        if isinstance(value, Instruction) and value in self.same:
            return self.of(self.same[value], extension)
        place = value, extension * (0 < value.type.scalar.bits < 64), lane * (value.type.count > 1)
        if place[:2] in self.unwrapped and (narrow := self.narrow_number(*place[:2])):
            return narrow[0] * narrow[2]
        if (found := self._known.get(place)) is None:
            if tracks(value) and not self.is_whole(*place[:2]) and self._depth < _MAX_DEPTH:
                self._depth += 1
                found = self._opened(*place)
                self._depth -= 1
            if found is None or len(found.terms) > _MAX_TERMS:
                found = self.atom(*place)
            self._known[place] = found
        return found

    def narrow_number(self, it: Value, extension: str) -> tuple[Polynomial, Interval, int] | None:
        """A polynomial, a range and a scale: wherever the first is in that range, the value is its multiple."""
        match it:
            case _ if extension in _NO_WRAP and isinstance(it.type, IntType) and it.type.bits < 64:
                return self.of(it, ""), limits(it.type.bits, extension == "sext"), 1
            case Instruction(op="and", operands=[value, ConstInt(value=mask)]) if it.type.bits == 64 and mask:
                zeros = (mask & -mask).bit_length() - 1
                if mask + (1 << zeros) == 1 << 32 and self.of(value).vanishes(zeros):
                    return self.of(value), limits(32, False), 1
            case Instruction(op="ashr", operands=[value, ConstInt(value=amount)]) if (
                it.type.bits == 64 and amount <= 32
            ):
                if self.of(value).vanishes(32):
                    terms = ((monomial, factor >> 32) for monomial, factor in self.of(value).terms.items())
                    return Polynomial(terms), limits(32, True), 1 << 32 - amount
        return None

    def atom(self, value: Value, extension: str, lane: int) -> Polynomial:
        name, loop, interval = self.name(value, lane)
        bits, signed = value.type.scalar.bits or 64, extension != "zext"
        if interval and (signed or interval[0] >= 0):
            self.atoms.narrower[name, signed or bits == 64] = interval
        return self.atoms.of(Atom((name, signed or bits == 64), loop, limits(bits, signed) if bits < 64 else None))

    def step(self, phi: Instruction, extension: str = "") -> Polynomial | None:
        """What each iteration adds to a header's phi, if that is always the same. Poison in it then stays."""
        loop, counted = self.loops[phi.parent]
        own = self.atoms.of(Atom((phi, "as an iteration starts"), counted))
        outer = self._known, self._joins
        self._known = {(each, way, 0): self.atom(each, way, 0) for each in loop.starts for way in ("", *_NO_WRAP)}
        self._known[phi, extension * (0 < phi.type.bits < 64), 0], self._joins = own, True
        step = self.of(loop.nexts[phi], extension) - own
        self._known, self._joins = outer
        return step if self.atoms.is_fixed_in(step, counted) else None

    def _opened(self, it: Value, extension: str, lane: int) -> Polynomial | None:
        if isinstance(it, ConstOffset):
            return self.of(it.base) + it.offset
        if not isinstance(it, Instruction):
            return self.of(lanes[lane], extension) if (lanes := lanes_of(it)) else None
        if it.op in OPENED:
            return self._arithmetic(it, extension, lane) if it.operands[0].type.scalar.bits <= 64 else None
        match it.op, it.operands:
            case "phi", _ if it.parent in self.loops:
                loop, counted = self.loops[it.parent]
                if it.type.count == 1 and (step := self.step(it, extension)):
                    return self.of(loop.starts[it], extension) + step * self.atoms.of(Atom(counted, counted))
            case "phi", _ if self._is_join(it):
                first, *others = (value for value, _ in self._incoming(it))
                if self._joins or len(it.operands) > 1 > len(others):
                    found = self.of(first, extension)
                    return found if all(self.of(each, extension) == found for each in others) else None
            case "call", [pointer, _] if is_hiding(it):
                return self.of(pointer)
            case "select", [test, then, otherwise] if test in self.settled:
                return self.of(then if self.settled[test] else otherwise, extension, lane)
            case "udiv", [dividend, ConstInt() as divisor] if it.type.bits == 64 and divisor.value:
                if not any(self.atoms[each].loop for each in self.of(dividend).atoms):
                    return self.atoms.quotient(self.of(dividend), divisor.value)
            case "shufflevector", [first, second] if it.indices[lane] >= 0:
                side, at = divmod(it.indices[lane], first.type.count)
                return self.of(second if side else first, extension, at)
            case "insertelement", [into, value, ConstInt() as at]:
                return self.of(value if at.value == lane else into, extension, lane)
        return None

    def _is_join(self, phi: Instruction) -> bool:
        """Whether it joins ways within one iteration of one loop."""
        loops = [loop for loop, _ in self.loops.values()]
        return any(phi.parent in loop.blocks for loop in loops) and all(
            (source in loop.blocks) == (phi.parent in loop.blocks)
            for loop in loops
            for _, source in self._incoming(phi)
        )

    def _incoming(self, phi: Instruction) -> list[tuple[Value, Block]]:
        return next(iter(self.loops.values()))[0].incoming(phi)

    def _arithmetic(self, it: Instruction, extension: str, lane: int) -> Polynomial | None:
        op, first, last = it.op, it.operands[0], it.operands[-1]
        if op == "getelementptr":
            return self._address(it, lane)
        if op == "zext":
            return self.of(first, "sext" if "nneg" in it.flags else "zext", lane)
        if op == "sext":
            return self.of(first, "sext", lane) if extension != "zext" else None
        if op == "xor":
            is_not = extension != "zext" and self.of(last, "sext", lane) == number(-1)
            return number(-1) - self.of(first, extension, lane) if is_not else None
        if "disjoint" not in it.flags and (op == "or" or (extension and _NO_WRAP[extension] not in it.flags)):
            return None
        left = self.of(first, extension, lane)
        if op in ("trunc", "ptrtoint"):
            return left if tracks(first) else None
        right = self.of(last, extension, lane)
        if op == "shl":
            return left * (1 << right.offset) if right.is_constant and 0 <= right.offset < it.type.scalar.bits else None
        return left - right if op == "sub" else left * right if op == "mul" else left + right

    def _address(self, gep: Instruction, lane: int) -> Polynomial | None:
        if not self.layout.is_sized(gep.element_type) or not all(map(tracks, gep.operands)):
            return None
        total = self.of(gep.operands[0], "", lane)
        stepped: types.Type = types.array(gep.element_type, 0)
        for index in (self.of(each, "sext", lane) for each in gep.operands[1:]):
            if isinstance(stepped, types.VectorType):
                return None
            if isinstance(stepped, StructType):
                total, stepped = total + self.layout.field_offset(stepped, index.offset), stepped.fields[index.offset]
            else:
                stepped = types.member(stepped, 0)
                total += index * self.layout.stride(stepped)
        return total


def tracks(value: Value) -> bool:
    scalar = value.type.scalar
    return scalar is PTR or (isinstance(scalar, IntType) and 1 < scalar.bits <= 64)
