"""Shows that a chain of branches leads each value to where a switch did. On poison, both are undefined."""

from __future__ import annotations

from lanewise.ir.changes import Unfold
from lanewise.ir.function import Block, Function, Instruction
from lanewise.ir.patches import applied
from lanewise.ir.values import ConstInt, Value
from lanewise.verify.changes.snapshots import FunctionState
from lanewise.verify.verdict import Undecided, Verdict, require


def check_switch(function: Function, change: Unfold) -> Verdict:
    before, switch, added = FunctionState(function), change.original, set(change.patch.added)
    start, (value, *cases), (default, *targets) = switch.parent, switch.operands, switch.targets
    with applied(function, change.patch):
        after = FunctionState(function)
        chain = {start, *(after.blocks.keys() - before.blocks.keys())}
        new = [it for block in chain for it in block if it not in before.states]
        require({*new} == added and all(it.op in ("icmp", "or", "br") for it in new), "only tests are added")
        tests = {block: _cases(block.terminator, value, added) for block in chain}
        for case in {None, *cases, *(each for found in tests.values() for each in found)}:
            block, left = start, set(chain)
            while block in left:
                left.remove(block)
                block = block.terminator.targets[case not in tests[block]]
            require(
                block is dict[Value | None, Block](zip(cases, targets)).get(case, default),
                "each case leads where it did",
            )
        edges = [(source, to) for source in chain for to in source.successors if to not in chain]
        require({to for _, to in edges} == {default, *targets} - chain == {default, *targets}, "the same blocks follow")
        for block, listed in before.blocks.items():
            kept = listed[: len(listed) - (block is start)]
            found = after.blocks.get(block, [])
            require(found[: len(kept)] == kept and added.issuperset(found[len(kept) :]), "all else stays")
        for it, was in (each for each in before.states.items() if each[0] is not switch):
            now, sources = after.states[it], [source for source, to in edges if to is was.block]
            if it.op == "phi" and sources:
                old = dict(zip(was.targets, was.operands))
                wanted = dict.fromkeys(sources, old.pop(start)) | old
                is_same = dict(zip(now.targets, now.operands)) == wanted and (now.fields, now.metadata) == (
                    was.fields,
                    was.metadata,
                )
            else:
                is_same = (now.operands, now.targets) == (was.operands, was.targets) and was.does_the_same(now)
            require(is_same and before.entry is after.entry, "all else stays")
    return Verdict("proved")


def _cases(test: Value, value: Value, added: set[Instruction]) -> set[Value]:
    """The constants for which it holds, or for which a branch goes its first way."""
    if isinstance(test, Instruction) and test in added and not test.flags:
        match test:
            case Instruction(op="or" | "br", operands=[_, *_]):
                return {case for each in test.operands for case in _cases(each, value, added)}
            case Instruction(predicate="eq", operands=[compared, ConstInt() as case]) if compared is value:
                return {case}
    raise Undecided("it is not shown that the branches test the cases")
