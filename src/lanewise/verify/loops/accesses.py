"""Shows that each element of a new access does the old one that it claims to, or only reads what can be read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

from lanewise.ir.function import Instruction
from lanewise.ir.types import I64, VOID
from lanewise.ir.values import Value, uniform_int
from lanewise.verify.algebra.diagrams import FALSE, TRUE
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.facts.metadata import vouches
from lanewise.verify.facts.objects import Objects
from lanewise.verify.loops.dependences import Miss
from lanewise.verify.loops.fixed_places import joined
from lanewise.verify.loops.further_loads import FurtherLoads
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.periods import from_first_lane
from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.verdict import require

ACCESSES = frozenset({"load", "store", "masked.load", "masked.store"})


class Accesses:
    def __init__(self, group: Group, further: FurtherLoads) -> None:
        self.group, self.old, self.conditions, self.layout = group, group.old, group.conditions, group.symbols.layout
        self.further = further
        self.times: dict[Instruction, int] = {}  # of the new accesses so far
        self.stores: dict[Nest, list[tuple[int, int]]] = {}  # the paths of an old store and of its new one
        self.paths: dict[Instruction, int] = {}
        self.has_stored = False

    def run(self, it: Instruction, path: int) -> None:
        group, conditions, type = self.group, self.conditions, it.access_type.scalar
        elements, size = group.witness.accesses.get(it, ()), self.layout.store_size(type)
        require(len(elements) == it.access_type.count and self.layout.bits(type) == 8 * size, "the witness fits")
        self.times[it], self.has_stored = len(self.times), self.has_stored or it.type is VOID
        self.paths[it] = path
        olds = list(dict.fromkeys(old for each in elements if each for old in (each.access, *each.others)))
        promises = (vouches(old, *each, group.symbols.module) for each in it.metadata.items() for old in olds)
        require(olds and all(promises), "a new access promises no more than the old")
        pointer, is_real = self._past_spare(it, path)
        reached = conditions.both(path, is_real)
        for at, element in enumerate(elements):
            enabled = group.truth(it.operands[1 + (it.type is VOID)], path, at) if "masked" in it.op else TRUE
            happens, stands_in = conditions.both(reached, enabled), FALSE
            if element:
                for old in (element.access, *element.others):
                    found = self._matched(it, pointer, at, old, element.lanes, path, happens)
                    stands_in = conditions.either(stands_in, found)
            if not conditions.implies(happens, stands_in):
                require(it.type is not VOID, "no byte is written that the old code leaves alone")
                self.further.check(it, pointer, at * size, happens, olds)
        if it.type is not VOID:
            group.values[it] = [group.symbols.symbol((it, at), type) for at in range(len(elements))]

    def note_store(self, it: Instruction, old: int, new: int) -> None:
        """One that has been checked elsewhere, with the paths on which the old and the new code store."""
        self.times[it], self.has_stored = len(self.times), True
        self.stores.setdefault(self.group.nest, []).append((old, new))

    def misses(self) -> dict[tuple[Instruction, int], list[Miss]]:
        """For each lane of each old load, what the tests in the new loop have shown by the time that it is done."""
        group, old, conditions = self.group, self.old, self.conditions
        tests = [test for it in group.nest.instructions() if it in group.values for test in self._tests(it)]
        found = {}
        for (load, lane), (new, _) in old.elements.items() if tests else ():
            if load.op == "load" and old.nest.level[load.parent] is old.nest:
                here = conditions.both(self.paths[new], old.iterations[lane].paths[load.parent])
                found[load, lane] = [
                    miss for at, miss, holds in tests if at == lane and not conditions.both(here, holds)
                ]
        return found

    def _tests(self, it: Instruction) -> Iterator[tuple[int, Miss, int]]:
        """For each lane of `address - start < limit`, where that is an old load's address: whether it holds."""
        group, old, of = self.group, self.old, self.group.evolution.of
        match it.operands:
            case [
                Instruction(op="sub", operands=[Instruction(op="ptrtoint", operands=[pointers]), start]) as gap,
                limit,
            ]:
                if (
                    it.predicate != "ult"
                    or it.flags
                    or gap.flags
                    or not (most := uniform_int(limit))
                    or most.type is not I64
                ):
                    return
                bases = [pointers, *pointers.operands[:1]] if isinstance(pointers, Instruction) else [pointers]
                loads = [each for each in old.instructions if each.op == "load"]
                for (lane, outcome), base, load in product(enumerate(group.values[it]), bases, loads):
                    if (
                        base.type is pointers.type
                        and group.lanes(base)[lane].value is old.value(load.pointer, lane).value
                    ):
                        (stream, offset), moved = old.address(load, lane), of(pointers, "", lane) - of(base, "", lane)
                        miss = Miss(stream + offset + moved - of(start, "", lane), most.value)
                        yield lane, miss, self.conditions.of(outcome.value)

    def check_stores(self, loop: Nest, finishing: int) -> None:
        """At the end of an iteration of a new loop."""
        for old, new in self.stores.get(loop, ()):
            require(self.conditions.implies(self.conditions.both(old, finishing), new), "no store is left out")

    def _past_spare(self, it: Instruction, path: int) -> tuple[Value, int]:
        """A lane that is switched off may go to a slot of the new code's own. Returns where and when it does not."""
        match it.pointer:
            case Instruction(op="select", operands=[test, pointer, Instruction(op="alloca") as spare]):
                if spare in self.group.symbols.added:
                    size, align = Objects(self.group.symbols.function).declared(spare)
                    fits = self.layout.store_size(it.access_type) <= size and it.align <= align
                    require(fits and it.metadata.keys() <= {"dbg"}, "an access fits the spare slot")
                    return pointer, self.group.truth(test, path)
        return it.pointer, TRUE

    def _matched(
        self, it: Instruction, pointer: Value, at: int, old: Instruction, lanes: Sequence[int], path: int, happens: int
    ) -> int:
        """Returns the paths on which one of the old accesses happens."""
        group, conditions = self.group, self.conditions
        loop, offset = group.nest.level[it.parent], at * self.layout.store_size(old.access_type)
        is_alike = old.access_type is it.access_type.scalar and old.op == it.op.removeprefix("masked.")
        require(is_alike and group.twins[loop] is self.old.nest.level[old.parent], "an access stays what it was")
        require(it.align <= old.align and offset % it.align == 0, "an access keeps its alignment")
        ways, total = [], joined(group, old, path) if old in group.witness.terms else None
        for lane in lanes:
            theirs = self.old.iterations[lane].paths[old.parent]
            ways.append(both := conditions.both(theirs, path))
            require(conditions.implies(both, happens), "no lane of an access is masked off")
            require(self._is_at(old, lane, pointer, offset, both), "an access keeps its address")
            if it.type is VOID:
                self.stores.setdefault(loop, []).append((theirs, happens))
                stored = total or self.old.value(old.operands[0], lane)
                group.refines(stored, group.lanes(it.operands[0])[at], both, "a stored value")
        return conditions.some(ways)

    def _is_at(self, old: Instruction, lane: int, pointer: Value, offset: int, path: int) -> bool:
        group, before = self.group, self.old.value(old.pointer, lane)
        (found,) = group.lanes(pointer)
        (stream, start), ours = self.old.address(old, lane), group.evolution.of(pointer)
        is_equal = ours + (offset - start) == stream
        if not is_equal and (moved := from_first_lane(self.old, old, lane)) is not None:
            first = self.old.value(old.pointer, 0)
            if self.conditions.never(path, first.poison):
                before = Lane(group.symbols.terms.displace(first.value, moved), before.poison, before.object)
        value = before.value if is_equal else group.symbols.terms.displace(found.value, offset)
        return self.conditions.refines(before, Lane(value, found.poison, found.object), path)
