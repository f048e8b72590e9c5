"""Emits the run-time checks that a fast copy of some code rests on, and tells LLVM's passes what they prove."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce

from lanewise.analysis.aliasing import SCOPE_DECLARATION
from lanewise.analysis.evolution.checks import Check, Conditions
from lanewise.analysis.evolution.evolution import Atom, Evolution, Least, Quotient, Unsigned
from lanewise.analysis.evolution.polynomials import Monomial, Polynomial, collected
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Function, Instruction
from lanewise.ir.types import I1, I64, PTR, VOID
from lanewise.ir.values import Value, const_int, const_text

TRUE, FALSE = const_int(I1, 1), const_int(I1, 0)


class Evaluator:
    """Computes polynomials at one place. `meaning` gives the value there of a loop's count, or of a value."""

    def __init__(self, evolution: Evolution, build: Builder, meaning: Callable[[Atom], Value] | None = None) -> None:
        self.evolution, self.build, self.meaning = evolution, build, meaning
        self._products: dict[Monomial, Value] = {}
        self._sums: dict[Polynomial, Value] = {}
        self._shared_heads: set[Polynomial] = set()

    def reuse(self, earlier: Evaluator) -> None:
        """Take the products that have been computed at a place which comes before this one."""
        self._products |= earlier._products

    def integer(self, polynomial: Polynomial) -> Value:
        if polynomial.constant is not None:
            return const_int(I64, polynomial.constant)
        if polynomial not in self._sums:
            first, *rest = _ordered(polynomial)
            if rest and polynomial.offset and _head(polynomial) in self._shared_heads:
                total = self._plus(self.integer(_head(polynomial)), rest)
            elif polynomial.offset:
                total = join(self.build, "add", [self.integer(polynomial.symbolic), const_int(I64, polynomial.offset)])
            else:
                total = self._plus(self._scaled(*first), rest)
            self._sums[polynomial] = total
        return self._sums[polynomial]

    def pointer(self, address: Polynomial) -> Value:
        """An address, as an offset from the one pointer among its unknowns."""
        for index in address.unknowns:
            atom = self.evolution.atoms[index]
            if isinstance(atom, Value) and atom.type is PTR:
                rest = address - collected([((index,), 1)])
                return self.build.offset(self._value(atom), self.integer(rest) if rest else 0)
        raise ValueError("an address without a base")

    def _plus(self, total: Value, terms: Iterable[tuple[Monomial, int]]) -> Value:
        for monomial, factor in terms:
            total = self.build.operation("add" if factor > 0 else "sub", total, self._scaled(monomial, abs(factor)))
        return total

    def _scaled(self, monomial: Monomial, factor: int) -> Value:
        product = self._product(monomial)
        return product if factor == 1 else self.build.operation("mul", product, const_int(I64, factor))

    def _product(self, monomial: Monomial) -> Value:
        if monomial not in self._products:
            atom = self.evolution.atoms[monomial[0]]
            if len(monomial) > 1:
                made: Value = self.build.operation("mul", self._product(monomial[:1]), self._product(monomial[1:]))
            elif isinstance(atom, Quotient):
                made = self.build.operation("udiv", self.integer(atom.dividend), const_int(I64, atom.divisor))
            elif isinstance(atom, Least):
                made = join(self.build, "umin", [self.integer(each) for each in atom.parts])
            elif isinstance(atom, Unsigned):
                made = self.build.resize(self._value(atom.value), I64, signed=False)
            elif (value := self._value(atom)).type is PTR:
                made = self.build.cast("ptrtoint", value, I64)
            else:
                made = self.build.resize(value, I64, signed=True)
            self._products[monomial] = made
        return self._products[monomial]

    def _value(self, atom: Atom) -> Value:
        value = self.meaning(atom) if self.meaning else atom
        assert isinstance(value, Value)
        return value


class Tester(Evaluator):
    """Emits checks. An input may be poison where the code behind them would not have used it, so each is frozen."""

    def passes(self, checks: Sequence[Check]) -> Value:
        values = {value for check in checks for conditions in check.alternatives for value, _ in conditions}
        heads = Counter(_head(value) for value in values if value.constant is None)
        self._shared_heads.update(head for head, count in heads.items() if count > 1)
        tests = [join(self.build, "or", [self.holds(each) for each in check.alternatives]) for check in checks]
        return join(self.build, "and", tests or [TRUE])

    def holds(self, conditions: Conditions) -> Value:
        tests = [self.build.compare("ult", self.integer(value), const_int(I64, limit)) for value, limit in conditions]
        return join(self.build, "and", tests or [TRUE])

    def _value(self, atom: Atom) -> Value:
        value = super()._value(atom)
        return value if value.op == "freeze" else self.build.operation("freeze", value)


def _ordered(polynomial: Polynomial) -> list[tuple[Monomial, int]]:
    """Its terms but the constant, with those to subtract last."""
    return sorted(polynomial.symbolic.terms, key=lambda each: each[1] < 0)


def _head(polynomial: Polynomial) -> Polynomial:
    """Its first term and its constant. The checks of one store against several loads often have these in common."""
    return collected(_ordered(polynomial)[:1]) + polynomial.offset


def join(build: Builder, op: str, values: Sequence[Value]) -> Value:
    return reduce(lambda left, right: build.operation(op, left, right), values)


def may_add_copies(function: Function) -> bool:
    """Whether the function may grow by a guarded copy of a loop."""
    layout = function.module.layout
    small = "optsize" in function.attributes or "minsize" in function.attributes
    return not small and layout.index_bits(PTR) == layout.bits(PTR) == 64 and 0 not in layout.non_integral


def mark_apart(groups: Sequence[Sequence[Instruction]], apart: Mapping[int, Sequence[int]]) -> None:
    """Give each group of accesses an alias scope; `apart[i]` lists the groups that group i never overlaps.

    The scopes are declared on entry. If the function is inlined into a loop, they then hold for one call only.
    """
    function = groups[0][0].parent.function
    module = function.module
    domain = module.add_metadata("distinct !{!self}")
    scopes = [module.add_metadata(f"distinct !{{!self, {domain}}}") for _ in groups]
    for scope in scopes:
        listed = const_text(types.other("metadata"), module.add_metadata(f"!{{{scope}}}"))
        declaration = Builder().call(SCOPE_DECLARATION, VOID, listed)
        function.entry.insert(declaration, function.entry.first)
    lists: dict[tuple[str, ...], str] = {}
    for index, group in enumerate(groups):
        added = {"alias.scope": [scopes[index]], "noalias": [scopes[other] for other in apart.get(index, ())]}
        for access in group:
            metadata = dict(access.metadata)
            for kind, nodes in added.items():
                if joined := (*module.metadata_operands(metadata.get(kind, "")), *nodes):
                    if joined not in lists:
                        lists[joined] = module.add_metadata(f"!{{{', '.join(joined)}}}")
                    metadata[kind] = lists[joined]
            access.update(metadata=metadata)
