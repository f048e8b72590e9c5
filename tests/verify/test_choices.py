"""Rewrites of code with undef are proved by guessing what the old code picks."""

import pytest
from support import optimize
from unrolled import each, kernel

PRODUCT_OF_UNDEFS = """
define <4 x i64> @f(i64 %x) {
  %v = insertelement <4 x i64> undef, i64 %x, i32 1
  %r = mul <4 x i64> %v, <i64 undef, i64 77, i64 undef, i64 undef>
  ret <4 x i64> %r
}"""
REGROUPED_SUM = kernel(
    "void (ptr noalias %out, ptr %a, ptr %b, ptr %c)",
    each(4, "%x$ = load i32, %a[$]; %y$ = load i32, %b[$]; %z$ = load i32, %c[$]"),
    "%s0 = sub i32 undef, %x0; %t0 = sub i32 %s0, %y0; %u0 = add i32 %t0, %z0; %r0 = add i32 %u0, 9",
    each(range(1, 4), "%s$ = sub i32 %z$, %y$; %t$ = sub i32 0, %x$; %u$ = add i32 %s$, %t$; %r$ = sub i32 %u$, 0"),
    each(4, "store i32 %r$, %out[$]"),
)


@pytest.mark.parametrize(("ir", "name"), [(PRODUCT_OF_UNDEFS, "vector-combine"), (REGROUPED_SUM, "slp-vectorizer")])
def test_no_solver_is_needed(monkeypatch, ir, name):
    monkeypatch.setattr("lanewise.verify.changes.rewrites.SOLVER_STEPS", 0)
    assert {each.proof for each in optimize(ir, name).report.remarks if each.proof} == {"proved"}
