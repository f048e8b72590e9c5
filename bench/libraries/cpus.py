#!/usr/bin/env python3
"""Build the libraries for baseline x86-64 with `-flanewise-cpus`, and compare with builds for one CPU.

The same binary must also print the same checksums on emulated CPUs. Needs qemu-user.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from statistics import geometric_mean
from types import SimpleNamespace

from run import CACHE, CLANG, HERE, Recipe, build, measure, prepare, speedups

EMULATED = ("qemu64", "Haswell")


def checksums(program, cpu):
    said = subprocess.check_output(["qemu-x86_64", "-cpu", cpu, program], text=True, stderr=subprocess.DEVNULL)
    return {(stage, checksum) for stage, _, checksum in map(str.split, said.splitlines())}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[HERE])
    parser.add_argument("--level", default="x86-64-v3")
    parser.add_argument("--keep", type=Path, help="leave the builds in this folder")
    options = parser.parse_args()
    ours, flag = ("lanewise cc", "lanewise c++"), f" -flanewise-cpus={options.level}"
    contenders = {
        "clang": (CLANG, "x86-64"),
        "baseline": (ours, "x86-64"),
        "versions": (tuple(each + flag for each in ours), "x86-64"),
        "level": (ours, options.level),
    }
    CACHE.mkdir(exist_ok=True)
    print(
        f"{'':14}{'speed over clang':>30}{'size over clang':>30}\n{'':14}", *[f"{it:>9}" for it in contenders][1:] * 2
    )
    rows, differing = [], []
    for file in sorted(file for path in options.paths for file in path.resolve().rglob("recipe.toml")):
        recipe = Recipe(file.parent, **tomllib.loads(file.read_text()))
        with tempfile.TemporaryDirectory() as scratch:
            prepare(recipe, work := Path(options.keep or scratch, recipe.name).resolve())
            builds = {
                name: build(recipe, name, compilers, work, SimpleNamespace(march=march, jobs=os.cpu_count()))
                for name, (compilers, march) in contenders.items()
            }
            measure(list(builds.values()), 30, None)
            outputs = [builds["versions"].checksums, *(checksums(builds["versions"].program, it) for it in EMULATED)]
        differing += [recipe.name] * any(each != builds["clang"].checksums for each in outputs)
        names = list(contenders)[1:]
        rows.append(
            [geometric_mean(speedups(builds, it).values()) for it in names]
            + [builds[it].size / builds["clang"].size for it in names]
        )
        print(f"{recipe.name:14}", *(f"{each:9.3f}" for each in rows[-1]), flush=True)
    means = [*map(geometric_mean, zip(*rows))]
    print(f"{'geomean':14}", *(f"{each:9.3f}" for each in means))
    print(
        f"versions: {means[1] / means[2]:.1%} of the level's speed, {means[4] / means[3]:.2f}x the baseline's size;",
        end=" ",
    )
    print(f"other output on {', '.join(EMULATED)} or here: {', '.join(differing) or 'none'}")
    return int(bool(differing))


if __name__ == "__main__":
    sys.exit(main())
