"""Calls are opaque events: both sides must make the same ones, in the same order, on refined arguments and memory."""

from collections.abc import Callable, Sequence

from lanewise.ir.function import Instruction
from lanewise.ir.types import I1
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.semantics.memory import ExactMemory, claim_same_memory
from lanewise.verify.semantics.problem import Claim, UbConditions
from lanewise.verify.verdict import Undecided

Operands = Callable[[Instruction], Sequence[Lanes]]


def claim_same_calls(old: ExactMemory, new: ExactMemory, operands: tuple[Operands, Operands], ub: UbConditions) -> None:
    problem, terms = old.problem, old.terms
    if [_spelling(each.call) for each in old.events] != [_spelling(each.call) for each in new.events]:
        raise Undecided("the calls differ, and what they do is not modelled")
    for before, after in zip(old.events, new.events):
        call = before.call
        if before.off_path != after.off_path:
            ran, runs = (Lane(terms.negation(terms.any(each.off_path))) for each in (before, after))
            problem.claim(Claim(f"whether {name_of(call)} runs", None, I1, ran, runs, 0, ub))
        if call is not after.call:
            for at, pair in enumerate(zip(operands[0](call), operands[1](after.call))):
                if pair[0]:
                    subject = f"operand {at} of {name_of(call)}"
                    problem.claim_lanes(subject, call.operands[at].type, *pair, before.off_path, ub)
        if before.behaviour.reads or before.behaviour.stops:
            claim_same_memory(old, new, (before, after), before.off_path, ub)


def name_of(call: Instruction) -> str:
    return f"the call of @{call.callee}" if call.callee else f"an instruction {call.op}"


def _spelling(it: Instruction) -> object:
    flags = it.flags, it.align, it.template if any(it.template) else ()
    return it.op, it.callee, it.type.text, [each.type.text for each in it.operands], flags
