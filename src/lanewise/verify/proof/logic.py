"""Decides formulas of and, or, select and freeze with a binary decision diagram. Comparisons are its variables."""

from lanewise.verify.algebra.integers import Form
from lanewise.verify.algebra.normaliser import Normaliser
from lanewise.verify.symbolic.terms import Term

_FALSE, _TRUE = 0, 1
_MAX_STEPS = 20_000


class _TooLarge(Exception):
    pass


def is_contradiction(normaliser: Normaliser, formula: Term) -> bool:
    try:
        return _Diagram(normaliser).of(formula) == _FALSE
    except _TooLarge:
        return False


class _Diagram:
    """A node is a number. Variables that are met later lie nearer the root, which keeps chains linear."""

    def __init__(self, normaliser: Normaliser) -> None:
        self.normaliser = normaliser
        self.nodes = [(-1, _FALSE, _FALSE), (-1, _TRUE, _TRUE)]  # the variable, and the nodes for 1 and for 0
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._choices: dict[tuple[int, int, int], int] = {}
        self._terms: dict[Term, int] = {}
        self._variables: dict[Form, int] = {}

    def of(self, term: Term) -> int:
        if term not in self._terms:
            self._terms[term] = self._build(term)
        return self._terms[term]

    def _build(self, term: Term) -> int:
        op, args = term.op, term.args
        if self.normaliser.is_ruled_out(term):
            return _FALSE
        if op in ("any", "or", "and"):
            made = self.of(args[0])
            for each in map(self.of, args[1:]):
                made = self._choose(each, made, _FALSE) if op == "and" else self._choose(each, _TRUE, made)
            return made
        if op == "xor" or (op == "eq" and args[0].bits == 1):
            a, b = map(self.of, args)
            return self._choose(b, *(self._choose(a, _FALSE, _TRUE), a)[:: 1 if op == "xor" else -1])
        if op == "ite":
            return self._choose(*map(self.of, args))
        if op == "freeze":
            value, poison, choice = map(self.of, args)
            return self._choose(poison, choice, value)
        return self._truth(self.normaliser.truth(term))

    def _truth(self, form: Form) -> int:
        if form.op == "const":
            return int(form.data)
        if form.op == "sum" and form.data == ((-1,), 1):
            return self._choose(self._truth(form.args[0]), _FALSE, _TRUE)
        if form.op == "all":
            made = _TRUE
            for each in form.args:
                made = self._choose(self._truth(each), made, _FALSE)
            return made
        return self._node(self._variables.setdefault(form, len(self._variables)), _TRUE, _FALSE)

    def _node(self, variable: int, high: int, low: int) -> int:
        if high == low:
            return high
        number = self._numbers.setdefault((variable, high, low), len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append((variable, high, low))
        return number

    def _choose(self, *key: int) -> int:
        condition, a, b = key
        if condition <= _TRUE or a == b:
            return b if condition == _FALSE else a
        if (a, b) == (_TRUE, _FALSE):
            return condition
        if (condition, a, b) not in self._choices:
            if len(self._choices) > _MAX_STEPS:
                raise _TooLarge
            nodes = [self.nodes[each] for each in key]
            top = max(nodes)[0]
            high, low = (
                self._choose(*[node[side] if node[0] == top else each for each, node in zip(key, nodes)])
                for side in (1, 2)
            )
            self._choices[condition, a, b] = self._node(top, high, low)
        return self._choices[condition, a, b]
