#!/usr/bin/env python3
"""Turn the results of `run.py --gcc --json` into the table and the chart of docs/performance.md."""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, help="the image to write")
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text())
    times = {kernel: row["ns"] for kernel, row in results["kernels"].items()}
    print(table(times))
    if arguments.chart:
        chart(times, arguments.chart)


if __name__ == "__main__":
    main()
