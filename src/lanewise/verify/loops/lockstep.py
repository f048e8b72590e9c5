"""The proof of a vector loop: entry, step and exit."""

from __future__ import annotations

from lanewise.ir.function import Function, Instruction
from lanewise.ir.patches import Patch, applied
from lanewise.ir.types import PTR, FloatType
from lanewise.ir.witnesses import Lockstep
from lanewise.verify.algebra.diagrams import TRUE
from lanewise.verify.changes.snapshots import FunctionState
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.facts.metadata import check_operations
from lanewise.verify.loops.accesses import ACCESSES, Accesses
from lanewise.verify.loops.calls import is_negative, is_square_root, sets_errno
from lanewise.verify.loops.counting import Counting
from lanewise.verify.loops.cursors import Cursors
from lanewise.verify.loops.dependences import Dependences
from lanewise.verify.loops.entry import check_entry
from lanewise.verify.loops.fixed_places import check_place
from lanewise.verify.loops.frame import Frame
from lanewise.verify.loops.further_loads import Extent, FurtherLoads, extents_of
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.inner_loops import InnerLoop
from lanewise.verify.loops.lookups import looked_up
from lanewise.verify.loops.old_lanes import OldLanes
from lanewise.verify.loops.small_loads import check_small_loads
from lanewise.verify.loops.states import States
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
        proof = _Induction(old, Frame(before, before.again(), old.nest), extents)
        proof.step()
        misses = proof.accesses.misses()
        proof.exit()
    dependences = Dependences(old, proof.accesses.times, proof.cursors.atoms)
    dependences.misses = misses
    dependences.check_order(proof.bounds)
    dependences.check_invariants(proof.bounds)
    dependences.check_errno()
    for bounds in proof.counting.repeats:
        dependences.check_repeats(bounds)
    regroups = any(isinstance(phi.type, FloatType) for phi in old.sums)
    calls_others = any(it.callee != made[0].callee for it, made in witness.values.items() if it.op == "call")
    return Verdict("proved-fast-math" if regroups or calls_others else "proved")


class _Induction:
    """Making it proves the entry."""

    def __init__(self, old: OldLanes, frame: Frame, extents: dict[Instruction, Extent]) -> None:
        self.old, self.frame, self.conditions, self.witness = old, frame, old.conditions, old.witness
        self.group = Group(old)
        self.limits, self.visited = check_entry(self.group, frame)
        self.bounds, self.counting = self.limits.bounds, Counting(self.group, self.limits)
        self.accesses = Accesses(self.group, FurtherLoads(self.group, self.bounds, extents))
        assert isinstance(self.counting.planned, Instruction)
        self.states = States(self.group, self.limits, self.counting.planned)
        self.cursors = Cursors(self.group, self.limits)

    def step(self) -> None:
        group, old, conditions, nest = self.group, self.old, self.conditions, self.group.nest
        self._level(nest, TRUE)
        finishing = conditions.some(group.paths[nest.latch, to] for to in nest.latch.successors)
        self._end_iteration(nest, finishing)
        for lane, exists in enumerate(old.exists):
            completes = conditions.implies(conditions.both(finishing, exists), old.completes(lane))
            require(completes, "the group is given up if a lane leaves")
        self.states.check_step(finishing)
        self.cursors.check_step(finishing)
        self._check_calls()
        if self.witness.small_loads:
            check_small_loads(group, self.witness.small_loads)
        for place in self.witness.places:
            check_place(group, place)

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
            if not is_done or not self.witness.ends:
                resumes = end.targets == (frame.resume,) and not (is_done and self.witness.active)
                require(resumes, "the old loop resumes where a group is given up")
            elif self.witness.active:
                require(
                    end.targets == (frame.exit,) and self.limits.is_count(self.witness.total), "no iteration is left"
                )
            else:
                ends = end.targets == (frame.exit, frame.resume) and self.counting.is_end(end.operands[0])
                require(ends, "the old loop resumes just if iterations are left")
            if frame.resume in end.targets:
                self.states.check_resumed({it: frame.resumed(it, block) for it in self.old.nest.starts}, path, is_done)
            for phi in frame.exit.phis if frame.exit in end.targets else ():
                self.states.check_result(phi.incoming(self.old.nest.latch), phi.incoming(block), path)
        require(self.visited == frame.blocks and not group.unchecked, "all new code has a part in the proof")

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
        if it in self.witness.packed:
            self.accesses.note_store(it, *self.cursors.store(it, path))
        elif it in self.cursors.parts:
            group.values[it] = [group.symbols.symbol((it, at), it.type.scalar) for at in range(it.type.count)]
        elif it in self.witness.lookups:
            require(it.parent in group.nest.nodes, "a value stays in its loop")
            group.values[it] = looked_up(group, it, self.witness.lookups[it], path)
        elif it.op in ACCESSES:
            self.accesses.run(it, path)
        elif it.op == "phi":
            group.join(it, path)
        elif not it.next:
            group.branch(it, path)
        else:
            group.compute(it, path)
            if it is self.counting.following:  # it stays below the old count plus a group, so it does not overflow
                group.values[it] = [Lane(group.values[it][0].value)]
            elif it is self.witness.active:
                require(self.counting.is_mask(it), "just the lanes below the total are active")
                group.values[it] = [Lane(self.conditions.term(each)) for each in self.old.exists]

    def _end_iteration(self, loop: Nest, finishing: int) -> None:
        """Whatever a lane does in it has been done."""
        group, conditions = self.group, self.conditions
        self.accesses.check_stores(loop, finishing)
        for root in (it for it in self.old.instructions if self.old.nest.level[it.parent] is group.twins[loop]):
            for lane, now in enumerate(
                self.old.iterations if root.op == "call" and is_square_root(root, group.symbols.module) else ()
            ):
                test = is_negative(root, self.old.value(root.operands[0], lane), group.symbols)
                here = conditions.both(finishing, now.paths[root.parent])
                require(not conditions.both(here, conditions.of(test.value)), "no square root sets errno")
        for inner in loop.children:
            twin = group.twins[inner]
            entered = conditions.some(self.old.arriving((twin.entry, twin.header), lane) for lane in range(group.vf))
            runs = conditions.implies(conditions.both(entered, finishing), group.paths[inner.entry, inner.header])
            require(runs, "no inner loop is skipped that a lane enters")

    def _check_calls(self) -> None:
        """The one call that may set `errno` is made by every lane, in order, in each group."""
        old, module, nest = self.old, self.group.symbols.module, self.group.nest
        calls = [it for it in old.instructions if sets_errno(it, module) and not is_square_root(it, module)]
        for call in calls:
            made = list(self.witness.values.get(call, ()))
            is_each = len(made) == self.group.vf and made == [it for it in made[0].parent if it in made]
            always = all(each.paths[call.parent] == TRUE for each in old.iterations) and len(old.nest.exits) == 1
            require(len(calls) == 1 and is_each and always and self.witness.ends, "errno ends up the same")
            require(made[0].parent in nest.nodes and nest.always_runs(made[0].parent), "errno ends up the same")
