"""Checks one `Rewrite`."""

from collections.abc import Iterator
from dataclasses import replace

from lanewise.ir.function import Function
from lanewise.ir.rewrite import Rewrite
from lanewise.verify.changes.assumptions import derived, doubted
from lanewise.verify.changes.regions import RewrittenRegion, has_variable_lane
from lanewise.verify.proof.prover import Attempt, decide
from lanewise.verify.semantics.machine import MAX_CASES
from lanewise.verify.verdict import Undecided, Verdict, concluded

SOLVER_STEPS = 150


def check_rewrite(function: Function, rewrite: Rewrite) -> Verdict:
    """Whether the new code refines the old. Call it before the rewrite is applied."""

    def check() -> Verdict:
        facts = derived(function, rewrite.assumptions) if rewrite.assumptions else []
        verdict = decide(_attempts(function, replace(rewrite, assumptions=facts)), function, SOLVER_STEPS)
        return doubted(verdict, rewrite.assumptions, facts)

    return concluded(check)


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
