"""ccache serves an object only to the tools that made it."""

import os
import re
import shutil
import sys
import time
from pathlib import Path

import pytest

import lanewise

pytestmark = pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
BY_VERSION = {"CCACHE_COMPILERCHECK": "%compiler% --version"}


@pytest.fixture
def cached(project, clang):
    """With an empty cache, and a clang of its own. `other/clang` is a clang whose objects are marked."""
    for folder, flags in (("own", ""), ("other", "-frecord-command-line")):
        (project / folder).mkdir()
        (project / folder / "clang").write_text(f'#!/bin/sh\nexec {clang} "$@" {flags}\n')
        (project / folder / "clang").chmod(0o755)
    project.environment = {name: value for name, value in project.environment.items() if "CCACHE" not in name} | {
        "CCACHE_DIR": str(project / "cache"),
        "CCACHE_CONFIGPATH": str(project / "ccache.conf"),
        "LANEWISE_CLANG": str(project / "own/clang"),
    }
    # Or the headers, being new, would keep ccache out of its direct mode.
    (project / "ccache.conf").write_text("sloppiness = include_file_ctime, include_file_mtime, time_macros\n")
    for name in ("add.c", "add.h"):
        os.utime(project / name, (time.time() - 60,) * 2)
    return project


def hits(project, command, **environment):
    project.output("ccache --zero-stats")
    done = project.run(command, **environment)
    assert (done.returncode, done.stderr) == (0, "")
    return sum(
        map(int, re.findall(r"(?:direct|preprocessed)_cache_hit\t(\d+)", project.output("ccache --print-stats")))
    )


def is_others(project, name="add.o"):
    return b".GCC.command.line" in (project / name).read_bytes()


@pytest.mark.parametrize(
    ("command", "settings", "repeats_hit"),
    [
        ("ccache $CC -O2 -MD -c add.c", {}, True),
        ("ccache $CC -MD -c add.c", {"CCACHE_NODIRECT": "1"}, True),
        ("ccache $CC -MD -c add.c -o add.o", {"CCACHE_DEPEND": "1"}, False),
        ("ccache $CC -MD -c add.c -o add.o", {"CCACHE_DEPEND": "1", **BY_VERSION}, True),
        ("ccache ./wrapper -MD -c add.c", {}, True),
        ("ccache ./wrapper -MD -c add.c", {"CCACHE_DEPEND": "1"}, False),
        ("ccache $CC -c add.i", {}, False),
    ],
    ids=["default", "no direct", "depend", "depend by version", "wrapper", "depend and wrapper", "preprocessed"],
)
def test_another_clang_compiles_afresh(cached, command, settings, repeats_hit):
    cached.output("""printf '#!/bin/sh\\n"$CC" "$@"\\nexit $?' > wrapper; chmod +x wrapper; $CC -E add.c -o add.i""")
    (cached / "add.o").write_text("older")
    assert [hits(cached, command, **settings) for _ in range(2)] == [0, repeats_hit]
    assert (cached / "add.o").read_bytes()[1:4] == b"ELF" and not is_others(cached)
    assert hits(cached, command, **settings, LANEWISE_CLANG=str(cached / "other/clang")) == 0
    assert is_others(cached)
    assert cached.output("$CC add.o main.c && ./a.out") == "9 18\n"


def test_each_change_of_the_tools_is_a_miss(cached):
    package = shutil.copytree(Path(lanewise.__file__).parent, cached / "copy/lanewise")
    (cached / "copy/cc").write_text(f"#!{sys.executable}\nfrom lanewise_launcher import cc\nraise SystemExit(cc())\n")
    (cached / "copy/cc").chmod(0o755)
    command = "ccache copy/cc -c add.c"
    assert [hits(cached, command), hits(cached, command)] == [0, 1]
    assert hits(cached, f"{command} -flanewise-slp-max-vf=2") == 0
    assert hits(cached, command, LANEWISE_STRICT="0") == 0
    assert hits(cached, command, CCC_OVERRIDE_OPTIONS="# +-fno-plt") == 0
    for changed in (next(package.rglob("*.json")), package / "pipeline.py", cached / "own/clang"):
        changed.write_text(changed.read_text() + "\n")
        assert hits(cached, command) == 0


@pytest.mark.parametrize("settings", [{}, {"CCACHE_DEPEND": "1"}])
def test_what_users_read_stays_clangs(cached, project_under_clang, settings):
    command = "$CC -E add.c && $CC -MD -MP -c add.c -o add.o && cat add.d"
    assert cached.output(command.replace("$CC", "ccache $CC"), **settings) == project_under_clang.output(command)


@pytest.mark.skipif(not (shutil.which("cmake") and shutil.which("ninja")), reason="needs cmake and ninja")
def test_as_cmakes_launcher(cached):
    (cached / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(p C)\nadd_library(p OBJECT add.c)\n"
    )
    cached.output("cmake -G Ninja -B build -DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_C_COMPILER_WORKS=1")
    command = "ninja -C build -t clean && ninja -C build"
    assert [hits(cached, command), hits(cached, command)] == [0, 1]
    assert "no work to do" in cached.output("ninja -C build")
    assert hits(cached, command, LANEWISE_CLANG=str(cached / "other/clang")) == 0
    assert is_others(cached, "build/CMakeFiles/p.dir/add.c.o")
