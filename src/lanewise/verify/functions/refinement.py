"""Whether one function refines another: in its result, its stores, its calls and its undefined behaviour."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lanewise.ir.function import Function, Instruction
from lanewise.ir.module import Module
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.ir.types import PointerType
from lanewise.ir.values import Value
from lanewise.verify.functions.execution import Execution
from lanewise.verify.functions.identity import fingerprint
from lanewise.verify.functions.promises import alias_metadata, base_of, is_event, unchecked_promises, uses_of
from lanewise.verify.proof.prover import decide
from lanewise.verify.semantics.attributes import VALUE_ATTRIBUTES, Behaviour, behaviour, result_attributes
from lanewise.verify.semantics.calls import claim_same_calls, name_of
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.semantics.memory import Heap, claim_no_new_bytes, claim_same_memory
from lanewise.verify.semantics.problem import BOTH, NEW, OLD, Input, Problem
from lanewise.verify.verdict import Undecided, Verdict, concluded

DEFAULT_STEPS = 30_000
_TERMS = 500_000
_DECLARED_PROMISE = re.compile(r"\b(nonnull|align|range|nofpclass|dereferenceable|returned|noalias)\b")


def check_function(old: Module, old_name: str, new: Module, new_name: str, steps: int = DEFAULT_STEPS) -> Verdict:
    """`steps` bounds the solver."""

    def check() -> Verdict:
        if not old.layout.agrees_with(new.layout):
            raise Undecided("the data layouts differ")
        try:
            if fingerprint(old, old_name) == fingerprint(new, new_name):
                return Verdict("proved", "unchanged")
            return _check(old.parse(old_name), new.parse(new_name), steps)
        except UnsupportedSyntax as error:
            raise Undecided(f"it holds {error}") from None

    return concluded(check)


def _check(old: Function, new: Function, steps: int) -> Verdict:
    """Undef makes the question much harder, so it is first asked without."""
    if _signature(old) != _signature(new):
        raise Undecided("the signatures differ")
    plain = Comparison(old, new, with_undef=False)
    verdict = decide([plain.state], old, steps)
    if verdict.proved and plain.lacks_undef:
        verdict = decide([Comparison(old, new, with_undef=True).state], old, steps)
        if verdict.status == "undecided":
            raise Undecided(f"it holds if no input is undef; otherwise, {verdict.detail}")
    if verdict.proved and (promise := min(unchecked_promises(old, new), default="")):
        raise Undecided(f"{promise}, which is not modelled")
    return verdict


class Comparison:
    def __init__(self, old: Function, new: Function, with_undef: bool) -> None:
        self.old, self.new, self.with_undef, self.lacks_undef = old, new, with_undef, False
        self.problem = Problem(old.module.layout, _TERMS, "null_pointer_is_valid" in old.attributes)
        self.terms = self.problem.terms
        self.events = [it for it in old.instructions() if is_event(it)]
        own = [*_allocas(old), *_allocas(new), *(each for each in old.arguments if "noalias" in each.attributes)]
        # Only such calls may do anything at all, so only what they do may be part of a counterexample.
        self.calls_are_free = all(map(_is_unknown_callee, self.events)) and not any(
            "escape" in uses_of(each) for each in own
        )
        self._results: dict[tuple[int, str], Lanes] = {}

    def state(self) -> Problem:
        problem, heap = self.problem, Heap(self.problem, after_calls="byte" if self.calls_are_free else "opaque")
        arguments = self._arguments(heap)
        old, new = Execution(self.old, heap, OLD, self._result), Execution(self.new, heap, NEW, self._result)
        (away, expected), (_, found) = old.run(arguments), new.run(arguments)
        hazards = old.machine.hazards
        problem.inputs += [Input(it, it.type, lanes) for it, lanes in old.values.items() if it.op == "load"]
        _require_same_globals(old, new)
        problem.claim_lanes("the result", self.old.return_type, expected, found, away, hazards)
        self._claim_calls(old, new)
        claim_same_memory(old.memory, new.memory, None, away, hazards)
        for cause, conditions, where in new.machine.log:
            problem.claim_never(cause, conditions, where, hazards)
        claim_no_new_bytes(old.memory, new.memory, away, hazards)
        problem.doubts += self._doubts()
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
        claim_same_calls(old.memory, new.memory, (old.passed.__getitem__, new.passed.__getitem__), old.machine.hazards)
        pairs = list(zip(old.memory.events, new.memory.events))
        for before, after in pairs:
            if before.behaviour != after.behaviour or not _manner(after.call) <= _manner(before.call):
                raise Undecided(f"the attributes of {name_of(before.call)} differ")
        if len(pairs) > 1 and any(before.away != after.away for before, after in pairs):
            problem.doubts.append("which calls on different paths belong together")
        if not self.calls_are_free:
            unsure = self.terms.when(self.terms.unknown(1, "opaque", "what a call makes of its operands and of memory"))
            problem.claims[first:] = [each._replace(away=each.away | unsure) for each in problem.claims[first:]]

    def _doubts(self) -> Iterator[str]:
        """What the old code may rely on, though it is not modelled."""
        old, new = self.old, self.new
        uses = set[str]().union(*map(uses_of, _allocas(old) + _allocas(new)))
        spelt = [[(it.name, it.element_type, it.align) for it in _allocas(each)] for each in (old, new)]
        if uses & {"compare", "merge"} or ("escape" in uses and spelt[0] != spelt[1]):
            yield "the address of an alloca"
        for argument in old.arguments:
            for word in argument.attributes:
                if word.startswith(
                    ("byval", "sret", "writable", "dead_on", "inalloca", "preallocated")
                ) and "write" in uses_of(argument) | uses_of(new.arguments[old.arguments.index(argument)]):
                    yield f"what {word} allows"
        for kind in sorted(alias_metadata(old) & {"invariant.load", "invariant.group"}):
            yield f"!{kind} metadata"
        if any(name == "strictfp" or name.startswith("denormal") for name in old.attributes):
            yield "the floating-point environment"
        for it in self.events:
            declared = set(_DECLARED_PROMISE.findall(old.module.header(it.callee) or ""))
            site = " ".join(it.call.prefix + sum(it.call.arguments, ())) if it.call else ""
            if any(it.template) or "noalias" in site or not declared <= set(_DECLARED_PROMISE.findall(site)):
                yield f"what {name_of(it)} promises"

    def _rule_out_impossible_inputs(self, old: Execution, new: Execution) -> None:
        problem, terms, heap = self.problem, self.terms, old.heap
        if alias_metadata(self.old):
            problem.unrealistic |= problem.overlaps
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


def _allocas(function: Function) -> list[Instruction]:
    return [it for it in function.instructions() if it.op == "alloca"]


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


def _is_unknown_callee(it: Instruction) -> bool:
    module = it.parent.function.module
    if it.op != "call" or it.callee.startswith("llvm.") or it.callee in module.function_names or not it.call:
        return False
    is_restricted = "memory" in module.call_attributes(it) or "readonly" in (module.header(it.callee) or "")
    return not is_restricted and behaviour(it, module)._replace(stops=True, frees=True) == Behaviour()


def _manner(call: Instruction) -> set[object]:
    """What a call promises, apart from promises about values."""
    if not call.call:
        return set()
    listed = enumerate((call.call.prefix, *call.call.arguments))
    attributes = call.parent.function.module.call_attributes(call)
    return {
        *((at, word) for at, words in listed for word in words if not word.startswith(VALUE_ATTRIBUTES)),
        *(each for each in attributes.items() if "-" not in each[0]),
        *([call.call.tail] if call.call.tail and _allocas(call.parent.function) else []),
    }


def _require_same_globals(old: Execution, new: Execution) -> None:
    for name in sorted({each.text for side in (old, new) for each in side.constants.globals.values()}):
        before, after = old.module.variable(name), new.module.variable(name)
        if before and after:
            is_same = (before.type, before.constant, before.exact) == (after.type, after.constant, after.exact)
            is_same = (
                is_same
                and before.align <= after.align
                and bool(before.align or not after.align or after.align >= old.problem.layout.alignment(after.type))
            )
            if is_same and old.module.initializer(name) is new.module.initializer(name):
                continue
        elif (variable := before or after) and variable.constant:
            continue
        raise Undecided(f"the modules differ in {name}")
