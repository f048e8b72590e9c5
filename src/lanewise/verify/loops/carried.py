"""The proof for a loop that stays, and only carries more in its phis: what a load would read, or parts of a total.

Both loops take the same branches and make the same stores. What is left is one relation for each new phi.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import repeat

from lanewise.ir.builder import Builder
from lanewise.ir.function import Function, Instruction
from lanewise.ir.patches import Patch, applied
from lanewise.ir.rewrite import Rewrite
from lanewise.ir.types import VOID
from lanewise.ir.values import Value, splat
from lanewise.ir.witnesses import Carried
from lanewise.verify.changes.regions import RewrittenRegion
from lanewise.verify.changes.rewrites import SOLVER_STEPS
from lanewise.verify.changes.snapshots import FunctionState, fields
from lanewise.verify.evolution.evolution import Evolution
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import WORD, Atom, Atoms, Polynomial
from lanewise.verify.facts.aliasing import Statements
from lanewise.verify.facts.metadata import check_operations
from lanewise.verify.loops.sums import neutral
from lanewise.verify.loops.symbols import require
from lanewise.verify.proof.prover import decide
from lanewise.verify.semantics.attributes import behaviour
from lanewise.verify.semantics.instructions import COMPUTING, is_harmless
from lanewise.verify.semantics.intrinsics import pure_rule
from lanewise.verify.semantics.lanes import Lanes
from lanewise.verify.semantics.problem import Problem
from lanewise.verify.verdict import Refuted, Verdict

Pair = tuple[Value, Value]  # what an instruction reads before the change, and after it


def check_carried(function: Function, patch: Patch, witness: Carried, before: FunctionState) -> Verdict:
    loop = Nest(*witness.back_edge)
    sources = {load: _source(load, loop, function) for load in witness.loads}
    with applied(function, patch):
        difference = _Difference(before, FunctionState(function), loop, witness)
        phis = {*witness.loads.values(), *(each for parts in witness.totals.values() for each in parts)}
        require(all(each.op == "phi" and each.block is loop.header for each in phis), "the witness fits")
        require(len(phis) == len(witness.loads) + sum(map(len, witness.totals.values())), "the witness fits")
        starts = [_check_forwarded(load, phi, sources[load], loop, witness) for load, phi in witness.loads.items()]
        for it in difference.changed:
            require(it in phis or it in starts or it in witness.loads or _is_pure(it), f"no {it.op} comes or goes")
    check_operations(before.states, (each for each in patch.added if each.op != "br"))
    pairs = [pair for pair in difference.pairs if witness.loads.get(pair[0]) is not pair[1]]  # type: ignore[call-overload]
    if not witness.totals:
        require(
            not pairs and all(it not in before.states or it not in difference.kept for it in difference.changed),
            "only loads change",
        )
        return Verdict("proved")
    return decide([lambda: _totals(function, patch, loop, witness, difference)], function, SOLVER_STEPS)


def _is_pure(it: Instruction) -> bool:
    return is_harmless(it, it.operands) or bool(pure_rule(it))


class _Difference:
    """`changed` are the instructions that come, go, or hold a total. `pairs` is what the others read of them."""

    def __init__(self, before: FunctionState, after: FunctionState, loop: Nest, witness: Carried) -> None:
        self.kept = before.states.keys() & after.states.keys()
        order = [
            [(block, it) for block, body in side.blocks.items() for it in body if it in self.kept]
            for side in (before, after)
        ]
        if order[0] != order[1]:
            raise Refuted("an instruction has moved")
        self.changed = before.states.keys() ^ after.states.keys()
        for it in self.kept if witness.totals else ():
            was, now = before.states[it], after.states[it]
            if _is_pure(it) and was.block in loop.blocks:
                self.changed |= set() if was.does_the_same(now) and was.operands == now.operands else {it}
        pending: list[Instruction] = [*witness.totals, *(self.changed if witness.totals else ())]
        for it in pending:
            inside = [user for user in it.users if _is_pure(user) and user.block in loop.blocks]
            pending += [each for each in inside if each not in self.changed]
            self.changed.update(inside)
        self.pairs = list(self._pairs(before, after, witness))

    def _pairs(self, before: FunctionState, after: FunctionState, witness: Carried) -> Iterator[Pair]:
        for it in (each for each in before.states if each not in self.changed):
            was, now = before.states[it], after.states[it]
            if not was.does_the_same(now) or was.targets != now.targets:
                raise Refuted(f"an instruction {it.op} is not what it was")
            for source, pair in zip(was.targets if it.op == "phi" else repeat(None), zip(was.operands, now.operands)):
                is_carried = it in witness.totals and source is witness.back_edge[0]
                if not is_carried and (pair[0] is not pair[1] or pair[0] in self.changed or pair[0] in witness.totals):
                    yield pair


def _source(load: Instruction, loop: Nest, function: Function) -> Value:
    """What the iteration before has stored where the load reads, with no store in between."""
    module, statements, atoms = function.module, Statements(function), Atoms()
    size, body = module.layout.store_size, list(loop.header)[:-1]
    is_plain = all(
        it.op in ("phi", "load", "store") or it.op in COMPUTING or behaviour(it, module).is_pure for it in body
    )
    require(
        loop.latch is loop.header and is_plain and load.op == "load" and load in body, "the loop is one plain block"
    )
    evolution = Evolution(
        atoms,
        module.layout,
        {loop.header: (loop, loop)},
        lambda it, _: Atom(it, loop if loop.defines(it) else None),
        (),
    )
    address = evolution.of(load.pointer)
    stride, rest = address.split(atoms.counter(loop))
    require(atoms.is_fixed_in(stride, loop) and atoms.is_fixed_in(rest, loop), "the load has a fixed stride")

    def misses(store: Instruction, place: Polynomial) -> bool:
        origins, distance = (
            [statements.origin(it)._replace(scopes="") for it in (store, load)],
            evolution.of(store.pointer) - place,
        )
        if distance.is_constant:
            return size(load.type) <= distance.offset % WORD <= WORD - size(store.access_type)
        return statements.share_no_byte(*origins) or statements.differ_in_type(*origins)

    stores = [it for it in body if it.op == "store"]
    require(all(misses(it, address) for it in stores if it.order < load.order), "no store precedes the load")
    last = next((it for it in reversed(stores) if not misses(it, address + stride)), None)
    is_same = last and last.access_type is load.type and evolution.of(last.pointer) == address + stride
    require(is_same and module.layout.is_dense(load.type), "the load reads what the iteration before has stored")
    assert last
    return last.operands[0]


def _check_forwarded(load: Instruction, phi: Instruction, stored: Value, loop: Nest, witness: Carried) -> Value:
    """Returns what the phi starts with: the load of the first iteration, made just before the loop."""

    def is_first(old: Value, new: Value) -> bool:
        if not isinstance(old, Instruction) or (old.block and not loop.defines(old)):
            return new is old
        if old in loop.starts:
            return new is loop.starts[old]
        if not isinstance(new, Instruction) or not (old is load or (old.op != "freeze" and _is_pure(old))):
            return False
        is_copy = new.block is loop.entry and (fields(old), old.metadata) == (fields(new), new.metadata)
        return is_copy and all(map(is_first, old.operands, new.operands))

    start = phi.incoming(loop.entry)
    is_quiet = all(it.op in ("phi", "load") or _is_pure(it) for it in list(loop.entry)[:-1])
    require(is_first(load, start) and is_quiet and len(loop.entry.successors) == 1, "a phi starts with the first load")
    carried = witness.loads.get(stored, stored) if isinstance(stored, Instruction) else stored
    require(phi.incoming(loop.latch) is carried, "a phi carries what is stored")
    return start


def _totals(function: Function, patch: Patch, loop: Nest, witness: Carried, difference: _Difference) -> Problem:
    """The old total is the new one joined with all lanes of its parts."""
    around = RewrittenRegion(function, Rewrite("totals", []), is_near=False)
    problem, ((phi, parts),) = around.problem, witness.totals.items()
    last = loop.nexts[phi]
    require(isinstance(last, Instruction) and last.type is not VOID and not witness.loads, "the witness fits")
    assert isinstance(last, Instruction)
    state = {each: problem.input(each, each.type) for each in (phi, *parts)}

    def side(values: dict[Instruction, Lanes]) -> Callable[[Value], Lanes]:
        def lanes(it: Value) -> Lanes:
            if not isinstance(it, Instruction) or (it.block and it not in difference.changed and it not in values):
                return around.lanes(it)
            if it not in values:
                values[it] = around.both.run(it, [lanes(each) for each in it.operands])[0]
            return values[it]

        return lanes

    def joined(total: Value, vectors: list[Value]) -> Value:
        build = Builder()
        for each in vectors:
            total = build.operation(last.op, total, build.reduce(last.op, each, flags), flags=flags)
        return total

    flags = last.flags & {"reassoc"}
    require(last.op[0] != "f" or flags, "the total may be regrouped")
    old = side({phi: side(dict(state))(joined(phi, list(parts)))})
    expected = [old(last), *(old(each) for each, _ in difference.pairs)]
    with applied(function, patch):
        new = side(dict(state))
        for part in parts:
            require(part.incoming(loop.entry) is splat(part.type, neutral(last.op, phi.type)), "a part starts empty")
        following = joined(phi.incoming(loop.latch), [each.incoming(loop.latch) for each in parts])
        for value, lanes in zip([following, *(each for _, each in difference.pairs)], expected):
            problem.claim_lanes(phi, value.type, lanes, new(value), 0, {})
    return problem
