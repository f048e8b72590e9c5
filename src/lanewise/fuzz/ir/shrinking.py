"""Makes a failing program smaller, one edit at a time, while it stays well defined and fails in the same way."""

from collections.abc import Callable, Iterator
from functools import partial

from lanewise.analysis.dominators import DominatorTree
from lanewise.fuzz.ir.programs import Program, settle
from lanewise.fuzz.ir.writer import PRELUDE
from lanewise.ir.function import Block, Function, Instruction, replace_uses
from lanewise.ir.module import Module
from lanewise.ir.operations import NO_FLAGS
from lanewise.ir.types import VOID, FloatType, PointerType
from lanewise.ir.values import Value, const_float, const_int, splat

Edit = Callable[[], object]


def shrink(program: Program, fused: bool, fails: Callable[[Program], bool], budget: int = 1500) -> Program:
    """`budget` bounds the calls of `fails`."""
    for index, case in enumerate(program.cases):
        if fails(single := program._replace(cases=[case], expected=[program.expected[index]])):
            program = single
            break
    position, since_progress = 0, 0
    for _ in range(budget):
        function = Module(program.text + "\n" + PRELUDE).parse(program.name)
        edits = list(_edits(function))
        if since_progress >= len(edits):
            break
        edits[position % len(edits)]()
        _tidy(function)
        smaller = settle(function, program.parameters, program.exact, program.cases, fused)
        if smaller.cases and fails(smaller):
            program, since_progress = smaller, 0
        else:
            position, since_progress = position + 1, since_progress + 1
    return program


def _edits(function: Function) -> Iterator[Edit]:
    """Those that remove the most come first."""
    instructions, dominators = function.instructions()[::-1], DominatorTree(function)
    for each in instructions:
        if len(each.targets) > 1 and each.op != "phi":
            yield from (partial(_keep_one_way, each, at) for at in range(len(each.targets)))
        elif each.type is VOID and each is not each.parent.last:
            yield each.erase
    for each in instructions:
        if each.op == "ret" and each.operands[0].op:
            yield partial(each.rewire, _one(each.operands[0]))
        if each.type is not VOID:
            operands = [one for one in each.operands if one.type is each.type and dominators.available(one, each)]
            yield from (partial(replace_uses, each, value) for value in (*_one(each), *operands[:2]))
    yield from (partial(each.update, flags=NO_FLAGS) for each in instructions if each.flags)


def _one(like: Value) -> list[Value]:
    element = like.type.scalar
    if isinstance(element, PointerType):
        return []
    return [splat(like.type, const_float(element, 1) if isinstance(element, FloatType) else const_int(element, 1))]


def _keep_one_way(branch: Instruction, kept: int) -> None:
    branch.rewire([], [branch.targets[kept]])
    branch.update(op="br")


def _tidy(function: Function) -> None:
    reached = set(DominatorTree(function).order)
    for block in [each for each in function.blocks if each not in reached]:
        function.remove_block(block)
    for block in function.blocks:
        for phi in block.phis:
            sources = [each for each in phi.targets if each in block.predecessors]
            phi.rewire([phi.incoming(each) for each in sources], sources)
            if len(sources) == 1:
                replace_uses(phi, phi.operands[0])
    for block in list(function.blocks):
        if len(block.branches) == 1 and len(block.predecessors[0].successors) == 1:
            _merge(block, block.predecessors[0])
    pending = [each for each in function.instructions() if each.type is VOID]
    unused = set(function.instructions()) - set(pending)
    while pending:
        operands = unused.intersection(pending.pop().operands)
        unused.difference_update(operands)
        pending += operands
    for each in unused:
        each.erase()


def _merge(block: Block, into: Block) -> None:
    into.terminator.erase()
    for each in list(block):
        each.detach()
        into.insert(each)
    for phi in (phi for successor in into.successors for phi in successor.phis):
        phi.rewire(phi.operands, [into if source is block else source for source in phi.targets])
    block.function.remove_block(block)
