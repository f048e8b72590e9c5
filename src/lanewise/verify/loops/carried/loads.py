"""A phi in the place of a load holds what memory holds there."""

from __future__ import annotations

from lanewise.ir.function import Function, Instruction
from lanewise.ir.patches import Patch, applied
from lanewise.ir.values import Value
from lanewise.ir.witnesses import CarriedLoads
from lanewise.verify.changes.difference import Difference, is_pure
from lanewise.verify.changes.snapshots import FunctionState, fields
from lanewise.verify.evolution.evolution import Evolution
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import WORD, Atom, Atoms, Polynomial
from lanewise.verify.facts.aliasing import Statements
from lanewise.verify.semantics.attributes import behaviour
from lanewise.verify.semantics.instructions import COMPUTING
from lanewise.verify.verdict import Verdict, require


def check_carried_loads(function: Function, patch: Patch, witness: CarriedLoads, before: FunctionState) -> Verdict:
    loop, phis = Nest(witness.block, witness.block), dict[Value, Instruction](witness.phis.items())
    body = [it for it in list(loop.header)[:-1] if it.op not in ("phi", "load", "store", *COMPUTING)]
    require(all(behaviour(it, function.module).is_pure for it in body), "the loop calls nothing with effects")
    stored = {load: _Memory(function, loop).stored_before(load) for load in witness.phis}
    with applied(function, patch):
        difference, made = Difference(before, FunctionState(function)), set[Value]()
        is_quiet = all(it.op in ("phi", "load") or is_pure(it) for it in list(loop.entry)[:-1])
        require(is_quiet and len(loop.entry.successors) == 1, "nothing comes between the preheader and the loop")
        for load, phi in witness.phis.items():
            require(phi.op == "phi" and phi.block is loop.header, "the witness fits")
            require(_is_first(load, start := phi.incoming(loop.entry), loop, load), "a phi starts with the first load")
            require(phi.incoming(loop.latch) is phis.get(stored[load], stored[load]), "a phi carries what is stored")
            made |= {load, phi, start}
    require(all(map(is_pure, difference.comes_or_goes - made)), "only loads and their addresses come or go")
    readings = difference.readings(difference.comes_or_goes)
    require(all(phis.get(old) is new for *_, old, new in readings), "a phi is read only in its load's place")
    return Verdict("proved")


def _is_first(old: Value, new: Value, loop: Nest, load: Instruction) -> bool:
    """Whether `new` is computed before the loop just as `old` is in its first iteration."""
    if not isinstance(old, Instruction) or (old.block and not loop.defines(old)):
        return new is old
    if old in loop.starts:
        return new is loop.starts[old]
    if not isinstance(new, Instruction) or not (old is load or (old.op != "freeze" and is_pure(old))):
        return False
    is_copy = new.block is loop.entry and (fields(old), old.metadata) == (fields(new), new.metadata)
    return is_copy and all(_is_first(*pair, loop, load) for pair in zip(old.operands, new.operands))


class _Memory:
    def __init__(self, function: Function, loop: Nest) -> None:
        self.loop, self.layout, self.statements = loop, function.module.layout, Statements(function)
        self.evolution = Evolution(Atoms(), self.layout, {loop.header: (loop, loop)}, self._atom)

    def stored_before(self, load: Instruction) -> Value:
        """What the iteration before has stored where the load reads, with no store in between."""
        loop, atoms = self.loop, self.evolution.atoms
        require(load.op == "load" and loop.defines(load) and self.layout.is_dense(load.type), "the witness fits")
        address, stores = self.evolution.of(load.pointer), [it for it in loop.header if it.op == "store"]
        stride, start = address.split(atoms.counter(loop))
        require(atoms.is_fixed_in(stride, loop) and atoms.is_fixed_in(start, loop), "the load has a fixed stride")
        require(all(self._misses(it, load, address) for it in stores if it.order < load.order), "no store comes first")
        last = [it for it in stores if not self._misses(it, load, address + stride)][-1:]
        is_same = last and last[0].access_type is load.type and self.evolution.of(last[0].pointer) == address + stride
        require(is_same, "the load reads what the iteration before has stored")
        return last[0].operands[0]

    def _atom(self, value: Value, lane: int) -> Atom:
        return Atom((value, lane), self.loop if self.loop.defines(value) else None)

    def _misses(self, store: Instruction, load: Instruction, address: Polynomial) -> bool:
        distance, size = self.evolution.of(store.pointer) - address, self.layout.store_size
        if distance.is_constant:
            return size(load.type) <= distance.offset % WORD <= WORD - size(store.access_type)
        origins = [self.statements.origin(it)._replace(scopes="") for it in (store, load)]
        return self.statements.share_no_byte(*origins) or self.statements.differ_in_type(*origins)
