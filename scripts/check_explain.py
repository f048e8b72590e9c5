"""Holds a report of `lanewise explain -p BUILD --json` against the object code, for loops drawn at random.

A loop has vectors if an instruction that computes or stores a vector belongs to one of its lines. Then each piece of
advice for those loops is followed, with `patch` and the flags, and its loop must have more such instructions.
The back end also copies structures with vector stores, so read the assembly of a loop that fails.
Run it where the report was made. It edits the sources, and puts them back.
"""

import argparse
import json
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

# Integer arithmetic, float arithmetic, and stores that are no spills.
PACKED = re.compile(
    r"v?p(?!ush|op|refetch|ause|ext|dep|insr|broadcast|xor|mov|shuf[dlh]|unpck|erm|cmpeqd\s+(%\w+), \1)\w+\s"
    r"|v?(?!mov|xor|and|shuf|perm|unpck|broad|blend|insert|extract)\w+p[sd]\s"
    r"|v?(mov(dq[au]|[au]p[sd])|p?maskmov)\w*\s+%[xyz]mm\d+, (?!.*\(%r[sb]p\)$)(%[xyz]mm\d+, )?[^%]"
)


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def vector_places(entry, added=(), dropped=()):
    """For each vector instruction, its function's symbol and the places of its inlined frames."""
    words = [each for each in entry.get("arguments") or shlex.split(entry["command"]) if each not in dropped]
    with tempfile.TemporaryDirectory() as folder:
        words[0], words[words.index("-o") + 1] = "lanewise-cc", (output := f"{folder}/object.o")
        run(*words, *added, "-g", "-fno-function-sections", "-w", cwd=entry["directory"])
        found, symbol = [], ""
        for line in run("llvm-objdump-22", "-d", "-j.text", "--no-show-raw-insn", output).splitlines():
            if label := re.fullmatch(r"\w+ <(.*)>:", line):
                symbol = label[1]
            elif (code := re.match(r"\s*(\w+):\s+(.*)", line)) and PACKED.match(code[2]):
                found.append((symbol, f"0x{code[1]}"))
        frames = run("llvm-symbolizer-22", "--output-style=JSON", "-e", output, input="\n".join(at for _, at in found))
    return [
        (symbol, [(os.path.realpath(it["FileName"]), it["Line"]) for it in json.loads(line)["Symbol"]])
        for (symbol, _), line in zip(found, frames.splitlines())
    ]


def count(places, function, loop, shift=0):
    file, first, last = (
        os.path.realpath(loop["position"]["file"]),
        loop["position"]["line"],
        loop["end"]["line"] + shift,
    )
    own = (frames for symbol, frames in places if symbol == function["symbol"])
    return sum(any(name == file and first <= line <= last for name, line in frames) for frames in own)


def followed(entry, function, loop, advice):
    dropped = [flag for each in advice["changes"] if each.startswith("compile without") for flag in each.split()[2:]]
    diff = advice["diff"] or ""
    run("patch", "-p0", input=diff)
    try:
        return count(vector_places(entry, advice["flags"], dropped), function, loop, diff.count("#pragma clang loop"))
    finally:
        run("patch", "-R", "-p0", input=diff)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--loops", type=int, default=30)
    parser.add_argument("--advised", type=int, default=0, help="follow the advice for so many more")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    report, draw = json.loads(options.report.read_text()), random.Random(options.seed)
    listed = json.loads(Path(report["file"]).read_text())
    entries = {os.path.realpath(os.path.join(each["directory"], each["file"])): each for each in reversed(listed)}
    loops = [(function, loop) for function in report["functions"] for loop in function["loops"] if loop["end"]]
    places = cache(lambda source: vector_places(entries[os.path.realpath(source)]))

    def advice_for(function, loop):
        return loop["finding"] is not None and function["findings"][loop["finding"]]["advice"]

    sample, advised = draw.sample(loops, options.loops), [each for each in loops if advice_for(*each)]
    agreeing, outcomes = 0, []
    for number, (function, loop) in enumerate(sample + draw.sample(advised, min(options.advised, len(advised)))):
        vectors, where = count(places(function["source"]), function, loop), "{file}:{line}".format(**loop["position"])
        agrees = loop["by"] == "library" or loop["vectorized"] == bool(vectors) or "small part" in loop["message"]
        agreeing += agrees and number < len(sample)
        print(f"{'ok  ' if agrees else 'FAIL'} {where} in {function['name']}: {vectors} vectors; {loop['message']}")
        if advice := advice_for(function, loop):
            after = followed(entries[os.path.realpath(function["source"])], function, loop, advice)
            outcomes.append(after > vectors)
            print(
                f"{'ok  ' if after > vectors else 'FAIL'}   {after} after: {'; '.join(advice['changes'])}", flush=True
            )
    print(f"{agreeing} of {len(sample)} verdicts agree; {sum(outcomes)} of {len(outcomes)} pieces of advice work")
    return int(agreeing < len(sample) or not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
