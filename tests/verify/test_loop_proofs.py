"""The checker alone stops a loop vectorizer that has been broken on purpose."""

import inspect
import sys
import textwrap
from functools import cache

import kinds
import mutations
import pytest
from support import ir_from_c, optimize

from lanewise.analysis.dependences import distances
from lanewise.analysis.evolution import periods, trips, wraparound
from lanewise.analysis.evolution.evolution import Evolution
from lanewise.combine import lane_order
from lanewise.loop import extremes, few_iterations, forks, plan, short_rows, switches, widths
from lanewise.loop.emit import (
    accesses,
    iteration,
    jam,
    masks,
    records,
    reentry,
    replication,
    rows,
    selections,
    skeleton,
)
from lanewise.loop.emit.recurrences import VectorRecurrences
from lanewise.loop.legality import cursors, dependences, further_loads, instructions, recurrences, tables, wavefronts
from lanewise.loop.legality.limits import Limits
from lanewise.loop.legality.premises import Premises
from lanewise.transform import accumulators
from lanewise.transform.forwarding import carried_loads
from lanewise.vector import carried_sums, lookups, pair_products, saturation, scans

HEAD = (
    "#define EACH for (long i = 0; i < n; i++)\n#define R restrict\nint marks[64] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 11};\n"
)
FLAGS = ("-w", "-fno-discard-value-names", "-fno-math-errno", "-ffp-contract=off", "-march=x86-64-v3")
SOURCES = {
    "plain": "void f(float *o, float *a, long n) { EACH o[i] = 1 / a[i]; }",
    "in place": "void f(float *o, long n) { EACH o[i] = 1 / o[i] + 1; }",
    "records": "void f(float *R o, float *a, long n) { EACH o[i] = a[3*i] / a[3*i + 1]; }",
    "masked": "void f(float *R o, float *a, long n) { EACH if (a[i] > 0) o[i] = 1 / a[i]; }",
    "dividing": "void f(int *R o, int *a, long n) { EACH if (a[i] & 1) o[i] = 1000 / (a[i] & 3); }",
    "sum": "unsigned f(unsigned *a, long n) { unsigned s = 5; EACH s += a[i] * a[i] >> 3; return s; }",
    "strict sum": "float f(float *a, long n) { float s = 0; EACH s += 1 / a[i]; return s; }",
    "scattered": "void f(float *R o, float *a, char *at, long n) { EACH if (a[i] > 0) o[at[i] & 3] += 1 / a[i]; }",
    "delayed": "void f(float *R o, float *a, long n) { float p = 1; EACH { o[i] = a[i] / p; p = a[i]; } }",
    "bytes": "void f(unsigned char *R o, unsigned char *a, long n) { EACH o[i] = (a[i] * a[i] * 3 + 9) / 771; }",
    "exit": "void f(float *R o, long n) { EACH { o[i] = 1.0f / marks[i]; if (marks[i + 1] == 11) break; o[i] *= 2; } }",
    "lookup": "void f(float *R o, long n) { EACH { if (marks[marks[i]] == 11) break; o[i] = 1.0f / marks[i]; } }",
    "divergent": """void f(float *R o, float *a, long n) {
        EACH { float x = a[i] * a[i]; for (int k = 0; x < 30 && k < 9; k++) x = x * 1.5f + 1; o[i] = x; } }""",
    "other type": """void f(float *o, int *a, long n) {
        EACH { float x = a[i], y = 0; for (long k = 0; k < n; k++) y = y * x + 1; o[i] = y; } }""",
    "exit in an arm": """void f(float *R o, float *R a, int *R code, long n) { EACH { float x = a[i];
        for (int k = 0;; k++) { if (code[k] > 0) { if (x > 0.5f) x = x * a[k] + x / (a[k] + x); } else if (a[k] < 0) break; }
        o[i] = x; } }""",
    "past its end": """void f(float *o, float *a, char *R more, long n, long stop) { EACH { float x = 0;
        for (long j = i; j != stop; j++) { if (!more[j]) break; x = x / (1 + x * x) + a[j]; } o[2 * i] = x; } }""",
    "filter": mutations.CARRYING[0],
    "products": mutations.CARRYING[1],
    "distances": mutations.CARRYING[2],
}
PASSES = {"filter": "carried-loads", "products": "slp-vectorizer", "distances": "slp-vectorizer"}
Skeleton, VectorLoop, Memory = skeleton.Skeleton, iteration.VectorLoop, accesses.VectorAccesses
Recurrences = VectorRecurrences

# The loop; the function to break, with a piece of its text and what replaces that; what the checker then misses.
FAULTS = {
    "a count off by one": ("plain", trips._until_equal, "Trips(distance,", "Trips(distance + 1,", "as often"),
    "a first group that is not whole": ("plain", Skeleton._enter, "else plan.vf", "else plan.vf - 1", "whole"),
    "a last group too many": ("sum", Skeleton.emit, "const_int(I64, 1)", "const_int(I64, 2)", "whole"),
    "a mask left out": ("masked", VectorLoop._run, "masks.of[under].lanes if under else None", "None", "no byte"),
    "a scalar store without its mask": (
        *("scattered", replication.ReplicatedRegion._replica),
        *("not self.body.is_unconditional(it.parent)", "it.op == 'load'", "no byte"),
    ),
    "a division in a lane that is off": ("dividing", instructions.check_divisions, "> 1", "> 3", "undefined"),
    "a store before the exit test": ("exit", dependences.AccessPlan._grouped, "<= self.last_test", "< 0", "store|byte"),
    "an exit that only all lanes take": ("exit", masks.Masks.any, '"or"', '"and"', "byte|given up"),
    "a load past its object": ("exit", Skeleton._stay_in_objects, "end - reach.high", "end - reach.high + 4", "read"),
    "an address that is not tested": ("lookup", VectorLoop._tested, "span - 1", "span - 2", "read"),
    "a load past the last record": ("records", Memory.whole, "max(0, at + count - end)", "0", "read"),
    "a check one byte short": (
        "plain",
        distances.Iterations._at_a_safe_distance,
        "sizes[0] - 1",
        "sizes[0] - 2",
        "overlap",
    ),
    "a wrong resume value": ("plain", Skeleton._leave, "state(done", "state(self.vector.witness.total", "resumes"),
    "a total without its start": (
        "sum",
        Recurrences.scalar_state,
        "self.starts[phi]",
        "const_int(phi.type, 0)",
        "result|resumes",
    ),
    "a strict sum that is regrouped": ("strict sum", recurrences._reduction, '"reassoc" not in', '"none" in', "total"),
    "a value from two lanes back": ("delayed", Recurrences.chain, "vf - 1, 2 * vf - 1", "vf - 2, 2 * vf - 2", "value"),
    "lanes that are too narrow": ("bytes", widths._fit, "else needed +", "else min(needed, 16) +", "narrow|value"),
    "a lane that runs on": (
        *("divergent", VectorLoop._iterate),
        *("masks.vector(again) if", "build.select(masks.any(masks.vector(again)), lanes, zero(lanes.type)) if", "step"),
    ),
    "a finished lane's result overwritten": (
        *("divergent", VectorLoop._iterate),
        *("build.select(left, last, carried[phi])", "build.select(left, last, last)", "result|outlast"),
    ),
    "an iteration repeated in place": ("in place", Skeleton._may_repeat, "checks_for_repeats()", "checks", "repeated"),
    "an iteration repeated on the strength of types": (
        *("other type", dependences.AccessPlan.__init__),
        *("by_type=False", "by_type=True", "repeated"),
    ),
    "lanes that never end": (
        *("exit in an arm", VectorLoop._iterate),
        *("if again.lanes is lanes else", "if True else", "ends when"),
    ),
    "an inner loop that starts past its end": (
        "past its end",
        trips._until_equal,
        "if is_only_exit",
        "if True",
        "overlap",
    ),
    "a load from the wrong store": ("filter", carried_loads._sources, "= earlier[-1]\n", "= own[0]\n", "carries"),
    "a load that is not carried from the start": (
        *("filter", carried_loads._carry),
        *("starts[load], before", "next(iter(starts.values())), before", "first load"),
    ),
    "an accumulator that is left out": (
        "products",
        accumulators._carry,
        "reduce(op, more",
        "reduce(op, lanes",
        "differs",
    ),
    "distances of the wrong bytes": (
        "distances",
        carried_sums.carried_sums,
        "min(lane, count)",
        "lane // 2",
        "differs",
    ),
}

Selected = selections.VectorSelection
FAULTS |= {
    "a count past a second bound": (
        "two counts",
        Evolution.least,
        "if others else first",
        "if False else first",
        "as often",
    ),
    "an exit that is settled for too long": (
        "a counted exit in the middle",
        Limits._lasts,
        "ceiling(trips.distance,",
        "ceiling(trips.distance + 1,",
        "as often",
    ),
    "a narrow counter that wraps": (
        "a narrow counter",
        Limits._lasts,
        "*trips.conditions, Within(trips.distance)",
        "()",
        "as often",
    ),
    "an index that wraps": (
        "an unsigned index",
        wraparound.assume_no_overflow,
        "1 << narrow.bits)",
        "2 << narrow.bits)",
        "wrap",
    ),
    "an end that a pointer steps over": (
        "a pointer that walks records",
        trips._until_equal,
        "* step, 1)",
        "* step, 13)",
        "as often",
    ),
    "a bound that a store changes": (
        "a bound in memory",
        dependences.AccessPlan.__init__,
        "premises.invariants",
        "()",
        "invariant",
    ),
    "a stride that is not tested": ("a stride of one", Premises._unit_strides, "- size // scale, 1)", "- 1, 2)", "fix"),
    "a load past its page": (
        "a search",
        further_loads.FurtherLoads.checks,
        "page + PAGE - reach.high",
        "page + PAGE + 1 - reach.high",
        "read",
    ),
    "a load past its object in plain sight": (
        "a search",
        Memory._in_stream,
        "if is_hidden else",
        "if False else",
        "read",
    ),
    "a page that no lane reads": (
        "bytes under a branch",
        plan._Planner._is_worth_skipping,
        "return is_heavy or",
        "return False and",
        "read",
    ),
    "a search that skips its match": ("a search", Skeleton._give_up, '"cttz"', '"ctlz"', "skips"),
    "a way back with stale values": ("a search", reentry.add_reentry, "phi.incoming(back.block)", "phi", "way back"),
    "the last of equals for the first": ("the first greatest", Selected.best, '"ult" if', '"ugt" if', "result|resumes"),
    "a position that is not the lane's": ("the last match", Selected.note, "at + 1", "1", "position"),
    "a NaN among the candidates": ("a minimum that takes NaNs", Selected.note, '"uno"', '"false"', "NaN"),
    "a scan that misses a step": (
        "a running total",
        scans.scan,
        "while half < count",
        "while 2 * half < count",
        "value",
    ),
    "a wrong period": ("a generator", recurrences._chain, "vf % _period(phis, links, loop) == 0", "True", "each group"),
    "a cursor that moves too far": ("a filter", Recurrences.advance, "cursor.step", "2 * cursor.step", "cursor"),
    "one packed lane too many": ("a filter", Memory.packed, '"ult"', '"ule"', "packed"),
    "a filter ahead of what it reads": (
        "a filter",
        cursors.ways_apart,
        "theirs.low - ours.low",
        "theirs.low - ours.low + 8",
        "overlap",
    ),
    "the other arm's value": (
        "both arms store",
        masks.Masks.blend_stores,
        "self.of[each.parent]",
        "self.of[store.parent]",
        "stored value",
    ),
    "the other array": ("a choice of arrays", forks._fork, "arms[0][1], arms[1][1]", "arms[1][1], arms[0][1]", "arm"),
    "a wrong order from a table": (
        "an order from a table",
        tables._entries,
        "[table.entries[at] for",
        "[table.entries[at] ^ 1 for",
        "address",
    ),
    "a wrong table": ("a small table", lookups.Lookup.emit, "at % self.entries", "at", "table"),
    "a gather that is tested for too little": (
        "a gather that may meet the stores",
        Memory.meets,
        "high - low",
        "high - low - 8",
        "overlap",
    ),
    "a store that is too late": (
        "a store before the load that reads it",
        dependences.AccessPlan._out_of_order,
        "apart in later",
        "False",
        "overlap",
    ),
    "folded lanes out of order": (
        "unrolled by hand",
        records.Records.slices,
        "start * fields, fields",
        "0, fields",
        "value|operand",
    ),
    "high bits that are needed": (
        "only low bits",
        widths.Widths._width,
        "1 << (least - 1).bit_length()",
        "8",
        "narrow|value|fits",
    ),
    "a case that is lost": (
        "a switch",
        switches._lower,
        "if to is arm",
        "if to is arm and case is not cases[0]",
        "case",
    ),
    "ends that pass each other": ("two ends that meet", trips._until_they_meet, "rise + fall", "rise", "as often"),
    "a parameter that is too large": ("small parameters", Skeleton._are_small, "1 << bits))", "2 << bits))", "small"),
    "rows that are too short": (
        "down the columns",
        distances.Iterations._shared_columns,
        "down.magnitude() if",
        "down.magnitude() + 4 if",
        "overlap",
    ),
    "a total that is stored too soon": (
        *("a total in memory", replication.ReplicatedRegion._stays_in_a_register),
        *("self.witness.vf)", "self.witness.vf - 1)", "last store"),
    ),
    "a total that a store may change": (
        "a total in memory",
        dependences.AccessPlan._keep_apart,
        "() not in ways",
        "False",
        "overlap",
    ),
    "a count of all lanes": (
        *("a count in memory", replication.ReplicatedRegion._update),
        *("terms, nothing)", "terms, terms)", "lane that is off"),
    ),
    "samples that are too large": ("small samples", VectorLoop._are_small, "(1 << bits) - 1", "1 << bits", "tested"),
    "a sample that is not tested": (
        "small samples",
        VectorLoop._are_small,
        "for each in loads]",
        "for each in [*loads][1:]]",
        "tested",
    ),
    "a test of samples that is not heeded": ("small samples", masks.Masks.any, '"or"', '"and"', "tested"),
    "products out of order": ("products in pairs", pair_products.pair_products, "order.index(lane)", "lane", "value"),
    "too little skew": (
        "a wavefront",
        wavefronts.Wavefront._in_one_array,
        "skew * rows",
        "(skew + 1) * rows",
        "overlap",
    ),
    "a row that runs too long": (
        "a wavefront",
        jam.JammedNest._inner_loop,
        "- front.lead)",
        "- front.lead + 1)",
        "as often",
    ),
    "a row that starts from another's state": (
        "a wavefront",
        rows.RowCopies.value,
        "row - 1, self.last",
        "0, self.last",
        "reads|carries",
    ),
    "a version for another width": (
        *("a block of samples", short_rows._version),
        *("value)), count)", "value + 1)), count)", "as often"),
    ),
    "a wrong counter in a row": (
        "a block of samples",
        short_rows._unroll,
        "number(passes)",
        "number(passes ^ 1)",
        "taken for",
    ),
    "a first iteration that is done twice": (
        "a search",
        few_iterations._peel_one,
        "copied(following, copies)",
        "copies[phi]",
        "reads",
    ),
    "a copy that gives the other loop's result": (
        "sum",
        few_iterations._copy,
        "copied(phi.incoming(block), copies)",
        "phi.incoming(block)",
        "themselves",
    ),
    "packs that are taken to keep their order": (
        "clamped pixels",
        saturation.saturated,
        "128 // wide",
        "256 // wide",
        "stored value",
    ),
    "a load that a store has changed": (
        *("a load that is made again", dependences.AccessPlan._keep_apart),
        *("() not in ways", "False", "overlap"),
    ),
    "a minimum for a maximum": ("a maximum of shorts", extremes._extreme, "== 'g'", "== 'l'", "differs"),
    "a wrong place in the period": (
        *("a key that repeats", periods.low_bits),
        *("(each, mask)", "(each, mask >> 1)", "address"),
    ),
    "a period that a group steps back into": (
        *("an index that halves the count", dependences.AccessPlan.checks_for_repeats),
        *("or self.periodic ", "", "address|repeated"),
    ),
    "a range that is too short for its index": (
        *("an index that halves the count", periods.count_divisor),
        *("return (1 << amount)", "return (2 << amount)", "overlap"),
    ),
    "rows that change places": (
        *("short rows in one vector", Memory.joined_rows),
        *("concatenate(build, moves)", "concatenate(build, moves[::-1])", "value|operand"),
    ),
    "a negative root": ("a square root", VectorLoop._square_root, '"olt"', '"ogt"', "errno"),
}


@cache
def ir_of(clang, loop):
    if loop not in SOURCES:
        return kinds.ir_of(clang, loop)
    return ir_from_c(clang, HEAD + SOURCES[loop], *FLAGS)


def verdicts(clang, loop):
    result = optimize(ir_of(clang, loop), PASSES.get(loop, "iteration-lanes"), strict=False)
    assert not any("internal error" in each for each in result.report.warnings)
    return [each for each in result.report.remarks if each.kind not in ("", "plan")]


def break_function(monkeypatch, function, old, new):
    source = textwrap.dedent(inspect.getsource(function))
    assert old in source
    made = {}
    exec(
        "from __future__ import annotations\n" + source.replace(old, new), vars(sys.modules[function.__module__]), made
    )
    monkeypatch.setattr(function, "__code__", made[function.__name__].__code__)


@pytest.fixture(autouse=True)
def whatever_it_costs(monkeypatch):
    monkeypatch.setattr("lanewise.choose.wins", lambda *_, **__: True)
    monkeypatch.setattr("lanewise.loop.jamming.candidates", lambda *_: ())  # which would then beat the lanes


@pytest.mark.parametrize("loop", [each for each in SOURCES if each != "dividing"])
def test_each_loop_is_proved(clang, loop):
    assert {each.proof for each in verdicts(clang, loop)} == {"proved"}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_change_is_dropped_and_leaves_a_remark(clang, monkeypatch, fault):
    loop, function, old, new, missed = FAULTS[fault]
    if loop in kinds.NESTS:  # which would get lanes, if cost did not matter
        monkeypatch.undo()
    break_function(monkeypatch, function, old, new)
    remark = next(each for each in verdicts(clang, loop) if each.kind != "split")
    assert remark.cause == "unproved" and any(word in remark.proof_detail for word in missed.split("|"))


def test_random_mutants_get_no_false_proof(clang):
    counts = mutations.campaign(clang, 40, first=9, each=4)
    assert not any(is_proved and not is_alike for _, is_proved, is_alike in counts)
    assert sum(times for (_, is_proved, _), times in counts.items() if not is_proved) > 25


def test_a_phi_in_another_order_than_its_witness_says_is_dropped(clang, monkeypatch):
    source = """void f(float *R s, float *a, long n) { float t[8] = {0};
    EACH for (int k = 0; k < 8; k++) t[k] = t[k] * 0.5f + a[i + 7 - k];
    for (int k = 0; k < 8; k++) s[k] = t[k]; }"""
    ir, passes = ir_from_c(clang, HEAD + source, *FLAGS), "slp-vectorizer,lane-order"
    assert optimize(ir, passes).statistics["lane-order", "lanes-reordered"]
    break_function(monkeypatch, lane_order._Web._with_phis, "phi_order=order", "phi_order=()")
    monkeypatch.delenv("LANEWISE_STRICT", raising=False)
    assert not optimize(ir, passes, strict=False).statistics["lane-order", "lanes-reordered"]
