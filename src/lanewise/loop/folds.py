"""Like statements side by side, as in a loop that was unrolled by hand or that treats each channel of a pixel alike.

They become one statement with more lanes, in the order of memory, which spares the transposes at both ends.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lanewise.ir.builder import common_flags
from lanewise.ir.function import Instruction
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.values import Argument, Value
from lanewise.loop import recipes
from lanewise.loop.legality.body import Body
from lanewise.loop.legality.dependences import InterleaveGroup
from lanewise.loop.recipes import Bundle, Fold


class _Shape(NamedTuple):
    number: int
    place: int  # of the first load under it, in its record


class Folder:
    """`operation` gives the recipe of an instruction that has one of its own."""

    def __init__(
        self,
        body: Body,
        groups: Mapping[Value, InterleaveGroup],
        operation: Callable[[Instruction], recipes.Operation | None],
    ) -> None:
        self.body, self.groups, self.operation = body, groups, operation
        self._numbers: dict[object, int] = {}
        self._shapes: dict[Value, _Shape] = {}

    def of_stores(self, group: InterleaveGroup) -> Fold | None:
        values, factor = [each.operands[0] for each in group.members], abs(group.factor) or len(group.members)
        if len(values) == factor and self._is_plain(group.members[0]):
            for fields in (each for each in range(1, factor) if factor % each == 0):
                bundles = [tuple(values[at::fields]) for at in range(fields)]
                if all(map(self._is_alike, bundles)) and any(len(set(each)) > 1 for each in bundles):
                    return self._fold(bundles, group.factor < 0)
        return None

    def of_tests(self, tests: Sequence[Value]) -> Fold | None:
        """Only whether any lane of any of them holds is to be asked."""
        bundle = tuple(sorted(tests, key=lambda each: self._shape(each).place))
        if len(set(bundle)) < 2 or not self._is_alike(bundle) or bundle[0] not in self.body.varying:
            return None
        fold = self._fold([bundle], False)
        factors = [self.groups[it].factor for each in fold.leaves.values() for it in each if it in self.groups]
        return fold._replace(backwards=factors[0] < 0) if factors else None

    def _fold(self, bundles: list[Bundle], backwards: bool) -> Fold:
        fold, made = Fold(len(bundles[0]), backwards, [], [], {}), dict[Bundle, Value]()

        def stand_in(bundle: Bundle) -> Value:
            if bundle not in made:
                first, members = bundle[0], [each for each in bundle if isinstance(each, Instruction)]
                if len(set(bundle)) == 1 and first not in self.body.varying:
                    made[bundle] = first
                elif len(set(bundle)) == len(members) == len(bundle) and (recipe := self._recipe(first)):
                    made[bundle] = copy = members[0].copy([stand_in(it) for it in zip(*map(self._operands, members))])
                    copy.flags = common_flags(members)
                    fold.operations.append((recipe._replace(it=copy), members))
                else:
                    made[bundle] = leaf = Argument(first.type, None)
                    fold.leaves[leaf] = bundle
            return made[bundle]

        fold.roots.extend(map(stand_in, bundles))
        return fold

    def _is_alike(self, bundle: Bundle) -> bool:
        return len({self._shape(each).number for each in bundle}) == 1

    def _is_plain(self, it: Instruction) -> bool:
        return self.body.is_top_level(it) and self.body.is_unconditional(it.parent)

    def _recipe(self, it: Value) -> recipes.Widen | recipes.Narrowed | recipes.Resize | None:
        if isinstance(it, Instruction) and it in self.body.varying and it.op in OPERATIONS and self._is_plain(it):
            recipe = self.operation(it) if it.op not in ("freeze", "getelementptr") else None
            if isinstance(recipe, (recipes.Narrowed, recipes.Resize)) or recipe == recipes.Widen(it, False):
                return recipe if isinstance(recipe, (recipes.Widen, recipes.Narrowed, recipes.Resize)) else None
        return None

    def _operands(self, it: Instruction) -> list[Value]:
        """In an order that like instructions share."""
        is_free = OPERATIONS[it.op].commutative and len(it.operands) == 2 and self.body.varying.issuperset(it.operands)
        return sorted(it.operands, key=self._shape) if is_free else it.operands

    def _shape(self, value: Value) -> _Shape:
        if value not in self._shapes:
            key: object = "fixed" if value not in self.body.varying else value
            place = 0
            if isinstance(value, Instruction) and (recipe := self._recipe(value)):
                shapes = [self._shape(each) for each in self._operands(value)]
                fixed = (*OPERATIONS[value.op].scalar_operands, *[1] * (value.op in ("shl", "lshr", "ashr")))
                given = [value.operands[at] for at in fixed if value.operands[at] not in self.body.varying]
                kinds = value.op, value.predicate, value.type, value.operands[0].type, type(recipe), recipe[1:]
                key, place = (*kinds, *given, *(each.number for each in shapes)), shapes[0].place
            elif isinstance(value, Instruction) and value in self.body.varying and (group := self.groups.get(value)):
                key, place = group, group.stream.offsets[value]
            self._shapes[value] = _Shape(self._numbers.setdefault(key, len(self._numbers)), place)
        return self._shapes[value]
