"""A switch becomes a chain of two-way branches, one for each place that its cases lead to.

LLVM also makes switches of tests such as `c == '"' || c == '\\n'`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

from lanewise.ir.branches import branch
from lanewise.ir.builder import Builder
from lanewise.ir.changes import Unfold
from lanewise.ir.function import Block, Instruction
from lanewise.ir.patches import draft
from lanewise.ir.values import Value
from lanewise.report.records import Remark
from lanewise.session import Session, Step

_MAX_CASES, _MAX_ARMS = 16, 6


def is_small_switch(it: Instruction) -> bool:
    is_small = len(it.operands) <= _MAX_CASES + 1 and 1 < len(set(it.targets)) <= _MAX_ARMS
    return it.op == "switch" and is_small and "llvm.loop" not in it.metadata


def switches(session: Session, header: Block) -> Iterator[Step]:
    ends = [block.terminator for block in session.analyses.loops.innermost[header].blocks]
    for switch in filter(is_small_switch, ends):
        with draft(session.function) as patch:
            _lower(switch)
        yield Step(Unfold("switches", patch, switch), Remark("made branches of a switch"))


def _lower(switch: Instruction) -> None:
    start, (value, *cases), (default, *targets) = switch.parent, switch.operands, switch.targets
    arms = [each for each in dict.fromkeys(targets) if each is not default]
    blocks = [start]
    for _ in arms[1:]:
        blocks.append(start.function.add_block(blocks[-1]))
    for block, arm, otherwise in zip(blocks, arms, [*blocks[1:], default]):
        build = Builder(switch)
        tests: list[Value] = [build.compare("eq", value, case) for case, to in zip(cases, targets) if to is arm]
        build.add(branch(reduce(partial(build.operation, "or"), tests), arm, otherwise))
        for it in build.made:
            block.insert(it, switch if block is start else None)
    for to, source in zip([*arms, default], [*blocks, blocks[-1]]):
        for phi in to.phis:
            others = [pair for pair in zip(phi.operands, phi.targets) if pair[1] is not start]
            phi.rewire(*zip(*others, (phi.incoming(start), source)))
    switch.erase()
