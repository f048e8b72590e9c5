"""The idioms that reach across lanes: sums of neighbours, and clamps that pack records.

The back end finds the others in a loop's lanes by itself.
"""

from __future__ import annotations

from collections.abc import Container, Mapping

from lanewise.cost.targets.selection import named_features
from lanewise.ir.function import Instruction
from lanewise.ir.types import I8, I16, I32
from lanewise.ir.values import Value, const_int
from lanewise.loop import recipes
from lanewise.loop.legality.dependences import InterleaveGroup
from lanewise.loop.widths import Widths
from lanewise.session import Session
from lanewise.vector import patterns
from lanewise.vector.idioms import PAIR_PRODUCTS, clamps, matches
from lanewise.vector.pair_products import words_for
from lanewise.vector.saturation import LIMITS, register_for
from lanewise.vector.sums import flatten, is_sum


class Idioms:
    """`totals` are the links of the sums that each lane keeps a part of. `groups` has that of each load."""

    def __init__(
        self,
        session: Session,
        widths: Widths,
        vf: int,
        totals: Container[Value],
        groups: Mapping[Value, InterleaveGroup],
    ) -> None:
        self.session, self.widths, self.vf, self.totals, self.groups = session, widths, vf, totals, groups
        self.body, self.ranges = widths.body, widths.ranges

    def recipe(self, it: Instruction) -> recipes.Operation | None:
        if it.type is not I32 or it not in self.body.varying or not self.body.is_top_level(it):
            return None
        is_part = it.has_one_use and all(is_sum(user) and user not in self.totals for user in it.users)
        is_root = is_sum(it) and not is_part and it not in self.widths.narrowed
        return self._pair_products(it) if is_root else self._summand(it)

    def saturation(self, stores: InterleaveGroup, fold: recipes.Fold | None) -> recipes.Saturation | None:
        """For whole records, most of whose fields are clamped."""
        values, session = [each.operands[0] for each in stores.members], self.session
        if len(values) != abs(stores.factor) or len(values) < 2 or stores.others or values[0].type not in (I8, I16):
            return None
        found = [self._clamp(each, *LIMITS[each.type.bits]) for each in values]
        sources = [patterns.operand(pattern, each) for each, pattern in zip(values, found) if pattern]
        roots = zip(fold.roots if fold else (), found)  # a fold hides the clamp of a value that it holds twice
        is_hidden = any(it and not patterns.match(patterns.parse(it), root, {}) for root, it in roots)
        if is_hidden or 2 * len(sources) <= len(values):
            return None
        bits = 32 if any(max(self.widths.lane_bits(it), self.ranges.of(it).signed_bits) > 16 for it in sources) else 16
        register = register_for(
            min(self.vf * bits, session.target.vector_bits), named_features(session.function, session.options)
        )
        fits = all(self.ranges.of(each).signed_bits <= bits <= each.type.bits for each in sources)
        return recipes.Saturation(found, bits, register) if register and fits and bits > values[0].type.bits else None

    def _clamp(self, value: Value, low: int, high: int) -> str:
        """The pattern by which it is some number, clamped to these limits; empty if there is none."""
        both = [f"(trunc {each})" for each in clamps(low, high)]
        both += [f"(select (slt a 0) 0 (trunc (umin a {high})))"] * (not low)
        below, above = f"(trunc (smax a {low}))", f"(trunc (smin|umin a {high}))"
        for pattern in (*both, below, above) if value in self.body.varying else ():
            if patterns.match(patterns.parse(pattern), value, bound := dict[str, Value]()):
                known = self.ranges.of(bound["a"])
                if pattern in both or (known.high <= high if pattern is below else known.low >= 0):
                    return pattern
        return ""

    def _summand(self, it: Instruction) -> recipes.Summand | None:
        """The back end looks for it in loops that read their total in one place."""
        body = self.body
        if it.has_one_use and all(user in self.totals and user.op == "add" for user in it.users):
            for idiom, operands in matches(it, self.session.target, self.ranges, summed=True):
                is_plain = not body.is_masked and not body.side_exits and len(body.loop.blocks) == 1
                if is_plain and idiom.needs_reduction and all(map(self.widths.is_exact, operands)):
                    return recipes.Summand(it, idiom, operands)
        return None

    def _pair_products(self, root: Instruction) -> recipes.PairProducts | None:
        terms, constant = flatten(root, root.parent)
        found = {term: product for term, factor in terms if (product := self._product(term, factor))}
        if len(products := list(found.values())) < 2:
            return None
        loads = (each.operands[0] for it in products for each in it if isinstance(each, Instruction) and each.operands)
        records = {(load.type, self.groups[load].factor) for load in loads if load in self.groups}
        are_neighbours, session = records == {(I16, 2)}, self.session
        words = words_for(
            self.vf, named_features(session.function, session.options), session.target.vector_bits, are_neighbours
        )
        if not words or not (are_neighbours or all(abs(factor) < 2 for _, factor in records)):
            return None  # the fields of wider records are taken apart in 32-bit lanes
        products += [(products[-1][0], const_int(I32, 0))] * (len(products) % 2)
        pairs, others = list(zip(products[::2], products[1::2])), [each for each in terms if each[0] not in found]
        return recipes.PairProducts(root, pairs, others, constant, words, are_neighbours)

    def _product(self, term: Value, factor: int) -> tuple[Value, ...] | None:
        """Its factors, of 16 bits; one that varies comes first."""
        if factor == 1 and isinstance(term, Instruction) and term.has_one_use:
            pair = PAIR_PRODUCTS.read(term, self.ranges)
        else:
            pair = (term, const_int(I32, factor)) if abs(factor).bit_count() > 1 else None
        if pair and term in self.body.varying and all(PAIR_PRODUCTS.operands.holds(it, self.ranges) for it in pair):
            return tuple(sorted(pair, key=lambda each: each not in self.body.varying))
        return None
