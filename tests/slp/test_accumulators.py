"""A reduction in a loop becomes a carried vector, and is reduced once after the loop."""

import pytest
from support import AARCH64
from unrolled import chain, each, kernel, names


def loop(type, terms, steps, also="", result="%sum"):
    """The exit is shared with the path that skips the loop."""
    return kernel(
        f"{type} (ptr %rows, ptr noalias %b, i64 %n, {type} %start)",
        "entry:; %none = icmp eq i64 %n, 0; br i1 %none, label %end, label %loop",
        f"loop:; %i = phi i64 [0, %entry], [%next, %loop]; %total = phi {type} [%start, %entry], [%sum, %loop]",
        "%a = getelementptr [16 x i32], ptr %rows, i64 %i",
        terms,
        steps,
        also,
        "%next = add i64 %i, 1; %more = icmp ult i64 %next, %n; br i1 %more, label %loop, label %end",
        f"end:; %r = phi {type} [%start, %entry], [{result}, %loop]",
    )


def of_loads(op, type="i32", **more):
    return loop(
        type, each(8, f"%x$ = load {type}, %a[$]"), chain(op, type, ["%total", *names("%x", 8)], "%sum"), **more
    )


def body_and_rest(text):
    body, _, rest = text.partition("\nloop:")[2].partition("br i1 %more")
    return body, rest


@pytest.mark.parametrize("op", ["add", "mul", "xor", "and", "@llvm.smax", "@llvm.umin"])
def test_the_reduction_leaves_the_loop(slp, op):
    body, rest = body_and_rest(slp(of_loads(op)))
    assert "phi <8 x i32>" in body and "reduce" not in body and "reduce" in rest


def test_floats_that_may_be_regrouped(slp):
    body, _ = body_and_rest(slp(of_loads("fadd reassoc nsz", "float"), run=False))
    assert "phi <8 x float>" in body and "reduce" not in body


def test_a_strict_sum_of_regrouped_rows_keeps_its_order(slp):
    row = chain("fadd reassoc nsz", "float", names("%x", 8), "%row")
    ir = loop("float", each(8, "%x$ = load float, %a[$]"), f"{row}; %sum = fadd float %total, %row")
    assert "reduce" in body_and_rest(slp(ir, run=False))[0]


@pytest.mark.parametrize("more", [{"also": "store i32 %sum, %b[%i]"}, {"result": "%total"}])
def test_a_total_that_is_read_on_the_way_stays_scalar(slp, more):
    assert "reduce" in body_and_rest(slp(of_loads("add", **more)))[0]


def test_other_terms_stay_in_the_loop_without_their_flags(slp):
    steps = "%k = trunc i64 %i to i32; " + chain("add nsw", "i32", ["%total", "%k", *names("%x", 8)], "%sum")
    body, _ = body_and_rest(slp(loop("i32", each(8, "%x$ = load i32, %a[$]"), steps), run={"fill": "small"}))
    assert "phi <8 x i32>" in body and "%k" in body and "nsw" not in body


@pytest.mark.parametrize("lanes", [8, 16, 32])
def test_absolute_differences_are_carried_as_partial_sums(slp, lanes):
    terms = each(
        lanes,
        "%p$ = load i8, %a[$]; %q$ = load i8, %b[$]; %u$ = zext i8 %p$ to i32; %v$ = zext i8 %q$ to i32; "
        "%d$ = sub i32 %u$, %v$; %x$ = call i32 @llvm.abs(i32 %d$, i1 true)",
    )
    ir = loop("i32", terms, chain("add", "i32", ["%total", *names("%x", lanes)], "%sum"))
    assert "psad.bw" in slp(ir, cpu="x86-64-v2")
    assert "psad.bw" in slp(ir, run=False) and "x86" not in slp(ir, run=False, triple=AARCH64)
