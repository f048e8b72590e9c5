"""Addresses, aliasing and dependences."""

import pytest
from unrolled import kernel

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.dependences.order import Dependences
from lanewise.ir.module import Module
from lanewise.llvm import exchange

AFTER = """
@one = global [8 x i32] zeroinitializer
@two = global [8 x i32] zeroinitializer
@same = alias [8 x i32], ptr @one
declare void @anything(ptr)
declare void @may_loop() nounwind memory(none)
declare void @pure() nounwind willreturn memory(none)
declare void @fills(ptr) nounwind willreturn nosync nofree memory(argmem: write)
!0 = !{!"root"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!1, !1, i64 0}
!5 = !{!2, !2, i64 0}
!6 = !{!3, !3, i64 0}
!7 = distinct !{!7}
!8 = distinct !{!8, !7}
!9 = !{!8}
"""


def parsed(body):
    ir = kernel("void (ptr %p, ptr %q, ptr noalias %own, i32 %i, i64 %j, i1 %c)", body, after=AFTER)
    return Module(exchange.canonical_text(ir)).parse("f")


@pytest.mark.parametrize(
    ("index", "distance"),
    [
        ("%k = add nsw i32 %i, 3; %w = sext i32 %k to i64", 12),
        ("%k = add i32 %i, 3; %w = sext i32 %k to i64", None),  # it may wrap
        ("%k = add nuw i32 %i, 3; %w = sext i32 %k to i64", None),
        ("%k = or disjoint i32 %i, 1; %w = sext i32 %k to i64", 4),
        ("%k = or i32 %i, 1; %w = sext i32 %k to i64", None),
        ("%k = add nsw i32 %i, 3; %w = zext i32 %k to i64", None),
        ("%k = shl i64 %s, 1; %m = sub i64 %k, %s; %w = add i64 %m, -2", -8),
    ],
)
def test_distance(index, distance):
    function = parsed(f"%s = sext i32 %i to i64; {index}; store i32 0, %p[%s]; store i32 0, %p[%w]")
    first, second = (each.pointer for each in function.instructions() if each.op == "store")
    assert Aliasing(function).addresses.distance(first, second) == distance


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("store i32 0, %p[0]; store i32 0, %p[1]", "offsets"),
        ("store i64 0, %p[0]; store i8 0, %p[7]", None),
        ("store i32 0, %p[0]; store i32 0, %p[%j]", None),
        ("store i32 0, %p[0]; store i32 0, %q[1]", None),
        ("store i32 0, %p[0]; store i32 0, %own[%j]", "noalias"),
        ("%s = select i1 %c, ptr %p, ptr %own; store i32 0, %s[0]; store i32 0, %own[0]", None),
        ("store i32 0, ptr @one; store i32 0, ptr @two", "objects"),
        ("store i32 0, ptr @one; store i32 0, ptr @same", None),
        ("%a = alloca i32; %l = load ptr, ptr %p; store i32 0, ptr %a; store i32 0, ptr %l", "objects"),
        (
            "%a = alloca i32; call void @anything(ptr %a); %l = load ptr, ptr %p; store i32 0, ptr %a; store i32 0, ptr %l",
            None,
        ),
        ("store i32 0, ptr %p, !tbaa !5; store i32 0, ptr %q, !tbaa !6", "tbaa"),
        ("store i32 0, ptr %p, !tbaa !5; store i8 0, ptr %q, !tbaa !4", None),
        ("store i32 0, ptr %p, !alias.scope !9; store i32 0, ptr %q, !noalias !9", "scopes"),
        ("store i32 0, ptr %p, !alias.scope !9; store i32 0, ptr %q, !alias.scope !9", None),
    ],
)
def test_why_two_stores_are_apart(body, reason):
    function = parsed(body)
    first, second = (each for each in function.instructions() if each.op == "store")
    assert Aliasing(function).apart(first, second) == Aliasing(function).apart(second, first) == reason


@pytest.mark.parametrize(
    ("between", "free"),
    [
        ("%x = load i32, %p[2]", True),
        ("%x = load i64, %p[0]", False),
        ("%x = load i32, %q[0]", False),
        ("%x = load i32, %own[0]", True),
        ("call void @pure()", True),
        ("call void @may_loop()", False),  # the second store may never happen
        ("call void @fills(ptr %own)", True),
        ("call void @fills(ptr %q)", False),
        ("call void @anything(ptr null)", False),
        ("fence seq_cst", False),
    ],
)
def test_whether_two_stores_may_become_one(between, free):
    function = parsed(f"store i32 0, %p[0]; {between}; store i32 0, %p[1]")
    body = list(function.entry)[:-1]
    assert Dependences(body, Aliasing(function)).independent([each for each in body if each.op == "store"]) == free
