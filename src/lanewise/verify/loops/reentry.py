"""Shows that the old loop may go back to the new one.

The new code has been proved for any values of the preheader's phis. So to come there with them is as good as to come
to the old header. A count of the glue's own chooses between the two, and each round runs an old iteration.
"""

from __future__ import annotations

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.patches import Patch
from lanewise.ir.values import ConstInt, Value
from lanewise.ir.witnesses import Lockstep
from lanewise.verify.changes.snapshots import FunctionState
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.verdict import require


def check_reentry(function: Function, patch: Patch, opening: Patch, witness: Lockstep) -> None:
    """Applies the two patches."""
    old = Nest(*witness.old, left_out=witness.left_out)
    phis, copies = old.entry.phis, set(witness.hoisted.values())
    is_own = len(phis) == len(old.starts) and set(old.starts.values()) == set(phis)
    is_closed = all(len(it.users) == 1 for it in phis) and all(copies.issuperset(it.users) for it in copies)
    is_bare = len(old.entry.branches) == 1 and {*phis, *copies, old.entry.terminator} == set(old.entry)
    require(is_own and is_closed and is_bare, "the preheader holds the loop's state, and nothing else")
    (source,) = old.entry.predecessors
    patch.apply()
    before, resume = FunctionState(function), next(each for each in old.header.predecessors if each is not old.latch)
    opening.apply()
    after = FunctionState(function)
    back = _glue(before, after, (old.header, old.entry))
    targets = {old.latch.terminator: {old.header: back}}
    incoming: dict[Value, dict[Block, Value]] = {}
    for phi, start in old.starts.items():
        assert isinstance(start, Instruction)
        incoming[phi] = {
            resume: before.states[phi].operands[before.states[phi].targets.index(resume)],
            back: old.nexts[phi],
        }
        incoming[start] = {back: old.nexts[phi], source: before.states[start].operands[0]}
    for it, was in before.states.items():
        if it in incoming:
            stays = dict(zip(it.targets, it.operands)) == incoming[it] and len(it.targets) == len(incoming[it])
        else:
            moved = tuple(targets.get(it, {}).get(each, each) for each in was.targets)
            stays = (*it.operands,) == was.operands and it.targets == moved and was.does_the_same(after.states[it])
        require(stays, "the way back changes nothing else")


def _glue(before: FunctionState, after: FunctionState, targets: tuple[Block, Block]) -> Block:
    """The one new block. All that is new counts with constants, and cannot be poison."""
    added, blocks = after.states.keys() - before.states.keys(), list(after.blocks.keys() - before.blocks.keys())
    kept = {block: [it for it in listed if it not in added] for block, listed in after.blocks.items()}
    require(len(blocks) == 1 and kept == {**before.blocks, blocks[0]: []}, "the way back is one block")
    for it in added:
        counts = it.op in ("phi", "sub", "icmp") or (
            it is blocks[0].terminator and (it.op, it.targets) == ("br", targets)
        )
        is_own = all(isinstance(each, ConstInt) or each in added for each in it.operands)
        require(counts and is_own and not it.flags, "the way back only counts")
    return blocks[0]
