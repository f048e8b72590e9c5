"""What becomes one vector operation, and what a new instruction may claim."""

import re

import pytest
from support import AARCH64
from unrolled import each, kernel

ABC = "void (ptr noalias %out, ptr noalias %a, ptr noalias %b)"


def lanewise_kernel(type, lanes, operation, result=None):
    body = f"%x$ = load {type}, %a[$]; %y$ = load {type}, %b[$]; {operation}; store {result or type} %z$, %out[$]"
    return kernel(ABC, each(lanes, body))


@pytest.mark.parametrize(
    ("type", "lanes", "operation", "result", "wanted"),
    [
        ("i32", 8, "%z$ = mul i32 %x$, %y$", None, "mul <8 x i32>"),
        ("i8", 32, "%z$ = xor i8 %x$, %y$", None, "xor <32 x i8>"),
        ("double", 4, "%z$ = fdiv double %x$, %y$", None, "fdiv <"),
        ("i32", 8, "%z$ = sitofp i32 %x$ to float", "float", "sitofp <8 x i32>"),
        ("float", 4, "%z$ = fpext float %x$ to double", "double", "fpext <4 x float>"),
        ("i32", 4, "%c$ = icmp slt i32 %x$, %y$; %z$ = select i1 %c$, i32 %y$, i32 7", None, "select <4 x i1>"),
        ("float", 8, "%z$ = call float @llvm.fmuladd(float %x$, float %y$, float %x$)", None, "fmuladd.v8f32"),
        (
            "float",
            4,
            "%m$ = call float @llvm.fabs(float %x$); %z$ = call float @llvm.sqrt(float %m$)",
            None,
            "sqrt.v4f32",
        ),
        ("i16", 8, "%z$ = call i16 @llvm.sadd.sat(i16 %x$, i16 %y$)", None, "sadd.sat.v8i16"),
        ("i32", 8, "%z$ = call i32 @llvm.abs(i32 %x$, i1 false)", None, "abs.v8i32"),
        ("i32", 8, "%z$ = call i32 @llvm.fshl(i32 %x$, i32 %x$, i32 7)", None, "fshl.v8i32"),
    ],
)
def test_like_operations_become_one(slp, type, lanes, operation, result, wanted):
    assert wanted in slp(lanewise_kernel(type, lanes, operation, result))


@pytest.mark.parametrize("lanes", [3, 6, 7])
def test_odd_lane_counts_write_no_new_byte(slp, lanes):
    text = slp(lanewise_kernel("float", lanes, "%z$ = fdiv float %x$, %y$"))
    assert "fdiv float" not in text


@pytest.mark.parametrize("index", ["7 - i", "i ^ 1", "2 * i", "[3, 0, 6, 1, 7, 2, 5, 4][i]", "i // 2"])
def test_loads_in_any_order(slp, index):
    body = f"%x$ = load float, %a[$({index})]; %y$ = load float, %b[$]; %z$ = fmul float %x$, %y$; store float %z$, %out[$]"
    text = slp(kernel(ABC, each(8, body)))
    assert "fmul <8 x float>" in text and text.count("load float") <= 1


def test_one_load_for_all_lanes_is_broadcast(slp):
    body = each(8, "%y$ = load float, %b[$]; %z$ = fmul float %x, %y$; store float %z$, %out[$]")
    text = slp(kernel(ABC, "%x = load float, %a[5]", body))
    assert "fmul <8 x float>" in text and text.count("insertelement") == 1


def test_alternating_operations(slp):
    text = slp(lanewise_kernel("float", 8, "%z$ = $(['fadd', 'fsub'][i % 2]) float %x$, %y$"))
    assert "store <8 x float>" in text and "load float" not in text


def test_an_integer_lane_that_lacks_the_operation_takes_its_identity(slp):
    stores = each(7, "%z$ = mul i32 %x$, $(i + 9); store i32 %z$, %out[$]")
    text = slp(kernel(ABC, each(8, "%x$ = load i32, %a[$]"), stores, "store i32 %x7, %out[7]"))
    assert "i32 15, i32 1>" in text


def test_a_copied_float_keeps_its_bits(slp):
    """`x * 1.0` would quiet a signalling NaN."""
    stores = each(7, "%z$ = fmul float %x$, 3.0; store float %z$, %out[$]")
    text = slp(kernel(ABC, each(8, "%x$ = load float, %a[$]"), stores, "store float %x7, %out[7]"))
    assert "fmul <" in text and "1.000000e+00" not in text


def test_swapped_operands_are_lined_up(slp):
    text = slp(lanewise_kernel("i32", 8, "%z$ = mul i32 %$('xy'[i % 2])$, %$('yx'[i % 2])$"))
    assert "mul <8 x i32>" in text and "shufflevector" not in text


def test_integers_are_narrowed(slp):
    widened = "%p$ = zext i8 %x$ to i64; %q$ = zext i8 %y$ to i64; %m$ = mul i64 %p$, %q$; %s$ = lshr i64 %m$, 8"
    text = slp(lanewise_kernel("i8", 16, widened + "; %z$ = trunc i64 %s$ to i8"))
    assert re.search(r"mul .*<16 x i16>", text) and "x i64>" not in text


def test_only_flags_of_every_lane_stay(slp):
    text = slp(lanewise_kernel("i32", 4, "%z$ = add $('nuw' * (i != 2)) nsw i32 %x$, %y$"), run={"fill": "small"})
    assert "add nsw <4 x i32>" in text


def test_alignment_is_what_the_lanes_show(slp):
    text = slp(
        kernel(ABC, each(4, "%x$ = load i32, %a[$], align 1; store i32 %x$, %out[$], align $(16 if i == 0 else 4)"))
    )
    assert re.search(r"load <4 x i32>.*align 1\n", text) and re.search(r"store <4 x i32>.*align 16\n", text)


def test_phis_are_packed_across_blocks(slp):
    ir = kernel(
        "void (ptr noalias %out, ptr noalias %a, i1 %c)",
        "entry:",
        each(4, "%x$ = load float, %a[$]"),
        "br i1 %c, label %scale, label %done; scale:",
        each(4, "%y$ = fmul float %x$, 3.0"),
        "br label %done; done:",
        each(4, "%z$ = phi float [%x$, %entry], [%y$, %scale]"),
        each(4, "store float %z$, %out[$]"),
    )
    assert "phi <4 x float>" in slp(ir)


def test_a_vector_built_lane_by_lane_is_a_seed(slp):
    lanes = "%x$ = load i32, %a[$]; %y$ = mul i32 %x$, %x$; %v$(i + 1) = insertelement <4 x i32> $(f'%v{i}' if i else 'poison'), i32 %y$, i32 $"
    assert "insertelement" not in slp(kernel("<4 x i32> (ptr %a)", each(4, lanes), "ret <4 x i32> %v4"))


def test_an_aggregate_built_field_by_field_is_a_seed(slp):
    fields = "%x$ = load double, %a[$]; %y$ = fdiv double 1.0, %x$; %v$(i + 1) = insertvalue [2 x double] $(f'%v{i}' if i else 'poison'), double %y$, $"
    assert "fdiv <2 x double>" in slp(kernel("[2 x double] (ptr %a)", each(2, fields), "ret [2 x double] %v2"))


def test_neon_gets_its_own_width(slp):
    text = slp(lanewise_kernel("float", 8, "%z$ = fadd float %x$, %y$"), run=False, triple=AARCH64)
    assert text.count("fadd <4 x float>") == 2


@pytest.mark.parametrize(
    ("option", "wanted"), [({"slp_max_vf": 2}, 2), ({"slp_max_reg_size": 128}, 4), ({"slp_threshold": 99}, 1)]
)
def test_options_limit_the_width(slp, option, wanted):
    text = slp(lanewise_kernel("float", 8, "%z$ = fadd float %x$, %y$"), **option)
    assert text.count("fadd") == 8 // wanted


def test_a_run_is_cut_where_its_formula_changes(slp):
    fields = each(range(1, 5), "%x$ = load double, %a[$]; %y$ = fmul double %x$, %k; store double %y$, %out[$]")
    text = slp(kernel("void (ptr noalias %out, ptr noalias %a, double %k)", "store double %k, %out[0]", fields))
    assert "fmul <4 x double>" in text and "fmul double" not in text


@pytest.mark.parametrize(
    ("cpu", "argument", "attribute", "expected"),
    [
        ("skylake-avx512", "", "", ["256"]),
        ("skylake-avx512", ", <16 x i32> %wide", "", []),
        ("skylake-avx512", "", '"min-legal-vector-width"="0"', ["0"]),
        ("znver4", "", "", []),
    ],
)
def test_the_back_end_is_told_to_split_what_the_cpu_prefers_narrower(slp, cpu, argument, attribute, expected):
    ir = kernel(
        f"void (ptr %a{argument}) {attribute}",
        each(8, "%x$ = load i64, %a[$]; %y$ = add i64 %x$, $; store i64 %y$, %a[$]"),
    )
    assert re.findall(r'"min-legal-vector-width"="(\d+)"', slp(ir, cpu=cpu)) == expected


@pytest.mark.parametrize(("first", "is_packed"), [(1, True), (0, False), (64, False)])
def test_a_rotation_by_nothing_is_kept_from_the_back_end(slp, first, is_packed):
    rotate = f"%y$ = call i32 @llvm.fshl(i32 %x$, i32 %x$, i32 $(i + {first}))"
    ir = kernel("void (ptr %a)", each(4, f"%x$ = load i32, %a[$]; {rotate}; store i32 %y$, %a[$]"))
    assert ("fshl.v4i32" in slp(ir)) is is_packed
