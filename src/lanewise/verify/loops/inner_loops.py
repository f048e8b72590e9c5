"""The induction for an inner loop: lanes keep step, it ends when all have, and a finished lane keeps its results."""

from __future__ import annotations

from lanewise.ir.function import Instruction
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Edge
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.loops.group import Group
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.verdict import require


class InnerLoop:
    def __init__(self, group: Group, loop: Nest) -> None:
        self.group, self.old, self.conditions = group, group.old, group.conditions
        self.loop, self.twin = loop, group.twins[loop]
        self.path = group.paths[loop.entry, loop.header]
        self.entered = [self.old.arriving((self.twin.entry, self.twin.header), lane) for lane in range(group.vf)]
        self.active = [each.paths[self.twin.header] for each in self.old.iterations]
        self.again = [each.paths[self.twin.latch, self.twin.header] for each in self.old.iterations]
        self.mask = group.witness.running.get(self.twin.header)
        require(not self.mask or (self.mask in loop.starts and self.mask.type.count == group.vf), "the witness fits")
        exits = [edge for edge in loop.exits if edge[1] in group.nest.blocks]
        require([at for at, _ in exits] == [loop.latch] and len(exits[0][1].branches) == 1, "a loop ends at its latch")
        self.after = exits[0][1]
        self.flags = {new: edge for edge in self.old.exits(self.twin) if (new := group.witness.left_by.get(edge))}
        self.flags = {phi: self.flags[phi] for phi in self.after.phis if phi in self.flags}
        self._unset = {self._keeper(phi) for phi in self.flags} if self.mask else set()  # while a lane runs

    def enter(self) -> int:
        """Gives the header's phis any related values, and returns the path of an iteration."""
        group, conditions = self.group, self.conditions
        require(conditions.implies(self.path, conditions.some(self.entered)), "no loop runs that no lane enters")
        self._relate(self.loop.starts, self.twin.starts, self.entered, self.path)
        group.values.update([(phi, self._any_state(phi)) for phi in self.loop.starts])
        return conditions.both(self.path, conditions.some(self.active))

    def leave(self) -> None:
        """Relates the states at the back edge, and gives the phis after the loop their cut points."""
        group, conditions, loop = self.group, self.conditions, self.loop
        back, latch = group.paths[loop.latch, loop.header], self.finishing
        for now, again in zip(self.old.iterations, self.again):
            require(not conditions.both(now.quits_now[self.twin], latch), "the group is given up if a lane leaves")
            require(conditions.implies(conditions.both(again, latch), back), "an inner loop goes on while a lane does")
        require(conditions.implies(back, conditions.some(self.again)), "an inner loop ends when all lanes have")
        self._relate(loop.nexts, self.twin.nexts, self.again, back)
        results = {phi: self._result(phi) for phi in self.after.phis}
        for it in loop.instructions():
            group.values.pop(it, None)
        group.values.update(results.items())
        group.unchecked -= {*results, *loop.starts}
        quits = conditions.some(each.quits[self.twin] for each in self.old.iterations)
        group.paths[loop.latch, self.after] = conditions.without(self.path, quits)

    @property
    def finishing(self) -> int:
        """The path to the end of an iteration."""
        return self.conditions.some(self.group.paths[self.loop.latch, to] for to in (self.loop.header, self.after))

    def _any_state(self, phi: Instruction) -> Lanes:
        group, conditions = self.group, self.conditions
        if phi in self.old.stands_for:
            return [self.old.cuts[phi, at] for at in range(phi.type.count)]
        lanes = [group.symbols.symbol((phi, at), phi.type.scalar) for at in range(phi.type.count)]
        if phi is self.mask or phi in self._unset:
            assert self.mask
            for at, symbol in enumerate(lanes):
                conditions.lane, start = at, group.truth(self.loop.starts[self.mask], self.path, at)
                running = conditions.both(start, self.old.is_running(self.twin, at))
                state = running if phi is self.mask else conditions.without(conditions.of(symbol.value), running)
                lanes[at] = Lane(conditions.term(state))
        return lanes if phi.type.count > 1 else [Lane(lanes[0].value, 0, lanes[0].object)]

    def _relate(
        self, new: dict[Instruction, Value], old: dict[Instruction, Value], going: list[int], path: int
    ) -> None:
        """On an edge into the header. `going` has the paths on which each old lane takes its own."""
        group, conditions = self.group, self.conditions
        for lane, (entered, goes) in enumerate(zip(self.entered, going)):
            runs = group.truth(new[self.mask], path, lane) if self.mask else path
            here = conditions.both(path, entered)
            require(conditions.both(here, runs) == conditions.both(path, goes), "lanes keep step in an inner loop")
            if self.mask:
                start, runs = group.truth(self.loop.starts[self.mask], self.path, lane), conditions.both(path, runs)
                require(conditions.implies(runs, start), "no lane joins an inner loop late")
                for phi in self._unset:
                    require(not conditions.both(runs, group.truth(new[phi], path, lane)), "a running lane has not left")
        for phi, value in new.items():
            if phi in self.old.stands_for:
                theirs, each_lane = self.old.stands_for[phi]
                require(theirs in old and phi is not self.mask and phi not in self._unset, "the witness fits")
                for at, lane in ((at, lane) for at, lanes in enumerate(each_lane) for lane in lanes):
                    before, way = self.old.value(old[theirs], lane), conditions.both(path, going[lane])
                    group.refines(before, group.lanes(value)[at], way, "what an inner loop carries")
            elif phi.type.count == 1:
                require(conditions.never(path, group.lanes(value)[0].poison), "a new counter is not poison")

    def _keeper(self, result: Instruction) -> Instruction:
        """The header's phi that holds a result from the iteration in which its lane has left."""
        found = [phi for phi, value in self.loop.nexts.items() if value is result.operands[0]]
        require(found and result.type.count == self.group.vf, "a lane's results outlast it")
        return found[0]

    def _result(self, phi: Instruction) -> Lanes:
        group, conditions, count = self.group, self.conditions, phi.type.count
        if phi in self.flags:
            require(count in (1, group.vf), "the witness fits")
            for lane in range(group.vf):
                for edge in self.old.exits(self.twin):
                    self._is_given(phi, lane, edge, Lane(group.symbols.terms.const(1, edge == self.flags[phi])))
            each_lane = [range(group.vf)] if count == 1 else [range(at, at + 1) for at in range(count)]
            return [self._flag(self.flags[phi], lanes) for lanes in each_lane]
        if phi not in self.old.stands_for:
            return [group.symbols.symbol((phi, at), phi.type.scalar) for at in range(count)]
        theirs, _ = self.old.stands_for[phi]
        edge = theirs.targets[0] if theirs.op == "phi" else theirs.parent, theirs.parent
        require(edge in self.old.exits(self.twin), "the witness fits")
        for lane in range(group.vf):
            conditions.lane = lane
            self._is_given(phi, lane, edge, self.old.value(theirs.operands[0], lane))
        return [self.old.cuts[phi, at] for at in range(count)]

    def _is_given(self, result: Instruction, lane: int, edge: Edge, value: Lane) -> None:
        """A result gets `value` when the lane leaves by `edge`, and keeps it."""
        group, conditions = self.group, self.conditions
        found = group.lanes(result.operands[0])[lane % result.type.count]
        leaves = conditions.both(self.finishing, self.old.iterations[lane].paths[edge])
        group.refines(value, found, leaves, "the result of an inner loop")
        if self.mask:
            has_left = conditions.without(conditions.both(self.finishing, self.entered[lane]), self.active[lane])
            group.refines(group.lanes(self._keeper(result))[lane], found, has_left, "the result of a finished lane")

    def _flag(self, edge: Edge, lanes: range) -> Lane:
        conditions, iterations = self.conditions, self.old.iterations
        comes_out = conditions.some(iterations[lane].left[each] for lane in lanes for each in self.old.exits(self.twin))
        taken = conditions.some(iterations[lane].left[edge] for lane in lanes)
        return conditions.only_on(comes_out, Lane(conditions.term(taken)))
