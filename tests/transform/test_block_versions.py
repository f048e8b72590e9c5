"""A run-time overlap test in front of a vector copy, with the scalar order as the fallback."""

from contextlib import nullcontext

import pytest
from support import assert_same_behaviour, optimize
from unrolled import each, kernel

DIVIDE = each(
    8, "%x$ = load float, %a[$]; %y$ = load float, %b[$]; %z$ = fdiv float %x$, %y$; store float %z$, %out[$]"
)


def versioned(ir):
    return optimize(ir, "version-blocks")


def test_both_copies_give_the_scalar_result():
    ir = kernel("void (ptr %out, ptr %a, ptr %b)", DIVIDE)
    text = versioned(ir).text
    assert "fdiv <" in text and text.count("fdiv float") == 8
    assert_same_behaviour(ir, text)
    assert_same_behaviour(ir, text, overlap=True, seeds=20)


def test_dead_code_in_a_block_whose_addresses_move_ahead_of_the_check():
    ir = kernel(
        "void (ptr %out, ptr %a, ptr %base, i32 %d)",
        "%dead = load float, %a[1]; %half = udiv i32 %d, 2; %wide = zext i32 %half to i64",
        "%b = getelementptr float, ptr %base, i64 %wide",
        DIVIDE,
    )
    result = versioned(ir)
    assert "fdiv <" in result.text
    assert_same_behaviour(ir, result.text, arguments={"d": 3})


def test_a_check_is_a_subtraction_and_a_comparison():
    text = versioned(kernel("void (ptr %out, ptr %a, ptr %b)", DIVIDE)).text
    assert (text.count("= icmp"), text.count("= sub i64"), text.count("= add i64")) == (2, 2, 0)


def test_the_checks_of_one_array_share_their_constant():
    copy = "%x$ = load float, %a[$(i + 9)]; %y$ = fdiv float 1.0, %x$; store float %y$, %out[$]; store float %y$, %b[$]"
    text = versioned(kernel("void (ptr %out, ptr %a, ptr %b)", each(8, copy))).text
    assert (text.count("= icmp"), text.count("= sub i64"), text.count("= add i64")) == (3, 3, 2)


@pytest.mark.parametrize(
    ("distance", "is_taken"), [(-8, True), (-1, True), (0, True), (1, False), (7, False), (8, True)]
)
def test_work_in_place_takes_the_vectors(distance, is_taken):
    """Each element is read before any store comes to it. To tell which copy ran, the fallback is spoilt."""
    ir = kernel("void (ptr %a, ptr noalias %b, i64 %d)", "%out = getelementptr float, ptr %a, i64 %d", DIVIDE)
    spoilt = versioned(ir).text.replace("fdiv float", "fadd float")
    with nullcontext() if is_taken else pytest.raises(AssertionError):
        assert_same_behaviour(ir, spoilt, arguments={"d": distance})


@pytest.mark.parametrize("distance", [-9, -8, -7, -1, 0, 1, 7, 8, 9])
def test_the_edges_of_the_test(distance):
    ir = kernel("void (ptr %a, ptr noalias %b, i64 %d)", "%out = getelementptr float, ptr %a, i64 %d", DIVIDE)
    text = versioned(ir).text
    assert "fdiv <" in text
    assert_same_behaviour(ir, text, arguments={"d": distance})


def test_a_value_that_is_used_afterwards_comes_from_either_copy():
    ir = kernel("float (ptr %out, ptr %a, ptr %b)", DIVIDE, "br label %next; next:; ret float %z3")
    text = versioned(ir).text
    assert "phi float" in text
    assert_same_behaviour(ir, text, overlap=True, seeds=10)


def test_pointers_that_step_together_are_tested_at_their_start():
    steps = [f"%{p} = getelementptr [8 x float], ptr %{p}0, i64 %i" for p in ("out", "a", "b")]
    ir = kernel(
        "void (ptr %out0, ptr %a0, ptr %b0, i64 %n)",
        "entry:; br label %loop; loop:; %i = phi i64 [0, %entry], [%next, %loop]",
        *steps,
        DIVIDE,
        "%next = add i64 %i, 1; %more = icmp ult i64 %next, %n; br i1 %more, label %loop, label %end; end:; ret void",
    )
    text = versioned(ir).text
    assert "freeze ptr %out0" in text and "freeze i64 %i" not in text
    assert_same_behaviour(ir, text, overlap=True, seeds=10)


@pytest.mark.parametrize(
    "ir",
    [
        kernel("void (ptr noalias %out, ptr %a, ptr %b)", DIVIDE),
        kernel("void (ptr %out, ptr %a, ptr %b) optsize", DIVIDE),
        kernel("void (ptr %out, ptr %a)", each(2, "%x$ = load i32, %a[$]; store i32 %x$, %out[$]")),
        kernel("ptr (ptr %out, ptr %a, ptr %b)", DIVIDE, "%r = alloca i32"),
        kernel(
            "void (ptr %out, ptr %a, ptr %b)", "%m = alloca i32", DIVIDE, "call void (...) @llvm.localescape(ptr %m)"
        ),
    ],
    ids=[
        "nothing to test",
        "optimized for size",
        "the test costs more than it gains",
        "a later alloca",
        "a frame for SEH",
    ],
)
def test_no_copy(ir):
    assert not versioned(ir).changed


def test_a_plan_may_reach_through_phis_into_the_fallback():
    ir = kernel(
        "void (ptr %a, ptr %b, ptr %c, ptr %d, i1 %more)",
        "entry:; br label %loop; loop:",
        each(2, "%p$ = phi i8 [$, %entry], [%m$, %loop]"),
        each(2, "%x$ = load i8, %c[$]; store i8 %x$, %a[$]"),
        each(2, "%y$ = load i8, %b[$(1 - i)]; %w$ = sext i8 %y$ to i16; %s$ = add i16 %w$, 1"),
        each(2, "%l$ = call i16 @llvm.smin(i16 %s$, i16 127); %t$ = trunc i16 %l$ to i8"),
        each(2, "%m$ = call i8 @llvm.smax(i8 %p$, i8 %t$)"),
        "br i1 %more, label %loop, label %end; end:; store i8 %m0, %d[0]; store i8 %m1, %d[9]",
    )
    result = optimize(ir, "version-blocks", cpu="x86-64-v2", slp_threshold=-4)
    assert result.changed
    assert_same_behaviour(ir, result.text, arguments={"more": 0}, overlap=True)
