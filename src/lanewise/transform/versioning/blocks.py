"""Where a possible overlap keeps a block scalar, test for it at run time, and vectorize a copy that runs if there
is none. The scalar order stays as the fallback."""

from collections.abc import Iterator
from functools import partial

from lanewise.analysis.dependences.order import Dependences
from lanewise.analysis.evolution.checks import inputs_of
from lanewise.analysis.pointer_names import overlaps_ruled_out
from lanewise.analysis.shapes import Shapes
from lanewise.candidates import Candidate
from lanewise.ir.branches import split_block
from lanewise.ir.changes import Version
from lanewise.ir.function import Block, Instruction
from lanewise.ir.hints import is_open, is_remainder
from lanewise.ir.locations import locations
from lanewise.ir.patches import draft
from lanewise.ir.rewrite import Rewrite, Span
from lanewise.report.records import Remark
from lanewise.session import Session, Step
from lanewise.transform.forwarding.redundant_loads import without_repeats
from lanewise.transform.versioning.checks import may_add_copies
from lanewise.transform.versioning.overlaps import VersionedRegion, blocked_regions
from lanewise.transform.versioning.regions import add_version
from lanewise.vector.store_runs import store_runs

_MAX_SIZE = 3000  # instructions in a block
_BRANCHES = 3  # the weight of the way into the copy and out of it
_NO_COPIES = frozenset({"convergent", "noduplicate"})


def candidates(session: Session) -> Iterator[Candidate]:
    """What a vector loop leaves over is not worth a third copy."""
    if session.target.vector_bits and may_add_copies(session.function):
        blocks = (it for it in session.function.blocks if is_open(it) and not is_remainder(it))
        for block in [it for it in blocks if sum(each.op == "store" for each in it) > 1]:
            yield from of_block(session, block)


def of_block(session: Session, block: Block) -> Iterator[Candidate]:
    analyses, body = session.analyses, list(block)[:-1]
    if block not in analyses.loops.dominators.rank or not 0 < len(body) <= _MAX_SIZE:
        return
    if not (runs := store_runs(body, analyses.aliasing)):
        return
    dependences = Dependences(body, analyses.aliasing)
    for region in sorted(blocked_regions(dependences, runs, analyses.loops), key=lambda it: -it.instructions[0].order):
        if _can_be_copied(session, region, block) and _may_pay(session, region):
            pairs = [(region.groups[one], region.groups[other]) for one, other in (*region.pairs, *region.one_way)]
            guards, parameters = overlaps_ruled_out(session.function, pairs)
            steps = partial(_steps, session, region, dependences)
            yield Candidate(region.instructions, steps, guards=guards, parameters=parameters)


def _can_be_copied(session: Session, region: VersionedRegion, block: Block) -> bool:
    """A candidate that was kept may have taken its instructions."""
    for it in region.instructions:
        if it.block is not block or it.type.text == "token":
            return False
        if it.call and _NO_COPIES.intersection(session.module.call_attributes(it)):
            return False
    return block is not session.function.entry or not _needs_entry(region.instructions[-1])


def _may_pay(session: Session, region: VersionedRegion) -> bool:
    """A pre-filter: whether the checks cost less than perfect vectors would save."""
    loop, shapes = (
        session.analyses.loops.innermost.get(region.instructions[0].parent),
        Shapes(session.analyses.aliasing.addresses),
    )
    varying = [each for each in region.checks if not loop or any(map(loop.defines, inputs_of(each, region.evolution)))]
    work = sum(session.target.cost(it).weight for it in region.instructions)
    in_runs = sum(1 + min(shapes.of(store.operands[0]).size * 4, work) for run in region.runs for store in run)
    saved = min(work, in_runs) * (1 - 1 / max(map(len, region.runs)))
    return saved > sum(each.weight for each in varying) + _BRANCHES


def _needs_entry(last: Instruction) -> bool:
    """Whether what follows `last` means something else outside the entry block."""
    return any(it.op == "alloca" or it.callee == "llvm.localescape" for it in last.parent if it.order > last.order)


def _steps(session: Session, region: VersionedRegion, dependences: Dependences) -> Iterator[Step]:
    """What the checks need moves to the front, and the rest gets a copy."""
    after, count = region.instructions[-1].next, len(region.checks)
    moved = [it for it in region.instructions if it not in region.early]
    assert after
    if region.instructions != [*region.early, *moved]:
        span = Span(after, region.instructions, [*region.early, *moved])
        yield Step(Rewrite("hoisted", [span], {}, dependences.assumptions(region.instructions)), Remark("hoisted"))
    remark = Remark(
        f"added {count} run-time overlap test{'s' * (count > 1)}, with the scalar code as the fallback",
        locations=locations([store for run in region.runs for store in run]),
    )
    with draft(session.function) as patch:
        original = split_block(moved[0])
        split_block(after)
        check, copies = add_version(
            [original], region.checks, region.evolution, region.groups, region.pairs, region.one_way
        )
    yield Step(Version("overlap-test", patch, check, copies), remark)
    yield from without_repeats(session, check.targets[0])
