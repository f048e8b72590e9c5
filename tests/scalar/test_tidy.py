from support import check, optimize

TWINS = """
define i32 @f(i32 %a, i32 %b) {{
  %x = {} i32 %a, %b
  %y = {} i32 %b, %a
  %r = mul i32 %x, %y
  ret i32 %r
}}"""


def test_twins_merge():
    check("; CHECK: mul i32 %x, %x" + TWINS.format("add", "add nsw"), "tidy", run={"fill": "small"})


def test_a_twin_with_more_flags_or_another_order_is_not_one():
    assert not optimize(TWINS.format("add nsw", "add"), "tidy").changed
    assert not optimize(TWINS.format("sub", "sub"), "tidy").changed


def test_by_default_a_function_that_no_pass_changed_stays_as_it_came():
    assert not optimize(TWINS.format("add", "add")).changed


def test_dead_cycles_go_and_effects_stay():
    check(
        """
; CHECK-NOT: %dead
; CHECK: load volatile
; CHECK-NOT: %dead
define void @f(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %dead = phi i32 [ 0, %entry ], [ %dead.next, %loop ]
  %dead.load = load i32, ptr %p
  %kept = load volatile i32, ptr %p
  %dead.next = add i32 %dead, %dead.load
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}""",
        "tidy",
    )
