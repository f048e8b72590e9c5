"""Changes to control flow are proved, and the checker refutes each wrong variant of them."""

import pytest
from support import optimize
from unrolled import each, kernel

from lanewise import InternalError
from lanewise.analysis.dependences import distances
from lanewise.analysis.evolution.checks import Check, outside
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.groups import GROUP
from lanewise.ir.types import I64
from lanewise.ir.values import const_int, zero
from lanewise.transform import exit_blocks
from lanewise.transform.arrays import specialization
from lanewise.transform.if_conversion import conversion
from lanewise.transform.versioning import blocks, checks
from lanewise.transform.versioning.checks import TRUE

BLOCK = kernel(
    "float (ptr %out, ptr %a, i64 %n)",
    each(8, "%x$ = load float, %a[$]; %y$ = fdiv float %x$, 3.0; store float %y$, %out[$]"),
    "call void @g(); %z = fadd float %y0, 1.0; ret float %z",
    after="declare void @g()",
)


def branches(arm, join="", pointers="ptr noalias %a, ptr noalias %b", head=""):
    return kernel(
        f"void ({pointers})",
        "head0:",
        each(
            4,
            f"%x$ = load float, %a[$]; {head}; %c$ = fcmp ogt float %x$, 0.0; br i1 %c$, label %arm$, label %head$(i + 1); "
            f"arm$:; %y$ = fdiv float 1.0, %x$; {arm}; br label %head$(i + 1); head$(i + 1):; {join}",
        ),
        "ret void",
    )


STORE = "store float %y$, %b[$]"
HAMMOCKS = {
    "a store": branches(STORE),
    "a second store": branches(STORE, head="store float %x$, %b[$]"),
    "a load and a phi": branches(
        "%d$ = load float, %b[$]; %q$ = fdiv float %d$, %y$",
        "%r$ = phi float [%q$, %arm$], [1.0, %head$]; store float %r$, %a[$]",
    ),
    "arrays that may overlap": branches(STORE, pointers="ptr %a, ptr %b"),
}
RESULTS = kernel(
    "void (ptr %out, i32 %n, i1 %skip)",
    "entry:; br i1 %skip, label %end, label %loop; loop:; %i = phi i32 [0, %entry], [%next, %loop]",
    each(3, "%s$ = phi i32 [$, %entry], [%t$, %loop]"),
    each(3, "%t$ = mul i32 %s$, %i"),
    "%next = add i32 %i, 1; %more = icmp ult i32 %next, %n; br i1 %more, label %loop, label %end; end:",
    each(3, "%r$ = phi i32 [0, %entry], [%t$, %loop]"),
    each(3, "store i32 %r$, %out[$]"),
)
NUMBA = """
define void @f(ptr %from, i64 %size, i64 %n, i64 %step, ptr %to, i64 %m, i64 %shift) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %index = add i64 %i, %shift
  %negative = icmp slt i64 %index, 0
  %wrap = select i1 %negative, i64 %n, i64 0
  %at = add i64 %index, %wrap
  %offset = mul i64 %at, %step
  %p = getelementptr i8, ptr %from, i64 %offset
  %q = getelementptr i32, ptr %to, i64 %i
  %x = load i32, ptr %p
  store i32 %x, ptr %q
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %m
  br i1 %more, label %loop, label %done
done:
  ret void
}
declare void @stock(ptr, i64, i64, i64, ptr, i64, i64)
attributes #0 = { "lanewise-arrays"="from,0,1,2,3;to,4,1,5,1" "lanewise-fallback"="stock" "lanewise-likely"="3=4" }
"""


def proofs(ir, name, **options):
    remarks = optimize(ir, name, **{"require_proof": False, **options}).report.remarks
    return {each.kind: each.proof for each in remarks if not each.cause}


def followed_by(monkeypatch, module, name, fault):
    """`fault` gets the arguments and the result of the function `name`."""
    original = getattr(module, name)

    def faulty(*arguments):
        result = original(*arguments)
        fault(*arguments, result)
        return result

    monkeypatch.setattr(module, name, faulty)


def assert_refuted(ir, name, why=""):
    with pytest.raises(InternalError, match=f"(?s)the checker refutes.*{why}"):
        optimize(ir, name, slp_threshold=-100)


def first(instructions, op):
    return next(it for it in instructions if it.op == op)


def test_a_version_is_proved_and_survives_the_demand_for_proofs():
    assert proofs(BLOCK, "version-blocks", require_proof=True)["overlap-test"] == "proved"


def stale_result(check, copies):
    join = first(check.parent.function.instructions(), "phi")
    join.rewire([join.operands[1]] * 2)


def divides(check, _):
    check.parent.insert(Builder().operation("udiv", const_int(I64, 1), check.parent.function.arguments[2]), check)


def swapped_accesses(_, copies):
    store = first(copies.values(), "store")
    load = first((it for it in store.parent if it.order > store.order), "load")
    store.detach()
    load.parent.insert(store, load.next)


VERSION_FAULTS = {
    "another operation": (lambda _, copies: first(copies.values(), "fdiv").update(op="fmul"), "not what it was"),
    "a flag": (lambda _, copies: first(copies.values(), "fdiv").update(flags=frozenset({"arcp"})), "not what it was"),
    "a lost store": (lambda _, copies: first(copies.values(), "store").erase(), "another instruction"),
    "another order": (swapped_accesses, "another instruction"),
    "the original's result": (stale_result, "keep to themselves"),
    "a check that may trap": (divides, "udiv is added"),
    "the copy where the check fails": (
        lambda check, _: check.rewire(check.operands, check.targets[::-1]),
        "themselves",
    ),
    "no check": (lambda check, _: check.rewire([TRUE]), "overlapping accesses"),
    "a mark on the fallback": (
        lambda _, copies: first(copies, "load").update(metadata={GROUP: "0"}),
        "not what it was",
    ),
}


@pytest.mark.parametrize("fault", VERSION_FAULTS)
def test_a_wrong_version_is_refuted(monkeypatch, fault):
    spoil, why = VERSION_FAULTS[fault]
    followed_by(monkeypatch, blocks, "add_version", lambda *arguments: spoil(*arguments[-1]))
    assert_refuted(BLOCK, "version-blocks", why)


@pytest.mark.parametrize(
    "spoil", [lambda it: it.update(op="sub"), lambda it: it.rewire(it.operands[::-1]), lambda it: it.erase()]
)
def test_a_fault_far_from_the_version_is_refuted(monkeypatch, spoil):
    """Only the blocks near a patch are compared, and those are wherever it edits."""
    jumps = [f"br label %b{at}\nb{at}:" for at in range(12)]
    ir = BLOCK.replace("ret ", "\n".join([*jumps[:6], "%far = udiv i64 7, 3", *jumps[6:], "ret "]))
    assert proofs(ir, "version-blocks")["overlap-test"] == "proved"
    followed_by(
        monkeypatch,
        blocks,
        "add_version",
        lambda *given: spoil(first(given[-1][0].parent.function.instructions(), "udiv")),
    )
    assert_refuted(ir, "version-blocks")


def test_a_check_on_what_may_be_poison_is_refuted(monkeypatch):
    monkeypatch.setattr(checks.Tester, "_value", checks.Evaluator._value)
    assert_refuted(BLOCK, "version-blocks")


def test_a_check_that_misses_a_conditional_access_is_refuted(monkeypatch):
    monkeypatch.setattr(distances, "outside", lambda value, low, high: outside(value, low + 4, high))
    assert_refuted(HAMMOCKS["arrays that may overlap"], "branches-to-selects", "overlapping accesses")


@pytest.mark.parametrize("shape", HAMMOCKS)
def test_if_conversion_is_proved(shape):
    found = proofs(HAMMOCKS[shape], "branches-to-selects", require_proof=True)
    assert found["branches"] == "proved" and set(found.values()) == {"proved"}


def mask_lane(value):
    def spoil(flat):
        lane = first((it for it in flat if it.type.text.endswith("i1>")), "insertelement")
        lane.rewire([lane.operands[0], value or zero(TRUE.type), lane.operands[2]])

    return spoil


def swapped_arms(flat):
    select = first((it for it in flat if it.type.text == "float"), "select")
    select.rewire([select.operands[0], *select.operands[:0:-1]])


RESHAPE_FAULTS = {
    "a store that always happens": ("a store", mask_lane(TRUE)),
    "a store that never happens": ("a store", mask_lane(None)),
    "a load that never happens": ("a load and a phi", mask_lane(None)),
    "the other arm": ("a load and a phi", swapped_arms),
    "the other store's value": ("a second store", swapped_arms),
    "a change outside": (
        "a store",
        lambda flat: flat.successors[0].insert(
            Instruction("fence", flat.terminator.type, ()), flat.successors[0].first
        ),
    ),
}


@pytest.mark.parametrize("fault", RESHAPE_FAULTS)
def test_a_wrong_reshape_is_refuted(monkeypatch, fault):
    shape, spoil = RESHAPE_FAULTS[fault]
    followed_by(monkeypatch, conversion, "mask_accesses", lambda _, flat, *__: spoil(flat))
    assert_refuted(HAMMOCKS[shape], "branches-to-selects")


def test_a_load_that_may_fault_is_not_proved(monkeypatch):
    followed_by(monkeypatch, conversion, "mask_accesses", lambda _, flat, *__: mask_lane(TRUE)(flat))
    assert proofs(HAMMOCKS["a load and a phi"], "branches-to-selects", slp_threshold=-100)["branches"] == "undecided"


def test_a_split_edge_is_proved(monkeypatch):
    assert proofs(RESULTS, "exit-blocks") == {"exit-block": "proved"}
    followed_by(
        monkeypatch,
        exit_blocks,
        "split_edges",
        lambda *arguments: (phis := arguments[-1].phis)[0].rewire(phis[1].operands),
    )
    assert_refuted(RESULTS, "exit-blocks", "another value")


def test_the_entry_check_of_a_numba_function_is_proved():
    assert proofs(NUMBA, "specialize-arrays") == {"functions-guarded": "proved"}


def without(position):
    return lambda found: [
        Check((found[0].alternatives[0][:position] + found[0].alternatives[0][position + 1 :],)),
        *found[1:],
    ]


ARRAYS_ALONE = NUMBA.replace(' "lanewise-likely"="3=4"', "").replace("%i, %shift", "%i, 1")


@pytest.mark.parametrize(
    ("ir", "spoil", "why"),
    [
        (NUMBA, without(0), "does not test for"),
        (ARRAYS_ALONE, lambda found: found[:1], "overlapping accesses"),
        (ARRAYS_ALONE, lambda found: [Check((*found[1].alternatives, ()))], "overlapping accesses"),
    ],
    ids=["a constant", "no test of the arrays", "a way that always passes"],
)
def test_an_entry_check_that_tests_too_little_is_refuted(monkeypatch, ir, spoil, why):
    original = specialization._checks
    monkeypatch.setattr(specialization, "_checks", lambda *arguments: spoil(original(*arguments)))
    assert_refuted(ir, "specialize-arrays", why)


def test_an_index_whose_sign_is_not_tested_is_not_proved(monkeypatch):
    original = specialization._checks
    monkeypatch.setattr(specialization, "_checks", lambda *arguments: without(1)(original(*arguments)))
    assert proofs(NUMBA, "specialize-arrays") == {"functions-guarded": "undecided"}


def test_a_comparison_with_the_wrong_outcome_is_refuted(monkeypatch):
    monkeypatch.setattr(specialization, "FALSE", TRUE)
    assert_refuted(NUMBA, "specialize-arrays", "wrong outcome")
