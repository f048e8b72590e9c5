"""Each kind of loop is vectorized in its own way, with a proof, and runs as the scalar loop does."""

import re
from itertools import product

import pytest
from kinds import FLAGS, HEAD, KINDS, NESTS, ir_of
from support import assert_same_behaviour, ir_from_c, lanewise, optimize

from lanewise.vector import idioms
from lanewise.verify import check
from lanewise.verify.verdict import Verdict

V3 = "-march=x86-64-v3"


@pytest.fixture
def whatever_it_costs(monkeypatch):
    monkeypatch.setattr("lanewise.choose.wins", lambda *_, **__: True)


def vectorized(ir, **options):
    result = optimize(ir, "iteration-lanes", **options)
    assert {each.proof for each in result.report.remarks} <= {"proved", "proved-fast-math"}
    return result


def lanes(clang, source, *flags, **options):
    return vectorized(ir_from_c(clang, HEAD + source, *FLAGS, *(flags or [V3])), **options)


@pytest.mark.usefixtures("whatever_it_costs")
@pytest.mark.parametrize("kind", KINDS)
def test_taken(clang, kind):
    ir, (source, pattern) = ir_of(clang, kind), KINDS[kind]
    result = vectorized(ir)
    assert result.statistics["iteration-lanes", "loops"] and re.search(pattern, result.text.partition("define")[2])
    if "warn" not in source:
        for n in ({}, {"n": 67})[: 1 + (" n" in source)]:
            assert_same_behaviour(ir, result.text, arguments=n, seeds=5)
    if " *R " not in source:
        assert_same_behaviour(ir, result.text, overlap=True, seeds=12)


@pytest.mark.parametrize("kind", NESTS)
def test_nest(clang, kind):
    result = vectorized(ir := ir_of(clang, kind))
    assert result.statistics["iteration-lanes", NESTS[kind][1]]
    for n, w, overlap in product((4, 5, 11), (3, 4, 5, 8, 16, 19), (False, True)):
        assert_same_behaviour(ir, result.text, arguments={"n": n, "w": w}, overlap=overlap, seeds=1)


@pytest.mark.usefixtures("whatever_it_costs")
def test_rows_that_meet_get_no_check_that_cannot_pass(clang):
    source = "void f(int *a, long n) { for (long i = 1; i < n; i++) for (long j = 1; j < n; j++) a[i*n + j] = a[i*n - n + j] ^ a[i*n + j - 1]; }"
    assert not any("outer" in each.message and each.kind == "loops" for each in lanes(clang, source).report.remarks)


def test_a_version_for_short_rows_goes_if_its_vectors_are_not_proved(clang, monkeypatch):
    real = check.check_change
    monkeypatch.setattr(check, "check_change", lambda f, it: Verdict("undecided") if it.kind == "plan" else real(f, it))
    result = optimize(ir_of(clang, "a block of samples"), "iteration-lanes")
    assert result.statistics["verify", "dropped-unproved"] and not result.statistics["iteration-lanes", "short-rows"]


def test_what_a_vector_loop_leaves_over_gets_no_overlap_test_of_its_own(clang):
    source = """void f(u8 *o, u8 *a, long n) { for (long i = 0; i < n; i++, o += 4, a += 4)
        for (int j = 0; j < 4; j++) o[j] = a[j] * a[j] * 3 / 771; }"""
    ir = ir_from_c(clang, HEAD + source, *FLAGS, V3)
    counts = optimize(ir, "iteration-lanes,version-blocks").statistics
    assert counts["iteration-lanes", "loops"] == 1
    assert counts["version-blocks", "overlap-test"] == counts["iteration-lanes", "few-iterations"] == 1  # that copy's


def test_a_clip_by_an_unsigned_comparison_is_proved_in_narrow_lanes(clang):
    source = """void f(u8 *R o, u8 *a) { for (int i = 0; i < 16; i++) {
        int v = (a[i] + a[i + 5] - 5 * (a[i + 1] + a[i + 4]) + 20 * (a[i + 2] + a[i + 3]) + 16) >> 5;
        o[i] = v & ~255 ? -v >> 31 : v; } }"""
    ir = ir_from_c(clang, HEAD + source.replace("for", '_Pragma("unroll") for'), *FLAGS, V3)
    assert "icmp ugt <16 x i16>" in optimize(ir, "slp-vectorizer").text


@pytest.mark.usefixtures("whatever_it_costs")
def test_the_stride_of_written_rows_is_not_taken_for_one_element(clang):
    source = (
        "void f(u8 *o, u8 *a, long n, long w, long s) { EACH for (long j = 0; j < w; j++) o[i * s + j] = a[j] / 3; }"
    )
    assert not any("strides" in it for each in lanes(clang, source).report.remarks for it in each.guards)


IDIOMS = {  # the loop, and its instruction on x86 and on AArch64
    "float-extreme": ("float", "float", "o[i] = a[i] < b[i] ? a[i] : b[i]", "vminps", "fcmgt"),
    "absolute-difference": ("u8", "u8", "o[i] = __builtin_abs(a[i] - b[i])", "vpminub", "uabd"),
    "rounding-average": ("u8", "u8", "o[i] = (a[i] + b[i] + 1) >> 1", "vpavgb", "urhadd"),
    "high-product": ("short", "short", "o[i] = a[i] * b[i] >> 16", "vpmulhw", "smull2"),
    "saturating-pack": ("u8", "short", "o[i] = a[i] < 0 ? 0 : a[i] > 255 ? 255 : a[i]", "vpackuswb", "sqxtun"),
    "sum-of-differences": ("int", "u8", "s += __builtin_abs(a[i] - b[i])", "vpsadbw", "uab[da]"),
    "pair-products": ("int", "short", "o[i] = a[i] * 2217 + b[i] * 5352", r"vpunpck.wd(.|\n)*vpmaddwd", "smlal"),
}


@pytest.mark.parametrize("target", [V3, "--target=aarch64-linux-gnu"])
def test_each_idiom_serves_loops(tmp_path, target):
    assert IDIOMS.keys() == {each.name for each in idioms.IDIOMS}
    loops = "int f{}({} *R o, {type} *a, {type} *b, long n) {{ int s = 0; EACH {}; return s; }}\n"
    source = "".join(loops.format(at, it[0], it[2], type=it[1]) for at, it in enumerate(IDIOMS.values()))
    (path := tmp_path / "a.c").write_text(HEAD + source)
    text = lanewise("cc", "-O3", target, "-mllvm=-vectorize-loops=false", "-S", path, "-o", "-").stdout
    for at, (name, each) in enumerate(IDIOMS.items()):
        assert re.search(each[3 if target == V3 else 4], text.split(f"\nf{at}:")[1].split(".Lfunc_end")[0]), name


REFUSED = {
    "a search with a long stride": "long f(int *a, long n) { EACH if (a[i * 99] > 9) return i; return -1; }",
    "a call that may be frequent": "void g(void); void f(float *R o, float *a, long n) { EACH { if (a[i] > 0) g(); o[i] = 1 / a[i]; } }",
    "two calls that set errno": "void f(float *R o, float *a, long n) { EACH o[i] = expf(a[i]) / logf(a[i]); }",
    "a call beside accesses that may be of errno": "void f(int *o, float *a, long n) { EACH o[i] = 1 / expf(a[i]); }",
}


@pytest.mark.usefixtures("whatever_it_costs")
@pytest.mark.parametrize("kind", REFUSED)
def test_refused(clang, kind):
    assert not lanes(clang, REFUSED[kind]).changed


@pytest.mark.usefixtures("whatever_it_costs")
def test_no_search_reads_past_its_object_where_memory_may_be_tagged(clang):
    assert not lanes(clang, KINDS["a search"][0], "--target=aarch64-linux-gnu").changed


def test_a_row_length_is_not_taken_for_a_stride_of_one(clang):
    result = lanes(clang, "void f(float *R o, float *a, long n) { EACH o[i] = 1 / a[i * n] / 3; }", slp_threshold=-9)
    assert result.changed and not any("strides" in it for each in result.report.remarks for it in each.guards)


def test_with_masks_a_tail_is_one_group(clang):
    ir = ir_from_c(
        clang,
        HEAD + "int f(u8 *R o, u8 *a, long n) { int s = 0; EACH s += o[i] = a[i] / 7; return s; }",
        *FLAGS,
        "-march=x86-64-v4",
    )
    result = vectorized(ir)
    assert result.statistics["iteration-lanes", "loop-tails"] and "masked.store" in result.text
    for n in (1, 5, 8, 23, 37):
        assert_same_behaviour(ir, result.text, arguments={"n": n}, seeds=1)


def test_short_rows_get_a_loop_in_front_of_llvms(tmp_path):
    (path := tmp_path / "a.c").write_text(
        "void f(unsigned char *o, unsigned char *a, int w, int h) {"
        " for (int y = 0; y < h; y++, o += 64, a += 64) if (a[63]) for (int x = 0; x < w; x++) o[x] = (a[x] * 3 + a[x + 1]) >> 2; }"
    )
    said = lanewise("cc", "-O3", V3, "-flanewise-stats", "-c", path, "-o", tmp_path / "a.o").stderr
    assert "loop-tails" in said and "left-to-llvm" in said


@pytest.mark.usefixtures("whatever_it_costs")
@pytest.mark.parametrize(
    ("flag", "has_libm", "is_called"),
    [
        ("-fapprox-func", True, True),
        ("-fapprox-func", False, False),
        ("-fno-approx-func", True, False),
        ("-fveclib=libmvec", False, True),
    ],
)
def test_a_vector_library_is_called_only_where_the_flags_allow_other_bits(clang, flag, has_libm, is_called):
    source = "void f(float *R o, float *a, long n) { EACH o[i] = 1 / expf(a[i]); }"
    result = lanes(clang, source, V3, "--target=x86_64-linux-gnu", "-fno-math-errno", flag, links_libmvec=has_libm)
    assert ("call <8 x float> @_ZGVdN8v_expf" in result.text) == is_called
