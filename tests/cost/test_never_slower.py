"""Code that is bound by latency, by a stall or by a well-predicted branch stays as fast as it was."""

import re
from pathlib import Path

import pytest
from support import assert_same_behaviour, ir_from_c, lanewise, optimize

from lanewise.cost.targets.selection import target_named
from lanewise.ir.types import I32, vector

X86, V3 = "x86_64-linux-gnu", "-march=x86-64-v3"


def result(clang, source, *flags, passes=None):
    ir = ir_from_c(clang, source, "-w", "-fno-discard-value-names", "-fno-vectorize", *(flags or [V3]))
    found = optimize(ir, passes) if passes else optimize(ir)
    assert all(each.proof.startswith("proved") for each in found.report.remarks if each.proof)
    return ir, found


@pytest.mark.parametrize(
    ("cpu", "tune", "cycles"),
    [
        ("skylake", "", 1),
        ("znver4", "", 1),
        ("znver5", "", 2),
        ("x86-64-v3", "", 2),
        ("x86-64", "", 2),
        ("x86-64", "generic", 2),
        ("x86-64", "skylake", 1),
    ],
)
def test_a_level_of_x86_waits_as_long_as_its_slowest_cpu(cpu, tune, cycles):
    assert target_named(X86, cpu, tune=tune).operation("add", vector(I32, 4)).latency == cycles


def test_a_long_block_under_a_branch_is_skipped_where_no_lane_needs_it(clang):
    ir, found = result(
        clang,
        """void f(float *restrict o, float *a, long n) { for (long i = 0; i < n; i++) {
        float x = a[i]; if (x > 0) x = 1 / (1 / (1 / (x + 1) + 2) + 3) / x; o[i] = x; } }""",
    )
    assert "fdiv <8" in found.text
    assert "br i1" in found.text.partition("fcmp ogt <8 x float>")[2].partition("fdiv <8")[0]
    assert_same_behaviour(ir, found.text)


def test_a_load_that_waits_for_a_masked_store_is_worth_it_only_for_many_lanes(clang):
    source = """void f(int *restrict a, int *restrict b, int *c, long n) { for (long i = 0; i < n; i++)
    if (c[i] < 0) a[i + 1] = b[i] - c[i]; else b[i] = a[i] + c[i]; }"""
    ir, found = result(clang, source, passes="iteration-lanes")
    assert set(re.findall(r"masked.store.v(\d+)", found.text)) == {"32"}
    assert_same_behaviour(ir, found.text, arguments={"n": 70})


def test_shifted_neighbours_are_not_gathered_over_the_last_iterations_stores(clang):
    lanes = "".join(f"a[{k + 9}] = (a[{k}] >> 1) + b[{k}] * b[{k}];" for k in range(8))
    source = f"void f(int *restrict a, int *restrict b, long n) {{ for (; n; n--, a += 8, b += 8) {{ {lanes} }} }}"
    assert "store <8" not in result(clang, source, passes="slp-vectorizer")[1].text


def test_no_vector_is_taken_apart_for_a_chain_of_addresses(clang):
    source = (Path(__file__).parents[2] / "bench/c/slower/escaped-bytes.c").read_text()
    assert not re.search(
        r"extractelement|shufflevector <16 x i1>", result(clang, source, "-march=icelake-server")[1].text
    )


def test_the_back_end_counts_vectors_as_wide_as_it_will_make_them(clang):
    source = (Path(__file__).parents[2] / "bench/c/own/satd4x4.c").read_text()
    assert "<16 x i16>" in result(clang, source, "-march=icelake-server")[1].text


@pytest.mark.parametrize(("odds", "is_taken"), [(0.99, True), (0.01, False)])
def test_a_profile_says_how_often_a_block_runs(clang, odds, is_taken):
    source = f"""void f(short *restrict o, long *a, long n) {{ for (long i = 0; i < n; i++) {{ double x = a[i * 9];
    if (__builtin_expect_with_probability(a[i * 9] > 0, 1, {odds})) o[i] = 1 / (1 / (1 / (x + 1) + 2) + 3) / x; }} }}"""
    assert result(clang, source, passes="iteration-lanes")[1].changed == is_taken


def test_sums_keep_the_order_of_their_loads_all_through_a_loop(clang):
    ir, found = result(
        clang,
        """void f(float *restrict s, float *a, long n) { float t[8] = {0};
        for (long i = 0; i < n; i++) for (int k = 0; k < 8; k++) t[k] = t[k] * 0.5f + a[i + 7 - k];
        for (int k = 0; k < 8; k++) s[k] = t[k]; }""",
        V3,
        "-ffp-contract=off",
    )
    assert found.statistics["lane-order", "lanes-reordered"]
    assert not re.search(r"= load <8 x float>.*\n.*shufflevector", found.text)
    assert_same_behaviour(ir, found.text)


def test_the_constants_of_a_float_sum_become_one(clang):
    source = (
        "float f(float *x) { float s = x[0] + 3; for (int i = 1; i < 16; i++) s += x[i] + (i == 8) * 5; return s; }"
    )
    assert "8.000000e+00" in result(clang, source, V3, "-ffast-math")[1].text


def test_no_instruction_without_a_vex_form_shuffles_bytes_on_zen(tmp_path):
    (path := tmp_path / "a.c").write_text(
        "void f(unsigned char *restrict o, unsigned char *a, long n) { for (long i = 0; i < 3 * n; i += 3)"
        " o[i] = a[i] * 0.9f, o[i + 1] = a[i + 1] * 0.5f + 3, o[i + 2] = a[i + 2] / 1.3f; }"
    )
    assert ",-sse4a" in lanewise("cc", "-O3", "-march=znver3", "-S", "-emit-llvm", path, "-o", "-").stdout


def test_a_filter_that_feeds_back_through_memory_stays_scalar(clang):
    terms = " + ".join(f"c[{k}] * a[i - {k + 1}]" for k in range(12))
    source = f"void f(int *a, int *restrict c, long n) {{ for (long i = 12; i < n; i++) a[i] += ({terms}) >> 9; }}"
    assert "mul <" not in result(clang, source)[1].text.replace("nsw ", "")


def test_rows_that_one_instruction_sums_are_not_transposed(clang):
    source = """int f(unsigned char *a, unsigned char *b, long w, int h) { int s = 0;
    for (; h > 0; h--, a += w, b += w) for (int x = 0; x < 16; x++) s += __builtin_abs(a[x] - b[x]); return s; }"""
    found = result(clang, source, "-march=znver5")[1]
    assert not found.statistics["iteration-lanes", "loops"] and "psad" in found.text


def test_a_long_chain_of_vectors_loses_to_scalar_code_that_overlaps(clang):
    mix = "for (int k = 0; k < 4; k++) a[k] += b[k], b[k] = (b[k] ^ a[(k + 1) % 4]) * 3 + (b[k] >> 7);"
    source = f"""void f(unsigned long *restrict a, unsigned long *restrict b) {{ {mix * 48} }}"""
    assert "add <4" not in result(clang, source, "-march=znver5")[1].text
    assert "add <4" in result(clang, source.replace(mix * 46, ""), "-march=znver5")[1].text


def test_no_vector_is_loaded_over_an_element_that_was_just_stored(clang):
    source = "void f(float *a, float *restrict o, long at) { a[at] += 1; for (int i = 0; i < 8; i++) o[i] = a[i] * 3; }"
    assert not result(clang, source)[1].changed
    assert result(clang, source.replace("a[at] += 1;", ""))[1].changed


def test_a_few_iterations_pass_one_test(clang):
    ir, found = result(clang, "void f(int *o, int *a, long n) { for (long i = 0; i < n; i++) o[i] = a[i] / 7; }")
    assert found.statistics["iteration-lanes", "few-iterations"]
    for n in (0, 1, 3, 8, 30):
        assert_same_behaviour(ir, found.text, arguments={"n": n}, overlap=True, seeds=2)


@pytest.mark.parametrize("cpu", ["x86-64-v3", "znver5"])
def test_rows_that_fill_a_vector_are_not_transposed_to_be_summed(clang, cpu):
    source = """int f(int *p, long stride, int n) { int s = 0;
    for (int y = 0; y < n; y++, p += stride) for (int x = 0; x < 8; x++) s += p[x] * p[x]; return s; }"""
    kinds = {each.kind for each in result(clang, source, f"-march={cpu}")[1].report.remarks}
    assert "vector-accumulator" in kinds and "loops" not in kinds


def test_a_value_that_all_lanes_read_is_one_broadcast(clang):
    lanes = "".join(f"s[{k}] += " + ("a[0] * a[2];" if k == 2 else f"a[{k}] * a[0];") for k in range(8))
    _, found = result(clang, f"void f(float *restrict s, float *a) {{ {lanes} }}", passes="slp-vectorizer")
    assert found.text.count("shufflevector") == 1
