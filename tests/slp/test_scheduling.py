"""Packing moves instructions. It may not move them past what they depend on."""

import pytest
from support import optimize
from unrolled import each, kernel

COPY = "%x$ = load i32, %a[$]; %y$ = add i32 %x$, 1; store i32 %y$, %out[$]"


def test_a_possible_overlap_keeps_the_order(slp):
    assert "x i32>" not in slp(kernel("void (ptr %out, ptr %a)", each(4, COPY)), run={"overlap": True})


def test_loads_that_all_come_first_may_overlap_the_stores(slp):
    ir = kernel("void (ptr %out, ptr %a)", each(4, "%x$ = load i32, %a[$]"), each(4, "store i32 %x$, %out[$]"))
    assert "store <4 x i32>" in slp(ir, run={"overlap": True})


def test_a_value_that_goes_through_memory_to_the_next_lane(slp):
    ir = kernel("void (ptr %a)", each(4, "%x$ = load i32, %a[$]; %y$ = mul i32 %x$, 3; store i32 %y$, %a[$(i + 1)]"))
    assert "mul <" not in slp(ir)


@pytest.mark.parametrize(
    ("between", "attributes", "joins"),
    [
        ("call void @g()", "", False),
        ("call void @g()", "memory(none) nounwind", False),  # it may never return
        ("call void @g()", "memory(none) willreturn", False),  # it may throw
        ("call void @g()", "memory(none) nounwind willreturn", True),
        ("fence seq_cst", "", False),
        ("store atomic i32 0, %out[9] release, align 4", "", False),
    ],
)
def test_what_stores_may_cross(between, attributes, joins):
    parts = each(2, COPY), between, each([2, 3], COPY)
    ir = kernel("void (ptr noalias %out, ptr noalias %a)", *parts, after=f"declare void @g() {attributes}")
    assert ("store <4 x i32>" in optimize(ir, "slp-vectorizer").text) == joins


def test_volatile_accesses_stay_as_they_are():
    ir = kernel(
        "void (ptr noalias %out, ptr noalias %a)",
        each(4, "%x$ = load volatile i32, %a[$]; store volatile i32 %x$, %out[$]"),
    )
    assert not optimize(ir, "slp-vectorizer").changed


@pytest.mark.parametrize(("attribute", "widens"), [("", True), ("sanitize_address", False)])
def test_bytes_between_lanes_are_not_read_under_a_sanitizer(attribute, widens):
    body = each(4, "%x$ = load float, %a[$(2 * i)]; %y$ = fdiv float 1.0, %x$; store float %y$, %out[$]")
    ir = kernel(f"void (ptr noalias %out, ptr noalias dereferenceable(32) %a) {attribute}", body)
    assert ("load <" in optimize(ir, "slp-vectorizer").text) == widens


@pytest.mark.parametrize(("index", "widens"), [(100, True), (2000, False)])
def test_an_access_a_page_away_does_not_show_that_the_next_bytes_are_mapped(index, widens):
    body = each(3, "%x$ = load float, %a[$]; %y$ = fdiv float 1.0, %x$; store float %y$, %out[$]")
    ir = kernel("float (ptr noalias %out, ptr noalias %a)", body, f"%r = load float, %a[{index}]")
    assert ("load <4 x float>" in optimize(ir, "slp-vectorizer").text) == widens


def test_a_vector_load_may_start_from_the_address_of_an_earlier_load():
    body = each(4, "%x$ = load float, %a[$]; %y$ = fdiv float 1.0, %x$; store float %y$, %out[$]")
    ir = kernel("float (ptr noalias %out, ptr noalias %a)", "%r = load float, %a[20]", body)
    result = optimize(ir, "slp-vectorizer")
    assert "load <4 x float>" in result.text
    assert result.statistics["verify", "proved"] == 1


def test_a_lane_that_lacks_the_operation_is_not_read_before_it_exists(slp):
    """Padding the addition with %late + 0 would take both inserts out of the loop."""
    ir = """
    define void @f(ptr noalias %out, ptr noalias %a) {
    entry:
      %x = load i32, ptr %a
      %early = add i32 %x, 12345
      br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]
      %late = trunc i64 %i to i32
      %p = getelementptr [2 x i32], ptr %out, i64 %i
      %q = getelementptr i32, ptr %p, i64 1
      store i32 %late, ptr %p
      store i32 %early, ptr %q
      %next = add i64 %i, 1
      %more = icmp ult i64 %next, 4
      br i1 %more, label %loop, label %end
    end:
      ret void
    }"""
    assert "add <2 x i32>" not in slp(ir, slp_threshold=-100)
