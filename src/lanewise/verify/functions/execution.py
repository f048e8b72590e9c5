"""Runs a function without loops on symbolic inputs: each block once, under the conditions that lead to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from lanewise.ir.function import Function, Instruction
from lanewise.ir.types import VOID, Type
from lanewise.ir.values import Constant, Value
from lanewise.verify.functions.objects import NamedMemory
from lanewise.verify.functions.uses import ACCESSES, is_assumption, is_event, uses_of
from lanewise.verify.semantics.attributes import behaviour, result_attributes
from lanewise.verify.semantics.constants import Constants
from lanewise.verify.semantics.control import Control, in_order
from lanewise.verify.semantics.instructions import Instructions
from lanewise.verify.semantics.lanes import Lanes, lane_types
from lanewise.verify.semantics.machine import Machine
from lanewise.verify.semantics.memory import Heap
from lanewise.verify.symbolic.terms import ALWAYS
from lanewise.verify.verdict import Undecided

Results = Callable[[Instruction, int], Lanes]  # what a call gives, from its place among the events


class Execution:
    def __init__(self, function: Function, heap: Heap, owner: str, results: Results) -> None:
        self.function, self.heap, self.results = function, heap, results
        self.problem, self.terms, self.module = heap.problem, heap.terms, function.module
        self.constants = Constants(self.problem, self.module)
        self.instructions = Instructions(self.constants, owner)
        self.memory = NamedMemory(heap, self.constants)
        self.machine = Machine(self.instructions, self.memory, self.lanes)
        self.machine.forbidden, self.machine.lasting = self.memory.forbidden, heap.private
        self.values: dict[Value, Lanes] = {}
        self.passed: dict[Instruction, Sequence[Lanes]] = {}  # the operands of each event
        self.control = Control(self.machine)
        self._returns: list[tuple[int, Lanes]] = []
        self._allocas: Counter[str | None] = Counter()

    def lanes(self, value: Value) -> Lanes:
        return self.constants.lanes(value) if isinstance(value, Constant) else self.values[value]

    def run(self, arguments: Sequence[Lanes]) -> tuple[int, Lanes]:
        """The conditions under which the function does not return, and its result."""
        function, machine = self.function, self.machine
        for at, (argument, lanes) in enumerate(zip(function.arguments, arguments)):
            cause = f"the attributes of argument {at}"
            self.values[argument] = self._attributed(cause, lanes, argument.type, argument.attributes)
        for block in in_order(function.entry):
            self.control.enter(block)
            for it in block:
                self.values[it] = self._step(it)
        if not self._returns:
            types = lane_types(self.problem.layout, function.return_type)
            return ALWAYS, [self.constants.blank(each, ALWAYS) for each in types]
        machine.off_path = self.control.joined([off_path for off_path, _ in self._returns])
        return machine.off_path, self.control.merged(self._returns)

    def _step(self, it: Instruction) -> Lanes:
        machine, terms = self.machine, self.terms
        if it.op == "phi":
            return self.instructions.flagged(it, self.control.arriving(it))
        if it.op in ACCESSES:
            return machine.access(it)
        if it.op == "alloca":
            return self._allocate(it)
        if it.op in ("br", "switch"):
            self.control.branch(it)
        elif it.op == "ret":
            machine.undefined(it, ALWAYS * ("noreturn" in self.function.attributes))
            lanes = self.lanes(it.operands[0]) if it.operands else ()
            self._returns.append(
                (machine.off_path, self._attributed(it, lanes, self.function.return_type, self.function.prefix))
            )
        elif it.op == "unreachable":
            machine.undefined(it, ALWAYS)
        elif is_assumption(it):
            holds, ub = self.instructions.definite(self.lanes(it.operands[0])[0])
            machine.undefined(it, ub | terms.when(terms.negation(holds.value)))
        elif is_event(it):
            return self._event(it)
        else:
            lanes, ub = self.instructions.run(it, [self.lanes(each) for each in it.operands])
            machine.undefined(it, ub)
            return lanes
        return ()

    def _attributed(self, cause: Instruction | str, lanes: Lanes, type: Type, words: Sequence[str]) -> Lanes:
        lanes, ub = self.instructions.attributed(lanes, type, words)
        self.machine.undefined(cause, ub)
        return lanes

    def _allocate(self, alloca: Instruction) -> Lanes:
        self._allocas[alloca.name] += 1
        is_private = uses_of(alloca) <= {"read", "write", "compare"}
        pointer = self.memory.allocate(alloca, (alloca.name, self._allocas[alloca.name], is_private))
        if is_private and pointer.object:
            self.heap.private.add(pointer.object)
        return [pointer]

    def _event(self, it: Instruction) -> Lanes:
        if it.op in ("invoke", "landingpad", "resume"):
            raise Undecided("exception handling is not modelled")
        machine, number = self.machine, len(self.memory.events)
        operands = [() if each.type.text == "metadata" else self.lanes(each) for each in it.operands]
        self.passed[it], ub = self.instructions.arguments(it, operands)
        machine.undefined(it, ub)
        machine.call(it, behaviour(it, self.module), ("call", number))
        machine.undefined(it, ALWAYS * ("noreturn" in self.module.call_attributes(it)))
        if it.type is VOID:
            return ()
        return self._attributed(it, self.results(it, number), it.type, result_attributes(it, self.module))
