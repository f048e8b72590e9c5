"""The checker uses a fact from outside a rewrite only if it can derive it, and checks the metadata of new code."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import optimize
from unrolled import each, kernel

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.ranges import Range, Ranges
from lanewise.analysis.tbaa import TypeAliasing
from lanewise.combine import demand, loads
from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.rewrite import Readable
from lanewise.ir.types import I8
from lanewise.ir.values import Argument
from lanewise.slp.packs import stores
from lanewise.verify.facts.intervals import Intervals
from lanewise.verify.proof.evaluation import Evaluation
from lanewise.verify.semantics.operations import ScalarOperation, rule_for
from lanewise.verify.symbolic.concrete import signed
from lanewise.verify.symbolic.terms import Terms

TAGS = """!0 = !{!"root"}\n!1 = !{!"char", !0, i64 0}\n!2 = !{!"int", !1, i64 0}\n!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}\n!5 = !{!3, !3, i64 0}\n!6 = !{!1, !1, i64 0}"""


def copy(pointers="ptr %a, ptr %b", load="", store=""):
    lanes = each(4, f"%x$ = load i32, %a[$]{load}; %y$ = mul i32 %x$, 3; store i32 %y$, %b[$]{store}")
    return kernel(f"void ({pointers})", lanes, "ret void", after=TAGS)


def verdicts(ir, passes):
    return [(each.proof, each.proof_detail) for each in optimize(ir, passes).report.remarks]


def assert_dropped(ir, passes, why):
    (proof, detail), *_ = verdicts(ir, passes)
    assert proof == "undecided" and why in detail


@pytest.mark.parametrize("ir", [copy("ptr noalias %a, ptr %b"), copy(load=", !tbaa !4", store=", !tbaa !5")])
def test_accesses_that_the_ir_keeps_apart(ir):
    assert verdicts(ir, "slp-vectorizer") == [("proved", "")]


def test_aliasing_that_is_too_bold(monkeypatch):
    monkeypatch.setattr(Aliasing, "_distinct", lambda _, first, second: first is not second)
    assert_dropped(copy(), "slp-vectorizer", "Disjoint")


def test_a_char_may_be_any_type(monkeypatch):
    monkeypatch.setattr(TypeAliasing, "apart", lambda _, first, second: first != second)
    assert_dropped(copy(load=", !tbaa !6", store=", !tbaa !5"), "slp-vectorizer", "Disjoint")


def test_a_tag_that_no_old_store_has(monkeypatch):
    monkeypatch.setattr(stores, "joint_metadata", lambda members, _: {"invariant.load": members[0].metadata["tbaa"]})
    assert_dropped(copy("ptr noalias %a, ptr %b", store=", !tbaa !5"), "slp-vectorizer", "invariant.load")


def test_bytes_that_nothing_declares(monkeypatch):
    ir = kernel(
        "<4 x i32> (ptr %p)",
        "%x = load i32, ptr %p; %v = insertelement <4 x i32> poison, i32 %x, i64 0",
        "ret <4 x i32> %v",
    )
    monkeypatch.setattr(loads, "readable_around", lambda access, *_: Readable(access, 0, 16))
    assert_dropped(ir, "vector-combine", "Readable")


def test_a_range_that_is_too_small(monkeypatch):
    lanes = each(
        8,
        "%x$ = load i16, %a[$]; %w$ = sext i16 %x$ to i32; %s$ = add i32 %w$, %k; %h$ = ashr i32 %s$, 20; %y$ = trunc i32 %h$ to i8; store i8 %y$, %b[$]",
    )
    ir = kernel(
        "void (ptr noalias %a, ptr %b, i32 %k)", lanes.replace("ashr i32", "sdiv i32").replace("%x", "%z"), "ret void"
    )
    monkeypatch.setattr(Ranges, "_declared", lambda *_: Range(0, 100, 0))
    assert_dropped(ir, "slp-vectorizer", "InRange")


def test_a_lane_that_is_read(monkeypatch):
    ir = kernel(
        "i32 (<4 x i32> %v, i32 %x)",
        "%w = insertelement <4 x i32> %v, i32 %x, i64 1",
        "%r = extractelement <4 x i32> %w, i64 1; ret i32 %r",
    )
    monkeypatch.setattr(demand, "lane_index", lambda _: 0)
    assert_dropped(ir, "demanded-elements", "UnreadLanes")


BYTES = st.lists(st.integers(-128, 127), min_size=3, max_size=3).map(sorted)
BINARY = "add sub mul shl lshr ashr and or xor smin smax umin umax udiv sdiv urem srem"


@given(st.sampled_from(BINARY.split()), BYTES, BYTES)
def test_an_interval_holds_each_result(op, first, second):
    """Each operand is the middle one of three numbers, between the ends of its interval."""
    a, b, terms = Argument(I8, "a"), Argument(I8, "b"), Terms()
    step = ScalarOperation(terms, op, frozenset(), "", I8, I8)
    result, poison = rule_for(step)(step, terms.const(8, first[1]), terms.const(8, second[1]))
    low, high = Intervals(Module(""), {a: (first[0], first[2]), b: (second[0], second[2])}).of(
        Instruction(op, I8, [a, b])
    )
    assert (
        poison
        or (("div" in op or "rem" in op) and not second[1])
        or low <= signed(Evaluation(terms, None).value(result), 8) <= high
    )
