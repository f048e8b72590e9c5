#!/usr/bin/env python3
"""Build C and C++ kernels with several compilers, check their results, then time them."""

import argparse
import ctypes
import fcntl
import itertools
import json
import math
import mmap
import multiprocessing
import os
import random
import re
import shlex
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
FLAGS = ["-O3", "-fPIC", "-fno-semantic-interposition", "-falign-functions=64", "-DNDEBUG"]
CODES = dict(zip(["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64"], "bBhHiIqQfd"))
TOKEN = re.compile(r"(in|out|inout|val|ret):(\w+)(?:\[(\d+)\])?(?:\{(.+?)(?:,(.+))?\})?(?:@(\d+))?")
SPECIALS = [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan]
CONTENDERS = ["scalar", "clang", "gcc", "hand", "candidate"]
SEEDS, TOLERANCE, BATCH_BYTES, SAMPLE_NS = 12, 1e-4, 16384, 30_000
LIBC = ctypes.CDLL(None)
integer = partial(int.from_bytes, byteorder="little", signed=True)


@dataclass
class Arg:
    mode: str
    code: str  # the element type, as a `struct` format character
    count: int
    bounds: tuple[float, float] | None
    step: int  # buffers with the same non-zero step may overlap at any multiple of it

    @property
    def size(self) -> int:
        return self.count * struct.calcsize(self.code)

    def draw(self, rng: random.Random, edge: float = 0.0, finite: bool = True) -> bytes:
        """Random contents; each element is an edge value with probability `edge`."""
        real, span = self.code in "fd", 256 ** struct.calcsize(self.code)
        least = -span // 2 if self.code.islower() else 0
        lo, hi = self.bounds or ((-1, 1) if real else (least, least + span - 1))
        edges = SPECIALS if real and not finite and not self.bounds else [lo, hi]
        pick: Callable[..., float] = rng.uniform if real else rng.randint
        values = [rng.choice(edges) if rng.random() < edge else pick(lo, hi) for _ in range(self.count)]
        return struct.pack(f"{self.count}{self.code}", *values)

    def same(self, want: bytes, got: bytes, tolerance: float) -> bool:
        if want == got or self.code not in "fd":
            return want == got
        xs, ys = (struct.unpack(f"{self.count}{self.code}", data) for data in (want, got))
        slack = tolerance * max(1.0, *map(abs, xs)) if tolerance else -1.0
        return all(x.hex() == y.hex() or abs(x - y) <= slack for x, y in zip(xs, ys))  # NaN matches NaN


@dataclass
class Kernel:
    path: Path
    name: str
    args: list[Arg] = field(default_factory=list)
    returns: Arg | None = None
    flags: list[str] = field(default_factory=list)
    libs: dict[str, ctypes.CDLL] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    ns: dict[str, float] = field(default_factory=dict)


def parse(path: Path) -> Kernel:
    kernel = Kernel(path, f"{path.parent.name}/{path.stem}")
    header = path.read_text().partition("\n")[0] if path.is_file() else ""
    if not header.startswith("// bench:"):
        sys.exit(f"FAIL: {path} is missing or has no '// bench:' header")
    for token in header.split()[2:]:
        if token.startswith("-"):
            kernel.flags.append(token)
        elif (match := TOKEN.fullmatch(token)) and match[2] in CODES and len(kernel.args) < 6 + (match[1] == "ret"):
            mode, kind, count, lo, hi, step = match.groups()
            bounds = (json.loads(lo), json.loads(hi or lo)) if lo else None
            arg = Arg(mode, CODES[kind], int(count or 1), bounds, int(step or 0))
            if mode == "ret":
                kernel.returns = arg
            else:
                kernel.args.append(arg)
        else:
            sys.exit(f"FAIL: {path}: bad or surplus header token {token!r}")
    return kernel


def commands(kernel: Kernel, options: argparse.Namespace) -> dict[str, list[str]]:
    cxx = kernel.path.suffix == ".cpp"
    clang, gcc, own = ("clang++-22", "g++", options.cxx) if cxx else ("clang-22", "gcc", options.cc)
    source = [*FLAGS, f"-march={options.march}", *kernel.flags, "-c", str(kernel.path)]
    found = {"scalar": [clang, *source, "-fno-slp-vectorize"], "clang": [clang, *source]}
    if options.gcc:  # gcc fuses other multiply-adds than clang: time it as it is, check it without FMA
        found["gcc"] = [gcc, *source]
        found |= {f"{name}-unfused": [*found[name], "-march=x86-64-v2"] for name in ("scalar", "gcc")}
    if (twin := kernel.path.with_suffix(".hand" + kernel.path.suffix)).exists():
        found["hand"] = [clang, *source[:-1], str(twin)]
    if own:
        found["candidate"] = [*shlex.split(own), *source]
    return found


def build(kernel: Kernel, name: str, command: list[str], stem: Path) -> str | None:
    """Compile and load one contender; return what went wrong, if anything."""
    link = ["clang++-22", "-shared", "-Wl,-Bsymbolic", str(stem.with_name("driver.o")), f"{stem}.o"]
    try:
        start = time.perf_counter()
        subprocess.run([*command, "-o", f"{stem}.o"], check=True, timeout=600)
        kernel.seconds[name] = time.perf_counter() - start
        subprocess.run([*link, "-o", f"{stem}.so"], check=True)
        kernel.libs[name] = ctypes.CDLL(f"{stem}.so")
    except (OSError, subprocess.SubprocessError) as error:
        return f"{kernel.name}: {name} did not build: {error}"
    return None


def overlaps(args: list[Arg], rng: random.Random) -> Iterator[dict[int, int]]:
    """Ways to put buffers in one block of memory, as {argument index: byte offset}."""
    for step in sorted({arg.step for arg in args} - {0}):
        group = [i for i, arg in enumerate(args) if arg.step == step]
        yield dict.fromkeys(group, 0)
        for i, j in itertools.combinations(group, 2):
            if args[i].mode != "in" or args[j].mode != "in":
                every = [s for s in range(1 - args[j].size, args[i].size) if s % step == 0]
                some = {*every[:2], *every[-2:], *sorted(every, key=abs)[:9], *rng.choices(every, k=8)}
                yield from ({i: max(0, -s), j: max(0, s)} for s in sorted(some))


def execute(kernel: Kernel, name: str, data: list[bytes], shared: dict[int, int], at_end: bool) -> list[bytes]:
    """Call once, each block touching a guard page and inputs read-only; return all buffers and the result."""
    args, page = kernel.args, mmap.PAGESIZE
    registers = [integer(d) if a.mode == "val" else 0 for a, d in zip(args, data)]
    blocks = [{i: 0} for i, arg in enumerate(args) if arg.mode != "val" and i not in shared]
    maps = []  # kept alive until the buffers have been read back
    for block in filter(None, [*blocks, shared]):
        size = max(offset + args[i].size for i, offset in block.items())
        room = -(-size // page) * page
        maps.append(mmap.mmap(-1, room + 2 * page))
        base = ctypes.addressof(ctypes.c_char.from_buffer(maps[-1])) + page
        for i, offset in block.items():
            registers[i] = base + offset + (room - size) * at_end
            ctypes.memmove(registers[i], data[i], args[i].size)
        access = mmap.PROT_READ | mmap.PROT_WRITE * any(args[i].mode != "in" for i in block)
        for start, length, protection in (base - page, page, 0), (base, room, access), (base + room, page, 0):
            LIBC.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(length), protection)
    result = ctypes.create_string_buffer(16)
    kernel.libs[name].call((ctypes.c_int64 * 6)(*registers), result)
    after = [d if a.mode == "val" else ctypes.string_at(r, a.size) for a, d, r in zip(args, data, registers)]
    if kernel.returns:
        after.append(result.raw[8 * (kernel.returns.code in "fd") :][: kernel.returns.size])
    return after


def compare(kernel: Kernel, name: str) -> None:
    signal.alarm(60)
    reference = "scalar-unfused" if name.endswith("-unfused") else "scalar"
    fast, rng = "-ffast-math" in kernel.flags, random.Random(kernel.name)
    outputs = [*kernel.args, *filter(None, [kernel.returns])]
    cases: list[tuple[dict[int, int], float]] = [({}, edge) for edge in (0.0, 0.05, 1.0) for _ in range(SEEDS)]
    for shared, edge in cases + [(shared, 0.0) for shared in overlaps(kernel.args, rng)]:
        data = [arg.draw(rng, edge, finite=fast) for arg in kernel.args]
        for at_end in True, False:
            want, got = (execute(kernel, who, data, shared, at_end) for who in (reference, name))
            for i, arg in enumerate(outputs):
                if not arg.same(want[i], got[i], TOLERANCE * fast):
                    sys.exit(f"{kernel.name}: {name}: {arg.mode} #{i} differs (edge {edge}, overlap {shared})")


def check(kernel: Kernel, name: str) -> str | None:
    """Compare with the reference in a child process, which a stray access kills."""
    child = multiprocessing.get_context("fork").Process(target=compare, args=(kernel, name))
    child.start()
    child.join()
    problem = f"died of {signal.Signals(-code).name}" if (code := child.exitcode or 0) < 0 else "gave a wrong result"
    return f"{kernel.name}: {name} {problem}" if code else None


class Batch:
    """Up to 64 sets of arguments that fit in L1 together, shared by all contenders."""

    def __init__(self, kernel: Kernel) -> None:
        rng, strides = random.Random(0), [-(-arg.size // 16) * 16 for arg in kernel.args]
        self.kernel, self.sets = kernel, max(1, min(64, BATCH_BYTES // sum(strides)))
        self.memory = mmap.mmap(-1, sum(strides) * self.sets + 64 * len(strides), mmap.MAP_PRIVATE)
        self.table = (ctypes.c_int64 * (6 * self.sets))()
        base, offset = ctypes.addressof(ctypes.c_char.from_buffer(self.memory)), 0
        for i, (arg, stride) in enumerate(zip(kernel.args, strides)):
            for row in range(self.sets):
                self.memory[offset : offset + arg.size] = data = arg.draw(rng)
                self.table[6 * row + i] = integer(data) if arg.mode == "val" else base + offset
                offset += stride
            offset += -offset % 64
        self.fresh = self.memory[:]

    def sample(self, name: str) -> None:
        self.memory[:] = self.fresh
        passes = math.ceil(SAMPLE_NS / self.kernel.ns.get(name, 100.0) / self.sets)
        ns = self.kernel.libs[name].measure(self.table, self.sets, passes) / 1000
        self.kernel.ns[name] = min(ns, self.kernel.ns.get(name, ns))


def measure(kernels: list[Kernel], rounds: int, lock_file: Path | None) -> None:
    batches, rng = [Batch(kernel) for kernel in kernels], random.Random(0)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with lock_file.open("a") if lock_file else tempfile.TemporaryFile() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for _, batch in itertools.product(range(rounds), batches):
            for name in rng.sample(CONTENDERS, len(CONTENDERS)):
                if name in batch.kernel.libs:
                    batch.sample(name)


def speedups(kernels: list[Kernel], name: str, base: str) -> dict[str, float]:
    return {k.name: k.ns[base] / k.ns[name] for k in kernels if name in k.ns}


def report(kernels: list[Kernel], base: str) -> None:
    names = [name for name in CONTENDERS if any(name in k.ns for k in kernels)]
    print(f"{'ns per call (speedup over ' + base + ')':32}" + "".join(f"{name:>17}" for name in names))
    for k in kernels:
        cells = [f"{k.ns[n]:.2f} ({k.ns[base] / k.ns[n]:.2f})" if n in k.ns else "-" for n in names]
        print(f"{k.name:32}" + "".join(f"{cell:>17}" for cell in cells))
    for group in [*sorted({k.path.parent.name + "/" for k in kernels}), ""]:
        ratios = [speedups([k for k in kernels if k.name.startswith(group)], n, base).values() for n in names]
        cells = [f"{geometric_mean(r):.3f} [{len(r)}]" if r else "-" for r in ratios]
        print(f"{'geomean ' + (group or 'all') + ' [kernels]':32}" + "".join(f"{cell:>17}" for cell in cells))
    print(f"{'compile seconds':32}" + "".join(f"{sum(k.seconds.get(n, 0) for k in kernels):17.1f}" for n in names))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("paths", nargs="*", type=Path, default=[HERE / "own", HERE / "real"], help="kernel files or folders")
    add("--cc", help="the candidate's C compiler command")
    add("--cxx", help="its C++ command (default: from --cc, with cc -> c++, clang -> clang++)")
    add("--gcc", action="store_true", help="add gcc as a contender")
    add("--march", default="native", choices=["native", "x86-64-v3", "x86-64-v2"])
    add("--against", default="clang", choices=["clang", "scalar"], help="the base of every speedup")
    add("--min-geomean", type=float, default=0.0, help="fail if the candidate's geomean speedup is lower")
    add("--min-each", type=float, default=0.0, help="fail if its speedup on any kernel is lower")
    add(
        "--max-compile",
        type=float,
        default=math.inf,
        help="fail if it takes longer to compile, as a multiple of the base",
    )
    add("--rounds", type=int, default=1000, help="timing samples per kernel and contender")
    add("--lock", type=Path, help="a file to flock while timing")
    add("--json", type=Path, help="also write the results to this file")
    options = parser.parse_args()
    if not options.cc and (options.cxx or options.min_geomean or options.min_each):
        parser.error("--cxx, --min-geomean and --min-each need --cc")
    if options.cc and not options.cxx:
        options.cxx = re.sub(r"\bclang\b(?!\S*/)", "clang++", re.sub(r"\bcc\b(?!\S*/)", "c++", options.cc))
    return options


def main() -> int:
    options = arguments()
    os.environ["LANEWISE_STRICT"] = "1"
    files = [f.resolve() for p in options.paths for f in (sorted(p.rglob("*")) if p.is_dir() else [p])]
    kernels = [parse(f) for f in files if f.suffixes in ([".c"], [".cpp"]) and f != HERE / "driver.c"]
    if not kernels:
        sys.exit("FAIL: no kernels found")
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        subprocess.run(["clang-22", *FLAGS, "-c", HERE / "driver.c", "-o", f"{work}/driver.o"], check=True)
        jobs = [(k, name, command) for k in kernels for name, command in commands(k, options).items()]
        problems = list(pool.map(lambda i: build(*jobs[i], Path(work, str(i))), range(len(jobs))))
    for k in (k for k in kernels if len(k.libs) == len(commands(k, options))):
        problems += [check(k, name) for name in k.libs if name != "gcc" and not name.startswith("scalar")]
    if failures := list(filter(None, problems)):
        print(*failures, f"FAIL: {len(failures)} build failures or wrong results", sep="\n")
        return 1
    name, base = ("candidate", options.against) if options.cc else ("clang", "scalar")
    measure(kernels, options.rounds, options.lock)
    for _ in range(4):  # time both extremes again, so that a noisy spell does not decide the verdict
        ranked = sorted(kernels, key=lambda k: k.ns[base] / k.ns[name])
        measure(ranked[:3] + ranked[3:][-3:], options.rounds, options.lock)
    report(kernels, options.against)
    ratios = speedups(kernels, name, base)
    mean, worst = geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
    compiles = sum(k.seconds[name] for k in kernels) / sum(k.seconds[base] for k in kernels)
    passed = mean >= options.min_geomean and ratios[worst] >= options.min_each and compiles <= options.max_compile
    if options.json:
        rows = {k.name: {"ns": k.ns, "compile_seconds": k.seconds} for k in kernels}
        summary = {"march": options.march, "judged": name, "against": base, "geomean": mean, "worst": worst}
        options.json.write_text(json.dumps(summary | {"passed": passed, "kernels": rows}, indent=1) + "\n")
    verdict = f"{'PASS' if passed else 'FAIL'}: {len(kernels)} kernels correct; {name} over {base}"
    print(f"{verdict}: geomean {mean:.3f}, worst {ratios[worst]:.3f} ({worst}), compile time {compiles:.1f}x")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
