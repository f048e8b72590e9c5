"""`lanewise explain -p`: a compilation database, and the profiles that rank its misses."""

import json
import os
import pty
import shutil
import subprocess
import sys

import pytest

DEEP = """#include "shared.h"
void deep(int *a, int n) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
  for (int k = 1; k < n; k++) a[k] = a[k - 1] / STEP + a[k] % (j + 1); }
"""
HOT = """#include "shared.h"
void deep(int *, int); int cells[999];
__attribute__((noinline)) void hot(int *a, int n) {
  for (int k = 1; k < n; k++)
    a[k] = a[k - 1] / STEP + a[k] % 1001 + 12345;
}
int main() { deep(cells, 3); for (int r = 0; r < 20000; r++) hot(cells, 999); }
"""


@pytest.fixture
def project(folder, clang):
    for name in "build", "my src", "include":
        (folder.path / name).mkdir()
    folder.write("include/shared.h", "#define STEP 7\n")
    folder.write("my src/deep.c", DEEP), folder.write("my src/hot.c", HOT), folder.write("my src/bad.c", "int f( {")
    folder.write("build/flags", "-I../include -O2")
    entries = [
        {"directory": str(folder.path / "build"), "file": "../my src/deep.c", "command": "ccache gcc @flags -flto -o d.o -c '../my src/deep.c'"},
        {"directory": ".", "file": "../my src/hot.c", "arguments": ["cc", "-I", "../include", "-O2", "-MD", "-c", "../my src/hot.c"]},
        {"directory": ".", "file": "../my src/bad.c", "command": "cc -c '../my src/bad.c'"},
        {"directory": ".", "file": "start.S", "command": "cc -c start.S"},
    ]  # fmt: skip
    folder.write("build/compile_commands.json", "\ufeff" + json.dumps(entries))
    return folder


def ranked(project, *flags):
    said = project.run("explain", "-p", "build", "my src/deep.c", "my src/hot.c", *flags)
    return said.out.partition("\n")[0], [line.split()[1] for line in said.out.splitlines() if "%  " in line]


def test_one_report_covers_every_source_and_says_how_it_is_ranked(project):
    said = project.run("explain", "-p", "build", "--json")
    document = json.loads(said.out)
    assert [(each["file"], bool(each["error"])) for each in document["sources"]] == [("my src/deep.c", False), ("my src/hot.c", False), ("my src/bad.c", True)]  # fmt: skip
    assert "my src/bad.c is left out" in said.err and sorted(os.listdir("build")) == ["compile_commands.json", "flags"]
    assert {each["position"]["file"] for each in document["functions"]} == {"my src/deep.c", "my src/hot.c"}
    title, names = ranked(project)
    assert "ranked by the estimate" in title and names.index("deep") < names.index("hot")


def test_clangs_profile_ranks_by_time(project, clang):
    merge = subprocess.check_output([clang, "-print-prog-name=llvm-profdata"], text=True).strip()
    subprocess.run([clang, "-O2", "-Iinclude", "-fprofile-instr-generate", "my src/deep.c", "my src/hot.c"], check=True)
    subprocess.run(["./a.out"], check=True)
    assert "merge them first" in project.run("explain", "-p", "build", "--profile=default.profraw", status=2).err
    subprocess.run([merge, "merge", "-o", "counts", "default.profraw"], check=True)
    title, names = ranked(project, "--profile", "counts")
    assert "clang's profile" in title and names[0] == "hot"


@pytest.mark.skipif(not shutil.which("perf"), reason="there is no perf")
@pytest.mark.parametrize("lines", ["-g", "-g0"])
def test_perfs_samples_rank_by_time(project, clang, lines):
    subprocess.run([clang, "-O2", lines, "-Iinclude", "my src/deep.c", "my src/hot.c"], check=True)
    if subprocess.run(["perf", "record", "-N", "-qe", "cpu-clock:u", "./a.out"]).returncode:
        pytest.skip("perf may not record here")
    said = project.run("explain", "my src/hot.c", "-Iinclude", "--profile", "perf.data", "--json").out
    shares = {each["name"]: sum(it["share"] for it in each["findings"]) for each in json.loads(said)["functions"]}
    assert shares["hot"] > 0.5 > shares["main"]


def test_a_terminal_gets_a_progress_bar(project):
    reading, writing = pty.openpty()
    command = [sys.executable, "-m", "lanewise", "explain", "-p=build", "my src/hot.c"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=writing, env={**os.environ, "TERM": "xterm"}, check=True)
    said = os.read(reading, 1 << 16)
    os.close(reading), os.close(writing)
    assert b"1/1" in said


@pytest.mark.parametrize(
    ("database", "arguments", "message"),
    [
        (None, ["-p", "include"], "there is no include/compile_commands.json"),
        (None, ["-p", "build", "include"], "has no command for include"),
        (None, ["-p", "build", "--profile", "build/flags"], "is neither the data of `perf record`"),
        (None, ["-p", "build", "--html", "my src/hot.c"], "would overwrite"),
        ("[{", ["-p", "build"], "is not a compilation database"),
        ('[{"file": "a.c"}]', ["-p", "build"], "an entry has no 'directory'"),
        ("[]", ["-p", "build"], "lists no C or C++ source"),
    ],
)
def test_bad_input_is_named(project, database, arguments, message):
    if database:
        project.write("build/compile_commands.json", database)
    assert message in project.run("explain", *arguments, status=2).err
