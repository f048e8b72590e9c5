"""cases/spec holds FileCheck cases of each pass; cases/traps, programs that tempt a vectorizer into wrong code."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from support import filecheck, lanewise, optimize

CASES = Path(__file__).parent / "cases"
RUNS = [
    pytest.param(file, *run, id=f"{file.stem}-{index}")
    for file in sorted(CASES.glob("spec/*.ll"))
    for index, run in enumerate(re.findall(r"^; RUN: lanewise (.*) \| FileCheck %s(.*)", file.read_text(), re.M))
]


@pytest.mark.parametrize(("file", "command", "check"), RUNS)
def test_spec(file, command, check):
    run = lanewise(*(file if word == "%s" else word for word in shlex.split(command) if word != "2>&1"))
    assert run.returncode == 0, run.stderr
    filecheck(run.stdout + run.stderr, file.read_text(), check.partition("=")[2] or "CHECK")


@pytest.mark.parametrize("cpu", ["x86-64-v2", "x86-64-v3"])
@pytest.mark.parametrize("trap", sorted(CASES.glob("traps/*.ll")), ids=lambda path: path.stem)
def test_trap(trap, cpu, clang, tmp_path):
    text = optimize(trap.read_text(), cpu=cpu).text
    for pattern in re.findall(r"^; must-not-match: (.*)", trap.read_text(), re.M):
        assert not re.search(pattern, text)
    command = [clang, "-w", "-O2", f"-march={cpu}", "-Xclang", "-disable-llvm-passes", "-xir", "-", "-lm"]
    subprocess.run(command, input=text, text=True, cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"], text=True) == trap.with_suffix(".expected").read_text()
