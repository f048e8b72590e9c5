"""Two copies of one freeze may disagree, so each is done exactly once."""

import re

import pytest
from support import assert_same_behaviour, optimize
from unrolled import each, kernel

SQUARES = each(4, "%x$ = load i32, %b[$]; %f$ = freeze i32 %x$; %y$ = mul i32 %f$, %f$; store i32 %y$, %a[$]")
CASES = {
    "a lane is also used outside": ("i32", SQUARES, "ret i32 %f3"),
    "so is a value made from it": ("i32", SQUARES, "ret i32 %y0"),
    "lanes repeat": (
        "void",
        each(4, "%x$ = load i32, %b[$]; %f$ = freeze i32 %x$"),
        each(4, "%y$ = mul i32 %f$(min(i, 2)), 77; store i32 %y$, %a[$]"),
    ),
    "two vectors want them in different orders": (
        "void",
        SQUARES,
        each(4, "%z$ = add i32 %f$(3 - i), $; store i32 %z$, %a[$(i + 16)]"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_freeze_is_done_once(case):
    result, *body = CASES[case]
    ir = kernel(f"{result} (ptr noalias %a, ptr noalias %b)", *body)
    text = optimize(ir, "slp-vectorizer").text
    assert "freeze <4 x i32>" in text or case == "lanes repeat"
    assert sum(int(lanes or 1) for lanes in re.findall(r"freeze (?:<(\d+) x )?i32", text)) <= 4
    assert not re.search(r"(%\w+) = shufflevector .*i32 2, i32 2>\n.*freeze <4 x i32> \1", text)
    assert_same_behaviour(ir, text)
