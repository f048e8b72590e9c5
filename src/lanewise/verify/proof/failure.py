"""The truth value that says that a claim fails."""

from collections.abc import Iterable

from lanewise.ir.types import IntType
from lanewise.verify.semantics.problem import Claim, UbConditions
from lanewise.verify.symbolic.floats import Floats, computed_nan
from lanewise.verify.symbolic.terms import Term, Terms


def failure(terms: Terms, claim: Claim) -> Term:
    excused = terms.some((terms.any(claim.off_path | claim.old.poison), undefined(terms, claim.ub)))
    return terms.binary(
        "and", terms.negation(excused), terms.some((terms.any(claim.new.poison), mismatch(terms, claim)))
    )


def any_failure(terms: Terms, claims: Iterable[Claim]) -> Term:
    return terms.some(failure(terms, each) for each in claims)


def undefined(terms: Terms, ub: UbConditions) -> Term:
    return terms.some(
        terms.binary("and", terms.negation(terms.any(off_path)), terms.any(each)) for off_path, each in ub.items()
    )


def mismatch(terms: Terms, claim: Claim) -> Term:
    """Any NaN may stand for one that the old code computed, but a NaN that it copied must keep its bits."""
    old, new = claim.old, claim.new
    differ = terms.differ(old.value, new.value)
    if old.value.op == new.value.op == "concat" and (top := old.value.args[-1]) is new.value.args[-1]:  # padding, say
        differ = terms.differ(*(terms.extract(each.value, 0, each.value.bits - top.bits) for each in (old, new)))
    if differ is not terms.false and not (isinstance(claim.type, IntType) and isinstance(claim.subject, str)):
        for is_computed in computed_nan(terms, new.value).values():
            differ = terms.ite(is_computed, terms.true, differ)
        for format, is_computed in computed_nan(terms, old.value).items():
            differ = terms.ite(is_computed, terms.negation(Floats(terms, format).is_nan(new.value)), differ)
    if old.object is None or old.object is new.object:
        return differ
    if new.object is None or new.object.bits != old.object.bits or old.object.bits == 1:
        return terms.some((differ, terms.unknown(1, "opaque", "the provenance of part of a pointer")))
    other = terms.binary("and", terms.differ(old.object, new.object), terms.negation(terms.by("eq", old.object, 0)))
    return terms.some((differ, other))
