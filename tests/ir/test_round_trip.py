"""Parsing and printing lose nothing: LLVM reads back the module that it gave us."""

import re

import pytest
from support import ir_from_c, optimize
from unrolled import each, kernel

from lanewise.ir.module import Module
from lanewise.llvm import exchange

CONSTRUCTS = {
    "atomics": """define i32 @f(ptr %p, i32 %x) {
        %a = load atomic volatile i32, ptr %p syncscope("singlethread") acquire, align 4
        %b = atomicrmw umax ptr %p, i32 %x seq_cst
        %c = cmpxchg weak ptr %p, i32 %a, i32 %b acq_rel monotonic
        fence release
        store atomic i32 %b, ptr %p unordered, align 4
        %d = extractvalue { i32, i1 } %c, 0
        ret i32 %d }""",
    "exceptions": """declare i32 @g(i32)
        declare i32 @personality(...)
        @kind = external constant ptr
        define i32 @f(i32 %x) personality ptr @personality {
        %r = invoke noundef i32 @g(i32 signext %x) [ "deopt"(i32 %x) ] to label %fine unwind label %pad
        fine: ret i32 %r
        pad: %e = landingpad { ptr, i32 } cleanup catch ptr @kind filter [1 x ptr] [ptr @kind]
        resume { ptr, i32 } %e }""",
    "inline assembly": r"""define i32 @f(i32 %x) {
        %r = call i32 asm sideeffect "lea 1(%rdi), $0 # \22a, b\22; %x", "=r,r,~{flags}"(i32 %x)
        ret i32 %r }""",
    "scalable vectors": """define <vscale x 4 x i32> @f(ptr %p, <vscale x 4 x i32> %x) {
        %q = getelementptr <vscale x 4 x i32>, ptr %p, i64 1
        %y = load <vscale x 4 x i32>, ptr %q
        %s = shufflevector <vscale x 4 x i32> %y, <vscale x 4 x i32> poison, <vscale x 4 x i32> zeroinitializer
        %r = add nsw <vscale x 4 x i32> %s, splat (i32 3)
        ret <vscale x 4 x i32> %r }""",
    "constants": r"""@g = global [2 x { i8, ptr }] zeroinitializer
        define void @f(ptr addrspace(3) %p) {
        store x86_fp80 0xK3FFF8000000000000000, ptr addrspace(3) %p
        store <2 x float> <float 0x7FF8000020000000, float -0.0>, ptr addrspace(3) %p
        store <2 x bfloat> <bfloat 0xR3F80, bfloat undef>, ptr addrspace(3) %p
        store i128 -170141183460469231731687303715884105728, ptr getelementptr inbounds (i8, ptr @g, i64 8)
        store [3 x i8] c"a\00\22", ptr @g
        store i64 ptrtoint (ptr @g to i64), ptr @g
        ret void }""",
    "switches and odd names": r"""define i32 @"f \C3\A9"(i32 %"a b", ptr %list) {
        "the start": %v = va_arg ptr %list, i32
        switch i32 %"a b", label %"1" [ i32 -1, label %"1" i32 7, label %other ], !prof !0
        other: br label %"1"
        "1": %r = phi i32 [ %v, %"the start" ], [ %v, %"the start" ], [ 0, %other ]
        ret i32 %r }
        !0 = !{!"branch_weights", i32 1, i32 2, i32 3}""",
}
LEFT_ALONE = {
    "funclets": """declare void @g()
        declare i32 @__CxxFrameHandler3(...)
        define void @f() personality ptr @__CxxFrameHandler3 {
        invoke void @g() to label %done unwind label %switch
        switch: %s = catchswitch within none [label %catch] unwind to caller
        catch: %c = catchpad within %s [ptr null, i32 64, ptr null]
        call void @g() [ "funclet"(token %c) ]
        catchret from %c to label %done
        done: ret void }""",
    "asm goto": """define void @f() {
        callbr void asm "jmp ${0:l}", "!i"() to label %a [label %a]
        a: ret void }""",
    "computed goto": """define void @f(ptr %to) {
        indirectbr ptr %to, [label %a]
        a: ret void }""",
}

CXX = """
#include <atomic>
#include <string>
#include <vector>
struct Shape { virtual float area() const = 0; virtual ~Shape(); };
std::atomic<int> calls;
float total(const std::vector<Shape *> &shapes, std::string &log) {
  float sum = 0;
  for (auto *shape : shapes) try { sum += shape->area(); ++calls; } catch (int code) { log += std::to_string(code); }
  return sum;
}
"""


def normal(text):
    return re.sub(r" *; (preds|ModuleID).*", "", exchange.canonical_text(text)).strip()


def assert_survives(ir):
    module = Module(exchange.canonical_text(ir))
    for name in module.function_names:
        module.replace(module.parse(name))
    assert module.changed
    assert normal(str(module)) == normal(exchange.canonical_text(ir))


@pytest.mark.parametrize("name", CONSTRUCTS)
def test_constructs(name):
    assert_survives(CONSTRUCTS[name])


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_a_function_with_control_flow_that_we_do_not_model_stays_as_it_came(name):
    result = optimize(LEFT_ALONE[name], "slp-vectorizer")
    assert [remark.cause for remark in result.report.remarks] == ["unsupported"]
    assert normal(LEFT_ALONE[name]).partition("define")[2] == normal(result.text).partition("define")[2]


@pytest.mark.parametrize("flags", [["-g"], ["-fsanitize=address"], ["-O0", "-g"]])
def test_what_clang_makes_of_cxx(clang, flags):
    assert_survives(ir_from_c(clang, CXX, *flags, language="c++"))


def test_bitcode_reads_as_its_text():
    text = exchange.canonical_text(CONSTRUCTS["exceptions"])
    assert normal(exchange.bitcode(text)) == normal(text)


def test_a_vector_keeps_only_what_holds_for_every_lane():
    lanes = each(
        4,
        "%x$ = load i32, %a[$], align $(16 if i == 0 else 4)$(', !noundef !{}' * (i > 0)); "
        "%y$ = add nuw $('nsw' * (i != 2)) i32 %x$, $(i + 1); store i32 %y$, %b[$], align 1",
    )
    text = optimize(kernel("void (ptr noalias %a, ptr noalias %b)", lanes), "slp-vectorizer").text
    assert re.search(r"load <4 x i32>, ptr \S+, align 16\n", text)
    assert "add nuw <4 x i32>" in text
    assert re.search(r"store <4 x i32> .*, align 1\n", text)


def test_new_instructions_have_debug_locations(clang):
    source = "int f(int *restrict a, const int *b, int s) {\n"
    source += "".join(f"  s += a[{i}] = b[{i}] * b[{15 - i}];\n" for i in range(8)) + "  return s;\n}\n"
    text = optimize(ir_from_c(clang, source, "-g", "-march=x86-64-v3")).text
    vector_lines = [line for line in text.splitlines() if line.startswith("  ") and " x i32>" in line]
    assert any("reduce.add" in line for line in vector_lines)
    assert all("!dbg" in line for line in vector_lines)
