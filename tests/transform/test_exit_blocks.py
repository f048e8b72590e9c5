"""A loop's results are arranged after the loop, also where its exit is shared with the path that skips it."""

from support import assert_same_behaviour, optimize
from unrolled import each, kernel


def sums_and_products(lanes):
    return kernel(
        "void (ptr noalias %out, ptr noalias %rows, i64 %n)",
        "entry:; %none = icmp eq i64 %n, 0; br i1 %none, label %end, label %loop",
        "loop:; %i = phi i64 [0, %entry], [%next, %loop]",
        each(lanes, "%s$ = phi float [0.0, %entry], [%t$, %loop]; %p$ = phi float [1.0, %entry], [%q$, %loop]"),
        "%a = getelementptr [4 x float], ptr %rows, i64 %i",
        each(lanes, "%x$ = load float, %a[$]; %t$ = fadd float %s$, %x$; %q$ = fmul float %p$, %x$"),
        "%next = add i64 %i, 1; %more = icmp ult i64 %next, %n; br i1 %more, label %loop, label %end; end:",
        each(lanes, "%u$ = phi float [0.0, %entry], [%t$, %loop]; %v$ = phi float [1.0, %entry], [%q$, %loop]"),
        each(lanes, "store float %u$, %out[$(2 * i)]; store float %v$, %out[$(2 * i + 1)]"),
    )


def test_interleaved_results_are_shuffled_once():
    text = optimize(sums_and_products(4)).text
    body = text.partition("\nloop:")[2].partition("br i1 %more")[0]
    assert body.count("phi <4 x float>") == 2 and "shufflevector" not in body
    assert_same_behaviour(sums_and_products(4), text)


def test_two_results_need_no_block():
    assert not optimize(sums_and_products(2), "exit-blocks").changed
