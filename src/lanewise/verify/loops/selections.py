"""Phis that are only ever overwritten, all at once: by the last iteration that wants to, or by one with a better key.

Nothing that decides this, or that is written, depends on the phis, but for the one comparison with the key. So the
loop's choice is that with the best key, and among equals the first or the last, whichever lane has made it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from lanewise.ir.builder import Builder
from lanewise.ir.function import Block, Instruction
from lanewise.ir.types import I1, Type
from lanewise.ir.values import Argument, Value
from lanewise.ir.witnesses import Selection
from lanewise.verify.algebra.diagrams import TRUE
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.loops.sums import dependents
from lanewise.verify.loops.symbols import Symbols
from lanewise.verify.semantics.lanes import Lane, Lanes, choose
from lanewise.verify.verdict import require

_EXTREMES = {"smin": "sl", "smax": "sg", "umin": "ul", "umax": "ug"}
_SWAPPED, _DENIED = {"l": "g", "g": "l"}, {"t": "e", "e": "t"}
Values = Callable[[Value], Lane]
Paths = Callable[[Block, Block], int]


class Selected:
    def __init__(self, claim: Selection, loop: Nest, symbols: Symbols) -> None:
        self.claim, self.loop, self.symbols = claim, loop, symbols
        require(loop.starts.keys() >= set(claim.phis) and claim.key in (None, *claim.phis), "the witness fits")
        self.links = set(dependents(claim.phis, loop))
        tests = [each for each in self.links if each.predicate]
        require(len(tests) == bool(claim.key), "only a key is compared")
        self.test = tests[0] if tests else None
        self.candidate = self.test and self.test.operands[self.test.operands[0] is claim.key]
        if self.test:
            is_order = self.test.predicate[1:] in ("lt", "le", "gt", "ge") and claim.key in self.test.operands
            require(is_order and self.candidate not in self.links, "the key is compared with a candidate")
        self.predicate = ""  # by which a candidate beats the key, once a step has been checked
        self._seen: set[Value | None] = {self.test, *claim.phis}

    def overwrites(self, value: Values, path: Paths, given: int) -> Lane:
        """Whether they are, in one lane. On the path `given`, the lane runs its whole iteration."""
        conditions, nexts = self.symbols.conditions, self.loop.nexts
        first, *others = (self._is_new(nexts[phi], phi, value, path) for phi in self.claim.phis)
        require(self.links <= self._seen, "nothing else reads a selection")
        taken = conditions.both(given, conditions.of(first.value))
        require(all(conditions.both(given, conditions.of(it.value)) == taken for it in others), "all change at once")
        if self.test and self.candidate:
            holds = conditions.of(value(self.test).value)
            outcome = conditions.implies(taken, holds)
            beats = conditions.both(given, holds if outcome else conditions.without(TRUE, holds))
            self.predicate = self.predicate or self._beats(outcome)
            require(
                conditions.implies(taken, beats) and self.predicate == self._beats(outcome), "only a better key wins"
            )
            require(taken == beats or not self.stops_at_nan, "a NaN is not kept")
        for each in others:  # where any of them is poison, all are
            require(
                conditions.refines(first, each, given) and conditions.refines(each, first, given), "all change at once"
            )
        return first

    @property
    def stops_at_nan(self) -> bool:
        """A NaN would overwrite the key, and anything a NaN. That is no order, so no candidate may be one."""
        return self.test is not None and self.test.op == "fcmp" and self.predicate[0] == "u"

    def is_nan(self, value: Values) -> Lane:
        assert self.candidate
        return self._compare("uno", self.candidate.type, value(self.candidate), value(self.candidate))

    def best(self, positions: Lanes, parts: Mapping[Instruction, Lanes]) -> dict[Instruction, Lane]:
        """By halves."""
        key, terms, predicate = self.claim.key, self.symbols.terms, self.predicate
        rows = [
            {self.claim.position: each} | {it: parts[it][at] for it in self.claim.phis}
            for at, each in enumerate(positions)
        ]
        require(len(rows).bit_count() == 1, "the witness fits")
        while rows[1:]:
            pairs, rows = zip(rows, rows[len(rows) // 2 :]), []
            for low, high in pairs:
                at = self.claim.position
                wins = self._compare("ult" if predicate.endswith("t") else "ugt", at.type.scalar, high[at], low[at])
                if key and self.test:
                    is_float = self.test.op == "fcmp"
                    better = self._compare(
                        f"{'o' if is_float else predicate[0]}{predicate[1]}t", key.type, high[key], low[key]
                    )
                    is_equal = self._compare("oeq" if is_float else "eq", key.type, high[key], low[key])
                    wins = choose(terms, is_equal.value, wins, better, is_equal.poison)
                rows.append({it: choose(terms, wins.value, high[it], low[it], wins.poison) for it in low})
        return rows[0]

    def _beats(self, outcome: bool) -> str:
        """The predicate that holds from the candidate to the key, where the test has this outcome."""
        assert self.test
        kind, way, strictness = list(self.test.predicate)
        if not outcome:
            kind = {"o": "u", "u": "o"}[kind] if self.test.op == "fcmp" else kind
            way, strictness = _SWAPPED[way], _DENIED[strictness]
        return kind + (way if self.test.operands[0] is self.candidate else _SWAPPED[way]) + strictness

    def _is_new(self, it: Value, phi: Instruction, value: Values, path: Paths) -> Lane:
        terms, is_key = self.symbols.terms, phi is self.claim.key
        if it is phi or it not in self.links:
            require(it is phi or not is_key or it is self.candidate, "the key becomes what it was compared with")
            return Lane(terms.const(1, it is not phi))
        assert isinstance(it, Instruction)
        self._seen.add(it)
        if it.op in _EXTREMES and self.test and is_key and set(it.operands) == {phi, self.candidate}:
            outcomes = [each for each in (True, False) if self._beats(each)[:2] == _EXTREMES[it.op]]
            require(outcomes, "the key becomes what it was compared with")
            test = value(self.test)
            return Lane(test.value if outcomes[0] else terms.negation(test.value), test.poison)
        if it.op == "select":
            self._see_condition(it.operands[0])
            test, (then, otherwise) = (
                value(it.operands[0]),
                (self._is_new(x, phi, value, path) for x in it.operands[1:]),
            )
            return choose(terms, test.value, then, otherwise, test.poison)
        is_join = it.op == "phi" and it not in self.loop.starts
        require(
            is_join
            and all(self.loop.level[at] is self.loop for at in (it.parent, *(x for _, x in self.loop.incoming(it)))),
            "a selection is only overwritten",
        )
        *others, (last, _) = self.loop.incoming(it)
        found = self._is_new(last, phi, value, path)
        for each, source in others:
            way = self.symbols.conditions.term(path(source, it.parent))
            found = choose(terms, way, self._is_new(each, phi, value, path), found)
        return found

    def _see_condition(self, it: Value) -> None:
        if isinstance(it, Instruction) and it in self.links and it is not self.test:
            require(it.op in ("and", "select") and it.type is I1, "a selection is only overwritten")
            self._seen.add(it)
            for each in it.operands:
                self._see_condition(each)

    def _compare(self, predicate: str, type: Type, left: Lane, right: Lane) -> Lane:
        test = Builder().compare(predicate, Argument(type, None), Argument(type, None))
        return self.symbols.instructions.run(test, [[left], [right]])[0][0]
