#!/usr/bin/env python3
"""Build libraries with their own build systems, with and without ThinLTO. Compare the gains, and run their own tests.

It needs Debian's automake, libtool and libgtest-dev.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from run import CACHE, CLANG, HERE, Build, Recipe, measure, prepare, speedups

OURS = ("lanewise-cc", "lanewise-c++")
CONTENDERS = {
    "clang": (CLANG, False),
    "clang-lto": (CLANG, True),
    "lanewise": (OURS, False),
    "lanewise-lto": (OURS, True),
}
ENVIRONMENT = {**os.environ, "LANEWISE_STRICT": "1", "FLAC__TEST_LEVEL": "0"}


def run(*command, cwd, check=True):
    done = subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if check and done.returncode:
        sys.exit(f"FAIL: {' '.join(map(str, command))}\n{done.stdout[-3000:]}")
    return done.stdout


class CMake(NamedTuple):
    target: str  # the static library
    options: str

    def build(self, source, folder, compilers, flags, has_lto):
        settings = {"C_COMPILER": compilers[0], "CXX_COMPILER": compilers[1], "C_FLAGS": flags, "CXX_FLAGS": flags}
        settings |= {"BUILD_TYPE": "Release", "EXE_LINKER_FLAGS": "-fuse-ld=lld", "SHARED_LINKER_FLAGS": "-fuse-ld=lld"}
        settings |= {"INTERPROCEDURAL_OPTIMIZATION": int(has_lto), "POLICY_DEFAULT_CMP0069": "NEW"}
        defined = [f"-DCMAKE_{key}={value}" for key, value in settings.items()]
        run("cmake", "-GNinja", source, *defined, *self.options.split(), cwd=folder)
        run("ninja", self.target, cwd=folder)

    def test(self, folder):
        """Whether each test passes, by name."""
        run("ninja", cwd=folder)
        said = run("ctest", "-j2", cwd=folder, check=False)
        return {name: word == "Passed" for name, word in re.findall(r"Test +#\d+: (\S+) \.*[ *]*(\w+)", said)}


class GoogleTest(CMake):
    def test(self, folder):
        run("ninja", program := f"lib{self.target}_unittest", cwd=folder)
        said = run(f"./{program}", cwd=folder, check=False)
        passed = set(re.findall(r"\[ +OK \] (\S+)", said))
        return {name: name in passed for name in re.findall(r"\[ RUN +\] (\S+)", said)}


class Autotools(NamedTuple):
    target: str  # the folder of the library
    options: str

    def build(self, source, folder, compilers, flags, has_lto):
        settings = f"CC={compilers[0]}", f"CFLAGS=-O3 {flags}{' -flto=thin' * has_lto}", "LDFLAGS=-fuse-ld=lld"
        tools = "AR=lanewise-llvm-ar", "RANLIB=lanewise-llvm-ranlib"
        shutil.copytree(source, folder, dirs_exist_ok=True)
        run("autoreconf", "--install", cwd=folder)
        run("./configure", *settings, *tools, *self.options.split(), cwd=folder)
        run("make", "-j2", "-C", self.target, cwd=folder)

    def test(self, folder):
        said = run("make", "-j2", "check", cwd=folder, check=False)
        return {name: word == "PASS" for word, name in re.findall(r"^(PASS|FAIL|ERROR): (\w+)$", said, re.M)}


PROJECTS = {  # with their own SIMD off
    "flac": CMake("FLAC", "-DWITH_ASM=0 -DWITH_OGG=0 -DINSTALL_MANPAGES=0 -DBUILD_DOCS=0 -DBUILD_EXAMPLES=0"),
    "jpeg-turbo": CMake("jpeg-static", "-DWITH_SIMD=0 -DENABLE_SHARED=0 -DFLOATTEST=0"),
    "sodium": Autotools("src", "--disable-asm --disable-shared --disable-ssp"),
    "yuv": GoogleTest("yuv", "-DTEST=1 -DCMAKE_DISABLE_FIND_PACKAGE_JPEG=1"),
}


def build(recipe, name, work, march):
    """The benchmark's driver, linked with the library."""
    (compilers, has_lto), folder = CONTENDERS[name], work / name
    flags = " ".join([f"-march={march} -w -falign-functions=64 -falign-loops=64", *recipe.portable])
    folder.mkdir()
    PROJECTS[recipe.name].build(work / next(iter(recipe.packages)), folder, compilers, flags, has_lto)
    archive = max(folder.rglob("*.a"), key=lambda each: each.stat().st_size)
    linking = ["-O3", f"-march={march}", "-fuse-ld=lld", *["-flto=thin"] * has_lto]
    run(compilers[1], *linking, "driver.o", archive, "-o", f"{name}.out", cwd=work)
    return Build(work / f"{name}.out", 0.0, 0)


def keeps_its_gain(library, builds, least):
    """Both gains are over clang without LTO."""
    measure(list(builds.values()), 60, None)
    speed = {name: geometric_mean(speedups(builds, name).values()) for name in builds}
    kept = (speed["lanewise-lto"] - 1) / (speed["lanewise"] - 1)
    is_same = builds["lanewise-lto"].checksums == builds["clang"].checksums
    speeds = ", ".join(f"{name} {each:.3f}" for name, each in speed.items())
    print(f"{library}: {speeds}; {kept:.0%} of the gain is kept; same results: {is_same}", flush=True)
    return is_same and kept >= least


def passes_its_tests(project, work):
    """All that pass with clang."""
    ours = project.test(work / "lanewise-lto")
    theirs = ours if all(ours.values()) else project.test(work / "clang-lto")
    failed = [name for name, passes in theirs.items() if passes and not ours.get(name)]
    print(
        f"  {sum(ours.values())} of {len(ours)} tests pass; only ours fail: {', '.join(failed) or 'none'}", flush=True
    )
    return any(ours.values()) and not failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", default=[*PROJECTS])
    parser.add_argument("--march", default="native")
    parser.add_argument("--min-kept", type=float, default=0.95, help="of the gain without LTO")
    parser.add_argument("--keep", type=Path, help="leave the builds in this folder")
    parser.add_argument("--no-tests", action="store_true")
    options, held = parser.parse_args(), []
    CACHE.mkdir(exist_ok=True)
    for library in options.libraries:
        recipe = Recipe(HERE / library, **tomllib.loads((HERE / library / "recipe.toml").read_text()))
        with tempfile.TemporaryDirectory() as scratch:
            prepare(recipe, work := Path(options.keep or scratch, library).resolve())
            builds = {name: build(recipe, name, work, options.march) for name in CONTENDERS}
            held.append(keeps_its_gain(library, builds, options.min_kept))
            held.append(options.no_tests or passes_its_tests(PROJECTS[library], work))
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
