"""The proof of a nest that does several rows at a time, as scalar copies of the old code.

It remains to show that the counts add up, and that no two accesses which may meet have changed places.
"""

from __future__ import annotations

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.patches import Patch, applied
from lanewise.ir.types import I1, I64, PTR
from lanewise.ir.values import Value, const_int
from lanewise.ir.witnesses import Jam
from lanewise.verify.changes.snapshots import FunctionState
from lanewise.verify.evolution.counts import LARGE, counted
from lanewise.verify.evolution.polynomials import Polynomial
from lanewise.verify.loops.counting import Counting
from lanewise.verify.loops.dependences import Dependences
from lanewise.verify.loops.entry import check_entry
from lanewise.verify.loops.frame import Frame
from lanewise.verify.loops.group import Group
from lanewise.verify.loops.limits import Limits
from lanewise.verify.loops.old_lanes import OldLanes
from lanewise.verify.loops.rows import Copies
from lanewise.verify.loops.symbols import Symbols
from lanewise.verify.verdict import Undecided, Verdict, require


def check_jam(function: Function, patch: Patch, jam: Jam, before: FunctionState) -> Verdict:
    require(function.module.layout.bits(PTR) == function.module.layout.index_bits(PTR) == 64, "pointers have 64 bits")
    old, witness, skew = OldLanes(Symbols(function, patch.added), jam.group), jam.group, jam.rows.skew
    copies, end = Copies(old.nest, jam.rows), old.nest.latch.terminator
    require(len(jam.rows.outer) == witness.vf and copies.last == skew * (witness.vf - 1) >= 0, "the witness fits")
    goes_on = (end.operands[0], end.targets[0] is old.nest.header) in witness.settled.items()
    require(goes_on and not (witness.active or witness.small or witness.small_loads), "the old loop has a row left")

    def is_known(it: Instruction, number: int, value: Value) -> bool:
        return value is (const_int(I1, witness.settled[it]) if it in witness.settled else witness.hoisted.get(it))

    with applied(function, patch):
        frame, group = Frame(before, before.again(), old.nest), Group(old)
        limits, visited = check_entry(group, frame)
        counting, nest, steady = Counting(group, limits), group.nest, group.nest.children[0]
        is_plain = visited == frame.blocks and nest.exits == [(nest.latch, frame.resume)] and not counting.repeats
        is_line = nest.nodes == [nest.header, steady, nest.latch] and not nest.header.successors[1:]
        require(is_plain and is_line and len(steady.blocks) == 1, "the witness fits")
        known = {*_counter(nest.latch), *_check_length(group, limits, steady.header, copies.last)}
        known |= copies.check(nest, is_known)
        require(all(it in known or it.op == "br" for it in nest.instructions()), "all new code has a part in the proof")
        for phi, following in old.nest.nexts.items():
            require(frame.resumed(phi, nest.latch) is copies.at_end(following), "the old loop resumes in step")
    dependences = Dependences(old, {}, {})
    dependences.check_skewed_order(limits.bounds, skew)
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
