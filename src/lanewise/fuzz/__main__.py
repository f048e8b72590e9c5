"""`python -m lanewise.fuzz`: checks that generated programs do the same after the optimizer as before."""

import argparse
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import lanewise
from lanewise.errors import InputError
from lanewise.fuzz.campaign import LANGUAGES, CampaignRequest, run, table
from lanewise.fuzz.machines import MACHINES
from lanewise.pipeline import PASSES

_LEAST_SIZE = 60
# Runs this fuzzer inside another copy of lanewise, in place of that copy's own.
_AS_GUEST = (
    f"import sys, lanewise.fuzz as fuzz; fuzz.__path__[:] = [{str(Path(__file__).parent)!r}];"
    "from lanewise.fuzz.__main__ import main; sys.exit(main())"
)


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = _parser()
    given = parser.parse_args(arguments)
    if given.lanewise and (given.lanewise / "lanewise").resolve() != Path(lanewise.__file__).parent.resolve():
        if not (given.lanewise / "lanewise/fuzz/__init__.py").is_file():
            parser.error(f"{given.lanewise} holds no lanewise package")
        environment = {**os.environ, "PYTHONPATH": str(given.lanewise.resolve())}
        return subprocess.call([sys.executable, "-P", "-c", _AS_GUEST, *arguments], env=environment)
    try:
        return _campaign(_request(given), given)
    except InputError as error:
        parser.error(str(error))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m lanewise.fuzz", description=__doc__)
    parser.add_argument("--language", choices=list(LANGUAGES), default="ir", help="what to generate (default: ir)")
    parser.add_argument("--start", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--count", type=int, default=1000, help="how many programs (default: 1000)")
    parser.add_argument("--size", type=int, help="the most instructions, or nodes of source, in one")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes work at once (default: 1)")
    parser.add_argument("--cpu", choices=[each.cpu for each in MACHINES], help="only this machine")
    parser.add_argument("--passes", help="these passes for every program, separated by commas")
    parser.add_argument("--lanewise", type=Path, metavar="FOLDER", help="test the lanewise package in this folder")
    parser.add_argument("--no-verify", action="store_true", help="leave the checker off, as a user may")
    parser.add_argument("--no-shrink", action="store_true", help="save failing programs as they are")
    parser.add_argument("--stats", action="store_true", help="print every counter")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="where failing programs are saved")
    return parser


def _request(given: argparse.Namespace) -> CampaignRequest:
    if given.start < 0 or min(given.count, given.jobs) < 1 or (given.size is not None and given.size < _LEAST_SIZE):
        raise InputError(f"--start must be 0 or more, --count and --jobs 1 or more, and --size {_LEAST_SIZE} or more")
    is_numbas = given.language in ("numba", "numpy")
    machines = [each for each in MACHINES if given.cpu in (None, each.cpu) and each.can_run]
    machines = [each for each in machines if not (is_numbas and each.is_emulated)]
    if not machines:
        raise InputError(f"this machine cannot run code for {given.cpu or 'any CPU that the fuzzer knows'}")
    passes = tuple(given.passes.split(",")) if given.passes else None
    if unknown := [each for each in passes or () if each not in PASSES]:
        raise InputError(f"unknown pass '{unknown[0]}'; the passes are {', '.join(PASSES)}")
    if passes and is_numbas:
        raise InputError("Numba's passes are fixed, so --passes does not apply")
    return CampaignRequest(
        given.language, machines, given.out, given.size, passes, not given.no_verify, not given.no_shrink
    )


def _campaign(request: CampaignRequest, given: argparse.Namespace) -> int:
    total: Counter[str] = Counter()
    try:
        for counts, saved in run(request, range(given.start, given.start + given.count), given.jobs):
            total += counts + Counter("failures" if each.is_ours else "stock failures" for each in saved)
            for each in saved:
                print(f"{each.path}: {each.kind}{'' if each.is_ours else ', from the stock compiler too'}", flush=True)
            if sys.stderr.isatty():
                print(f"{total['programs']} of {given.count}", end="\r", file=sys.stderr)
    except KeyboardInterrupt:
        print(f"interrupted; go on with --start {given.start + total['programs']}")
    for line in table(total, given.stats):
        print(line)
    apart = f"{total['stock failures']} that the stock compiler gets wrong too, " * bool(total["stock failures"])
    outcome = f"{total['vectorized']} vectorized, {apart}{total['failures']} failures"
    print(f"{total['programs']} programs from seed {given.start}: {outcome}")
    return 1 if total["failures"] or total["programs"] < given.count else 0


if __name__ == "__main__":
    sys.exit(main())
