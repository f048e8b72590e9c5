#!/usr/bin/env python3
"""Build real libraries in portable C with clang and a candidate; compare results, speed, compile time and code size.

Needs Debian 12 with clang-22 and g++. A library is a folder with a recipe.toml and a driver, which prints one line a
stage (see stage.h). Floats are strict, so results must be equal. Sources come from Debian's source packages,
and are kept under the system's temporary folder.
"""

import argparse
import fcntl
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, median

HERE = Path(__file__).resolve().parent
CACHE = Path(tempfile.gettempdir(), "lanewise-bench-libraries")
RELEASE = "bookworm"
FLAGS = ["-O3", "-DNDEBUG", "-w", "-ffunction-sections", "-fdata-sections", "-falign-functions=64", "-falign-loops=64"]
QUIET_HEAP = {"MALLOC_TRIM_THRESHOLD_": "1000000000", "MALLOC_MMAP_MAX_": "0"}  # keeps page faults out of the times
CLANG = ("clang-22", "clang++-22")


@dataclass
class Recipe:
    """Paths are relative to a folder that holds each package under its name."""

    folder: Path
    packages: dict[str, str]  # Debian source package: upstream version
    sources: list[str]  # glob patterns; one that starts with "!" takes files away
    flags: list[str] = field(default_factory=list)
    portable: list[str] = field(default_factory=list)  # flags that turn the library's own SIMD off
    headers: dict[str, str] = field(default_factory=dict)  # what its configure step would write
    hand_flags: list[str] = field(default_factory=list)  # in place of `portable`, these turn its SIMD on
    hand_sources: list[str] = field(default_factory=list)
    hand_package: str = ""  # for SIMD that needs an assembler: Debian's own static library

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def has_hand(self) -> bool:
        return bool(self.portable or self.hand_flags or self.hand_package)


@dataclass
class Build:
    program: Path
    seconds: float  # CPU time of compiling the library
    size: int  # bytes of machine code in it
    faults: list[str] = field(default_factory=list)  # sources that compile only without LANEWISE_STRICT
    times: dict[str, list[float]] = field(default_factory=dict)  # of each stage, in each round
    checksums: set[tuple[str, str]] = field(default_factory=set)


def apt(folder: Path, *arguments: str) -> None:
    """Run apt-get on the system's Debian mirror, with lists of our own, so that the system's settings stay."""
    state = CACHE / "apt"
    options = [
        f"-oDir::Etc::SourceList={state}/sources.list",
        f"-oDir::Etc::SourceParts={state}/parts",
        f"-oDir::State::Lists={state}/lists",
        f"-oDir::Cache={state}",
        "-oAPT::Sandbox::User=root",
        "-qq",
    ]
    if not any(state.glob("lists/*Sources*")):
        query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", f"Release: {RELEASE}"]
        mirror = subprocess.check_output(query, text=True).split()[0]
        for needed in "parts", "lists/partial":
            (state / needed).mkdir(parents=True, exist_ok=True)
        (state / "sources.list").write_text("".join(f"{kind} {mirror} {RELEASE} main\n" for kind in ("deb", "deb-src")))
        subprocess.run(["apt-get", *options, "update"], check=True)
    subprocess.run(["apt-get", *options, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def source_tree(package: str, version: str) -> Path:
    """The upstream sources, without Debian's patches, so that a security update changes nothing."""
    tree = CACHE / f"{package}_{version}"
    if not tree.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            apt(Path(scratch), "source", "--download-only", "--only-source", package)
            archives = list(Path(scratch).glob(f"{package}_{version}.orig.tar.[gx]z"))
            if not archives:
                sys.exit(f"FAIL: {RELEASE} has no {package} {version}")
            subprocess.run(
                ["tar", "xf", archives[0], "--one-top-level=tree", "--strip-components=1"], cwd=scratch, check=True
            )
            Path(scratch, "tree").rename(tree)
    return tree


def static_library(package: str) -> Path:
    tree = CACHE / package
    if not tree.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            apt(Path(scratch), "download", package)
            subprocess.run(["dpkg-deb", "-x", next(Path(scratch).glob("*.deb")), tree], check=True)
    return next(tree.rglob("*.a"))


def prepare(recipe: Recipe, work: Path) -> None:
    """Lay out the sources and headers, and compile the driver, which all contenders share."""
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    for package, version in recipe.packages.items():
        (work / package).symlink_to(source_tree(package, version))
    for name, text in recipe.headers.items():
        (work / "config" / name).parent.mkdir(parents=True, exist_ok=True)
        (work / "config" / name).write_text(text)
    driver = next(recipe.folder.glob("driver.c*"))
    command = [
        CLANG[driver.suffix != ".c"],
        "-O1",
        f"-I{HERE}",
        "-Iconfig",
        *recipe.flags,
        "-c",
        str(driver),
        "-o",
        "driver.o",
    ]
    subprocess.run(command, cwd=work, check=True)


def select(patterns: list[str], work: Path) -> list[Path]:
    chosen: set[Path] = set()
    for pattern in patterns:
        found = {path.relative_to(work) for path in work.glob(pattern.removeprefix("!"))}
        if not found:
            sys.exit(f"FAIL: no source matches {pattern}")
        chosen = chosen - found if pattern.startswith("!") else chosen | found
    return sorted(chosen)


def cpu_seconds(command: list[str], work: Path, strict: bool) -> float:
    """Run a compiler; return the CPU time of it and its children."""
    with subprocess.Popen(command, cwd=work, env={**os.environ, "LANEWISE_STRICT": str(int(strict))}) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, shlex.join(command))
    return usage.ru_utime + usage.ru_stime


def link(inputs: list[Path], program: Path) -> Path:
    command = [CLANG[1], "-Wl,--gc-sections", program.with_name("driver.o"), *inputs, "-o", program]
    subprocess.run(command, check=True)
    return program


def build(recipe: Recipe, name: str, compilers: tuple[str, str], work: Path, args: argparse.Namespace) -> Build:
    hand = name == "hand"
    if hand and recipe.hand_package:
        return Build(link([static_library(recipe.hand_package)], work / name), 0.0, 0)
    flags = [
        *FLAGS,
        f"-march={args.march}",
        "-Iconfig",
        *recipe.flags,
        *(recipe.hand_flags if hand else recipe.portable),
    ]
    sources = select(recipe.sources + recipe.hand_sources * hand, work)
    objects = [work / f"{name}-{'-'.join(source.parts)}.o" for source in sources]
    faults: list[str] = []

    def compile_one(source: Path, output: Path) -> float:
        command = [*shlex.split(compilers[source.suffix != ".c"]), *flags, "-c", str(source), "-o", str(output)]
        try:
            return cpu_seconds(command, work, strict=True)
        except subprocess.CalledProcessError:  # the run has failed, but its figures are still wanted
            faults.append(f"{recipe.name}/{source.name}")
            return cpu_seconds(command, work, strict=False)

    with ThreadPoolExecutor(args.jobs) as pool:
        seconds = sum(pool.map(compile_one, sources, objects))
    sections = subprocess.check_output(["size", "-A", *objects], text=True).splitlines()
    size = sum(int(line.split()[1]) for line in sections if line.startswith(".text"))
    return Build(link(objects, work / name), seconds, size, faults)


def measure(builds: list[Build], rounds: int, lock_file: Path | None) -> None:
    with lock_file.open("a") if lock_file else tempfile.TemporaryFile() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
        for one in [*builds, *reversed(builds)] * (rounds // 2 or 1):
            for line in subprocess.check_output(
                [*pinned, one.program], text=True, timeout=120, env=QUIET_HEAP
            ).splitlines():
                stage, seconds, checksum = line.split()
                one.times.setdefault(stage, []).append(float(seconds))
                one.checksums.add((stage, checksum))


def speedups(builds: dict[str, Build], name: str) -> dict[str, float]:
    """The median over rounds, since two minima on a shared machine may come from unlike moments."""
    base = builds["clang"].times
    return {stage: median(a / b for a, b in zip(base[stage], times)) for stage, times in builds[name].times.items()}


def report(library: str, builds: dict[str, Build]) -> None:
    clang, candidate = builds["clang"], builds["candidate"]
    own, hand = speedups(builds, "candidate"), speedups(builds, "hand") if "hand" in builds else {}
    for stage, times in clang.times.items():
        by_hand = f"{hand[stage]:.2f}" if hand else "-"
        print(f"  {stage:24}{min(times) * 1e3:10.2f}{own[stage]:9.2f}{by_hand:>9}")
    by_hand = f"{geometric_mean(hand.values()):.2f}" if hand else "-"
    print(
        f"{library:36}{geometric_mean(own.values()):9.2f}{by_hand:>9}"
        f"{candidate.seconds / clang.seconds:9.2f}{candidate.size / clang.size:9.2f}",
        flush=True,
    )


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("paths", nargs="*", type=Path, default=[HERE], help="libraries, or folders of them")
    add("--cc", default="lanewise cc")
    add("--cxx", default="lanewise c++")
    add("--march", default="native")
    add("--min-geomean", type=float, default=0.0, help="least speedup over all libraries, which weigh the same")
    add("--min-each", type=float, default=0.0, help="least speedup of any stage")
    add("--max-compile", type=float, default=float("inf"), help="most compile time, as a multiple of clang's")
    add("--hand", action="store_true", help="also time each library's own SIMD code, whose results may differ")
    add("--rounds", type=int, default=30, help="runs of each program")
    add("--jobs", type=int, default=os.cpu_count())
    add("--lock", type=Path, help="a file to flock while timing")
    add("--keep", type=Path, help="leave the builds in this folder, for a profiler")
    return parser.parse_args()


def main() -> int:
    args = arguments()
    files = sorted(file for path in args.paths for file in path.resolve().rglob("recipe.toml"))
    recipes = [Recipe(file.parent, **tomllib.loads(file.read_text())) for file in files]
    if not recipes:
        sys.exit("FAIL: no libraries found")
    CACHE.mkdir(exist_ok=True)
    print(f"{'stage, library':26}{'clang ms':>10}{'speedup':>9}{'by hand':>9}{'compile':>9}{'size':>9}")
    results: dict[str, dict[str, Build]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for recipe in recipes:
            work = Path(args.keep or scratch, f"build-{recipe.name}").resolve()
            prepare(recipe, work)
            contenders = {"clang": CLANG, "candidate": (args.cc, args.cxx)}
            if args.hand and recipe.has_hand:
                contenders["hand"] = CLANG
            builds = {name: build(recipe, name, compilers, work, args) for name, compilers in contenders.items()}
            measure(list(builds.values()), args.rounds, args.lock)
            if min(speedups(builds, "candidate").values()) < args.min_each:  # let no noisy spell decide
                measure(list(builds.values()), 2 * args.rounds, args.lock)
            report(recipe.name, builds)
            results[recipe.name] = builds
    stages = {
        f"{name}/{stage}": ratio for name, b in results.items() for stage, ratio in speedups(b, "candidate").items()
    }
    geomean = geometric_mean(geometric_mean(speedups(b, "candidate").values()) for b in results.values())
    worst = min(stages, key=stages.__getitem__)
    wrong = sorted(
        {
            f"{name}/{stage}"
            for name, b in results.items()
            for stage, _ in b["clang"].checksums ^ b["candidate"].checksums
        }
    )
    faults = sorted(fault for b in results.values() for fault in b["candidate"].faults)
    clang, candidate = (sum(b[name].seconds for b in results.values()) for name in ("clang", "candidate"))
    print(
        f"{len(results)} libraries: geomean {geomean:.3f}, worst {stages[worst]:.2f} ({worst}), "
        f"compile {candidate / clang:.2f}x clang's {clang:.1f} s, "
        f"wrong: {', '.join(wrong) or 'none'}, faults: {', '.join(faults) or 'none'}"
    )
    short = geomean < args.min_geomean or stages[worst] < args.min_each or candidate / clang > args.max_compile
    return int(bool(wrong or faults) or short)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.SubprocessError as error:
        sys.exit(f"FAIL: {error}")
