"""What an iteration of a loop costs, inner loops included, in the target's weights."""

from __future__ import annotations

from collections.abc import Callable, Collection

from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.trips import constant_count
from lanewise.analysis.loops import Loop, LoopForest
from lanewise.cost.targets.interface import FREE, Cost, Target
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import VectorType
from lanewise.ir.values import Value

USUAL_TRIPS = 24
_MISPREDICTION = 1.5  # cycles, averaged over the runs of a branch on data


def expected_trips(loop: Loop, evolution: Evolution) -> int:
    return constant_count(evolution, loop) or USUAL_TRIPS


def frequencies(loop: Loop, forest: LoopForest, likely: Collection[Block] = ()) -> dict[Block, float]:
    """How often in an iteration each block runs, or each inner loop starts. Exits are taken to be rare."""
    found = dict.fromkeys(loop.blocks, 0.0) | {loop.header: 1.0}
    for block in loop.blocks:
        inner = forest.innermost[block]
        if inner is loop:
            onward = [each for each in block.successors if each in loop.blocks and each is not loop.header]
        elif block is inner.header and inner.parent is loop:
            onward = [to for _, to in inner.exits if to in loop.blocks and to is not loop.header]
        else:
            continue
        onward = [each for each in onward if each in likely] or onward
        shares = [1 if len(each.branches) > 1 else 3 for each in onward]  # a test that skips work mostly does not
        for each, share in zip(onward, shares):
            found[each] += found[block] * share / sum(shares)
    return found


def iteration_cost(
    loop: Loop, forest: LoopForest, target: Target, inner_cost: Callable[[Loop], float], likely: Collection[Block] = ()
) -> float:
    """Its own work or its longest loop-carried chain, whichever takes longer, plus `inner_cost` of each inner loop."""
    often = frequencies(loop, forest, likely)
    own = [block for block in loop.blocks if forest.innermost[block] is loop]
    work = 0.0
    phis = [phi for phi in loop.header.phis if not _only_counts(phi, loop)]
    chains: dict[Value, dict[Instruction, float]] = {phi: {phi: 0.0} for phi in phis}  # the cycles from each phi
    for block in own:
        for each in block:
            cost = _cost(each, target)
            work += often[block] * cost.weight
            if each not in chains and (waits := [chains[operand] for operand in each.operands if operand in chains]):
                chains[each] = {}
                for phi, cycles in (pair for wait in waits for pair in wait.items()):
                    chains[each][phi] = max(chains[each].get(phi, 0.0), cycles + often[block] * cost.latency)
        forks = [to for to in block.successors if to in loop.blocks and to not in likely]
        if len(forks) > 1 and loop.defines(block.terminator.operands[0]):
            work += often[block] * _MISPREDICTION * target.issue_width
    into = {phi: chains.get(phi.incoming(loop.latches[0]), {}) for phi in phis}
    # Only a way that leads back to its phi holds up the next iterations: at once, or through another phi.
    latency = max(((into[a][b] + into[b][a]) / 2 for a in phis for b in into[a] if a in into[b]), default=0.0)
    return max(work, latency * target.issue_width) + sum(
        often[each.header] * inner_cost(each) for each in loop.children
    )


def _cost(it: Instruction, target: Target) -> Cost:
    """A broadcast is one instruction, which the IR spells as two."""
    if it.op == "insertelement" and it.users and all(map(_is_broadcast, it.users)):
        return FREE
    if _is_broadcast(it) and isinstance(inserted := it.operands[0], Instruction) and isinstance(it.type, VectorType):
        return target.broadcast(it.type, inserted.operands[1].op == "load")
    return target.cost(it)


def _is_broadcast(it: Instruction) -> bool:
    return it.op == "shufflevector" and not any(it.indices) and it.operands[0].op == "insertelement"


def _only_counts(phi: Instruction, loop: Loop) -> bool:
    update = phi.incoming(loop.latches[0])
    if not isinstance(update, Instruction) or update.op not in ("add", "getelementptr"):
        return False
    return all(each is phi or not loop.defines(each) for each in update.operands)
