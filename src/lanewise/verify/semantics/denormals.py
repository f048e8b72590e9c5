"""What a function's floating-point environment does to its operations."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from lanewise.ir.types import FLOAT, Type
from lanewise.verify.semantics.operations import Result, Rule, ScalarOperation, class_test
from lanewise.verify.symbolic.floats import Floats
from lanewise.verify.symbolic.ieee import FORMATS
from lanewise.verify.symbolic.terms import Term, Terms
from lanewise.verify.verdict import Undecided

_IEEE = "ieee"
_DENORMAL = 0x90  # the classes of `llvm.is.fpclass`
_ON_BITS = frozenset({"fneg", "fabs", "copysign", "is.fpclass"})


class Mode(NamedTuple):
    """What becomes of denormals: ieee, preserve-sign, positive-zero or dynamic."""

    results: str = _IEEE
    operands: str = _IEEE


class FloatEnvironment(NamedTuple):
    single: Mode = Mode()
    others: Mode = Mode()
    is_strict: bool = False

    @classmethod
    def of(cls, attributes: Mapping[str, str]) -> FloatEnvironment:
        others = attributes.get("denormal-fp-math", "")
        return cls(_mode(attributes.get("denormal-fp-math-f32", others)), _mode(others), "strictfp" in attributes)

    def applied(self, step: ScalarOperation, rule: Rule) -> Rule:
        """`rule`, with an unknown in the place of each denormal that may be flushed.

        With `reassoc`, which values arise is open anyway, and flushing them would stand in the way of regrouping.
        """
        if self == DEFAULT or step.op in _ON_BITS or FORMATS.keys().isdisjoint((step.operand.text, step.result.text)):
            return rule
        if self.is_strict:
            raise Undecided(f"a plain {step.op} in a strictfp function is not modelled")
        if "reassoc" in step.flags and step.op != "fcmp":
            return rule
        before, after = (self.single if each is FLOAT else self.others for each in (step.operand, step.result))

        def flushing(step: ScalarOperation, *operands: Term) -> Result:
            value, poison = rule(
                step, *(_flushed(step.terms, each, step.operand, before.operands) for each in operands)
            )
            return _flushed(step.terms, value, step.result, after.results), poison

        return flushing


DEFAULT = FloatEnvironment()


def _mode(text: str) -> Mode:
    results, _, operands = text.partition(",")
    return Mode(results or _IEEE, operands or results or _IEEE)


def _flushed(terms: Terms, value: Term, type: Type, treatment: str) -> Term:
    if treatment == _IEEE or type.text not in FORMATS or value.bits != type.bits:
        return value
    floats = Floats(terms, FORMATS[type.text])
    plain, sign = floats.split_sign(value) if treatment == "preserve-sign" else (value, 0)
    unknown = terms.unknown(type.bits, "opaque", "a denormal that may be flushed", (type, treatment), (plain,))
    return floats.negate(terms.ite(class_test(floats, plain, _DENORMAL), unknown, plain), sign)
