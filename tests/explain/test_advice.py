"""Each miss names its cause, and following the advice as it is printed makes the code vector code."""

import re

import pytest

pytestmark = pytest.mark.usefixtures("clang")
X86 = "--target=x86_64-linux-gnu"
MATHS = "float sqrtf(float); double sqrt(double); float cbrtf(float);\n"

# name: (source, flags, cause, the advice, an instruction that only the vector code has)
ADVISED = {
    "overlap": ("void f(double *a,\n const double *b) { a[0] /= b[0]; a[1] /= b[1]; }", ["-Os"], "overlap", ["declare `a` restrict"], "divpd"),
    "errno": ("void f(float *restrict a, float *b) { for (int i = 0; i < 4; i++) a[i] = sqrtf(b[i]); }", [], "errno", ["compile with -fno-math-errno"], "sqrtps"),
    "errno, then overlap": ("void f(double *a, double *b) { a[0] = sqrt(b[0]); a[1] = sqrt(b[1]); }", ["-Os"], "errno", ["compile with -fno-math-errno", "declare `a` restrict"], "sqrtpd"),
    "sum": ("float f(float *x) { float s = 0; for (int i = 0; i < 16; i++) s += x[i]; return s; }", [], "reassociation", ["compile with -fassociative-math -fno-signed-zeros"], "addps"),
    "sum over a loop": ("float f(float *x, int n) { float s = 0; for (int i = 0; i < n; i++) s += x[i]; return s; }", [], "reassociation", ["compile with -fassociative-math -fno-signed-zeros"], "addps"),
    "maximum": ("float f(float *x) { float m = x[0]; for (int i = 1; i < 16; i++) m = x[i] > m ? x[i] : m; return m; }", [], "nan-order", ["compile with -ffinite-math-only -fno-signed-zeros"], "maxps"),
    "old CPU": ("void f(long *restrict a, long *b) { a[0] *= b[0]; a[1] *= b[1]; }", [], "no-gain", ["compile with -march=x86-64-v4"], "vpmullq"),
}  # fmt: skip
# name: (source, cause, words of the message, the culprit's line)
HOPELESS = {
    "call in the way": ("void g(void);\nvoid f(double *a, double *b) { a[0] = b[0] * 3;\ng();\na[1] = b[1] * 3; }", "call", "`g` is in the way", 4),
    "call as a lane": ("void f(float *restrict a, float *b) {\nfor (int i = 0; i < 4; i++) a[i] = cbrtf(b[i]); }", "call", "`cbrtf` has no vector form", 3),
    "volatile": ("void f(double *restrict a, volatile int *v) { a[0] *= 3;\n*v = 1;\na[1] *= 3; }", "dependence", "volatile", 3),
    "recurrence": ("void f(int *a) { a[1] += a[0]; a[2] += a[1]; a[3] += a[2]; a[4] += a[3]; }", "dependence", "needs the result of another", None),
    "gathers": ("void f(long *o, long a, long b) { o[0] = a + 1; o[1] = b + 2; }", "gathers", "putting scattered values", None),
    "extracts": ("void g(long, long);\nvoid f(long *a) { long x = a[0] + 1, y = a[1] + 2; a[2] = x; a[3] = y; g(x, y); }", "extracts", "scalar code still reads", None),
    "no such instruction": ("void f(int *restrict a, int *b) {\nfor (int i = 0; i < 4; i++) a[i] /= b[i]; }", "no-gain", "no quick sdiv", 3),
    "unlike lanes": ("void f(int *restrict a, int *b) { a[0] = a[0] ^ b[0]; a[1] = a[1] * b[1]; }", "unlike-lanes", "(xor, mul)", None),
    "latency": ("void f(unsigned *restrict s, int n) { unsigned a = s[0], b = s[1], c = s[2], d = s[3];\n#pragma nounroll\nwhile (n--) { a *= a + 1; b *= b + 1; c *= c + 1; d *= d + 1; } s[0] = a; s[1] = b; s[2] = c; s[3] = d; }", "latency", "from one iteration to the next", None),
    "optnone": ("__attribute__((optnone)) void f(int *a) { a[0]++; a[1]++; }", "unsupported", "optnone", None),
}  # fmt: skip


def follow(changes, source):
    """The source and the flags, as a user would make them from the advice."""
    flags = []
    for change in changes:
        if change.startswith("compile with "):
            flags += change.split()[2:]
        for name in re.findall(r"`(\w+)`", change):
            source = source.replace(f"*{name}", f"*restrict {name}", 1)
    return source, flags


def assembly(folder, source, flags):
    folder.run("cc", X86, "-O2", *flags, "-S", folder.write("followed.c", MATHS + source))
    return (folder.path / "followed.s").read_text()


@pytest.mark.parametrize(("source", "flags", "cause", "changes", "instruction"), ADVISED.values(), ids=ADVISED)
def test_following_the_advice_vectorizes(folder, source, flags, cause, changes, instruction):
    [finding] = folder.explain(folder.write("a.c", MATHS + source), X86, *flags)["f"]
    assert (finding["cause"], finding["advice"]["changes"]) == (cause, changes)
    assert instruction not in assembly(folder, source, flags)
    changed, added = follow(finding["advice"]["changes"], source)
    assert instruction in assembly(folder, changed, flags + added)


@pytest.mark.parametrize(("source", "cause", "words", "line"), HOPELESS.values(), ids=HOPELESS)
def test_a_miss_that_nothing_mends_gets_its_cause_and_no_advice(folder, source, cause, words, line):
    [finding] = [
        each
        for each in folder.explain(folder.write("a.c", MATHS + source), X86)["f"]
        if each["cause"] and not each["is_loop"]
    ]
    assert (finding["cause"], finding["advice"]) == (cause, None)
    assert words in finding["message"]
    assert line is None or [each["line"] for each in finding["culprits"]] == [line]


def test_restrict_is_advised_to_remove_a_guard(folder):
    source = "void f(float *r, const float *a) { for (int i = 0; i < 8; i++) r[i] += a[i] * a[i]; }"
    [finding] = folder.explain(folder.write("a.c", source), X86)["f"]
    assert (finding["vectorized"], finding["proof"], finding["guards"]) == (
        True,
        "proved",
        ["`r` does not overlap `a`"],
    )
    assert "mulss" in assembly(folder, source, [])
    assert "mulss" not in assembly(folder, *follow(finding["advice"]["changes"], source))


def test_an_overlap_is_not_blamed_where_vectors_would_lose_anyway(folder):
    source = "void f(int *a, int *b) { a[0] /= b[0]; a[1] /= b[1]; }"
    [finding] = folder.explain(folder.write("a.c", source), X86)["f"]
    assert (finding["cause"], finding["advice"]) == ("no-gain", None)
    assert ["compile with -march=x86-64-v3"] in finding["tried"]


def test_restrict_is_placed_in_every_kind_of_declaration(folder):
    body = "{ a[0] /= b[0]; a[1] /= b[1]; }\n"
    source = f"\ufefftypedef double *row;\r\nvoid array(double a[2], double b[2]) {body}void named(row /* a, */ a, row b) {body}"
    cxx = f"struct V {{ double x[2]; double &operator[](int i) {{ return x[i]; }} }};\nnamespace n {{ void reference(V &a, V &b) {body} }}"
    found = folder.explain(folder.write("a.c", source), X86, "-Os")
    assert [found[name][0]["advice"]["changes"] for name in ("array", "named")] == [["declare `a` restrict"]] * 2
    found = folder.explain(
        folder.write("a.cpp", cxx.replace("V &b", "double *b")), X86, "-Os", "--function=n::reference"
    )
    assert found["reference"][0]["advice"]["changes"] == ["declare `a` __restrict"]
    assert (folder.path / "a.c").read_bytes() == source.encode()


def test_restrict_on_a_callee_is_not_credited_to_its_caller(folder):
    source = """void callee(double *a, double *b) { a[0] /= b[0]; a[1] /= b[1]; }
    void caller(double *p, long i, long j) { callee(p + i, p + j); }"""
    found = folder.explain(folder.write("a.c", source), X86, "-Os")
    assert found["callee"][0]["advice"]["changes"] == ["declare `a` restrict"]
    assert (found["caller"][0]["cause"], found["caller"][0]["advice"]) == ("overlap", None)


def test_inlined_copies_are_one_finding_and_a_loop_is_priced_by_the_iteration(folder):
    source = """void g(void); static inline void set(long *o, long a, long b) { o[0] = a + 1; o[1] = b + 2; g(); }
    void once(long *o, long a, long b) { set(o, a, b); }
    void often(long *o, long *p, long a, long b, long n) { set(p, b, a); while (n--) set(o, n, b); }"""
    found = folder.explain(folder.write("a.c", source), X86)
    [once], [often] = found["once"], [each for each in found["often"] if not each["is_loop"]]
    assert (once["copies"], often["copies"]) == (1, 2)
    assert 0 < often["cost_before"] <= once["cost_before"]


def test_a_loop_whose_iterations_become_lanes_is_a_finding_and_so_is_one_whose_cannot(folder):
    source = """void lanes(float *x, int n) { for (int i = 0; i < n; i++) {
      float t = x[i]; for (int k = 0; k < n; k++) t = 3 / (t * t + 4); x[i] = t; } }
    int g(int); void calls(int *x, int n) { for (int i = 0; i < n; i++) x[i] = g(x[i]); }"""
    found = folder.explain(folder.write("a.c", source), X86)
    [lanes], [calls] = found["lanes"], found["calls"]
    assert (lanes["vectorized"], lanes["proof"], calls["cause"]) == (True, "proved", "call")
