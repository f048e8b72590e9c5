"""Places that a group loads once and stores once, though each of its lanes does so.

Either every lane runs all their accesses, and reads what the access before has left; or a lane does nothing but join
a term to what is there, in which case the order does not matter. That nothing else comes between is shown in
`dependences.py`.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.types import IntType
from lanewise.ir.values import Argument
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.sums import GATHERS, neutral
from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.verdict import require


def check_place(group: Group, place: Sequence[Instruction]) -> None:
    old, nest, vf = group.old, group.old.nest, group.vf
    first, address, stores = place[0], old.evolution.of(place[0].pointer), [it for it in place if it.op == "store"]
    is_one = all(it.access_type is first.access_type and old.evolution.of(it.pointer) == address for it in place)
    is_listed = list(place) == [it for it in old.instructions if old.places.get(it) is place]
    require(is_one and old.atoms.is_fixed_in(address, nest), "the accesses are of one place")
    require(is_listed and stores and not group.witness.active, "the witness fits")
    require(all(nest.level[it.parent] is nest and it not in group.witness.hoisted for it in place), "the witness fits")
    done = {(it, lane): old.elements[it, lane] for it in place for lane in range(vf) if (it, lane) in old.elements}
    if any(it in group.witness.terms for it in stores):
        require(len(place) == 2 and len(done) == 2 * vf and len(set(done.values())) == 2, "a total is stored once")
    else:
        require(all(nest.always_runs(it.parent) for it in place), "every lane accesses the place")
        require(done.keys() - [(first, 0)] * (first.op == "load") == {(stores[-1], vf - 1)}, "the last store is kept")


def joined(group: Group, store: Instruction, path: int) -> Lane:
    """What the lanes leave in a place that they only add to, on the path of the new store."""
    old, conditions, terms, run = (
        group.old,
        group.conditions,
        group.witness.terms[store],
        group.symbols.instructions.run,
    )
    load, update = old.places.get(store, [store])[0], store.operands[0]
    is_chain = load.op == "load" and [*load.users] == [update] and load.block is store.block
    require(is_chain and isinstance(update, Instruction) and [*update.users] == [store], "a total is only added to")
    assert isinstance(update, Instruction)
    (op, allowed), carried = GATHERS.get(update.op, ("", ())), [at for at, x in enumerate(update.operands) if x is load]
    require(isinstance(load.type, IntType) and len(carried) == 1 and carried[0] in allowed, "a total is only added to")
    require(terms.type.scalar is load.type and terms.type.count == group.vf, "the witness fits")
    nothing = group.symbols.outside(neutral(op, load.type))[0]
    for lane, found in enumerate(group.lanes(terms)):
        runs = conditions.both(path, old.iterations[lane].paths[store.parent])
        group.refines(old.value(update.operands[1 - carried[0]], lane), found, runs, "a term of a total")
        group.refines(nothing, found, conditions.without(path, runs), "the term of a lane that is off")
    build = Builder()
    together = build.reduce(op, Argument(terms.type, None))
    operands = [[old.value(load, 0)], run(together, [group.lanes(terms)])[0]]
    return run(build.operation(update.op, together, together), operands)[0][0]
