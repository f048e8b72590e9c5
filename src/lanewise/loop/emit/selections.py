"""Emits the positions of a selection's choices, and finds the best of them after the loop."""

from __future__ import annotations

from collections.abc import Mapping

from lanewise.ir import witnesses
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import I32, I64
from lanewise.ir.values import Value, const_int, const_vector, zero
from lanewise.loop.emit.masks import Mask, Masks
from lanewise.loop.emit.values import BlockBuilder
from lanewise.loop.legality.selections import Fork, Selection, Tree
from lanewise.vector.shuffles import halves


class VectorSelection:
    position: Instruction  # a phi: the iterations up to each lane's latest choice, or 0
    following: Value

    def __init__(self, selection: Selection, masks: Masks) -> None:
        self.selection, self.masks, self.values = selection, masks, masks.values
        self.type = I64 if (selection.key or selection.phis[0]).type.bits in (0, 64) else I32
        self.never = zero(self.values.wide(self.type))

    def note(self) -> None:
        build, values, selection = self.masks.build, self.values, self.selection
        nans = None
        if selection.candidate and selection.stops_at_nan:
            candidates = values.vector(selection.candidate)
            nans = build.operation("freeze", build.compare("uno", candidates, candidates))
            self.masks.give_up_if(Mask(None, nans))
        chosen = build.operation("freeze", self._overwrites(selection.tree))
        done = build.splat(build.resize(values.witness.done, self.type, False), values.vf)
        now = build.operation("add", done, const_vector([const_int(self.type, at + 1) for at in range(values.vf)]))
        self.following = build.select(chosen, now, self.position)
        values.witness.selections.append(
            witnesses.Selection(selection.phis, selection.key, self.position, now, chosen, nans)
        )

    def best(
        self, held: Mapping[Instruction, Value], positions: Value, build: BlockBuilder
    ) -> dict[Instruction, Value]:
        """Each lane of the upper half meets one of the lower, until one is left."""
        phis, key, predicate = self.selection.phis, self.selection.key, self.selection.predicate
        columns = [positions, *(held[phi] for phi in phis)]
        while columns[0].type.count > 1:
            pairs = [halves(build, each) for each in columns]
            wins: Value = build.compare("ult" if predicate.endswith("t") else "ugt", pairs[0][1], pairs[0][0])
            if key:
                low, high = pairs[1 + phis.index(key)]
                is_float = key.type.text in ("float", "double")
                better = build.compare(("o" if is_float else predicate[0]) + predicate[1] + "t", high, low)
                wins = build.select(build.compare("oeq" if is_float else "eq", high, low), wins, better)
            columns = [build.select(wins, high, low) for low, high in pairs]
        return {phi: build.extract(each, 0) for phi, each in zip(phis, columns[1:])}

    def _overwrites(self, tree: Tree) -> Value:
        masks = self.masks
        if not isinstance(tree, Fork):
            return masks.all if tree == "new" else zero(masks.all.type)
        ways = [self._overwrites(each) for each in tree.ways]
        if isinstance(tree.by, Block):
            return masks.choose(tree.by, [(way, edge[0]) for way, edge in zip(ways, masks.body.edges_into(tree.by))])
        if tree.ways == ("new", "kept"):
            return self.values.vector(tree.by)
        return masks.build.select(self.values.natural(tree.by), *ways[:2])  # type: ignore[arg-type]
