"""Runs the old loop's body once for each lane of a group. Each inner loop runs one iteration, from any state."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import IntType
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Edge, Lockstep
from lanewise.verify.algebra.diagrams import FALSE, TRUE
from lanewise.verify.evolution.evolution import Evolution, tracks
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import Atom, Atoms
from lanewise.verify.loops.sums import RELAXING, Sum, sum_of
from lanewise.verify.loops.symbols import Symbols
from lanewise.verify.semantics.attributes import behaviour, result_attributes
from lanewise.verify.semantics.instructions import COMPUTING
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.verdict import require

Cut = tuple[Instruction, int]  # a new value, and one of its lanes


@dataclass
class Iteration:
    """One lane. A path is true only if the old loop does come to this iteration."""

    values: dict[Value, Lane] = field(default_factory=dict)
    paths: dict[Block | Edge, int] = field(default_factory=dict)  # within the iteration in hand of each inner loop
    left: dict[Edge, int] = field(default_factory=dict)  # an inner loop has ended, and by this edge
    quits: dict[Nest, int] = field(default_factory=dict)  # an inner loop ends by leaving the outermost one too
    quits_now: dict[Nest, int] = field(default_factory=dict)  # the iteration in hand does


class OldLanes:
    def __init__(self, symbols: Symbols, witness: Lockstep) -> None:
        self.symbols, self.witness, self.conditions = symbols, witness, symbols.conditions
        self.nest, self.atoms = Nest(*witness.old), Atoms()
        self.instructions = list(self.nest.instructions())
        self.evolution = self.new_evolution()
        self.evolution.settled.update(witness.settled.items())
        self.sums: dict[Instruction, Sum] = {
            phi: sum_of(phi, self.nest) for phi, new in witness.carried.items() if new.type.count > 1
        }
        self.links = {link for each in self.sums.values() for link in each.links}
        self.inductions = {
            phi
            for loop in self.nest
            for phi in loop.starts
            if tracks(phi) and phi not in witness.carried and phi not in self.links and self.evolution.step(phi)
        }
        self.stands_for: dict[Instruction, tuple[Instruction, list[range]]] = {}  # the old lanes, for each of its own
        self.elements: dict[tuple[Instruction, int], Cut] = {}  # the new access that does an old one, in a lane
        self._read_witness()
        self.cuts: dict[Cut, Lane] = {}
        self.iterations: list[Iteration] = []

    def new_evolution(self) -> Evolution:
        nest = self.nest

        def name(value: Value, lane: int) -> Atom:
            if isinstance(value, Instruction) and nest.defines(value):
                return Atom(value, nest.level[value.parent])
            return Atom(self.symbols.outside(value)[lane].value)

        loops = {loop.header: (loop, loop) for loop in nest}
        return Evolution(self.atoms, self.symbols.layout, loops, name, self.symbols.frozen)

    def run(self) -> None:
        """The latch leads back in all lanes but the last; `counting.py` shows that."""
        nest, path = self.nest, TRUE
        for lane in range(self.witness.vf):
            self.conditions.lane = lane
            self.iterations.append(Iteration())
            for phi in nest.starts:
                self.iterations[lane].values[phi] = self._carried(phi, lane)
            self._level(nest, path, lane)
            path = self.iterations[lane].paths[nest.latch]

    def value(self, value: Value, lane: int) -> Lane:
        return self.iterations[lane].values.get(value) or self.symbols.outside(value)[0]

    def is_running(self, loop: Nest, lane: int) -> int:
        """The variable that says whether a lane which has entered an inner loop is still in it."""
        return self.conditions.named("running", loop, lane) if loop.header in self.witness.running else TRUE

    def way_out(self, edge: Edge, loop: Nest, lane: int) -> int:
        """Whether a lane that comes out of an inner loop has taken this edge. Just one of them is true."""
        flags, exits, found = self.witness.left_by, self.exits(loop), TRUE
        for each in exits[:-1]:
            is_shared = each in flags and flags[each].type.count == 1
            taken = self.conditions.named("left by", each, 0 if is_shared else lane)
            if each == edge:
                return self.conditions.both(found, taken)
            found = self.conditions.without(found, taken)
        return found

    def exits(self, loop: Nest) -> list[Edge]:
        """Those that stay in the outermost loop."""
        return [edge for edge in loop.exits if edge[1] in self.nest.blocks]

    def _read_witness(self) -> None:
        vf, added, inside = self.witness.vf, self.symbols.added, set(self.instructions)
        for old, made in self.witness.values.items():
            count = made[0].type.count if len(made) == 1 else len(made)
            require(old in inside and old not in self.witness.carried and count in (1, vf), "the witness fits")
            for at, new in enumerate(made):
                is_narrow = old.op not in ("phi", "call", "freeze") and isinstance(new.type.scalar, IntType)
                is_alike = new.type.scalar is old.type or (is_narrow and new.type.scalar.bits < old.type.bits)
                require(new not in self.stands_for and is_alike, "the witness fits")
                lanes = [range(at, at + 1)] if made[1:] else [range(vf)] if count == 1 else _each_lane(vf)
                if new in added:
                    self.stands_for[new] = old, lanes
        for new, elements in self.witness.accesses.items():
            for at, element in enumerate(elements if new in added else ()):
                for lane in element.lanes if element else ():
                    assert element
                    is_new = self.elements.setdefault((element.access, lane), (new, at)) == (new, at)
                    require(is_new and element.access in inside and 0 <= lane < vf, "no access is done twice")
        for it in self.instructions:
            loop = self.nest.level[it.parent]
            leaves = [user for user in it.users if not loop.defines(user)]
            require(all(user.op == "phi" and user.targets[0] in loop.blocks for user in leaves), "the loop is closed")

    def _cut(self, it: Instruction, lane: int) -> Lane:
        made = self.witness.values.get(it, ())
        new = made[lane % len(made)] if made else None
        name: Hashable = (it, lane) if new not in self.stands_for else (new, lane % new.type.count)
        return self.symbols.symbol(name, it.type, None if it in self.links else it)

    def _define(self, it: Instruction, lane: int, found: Lane) -> None:
        self.iterations[lane].values[it] = found
        if made := self.witness.values.get(it):
            new = made[lane % len(made)]
            self.cuts.setdefault((new, lane % new.type.count), found)

    def _carried(self, phi: Instruction, lane: int) -> Lane:
        """A phi of the outermost loop."""
        if new := self.witness.carried.get(phi):
            if lane and phi not in self.sums:
                return self.value(self.nest.nexts[phi], lane - 1)
            return self.symbols.symbol((new, lane), phi.type, None if phi in self.sums else phi)
        require(phi in self.inductions, "each phi is carried on, or has a closed form")
        earlier = self.value(self.nest.nexts[phi], lane - 1) if lane else self.value(self.nest.starts[phi], 0)
        self._define(phi, lane, found := self._induction(phi, lane, earlier))
        return found

    def _induction(self, phi: Instruction, lane: int, earlier: Lane) -> Lane:
        """It keeps the poison and the object of what it was."""
        cut = self._cut(phi, lane)
        return Lane(cut.value, cut.poison | earlier.poison, earlier.object)

    def _level(self, loop: Nest, path: int, lane: int) -> None:
        conditions, now = self.conditions, self.iterations[lane]
        for node in loop.nodes:
            if isinstance(node, Nest):
                self._inner_loop(node, lane)
                continue
            edges = [self.arriving((source, node), lane) for source in node.predecessors if node is not loop.header]
            now.paths[node] = conditions.some(edges) if edges else path
            for it in node:
                if it.op != "phi" or edges:
                    self._step(it, now.paths[node], lane)
        own = [now.paths[at, to] for at, to in loop.exits if loop.level[at] is loop and to not in self.nest.blocks]
        now.quits_now[loop] = conditions.some([*own, *(now.quits[each] for each in loop.children)])
        for phi in self.inductions.intersection(loop.starts):
            require(self.value(loop.nexts[phi], lane).object is now.values[phi].object, "a pointer keeps its object")

    def arriving(self, edge: Edge, lane: int) -> int:
        now = self.iterations[lane]
        return now.left[edge] if edge in now.left else now.paths[edge]

    def _inner_loop(self, loop: Nest, lane: int) -> None:
        conditions, now, exits = self.conditions, self.iterations[lane], self.exits(loop)
        is_plain = all(loop.parent and to in loop.parent.blocks and len(to.branches) == 1 for _, to in exits)
        require(exits and is_plain, "an inner loop leaves for blocks of its own")
        entered = self.arriving((loop.entry, loop.header), lane)
        for phi, start in loop.starts.items():
            is_induction = phi in self.inductions
            found = self._induction(phi, lane, self.value(start, lane)) if is_induction else self._cut(phi, lane)
            self._define(phi, lane, found)
        self._level(loop, conditions.both(entered, self.is_running(loop, lane)), lane)
        quits = conditions.named("quits", loop, lane) if len(exits) < len(loop.exits) else FALSE
        now.quits[loop] = conditions.both(entered, quits)
        for edge in exits:
            now.left[edge] = conditions.both(conditions.without(entered, quits), self.way_out(edge, loop, lane))

    def _step(self, it: Instruction, path: int, lane: int) -> None:
        symbols, conditions, now = self.symbols, self.conditions, self.iterations[lane]
        operands = [self.value(each, lane) for each in it.operands]
        if it.op == "br":
            taken = conditions.of(operands[0].value) if operands else TRUE
            conditions.undefined(path, operands[0].poison if operands else 0)
            for to, way in zip(it.targets, (conditions.both(path, taken), conditions.without(path, taken))):
                now.paths[it.parent, to] = way
        elif it.op == "phi":
            source = self.nest.level[it.targets[0]]
            if len(operands) == 1 and (it.parent in source.blocks or not source.defines(it.operands[0])):
                if it not in self.witness.values:
                    return self._define(it, lane, operands[0])
            cut, objects = self._cut(it, lane), {each.object for each in operands}
            is_join = len(objects) == 1 and it.parent in source.blocks
            self._define(it, lane, Lane(cut.value, cut.poison, objects.pop()) if is_join else cut)
        elif it.op in ("load", "store"):
            conditions.undefined(path, operands[-1].poison)
            if it.op == "load":
                found = now.values[it] = symbols.symbol(self.elements.get((it, lane), (it, lane)), it.type, it)
                conditions.undefined(path, found.poison * ("noundef" in result_attributes(it, symbols.module)))
        else:
            self._define(it, lane, self._computed(it, [[each] for each in operands], path, lane))

    def _computed(self, it: Instruction, operands: list[Lanes], path: int, lane: int) -> Lane:
        symbols = self.symbols
        if it.op in ("call", "freeze"):  # the new code is to do the same again
            require(it.op == "freeze" or behaviour(it, symbols.module).is_pure, "the loop calls nothing with effects")
            cut = self._cut(it, lane)
            return Lane(cut.value, cut.poison * (it.op == "call"), cut.object)
        require(it.op in COMPUTING and it.type.count == 1, f"an instruction {it.op} can run in a lane")
        done = it
        if it in self.links:  # a part of a total may overflow where the total does not
            done = it.copy()
            done.flags, done.call = it.flags & RELAXING, None
        (found,), undefined = symbols.instructions.run(done, operands)
        self.conditions.undefined(path, undefined)
        if it in self.witness.settled:
            return Lane(symbols.terms.const(1, self.witness.settled[it]), found.poison)
        return found


def _each_lane(vf: int) -> list[range]:
    return [range(lane, lane + 1) for lane in range(vf)]
