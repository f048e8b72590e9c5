"""Loads of what the last iteration stored become phis."""

import pytest
from support import assert_same_behaviour, optimize
from unrolled import each, kernel


def filtered(before="", after="", back=4):
    return kernel(
        "void (ptr %rows, ptr %in, i64 %n)",
        "entry:; %own = alloca [64 x i32]; br label %loop; loop:; %i = phi i64 [0, %entry], [%next, %loop]",
        "%y = getelementptr [4 x i32], ptr %rows, i64 %i; %x = getelementptr [4 x i32], ptr %in, i64 %i",
        before,
        each(
            4, f"%p$ = load i32, %y[$(i - {back})]; %q$ = load i32, %x[$]; %s$ = add i32 %p$, %q$; store i32 %s$, %y[$]"
        ),
        after,
        "%next = add i64 %i, 1; %more = icmp ult i64 %next, %n; br i1 %more, label %loop, label %end; end:; ret void",
        after="declare void @anything()" * ("@anything" in after),
    )


def test_a_vector_carries_them_behind_an_overlap_test():
    text = optimize(filtered()).text
    assert "phi <4 x i32>" in text
    assert_same_behaviour(filtered(), text)
    assert_same_behaviour(filtered(), text, overlap=True, seeds=10)


@pytest.mark.parametrize(
    ("ir", "carried"),
    [
        (filtered(), 4),
        (filtered(after="store i32 0, %own[%i]"), 4),
        (filtered(after="store i32 7, %y[1]"), 4),  # the later store is the one that is read
        (filtered(after="store i8 7, %y[5]"), 3),
        (filtered(before="store i32 7, %y[-2]"), 3),
        (filtered(after="store i32 0, %x[0]"), 0),
        (filtered(back=8), 0),
        (filtered(back=2), 2),  # the others read this iteration's stores
    ],
)
def test_only_where_no_other_store_can_come_between(ir, carried):
    text = optimize(ir, "carried-loads").text
    assert text.count("phi i32") == carried
    assert_same_behaviour(ir, text, overlap=True, seeds=10)


def test_not_across_a_call():
    assert not optimize(filtered(after="call void @anything()"), "carried-loads").changed
