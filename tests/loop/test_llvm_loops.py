"""Under clang our loop vectorizer runs first, and LLVM's is a rival with a price."""

import re

import pytest
from kinds import KINDS
from support import assert_same_behaviour, ir_from_c, lanewise, optimize

from lanewise.drivers.clang.build import compile_job, following
from lanewise.ir.changes import Reloop
from lanewise.ir.importing import Importer
from lanewise.ir.module import Module
from lanewise.options import Options
from lanewise.verify import check
from lanewise.verify.verdict import Verdict

FLAGS = ("-O3", "-march=x86-64-v3")
PLAIN = "void f(float *o, float *a, long n) { for (long i = 0; i < n; i++) o[i] = a[i] * 3; }"
ASKED = PLAIN.replace("for", '_Pragma("clang loop vectorize_width(4)") for')
RECORDS = """void f(short *restrict o, short *a, int n) {
    for (int i = 0; i < n; i += 2) { o[i] += a[i] >> 3; o[i + 1] += a[i + 1] >> 3; } }"""
KEYED = "void f(char *o, char *key, long n) { for (long i = 0; i < n; i++) o[i] ^= key[i & 3]; }"  # LLVM's check fails
FOR = "for (long i = 0; i < n; i++)"
CHEAP = -20  # a threshold under which our own plan wins


def changes(clang, tmp_path, source, *flags, threshold=0):
    (path := tmp_path / "a.c").write_text(source)
    options = following(compile_job([clang], [*FLAGS, *flags, str(path)]), Options())
    settings = {"preview": options.preview, "loop_vectorizer_follows": options.loop_vectorizer_follows}
    ir = ir_from_c(clang, source, *FLAGS, "-fno-discard-value-names", *flags)
    result = optimize(ir, slp_threshold=threshold, **settings)
    return [(each.kind, each.cause) for each in result.report.remarks if each.kind != "few-iterations"], (ir, result)


@pytest.mark.parametrize(
    ("source", "flags", "threshold", "kind"),
    [
        (PLAIN, (), 0, "left-to-llvm"),
        (PLAIN, (), CHEAP, "loops"),
        (PLAIN, ("-mllvm=-vectorize-loops=false",), 0, "loops"),
        (PLAIN, ("-m32",), CHEAP, "left-to-llvm"),
        (ASKED, (), CHEAP, "left-to-llvm"),
        (KEYED, (), 0, "loops"),
    ],
)
def test_who_gets_the_loop(clang, tmp_path, source, flags, threshold, kind):
    assert changes(clang, tmp_path, source, *flags, threshold=threshold)[0][0] == (kind, "")


def test_llvm_gets_a_loop_whose_proof_fails(clang, tmp_path, monkeypatch):
    real = check.check_change
    monkeypatch.setattr(
        check, "check_change", lambda f, it: Verdict("undecided") if isinstance(it, Reloop) else real(f, it)
    )
    assert changes(clang, tmp_path, PLAIN, threshold=CHEAP)[0][:2] == [("loops", "unproved"), ("left-to-llvm", "")]


def test_samples_that_fail_their_test_get_llvms_loop(clang, tmp_path):
    found, (ir, result) = changes(clang, tmp_path, KINDS["small samples"][0].replace("EACH", FOR).replace("*R", "*"))
    assert found[:2] == [("loops", ""), ("left-to-llvm", "")]
    assert_same_behaviour(ir, result.text)


NEST = """for (int i = 0; i < n; i++) { float t = x[i]; for (int k = 0; k < n; k++) t = 3 / (t * t + 4); x[i] = t; }"""
BOTH = RECORDS.replace("int n) {", f"float *restrict x, int n) {{ {NEST}")


@pytest.mark.parametrize("flag", ["-g", "-g0"])
@pytest.mark.parametrize(("source", "is_later"), [(PLAIN, False), (RECORDS, False), (BOTH, True)])
def test_llvm_vectorizes_at_once_unless_we_have_taken_a_loop_too(clang, tmp_path, source, is_later, flag):
    ir, result = changes(clang, tmp_path, source, flag)[1]
    assert result.report.leaves_shuffles == is_later and "lanewise" not in result.text.partition("define")[2]
    assert ("x i16>" in result.text) == (source is RECORDS)
    assert_same_behaviour(ir, result.text, fill="f32")


@pytest.mark.parametrize("source", [PLAIN, RECORDS, BOTH])
def test_a_loop_that_is_left_to_llvm_gets_its_vectors(tmp_path, source):
    (tmp_path / "a.c").write_text(source)
    ours, theirs = (
        lanewise("cc", *FLAGS, *flags, "-S", "-emit-llvm", "-o", "-", tmp_path / "a.c").stdout
        for flags in ((), ["-fno-slp-vectorize"])
    )
    assert set(re.findall(r"store <\d+ x \w+>", ours)) >= set(re.findall(r"store <\d+ x \w+>", theirs)) != set()


def test_llvms_remarks_start_with_their_place(clang, tmp_path):
    (tmp_path / "a.c").write_text(PLAIN)
    said = lanewise("cc", *FLAGS, "-c", "-Rpass=loop-vectorize", "a.c", cwd=tmp_path).stderr
    assert re.match(r"a.c:1:\d+: remark: vectorized loop", said)


def test_an_adopted_function_does_not_rely_on_an_alignment_that_only_the_copy_has():
    text = "\n@t = constant [8 x double] zeroinitializer, align 16\ndefine void @f() {\n  ret void\n}\n"
    reading = text.replace("  ret", "  %x = load <8 x double>, ptr @t, align 16\n  ret")
    assert Importer(Module(text), Module(reading), ()).adopt("f")
    assert not Importer(Module(text), Module(reading.replace("align 16", "align 64")), ()).adopt("f")


def test_the_preview_leaves_the_alignment_of_globals_alone(clang, tmp_path):
    (path := tmp_path / "a.c").write_text(PLAIN)
    ir = "@t = internal global [8 x double] zeroinitializer, align 16\n"
    ir += "define <8 x double> @g() {\n  %x = load <8 x double>, ptr @t, align 16\n  ret <8 x double> %x\n}\n"
    previewed = following(compile_job([clang], [*FLAGS, str(path)]), Options()).preview(ir)
    assert Module(previewed).variable("@t").align == 16


def test_a_loop_is_kept_from_llvm_where_its_gathers_are_slower_than_scalar_code(clang, tmp_path):
    source = (
        "void f(long *restrict o, long *a, unsigned *k, long n) { for (long i = 0; i < n; i++) o[k[i]] = a[k[n - i]]; }"
    )
    assert changes(clang, tmp_path, source, "-march=znver5")[0] == [("kept-scalar", "")]
    assert "scatter" not in lanewise("cc", "-O3", "-march=znver5", "-S", tmp_path / "a.c", "-o", "-").stdout
