"""The analyses of one function, each made when it is first asked for."""

from __future__ import annotations

from functools import cached_property

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.loops import LoopForest
from lanewise.ir.function import Function


class Analyses:
    """They describe the function as it is until its next edit."""

    def __init__(self, function: Function) -> None:
        self.function, self._edits, self._branch_edits = function, function.edits, function.branch_edits

    def current(self) -> Analyses:
        """These if nothing has changed. Otherwise fresh ones, which keep the loops if no branch has."""
        if self._edits == self.function.edits:
            return self
        fresh = Analyses(self.function)
        if self._branch_edits == self.function.branch_edits and "loops" in vars(self):
            fresh.loops = self.loops
        return fresh

    @cached_property
    def loops(self) -> LoopForest:
        return LoopForest(self.function)

    @cached_property
    def aliasing(self) -> Aliasing:
        return Aliasing(self.function)

    @cached_property
    def evolution(self) -> Evolution:
        """Of all loops. A pass that settles comparisons makes one of its own."""
        return Evolution(self.loops, self.loops, self.function.module.layout)
