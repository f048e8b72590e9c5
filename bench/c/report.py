#!/usr/bin/env python3
"""Turn the results of `run.py --gcc --json` into the table and the chart of docs/performance.md.

Also says how well the cost model's predicted gains track the measured ones.
"""

import argparse
import json
import math
import subprocess
from pathlib import Path
from statistics import correlation, geometric_mean, median

from matplotlib.figure import Figure
from run import FLAGS, HERE, parse

from lanewise.cost.estimate import region_time
from lanewise.cost.targets.selection import target_for
from lanewise.ir.module import Module
from lanewise.llvm import exchange
from lanewise.options import Options
from lanewise.pipeline import passes_named
from lanewise.report.records import Report
from lanewise.session import Session

Times = dict[str, dict[str, float]]  # for each kernel, each contender's nanoseconds
COLUMNS = {"scalar": "Scalar", "gcc": "gcc", "hand": "By hand", "candidate": "lanewise"}


def table(times: Times) -> str:
    def speedups(rows: list[dict[str, float]], name: str) -> str:
        ratios = [row["clang"] / row[name] for row in rows if name in row]
        return f"{geometric_mean(ratios):.2f}" if ratios else ""

    lines = [["Kernel", "clang, ns", *COLUMNS.values()], ["---", *["---:"] * 5]]
    for kernel, row in times.items():
        lines.append([kernel, f"{row['clang']:.1f}", *(speedups([row], name) for name in COLUMNS)])
    lines.append(["Geometric mean", "", *(speedups(list(times.values()), name) for name in COLUMNS)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def chart(times: Times, path: Path) -> None:
    rows = sorted(times.items(), key=lambda each: each[1]["clang"] / each[1]["candidate"])
    figure = Figure(figsize=(7, 1 + 0.17 * len(rows)), layout="constrained")
    axes, ratios = figure.subplots(), [row["clang"] / row["candidate"] for _, row in rows]
    axes.barh([name for name, _ in rows], [each - 1 for each in ratios], left=1, label="lanewise")
    for name, marker, colour in ("hand", "|", "black"), ("gcc", ".", "darkorange"):
        points = [(row["clang"] / row[name], place) for place, (_, row) in enumerate(rows) if name in row]
        axes.plot(*zip(*points), marker, color=colour, label=COLUMNS[name])
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set(xscale="log", xlabel="speed, as a multiple of clang 22's", ylim=(-1, len(rows)))
    axes.set_xticks([0.25, 0.5, 1, 2, 4, 8], ["0.25", "0.5", "1", "2", "4", "8"])
    axes.minorticks_off()
    axes.tick_params(labelsize=8)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def predicted_gain(kernel: str, march: str) -> float:
    """The weight of the scalar code over that of ours, with loops counted as the vectorizer counts them."""

    def weight(session: Session) -> float:
        return region_time(session.function.instructions(), session.frequencies, session.target)

    (source,) = (each for each in HERE.glob(f"{kernel}.c*"))
    scalar = ["-fno-slp-vectorize", "-mllvm", "-opt-disable=loop-unroll", f"-march={march}", "-S", "-emit-llvm", "-o-"]
    module = Module(exchange.read(subprocess.check_output(["clang-22", *FLAGS, *parse(source).flags, *scalar, source])))
    options, before, after = Options(verify=False), 0.0, 0.0
    for function in map(module.parse, module.function_names):
        session = Session(function, target_for(function, options), options, Report())
        before += weight(session)
        for _, run in passes_named(None):
            run(session)
        after += weight(session)
    return before / after


def prediction(times: Times, march: str) -> str:
    predicted = [math.log(predicted_gain(kernel, march)) for kernel in times]
    measured = [math.log(row["scalar"] / row["candidate"]) for row in times.values()]
    errors = sorted(math.exp(abs(one - other)) for one, other in zip(predicted, measured))
    losses = [kernel for kernel, one, other in zip(times, predicted, measured) if one > 0 and other < math.log(0.95)]
    return (
        f"predicted against measured gain over scalar code: log correlation {correlation(predicted, measured):.2f}; "
        f"off by {median(errors):.2f}x at the median, {errors[len(errors) * 9 // 10]:.2f}x at the 90th percentile; "
        f"a gain predicted but over 5% lost: {', '.join(losses) or 'none'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, help="the image to write")
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text())
    times = {kernel: row["ns"] for kernel, row in results["kernels"].items()}
    print(table(times), prediction(times, results["march"]), sep="\n\n")
    if arguments.chart:
        chart(times, arguments.chart)


if __name__ == "__main__":
    main()
