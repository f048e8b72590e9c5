"""Between whole vectors as they lie in memory, and one vector for each field or for each bundle of like fields."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from lanewise.ir import types
from lanewise.ir.function import Instruction
from lanewise.ir.types import Type
from lanewise.ir.values import Value, poison
from lanewise.ir.witnesses import Element
from lanewise.loop.emit.values import Values
from lanewise.loop.recipes import Access, Bundle, Fold, Saturation
from lanewise.vector import patterns
from lanewise.vector.saturation import saturated
from lanewise.vector.shuffles import assemble
from lanewise.vector.transposes import deinterleave, interleave, pack, span, unpack


class Loaded(NamedTuple):
    chunks: list[Value]
    factor: int  # negative if later iterations lie lower
    run: int


class Records:
    def __init__(self, values: Values) -> None:
        self.values, self.build = values, values.build
        self.loaded: dict[Value, tuple[Loaded, int]] = {}  # with its field

    def split(
        self, loaded: Loaded, fields: dict[int, Instruction], repeats: Mapping[Instruction, Sequence[Instruction]]
    ) -> None:
        vf = self.values.vf
        found = self._fields(loaded, 0, abs(loaded.factor), vf)
        for at, load in fields.items():
            self.values.made[load] = self.build.shuffle(found[at], None, range(vf)[:: 1 if loaded.factor > 0 else -1])
            self.loaded.update(dict.fromkeys((load, *repeats.get(load, ())), (loaded, at)))

    def joined(self, stored: Sequence[Value | None], type: Type, recipe: Access) -> list[Value]:
        """The vectors to store, in the order of memory. A field may be missing."""
        if not (fold := recipe.fold):
            return self._joined(self.values, stored, type, recipe, recipe.group.factor < 0)
        return [chunk for each in self.slices(fold) for chunk in self._joined(each, fold.roots, type, recipe, False)]

    def slices(self, fold: Fold) -> Iterator[Values]:
        """The stand-ins of a fold, for one part of its lanes after another. Each part is a power of two."""
        values, vf = self.values, self.values.vf
        order, count = range(vf)[:: -1 if fold.backwards else 1], vf * (fold.times & -fold.times)
        for start in range(0, vf * fold.times, count):
            lanes = [(at % fold.times, order[at // fold.times]) for at in range(start, start + count)]
            notes = replace(values.witness, vf=count, values={}, narrowed={})
            part, known = Values(values.body, self.build, values.before, notes), dict[int, list[Value]]()
            part.varying, part.made = {*fold.leaves, *(recipe.it for recipe, _ in fold.operations)}, dict(values.made)
            for leaf, bundle in fold.leaves.items():
                if place := self._place(bundle, fold.backwards):
                    loaded, fields = place[0], abs(place[0].factor) // fold.times
                    if id(loaded) not in known:
                        known[id(loaded)] = self._fields(loaded, start * fields, fields, count)
                    part.made[leaf] = known[id(loaded)][place[1]]
                else:
                    self._gather(part, leaf, bundle, lanes)
            for recipe, members in fold.operations:
                part.compute(recipe)
                for new in notes.values.get(recipe.it, ()):
                    elements = [Element(members[at], [lane]) for at, lane in lanes]
                    values.witness.folded[new] = elements, notes.narrowed[recipe.it]
            yield part

    def _fields(self, loaded: Loaded, start: int, factor: int, lanes: int) -> list[Value]:
        """Of so many records with `factor` fields."""
        run = min(loaded.run, factor & -factor)
        starts = range(start, start + factor * lanes, run * lanes)
        units = deinterleave(self.build, [span(self.build, loaded.chunks, at, run * lanes) for at in starts], run)
        return units if run == 1 else [field for each in units for field in unpack(self.build, each, run)]

    def _joined(
        self, values: Values, stored: Sequence[Value | None], type: Type, recipe: Access, backwards: bool
    ) -> list[Value]:
        run, order = min(recipe.run, len(stored) & -len(stored)), range(values.vf)[:: -1 if backwards else 1]
        if recipe.saturation and stored[1:]:
            return self._saturated(values, [*filter(None, stored)], recipe.saturation, order)
        wide = types.integer(type.bits * run) if run > 1 else type
        form = values.untruncated if run > 1 else values.vector
        fields = [self.build.shuffle(form(it, wide) if it else poison(values.wide(wide)), None, order) for it in stored]
        units = [pack(self.build, fields[at : at + run]) for at in range(0, len(fields), run)] if run > 1 else fields
        return interleave(self.build, units, run)

    def _saturated(self, values: Values, stored: list[Value], saturation: Saturation, order: range) -> list[Value]:
        build, wide, bits = self.build, types.integer(saturation.bits), stored[0].type.bits
        vectors = [
            values.vector(patterns.operand(clamp, it), wide)
            if clamp
            else build.resize(values.vector(it), values.wide(wide), bits > 8)
            for it, clamp in zip(stored, saturation.patterns)
        ]
        fields = saturated(build, vectors, bits, saturation.register)
        picks, size = [each[lane] for lane in order for each in fields], saturation.register // bits
        size = min(size, len(picks) & -len(picks))
        return [assemble(build.shuffle, picks[at : at + size]) for at in range(0, len(picks), size)]

    def _place(self, bundle: Bundle, backwards: bool) -> tuple[Loaded, int] | None:
        """Where its loads are one field of shorter records: theirs, and that field."""
        if bundle[0] not in self.loaded or not self.values.body.is_unconditional(bundle[0].parent):  # type: ignore[attr-defined]
            return None
        loaded, first = self.loaded[bundle[0]]
        fields, rest = divmod(abs(loaded.factor), len(bundle))
        is_regular = all(self.loaded.get(it) == (loaded, first + at * fields) for at, it in enumerate(bundle))
        return (
            (loaded, first) if is_regular and not rest and first < fields and backwards == (loaded.factor < 0) else None
        )

    def _gather(self, part: Values, leaf: Value, bundle: Bundle, lanes: list[tuple[int, int]]) -> None:
        """From the ordinary vectors, as narrow as those are."""
        values = self.values
        forms = {
            (values.made[it].type.scalar, it in values.signed) if it in values.varying else (it.type, False)
            for it in bundle
        }
        element, signed = forms.pop() if len(forms) == 1 else (leaf.type, False)
        sources = [values.vector(each, element) for each in bundle]
        part.made[leaf] = assemble(self.build.shuffle, [(sources[at], lane) for at, lane in lanes])
        part.signed.update([leaf] * signed)
