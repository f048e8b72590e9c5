"""cases/spec holds FileCheck cases of each pass; cases/traps and cases/results, programs that tempt a vectorizer."""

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


@pytest.mark.parametrize("flags", ["-O3", "-O3 -fno-unroll-loops -flanewise-slp-threshold=-1000"])
@pytest.mark.parametrize("program", sorted(CASES.glob("results/*.c")), ids=lambda path: path.stem)
def test_a_program_prints_what_it_prints_unoptimized(program, flags, clang, tmp_path):
    common = ["-w", "-ffp-contract=off", "-march=x86-64-v3", program, "-o"]
    subprocess.run([clang, *common, tmp_path / "plain"], check=True)
    built = lanewise("cc", *flags.split(), *common, tmp_path / "ours")
    assert built.returncode == 0, built.stderr
    wanted, got = (subprocess.check_output([tmp_path / each], timeout=20) for each in ("plain", "ours"))
    assert got == wanted
