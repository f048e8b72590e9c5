"""Integer operations in fewer bits. Each is shown to give the low bits of the old value, and an extension of those
gives the old value back if its range fits. So the terms of both sides stay the same."""

from __future__ import annotations

from collections.abc import Hashable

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

    def bits_read(self, old: Instruction, new: Instruction, valid: int) -> list[int]:
        """For each operand, the low bits that must be the old ones for `valid` bits of the result to be; if any do."""
        widths = [each.type.scalar.bits for each in new.operands]
        if new.flags or (old.op == "icmp") != (new.op == "icmp") or len(old.operands) != len(new.operands):
            return []
        bits, amount = widths[old.op == "select"], old.operands[-1]
        if bits > old.operands[old.op == "select"].type.bits:
            return []
        if old.op in ("shl", "lshr", "ashr"):
            if not isinstance(amount, ConstInt) or amount.value >= bits:
                return []
            if old.op == new.op == "shl":
                return [valid, bits]
            if "shl" not in (old.op, new.op) and new.op in ("lshr", "ashr") and valid + amount.value <= bits:
                return [valid + amount.value, bits]
        if old.op == new.op == "and" and isinstance(amount, ConstInt) and amount.value:
            return [min(valid, amount.value.bit_length()), valid]
        if old.op in _LOW_BITS:
            return [min(valid, each) for each in widths] if old.op == new.op else []
        return widths if self._gives_the_same_number(old, new, bits) else []

    def _gives_the_same_number(self, old: Instruction, new: Instruction, bits: int) -> bool:
        ours, theirs = new.predicate or new.op, old.predicate or old.op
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

    def low_bits(self, lane: Lane, bits: int) -> Lane:
        return Lane(self.terms.extract(lane.value, 0, bits), lane.poison, lane.object)

    def narrow(self, lane: Lane, of: Value, name: Hashable, bits: int, valid: int) -> Lane:
        """A new lane that has `valid` low bits of the old one, which holds the value `of`."""
        found = self.low_bits(lane, valid)
        if valid < bits:
            return Lane(self.terms.concat([found.value, self.terms.unknown(bits - valid, "opaque", name)]), lane.poison)
        if bits < lane.value.bits:
            self._origins[found.value] = lane, self.intervals.of(of)
        return found

    def padded(self, lane: Lane) -> Lane:
        """Zeros in the high bits, as the extension that the old code spells."""
        match lane.value.args:
            case (low, Term(op="const", data=0)) if lane.value.op == "concat":
                return Lane(self.terms.resize(low, lane.value.bits), lane.poison)
        return lane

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
