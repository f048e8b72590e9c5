"""`-flanewise-cpus`: one binary has each CPU's speed and the baseline's bits, and is otherwise as it was."""

import json
import os
import platform
import re
import shutil
import sys
from pathlib import Path

import pytest

from lanewise.cli.main import main
from lanewise.drivers.cpus import copies
from lanewise.llvm.machines import host_cpu

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the levels are those of x86-64")
needs_qemu = pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="there is no qemu-x86_64")
CPUS = "-O3 -flanewise-cpus=x86-64-v2,x86-64-v3,x86-64-v4"
FEATURES = host_cpu()[1].split(",")
HERE = 1 + sum(each in FEATURES for each in ("+sse4.2", "+avx2", "+avx512vl"))
# Each level is quicker at one more of these loops. `note` keeps the address that it returns to.
KERNEL = """void *noted; __attribute__((noinline)) void note(void) { noted = __builtin_return_address(0); }
struct Big { long x[5]; };
static __attribute__((noinline)) void mix(float *restrict o, const float *a, int n) {
  for (int i = 0; i < n; i++) o[i] = o[i] * a[i] + a[i];
}
short kernel(float *restrict o, const float *a, long *restrict w, int *restrict k, signed char n, struct Big big) {
  for (int i = 0; i < n; i++) k[i] = k[i] * k[i] * k[i] * i;
  for (int i = 0; i < n; i++) w[i] = (double)w[i] / 3 + big.x[4];
  for (int i = 0; i < n; i++) o[i] = o[i] * o[i] + a[i] / 3;
  mix(o, a, n);
  note();
  return -n;
}
void *address(void) { return kernel; }
"""
MAIN = """#include <stdio.h>
struct Big { long x[5]; }; extern void *noted; void *address(void);
short kernel(float *, const float *, long *, int *, signed char, struct Big);
float o[99], a[99]; long w[99]; int k[99], early;
static int run(void) {
  for (int i = 0; i < 99; i++) o[i] = 1 + 1.f / (i + 3), a[i] = -3 - 1.f / (i + 7), w[i] = k[i] = i * i;
  return kernel(o, a, w, k, 99, (struct Big){{1, 2, 3, 4, 5}});
}
__attribute__((constructor(101))) static void first(void) { early = run(); }
int main(void) {
  unsigned long sum = run();
  for (int i = 0; i < 99; i++) sum = sum * 31 + ((union { float f; unsigned u; }){o[i]}).u + w[i] + k[i];
  printf("%lx %d %d\\n%ld", sum, early, address() == kernel, (char *)noted - (char *)address());
}
"""


@pytest.fixture
def built(project):
    (project / "kernel.c").write_text(KERNEL)
    (project / "run.c").write_text(MAIN)
    return project


def level_at(project, binary, offset):
    """That of the version of `kernel` which holds the code so far from its start."""
    listed = re.findall(r"^(\w+) (\w+) \w kernel(?:\.x86_64_v(\d)\S*)?$", project.output(f"nm -S {binary}"), re.M)
    versions = {int(level or 1): range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, level in listed}
    return next(level for level, code in versions.items() if versions[1].start + int(offset) in code)


def ran(project, command="./a.out", binary="a.out", **environment):
    """What it computed, and the level that did so."""
    result, offset = project.output(command, **environment).split("\n")
    return result, level_at(project, binary, offset)


def expected(project, clang):
    project.output(f"{clang} -O0 kernel.c run.c -o plain")
    return project.output("./plain").split("\n")[0]


@needs_qemu
def test_each_cpu_runs_its_version_and_gets_the_baselines_bits(built, clang):
    built.output(f"$CC {CPUS} -g -ffp-contract=fast -c kernel.c && $CC {CPUS} kernel.o run.c")
    wanted = expected(built, clang)
    assert wanted.endswith(" -99 1") and ran(built) == (wanted, HERE)
    for cpu, level in {
        "qemu64": 1,
        "Nehalem": 2,
        "Haswell": 3,
        "Haswell,-xsave": 2,
        "Haswell,-bmi2": 2,
        "EPYC": 3,
    }.items():
        assert ran(built, f"qemu-x86_64 -cpu {cpu} ./a.out") == (wanted, level), cpu
    for cap, level in {"x86-64": 1, "x86-64-v2": 2, "x86-64-v3": 3, "x86-64-v4": 4, "": 4, "avx2": 1}.items():
        assert ran(built, LANEWISE_MAX_CPU=cap) == (wanted, min(level, HERE)), cap
    assert ran(built, "qemu-x86_64 -cpu Nehalem ./a.out", LANEWISE_MAX_CPU="x86-64-v4") == (wanted, 2)
    code = built.output("objdump -d --disassemble=kernel.x86_64_v3 a.out")
    assert "<mix.x86_64_v3>" in code and "vfm" not in code
    assert "No errors" in built.output("$($CC -print-prog-name=llvm-dwarfdump) --verify kernel.o")
    start = re.search(r"^(\w+) t kernel.x86_64_v3", built.output("nm a.out"), re.M)[1]
    assert re.match(
        r"kernel.*\n.*kernel.c:6", built.output(f"$($CC -print-prog-name=llvm-addr2line) -f -e a.out {start}")
    )


@pytest.mark.skipif(HERE < 3, reason="this CPU has no fused multiply-add")
def test_a_version_that_fused_would_show(built, clang, monkeypatch):
    monkeypatch.setattr(copies, "unfuse", lambda _: False)
    monkeypatch.setattr("lanewise.drivers.cpus.versions.unfuse", lambda _: False)
    monkeypatch.chdir(built.folder)
    assert main(["cc", *CPUS.split(), "kernel.c", "run.c"]) == 0
    assert ran(built)[0] != expected(built, clang) == ran(built, LANEWISE_MAX_CPU="x86-64")[0]


MUSL = "/usr/lib/x86_64-linux-musl"
WAYS = {
    "shared": ("$CC {0} -fPIC -shared kernel.c -o libk.so && $CC -O0 run.c -L. -lk -Wl,-rpath,.", "libk.so"),
    "static": ("$CC {0} -c kernel.c && ar rc libk.a kernel.o && $CC -O0 -static run.c libk.a", "a.out"),
    "thin": ("$CC {0} -flto=thin -fuse-ld=lld kernel.c run.c", "a.out"),
    "full": ("$CC {0} -flto -fuse-ld=lld kernel.c run.c", "a.out"),
    "musl": (f"$CC {{0}} --target=x86_64-linux-musl -isystem /usr/include/x86_64-linux-musl -static -nostdlib {MUSL}/crt1.o kernel.c run.c {MUSL}/libc.a $($CC -print-libgcc-file-name)", "a.out"),
}  # fmt: skip


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_linking_works(built, clang, way):
    if way == "musl" and not os.path.exists(MUSL):
        pytest.skip("there is no musl")
    command, binary = WAYS[way]
    built.output(command.format("-O3 -flanewise-cpus=x86-64-v3"))
    wanted = expected(built, clang)
    assert built.output("./a.out", LANEWISE_MAX_CPU="x86-64").split("\n")[0] == wanted
    assert ran(built, binary=binary) == (wanted, 3 if HERE >= 3 else 1)
    if way == "shared":
        built.output(f"{clang} -O3 -fPIC -shared kernel.c -o plain.so")
        exported = (built.output(f"nm -D --defined-only -j {each}") for each in ("libk.so", "plain.so"))
        assert next(exported) == next(exported)


def test_the_linker_fuses_nothing_that_it_finds_in_another_source(project, clang):
    (project / "step.c").write_text("float step(float a, float b) { return a * a + b; }")
    (project / "loop.c").write_text(
        "float step(float, float); int k[999];\n"
        "__attribute__((noinline)) float f(float a, int n) { for (int i = 0; i < n; i++) k[i] *= i; return step(a, 1 / a); }\n"
        "int main(int n, char **v) { return f(n, n); }"
    )
    project.output(f"{clang} -O3 -flto -c step.c && $CC {CPUS} -flto -fuse-ld=lld loop.c step.o")
    code = project.output("objdump -d a.out")
    assert "f.x86_64_v3" in code and "vfm" not in code


def test_inline_functions_stay_one_and_exceptions_pass(project):
    (project / "h.h").write_text(
        "void check(int); struct Last { ~Last(); };\n"
        "template <class T> __attribute__((noinline)) int scale(T *a, int n) {\n"
        "  static int calls; struct Local { T x; } local{3}; Last last;\n"
        "  for (int i = 0; i < n; i++) a[i] *= local.x * a[i];\n  check(n); return ++calls; }\n"
    )
    (project / "a.cpp").write_text('#include "h.h"\nvoid *there(int *a) { scale(a, 9); return (void *)scale<int>; }')
    (project / "b.cpp").write_text(
        '#include "h.h"\n#include <stdio.h>\nvoid *there(int *); int a[99];\n'
        'Last::~Last() { printf("~"); } void check(int n) { if (n > 90) throw n; }\n'
        'int main() { bool same = there(a) == (void *)scale<int>; printf("%d %d", same, scale(a, 5));\n'
        'try { scale(a, 99); } catch (int n) { printf("%d", n); } }'
    )
    assert project.output(f"$CXX {CPUS} -g a.cpp b.cpp && ./a.out") == "~~1 2~99"
    assert project.output("nm a.out").count("x86_64_v3") == 1


REFUSED = """typedef float wide __attribute__((vector_size(32)));
#define LOOP for (int i = 0; i < n; i++) a[i] *= a[i]
void gains(int *a, int n) { LOOP; }
int hashes(char *p, int n) { int h = 0; while (n--) h = (h ^ h >> 3) * 31 + *p++; return h; }
wide passes(int *a, int n, wide w) { LOOP; return w; }
float regroups(float *a, int n) {
#pragma clang fp reassociate(on)
  float s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }
void labels(int *a, int n) { LOOP; __asm__("once: nop"); }
__attribute__((target("avx"))) void own(int *a, int n) { LOOP; }
"""


def test_the_reports_name_each_version_with_its_size_and_each_refusal(project):
    (project / "r.c").write_text(REFUSED)
    said = project.output("$CC -O2 -w -flanewise-cpus=x86-64-v3 -flanewise-stats -c r.c 2>&1")
    [(size, name)] = re.findall(r"^\w+ (\w+) t (\w+)\.x86_64_v3", project.output("nm -S r.o"), re.M)
    assert name == "gains" and f"`gains` has a version for x86-64-v3: {int(size, 16):,} bytes" in said
    reasons = dict(re.findall(r"`(\w+)` may have no version: (.*)", said))
    assert reasons.keys() == {"passes", "regroups", "labels", "own"} and "round differently" in reasons["regroups"]
    report = project.output(f"{sys.executable} -m lanewise explain r.c -flanewise-cpus=x86-64-v3 --json")
    assert {it["name"]: it["versions"][0]["bytes"] for it in json.loads(report)["functions"] if it["versions"]} == {"gains": int(size, 16)}  # fmt: skip
    assert "0 versions" in project.output(
        "$CC -O2 -march=x86-64-v3 -flanewise-cpus=x86-64-v3 -flanewise-stats -c add.c 2>&1"
    )
    assert "not aarch64" in project.output(f"$CC {CPUS} --target=aarch64-linux-gnu -flanewise-stats -c add.c 2>&1")
    assert "'haswell' is none of x86-64-v2" in project.run("$CC -O2 -flanewise-cpus=haswell -c add.c").stderr


EXTENSION = """#include <Python.h>
#include "kernel.c"
static PyObject *run(PyObject *module, PyObject *nothing) {
  static float o[99], a[99]; static long w[99]; static int k[99];
  ((__typeof__(kernel) *volatile){kernel})(o, a, w, k, 99, (struct Big){0});
  return PyLong_FromLong((char *)noted - (char *)kernel);
}
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "ext", .m_methods = (PyMethodDef[]){{"run", run, METH_NOARGS}, {0}}};
PyMODINIT_FUNC PyInit_ext(void) { return PyModule_Create(&module); }
"""


def test_an_extension_that_pip_builds_runs_each_levels_version(built):
    (built / "ext.c").write_text(EXTENSION)
    (built / "setup.py").write_text(
        "from setuptools import *\nsetup(name='ext', ext_modules=[Extension('ext', ['ext.c'])], packages=[])"
    )
    pip = f"{sys.executable} -m pip"
    built.output(
        f"{pip} wheel --no-deps --no-index --no-build-isolation . && {pip} install --no-index --target site *.whl",
        CFLAGS=CPUS,
    )
    (library,) = Path(built / "site").glob("ext*.so")
    for level, cap in enumerate(("x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4")[:HERE], 1):
        offset = built.output(f"cd site && {sys.executable} -c 'import ext; print(ext.run())'", LANEWISE_MAX_CPU=cap)
        assert level_at(built, library, offset) == level
