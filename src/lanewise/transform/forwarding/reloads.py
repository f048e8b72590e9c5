"""LLVM carries a load in a phi where the next iteration reads the same place, as in a sliding window.

That leaves one lane unlike its neighbours. It is loaded again, if the vectorizer then gains more.
"""

from collections.abc import Iterator
from functools import partial

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.effects import Effect, effects
from lanewise.analysis.evolution.addresses import Addresses
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.loops import Loop
from lanewise.candidates import Candidate
from lanewise.ir import types
from lanewise.ir.builder import Builder, common_metadata
from lanewise.ir.changes import Reloop
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.layout import alignment_at
from lanewise.ir.patches import draft
from lanewise.ir.values import const_int
from lanewise.session import Session, Step

Place = tuple[Instruction, int]  # so many bytes from what a load of the loop reads


def candidates(session: Session) -> Iterator[Candidate]:
    for block in list(filter(_carries_a_load, session.function.blocks)) if session.target.vector_bits else ():
        analyses = session.analyses
        loop = analyses.loops.innermost.get(block)
        if loop and len(loop.blocks) == 1 and loop.is_simple:
            if places := _places(loop, analyses.aliasing, analyses.evolution):
                yield Candidate(list(block), partial(_steps, session, places))


def _steps(session: Session, places: dict[Instruction, Place]) -> Iterator[Step]:
    with draft(session.function) as patch:
        _reload(session, places, Addresses(session.layout))
    yield Step(Reloop("reload", patch))


def _carries_a_load(block: Block) -> bool:
    loops_back = block in block.successors and any(phi.incoming(block).op == "load" for phi in block.phis)
    return loops_back and sum(it.op == "load" for it in block) > 2


def _places(loop: Loop, aliasing: Aliasing, evolution: Evolution) -> dict[Instruction, Place]:
    """The phis that hold, in each iteration, what is in memory at some place."""
    places: dict[Instruction, Place] = {}
    writers = [it for it in list(loop.header)[:-1] if effects(it, aliasing.module) & ~(Effect.READS | Effect.MAY_TRAP)]
    for _ in loop.header.phis:  # one may be fed by another
        for phi in loop.header.phis:
            last, first = phi.incoming(loop.header), loop.start(phi)
            if phi in places or not isinstance(last, Instruction) or not isinstance(first, Instruction):
                continue
            load, offset = places.get(last, (last, 0))
            if load.op != "load" or first.op != "load" or load.block is not loop.header:
                continue
            step = evolution.stride(load.pointer, loop)
            is_read_only = all(  # another type would not do: a store may reuse the bytes once they are read
                it.op == "store" and aliasing.apart(it, each) in ("objects", "noalias")
                for it in writers
                for each in (first, load)
            )
            if step and is_read_only and _is_fresh(first, loop, aliasing):
                start = evolution.of(load.pointer).without(evolution.index(loop))
                if (start - evolution.of(first.pointer)).constant == step - offset:
                    places[phi] = load, offset - step
    return places


def _is_fresh(load: Instruction, loop: Loop, aliasing: Aliasing) -> bool:
    """Whether nothing is written between it and the loop."""
    later = [it for it in list(load.parent)[:-1] if it.order > load.order]
    is_last = load.block is loop.entries[0] and load.parent.terminator.op == "br"
    return is_last and not any(effects(it, aliasing.module) & Effect.WRITES for it in later)


def _reload(session: Session, places: dict[Instruction, Place], addresses: Addresses) -> None:
    for phi, (load, offset) in places.items():
        builder, address = Builder(load), addresses.of(load.pointer)
        pointer, index = address.base, types.integer(session.layout.index_bits(load.pointer.type))
        for (term, extension), scale in address.terms.items():
            wide = builder.cast(extension, term, index)
            pointer = builder.offset(pointer, builder.operation("mul", wide, const_int(index, scale)))
        pointer = builder.offset(pointer, address.offset + offset)
        tags = {kind: node for kind, node in common_metadata([load, *_loads(phi)]).items() if kind == "tbaa"}
        again, start = builder.load(load.type, pointer, alignment_at(load.align, offset), tags), phi.parent.start
        for it in builder.made:
            phi.parent.insert(it, start)
        replace_uses(phi, again)
    session.erase_unused(places)


def _loads(phi: Instruction) -> list[Instruction]:
    return [each for each in phi.operands if isinstance(each, Instruction) and each.op == "load"]
