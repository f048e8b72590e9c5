"""Loads of bytes that the scalar loop may not read: in lanes that run ahead of a side exit, or that a branch turns off.

They must not fault. So they stay between bytes that are read anyway, inside an object of known extent, or inside the
page of a byte that the scalar loop does read.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from lanewise.analysis.arrays import has_extent, object_extent
from lanewise.analysis.dependences.distances import Iterations, Walk, size_of
from lanewise.analysis.evolution.checks import Check, Within, simplified
from lanewise.analysis.evolution.polynomials import Polynomial
from lanewise.analysis.evolution.trips import constant_count
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.values import Value
from lanewise.loop.legality.body import Body, Obstacle
from lanewise.session import Session

PAGE = 4096
_SHORT = 256  # bytes; a stream that is no longer seldom crosses a page, and is left to the scalar loop if it does
_WIDEST_STEP = 16  # bytes; with fewer iterations in a page, the work at its end would outweigh the gain


class FurtherLoads:
    def __init__(
        self, body: Body, streams: list[Walk], iterations: Iterations, is_counted: bool, session: Session
    ) -> None:
        self.body, self.iterations, self.evolution, self.session = body, iterations, iterations.evolution, session
        self.objects: dict[Walk, Value] = {}  # streams that may run ahead, with the object that they must then stay in
        self.pages: dict[Walk, Polynomial] = {}  # streams that stay in one page, with its start
        self._is_inside = cache(self._inside)
        self.limits: list[Polynomial] = []
        for stream in streams:
            loads = [it for it in stream.offsets if it.op == "load"]
            ahead = next((it for it in loads if self.runs_ahead(it)), None)
            if loads and body.side_exits and (is_counted or stream.stride is None) and (base := self._object(loads[0])):
                self.objects[stream] = base
            elif ahead and not self._has_pages(stream):
                raise Obstacle("unsupported", "it may end early, and later iterations' data may not exist", ahead)
            elif ahead or (any(self._lacks_a_mask(it, stream) for it in loads) and self._has_pages(stream)):
                self._stay_in_page(stream)

    def runs_ahead(self, load: Instruction) -> bool:
        """The first lane is always one that the scalar loop runs."""
        body = self.body
        return body.is_speculative(load) and (load in body.varying or body.is_partial(load.parent))

    def is_safe(self, load: Instruction, stream: Walk) -> bool:
        """Whether every lane may run it, whatever its branches do, with no check."""
        return stream.stride is not None and (self._is_surrounded(load, stream) or self._is_inside(stream))

    def _inside(self, stream: Walk) -> bool:
        base, reach = self._object(next(iter(stream.offsets))), self.iterations.footprint(stream, whole=True)
        if not base or not reach or simplified(reach.conditions) != () or self.body.side_exits:
            return False
        start, end = (
            self.evolution.of(base) + self.evolution.of(it)
            for it in object_extent(base, self.session.function, Builder())
        )
        return simplified([Within(reach.low - start), Within(end - reach.high)]) == ()

    def _is_surrounded(self, load: Instruction, stream: Walk) -> bool:
        body, offsets = self.body, stream.offsets
        sure = [it for it in offsets if body.is_top_level(it) and body.is_unconditional(it.parent)]
        near = [it for it in sure if abs(offsets[it] - offsets[load]) < PAGE // 2 and not body.is_speculative(it)]
        is_after = any(offsets[it] <= offsets[load] for it in near)
        is_before = any(offsets[it] + size_of(it) >= offsets[load] + size_of(load) for it in near)
        return is_after and is_before

    def checks(self) -> Iterator[Check]:
        """Once the limits are in place."""
        for stream, page in self.pages.items():
            reach = self.iterations.footprint(stream, whole=True)
            assert reach
            found = simplified(
                (*reach.conditions, Within(reach.low - page, PAGE), Within(page + PAGE - reach.high, PAGE))
            )
            if found is None:
                raise Obstacle("unsupported", "its loads do not fit a page")
            yield Check((found,), "its loads stay in one page")

    def _object(self, load: Instruction) -> Value | None:
        first, *others = self.iterations.aliasing.objects(load.pointer) or (load,)
        return first if not others and has_extent(first, self.session.function) else None

    def _lacks_a_mask(self, load: Instruction, stream: Walk) -> bool:
        """Whether only some lanes run it, and the CPU would have to load those one by one."""
        if not self.body.is_partial(load.parent) or self.is_safe(load, stream):
            return False
        lanes = self.session.target.vector_bits // (8 * size_of(load))
        return self.session.target.load(types.vector(load.type, lanes), masked=True).weight > lanes

    def _has_pages(self, stream: Walk) -> bool:
        """With AArch64's memory tagging, as few as 16 bytes may be all that can be read."""
        step = stream.stride.constant if stream.stride else None
        start = stream.address.without(self.iterations.counter)
        is_plain = step and abs(step) <= _WIDEST_STEP and self.evolution.is_fixed_in(start, self.body.loop)
        return bool(is_plain) and stream.high - stream.low <= _SHORT and self.session.target.architecture == "x86"

    def _stay_in_page(self, stream: Walk) -> None:
        assert stream.stride
        start, step = stream.address.without(self.iterations.counter), stream.stride.offset
        first, end = start + stream.low, start + stream.high
        page = self.pages[stream] = self.evolution.quotient(first if step > 0 else end - 1, PAGE) * PAGE
        count = constant_count(self.evolution, self.body.loop)
        if not count or count * abs(step) > _SHORT:
            room = page + PAGE - end if step > 0 else first - page
            self.limits.append(self.evolution.quotient(room + abs(step), abs(step)))
