#!/usr/bin/env python3
"""How long lanewise itself takes, in CPU time: its start-up and real sources beside clang, and its growth with size."""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from math import log10
from pathlib import Path

from shapes import SHAPES

BENCH = Path(__file__).resolve().parents[1]
FLAGS = ["-O3", "-march=native", "-DNDEBUG", "-w", "-c", "-o", os.devnull]
MOST_GROWTH = 12


def usage(*command):
    """The CPU seconds and the peak megabytes of a command and its children."""
    process = subprocess.Popen(command, env={**os.environ, "LANEWISE_STRICT": "1"})
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"FAIL: {' '.join(map(str, command))}")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def beside_clang(source, flags, runs):
    commands = ("clang++-22", "lanewise-c++") if source.suffix == ".cpp" else ("clang-22", "lanewise-cc")
    return [min(usage(command, *flags, source)[0] for _ in range(runs)) for command in commands]


def start_up(folder):
    source = folder / "tiny.c"
    source.write_text("int twice(int x) { return 2 * x; }\n")
    for name, level in (("passed on", "-O0"), ("optimized", "-O3")):
        clang, ours = beside_clang(source, [*FLAGS, level], runs=9)
        print(f"a tiny source, {name}: clang {clang * 1e3:.0f} ms, lanewise {(ours - clang) * 1e3:.0f} ms more")


def sources(paths):
    times = []
    for path in paths:
        clang, ours = beside_clang(path, FLAGS, runs=1)
        times.append((clang, ours))
        print(f"{path.name:28} clang {clang:6.2f} s   lanewise {ours:6.2f} s   {ours / clang:5.1f}x", flush=True)
    clang, ours = map(sum, zip(*times))
    print(f"{len(paths)} sources: {ours / clang:.2f}x clang's {clang:.1f} s")


def growth(folder, names, sizes):
    """Whether time and memory grow at most a fifth faster than the input, at every step."""
    print(f"{'instructions':14}" + "".join(f"{size:>10,}" for size in sizes) + "      peak    time  memory")
    steepest = {}
    for name in names:
        measured = []
        for size in sizes:
            (folder / "shape.ll").write_text(SHAPES[name](size))
            machine = ["-mtriple=x86_64-linux-gnu", "-mcpu=x86-64-v3"]
            measured.append(usage("lanewise", "opt", *machine, folder / "shape.ll", "-S", "-o", os.devnull))
        steps = [tenfold(sizes, column) for column in zip(*measured)]
        row, steepest[name] = "".join(f"{seconds:8.1f} s" for seconds, _ in measured), max(steps)
        print(f"{name:14}{row}{measured[-1][1]:7.0f} MB{steps[0]:7.1f}x{steps[1]:7.1f}x", flush=True)
    worst = max(steepest, key=steepest.get)
    passed = steepest[worst] <= MOST_GROWTH
    print(f"{'PASS' if passed else 'FAIL'}: ten times the input takes at most {steepest[worst]:.1f}x ({worst})")
    return passed


def tenfold(sizes, amounts):
    """The steepest growth from one size to the next, as for ten times the input."""
    steps = pairwise(zip(sizes, amounts))
    return max(((after / before) ** (1 / log10(large / small)) for (small, before), (large, after) in steps), default=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["start-up", "sources", "growth"])
    parser.add_argument("--sources", nargs="+", type=Path, help="by default, the kernels of bench/c/real")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=[*SHAPES])
    parser.add_argument("--sizes", nargs="+", type=int, default=[1_000, 10_000, 100_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only in (None, "start-up"):
            start_up(Path(folder))
        if options.only in (None, "sources"):
            sources(options.sources or sorted(BENCH.glob("c/real/*.c*")))
        return options.only in (None, "growth") and not growth(Path(folder), options.shapes, options.sizes)


if __name__ == "__main__":
    sys.exit(main())
