"""Checks one `Rewrite`."""

from collections.abc import Iterator
from dataclasses import replace

from lanewise.ir.function import Function, Instruction
from lanewise.ir.rewrite import Rewrite, Span
from lanewise.verify.changes.assumptions import derived, doubted
from lanewise.verify.changes.regions import RewrittenRegion, has_variable_lane
from lanewise.verify.changes.snapshots import fields
from lanewise.verify.proof.prover import Attempt, decide
from lanewise.verify.semantics.instructions import COMPUTING
from lanewise.verify.semantics.machine import MAX_CASES
from lanewise.verify.verdict import Undecided, Verdict, concluded

SOLVER_STEPS = 150


def check_rewrite(function: Function, rewrite: Rewrite) -> Verdict:
    """Whether the new code refines the old. Call it before the rewrite is applied."""

    if _only_reuses_a_twin(rewrite):
        return Verdict("proved")

    def check() -> Verdict:
        facts = derived(function, rewrite.assumptions) if rewrite.assumptions else []
        verdict = decide(_attempts(function, replace(rewrite, assumptions=facts)), function, SOLVER_STEPS)
        return doubted(verdict, rewrite.assumptions, facts)

    return concluded(check)


def _only_reuses_a_twin(rewrite: Rewrite) -> bool:
    """The commonest rewrite needs no terms: an operation gives way to the same one on the same operands."""
    match rewrite.spans, [*rewrite.replacements.items()]:
        case [Span(old=[old], new=[])], [(replaced, Instruction() as twin)] if replaced is old and twin is not old:
            is_plain = old.op in COMPUTING and old.op != "freeze" and twin.metadata.keys() <= {"dbg"}
            return bool(is_plain and twin.block and fields(twin) == fields(old) and twin.operands == old.operands)
    return False


def _attempts(function: Function, rewrite: Rewrite) -> Iterator[Attempt]:
    """From the quickest statement of the problem to the most faithful."""
    near = RewrittenRegion(function, rewrite, is_near=True)
    if any(it.op in ("load", "store") for it in near.added):
        if any(has_variable_lane(it) and it.operands[0].type.count > MAX_CASES for it in near.spanned):
            raise Undecided(f"an access at a variable lane has more than {MAX_CASES} cases")
    yield near.state
    if near.has_cut or (near.has_memory and len(rewrite.spans) > 1):
        yield RewrittenRegion(function, rewrite, is_near=False).state
    if near.has_memory:
        from lanewise.verify.changes.exact_regions import ExactRegion  # few checks get this far

        yield ExactRegion(function, rewrite, is_near=False).state
