"""Blocks of samples are mostly 4, 8 or 16 wide, though their code takes any width.

Each of those widths gets a version of the nest with its rows unrolled, so that SLP makes one vector of each row.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lanewise.analysis.dependences.distances import size_of
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.polynomials import number
from lanewise.analysis.evolution.trips import constant_count, trips_of
from lanewise.analysis.loops import Loop
from lanewise.candidates import SpecialCase, Withdrawn
from lanewise.ir.branches import add_incoming, branch, remove_trivial_phis, split_edges
from lanewise.ir.changes import Reloop
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import add_loop_hints
from lanewise.ir.locations import locations
from lanewise.ir.patches import draft, undone
from lanewise.ir.types import IntType
from lanewise.ir.values import Value, const_int
from lanewise.ir.witnesses import Unrolled
from lanewise.loop.emit.rows import RowCopies
from lanewise.loop.emit.values import BlockBuilder
from lanewise.loop.legality.lcssa import form_lcssa, is_plain
from lanewise.loop.legality.wavefronts import is_straight
from lanewise.report.records import Remark
from lanewise.session import Session, Step

_WIDTHS, _MAX_INSTRUCTIONS = (4, 8, 16), 640
_SAMPLE = 2  # bytes


def versions(session: Session, inner: Loop, evolution: Evolution) -> list[SpecialCase]:
    nest = inner.parent
    if not nest or inner.children or not is_plain(nest) or not is_straight(nest):
        return []
    trips, accesses = trips_of(evolution, inner), [it for it in inner.instructions() if it.op in ("load", "store")]
    match [*evolution.inputs(trips.distance)] if trips and trips.exact else ():
        case [Value(type=IntType()) as width] if (
            not nest.defines(width) and min(map(size_of, accesses), default=8) <= _SAMPLE
        ):
            fitting = (each for each in _WIDTHS if each * len(inner.instructions()) <= _MAX_INSTRUCTIONS)
            return [SpecialCase(it, partial(_version, session, nest.header, width, it)) for it in fitting]
    return []


def _version(session: Session, header: Block, width: Value, value: int) -> Iterator[Step]:
    function = session.function
    with undone(function):
        with draft(function) as closing:
            forest = form_lcssa(header, session)
        closing.apply()
        loop = forest.innermost[header]
        evolution, exits = (
            Evolution(forest, loop.children, session.layout),
            [to for it in loop.nest() for _, to in it.exits],
        )
        evolution.equate(width, const_int(width.type, value))
        if not 1 < (count := constant_count(evolution, loop.children[0]) or 0) <= _WIDTHS[-1]:
            raise Withdrawn
        with draft(function) as patch:
            witness = _unroll(session, loop, evolution, (width, const_int(width.type, value)), count)
        patch.apply()
        with draft(function) as opening:
            remove_trivial_phis(exits)
    places = locations([loop.children[0].latch.terminator])
    remark = Remark(f"rows of {count} iterations get a version of their own", locations=places)
    yield Step(Reloop("short-rows", (closing, patch, opening), witness), remark)


def _unroll(session: Session, loop: Loop, evolution: Evolution, equal: tuple[Value, Value], count: int) -> Unrolled:
    (inner,), end = loop.children, loop.latch.terminator

    def known(it: Instruction, passes: int) -> Value | None:
        if not inner.defines(it) or not isinstance(it.type, IntType) or not evolution.tracks(it):
            return None
        found, counter = evolution.of(it, ""), evolution.index(inner)
        constant = (found.without(counter) + found.coefficient(counter) * number(passes)).constant
        return None if constant is None else const_int(it.type, constant)

    testing = BlockBuilder(split_edges(loop.entries, loop.header))
    remove_trivial_phis([testing.block])
    build = BlockBuilder(testing.new_block())
    copies = RowCopies(loop, build, testing.block, (1, count), known)
    copies.copy(copies.opening, 0, 0)
    for passes in range(count):
        copies.copy(inner.header, 0, passes)
    copies.copy(copies.closing, 0, count - 1)
    (_, exit), rows = loop.exits[0], copies.finish()
    for phi in exit.phis:
        add_incoming(phi, copies.at_end(phi.operands[0]), build.block)
    ways = (exit if to is exit else build.block for to in end.targets)
    add_loop_hints(build.add(branch(copies.at_end(end.operands[0]), *ways)), session.module, "isvectorized, i32 1")
    resume, test = (
        split_edges([testing.block], loop.header),
        testing.compare("eq", testing.operation("freeze", equal[0]), equal[1]),
    )
    testing.block.terminator.erase()
    testing.block.insert(branch(test, build.block, resume))
    session.erase_unused(build.made)
    return Unrolled((loop.latch, loop.header), build.block, rows)
