"""The recipes of docs/builds.md, with the real tools."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import pytest

import lanewise
from lanewise.drivers.identity import build_digest

PACKAGE = Path(lanewise.__file__).parent
VECTORIZED = r"\d+ slp-vectorizer"


def needs(*tools):
    return pytest.mark.skipif(not all(map(shutil.which, tools)), reason=f"needs {' and '.join(tools)}")


@needs("make")
def test_parallel_jobs_on_one_source_do_not_meet(project):
    (project / "Makefile").write_text(".PHONY: all\nall: 1.o 2.o 3.o\n%.o: add.c\n\t$(CC) -O2 -c $< -o $@\n")
    project.output("make -j", MAKEFLAGS="")
    assert len({(project / f"{n}.o").read_bytes() for n in (1, 2, 3)}) == 1
    assert project.made() == {"Makefile", "1.o", "2.o", "3.o"}


@pytest.fixture
def distcc_host(clang):
    """A daemon on loopback. Started by root it becomes another user, so it gets a copy that anyone can run."""
    python = "/usr/bin/python3" if os.geteuid() == 0 else sys.executable
    with tempfile.TemporaryDirectory() as name, socket.socket() as probe:
        folder = Path(name)
        shutil.copytree(PACKAGE, folder / "lanewise")
        shutil.copy(PACKAGE.with_name("lanewise_launcher.py"), folder)
        (folder / "lanewise-cc").write_text(f"#!{python}\nfrom lanewise_launcher import cc\nraise SystemExit(cc())\n")
        (folder / "allowed").write_text(f"{folder}/lanewise-cc\n")
        subprocess.run(["chmod", "-R", "a+rx", folder], check=True)
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
        probe.close()
        daemon = subprocess.Popen(
            ["distccd", "--daemon", "--no-detach", "--log-stderr", "--jobs=1", "--listen=127.0.0.1", "--allow=127.0.0.1", f"--port={address[1]}"],
            env={"PATH": os.environ["PATH"], "LANEWISE_CLANG": clang, "DISTCC_CMDLIST": f"{folder}/allowed"},
            start_new_session=True,
        )  # fmt: skip
        try:
            for _ in range(200):
                with socket.socket() as client:
                    if client.connect_ex(address) == 0:
                        break
                time.sleep(0.05)
            yield f"127.0.0.1:{address[1]}"
        finally:
            daemon.terminate()
            daemon.wait()


@needs("distcc", "distccd")
def test_distcc_compiles_on_the_daemon(project, distcc_host):
    path = f"{Path(project.environment['CC']).parent}{os.pathsep}{os.environ['PATH']}"
    settings = {
        "DISTCC_HOSTS": distcc_host,
        "DISTCC_FALLBACK": "0",
        "DISTCC_DIR": str(project.temporary),
        "PATH": path,
    }
    said = project.output("distcc lanewise-cc -O2 -flanewise-stats -flanewise-no-verify -c add.c 2>&1", **settings)
    assert re.search(VECTORIZED, said)
    assert project.output("$CC add.o main.c && ./a.out") == "9 18\n"


@needs("ccache", "distcc", "distccd")
def test_ccache_in_front_of_distcc(project, distcc_host):
    settings = {
        "CCACHE_DIR": str(project / "cache"),
        "CCACHE_PREFIX": "distcc",
        "DISTCC_HOSTS": distcc_host,
        "DISTCC_FALLBACK": "0",
        "DISTCC_DIR": str(project.temporary),
        "PATH": f"{Path(project.environment['CC']).parent}{os.pathsep}{os.environ['PATH']}",
    }
    command = "ccache lanewise-cc -MD -c add.c"
    assert "preprocessed_cache_hit\t1" in project.output(f"{command} && {command} && ccache --print-stats", **settings)
    assert project.output("$CC add.o main.c && ./a.out") == "9 18\n"


@needs("rustc")
def test_rust(project):
    if project.run("rustc -vV | grep -E 'LLVM version: (1[5-9]|2[0-2])'").returncode:
        pytest.skip("needs a rustc with LLVM 15 to 22")
    (project / "kernel.rs").write_text(
        '#[no_mangle]\npub extern "C" fn add4(a: &mut [f32; 4], b: &[f32; 4]) { for i in 0..4 { a[i] += 2.0 * b[i]; } }\n'
    )
    (project / "main.rs").write_text(
        'extern "C" { fn add4(a: &mut [f32; 4], b: &[f32; 4]); }\n'
        'fn main() { let mut a = [1.0, 2.0, 3.0, 4.0]; unsafe { add4(&mut a, &[4.0, 5.0, 6.0, 7.0]) }; println!("{:?}", a); }\n'
    )
    project.output("rustc --crate-type=lib -C opt-level=3 -C no-vectorize-slp --emit=llvm-ir kernel.rs")
    assert re.search(
        VECTORIZED, project.output("$CC -O3 -fPIC -Wno-override-module -flanewise-stats -c kernel.ll 2>&1")
    )
    assert project.output("rustc main.rs -C link-arg=kernel.o && ./main") == "[9.0, 12.0, 15.0, 18.0]\n"


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    root = Path(__file__).parents[2]
    shutil.copytree(
        root / "src", tmp_path / "source" / "src", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(root / name, tmp_path / "source")
    expected = {str(path.relative_to(tmp_path / "source/src")) for path in (tmp_path / "source/src").rglob("*.*")}
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path / "source", check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert expected <= set(wheel.namelist())
        wheel.extractall(tmp_path / "installed")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "installed")}
    identify = [sys.executable, "-c", "from lanewise.drivers.identity import build_digest; print(build_digest())"]
    assert subprocess.check_output(identify, env=environment, text=True).strip() == build_digest()
    assert b"Speedup" in subprocess.check_output(
        [sys.executable, "-m", "lanewise", "demo"], cwd=tmp_path, env=environment
    )
