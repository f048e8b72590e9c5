"""Shows that a loop-free region's replacement refines it, and that nothing else has changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from lanewise.ir.changes import Reshape
from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.patches import applied
from lanewise.ir.rewrite import Disjoint, Rewrite
from lanewise.ir.values import Value
from lanewise.verify.changes.assumptions import derived, doubted
from lanewise.verify.changes.exact_regions import assume_disjoint
from lanewise.verify.changes.regions import RewrittenRegion
from lanewise.verify.changes.rewrites import SOLVER_STEPS
from lanewise.verify.changes.snapshots import FunctionState, State
from lanewise.verify.facts.metadata import check_accesses, check_operations
from lanewise.verify.proof.prover import decide
from lanewise.verify.semantics.attributes import behaviour
from lanewise.verify.semantics.control import Control, in_order
from lanewise.verify.semantics.instructions import COMPUTING, Instructions
from lanewise.verify.semantics.lanes import Lanes
from lanewise.verify.semantics.machine import MASKED, Machine, Memory
from lanewise.verify.semantics.memory import ExactMemory, Heap, claim_no_new_bytes, claim_same_memory
from lanewise.verify.semantics.ordering import OrderedMemory, numbered_groups
from lanewise.verify.semantics.problem import Problem
from lanewise.verify.verdict import Refuted, Undecided, Verdict

_MAX_EXACT = 12  # accesses; with more, the exact model takes seconds and decides nothing
Results = Sequence[tuple[Value, Value]]  # what is read after the region: before the change, and after it


def check_region(function: Function, change: Reshape, before: FunctionState, after: FunctionState) -> Verdict:
    assert change.region
    results = list(dict.fromkeys(_results(before, after, *change.region)))
    accesses = sum(
        it.op in ("load", "store") for block in _inside(before, *change.region) for it in before.blocks[block]
    )
    models = ("ordered", "merged", "exact")[: 2 + (accesses <= _MAX_EXACT)]
    check_operations(before.states, (each for each in change.patch.added if each.op != "br"))
    sound = replace(change, assumptions=derived(function, change.assumptions))
    verdict = decide((partial(_state, function, sound, results, model) for model in models), function, SOLVER_STEPS)
    return doubted(verdict, change.assumptions, sound.assumptions)


def _results(before: FunctionState, after: FunctionState, start: Block, end: Block) -> Iterator[tuple[Value, Value]]:
    """Compare all that stands outside the region."""
    old, new = (_inside(side, start, end) for side in (before, after))
    outside, others = (
        {
            it: state
            for it, state in side.states.items()
            if state.block not in blocks or (state.block is start and it.op == "phi")
        }
        for side, blocks in ((before, old), (after, new))
    )
    if before.entry is not after.entry or outside.keys() != others.keys():
        raise Refuted("an instruction outside the region is lost or added")
    if any(
        isinstance(each, Instruction) and each not in after.states
        for state in after.states.values()
        for each in state.operands
    ):
        raise Refuted("an instruction that is gone is still read")
    for it, was in outside.items():
        now = others[it]
        if was.block is end and it.op == "phi":  # `_state` compares what the region gives it
            was, now = _without(was, old), _without(now, new)
        stays = was.block is now.block and was.targets == now.targets and (was.next is now.next or was.block is start)
        if not stays or not was.does_the_same(now):
            raise Refuted(f"an instruction {it.op} outside the region is not what it was")
        for pair in zip(was.operands, now.operands):
            if isinstance(pair[0], Instruction) and pair[0] in before.states and pair[0] not in outside:
                yield pair
            elif pair[0] is not pair[1]:
                raise Refuted(f"an instruction {it.op} outside the region reads another value")


def _inside(side: FunctionState, start: Block, end: Block) -> set[Block]:
    blocks = set(side.reached(start, without=end))
    if any(
        to in blocks and to is not start
        for block in side.blocks
        if block not in blocks
        for to in side.successors(block)
    ):
        raise Undecided("the region has a second way in")
    return blocks


def _without(phi: State, sources: set[Block]) -> State:
    pairs = [pair for pair in zip(phi.operands, phi.targets) if pair[1] not in sources]
    return phi._replace(operands=tuple(each[0] for each in pairs), targets=tuple(each[1] for each in pairs))


def _state(function: Function, change: Reshape, results: Results, model: str) -> Problem:
    """With one of the models of memory, from the quickest to the most faithful."""
    assert change.region
    around, is_exact = RewrittenRegion(function, Rewrite(change.kind, []), is_near=False), model == "exact"
    problem, facts = around.problem, [each for each in change.assumptions if isinstance(each, Disjoint)]
    heap = Heap(problem, after_calls="byte", name=change.region[0].first)
    exact = ExactMemory(heap), ExactMemory(heap)
    ordered = OrderedMemory(problem, numbered_groups((each.first, each.second) for each in facts), model == "merged")
    old = _Side(around, around.old, exact[0] if is_exact else ordered)
    new = _Side(around, around.new, exact[1] if is_exact else ordered)
    given = old.run(*change.region)
    ub = old.machine.ub
    ordered.restart(ub)
    with applied(function, change.patch):
        for phi, lanes in new.run(*change.region).items():
            problem.claim_lanes(phi, phi.type, given[phi], lanes, 0, ub)
        for one, other in results:
            problem.claim_lanes(one, one.type, old.lanes(one), new.lanes(other), 0, ub)
    check_accesses(old.machine.accessed, new.machine.accessed, function.module)
    for cause, conditions, off_path in new.machine.log:
        problem.claim_never(cause, conditions, off_path, ub)
    if is_exact:
        for each in facts:
            assume_disjoint(each, exact[0])
        claim_same_memory(*exact, None, 0, ub)
        claim_no_new_bytes(*exact, 0, ub)
    else:
        ordered.finish()
    return problem


class _Side:
    def __init__(self, around: RewrittenRegion, instructions: Instructions, memory: Memory) -> None:
        self.around, self.machine = around, Machine(instructions, memory, self.lanes)
        self.control = Control(self.machine)
        self.values: dict[Value, Lanes] = {}

    def lanes(self, value: Value) -> Lanes:
        return self.values[value] if value in self.values else self.around.lanes(value)

    def run(self, start: Block, end: Block) -> dict[Instruction, Lanes]:
        """Returns what the phis of `end` are given."""
        for block in in_order(start, lambda block: [to for to in block.successors if to is not end]):
            self.control.enter(block)
            for it in block:
                if it.op != "phi" or block is not start:
                    self.values[it] = self._step(it)
        self.control.enter(end)
        return {phi: self.control.arriving(phi) for phi in end.phis}

    def _step(self, it: Instruction) -> Lanes:
        machine = self.machine
        if it.op == "phi":
            return machine.instructions.flagged(it, self.control.arriving(it))
        if it.op in ("br", "switch"):
            self.control.branch(it)
            return ()
        if it.op in ("load", "store", *MASKED):
            if it.op == "store":
                machine.stored(it)  # now, while its operand is this side's
            return machine.access(it)
        if it.op not in COMPUTING and not (it.op == "call" and behaviour(it, self.around.module).is_pure):
            raise Undecided(f"the region holds an instruction {it.op}, which is not modelled")
        lanes, ub = machine.instructions.run(it, [self.lanes(each) for each in it.operands])
        machine.undefined(it, ub)
        return lanes
