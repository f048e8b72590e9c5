"""Integer operations in fewer bits. Each is shown to give the low bits of the old value, and an extension of those
gives the old value back if its range fits. So the terms of both sides stay the same."""

from __future__ import annotations

from lanewise.ir.function import Instruction
from lanewise.ir.values import ConstInt, Value, uniform_int
from lanewise.verify.facts.intervals import Interval
from lanewise.verify.loops.symbols import Symbols
from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.symbolic.definitions import limits
from lanewise.verify.symbolic.terms import Term

_LOW_BITS = frozenset({"add", "sub", "mul", "and", "or", "xor", "select", "shl"})  # come from the operands' low bits
_TWINS = {"sdiv": "udiv", "srem": "urem", "ashr": "lshr", "smin": "umin", "smax": "umax", "sitofp": "uitofp"}
_TWINS |= {f"s{each}": f"u{each}" for each in ("lt", "le", "gt", "ge")}  # each pair agrees on what is not negative


class Narrowing:
    def __init__(self, symbols: Symbols) -> None:
        self.terms, self.intervals = symbols.terms, symbols.intervals
        self._origins: dict[Term, tuple[Lane, Interval]] = {}  # by their low bits

    def is_right(self, old: Instruction, new: Instruction) -> bool:
        """Given the low bits of the old operands."""
        ours, theirs = new.predicate or new.op, old.predicate or old.op
        if new.flags or (old.op == "icmp") != (new.op == "icmp") or len(old.operands) != len(new.operands):
            return False
        bits = new.operands[old.op == "select"].type.scalar.bits
        if bits > old.operands[old.op == "select"].type.bits:
            return False
        if old.op in ("shl", "lshr", "ashr") and not (isinstance(by := old.operands[1], ConstInt) and by.value < bits):
            return False
        if theirs in _LOW_BITS:
            return ours == theirs
        least, most = limits(bits, True)
        if theirs == "abs":
            return (
                ours == theirs and self._fit(old.operands[:1], least + 1, most) and bool(uniform_int(new.operands[1]))
            )
        if _TWINS.get(ours, ours) != _TWINS.get(theirs, theirs) or not (
            theirs in _TWINS or theirs in (*_TWINS.values(), "eq", "ne")
        ):
            return False
        if self._fit(old.operands, 0, most if ours in _TWINS else 2 * most + 1):
            return True
        # Extending by the sign also keeps the unsigned order.
        keeps_sign = ours == theirs and (ours in _TWINS or old.op == "icmp")
        return keeps_sign and self._fit(old.operands, least + (ours in ("sdiv", "srem")), most)

    def low_bits(self, lane: Lane, bits: int, of: Value | None = None) -> Lane:
        """`of` is the old value that `lane` holds, if the result is to be extended again."""
        found = Lane(self.terms.extract(lane.value, 0, bits), lane.poison, lane.object)
        if of and bits < lane.value.bits:
            self._origins[found.value] = lane, self.intervals.of(of)
        return found

    def extended(self, extension: Instruction, operand: Lane, result: Lane) -> Lane:
        """`result`, in the old code's own terms if there are any."""
        if operand.value not in self._origins:
            return result
        (origin, (low, high)), terms, bits = self._origins[operand.value], self.terms, result.value.bits
        least, most = limits(operand.value.bits, extension.op == "sext")
        if low < least or high > most:
            return result
        is_signed = low < 0 or ("sext", bits, None, (origin.value,)) in terms.table
        found = terms.resize(origin.value, bits, is_signed)
        self._origins.setdefault(found, self._origins[operand.value])
        return Lane(found, result.poison | origin.poison)

    def _fit(self, values: list[Value], least: int, most: int) -> bool:
        return all(least <= low and high <= most for low, high in map(self.intervals.of, values))
