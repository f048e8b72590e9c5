"""The optimizer is broken on purpose, and the checker must catch it.

Each fault is put into a real pass's real rewrite, on its way to the session.
"""

import pytest
from support import assert_same_behaviour, optimize
from unrolled import chain, each, kernel, names

from lanewise import InternalError
from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.dependences import distances
from lanewise.analysis.evolution.checks import outside
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.analysis.evolution.polynomials import collected
from lanewise.cli.main import main
from lanewise.ir import types
from lanewise.ir.function import Instruction
from lanewise.ir.groups import mark_groups
from lanewise.ir.module import Module
from lanewise.ir.rewrite import Disjoint, Rewrite
from lanewise.ir.values import poison, zero
from lanewise.session import Session
from lanewise.verify.changes.assumptions import derived
from lanewise.verify.changes.reproducer import reproducer

APART = "void (ptr noalias %out, ptr noalias %a, ptr noalias %b)"
LOADS = each(4, "%x$ = load i32, %a[$]; %y$ = load i32, %b[$]")
STORES = each(4, "store i32 %z$, %out[$]")
SUBTRACT = kernel(APART, LOADS, each(4, "%z$ = sub i32 %x$, %y$"), STORES)
REVERSE = kernel(APART, LOADS, each(4, "%z$ = mul i32 %x$, %y$(3 - i)"), STORES)
MIXED_FLAGS = kernel(APART, LOADS, each(3, "%z$ = add nsw i32 %x$, %y$"), "%z3 = add i32 %x3, %y3", STORES)
OVERLAPPING = kernel("void (ptr %out, ptr %a, ptr %b)", LOADS, each(4, "%z$ = sub i32 %x$, %y$"), STORES)
READ_FIRST = kernel("i32 (ptr %out, ptr noalias %a, ptr %q)", each(4, "%x$ = load i32, %a[$]; %z$ = mul i32 %x$, 3"), "%r = load i32, ptr %q", STORES)  # fmt: skip
SUM = kernel("i32 (ptr %a, i32 %extra)", each(8, "%x$ = load i32, %a[$]"), chain("add", "i32", [*names("%x", 8), "%extra"]))  # fmt: skip
BYTES = kernel(APART, each(8, "%x$ = load i8, %a[$]; %z$ = sext i8 %x$ to i32; store i32 %z$, %out[$]"))
FLOATS = kernel(APART, each(4, "%x$ = load float, %a[$]; %y$ = load float, %b[$]; %c$ = fcmp olt float %x$, %y$; %z$ = select i1 %c$, float %x$, float 1.0; store float %z$, %out[$]"))  # fmt: skip
ANY = kernel("i1 (ptr %a)", each(8, "%x$ = load i32, %a[$]; %c$ = icmp eq i32 %x$, 0"), "%o0 = or i1 %c0, false", each(range(1, 8), "%o$ = select i1 %o$(i - 1), i1 true, i1 %c$"), "ret i1 %o7")  # fmt: skip
OUTSIDE_USER = kernel(APART.replace("void", "i32"), LOADS, each(4, "%z$ = mul i32 %x$, %y$"), STORES, "ret i32 %z2")
LOOP = kernel(
    "void (ptr noalias %out, ptr noalias %a, ptr %q, i64 %n)",
    "entry:; br label %loop; loop:; %i = phi i64 [0, %entry], [%next, %loop]",
    each(4, "%s$ = phi i32 [$, %entry], [%z$, %loop]"),
    "%flag = load volatile i32, ptr %q; %p = getelementptr [4 x i32], ptr %a, i64 %i",
    each(4, "%x$ = load i32, %p[$]; %z$ = add i32 %s$, %x$"),
    "%next = add i64 %i, 1; %more = icmp ult i64 %next, %n; br i1 %more, label %loop, label %end; end:",
    STORES,
)


def added(rewrite, op):
    """The first new instruction with this operation."""
    return next(it for span in rewrite.spans for it in span.new if it.op == op and it.block is None)


def span_of(rewrite, it):
    return next(span for span in rewrite.spans if it in span.new)


def bypass(rewrite, it, value):
    for span in rewrite.spans:
        span.new = [each for each in span.new if each is not it]
        for user in span.new:
            user.operands = [value if each is it else each for each in user.operands]
    rewrite.replacements = {key: value if each is it else each for key, each in rewrite.replacements.items()}


def swap_lanes(rewrite):
    shuffle = added(rewrite, "shufflevector")
    shuffle.indices = (shuffle.indices[1], shuffle.indices[0], *shuffle.indices[2:])


def swap_operands(rewrite):
    added(rewrite, "sub").operands.reverse()


def keep_nsw(rewrite):
    added(rewrite, "add").flags = frozenset({"nsw"})


def move_store_past_load(rewrite):
    span = rewrite.spans[0]
    load = next(it for it in span.new if it.op == "load" and it.block)
    span.new = [*(it for it in span.new if it is not load), load]


def widen_load(rewrite):
    load = added(rewrite, "load")
    wide = load.copy(type=types.vector(load.type.scalar, 8))
    low = Instruction("shufflevector", load.type, [wide, poison(wide.type)], indices=(0, 1, 2, 3))
    span = span_of(rewrite, load)
    span.new = [new for it in span.new for new in ([wide, low] if it is load else [it])]
    bypass(rewrite, load, low)


def raise_alignment(rewrite):
    added(rewrite, "store").align = 16


def drop_extra_value(rewrite):
    bypass(rewrite, added(rewrite, "add"), added(rewrite, "reduce.add"))


def drop_store(rewrite):
    bypass(rewrite, added(rewrite, "store"), None)


def lose_sign(rewrite):
    added(rewrite, "sext").op = "zext"


def forget_nans(rewrite):
    added(rewrite, "fcmp").predicate = "ult"


def drop_freeze(rewrite):
    freeze = added(rewrite, "freeze")
    bypass(rewrite, freeze, freeze.operands[0])


def extract_wrong_lane(rewrite):
    extract = added(rewrite, "extractelement")
    extract.operands[1] = zero(extract.operands[1].type)


def start_from_zero(rewrite):
    phi = added(rewrite, "phi")
    phi.operands[0] = zero(phi.type)


FAULTS = [
    (swap_lanes, REVERSE, "differs"),
    (swap_operands, SUBTRACT, "differs"),
    (keep_nsw, MIXED_FLAGS, "new: poison"),
    (move_store_past_load, READ_FIRST, "differs"),
    (widen_load, SUBTRACT, "it accesses 32 bytes"),
    (raise_alignment, SUBTRACT, "not a multiple of 16"),
    (drop_extra_value, SUM, "%extra"),
    (drop_store, SUBTRACT, "the memory of `store"),
    (lose_sign, BYTES, "differs"),
    (forget_nans, FLOATS, "nan"),
    (drop_freeze, ANY, "new: poison"),
    (extract_wrong_lane, OUTSIDE_USER, "%z2"),
    (start_from_zero, LOOP, "phi"),
]


@pytest.fixture
def inject(monkeypatch):
    def patch(fault):
        commit = Session.commit

        def faulty(session, rewrite, remark=None):
            if isinstance(rewrite, Rewrite):
                fault(rewrite)
            return commit(session, rewrite, remark)

        monkeypatch.setattr(Session, "commit", faulty)

    return patch


@pytest.mark.parametrize(("fault", "ir", "evidence"), FAULTS, ids=[each[0].__name__ for each in FAULTS])
def test_a_fault_is_refuted_and_dropped(inject, tmp_path, fault, ir, evidence):
    sound = optimize(ir, "slp-vectorizer")
    assert sound.statistics["verify", "proved"] == sound.statistics["slp-vectorizer", "plan"] > 0
    inject(fault)
    broken = optimize(ir, "slp-vectorizer", strict=False)
    assert broken.statistics["verify", "refuted"] and not broken.changed, broken.report
    assert broken.text == optimize(ir, "").text
    counterexample, _, pair = broken.report.warnings[0].partition("`lanewise verify`:\n")
    assert evidence in counterexample
    (tmp_path / "pair.ll").write_text(pair)
    assert main(["verify", str(tmp_path / "pair.ll")]) == 1


@pytest.mark.parametrize("ir", [SUM, ANY, OUTSIDE_USER, LOOP, OVERLAPPING])
def test_the_reproducer_of_a_right_rewrite_is_not_refuted(inject, tmp_path, ir):
    pairs = []
    inject(lambda rewrite: pairs.append(reproducer(rewrite.spans[0].block.function, rewrite)))
    optimize(ir, "slp-vectorizer")
    (tmp_path / "pair.ll").write_text(pairs[0])
    assert main(["verify", str(tmp_path / "pair.ll")]) == 0


def test_a_scheduler_that_ignores_overlaps(monkeypatch):
    """It passes stores over loads, and lists no assumption that would let it."""
    ir = kernel(
        "void (ptr %out, ptr %a)", each(4, "%x$ = load i32, %a[$]; %z$ = mul i32 %x$, 3; store i32 %z$, %out[$]")
    )
    monkeypatch.setattr(Aliasing, "places_apart", lambda *_: "objects")
    monkeypatch.setattr("lanewise.analysis.dependences.order.Dependences.assumptions", lambda *_: [])
    with pytest.raises(InternalError, match="refutes"):
        optimize(ir, "slp-vectorizer")


DIVIDE = each(8, "%x$ = load float, %a[$]; %z$ = fdiv float %x$, 3.0; store float %z$, %out[$]")
STEPPING = kernel(
    "void (ptr %out0, ptr %a0, i64 %n, i64 %stride)",
    "entry:; br label %loop; loop:; %i = phi i64 [0, %entry], [%next, %loop]",
    "%out = phi ptr [%out0, %entry], [%out1, %loop]; %a = phi ptr [%a0, %entry], [%a1, %loop]",
    DIVIDE,
    "%out1 = getelementptr inbounds i8, ptr %out, i64 %stride; %a1 = getelementptr i8, ptr %a, i64 %stride",
    "%next = add i64 %i, 1; %more = icmp ult i64 %next, %n; br i1 %more, label %loop, label %end; end:; ret void",
)
# Two pointers step together, and are tested at their start. The third drifts, and is tested against both each time.
MIXED_STEPS = kernel(
    "void (ptr %p0, ptr %q0, ptr %w0, i64 %n)",
    "entry:; br label %loop; loop:; %i = phi i64 [0, %entry], [%next, %loop]",
    *(f"%{name} = phi ptr [%{name}0, %entry], [%{name}1, %loop]" for name in "pqw"),
    each(8, "%x$ = load float, %w[$]; %y$ = fdiv float %x$, 3.0; store float %y$, %p[$]"
            "; %u$ = load float, %w[$(i + 8)]; %v$ = fdiv float %u$, 5.0; store float %v$, %q[$]"),
    *(f"%{name}1 = getelementptr inbounds i8, ptr %{name}, i64 {step}" for name, step in zip("pqw", (32, 32, 128))),
    "%next = add i64 %i, 1; %more = icmp ult i64 %next, %n; br i1 %more, label %loop, label %end; end:; ret void",
)  # fmt: skip
GUARDED = {"block": kernel("void (ptr %out, ptr %a)", DIVIDE), "loop": STEPPING, "mixed steps": MIXED_STEPS}
GUARD_FAULTS = {
    "a byte short above": lambda value, low, high: outside(value, low, high - 1),
    "a byte short below": lambda value, low, high: outside(value, low + 1, high),
    "a sum for a difference": lambda value, *ends: outside(collected((each, 1) for each, _ in value.terms), *ends),
}


def test_a_one_way_mark_does_not_let_a_store_pass_an_earlier_load():
    ir = kernel("void (ptr %out, ptr %a)", "%x = load i32, %a[0]; store i32 1, %out[0]; %y = load i32, %a[1]")
    function = Module(optimize(ir, "").text).parse("f")
    before, store, after = (it for it in function.instructions() if it.op in ("load", "store"))
    mark_groups([[store], [before, after]], (), [(0, 1)])
    claims = [
        Disjoint(*sides, "guard") for load in (after, before) for sides in [((store,), (load,)), ((load,), (store,))]
    ]
    assert derived(function, claims) == claims[:1]


@pytest.mark.parametrize("place", GUARDED)
@pytest.mark.parametrize("fault", GUARD_FAULTS)
def test_a_wrong_overlap_test_is_refuted(monkeypatch, place, fault):
    assert optimize(GUARDED[place], "version-blocks").statistics["verify", "guards-proved"] == 1
    monkeypatch.setattr(distances, "outside", GUARD_FAULTS[fault])
    broken = optimize(GUARDED[place], "version-blocks", strict=False)
    assert broken.statistics["verify", "refuted"] and "overlapping accesses" in broken.report.warnings[0]
    assert broken.text == optimize(GUARDED[place], "").text


def test_a_test_that_is_made_too_early_is_not_proved(monkeypatch):
    """The pointers drift apart, so their distance at the start says nothing."""
    drifting = STEPPING.replace("ptr %a, i64 %stride", "ptr %a, i64 4")
    assert optimize(drifting, "version-blocks").statistics["verify", "guards-proved"] == 1
    expanded = Evolution.expanded

    def careless(evolution, linear, depth=0):
        found = expanded(evolution, linear, depth)
        return found if depth else found.without(evolution.index(evolution.forest.roots[0]))

    monkeypatch.setattr(Evolution, "expanded", careless)
    assert not optimize(drifting, "version-blocks", strict=False).statistics["verify", "guards-proved"]


@pytest.fixture
def opt(tmp_path, capfd, monkeypatch):
    monkeypatch.delenv("LANEWISE_STRICT", raising=False)

    def run(ir, *flags):
        (tmp_path / "in.ll").write_text(ir)
        status = main(["opt", "-S", "-stats", "-mtriple=x86_64", "-mcpu=x86-64-v3", str(tmp_path / "in.ll"), *flags])
        return status, *capfd.readouterr()

    return run


def test_a_refuted_rewrite_is_a_warning_or_in_strict_mode_an_error(inject, opt, monkeypatch):
    inject(swap_operands)
    status, output, errors = opt(SUBTRACT, "-passes=slp-vectorizer")
    assert status == 0 and "<4 x i32>" not in output
    assert "warning: in @f, the checker refutes" in errors and "verify - refuted" in errors
    monkeypatch.setenv("LANEWISE_STRICT", "1")
    assert opt(SUBTRACT, "-passes=slp-vectorizer")[:2] == (70, "")


def test_without_the_checker_the_fault_gets_through(inject, opt):
    inject(swap_operands)
    status, output, errors = opt(SUBTRACT, "-passes=slp-vectorizer", "--no-verify")
    assert status == 0 and "verify" not in errors
    with pytest.raises(AssertionError, match="differs"):
        assert_same_behaviour(SUBTRACT, output)


def test_an_undecided_rewrite_is_dropped_unless_no_proof_is_required(opt, monkeypatch):
    assert "verify         - proved" in opt(SUBTRACT, "-passes=slp-vectorizer", "--require-proof")[2]
    monkeypatch.setattr("lanewise.verify.changes.regions._TERMS", 10)
    _, output, errors = opt(SUBTRACT, "-passes=slp-vectorizer", "-require-proof=false")
    assert "sub <4 x i32>" in output and "1 verify         - undecided" in errors
    _, output, errors = opt(SUBTRACT, "-passes=slp-vectorizer")
    assert "<4 x i32>" not in output and "dropped-unproved" in errors
