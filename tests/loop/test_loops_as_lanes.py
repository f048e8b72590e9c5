"""Iterations of a loop as lanes: each kind of loop that is taken, and each that must not be."""

import re

import pytest
from random_loops import random_loop
from support import AARCH64, assert_same_behaviour, ir_from_c, optimize
from unrolled import kernel

HEAD = "#define EACH for (long i = 0; i < n; i++)\n#define R restrict\n"
FLAGS = ("-w", "-fno-discard-value-names", "-fno-math-errno", "-fno-unroll-loops", "-march=x86-64-v3")

TAKEN = {
    "records": """void f(float *o, float *a, long n) {
        EACH { float x = a[3*i], y = a[3*i+1], z = a[3*i+2], r = __builtin_sqrtf(x*x + y*y + z*z);
               o[3*i] = x / r; o[3*i+1] = y / r; o[3*i+2] = z / r; } }""",
    "backwards": "void f(float *o, float *a, long n) { for (long i = n; i > 0; i--) o[i] = a[-i] / a[1-i]; }",
    "an outer loop": """void f(float *o, float *a, long n) {
        EACH { float x = a[i]; for (long k = 0; k < n; k++) x = x * 0.5f + 1 / (x * x + 1); o[i] = x; } }""",
    "columns": """void f(float *R o, float *a, long n) {
        EACH { float s = 0; for (long k = 0; k < n / 2; k++) s += a[k * n + i]; o[i] = s; } }""",
    "inner loops of differing length": """void f(int *o, float *a, long n) {
        EACH { float x = a[i] * a[i]; int k = 0; for (; x < 1000 && k < 30; k++) x = x * 1.5f + 1 / (x + 1); o[i] = k; } }""",
    "a branch around a store": "void f(float *o, float *a, long n) { EACH if (a[i] > 0) o[i] = 1 / a[i]; }",
    "a sum in strict order": """float f(float *a, long n) {
        float s = 0; EACH s += 1 / __builtin_sqrtf(a[2*i] * a[2*i] + 1) / a[2*i+1]; return s; }""",
    "an integer sum": "unsigned f(unsigned *a, long n) { unsigned s = 0; EACH s += a[i] * a[i] >> 3; return s; }",
    "stores that may collide": """void f(float *R o, float *a, unsigned char *at, long n) {
        EACH o[at[i] & 3] += 1 / __builtin_sqrtf(a[i] * a[i] + 1) / (a[i] + 9); }""",
    "values from earlier iterations": """float f(float *o, float *a, long n) {
        float p = 1, q = 2; EACH { float x = a[i] * a[i] + 1; o[i] = x / p / q; q = p; p = x; } return q; }""",
    "the last value": "float f(float *o, float *a, long n) { float x = 0; EACH o[i] = x = 1 / a[i]; return x; }",
}
REFUSED = {
    "call": "float g(float); void f(float *R o, float *a, long n) { EACH o[i] = g(a[i]); }",
    "unsupported": "long f(float *a, long n) { EACH if (1 / a[i * i] > 2) return i; return -1; }",
    "rows that may meet": "void f(float *o, int *at, long n) { EACH for (long k = 0; k < n; k++) o[at[i] + k] /= 3; }",
    "a chain through the inner loop": "float f(float *a, long n) { float s = 1; EACH for (long k = 0; k < n; k++) s = s / a[k] + i; return s; }",
    "a chain of divisions": "void f(float *R o, float *a, long n) { float s = 1; EACH o[i] = s = a[i] / s; }",
}


def test_a_place_that_moves_with_a_position_in_memory_is_not_kept_in_a_register():
    ir = kernel(
        "void (ptr noalias %a, ptr noalias %b, ptr noalias %k, i64 %n)",
        "entry:; br label %loop; loop:; %i = phi i64 [0, %entry], [%next, %loop]",
        "%c = load i64, ptr %k; %at = and i64 %c, 7; %d = add i64 %c, 1; store i64 %d, ptr %k",
        "%x = load float, %b[%i]; %y = fdiv float 1.0, %x; store float %y, %a[%at]",
        "%next = add i64 %i, 1; %more = icmp slt i64 %next, %n; br i1 %more, label %loop, label %end; end:; ret void",
    )
    result = optimize(ir, "iteration-lanes", slp_threshold=-40)
    assert result.changed
    assert_same_behaviour(ir, result.text, arguments={"n": 20})


def lanes(clang, source, *flags, **options):
    """LLVM's loop vectorizer is off, or it would take the simple loops first."""
    ir = ir_from_c(clang, HEAD + source, *FLAGS, "-fno-vectorize", *flags)
    return ir, optimize(ir, "iteration-lanes", **options)


@pytest.mark.parametrize("kind", TAKEN)
def test_taken(clang, kind):
    ir, result = lanes(clang, TAKEN[kind])
    assert result.statistics["iteration-lanes", "loops"]
    assert_same_behaviour(ir, result.text, seeds=12)
    if " *R " not in TAKEN[kind] and "int *" not in TAKEN[kind]:
        assert_same_behaviour(ir, result.text, overlap=True, seeds=30)


@pytest.mark.parametrize("kind", TAKEN)
def test_a_loop_is_vector_code_in_an_ordinary_build(clang, kind):
    """Whether LLVM's loop vectorizer takes it or leaves it to ours."""
    ir = ir_from_c(clang, HEAD + TAKEN[kind], "-fno-discard-value-names", "-fno-math-errno", "-march=x86-64-v3")
    text = optimize(ir).text
    assert re.search(r"= (fdiv|fadd|mul) <\d+ x ", text)
    assert_same_behaviour(ir, text)


@pytest.mark.parametrize("kind", REFUSED)
def test_refused(clang, kind):
    _, result = lanes(clang, REFUSED[kind], explain=True)
    cause = kind if kind in ("call", "unsupported") else "dependence"
    assert cause in [each.cause for each in result.report.remarks]
    assert not any(
        "outer" in each.message or kind != "rows that may meet" for each in result.report.remarks if not each.cause
    )


def test_every_distance_between_two_arrays(clang):
    ir, result = lanes(clang, "void f(float *a, long d, long n) { EACH a[i + d] = 1 / a[i]; }")
    assert result.changed
    for distance in range(-9, 10):
        assert_same_behaviour(ir, result.text, arguments={"d": distance, "n": 35}, seeds=1)


def test_a_value_from_the_iteration_before_is_shuffled_in(clang):
    text = lanes(clang, TAKEN["values from earlier iterations"].replace("*o", "*R o"))[1].text
    assert (
        text.count("fdiv <8 x float>") == 2 and text.count("fdiv float") == 4
    )  # in the remainder, and for few iterations


@pytest.mark.parametrize(("target", "steps_back"), [("o", True), ("a", False)])
def test_the_last_group_steps_back_only_if_iterations_can_be_repeated(clang, target, steps_back):
    ir, result = lanes(
        clang, f"void f(float *o, float *a, long d, long n) {{ o = a + d; EACH {target}[i] = 3 / a[i]; }}"
    )
    assert result.changed and bool(re.search(r"umin.i64\(i64 \S+, i64 %", result.text)) == steps_back
    for distance in (0, 8, -8, 100):
        assert_same_behaviour(ir, result.text, arguments={"d": distance, "n": 23}, seeds=1)


def test_a_short_loop_of_known_length_gets_fewer_lanes(clang):
    ir, result = lanes(clang, TAKEN["an outer loop"].replace("EACH", "for (long i = 0; i < 4; i++)"))
    assert "fdiv <4 x float>" in result.text
    assert_same_behaviour(ir, result.text)


def test_a_lane_that_is_switched_off_does_not_divide(clang):
    ir, result = lanes(clang, "void f(int *R o, int *a, long n) { EACH if (a[i] & 1) o[i] = 1000 / (a[i] & 3); }")
    assert "sdiv <" not in result.text and "udiv <" not in result.text
    assert_same_behaviour(ir, result.text)


@pytest.mark.parametrize("flag", ["-Os", "-fsanitize=address", "-mno-sse"])
def test_builds_that_want_no_copy_of_the_loop(clang, flag):
    assert not lanes(clang, TAKEN["an integer sum"], flag, cpu="")[1].changed


def test_a_pragma_is_obeyed(clang):
    source = TAKEN["an integer sum"].replace("EACH", '_Pragma("clang loop vectorize(disable)") EACH')
    assert not lanes(clang, source)[1].changed


def test_neon_gets_its_own_width(clang):
    ir = ir_from_c(clang, HEAD + TAKEN["an outer loop"], f"--target={AARCH64}")
    assert "fdiv <4 x float>" in optimize(ir, "iteration-lanes").text


def test_random_loops_whatever_they_cost(clang, monkeypatch):
    monkeypatch.setattr("lanewise.choose.wins", lambda *_, **__: True)
    changed = 0
    for seed in range(25):
        source, may_overlap = random_loop(seed)
        ir, result = lanes(clang, source, "-fno-strict-aliasing", "-ffp-contract=off")
        changed += result.changed
        for overlap in {False, may_overlap} if result.changed else ():
            assert_same_behaviour(ir, result.text, overlap=overlap, seeds=8)
    assert changed > 12
