"""Every loop gets one true verdict, with its cause in the source's words, and advice that works as it is printed."""

import json
import subprocess

import pytest

pytestmark = pytest.mark.usefixtures("clang")
V3 = ("--target=x86_64-linux-gnu", "-O3", "-march=x86-64-v3")
EACH = "for (int i = 0; i < n; i++)"
# name: (parameters, body, for each loop who vectorizes it or the cause, words of the first's message)
LOOPS = {
    "plain": ("float *o, float *a", f"{EACH} o[i] += a[i];", ["llvm"], "up to 8 wide"),
    "outer": ("float *x", f"{EACH} {{ float t = x[i];\nfor (int k = 0; k < n; k++) t = 3 / (t * t + 4); x[i] = t; }}", ["lanewise", "outer"], "of the outer loop"),
    "rows": ("float **o", f"{EACH}\nfor (int k = 0; k < 999; k++) o[i][k] *= 2;", ["inner", "llvm"], "a loop inside it"),
    "unrolled": ("float *restrict o, float *a", "for (int i = 0; i < 4; i++) o[i] += a[i];", ["unrolled"], "4 lanes"),
    "fill": ("int *o", f"{EACH} o[i] = 0;", ["library"], "`memset`"),
    "dead": ("int *o", f"{EACH} {{ int x = o[i]; }}", ["removed"], "no code"),
    "prefix": ("float *a", "for (int i = 1; i < n; i++) a[i] += a[i - 1];", ["dependence"], "the load from `a` reads what the store to `a` wrote 1 iteration before"),
    "third": ("int *a", "for (int i = 3; i < n; i++) a[i] = a[i - 3] / a[i];", ["dependence"], "wrote 3 iterations before"),
    "hash": ("char *p", f"unsigned größe = 0; {EACH} größe = (größe ^ größe >> 3) * 31 + p[i]; *p = größe;", ["dependence"], "the value of `größe`"),
    "histogram": ("int *h, unsigned char *p", f"{EACH} h[p[i]]++;", ["dependence"], "a distance that varies"),
    "sum": ("float *a", f"float s = 0; {EACH} s += a[i]; *a = s;", ["reassociation"], "the sum `s`"),
    "table": ("unsigned char *restrict o, unsigned char *t", f"{EACH} o[i] = t[o[i]];", ["gathers"], "the load from `t` is scattered"),
    "local": ("int *o", f"{EACH} {{ volatile int t[2]; t[i & 1] = i; }}", ["call"], "declares a variable in memory"),
    "copy": ("struct { int x[40]; } *o", f"{EACH} o[i] = o[2 * i];", ["call"], "copies a block of memory"),
    "pragma": ("int *o", f"\n#pragma clang loop vectorize(disable)\n{EACH} o[i] *= 3;", ["unsupported"], "a pragma forbids it"),
    "pivot": ("float *restrict p, float *restrict w", f"{EACH} p[i] = p[n / 2] * .5f + w[i];", ["lanewise"], "side by side"),
}  # fmt: skip


def functions(folder, name, source, *flags):
    document = json.loads(folder.run("explain", "--json", folder.write(name, source), *V3, *flags).out)
    return {each["qualified_name"]: each for each in document["functions"]}


def test_each_loop_has_one_verdict(folder):
    source = "".join(f"void {name}_({given}, int n) {{ {body} }}\n" for name, (given, body, _, _) in LOOPS.items())
    found = functions(folder, "a.c", source)
    for name, (_, _, verdicts, words) in LOOPS.items():
        loops = found[f"{name}_"]["loops"]
        assert [each["by"] or each["cause"] for each in loops] == verdicts, name
        assert words in loops[0]["message"] and "llvm." not in loops[0]["message"], name
    assert found["plain_"]["loops"][0]["guards"] == ["the arrays do not overlap"]
    assert found["plain_"]["findings"][0]["vectorized"] and found["outer_"]["loops"][0]["proof"] == "proved"
    assert "part of the array" in found["pivot_"]["loops"][0]["guards"][0]
    [third] = found["third_"]["findings"]
    assert (third["distance"], len(third["culprits"]), third["advice"]) == (3, 2, None)


def test_a_slower_plan_does_not_read_as_a_win(folder):
    source = "".join(f"void {name}_({given}, int n) {{ {body} }}\n" for name, (given, body, _, _) in LOOPS.items())
    misses = [it for each in functions(folder, "a.c", source, "-march=native").values() for it in each["findings"]]
    priced = [each for each in misses if each["is_loop"] and each["cause"] and each["cost_after"]]
    assert priced and all(each["cost_after"] >= each["cost_before"] for each in priced)
    assert not any("-march" in change for each in misses for tried in each["tried"] for change in tried)


GATHER = f"  {EACH} {{\r\n    to[i] = i / 5;\r\n    at[i] = (from[at[i]] / 3 ^ i) / 7 / (1 << 2) % 11;\r\n  }}\r\n"
ADVISED = {
    "restrict": (f"void f(int *to, int *from, int *at, int n) {{\n{GATHER}}}", [], False),
    "veto": ("void f(int *a, int n) {\n  for (int i = 0; i < n; i++) a[i] *= 3;\n}", ["-mno-sse2"], False),
    "sum": ("float f(float *a, int n) { float s = 0;\n  for (int i = 0; i < n; i++) s += a[i];\n  return s; }", [], True),
    "pragma": (f"void f(int **m, int n) {{\r\n  int *to = m[0], *from = m[1], *at = m[2];\r\n{GATHER}}}", [], False),
}  # fmt: skip


@pytest.mark.parametrize(("source", "flags", "changes_results"), ADVISED.values(), ids=ADVISED)
def test_advice_is_a_diff_or_a_flag_that_vectorizes_the_loop(folder, source, flags, changes_results):
    function = functions(folder, "a.c", source, *flags)["f"]
    advice = function["findings"][function["loops"][0]["finding"]]["advice"]
    assert advice["gain"] > 1.1 and advice["changes_results"] == changes_results
    subprocess.run(["patch", "-p0", "--binary", "-s"], input=(advice["diff"] or "").encode(), check=True)
    kept = [each for each in flags if not any(each in change for change in advice["changes"])]
    assert functions(folder, "a.c", (folder.path / "a.c").read_bytes(), *kept, *advice["flags"])["f"]["loops"][0][
        "vectorized"
    ]


def test_an_inlined_function_is_found_in_its_callers_and_methods_have_their_classes(folder):
    source = f"""static void scale(int *a, int n) {{ {EACH} a[i] *= 3; }}
    struct A {{ void add(int *, int); }}; struct B {{ void add(int *, int); }};
    void A::add(int *a, int n) {{ scale(a, n); }}
    void B::add(int *a, int n) {{ {EACH} A().add(a + i, 1), a[i] = a[i / 2]; }}"""
    found = functions(folder, "a.cpp", source, "--function=scale")
    assert found.keys() == {"A::add", "B::add"} and found["A::add"]["inlined"] == ["scale"]
    assert found["A::add"]["loops"][0]["position"]["line"] == 1
