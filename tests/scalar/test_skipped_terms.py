"""A total that skips terms carries only its sum."""

import pytest
from support import assert_same_behaviour, optimize
from unrolled import kernel

from lanewise.scalar import skipped_terms


def total(step="fadd double %s, %x", start="0.0", condition="%x", arms="%t, double %s"):
    return kernel(
        "double (ptr %a, i64 %n, double %given)",
        "entry:; br label %loop; loop:; %i = phi i64 [0, %entry], [%next, %loop]",
        f"%s = phi double [{start}, %entry], [%u, %loop]",
        "%p = getelementptr double, ptr %a, i64 %i; %x = load double, ptr %p",
        f"%c = fcmp ogt double {condition}, 1.0; %t = {step}; %u = select i1 %c, double {arms}",
        "%next = add i64 %i, 1; %more = icmp ult i64 %next, %n; br i1 %more, label %loop, label %end",
        "end:; ret double %u",
    )


@pytest.mark.parametrize("step", ["fadd double %x, %s", "fsub double %s, %x", "fmul double %s, %x"])
@pytest.mark.parametrize("arms", ["%t, double %s", "%s, double %t"])
def test_the_choice_leaves_the_carried_chain(step, arms):
    text = optimize(ir := total(step, arms=arms), "skipped-terms").text
    assert text.index("select") < text.index(step[:4])
    assert_same_behaviour(ir, text)


@pytest.mark.parametrize("odd", [{"start": "%given"}, {"condition": "%s"}, {"step": "fsub double %x, %s"}])
def test_a_given_nan_keeps_its_payload_and_no_chain_grows(odd):
    assert not optimize(total(**odd), "skipped-terms").changed


def test_the_checker_refutes_a_positive_zero(monkeypatch):
    monkeypatch.setitem(skipped_terms.NEUTRAL, "fadd", 0.0)
    with pytest.raises(Exception, match="refutes"):
        optimize(total(start="-0.0"), "skipped-terms")


def test_the_checker_sees_where_the_total_starts(monkeypatch):
    monkeypatch.setattr(skipped_terms, "_is_computed", lambda _: True)
    assert not optimize(total(start="%given"), "skipped-terms").changed
