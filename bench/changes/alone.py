#!/usr/bin/env python3
"""`lanewise cc` or `c++` with one change to each function: alone.py RANK LOG FUNCTIONS cc ARGUMENTS...

It keeps the change with the RANKth greatest predicted gain, and adds a line of JSON about it to LOG. Rank 0 keeps none.
FUNCTIONS is a regular expression. Loops that LLVM would vectorize stay with it, unless they are that change.
"""

import json
import re
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from unittest import mock

from lanewise import choose, pipeline
from lanewise.cli import cc_optimizer
from lanewise.cli.main import main
from lanewise.cost.estimate import region_time
from lanewise.ir.module import Module
from lanewise.optimizer import run_pipeline
from lanewise.session import Session

LEAST = 0.02  # of a function's time: a smaller gain is lost in the clock's noise
LOOPS = ("loops", "jammed-rows")


class Run:
    """One run of the passes. `wanted` has each function's change; None lets all through."""

    def __init__(self, module, options, functions, wanted):
        self.wanted, self.times, self.loop_gains = wanted, {}, {}
        with (
            mock.patch.object(pipeline, "choose_loops", self._choose_loops),
            mock.patch.object(Session, "_passes_check", lambda *step: self._keeps(step[0].function.name, step[2])),
        ):
            self.report = run_pipeline(module, options, functions)

    def gains(self, function):
        """By change, as parts of the function's predicted time."""
        found = Counter()
        for each in (each for each in self.report.remarks if each.function == function and each.locations):
            if each.kind == "plan":
                found["plan", each.locations[0]] += (each.cost_before - each.cost_after) * each.frequency
            elif each.kind in LOOPS:
                found["loops", each.locations[0]] += self.loop_gains[id(each)]
        return Counter({change: gain / self.times[function] for change, gain in found.items()})

    def _is_wanted(self, function, kind, remark):
        return self.wanted is None or self.wanted.get(function) == (kind, next(iter(remark.locations), None))

    def _keeps(self, function, remark):
        return remark.kind != "plan" or self._is_wanted(function, "plan", remark)

    def _choose_loops(self, session, candidates):
        offered, nests, name = list(candidates), choose._Nests(session), session.function.name
        for each in (each for each in offered if each.is_default):
            nests.consider(each)
        frequencies, forest = nests.frequencies, nests.frequencies.forest
        outside = (it for block in forest.dominators.order if block not in forest.innermost for it in block)
        looping = sum(frequencies.of(each.header) * nests._time(each) for each in forest.roots)
        self.times[name] = region_time(outside, frequencies, session.target) + looping
        for each in offered:
            loop = forest.innermost[each.loop.header]
            self.loop_gains[id(each.remark)] = frequencies.of(loop.header) * (nests._time(loop) - each.time)
        kept = (each for each in offered if each.is_default or self._is_wanted(name, "loops", each.remark))
        choose.choose_loops(session, [replace(each, special_cases=()) for each in kept])


def one_change(rank, log, pattern, module, options):
    functions = [each for each in module.function_names if re.fullmatch(pattern, each)]
    if not functions:
        return run_pipeline(module, replace(options, passes=()))
    everything, wanted = Run(Module(module.text), options, functions, None) if rank else None, {}
    for name in functions if rank else ():
        changes = [change for change, gain in everything.gains(name).most_common() if gain >= LEAST]
        wanted.update((name, change) for change in changes[rank - 1 : rank])
    alone = Run(module, options, functions, wanted)
    with open(log, "a") as lines:
        for name, change in wanted.items():
            predicted = 1 / max(1 - alone.gains(name)[change], 0.01)
            record = {"source": source(), "function": name, "kind": change[0], "predicted": predicted}
            print(json.dumps(record), file=lines)
    return alone.report


def source():
    return sys.argv[sys.argv.index("-c") + 1]


if __name__ == "__main__":
    cc_optimizer.run_pipeline = partial(one_change, int(sys.argv[1]), sys.argv[2], sys.argv[3])
    sys.argv[1:] = [*sys.argv[4:], "-gline-tables-only"]
    sys.exit(main())
