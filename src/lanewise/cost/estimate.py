"""How long code takes, in the target's weights: the one formula, and the estimates of regions and loops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.loops import Loop
from lanewise.cost.frequencies import Frequencies
from lanewise.cost.store_forwarding import relayed
from lanewise.cost.targets.interface import FREE, Cost, Target
from lanewise.cost.tuning import FORK, MISPREDICTION, SHARPNESS, WINDOW
from lanewise.ir.function import Instruction
from lanewise.ir.types import I64, VectorType
from lanewise.ir.values import ConstInt, Value

_NONE: Mapping[Instruction, Cost] = MappingProxyType({})


class Estimate(NamedTuple):
    """One run of a region, or one iteration of a loop."""

    work: float
    chain: float = 0.0  # the cycles by which it delays the next iteration
    stalls: float = 0.0  # the cycles lost to mispredicted branches
    spills: float = 0.0  # the weight of moving values to the stack and back

    def time(self, target: Target, trips: int = 1) -> float:
        """The shorter the whole loop, the more of its chain is hidden behind other code."""
        total = trips * max(self.work, 1.0)
        busy = self.work + self.spills + self.stalls * target.issue_width
        waiting = target.issue_width * self.chain * total / (total + WINDOW)
        return float((busy**SHARPNESS + waiting**SHARPNESS) ** (1 / SHARPNESS))


def region_time(instructions: Iterable[Instruction], frequencies: Frequencies, target: Target) -> float:
    """In one call of the function. Its branches count as predicted: what replaces them must win even then."""
    runs = {it: frequencies.of(it.parent) for it in instructions}
    for branch in [it for it in runs if it.op == "br" and it.operands]:
        if loop := frequencies.forest.innermost.get(branch.parent):
            runs |= {it: min(runs[it], frequencies.entries(loop)) for it in _hoisted(branch, loop) if it in runs}
    return Estimate(_work(runs, frequencies, {it: _cost(it, target) for it in runs})).time(target)


def _hoisted(branch: Instruction, loop: Loop) -> list[Instruction]:
    """The parts of a branch's condition that the back end computes before the loop."""
    needed, found = set(branch.operands), dict[Instruction, None]()
    for it in reversed(list(branch.parent)):
        needed.update(it.operands if it in needed else ())
    for it in branch.parent:
        if (
            it in needed
            and is_speculatable(it)
            and all(each in found or not loop.defines(each) for each in it.operands)
        ):
            found[it] = None
    return list(found)


def function_time(frequencies: Frequencies, target: Target) -> tuple[float, float]:
    """Of one call, and the part of that in loops."""
    forest = frequencies.forest
    in_loops = sum(frequencies.of(each.header) * scalar_time(each, frequencies, target) for each in forest.roots)
    outside = (it for block in forest.dominators.order if block not in forest.innermost for it in block)
    return in_loops + region_time(outside, frequencies, target), in_loops


def scalar_time(loop: Loop, frequencies: Frequencies, target: Target) -> float:
    """Of an iteration, with its inner loops as they are."""
    return iteration_time(
        loop, frequencies, target, lambda each: frequencies.trips(each) * scalar_time(each, frequencies, target)
    )


def iteration_time(
    loop: Loop,
    frequencies: Frequencies,
    target: Target,
    inner_time: Callable[[Loop], float],
    known: Mapping[Instruction, Cost] = _NONE,
) -> float:
    """`inner_time` gives that of a whole run of each inner loop."""
    inner = sum(frequencies.starts(each) * inner_time(each) for each in loop.children)
    return iteration_estimate(loop, frequencies, target, known).time(target, frequencies.trips(loop)) + inner


def iteration_estimate(
    loop: Loop, frequencies: Frequencies, target: Target, known: Mapping[Instruction, Cost] = _NONE
) -> Estimate:
    """Without its inner loops. `known` has the costs of instructions that the back end makes one of."""
    own = [block for block in loop.blocks if frequencies.forest.innermost[block] is loop]
    runs = {it: frequencies.share(block) for block in own for it in block}
    for it in list(runs):  # what LICM will take out
        if is_speculatable(it) and not any(
            each in runs or (loop.defines(each) and each.op == "phi") for each in it.operands
        ):
            del runs[it]
    stalls = MISPREDICTION * sum(frequencies.share(block) for block in own if frequencies.is_unpredictable(block))
    costs = {it: known.get(it) or _cost(it, target) for it in runs}
    chain = _chain(loop, runs, costs, relayed(loop, frequencies.evolution))
    work = _work(runs, frequencies, costs)
    if work > WINDOW:  # the next iteration starts only as this one's end comes into view
        chain = max(chain, _critical_path(runs, costs) * (1 - WINDOW / work))
    return Estimate(work, chain, stalls, _spills(loop, target))


def longest_path(loop: Loop, target: Target) -> float:
    """The cycles from the start of an iteration to its last result."""
    runs = dict.fromkeys(loop.instructions(), 1.0)
    return _critical_path(runs, {it: _cost(it, target) for it in runs})


def _critical_path(runs: dict[Instruction, float], costs: Mapping[Instruction, Cost]) -> float:
    ready: dict[Value, float] = {}
    for it, often in runs.items():
        ready[it] = often * costs[it].latency + max((ready.get(each, 0.0) for each in it.operands), default=0.0)
    return max(ready.values())


def _work(runs: dict[Instruction, float], frequencies: Frequencies, costs: Mapping[Instruction, Cost]) -> float:
    forks = sum(often for it, often in runs.items() if not it.next and frequencies.forks(it.parent))
    return FORK * forks + sum(often * costs[it].weight for it, often in runs.items())


def _spills(loop: Loop, target: Target) -> float:
    """Of the vectors that it carries. Each that has no register is stored and loaded about twice."""
    carried = sum(target.registers(phi.type) for phi in loop.header.phis if isinstance(phi.type, VectorType))
    return 4.0 * max(carried + 2 - target.vector_registers, 0) if carried else 0.0


def _chain(
    loop: Loop, runs: dict[Instruction, float], costs: Mapping[Instruction, Cost], relays: dict[Instruction, Value]
) -> float:
    """A load in `relays` is a phi that goes round through memory."""
    phis = {phi: phi.incoming(loop.latches[0]) for phi in loop.header.phis if not _only_counts(phi, loop)} | relays
    chains: dict[Value, dict[Instruction, float]] = {it: {it: costs[it].latency} for it in phis}  # from each
    for it, often in runs.items():
        if it not in chains and (waits := [chains[operand] for operand in it.operands if operand in chains]):
            chains[it], latency = {}, often * costs[it].latency
            for phi, cycles in (pair for wait in waits for pair in wait.items()):
                chains[it][phi] = max(chains[it].get(phi, 0.0), cycles + latency)
    into = {phi: chains.get(following, {}) for phi, following in phis.items()}
    # Only a way that leads back to its phi holds up the next iterations: at once, or through another phi.
    return max(((into[a][b] + into[b][a]) / 2 for a in phis for b in into[a] if a in into[b]), default=0.0)


def _cost(it: Instruction, target: Target) -> Cost:
    """A broadcast is one instruction, which the IR spells as two. Blocks that only follow each other become one."""
    if it.op == "br" and not it.operands and len(it.targets[0].branches) == 1:
        return FREE
    if it.op == "mul" and _only_scales_an_index(it):
        return FREE
    if is_real_addition(it):
        return target.operation("add", I64)
    if it.op == "insertelement" and it.users and all(map(_is_broadcast, it.users)):
        return FREE
    if _is_broadcast(it) and isinstance(inserted := it.operands[0], Instruction) and isinstance(it.type, VectorType):
        return target.broadcast(it.type, inserted.operands[1].op == "load")
    return target.cost(it)


def is_real_addition(it: Instruction) -> bool:
    """Of an offset to a pointer, which is mostly free: an address takes in one index, and no more."""
    return _adds_a_register(it) and any(_adds_a_register(user) and user.operands[0] is it for user in it.users)


def _adds_a_register(it: Instruction) -> bool:
    is_offset = it.op == "getelementptr" and it.type.count == 1
    return is_offset and not all(isinstance(each, ConstInt) for each in it.operands[1:])


def _only_scales_an_index(product: Instruction) -> bool:
    is_scale = isinstance(scale := product.operands[1], ConstInt) and scale.value in (1, 2, 4, 8)
    return is_scale and all(user.op == "getelementptr" for user in product.users)


def _is_broadcast(it: Instruction) -> bool:
    return it.op == "shufflevector" and not any(it.indices) and it.operands[0].op == "insertelement"


def _only_counts(phi: Instruction, loop: Loop) -> bool:
    update = phi.incoming(loop.latches[0])
    if not isinstance(update, Instruction) or update.op not in ("add", "getelementptr"):
        return False
    return all(each is phi or not loop.defines(each) for each in update.operands)
