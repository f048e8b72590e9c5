"""What attributes and metadata promise of a value, and of a call."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.types import Type
from lanewise.ir.values import Constant
from lanewise.verify.semantics.intrinsics import pure_rule
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.semantics.operations import class_test
from lanewise.verify.semantics.problem import Problem
from lanewise.verify.symbolic.floats import Floats
from lanewise.verify.symbolic.ieee import FORMATS
from lanewise.verify.symbolic.terms import Substitution, Term, Terms

VALUE_ATTRIBUTES = ("noundef", "nonnull", "align ", "range(", "nofpclass(", "dereferenceable")
VALUE_METADATA = frozenset({"noundef", "nonnull", "align", "range", "dereferenceable", "dereferenceable_or_null"})
_HIDDEN_MEMORY = ("inaccessiblemem", "target_mem0", "target_mem1")
_CLASSES = {"snan": 1, "qnan": 2, "nan": 3, "all": 1023} | {
    prefix + name: sum(1 << bit for bit in bits)
    for step, name in enumerate(("zero", "sub", "norm", "inf"))
    for prefix, bits in (("n", [5 - step]), ("p", [6 + step]), ("", [5 - step, 6 + step]))
}


class Behaviour(NamedTuple):
    """What a call, or an instruction that is not modelled, may do."""

    reads: bool = True  # memory that loads and stores reach
    writes: bool = True
    hidden: bool = True  # it touches memory that they do not
    stops: bool = True  # it may never come back
    frees: bool = True

    @property
    def is_pure(self) -> bool:
        return not any(self)


def behaviour(instruction: Instruction, module: Module) -> Behaviour:
    if instruction.op == "alloca":
        return Behaviour(False, False, True, False, False)
    if instruction.op.startswith("masked."):
        return Behaviour(True, instruction.op in ("masked.store", "masked.scatter"), False, False, False)
    if instruction.op == "scalable.shufflevector" or pure_rule(instruction):
        return Behaviour(False, False, False, False, False)
    if instruction.op != "call" or (any(instruction.template) and instruction.callee != "llvm.assume"):
        return Behaviour()
    attributes = module.call_attributes(instruction)
    access = memory_access(attributes)
    visible = access["argmem"] + access["other"] + access["errnomem"]
    writes = "write" in visible
    callee = instruction.operands[-1]
    is_volatile = isinstance(callee, Constant) and callee.text.startswith("asm sideeffect")
    words = chain(*instruction.call.arguments) if instruction.call else ()
    copies = "byval(" in (module.header(instruction.callee) or "") or any(each.startswith("byval(") for each in words)
    return Behaviour(
        reads="read" in visible or writes or copies,
        writes=writes,
        hidden=any(access[kind] != "none" for kind in _HIDDEN_MEMORY) or "convergent" in attributes or is_volatile,
        stops="willreturn" not in attributes or "nounwind" not in attributes or "noreturn" in attributes,
        frees=writes and ("nofree" not in attributes or instruction.callee.startswith("llvm.lifetime")),
    )


def is_barrier(it: Instruction, module: Module) -> bool:
    """Whether it is a call that may not return, or may free memory."""
    return it.op in ("call", "invoke") and ((does := behaviour(it, module)).stops or does.frees)


def memory_access(attributes: dict[str, str]) -> dict[str, str]:
    """For each kind of memory: none, read, write or readwrite."""
    listed = dict(re.findall(r"(?:(\w+): )?(\w+)", attributes.get("memory", "readwrite")))
    return {kind: listed.get(kind, listed.get("", "none")) for kind in ("argmem", "errnomem", "other", *_HIDDEN_MEMORY)}


def result_attributes(instruction: Instruction, module: Module) -> Sequence[str]:
    """The attributes of a call's result, and metadata spelt as the attribute of the same meaning."""
    words = list(instruction.call.prefix) if instruction.call else []
    for kind in instruction.metadata:
        if kind in VALUE_METADATA:
            operands = ", ".join(module.metadata_operands(instruction.metadata[kind]))
            number = operands.rpartition(" ")[2]
            spellings = {"align": f"align {number}", "range": f"range({operands})"}
            words.append(spellings.get(kind) or (f"{kind}({number})" if operands else kind))
    return words


def attributed(problem: Problem, owner: str, lanes: Lanes, type: Type, words: Iterable[str]) -> tuple[Lanes, int]:
    """The lanes, poison where they break a promise, and when breaking one is undefined behaviour."""
    terms, ub = problem.terms, 0
    promises = [word for word in words if word.startswith(VALUE_ATTRIBUTES)]
    if not promises:
        return lanes, 0
    made = []
    for lane in lanes:
        for word in promises:
            lane = lane.poisoned(terms.when(_broken(terms, word, lane.value, type.scalar)))
        if any(word.startswith(("noundef", "dereferenceable")) for word in promises):
            lane, undefined = definite(problem, owner, lane)
            ub |= undefined
        for word in promises:
            if word.startswith("dereferenceable") and lane.object:
                beyond = terms.make("inaccessible", 1, (lane.object, lane.value), (_numbers(word)[0], 1))
                excused = terms.by("eq", lane.value, 0) if "or_null" in word else terms.false
                ub |= terms.when(terms.binary("and", beyond, terms.negation(excused)))
        made.append(lane)
    return made, ub


def definite(problem: Problem, owner: str, lane: Lane) -> tuple[Lane, int]:
    """The one value of a lane that must have one, and the conditions under which it is poison or undef."""
    terms = problem.terms
    if not lane.value.loose and not lane.poison & terms.loose:
        return lane, lane.poison

    def settled(term: Term) -> Term | None:
        if term.op == "use":
            return term.args[0]
        return terms.const(term.bits, 0) if term.op == "unknown" and term.data.kind == "undef" else None

    pinned, core = lane.under(Substitution(terms, settled, only_loose=True)), lane.value
    while core.op in ("add", "xor") and core.args[0].loose != core.args[1].loose:
        core = core.args[core.args[1].loose]
    if core.op == "use":
        return pinned, pinned.poison | terms.when(core.args[1])
    other = problem.used(owner, lane, "choice")
    return pinned, pinned.poison | other.poison | terms.when(terms.differ(other.value, pinned.value))


def _numbers(word: str) -> list[int]:
    return [int(each) for each in re.findall(r"(?<![\w-])-?\d+", word.replace("true", "1").replace("false", "0"))]


def _broken(terms: Terms, word: str, value: Term, type: Type) -> Term:
    if word == "nonnull":
        return terms.by("eq", value, 0)
    if word.startswith("align "):
        return terms.make("misaligned", 1, (value,), _numbers(word)[0])
    if word.startswith("range("):
        ends, size = _numbers(word), 1 << value.bits
        spans = [(low, (high - low) % size) for low, high in zip(ends[::2], ends[1::2])]
        return terms.every(terms.make("outside", 1, (value,), (low, low + count - 1)) for low, count in spans if count)
    if word.startswith("nofpclass("):
        if type.text not in FORMATS:
            return terms.unknown(1, "opaque", f"nofpclass on {type}", word, (value,))
        test = sum({_CLASSES[name] for name in word[10:-1].split()})
        return class_test(Floats(terms, FORMATS[type.text]), value, test)
    return terms.false
