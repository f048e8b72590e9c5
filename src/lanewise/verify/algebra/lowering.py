"""Turns normal forms back into terms, each as narrow as its interval allows."""

from functools import reduce

from lanewise.verify.algebra.integers import Form, addends
from lanewise.verify.symbolic.terms import Term, Terms


class Lowering:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.exact: dict[Form, Term] = {}  # signed if the form can be negative
        self._low: dict[tuple[Form, int], Term] = {}

    def term(self, form: Form, bits: int) -> Term:
        """The low `bits` of `form`."""
        if (form, bits) not in self._low:
            self._low[form, bits] = self._lower(form, bits)
        return self._low[form, bits]

    def _lower(self, form: Form, bits: int) -> Term:
        terms, op = self.terms, form.op
        if op == "const":
            return terms.const(bits, form.data)
        if form in self.exact or op not in ("sum", "mul", "and", "or", "xor", "all", "ite"):
            if form not in self.exact:
                self.exact[form] = self._whole(form)
            return terms.resize(self.exact[form], bits, form.low < 0)
        if bits > width(form) and op != "sum":
            return terms.resize(self.term(form, width(form)), bits, form.low < 0)
        if op == "ite":
            return terms.ite(self.term(form.args[0], 1), self.term(form.args[1], bits), self.term(form.args[2], bits))
        if op != "sum":
            joined = "and" if op == "all" else op
            return reduce(lambda a, b: terms.binary(joined, a, b), [self.term(each, bits) for each in form.args])
        parts, constant = addends(form)
        total = terms.const(bits, 0)
        for part, weight in parts:
            scaled = terms.by("mul", self.term(part, bits), abs(weight))
            total = terms.binary("add" if weight > 0 else "sub", total, scaled)
        return terms.by("add", total, constant)

    def _whole(self, form: Form) -> Term:
        terms, op = self.terms, form.op
        if op == "term":
            name, bits, data, widths = form.data
            if name == "index":
                return self.term(form.args[0], bits)
            return terms.make(name, bits, tuple([self.term(*each) for each in zip(form.args, widths)]), data)
        if op == "wrap":
            return self.term(form.args[0], form.data[0])
        if op == "zero":
            return terms.by("eq", self.term(form.args[0], form.data), 0)
        bits = max(each.bits for each in form.args)
        if op == "float":
            return terms.make("sitofp", form.data.bits, (self.term(form.args[0], bits),), (form.data, bits))
        bits = max(bits, form.bits)
        args = [self.term(each, bits) for each in form.args]
        match op:
            case "ge":
                return terms.negation(terms.by("slt", args[0], 0))
            case "shr":
                return terms.by("ashr", args[0], min(form.data, bits - 1))
            case "power":
                return terms.binary("shl", terms.const(bits, 1), args[0])
            case "abs":
                return terms.make("abs", bits, (args[0],))
        return reduce(lambda a, b: terms.binary("ashr" if op == "shift" else "s" + op, a, b), args)


def width(form: Form) -> int:
    """The bits that hold it, with a sign bit only if it can be negative."""
    return max(form.bits - (form.low >= 0), 1)
