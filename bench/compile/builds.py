#!/usr/bin/env python3
"""Build a third-party project at -O3 with clang and with lanewise, run its own tests, and compare the CPU times."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# name: (the shell command that builds it in a copy of its sources, the one that tests it)
PROJECTS = {
    "brotli": (
        'LDSHARED="$CC -shared" "$PYTHON" setup.py build_ext --build-lib python',
        'cd python && "$PYTHON" -m pytest -q tests',
    ),
    "googletest": (
        "cmake -G Ninja -B build -DCMAKE_BUILD_TYPE=Release -Dgtest_build_samples=ON && ninja -C build -j 1",
        "for sample in build/googletest/sample*_unittest; do $sample || exit; done",
    ),
}
COMPILERS = {"clang": ("clang-22", "clang++-22"), "lanewise": ("lanewise-cc", "lanewise-c++")}


def seconds(command, folder, environment):
    """The CPU time of a shell command, which must succeed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}FAIL: {command}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", choices=PROJECTS)
    parser.add_argument("sources", type=Path, help="brotli's unpacked source distribution, or /usr/src/googletest")
    parser.add_argument("--max-compile", type=float, default=float("inf"), help="as a multiple of clang's time")
    options = parser.parse_args()
    build, test = PROJECTS[options.project]
    times = {}
    for name, (cc, cxx) in COMPILERS.items():
        settings = {"CC": cc, "CXX": cxx, "CFLAGS": "-O3", "CXXFLAGS": "-O3", "PYTHON": sys.executable}
        environment = {**os.environ, **settings, "LANEWISE_STRICT": "1"}
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(options.sources, folder, dirs_exist_ok=True)
            times[name] = seconds(build, folder, environment)
            if name == "lanewise":
                seconds(test, folder, environment)
    ratio = times["lanewise"] / times["clang"]
    print(f"{options.project}: its tests pass; the build takes {ratio:.2f}x clang's {times['clang']:.1f} s")
    return int(ratio > options.max_compile)


if __name__ == "__main__":
    sys.exit(main())
