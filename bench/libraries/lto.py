#!/usr/bin/env python3
"""Build libraries with their own CMake files, with and without ThinLTO. Run their own tests, and compare the gains."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from statistics import geometric_mean

from run import CACHE, CLANG, HERE, Build, Recipe, measure, prepare, speedups

# For each, the target of its static library, and the options that turn its own SIMD off.
PROJECTS = {
    "jpeg-turbo": ("jpeg-static", ["-DWITH_SIMD=0", "-DENABLE_SHARED=0", "-DFLOATTEST=0"]),
    "flac": ("FLAC", ["-DWITH_ASM=0", "-DWITH_OGG=0", "-DINSTALL_MANPAGES=0", "-DBUILD_DOCS=0", "-DBUILD_EXAMPLES=0"]),
}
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


def build(recipe, name, work, march):
    """The benchmark's driver, linked with the library."""
    (cc, cxx), has_lto = CONTENDERS[name]
    (target, options), flags = PROJECTS[recipe.name], f"-march={march} -w -falign-functions=64 -falign-loops=64"
    settings = {"C_COMPILER": cc, "CXX_COMPILER": cxx, "C_FLAGS": flags, "CXX_FLAGS": flags, "BUILD_TYPE": "Release"}
    settings |= {"INTERPROCEDURAL_OPTIMIZATION": int(has_lto), "POLICY_DEFAULT_CMP0069": "NEW"}
    defined = [f"-DCMAKE_{key}={value}" for key, value in settings.items()]
    source = work / next(iter(recipe.packages))
    run(
        "cmake",
        "-GNinja",
        "-S",
        source,
        "-B",
        name,
        "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld",
        *defined,
        *options,
        cwd=work,
    )
    run("ninja", target, cwd=work / name)
    archive = max((work / name).rglob("*.a"), key=lambda each: each.stat().st_size)
    linking = ["-O3", f"-march={march}", "-fuse-ld=lld", *["-flto=thin"] * has_lto]
    run(cxx, *linking, "driver.o", archive, "-o", f"{name}.out", cwd=work)
    return Build(work / f"{name}.out", 0.0, 0)


def failed_tests(folder, only=()):
    run("ninja", cwd=folder)
    said = run(
        "ctest", "-j2", *(["-R", f"^({'|'.join(map(re.escape, only))})$"] if only else []), cwd=folder, check=False
    )
    print(f"  {folder.name}: {re.search('.*tests passed.*', said)[0]}", flush=True)
    return re.findall(r"^\s+\d+ - (\S+) \(", said, re.M)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", default=[*PROJECTS])
    parser.add_argument("--march", default="native")
    parser.add_argument("--min-kept", type=float, default=0.95, help="of the speed without LTO")
    options, is_short = parser.parse_args(), False
    CACHE.mkdir(exist_ok=True)
    for library in options.libraries:
        recipe = Recipe(HERE / library, **tomllib.loads((HERE / library / "recipe.toml").read_text()))
        with tempfile.TemporaryDirectory() as scratch:
            prepare(recipe, work := Path(scratch, "work"))
            builds = {name: build(recipe, name, work, options.march) for name in CONTENDERS}
            measure(list(builds.values()), 30, None)
            gains = {name: geometric_mean(speedups(builds, name).values()) for name in builds}
            kept, is_same = (
                gains["lanewise-lto"] / gains["lanewise"],
                builds["lanewise-lto"].checksums == builds["clang"].checksums,
            )
            print(library, *(f"{name} {gain:.3f}," for name, gain in gains.items()), f"kept {kept:.1%}", flush=True)
            failed = failed_tests(work / "lanewise-lto")
            ours = sorted({*failed} - {*(failed and failed_tests(work / "clang-lto", failed))})
            print(
                f"  same results: {is_same}; tests that fail only with lanewise: {', '.join(ours) or 'none'}",
                flush=True,
            )
            is_short |= bool(ours) or not is_same or kept < options.min_kept
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
