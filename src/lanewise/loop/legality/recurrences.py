"""What one iteration hands to the next: counters, sums that may be regrouped, values that are only one iteration
old, and chains that keep their order."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.evolution.bounds import bounds_before
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.loops import Loop
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS, REDUCTIONS
from lanewise.ir.types import FloatType
from lanewise.ir.values import Value
from lanewise.loop.legality.body import Body

_MAX_DEPTH = 16
_AS_SUM = {"sub": ("add", 0), "fsub": ("fadd", 0), "fmuladd": ("fadd", 2)}  # with the operand that carries the sum


class Recurrences(NamedTuple):
    """The header's phis."""

    inductions: dict[Instruction, Polynomial]  # with their steps
    reductions: dict[Instruction, str]  # with their operations; each lane keeps a part
    regrouped: set[Instruction]  # all the links of those
    ordered: list[Instruction]
    fixed_order: list[Instruction]  # each lane holds what the lane before computes, without the phi's help
    early: dict[Instruction, None]  # those, and what they need, in the order in which to emit them before all else

    def without_regrouping(self) -> Recurrences:
        return self._replace(reductions={}, regrouped=set(), ordered=[*self.ordered, *self.reductions])

    def without_fixed_order(self) -> Recurrences:
        return self._replace(ordered=[*self.ordered, *self.fixed_order], fixed_order=[], early={})


def classify(body: Body, evolution: Evolution) -> Recurrences:
    found, loop = Recurrences({}, {}, set(), [], [], {}), body.loop
    for phi in loop.header.phis:
        step = evolution.step(phi, loop)
        if step is not None and evolution.is_fixed_in(step, loop):
            found.inductions[phi] = step
        elif op := _reduction(phi, chain := _dependents(phi, loop), loop):
            found.reductions[phi] = op
            found.regrouped.update(chain)
        else:
            found.ordered.append(phi)
    for phi in list(found.ordered):
        if early := _computed_early(phi, found, body, evolution):
            found.early.update(early)
    found.fixed_order.extend(phi for phi in found.ordered if phi in found.early)
    return found._replace(ordered=[phi for phi in found.ordered if phi not in found.early])


def _computed_early(phi: Instruction, found: Recurrences, body: Body, evolution: Evolution) -> dict[Instruction, None]:
    """What the next value of `phi` needs, and then `phi`; nothing unless all that can run as the iteration starts."""
    loop, counter = body.loop, evolution.index(body.loop)
    needed: dict[Instruction, None] = {}

    def can_run(it: Value, depth: int) -> bool:
        if not isinstance(it, Instruction) or not loop.defines(it) or it in found.inductions or it in needed:
            return True
        if depth > _MAX_DEPTH or not body.is_top_level(it) or not body.is_unconditional(it.parent):
            return False  # a cycle ends here too
        if it.op == "load":
            address = evolution.of(it.pointer)
            runs = bool(address.coefficient(counter)) and bounds_before(evolution, address, loop) is not None
        elif it in found.ordered:
            runs = can_run(it.incoming(loop.latch), depth + 1)
        else:
            is_plain = is_speculatable(it) and it not in evolution.settled
            runs = is_plain and all(can_run(each, depth + 1) for each in it.operands)
        needed[it] = None
        return runs

    return needed if can_run(phi, 0) else {}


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
