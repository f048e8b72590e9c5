"""Phis that only gather values with one operation, in any order: each lane may keep a part of the total."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.types import FloatType, Type
from lanewise.ir.values import Argument, Constant, const_float, const_int
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.loops.symbols import Symbols
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.verdict import require

_NEUTRAL = {"add": 0, "or": 0, "xor": 0, "umax": 0, "mul": 1, "and": -1, "umin": -1, "fadd": -0.0, "fmul": 1.0}
GATHERS = {  # the operation that a link stands for, and where the total may come in
    **{op: (op, (0, 1)) for op in (*_NEUTRAL, "smin", "smax")},
    **{"sub": ("add", (0,)), "fsub": ("fadd", (0,)), "fmuladd": ("fadd", (2,))},
}
RELAXING = frozenset({"reassoc", "nsz", "arcp", "contract", "afn"})  # the flags that make no poison


class Sum(NamedTuple):
    op: str
    links: set[Instruction]  # all that hold the running total


def dependents(phis: Sequence[Instruction], loop: Nest) -> list[Instruction]:
    """The phis come first."""
    found, seen = list(phis), set(phis)
    for link in found:
        found += (new := [user for user in link.users if loop.defines(user) and user not in seen])
        seen.update(new)
    return found


def sum_of(phi: Instruction, loop: Nest) -> Sum:
    """Nothing else in the loop may read the running total."""
    found = dependents([phi], loop)
    links, ops = set(found), set[str]()
    for link in found[1:]:
        carried = tuple(at for at, each in enumerate(link.operands) if each in links)
        if link.op in ("phi", "select"):
            passes = link not in loop.starts and carried == tuple(range(link.op == "select", len(link.operands)))
        else:
            op, places = GATHERS.get(link.op, ("", ()))
            may_regroup = "reassoc" in link.flags or not isinstance(link.type, FloatType)
            passes = len(carried) == 1 and carried[0] in places and may_regroup
            ops.add(op)
        require(passes, "a total is only added to")
    require(len(ops) == 1 and loop.nexts[phi] in links, "a total is gathered with one operation")
    return Sum(ops.pop(), links)


def neutral(op: str, type: Type) -> Constant:
    if isinstance(type, FloatType):
        return const_float(type, _NEUTRAL[op])
    return const_int(type, int(_NEUTRAL[op]) if op in _NEUTRAL else (1 << type.bits - 1) - (op == "smin"))


def total(symbols: Symbols, op: str, start: Lane, parts: Lanes, type: Type) -> Lane:
    """`type` is that of the vector of parts."""
    build, flags = Builder(), frozenset({"reassoc"})
    joined = build.reduce(op, Argument(type, None), flags)
    operands = [*map(symbols.outside, joined.operands[:-1]), parts]
    lanes, _ = symbols.instructions.run(joined, operands)
    return symbols.instructions.run(build.operation(op, joined, joined, flags=flags), [[start], lanes])[0][0]
