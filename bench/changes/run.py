#!/usr/bin/env python3
"""Time each change alone, in the kernels and in the libraries' hot functions, and hold the estimate against the clock.

A change's speedup is that of its whole function, over the same build without it. The libraries need `perf`.
"""

import argparse
import json
import re
import runpy
import shlex
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import correlation, median
from types import SimpleNamespace

from matplotlib.figure import Figure

BENCH = Path(__file__).resolve().parent.parent
KERNELS = [BENCH / "c" / each for each in ("own", "real", "missed", "hot", "slower")]
HOT, RUNS = 0.03, 8  # the least share of a library's time; the runs of each build


def compiler(rank, log, functions, language):
    return [sys.executable, str(BENCH / "changes/alone.py"), str(rank), str(log), functions, language]


def taken(log):
    """The records so far, which leave the file."""
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return [json.loads(line) for line in lines]


def in_kernels(paths, march, most, work):
    """Each build is timed beside clang's, which carries the speeds from one run to the next."""
    log, results, base = work / "log", work / "results.json", {}
    for rank in range(most + 1):
        compilers = (
            f"--{flag}={shlex.join(compiler(rank, log, '.*', it))}" for flag, it in (("cc", "cc"), ("cxx", "c++"))
        )
        flags = [*compilers, f"--march={march}", "--rounds=100", f"--json={results}"]
        subprocess.run([sys.executable, BENCH / "c/run.py", *paths, *flags], check=True, stdout=subprocess.DEVNULL)
        rows, records = json.loads(results.read_text())["kernels"], taken(log)
        speeds = {name: row["ns"]["clang"] / row["ns"]["candidate"] for name, row in rows.items()}
        base, sources = base or speeds, Counter(each["source"] for each in records)
        for each in (each for each in records if sources[each["source"]] == 1):  # else they are timed together
            name = f"{Path(each['source']).parent.name}/{Path(each['source']).stem}"
            yield each | {"set": "kernels", "source": name, "measured": speeds[name] / base[name]}
        if rank and not (paths := list(sources)):
            return


def samples(programs, environment, work):
    """For each program, those of each function. They share one core at one time, and so its noise."""
    runs = "".join([*(f"taskset -c 0 {shlex.quote(str(each))} & " for each in programs), "wait; "] * RUNS)
    record = ["perf", "record", "-q", "-e", "cpu-clock", "-F", "15000", "-o", work / "perf.data", "sh", "-c", runs]
    subprocess.run(["env", *map("=".join, environment.items()), *record], check=True, stdout=subprocess.DEVNULL)
    script = ["perf", "script", "--no-demangle", "-i", work / "perf.data", "-F", "ip,sym,dso"]
    found = Counter(re.findall(r"(\S+) \((\S+)\)$", subprocess.check_output(script, text=True), re.M))
    return [Counter({name: times for (name, at), times in found.items() if at == str(each)}) for each in programs]


def in_library(folder, march, most, work):
    runner = SimpleNamespace(**runpy.run_path(str(BENCH / "libraries/run.py")))
    recipe, log = runner.Recipe(folder, **tomllib.loads((folder / "recipe.toml").read_text())), work / "log"
    runner.CACHE.mkdir(exist_ok=True)
    runner.prepare(recipe, work)
    plain = runner.build(recipe, "clang", runner.CLANG, work, SimpleNamespace(march=march, jobs=None))
    (profile,) = samples([plain.program], runner.QUIET_HEAP, work)
    hot = {name for name, times in profile.items() if times >= HOT * profile.total()}
    objects = {each: work / f"clang-{'-'.join(each.parts)}.o" for each in runner.select(recipe.sources, work)}
    names = {each: subprocess.check_output(["nm", "--defined-only", it], text=True) for each, it in objects.items()}
    sources = [each for each in objects if hot.intersection(names[each].split())]
    flags, pattern = [*runner.FLAGS, f"-march={march}", "-Iconfig", *recipe.flags, *recipe.portable], "|".join(hot)

    def compile_one(source, rank):
        output, command = (
            work / f"{rank}-{objects[source].name}",
            compiler(rank, log, pattern, "cc" if source.suffix == ".c" else "c++"),
        )
        subprocess.run([*command, *flags, "-c", source, "-o", output], cwd=work, check=True)
        return source, output

    for rank in range(most + 1):
        with ThreadPoolExecutor() as pool:
            made = dict(pool.map(compile_one, sources, [rank] * len(sources)))
        program, records = runner.link([*(objects | made).values()], work / f"rank{rank}"), taken(log)
        if rank and not records:
            return
        if rank:
            before, after = samples([work / "rank0", program], runner.QUIET_HEAP, work)
            sources = list({Path(each["source"]) for each in records})
            for each in (each for each in records if before[each["function"]] and after[each["function"]]):
                yield each | {"set": "libraries", "measured": before[each["function"]] / after[each["function"]]}


def ranks(values):
    ordered = sorted(values)
    return [ordered.index(each) + ordered.count(each) / 2 for each in values]


def summary(name, changes):
    predicted, measured = ([each[key] for each in changes] for key in ("predicted", "measured"))
    errors = [max(one / other, other / one) for one, other in zip(predicted, measured)]
    return (
        f"{name}: {len(changes)} changes, rank correlation {correlation(ranks(predicted), ranks(measured)):.2f}, "
        f"off by {median(errors):.2f}x at the median, {sum(each < 0.95 for each in measured)} lose over 5%"
    )


def chart(sets, path):
    figure = Figure(figsize=(6, 5), layout="constrained")
    axes, ticks = figure.subplots(), [0.5, 1, 2, 4, 8, 16, 32]
    for (name, changes), marker in zip(sets.items(), "o^"):
        axes.plot(
            *([each[key] for each in changes] for key in ("predicted", "measured")), marker, alpha=0.6, label=name
        )
    axes.plot(ticks[1:], ticks[1:], color="grey", linewidth=0.8)
    axes.axhline(1, color="grey", linewidth=0.8)
    axes.set(xscale="log", yscale="log", xlabel="predicted speedup of the function", ylabel="measured")
    axes.set_xticks(ticks[1:], map(str, ticks[1:]))
    axes.set_yticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.legend()
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", nargs="*", type=Path, default=KERNELS, help="files or folders")
    parser.add_argument("--libraries", nargs="*", type=Path, default=[BENCH / "libraries"], help="folders")
    parser.add_argument("--march", default="native")
    parser.add_argument("--most", type=int, default=50, help="changes of each function, the greatest predicted first")
    parser.add_argument("--chart", type=Path, help="the image to write")
    arguments, changes = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch).resolve()
        changes += in_kernels(arguments.kernels, arguments.march, arguments.most, work) if arguments.kernels else ()
        for recipe in sorted(each for path in arguments.libraries for each in path.resolve().rglob("recipe.toml")):
            print(f"{len(changes)} changes so far; now {recipe.parent.name}", file=sys.stderr)
            changes += in_library(recipe.parent, arguments.march, arguments.most, work / recipe.parent.name)
    changes = [each for each in changes if each["predicted"] > 1]  # some are made only beside another
    for each in sorted(changes, key=lambda each: each["measured"]):
        place = f"{Path(each['source']).name}: {each['function']}"
        print(f"{each['predicted']:6.2f}{each['measured']:6.2f}  {each['kind']:6}{place}")
    sets = {
        name: [each for each in changes if each["set"] == name] for name in dict.fromkeys(it["set"] for it in changes)
    }
    print(*(summary(*each) for each in (*sets.items(), ("all", changes))), sep="\n")
    if arguments.chart:
        chart(sets, arguments.chart)


if __name__ == "__main__":
    main()
