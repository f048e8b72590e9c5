"""Accesses whose address is chosen."""

import lanewise

_ROWS = """
define void @f(ptr %a, ptr %b, ptr noalias %out, i64 %n, i64 %m) {
entry:
  br label %row
row:
  %i = phi i64 [ 0, %entry ], [ %i.next, %end ]
  %at = getelementptr i32, ptr %out, i64 %i
  %old = load i32, ptr %at
  %is_first = icmp slt i32 %old, 0
  %start = select i1 %is_first, ptr %a, ptr %b
  br label %walk
walk:
  %k = phi i64 [ 0, %row ], [ %k.next, %walk ]
  %p = phi ptr [ %start, %row ], [ %p.next, %walk ]
  %sum = phi i32 [ 0, %row ], [ %more, %walk ]
  %value = load i32, ptr %p
  %more = add i32 %sum, %value
  %p.next = getelementptr i32, ptr %p, i64 1
  %k.next = add nuw nsw i64 %k, 1
  %again = icmp slt i64 %k.next, %m
  br i1 %again, label %walk, label %end
end:
  store i32 %more, ptr %at
  %i.next = add nuw nsw i64 %i, 1
  %goes_on = icmp slt i64 %i.next, %n
  br i1 %goes_on, label %row, label %done
done:
  ret void
}
"""


def test_a_choice_that_only_starts_an_inner_loop_is_not_forked(monkeypatch):
    monkeypatch.setenv("LANEWISE_STRICT", "1")
    optimized = lanewise.optimize(_ROWS, triple="x86_64-linux-gnu", cpu="x86-64-v3")
    assert "select i1 %is_first, ptr %a, ptr %b" in optimized and "load <8 x i32>" in optimized
