"""`python -m lanewise.fuzz`: checks that generated programs do the same after the optimizer as before."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from lanewise.fuzz.campaign import fuzz, save, shrunk
from lanewise.fuzz.execution import MACHINES
from lanewise.fuzz.programs import LEAST_SIZE, SIZE
from lanewise.pipeline import PASSES


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m lanewise.fuzz", description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--count", type=int, default=1000, help="how many programs (default: 1000)")
    parser.add_argument("--size", type=int, default=SIZE, help=f"the most instructions in one (default: {SIZE})")
    parser.add_argument("--cpu", choices=[each.cpu for each in MACHINES], help="only this machine")
    parser.add_argument("--passes", help="these passes for every program, separated by commas")
    parser.add_argument("--no-verify", action="store_true", help="leave the checker off, as a user may")
    parser.add_argument("--no-shrink", action="store_true", help="save failing programs as they are")
    parser.add_argument("--stats", action="store_true", help="print every counter")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="where failing programs are saved")
    given = parser.parse_args(arguments)
    if given.start < 0 or given.count < 1 or given.size < LEAST_SIZE:
        parser.error(f"--start must be 0 or more, --count 1 or more, and --size {LEAST_SIZE} or more")
    machines = [each for each in MACHINES if given.cpu in (None, each.cpu) and each.can_run]
    if not machines:
        parser.error(f"this machine cannot run code for {given.cpu or 'any CPU that the fuzzer knows'}")
    changes: dict[str, object] = {"verify": not given.no_verify}
    if given.passes:
        changes["passes"] = tuple(given.passes.split(","))
        if unknown := [each for each in given.passes.split(",") if each not in PASSES]:
            parser.error(f"unknown pass '{unknown[0]}'; the passes are {', '.join(PASSES)}")

    total: Counter[str] = Counter()
    try:
        for counts, findings in fuzz(range(given.start, given.start + given.count), machines, given.size, **changes):
            total += counts + Counter(failures=len(findings))
            for finding in findings:
                path = save(finding if given.no_shrink else shrunk(finding), given.out)
                print(f"{path}: {finding.failure.kind}", flush=True)
            if sys.stderr.isatty():
                print(f"{total['programs']} of {given.count}", end="\r", file=sys.stderr)
    except KeyboardInterrupt:
        print(f"interrupted; go on with --start {given.start + total['programs']}")
    for name in sorted(total) if given.stats else ():
        print(f"{total[name]:9} {name}")
    outcome = f"{total['vectorized']} vectorized, {total['failures']} failures"
    print(f"{total['programs']} programs from seed {given.start}: {outcome}")
    return 1 if total["failures"] or total["programs"] < given.count else 0


if __name__ == "__main__":
    sys.exit(main())
