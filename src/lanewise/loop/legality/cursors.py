"""Filters: `if (keep) out[count++] = x`. The lanes that store do so side by side."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.dependences.distances import Iterations, Walk, ranges_apart, size_of
from lanewise.analysis.evolution.bounds import Bounds
from lanewise.analysis.evolution.checks import Conditions, Within, simplified
from lanewise.analysis.evolution.polynomials import Polynomial, unknown
from lanewise.cost.targets.selection import named_features
from lanewise.ir import types
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import PTR
from lanewise.loop.legality.premises import Premises
from lanewise.loop.legality.selections import dependents
from lanewise.vector.packing import can_pack

_IN_ADDRESSES = frozenset({"getelementptr", "add", "sub", "mul", "shl", "sext", "zext"})


class Cursor(NamedTuple):
    phi: Instruction
    step: int
    block: Block  # it moves in the iterations that run this
    links: set[Instruction]  # all that is computed from it, but for the stores
    starts: dict[Walk, Polynomial]  # for each store, its first address
    conditions: Conditions  # under which it does not wrap


def cursor_of(phi: Instruction, premises: Premises, vf: int) -> Cursor | None:
    body, evolution, loop, session = premises.body, premises.evolution, premises.loop, premises.session
    join, links = phi.incoming(loop.latch), dependents([phi], loop)
    if not isinstance(join, Instruction) or join.op != "phi" or not loop.defines(join) or not evolution.tracks(phi):
        return None
    moves = [pair for pair in body.forest.incoming(join) if pair[0] is not phi]
    stores = [it for it in body.instructions if it in links and it.op == "store"]
    if len(moves) != 1 or not stores or not body.is_top_level(join) or not body.is_join(join):
        return None
    ((moved, block),), links = moves, links.difference(stores)
    step = (evolution.of(moved, "") - evolution.of(phi, "")).constant
    if not step or step < 0 or len(block.successors) > 1 or any(loop.defines(it) for it in join.users if it is not phi):
        return None
    leaving = (user for it in links - {join} for user in it.users if not loop.defines(user))
    if any(it.op not in _IN_ADDRESSES for it in links - {phi, join}) or any(
        it.targets == (loop.latch,) for it in leaving
    ):
        return None
    starts, conditions, named = {}, list[Within](), named_features(session.function, session.options)
    for store in stores:
        stream = next(each for each in premises.streams if store in each.offsets)
        terms = [
            (index, term[1])
            for index in stream.address.unknowns
            if (term := evolution.term_of(index)) and term[0] is phi
        ]
        is_alone = (
            len(stream.offsets) == len(terms) == 1 and store.operands[0] not in links and store.access_type is not PTR
        )
        if not is_alone or not body.is_top_level(store) or body.leader[store.parent] is not body.leader[block]:
            return None
        ((index, extension),), type = terms, types.vector(store.access_type, vf)
        scale, first = stream.address.coefficient(index).constant or 0, evolution.of(loop.start(phi), extension)
        starts[stream] = stream.address + (first - unknown(index)) * scale + stream.low
        if scale * step != size_of(store) or not evolution.is_fixed_in(starts[stream], loop):
            return None
        if not can_pack(type, session.target.features, named) or type.bits > session.target.vector_bits:
            return None
        if 0 < (bits := phi.type.bits) < 64:
            conditions.append(Within(premises.limits.total, 1 << 40))
            conditions.append(Within(-first - premises.limits.total * step + ((1 << bits - (extension == "sext")) - 1)))
    return Cursor(phi, step, block, links, starts, tuple(conditions))


def ways_apart(
    packed: Walk, other: Walk, starts: dict[Walk, Polynomial], iterations: Iterations, is_read_first: bool
) -> list[Conditions]:
    """A filter may also work in place, since its cursor never overtakes what it reads."""
    total = iterations.evolution.counts[iterations.loop]

    def reach(walk: Walk) -> Bounds | None:
        if walk not in starts:
            return iterations.footprint(walk, whole=True)
        return Bounds(starts[walk], starts[walk] + total * (walk.high - walk.low), (Within(total - 1, 1 << 48),))

    ours, theirs = reach(packed), reach(other)
    ways = ranges_apart(ours, theirs) if ours and theirs else []
    if ours and theirs and is_read_first and iterations.constant_step(other) == packed.high - packed.low:
        ways.append((*ours.conditions, Within(theirs.low - ours.low)))
    return [kept for each in ways if (kept := simplified(each)) is not None]
