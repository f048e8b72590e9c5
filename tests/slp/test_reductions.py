import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same_behaviour, optimize
from unrolled import chain, each, kernel, names

INTEGER_OPS = ["add", "mul", "and", "or", "xor", "@llvm.smin", "@llvm.smax", "@llvm.umin", "@llvm.umax"]


def reduced(op, type, terms, lanes=16):
    return kernel(
        f"{type} (ptr %a, {type} %p, {type} %q)", each(lanes, f"%x$ = load {type}, %a[$]"), chain(op, type, terms)
    )


@pytest.mark.parametrize("op", INTEGER_OPS)
def test_each_operation_with_extra_values(slp, op):
    lanes = names("%x", 16)
    text = slp(reduced(op, "i32", ["%p", *lanes[:5], "77", *lanes[5:], "%q"]))
    assert "load i32" not in text


@settings(max_examples=25)
@given(st.sampled_from(INTEGER_OPS), st.integers(8, 21), st.data())
def test_extras_anywhere_repeats_and_leftover_lanes(op, lanes, data):
    extras = data.draw(st.lists(st.sampled_from(["%p", "%q", "5", "-3", "%x0", "%x3"]), max_size=5))
    ir = reduced(op, "i32", data.draw(st.permutations(names("%x", lanes) + extras)), lanes)
    assert_same_behaviour(ir, optimize(ir, "slp-vectorizer", slp_threshold=-20).text)


def test_wrap_flags_do_not_survive_regrouping(slp):
    text = slp(reduced("add nsw", "i32", ["%p", *names("%x", 16)]), run={"fill": "small"})
    assert "reduce.add" in text and "nsw" not in text


@pytest.mark.parametrize(("flags", "regroups"), [("", False), ("nnan ninf", False), ("reassoc nsz", True)])
def test_a_float_sum_needs_leave_to_regroup(slp, flags, regroups):
    text = slp(reduced(f"fadd {flags}", "float", names("%x", 16)), run=not regroups)
    assert ("reduce.fadd" in text) == regroups


@pytest.mark.parametrize(
    ("flags", "prepare", "regroups"),
    [("", "fneg float %x$", False), ("nsz", "fneg float %x$", True), ("", "call float @llvm.fabs(float %x$)", True)],
)
def test_maxnum_regroups_only_where_the_sign_of_zero_cannot_matter(slp, flags, prepare, regroups):
    lanes = each(16, f"%x$ = load float, %a[$]; %y$ = {prepare}")
    text = slp(kernel("float (ptr %a)", lanes, chain(f"{flags} @llvm.maxnum", "float", names("%y", 16))))
    assert ("reduce.fmax" in text) == regroups


def test_compare_and_select_is_a_maximum(slp):
    steps = each(range(1, 16), "%c$ = icmp sgt i32 %x$, %m$(i - 1); %m$ = select i1 %c$, i32 %x$, i32 %m$(i - 1)")
    ir = kernel(
        "i32 (ptr %a)", "%m0 = load i32, %a[0]", each(range(1, 16), "%x$ = load i32, %a[$]"), steps, "ret i32 %m15"
    )
    assert "reduce.smax" in slp(ir)


def test_the_option_turns_reductions_off(slp):
    assert "reduce" not in slp(reduced("add", "i32", names("%x", 16)), slp_vectorize_hor=False)


@pytest.mark.parametrize("predicate", ["sgt", "sge", "ult"])
def test_arg_max_keeps_the_first_or_last_of_equals(slp, predicate):
    step = f"%c$ = icmp {predicate} i32 %x$, %m$(i - 1); %m$ = select i1 %c$, i32 %x$, i32 %m$(i - 1); %k$ = select i1 %c$, i32 $, i32 $(f'%k{{i - 1}}' if i > 1 else 0)"
    lanes = each(16, "%l$ = load i32, %a[$]; %$('x' if i else 'm')$ = and i32 %l$, 3")
    ir = kernel("i32 (ptr %a)", lanes, each(range(1, 16), step), "%r = mul i32 %k15, %m15")
    assert "select i1" not in slp(ir)


def test_compares_become_a_bit_mask(slp):
    bits = each(16, "%x$ = load i8, %a[$]; %c$ = icmp slt i8 %x$, %t; %b$ = select i1 %c$, i32 $(1 << i), i32 0")
    assert "bitcast <16 x i1>" in slp(kernel("i32 (ptr %a, i8 %t)", bits, chain("or", "i32", names("%b", 16))))


def test_any_of_many_compares(slp):
    tests = each(8, "%x$ = load i32, %a[$]; %c$ = icmp eq i32 %x$, %t")
    text = slp(
        kernel("i1 (ptr %a, i32 %t)", tests, chain("or", "i1", names("%c", 8))), run={"fill": "small", "seeds": 30}
    )
    assert "icmp eq <8 x i32>" in text


def test_strict_sums_side_by_side_keep_their_order(slp):
    ir = kernel(
        "void (ptr noalias %out, ptr noalias %a, i64 %n)",
        "entry:; br label %loop; loop:; %i = phi i64 [0, %entry], [%next, %loop]",
        each(4, "%s$ = phi float [0.0, %entry], [%t$, %loop]"),
        "%row = getelementptr [4 x float], ptr %a, i64 %i",
        each(4, "%x$ = load float, %row[$]; %t$ = fadd float %s$, %x$"),
        "%next = add i64 %i, 1; %more = icmp ult i64 %i, %n; br i1 %more, label %loop, label %done; done:",
        each(4, "store float %t$, %out[$]"),
    )
    assert re.search(r"phi <4 x float>.*\n(.*\n)*.*fadd <4 x float>", slp(ir))


def test_a_step_of_a_carried_total_loses_the_range_that_it_had(slp):
    ir = kernel(
        "i32 (ptr %a, i64 %n)",
        "entry:; br label %loop; loop:; %i = phi i64 [0, %entry], [%next, %loop]; %s = phi i32 [-1, %entry], [%r, %loop]",
        "%v = load <8 x i32>, %a[%i], align 4; %w = and <8 x i32> %v, splat (i32 255); %y = load i32, %a[%i]",
        "%m = call i32 @llvm.vector.reduce.umin(<8 x i32> %w); %t = call i32 @llvm.umin(i32 %s, i32 %m)",
        "%r = call range(i32 0, 256) i32 @llvm.umin(i32 %t, i32 %y)",
        "%next = add i64 %i, 1; %more = icmp slt i64 %next, %n; br i1 %more, label %loop, label %end; end:",
    )
    text = slp(ir)
    assert "phi <8 x i32>" in text and "range(" not in text


@pytest.mark.parametrize("count", [12, 16])
def test_a_sum_of_running_sums_is_a_weighted_sum(slp, count):
    steps = each(
        range(1, count + 1),
        "%p$ = load i8, %bytes[$]; %x$ = zext i8 %p$ to i32; %a$ = add nsw i32 %a$(i - 1), %x$; %b$ = add i32 %b$(i - 1), %a$",
    )
    ir = kernel("i32 (ptr %bytes, i32 %a0, i32 %b0)", steps, f"%r = xor i32 %a{count}, %b{count}")
    text = slp(ir, run={"arguments": {"a0": 5}})
    assert "load i8" not in text and text.count("call i32 @llvm.vector.reduce.add") + text.count("call i16") == 2


def test_a_horner_chain_is_a_weighted_sum(slp):
    steps = each(range(1, 17), "%x$ = load i32, %a[$]; %m$ = mul i32 %h$(i - 1), 31; %h$ = add i32 %m$, %x$")
    assert "load i32" not in slp(kernel("i32 (ptr %a, i32 %h0)", steps, "ret i32 %h16"))
