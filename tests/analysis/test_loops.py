"""Loops, their trip counts, and the bounds of what they compute, against counting it out in Python."""

import operator
from math import prod

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from lanewise.analysis.arrays import ARRAYS, Array, declared_arrays, spell_arrays
from lanewise.analysis.evolution.bounds import bounds_before
from lanewise.analysis.evolution.evolution import Evolution, Quotient
from lanewise.analysis.evolution.polynomials import collected
from lanewise.analysis.evolution.trips import constant_count, trips_of
from lanewise.analysis.loops import LoopForest
from lanewise.ir.module import Module
from lanewise.llvm import exchange

WORD = 1 << 64
NEST = """
define void @f(i64 %start, i64 %end, i64 %row, i32 %narrow) {{
entry:
  br label %outer
outer:
  %i = phi i64 [ %start, %entry ], [ %next, %latch ]
  br label %inner
inner:
  %k = phi i64 [ 0, %outer ], [ %k1, %inner ]
  %base = mul i64 %i, %row
  %back = mul i64 %k, -3
  %index = add i64 %base, %back
  %k1 = add i64 %k, 1
  %more = icmp ne i64 %k1, 4
  br i1 %more, label %inner, label %latch
latch:
  %wraps = add i32 %narrow, 1
  %exact = add nsw i32 %narrow, 1
  %next = add i64 %i, {step}
  %again = icmp {predicate} i64 %next, %end
  br i1 %again, label %outer, label %done
done:
  ret void
}}
"""
small = st.integers(-20, 20)
words = small | st.sampled_from([WORD // 2 - 1, -WORD // 2, WORD // 2 - 3, 3 - WORD // 2, 1 << 61])


def signed(value):
    return (value + WORD // 2) % WORD - WORD // 2


def analysed(text):
    function = Module(exchange.canonical_text(text)).parse("f")
    forest = LoopForest(function)
    named = {each.name: each for each in function.instructions()}
    return forest, Evolution(forest, list(forest), function.module.layout), named


def value_of(polynomial, meaning):
    return signed(sum(factor * prod(map(meaning, monomial)) for monomial, factor in polynomial.terms))


def evaluated(evolution, polynomial, arguments):
    def meaning(index):
        atom = evolution.atoms[index]
        if isinstance(atom, Quotient):
            return evaluated(evolution, atom.dividend, arguments) % WORD // atom.divisor
        return arguments[atom.name]

    return value_of(polynomial, meaning)


def counters(start, end, step, predicate):
    """The values of %i, or the first 100."""
    compare, read = getattr(operator, predicate[-2:]), signed if predicate[0] == "s" else lambda value: value % WORD
    found = [start]
    while len(found) < 100 and compare(read(found[-1] + step), read(end)):
        found.append(signed(found[-1] + step))
    return found


polynomials = st.lists(st.tuples(st.lists(st.integers(0, 2), max_size=2).map(sorted).map(tuple), words)).map(collected)


@given(polynomials, polynomials, st.tuples(words, words, words))
@settings(max_examples=50)
def test_polynomials_compute_modulo_a_word(p, q, point):
    def at(polynomial):
        return value_of(polynomial, point.__getitem__)

    assert [at(p + q), at(p - q), at(p * q)] == [signed(at(p) + at(q)), signed(at(p) - at(q)), signed(at(p) * at(q))]
    assert at(p) == signed(at(p.without(1)) + point[1] * at(p.coefficient(1)))


def test_the_forest():
    forest, evolution, _ = analysed(NEST.format(step=1, predicate="slt"))
    outer, inner = forest
    assert (inner.parent, outer.children, forest.reducible) == (outer, [inner], True)
    assert [each.name for each in outer.blocks] == ["outer", "inner", "latch"]
    assert [(a.name, b.name) for a, b in inner.exits] == [("inner", "latch")]
    assert (constant_count(evolution, inner), constant_count(evolution, outer)) == (4, None)


def test_a_cycle_with_two_entries_is_no_loop():
    text = "define void @f(i1 %c) {\nbr i1 %c, label %a, label %b\na:\nbr label %b\nb:\nbr label %a\n}"
    forest, _, _ = analysed(text)
    assert not forest.reducible and not list(forest)


def test_narrow_arithmetic_that_may_wrap_is_not_taken_apart():
    _, evolution, named = analysed(NEST.format(step=1, predicate="slt"))
    assert (evolution.of(named["exact"]).offset, evolution.of(named["wraps"]).offset) == (1, 0)


NARROW = """
target datalayout = "{layout}"
define void @f(ptr %p, i32 %n, i1 %c) {{
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %latch]
  %q = phi ptr [%p, %entry], [%joined, %latch]
  {index}
  %here = getelementptr i16, ptr %p, {wide} %index
  %one = getelementptr i8, ptr %q, i32 12
  br i1 %c, label %arm, label %latch
arm:
  %other = getelementptr i32, ptr %q, i32 {arm}
  br label %latch
latch:
  %joined = phi ptr [%one, %loop], [%other, %arm]
  %next = add {flags} i32 %i, 2
  %more = icmp ne i32 %next, 40
  br i1 %more, label %loop, label %end
end:
  ret void
}}
"""


def narrow(cast="zext", flags="nuw", arm=3, layout="e"):
    index, wide = (f"%index = {cast} i32 %i to i64", "i64") if cast else ("%index = add i32 %i, 1", "i32")
    return analysed(NARROW.format(layout=layout, index=index, wide=wide, flags=flags, arm=arm))


@pytest.mark.parametrize(
    ("cast", "flags", "layout", "stride", "count"),
    [
        ("zext", "nuw", "e", 4, 20),
        ("sext", "nsw", "e", 4, 20),
        ("zext nneg", "nsw", "e", 4, 20),
        ("zext", "nsw", "e", None, 20),
        ("sext", "nuw", "e", None, 20),
        ("zext", "", "e", None, 20),
        ("", "", "e-p:32:32", 4, 20),
    ],
)
def test_a_narrow_counter_steps_only_where_it_cannot_wrap(cast, flags, layout, stride, count):
    forest, evolution, named = narrow(cast, flags, layout=layout)
    assert evolution.stride(named["here"], forest.roots[0]) == stride
    assert constant_count(evolution, forest.roots[0]) == count


@pytest.mark.parametrize(("arm", "stride"), [(3, 12), (4, None)])
def test_a_pointer_steps_if_every_path_moves_it_alike(arm, stride):
    forest, evolution, named = narrow(arm=arm)
    assert evolution.stride(named["one"], forest.roots[0]) == stride


loops = st.sampled_from(
    [(step, sign + test) for step in (1, 2, 3) for sign in "su" for test in ("lt", "le")]
    + [(-step, sign + test) for step in (1, 2, 3) for sign in "su" for test in ("gt", "ge")]
    + [(1, "ne"), (-1, "ne")]
)


@given(loops, st.lists(st.tuples(words, words, small), min_size=10, max_size=10))
def test_trip_counts_and_bounds_hold_under_their_conditions(loop, cases):
    step, predicate = loop
    forest, evolution, named = analysed(NEST.format(step=step, predicate=predicate))
    trips = trips_of(evolution, forest.roots[0])
    reach = bounds_before(evolution, evolution.of(named["index"]), forest.roots[0])
    tried = False
    for start, end, row in cases:

        def at(polynomial, arguments={"start": start, "end": end, "row": row}):  # noqa: B006
            return evaluated(evolution, polynomial, arguments)

        ran = counters(start, end, step, predicate)
        if all(0 <= at(value) < limit for value, limit in trips.conditions) and 0 <= at(trips.distance) < 1 << 62:
            assert len(ran) == min(100, at(evolution.ceiling(trips.distance, trips.step)) + 1)
            tried = True
        if all(0 <= at(value) < limit for value, limit in reach.conditions) and len(ran) < 100:
            past_low = [(i * row - 3 * k - at(reach.low)) % WORD for i in ran for k in range(4)]
            assert (min(past_low), max(past_low)) == (0, at(reach.high - reach.low))
    assume(tried)


def test_arrays_survive_their_spelling():
    arrays = [Array("t.0", 6, 5, (7, 8), (9, 10)), Array("b", 13, 12, (14,), (15,))]
    assert declared_arrays({ARRAYS: spell_arrays(arrays)}) == arrays


@given(st.lists(st.tuples(st.integers(1, 7), st.integers(1, 7)), min_size=8, max_size=8))
def test_a_block_dominates_those_that_cannot_be_reached_without_it(edges):
    lines = (f"b{at}:\n  br i1 %c, label %b{one}, label %b{other}" for at, (one, other) in enumerate(edges))
    function = Module("define void @f(i1 %c) {\n" + "\n".join(lines) + "\n}\n").parse("f")
    dominators = LoopForest(function).dominators
    for block in dominators.order:
        reached = [each for each in [function.entry] if each is not block]
        for each in reached:
            reached += [to for to in dict.fromkeys(each.successors) if to is not block and to not in reached]
        assert {it for it in dominators.order if dominators.dominates(block, it)} == {*dominators.order} - {*reached}
