"""Tries the candidates for a region, and keeps the best: the only place that compares the gains of passes.

A candidate's rivals are the code as it is, and what SLP makes of that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import combinations
from math import inf

from lanewise.analysis.loops import Loop
from lanewise.candidates import Candidate, LoopCandidate, SpecialCase, Withdrawn
from lanewise.cost.estimate import iteration_time, region_time
from lanewise.cost.tuning import (
    GUESSED_GAIN,
    GUESSED_SPEEDUP,
    LARGE_VERSION,
    LEAST_GAIN,
    LEAST_PART,
    RIVAL_SPEEDUP,
    ROW_OVERHEAD,
    VERSION_GAIN,
    VERSION_PARTS,
)
from lanewise.ir.function import Block, Instruction
from lanewise.ir.groups import mark_groups
from lanewise.ir.hints import is_rare
from lanewise.ir.values import Value
from lanewise.report.records import Remark, Time
from lanewise.session import Session, Step, Trial
from lanewise.slp import vectorizer as slp
from lanewise.transform import accumulators
from lanewise.transform.versioning import blocks

_NEAR_IDEAL = 0.7  # of its VF: SLP does not beat a loop's vectors that give this speedup, and is not asked


def wins(after: float, before: float, rival: Callable[[], float], entries: float, is_guess: bool) -> bool:
    """The one rule. Times are for one run of a region that is entered `entries` times in such a run."""
    if is_guess and max(after * GUESSED_SPEEDUP, after + GUESSED_GAIN) >= before:
        return False
    needed = (after + LEAST_GAIN * entries) / (1 - LEAST_PART)
    return needed < before and needed < rival()


def version_wins(after: Time, before: Time, size: int) -> bool:
    """For another CPU, with `size` instructions. A loop may run far longer than is guessed; other code must at least
    pay for the way there."""
    small, large = VERSION_PARTS
    needed = before.total * (small + (large - small) * min(size / LARGE_VERSION, 1))
    saved, in_loops = before.total - after.total, before.in_loops - after.in_loops
    return saved > needed and (saved > VERSION_GAIN or in_loops > needed)


def choose(session: Session, candidates: Iterable[Candidate]) -> None:
    """Keep each candidate that wins. They are asked for one by one, so that each fits the function as it then is."""
    for candidate in candidates:
        if not session.budget.pay_for_candidate():
            return
        _try(session, candidate)


def _try(session: Session, candidate: Candidate) -> None:
    region, target = candidate.region, session.target
    runs = session.frequencies.of(region[0].parent)
    before = region_time(region, session.frequencies, target) / runs
    others = set(session.function.instructions()).difference(region)
    with session.trial() as trial:
        if not _made(session, candidate.steps()):
            return
        changed = [it for block in session.function.blocks if not is_rare(block) for it in block if it not in others]
        after = region_time(changed, session.frequencies, target)
        if not (gained := slp.vectorize(session, changed)):
            return
    after = (after - gained) / runs
    needed = after + session.options.slp_threshold

    def with_slp() -> float:
        return before - slp.gain(session, region, (before - needed) * runs) / runs

    if wins(needed, before, with_slp, 1, candidate.removes_branches):
        if candidate.remark:
            candidate.remark.cost_before, candidate.remark.cost_after = before, after
        _keep(session, trial, candidate)


def _keep(session: Session, trial: Trial, checked: Candidate | None) -> None:
    """`checked` names the run-time checks that the trial's changes stand behind."""
    for remark in (step.remark for step in trial.steps if step.remark):
        remark.guards, remark.parameters = (checked.guards, checked.parameters) if checked else ((), ())
    session.keep(trial)


def _made(session: Session, steps: Iterable[Step]) -> bool:
    try:
        return all(session.commit(*step) for step in steps)
    except Withdrawn:
        return False


def choose_loops(session: Session, candidates: Iterable[LoopCandidate]) -> None:
    """Find the best way to run each loop nest, from the inside out. Inner loops' candidates come first."""
    nests = _Nests(session)
    for candidate in list(candidates):
        nests.consider(candidate)
    for steps in (each for header, each in nests.refusals.items() if header not in nests.chosen):
        _made(session, steps())
    for ranked in reversed(nests.chosen.values()):  # an inner loop still serves the outer one's remainder
        loop = ranked[-1].loop
        for case in ranked[-1].special_cases if loop.parent and loop.parent.header not in nests.chosen else ():
            _try_special_case(session, case, ranked[-1])
        any(_made(session, candidate.steps()) for candidate in reversed(ranked))


def _try_special_case(session: Session, case: SpecialCase, rival: LoopCandidate) -> None:
    """It takes its rows from the vector loop, so it is kept only with its own vectors."""
    known = set(session.function.blocks)

    def added() -> list[Instruction]:
        return [it for block in session.function.blocks if block not in known and not is_rare(block) for it in block]

    with session.trial() as trial:
        if not _made(session, case.steps()):
            return
        row = max({it.parent: None for it in added()}, key=lambda block: len([*block]))
        runs = session.frequencies.of(row)
        scalar = region_time(row, session.frequencies, session.target) / runs
        if (checked := next(blocks.of_block(session, row), None)) and not _made(session, checked.steps()):
            return
        after = (region_time(added(), session.frequencies, session.target) - slp.vectorize(session, added())) / runs
    one_vector = rival.time * max(rival.vf, case.trips) + ROW_OVERHEAD if case.trips >= rival.least else inf
    if after < min(scalar / GUESSED_SPEEDUP, one_vector):
        _keep(session, trial, checked)


class _Nests:
    def __init__(self, session: Session) -> None:
        self.session, self.frequencies = session, session.frequencies
        self.chosen: dict[Block, list[LoopCandidate]] = {}  # by header; each beats the one before
        self.plain: dict[Block, float] = {}  # the time of an iteration before it had a candidate
        self.refusals: dict[Block, Callable[[], Iterable[Step]]] = {}  # of defaults that lose to the scalar loop

    def consider(self, candidate: LoopCandidate) -> None:
        loop, remark = self.frequencies.forest.innermost[candidate.loop.header], candidate.remark
        remark.cost_before, remark.cost_after = self._time(loop), remark.cost_after or candidate.time
        remark.frequency, entries = self.frequencies.of(loop.header), 1 / self.frequencies.trips(loop)
        saved = (self.plain.setdefault(loop.header, remark.cost_before) - remark.cost_after) * remark.frequency
        remark.saving = Time(saved, saved) if remark.cost_after else None

        def with_slp() -> float:
            if remark.cost_before < candidate.time * candidate.vf * _NEAR_IDEAL:
                decisive = 1 - candidate.time * RIVAL_SPEEDUP / remark.cost_before
                remark.cost_before -= self._slp_gain(loop, decisive) / remark.frequency
            return remark.cost_before

        if candidate.is_default:
            scalar = remark.cost_before
            if candidate.refusal and wins(scalar, candidate.time, lambda: inf, entries, is_guess=True):
                self.refusals[loop.header] = candidate.refusal
                return
            stands = (
                not wins(rival := with_slp(), candidate.time, lambda: scalar, entries, is_guess=True) or rival == scalar
            )
        elif any(each.is_default for each in self.chosen.get(loop.header, ())):  # it has checks too, at no known price
            own = candidate.time - candidate.checks + self.session.options.slp_threshold
            stands = own * RIVAL_SPEEDUP < remark.cost_before
            remark.cost_before = self.chosen[loop.header][0].remark.cost_before
        else:
            stands = wins(
                candidate.time + self.session.options.slp_threshold,
                remark.cost_before,
                lambda: with_slp() / RIVAL_SPEEDUP,
                entries,
                True,
            )
        if stands:
            self.chosen.setdefault(loop.header, []).append(candidate)
        elif self.session.options.explain and remark.width and loop.header not in self.chosen:
            is_slower = candidate.time >= self._time(loop)
            why = (
                "vectors would be no faster" if is_slower else "what vectors might save is within the estimate's error"
            )
            miss = candidate.excuse or Remark(why, "no-gain", remark.locations)
            miss.cost_before, miss.cost_after = self._time(loop), candidate.time * is_slower
            self.session.decline(miss)

    def _time(self, loop: Loop) -> float:
        """Of an iteration, with the candidates chosen so far."""
        if chosen := self.chosen.get(loop.header):
            return chosen[-1].time
        trips = self.frequencies.trips
        return iteration_time(loop, self.frequencies, self.session.target, lambda each: trips(each) * self._time(each))

    def _slp_gain(self, loop: Loop, decisive: float) -> float:
        """A loop's chain is taken to shrink with its work. Loops that already have a candidate are left out.

        SLP wins if it saves the part `decisive` of the work.
        """
        if loop.header in self.chosen:
            return 0.0
        session = self.session
        own = [block for block in loop.blocks if self.frequencies.forest.innermost[block] is loop]
        work = region_time((it for block in own for it in block), self.frequencies, session.target)
        with session.trial():
            if not session.options.loop_vectorizer_follows or session.options.preview:
                _assume_apart(session, max(own, key=lambda block: sum(1 for _ in block)))
            if accumulators.may_have_total(loop):  # SLP's own price has it reduce its vector in each iteration
                return self._gain_with_totals(loop)
            gained = slp.gain(session, [it for block in own for it in block], decisive * work)
        time = self.frequencies.of(loop.header) * iteration_time(loop, self.frequencies, session.target, lambda _: 0.0)
        return gained * max(time / work, 1.0) + sum(self._slp_gain(each, decisive) for each in loop.children)

    def _gain_with_totals(self, loop: Loop) -> float:
        """It changes the loop: call it on trial."""
        session, before = self.session, self._time(loop)
        if not slp.vectorize(session, loop.instructions()):
            return 0.0
        accumulators.carry(session, session.analyses.loops.innermost[loop.header])
        changed = session.analyses.loops.innermost[loop.header]
        after = iteration_time(changed, session.frequencies, session.target, lambda _: 0.0)
        return self.frequencies.of(loop.header) * max(before - after, 0.0)


def _assume_apart(session: Session, block: Block) -> None:
    """As `version-blocks` can arrange: accesses through different pointers do not overlap."""
    groups: dict[Value, list[Instruction]] = {}
    for it in (each for each in block if each.op in ("load", "store")):
        groups.setdefault(session.analyses.aliasing.address(it).base, []).append(it)
    if groups:
        mark_groups(list(groups.values()), combinations(range(len(groups)), 2))
