"""The passes that rest on what a front end says of its arrays, and on Numba's allocator."""

import pytest
from support import assert_same_behaviour, filecheck, optimize

# to[i] = 2 * from[i + shift], with Python's negative indices. The fallback is told apart by what it returns.
COPY = """
define i32 @f(ptr %from, i64 %size, i64 %n, i64 %step, ptr %to, i64 %m, i64 %shift) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %index = add i64 %i, %shift
  %negative = icmp slt i64 %index, 0
  %wrap = select i1 %negative, i64 %n, i64 0
  %at = add i64 %index, %wrap
  %offset = mul i64 %at, %step
  %p = getelementptr i8, ptr %from, i64 %offset
  %q = getelementptr i32, ptr %to, i64 %i
  %x = load i32, ptr %p
  %y = shl i32 %x, 1
  store i32 %y, ptr %q
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %m
  br i1 %more, label %loop, label %done
done:
  ret i32 1
}
define i32 @stock(ptr %from, i64 %size, i64 %n, i64 %step, ptr %to, i64 %m, i64 %shift) {
  ret i32 0
}
define i32 @call(ptr %from, i64 %distance, i64 %n, i64 %step, i64 %shift, i32 %expected) {
  %to = getelementptr i8, ptr %from, i64 %distance
  %took = call i32 @f(ptr %from, i64 4, i64 %n, i64 %step, ptr %to, i64 10, i64 %shift)
  %r = sub i32 %took, %expected
  ret i32 %r
}
attributes #0 = { "lanewise-arrays"="from,0,1,2,3;to,4,1,5,1" "lanewise-fallback"="stock" LIKELY }
"""


def assert_path(fast, likely="", **arguments):
    ir = COPY.replace("LIKELY", likely)
    given = {"distance": 400, "n": 20, "step": 4, "shift": 0, **arguments}
    expected = ir if fast else ir.replace("call i32 @f(", "call i32 @stock(")
    assert_same_behaviour(expected, optimize(ir, "specialize-arrays").text, "call", arguments=given, seeds=1)


def test_the_guard_leaves_a_loop_without_tests_or_aliasing():
    checks = "CHECK: select i1 false\nCHECK: mul i64 %at, 4\nCHECK: load i32{{.*}}!noalias\nCHECK: call i32 @stock("
    filecheck(optimize(COPY.replace("LIKELY", '"lanewise-likely"="3=4"'), "specialize-arrays").text, checks)


def test_scopes_are_declared_so_that_they_hold_for_one_call_of_an_inlined_copy():
    text = optimize(COPY.replace("LIKELY", ""), "specialize-arrays").text
    assert text.count("call void @llvm.experimental.noalias.scope.decl") == 2


@pytest.mark.parametrize(("distance", "fast"), [(-40, True), (-36, False), (0, False), (76, False), (80, True)])
def test_the_edges_of_overlap(distance, fast):
    assert_path(fast, distance=distance)


@pytest.mark.parametrize(("distance", "fast"), [(-116, True), (-112, False), (0, False), (4, True)])
def test_an_array_that_runs_backwards(distance, fast):
    assert_path(fast, distance=distance, step=-4)


def test_signs_and_likely_values_are_tested():
    assert_path(True, shift=3)
    assert_path(False, shift=-1)
    assert_path(True, '"lanewise-likely"="3=4"')
    assert_path(False, '"lanewise-likely"="3=4"', step=8)


def test_nothing_is_assumed_without_a_fallback():
    assert not optimize(COPY.replace('"lanewise-fallback"="stock" LIKELY', ""), "specialize-arrays").changed


SCRATCH = """
declare ptr @NRT_MemInfo_alloc_aligned(i64, i32)
declare void @NRT_decref(ptr)
declare void @keep(ptr)
define double @f(double %x, i64 %n, ptr %out) {
  %record = call ptr @NRT_MemInfo_alloc_aligned(i64 SIZE, i32 32)
  %failed = icmp eq ptr %record, null
  %field = getelementptr i8, ptr %record, i64 24
  %data = load ptr, ptr %field
  store double %x, ptr %data
  EXTRA
  %y = load double, ptr %data
  call void @NRT_decref(ptr %record)
  %r = select i1 %failed, double 0.0, double %y
  ret double %r
}
"""


def scratch(size="24", extra=""):
    return optimize(SCRATCH.replace("SIZE", size).replace("EXTRA", extra), "scratch-arrays")


def test_a_small_array_moves_to_the_stack():
    filecheck(scratch().text, "CHECK: alloca [24 x i8]\nCHECK-NEXT: memset\nCHECK-NOT: call\nCHECK: select i1 false")


@pytest.mark.parametrize(
    "case",
    [
        {"size": "%n"},
        {"size": "100000"},
        {"extra": "store ptr %data, ptr %out"},
        {"extra": "store ptr %record, ptr %out"},
        {"extra": "call void @keep(ptr %data)"},
        {"extra": "%a = ptrtoint ptr %data to i64\nstore i64 %a, ptr %out"},
    ],
    ids=str,
)
def test_an_array_that_is_large_or_escapes_stays_on_the_heap(case):
    assert not scratch(**case).changed


NEST = """
define void @f(ptr %a, i64 %n) {
entry:
  br label %outer
outer:
  %i = phi i64 [0, %entry], [%i1, %latch]
  br label %inner
inner:
  %k = phi i64 [0, %outer], [%k1, %inner]
  %p = getelementptr i64, ptr %a, i64 INDEX
  store i64 %i, ptr %p
  %k1 = add i64 %k, 1
  %more = icmp ult i64 %k1, TRIPS
  br i1 %more, label %inner, label %latch
latch:
  %i1 = add i64 %i, 1
  %again = icmp ult i64 %i1, 4
  br i1 %again, label %outer, label %done
done:
  ret void
}
"""


@pytest.mark.parametrize(("trips", "asked"), [("3", 1), ("16", 1), ("17", 0), ("%n", 0)])
def test_only_short_inner_loops_are_to_be_unrolled(trips, asked):
    text = optimize(NEST.replace("TRIPS", trips).replace("INDEX", "%k"), "request-unrolling").text
    assert text.count("!llvm.loop") == text.count("llvm.loop.unroll.full") == asked
