"""Which instructions can run in lanes, also in those that are switched off or that run ahead of a side exit."""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.evolution.bounds import bounds_before
from lanewise.analysis.evolution.checks import Check, Within, simplified
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.polynomials import unknown
from lanewise.analysis.source_words import oddity_in_words
from lanewise.ir.function import Block
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.types import DOUBLE, FLOAT, I1, I8, I16, I32, I64, PTR, VOID
from lanewise.loop.legality.body import Body, Obstacle
from lanewise.loop.legality.calls import is_pure, sets_errno

_ELEMENTS = frozenset({I8, I16, I32, I64, FLOAT, DOUBLE, PTR})
_MAX_WASTED_TRIPS = 1 << 24  # of an inner loop that the scalar code may never come to


def obstacle_in(block: Block) -> Obstacle | None:
    """Its first instruction that has no form for lanes."""
    for each in block:
        if each.op == "call" and not is_pure(each) and not sets_errno(each):
            return Obstacle("call", "it makes a call", each)
        operation = OPERATIONS.get(each.op)
        known = operation.lanewise if operation else each.op in ("phi", "br", "switch", "load", "store", "call")
        allowed = _ELEMENTS if each.op in ("load", "store") else _ELEMENTS | {I1}
        values = (each.operands[:-1] if each.op == "call" else each.operands) + ([] if each.type is VOID else [each])
        if not (known or each.op == "getelementptr") or any(value.type not in allowed for value in values):
            return Obstacle("unsupported", f"it holds {oddity_in_words(each)}, which has no form for lanes", each)
    return None


def check_divisions(body: Body) -> None:
    """Lanes that are switched off, or that run ahead of a side exit, must not trap."""
    for each in body.instructions:
        if each.op in OPERATIONS and not OPERATIONS[each.op].speculatable and not is_speculatable(each):
            ahead, partial, varies = body.is_speculative(each), body.is_partial(each.parent), each in body.varying
            if ahead + partial + varies > 1:
                raise Obstacle("unsupported", "an integer division may trap in lanes that should not run", each)


def short_inner_loops(body: Body, evolution: Evolution) -> Iterator[Check]:
    """Lanes that run ahead of a side exit must not hang. They cannot where they keep step with the first lane."""
    for inner in list(body.loop.nest())[1:]:
        if body.is_speculative(inner.header.terminator) and body.is_partial(inner.header):
            count = bounds_before(evolution, unknown(evolution.index(inner)), body.loop)
            conditions = count and simplified((*count.conditions, Within(count.high, _MAX_WASTED_TRIPS)))
            if conditions is None:
                raise Obstacle(
                    "unsupported", "an inner loop of varying length comes before an exit", inner.latch.terminator
                )
            if conditions:
                yield Check((conditions,), "the inner loop is not very long")
