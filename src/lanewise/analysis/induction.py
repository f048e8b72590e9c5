"""Integers and addresses as polynomials in the iteration counts of loops, and how often loops run."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.loops import Loop, LoopForest
from lanewise.analysis.polynomials import Polynomial, number, unknown
from lanewise.ir import types
from lanewise.ir.function import Instruction
from lanewise.ir.layout import DataLayout
from lanewise.ir.operations import inverse_predicate, swapped_predicate
from lanewise.ir.types import I1, I64, PTR, IntType, StructType
from lanewise.ir.values import ConstInt, ConstOffset, Value

_MAX_DEPTH, _MAX_TERMS = 40, 24


class Quotient(NamedTuple):
    """An unsigned division, rounded down."""

    dividend: Polynomial
    divisor: int


# What an unknown stands for. A value is sign-extended to 64 bits; a loop is the count of its finished iterations.
Atom = Value | Loop | Quotient


class Within(NamedTuple):
    """The condition 0 <= value < limit."""

    value: Polynomial
    limit: int = 1 << 62


class Trips(NamedTuple):
    """Under the conditions, the back edge is taken at most ceil(distance / step) times."""

    distance: Polynomial
    step: int
    conditions: tuple[Within, ...]
    exact: bool  # the latch tests nothing else, so only another exit can cut the loop short


class Induction:
    """Takes apart values, and the header phis of `loops`. Results hold wherever the value is not poison.

    Pointers must have 64 bits. The comparisons in `settled` are taken to have those outcomes.
    """

    def __init__(self, forest: LoopForest, loops: list[Loop], layout: DataLayout) -> None:
        self.forest, self.layout = forest, layout
        self.loops = {loop.header: loop for loop in loops if loop.is_simple}
        self.atoms: list[Atom] = []
        self.settled: dict[Value, bool] = {}
        self._numbers: dict[Atom, int] = {}
        self._known: dict[Value, Polynomial] = {}

    def index(self, atom: Atom) -> int:
        if atom not in self._numbers:
            self._numbers[atom] = len(self.atoms)
            self.atoms.append(atom)
        return self._numbers[atom]

    def atoms_of(self, polynomial: Polynomial) -> list[Atom]:
        return [self.atoms[each] for each in polynomial.unknowns]

    def settle(self, comparison: Instruction, outcome: bool) -> None:
        self.settled[comparison] = outcome
        self._known.clear()

    def of(self, value: Value, depth: int = 0) -> Polynomial:
        """A pointer, or an integer of at most 64 bits."""
        if isinstance(value, ConstInt):
            return number(value.signed)
        if isinstance(value, ConstOffset):
            return self.of(value.base) + value.offset
        if value not in self._known:
            found = self._expand(value, depth + 1) if isinstance(value, Instruction) and depth < _MAX_DEPTH else None
            too_long = found is not None and len(found.terms) > _MAX_TERMS
            self._known[value] = unknown(self.index(value)) if found is None or too_long else found
        return self._known[value]

    def is_fixed_in(self, polynomial: Polynomial, loop: Loop) -> bool:
        """Whether it has one value all through `loop`, which is known on entry."""
        for atom in self.atoms_of(polynomial):
            if isinstance(atom, Quotient):
                if not self.is_fixed_in(atom.dividend, loop):
                    return False
            elif atom.header in loop.blocks if isinstance(atom, Loop) else loop.defines(atom):
                return False
        return True

    def step(self, phi: Instruction, loop: Loop) -> Polynomial | None:
        """What each iteration adds to a header phi, modulo the phi's width."""
        found = self._recurrence(phi, loop, 0)
        return found[0] if found else None

    def trips(self, loop: Loop) -> Trips | None:
        if loop.header not in self.loops:
            return None
        for block, outside in reversed(loop.exits):
            branch = block.terminator
            owned = self.forest.innermost[block] is loop and self.forest.dominators.dominates(block, loop.latch)
            if branch.op == "br" and owned:
                stays_if = branch.targets[1] is outside
                for test in _needed_to_stay(branch.operands[0], stays_if):
                    is_alone = test is branch.operands[0]
                    if found := self._counted(test, stays_if, loop, is_alone and len(loop.exits) == 1):
                        return found._replace(exact=block is loop.latch and is_alone)
        return None

    def count(self, loop: Loop) -> int | None:
        """The most iterations that a loop runs, where that is a constant."""
        trips = self.trips(loop)
        if not trips or trips.distance.constant is None or trips.distance.constant < 0:
            return None
        return self.ceiling(trips.distance, trips.step).offset + 1

    def ceiling(self, distance: Polynomial, step: int) -> Polynomial:
        """ceil(distance / step), of a distance that is not negative."""
        if step == 1:
            return distance
        if distance.constant is not None:
            return number(-(-distance.constant // step))
        return unknown(self.index(Quotient(distance + (step - 1), step)))

    def _counted(self, test: Instruction, stays_if: bool, loop: Loop, is_only_exit: bool) -> Trips | None:
        if not is_tracked(test.operands[0]):
            return None
        predicate = test.predicate if stays_if else inverse_predicate("icmp", test.predicate)
        counter, (moving, end) = self.index(loop), map(self.of, test.operands)
        if counter in end.unknowns:
            moving, end, predicate = end, moving, swapped_predicate(predicate)
        step, start = moving.coefficient(counter).constant, moving.without(counter)
        if not step or not self.is_fixed_in(start, loop) or not self.is_fixed_in(end, loop):
            return None
        distance = end - start if step > 0 else start - end
        if predicate == "ne":
            if all(factor % step == 0 for _, factor in distance.terms) and abs(step).bit_count() == 1:
                # From past its end, a loop with no other exit would run 2**58 times or more.
                return Trips(distance, abs(step), () if is_only_exit else self._not_past_end(distance, loop), False)
            return None
        if predicate[1] != ("l" if step > 0 else "g") or abs(step) >> 32:
            return None
        no_wrap = (Within(end + (1 << 61)),) if predicate[0] == "s" else (Within(start), Within(end))
        if predicate[0] == "u" and step < 0:  # the last step must not pass zero
            no_wrap = (Within(start), Within(end + (step + (predicate == "ugt"))))
        return Trips(distance + (predicate[2] == "e"), abs(step), no_wrap, False)

    def _not_past_end(self, distance: Polynomial, loop: Loop) -> tuple[Within, ...]:
        """Conditions under which `distance` is not negative whenever `loop` starts.

        The test that leads to the loop serves best, since the distance may well be negative where that fails.
        """
        block = loop.entries[0]
        to = loop.header
        while block.terminator.op == "br" and len(block.successors) == 1 and len(block.branches) == 1:
            block, to = block.predecessors[0], block
        branch = block.terminator
        if branch.op == "br" and len(set(branch.targets)) == 2:
            enters_if = branch.targets[0] is to
            for test in _needed_to_stay(branch.operands[0], enters_if):
                predicate = test.predicate if enters_if else inverse_predicate("icmp", test.predicate)
                if predicate[0] == "s" and is_tracked(test.operands[0]):
                    low, high = map(self.of, test.operands[:: 1 if predicate[1] == "l" else -1])
                    if (distance - (high - low - (predicate[2] == "t"))).constant == 0:
                        return (Within(high + (1 << 61)),)
        return (Within(distance),)

    def _expand(self, it: Instruction, depth: int) -> Polynomial | None:
        op, operands = it.op, it.operands
        if not is_tracked(it):
            return None
        if op == "phi":
            loop = self.loops.get(it.parent)
            found = self._recurrence(it, loop, depth) if loop else None
            if not loop or not found or not found[1]:
                return None
            return self.of(loop.start(it), depth) + found[0] * unknown(self.index(loop))
        if op == "select" and operands[0] in self.settled:
            return self.of(operands[1 if self.settled[operands[0]] else 2], depth)
        if op == "getelementptr":
            return self.of(operands[0], depth) + stepped if (stepped := self._stepped(it, depth)) is not None else None
        if (op == "sext" and operands[0].type is not I1) or (op == "zext" and "nneg" in it.flags):
            return self.of(operands[0], depth)
        if op == "trunc" and "nsw" in it.flags and is_tracked(operands[0]):
            return self.of(operands[0], depth)
        if op == "xor" and isinstance(operands[1], ConstInt) and operands[1].signed == -1:
            return -self.of(operands[0], depth) - 1
        if op not in ("add", "sub", "mul", "shl", "or") or not _is_exact(it):
            return None
        left, right = self.of(operands[0], depth), self.of(operands[1], depth)
        if op == "shl":
            return left * (1 << right.offset) if right.constant in range(it.type.bits) else None
        return left * right if op == "mul" else left - right if op == "sub" else left + right

    def _stepped(self, gep: Instruction, depth: int) -> Polynomial | None:
        """The bytes that a getelementptr adds."""
        total, type = Polynomial(), gep.element_type
        if not self.layout.is_sized(type):
            return None
        for position, index in enumerate(gep.operands[1:]):
            if not is_tracked(index):
                return None
            if position and isinstance(type, StructType) and isinstance(index, ConstInt):
                total, type = total + self.layout.field_offset(type, index.value), type.fields[index.value]
            else:
                type = types.member(type, 0) if position else type
                total += self.of(index, depth) * self.layout.stride(type)
        return total

    def _recurrence(self, phi: Instruction, loop: Loop, depth: int) -> tuple[Polynomial, bool] | None:
        """A header phi's step, and whether its sign extension steps by the same."""
        if not is_tracked(phi):
            return None
        value, step, exact = phi.incoming(loop.latch), Polynomial(), True
        while value is not phi:
            if not isinstance(value, Instruction) or not loop.defines(value):
                return None
            inside = [each for each in value.operands if loop.defines(each)]
            if len(inside) != 1 or (inside[0] is not value.operands[0] and value.op != "add"):
                return None
            if value.op == "getelementptr" and (stepped := self._stepped(value, depth)) is not None:
                step += stepped
            elif value.op in ("add", "sub") or (value.op == "or" and _is_exact(value)):
                amount = self.of(value.operands[inside[0] is value.operands[0]], depth)
                step, exact = step - amount if value.op == "sub" else step + amount, exact and _is_exact(value)
            else:
                return None
            value = inside[0]
        return step, exact


def is_tracked(value: Value) -> bool:
    """Whether `Induction.of` takes it."""
    return value.type is PTR or (isinstance(value.type, IntType) and 1 < value.type.bits <= 64)


def _is_exact(arithmetic: Instruction) -> bool:
    if arithmetic.op == "or":
        return "disjoint" in arithmetic.flags
    return arithmetic.type is I64 or "nsw" in arithmetic.flags


def _needed_to_stay(condition: Value, stays_if: bool) -> list[Instruction]:
    """The comparisons that must all equal `stays_if` for `condition` to."""
    if not isinstance(condition, Instruction):
        return []
    parts = condition.operands if condition.op == ("and" if stays_if else "or") else []
    if condition.op == "select":
        decided = condition.operands[1 + stays_if]
        if isinstance(decided, ConstInt) and decided.value != stays_if:
            parts = [condition.operands[0], condition.operands[2 - stays_if]]
    return (
        [condition]
        if condition.op == "icmp"
        else [part for part in parts if isinstance(part, Instruction) and part.op == "icmp"]
    )
