"""The proof of a nest's version for one length of its rows. Nothing changes places."""

from __future__ import annotations

from lanewise.ir.function import Function, Instruction
from lanewise.ir.patches import Patch, applied
from lanewise.ir.values import ConstInt, Value
from lanewise.ir.witnesses import Unrolled
from lanewise.verify.changes.snapshots import FunctionState
from lanewise.verify.evolution.counts import counted
from lanewise.verify.evolution.evolution import Evolution, tracks
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.evolution.polynomials import WORD, Atom, Atoms
from lanewise.verify.loops.frame import Frame
from lanewise.verify.loops.rows import Copies
from lanewise.verify.verdict import Undecided, Verdict, require


def check_unrolled(function: Function, patch: Patch, witness: Unrolled, before: FunctionState) -> Verdict:
    old, block = Nest(*witness.back_edge), witness.block
    copies, end = Copies(old, witness.rows), old.latch.terminator
    inner, atoms = copies.inner, Atoms()
    evolution = Evolution(atoms, function.module.layout, {inner.header: (inner, inner)}, lambda it, _: Atom(it, inner))

    def is_known(it: Instruction, passes: int, value: Value) -> bool:
        if not isinstance(value, ConstInt) or value.type is not it.type or not tracks(it) or not inner.defines(it):
            return False
        step, start = evolution.of(it, "").split(atoms.counter(inner))
        return (start + step * passes - value.value).vanishes(it.type.bits)

    with applied(function, patch):
        frame, new = Frame(before, before.again(), old), Nest(block, block)
        require(frame.blocks == {frame.first, block, frame.resume} and len(witness.rows.outer) == 1, "the witness fits")
        evolution.fix(*_tested(frame, old, new))
        require(copies.check(new, is_known) >= {*list(block)[:-1]}, "all new code has a part in the proof")
        ways = tuple(block if to is old.header else to for to in end.targets)
        ends_alike = block.successors == ways and block.terminator.operands == [copies.at_end(end.operands[0])]
        require(ends_alike, "the new loop ends with the old one")
        for phi in frame.exit.phis:
            require(
                phi.incoming(block) is copies.at_end(phi.incoming(old.latch)), "a result of the loop stays the same"
            )
    test = inner.latch.terminator
    count = counted(test.operands[0], test.targets[0] is inner.header, inner, evolution, True)
    holds = count and all(
        it.is_constant and (it.offset - low) % WORD <= high - low for it, low, high in count.conditions
    )
    is_same = count and count.distance.is_constant and -(-count.distance.offset // count.step) == copies.last
    require(holds and is_same, "each row runs as often as it did")
    return Verdict("proved")


def _tested(frame: Frame, old: Nest, new: Nest) -> tuple[Value, int]:
    """The value that leads to the new loop. Where it is poison, so is all that the old loop makes of it."""
    match list(frame.first):
        case [
            Instruction(op="freeze", operands=[value]) as frozen,
            Instruction(predicate="eq", operands=[compared, ConstInt() as constant]) as test,
            Instruction(op="br", operands=[condition], targets=(new.header, frame.resume)),
        ] if compared is frozen and condition is test and not test.flags and constant.signed >= 0:
            resumes = all(frame.resumed(phi, frame.first) is start for phi, start in old.starts.items())
            require(resumes and not old.defines(value), "a failed check leads to the old loop as it was")
            return value, constant.value
    raise Undecided("it is not shown that the rows' length is tested")
