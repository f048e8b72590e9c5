import random
import re

import pytest
from support import assert_same_behaviour, check, optimize

from lanewise.llvm.jit import assembly

PASS = "demanded-elements"
GPU = {"triple": "amdgcn-amd-amdhsa", "cpu": "gfx1030"}


def test_an_insert_that_no_user_reads_goes_at_any_depth():
    check(
        """
; CHECK-NOT: %dead
; CHECK: %live = insertelement <4 x i32> %v, i32 %k, i32 1
define i32 @f(<4 x i32> %v, <4 x i32> %w, i32 %k) {
  %dead = insertelement <4 x i32> %v, i32 %k, i32 3
  %live = insertelement <4 x i32> %dead, i32 %k, i32 1
  %m = mul <4 x i32> %live, %w
  %s = shufflevector <4 x i32> %w, <4 x i32> %live, <4 x i32> <i32 6, i32 0, i32 7, i32 7>
  %a = extractelement <4 x i32> %m, i32 1
  %b = extractelement <4 x i32> %s, i32 0
  %r = sub i32 %a, %b
  ret i32 %r
}""",
        PASS,
    )


@pytest.mark.parametrize(
    ("use", "is_dead"),
    [
        ("%u = udiv <4 x i32> %i, %w", True),
        ("%u = udiv <4 x i32> %w, %i", False),  # lane 3 of %v may be zero
        ("%u = sdiv <4 x i32> %i, %w", False),  # or INT_MIN, over -1
        ("%u = sdiv <4 x i32> %i, splat (i32 7)", True),
        ("%u = call noundef <4 x i32> @llvm.smax(<4 x i32> %i, <4 x i32> %w)", False),
        ("%u = call <4 x i32> @llvm.smax(<4 x i32> %i, <4 x i32> %w)", True),
        ("%u = call <4 x i32> @unknown(<4 x i32> %i)", False),
        ("%e = extractelement <4 x i32> %i, i32 %k\n%u = insertelement <4 x i32> %w, i32 %e, i32 0", False),
        ("%e = extractelement <4 x i32> %i, i32 3\n%u = insertelement <4 x i32> %i, i32 %e, i32 1", True),
        (
            "%b = bitcast <4 x i32> %i to <2 x i64>\n%c = lshr <2 x i64> %b, splat (i64 7)\n%u = bitcast <2 x i64> %c to <4 x i32>",
            True,
        ),
        (
            "%b = bitcast <4 x i32> %i to <1 x i128>\n%c = lshr <1 x i128> %b, splat (i128 99)\n%u = bitcast <1 x i128> %c to <4 x i32>",
            False,
        ),
        (
            "call void @llvm.masked.store(<4 x i32> %i, ptr %p, <4 x i1> <i1 1, i1 1, i1 1, i1 0>)\n%u = add <4 x i32> %w, %w",
            True,
        ),
        (
            "call void @llvm.masked.store(<4 x i32> %i, ptr %p, <4 x i1> <i1 0, i1 0, i1 0, i1 1>)\n%u = add <4 x i32> %w, %w",
            False,
        ),
        (
            "%s = select <4 x i1> <i1 1, i1 0, i1 1, i1 0>, <4 x i32> %i, <4 x i32> %w\nstore <4 x i32> %s, ptr %p\n%u = add <4 x i32> %w, %w",
            True,
        ),
    ],
)
def test_what_each_kind_of_user_demands(use, is_dead):
    result = optimize(
        f"""
declare <4 x i32> @unknown(<4 x i32>)
define i32 @f(<4 x i32> %v, <4 x i32> %w, i32 %k, ptr %p) {{
  %i = insertelement <4 x i32> %v, i32 %k, i32 3
  {use}
  %r = extractelement <4 x i32> %u, i32 0
  ret i32 %r
}}""",
        PASS,
    )
    assert ("i32 %k, i32 3" not in result.text) == is_dead


def test_demand_goes_round_a_loop_to_a_fixed_point():
    check(
        """
; CHECK: insertelement <4 x i32> %v, i32 %k, i32 1
; CHECK-NOT: insertelement
define i32 @f(<4 x i32> %v, i32 %k, i32 %n) {
entry:
  %a = insertelement <4 x i32> %v, i32 %k, i32 1
  %b = insertelement <4 x i32> %a, i32 %k, i32 2
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %p = phi <4 x i32> [ %b, %entry ], [ %s, %loop ]
  %s = shufflevector <4 x i32> %p, <4 x i32> poison, <4 x i32> <i32 1, i32 0, i32 3, i32 2>
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %x = extractelement <4 x i32> %s, i32 0
  ret i32 %x
}""",
        PASS,
    )


@pytest.mark.parametrize(("volatile", "loaded"), [("", "<4 x float>"), ("volatile ", "<16 x float>")])
def test_operations_and_loads_shrink_to_the_lanes_that_are_read(volatile, loaded):
    check(
        f"""
; CHECK: load {volatile}{loaded}
; CHECK: fmul <4 x float>
define <4 x float> @f(ptr %p) {{
  %v = load {volatile}<16 x float>, ptr %p, align 64
  %m = fmul <16 x float> %v, %v
  %s = shufflevector <16 x float> %m, <16 x float> poison, <4 x i32> <i32 9, i32 8, i32 11, i32 10>
  ret <4 x float> %s
}}""",
        PASS,
    )


def test_a_load_that_folds_into_its_user_stays_whole():
    ir = """
define float @f(ptr %p, <4 x float> %w) {
  %v = load <4 x float>, ptr %p
  %m = fmul <4 x float> %v, %w
  %x = extractelement <4 x float> %m, i32 1
  ret float %x
}"""
    assert not optimize(ir, PASS).changed


def gpu_load(name, arguments, lanes):
    types = ", ".join(each.rpartition(" ")[0] for each in arguments.split(", "))
    return f"""
declare <4 x float> @llvm.amdgcn.{name}({types})
define amdgpu_ps float @f(<4 x i32> inreg %r, ptr addrspace(8) inreg %q, <8 x i32> inreg %t, i32 inreg %o) {{
  %d = call <4 x float> @llvm.amdgcn.{name}({arguments})
  %x = extractelement <4 x float> %d, i32 {lanes[0]}
  %y = extractelement <4 x float> %d, i32 {lanes[1]}
  %s = fsub float %x, %y
  ret float %s
}}"""


@pytest.mark.parametrize(
    ("name", "arguments", "lanes", "expected"),
    [
        ("raw.buffer.load.v4f32", "<4 x i32> %r, i32 16, i32 0, i32 0", (2, 3), r"v2f32\(<4 x i32> %r, i32 24,"),
        (
            "raw.buffer.load.v4f32",
            "<4 x i32> %r, i32 16, i32 0, i32 8",
            (1, 2),
            r"v3f32\(<4 x i32> %r, i32 16,",
        ),  # swizzled
        (
            "raw.buffer.load.v4f32",
            "<4 x i32> %r, i32 16, i32 0, i32 -2147483648",
            (0, 0),
            r"v4f32\(<4 x i32> %r",
        ),  # volatile
        (
            "struct.ptr.buffer.load.v4f32",
            "ptr addrspace(8) %q, i32 %o, i32 0, i32 0, i32 0",
            (3, 3),
            r"load.f32\(.* %q, i32 %o, i32 12,",
        ),
        ("raw.buffer.load.format.v4f32", "<4 x i32> %r, i32 16, i32 0, i32 0", (1, 2), r"v3f32\(<4 x i32> %r, i32 16,"),
        (
            "raw.tbuffer.load.v4f32",
            "<4 x i32> %r, i32 16, i32 0, i32 78, i32 0",
            (1, 1),
            r"v2f32\(<4 x i32> %r, i32 16,",
        ),
        ("s.buffer.load.v4f32", "<4 x i32> %r, i32 %o, i32 0", (1, 2), r"add i32 %o, 4\n.*v2f32"),
        ("s.buffer.load.v4f32", "<4 x i32> %r, i32 %o, i32 0", (1, 3), r"v4f32\(<4 x i32> %r, i32 %o"),
        (
            "buffer.load.v4f32",
            "<4 x i32> %r, i32 0, i32 %o, i1 false, i1 false",
            (1, 2),
            r"v3f32\(<4 x i32> %r, i32 0, i32 %o",
        ),
        (
            "image.load.1d.v4f32.i32.v8i32",
            "i32 14, i32 %o, <8 x i32> %t, i32 0, i32 0",
            (0, 2),
            r"v2f32.i32.v8i32\(i32 10,",
        ),
        (
            "image.msaa.load.2dmsaa.v4f32.i32.v8i32",
            "i32 1, i32 %o, i32 %o, i32 %o, <8 x i32> %t, i32 0, i32 0",
            (0, 0),
            r"v4f32.i32.v8i32\(i32 1,",
        ),
    ],
)
def test_gpu_loads_narrow(name, arguments, lanes, expected):
    assert re.search(expected, optimize(gpu_load(name, arguments, lanes), PASS, **GPU).text)


@pytest.mark.parametrize(
    ("name", "arguments", "lanes", "expected"),
    [
        ("raw.buffer.load", "<4 x i32> %r, i32 0, i32 0, i32 0", (3, 3), "load.f16(<4 x i32> %r, i32 6,"),
        ("raw.buffer.load", "<4 x i32> %r, i32 0, i32 0, i32 0", (2, 3), "v2f16(<4 x i32> %r, i32 4,"),
        (
            "raw.buffer.load",
            "<4 x i32> %r, i32 0, i32 0, i32 0",
            (1, 2),
            "v4f16(<4 x i32> %r",
        ),  # it straddles two words
        ("s.buffer.load", "<4 x i32> %r, i32 0, i32 0", (1, 1), "v4f16(<4 x i32> %r"),
    ],
)
def test_16_bit_gpu_loads_narrow_only_to_what_an_instruction_loads(name, arguments, lanes, expected):
    ir = gpu_load(name + ".v4f16", arguments, lanes).replace("float", "half")
    assert expected in optimize(ir, PASS, **GPU).text


def random_function(rng):
    values, lines = ["%a", "%b"], []
    for number in range(12):
        x, y, lane = rng.choice(values[-3:]), rng.choice(values), rng.randrange(8)
        mask = ", ".join(f"i32 {rng.choice((at, at, at + 8, rng.randrange(16)))}" for at in range(8))
        condition = ", ".join(f"i1 {rng.randrange(2)}" for _ in range(8))
        lines += rng.choice([
            [f"%v{number} = {rng.choice(('add', 'mul', 'xor'))} <8 x i32> {x}, {y}"],
            [f"%e{number} = extractelement <8 x i32> {y}, i32 {rng.randrange(8)}", f"%v{number} = insertelement <8 x i32> {x}, i32 %e{number}, i32 {lane}"],
            [f"%v{number} = shufflevector <8 x i32> {x}, <8 x i32> {y}, <8 x i32> <{mask}>"],
            [f"%v{number} = select <8 x i1> <{condition}>, <8 x i32> {x}, <8 x i32> {y}"],
            [f"%v{number} = load <8 x i32>, ptr %p, align 4"],
            [f"%w{number} = bitcast <8 x i32> {x} to <4 x i64>", f"%m{number} = mul <4 x i64> %w{number}, %w{number}", f"%v{number} = bitcast <4 x i64> %m{number} to <8 x i32>"],
        ])  # fmt: skip
        values.append(f"%v{number}")
    lines.append(
        f"%r = shufflevector <8 x i32> %v11, <8 x i32> %v10, <2 x i32> <i32 {rng.randrange(8)}, i32 {rng.randrange(16)}>"
    )
    return "\n".join(["define <2 x i32> @f(<8 x i32> %a, <8 x i32> %b, ptr %p) {", *lines, "ret <2 x i32> %r", "}"])


@pytest.mark.parametrize("seed", range(25))
def test_random_vector_code_keeps_its_result(seed):
    ir = random_function(random.Random(seed))
    result = optimize(ir, PASS, cpu="x86-64")
    assert result.changed
    assert_same_behaviour(ir, result.text, seeds=2)


def test_a_shuffle_that_is_longer_than_its_constant_operand():
    check(
        """define i32 @f(<2 x i32> %x) {
        %s = shufflevector <2 x i32> %x, <2 x i32> <i32 5, i32 6>, <4 x i32> <i32 2, i32 3, i32 1, i32 0>
        %r = extractelement <4 x i32> %s, i32 3
        ret i32 %r }
        ; CHECK-NOT: i32 5""",
        "demanded-elements",
    )


@pytest.mark.parametrize(
    ("name", "arguments", "lanes", "before", "after"),
    [
        ("raw.buffer.load.v4f32", "<4 x i32> %r, i32 16, i32 0, i32 0", (2, 3), "buffer_load_dwordx4", "buffer_load_dwordx2 .* offset:24"),
        ("struct.ptr.buffer.load.v4f32", "ptr addrspace(8) %q, i32 %o, i32 0, i32 0, i32 0", (3, 3), "buffer_load_dwordx4", "buffer_load_dword .* offset:12"),
        ("raw.buffer.load.format.v4f32", "<4 x i32> %r, i32 16, i32 0, i32 0", (1, 2), "buffer_load_format_xyzw ", "buffer_load_format_xyz "),
        ("raw.tbuffer.load.v4f32", "<4 x i32> %r, i32 16, i32 0, i32 78, i32 0", (1, 1), "tbuffer_load_format_xyzw ", "tbuffer_load_format_xy "),
        ("s.buffer.load.v4f32", "<4 x i32> %r, i32 %o, i32 0", (1, 2), "s_buffer_load_dwordx4", "s_buffer_load_dwordx2"),
    ],
)  # fmt: skip
def test_the_back_end_selects_the_narrower_gpu_load(name, arguments, lanes, before, after):
    ir = gpu_load(name, arguments, lanes)
    whole, narrow = (assembly(each, "amdgcn-amd-amdpal", "gfx1030") for each in (ir, optimize(ir, PASS, **GPU).text))
    assert re.search(before, whole) and re.search(after, narrow)
