"""Puts a counterexample into words: the inputs, the place that differs, and both values."""

from lanewise.ir.function import Function, Instruction
from lanewise.ir.printer import Printer
from lanewise.ir.types import VOID, FloatType, PointerType, Type
from lanewise.ir.values import Argument
from lanewise.verify.proof.evaluation import Evaluation
from lanewise.verify.semantics.lanes import Lane, lane_types
from lanewise.verify.semantics.problem import Claim, Problem, Subject
from lanewise.verify.symbolic.concrete import signed
from lanewise.verify.symbolic.definitions import bounds_of
from lanewise.verify.symbolic.ieee import FORMATS
from lanewise.verify.symbolic.terms import Term, walk

_MAX_INPUTS = 40


def describe(problem: Problem, claim: Claim, evaluation: Evaluation, function: Function) -> str:
    words = _Words(problem, evaluation, function)
    terms = problem.terms
    involved = set(walk([claim.old.value, claim.new.value, *terms.members(claim.new.poison)]))
    lines = []
    for subject, type, lanes in problem.inputs:
        is_aside = len(problem.inputs) > 8 and not isinstance(subject, Argument)
        if not lanes or (is_aside and involved.isdisjoint(walk([each.value for each in lanes]))):
            continue
        shown = [
            words.lane(*each, with_object=claim.type is VOID) for each in zip(lanes, lane_types(problem.layout, type))
        ]
        name = subject if isinstance(subject, str) else words.printer.name(subject)
        loaded = " (loaded)" * (getattr(subject, "op", "") == "load")
        lines.append(f"  {type} {name}{loaded} = {shown[0] if len(shown) == 1 else '<' + ', '.join(shown) + '>'}")
    if len(lines) > _MAX_INPUTS:
        lines[_MAX_INPUTS:] = [f"  and {len(lines) - _MAX_INPUTS} more"]
    return "\n".join([*words.difference(claim), *(["with the inputs", *lines] if lines else [])])


class _Words:
    def __init__(self, problem: Problem, evaluation: Evaluation, function: Function) -> None:
        self.terms, self.evaluation, self.printer = problem.terms, evaluation, Printer(function)
        self.function = function

    def difference(self, claim: Claim) -> list[str]:
        subject = self.subject(claim.subject)
        if claim.type is VOID:
            cause = next(each for each in self.terms.members(claim.new.poison) if self.evaluation.value(each))
            return [f"the new code has undefined behaviour at {subject}", *self.ub_condition(cause)]
        place = [
            f"{word} {number} of "
            for word, number in (("byte", claim.byte), ("lane", claim.lane))
            if number is not None
        ]
        if isinstance(claim.subject, Instruction) and claim.subject.type is VOID:
            subject = f"the memory of {subject}"
        old, new = (self.lane(each, claim.type) for each in (claim.old, claim.new))
        if old == new:
            old, new = (self.lane(each, claim.type, with_object=True) for each in (claim.old, claim.new))
        return [f"{''.join(place)}{subject} differs", f"  old: {old}", f"  new: {new}"]

    def subject(self, subject: Subject) -> str:
        if isinstance(subject, Instruction):
            is_foreign = subject.block and subject.block.function is not self.function
            printer = Printer(subject.parent.function) if is_foreign else self.printer
            return f"`{printer.instruction(subject, metadata=False)}`"
        return subject if isinstance(subject, str) else self.printer.name(subject)

    def ub_condition(self, cause: Term) -> list[str]:
        if cause.op != "inaccessible":
            return []
        (object, address), (size, align) = cause.args, cause.data
        at = self.evaluation.value(address)
        why = f"which is not a multiple of {align}" if at % align else f"but its object is {self.object(object)}"
        return [f"  it accesses {size} bytes at {at:#x}, {why}"]

    def object(self, object: Term) -> str:
        start, end = map(self.evaluation.value, bounds_of(self.terms, object))
        return f"the {end - start} bytes at {start:#x}"

    def lane(self, lane: Lane, type: Type, with_object: bool = False) -> str:
        evaluation = self.evaluation
        if evaluation.value(self.terms.any(lane.poison)):
            return "poison"
        if lane.value.op == "use" and evaluation.value(lane.value.args[1]):
            return "undef"
        value = evaluation.value(lane.value)
        if isinstance(type, PointerType):
            return f"{value:#x}" + (f" into {self.object(lane.object)}" if with_object and lane.object else "")
        digits = f"0x{value:0{-(-type.bits // 4)}x}"
        if not isinstance(type, FloatType):
            return (
                ("false", "true")[value]
                if type.bits == 1
                else f"{signed(value, type.bits)} ({digits})"
                if type.bits <= 128
                else digits
            )
        format = FORMATS.get(type.text)
        if format is None or format.bits > 64:
            return digits
        size = (
            "nan"
            if format.is_nan(value)
            else "inf"
            if format.is_infinite(value)
            else repr(abs(float(format.decode(value))))
        )
        return f"{'-' * bool(value & format.sign)}{size} ({digits})"
