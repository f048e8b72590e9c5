"""`lanewise cc` beside clang."""

import importlib.util
import os
import re
import shlex
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanewise.cli.main import main
from lanewise.drivers.clang import stages
from lanewise.drivers.clang.arguments import expand_response_files
from lanewise.drivers.clang.jobs import list_jobs

X86 = "--target=x86_64-linux-gnu"


@pytest.mark.parametrize(
    "command",
    [
        "$CC -O2 add.c main.c plain.s macros.S -Wa,--noexecstack -o program && ./program",
        "$CXX -O3 -g throw.cpp && ./a.out",
        "$CC -O2 -Wall -c add.c broken.c warns.c",  # goes on after the error, and says each thing once
        "$CC -O2 -Wall -Werror -c warns.c",
        "$CC -O2 -c bad_asm.c",  # the back end's diagnostics keep their place in the source
        "$CC -O2 -c forbidden.c pragma.c",
        "$CC -O2 -c add.c -lm -MMD -MP -MF add.deps -MT target && cat add.deps",
        "$CC -O2 -S -emit-llvm add.c -o - | head -2",
        "$CC -O2 -x c - main.c < add.c && ./a.out",
        "$CC @flags.rsp",
        "$CC -O2 -x c-header add.h -o add.pch && $CC -O2 -include-pch add.pch -c add.c",
        "$CC -O2 -g -gsplit-dwarf -fstack-usage -c add.c && cat add.su",
        "$CC -O2 -c add.c -frecord-command-line && grep -ao -e '-O2 -c add.c' -e '-###' add.o",
        "$CC -O2 -c add.c -MJ entry.json && grep -o 'arguments.*' entry.json",
        "$CC -O2 add.c main.c -o program -Wl,--dependency-file=link.d && head -1 link.d",
        "echo -DSCALE=2 | iconv -t utf-16 > wide.rsp && $CC -O2 -c add.c @wide.rsp",
        "mkdir there && $CC -O2 -working-directory $PWD/there -c $PWD/add.c -o here.o",
        "$CC -O2 -Wall -c warns.c 2>&- <&-",
        "$CC -O2 -E add.c",
        "$CC -O2 -c missing.c",
        "$CC -O2 -c add.c -fno-such-flag",
        "$CC -O2 -c add.c -dumpmachine",
        "$CC -O2 main.c 2>&1 | tail -1",
        "$CC --version 2>/dev/null",
    ],
)
def test_behaves_as_clang(project, project_under_clang, command):
    ours, theirs = (each.run(command) for each in (project, project_under_clang))
    assert (ours.returncode, ours.stdout, ours.stderr) == (theirs.returncode, theirs.stdout, theirs.stderr)
    assert project.made() == project_under_clang.made()


@pytest.mark.parametrize("flags", ["-fsanitize=address,undefined", "-flto -fuse-ld=lld", "--coverage"])
def test_instrumented_and_lto_builds_run(project, project_under_clang, flags):
    command = f"$CC -O2 {flags} add.c main.c && ./a.out"
    if project_under_clang.run(command).returncode:
        pytest.skip(f"this clang cannot build with {flags}")
    assert project.output(command) == "9 18\n"
    assert project.made() == project_under_clang.made()


@pytest.mark.parametrize(
    ("flags", "ours"),
    [
        *(
            (flags, True)
            for flags in ("-O2", "-O3", "-Os", "-O2 -flto", "-O3 -flto=thin", "-O2 --target=aarch64-linux-gnu")
        ),
        *(
            (flags, False)
            for flags in ("", "-O1", "-Oz", "-O3 -O0", "-O3 -fno-slp-vectorize", "-O3 -flto=thin -fsanitize=address")
        ),
        ("-O3 --target=riscv64-linux-gnu", False),
    ],
)
def test_which_calls_are_ours(clang, tmp_path, flags, ours):
    arguments = [X86, *flags.split(), "-c", "-x", "c", os.devnull]
    (job,) = list_jobs([clang], arguments, str(tmp_path)).jobs
    assert job.vectorizes == ours


def test_untouched_code_is_clangs(project, project_under_clang):
    """Unrolling and the rest of what follows the SLP vectorizer still happens, once."""
    (project / "loops.c").write_text(
        "long chase(const long *next, long at, int n) { while (n--) at = next[at]; return at; }\n"
        "void scale(float *a, float by, int n) { for (int i = 0; i < n; i++) a[i] *= by; }\n"
        "int digits(int x, int base) { return x / base + x % base; }\n"
    )
    command = f"$CC {X86} -O3 -march=skylake -S -o - {project / 'loops.c'}"
    ours = project.output(f"{command} -flanewise-passes=")
    theirs = project_under_clang.output(f"{command} -fno-slp-vectorize")
    mnemonics = [Counter(re.findall(r"^\t(j|[a-z]\w*)", each, re.M)) for each in (ours, theirs)]
    assert mnemonics[0] == mnemonics[1]  # a branch may test the opposite condition


def test_stage_two_runs_only_the_loop_vectorizer_and_the_clean_up(project):
    said = project.run("$CC -O3 -c pragma.c -w -mllvm -opt-disable-enable-verbosity").stderr
    stage_two = said[said.rindex("memprof-remove-attributes") : said.rindex("rel-lookup")]
    ran = set(re.findall(r": running pass (\S+)", stage_two))
    assert {"loop-vectorize", "instcombine", "licm", "loop-unroll"} <= ran
    assert ran <= {*stages.CLEAN_UP, "loop-vectorize", "loop-simplify", "lcssa"}


def test_saved_files_of_any_spelling_give_the_same_code(project):
    clean = project.output("$CC -O2 -S -o - add.c")
    (project / "größe mit Raum").mkdir()
    source = (project / "add.c").read_text().replace("\n", "\r\n").replace(" {", "\t{")
    (project / "größe mit Raum" / "add.c").write_text("\ufeff" + source)
    assert project.output("$CC -O2 -I. -S 'größe mit Raum/add.c' -o 'ü ö.s' && cat 'ü ö.s'") == clean


@given(st.lists(st.text("ab -'\"\\é$", min_size=1), max_size=5))
def test_response_files_give_back_their_words(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "words.rsp"
    path.write_text("\n".join('"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"' for word in words))
    assert expand_response_files(["first", f"@{path}"]) == ["first", *words]


@pytest.mark.parametrize("command", ["$CC -O2 -c broken.c -o old.o", "$CC -O2 main.c -o old.o"])
def test_an_error_keeps_the_older_output(project, command):
    (project / "old.o").write_text("older")
    assert project.run(command).returncode == 1
    assert (project / "old.o").read_text() == "older"
    assert project.made() == {"old.o"}


def test_a_crash_of_clang_keeps_the_older_output(project):
    (project / "old.o").write_text("older")
    done = project.run("echo '#pragma clang __debug crash' | $CC -O2 -c -x c - -o old.o")
    assert done.returncode == 1
    assert "failed due to signal" in done.stderr and "Traceback" not in done.stderr
    assert (project / "old.o").read_text() == "older"
    assert project.made() == {"old.o"}


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_keeps_the_older_output(project, interruption):
    (project / "old.o").write_text("older")
    os.mkfifo(project / "slow.h")
    command = [project.environment["CC"], "-O2", "-include", "slow.h", "-c", "add.c", "-o", "old.o"]
    compiler = subprocess.Popen(
        command,
        cwd=project.folder,
        env=project.environment,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(interruption, signal.SIG_DFL),  # a background job inherits SIG_IGN
    )
    with open(project / "slow.h", "w"):  # returns once stage 1 is reading it
        compiler.send_signal(interruption)
        assert compiler.communicate()[1] == b""
    assert compiler.returncode == 128 + interruption
    assert (project / "old.o").read_text() == "older"
    assert project.made() == {"old.o"}


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'clang version 19.1.7' >&2", "is clang version 19.1.7, whose IR we cannot exchange"),
        ("echo 'Apple clang version 22.0.0' >&2", "works with clang 22.x"),
        (None, "which is not a program"),
    ],
)
def test_an_unfit_clang_is_named(tmp_path, monkeypatch, capsys, script, message):
    if script:
        (tmp_path / "clang").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "clang").chmod(0o755)
    monkeypatch.setenv("LANEWISE_CLANG", str(tmp_path / "clang"))
    assert main(["cc", "-O2", "-c", "a.c"]) == 2
    assert message in capsys.readouterr().err


def test_an_unknown_flag_of_ours_is_refused(project):
    done = project.run("$CC -O2 -c add.c -flanewise-no-such-flag")
    assert (done.returncode, project.made()) == (2, set())
    assert "unknown flag '-no-such-flag'" in done.stderr


def test_a_call_that_is_passed_on_imports_next_to_nothing(project):
    said = project.run("$CC -c add.c", PYTHONPROFILEIMPORTTIME="1").stderr
    imported = set(re.findall(r"\| +([\w.]+)$", said, re.M))
    assert "lanewise.drivers.clang.arguments" in imported
    assert imported.isdisjoint({"llvmlite", "subprocess", "argparse", "dataclasses", "lanewise.pipeline"})


@pytest.mark.skipif(not importlib.util.find_spec("ziglang"), reason="the cc extra is not installed")
def test_pip_alone_is_enough(project_without_clang):
    """With nothing on PATH, the clang in ziglang compiles and links."""
    project = project_without_clang
    project.environment.pop("LANEWISE_CLANG", None)
    run = f"PATH={shlex.quote(str(project.temporary))} $CC"
    assert project.output(f"{run} -O3 -march=native -flanewise-save-ir=ir add.c main.c && ./a.out") == "9 18\n"
    assert "ziglang" in project.output(f"{run} --version")
    assert project.output(f"{run} -dM -E -O2 add.c").count("NDEBUG") == 0
    assert {Path(each).name for each in project.made()} >= {"add.before.ll", "add.after.ll"}
