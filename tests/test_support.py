"""The shared checks can fail."""

import pytest
from support import assert_same_behaviour, check, filecheck, ir_from_c, lanewise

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
        ("ret i32", "%next = getelementptr i8, ptr %q, i64 4  load volatile i8, ptr %next  ret i32", "crashed"),
        ("ret i32", "%last = getelementptr i8, ptr %q, i64 -1  load volatile i8, ptr %last  ret i32", "crashed"),
    ],
)
def test_a_difference_is_caught(old, new, message):
    with pytest.raises(AssertionError, match=message):
        assert_same_behaviour(IR, IR.replace(old, new))


@pytest.mark.parametrize("checks", ["CHECK: fmul", "CHECK-NOT: fadd", "CHECK: store\nCHECK-NEXT: ret", "no directive"])
def test_a_mismatch_is_caught(checks):
    with pytest.raises(AssertionError):
        filecheck(IR, checks)


def test_bytes_that_an_argument_promises_may_be_read():
    before = IR.replace("ptr %q,", "ptr dereferenceable(8) %q,")
    read = "%next = getelementptr i8, ptr %q, i64 {}  load volatile i8, ptr %next  ret i32"
    assert_same_behaviour(before, before.replace("ret i32", read.format(7)))
    with pytest.raises(AssertionError, match="crashed"):
        assert_same_behaviour(before, before.replace("ret i32", read.format(8)))


def test_the_passes_get_the_ir_that_the_command_gives_them(clang, tmp_path):
    source = "void f(int *a, int n) { for (int i = 0; i < n; i++) a[i] = a[i] * 3 + a[n]; }"
    (tmp_path / "k.c").write_text(source)
    assert lanewise("cc", "-O3", "-c", "k.c", "-flanewise-save-ir=.", cwd=tmp_path).returncode == 0
    saved = (tmp_path / "k.before.ll").read_text()
    assert ir_from_c(clang, source).partition("\ndefine")[2] == saved.partition("\ndefine")[2] != ""
