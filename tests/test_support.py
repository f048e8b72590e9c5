"""The shared checks can fail."""

import pytest
from support import assert_same_behaviour, check, filecheck

IR = """
; CHECK: fadd float
define i32 @f(ptr %p, ptr %q, <4 x i32> %v) {
  %x = load float, ptr %q
  %y = fadd float %x, 1.0
  store float %y, ptr %p
  %r = extractelement <4 x i32> %v, i32 1
  ret i32 %r
}
"""


def test_unchanged_code_passes():
    assert not check(IR, passes="").changed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.0", "2.0", "buffer 0 differs at byte"),
        ("i32 1", "i32 2", "the result differs"),
        ("%y, ptr %p", "%y, ptr inttoptr (i64 8 to ptr)", "crashed"),
    ],
)
def test_a_difference_is_caught(old, new, message):
    with pytest.raises(AssertionError, match=message):
        assert_same_behaviour(IR, IR.replace(old, new))


@pytest.mark.parametrize("checks", ["CHECK: fmul", "CHECK-NOT: fadd", "CHECK: store\nCHECK-NEXT: ret", "no directive"])
def test_a_mismatch_is_caught(checks):
    with pytest.raises(AssertionError):
        filecheck(IR, checks)
