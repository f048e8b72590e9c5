"""LLVM's flags for remarks, printing and bisection."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

EXAMPLE = str(Path(__file__).parents[2] / "src/lanewise/examples/concatenate.ll")
OPT = ("opt", "-mtriple=x86_64-linux-gnu", "-mcpu=x86-64-v3", EXAMPLE)
CC = ("cc", "--target=x86_64-linux-gnu", "-O2", "-c")
SOURCE = """void gains(int *restrict a) { for (int i = 0; i < 4; i++) a[i] += 7; }
void loses(double *a, double *b) {
  a[0] += b[0];
  a[1] += b[1];
}
"""


class Loader(yaml.SafeLoader):
    """Reads a remark's tag as its `Type`."""


Loader.add_multi_constructor("!", lambda loader, tag, node: {"Type": tag, **loader.construct_mapping(node, deep=True)})


def records(path):
    return list(yaml.load_all(Path(path).read_text(), Loader))


def test_cc_prints_the_remarks_that_are_asked_for(folder, clang):
    def remarks(*flags):
        said = folder.run(*CC, folder.write("a.c", SOURCE), *flags).err
        return re.findall(r"^a\.c:(\d+):\d+: remark: .* \[(-Rpass.*)=slp-vectorizer\]$", said, re.M)

    assert remarks("-Rpass=slp") == [("1", "-Rpass")]
    assert remarks("-Rpass-missed=slp-vectorizer", "-Rpass=inline") == [("3", "-Rpass-missed")]
    assert remarks("-Rpass", "-Rpass-missed", "-Rno-pass") == [("3", "-Rpass-missed")]


def test_cc_adds_to_clangs_record_and_llvm_reads_it(folder, clang):
    name = folder.write(
        "it's: {a}.c", SOURCE + "static int one(void) { return 1; } int two(void) { return one() + 1; }"
    )
    folder.run(*CC, name, "-o", "a.o", "-fsave-optimization-record")
    found = records("a.opt.yaml")
    assert {"inline", "asm-printer"} < {each["Pass"] for each in found}
    ours = [(each["Type"], each["Name"], each["Function"], each["DebugLoc"]["File"], each["DebugLoc"]["Line"]) for each in found if each["Pass"] == "slp-vectorizer"]  # fmt: skip
    assert ours == [("Passed", "Vectorized", "gains", name, 1), ("Missed", "Overlap", "loses", name, 3)]

    tool = shutil.which("llvm-remarkutil-22") or pytest.skip("there is no llvm-remarkutil-22")
    subprocess.run([tool, "yaml2bitstream", "a.opt.yaml", "-o", "a.bitstream"], check=True)
    subprocess.run([tool, "bitstream2yaml", "a.bitstream", "-o", "back.yaml"], check=True)
    assert [each["Name"] for each in records("back.yaml")] == [each["Name"] for each in found]


def test_cc_filters_the_record_and_warns_of_a_bitstream(folder, clang):
    folder.run(*CC, folder.write("a.c", SOURCE), "-foptimization-record-passes=asm-printer")
    assert {each["Pass"] for each in records("a.opt.yaml")} == {"asm-printer"}
    assert "only as YAML" in folder.run(*CC, "a.c", "-fsave-optimization-record=bitstream").err


def test_opt_prints_and_writes_remarks(folder):
    said = folder.run(*OPT, "-disable-output", "-pass-remarks=slp", "-pass-remarks-output", "out.yaml").err
    [plan] = [each for each in records("out.yaml") if each["Name"] == "Vectorized"]
    message = "".join(value for argument in plan["Args"] for value in argument.values())
    assert f"remark: <unknown>:0:0: {message}\n" in said
    assert float(plan["Args"][1]["CostBefore"]) > float(plan["Args"][3]["CostAfter"])
    said = folder.run(*OPT, "-disable-output", "-pass-remarks-missed=.", "-slp-threshold=100000").err
    assert "not vectorized" in said and "vectorized" not in said.replace("not vectorized", "")
    assert "not a regular expression" in folder.run(*OPT, "-pass-remarks=(", status=2).err


def test_print_after_all_shows_each_pass(folder):
    said = folder.run(*OPT, "-disable-output", "-passes=tidy,version-blocks,slp-vectorizer", "-print-after-all").err
    _, *dumps = re.split(r"; \*\*\* IR Dump After (\S+) on concatenate \*\*\*\ndefine ", said)
    assert dumps[::2] == ["tidy", "version-blocks", "slp-vectorizer"]
    assert "x float>" not in dumps[1] and "x float>" in dumps[5]


def test_each_bisection_limit_gives_a_prefix_of_the_same_rewrites(folder, clang):
    guarded = "void guarded(float *r, float *a) { for (int i = 0; i < 8; i++) r[i] += a[i] * a[i]; }\n"
    source = folder.write(
        "a.c", SOURCE + guarded + "void last(int *restrict a) { for (int i = 0; i < 4; i++) a[i] ^= 5; }"
    )
    folder.run(*CC, source, "-flanewise-save-ir=.")

    def applied(limit):
        said = folder.run("opt", "a.before.ll", "-S", f"-opt-bisect-limit={limit}")
        return re.findall(r"^BISECT: running rewrite \((\d+)\) \S+ (\S+) on (\w+)$", said.err, re.M), said.out

    everything, text = applied(-1)
    assert [int(number) for number, _, _ in everything] == list(range(1, len(everything) + 1))
    assert [each[1:] for each in everything[:2]] == [("plan", "gains"), ("overlap-test", "guarded")]
    for limit in range(len(everything) + 1):
        some, partial = applied(limit)
        assert len(some) >= limit and some == everything[: len(some)]
        assert (partial == text) == (some == everything)
    assert applied(0)[0] == [] and applied(1)[0] == everything[:1]
