"""Operations that stay whole in a term, to be cheap to make and to recognise, and what each means in primitives."""

from collections.abc import Callable
from functools import reduce

from lanewise.verify.symbolic.floats import Floats
from lanewise.verify.symbolic.ieee import Format
from lanewise.verify.symbolic.terms import Term, Terms


def defined(terms: Terms, term: Term) -> Term:
    return DEFINITIONS[term.op](terms, term, *term.args)


def limits(bits: int, signed: bool) -> tuple[int, int]:
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)


def bounds_of(terms: Terms, object: Term) -> tuple[Term, Term]:
    """An object is the pair of its first address and the one just past it."""
    bits = object.bits // 2
    return terms.extract(object, 0, bits), terms.extract(object, bits, bits)


def are_disjoint(terms: Terms, a: Term, b: Term) -> Term:
    (a_start, a_end), (b_start, b_end) = bounds_of(terms, a), bounds_of(terms, b)
    return terms.negation(terms.binary("and", terms.binary("ult", a_start, b_end), terms.binary("ult", b_start, a_end)))


def _extreme(terms: Terms, it: Term, a: Term, b: Term) -> Term:
    less = terms.binary(it.op[0] + "lt", a, b)
    return terms.ite(less, a, b) if it.op.endswith("min") else terms.ite(less, b, a)


def _overflow(terms: Terms, it: Term, a: Term, b: Term) -> Term:
    op, signed = it.data
    result = terms.binary(op, a, b)
    if op == "shl":
        return terms.differ(terms.binary("ashr" if signed else "lshr", result, b), a)
    wide = a.bits * 2 if op == "mul" else a.bits + 1
    exact = terms.binary(op, terms.resize(a, wide, signed), terms.resize(b, wide, signed))
    return terms.differ(exact, terms.resize(terms.extract(exact, 0, a.bits), wide, signed))


def _saturate(terms: Terms, it: Term, a: Term, b: Term) -> Term:
    op, signed = it.data
    low, high = (terms.const(a.bits, each) for each in limits(a.bits, signed))
    limit = terms.ite(terms.by("slt", a, 0), low, high) if signed else low if op == "sub" else high
    return terms.ite(terms.make("overflow", 1, (a, b), it.data), limit, terms.binary(op, a, b))


def _outside(terms: Terms, it: Term, a: Term) -> Term:
    """The value is none of `low`, `low + 1`, ... `high`, counted modulo its width."""
    low, high = it.data
    return terms.binary("ult", terms.const(a.bits, high - low), terms.by("sub", a, low))


def _population(terms: Terms, it: Term, a: Term) -> Term:
    bits = a.bits.bit_length()
    ones = [terms.resize(terms.extract(a, index, 1), bits) for index in range(a.bits)]
    return terms.resize(reduce(lambda x, y: terms.binary("add", x, y), ones), a.bits)


def _zeros(terms: Terms, it: Term, a: Term) -> Term:
    found = terms.const(a.bits, a.bits)
    for count in reversed(range(a.bits)):
        bit = terms.extract(a, count if it.op == "cttz" else a.bits - 1 - count, 1)
        found = terms.ite(bit, terms.const(a.bits, count), found)
    return found


def _funnel(terms: Terms, it: Term, high: Term, low: Term, amount: Term) -> Term:
    bits = it.bits
    amount, both = terms.resize(terms.by("urem", amount, bits), 2 * bits), terms.concat((low, high))
    if it.op == "fshl":
        return terms.extract(terms.binary("shl", both, amount), bits, bits)
    return terms.extract(terms.binary("lshr", both, amount), 0, bits)


def _magnitude(terms: Terms, a: Term) -> Term:
    return terms.extract(a, 0, a.bits - 1)


def _is_nan(terms: Terms, it: Term, a: Term) -> Term:
    return terms.binary("ult", terms.const(a.bits - 1, it.data[0].infinity), _magnitude(terms, a))


def _rank(terms: Terms, a: Term) -> Term:
    """A signed integer that orders floats as their values do, with -0.0 below 0.0."""
    return terms.ite(terms.by("slt", a, 0), terms.by("xor", a, (1 << a.bits - 1) - 1), a)


def _both_zero(terms: Terms, a: Term, b: Term) -> Term:
    return terms.by("eq", terms.binary("or", _magnitude(terms, a), _magnitude(terms, b)), 0)


def _compare(terms: Terms, it: Term, a: Term, b: Term) -> Term:
    equal = terms.binary("or", terms.binary("eq", a, b), _both_zero(terms, a, b))
    below = terms.binary("slt", _rank(terms, a), _rank(terms, b))
    holds = {"feq": equal, "fle": terms.some((below, equal)), "flt": terms.every((below, terms.negation(equal)))}
    return terms.binary("and", Floats(terms, it.data[0]).compare("ord", a, b), holds[it.op])


def _float_extreme(terms: Terms, it: Term, a: Term, b: Term) -> Term:
    floats, (largest, nan_wins, orders_zeros) = Floats(terms, it.data[0]), it.data[1]
    first = terms.binary("slt", *(_rank(terms, each) for each in ((b, a) if largest else (a, b))))
    if not orders_zeros:
        either = terms.unknown(1, "opaque", "which zero minnum or maxnum returns", it.data, (a, b))
        first = terms.ite(terms.every((_both_zero(terms, a, b), terms.differ(a, b))), either, first)
    wins, loses = (a, b) if nan_wins else (b, a)
    chosen = terms.ite(floats.is_nan(a), wins, terms.ite(floats.is_nan(b), loses, terms.ite(first, a, b)))
    return floats.operation("quiet", chosen)


def _multiply_add(terms: Terms, it: Term, a: Term, b: Term, c: Term) -> Term:
    floats, sign = Floats(terms, it.data[0]), it.data[1]
    fused, split = (
        floats.multiply_add("fma", floats.negate(a, sign), b, c),
        floats.add(floats.negate(floats.multiply(a, b), sign), c),
    )
    fuses = terms.unknown(1, "opaque", "whether fmuladd is fused", it.data, it.args)
    agree = terms.some((terms.binary("eq", fused, split), terms.every((floats.is_nan(fused), floats.is_nan(split)))))
    return terms.ite(agree, fused, terms.ite(fuses, fused, split))


def _in_class(terms: Terms, it: Term, a: Term) -> Term:
    """The bits of the test are those of `llvm.is.fpclass`."""
    format: Format = it.data[0]
    test, size, negative = it.data[1], _magnitude(terms, a), terms.by("slt", a, 0)

    def within(low: int, high: int) -> Term:
        return terms.negation(terms.make("outside", 1, (size,), (low, high)))

    normal = 1 << format.fraction
    found = [within(format.infinity + 1, format.nan - 1)] if test & 1 else []
    found += [within(format.nan, format.sign - 1)] if test & 2 else []
    ranges = ((0, 0), (1, normal - 1), (normal, format.infinity - 1), (format.infinity, format.infinity))
    for step, (low, high) in enumerate(ranges):
        wanted = terms.ite(negative, terms.const(1, test >> 5 - step), terms.const(1, test >> 6 + step))
        found.append(terms.binary("and", wanted, within(low, high)))
    return terms.some(found)


def _unfinite(terms: Terms, it: Term, a: Term) -> Term:
    format, flag = it.data
    return (
        Floats(terms, format).is_nan(a)
        if flag == "nnan"
        else Floats(terms, format).operation("fclass", a, detail=0x204, bits=1)
    )


def _beyond(terms: Terms, object: Term, address: Term, size: int) -> Term:
    start, end = bounds_of(terms, object)
    room = terms.binary("sub", end, address)
    too_long = terms.true if size >> address.bits else terms.by("ult", room, size) if size else terms.false
    return terms.some((terms.binary("ult", address, start), terms.binary("ult", end, address), too_long))


def _misaligned(terms: Terms, it: Term, address: Term) -> Term:
    return terms.negation(terms.by("eq", terms.by("and", address, it.data - 1), 0))


def _inaccessible(terms: Terms, it: Term, object: Term, address: Term) -> Term:
    size, align = it.data
    misaligned = terms.make("misaligned", 1, (address,), align) if align > 1 else terms.false
    return terms.some((_beyond(terms, object, address, size), misaligned))


def _strays(terms: Terms, it: Term, object: Term, base: Term, *indices: Term) -> Term:
    """A getelementptr breaks its flags. It adds each index times its stride."""
    flags, strides = it.data
    bits = base.bits
    zero = total = terms.const(bits, 0)
    signs = [signed for signed, names in ((True, {"inbounds", "nusw"}), (False, {"nuw"})) if flags & names]
    broken, strays, address = [], [_beyond(terms, object, base, 0)], base
    for index, stride in zip(indices, strides):
        narrow, scale = terms.resize(index, bits, True), terms.const(bits, stride)
        step = terms.binary("mul", narrow, scale)
        moved = terms.binary("add", address, step)
        for signed in signs:
            if index.bits > bits:
                broken.append(terms.differ(terms.resize(narrow, index.bits, signed), index))
            if stride > 1:
                broken.append(terms.make("overflow", 1, (narrow, scale), ("mul", signed)))
            if total is not zero:
                broken.append(terms.make("overflow", 1, (total, step), ("add", signed)))
            backwards = terms.by("slt", step, 0) if signed else terms.false
            broken.append(terms.binary("xor", terms.binary("ult", moved, address), backwards))
        total, address = terms.binary("add", total, step), moved
        strays.append(_beyond(terms, object, address, 0))
    if "inbounds" in flags:
        moves = terms.some(terms.negation(terms.by("eq", each, 0)) for each in indices)
        broken.append(terms.binary("and", moves, terms.some(strays)))
    return terms.some(broken)


DEFINITIONS: dict[str, Callable[..., Term]] = {
    **dict.fromkeys(("smin", "smax", "umin", "umax"), _extreme),
    **dict.fromkeys(("ctlz", "cttz"), _zeros),
    **dict.fromkeys(("fshl", "fshr"), _funnel),
    **dict.fromkeys(("feq", "flt", "fle"), _compare),
    **dict.fromkeys(("freeze", "use"), lambda terms, it, value, lost, choice: terms.ite(lost, choice, value)),
    "abs": lambda terms, it, a: terms.ite(terms.by("slt", a, 0), terms.binary("sub", terms.const(a.bits, 0), a), a),
    "ctpop": _population,
    "overflow": _overflow,
    "saturate": _saturate,
    "outside": _outside,
    "fnan": _is_nan,
    "fclass": _in_class,
    "fextreme": _float_extreme,
    "fmuladd": _multiply_add,
    "unfinite": _unfinite,
    "fast-math": lambda terms, it, *values: terms.false,
    "misaligned": _misaligned,
    "inaccessible": _inaccessible,
    "strays": _strays,
}
