"""One verdict for each loop, from what the passes said and from what the final code holds. C and Numba share it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lanewise.report.records import KEPT_SCALAR, LEFT_TO_LLVM, LOOP_PASS, LoopRecord, Remark

_MOST_OF_IT = 1 / 3  # of a loop's work: with so much in vectors, its body counts as vectorized


@dataclass
class LoopVerdict:
    """`by` says whose vectors it has; it is empty for a miss, whose remark has a cause. docs/explain.md lists both."""

    by: str
    remark: Remark
    record: LoopRecord | None = None  # none if the loop was unrolled or replaced before it came to us
    tail: str = ""

    @property
    def has_own_lanes(self) -> bool:
        return self.by in ("lanewise", "llvm", "slp")


def loop_verdicts(
    records: Sequence[LoopRecord], remarks: Sequence[Remark], lanes_at: Callable[[str], int]
) -> list[LoopVerdict]:
    """Of one function. `lanes_at` gives the widest vector that the final code has for a location."""
    said: dict[tuple[str, ...], list[Remark]] = {}
    for remark in (each for each in remarks if each.pass_name == LOOP_PASS):
        said.setdefault(remark.locations, []).append(remark)
    plans = [each for each in remarks if each.kind == "plan" and not each.cause]
    made = (each for each in remarks if each.kind in ("plan", "loops", LEFT_TO_LLVM) and not each.cause)
    claimed = {node for each in made for node in each.locations}
    verdicts: dict[LoopRecord | None, LoopVerdict] = {}
    for record in records:
        outer = verdicts.get(record.parent)
        if outer and outer.by in ("lanewise", "outer"):
            lanes = replace(
                outer.remark, message="it runs in the lanes of the loop around it", locations=record.locations
            )
            verdicts[record] = LoopVerdict("outer", lanes, record)
        else:
            verdicts[record] = _verdict(record, said.get(record.locations, []), plans, lanes_at, claimed)
    for record in reversed(records):
        inner, outer = verdicts[record], verdicts.get(record.parent)
        if inner.by and outer and not outer.by:
            outer.by = "inner"
            outer.remark = Remark(
                "a loop inside it is vectorized", "", outer.remark.locations, width=inner.remark.width
            )
    return list(verdicts.values())


def _verdict(
    record: LoopRecord, said: list[Remark], plans: list[Remark], lanes_at: Callable[[str], int], claimed: set[str]
) -> LoopVerdict:
    made = {each.kind: each for each in said if not each.cause}
    tails = dict.fromkeys(each.message for each in said if each.kind == "loop-tails" and not each.cause)
    tail, own = "; ".join([*tails, "the scalar loop does the rest"]), set(record.own)
    if "loops" in made:
        return LoopVerdict("lanewise", made["loops"], record, tail)
    lanes = max(map(lanes_at, own if LEFT_TO_LLVM in made else own - claimed), default=0)
    inside = [each for each in plans if 2 * len(own.intersection(each.locations)) > len(each.locations)]
    plain = Remark("", "", record.locations, width=lanes, cost_before=record.work, frequency=record.frequency)
    if record.lanes > 1 and lanes:
        return LoopVerdict(
            "source", replace(plain, message=f"it came as vector code, up to {lanes} lanes wide"), record
        )
    if lanes:
        remark = replace(made.get(LEFT_TO_LLVM, plain), width=lanes, proof="")
        remark.message = f"LLVM's loop vectorizer makes lanes of the loop's iterations, up to {lanes} wide"
        return LoopVerdict("llvm", remark, record, tail)
    if inside and sum(each.cost_before for each in inside) >= _MOST_OF_IT * record.work:
        best = max(inside, key=lambda each: each.stake)
        message = f"the statements of its body are vectorized, up to {max(each.width for each in inside)} lanes wide"
        return LoopVerdict("slp", replace(best, message=message, locations=record.locations), record)
    miss = _miss(plain, said, made)
    miss.message += " (only a small part of its body has vectors)" * any(map(lanes_at, record.locations))
    miss.pass_name, miss.frequency, miss.cost_before = LOOP_PASS, record.frequency, miss.cost_before or record.work
    return LoopVerdict("", miss, record)


def _miss(plain: Remark, said: list[Remark], made: dict[str, Remark]) -> Remark:
    if misses := [each for each in said if each.cause]:
        return replace(max(misses, key=lambda each: each.cause == "unproved"))
    if jam := made.get("jammed-rows"):
        return replace(plain, message=f"its rows depend on each other, so {jam.message}", cause="dependence")
    if KEPT_SCALAR in made:
        return replace(plain, message="vectors would be slower, so LLVM's loop vectorizer is kept off", cause="no-gain")
    return replace(plain, message="no plan for it pays", cause="no-gain")
