"""Kinds of C function that LLVM's SLP vectorizer leaves slow, or slows down, through the whole pipeline."""

from pathlib import Path

import pytest
from support import X86, assert_same_behaviour, ir_from_c, optimize

KERNELS = Path(__file__).parents[2] / "bench/c/missed"


@pytest.mark.parametrize(
    ("name", "wanted", "unwanted"),
    [
        ("compare-to-bitmask", ["icmp eq <16 x i8>", "bitcast <16 x i1>"], ["reduce.or", "icmp eq i8"]),
        ("may-alias-divide", ["fdiv <", "br i1"], []),
        ("overlapping-windows", ["load <32 x i8>", "ctpop"], ["load i8", "shufflevector"]),
        ("ring-cursors", ["phi i32"], [" x i32>"]),
        ("scattered-counters", ["mul <4 x i32>"], ["sdiv i32"]),
        ("shared-loads-reductions", ["reduce.smin", "reduce.smax", "reduce.add"], ["load i32"]),
    ],
)
def test_kind(clang, name, wanted, unwanted):
    ir = ir_from_c(clang, (KERNELS / f"{name}.c").read_text(), f"--target={X86}", "-march=x86-64-v3", "-fwrapv")
    text = optimize(ir).text
    assert [each for each in wanted + unwanted if each in text] == wanted
    if name != "ring-cursors":  # it is unchanged, and random cursors would leave its buffer
        assert_same_behaviour(ir, text, overlap=name == "may-alias-divide")
