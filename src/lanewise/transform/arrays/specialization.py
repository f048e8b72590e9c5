"""`specialize-arrays`: one guard at a function's entry, for everything that its array arguments leave open.

f(a, b)  ->  if a and b do not overlap and a.shape[1] == 3 and ...: the body, knowing that; else: fallback(a, b)
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations, pairwise

from lanewise.analysis.arrays import (
    FALLBACK,
    LIKELY,
    Array,
    array_extent,
    declared_arrays,
    parse_pairs,
    runtime_allocation,
    spell_pairs,
)
from lanewise.analysis.dependences.distances import ranges_apart
from lanewise.analysis.evolution.bounds import Bounds
from lanewise.analysis.evolution.checks import Check, Within
from lanewise.analysis.evolution.evolution import Evolution, Least, Quotient, Unsigned
from lanewise.analysis.evolution.polynomials import Polynomial, unknown
from lanewise.analysis.evolution.wraparound import wraparound
from lanewise.analysis.loops import Loop
from lanewise.analysis.ranges import Ranges
from lanewise.ir.branches import branch
from lanewise.ir.builder import Builder
from lanewise.ir.changes import Version
from lanewise.ir.function import Instruction, replace_uses
from lanewise.ir.patches import draft
from lanewise.ir.types import I64, VOID
from lanewise.ir.values import Argument, Value, const_int
from lanewise.report.records import Remark
from lanewise.session import Session
from lanewise.transform.versioning.checks import FALSE, TRUE, Tester, mark_apart, may_add_copies

# What the guard tests, left on the function by argument position: "8=3", "6=15" for two data pointers, and "7".
EQUAL, APART, SMALL = "lanewise-equal", "lanewise-apart", "lanewise-small"
SMALL_LIMIT = 1 << 31
_MAX_COUNT = 1 << 48  # no run gets through this many iterations of one loop
_MAX_PAIRS, _MAX_ROW = 300, 16


@dataclass
class _Assumptions:
    equal: dict[int, int] = field(default_factory=dict)
    apart: list[tuple[Array, Array]] = field(default_factory=list)
    small: dict[Argument, None] = field(default_factory=dict)  # in 0..SMALL_LIMIT
    outcomes: dict[Instruction, bool] = field(default_factory=dict)


def run(session: Session) -> None:
    function = session.function
    if FALLBACK not in function.attributes or not may_add_copies(function):
        return
    forest = session.analyses.loops
    evolution = Evolution(forest, list(forest), session.layout)
    arrays = {function.arguments[each.data]: each for each in declared_arrays(function.attributes)}
    accesses = _accesses_by_object(session, arrays)
    assumed = _Assumptions()
    _assume_signs(session, evolution, assumed)
    likely = dict(parse_pairs(function.attributes.get(LIKELY, "")))
    if not any(each.item_size in likely for each in arrays.values()):  # no call has been seen
        likely |= _guess_rows(evolution, arrays, accesses, function.arguments, likely)
    assumed.equal = {
        position: value
        for position, value in likely.items()
        if any(user.op not in ("store", "call") for user in function.arguments[position].users)
    }
    written = {base for base, found in accesses.items() if any(each.op == "store" for each in found)}
    pairs = [pair for pair in combinations(accesses, 2) if not written.isdisjoint(pair)]
    if len(pairs) > _MAX_PAIRS:
        pairs = []
    assumed.apart = [(arrays[one], arrays[other]) for one, other in pairs if one in arrays and other in arrays]

    with draft(function) as patch:
        position = {base: index for index, base in enumerate(accesses)}
        others: dict[int, list[int]] = {}
        for one, other in pairs:
            others.setdefault(position[one], []).append(position[other])
            others.setdefault(position[other], []).append(position[one])
        if pairs:
            mark_apart(list(accesses.values()), others)
        check = _guard(session, assumed, evolution)
    if session.commit(Version("functions-guarded", patch, check, {}), Remark("guarded once, on entry")):
        function.added_attributes |= {
            EQUAL: spell_pairs(assumed.equal.items()),
            APART: spell_pairs((one.data, other.data) for one, other in assumed.apart),
            SMALL: ",".join(str(function.arguments.index(each)) for each in assumed.small),
        }


def _accesses_by_object(session: Session, arrays: dict[Argument, Array]) -> dict[Value, list[Instruction]]:
    """The accesses that surely go to one array argument, or to one array that the function allocates."""
    aliasing = session.analyses.aliasing
    found: dict[Value, list[Instruction]] = {}
    for each in session.function.instructions():
        if each.op in ("load", "store"):
            objects = aliasing.objects(each.pointer) or ()
            if len(objects) == 1 and (base := objects[0] if objects[0] in arrays else runtime_allocation(objects[0])):
                found.setdefault(base, []).append(each)
    return found


def _assume_signs(session: Session, evolution: Evolution, assumed: _Assumptions) -> None:
    """Find the indices that are sums of things that are not negative, given that some arguments are not."""
    ranges = Ranges(session.module)

    def largest(value: Polynomial) -> int | None:
        total = 0
        for monomial, factor in value.terms:
            for atom in (evolution.atoms[each] for each in monomial):
                if factor < 0 or isinstance(atom, (Quotient, Least)):
                    return None
                if isinstance(atom, Unsigned):
                    known = ranges.of(atom.value)
                    factor *= known.high if known.low >= 0 else (1 << atom.value.type.bits) - 1
                elif isinstance(atom, (Loop, Argument)):
                    factor *= _MAX_COUNT if isinstance(atom, Loop) else SMALL_LIMIT
                elif atom.type.bits and ranges.of(atom).low >= 0:
                    factor *= ranges.of(atom).high
                else:
                    return None
            total += abs(factor)
        return total if total < 1 << 62 and value.offset >= 0 else None

    for block in evolution.forest.dominators.order:
        for it in block:
            test = wraparound(evolution, it)
            if test and all(largest(each) is not None for each in (test.margin, *test.sides)):
                atoms = [
                    x for side in test.sides for at in side.unknowns if isinstance(x := evolution.atoms[at], Argument)
                ]
                if all(atom.type.bits > 8 for atom in atoms):
                    assumed.small |= dict.fromkeys(atoms)
                    assumed.outcomes[it] = test.outcome
                    evolution.settle(it, test.outcome)


def _guess_rows(
    evolution: Evolution,
    arrays: dict[Argument, Array],
    accesses: dict[Value, list[Instruction]],
    arguments: list[Argument],
    likely: dict[int, int],
) -> dict[int, int]:
    """Code that names the columns 0 to n - 1 of an array, and no others, probably gets n columns."""
    guessed = {}
    for base, array in arrays.items():
        if len(array.shape) < 2 or base not in accesses:
            continue
        offsets = [evolution.of(each.pointer) - evolution.of(base) for each in accesses[base]]
        if dense := likely.get(array.strides[-1]):  # it is indexed through its strides
            for inner, outer in pairwise(reversed(array.strides)):
                dense *= _columns([each.coefficient(evolution.index(arguments[inner])) for each in offsets], 1)
                guessed[outer] = dense
        else:
            row, size = array.shape[-1], evolution.layout.store_size(accesses[base][0].access_type)
            guessed[row] = _columns([each.without(evolution.index(arguments[row])) for each in offsets], size)
    return {position: value for position, value in guessed.items() if value}


def _columns(offsets: list[Polynomial], step: int) -> int:
    """n, if the offsets are the first n multiples of `step`; else 0."""
    found = {each.constant for each in offsets}
    return len(found) if 2 <= len(found) <= _MAX_ROW and found == set(range(0, len(found) * step, step)) else 0


def _checks(assumed: _Assumptions, arguments: list[Argument], evolution: Evolution, build: Builder) -> list[Check]:
    """`build` gets the code for the arrays' extents."""
    equal = [Within(evolution.of(arguments[at]) - value, 1) for at, value in assumed.equal.items()]
    small = [Within(evolution.of(each), SMALL_LIMIT) for each in assumed.small]
    extents = {}
    for array in dict.fromkeys(each for pair in assumed.apart for each in pair):
        data = build.cast("ptrtoint", arguments[array.data], I64)
        start, end = (build.operation("add", data, each) for each in array_extent(array, arguments, build))
        extents[array] = Bounds(unknown(evolution.index(start)), unknown(evolution.index(end)), ())
    apart = [Check(tuple(ranges_apart(extents[one], extents[other]))) for one, other in assumed.apart]
    return [Check(((*equal, *small),)), *apart]


def _guard(session: Session, assumed: _Assumptions, evolution: Evolution) -> Instruction:
    """Returns the branch on the checks."""
    function, arguments = session.function, session.function.arguments
    for test, outcome in assumed.outcomes.items():
        replace_uses(test, TRUE if outcome else FALSE)
    for position, value in assumed.equal.items():
        replace_uses(arguments[position], const_int(I64, value))
    build = Builder()
    passes = Tester(evolution, build).passes(_checks(assumed, arguments, evolution, build))

    body, entry, slow = function.entry, function.add_block(), function.add_block()
    function.move_block(entry, 0)
    for each in [each for each in body if each.op == "alloca" and not each.operands]:
        each.detach()
        entry.insert(each)
    for each in (*build.made, branch(passes, body, slow)):
        entry.insert(each)
    located = next((each for each in function.instructions() if "dbg" in each.metadata), None)
    call = slow.insert(Builder(located).call(f'"{function.attributes[FALLBACK]}"', function.return_type, *arguments))
    slow.insert(Instruction("ret", VOID, [] if call.type is VOID else [call]))
    return entry.terminator
