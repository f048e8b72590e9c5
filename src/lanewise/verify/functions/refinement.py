"""Whether one function refines another: in its result, its stores, its calls and its undefined behaviour."""

from __future__ import annotations

from itertools import chain, combinations

from lanewise.ir.function import Function, Instruction
from lanewise.ir.module import Module
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.ir.types import PointerType
from lanewise.ir.values import Value
from lanewise.verify.functions.call_sites import call_difference, take_declared_attributes
from lanewise.verify.functions.coverage import not_covered
from lanewise.verify.functions.definitions import differing, is_unnamed
from lanewise.verify.functions.doubts import calls_are_free, doubts
from lanewise.verify.functions.execution import Execution
from lanewise.verify.functions.identity import fingerprint, reached
from lanewise.verify.functions.metadata import contradicts_itself, promised_by, unbacked_metadata
from lanewise.verify.functions.promises import unchecked_promises
from lanewise.verify.functions.targets import cpu_changes_calls, target_difference
from lanewise.verify.functions.uses import base_of, is_event, uses_of
from lanewise.verify.proof.prover import decide
from lanewise.verify.semantics.attributes import result_attributes
from lanewise.verify.semantics.calls import claim_same_calls, name_of
from lanewise.verify.semantics.denormals import FloatEnvironment
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.semantics.memory import Heap, claim_no_new_bytes, claim_same_memory
from lanewise.verify.semantics.problem import BOTH, NEW, OLD, Input, Problem
from lanewise.verify.symbolic.definitions import are_disjoint
from lanewise.verify.symbolic.terms import Term
from lanewise.verify.verdict import Undecided, Verdict, concluded

DEFAULT_STEPS = 30_000
_TERMS = 500_000
_MAX_GLOBALS = 24  # that are stated to be apart, pair by pair


def check_function(old: Module, old_name: str, new: Module, new_name: str, steps: int = DEFAULT_STEPS) -> Verdict:
    """`steps` bounds the solver."""

    def check() -> Verdict:
        if difference := target_difference(old, new):
            raise Undecided(difference)
        try:
            if cpu_changes_calls(old, old_name, new, new_name):
                raise Undecided("the CPUs differ, and may pass vectors or floats in different ways")
            if fingerprint(old, old_name) == fingerprint(new, new_name):
                return Verdict("proved", "unchanged")
            return _check(old.parse(old_name), new.parse(new_name), steps)
        except UnsupportedSyntax as error:
            raise Undecided(f"it holds {error}") from None

    return concluded(check)


def _check(old: Function, new: Function, steps: int) -> Verdict:
    """Undef makes the question much harder, so it is first asked without."""
    _require_comparable(old, new)
    take_declared_attributes(old)
    take_declared_attributes(new)
    plain = Refinement(old, new, with_undef=False)
    verdict = decide([plain.state], old, steps)
    if verdict.proved and plain.lacks_undef:
        verdict = decide([Refinement(old, new, with_undef=True).state], old, steps)
        if verdict.status == "undecided":
            raise Undecided(f"it holds if no input is undef; otherwise, {verdict.detail}")
    if verdict.proved and (promise := min(chain(unchecked_promises(old, new), plain.unbacked), default="")):
        raise Undecided(f"{promise}, which is not modelled")
    return verdict


def _require_comparable(old: Function, new: Function) -> None:
    """What both a proof and a counterexample need."""
    if _signature(old) != _signature(new):
        raise Undecided("the signatures differ")
    if FloatEnvironment.of(old.attributes) != FloatEnvironment.of(new.attributes):
        raise Undecided("the floating-point environments differ: denormal modes or strictfp")
    if ("null_pointer_is_valid" in old.attributes) != ("null_pointer_is_valid" in new.attributes):
        raise Undecided("the functions differ in null_pointer_is_valid")
    for what in chain(not_covered(old), not_covered(new)):
        raise Undecided(f"{what} is not modelled")
    names = set[str]()
    for function in old, new:  # its own header is compared apart, unless it calls itself
        names |= reached(
            function.module, function.module.function_text(function.name).replace(f"@{function.name}(", "(", 1)
        )
    for name in differing(old.module, new.module, names):
        raise Undecided(f"the modules differ in {name}")


class Refinement:
    def __init__(self, old: Function, new: Function, with_undef: bool) -> None:
        self.old, self.new, self.with_undef, self.lacks_undef = old, new, with_undef, False
        self.problem = Problem(old.module.layout, _TERMS, old.attributes)
        self.terms = self.problem.terms
        self.calls_are_free = calls_are_free(old, new)
        self.unbacked: list[str] = []  # promises of the new code's metadata, once the problem is stated
        self._results: dict[tuple[int, str], Lanes] = {}

    def state(self) -> Problem:
        problem, heap = self.problem, Heap(self.problem, after_calls="byte" if self.calls_are_free else "opaque")
        arguments = self._arguments(heap)
        old, new = Execution(self.old, heap, OLD, self._result), Execution(self.new, heap, NEW, self._result)
        off_path, expected = old.run(arguments)
        new.memory.original = old.memory.by_byte()
        _, found = new.run(arguments)
        ub = old.machine.ub
        problem.inputs += [Input(it, it.type, lanes) for it, lanes in old.values.items() if it.op == "load"]
        problem.claim_lanes("the result", self.old.return_type, expected, found, off_path, ub)
        self._claim_calls(old, new)
        claim_same_memory(old.memory, new.memory, None, off_path, ub)
        for cause, conditions, where in new.machine.log:
            problem.claim_never(cause, conditions, where, ub)
        claim_no_new_bytes(old.memory, new.memory, off_path, ub)
        problem.doubts += doubts(self.old, self.new)
        if contradicts_itself(old):
            problem.doubts.append("alias metadata on accesses that overlap")
        self.unbacked = [f"the new code promises more with !{kind} metadata" for kind in unbacked_metadata(old, new)]
        self._separate_globals(old, new)
        self._rule_out_impossible_inputs(old, new)
        return problem

    def _arguments(self, heap: Heap) -> list[Lanes]:
        made, dereferenced = [], _dereferenced(self.old)
        for before, after in zip(self.old.arguments, self.new.arguments):
            is_defined = before in dereferenced or _is_defined(before.attributes)
            made.append(
                lanes := self._input(
                    before, before, "value", is_defined or not (before.users or after.users or after.attributes)
                )
            )
            if "noalias" in before.attributes and (object := lanes[0].object):
                heap.exclusive.add(object)
                if uses_of(before) | uses_of(after) <= {"read", "write", "compare"}:
                    heap.private.add(object)
        return made

    def _result(self, call: Instruction, number: int) -> Lanes:
        key = number, call.type.text
        if key not in self._results:
            is_defined = _is_defined(tuple(result_attributes(call, call.parent.function.module)))
            kind = "value" if self.calls_are_free else "opaque"
            self._results[key] = self._input(call, (f"what {name_of(call)} returns", number), kind, is_defined)
        return self._results[key]

    def _input(self, subject: Value, name: object, kind: str, is_defined: bool) -> Lanes:
        problem, terms = self.problem, self.terms
        lanes = problem.input(subject, subject.type, kind, name)
        self.lacks_undef = self.lacks_undef or not is_defined
        if is_defined or not self.with_undef:
            return lanes
        loose = []
        for at, lane in enumerate(lanes):
            is_undef = terms.unknown(1, "flag", (name, at), "undef")
            value = terms.use(lane.value, is_undef, problem.choice(BOTH, "undef", lane.value.bits))
            loose.append(Lane(value, lane.poison, lane.object))
        problem.inputs[-1] = Input(subject, subject.type, loose)
        return loose

    def _claim_calls(self, old: Execution, new: Execution) -> None:
        problem, first = self.problem, len(self.problem.claims)
        claim_same_calls(old.memory, new.memory, (old.passed.__getitem__, new.passed.__getitem__), old.machine.ub)
        pairs = list(zip(old.memory.events, new.memory.events))
        for before, after in pairs:
            difference = call_difference(before.call, after.call)
            if difference or before.behaviour != after.behaviour:
                raise Undecided(f"{name_of(before.call)} differs in {difference or 'its attributes'}")
        if len(pairs) > 1 and any(before.off_path != after.off_path for before, after in pairs):
            problem.doubts.append("which calls on different paths belong together")
        if not self.calls_are_free:
            unsure = self.terms.when(self.terms.unknown(1, "opaque", "what a call makes of its operands and of memory"))
            problem.claims[first:] = [each._replace(off_path=each.off_path | unsure) for each in problem.claims[first:]]

    def _separate_globals(self, old: Execution, new: Execution) -> None:
        """Variables share no byte, unless the linker may merge or replace them."""
        problem, terms, apart = self.problem, self.terms, dict[Term, None]()
        for side in old, new:
            for object, name in side.constants.globals.items():
                variable = side.module.variable(name.text)
                if variable and variable.exact and not is_unnamed(variable) and problem.layout.stride(variable.type):
                    apart[object] = None
        for a, b in combinations(apart, 2) if len(apart) <= _MAX_GLOBALS else ():
            if a.bits == b.bits:
                problem.never |= terms.when(terms.negation(are_disjoint(terms, a, b)))

    def _rule_out_impossible_inputs(self, old: Execution, new: Execution) -> None:
        problem, terms, heap = self.problem, self.terms, old.heap
        if promised_by(self.old):
            problem.unrealistic |= problem.overlaps
        if {"willreturn", "nounwind"} <= self.old.attributes.keys():
            for number in range(len(old.memory.events)):
                problem.unrealistic |= old.machine.stop(("call", number))
        for one in problem.objects:
            if (
                one in heap.allocas
                or one in heap.exclusive
                or old.memory.is_constant(one)
                or new.memory.is_constant(one)
            ):
                for other in problem.objects:
                    if (
                        other is not one
                        and other.bits == one.bits
                        and (other.op != "unknown" or other.data.kind != "opaque")
                    ):
                        problem.unrealistic |= terms.when(terms.binary("eq", one, other))


def _signature(function: Function) -> object:
    return function.return_type, [each.type for each in function.arguments], function.variadic


def _is_defined(attributes: tuple[str, ...]) -> bool:
    return any(word.startswith(("noundef", "dereferenceable")) for word in attributes)


def _dereferenced(function: Function) -> set[Value]:
    """Pointers that are accessed before anything else can happen, so that undef would be undefined behaviour."""
    found = set()
    for it in function.entry:
        if is_event(it):
            break
        if it.op in ("load", "store") and isinstance(it.pointer.type, PointerType) and it.access_type.bits:
            found.add(base_of(it.pointer))
    return found
