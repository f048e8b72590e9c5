"""Decides formulas of and, or, select and freeze with a binary decision diagram. Comparisons are its variables."""

from lanewise.verify.algebra.diagrams import FALSE, TRUE, Diagram
from lanewise.verify.algebra.integers import Form
from lanewise.verify.algebra.normaliser import Normaliser
from lanewise.verify.symbolic.terms import Term
from lanewise.verify.verdict import Undecided

_MAX_STEPS = 20_000


def is_contradiction(normaliser: Normaliser, formula: Term) -> bool:
    try:
        return _Formulas(normaliser).of(formula) == FALSE
    except Undecided:
        return False


class _Formulas(Diagram):
    """Variables that are met later lie nearer the root, which keeps chains linear."""

    def __init__(self, normaliser: Normaliser) -> None:
        super().__init__(_MAX_STEPS)
        self.normaliser = normaliser
        self._terms: dict[Term, int] = {}
        self._variables: dict[Form, int] = {}

    def of(self, term: Term) -> int:
        if term not in self._terms:
            self._terms[term] = self._build(term)
        return self._terms[term]

    def _build(self, term: Term) -> int:
        op, args = term.op, term.args
        if self.normaliser.is_ruled_out(term):
            return FALSE
        if op in ("any", "or", "and"):
            made = self.of(args[0])
            for each in map(self.of, args[1:]):
                made = self.choose(each, made, FALSE) if op == "and" else self.choose(each, TRUE, made)
            return made
        if op == "xor" or (op == "eq" and args[0].bits == 1):
            a, b = map(self.of, args)
            return self.choose(b, *(self.choose(a, FALSE, TRUE), a)[:: 1 if op == "xor" else -1])
        if op == "ite":
            return self.choose(*map(self.of, args))
        if op == "freeze":
            value, poison, choice = map(self.of, args)
            return self.choose(poison, choice, value)
        return self._truth(self.normaliser.truth(term))

    def _truth(self, form: Form) -> int:
        if form.op == "const":
            return int(form.data)
        if form.op == "sum" and form.data == ((-1,), 1):
            return self.choose(self._truth(form.args[0]), FALSE, TRUE)
        if form.op == "all":
            made = TRUE
            for each in form.args:
                made = self.choose(self._truth(each), made, FALSE)
            return made
        return self.variable(self._variables.setdefault(form, len(self._variables)))
