"""`lanewise verify`: whether the functions of one module refine those of another."""

from collections import Counter
from textwrap import indent

from lanewise.cli.flags import FlagParser, count
from lanewise.drivers.verify import pairs_in
from lanewise.verify.functions.refinement import DEFAULT_STEPS, check_function

PROVED, REFUTED, UNDECIDED = 0, 1, 3
_WORDS = {
    "proved": "proved",
    "proved-fast-math": "proved up to fast-math flags",
    "undecided": "not decided",
    "refuted": "refuted",
}


def run(arguments: list[str]) -> int:
    parser = FlagParser(
        "verify", "Check that new code refines old code. Exits 0 if proved, 1 if refuted, 3 if not decided."
    )
    parser.add_argument("source", help="the old module; on its own, one whose @tgtX are checked against its @srcX")
    parser.add_argument("target", nargs="?", help="the new module; functions of the same name are checked")
    parser.value(
        "-steps", "steps", count, "N", f"the solver's budget for a function; {DEFAULT_STEPS} by default", DEFAULT_STEPS
    )
    flags = parser.read(arguments)
    pairs, unpaired, differing = pairs_in(flags.source, flags.target)
    for line in unpaired:
        print(line)
    totals: Counter[str] = Counter()
    for pair in pairs:
        verdict = check_function(*pair, flags.steps)
        totals[verdict.status] += 1
        detail = (
            "\n" + indent(verdict.detail, "  ")
            if verdict.status == "refuted"
            else f": {verdict.detail}" * bool(verdict.detail)
        )
        print(f"@{pair.new_name}: {_WORDS[verdict.status]}{detail}", flush=True)
    for name in differing:
        totals["undecided"] += 1
        print(f"{name}: not decided: the modules differ in its definition")
    if totals.total() > 1:
        print(", ".join(f"{totals[status]} {words}" for status, words in _WORDS.items() if totals[status]))
    return REFUTED if totals["refuted"] else UNDECIDED if totals["undecided"] else PROVED
