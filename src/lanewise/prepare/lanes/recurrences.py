"""What one iteration hands to the next: counters, sums that may be regrouped, and chains that keep their order."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.induction import Induction
from lanewise.analysis.loops import Loop
from lanewise.analysis.polynomials import Polynomial
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS, REDUCTIONS
from lanewise.ir.types import FloatType

_AS_SUM = {"sub": ("add", 0), "fsub": ("fadd", 0), "fmuladd": ("fadd", 2)}  # with the operand that carries the sum


class Recurrences(NamedTuple):
    """The header's phis."""

    counters: dict[Instruction, Polynomial]  # with their steps
    reductions: dict[Instruction, str]  # with their operations; each lane keeps a part
    regrouped: set[Instruction]  # all the links of those
    ordered: list[Instruction]


def classify(loop: Loop, induction: Induction) -> Recurrences:
    found = Recurrences({}, {}, set(), [])
    for phi in loop.header.phis:
        step = induction.step(phi, loop)
        if step is not None and induction.is_fixed_in(step, loop):
            found.counters[phi] = step
        elif op := _reduction(phi, chain := _dependents(phi, loop), loop):
            found.reductions[phi] = op
            found.regrouped.update(chain)
        else:
            found.ordered.append(phi)
    return found


def _dependents(phi: Instruction, loop: Loop) -> set[Instruction]:
    found, pending = {phi}, [phi]
    while pending:
        new = [user for user in pending.pop().users if user not in found and loop.defines(user)]
        found.update(new)
        pending += new
    return found


def _reduction(phi: Instruction, chain: set[Instruction], loop: Loop) -> str | None:
    """The one associative operation that joins values to `phi`, if nothing else looks at the partial results."""
    result, ops = phi.incoming(loop.latch), set()
    leaving = [each.incoming(block) for block, to in loop.exits if block is loop.latch for each in to.phis]
    if result not in chain or any(each in chain and each is not result for each in leaving):
        return None
    for link in chain - {phi}:
        carried = [index for index, operand in enumerate(link.operands) if operand in chain]
        if link.op in ("phi", "select"):
            if link.block is loop.header or carried != list(range(link.op == "select", len(link.operands))):
                return None
            continue
        op, index = _AS_SUM.get(link.op, (link.op, carried[0]))
        if carried != [index] or op not in REDUCTIONS or OPERATIONS[op].identity is None:
            return None
        if isinstance(link.type, FloatType) and "reassoc" not in link.flags:
            return None
        ops.add(op)
    return ops.pop() if len(ops) == 1 else None
