#!/usr/bin/env python3
"""Build whole programs on third-party headers with clang and a candidate; compare results, speed and compile time.

Needs Debian's clang-22 g++ libstb-dev libeigen3-dev. A program prints one line a stage (see stage.h).
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent


def build(compiler: str, source: Path, program: Path, march: str) -> float:
    """Compile and link; return the seconds that compiling took."""
    flags = ["-O3", f"-march={march}", "-DNDEBUG", "-w", "-falign-functions=64", "-falign-loops=64", f"-I{HERE}"]
    start = time.perf_counter()
    subprocess.run(
        [*shlex.split(compiler), *flags, "-c", source, "-o", f"{program}.o"],
        check=True,
        env={**os.environ, "LANEWISE_STRICT": "1"},
    )
    seconds = time.perf_counter() - start
    subprocess.run(["clang++-22", f"{program}.o", "-o", program], check=True)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=HERE)
    parser.add_argument("--cc", default="lanewise cc")
    parser.add_argument("--cxx", default="lanewise c++")
    parser.add_argument("--march", default="native")
    parser.add_argument("--min-geomean", type=float, default=0.0)
    parser.add_argument("--min-each", type=float, default=0.0)
    parser.add_argument(
        "--max-compile", type=float, default=float("inf"), help="most compile time, as a multiple of clang's"
    )
    args = parser.parse_args()
    seconds = {"clang": 0.0, "candidate": 0.0}
    speedups, wrong = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        for source in sorted([*args.folder.glob("*.c"), *args.folder.glob("*.cpp")]):
            compilers = ("clang++-22", args.cxx) if source.suffix == ".cpp" else ("clang-22", args.cc)
            for name, compiler in zip(seconds, compilers):
                seconds[name] += build(compiler, source, Path(scratch, name), args.march)
            sums: dict[str, set[str]] = {}
            least: dict[tuple[str, str], int] = {}
            for name in [*seconds] * 15:
                for line in subprocess.check_output([Path(scratch, name)], text=True).splitlines():
                    stage, checksum, ns = line.split()
                    sums.setdefault(stage, set()).add(checksum)
                    least[stage, name] = min(int(ns), least.get((stage, name), int(ns)))
            for stage in sums:
                speedups[stage] = least[stage, "clang"] / least[stage, "candidate"]
                wrong += [stage] * (len(sums[stage]) > 1)
                clang = least[stage, "clang"] / 1e3
                print(f"{source.name:22} {stage:16} clang {clang:9.1f} us  speedup {speedups[stage]:.2f}")
    geomean, worst = geometric_mean(speedups.values()), min(speedups, key=speedups.__getitem__)
    compile_ratio = seconds["candidate"] / seconds["clang"]
    print(
        f"{len(speedups)} stages: geomean {geomean:.3f}, worst {speedups[worst]:.2f} ({worst}), "
        f"compile {compile_ratio:.2f}x clang's {seconds['clang']:.1f} s, wrong: {', '.join(wrong) or 'none'}"
    )
    return int(
        bool(wrong) or geomean < args.min_geomean or speedups[worst] < args.min_each or compile_ratio > args.max_compile
    )


if __name__ == "__main__":
    sys.exit(main())
