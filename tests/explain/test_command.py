"""`lanewise explain`: its inputs, its text and its errors."""

import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import optimize

from lanewise.llvm import exchange

X86 = "--target=x86_64-linux-gnu"
MODULE = """target triple = "x86_64-unknown-linux-gnu"
; a comment, so that the lines differ from LLVM's
define void @divide(ptr %a, ptr %b) optsize {
  %a1 = getelementptr double, ptr %a, i64 1
  %b1 = getelementptr double, ptr %b, i64 1

  %x0 = load double, ptr %b
  %y0 = fdiv double 1.0, %x0
  store double %y0, ptr %a
  %x1 = load double, ptr %b1
  %y1 = fdiv double 1.0, %x1
  store double %y1, ptr %a1
  switch i32 0, label %ret [
    i32 1, label %ret
  ]
ret:
  ret void
}
define float @sum(ptr %p) {
  %s0 = load float, ptr %p
"""
for lane in range(1, 8):
    MODULE += f"  %p{lane} = getelementptr float, ptr %p, i64 {lane}\n  %x{lane} = load float, ptr %p{lane}\n  %s{lane} = fadd float %s{lane - 1}, %x{lane}\n"
MODULE += "  ret float %s7\n}\n"
SOURCE = """int idle(int x) { return x + 1; }
void small(int *restrict a) { for (int i = 0; i < 4; i++) a[i] += 7; }
void large(float *restrict a, float *b) { for (int i = 0; i < 16; i++) a[i] += b[i] * b[i]; }
void stuck(double *a, double *b) { a[0] += b[0]; /* \x1b[2J [bold] */
  a[1] += b[1]; }
void loop(float *a, int n) { for (int i = 0; i < n; i++) a[i] *= 2; }
"""


@pytest.mark.parametrize("saved", [str.encode, lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()])
def test_ir_is_explained_against_its_own_lines(folder, saved):
    found = folder.explain(folder.write("m.ll", saved(MODULE)))
    [overlap], [chain] = found["divide"], found["sum"]
    assert [(each["file"], each["line"]) for each in overlap["culprits"]] == [("m.ll", 9), ("m.ll", 10)]
    assert overlap["advice"]["changes"] == ["mark `%a` noalias"]
    assert chain["advice"]["changes"] == ["flag these operations reassoc nsz"]


def test_following_the_advice_on_ir_vectorizes():
    assert " x " not in optimize(MODULE).text
    text = optimize(MODULE.replace("ptr %a, ptr", "ptr noalias %a, ptr").replace("fadd", "fadd reassoc nsz")).text
    assert "fdiv <2 x double>" in text and "reduce.fadd" in text


def test_bitcode_is_explained_against_llvms_listing(folder):
    said = folder.run(
        "explain", folder.write("m.bc", exchange.bitcode(MODULE)), "--function", "div*", "-mcpu=znver4"
    ).out
    assert "m.bc (as LLVM prints it):" in said and "| store double %y0, ptr %a, align 8" in said
    assert "sum" not in said


def test_the_optimizers_flags_count(folder):
    name = folder.write("m.ll", MODULE.replace("ptr %a, ptr", "ptr noalias %a, ptr"))
    assert folder.explain(name)["divide"][0]["proof"] == "proved"
    assert folder.explain(name, "-no-verify")["divide"][0]["proof"] == "unchecked"
    assert "-slp-threshold=500" in folder.explain(name, "-slp-threshold=500")["divide"][0]["message"]


def test_the_text_ranks_functions_and_is_plain_in_a_pipe(folder, clang):
    said = folder.run("explain", X86, folder.write("a.c", SOURCE), "-c", "-o", "a.o", "-MD", "-MF", "a.d", "-g").out
    assert re.findall(r"^(\w+)(?:  a\.c:\d+)?$", said, re.M) == ["stuck", "large", "loop", "small", "idle"]
    assert "- a.c:4:41: not vectorized: the store to `a` may overlap the load from `b`" in said
    assert "[bold]" in said and "\x1b" not in said
    assert "LLVM's loop vectorizer makes lanes" in said and "nothing to pack" in said
    assert os.listdir() == ["a.c"]


@pytest.mark.parametrize(("environment", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_is_refused(folder, environment, is_coloured):
    reading, writing = pty.openpty()
    command = [sys.executable, "-m", "lanewise", "explain", folder.write("m.ll", MODULE), "--function=sum"]
    subprocess.run(
        command, stdout=writing, env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}, check=True
    )
    said = os.read(reading, 1 << 16)
    os.close(reading), os.close(writing)
    assert b"reassociation" in said and (b"\x1b[" in said) == is_coloured


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "takes one C, C++ or IR file, and got 0"),
        (["m.ll", "b.c"], "and got 2"),
        (["absent.ll"], "cannot read absent.ll"),
        (["m.ll", "--function", "other"], "no function 'other' after inlining; among those left: divide, sum"),
        (["m.ll", "--function"], "expected one argument"),
        (["m.ll", "--html", "m.ll"], "would overwrite m.ll"),
        (["m.ll", "-O2"], "unknown flag '-O2'"),
        (["-x", "c", "-"], "needs a file"),
    ],
)
def test_bad_arguments_are_named(folder, arguments, message):
    folder.write("m.ll", MODULE)
    assert message in folder.run("explain", *arguments, status=2).err


def test_clangs_errors_are_passed_on(folder, clang):
    assert "a.c:1:" in folder.run("explain", folder.write("a.c", "int f( {"), status=2).err
    assert "needs -O2" in folder.run("explain", "a.c", "-O0", status=2).err


def test_the_packs_add_up_to_the_plans_cost():
    text = (Path(__file__).parents[2] / "src/lanewise/examples/concatenate.ll").read_text()
    [plan] = [each for each in optimize(text, explain=True).report.remarks if each.kind == "plan"]
    assert sum(each.vector_cost for each in plan.packs if not each.cut) == pytest.approx(plan.cost_after)
    assert all(operand < len(plan.packs) for each in plan.packs for operand in each.operands)
    assert optimize(text, explain=True).text == optimize(text).text
