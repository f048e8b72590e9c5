"""Surgery on loops that keeps a function's meaning. Call it from a `Restructure`."""

from __future__ import annotations

from collections.abc import Iterable

from lanewise.analysis.loops import Loop, LoopForest
from lanewise.ir.branches import add_incoming, add_phi, split_edges
from lanewise.ir.function import Block, Instruction, replace_uses
from lanewise.ir.module import Module
from lanewise.ir.values import Value, poison


def is_plain(loop: Loop) -> bool:
    """Whether the surgery here can handle it: simple loops and two-way branches only."""
    branches = [block.terminator for block in loop.blocks]
    return (
        all(each.is_simple for each in loop.nest())
        and all(each.op == "br" and len(set(each.targets)) == len(each.targets) for each in branches)
        and loop.entries[0].terminator.op in ("br", "switch")
    )


def close_nest(header: Block) -> LoopForest:
    """Give a plain loop a preheader. Give it and its inner loops exit blocks of their own, with a phi for
    each value that is read outside. Returns the loops as they then are."""
    forest = LoopForest(header.function)
    loop = forest.innermost[header]
    remove_trivial_phis([split_edges(loop.entries, header)])
    for block, outside in dict.fromkeys(edge for each in loop.nest() for edge in each.exits):
        split_edges([block], outside)
    forest = LoopForest(header.function)
    for each in reversed(list(forest.innermost[header].nest())):
        for instruction in each.instructions():
            if any(user.block not in each.blocks for user in instruction.users):
                _close_value(instruction, each, forest)
    return forest


def _close_value(value: Instruction, loop: Loop, forest: LoopForest) -> None:
    """Make the users outside `loop` read `value` through phis in the exit blocks."""
    dominators = forest.dominators
    exits = {outside: block for block, outside in loop.exits if dominators.dominates(value.parent, block)}
    reaching: dict[Block, Value] = {}
    open_phis: list[Instruction] = []

    def at(block: Block) -> Value:
        while block not in reaching and block not in exits and block in dominators.parent:
            if dominators.parent[block] in loop.blocks:  # paths from several exits meet here
                reaching[block] = phi = add_phi(block, [(poison(value.type), block)])
                open_phis.append(phi)
            else:
                block = dominators.parent[block]
        if block not in reaching:
            reaching[block] = add_phi(block, [(value, exits[block])]) if block in exits else poison(value.type)
        return reaching[block]

    for user in [each for each in value.users if each.block not in loop.blocks]:
        places = user.targets if user.op == "phi" else [user.parent] * len(user.operands)
        pairs = zip(user.operands, places)
        user.rewire([at(place) if each is value and place not in loop.blocks else each for each, place in pairs])
    while open_phis:
        phi = open_phis.pop()
        sources = [each.parent for each in phi.parent.branches for to in each.targets if to is phi.parent]
        phi.rewire([at(source) for source in sources], sources)


def clone_loop(loop: Loop) -> tuple[dict[Value, Value], dict[Block, Block]]:
    """Copy a closed loop. The copy has the same exits, and expects the same preheader, which is yet to lead to it."""
    function, last = loop.header.function, loop.entries[0]
    blocks: dict[Block, Block] = {}
    for block in loop.blocks:
        blocks[block] = last = function.add_block(last)
    copies = {each: each.copy() for each in loop.instructions()}
    values: dict[Value, Value] = {old: new for old, new in copies.items()}
    for old, new in copies.items():
        new.rewire([values.get(each, each) for each in old.operands], [blocks.get(each, each) for each in old.targets])
        blocks[old.parent].insert(new)
    for block, outside in loop.exits:
        for phi in outside.phis:
            add_incoming(phi, values.get(phi.incoming(block), phi.incoming(block)), blocks[block])
    return values, blocks


def remove_trivial_phis(blocks: Iterable[Block]) -> None:
    for block in blocks:
        for phi in block.phis:
            sources = list(dict.fromkeys(each for each in phi.operands if each is not phi))
            if len(sources) == 1:
                replace_uses(phi, sources[0])
                phi.erase()


def add_loop_hints(latch: Instruction, module: Module, *hints: str) -> None:
    """Add `llvm.loop.` hints, such as "unroll.disable" or "isvectorized, i32 1", to a latch's branch."""
    nodes = module.metadata_operands(latch.metadata.get("llvm.loop", ""))[1:]
    for hint in hints:
        name, comma, rest = hint.partition(",")
        nodes.append(module.add_metadata(f'!{{!"llvm.loop.{name}"{comma}{rest}}}'))
    node = module.add_metadata(f"distinct !{{{', '.join(['!self', *nodes])}}}")
    latch.update(metadata={**latch.metadata, "llvm.loop": node})
