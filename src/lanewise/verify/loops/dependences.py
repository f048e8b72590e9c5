"""Shows that the accesses which have changed places share no byte, unless both only read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import combinations_with_replacement, product
from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.values import Constant
from lanewise.verify.evolution.bounds import Again, Bounds
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import WORD, Atom, Polynomial
from lanewise.verify.facts.aliasing import Origin, Statements
from lanewise.verify.loops.calls import is_square_root, sets_errno
from lanewise.verify.loops.old_lanes import OldLanes
from lanewise.verify.loops.periods import count_divisors
from lanewise.verify.verdict import require

ANY_DISTANCE, _NEAR_ROWS = -1, 4


class Walk(NamedTuple):
    """Old accesses at constant distances from each other, and the bytes that they span."""

    stream: Polynomial
    accesses: Sequence[Instruction]
    low: int
    high: int

    @property
    def writes(self) -> bool:
        return any(each.op == "store" for each in self.accesses)


class Miss(NamedTuple):
    """A value of one group is not less than a limit, as unsigned."""

    value: Polynomial
    limit: int


class Dependences:
    """`times` gives the order of the new accesses. Call it on the function as it was.

    `cursors` has the atoms that move by their step in some iterations, each with its start.
    """

    def __init__(
        self, old: OldLanes, times: Mapping[Instruction, int], cursors: Mapping[int, tuple[Polynomial, int]]
    ) -> None:
        self.old, self.atoms, self.vf, self.cursors = old, old.atoms, old.witness.vf, cursors
        self.misses: Mapping[tuple[Instruction, int], Sequence[Miss]] = {}  # by load and lane
        self.packed = set(old.witness.packed.values())
        self.statements = Statements(old.symbols.function)
        self.position = {it: at for at, it in enumerate(old.instructions) if it.op in ("load", "store")}
        self.invariants = [it for it in old.witness.hoisted if self.position.pop(it, None) is not None]
        self.times = {  # by lane; a load that nothing needs is in no order
            it: {lane: times[cut[0]] for lane in range(self.vf) if (cut := old.elements.get((it, lane)))}
            for it in self.position
        }
        for place in old.witness.places:  # its loads are all done by the first new access, and its stores by the last
            done = [time for it in place for time in self.times[it].values()]
            self.times |= {it: dict.fromkeys(range(self.vf), (min if it.op == "load" else max)(done)) for it in place}
        self._spans = {
            it: (min(at.values(), default=WORD), max(at.values(), default=-1)) for it, at in self.times.items()
        }
        self.origins = {it: self._origin(it) for it in self.position}
        self._loops = {it: next((each for each in old.nest.children if each.defines(it)), None) for it in self.position}
        streams: dict[Polynomial, list[Instruction]] = {}
        for it in self.position:
            streams.setdefault(old.evolution.of(it.pointer).symbolic, []).append(it)
        self.walks = [self._walk(each) for each in streams.values()]
        self._alone = {it: self._walk([it]) for it in self.position}
        self._divisors = count_divisors(old)
        self._share_no_byte, self._differ = cache(self.statements.share_no_byte), cache(self.statements.differ_in_type)
        self._is_outside, self._shifted = cache(self._outside), cache(self._later)

    def check_order(self, bounds: Bounds) -> None:
        require(all(it.op == "load" or len(at) == self.vf for it, at in self.times.items()), "no store is left out")
        for one, other in self._suspects(bounds):
            for first, second in ((one, other), (other, one))[: 1 + (one is not other)]:
                for distance in range(self.vf):
                    swapped = self._swapped(first, second, distance)
                    if (pair := next(swapped, None)) and not self._apart(bounds, first, second, distance):
                        for a, b in (pair, *swapped):
                            is_apart = self._apart(bounds, self._alone[a], self._alone[b], distance)
                            require(
                                is_apart or self._apart_in_lanes(a, b, distance),
                                "accesses that change places do not overlap",
                            )

    def check_skewed_order(self, bounds: Bounds, skew: int) -> None:
        """Where a later lane overtakes just what lies further along the one inner loop than the lag between them."""
        (inner,), order = self.old.nest.children, {it: at for at, it in enumerate(self.old.instructions)}
        end, start = order[inner.latch.terminator], order[inner.header.start]
        for one, other in (each for pair in self._suspects(bounds) for each in (pair, pair[::-1])):
            for a, b, distance in product(one.accesses, other.accesses, range(1, self.vf)):
                if order[a] >= start and order[b] < end and self._may_meet(a, b):
                    first, second = self._alone[a], self._alone[b]
                    gaps = self._gaps(first, second, distance, (skew * distance + inner.defines(b)) * inner.defines(a))
                    low, high = first.high - second.low, WORD + first.low - second.high
                    is_apart = any(self._is_outside(bounds, low, high, each) for each in gaps)
                    require(is_apart or self._apart(bounds, first, second, ANY_DISTANCE), "rows do not overlap")

    def _gaps(self, first: Walk, second: Walk, distance: int, least: int) -> Iterator[Polynomial]:
        """Each takes in all distances from the first to the second, which is `least` or more iterations behind."""
        (inner,), later = self.old.nest.children, self._shifted(second.stream, distance)
        own, rest = later.split(self.atoms.number(Atom(Again(inner), inner)))
        step = first.stream.split(self.atoms.counter(inner))[0]
        if own in (step, Polynomial()) and self.atoms.is_fixed_in(step, self.old.nest):
            yield from (rest - first.stream - step * least, rest - first.stream)
        yield later - first.stream

    def _may_meet(self, a: Instruction, b: Instruction) -> bool:
        """Types say only that a load does not read what a store wrote: a store may reuse bytes of another type."""
        origins = self.origins[a], self.origins[b]
        is_apart = self._share_no_byte(*origins) or (b.op == "load" and self._differ(*origins))
        return "store" in (a.op, b.op) and not is_apart

    def check_invariants(self, bounds: Bounds) -> None:
        for load, walk in product(self.invariants, self.walks):
            origin, stores = self._origin(load), [self.origins[it] for it in walk.accesses if it.op == "store"]
            if not all(self._share_no_byte(origin, each) or self._differ(each, origin) for each in stores):
                require(self._apart(bounds, walk, self._walk([load]), 0), "no store changes an invariant")

    def check_errno(self) -> None:
        """No access can be one of `errno`, which a call's type tag describes."""
        module = self.old.symbols.module
        for call in (it for it in self.old.instructions if sets_errno(it, module) and not is_square_root(it, module)):
            errno = Origin(frozenset(), call.metadata.get("tbaa", ""), "", "")
            origins = (*self.origins.values(), *map(self._origin, self.invariants))
            require(all(self._differ(errno, each) for each in origins), "nothing else accesses errno")

    def check_repeats(self, bounds: Bounds) -> None:
        """No lane reads what any lane writes, so that running some of a group's iterations again changes nothing."""
        for one, other in self._suspects(bounds):
            if any({a.op, b.op} == {"load", "store"} for a, b in product(one.accesses, other.accesses)):
                ways = product(((one, other), (other, one)), range(self.vf))
                require(
                    all(self._apart(bounds, *pair, at) for pair, at in ways), "a repeated iteration changes nothing"
                )

    def _suspects(self, bounds: Bounds) -> Iterator[tuple[Walk, Walk]]:
        for one, other in combinations_with_replacement(self.walks, 2):
            origins = product(*({self.origins[it] for it in each.accesses} for each in (one, other)))
            if (one.writes or other.writes) and not all(self._share_no_byte(*pair) for pair in origins):
                if one is other or self._alike(one, other) or not self._apart(bounds, one, other, ANY_DISTANCE):
                    yield one, other

    def _alike(self, one: Walk, other: Walk) -> bool:
        """They move at one pace, so a check of their distance is likelier than one of their whole ranges."""
        counter = self.atoms.counter(self.old.nest)
        return one.stream.split(counter)[0] == other.stream.split(counter)[0] != Polynomial()

    def _swapped(self, first: Walk, second: Walk, distance: int) -> Iterator[tuple[Instruction, Instruction]]:
        """Pairs in which the first used to come before the second, so many lanes later, and may now not."""
        lanes = self.old.iterations
        for a, b in product(first.accesses, second.accesses):
            take_turns = distance and self._loops[a] and self._loops[a] is self._loops[b]
            if "store" not in (a.op, b.op) or not (take_turns or self._spans[a][1] >= self._spans[b][0]):
                continue
            if (not distance and self.position[a] >= self.position[b]) or (a is b and a in self.packed):
                continue
            if b in self.old.places.get(a, ()) or not self._may_meet(a, b):
                continue
            if take_turns or any(
                time >= self.times[b].get(at + distance, WORD)
                and (distance or self.old.conditions.both(lanes[at].paths[a.parent], lanes[at].paths[b.parent]))
                for at, time in self.times[a].items()
            ):
                yield a, b

    def _apart(self, bounds: Bounds, first: Walk, second: Walk, distance: int) -> bool:
        """With the second so many lanes later."""
        wider = [ANY_DISTANCE] * bool(self.cursors)  # a filter's check may pass in either way
        differences = (self._shifted(second.stream, each) - first.stream for each in (distance, *wider))
        return self._is_outside(bounds, first.high - second.low, WORD + first.low - second.high, *differences)

    def _apart_in_lanes(self, a: Instruction, b: Instruction, distance: int) -> bool:
        """Where tables put each lane's two accesses at a constant distance, or the group has tested that distance."""
        size = self.old.symbols.layout.store_size
        low, high = size(a.access_type), WORD - size(b.access_type)
        for lane in range(self.vf - distance):
            (first, start), (second, end) = self.old.address(a, lane), self.old.address(b, lane + distance)
            gap, misses = second + end - first - start, self.misses.get((b, lane + distance), ())
            arcs = [(gap, 0), *((gap - it.value + it.limit, WORD - 1 - it.limit) for it in misses)]
            is_apart = any(at.is_constant and (at.offset - low) % WORD + width <= high - low for at, width in arcs)
            if self._loops[a] or self._loops[b] or not is_apart:
                return False
        return True

    def _outside(self, bounds: Bounds, low: int, high: int, difference: Polynomial, *wider: Polynomial) -> bool:
        if difference.is_constant:
            return (difference.offset - low) % WORD <= high - low
        packed = ([it] for each in (difference, *wider) for it in self._without_cursors(each))
        ways = [difference], self._by_rows(difference), *packed, *self._without_shifts(difference)
        return bounds.shows(lambda it: any(all(it.within(x, low, high) for x in way) for way in ways), difference)

    def _without_cursors(self, difference: Polynomial) -> Iterator[Polynomial]:
        """A cursor has moved some times: no more than there are iterations, and no more than have been done."""
        nest, atoms = self.old.nest, self.atoms

        def replacement(number: int, lags: bool) -> Polynomial | None:
            name = atoms[number].name
            own = atoms.number(atoms[number]._replace(name=name.of)) if isinstance(name, Again) else number
            if own not in self.cursors or (lags and own != number):
                return None
            (start, step), some = self.cursors[own], atoms.of(Atom(Again(nest, number), nest))
            return start + (atoms.of(Atom(nest, nest)) - some if lags else some) * step

        for lags in (False, True) if self.cursors else ():
            yield difference.substituted(partial(replacement, lags=lags))

    def _without_shifts(self, difference: Polynomial) -> list[list[Polynomial]]:
        """An index that divides the count is some number up to the last count's quotient."""
        nest, atoms = self.old.nest, self.atoms

        def replacement(number: int) -> Polynomial | None:
            name = atoms[number].name
            own = atoms.number(atoms[number]._replace(name=name.of)) if isinstance(name, Again) else number
            return atoms.of(Atom(Again(nest, number, self._divisors[own]), nest)) if own in self._divisors else None

        return [[difference.substituted(replacement)]] if self._divisors else []

    def _by_rows(self, difference: Polynomial) -> list[Polynomial]:
        """Two accesses are in the same row, which an inner loop counts, or one is so many ahead."""
        for number in difference.atoms:
            name, loop, _ = self.atoms[number]
            if isinstance(name, Again) and loop and loop.parent and name == Again(loop):
                stride, rest = difference.split(number)
                own, rest = rest.split(self.atoms.counter(loop))
                if own == stride * -1:
                    ahead = stride * (self.atoms.of(self.atoms[number]) + 1)
                    rows = min(
                        range(-_NEAR_ROWS, _NEAR_ROWS + 1), key=lambda it: (len((rest - stride * it).terms), abs(it))
                    )
                    rest, more = rest - stride * rows, [ahead + stride * it for it in range(abs(rows) + 1)]
                    return [rest, *(rest + each * sign for each in more for sign in (1, -1))]
        return [difference]

    def _later(self, stream: Polynomial, distance: int) -> Polynomial:
        def replacement(number: int) -> Polynomial | None:
            name, loop, interval = atom = self.atoms[number]
            if name is self.old.nest and distance != ANY_DISTANCE:
                return self.atoms.of(atom) + distance
            return self.atoms.of(Atom(Again(name), loop, interval)) if loop else None

        return stream.substituted(replacement) if distance else stream

    def _walk(self, accesses: list[Instruction]) -> Walk:
        addresses, size = [self.old.evolution.of(it.pointer) for it in accesses], self.old.symbols.layout.store_size
        ends = [address.offset + size(it.access_type) for address, it in zip(addresses, accesses)]
        return Walk(addresses[0].symbolic, accesses, min(each.offset for each in addresses), max(ends))

    def _origin(self, access: Instruction) -> Origin:
        """A scope that is not declared may come from LLVM's own check of one run of an inner loop."""
        origin, nest = self.statements.origin(access), self.old.nest
        domains = self.statements.domains(origin.scopes) | self.statements.domains(origin.noalias)
        if nest.level[access.parent] is nest or not domains or domains <= self._declared(nest):
            return origin
        return origin._replace(scopes="", noalias="")

    def _declared(self, nest: Nest) -> set[str]:
        """The loop itself holds no declaration, since it calls nothing."""
        return {
            domain
            for it in self.old.symbols.function.instructions()
            if it.callee == "llvm.experimental.noalias.scope.decl" and isinstance(scopes := it.operands[0], Constant)
            for domain in self.statements.domains(scopes.text)
        }
