"""What a user tells clang about vectorizing holds for lanewise."""

import platform

import pytest

ROWS = """void rows(float *restrict out, const float *restrict in, int n, int m) {
  HINT
  for (int i = 0; i < n; i++) {
    float s = 0;
    for (int k = 0; k < m; k++) s = s * in[i] + 1 / (s + 2);
    STORE;
  }
}
"""
BRANCHES = """void ratios(float *restrict o, const float *a, const float *b) {
  for (int k = 0; k < 8; k++) if (__builtin_expect_with_probability(a[k] > 0, 1, ODDS)) o[k] = a[k] / b[k];
}
"""
IR = "$CC --target=x86_64-linux-gnu -O2 -mavx2 -S -emit-llvm -o - "


def rows(project, flags="", hint="", store="out[i] = s"):
    (project / "rows.c").write_text(ROWS.replace("HINT", hint).replace("STORE", store))
    return project.output(f"{IR} -Werror {flags} rows.c")


def test_no_vectorize_and_non_temporal_stores_keep_a_loop_scalar(project):
    assert "fdiv <" in rows(project)
    assert "fdiv <" not in rows(project, "-fno-vectorize")
    stores = [
        each for each in rows(project, store="__builtin_nontemporal_store(s, out + i)").split("\n") if " store " in each
    ]
    assert stores and all("!nontemporal" in each for each in stores)


def test_a_pragma_sets_the_width_and_is_not_said_to_fail(project):
    text = rows(project, hint="#pragma clang loop vectorize_width(4)")
    assert "fdiv <4 x" in text and "fdiv <8 x" not in text and "fdiv <16 x" not in text


@pytest.mark.parametrize(("odds", "is_flat"), [(0.5, True), (0.01, False)])
def test_only_a_lopsided_profile_keeps_branches(project, odds, is_flat):
    (project / "ratios.c").write_text(BRANCHES)
    assert ("fdiv <" in project.output(f"{IR} -DODDS={odds} ratios.c")) == is_flat


@pytest.mark.parametrize(
    ("flags", "reason"),
    [("-O1", "not -O1"), ("-O2 -fno-slp-vectorize", "turns lanewise off"), ("-O2 --target=riscv64", "not riscv64")],
)
def test_statistics_say_why_plain_clang_compiles(project, flags, reason):
    assert reason in project.output(f"$CC {flags} -flanewise-stats -c add.c 2>&1")
    assert not project.output(f"$CC {flags} -c add.c 2>&1; $CC {flags} -flanewise-stats -E add.c 2>&1 >/dev/null")


def test_thin_lto_gets_our_vectors_and_a_summary(project):
    text = project.output(f"{IR} -flto=thin add.c")
    assert (
        "<4 x float>" in text
        and "= gv: (name: " in text
        and '"ThinLTO", i32 0' not in text
        and "/lanewise-" not in text
    )


def test_response_files_are_split_as_clang_splits_them(project):
    (project / "wide.rsp").write_text("-O2 -c add.c -Imy\u3000headers -flanewise-stats")
    assert "slp-vectorizer" in project.output("$CC @wide.rsp 2>&1")
    (project / "ten.c").write_text('_Static_assert(C == 10 && sizeof S == 4, "");')
    (project / "windows.rsp").write_text("""-O2 -c ten.c -DC='\\n' "-DS=\\"a b\\"" """)
    project.output("$CC --rsp-quoting=windows @windows.rsp")


def test_a_linker_sees_the_real_path_and_spares_the_older_output(project):
    (project / "k.map").write_text("K_1 { global: add4; };")
    project.output("$CC -O2 -fPIC -shared -fuse-ld=lld -Wl,--version-script=k.map add.c -o libk.so")
    assert b"/lanewise-" not in (older := (project / "libk.so").read_bytes())
    assert project.run("$CC -O2 main.c -o libk.so").returncode and (project / "libk.so").read_bytes() == older


@pytest.mark.parametrize(
    ("calls", "is_vectorized"), [("rows(o, i, 64, 9)", True), ("rows(o, i, 1, 9)", False), ("", False)]
)
def test_a_profile_says_which_loops_are_worth_a_search(project, calls, is_vectorized):
    rows(project)
    (project / "train.c").write_text(
        f"float o[64], i[64]; void rows(); int main() {{ for (int k = 0; k < 999; k++) {calls}; }}"
    )
    merge = "$($CC -print-prog-name=llvm-profdata) merge -o counts *.profraw"
    project.output(f"$CC -w -fprofile-instr-generate train.c rows.c && ./a.out && {merge}")
    assert ("fdiv <" in rows(project, "-fprofile-instr-use=counts")) == is_vectorized


PREDICTS = """__attribute__((noinline)) void restore(int *d, const int *restrict c, int n) {
  for (int i = 8; i < n; i++) { int s = 0; for (int k = 0; k < 8; k++) s += c[k] * d[i - 1 - k]; d[i] += s >> 9; }
}
int d[99], c[8]; int main(int n, char **v) { restore(d, v[0] ? c : (int *)v, n); return d[n]; }
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it looks for x86's instructions")
@pytest.mark.parametrize("build", ["$CC {0} p.c", "$CC {0} -c p.c && $CC {0} p.o"])
def test_the_linker_does_not_pack_what_is_quicker_as_it_is(project, build):
    (project / "p.c").write_text(PREDICTS)
    for flag, is_packed in ("", False), ("-fslp-vectorize", True):
        project.output(build.format(f"-O3 -march=x86-64-v3 -flto=thin -fuse-ld=lld {flag}"))
        assert ("vpmulld" in project.output("objdump -d a.out")) == is_packed
