"""How many bits each operation needs in a lane, and so how many lanes a loop gets.

An operation is narrowed if its values are small, or if only their low bits are ever read.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from lanewise.analysis.ranges import Ranges
from lanewise.ir.function import Instruction
from lanewise.ir.types import DOUBLE, FLOAT, IntType
from lanewise.ir.values import ConstInt, Value
from lanewise.loop.legality.body import Body
from lanewise.loop.recipes import Narrowed

UNSIGNED = {"sdiv": "udiv", "srem": "urem", "ashr": "lshr", "smin": "umin", "smax": "umax"}
_LOW_BITS_ONLY = frozenset({"add", "sub", "mul", "shl", "and", "or", "xor", "select", "phi"})
_WHOLE_OPERANDS = frozenset({*UNSIGNED, *UNSIGNED.values(), "icmp", "abs"})
_ON_BYTES = frozenset({"add", "sub", "and", "or", "xor", "select", "phi", "icmp", "smin", "smax", "umin", "umax"})
_RESIZES = ("zext", "sext", "trunc")
_ALL = 64


class _Form(NamedTuple):
    bits: int  # of a lane
    valid: int = _ALL  # so many low bits of the value can be had from it


class Widths:
    """No operation is narrowed to less than `floor` bits, unless it works on bytes alone. Those `kept` stay whole."""

    def __init__(self, body: Body, ranges: Ranges, floor: int, kept: Container[Instruction] = ()) -> None:
        self.body, self.ranges, self.floor = body, ranges, floor
        self.narrowed: dict[Instruction, Narrowed] = {}
        self._open = {it: None for it in body.instructions if it not in kept and self._may_narrow(it)}
        self._fits = {it: _fit(it, ranges) for it in self._open if it.op not in _RESIZES}
        self._needed: dict[Instruction, int] = {}
        self._forms: dict[Value, _Form] = {}
        for it in reversed(self._open):
            self._needed[it] = min(max((self._wanted(user) for user in it.users), default=_ALL), it.type.bits)
        for it in self._open:
            self._forms[it] = self._passed_on(it) if it.op in _RESIZES else self._narrow(it)

    def usual_bits(self) -> int:
        """The widest lane in which a good part of the work on data is done."""
        body, data = self.body, set[Value]()
        pending = [each.operands[0] for each in body.instructions if each.op == "store"]
        pending += [each for each in body.instructions if each.type in (FLOAT, DOUBLE) or each.op == "load"]
        pending += [each.incoming(body.loop.latch) for each in body.loop.header.phis]
        while pending:
            if (value := pending.pop()) in body.varying and value not in data and isinstance(value, Instruction):
                data.add(value)
                pending += value.operands if value.op != "load" else ()
        sizes: Counter[int] = Counter()
        for each in body.instructions:
            if each in data and each.type.bits > 1 and each.op not in _RESIZES and not self._counts(each):
                sizes[self._form(each).bits] += 1
        return max((size for size, times in sizes.items() if 4 * times >= sizes.total()), default=64)

    def all_bits(self) -> int:
        """Of one lane, over all operations that might be narrowed."""
        work = (it for it in self._fits if not self._counts(it))
        return sum(self.narrowed[it].bits if it in self.narrowed else _operands(it)[0].type.bits for it in work)

    def lane_bits(self, value: Value) -> int:
        return self._form(value).bits

    def is_exact(self, value: Value) -> bool:
        """Whether its lanes give all its bits."""
        return self._form(value).valid >= value.type.bits

    def extended_bits(self, load: Instruction) -> int:
        """The narrowest lanes in which it is used, if that is always after an extension with zeros."""
        if not load.users or any(user.op != "zext" for user in load.users):
            return 0
        users = ((user, each) for each in load.users for user in each.users)
        return min((self.narrowed[it].bits if it in self.narrowed else wide.type.bits for it, wide in users), default=0)

    def bits_before(self, value: Value) -> int:
        """Those of the lanes that it is truncated from."""
        return self._form(value.operands[0] if isinstance(value, Instruction) and value.op == "trunc" else value).bits

    def _counts(self, it: Value) -> bool:
        """A counter, or its next value, which a branch may choose."""
        phis = self.body.loop.header.phis
        if not isinstance(it, Instruction) or it in phis or not self.body.loop.defines(it):
            return it in phis
        is_choice = it.op == "phi" and self.body.is_join(it)
        return all(map(self._counts, it.operands)) if is_choice else it.op == "add" and it.operands[0] in phis

    def _may_narrow(self, it: Instruction) -> bool:
        if it not in self.body.varying or not isinstance(
            type := _operands(it)[0].type if it.operands else None, IntType
        ):
            return False
        if it.op == "phi":
            return self.body.is_join(it) and len(self.body.operands(it)) == len(it.operands) > 1 < type.bits
        if it.op in ("shl", "lshr", "ashr") and not isinstance(it.operands[1], ConstInt):
            return False
        return type.bits > 1 and (it.op in _LOW_BITS_ONLY or it.op in _WHOLE_OPERANDS or it.op in _RESIZES)

    def _read_bits(self, it: Instruction) -> int:
        """Of its operands, for the bits of its own that are needed."""
        if it.op in ("lshr", "ashr"):
            return self._needed[it] + _constant(it)
        return self._needed[it] if it.op in _LOW_BITS_ONLY else _ALL

    def _width(self, it: Instruction, floor: int) -> int:
        least = max(
            min(self._fits[it][0], self._read_bits(it)), floor, (_constant(it) + 1) * (it.op[1:3] in ("sh", "hl"))
        )
        return min(1 << (least - 1).bit_length(), _operands(it)[0].type.bits)

    def _wanted(self, user: Instruction) -> int:
        """The low bits that it needs of its operands."""
        if user not in self._needed:
            return _ALL
        if user.op in _RESIZES:
            return self._needed[user]
        return min(self._read_bits(user), self._width(user, self.floor), _masked_bits(user))

    def _form(self, value: Value) -> _Form:
        return self._forms.get(value) or _Form(value.type.bits)

    def _passed_on(self, cast: Instruction) -> _Form:
        bits, valid = self._form(cast.operands[0])
        return _Form(min(bits, cast.type.bits), _ALL if valid >= cast.type.bits else valid)

    def _narrow(self, it: Instruction) -> _Form:
        forms = [self._form(each) for each in _operands(it) if each in self.body.varying]
        on_bytes = it.op in _ON_BYTES and bool(forms) and all(each.bits == 8 for each in forms)
        bits, whole = self._width(it, 8), _operands(it)[0].type.bits
        bits = bits if on_bytes and bits == 8 else self._width(it, self.floor)
        given = min((each.valid for each in forms if each.valid < _masked_bits(it)), default=_ALL)
        if bits == whole <= given:
            return _Form(it.type.bits)
        least, signed = self._fits[it]
        is_exact = given >= bits >= least
        valid = min(bits, it.type.bits) if is_exact else min(bits, given) - _constant(it) * (it.op in ("lshr", "ashr"))
        self.narrowed[it] = Narrowed(it, bits, signed and is_exact, valid)
        return _Form(min(bits, it.type.bits), _ALL if is_exact else valid)


def _operands(it: Instruction) -> list[Value]:
    """Those that have its own width."""
    return it.operands[1:] if it.op == "select" else it.operands[:1] if it.op == "abs" else it.operands


def _constant(it: Instruction) -> int:
    return it.operands[-1].value if isinstance(it.operands[-1], ConstInt) else 0


def _masked_bits(it: Instruction) -> int:
    return _constant(it).bit_length() or _ALL if it.op == "and" else _ALL


def _fit(it: Instruction, ranges: Ranges) -> tuple[int, bool]:
    """The fewest bits in which it gives the same number, and whether that has a sign."""
    spans = [ranges.of(each) for each in (_operands(it) if it.op in _WHOLE_OPERANDS else ())]
    spans += [] if it.op == "icmp" else [ranges.of(it)]
    signed = it.op == "abs" or any(each.low < 0 for each in spans)
    needed = max(each.signed_bits if signed else each.unsigned_bits or 0 for each in spans)
    return _ALL if signed and it.op in UNSIGNED.values() else needed + (signed and it.op in ("sdiv", "srem")), signed
