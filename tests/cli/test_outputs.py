"""No command loses a file that it was not meant to write."""

import os
import shlex
import stat
import sys

import pytest

from lanewise.cli.main import main

IR = "define void @f() {\n  ret void\n}\n"
SOURCE = "int one(void) { return 1; }\n"
LANEWISE = f"{shlex.quote(sys.executable)} -m lanewise"
WRITERS = ["opt in.ll -o", "opt in.ll -S -o", "opt in.ll -disable-output -pass-remarks-output", "explain in.ll --html"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"in.ll": IR, "keep.ll": IR, "keep.c": SOURCE, "other.c": SOURCE, "notes": "notes"}.items():
        (tmp_path / name).write_text(text)
    os.link("in.ll", "hard.html")
    os.symlink("in.ll", "soft.yaml")
    os.symlink("keep.c", "link.c")
    return tmp_path


def contents(folder):
    return {each.name: (each.is_symlink(), each.read_bytes()) for each in folder.iterdir()}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("explain --html keep.c other.c", "keep.c, which is not a page"),
        ("explain --html link.c other.c", "link.c, which is not a page"),
        ("explain --html keep.ll in.ll", "keep.ll, which is not a page"),
        ("explain in.ll --html notes", "notes, which is not a page"),
        ("explain in.ll --html hard.html", "in.ll"),
        ("opt -o keep.c in.ll", "keep.c, which is not LLVM IR"),
        ("opt -S -pass-remarks-output keep.ll in.ll", "keep.ll, which is not a record"),
        ("opt -S in.ll -pass-remarks-output soft.yaml", "in.ll"),
        ("opt in.ll -o new -pass-remarks-output ./new", "new"),
    ],
)
def test_an_output_that_cannot_be_meant_is_refused(here, capfd, command, message):
    before = contents(here)
    assert main(command.split()) == 2
    assert f"would overwrite {message}" in capfd.readouterr().err
    assert contents(here) == before


@pytest.mark.parametrize("command", WRITERS)
def test_an_output_of_any_name_is_written_again_and_stays_private(here, command):
    (here / "out").touch(0o600)
    assert [main([*command.split(), "out"]) for _ in range(2)] == [0, 0]
    assert stat.S_IMODE((here / "out").stat().st_mode) == 0o600


def test_opt_may_replace_its_input(here):
    assert main(["opt", "-S", "in.ll", "-o", "in.ll"]) == 0
    assert (here / "in.ll").read_text().startswith("; ModuleID")
    assert (here / "hard.html").read_text() == IR


@pytest.mark.parametrize(("command", "name"), list(zip(WRITERS, ["out.bc", "out.ll", "out.yaml", "out.html"])))
def test_a_link_is_replaced_and_its_file_stays(here, command, name):
    os.symlink("notes", name)
    assert main([*command.split(), name]) == 0
    assert (here / "notes").read_text() == "notes" and not (here / name).is_symlink()


def test_a_descriptor_is_written_where_it_stands(project_without_clang):
    (project_without_clang / "in.ll").write_text(IR)
    command = f"ln -s /dev/fd/1 link; (echo first; {LANEWISE} opt -S in.ll -o link; echo last) > log; cat log"
    said = project_without_clang.output(command)
    assert said.startswith("first\n; ModuleID") and said.endswith("last\n")
    assert (project_without_clang / "link").is_symlink()


@pytest.mark.parametrize("command", ["opt -S in.ll -o /dev/full", "explain in.ll --json > /dev/full"])
def test_no_room_gets_one_message(project_without_clang, command):
    (project_without_clang / "in.ll").write_text(IR)
    done = project_without_clang.run(f"{LANEWISE} {command}")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "ln -s other add.o; $CC -O2 -c add.c",
        "ln -s absent add.s; ln other main.s; $CC -O2 -S add.c main.c",
        "ln -s other a.out; umask 027; $CC -O2 add.c main.c",
        "ln -s /dev/null add.o; $CC -O2 -c add.c",
        "ln -s other add.dwo; touch add.o; chmod 600 add.o; $CC -O2 -c -g -gsplit-dwarf add.c",
        "ln -s other add.opt.yaml; $CC -O2 -c -fsave-optimization-record add.c",
        "$CC -O2 -c add.c -foptimization-record-file=/dev/fd/1 | grep -c -m1 -e '^--- !'",
    ],
)
def test_cc_leaves_the_files_that_clang_leaves(project, project_under_clang, command):
    script = f"echo kept > other; {command}; grep -c kept other; stat -c '%n %A' *"
    assert project.output(script) == project_under_clang.output(script)


def test_an_error_keeps_the_older_record(project):
    (project / "bad_asm.opt.yaml").write_text("older")
    assert project.run("$CC -O2 -c -fsave-optimization-record bad_asm.c").returncode == 1
    assert (project / "bad_asm.opt.yaml").read_text() == "older"


def test_sources_of_one_name_each_keep_their_ir(project):
    project.output("mkdir sub; cp main.c sub/add.c; $CC -O2 -I. -flanewise-save-ir=ir add.c sub/add.c")
    assert "@main(" not in (project / "ir/add.after.ll").read_text()
    assert "@main(" in (project / "ir/add.2.after.ll").read_text()


def test_explain_writes_none_of_a_builds_files(project):
    flags = "-Wp,-MD,add.d --write-dependencies --serialize-diagnostics add.dia --coverage -fstack-usage -save-stats"
    project.output(f"{LANEWISE} explain add.c {flags} --save-temps --html page.html")
    assert project.made() == {"page.html"}
