"""Counts of references that cancel inside a loop."""

import pytest
from support import assert_same_behaviour, filecheck, optimize

from lanewise import InternalError
from lanewise.transform.arrays import reference_counts

ROWS = """
define i64 @f(ptr noalias %a, ptr noalias %b, ptr noalias %data) {
entry:
  br label %row
row:
  %i = phi i64 [0, %entry], [%next, %end]
  call void @NRT_incref(ptr %a)
  FIRST
  %p = getelementptr i8, ptr %data, i64 %i
  %x = load i8, ptr %p
  %raises = icmp ult i8 %x, 30
  br i1 %raises, label %out, label %inner
inner:
  %k = phi i64 [0, %row], [%k1, %inner]
  store i8 7, ptr %p
  INNER
  %k1 = add i64 %k, 1
  %again = icmp ult i64 %k1, 3
  br i1 %again, label %inner, label %end
end:
  call void @NRT_decref(ptr %a)
  LAST
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 6
  br i1 %more, label %row, label %out
out:
  ret i64 %i
}
define void @NRT_incref(ptr %record) noinline { %n = load i8, ptr %record; %m = add i8 %n, 1; store i8 %m, ptr %record; ret void }
define void @NRT_decref(ptr %record) noinline { %n = load i8, ptr %record; %m = sub i8 %n, 1; store i8 %m, ptr %record; ret void }
define void @unknown() noinline { ret void }
define void @borrows() nofree noinline { ret void }
""".replace("; ", "\n")
RELEASES = ["call void @NRT_decref(ptr %b)", "call void @unknown()"]


def rows(first="", inner="", last=""):
    return ROWS.replace("FIRST", first).replace("INNER", inner).replace("LAST", last)


@pytest.mark.parametrize(
    "ir",
    [rows(), rows(inner="call void @borrows()"), rows("call void @NRT_incref(ptr %b)", last=RELEASES[0])],
    ids=["alone", "around a call that frees nothing", "two that interlock"],
)
def test_only_the_way_out_counts(ir):
    result = optimize(ir, "reference-counts")
    assert "call void @NRT_decref" not in result.text and {each.proof for each in result.report.remarks} == {"proved"}
    filecheck(result.text, "CHECK: row:\nCHECK-NOT: NRT_incref\nCHECK: br i1 %raises\nCHECK: NRT_incref(ptr %a)")
    assert_same_behaviour(ir, result.text, "f", seeds=12)


@pytest.mark.parametrize("release", RELEASES)
def test_a_view_keeps_its_array_alive_past_another_release(release, monkeypatch):
    assert not optimize(rows(inner=release), "reference-counts").changed
    monkeypatch.setattr(reference_counts, "_may_release", lambda _, it: it.callee == "NRT_decref" and it.operands[0].name == "a")  # fmt: skip
    with pytest.raises(InternalError, match="may be released"):
        optimize(rows(inner=release), "reference-counts")


def test_a_release_that_other_paths_reach_stays():
    shared = rows().replace("  call void @NRT_incref(ptr %a)\n", "  %odd = trunc i64 %i to i1\n br i1 %odd, label %end, label %takes\ntakes:\n call void @NRT_incref(ptr %a)\n")  # fmt: skip
    assert not optimize(shared.replace("[0, %row]", "[0, %takes]"), "reference-counts").changed


def test_a_way_out_that_forgets_its_count_is_refuted(monkeypatch):
    cancelled = reference_counts._cancelled
    monkeypatch.setattr(reference_counts, "_cancelled", lambda session, it: cancelled(session, it._replace(exits=[])))
    with pytest.raises(InternalError, match="refutes"):
        optimize(rows(), "reference-counts")
