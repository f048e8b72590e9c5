"""How far each iteration of a loop moves a stream of addresses."""

from lanewise.analysis.addresses import Addresses, Stream, Term
from lanewise.analysis.loops import Loop
from lanewise.ir.function import Instruction
from lanewise.ir.types import IntType
from lanewise.ir.values import Value

_MAX_JOINS = 3


def step_of(stream: Stream, loop: Loop, addresses: Addresses) -> int | None:
    """In bytes. None unless it is a constant."""
    total = 0
    for term, scale in ((stream[0], ""), 1), *stream[1]:
        phi = term[0]
        if isinstance(phi, Instruction) and loop.defines(phi):
            is_carried = phi.op == "phi" and phi.block is loop.header and loop.is_simple
            step = _distance(term, phi.incoming(loop.latch), addresses, _MAX_JOINS) if is_carried else None
            if step is None:
                return None
            total += scale * step
    return total


def _distance(term: Term, value: Value, addresses: Addresses, joins: int) -> int | None:
    """By how much `value` exceeds `term`, on each path to it."""
    if isinstance(value.type, IntType):
        terms, constant = addresses.sum(value, term[1])
        found = constant if terms == {term: 1} else None
    else:
        found = addresses.distance(term[0], value)
    if found is None and joins and isinstance(value, Instruction) and value.op == "phi":
        if isinstance(term[0], Instruction) and value.block is not term[0].block:
            each_path = {_distance(term, each, addresses, joins - 1) for each in value.operands}
            return each_path.pop() if len(each_path) == 1 else None
    return found
