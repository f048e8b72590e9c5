"""A row of like branches becomes selects and masked accesses."""

import pytest
from support import assert_same_behaviour, optimize
from unrolled import each, kernel

PASS = "branches-to-selects"


def row(
    arm, join="", pointers="ptr noalias %a, ptr noalias %b", weights="", attributes="", type="float", lanes=8, before=""
):
    test = "fcmp ogt float %x$, 0.0" if type == "float" else f"icmp sgt {type} %x$, 0"
    return kernel(
        f"void ({pointers}, i32 %n) {attributes}",
        *(["entry:", before, "br label %head0"] if before else []),
        "head0:",
        each(
            lanes,
            f"%x$ = load {type}, %a[$]; %c$ = {test}; br i1 %c$, label %arm$, label %head$(i + 1){weights}; "
            f"arm$:; {arm}; br label %head$(i + 1); head$(i + 1):; {join}",
        ),
        "ret void",
        after="declare void @g()\n" * ("@g" in arm) + '!0 = !{!"branch_weights", i32 1, i32 2000}',
    )


STORE = "%y$ = fmul float %x$, %x$; store float %y$, %b[$]"


def test_a_store_under_a_branch_is_masked():
    text = optimize(row(STORE), PASS).text
    assert "llvm.masked.store.v8f32" in text and "br i1" not in text
    assert_same_behaviour(row(STORE), text)


def test_a_load_under_a_branch_is_masked_and_a_phi_is_a_select():
    ir = row(
        "%d$ = load float, %b[$]; %q$ = fdiv float %d$, %x$",
        "%r$ = phi float [%q$, %arm$], [1.0, %head$]; store float %r$, %a[$]",
    )
    text = optimize(ir, PASS).text
    assert "llvm.masked.load.v8f32" in text and "select <8 x i1>" in text
    assert_same_behaviour(ir, text)


@pytest.mark.parametrize("overlap", [False, True])
def test_arrays_that_may_overlap_keep_the_branches_as_a_fallback(overlap):
    ir = row(STORE, pointers="ptr %a, ptr %b")
    text = optimize(ir, PASS).text
    assert "llvm.masked.store" in text and text.count("store float") == 8
    assert_same_behaviour(ir, text, overlap=overlap, seeds=12)


def test_the_address_of_a_vector_does_not_rest_on_a_flag_of_an_inactive_lane():
    arm = "%k$ = add nsw i32 %n, $(i + 1); %w$ = sext i32 %k$ to i64; store float %x$, %b[%w$]"
    text = optimize(row(arm), PASS).text
    assert "llvm.masked.store" in text and "nsw" not in text and "sext i32 %n" in text
    assert_same_behaviour(row(arm), text)


def test_an_element_that_either_of_two_arms_loads():
    lanes = each(
        4,
        "%x$ = load i32, %b[$]; %small$ = icmp slt i32 %x$, 2; br i1 %small$, label %test$, label %plain$; "
        "test$:; %one$ = icmp eq i32 %x$, 1; br i1 %one$, label %scaled$, label %next$; "
        "scaled$:; %u$ = load i32, %a[$]; %v$ = mul i32 %u$, 255; br label %put$; "
        "plain$:; %w$ = load i32, %a[$]; br label %put$; "
        "put$:; %r$ = phi i32 [%v$, %scaled$], [%w$, %plain$]; store i32 %r$, %b[$]; br label %next$; next$:",
    )
    ir = kernel("void (ptr noalias %a, ptr noalias %b)", "entry:", lanes, "ret void")
    text = optimize(ir, PASS, slp_threshold=-20).text
    assert "llvm.masked.store" in text
    assert_same_behaviour(ir, text)


def test_addresses_from_before_the_region_may_fall_out_of_use():
    ahead = each(8, "%p$ = getelementptr inbounds float, ptr %b, i64 $")
    arm = "%q$ = getelementptr inbounds float, ptr %p$, i32 %n; store float %x$, ptr %q$"
    ir = row(arm, before=ahead)
    text = optimize(ir, PASS, require_proof=True).text
    assert "llvm.masked.store" in text
    assert_same_behaviour(ir, text)


@pytest.mark.parametrize(
    "ir",
    [
        row(STORE + "; call void @g()"),
        row(STORE, weights=", !prof !0"),
        row(STORE, attributes="optsize"),
        row(STORE, attributes="sanitize_address"),
        row("%y$ = udiv i32 1000, %x$; store i32 %y$, %b[$]", type="i32"),
        row("store float -1.0, %a[$(i + 1)]"),
        row("store i8 %x$, %b[$]", type="i8", lanes=16),
    ],
    ids=["a call", "weights", "size", "sanitizer", "may trap", "feeds the next test", "no masked store of bytes"],
)
def test_the_branches_stay(ir):
    assert not optimize(ir, PASS).changed
