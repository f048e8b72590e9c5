"""Trials, the one rule that keeps a candidate, and the table of passes."""

import pytest
from support import optimize
from unrolled import each, kernel

from lanewise import pipeline
from lanewise.choose import wins
from lanewise.cost.estimate import Estimate
from lanewise.cost.targets.selection import target_for
from lanewise.cost.tuning import RARE_SHARE, USUAL_TRIPS
from lanewise.ir.branches import split_block
from lanewise.ir.hints import RARE, SETTLED, mark_blocks
from lanewise.ir.module import Module
from lanewise.ir.patches import draft
from lanewise.ir.printer import print_function
from lanewise.llvm import exchange
from lanewise.options import Options
from lanewise.report.records import Report
from lanewise.session import Budget, Session
from lanewise.verify import check

DIVIDE = kernel(
    "void (ptr %out, ptr %a)", each(8, "%x$ = load float, %a[$]; %y$ = fdiv float %x$, 3.0; store float %y$, %out[$]")
)
NEST = kernel(
    "void (ptr %p, i32 %n)",
    "entry:; br label %outer; outer:; %i = phi i32 [0, %entry], [%i1, %latch]; %x = load i1, ptr %p",
    "br i1 %x, label %before, label %latch; before:; br label %inner",
    "inner:; %k = phi i32 [0, %before], [%k1, %inner]; %k1 = add nsw i32 %k, 1; %c = icmp slt i32 %k1, 5",
    "br i1 %c, label %inner, label %latch",
    "latch:; %i1 = add nsw i32 %i, 1; %d = icmp slt i32 %i1, %n; br i1 %d, label %outer, label %end; end:; ret void",
)


def session_of(ir):
    module, options = Module(exchange.canonical_text(ir)), Options(cpu="x86-64-v3", triple="x86_64")
    function = module.parse(module.function_names[0])
    return Session(function, target_for(function, options), options, Report())


def test_a_draft_leaves_no_trace_until_its_patch_is_applied():
    function = session_of(NEST).function
    before = print_function(function)
    with draft(function) as patch:
        function.move_block(split_block(function.blocks[1].terminator), len(function.blocks) - 1)
        after = print_function(function)
    assert print_function(function) == before != after and [it.op for it in patch.added] == ["br"]
    patch.apply()
    assert print_function(function) == after


@pytest.mark.parametrize(("verdict", "checked"), [(True, ["overlap-test", "plan"]), (False, [])])
def test_only_what_is_kept_is_proved(monkeypatch, verdict, checked):
    seen, original = [], check.check_change
    monkeypatch.setattr(
        check, "check_change", lambda function, change: seen.append(change.kind) or original(function, change)
    )
    monkeypatch.setattr("lanewise.choose.wins", lambda *_: verdict)
    assert optimize(DIVIDE, "version-blocks").changed == verdict and seen == checked


def test_a_candidate_goes_whole_if_one_of_its_changes_is_not_proved(monkeypatch):
    monkeypatch.setattr(check, "check_rewrite", lambda *_: ("undecided", ""))
    assert not optimize(DIVIDE, "version-blocks", require_proof=True).changed


def test_no_candidate_is_tried_once_the_budget_for_them_is_spent(monkeypatch):
    monkeypatch.setattr(Budget, "TRIALS", -1)
    assert not optimize(DIVIDE, "version-blocks").changed


@pytest.mark.parametrize(
    ("after", "before", "rival", "is_guess", "expected"),
    [
        (90, 100, 100, False, True),
        (96, 100, 100, False, False),  # not worth a copy
        (2.5, 3.2, 3.2, False, False),  # within the error of one price
        (50, 100, 40, False, False),  # SLP alone does better
        (80, 100, 100, True, False),
        (70, 100, 100, True, True),
        (2, 4.5, 4.5, True, False),
    ],
)
def test_the_rule(after, before, rival, is_guess, expected):
    assert wins(after, before, lambda: rival, 1, is_guess) == expected


def test_frequencies_follow_counts_and_branches():
    session = session_of(NEST)
    runs = {block.name: session.frequencies.of(block) / USUAL_TRIPS for block in session.function.blocks[1:-1]}
    assert runs == {"outer": 1, "before": 0.75, "inner": 0.75 * 5, "latch": 1}
    assert session.frequencies.of(session.function.blocks[-1]) == 1


@pytest.mark.parametrize(("mark", "share"), [(RARE, RARE_SHARE), (SETTLED, 0.75)])
def test_only_a_fallback_is_rare(mark, share):
    session = session_of(NEST)
    mark_blocks([session.function.blocks[2]], mark)
    assert session.frequencies.share(session.function.blocks[2]) == share


def test_analyses_last_until_an_edit_and_loops_until_a_branch_changes():
    session = session_of(NEST)
    loops, aliasing = session.analyses.loops, session.analyses.aliasing
    assert session.analyses.aliasing is aliasing
    mark_blocks(session.function.blocks, SETTLED)
    assert session.analyses.aliasing is not aliasing and session.analyses.loops is loops
    split_block(session.function.blocks[1].terminator)
    assert session.analyses.loops is not loops


def test_a_chain_bounds_a_long_loop_and_hides_behind_a_short_one():
    target, estimate = session_of(NEST).target, Estimate(work=4, chain=8)
    assert estimate.time(target, 10_000) == pytest.approx(8 * target.issue_width, rel=0.01)
    assert estimate.time(target, 1) == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize(("first", "then", "reason"), pipeline.ORDER)
def test_a_table_out_of_order_is_refused(first, then, reason):
    with pytest.raises(ValueError, match="must run before"):
        pipeline.check_order([then, *(name for name in pipeline.PASSES if name != then)])
