"""Each fold: a case where it fires, which is also run, and a case where it must not."""

import re

import pytest
from support import AARCH64, assert_same_behaviour, filecheck, optimize

TYPES = {
    "V": "<4 x i32>",
    "W": "<8 x i32>",
    "H": "<8 x i16>",
    "Q": "<2 x i64>",
    "F": "<4 x float>",
    "X": "<16 x i32>",
}
REVERSE = "V <i32 3, i32 2, i32 1, i32 0>"
NEON = {"triple": AARCH64}


def function(signature, *lines):
    """A function from `result (arguments)` and its lines, with one-letter names for vector types."""
    result, _, arguments = signature.partition("(")
    text = "\n".join([f"define {result} @f({arguments} {{", *lines, "}"])
    text += "\ndeclare void @use(...)" if "@use" in text else ""
    return re.sub(r"\b[VWHQFX]\b", lambda letter: TYPES[letter[0]], text)


def mask(*lanes):
    return f"<{len(lanes)} x i32> <" + ", ".join(f"i32 {'poison' if lane < 0 else lane}" for lane in lanes) + ">"


def two_extracts(op, first, second, *more):
    lines = f"%a = extractelement V %x, i32 {first}", f"%b = extractelement V %y, i32 {second}", f"%r = {op} i32 %a, %b"
    return function(
        f"{'i1' if 'cmp' in op else 'i32'} (V %x, V %y)", *lines, *more, f"ret {'i1' if 'cmp' in op else 'i32'} %r"
    )


def ladder(op, last=1):
    return function(
        "i32 (V %x)",
        f"%h = shufflevector V %x, V poison, {mask(2, 3, -1, -1)}",
        f"%s = {op} V %x, %h",
        f"%q = shufflevector V %s, V poison, {mask(last, -1, -1, -1)}",
        f"%t = {op} V %s, %q",
        "%r = extractelement V %t, i32 0",
        "ret i32 %r",
    )


def inserted_load(attributes, *suffix):
    lines = "%s = load i32, ptr %p", "%r = insertelement V poison, i32 %s, i32 0", "%t = mul V %r, %y"
    return function(
        f"i32 (ptr {attributes} %p, V %y) {' '.join(suffix)}",
        *lines,
        "store V %t, ptr %p",
        "%u = getelementptr i8, ptr %p, i64 4",
        "store i96 0, ptr %u",
        "ret i32 0",
    )


def updated_lane(*between, index="2"):
    lines = "%v = load W, ptr %p, align 4", *between, f"%w = insertelement W %v, i32 %x, i32 {index}"
    return function(
        "void (ptr %p, ptr %q, i32 %x, i32 %i)", "%j = and i32 %i, 7", *lines, "store W %w, ptr %p, align 4", "ret void"
    )


def reduced_shuffle(call, type="V", *lanes):
    scalar = "float" if type == "F" else "i32"
    lines = f"%s = shufflevector {type} %x, {type} poison, {mask(*lanes)}", f"%r = call {scalar} {call}{type} %s)"
    return function(f"{scalar} ({type} %x)", *lines, f"ret {scalar} %r")


def reduced_extension(op):
    lines = "%w = zext <16 x i8> %x to X", f"%r = call i32 @llvm.vector.reduce.{op}(X %w)"
    return function("i32 (<16 x i8> %x)", *lines, "ret i32 %r")


def logic_of_casts(second):
    lines = "%a = zext H %x to W", f"%b = {second} H %y to W", "%r = xor W %a, %b"
    return function("W (H %x, H %y)", *lines, "ret W %r")


def shifted_extension(amount):
    lines = "%a = zext <16 x i16> %x to X", f"%r = lshr X %a, splat (i32 {amount})"
    return function("X (<16 x i16> %x)", *lines, "ret X %r")


def two_masks(shift):
    compares = "%a = icmp slt W %x, zeroinitializer", "%b = icmp slt W %y, zeroinitializer"
    casts = (
        "%c = bitcast <8 x i1> %a to i8",
        "%d = bitcast <8 x i1> %b to i8",
        "%e = zext i8 %c to i32",
        "%f = zext i8 %d to i32",
    )
    return function(
        "i32 (W %x, W %y)", *compares, *casts, f"%g = shl i32 %f, {shift}", "%r = or i32 %e, %g", "ret i32 %r"
    )


def two_reductions(op, reduction):
    calls = [f"%{name} = call i32 @llvm.vector.reduce.{reduction}(V %{source})" for name, source in ("ax", "by")]
    return function("i32 (V %x, V %y)", *calls, f"%r = {op} i32 %a, %b", "ret i32 %r")


def cast_shuffle(source, result, *lanes):
    lines = f"%s = shufflevector {source} %x, {source} poison, {mask(*lanes)}", f"%r = bitcast {source} %s to {result}"
    return function(f"{result} ({source} %x)", *lines, f"ret {result} %r")


def reversed_operation(op, *lanes):
    reversals = [f"%{name} = shufflevector V %{source}, V poison, {REVERSE}" for name, source in ("ax", "by")]
    return function(
        "V (V %x, V %y)",
        *reversals,
        f"%c = {op} V %a, %b",
        f"%r = shufflevector V %c, V poison, {mask(*lanes)}",
        "ret V %r",
    )


def shuffled_operands(op, *lanes):
    lines = (
        f"%a = shufflevector V %x, V poison, {mask(1, 1, 0, 2)}",
        f"%b = shufflevector V %y, V poison, {mask(*lanes)}",
    )
    return function("V (V %x, V %y)", *lines, f"%r = {op} V %a, %b", "ret V %r")


def inserted_operation(op):
    lines = "%a = extractelement V %x, i32 2", f"%b = {op}", "%r = insertelement V %y, i32 %b, i32 2"
    return function("V (V %x, V %y)", *lines, "ret V %r")


def live_lanes(base):
    lines = f"%a = insertelement Q {base}, i64 %x, i32 0", "%b = insertelement Q <i64 5, i64 7>, i64 %y, i32 0"
    return function("Q (i64 %x, i64 %y, Q %z)", *lines, "%r = mul Q %a, %b", "ret Q %r")


def loaded_lane(*between, load="load", index="5"):
    lines = f"%v = {load} W, ptr %p, align 4", *between, f"%r = extractelement W %v, i32 {index}"
    return function("i32 (ptr %p, ptr %q, i32 %i)", *lines, "ret i32 %r")


def loaded_part(load):
    lines = f"%v = {load} X, ptr %p, align 16", f"%r = shufflevector X %v, X poison, {mask(9, 10, 11, 12)}"
    return function("V (ptr %p)", *lines, "ret V %r")


def compared_lanes(second):
    lines = "%a = extractelement V %x, i32 1", "%b = extractelement V %x, i32 2", "%c = icmp sgt i32 %a, 7"
    return function("i1 (V %x)", *lines, f"%d = icmp {second} i32 %b, -9", "%r = and i1 %c, %d", "ret i1 %r")


def inserted_into_operation(op):
    lines = "%a = fdiv F %x, %y", f"%b = {op} float %s, %t", "%r = insertelement F %a, float %b, i32 1"
    return function("F (F %x, F %y, float %s, float %t)", *lines, "ret F %r")


def extracted_result(*more):
    lines = "%v = udiv V %x, %y", *more, "%r = extractelement V %v, i32 1"
    return function("i32 (V %x, V %y)", *lines, "ret i32 %r")


def alternation(type, *lanes):
    lines = (
        f"%a = mul {type} %x, %y",
        f"%b = sub {type} %x, %y",
        f"%r = shufflevector {type} %a, {type} %b, {mask(*lanes)}",
    )
    return function(f"{type} ({type} %x, {type} %y)", *lines, f"ret {type} %r")


# counter: (fires, what it gives, must not fire, options)
CASES = {
    "binop-of-extracts": (two_extracts("add", 2, 2), "add <4 x i32> %x, %y", two_extracts("udiv", 2, 2), {}),
    "compare-of-extracts": (
        two_extracts("icmp sgt", 1, 1), "icmp sgt <4 x i32> %x, %y",
        two_extracts("icmp sgt", 1, 1, "call void (...) @use(i32 %a, i32 %b)"), {},
    ),
    "extracted-compares": (compared_lanes("sgt"), "icmp sgt <4 x i32> %x", compared_lanes("ult"), {}),
    "extract-operate-insert": (inserted_operation("xor i32 %a, 5"), "xor <4 x i32> %x", inserted_operation("udiv i32 5, %a"), {}),
    "insert-of-operations": (inserted_into_operation("fdiv"), "fdiv <4 x float>", inserted_into_operation("fmul"), {}),
    "bitcast-of-shuffle": (cast_shuffle("V", "Q", 2, 3, 0, 1), "shufflevector <2 x i64>", cast_shuffle("V", "Q", 1, 2, 3, 0), {}),
    "logic-of-casts": (logic_of_casts("zext"), "xor <8 x i16>", logic_of_casts("sext"), {}),
    "shift-of-cast": (shifted_extension(3), "lshr <16 x i16>", shifted_extension(16), {}),
    "masks-concatenated": (two_masks(8), "bitcast <16 x i1>", two_masks(7), {"cpu": "x86-64-v4"}),
    "operation-of-shuffles": (shuffled_operands("sub", 1, 1, 0, 2), "sub <4 x i32> %x, %y", shuffled_operands("urem", 1, 1, 0, 2), {}),
    "alternation-split": (alternation("X", *range(8), *range(24, 32)), "mul <8 x i32>", alternation("V", 0, 1, 6, 7), NEON),
    "shuffles-cancelled": (reversed_operation("udiv", 3, 2, 1, 0), "udiv <4 x i32> %x, %y", reversed_operation("udiv", 3, -1, 1, 0), {}),
    "scalarized-insert": (live_lanes("<i64 1, i64 3>"), "i64 21", live_lanes("%z"), {}),
    "scalarized-extract": (extracted_result(), "udiv i32", extracted_result("call void (...) @use(V %v)"), {}),
    "reduction-formed": (ladder("add"), "reduce.add", ladder("add", last=0), NEON),
    "reduction-of-shuffle": (
        reduced_shuffle("@llvm.vector.reduce.smax(", "V", 1, 3, 0, 2), "smax.v4i32(<4 x i32> %x)",
        reduced_shuffle("@llvm.vector.reduce.fadd(float 0.0, ", "F", 1, 3, 0, 2), {},
    ),
    "reduction-of-cast": (reduced_extension("umax"), "call i8", reduced_extension("smax"), NEON),
    "reductions-merged": (two_reductions("sub", "add"), "sub <4 x i32> %x, %y", two_reductions("sub", "mul"), {}),
    "load-widened": (inserted_load("dereferenceable(16)"), "load <4 x i32>", inserted_load("dereferenceable(15)"), {}),
    "load-narrowed": (loaded_part("load"), "load <4 x i32>, ptr {{.*}}, align 4", loaded_part("load volatile"), {}),
    "load-scalarized": (loaded_lane("store i32 0, ptr %q"), "load i32\nCHECK: store", loaded_lane(load="load volatile"), {}),
    "store-of-one-lane": (updated_lane(index="%j"), "store i32 %x", updated_lane("store i32 0, ptr %q"), {}),
}  # fmt: skip


def count(result, counter):
    return result.statistics["vector-combine", counter]


@pytest.mark.parametrize("counter", CASES)
def test_fold_fires_and_keeps_the_result(counter):
    before, expected, _, options = CASES[counter]
    result = optimize(before, "vector-combine", **options)
    assert count(result, counter), result.text
    filecheck(result.text, f"CHECK: define\nCHECK: {expected}")
    assert_same_behaviour(before, result.text, fill="small" if "udiv" in before else None)


@pytest.mark.parametrize("counter", CASES)
def test_fold_holds_back(counter):
    _, _, before, options = CASES[counter]
    assert not count(optimize(before, "vector-combine", **options), counter)


def test_the_dearer_extract_becomes_a_shuffle_unless_that_is_disabled():
    before = two_extracts("sub", 3, 0)
    filecheck(
        optimize(before, "vector-combine").text, "CHECK: shufflevector <4 x i32> %x\nCHECK: sub <4 x i32> {{.*}}, %y"
    )
    assert not optimize(before, "vector-combine", binop_extract_shuffle=False).changed
    assert not optimize(two_extracts("sub", 2, 2), "vector-combine", vector_combine=False).changed


def test_a_tie_keeps_the_lane_that_the_result_goes_into():
    lines = "%a = extractelement V %x, i32 1", "%b = extractelement V %y, i32 3", "%r = sub i32 %a, %b"
    before = function("V (V %x, V %y, V %z)", *lines, "%v = insertelement V %z, i32 %r, i32 3", "ret V %v")
    result = optimize(before, "vector-combine")
    filecheck(
        result.text, "CHECK: shufflevector <4 x i32> %x\nCHECK: sub <4 x i32> {{.*}}, %y\nCHECK-NOT: insertelement"
    )
    assert_same_behaviour(before, result.text)


def test_joined_lanes_keep_only_the_flags_that_all_had():
    halves = [
        f"%{name} = shufflevector W %x, W poison, {mask(*range(at, at + 4))}" for name, at in (("l", 0), ("h", 4))
    ]
    lines = "%a = add nsw nuw V %l, %l", "%b = add nsw V %h, %h", f"%r = shufflevector V %a, V %b, {mask(*range(8))}"
    filecheck(
        optimize(function("W (W %x)", *halves, *lines, "ret W %r"), "vector-combine").text,
        "CHECK: add nsw <8 x i32> %x, %x",
    )


def test_a_float_sum_is_a_reduction_only_if_it_may_be_regrouped():
    def lane_by_lane(flags):
        extracts = [f"%e{at} = extractelement <8 x float> %x, i32 {at}" for at in range(8)]
        sums = [f"%s{at} = fadd {flags} float %{'s' if at > 1 else 'e'}{at - 1}, %e{at}" for at in range(1, 8)]
        return function("float (<8 x float> %x)", *extracts, *sums, "ret float %s7")

    assert count(optimize(lane_by_lane("reassoc"), "vector-combine"), "reduction-formed")
    assert not count(optimize(lane_by_lane(""), "vector-combine"), "reduction-formed")


def test_no_load_is_widened_under_a_sanitizer():
    assert not count(
        optimize(inserted_load("dereferenceable(16)", "sanitize_address"), "vector-combine"), "load-widened"
    )


def test_a_variable_lane_stays_within_the_vector():
    filecheck(
        optimize(loaded_lane(index="%i"), "vector-combine").text,
        "CHECK: freeze i32 %i\nCHECK: and i64 {{.*}}, 7\nCHECK: load i32",
    )
    late = loaded_lane("store i32 0, ptr %q", "%j = and i32 %i, 7", index="%j")
    assert not optimize(late, "vector-combine").changed


def test_a_shuffle_that_uses_itself_where_nothing_leads_is_left_alone():
    lines = "ret V %x", "dead:", f"%s = shufflevector V %s, V %x, {mask(1, 0, 5, 4)}", "br label %dead"
    assert not optimize(function("V (V %x)", *lines), "vector-combine").changed


def test_lanes_that_go_back_into_a_vector_are_not_scalarized():
    ir = function(
        "<2 x float> (<2 x float> %x, float %s)",
        "%a = insertelement <2 x float> undef, float %s, i32 0",
        "%b = insertelement <2 x float> %a, float %s, i32 1",
        "%p = fmul <2 x float> %x, %b",
        "%e0 = extractelement <2 x float> %p, i32 0",
        "%r0 = insertelement <2 x float> undef, float %e0, i32 0",
        "%e1 = extractelement <2 x float> %p, i32 1",
        "%r1 = insertelement <2 x float> %r0, float %e1, i32 1",
        "ret <2 x float> %r1",
    )
    filecheck(optimize(ir, "vector-combine", cpu="x86-64").text, "CHECK: fmul <2 x float>\nCHECK-NEXT: ret")


def test_the_vector_form_keeps_a_tie_when_the_extracts_stay_for_others():
    ir = function(
        "float (F %x, F %y)",
        *(f"%{name}0 = extractelement F %{name}, i64 0" for name in "xy"),
        "%r = fadd float %x0, %y0",
        "call void (...) @use(float %x0, float %y0)",
        "ret float %r",
    )
    result = optimize(ir, "vector-combine")
    assert (count(result, "binop-of-extracts"), count(result, "scalarized-extract")) == (1, 0)


def test_a_reduction_does_not_trade_one_order_of_lanes_for_another():
    ir = function(
        "i32 (V %x, V %y)",
        f"%a = shufflevector V %x, V %y, {mask(5, 0, 7, 2)}",
        f"%b = shufflevector V %x, V %y, {mask(6, 3, 1, 4)}",
        "%p = mul V %a, %b",
        "%r = call i32 @llvm.vector.reduce.add(V %p)",
        "ret i32 %r",
    )
    assert count(optimize(ir, "vector-combine", **NEON), "reduction-of-shuffle") <= 1


@pytest.mark.parametrize(
    ("scalar", "early", "vector", "fires"),
    [
        ("fadd float %y, %a", "", "fadd", 1),
        ("fsub float %a, %y", "", "fsub", 1),
        ("fsub float %y, %a", "", "fsub", 0),
        ("fadd float %a, %y", "", "fadd nnan", 0),
        ("fadd float %a, %y", "store float %s, ptr %q", "fadd", 0),
    ],
)
def test_a_scalar_that_a_vector_computes_anyway_is_extracted(scalar, early, vector, fires):
    ir = function(
        "float (F %x, F %z, float %y, ptr %p, ptr %q)",
        "%a = extractelement F %x, i32 0",
        f"%s = {scalar}",
        early,
        "%w = insertelement F %z, float %y, i32 0",
        f"%v = {vector} F %x, %w",
        "store F %v, ptr %p",
        "ret float %s",
    )
    result = optimize(ir, "vector-combine")
    assert count(result, "lane-reused") == fires
    assert_same_behaviour(ir, result.text)


@pytest.mark.parametrize("distance", [0, 62, 63, 64, 65])
@pytest.mark.parametrize("last", ["", "store F %v, ptr %p"])
def test_a_reused_lane_at_the_end_of_a_block_or_of_a_folds_reach(distance, last):
    ir = function(
        "float (F %x, float %y, ptr %p)",
        "%w = insertelement F %x, float %y, i32 0",
        "%s = fadd float %y, %y",
        *["store volatile i32 0, ptr %p"] * distance,
        "%v = fadd F %w, %w",
        last,
        "br label %end",
        "end:",
        "store F %v, ptr %p",
        "ret float %s",
    )
    assert_same_behaviour(ir, optimize(ir, "vector-combine").text)


@pytest.mark.parametrize(("amount", "rotations"), [(5, 1), (0, 2), (32, 2)])
def test_merged_rotations_get_no_lane_that_the_back_end_would_fold_wrongly(amount, rotations):
    ir = function(
        "V (V %a)",
        f"%x = call V @llvm.fshl(V %a, V %a, V splat (i32 {amount}))",
        f"%y = call V @llvm.fshl(V %a, V %a, {mask(1, 2, 3, 4)})",
        f"%r = shufflevector V %x, V %y, {mask(0, 5, 6, 7)}",
        "ret V %r",
    )
    assert optimize(ir, "vector-combine").text.count("= call") == rotations
