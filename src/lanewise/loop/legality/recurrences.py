"""What one iteration hands to the next: counters, sums that may be regrouped, selections, chains that can be
computed ahead of the rest, and chains that keep their place."""

from __future__ import annotations

from typing import Literal, NamedTuple

from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.loops import Loop
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS, REDUCTIONS
from lanewise.ir.types import FloatType, IntType
from lanewise.ir.values import ConstInt, Value
from lanewise.loop.legality.body import Body
from lanewise.loop.legality.cursors import Cursor, cursor_of
from lanewise.loop.legality.premises import Premises
from lanewise.loop.legality.selections import Selection, dependents, selections

_AS_SUM = {"sub": ("add", 0), "fsub": ("fadd", 0), "fmuladd": ("fadd", 2)}  # with the operand that carries the sum
_FEW_USERS = 2  # so many are cheaper lane after lane than putting the chain's values into a vector


class Chain(NamedTuple):
    """Phis whose lanes are all computed as a group starts.

    splice    no cycle: each lane holds what the lane before it computes
    periodic  each group has the same lanes
    scan      a running total, by a tree across the lanes
    serial    lane after lane
    """

    kind: Literal["splice", "periodic", "scan", "serial"]
    phis: list[Instruction]
    links: list[Instruction]  # the rest of the cycle, in order
    op: str = ""  # of a scan


class Recurrences(NamedTuple):
    """The header's phis."""

    inductions: dict[Instruction, Polynomial]  # with their steps
    reductions: dict[Instruction, str]  # with their operations; each lane keeps a part
    selections: list[Selection]
    cursors: list[Cursor]
    regrouped: set[Instruction]  # all the links of those three kinds
    ordered: list[Instruction]
    early: dict[Instruction, Chain | None]  # what runs before all else, in order; a chain stands at its first phi

    @property
    def chains(self) -> list[Chain]:
        return list(filter(None, self.early.values()))

    def without_regrouping(self) -> Recurrences:
        phis = [*self.reductions, *(phi for each in self.selections for phi in each.phis)]
        phis += [each.phi for each in self.cursors]
        return self._replace(reductions={}, selections=[], cursors=[], regrouped=set(), ordered=[*self.ordered, *phis])

    def without_early(self) -> Recurrences:
        return self._replace(ordered=[*self.ordered, *(phi for each in self.chains for phi in each.phis)], early={})


def classify(premises: Premises, body: Body, vf: int) -> Recurrences:
    found, loop, evolution, left = Recurrences({}, {}, [], [], set(), [], {}), body.loop, premises.evolution, []
    for phi in loop.header.phis:
        step = evolution.step(phi, loop)
        if step is not None and evolution.is_fixed_in(step, loop):
            found.inductions[phi] = step
        elif op := _reduction(phi, links := dependents([phi], loop), loop):
            found.reductions[phi] = op
            found.regrouped.update(links)
        elif cursor := cursor_of(phi, premises, vf):
            found.cursors.append(cursor)
            found.regrouped.update(cursor.links)
        else:
            left.append(phi)
    for each in selections(left, body):
        found.selections.append(each)
        found.regrouped.update(each.links)
    left = [phi for phi in left if phi not in found.regrouped]
    feeding = {phi: needed for phi in left if (needed := inputs(phi.incoming(loop.latch), found, premises)) is not None}
    done: set[Instruction] = set()
    for phi in sorted(feeding, key=lambda each: len(feeding[each] | {each})):
        cycle = feeding[phi] & dependents([phi], loop)
        before = sorted(feeding[phi] - cycle, key=body.position.__getitem__)
        if phi not in done and done.issuperset(it for it in before if it.block is loop.header and it.op == "phi"):
            if chain := _chain(phi, sorted(cycle, key=body.position.__getitem__), loop, vf):
                found.early.update((it, None) for it in before if it not in found.early and it not in done)
                found.early[phi] = chain
                done.update(chain.phis)
    return found._replace(ordered=[phi for phi in left if phi not in done])


def inputs(value: Value, found: Recurrences, premises: Premises) -> set[Instruction] | None:
    """All in the loop that it is computed from, in any iteration; None unless that can run as an iteration starts."""
    body, needed, pending = premises.body, set[Instruction](), [value]
    for it in pending:
        if not isinstance(it, Instruction) or not body.loop.defines(it) or it in needed:
            continue
        if it in found.inductions or it in premises.hoisted:
            continue
        if it in found.regrouped or not body.is_top_level(it) or not body.is_unconditional(it.parent):
            return None
        needed.add(it)
        if it.op == "phi" and it.block is body.loop.header:
            pending.append(it.incoming(body.loop.latch))
        elif is_speculatable(it) and it not in premises.evolution.settled:
            pending += it.operands
        elif it.op != "load" or not premises.may_lead(it):
            return None
    return needed


def _chain(phi: Instruction, cycle: list[Instruction], loop: Loop, vf: int) -> Chain | None:
    phis, links = [it for it in cycle if it.op == "phi"], [it for it in cycle if it.op != "phi"]
    if not cycle:
        return Chain("splice", [phi], [])
    if any(it.op in ("load", "freeze") for it in links):
        return None
    if vf % _period(phis, links, loop) == 0:
        return Chain("periodic", phis, links)
    if len(phis) == 1 and isinstance(phi.type, IntType) and (op := _scanned(phi, links)):
        return Chain("scan", phis, links, op)
    is_needed = len(dependents(phis, loop).difference(cycle)) > _FEW_USERS
    return Chain("serial", phis, links) if is_needed else None


def _period(phis: list[Instruction], links: list[Instruction], loop: Loop) -> int:
    """After so many iterations the phis are back at their starts; huge if that is not known."""
    match phis, links:
        case _, []:
            return len(phis)
        case [phi], [Instruction(op="xor" | "sub" | "fneg") as link]:
            if link.op == "xor" or link.operands[-1] is phi:
                if not any(loop.defines(each) for each in link.operands if each is not phi):
                    return 2
        case [phi], [
            Instruction(op="add", operands=[_, ConstInt()]),
            Instruction(op="and", operands=[_, ConstInt() as mask]),
        ]:
            if isinstance(start := loop.start(phi), ConstInt) and start.value <= mask.value:
                return mask.value + 1 if mask.value & mask.value + 1 == 0 else 1 << 64
    return 1 << 64


def _scanned(phi: Instruction, links: list[Instruction]) -> str | None:
    """The one associative operation of which each link joins a term to the link before."""
    ops = set()
    for earlier, link in zip([phi, *links], links):
        carried = [at for at, each in enumerate(link.operands) if each is phi or each in links]
        op, at = _AS_SUM.get(link.op, (link.op, carried[0]))
        if carried != [at] or link.operands[at] is not earlier or op not in REDUCTIONS:
            return None
        ops.add(op)
    return ops.pop() if len(ops) == 1 else None


def _reduction(phi: Instruction, chain: set[Instruction], loop: Loop) -> str | None:
    """The one associative operation that joins values to `phi`, if nothing else looks at the partial results."""
    result, ops = phi.incoming(loop.latch), set()
    leaving = [each.incoming(block) for block, to in loop.exits if block is loop.latch for each in to.phis]
    if result not in chain or any(each in chain and each is not result for each in leaving):
        return None
    for link in chain - {phi}:
        carried = [index for index, operand in enumerate(link.operands) if operand in chain]
        if link.op in ("phi", "select"):
            if link in loop.header.phis or carried != list(range(link.op == "select", len(link.operands))):
                return None
            continue
        op, index = _AS_SUM.get(link.op, (link.op, carried[0]))
        if carried != [index] or op not in REDUCTIONS or OPERATIONS[op].identity is None:
            return None
        if isinstance(link.type, FloatType) and "reassoc" not in link.flags:
            return None
        ops.add(op)
    return ops.pop() if len(ops) == 1 else None
