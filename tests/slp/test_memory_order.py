"""Records of one array, and loads that follow stores."""

import pytest
from unrolled import each, kernel


def two_records(fields, flags="inbounds", shift=0):
    """Each field is updated in one record and then in another, which may be the same."""
    records = "; ".join(f"%{p} = getelementptr {flags} [{fields} x i32], ptr %all, i64 %{i}" for p, i in ("ai", "bj"))
    updates = each(
        4,
        "%x$ = load i32, %a[$]; %y$ = mul i32 %x$, %k; store i32 %y$, %a[$]; "
        f"%u$ = load i32, %b[$(i + {shift})]; %v$ = add i32 %u$, %k; store i32 %v$, %b[$(i + {shift})]",
    )
    return kernel("void (ptr %all, i64 %i, i64 %j, i32 %k)", records, updates)


@pytest.mark.parametrize("j", [2, 3])
@pytest.mark.parametrize(
    ("ir", "vectorized"),
    [
        (two_records(4), True),
        (two_records(5), True),
        (two_records(4, flags=""), True),
        (two_records(5, flags=""), False),  # a wrapped multiple of 20 may be any multiple of 4
        (two_records(3), False),  # four fields reach into the next record
        (two_records(8, shift=1), True),  # the second record goes first
    ],
    ids=["16 bytes", "20 bytes", "16 bytes, wrapping", "20 bytes, wrapping", "too short", "shifted"],
)
def test_only_like_fields_of_two_records_can_meet(slp, ir, vectorized, j):
    assert (slp(ir, run={"arguments": {"i": 2, "j": j}}).count("load <4 x i32>") == 2) == vectorized


@pytest.mark.parametrize(("back", "as_vector"), [(4, True), (6, False), (64, True), (66, True)])
def test_no_vector_load_straddles_the_stores_of_the_last_iterations(slp, back, as_vector):
    ir = kernel(
        "void (ptr %rows, i64 %n, i32 %k)",
        "entry:; br label %loop; loop:; %i = phi i64 [0, %entry], [%next, %loop]",
        "%a = getelementptr [4 x i32], ptr %rows, i64 %i",
        each(4, f"%x$ = load i32, %a[$(i - {back})]; %y$ = xor i32 %x$, %k; store i32 %y$, %a[$]"),
        "%next = add i64 %i, 1; %more = icmp ult i64 %next, %n; br i1 %more, label %loop, label %end; end:; ret void",
    )
    assert ("load <4 x i32>" in slp(ir)) == as_vector


def test_like_operations_that_gain_only_together(slp):
    """The minima alone gain nothing, since the maxima still read each lane of the products."""
    lanes = each(
        3,
        "%p$ = load float, %a[$]; %q$ = load float, %a[$(i + 3)]; %x$ = fmul float %p$, %p$; %y$ = fmul float %q$, %q$; "
        "%c$ = fcmp olt float %x$, %y$; %low$ = select i1 %c$, float %x$, float %y$; "
        "%d$ = fcmp ogt float %x$, %y$; %high$ = select i1 %d$, float %x$, float %y$",
    )
    uses = each(3, "call void @use(float %low$, float %high$)")
    assert "fcmp olt float" not in slp(
        kernel("void (ptr %a)", lanes, uses, after="declare void @use(float, float)"), False
    )


@pytest.mark.parametrize(("field", "is_whole"), [(3, False), (9, True)])
def test_no_vector_load_spans_a_store_just_before_it(slp, field, is_whole):
    loads = (f"%x{k} = load i32, %a[{k}]" if k != field else f"%x{k} = add i32 %k, 1" for k in range(8))
    ir = kernel(
        "void (ptr noalias %o, ptr noalias %a, i32 %k)",
        f"store i32 %k, %a[{field}]",
        *loads,
        each(8, "%y$ = mul i32 %x$, %k; store i32 %y$, %o[$]"),
    )
    assert ("load <8 x i32>" in slp(ir)) == is_whole
