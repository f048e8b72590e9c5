"""One small project, built by each build system with lanewise as its compiler."""

import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

VECTORIZED = r"\d+ slp-vectorizer"
FLAGS = {"CFLAGS": "-O2 -flanewise-stats"}
PATH = {"PATH": f"{sysconfig.get_path('scripts')}:{Path(shutil.which('sh')).parent}:/usr/local/bin"}
EXTENSION = """#include <Python.h>
#include "add.c"
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "ext"};
PyMODINIT_FUNC PyInit_ext(void) { return PyModule_Create(&module); }
"""


def needs(*tools):
    found = all(shutil.which(each, path=PATH["PATH"]) for each in tools)
    return pytest.mark.skipif(not found, reason=f"needs {' and '.join(tools)}")


@needs("cmake", "ninja", "ld.lld-22")
def test_cmake_with_thin_lto(project):
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(p C)\nadd_library(add STATIC add.c)\n"
        "add_executable(p main.c)\ntarget_link_libraries(p add)\n"
    )
    configure = "cmake -G Ninja -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"
    assert "Clang 22" in project.output(configure, CFLAGS="-flanewise-stats", LDFLAGS="-fuse-ld=lld")
    assert re.search(VECTORIZED, project.output("ninja -C build -j 2"))
    assert project.output("build/p") == "9 18\n"
    assert "add.h" in project.output("ninja -C build -t deps")


@needs("clang-scan-deps-22")
def test_the_dependency_scanner_takes_our_flags(project):
    scan = (
        "$(dirname $CC)/lanewise-clang-scan-deps -format=p1689 -- $CXX -std=c++20 -flanewise-stats -c throw.cpp -o t.o"
    )
    assert '"primary-output": "t.o"' in project.output(scan)


@needs("meson", "ninja")
def test_meson(project):
    (project / "meson.build").write_text("project('p', 'c')\nexecutable('p', 'add.c', 'main.c')\n")
    assert re.search(VECTORIZED, project.output("meson setup --buildtype=release b && ninja -C b", **FLAGS, **PATH))
    assert project.output("b/p") == "9 18\n"


@needs("autoconf", "make")
def test_autoconf(project):
    (project / "configure.ac").write_text("AC_INIT([p], [1])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n")
    (project / "Makefile.in").write_text("CC = @CC@\nCFLAGS = @CFLAGS@\nmain: main.o add.o\n")
    assert re.search(VECTORIZED, project.output("autoconf && ./configure && make 2>&1", **FLAGS))
    assert project.output("./main") == "9 18\n"


def build_extension(project):
    (project / "ext.c").write_text(EXTENSION)
    install = f"{sys.executable} -m pip install -v --no-deps --no-index --no-build-isolation --target site . 2>&1"
    assert re.search(VECTORIZED, project.output(install, **FLAGS, **PATH))
    project.output(f"cd site && {sys.executable} -c 'import ext'")


def test_setuptools(project):
    (project / "setup.py").write_text(
        "from setuptools import Extension, setup\nsetup(name='ext', ext_modules=[Extension('ext', ['ext.c'])], packages=[])"
    )
    build_extension(project)


@needs("cmake", "ninja")
def test_scikit_build_core(project):
    (project / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "scikit_build_core.build"\n[project]\nname = "ext"\nversion = "1"\n'
    )
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nfind_package(Python COMPONENTS Development.Module)\n"
        "python_add_library(ext MODULE ext.c)\ninstall(TARGETS ext DESTINATION .)\n"
    )
    build_extension(project)


@needs("lanewise-cc")
def test_the_commands_start_under_pips_build_isolation(project):
    (project / "backend.py").write_text(
        "import subprocess\ndef build_wheel(*_, **__):\n"
        "    subprocess.run('lanewise-cc -O2 -c add.c'.split(), check=True)\n    raise SystemExit('enough')\n"
    )
    (project / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    assert "enough" in project.run(f"{sys.executable} -m pip wheel --no-index . 2>&1", **PATH).stdout
    assert (project / "add.o").exists()
