"""Negating some lanes by psign."""

import pytest
from support import assert_same_behaviour, optimize
from unrolled import kernel

from lanewise.llvm.machines import host_cpu

AVX2 = '"target-cpu"="x86-64-v3"'


def flipped(ir, **options):
    result = optimize(ir, "sign-flips", **options)
    if "+avx2" in host_cpu()[1]:
        assert_same_behaviour(ir, result.text)
    assert all(remark.proof == "proved" for remark in result.report.remarks)
    return result.text


def product(element, factors, attributes=AVX2):
    type, constant = f"<{len(factors)} x {element}>", ", ".join(f"{element} {factor}" for factor in factors)
    return kernel(
        f"void (ptr %p) {attributes}",
        f"%x = load {type}, ptr %p; %y = mul {type} %x, <{constant}>; store {type} %y, ptr %p",
    )


@pytest.mark.parametrize(("element", "lanes"), [("i8", 16), ("i16", 8), ("i16", 16), ("i32", 4), ("i32", 8)])
def test_a_product_by_signs(element, lanes):
    assert "psign" in flipped(product(element, [1, -1, 0, -1] * (lanes // 4)))


@pytest.mark.parametrize(("cpu", "lanes", "calls"), [("x86-64-v3", 16, 2), ("x86-64-v2", 8, 2), ("znver4", 16, 0)])
def test_a_product_in_two_registers(cpu, lanes, calls):
    ir = product("i32", [1, -1, 0] + [-1] * (lanes - 3), f'"target-cpu"="{cpu}"')
    text = flipped(ir) if calls else optimize(ir, "sign-flips").text
    assert sum("call" in line and "psign" in line for line in text.splitlines()) == calls


@pytest.mark.parametrize(
    "ir",
    [
        product("i32", [1, -1, 2, 1]),
        product("i64", [1, -1, 1, -1]),
        product("i32", [1, -1, 1, -1], ""),  # only the flags give the feature
        product("i32", [1, -1] * 2, '"target-cpu"="x86-64"'),
    ],
)
def test_other_products_stay(ir):
    assert "psign" not in flipped(ir)
