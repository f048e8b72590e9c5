import os
import subprocess
import sys
from pathlib import Path

import pytest

import lanewise

COMPANIONS = {"lanewise-llvm-ar": "archiver", "lanewise-llvm-ranlib": "indexer", "lanewise-clang-scan-deps": "scanner"}
SOURCES = {
    "add.h": "#define SCALE 2\nvoid add4(float *restrict a, const float *restrict b);\n",
    "add.c": '#include "add.h"\nvoid add4(float *restrict a, const float *restrict b) { for (int i = 0; i < 4; i++) a[i] += b[i] * SCALE; }\n',
    "main.c": '#include <stdio.h>\n#include "add.h"\nint main(void) { float a[4] = {1, 2, 3, 4}, b[4] = {4, 5, 6, 7}; add4(a, b); printf("%g %g\\n", a[0], a[3]); }\n',
    "throw.cpp": '#include <stdio.h>\nstruct Last { ~Last() { puts("unwound"); } };\nint main() { try { Last last; throw 1; } catch (int) { puts("caught"); } }\n',
    "warns.c": "int same(int x) { int unused; return x == x; }\n",
    "broken.c": "int f( {\n",
    "bad_asm.c": 'void f(void) { __asm__("no_such_instruction"); }\n',
    "forbidden.c": '__attribute__((warning("do not call"))) void old(void);\nvoid f(void) { old(); }\n',
    "pragma.c": "void g(int);\nvoid f(int n) {\n#pragma clang loop vectorize(enable)\nfor (int i = 0; i < n; i++) g(i);\n}\n",
    "plain.s": ".globl one\none: ret\n",
    "macros.S": "#define NAME two\n.globl NAME\nNAME: ret\n",
    "flags.rsp": "\ufeff-O2 -c\r\n\"add.c\"\t-o 'a b.o'\r\n",
}


class Project:
    """A folder of small sources, in which shell commands run with `$CC` and `$CXX` set."""

    def __init__(self, folder, cc, cxx):
        self.folder, self.temporary = folder, folder / "temporary"
        self.temporary.mkdir(parents=True)
        for name, text in SOURCES.items():
            (folder / name).write_text(text)
        self.environment = {**os.environ, "CC": cc, "CXX": cxx, "TMPDIR": str(self.temporary), "LANEWISE_STRICT": "1"}

    def __truediv__(self, name):
        return self.folder / name

    def run(self, command, **environment):
        return subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=self.environment | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def output(self, command, **environment):
        done = self.run(command, **environment)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def made(self):
        """The files that were not there at the start, temporary ones included."""
        return {str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file()} - set(SOURCES)


@pytest.fixture(scope="session")
def commands(tmp_path_factory):
    """`lanewise-cc` and `lanewise-c++`, for the very sources under test."""
    folder = tmp_path_factory.mktemp("bin")
    for name, function in {"lanewise-cc": "cc", "lanewise-c++": "cxx", **COMPANIONS}.items():
        (folder / name).write_text(
            f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(Path(lanewise.__file__).parents[1])!r})\n"
            f"from lanewise_launcher import {function}\nsys.exit({function}())\n"
        )
        (folder / name).chmod(0o755)
    return str(folder / "lanewise-cc"), str(folder / "lanewise-c++")


@pytest.fixture
def project_without_clang(tmp_path, commands):
    return Project(tmp_path / "ours", *commands)


@pytest.fixture
def project(project_without_clang, clang):
    return project_without_clang


@pytest.fixture
def project_under_clang(tmp_path, clang):
    return Project(tmp_path / "theirs", clang, f"{clang} --driver-mode=g++")
