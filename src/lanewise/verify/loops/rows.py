"""Scalar copies of the rows of a straight nest: each reads the copies of what its original reads.

Row k runs its pass x at the time x + k * skew. It starts just before all that happens at its first time, and ends just
after all at its last.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import product

from lanewise.ir.function import Instruction
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Rows
from lanewise.verify.changes.snapshots import fields
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.semantics.attributes import behaviour
from lanewise.verify.semantics.instructions import COMPUTING
from lanewise.verify.verdict import require

_ACCESSES = ("load", "store")


class Copies:
    """Making it shows that the old nest is a straight line, around an inner loop of one block."""

    def __init__(self, nest: Nest, rows: Rows) -> None:
        require([len(each.blocks) for each in nest.children] == [1] and not nest.left_out, "the nest is straight")
        self.nest, self.inner, self.rows, self.last = nest, nest.children[0], rows, len(rows.passes[0]) - 1
        forks, module = {each for each in nest.blocks if each.successors[1:]}, nest.header.function.module
        require(forks == {nest.latch, self.inner.latch} and len(forks) == 2, "the nest is straight")
        require([len(each) for each in rows.passes] == [self.last + 1] * len(rows.outer), "the witness fits")
        self.position = {it: at for at, it in enumerate(nest.instructions())}
        for it in self.position:
            is_pure = it.op in COMPUTING or (it.op == "call" and behaviour(it, module).is_pure)
            require(is_pure or it.op in ("phi", "br", "freeze", *_ACCESSES), "the loop calls nothing with effects")
            require(all(nest.defines(user) or user.op == "phi" for user in it.users), "the loop is closed")

    def check(self, new: Nest, is_known: Callable[[Instruction, int, Value], bool]) -> set[Value]:
        """Returns the new instructions that it accounts for. `is_known` vouches for an old value in a pass."""
        blocks = new.header, next((each.header for each in new.children), new.header), new.latch
        found, times = [*self._phis(self.nest, new, self.rows.carried, len(self.rows.outer) - 1, self.last)], {}
        for old, row, number, copy in self._listed():
            time, side = number + self.rows.skew * row, self._side(old)
            if not side and old.op == "phi" and new.children and time == self.last:
                found += self._phis(self.inner, new.children[0], {old: copy}, row, number)
            elif not copy or (isinstance(copy, Instruction) and not copy.block):
                require(old.op != "store", "no store is left out")
            elif not is_known(old, number, copy):
                require(isinstance(copy, Instruction) and old.op != "phi", "a value is what it is taken for")
                assert isinstance(copy, Instruction)
                self._check_copy(old, copy, row, number)
                place = blocks[1 + side] if side else blocks[(time >= self.last) + (time > self.last)]
                is_free = side and old.op not in _ACCESSES and copy.block in blocks[::2]
                require(is_free or copy.block is place, "a copy runs as often as its original")
                found.append(copy)
                times[copy] = time, side, row, self.position[old]
        order = [times[it] for it in new.instructions() if it.op in _ACCESSES and it in times]
        require(len(set(found)) == len(found) and order == sorted(order), "the accesses keep their times")
        return set(found)

    def at_end(self, old: Value) -> Value | None:
        return self._value(old, len(self.rows.outer) - 1, self.last)

    def _check_copy(self, old: Instruction, new: Instruction, row: int, number: int) -> None:
        is_alike = fields(new) == fields(old) and new.metadata.items() <= old.metadata.items()
        require(is_alike and new.metadata.keys() <= {"dbg", "tbaa"}, "a copy does what its original does")
        reads = [self._value(each, row, number) for each in old.operands]
        require(new.operands == reads, "a copy reads what its original reads")

    def _phis(
        self, old: Nest, new: Nest, phis: Mapping[Instruction, Value | None], row: int, number: int
    ) -> Iterator[Value]:
        """Those of a new loop, in which a row is at the pass `number`."""
        for phi in old.starts if old is self.nest else phis:
            start = old.starts[phi] if old is self.nest else self._before(phi, row, number)
            copy, following = phis.get(phi), self._value(old.nexts[phi], row, number)
            require(isinstance(copy, Instruction) and copy in new.starts and not copy.flags, "the witness fits")
            assert isinstance(copy, Instruction)
            require(new.starts[copy] is start and new.nexts[copy] is following, "what a loop carries stays the same")
            yield copy

    def _side(self, old: Instruction) -> int:
        """-1 before the inner loop, and 1 after it."""
        return (
            0 if self.inner.defines(old) else -1 if self.position[old] < self.position[self.inner.header.start] else 1
        )

    def _listed(self) -> Iterator[tuple[Instruction, int, int, Value | None]]:
        """Each old instruction with a row, a pass and its copy. The outer loop's go with the first pass or the last."""
        for old, (row, passes) in product(self.position, enumerate(self.rows.passes)):
            if side := self._side(old):
                yield old, row, self.last * (side > 0), self.rows.outer[row].get(old)
            else:
                yield from ((old, row, number, each.get(old)) for number, each in enumerate(passes))

    def _before(self, phi: Instruction, row: int, number: int) -> Value | None:
        return self._value(self.inner.nexts[phi] if number else self.inner.starts[phi], row, max(number - 1, 0))

    def _value(self, old: Value, row: int, number: int) -> Value | None:
        if not isinstance(old, Instruction) or old not in self.position:
            return old
        made = self.rows.passes[row][number] if self.inner.defines(old) else self.rows.outer[row]
        if old in made or old.op != "phi":
            return made.get(old)
        if old in self.nest.starts:
            return self._value(self.nest.nexts[old], row - 1, self.last) if row else self.rows.carried.get(old)
        return (
            self._before(old, row, number) if old in self.inner.starts else self._value(old.operands[0], row, self.last)
        )
