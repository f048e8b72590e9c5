"""`lanewise opt`: its spelling, and what it does with bad input."""

import os
import pty
import resource
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import X86, lanewise

from lanewise.cli.main import main
from lanewise.llvm import exchange

# vector-combine makes one vector addition of this.
IR = """\
define i32 @"größe"(<4 x i32> %a, <4 x i32> %b) {
  %x = extractelement <4 x i32> %a, i32 1
  %y = extractelement <4 x i32> %b, i32 1
  %sum = add i32 %x, %y
  ret i32 %sum
}
"""
USES_BEFORE_DEFINING = "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}\n"
DEBUG_VERSION = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'


@pytest.fixture
def opt(tmp_path, monkeypatch, capfd):
    """Runs the command on a file's contents; gives its status, its output file (None if there is none) and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANEWISE_STRICT", "1")

    def run(contents, *flags, name="in.ll"):
        (tmp_path / "out").unlink(missing_ok=True)
        if contents is not None:
            (tmp_path / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        status = main(["opt", name, "-o", "out", f"-mtriple={X86}", *flags])
        assert {each.name for each in tmp_path.iterdir()} <= {name, "in.ll", "out"}
        return status, (tmp_path / "out").read_bytes() if (tmp_path / "out").exists() else None, capfd.readouterr().err

    return run


def test_stdin_to_stdout():
    done = lanewise("opt", "-S", f"-mtriple={X86}", "-passes=vector-combine", "-stats", input=IR)
    assert "add <4 x i32>" in done.stdout
    assert "1 vector-combine" in done.stderr


def test_one_dash_or_two_and_equals_or_space(opt):
    expected = opt(IR, "-S", "-passes=vector-combine", "-mcpu=haswell", "-slp-threshold=-3", "-slp-vectorize-hor=0")
    assert b"add <4 x i32>" in expected[1]
    assert expected == opt(IR, "--S", "--passes", "vector-combine", "-mcpu", "haswell", "--slp-threshold", "-3")


def test_bitcode_in_and_out(opt):
    status, bitcode, _ = opt(IR, "-passes=")
    assert status == 0 and exchange.is_bitcode(bitcode)
    assert b"add <4 x i32>" in opt(bitcode, "-S", "-passes=vector-combine")[1]


def test_features_take_any_case_and_an_unknown_one_only_warns(opt):
    status, output, said = opt(IR, "-S", "-mattr=+AVX2,+nonsense")
    assert (status, said) == (0, "lanewise: warning: unknown feature '+nonsense' is ignored\n")
    assert output == opt(IR, "-S", "-mattr=+avx2")[1]


@pytest.mark.parametrize(
    "saved",
    [
        IR.replace("\n", "\r\n"),
        "\ufeff" + IR,
        IR.replace("  ", "\t"),
        IR.rstrip(),
        "\n\n; a note\n" + IR,
        IR.encode("utf-16"),
        "; café\n".encode("latin-1") + IR.encode(),
    ],
    ids=["crlf", "bom", "tabs", "no last newline", "comment first", "utf-16", "latin-1 comment"],
)
def test_a_file_as_people_save_it(opt, saved):
    assert opt(IR, "-S") == opt(saved, "-S", name="größe mit Raum.ll")


@pytest.mark.parametrize(
    ("contents", "flag", "message"),
    [
        (IR.replace("add", "plus"), "-S", "in.ll:4:10: expected instruction opcode"),
        (IR.replace("  ret", "\0 ret"), "-S", "in.ll:5: a NUL byte"),
        (USES_BEFORE_DEFINING, "-S", "does not dominate all uses"),
        (USES_BEFORE_DEFINING + DEBUG_VERSION, "-S", "does not dominate all uses"),
        ('target datalayout = "nonsense"', "-S", "in.ll:1:"),
        (f"\n@g = external global {'[1 x ' * 100_000}i8{']' * 100_000}", "-S", "in.ll:2: brackets nest more than"),
        (exchange.bitcode(IR)[:100], "-S", "in.ll: "),
        (None, "-S", "cannot read in.ll: No such file"),
        (IR, "-passes=slp", "unknown pass 'slp'"),
        (IR, "-mcpu=pentium9", "unknown CPU 'pentium9'"),
        (IR, "-mcpu=help", "unknown CPU 'help'"),
        (IR, "-mtriple=z80-none", "unknown architecture"),
        (IR, "-vectorise", "unknown flag '-vectorise'"),
        (IR, "-slp-max-vf=many", "-slp-max-vf"),
        (IR, "-o=no/such/folder", "cannot write no/such/folder"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_one_message_and_no_output(opt, contents, flag, message):
    status, output, said = opt(contents, flag)
    assert (status, output, said.count("lanewise: error: ")) == (2, None, 1)
    assert message in said


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.randoms(use_true_random=False))
def test_corrupt_bitcode_never_ends_the_process(opt, rng):
    bitcode = bytearray(exchange.bitcode(IR))
    for _ in range(3):
        bitcode[rng.randrange(4, len(bitcode))] ^= rng.randrange(1, 256)
    status, output, said = opt(bytes(bitcode), "-S")
    assert (status, output is None, said.startswith("lanewise: error: in.ll")) in [(0, False, False), (2, True, True)]


def test_deeply_nested_types_are_left_alone(opt):
    types = "%t0 = type { i32, i32 }\n" + "".join(f"%t{n + 1} = type {{ %t{n} }}\n" for n in range(2000))
    function = "define void @f(ptr %p) {\n%q = getelementptr %t2000, ptr %p, i64 1\nstore i32 0, ptr %p\nstore i32 1, ptr %q\nret void\n}"
    status, output, said = opt(types + function, "-S")
    assert (status, said) == (0, "")
    assert b"getelementptr %t2000" in output


def test_a_full_disk_keeps_the_older_output(tmp_path):
    (tmp_path / "out.ll").write_text("older")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "lanewise", "opt", "-S", "-o", tmp_path / "out.ll"],
        input=IR,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
    )
    assert done.returncode == 2 and "cannot write" in done.stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["older"]


def test_a_long_run_shows_progress_on_a_terminal(tmp_path):
    (tmp_path / "in.ll").write_text(IR)
    waits_for_the_timer = (
        "import signal; from lanewise.cli import main, progress; from lanewise.combine import vector_combine\n"
        "progress.PATIENCE = progress.TICK = 0.01; vector_combine.run = lambda session: signal.pause()\n"
        "main.main(['opt', 'in.ll', '-passes=vector-combine', '-disable-output'])"
    )
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    subprocess.run(
        [sys.executable, "-c", waits_for_the_timer], cwd=tmp_path, stderr=terminal, env=environment, check=True
    )
    shown = b""
    while not shown.endswith(b"\r\x1b[K"):  # the line is wiped at the end
        shown += os.read(screen, 1 << 16)
    assert b"in.ll: function 1 of 1, @" in shown


def test_the_demo_checks_and_times_its_kernel(capsys):
    assert main(["demo"]) == 0
    assert "floats agree, bit for bit" in capsys.readouterr().out


def test_a_module_past_the_limit_is_not_read(tmp_path, capsys):
    with open(tmp_path / "big.ll", "wb") as file:
        file.truncate(1 << 40)
    assert (
        main(["opt", "-S", str(tmp_path / "big.ll"), "-o", str(tmp_path / "out.ll")]) == 2
        and "1 GiB" in capsys.readouterr().err
    )
