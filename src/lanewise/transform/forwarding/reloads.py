"""LLVM carries a load in a phi where the next iteration reads the same place, as in a sliding window.

That leaves one lane unlike its neighbours. It is loaded again, if the vectorizer then gains more.
"""

from functools import partial

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.effects import Effect, effects
from lanewise.analysis.evolution.addresses import Addresses
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.loops import Loop
from lanewise.ir import types
from lanewise.ir.builder import Builder, common_metadata
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.layout import alignment_at
from lanewise.ir.rewrite import Restructure
from lanewise.ir.values import const_int
from lanewise.session import Session
from lanewise.slp.graph.regions import Regions
from lanewise.slp.vectorizer import gain

_TRIALS = 8  # in one function
Place = tuple[Instruction, int]  # so many bytes from what a load of the loop reads


def run(session: Session) -> None:
    candidates = [block for block in session.function.blocks if _carries_a_load(block)]
    for block in candidates[:_TRIALS] if session.target.vector_bits else ():
        regions = Regions(session.function)
        loop = regions.loop(block)
        if (
            loop
            and len(loop.blocks) == 1
            and loop.is_simple
            and (places := _places(loop, regions.aliasing, regions.recent_stores.evolution))
        ):
            least = gain(session, [block]) + len(places) * regions.frequency(block)
            with session.trial() as trial:
                session.commit(Restructure("reload", partial(_reload, session, places, regions.aliasing.addresses)))
                trial.keep = gain(session, [block]) > least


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
