"""Runs the new code for one group, and shows at each cut point that it refines the old lanes."""

from __future__ import annotations

from functools import cache

from lanewise.ir.function import Block, Instruction
from lanewise.ir.values import Poison, Value
from lanewise.ir.witnesses import Edge, Element
from lanewise.verify.algebra.diagrams import TRUE
from lanewise.verify.evolution.evolution import Evolution
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import Atom, Polynomial
from lanewise.verify.loops.calls import is_vector_version
from lanewise.verify.loops.narrowing import Narrowing
from lanewise.verify.loops.old_lanes import OldLanes
from lanewise.verify.semantics.attributes import behaviour
from lanewise.verify.semantics.instructions import COMPUTING, may_object
from lanewise.verify.semantics.intrinsics import is_hiding
from lanewise.verify.semantics.lanes import Lane, Lanes, choose
from lanewise.verify.symbolic.terms import COMMUTATIVE
from lanewise.verify.verdict import require


class Group:
    """The values of the new code. `paths` may be true where the group has been given up."""

    def __init__(self, old: OldLanes) -> None:
        self.old, self.symbols, self.conditions, self.witness = old, old.symbols, old.conditions, old.witness
        self.nest, self.vf = Nest(*old.witness.new), old.witness.vf
        self.values: dict[Value, Lanes] = {}
        self.paths: dict[Edge, int] = {}
        self.twins = {self.nest: old.nest}  # the old loop of each new one
        by_header = {self.witness.headers.get(each.header): each for each in old.nest if each.parent}
        for loop in self.nest:
            twins = [by_header.get(each.header) for each in loop.children]
            require(all(each and each.parent is self.twins[loop] for each in twins), "the loops nest alike")
            require(len(twins) == len(self.twins[loop].children), "no inner loop is left out")
            self.twins.update(zip(loop.children, filter(None, twins)))
        loops = {new.header: (new, twin) for new, twin in self.twins.items() if new.parent}
        self.evolution = Evolution(old.atoms, self.symbols.layout, loops, self._atom, self.symbols.is_whole)
        self.evolution.given[self.witness.done] = old.atoms.of(Atom(old.nest, old.nest))
        self.narrowing = Narrowing(self.symbols)
        self._bits_read = cache(self.narrowing.bits_read)
        self.unchecked = set(old.stands_for)
        self._thawed = set(self.symbols.frozen)  # those that no freeze has read yet

    def lanes(self, value: Value) -> Lanes:
        return self.values.get(value) or self.symbols.outside(value)

    def truth(self, value: Value, path: int, lane: int = 0) -> int:
        """A condition, or a lane of a mask, that has to be defined."""
        found = self.lanes(value)[lane]
        require(self.conditions.never(path, found.poison), "no condition or mask is poison")
        return self.conditions.of(found.value)

    def refines(self, old: Lane, new: Lane, path: int, what: str) -> None:
        require(self.conditions.refines(old, new, path), f"{what} stays the same")

    def is_closed_form(
        self, phi: Instruction, later: Polynomial | int, old: Lane, new: Value, at: int, path: int
    ) -> bool:
        """Whether lane `at` of `new` is an old induction, so many iterations after the first lane's."""
        found, form = self.lanes(new)[at], self.old.in_lane(self.old.evolution.of(phi, ""), 0, Polynomial() + later)
        like = Lane(old.value, found.poison, found.object)
        return (self.evolution.of(new, "", at) - form).vanishes(old.value.bits) and self.conditions.refines(
            old, like, path
        )

    def set_up(self, it: Instruction) -> None:
        """An instruction before the loop, which runs once."""
        if it.op == "freeze" and it.operands[0] in self._thawed:
            self._thawed.remove(it.operands[0])
            self.values[it] = [Lane(each.value, 0, each.object) for each in self.lanes(it.operands[0])]
        else:
            self.compute(it, TRUE)

    def arriving(self, block: Block) -> int:
        return self.conditions.some(self.paths[source, block] for source in block.predecessors)

    def branch(self, it: Instruction, path: int) -> None:
        require(it.op == "br", "the new code has only simple branches")
        taken = self.truth(it.operands[0], path) if it.operands else TRUE
        for to, way in zip(it.targets, (self.conditions.both(path, taken), self.conditions.without(path, taken))):
            self.paths[it.parent, to] = way

    def join(self, phi: Instruction, path: int) -> None:
        conditions = self.conditions
        ways = [(self.paths[source, phi.parent], each) for each, source in zip(phi.operands, phi.targets)]
        *others, (_, last) = ways = [way for way in ways if not isinstance(way[1], Poison)] or ways
        lanes = self.lanes(last)
        for way, value in others:
            lanes = [choose(self.symbols.terms, conditions.term(way), *pair) for pair in zip(self.lanes(value), lanes)]
        if len(ways) < len(phi.operands):
            lanes = [conditions.only_on(conditions.some(way for way, _ in ways), each) for each in lanes]
        self._define(phi, self.symbols.instructions.flagged(phi, lanes), path)

    def compute(self, it: Instruction, path: int) -> None:
        if is_hiding(it):
            return self._define(it, self.lanes(it.operands[0]), path)
        operands = [self.lanes(each) for each in it.operands]
        if it.op == "freeze":
            return self._define(it, [self.conditions.frozen(each) for each in operands[0]], path)
        if (
            it.op == "call" and (old := self.old.stands_for.get(it)) and old[0].op == "call"
        ):  # `_replaced` compares them
            return self._define(it, [self.old.cuts[it, at] for at in range(it.type.count)], path)
        is_pure = it.op in COMPUTING or (it.op == "call" and behaviour(it, self.symbols.module).is_pure)
        require(is_pure, f"a new {it.op} has no effect")
        lanes, undefined = self.symbols.instructions.run(it, operands)
        require(self.conditions.never(path, undefined), f"a new {it.op} has no undefined behaviour")
        if it.op in ("zext", "sext"):
            lanes = [self.narrowing.extended(it, *pair) for pair in zip(operands[0], lanes)]
        elif it.op == "bitcast":
            lanes = [self.narrowing.padded(each) for each in lanes]
        elif it.op == "icmp" and len(lanes) == self.vf and it not in self.old.stands_for:
            for self.conditions.lane, each in enumerate(lanes):  # a test of the new code's own lies with its lane's
                self.conditions.of(each.value)
        self._define(it, lanes, path)

    def _define(self, it: Instruction, lanes: Lanes, path: int) -> None:
        self.values[it] = lanes
        if it in self.witness.folded:
            elements, valid = self.witness.folded[it]
            require(len(elements) == len(lanes) and self.nest.level.get(it.parent) is self.nest, "the witness fits")
            self.values[it] = [self._folded(it, at, each, valid, path) for at, each in enumerate(elements)]
        elif it in self.old.stands_for:
            old, each_lane = self.old.stands_for[it]
            self.unchecked.discard(it)
            self.values[it] = [self._replaced(old, it, at, each, path) for at, each in enumerate(each_lane)]

    def _folded(self, new: Instruction, at: int, element: Element, valid: int, path: int) -> Lane:
        old, (lane,), _ = element
        require(self.old.nest.level.get(old.parent) is self.old.nest, "a value stays in its loop")
        here = self.conditions.both(path, self.old.iterations[lane].paths[old.parent])
        return self._equalled(old, lane, new, at, valid, here)

    def _replaced(self, old: Instruction, new: Instruction, at: int, lanes: range, path: int) -> Lane:
        """What a lane of `new` is taken to be from here on, once it is shown to refine these lanes of `old`."""
        conditions, found, cut = self.conditions, self.values[new][at], self.old.cuts[new, at]
        loop = self.twins.get(self.nest.level.get(new.parent, self.nest))
        require(new.parent in self.nest.blocks and loop is self.old.nest.level[old.parent], "a value stays in its loop")
        for lane in lanes:
            here = conditions.both(path, self.old.iterations[lane].paths[old.parent])
            before = self.old.value(old, lane)
            if old in self.old.nest.starts:
                is_same = len(lanes) == 1 and self.is_closed_form(old, lane, before, new, at, here)
                require(is_same, "an induction has its closed form")
            elif old.op == "phi":
                incoming, valid = self.old.nest.incoming(old), self.witness.narrowed.get(old, found.value.bits)
                require(all(loop and loop.level.get(each) is loop for _, each in incoming), "the witness fits")
                for value, source in incoming:
                    way = conditions.both(path, self.old.iterations[lane].paths[source, old.parent])
                    require(
                        self._agrees(self.old.value(value, lane), found, valid, way), "a phi's value stays the same"
                    )
                if valid < before.value.bits:
                    require(len(lanes) == 1, "the witness fits")
                    return conditions.only_on(
                        here, self.narrowing.narrow(before, old, (new, at), found.value.bits, valid)
                    )
            elif old.op in ("call", "freeze"):
                is_alike = (old.op, old.call, old.flags, old.template) == (new.op, new.call, new.flags, new.template)
                is_library = not is_alike and is_vector_version(old, new, self.symbols.module)
                require(
                    (is_alike or is_library) and len(old.operands) == len(new.operands), f"a {old.op} is done again"
                )
                require(old.op == "freeze" or self._may_run(old, here, path), "a call is made only where it may be")
                for theirs, ours in zip(old.arguments if is_library else old.operands, new.operands):
                    self.refines(self.old.value(theirs, lane), self.lanes(ours)[at], here, f"a {old.op}'s operand")
            else:
                require(len(lanes) == 1, "the witness fits")
                return self._equalled(old, lane, new, at, self.witness.narrowed.get(old), here)
        return cut

    def _may_run(self, call: Instruction, needed: int, path: int) -> bool:
        return needed == path or ("speculatable" in self.symbols.module.call_attributes(call) and not may_object(call))

    def _equalled(self, old: Instruction, lane: int, new: Instruction, at: int, valid: int | None, path: int) -> Lane:
        """With `valid`, it is the same operation and gets so many low bits right. Without, algebra has to show that."""
        found, before = self.values[new][at], self.old.value(old, lane)
        require(old not in self.old.links and self.old.nest.defines(old), "the witness fits")
        if valid is None:
            require(
                self._agrees(before, found, valid := found.value.bits, path), f"the value of a {old.op} stays the same"
            )
        else:
            require(read := self._bits_read(old, new, valid), f"a narrow {old.op} gives the same bits")
            ours = [self.lanes(each)[at % each.type.count] for each in new.operands]
            theirs = [self.old.value(each, lane) for each in old.operands]
            orders = (ours, ours[::-1])[: 1 + (old.op in COMMUTATIVE and len(set(read)) == 1)]
            low = self.narrowing.low_bits
            order = max(orders, key=lambda each: low(each[0], read[0]).value is low(theirs[0], read[0]).value)
            agree = all(self._agrees(*each, path) for each in zip(theirs, order, read))
            require(agree, f"a narrow {old.op}'s operand stays the same")
        return self.conditions.only_on(path, self.narrowing.narrow(before, old, (new, at), found.value.bits, valid))

    def _agrees(self, old: Lane, new: Lane, bits: int, path: int) -> bool:
        """In so many low bits."""
        require(0 < bits <= min(old.value.bits, new.value.bits), "the witness fits")
        return self.conditions.refines(self.narrowing.low_bits(old, bits), self.narrowing.low_bits(new, bits), path)

    def _atom(self, value: Value, lane: int) -> Atom:
        if isinstance(value, Instruction) and self.nest.defines(value):
            known = self.values.get(value)
            return Atom(known[lane].value if known else value, self.twins[self.nest.level[value.parent]])
        return Atom(self.lanes(value)[lane].value)
