"""IR that a target gets wrong, or that changes how a function is called, is never made."""

import pytest
from support import ir_from_c, optimize

ADD = "void f(T *restrict o, T *a, T *b) { for (int i = 0; i < 4; i++) o[i] = a[i] + b[i]; }"
ROTATE = """void f(unsigned *restrict o, unsigned *a, long n, int k) {
    for (long i = 0; i < n; i++) { unsigned x = a[i] * a[i] * 77 + 5; o[i] = __builtin_rotateleft32(x * x, AMOUNT); } }"""


@pytest.mark.parametrize(
    ("triple", "element", "is_vectorized"),
    [
        ("armv7a-linux-gnueabihf", "float", False),
        ("armv7a-linux-gnueabihf", "int", True),
        ("powerpc-linux-gnu", "float", False),
        ("powerpc64le-linux-gnu", "float", True),
    ],
)
def test_floats_are_vectorized_only_where_vectors_keep_their_bits(clang, triple, element, is_vectorized):
    ir = ir_from_c(clang, ADD, f"--target={triple}", f"-DT={element}")
    assert ("add <4 x" in optimize(ir).text.replace(" nsw", "")) is is_vectorized


@pytest.mark.parametrize(
    ("amount", "cpu", "is_vectorized"),
    [("i", "x86-64-v3", False), ("a[i]", "x86-64-v3", False), ("k", "x86-64-v3", True), ("i", "x86-64-v4", True)],
)
def test_a_loop_gets_no_rotation_whose_lanes_could_fold_to_zero(clang, amount, cpu, is_vectorized):
    ir = ir_from_c(clang, ROTATE, f"-DAMOUNT={amount}", f"-march={cpu}", "-fno-unroll-loops", "-fno-vectorize")
    assert ("fshl.v" in optimize(ir, slp_threshold=-100).text) is is_vectorized


@pytest.mark.parametrize(
    ("parameter", "use", "is_limited"),
    [
        ("i32 %w", "", True),
        ("%Wide %w", "", False),
        ("[2 x %Nested] %w", "", False),
        ("i32 %w", "%got = call %Wide @get()", False),
    ],
)
def test_vectors_in_named_structs_keep_their_registers(parameter, use, is_limited):
    ir = f"""%Wide = type {{ <16 x float> }}
        %Nested = type {{ i32, %Wide }}
        declare %Wide @get()
        define void @f({parameter}, ptr %p) "target-cpu"="skylake-avx512" {{
          {use}
          %q = getelementptr double, ptr %p, i64 1
          %a = load double, ptr %p   %b = load double, ptr %q
          %c = fdiv double %a, 3.0   %d = fdiv double %b, 5.0
          store double %c, ptr %p    store double %d, ptr %q
          ret void
        }}"""
    text = optimize(ir).text
    assert "fdiv <2 x double>" in text
    assert ("min-legal-vector-width" in text) is is_limited
