"""Runs the old loop's body once for each lane of a group. Each inner loop runs one iteration, from any state."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cache
from itertools import product

from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import I1, I64, IntType
from lanewise.ir.values import ConstInt, Value, const_int
from lanewise.ir.witnesses import Edge, Lockstep
from lanewise.verify.algebra.diagrams import FALSE, TRUE
from lanewise.verify.evolution.evolution import Evolution, tracks
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import Atom, Atoms, Polynomial
from lanewise.verify.facts.intervals import Intervals
from lanewise.verify.facts.tables import table_read
from lanewise.verify.loops.calls import is_square_root, sets_errno, square_root
from lanewise.verify.loops.invariants import check_copies
from lanewise.verify.loops.selections import Selected
from lanewise.verify.loops.small_values import Guessed
from lanewise.verify.loops.sums import RELAXING, Sum, dependents, sum_of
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
        self.nest, self.atoms = Nest(*witness.old, left_out=witness.left_out), Atoms()
        self.instructions = list(self.nest.instructions())
        check_copies(self.nest, witness.hoisted)
        if witness.reenters:  # the loop may start from any state that it can come to
            states = {start: symbols.intervals.of(phi) for phi, start in self.nest.starts.items()}
            symbols.intervals = symbols.on_entry = Intervals(symbols.module, states)
        if witness.small or witness.small_loads:
            symbols.intervals = Guessed(symbols.on_entry, self.nest, witness)
        self.evolution = self.new_evolution()
        for value, constant in witness.fixed.items():
            self.evolution.fix(value, constant)
        self.evolution.settled.update(witness.settled.items())
        self.evolution.unwrapped.update(witness.unwrapped)
        self.selections = [Selected(each, self.nest, symbols) for each in witness.selections]
        selected = [phi for each in witness.selections for phi in each.phis]
        self.sums: dict[Instruction, Sum] = {it: sum_of(it, self.nest) for it in witness.parts if it not in selected}
        kinds = [*witness.carried, *witness.periodic, *self.sums, *selected]
        require(len(set(kinds)) == len(kinds) and self.nest.starts.keys() >= set(kinds), "the witness fits")
        require(witness.parts.keys() >= set(selected), "the witness fits")
        gathering: list[Sum | Selected] = [*self.sums.values(), *self.selections]
        self.links = {link for each in gathering for link in each.links}
        require(witness.carried.keys() >= witness.cursors.keys(), "the witness fits")
        self.links.update(link for phi in witness.cursors for link in dependents([phi], self.nest))
        self.inductions = {
            phi
            for loop in self.nest
            for phi in loop.starts
            if tracks(phi) and phi not in kinds and phi not in self.links and self.evolution.step(phi)
        }
        self.exists = [TRUE]  # for each lane: the old loop's count reaches it
        self._streams = cache(self.in_lane)
        self.stands_for: dict[Instruction, tuple[Instruction, list[range]]] = {}  # the old lanes, for each of its own
        self.elements: dict[tuple[Instruction, int], Cut] = {}  # the new access that does an old one, in a lane
        self.places = {it: place for place in witness.places for it in place}
        self._held: dict[Instruction, Lane] = {}  # what each of those holds by now, by its first access
        self._read_witness()
        self.cuts: dict[Cut, Lane] = {}
        self.iterations: list[Iteration] = []

    def new_evolution(self) -> Evolution:
        nest = self.nest

        def name(value: Value, lane: int) -> Atom:
            if isinstance(value, Instruction) and nest.defines(value):
                interval = self.symbols.intervals.of(value) if isinstance(value.type, IntType) else None
                return Atom(value, nest.level[value.parent], interval)
            return Atom(self.symbols.outside(value)[lane].value)

        loops = {loop.header: (loop, loop) for loop in nest}
        evolution = Evolution(self.atoms, self.symbols.layout, loops, name, self.symbols.is_whole)
        evolution.same = self.witness.hoisted
        return evolution

    def run(self) -> None:
        nest, conditions, path = self.nest, self.conditions, TRUE
        for lane in range(self.witness.vf):
            conditions.lane = lane
            if lane:
                exists = conditions.named("exists", lane) if self.witness.active else TRUE
                self.exists.append(conditions.both(self.exists[-1], exists))
            self.iterations.append(Iteration())
            for phi in nest.starts:
                self.iterations[lane].values[phi] = self._carried(phi, lane)
            self._level(nest, conditions.both(path, self.exists[lane]), lane)
            path = self.completes(lane)

    def completes(self, lane: int) -> int:
        """The lane takes no side exit. A latch that only counts leads back while lanes exist: see `counting.py`."""
        return self.iterations[lane].paths[
            self.nest.latch if self.witness.ends else (self.nest.latch, self.nest.header)
        ]

    def in_lane(self, polynomial: Polynomial, lane: int, later: Polynomial | None = None) -> Polynomial:
        """An old polynomial, in the atoms that the new code has; perhaps so many iterations `later` still."""

        def replacement(number: int) -> Polynomial | None:
            name, loop, interval = atom = self.atoms[number]
            if name is self.nest:
                return self.atoms.of(atom) + lane + (later or 0)
            if loop and isinstance(name, tuple):
                if (entry := self._table_entry(name[0], lane)) is not None:
                    return Polynomial() + (entry if name[1] else entry % (1 << name[0].type.bits))
                return self.atoms.of(Atom((self.value(name[0], lane).value, name[1]), loop, interval))
            return None

        return polynomial.substituted(replacement)

    def address(self, access: Instruction, lane: int) -> tuple[Polynomial, int]:
        """That of an access in a lane: a part that its neighbours share, and a constant."""
        address = self.evolution.of(access.pointer)
        return self._streams(address.symbolic, lane), address.offset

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

    def _table_entry(self, it: Value, lane: int) -> int | None:
        """In a loop that is a single group, a lane's number is its count."""
        if (
            self.witness.total is not const_int(I64, self.witness.vf)
            or not isinstance(it, Instruction)
            or it.op != "load"
        ):
            return None
        if not (table := table_read(it, self.symbols.module)):
            return None
        step, start = (self.evolution.of(it.pointer) - self.evolution.of(table[0])).split(self.atoms.counter(self.nest))
        at = (start.offset + step.offset * lane) // (it.type.bits // 8)
        return table[1][at] if step.is_constant and start.is_constant and 0 <= at < len(table[1]) else None

    def _read_witness(self) -> None:
        vf, added, inside = self.witness.vf, self.symbols.added, set(self.instructions)
        for old, made in self.witness.values.items():
            count = made[0].type.count if len(made) == 1 else len(made)
            is_carried = old in self.nest.starts and old not in self.inductions
            require(
                old in inside and not is_carried and old not in self.witness.hoisted and count in (1, vf),
                "the witness fits",
            )
            for at, new in enumerate(made):
                is_cut = old.op in ("call", "freeze") or (old.op == "phi" and new.op != "select")
                is_narrow = not is_cut and old not in self.links and isinstance(new.type.scalar, IntType)
                is_alike = new.type.scalar is old.type or (is_narrow and new.type.scalar.bits < old.type.bits)
                require(new not in self.stands_for and is_alike, "the witness fits")
                lanes = [range(at, at + 1)] if made[1:] else [range(vf)] if count == 1 else _each_lane(vf)
                if new in added:
                    self.stands_for[new] = old, lanes
        for new, elements in self.witness.accesses.items():
            for at, element in enumerate(elements if new in added else ()):
                for access, lane in product((element.access, *element.others), element.lanes) if element else ():
                    is_new = self.elements.setdefault((access, lane), (new, at)) == (new, at)
                    require(is_new and access in inside and 0 <= lane < vf, "no access is done twice")
        for new, store in self.witness.packed.items():
            require(store in inside and not any(store is each for each, _ in self.elements), "no access is done twice")
            self.elements.update(((store, lane), (new, lane)) for lane in range(vf))
        for it in self.instructions:
            loop = self.nest.level[it.parent]
            leaves = [user for user in it.users if not loop.defines(user) and user.block not in loop.left_out]
            sources = (at for user in leaves for each, at in loop.incoming(user) if each is it)
            is_closed = all(user.op == "phi" for user in leaves) and loop.blocks.issuperset(sources)
            require(is_closed, "the loop is closed")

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
        if new := self.witness.parts.get(phi):
            return self.symbols.symbol((new, lane), phi.type)
        if lane and phi in self.witness.cursors:  # `cursors.py` knows where it is
            return self._induction(phi, lane, self.value(phi, 0))
        if phi in self.witness.carried or phi in self.witness.periodic:
            if lane or phi in self.witness.periodic:
                return self.value(self.nest.nexts[phi], lane - 1) if lane else self.value(self.nest.starts[phi], 0)
            return self.symbols.symbol((self.witness.carried[phi], "carried"), phi.type, phi)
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
            sources = [each for each in node.predecessors if node is not loop.header and each not in loop.left_out]
            edges = [self.arriving((source, node), lane) for source in sources]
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
        incoming = self.nest.incoming(it) if it.op == "phi" else []
        read = [value for value, _ in incoming] if incoming else it.operands
        operands = [now.values.get(each) or symbols.outside(each)[0] for each in read]
        if it in self.witness.hoisted:
            now.values[it] = symbols.outside(self.witness.hoisted[it])[0]
        elif it.op == "br":
            taken = conditions.of(operands[0].value) if operands else TRUE
            conditions.undefined(path, operands[0].poison if operands else 0)
            for to, way in zip(it.targets, (conditions.both(path, taken), conditions.without(path, taken))):
                now.paths[it.parent, to] = way
        elif it.op == "phi":
            source = self.nest.level[incoming[0][1]]
            if len(operands) == 1 and (it.parent in source.blocks or not source.defines(incoming[0][0])):
                if it not in self.witness.values:
                    return self._define(it, lane, operands[0])
            if it.type is I1 and all(isinstance(each, ConstInt) for each in it.operands) and it.parent in source.blocks:
                ways = (self.arriving((at, it.parent), lane) for value, at in incoming if value is const_int(I1, 1))
                if self.witness.values.get(it, [it])[0].type.count == self.witness.vf:
                    return self._define(it, lane, Lane(conditions.term(conditions.some(ways))))
            cut, objects = self._cut(it, lane), {each.object for each in operands}
            is_join = len(objects) == 1 and it.parent in source.blocks
            self._define(it, lane, Lane(cut.value, cut.poison, objects.pop()) if is_join else cut)
        elif it.op in ("load", "store"):
            conditions.undefined(path, operands[-1].poison)
            first = self.places[it][0] if it in self.places and self.places[it][-1] not in self.witness.terms else None
            if it.op == "load" and first in self._held:
                now.values[it] = self._held[first]
            elif it.op == "load":
                found = now.values[it] = symbols.symbol(self.elements.get((it, lane), (it, lane)), it.type, it)
                conditions.undefined(path, found.poison * ("noundef" in result_attributes(it, symbols.module)))
            if first:
                self._held[first] = now.values[it] if it.op == "load" else operands[0]
        else:
            self._define(it, lane, self._computed(it, [[each] for each in operands], path, lane))

    def _computed(self, it: Instruction, operands: list[Lanes], path: int, lane: int) -> Lane:
        symbols = self.symbols
        if it.op == "call" and is_square_root(it, symbols.module):
            self.conditions.undefined(
                path, operands[0][0].poison * ("noundef" in it.call.arguments[0] if it.call else 0)
            )
            return square_root(it, operands[0][0], symbols)
        if it.op in ("call", "freeze"):  # the new code is to do the same again
            is_plain = it.op == "freeze" or behaviour(it, symbols.module).is_pure or sets_errno(it, symbols.module)
            require(is_plain, "the loop calls nothing with effects")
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
