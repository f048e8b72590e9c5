"""The proof of a nest that does several rows at a time, as scalar copies of the old code.

Each copy reads the copies of what its original reads, so it remains to show that the counts add up, and that no two
accesses which may meet have changed places. Row k runs its iteration x at the time x + k * skew. It starts
just before all that happens at its first time, and ends just after all at its last.
"""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.patches import Patch, applied
from lanewise.ir.types import I1, I64, PTR
from lanewise.ir.values import Value, const_int
from lanewise.ir.witnesses import Jam
from lanewise.verify.changes.snapshots import FunctionState, fields
from lanewise.verify.evolution.counts import LARGE, counted
from lanewise.verify.evolution.polynomials import Polynomial
from lanewise.verify.loops.counting import Counting
from lanewise.verify.loops.dependences import Dependences
from lanewise.verify.loops.entry import check_entry
from lanewise.verify.loops.frame import Frame
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.limits import Limits
from lanewise.verify.loops.old_lanes import OldLanes
from lanewise.verify.loops.symbols import Symbols
from lanewise.verify.semantics.attributes import behaviour
from lanewise.verify.semantics.instructions import COMPUTING
from lanewise.verify.verdict import Undecided, Verdict, require

_ACCESSES = ("load", "store")


def check_jam(function: Function, patch: Patch, jam: Jam, before: FunctionState) -> Verdict:
    require(function.module.layout.bits(PTR) == function.module.layout.index_bits(PTR) == 64, "pointers have 64 bits")
    old = OldLanes(Symbols(function, patch.added), jam.group)
    copies = _Copies(old, jam)
    with applied(function, patch):
        frame, group = Frame(before, FunctionState(function), old.nest), Group(old)
        limits, visited = check_entry(group, frame)
        counting, nest = Counting(group, limits), group.nest
        is_plain = visited == frame.blocks and nest.exits == [(nest.latch, frame.resume)] and not counting.repeats
        require(is_plain and not jam.group.active and len(nest.blocks) == len(nest.nodes) == 3, "the witness fits")
        blocks = nest.header, nest.children[0].header, nest.latch
        require(nest.header.successors == (blocks[1],) and len({*blocks}) == 3, "the witness fits")
        counters = *_counter(nest.latch), *_check_length(group, limits, blocks[1], copies.lead)
        known = {*counters, *copies.check(blocks), *copies.check_phis(group, frame)}
        require(
            known >= {it for block in blocks for it in block if it.op != "br"}, "all new code has a part in the proof"
        )
    dependences = Dependences(old, {}, {})
    dependences.check_skewed_order(limits.bounds, jam.skew)
    dependences.check_invariants(limits.bounds)
    return Verdict("proved")


def _counter(latch: Block) -> tuple[Value, Value, Value]:
    match latch.terminator.operands:
        case [Instruction(predicate="ult", flags=flags, operands=[Instruction(op="add") as following, _]) as test]:
            require(not flags, "the new loop counts")
            return following.operands[0], following, test
    raise Undecided("it is not shown that the new loop counts")


def _check_length(group: Group, limits: Limits, block: Block, lead: int) -> tuple[Value, Value, Value]:
    """The new inner loop runs as often as the old one, less the passes outside it."""
    old, (inner,), (new,) = group.old, group.old.nest.children, group.nest.children
    end, (counter, following, test) = inner.latch.terminator, _counter(block)
    assert isinstance(following, Instruction) and isinstance(test, Instruction)
    steps = isinstance(counter, Instruction) and [
        new.starts.get(counter),
        new.nexts.get(counter),
        following.operands[1],
    ]
    is_fixed = not group.nest.defines(test.operands[1]) and block.successors[0] is block
    require(steps == [const_int(I64, 0), following, const_int(I64, 1)] and is_fixed, "the new loop counts")
    count = counted(end.operands[0], end.targets[0] is inner.header, inner, old.evolution, True)
    require(count and old.atoms.is_fixed_in(count.distance, old.nest), "the rows are equally long")
    assert count
    length: Polynomial = old.atoms.quotient(count.distance + (count.step - 1), count.step) + 1
    ranges = (count.distance, 0, LARGE), *count.conditions, (length - lead - 1, 0, LARGE)
    is_whole = all(limits.bounds.within(*each) for each in ranges)
    require(is_whole and group.evolution.of(test.operands[1]) == length - lead, "each row runs as often as it did")
    return counter, following, test


class _Copies:
    """Making it shows that the old nest is a straight line, around an inner loop of one block."""

    def __init__(self, old: OldLanes, jam: Jam) -> None:
        self.old, self.jam, self.nest, self.lead = old, jam, old.nest, jam.skew * (jam.group.vf - 1)
        nest, end = self.nest, self.nest.latch.terminator
        require([len(each.blocks) for each in nest.children] == [1] and not nest.left_out, "the nest is straight")
        (self.inner,) = nest.children
        forks = {each for each in nest.blocks if each.successors[1:]}
        require(forks == {nest.latch, self.inner.latch} and len(forks) == 2, "the nest is straight")
        test = end.operands[0]
        goes_on = isinstance(test, Instruction) and jam.group.settled.get(test) == (end.targets[0] is nest.header)
        require(goes_on and jam.skew >= 0 and len(jam.rows) == len(jam.passes) == jam.group.vf, "the witness fits")
        require(all(len(each) == self.lead + 1 for each in jam.passes), "the witness fits")
        self.position = {it: at for at, it in enumerate(old.instructions)}
        for it in old.instructions:
            is_pure = it.op in COMPUTING or (it.op == "call" and behaviour(it, old.symbols.module).is_pure)
            require(is_pure or it.op in ("phi", "br", "freeze", *_ACCESSES), "the loop calls nothing with effects")

    def check(self, blocks: tuple[Block, Block, Block]) -> list[Instruction]:
        """Returns the copies."""
        found, times = list[Instruction](), dict[Instruction, tuple[int, int, int, int]]()
        for old, row, number, new in self._listed():
            if not new or not new.block:
                require(old.op != "store", "no store is left out")
                continue
            time = number + self.jam.skew * row
            operands = [self._value(each, row, number) for each in old.operands]
            is_alike = fields(new) == fields(old) and new.metadata.items() <= old.metadata.items()
            require(is_alike and new.metadata.keys() <= {"dbg", "tbaa"}, "a copy does what its original does")
            require(new.operands == operands, "a copy reads what its original reads")
            side = (
                0
                if self.inner.defines(old)
                else -1
                if self.position[old] < self.position[self.inner.header.start]
                else 1
            )
            place = blocks[1 + side] if side else blocks[(time >= self.lead) + (time > self.lead)]
            is_free = side and old.op not in _ACCESSES and new.block in blocks[::2]
            require(is_free or new.block is place, "a copy runs as often as its original")
            found.append(new)
            times[new] = time, side, row, self.position[old]
        order = [times[it] for block in blocks for it in block if it.op in _ACCESSES and it in times]
        require(len(set(found)) == len(found) and order == sorted(order), "the accesses keep their times")
        return found

    def check_phis(self, group: Group, frame: Frame) -> Iterator[Instruction]:
        """Yields the new ones."""
        nest, inner, (steady,), last = self.nest, self.inner, group.nest.children, self.jam.group.vf - 1
        for phi, start in nest.starts.items():
            new, following = self.jam.carried[phi], self._value(nest.nexts[phi], last, self.lead)
            require(
                group.nest.starts.get(new) is start and group.nest.nexts[new] is following,
                "what the loop carries stays",
            )
            require(frame.resumed(phi, group.nest.latch) is following and not new.flags, "the old loop resumes in step")
            yield new
        for row, passes in enumerate(self.jam.passes):
            number = self.lead - self.jam.skew * row
            for phi, new in ((phi, passes[number][phi]) for phi in inner.starts):
                first = self._value(inner.nexts[phi] if number else inner.starts[phi], row, max(number - 1, 0))
                is_same = steady.starts.get(new) is first and steady.nexts[new] is self._value(
                    inner.nexts[phi], row, number
                )
                require(is_same and not new.flags, "what an inner loop carries stays")
                yield new

    def _listed(self) -> Iterator[tuple[Instruction, int, int, Instruction | None]]:
        """Each old instruction with a row, a pass and its copy. The outer loop's go with the first pass or the last."""
        end = self.position[self.inner.latch.terminator]
        for old, at in self.position.items():
            if old.op not in ("phi", "br") and old not in self.jam.group.hoisted:
                for row, passes in enumerate(self.jam.passes):
                    if self.inner.defines(old):
                        yield from ((old, row, number, each.get(old)) for number, each in enumerate(passes))
                    else:
                        yield old, row, self.lead * (at > end), self.jam.rows[row].get(old)

    def _value(self, old: Value, row: int, number: int) -> Value | None:
        jam, nest, inner = self.jam, self.nest, self.inner
        if not isinstance(old, Instruction) or old not in self.position:
            return old
        if old in jam.group.hoisted or old in jam.group.settled:
            return jam.group.hoisted.get(old) or const_int(I1, jam.group.settled[old])
        if old in nest.starts:
            return self._value(nest.nexts[old], row - 1, self.lead) if row else jam.carried[old]
        if old in inner.starts and number != self.lead - jam.skew * row:
            return self._value(inner.nexts[old] if number else inner.starts[old], row, max(number - 1, 0))
        if inner.defines(old):
            return jam.passes[row][number].get(old)
        return self._value(old.operands[0], row, self.lead) if old.op == "phi" else jam.rows[row].get(old)
