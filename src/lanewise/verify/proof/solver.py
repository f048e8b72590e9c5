"""The only importer of Bitwuzla."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

import bitwuzla
from bitwuzla import Kind, RoundingMode

from lanewise.verify.proof.evaluation import Evaluation
from lanewise.verify.symbolic.concrete import FLOAT
from lanewise.verify.symbolic.definitions import defined
from lanewise.verify.symbolic.floats import COMPUTED, is_negation
from lanewise.verify.symbolic.ieee import FORMATS, Format
from lanewise.verify.symbolic.terms import Term, Terms
from lanewise.verify.verdict import OutOfSteps

_SAME_NAME = ("add", "sub", "mul", "and", "or", "xor", "shl", "ashr", "udiv", "urem", "sdiv", "srem")
_KINDS = {op: getattr(Kind, "BV_" + op.upper()) for op in _SAME_NAME} | {"lshr": Kind.BV_SHR}
_COMPARISONS = {"eq": Kind.EQUAL, "ult": Kind.BV_ULT, "slt": Kind.BV_SLT}
_LOGIC = {"any": Kind.OR, "or": Kind.OR, "and": Kind.AND, "xor": Kind.XOR}
_ARITHMETIC = {"fadd": Kind.FP_ADD, "fmul": Kind.FP_MUL, "fdiv": Kind.FP_DIV, "fma": Kind.FP_FMA, "sqrt": Kind.FP_SQRT}
_FLOAT_TESTS = {"fnan": Kind.FP_IS_NAN, "flt": Kind.FP_LT, "fle": Kind.FP_LEQ, "feq": Kind.FP_EQUAL}
_MODES = {"floor": "RTN", "ceil": "RTP", "ftrunc": "RTZ", "roundeven": "RNE", "round": "RNA"}
_QUADRATIC = frozenset({"mul", "udiv", "urem", "sdiv", "srem", "fmul", "fdiv", "fma", "sqrt"})
_GATES_PER_STEP = 400


class SolverBudget:
    """Steps are the solver's own checks for a stop, plus a charge for the size of each formula. No clock is read."""

    def __init__(self, steps: int) -> None:
        self.steps = float(steps)

    def spend(self, steps: float) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise OutOfSteps

    def __call__(self) -> bool:
        self.steps -= 1
        return self.steps < 0


class Solver:
    """One query. Terms in `hidden` are taken for variables, which can only lose a proof."""

    def __init__(self, terms: Terms, budget: SolverBudget, hidden: Collection[Term] = ()) -> None:
        self.terms, self.budget, self.hidden = terms, budget, hidden
        budget.spend(1)
        self.manager = bitwuzla.TermManager()
        options = bitwuzla.Options()
        options.set(bitwuzla.Option.PRODUCE_MODELS, True)
        self.engine = bitwuzla.Bitwuzla(self.manager, options)
        self.engine.configure_terminator(budget)
        self._bits: dict[Term, Any] = {}
        self._truths: dict[Term, Any] = {}
        self._floats: dict[Term, Any] = {}
        self._applications = 0
        self._functions: dict[object, Any] = {}

    def satisfies(self, conditions: Iterable[Term]) -> bool:
        """Whether these can hold, together with those of earlier calls."""
        for each in conditions:
            self.engine.assert_formula(self._truth(each))
        result = self.engine.check_sat()
        if result == bitwuzla.Result.UNKNOWN:
            raise OutOfSteps
        return bool(result == bitwuzla.Result.SAT)

    def model(self, evaluation: Evaluation, term: Term, args: tuple[int, ...]) -> int:
        """A source for `Evaluation`."""
        return int(self.engine.get_value(self._bits[term]).value(2), 2) if term in self._bits else 0

    def _make(self, kind: Any, *args: Any, indices: Iterable[int] = ()) -> Any:
        return self.manager.mk_term(kind, list(args), list(indices))

    def _number(self, bits: int, value: int) -> Any:
        return self.manager.mk_bv_value(self.manager.mk_bv_sort(bits), format(value, "x"), 16)

    def _charge(self, term: Term) -> None:
        width = max([term.bits, *(each.bits for each in term.args)]) if term.op not in ("extract", "concat") else 1
        factor = (
            4 * width if term.op in FLOAT else width if term.op in _QUADRATIC and term.args[-1].op != "const" else 1
        )
        self.budget.spend(width * factor / _GATES_PER_STEP)

    def _truth(self, term: Term) -> Any:
        if term not in self._truths:
            op = term.op if term not in self.hidden else ""
            if op in _COMPARISONS:
                self._charge(term)
                made = self._make(_COMPARISONS[op], *map(self._vector, term.args))
            elif op in _LOGIC:
                made = self._make(_LOGIC[op], *map(self._truth, term.args))
            elif (
                op in _FLOAT_TESTS
                and _is_supported(term.data[0])
                and any(self._is_computed(each) for each in term.args)
            ):
                made = self._make(_FLOAT_TESTS[op], *(self._float(each, term.data[0]) for each in term.args))
            else:
                made = self._make(
                    Kind.EQUAL, self._encode(term) if op in _FLOAT_TESTS else self._vector(term), self._number(1, 1)
                )
            self._truths[term] = made
        return self._truths[term]

    def _vector(self, term: Term) -> Any:
        if term not in self._bits:
            if (
                term not in self.hidden
                and term.bits == 1
                and (term.op in _COMPARISONS or term.op in _LOGIC or term.op in _FLOAT_TESTS)
            ):
                self._bits[term] = self._make(Kind.ITE, self._truth(term), self._number(1, 1), self._number(1, 0))
            else:
                self._bits[term] = self._encode(term)
        return self._bits[term]

    def _encode(self, term: Term) -> Any:
        op, manager = term.op, self.manager
        if op == "const":
            return self._number(term.bits, term.data)
        if term in self.hidden or (op == "unknown" and not term.args):
            return manager.mk_const(manager.mk_bv_sort(term.bits))
        if op == "unknown" or (op in FLOAT and not _has_rule(term)):
            return self._application(term)
        self._charge(term)
        if op in _KINDS:
            return self._make(_KINDS[op], *map(self._vector, term.args))
        match op:
            case "ite":
                return self._make(Kind.ITE, self._truth(term.args[0]), *map(self._vector, term.args[1:]))
            case "zext" | "sext":
                kind = Kind.BV_ZERO_EXTEND if op == "zext" else Kind.BV_SIGN_EXTEND
                return self._make(kind, self._vector(term.args[0]), indices=[term.bits - term.args[0].bits])
            case "extract":
                return self._make(
                    Kind.BV_EXTRACT, self._vector(term.args[0]), indices=[term.data + term.bits - 1, term.data]
                )
            case "concat":
                return self._make(Kind.BV_CONCAT, *map(self._vector, term.args[::-1]))
            case "fptoint":
                operand = self._float(term.args[0], term.data[0])
                whole = self._make(Kind.FP_TO_SBV, self._mode("RTZ"), operand, indices=[term.bits + 1])
                return self._make(Kind.BV_EXTRACT, whole, indices=[term.bits - 1, 0])
        if op not in FLOAT:
            return self._vector(defined(self.terms, term))
        pattern = manager.mk_const(manager.mk_bv_sort(term.bits))  # for a NaN, any pattern that is one
        self.engine.assert_formula(
            self._make(Kind.EQUAL, self._decoded(pattern, term.data[0]), self._float(term, term.data[0]))
        )
        return pattern

    def _application(self, term: Term) -> Any:
        manager, key = self.manager, (term.op, term.data, term.bits, *(each.bits for each in term.args))
        self._applications += 1
        self.budget.spend(self._applications / _GATES_PER_STEP)  # each may have to be compared with each other
        if key not in self._functions:
            sorts = [manager.mk_bv_sort(each.bits) for each in term.args]
            self._functions[key] = manager.mk_const(manager.mk_fun_sort(sorts, manager.mk_bv_sort(term.bits)))
        return self._make(Kind.APPLY, self._functions[key], *map(self._vector, term.args))

    def _mode(self, name: str) -> Any:
        return self.manager.mk_rm_value(getattr(RoundingMode, name))

    def _decoded(self, pattern: Any, format: Format) -> Any:
        return self._make(Kind.FP_TO_FP_FROM_BV, pattern, indices=[format.exponent, format.fraction + 1])

    def _is_computed(self, term: Term) -> bool:
        return term.op in FLOAT and term.op != "fptoint" and term not in self.hidden and _has_rule(term)

    def _float(self, term: Term, format: Format) -> Any:
        if is_negation(term):
            return self._make(Kind.FP_NEG, self._float(term.args[0], format))
        if not self._is_computed(term) or term.data[0] is not format:
            return self._decoded(self._vector(term), format)
        if term not in self._floats:
            self._charge(term)
            self._floats[term] = self._operation(term, format)
        return self._floats[term]

    def _operation(self, term: Term, format: Format) -> Any:
        op, detail, nearest, sizes = term.op, term.data[1], self._mode("RNE"), [format.exponent, format.fraction + 1]
        if op in ("sitofp", "uitofp"):
            kind = Kind.FP_TO_FP_FROM_SBV if op == "sitofp" else Kind.FP_TO_FP_FROM_UBV
            return self._make(kind, nearest, self._vector(term.args[0]), indices=sizes)
        if op == "fconvert":
            return self._make(Kind.FP_TO_FP_FROM_FP, nearest, self._float(term.args[0], detail), indices=sizes)
        first, *rest = (self._float(each, format) for each in term.args)
        if op == "fround":
            return self._make(Kind.FP_RTI, self._mode(_MODES[detail]), first)
        if op == "quiet":
            return first
        return self._make(_ARITHMETIC[op], nearest, self._make(Kind.FP_NEG, first) if detail else first, *rest)


def _is_supported(format: Format) -> bool:
    return format is not FORMATS["bfloat"]


def _has_rule(term: Term) -> bool:
    """The solver's remainder rounds to nearest, where frem truncates."""
    formats = term.data if term.op == "fconvert" else term.data[:1]
    return term.op != "frem" and all(map(_is_supported, formats))


def costly(term: Term) -> bool:
    return term.op in _QUADRATIC or term.op in COMPUTED or term.op in FLOAT
