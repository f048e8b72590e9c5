"""Makes float terms, in one spelling for operations that give the same bits apart from a computed NaN's."""

from lanewise.verify.symbolic.concrete import FLOAT, compute_float
from lanewise.verify.symbolic.ieee import Format
from lanewise.verify.symbolic.terms import Term, Terms

# Operations whose NaN has no fixed sign or payload. The data of each starts with its format.
COMPUTED = frozenset(
    {"fadd", "fmul", "fdiv", "frem", "fma", "fmuladd", "sqrt", "quiet", "fround", "fconvert", "fextreme"}
)
# Operations that cannot tell one NaN from another.
BLIND_TO_PAYLOAD = COMPUTED | {"fptoint", "fnan", "flt", "fle", "feq", "unfinite", "fast-math"}


class Floats:
    def __init__(self, terms: Terms, format: Format) -> None:
        self.terms, self.format = terms, format

    def constant(self, pattern: int) -> Term:
        return self.terms.const(self.format.bits, pattern)

    def negate(self, a: Term, sign: int = -1) -> Term:
        return self.terms.by("xor", a, sign & self.format.sign) if sign else a

    def magnitude(self, a: Term) -> Term:
        return self.terms.by("and", self.split_sign(a)[0], ~self.format.sign)

    def split_sign(self, a: Term) -> tuple[Term, int]:
        """A term and a sign bit whose xor is `a`."""
        sign = self.format.sign
        if a.op == "const":
            return self.constant(a.data & ~sign), a.data & sign
        if a.op == "xor" and a.args[1].op == "const" and a.args[1].data == sign:
            return a.args[0], sign
        return a, 0

    def operation(self, op: str, *operands: Term, detail: object = None, bits: int = 0) -> Term:
        args = tuple([each.args[0] if each.op == "quiet" and op in COMPUTED else each for each in operands])
        data, bits = (self.format, detail), bits or self.format.bits
        if args[0].op == "const" and op in FLOAT and all(each.op == "const" for each in args):
            value = compute_float(op, data, [each.data for each in args])
            if op == "fptoint" or not self.format.is_nan(value):
                return self.terms.const(bits, value)
        return self.terms.make(op, bits, args, data)

    def quiet(self, a: Term) -> Term:
        """`a` after an operation that changes no number."""
        plain, sign = self.split_sign(a)
        is_computed = plain.op in COMPUTED and plain.data[0] is self.format
        return a if is_computed else self.negate(self.operation("quiet", plain), sign)

    def add(self, a: Term, b: Term) -> Term:
        a, b = _ordered(a, b)
        if b.op == "const" and b.data == self.format.sign:
            return self.quiet(a)
        return self.multiply(a, self.constant(self.format.encode(2))) if a is b else self.operation("fadd", a, b)

    def multiply(self, a: Term, b: Term) -> Term:
        a, b, sign = self._factors(a, b)
        is_one = b.op == "const" and b.data == self.format.one
        return self.negate(self.quiet(a) if is_one else self.operation("fmul", a, b), sign)

    def divide(self, a: Term, b: Term) -> Term:
        format = self.format
        (a, first), (b, second) = self.split_sign(a), self.split_sign(b)
        if b.op == "const" and b.data % (1 << format.fraction) == 0 and 0 < b.data < 2 * format.one:
            return self.negate(self.multiply(a, self.constant(2 * format.one - b.data)), first ^ second)
        return self.negate(self.operation("fdiv", a, b), first ^ second)

    def multiply_add(self, op: str, a: Term, b: Term, c: Term) -> Term:
        a, b, sign = self._factors(a, b)
        if b.op == "const" and b.data == self.format.one:
            return self.add(self.negate(a, sign), c)
        if c.op == "const" and c.data == self.format.sign:
            return self.negate(self.multiply(a, b), sign)
        return self.operation(op, a, b, c, detail=sign)

    def extreme(self, a: Term, b: Term, largest: bool, nan_wins: bool, orders_zeros: bool) -> Term:
        return self.operation("fextreme", *_ordered(a, b), detail=(largest, nan_wins, orders_zeros))

    def convert(self, a: Term, source: Format) -> Term:
        a, sign = Floats(self.terms, source).split_sign(a)
        if a.op == "fconvert" and a.data == (source, self.format) and source.exponent > self.format.exponent:
            return self.negate(self.quiet(a.args[0]), -bool(sign))
        return self.negate(self.operation("fconvert", a, detail=source), -bool(sign))

    def is_nan(self, a: Term) -> Term:
        if a.op == "const":
            return self.terms.const(1, self.format.is_nan(a.data))
        return self.operation("fnan", self.split_sign(a)[0], bits=1)

    def unfinite(self, a: Term, flag: str) -> Term:
        """What `nnan` or `ninf` rules out."""
        if a.op == "const":
            return self.terms.const(1, (self.format.is_nan if flag == "nnan" else self.format.is_infinite)(a.data))
        return self.terms.make("unfinite", 1, (self.split_sign(a)[0],), (self.format, flag))

    def compare(self, predicate: str, a: Term, b: Term) -> Term:
        terms = self.terms
        match predicate:
            case "true" | "false":
                return terms.const(1, predicate == "true")
            case "uno":
                return terms.binary("or", self.is_nan(a), self.is_nan(b))
            case "oeq":
                return self.operation("feq", *_ordered(a, b), bits=1)
            case "olt" | "ole":
                return self.operation("f" + predicate[1:], a, b, bits=1)
            case "ogt" | "oge":
                return self.compare("ol" + predicate[2], b, a)
            case "one":
                return terms.binary("or", self.compare("olt", a, b), self.compare("olt", b, a))
        return terms.negation(self.compare(_OPPOSITES[predicate], a, b))

    def _factors(self, a: Term, b: Term) -> tuple[Term, Term, int]:
        (a, first), (b, second) = self.split_sign(a), self.split_sign(b)
        return *_ordered(a, b), first ^ second


_OPPOSITES = {"ord": "uno", "une": "oeq", "ueq": "one", "ult": "oge", "ule": "ogt", "ugt": "ole", "uge": "olt"}


def _ordered(a: Term, b: Term) -> tuple[Term, Term]:
    return (b, a) if b.op != "const" and (a.op == "const" or a.id > b.id) else (a, b)


def computed_nan(terms: Terms, term: Term) -> dict[Format, Term]:
    """For each format, when `term` is a NaN that an operation computed. Any other NaN may stand in its place."""
    known: dict[Term, dict[Format, Term]] = {}

    def of(each: Term) -> dict[Format, Term]:
        if each not in known:
            if each.op in COMPUTED:
                known[each] = {each.data[0]: Floats(terms, each.data[0]).is_nan(each)}
            elif each.op == "ite":
                a, b, never = of(each.args[1]), of(each.args[2]), terms.false
                known[each] = {key: terms.ite(each.args[0], a.get(key, never), b.get(key, never)) for key in a | b}
            else:
                known[each] = of(each.args[0]) if is_negation(each) else {}
        return known[each]

    return of(term)


def is_negation(term: Term) -> bool:
    return term.op == "xor" and term.args[1].op == "const" and term.args[1].data == 1 << term.bits - 1
