"""Values that one iteration stores and the next loads, as in a filter over interleaved channels, become phis.

LLVM does this for the first of them only. As phis they are alike again, and a vector can carry them in a register.
"""

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.effects import Effect, effects, is_speculatable
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.loops import Loop
from lanewise.ir.branches import add_phi, split_edges
from lanewise.ir.changes import Reloop
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.patches import Patch, applied, draft
from lanewise.ir.values import Value
from lanewise.ir.witnesses import CarriedLoads
from lanewise.session import Session

_MAX_CARRIED, _MAX_SIZE = 8, 500  # each takes a register if the loop stays scalar


def run(session: Session) -> None:
    function = session.function
    rounds = [block for block in function.blocks if block in block.successors and _is_candidate(session, block)]
    if not rounds or not session.target.vector_bits:
        return
    forest, aliasing = session.analyses.loops, session.analyses.aliasing
    for loop in filter(None, map(forest.innermost.get, rounds)):
        if len(loop.blocks) == 1 and loop.is_simple and loop.entries[0].terminator.op == "br":
            sources = _sources(loop, aliasing, Evolution(forest, [loop], session.layout))
            if 1 < len(sources) <= _MAX_CARRIED:
                session.commit(_carried(session, loop, sources))


def _is_candidate(session: Session, block: Block) -> bool:
    """It has several stores, and nothing with effects but plain loads and stores."""
    body = list(block)[:-1]
    if len(body) > _MAX_SIZE or sum(it.op == "store" for it in body) < 2:
        return False
    return not any(effects(it, session.module) & ~Effect.MAY_TRAP for it in body if it.op not in ("load", "store"))


def _sources(loop: Loop, aliasing: Aliasing, evolution: Evolution) -> dict[Instruction, Instruction]:
    """For each load, the store of the last iteration that it reads, where no store between them can interfere."""
    stores, found = [it for it in loop.header if it.op == "store"], {}
    for load in (it for it in loop.header if it.op == "load" and aliasing.layout.is_dense(it.type)):
        address = aliasing.address(load)
        step = evolution.stride(load.pointer, loop)
        own = [it for it in stores if aliasing.address(it).stream == address.stream]
        if step and own and _starts_outside(load.pointer, loop):
            earlier = [it for it in own if _touches(aliasing, it, load, step)]
            is_clear = not any(it.order < load.order and _touches(aliasing, it, load, 0) for it in own) and all(
                aliasing.apart(it, load) in ("objects", "noalias", "tbaa") for it in stores if it not in own
            )
            if is_clear and earlier and earlier[-1].access_type is load.type:
                if aliasing.address(earlier[-1]).offset == address.offset + step:
                    found[load] = earlier[-1]
    return found


def _touches(aliasing: Aliasing, store: Instruction, load: Instruction, shift: int) -> bool:
    if not aliasing.layout.is_sized(store.access_type):
        return True
    distance = aliasing.address(store).offset - aliasing.address(load).offset - shift
    return -aliasing.layout.store_size(store.access_type) < distance < aliasing.layout.store_size(load.type)


def _starts_outside(value: Value, loop: Loop, depth: int = 6) -> bool:
    """Whether what `value` is in the first iteration can be computed before the loop."""
    if not isinstance(value, Instruction) or not loop.defines(value) or value.op == "phi":
        return True
    return depth > 0 and is_speculatable(value) and all(_starts_outside(x, loop, depth - 1) for x in value.operands)


def _carried(session: Session, loop: Loop, sources: dict[Instruction, Instruction]) -> Reloop:
    with draft(session.function) as closing:
        before = split_edges(loop.entries, loop.header)
    with applied(session.function, closing), draft(session.function) as patch:
        witness = CarriedLoads(loop.header, _carry(session, loop, before, sources))
    return Reloop("carried-loads", (closing, patch, Patch()), witness)


def _carry(
    session: Session, loop: Loop, before: Block, sources: dict[Instruction, Instruction]
) -> dict[Instruction, Instruction]:
    """Returns the phi of each load."""

    def first(value: Value) -> Value:
        if not isinstance(value, Instruction) or not loop.defines(value):
            return value
        if value.op == "phi":
            return loop.start(value)
        return before.insert(value.copy([first(each) for each in value.operands]), before.terminator)

    starts = {load: first(load) for load in sources}
    phis = {}
    for load, store in sources.items():
        phis[load] = add_phi(loop.header, [(starts[load], before), (store.operands[0], loop.header)])
        replace_uses(load, phis[load])
    session.erase_unused(sources)
    return phis
