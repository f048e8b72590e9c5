"""Addresses that are constants from lane to lane, by constant tables or by a periodic index; and look-up tables."""

from __future__ import annotations

from lanewise.analysis.dependences.distances import Iterations, Walk
from lanewise.analysis.evolution.periods import low_bits
from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.evolution.trips import constant_count
from lanewise.analysis.tables import table_of
from lanewise.ir.function import Instruction
from lanewise.ir.values import Value


def tabled_places(stream: Walk, iterations: Iterations) -> list[int] | None:
    """The bytes that the tables add to the stream's address, in each lane."""
    evolution, places = iterations.evolution, [0] * iterations.vf
    if constant_count(evolution, iterations.loop) != iterations.vf:
        return None
    for index in moving_part(stream, iterations).unknowns:
        term, scale = evolution.term_of(index), stream.address.coefficient(index).constant
        entries = _entries(term[0], iterations) if term and isinstance(term[0], Instruction) else None
        if not term or not scale or not entries:
            return None
        mask = (1 << term[0].type.bits) - 1 if term[1] == "zext" else -1
        places = [place + scale * (entry & mask) for place, entry in zip(places, entries)]
    return places


def periodic_places(stream: Walk, iterations: Iterations) -> list[int] | None:
    """The bytes from the first lane's address to each lane's, in a group that starts at a multiple of its size."""
    evolution, places = iterations.evolution, [0] * iterations.vf
    for index in moving_part(stream, iterations).unknowns:
        term, scale = evolution.term_of(index), stream.address.coefficient(index).constant
        low = term and low_bits(term[0], evolution, iterations.loop, iterations.vf)
        if not low or not scale:
            return None
        places = [place + scale * (each - low.lanes[0]) for place, each in zip(places, low.lanes)]
    return places


def moving_part(stream: Walk, iterations: Iterations) -> Polynomial:
    terms = stream.address.terms
    return Polynomial(
        tuple(it for it in terms if not iterations.evolution.is_fixed_in(Polynomial((it,)), iterations.loop))
    )


def _entries(load: Instruction, iterations: Iterations) -> list[int] | None:
    """What it reads in each lane."""
    if load.op != "load" or not (table := table_of(load, load.parent.function.module)):
        return None
    offset, size = iterations.evolution.of(load.pointer) - iterations.evolution.of(table.name), load.type.bits // 8
    start, step = offset.without(iterations.counter).constant, offset.coefficient(iterations.counter).constant
    if start is None or step is None:
        return None
    wanted = [(start + lane * step) // size for lane in range(iterations.vf)]
    return [table.entries[at] for at in wanted] if min(wanted) >= 0 and max(wanted) < len(table.entries) else None


def looked_up(load: Instruction, iterations: Iterations) -> tuple[Value, list[int]] | None:
    """For `table[index]`: the index, and the entries that it can reach."""
    evolution = iterations.evolution
    if load.op != "load" or not (table := table_of(load, load.parent.function.module)):
        return None
    match (evolution.of(load.pointer) - evolution.of(table.name)).terms:
        case [((index,), scale)] if 8 * scale == load.type.bits and (term := evolution.term_of(index)):
            most = iterations.ranges.of(term[0]).unsigned(term[0].type.bits)[1]
            return (term[0], table.entries[: most + 1]) if iterations.loop.defines(term[0]) else None
    return None
