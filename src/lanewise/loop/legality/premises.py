"""What the vector loop takes for granted of the iterations that it does, whatever its width. Each premise has a
run-time check, or is a limit on their number."""

from __future__ import annotations

from lanewise.analysis.dependences.distances import Iterations, Walk, size_of
from lanewise.analysis.evolution.bounds import bounds_before
from lanewise.analysis.evolution.checks import Check, Within
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.evolution.trips import trips_of
from lanewise.analysis.evolution.wraparound import assume_no_negative_index, assume_no_overflow, throughout
from lanewise.analysis.loops import Loop, LoopForest
from lanewise.analysis.ranges import Ranges
from lanewise.ir.branches import add_phi
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import IntType
from lanewise.ir.values import Value, const_int
from lanewise.ir.witnesses import Lockstep
from lanewise.loop.legality.body import Body, Obstacle
from lanewise.loop.legality.detours import detours, is_rare
from lanewise.loop.legality.further_loads import FurtherLoads
from lanewise.loop.legality.invariants import hoist, invariants
from lanewise.loop.legality.lcssa import form_lcssa
from lanewise.loop.legality.limits import Limits
from lanewise.session import Session


class Premises:
    """Making it puts the loop into LCSSA form, and copies invariants to its preheader: call it inside a `draft`.

    With `unit_strides`, a run-time stride that may well be one element is taken to be.
    """

    def __init__(self, header: Block, session: Session, unit_strides: bool) -> None:
        self.session, self.unit_strides, self.ranges = session, unit_strides, Ranges(session.module)
        self.small: dict[Value, int] = {}  # invariants that are tested to fit so many bits, with a sign
        self.small_loads: dict[Instruction, int] = {}  # likewise without a sign, tested in each group
        self.forest = form_lcssa(header, session)
        self.loop = whole = self.forest.innermost[header]
        if reasons := detours(whole):
            self.forest = LoopForest(header.function, reasons)
            self.loop = self.forest.innermost[header]
        self.left_out = whole.blocks.keys() - self.loop.blocks.keys()
        self.hoisted = hoist(invariants(self.loop, session.analyses.aliasing), self.loop.entries[0])
        self.aliasing = session.analyses.aliasing
        self._study()
        for block, to in self.limits.side_exits.items():
            if to in self.left_out and block.terminator in self.body.varying:
                if not is_rare(block, to):
                    raise next(iter(reasons.values()))
                self.is_cut_short = True
        self.reenters = self.is_cut_short  # the scalar loop does a few iterations, and then hands the rest back
        if self.reenters:
            _forget_starts(self.loop)
            self._study()

    @property
    def guesses_values(self) -> bool:
        return bool(self.small or self.small_loads)

    def may_lead(self, access: Instruction) -> bool:
        """Whether it can run as an iteration starts: its address is known then, and no exit can spare it."""
        stream = next(each for each in self.streams if access in each.offsets)
        is_known = stream.stride is not None and bounds_before(self.evolution, stream.address, self.loop) is not None
        is_readable = stream in self.further.objects or (
            stream in self.further.pages and access.block is self.loop.header
        )
        return is_known and (not self.body.side_exits or (access.op == "load" and is_readable))

    def witness(self, vf: int, header: Block, total: Value, done: Value) -> Lockstep:
        """That of a new loop, so far with the premises alone."""
        loop, evolution = self.loop, self.evolution
        witness = Lockstep(vf, (loop.latch, loop.header), (header, header), total, done)
        witness.reenters, witness.left_out, witness.hoisted = self.reenters, self.left_out, self.hoisted
        witness.fixed, witness.small = {value: number for value, (number, _) in self.fixed.items()}, self.small
        witness.settled = {it: outcome for it, outcome in evolution.settled.items() if isinstance(it, Instruction)}
        witness.unwrapped, witness.ends = list(evolution.unwrapped), self.limits.count is not None
        return witness

    def _study(self) -> None:
        loop = self.loop
        self.evolution = evolution = Evolution(self.forest, list(loop.nest()), self.session.layout)
        for it, copy in self.hoisted.items():
            evolution.equate(it, copy)
        self.fixed = self._unit_strides() if self.unit_strides else {}
        self.limits = Limits(loop, evolution)
        signs, sums = assume_no_negative_index(evolution, loop), assume_no_overflow(evolution, loop)
        self.body = Body(loop, self.forest, self.limits.side_exits)
        iterations = Iterations(loop, 1, evolution, self.aliasing, self.ranges)
        accesses = [it for it in self.body.instructions if it.op in ("load", "store")]
        self.streams = iterations.walks((it for it in accesses if it not in self.hoisted), self.body.varying)
        self.invariants = iterations.walks((it for it in accesses if it in self.hoisted), ())
        self.further = FurtherLoads(self.body, self.streams, iterations, self.limits.is_counted, self.session)
        cuts = [*self.further.limits, *self._up_to_invariants()]
        self.is_cut_short = bool(cuts)
        self.limits.add(*cuts)
        needed = {
            "its strides are one element": tuple(test for _, test in self.fixed.values()),
            "no index is negative": throughout(evolution, signs, loop),
            "no index overflows": throughout(evolution, sums, loop),
        }
        if None in needed.values():
            raise Obstacle("unsupported", "an index may wrap around")
        self.checks = [Check((each,), meaning) for meaning, each in needed.items() if each]

    def _unit_strides(self) -> dict[Value, tuple[int, Within]]:
        """A stride that also counts a loop's iterations is the length of a row, and hardly ever 1."""
        evolution, found = self.evolution, {}
        counts = (trips_of(evolution, each) for each in self.loop.nest())
        lengths = {each for trips in counts if trips for each in evolution.inputs(trips.distance)}
        in_bytes = int("lanewise-arrays" in self.session.function.attributes)  # as NumPy's are
        accesses = (each for each in self.loop.instructions() if each.op in ("load", "store"))
        for walk in Iterations(self.loop, 1, evolution, self.aliasing, self.ranges).walks(accesses, ()):
            size = walk.high - walk.low
            if self._walks_rows(walk):
                continue
            match walk.stride.terms if walk.stride and len(set(walk.offsets.values())) == 1 else ():
                case [((index,), scale)] if scale in (size, in_bytes) and (term := evolution.term_of(index)):
                    if isinstance(term[0].type, IntType) and term[0] not in lengths and not self.loop.defines(term[0]):
                        found[term[0]] = size // scale, Within(evolution.of(term[0]) - size // scale, 1)
        for value, (stride, _) in found.items():
            evolution.equate(value, const_int(value.type, stride))
        return found

    def _walks_rows(self, walk: Walk) -> bool:
        """Whether another loop of the nest moves it by one element, so that this one's stride is that of the rows.

        An inner loop that stores nothing may only sum a window, which does move by one element.
        """
        evolution, access = self.session.analyses.evolution, next(iter(walk.offsets))
        address, loop = evolution.of(access.pointer), evolution.forest.innermost[access.parent]
        has_stores = any(it.op == "store" for it in loop.instructions())
        others = (each for each in (loop, loop.parent) if has_stores and each and each.header is not self.loop.header)
        return any(abs(address.coefficient(evolution.index(it)).constant or 0) == size_of(access) for it in others)

    def _up_to_invariants(self) -> list[Polynomial]:
        """A loop that reads one element of the array that it writes stops short of that element."""
        return [
            self.evolution.quotient(_room(stream, place, self.evolution.index(self.loop), step), abs(step))
            for stream in self.streams
            if stream.writes and stream.stride and (step := stream.stride.constant)
            for place in self.invariants
            if self.object_of(stream) == self.object_of(place) and (stream.address - place.address).unknowns[1:]
            if self.evolution.is_fixed_in(stream.address.without(self.evolution.index(self.loop)), self.loop)
        ]

    def object_of(self, walk: Walk) -> object:
        first: Instruction = next(iter(walk.offsets))
        return self.aliasing.objects(first.pointer) or walk


def _room(stream: Walk, place: Walk, counter: int, step: int) -> Polynomial:
    """The bytes by which a stream may move before it touches a place; as unsigned, huge if it never does."""
    ahead = place.address - stream.address.without(counter)
    return (ahead + (place.low - stream.high) if step > 0 else -ahead + (stream.low - place.high)) + abs(step)


def _forget_starts(loop: Loop) -> None:
    """Each phi of the header starts from one of the preheader, which the scalar loop is to come back to."""
    (preheader,) = loop.entries
    for phi in loop.header.phis:
        start = add_phi(preheader, [(loop.start(phi), preheader.predecessors[0])])
        phi.rewire([start if source is preheader else value for value, source in zip(phi.operands, phi.targets)])
