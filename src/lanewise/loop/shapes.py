"""Chooses the vector loops to put in front of a scalar one: the best width, and a second for what that leaves over."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from math import inf
from typing import NamedTuple

from lanewise.analysis.dependences.distances import size_of
from lanewise.analysis.tables import table_of
from lanewise.cost.estimate import scalar_time
from lanewise.cost.frequencies import Frequencies
from lanewise.cost.tuning import GUESSED_SPEEDUP, LONG_TRIPS, TAIL_SPEEDUP, WAY_IN, WIDER_SPEEDUP
from lanewise.loop import recipes
from lanewise.loop.legality.body import Obstacle
from lanewise.loop.legality.premises import Premises
from lanewise.loop.plan import ANY_COUNT, LoopPlan, Shape, make_plan
from lanewise.loop.pricing import Price, price
from lanewise.loop.widths import Widths
from lanewise.vector.elements import power_of_two

_MAX_VF, _SHORTEST_TAIL, _MOST_ROWS = 64, 4, 4
_MAX_LANES_OF_WORK = 6000  # instructions times lanes, beyond which a wider loop is not worth its proof
_MAX_TAIL = 200  # instructions


class Stage(NamedTuple):
    plan: LoopPlan
    price: Price

    def briefly(self, scalar: float) -> tuple[Shape, int]:
        """Its shape, and the most iterations that are quicker in the scalar loop than as one group."""
        premises = self.plan.premises
        foreseen = scalar_time(premises.loop, Frequencies(premises.evolution, predicts=True), premises.session.target)
        foreseen /= GUESSED_SPEEDUP  # the scalar loop gets unrolled, and a short run of it overlaps what follows
        (each, checks, ends), shape = self.price, self.plan.shape
        fixed, is_periodic = checks + ends + WAY_IN, bool(self.plan.dependences.periodic)
        least = (shape.vf * each + fixed) / foreseen if shape.masked else fixed / max(foreseen - each, scalar / 8)
        return shape._replace(least=int(least) + 1, is_periodic=is_periodic), int(shape.vf * each / scalar)


class Shapes:
    """`scalar` is the time of one scalar iteration."""

    def __init__(self, premises: Premises, scalar: float) -> None:
        self.premises, self.scalar, self.target = premises, scalar, premises.session.target
        self.count = premises.limits.total.constant if premises.limits.is_counted else None
        self.bits = Widths(premises.body, premises.ranges, 16).usual_bits()
        self.folds = True
        self.natural = min(self.target.vector_bits // self.bits, _MAX_VF)

    def main(self) -> Stage:
        """From a register's worth of the usual lanes: wider for as long as that gains, or narrower if it must be."""
        vf, count = self.natural, self.count
        if asked := self.premises.loop.hints().get("vectorize.width"):
            return self._stage(min(power_of_two(int(asked.split()[1])), _MAX_VF))
        if rows := self._joined_rows():
            return rows
        if self.premises.reenters:  # a search that looks at several elements at a time would run far past its end
            steps = (
                abs(each.stride.offset) // size_of(next(iter(each.offsets)))
                for each in self.premises.streams
                if each.stride
            )
            vf = max(vf >> max(min(steps, default=1), 1).bit_length() - 1, min(vf, _SHORTEST_TAIL))
        while count and vf > 2 and count % vf * 4 > count:
            vf //= 2
        if vf < 2 or (count and count < vf):
            raise Obstacle("no-gain", "it has too few iterations")
        best = self._tabled() or self._stage(vf)
        if best.plan.folds:
            self.folds = False
            self.folds = (plain := self._stage(best.plan.vf)).price.each >= best.price.each
            best = best if self.folds else plain
        for each in self._rivals(best):
            with suppress(Obstacle):
                time = self._time(rival := self._stage(each))
                if time * WIDER_SPEEDUP >= self._time(best):
                    break
                best = rival
        return best

    def tail(self, vf: int) -> Stage | None:
        """For fewer iterations than `vf`: one group under a mask, or else narrow groups."""
        left = self.count % vf if self.count else vf - 1
        body = self.premises.body
        if left < _SHORTEST_TAIL or self.premises.reenters or len(body.instructions) > _MAX_TAIL:
            return None
        if body.loop.children:
            return self._paying(self.natural) if self.natural <= left else None
        lanes = min(self.natural, 1 << (left - 1).bit_length())
        return self._paying(lanes, masked=True) or self._paying(min(max(vf // 4, _SHORTEST_TAIL), 8))

    def short_rows(self, row: int) -> list[Stage]:
        """For counts of up to `row` alone."""
        if self.premises.reenters or len(self.premises.body.instructions) > _MAX_TAIL:
            return []
        if masked := self._paying(min(row, self.natural), masked=True, most=row + 1):
            return [masked]
        return list(filter(None, [self._paying(min(row, 8), most=row + 1), self._paying(_SHORTEST_TAIL, most=8)]))

    def _paying(self, vf: int, masked: bool = False, most: int = ANY_COUNT) -> Stage | None:
        """A group under a mask is taken to be half full. One that stalls is too short to make up for that."""
        with suppress(Obstacle):
            stage = self._stage(vf, masked, most)
            each, checks, _ = stage.price
            pays = (each + checks / vf) * (1 + masked) * TAIL_SPEEDUP < self.scalar
            return stage if pays and not stage.plan.dependences.stalls() else None
        return None

    def _joined_rows(self) -> Stage | None:
        """A block of samples, whose rows fill only a part of a vector. Such blocks are seldom high."""
        premises = self.premises
        if premises.loop.children or len(premises.loop.blocks) > 1 or self.bits > 32:
            return None
        for stream in premises.streams:
            stores = [it for it in stream.offsets if it.op == "store"]
            if stream.stride and len(stores) >= _SHORTEST_TAIL and size_of(stores[0]) <= 2:
                vf = min(self.natural // power_of_two(len(stores)), _MOST_ROWS, self.count or _MOST_ROWS)
                if vf.bit_count() > 1 or vf < 2 or abs(stream.stride.constant or inf) <= stream.high - stream.low:
                    return None
                with suppress(Obstacle):
                    stage = self._stage(vf, joins_rows=True)
                    return stage if stage.plan.folds else None
        return None

    def _tabled(self) -> Stage | None:
        """A short loop that reads constant tables, as a single group."""
        count, module = self.count or 0, self.premises.session.module
        loads = (it for each in self.premises.streams for it in each.offsets if it.op == "load")
        if count.bit_count() == 1 and self.natural < count <= _MAX_VF and any(table_of(it, module) for it in loads):
            with suppress(Obstacle):
                stage = self._stage(count)
                ways = (each.way for each in recipes.flattened(stage.plan.recipes) if isinstance(each, recipes.Access))
                return stage if "permuted" in ways else None
        return None

    def _rivals(self, first: Stage) -> Iterator[int]:
        plan, count, body = first.plan, self.count, self.premises.body
        accesses = [it for each in self.premises.streams for it in each.offsets]
        has_room = any(8 * size_of(it) * plan.vf < self.target.vector_bits for it in accesses)
        has_chain = bool(body.loop.children or plan.recurrences.regrouped or plan.dependences.stalls())
        if any(isinstance(it, recipes.Replicate) and it.instructions for it in plan.recipes):
            yield from (
                plan.vf >> halvings for halvings in (1, 2) if plan.vf >> halvings > 1 and plan.dependences.is_close
            )
        elif (has_room or has_chain) and not self.premises.reenters:
            most = min(_MAX_VF, _MAX_LANES_OF_WORK // len(body.instructions), count or _MAX_VF)
            yield from (each for each in (2 * plan.vf, 4 * plan.vf) if each <= most)

    def _stage(self, vf: int, masked: bool = False, most: int = ANY_COUNT, joins_rows: bool = False) -> Stage:
        floor = 16 if self.bits <= 16 or 32 * vf > self.target.vector_bits else 32
        guesses = bool(self.premises.fixed), self.premises.guesses_values
        plan = make_plan(self.premises, Shape(vf, floor, masked, *guesses, self.folds, joins_rows, most=most))
        return Stage(plan, price(plan, self.premises.session))

    def _time(self, stage: Stage) -> float:
        """Of an iteration, with its share of those that are left over."""
        each, vf = stage.price.each, stage.plan.vf
        left = self.count % vf if self.count else vf / 2
        return each + left * max(self.scalar / (1 if self.premises.loop.children else 4) - each, 0) / (
            self.count or LONG_TRIPS
        )
