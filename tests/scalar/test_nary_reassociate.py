import random

import pytest
from support import AARCH64, X86, assert_same_behaviour, check, optimize

PASS = "nary-reassociate"


def spelt(op, result, left, right):
    if op == "select":
        return (
            f"%t{result} = icmp ult i32 %{left}, %{right}\n%{result} = select i1 %t{result}, i32 %{left}, i32 %{right}"
        )
    if op in ("smin", "umax"):
        return f"%{result} = call i32 @llvm.{op}(i32 %{left}, i32 %{right})"
    return f"%{result} = {op} i32 %{left}, %{right}"


def three(first, second, extra=""):
    return f"""
define i32 @f(i32 %a, i32 %b, i32 %c, ptr %p) {{
  {spelt(first, "ac", "a", "c")}
  store volatile i32 %ac, ptr %p
  {spelt(second, "ab", "a", "b")}
  {spelt(second, "abc", "ab", "c")}
  {extra}
  ret i32 %abc
}}"""


@pytest.mark.parametrize("op", ["add", "mul", "smin", "umax", "select"])
def test_a_dominating_value_is_reused(op):
    check("; CHECK-NOT: %ab =\n; CHECK: %ac, {{(i32 )?}}%b" + three(op, op), PASS)


@pytest.mark.parametrize(
    "ir", [three("mul", "add"), three("smin", "umax"), three("add", "add", "store volatile i32 %ab, ptr %p")]
)
def test_another_operation_or_a_second_user_stops_it(ir):
    assert not optimize(ir, PASS).changed


@pytest.mark.parametrize("flagged", ["add nsw", "add nuw", "or disjoint"])
def test_a_reused_value_loses_the_flags_that_could_make_it_poison(flagged):
    check("; CHECK: %ac = add i32 %a, %c\n; CHECK: add i32 %ac, %b" + three(flagged, "add"), PASS, run=False)


def test_a_term_that_cancels_may_still_be_poison():
    ir = """
define i32 @f(i32 %a, i32 %b, i32 %c, i32 %x, ptr %p) {
  %ax = add i32 %a, %x
  %cx = sub i32 %c, %x
  %ac = add i32 %ax, %cx
  store i32 %ac, ptr %p
  %ab = add i32 %a, %b
  %abc = add i32 %ab, %c
  ret i32 %abc
}"""
    assert not optimize(ir, PASS).changed


def test_a_value_on_another_path_is_not_reused():
    ir = """
define i32 @f(i32 %a, i32 %b, i32 %c, i1 %k) {
  br i1 %k, label %one, label %other
one:
  %ac = add i32 %a, %c
  ret i32 %ac
other:
  %ab = add i32 %a, %b
  %abc = add i32 %ab, %c
  ret i32 %abc
}"""
    assert not optimize(ir, PASS).changed


@pytest.mark.parametrize(
    ("triple", "accesses", "is_rebuilt"),
    [
        (AARCH64, ["double"], False),
        (AARCH64, ["<2 x double>"], True),
        (AARCH64, ["double", "<2 x double>"], True),
        (AARCH64, ["<2 x double>", "double"], True),
        (X86, ["<2 x double>"], False),
        ("nvptx64-nvidia-cuda", ["double"], True),
    ],
)
def test_an_address_is_left_alone_if_it_folds_into_every_access(triple, accesses, is_rebuilt):
    loads = "\n".join(f"load volatile {type}, ptr %pij, align 8" for type in accesses)
    result = optimize(
        f"""
define void @f(ptr %p, i64 %i, i64 %j) {{
  %pi = getelementptr inbounds double, ptr %p, i64 %i
  store double 0.0, ptr %pi
  %ij = add i64 %i, %j
  %pij = getelementptr double, ptr %p, i64 %ij
  {loads}
  ret void
}}""",
        PASS,
        triple=triple,
    )
    assert ("ptr %pi, i64 %j" in result.text) == is_rebuilt
    assert "%pi = getelementptr inbounds" in result.text  # the store shows that it is not poison


@pytest.mark.parametrize(
    ("extension", "flag", "splits"),
    [("sext", "nsw", True), ("sext", "nuw", False), ("sext", "", False), ("zext", "nuw", True), ("zext", "nsw", False)],
)
def test_an_extension_splits_only_where_the_sum_cannot_wrap(extension, flag, splits):
    ir = f"""
define ptr @f(ptr %p, i8 %i, i8 %j, ptr %out) {{
  %wide = {extension} i8 %i to i64
  %pi = getelementptr [3 x i32], ptr %p, i64 %wide
  %k = load volatile i8, ptr %pi
  %ij = add {flag} i8 %i, %j
  %index = {extension} i8 %ij to i64
  %pij = getelementptr [3 x i32], ptr %p, i64 %index
  ret ptr %pij
}}"""
    result = optimize(ir, PASS)
    assert result.changed == splits
    assert_same_behaviour(ir, result.text, arguments={"i": 5, "j": -120})


@pytest.mark.parametrize(("triple", "changes"), [(X86, False), ("nvptx64-nvidia-cuda", True)])
def test_a_chain_that_a_cpus_loop_carries_is_not_lengthened(triple, changes):
    ir = """
define void @f(i32 %a, ptr %p) {
entry:
  br label %loop
loop:
  %c = phi i32 [ 0, %entry ], [ %abc, %loop ]
  %b = load volatile i32, ptr %p
  %ac = add i32 %a, %c
  store volatile i32 %ac, ptr %p
  %ab = add i32 %a, %b
  %abc = add i32 %ab, %c
  br label %loop
}"""
    assert optimize(ir, PASS, triple=triple).changed == changes


def test_random_expressions_keep_their_values():
    rng, functions = random.Random(0), []
    for number in range(12):
        lines, op = [], rng.choice(["add", "mul", "smin", "select"])
        for chain in range(10):
            last = rng.choice("abcd")
            for step in range(rng.randint(1, 3)):
                name = f"v{chain}.{step}"
                lines.append(
                    spelt(op if rng.random() < 0.85 else rng.choice(["sub", "mul"]), name, last, rng.choice("abcd"))
                )
                last = name
            lines += [f"%p{chain} = getelementptr i32, ptr %p, i64 {chain}", f"store i32 %{last}, ptr %p{chain}"]
        functions += [f"define void @f{number}(i32 %a, i32 %b, i32 %c, i32 %d, ptr %p) {{", *lines, "ret void", "}"]
    ir = "\n".join(functions)
    result = optimize(ir, PASS)
    assert len(result.report.remarks) > 20
    assert_same_behaviour(ir, result.text, seeds=2)


def test_an_address_that_was_accessed_keeps_its_flags_and_raises_no_false_alarm():
    ir = """
    define ptr @f(ptr %p, i32 %m, ptr %out) {
      %second = getelementptr inbounds nuw i8, ptr %p, i64 4
      %x = load float, ptr %second
      store float %x, ptr %out
      %wide = sext i32 %m to i64
      %index = add nsw i64 %wide, 1
      %r = getelementptr inbounds float, ptr %p, i64 %index
      ret ptr %r
    }"""
    result = optimize(ir, "nary-reassociate")
    assert result.statistics["nary-reassociate", "address-reused"] == 1
    assert "inbounds nuw i8" in result.text
    assert result.statistics["verify", "proved"] == 1


def test_a_flag_that_is_lost_below_the_reused_value_is_proved():
    ir = three("select", "select").replace("%tac = icmp", "%tac = icmp samesign")
    result = check("; CHECK: %tac = icmp ult\n; CHECK: umin.i32(i32 %ac, i32 %b)" + ir, PASS, run=False)
    assert result.statistics["verify", "proved"] == 1
