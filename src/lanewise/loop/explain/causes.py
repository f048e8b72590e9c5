"""Why a loop stays scalar, in the source's words: what stopped its plan, or else what made that plan dear."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice, product

from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.loops import Loop
from lanewise.analysis.pointer_names import overlaps_ruled_out, pointer_name, variable_name
from lanewise.analysis.source_words import call_in_words
from lanewise.ir.function import Instruction
from lanewise.ir.locations import locations
from lanewise.ir.types import FloatType
from lanewise.loop import recipes
from lanewise.loop.explain.records import loop_locations
from lanewise.loop.legality.body import Obstacle
from lanewise.loop.legality.calls import is_pure, sets_errno
from lanewise.loop.legality.selections import dependents
from lanewise.loop.plan import LoopPlan
from lanewise.report.records import Remark
from lanewise.session import Session

_MOST_PAIRS, _FARTHEST = 400, 16  # of accesses; iterations
_CHAINS = {
    "sum": {"fadd", "fsub", "fmuladd", "phi", "select"},
    "product": {"fmul", "phi", "select"},
    "minimum or maximum": {"minnum", "maxnum", "fcmp", "select", "phi"},
}


def burden_of(plan: LoopPlan) -> Obstacle | None:
    """What it has to do lane by lane, the gravest first."""
    found, conflicts = list(recipes.flattened(plan.recipes)), plan.dependences.conflicts
    serial = [each.phis for each in plan.recurrences.chains if each.kind == "serial"]
    for seeds in sorted([*conflicts, *serial], key=lambda each: each[0].op == "phi"):
        return Obstacle("dependence", "its iterations have to run one after another", *seeds)
    for call in (each.it for each in found if isinstance(each, recipes.PerLane)):
        return Obstacle("call", "", call)
    for it in plan.body.instructions:
        if re.fullmatch("[su](div|rem)", it.op) and it in plan.body.varying and it.operands[1].op:
            return Obstacle("no-gain", "this CPU has no division of integer vectors", it)
    accesses = (each for each in found if isinstance(each, recipes.Access))
    if scattered := [each.group.members[0] for each in accesses if each.way in ("rows", "tested")]:
        return Obstacle("gathers", "", *scattered)
    return None


def miss_for(obstacle: Obstacle, loop: Loop, session: Session) -> Remark:
    loop = session.analyses.loops.innermost[loop.header]  # as the current analyses know it
    culprits = [it for it in obstacle.culprits if it.block in loop.blocks]
    phis = [it for it in culprits if it.op == "phi" and it.block is loop.header]
    accesses, found = [it for it in culprits if it.op in ("load", "store")], None
    if obstacle.cause == "call" and culprits:
        others = (it for it in loop.instructions() if it.op == "call" and it.callee[:5] != "llvm." and not is_pure(it))
        culprits = [*others, *culprits] if culprits[0].callee.startswith("llvm.") else culprits  # the graver first
        found = _call(culprits[0])
    elif obstacle.cause == "gathers" and accesses:
        what = _access(accesses[0], session)
        found = Remark(f"{what} is scattered, so a vector's lanes would move one by one", "gathers")
    elif obstacle.cause in ("overlap", "dependence"):
        carried = (_carried(phi, loop, session) for phi in phis)
        found = min(carried, key=lambda it: it.cause != "dependence", default=None) or _memory(accesses, loop, session)
    remark = found or Remark(str(obstacle), obstacle.cause)
    remark.locations, remark.culprits = loop_locations(loop), remark.culprits or locations(culprits[:1])
    return remark


def _call(call: Instruction) -> Remark:
    if sets_errno(call):
        return Remark(f"it {call_in_words(call)}, which may set errno", "errno")
    return Remark(f"it {call_in_words(call)}", "call")


def _access(it: Instruction, session: Session) -> str:
    return f"the {'load from' if it.op == 'load' else 'store to'} {pointer_name(session.analyses.aliasing, it)}"


def _carried(phi: Instruction, loop: Loop, session: Session) -> Remark:
    following, start, name = phi.incoming(loop.latches[0]), phi.incoming(loop.entries[0]), variable_name(phi)
    readers = dependents([phi], loop)
    last = [following] if isinstance(following, Instruction) else []
    for kind, operations in _CHAINS.items():
        if isinstance(phi.type, FloatType) and all(it.op in operations and _keeps(it, readers) for it in readers):
            rounds = kind in ("sum", "product")
            changes = "its rounding" if rounds else "its result for NaNs or zeros of both signs"
            message = f"the {kind} {name + ' ' if name else ''}would have to be regrouped, which changes {changes}"
            return Remark(message, "reassociation" if rounds else "nan-order", culprits=locations(last))
    stores = [it for each in last for it in each.users if it.op == "store" and loop.defines(it)]
    if not name and stores and isinstance(start, Instruction) and start.op == "load":  # LLVM has forwarded the store
        return _flow(stores[0], start, 1, session)
    what = f"the value of {name} from" if name else "a result of"
    return Remark(f"each iteration needs {what} the one before", "dependence", culprits=locations(last), distance=1)


def _keeps(it: Instruction, chain: set[Instruction]) -> bool:
    """Whether a step takes the total as it is, and does not scale it."""
    return it.op != "fmuladd" or chain.isdisjoint(it.operands[:2])


def _flow(store: Instruction, load: Instruction, distance: int, session: Session) -> Remark:
    when = f"{distance} iteration{'s' * (distance > 1)} before"
    message = f"{_access(load, session)} reads what {_access(store, session)} wrote {when}"
    return Remark(message, "dependence", culprits=locations([store, load]), distance=distance)


def _memory(accesses: Sequence[Instruction], loop: Loop, session: Session) -> Remark | None:
    """A dependence that is sure comes before one that is possible, and that before an overlap of two arrays."""
    aliasing, evolution = session.analyses.aliasing, session.analyses.evolution
    stores = [it for it in accesses if it.op == "store"] or [it for it in loop.instructions() if it.op == "store"]
    pairs = product(stores, sorted(accesses, key=lambda it: it.op))
    pairs_left = [pair for pair in islice(pairs, _MOST_PAIRS) if all(evolution.tracks(it.pointer) for it in pair)]
    for store, load in (pair for pair in pairs_left if pair[1].op == "load"):
        if distance := _distance(evolution.of(store.pointer), evolution.of(load.pointer), loop, session):
            return _flow(store, load, distance, session)
    open_pairs = [(a, b) for a, b in pairs_left if a is b or aliasing.apart(a, b) in (None, "offsets")]
    same = [(a, b) for a, b in open_pairs if _object(a, session) == _object(b, session)]
    others = [pair for pair in open_pairs if pair not in same]
    for store, other in same[:1] if any(not _is_regular(it, loop, session) for it, _ in same) and not others else ():
        what = f"the place of {_access(other, session)}" if other is not store else "the same place"
        message = f"{_access(store, session)} may hit {what} in a later iteration"
        return Remark(f"{message}, at a distance that varies", "dependence", culprits=locations([store, other]))
    for store, other in others[:1]:
        message = f"{_access(store, session)} may overlap {_access(other, session)}"
        _, parameters = overlaps_ruled_out(session.function, [([a], [b]) for a, b in others])
        return Remark(message, "overlap", culprits=locations([store, other]), parameters=parameters)
    for store, other in same[:1]:
        message = f"{_access(store, session)} may hit the place of {_access(other, session)} in another iteration"
        return Remark(f"{message}, at a distance that is not known", "dependence", culprits=locations([store, other]))
    return None


def _object(access: Instruction, session: Session) -> object:
    aliasing = session.analyses.aliasing
    return aliasing.objects(access.pointer) or aliasing.address(access).base


def _is_regular(access: Instruction, loop: Loop, session: Session) -> bool:
    evolution = session.analyses.evolution
    return not any(map(loop.defines, evolution.inputs(evolution.of(access.pointer))))


def _distance(written: Polynomial, read: Polynomial, loop: Loop, session: Session) -> int:
    """The iterations after which a load comes to a store's address, or in a nest to its row; 0 if it is not sure to."""
    evolution = session.analyses.evolution
    if any(map(loop.defines, evolution.inputs(written))):
        return 0
    step, gap = written.coefficient(evolution.index(loop)), written - read
    if not step:
        return int(not gap)
    if step.constant and gap.constant is not None:
        return max(round(gap.constant / step.constant), 0) if loop.children or not gap.constant % step.constant else 0
    rows = (
        each for each in range(1, _FARTHEST) if not (rest := gap - step * each) or (loop.children and not rest.symbolic)
    )
    return next(rows, 0)
