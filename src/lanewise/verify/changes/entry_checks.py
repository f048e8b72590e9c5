"""Shows that the check at the entry of a Numba function implies what the body behind it takes for granted.

That is: constants in place of arguments and comparisons, and alias scopes on the accesses of each array. Trusted are
the function's attributes, which describe its arrays and name a fallback with the same meaning, and that Numba's
allocator returns new memory.
"""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.rewrite import Rewrite
from lanewise.ir.types import I1, I64, VOID, IntType
from lanewise.ir.values import Argument, ConstInt, Value, const_int
from lanewise.verify.changes.overlap_checks import OVERLAP
from lanewise.verify.changes.paths import SCOPES, SamePaths
from lanewise.verify.changes.regions import RewrittenRegion
from lanewise.verify.changes.rewrites import SOLVER_STEPS
from lanewise.verify.facts.intervals import Interval, Intervals
from lanewise.verify.facts.objects import Objects, described_arrays, numba_allocation
from lanewise.verify.proof.prover import decide
from lanewise.verify.semantics.lanes import Lane
from lanewise.verify.semantics.problem import Claim, Problem
from lanewise.verify.verdict import Refuted, Undecided, Verdict

_LARGEST_ARRAY = 1 << 62


def check_entry(function: Function, branch: Instruction, paths: SamePaths) -> Verdict:
    if branch.block is not function.entry or not _falls_back(function, branch.targets[1]):
        raise Refuted("a failed check does not lead from the entry to the fallback")
    entry = _Entry(function, branch, paths)
    verdict = decide([entry.state], function, SOLVER_STEPS)
    if verdict.status != "refuted":
        entry.check_constants()
    return verdict


def _falls_back(function: Function, block: Block) -> bool:
    call, *rest = block
    is_fallback = call.op == "call" and call.callee.strip('"') == function.attributes.get("lanewise-fallback")
    returns = [(it.op, it.operands) for it in rest] == [("ret", [] if call.type is VOID else [call])]
    return is_fallback and returns and call.arguments == function.arguments


class _Entry:
    def __init__(self, function: Function, branch: Instruction, paths: SamePaths) -> None:
        self.function, self.branch, self.paths = function, branch, paths
        self.region = RewrittenRegion(function, Rewrite("check", []), is_near=False)
        self.conditions = [list(_parts(each, "or")) for each in _parts(branch.operands[0], "and")]  # one of each holds
        self.objects, build = Objects(function), Builder()
        self.arrays: dict[Value, tuple[Value, Value]] = {}  # by data pointer: the addresses of its two ends
        for data, (below, above) in described_arrays(function).items():
            address = build.cast("ptrtoint", data, I64)
            self.arrays[data] = build.operation("add", address, below), build.operation("add", address, above)

    def state(self) -> Problem:
        problem, (test,) = self.region.problem, self.region.lanes(self.branch.operands[0])
        problem.claim_never(self.branch, test.poison, 0, {})
        for one, other in self._marked_apart():
            if one is other:
                raise Refuted("an array is marked as apart from itself")
            if one in self.arrays and other in self.arrays:
                self._claim_apart(test, self.arrays[one], self.arrays[other])
        return problem

    def check_constants(self) -> None:
        """By induction over the run, those that were read earlier are right."""
        arguments = [each for each in self.function.arguments if isinstance(each.type, IntType)]
        intervals = Intervals(self.function.module, {each: found for each in arguments if (found := self._range(each))})
        for value, constant in self.paths.constants:
            if isinstance(value, Argument) and isinstance(constant, ConstInt):
                if intervals.of(value) != intervals.of(constant):
                    raise Refuted("an argument is taken to be a constant that the check does not test for")
            elif not isinstance(value, Instruction) or value.op != "icmp" or not isinstance(constant, ConstInt):
                raise Undecided("a value that is no comparison is taken to be a constant")
            elif (outcome := intervals.outcome(value)) is None:
                raise Undecided("the ranges of a comparison's operands do not settle it")
            elif outcome != bool(constant.value):
                raise Refuted("a comparison is given the wrong outcome")

    def _range(self, argument: Argument) -> Interval | None:
        found, wide = None, Builder().resize(argument, I64, signed=True)
        for test, *others in self.conditions:
            if (
                not others
                and (tested := self._tested(test, wide, const_int(I64, 0)))
                and (not found or tested[1] - tested[0] < found[1] - found[0])
            ):
                found = tested
        return found

    def _tested(self, test: Value, first: Value, second: Value) -> Interval | None:
        """The range that `test` confines `first - second` to, if it is a comparison of that."""
        if not isinstance(test, Instruction) or test.predicate != "ult" or test.operands[0].type is not I64:
            return None
        normaliser, limit = self.region.problem.normaliser, test.operands[1]
        lanes = [self.region.lanes(each)[0] for each in (test.operands[0], first, second)]
        normaliser.facts = lanes[1].poison | lanes[2].poison
        forms = zip((normaliser.form(each.value) for each in lanes), (-1, 1, -1))
        start = normaliser.integers.modulo(normaliser.integers.sum(tuple(forms)), 64)
        if start.op != "const" or not isinstance(limit, ConstInt):
            return None
        low = const_int(I64, start.data).signed
        return (low, low + limit.value - 1) if low + limit.value <= 1 << 63 else None

    def _claim_apart(self, test: Lane, one: tuple[Value, Value], other: tuple[Value, Value]) -> None:
        def separates(way: Value) -> bool:
            gaps = (self._tested(way, later[0], earlier[1]) for earlier, later in ((one, other), (other, one)))
            return any(gap and gap[0] >= 0 and gap[1] < _LARGEST_ARRAY for gap in gaps)

        if not any(all(map(separates, ways)) for ways in self.conditions):
            terms, ends = self.region.terms, [self.region.lanes(each)[0] for each in (*one, *other)]
            meets = terms.every(terms.binary("ult", ends[a].value, ends[b].value) for a in (0, 2) for b in (1, 3))
            poison = ends[0].poison | ends[1].poison | ends[2].poison | ends[3].poison
            passes = Lane(terms.binary("and", test.value, meets))
            self.region.problem.overlaps |= terms.when(
                terms.by("eq", terms.binary("sub", ends[0].value, ends[2].value), 0)
            )
            self.region.problem.claim(Claim(OVERLAP, None, I1, Lane(terms.false), passes, 0, {0: poison}))

    def _marked_apart(self) -> list[tuple[Value, Value]]:
        """The pairs of objects that the new scopes keep apart."""
        listed = self.function.module.metadata_operands
        known = {
            scope
            for state in self.paths.before.states.values()
            for kind in SCOPES
            for scope in listed(state.metadata.get(kind, ""))
        }
        members: dict[str, dict[Value, None]] = {}
        excluded: dict[tuple[Value, str], None] = {}
        for it, was in self.paths.before.states.items():
            for kind in SCOPES:
                old, new = (listed(each.get(kind, "")) for each in (was.metadata, it.metadata))
                added = [each for each in new if each not in old]
                if not known.isdisjoint(added) or not set(old).issubset(new):
                    raise Refuted("a scope that the function came with has changed")
                for scope in added:
                    if kind == "noalias":
                        excluded[self._object(it), scope] = None
                    else:
                        members.setdefault(scope, {})[self._object(it)] = None
        return list(dict.fromkeys((one, other) for one, scope in excluded for other in members.get(scope, ())))

    def _object(self, access: Instruction) -> Value:
        """The array argument, or the call of the allocator, that an access goes to."""
        roots = {each if each in self.arrays else numba_allocation(each) for each in self.objects.roots(access.pointer)}
        if len(roots) != 1 or not (root := roots.pop()):
            raise Refuted("an access that may go elsewhere is marked as going to one array")
        return root


def _parts(test: Value, op: str) -> Iterator[Value]:
    pending = [test]
    for each in pending:
        if isinstance(each, Instruction) and each.op == op:
            pending += each.operands
        else:
            yield each
