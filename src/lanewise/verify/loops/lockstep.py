"""The proof of a vector loop: entry, step and exit."""

from __future__ import annotations

from functools import cache, partial

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.patches import Patch, applied
from lanewise.ir.types import PTR, FloatType
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Lockstep
from lanewise.verify.algebra.diagrams import TRUE
from lanewise.verify.changes.snapshots import FunctionState
from lanewise.verify.evolution.bounds import Bounds, Choice, established
from lanewise.verify.evolution.counts import count_of
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.facts.metadata import check_operations
from lanewise.verify.loops.accesses import ACCESSES, Accesses
from lanewise.verify.loops.counting import Counting
from lanewise.verify.loops.dependences import Dependences
from lanewise.verify.loops.frame import Frame
from lanewise.verify.loops.further_loads import Extent, FurtherLoads, extents_of
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.inner_loops import InnerLoop
from lanewise.verify.loops.old_lanes import OldLanes
from lanewise.verify.loops.sums import neutral, total
from lanewise.verify.loops.symbols import Symbols
from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.verdict import Verdict, require


def check_lockstep(function: Function, patch: Patch, witness: Lockstep, before: FunctionState) -> Verdict:
    require(function.module.layout.bits(PTR) == function.module.layout.index_bits(PTR) == 64, "pointers have 64 bits")
    old = OldLanes(Symbols(function, patch.added), witness)
    old.run()
    check_operations(old.instructions, (each for each in patch.added if each.op != "br"))
    extents = extents_of(old)
    with applied(function, patch):
        proof = _Induction(old, Frame(before, FunctionState(function), old.nest), extents)
        proof.step()
        proof.exit()
    dependences = Dependences(old, proof.accesses.times)
    dependences.check_order(proof.bounds)
    for bounds in proof.counting.repeats:
        dependences.check_repeats(bounds)
    return Verdict("proved-fast-math" if any(isinstance(phi.type, FloatType) for phi in old.sums) else "proved")


class _Induction:
    """Making it proves the entry."""

    def __init__(self, old: OldLanes, frame: Frame, extents: dict[Instruction, Extent]) -> None:
        self.old, self.frame, self.conditions, self.witness = old, frame, old.conditions, old.witness
        self.group = Group(old)
        self.carried = {phi: new for phi, new in self.witness.carried.items() if new in old.symbols.added}
        self.last = old.iterations[-1]
        self.visited = {frame.resume, *self.group.nest.blocks}
        require(self.visited <= frame.blocks, "the new loop is new")
        self.bounds = self._settled(self._set_up())
        self.counting = Counting(self.group, self.bounds)
        self.accesses = Accesses(self.group, FurtherLoads(self.group, self.bounds, extents))
        self._enter()

    def step(self) -> None:
        group, old, conditions, nest = self.group, self.old, self.conditions, self.group.nest
        self._level(nest, TRUE)
        finishing = conditions.some(group.paths[nest.latch, to] for to in nest.latch.successors)
        self._end_iteration(nest, finishing)
        require(
            conditions.implies(finishing, self.last.paths[old.nest.latch]), "the group is given up if a lane leaves"
        )
        for phi, new in self.carried.items():
            lanes = range(group.vf) if phi in old.sums else [group.vf - 1]
            for lane, found in zip(lanes, group.lanes(nest.nexts[new]), strict=True):
                group.refines(old.value(old.nest.nexts[phi], lane), found, finishing, "what the loop carries")

    def exit(self) -> None:
        """Each way out of the new loop passes one block, and no other way does."""
        group, nest, frame = self.group, self.group.nest, self.frame
        for block in dict.fromkeys(to for _, to in nest.exits if to not in nest.blocks):
            is_done = nest.latch in block.predecessors
            is_own = nest.blocks.issuperset(block.predecessors) and not (is_done and block.predecessors[1:])
            require(block in frame.blocks and is_own and not block.phis, "the new loop has exits of its own")
            self.visited.add(block)
            path = group.arriving(block)
            for it in list(block)[:-1]:
                group.compute(it, path)
            group.branch(end := block.terminator, path)
            if is_done:
                ends = end.targets == (frame.exit, frame.resume) and self.counting.is_end(end.operands[0])
                require(ends, "the old loop resumes just if iterations are left")
                self._give_results(block, path)
            else:
                require(end.targets == (frame.resume,), "the old loop resumes where a group is given up")
            self._resume(block, path, is_done)
        require(self.visited == frame.blocks and not group.unchecked, "all new code has a part in the proof")

    def _set_up(self) -> list[Choice]:
        """Runs the blocks before the loop. Returns what their tests establish."""
        group, frame, block, found = self.group, self.frame, self.frame.first, list[Choice]()
        while block is not group.nest.header:
            require(block in frame.blocks - self.visited and len(block.branches) == 1, "the checks form one line")
            self.visited.add(block)
            for it in list(block)[:-1]:
                group.set_up(it)
            group.branch(end := block.terminator, TRUE)
            if end.operands:
                starts = self.old.nest.starts
                resumes = end.targets[1] is frame.resume and all(self._resumed(x, block) is starts[x] for x in starts)
                require(resumes, "a failed check leads to the old loop as it was")
                found += established(end.operands[0], group.evolution)
            block = end.targets[0]
        return found

    def _settled(self, given: list[Choice]) -> Bounds:
        """Each comparison that is said to have one outcome may rest on those before it."""
        old, evolution = self.old, self.old.new_evolution()
        for test, outcome in self.witness.settled.items():
            bounds = Bounds(old.atoms, partial(count_of, evolution=evolution), given)
            require(bounds.decides(test, outcome, evolution), "the checks settle a comparison")
            evolution.settle(test, outcome)
        return Bounds(old.atoms, cache(partial(count_of, evolution=old.evolution)), given)

    def _enter(self) -> None:
        group, old, symbols, nest = self.group, self.old, self.old.symbols, self.group.nest
        planned, carried = self.counting.planned, self.carried
        require(len({planned, *carried.values()}) == len(carried) + 1, "the witness fits")
        require(nest.starts.keys() == {planned, *carried.values()}, "each new phi has a meaning")
        group.values[planned] = [Lane(symbols.symbol(planned, planned.type).value)]
        for phi, new in carried.items():
            require(phi in old.nest.starts and new.type.scalar is phi.type, "the witness fits")
            start = neutral(old.sums[phi].op, phi.type) if phi in old.sums else old.nest.starts[phi]
            for found in group.lanes(nest.starts[new]):
                group.refines(symbols.outside(start)[0], found, TRUE, "what the loop starts with")
            group.values[new] = [old.value(phi, lane) for lane in range(new.type.count)]

    def _level(self, loop: Nest, path: int) -> None:
        group, accesses, has_phis = self.group, self.accesses, {loop.header}
        for node in loop.nodes:
            if isinstance(node, Nest):
                inner, has_stored = InnerLoop(group, node), accesses.has_stored
                self._level(node, inner.enter())
                self._end_iteration(node, inner.finishing)
                inner.leave()
                has_phis.add(inner.after)
                require(len(node.exits) == 1 or not (has_stored or accesses.has_stored), "no store precedes an exit")
                continue
            here = path if node is loop.header else group.arriving(node)
            for it in node:
                if it.op != "phi" or node not in has_phis:
                    self._run(it, here)
            if node is not group.nest.latch and not group.nest.blocks.issuperset(node.successors):
                require(not accesses.has_stored, "no store precedes an exit")

    def _run(self, it: Instruction, path: int) -> None:
        group = self.group
        if it.op in ACCESSES:
            self.accesses.run(it, path)
        elif it.op == "phi":
            group.join(it, path)
        elif not it.next:
            group.branch(it, path)
        else:
            group.compute(it, path)
            if it is self.counting.following:  # it stays below the old count plus a group, so it does not overflow
                group.values[it] = [Lane(group.values[it][0].value)]

    def _end_iteration(self, loop: Nest, finishing: int) -> None:
        """Whatever a lane does in it has been done."""
        group, conditions = self.group, self.conditions
        self.accesses.check_stores(loop, finishing)
        for inner in loop.children:
            twin = group.twins[inner]
            entered = conditions.some(self.old.arriving((twin.entry, twin.header), lane) for lane in range(group.vf))
            runs = conditions.implies(conditions.both(entered, finishing), group.paths[inner.entry, inner.header])
            require(runs, "no inner loop is skipped that a lane enters")

    def _resumed(self, phi: Instruction, source: Block) -> Value:
        value = phi.incoming(self.frame.resume)
        return value.incoming(source) if isinstance(value, Instruction) and value.block is self.frame.resume else value

    def _resume(self, source: Block, path: int, is_done: bool) -> None:
        """The old loop's phis get the state after the group, or else that before it."""
        group, old, vf = self.group, self.old, self.group.vf
        for phi, following in old.nest.nexts.items():
            value, state = self._resumed(phi, source), old.value(following, vf - 1) if is_done else old.value(phi, 0)
            if phi in old.inductions:
                require(group.is_closed_form(phi, vf * is_done, state, value, 0, path), "the old loop resumes in step")
            else:
                state = self._total(phi, is_done) if phi in old.sums else state
                group.refines(state, group.lanes(value)[0], path, "what the old loop resumes with")

    def _give_results(self, source: Block, path: int) -> None:
        group, old = self.group, self.old
        totals = {old.nest.nexts[phi]: phi for phi in old.sums}
        for phi in self.frame.exit.phis:
            value = phi.incoming(old.nest.latch)
            require(value in totals or value not in old.links, "only a finished total is read")
            result = self._total(totals[value], True) if value in totals else old.value(value, group.vf - 1)
            group.refines(result, group.lanes(phi.incoming(source))[0], path, "a result of the loop")

    def _total(self, phi: Instruction, is_done: bool) -> Lane:
        require(phi in self.carried, "a total is kept")
        group, new = self.group, self.carried[phi]
        parts, start = group.lanes(group.nest.nexts[new] if is_done else new), self.old.nest.starts[phi]
        return total(group.symbols, self.old.sums[phi].op, group.symbols.outside(start)[0], parts, new.type)
