"""A quick campaign on generated C and Numba functions, and proof that one can fail."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from shutil import copytree, ignore_patterns

import pytest

import lanewise
from lanewise import optimizer
from lanewise.fuzz.__main__ import main
from lanewise.fuzz.machines import MACHINES
from lanewise.fuzz.source import c_programs
from lanewise.fuzz.source.batches import Subject
from lanewise.fuzz.source.functions import generate
from lanewise.fuzz.source.inputs import draw_inputs
from lanewise.fuzz.source.model import F32, I32, I64, Array, Node, Program, apply, assign, block, constant

CPU = [each.cpu for each in MACHINES if each.can_run and not each.is_emulated][0]  # noqa: RUF015
PLAIN = c_programs.Setting((f"-march={CPU}",), ("-O2", c_programs.WITHOUT_LLVMS_LOOPS, "-fno-unroll-loops"), ())
needs_numba = pytest.mark.skipif(not find_spec("numba"), reason="Numba is not installed")

COUNTER, COUNT = Node("variable", (), I64, "i"), Node("variable", (), I64, "n")


def at(name, type=I32):
    return Node("load", (COUNTER,), type, name)


def loop(value, op="up", target=I32):
    """b[i] = value, for each i."""
    body = Node(op, (constant(I64, 0), COUNT, block(assign(at("b", target), value))), name="i")
    program = Program("f", (Array("a", I32), Array("b", target)), (("i", I64),), block(body), I64, 4)
    return Subject(program, draw_inputs(program, 32, is_numba=False))


def with_mistake(monkeypatch, mistake):
    """In place of the optimizer, each function's text is edited."""

    def optimize(module, name, *_):
        function = module.parse(name)
        for each in function.instructions():
            mistake(each)
        module.replace(function)
        return 0

    monkeypatch.setattr(optimizer, "_optimize_function", optimize)


def test_generated_c_keeps_its_behaviour(clang, tmp_path, capsys):
    assert main(["--language", "c", "--start", "50", "--count", "20", "--jobs", "2", "--out", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "programs with iteration-lanes\n" in said
    assert "20 programs from seed 50" in said


def test_a_seed_alone_decides_its_program():
    assert generate(7, False, 160) == generate(7, False, 160)
    assert generate(7, False, 160).body != generate(8, False, 160).body


def test_inputs_without_a_defined_result_are_dropped(clang):
    subjects = {
        "sound": loop(apply("+", at("a"), constant(I32, 2**31 - 1))),
        "overflow": loop(apply("exact+", at("a"), constant(I32, 2**31 - 1))),
        "integers read where floats were stored": loop(Node("cast", (at("a"),), F32), target=F32),
        "endless": loop(at("a"), op="forever"),
    }
    renamed = [each._replace(program=each.program._replace(name=f"f{n}")) for n, each in enumerate(subjects.values())]
    sound, overflow, punned, endless = c_programs.check(PLAIN, renamed)
    assert (sound.runs, endless.runs) == (32, 0)
    assert overflow.runs < 16 < punned.runs < 32
    assert not any(each.failure for each in (sound, overflow, punned, endless))


def read_the_next_too(each):
    if each.op == "load":
        address = each.pointer.copy([each.pointer, each.pointer.operands[1]])
        each.parent.insert(address, each)
        each.parent.insert(extra := each.copy([address]), each)
        extra.update(op="ordered.load", flags=frozenset({"volatile"}))


def never_leave(each):
    if each.op == "br" and each.parent in each.targets:
        each.rewire([], [each.parent])
        each.parent.function.added_attributes["unused"] = ""
        for step in (it for it in each.parent if it.op == "getelementptr"):
            step.rewire([step.operands[0], each.parent.phis[0].operands[each.parent.phis[0].targets[0] is each.parent]])
        for store in (it for it in each.parent if it.op == "store"):
            store.update(op="ordered.store", flags=frozenset({"volatile"}))


@pytest.mark.parametrize(
    ("mistake", "kind"),
    [(read_the_next_too, "crash"), (never_leave, "endless loop"), (lambda each: os.abort(), "the compiler fails")],
)
def test_faults_and_endless_loops_are_survived(clang, monkeypatch, mistake, kind):
    with_mistake(monkeypatch, mistake)
    (verdict,) = c_programs.check(PLAIN, [loop(apply("*", at("a"), at("a")))])
    assert (verdict.failure.kind, verdict.failure.is_ours) == (kind, True)


def test_what_stock_clang_gets_wrong_too_is_told_apart(clang):
    third = apply("/", Node("cast", (at("a"),), F32), constant(F32, 3))
    (verdict,) = c_programs.check(PLAIN._replace(optimizing=("-O2", "-ffast-math")), [loop(third, target=F32)])
    assert (verdict.failure.kind, verdict.failure.is_ours) == ("wrong result", False)


@pytest.fixture(scope="module")
def wrong_lanewise(tmp_path_factory):
    """A folder with a lanewise that prints each float product as a sum."""
    folder = tmp_path_factory.mktemp("wrong")
    copytree(Path(lanewise.__file__).parent, folder / "lanewise", ignore=ignore_patterns("source"))
    with (folder / "lanewise/ir/module.py").open("a") as file:
        file.write("\nModule.__str__ = lambda self, text=Module.__str__: text(self).replace(' fmul ', ' fadd ')\n")
    return folder


def shell(command, folder, package):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PYTHONPATH": str(package), "PATH": path}
    return subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True).returncode


def first_with_a_product(is_numba):
    def is_plain_product(program):
        loop, *others = program.body.args
        statement, *more = loop.args[-1].args if loop.args and not others else [loop]
        return not more and statement.op == "store" and statement.args[-1][::2][:2] == ("*", F32)

    return next(seed for seed in range(10_000) if is_plain_product(generate(seed, is_numba, 60)))


def test_a_wrong_compiler_is_caught_and_its_failure_is_shrunk(clang, wrong_lanewise, tmp_path):
    seed = first_with_a_product(is_numba=False)
    arguments = f"--language c --start {seed} --count 1 --size 60 --cpu {CPU} --out {tmp_path}"
    assert main([*arguments.split(), "--lanewise", str(wrong_lanewise)]) == 1
    lines = (tmp_path / f"program{seed}.c").read_text().splitlines()
    (statement,) = [line for line in lines[: lines.index("}")] if "] = " in line]
    assert lines[0] == "// wrong result"
    assert statement.count(" * ") >= 1
    command = lines[2].removeprefix("// ")
    assert shell(command, tmp_path, wrong_lanewise) == 1
    assert shell(command, tmp_path, Path(lanewise.__file__).parents[1]) == 0
    assert shell(f"{clang} -O0 program{seed}.c -lm && ./a.out", tmp_path, "") == 0


@needs_numba
def test_a_numba_campaign_counts_the_changes_of_the_fast_version(tmp_path, capsys):
    seed = first_with_a_product(is_numba=True)
    assert main(f"--language numba --start {seed} --count 1 --size 60 --out {tmp_path}".split()) == 0
    assert "1 vectorized" in capsys.readouterr().out


@needs_numba
def test_a_wrong_numba_function_is_caught(wrong_lanewise, tmp_path):
    seed = first_with_a_product(is_numba=True)
    arguments = f"--language numba --start {seed} --count 1 --size 60 --no-shrink --out {tmp_path}"
    assert main([*arguments.split(), "--lanewise", str(wrong_lanewise)]) == 1
    lines = (tmp_path / f"program{seed}.py").read_text().splitlines()
    assert lines[0] == "# wrong result"
    assert shell(lines[2].removeprefix("# "), tmp_path, Path(lanewise.__file__).parents[1]) == 0
