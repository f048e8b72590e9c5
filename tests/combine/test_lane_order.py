"""A web of lane-wise operations gets the order of lanes that needs the fewest shuffles."""

import random

import pytest
from support import assert_same_behaviour, optimize
from unrolled import each, kernel

V = "<4 x i32>"


def shuffle(result, source, lanes):
    mask = ", ".join(f"i32 {lane}" for lane in lanes)
    return f"%{result} = shufflevector {V} %{source}, {V} poison, {V} <{mask}>"


def reordered(ir):
    result = optimize(ir, "lane-order")
    assert all(remark.proof == "proved" for remark in result.report.remarks)
    assert_same_behaviour(ir, result.text)
    return result.text


def rotated(*more):
    return kernel(
        "void (ptr %p)",
        each(3, f"%x$ = load {V}, %p[$]; " + shuffle("r$", "x$", (1, 2, 3, 0))),
        f"%a = add {V} %r0, %r1; %b = xor {V} %a, %r2; %c = shl {V} %b, <i32 1, i32 2, i32 3, i32 4>",
        f"%d = sub {V} %c, %a; " + shuffle("back", "b", (3, 0, 1, 2)),
        f"store {V} %back, %p[0]; store {V} %d, %p[1]",
        *more,
    )


def test_shared_values_and_constants_move_with_the_web():
    text = reordered(rotated())
    assert text.count("shufflevector") == 1 and "<i32 4, i32 1, i32 2, i32 3>" in text


def test_shuffles_that_others_need_earn_nothing():
    assert not optimize(rotated(each(3, f"store {V} %r$, %p[$(i + 2)]")), "lane-order").changed


@pytest.mark.parametrize("seed", range(20))
def test_random_webs_never_get_more_shuffles(seed):
    draw, lines = random.Random(seed), [each(3, f"%v$ = load {V}, %p[$]")]
    for at in range(3, 16):
        one, other, turn = draw.randrange(at), draw.randrange(at), draw.choice((1, 1, 3))
        operation = f"%v{at} = {draw.choice(('add', 'sub', 'xor'))} {V} %v{one}, %v{other}"
        lines.append(draw.choice((operation, shuffle(f"v{at}", f"v{one}", [(k + turn) % 4 for k in range(4)]))))
    ir = kernel("void (ptr %p)", *lines, each(range(11, 16), f"store {V} %v$, %p[$]"))
    assert reordered(ir).count("shufflevector") <= ir.count("shufflevector")
