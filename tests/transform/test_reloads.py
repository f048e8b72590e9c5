"""A load that is carried in a phi is done again, where its neighbours then form a vector."""

import pytest
from support import assert_same_behaviour, optimize
from unrolled import each, kernel


def sliding(first="%y[0]", before="", inside=""):
    return kernel(
        "void (ptr noalias %out, ptr %y, ptr %other, i64 %n)",
        f"entry:; %first = load i32, {first}; {before}; br label %loop",
        "loop:; %i = phi i64 [0, %entry], [%next, %loop]; %x0 = phi i32 [%first, %entry], [%x1, %loop]",
        "%s0 = mul i32 %x0, %x0; %at = getelementptr i32, ptr %y, i64 %i; %to = getelementptr [4 x i32], ptr %out, i64 %i",
        each(range(1, 4), "%x$ = load i32, %at[$]; %s$ = mul i32 %x$, %x$"),
        each(4, "store i32 %s$, %to[$]"),
        inside,
        "%next = add i64 %i, 1; %more = icmp ult i64 %next, %n; br i1 %more, label %loop, label %end; end:; ret void",
    )


def test_the_window_becomes_one_load():
    text = optimize(sliding(), "reloads,slp-vectorizer").text
    assert "load <4 x i32>" in text and "phi i32" not in text
    assert_same_behaviour(sliding(), text)


@pytest.mark.parametrize(
    "ir",
    [sliding(first="%y[1]"), sliding(before="store i32 0, %other[0]"), sliding(inside="store i32 0, %other[0]")],
    ids=["it starts with another value", "a store before the loop", "a store in the loop"],
)
def test_memory_may_hold_something_else(ir):
    assert not optimize(ir, "reloads").changed
