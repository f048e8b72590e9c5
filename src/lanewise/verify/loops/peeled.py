"""Copies of a loop's first iterations: each reads its own values, leaves as the loop would, and leads to the next."""

from __future__ import annotations

from collections.abc import Mapping

from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.patches import Patch, applied
from lanewise.ir.values import Value
from lanewise.ir.witnesses import Peeled
from lanewise.verify.changes.snapshots import FunctionState, State
from lanewise.verify.evolution.nests import Nest
from lanewise.verify.verdict import Verdict, require


def check_peeled(function: Function, patch: Patch, witness: Peeled, before: FunctionState) -> Verdict:
    loop, wanted = Nest(*witness.back_edge), dict(before.states)
    body, exits = [*loop.instructions()], {to for _, to in loop.exits}
    is_closed = all(
        loop.defines(user) or (user.op == "phi" and user.block in exits) for it in body for user in it.users
    )
    is_own = all(loop.blocks.issuperset(each.predecessors) for each in exits)
    require(is_closed and is_own and all(it.op != "alloca" for it in body), "the loop is closed")
    with applied(function, patch):
        after, source, state = FunctionState(function), loop.entry, dict(loop.starts)
        for copies in witness.iterations:
            require(copies.keys() == set(body) and wanted.keys().isdisjoint(copies.values()), "the witness fits")
            twins = {block: copies[before.blocks[block][-1]].parent for block in loop.blocks}
            require(
                all(after.blocks[twins[it]] == [copies[x] for x in before.blocks[it]] for it in twins),
                "a copy is whole",
            )
            end = after.blocks[source][-1]
            wanted[end] = wanted[end]._replace(
                targets=tuple(twins[it] if it is loop.header else it for it in wanted[end].targets)
            )
            wanted |= {copies[it]: _copied(before.states[it], copies, twins, loop.header) for it in body}
            wanted |= {
                copies[it]: wanted[copies[it]]._replace(operands=(x,), targets=(source,)) for it, x in state.items()
            }
            for phi in (it for block in exits for it in before.blocks[block] if it.op == "phi"):
                more, now = _copied(before.states[phi], copies, twins, None), wanted[phi]
                wanted[phi] = now._replace(operands=now.operands + more.operands, targets=now.targets + more.targets)
            source, state = twins[loop.latch], {phi: _value(x, copies) for phi, x in loop.nexts.items()}
        for phi, start in state.items():
            wanted[phi] = wanted[phi]._replace(operands=(start, loop.nexts[phi]), targets=(source, loop.latch))
        require(wanted.keys() == after.states.keys() and before.entry is after.entry, "all else stays")
        require(all(after.blocks.get(block) == listed for block, listed in before.blocks.items()), "all else stays")
        for it, now in after.states.items():
            is_same = (now.operands, now.targets) == (wanted[it].operands, wanted[it].targets)
            require(is_same and now.does_the_same(wanted[it], ("llvm.loop",)), "a copy reads what its original reads")
    return Verdict("proved")


def _copied(
    old: State, copies: Mapping[Instruction, Instruction], twins: Mapping[Block, Block], header: Block | None
) -> State:
    """A branch back to the `header` still leads there."""
    is_branch = old.next is None
    targets = tuple(each if each is header and is_branch else twins.get(each, each) for each in old.targets)
    return old._replace(operands=tuple(_value(each, copies) for each in old.operands), targets=targets)


def _value(old: Value, copies: Mapping[Instruction, Instruction]) -> Value:
    return copies.get(old, old) if isinstance(old, Instruction) else old
