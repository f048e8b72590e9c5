"""The builders of shuffles, masks, accesses and reductions, each against the scalar code that it stands for."""

import random
from typing import NamedTuple

import pytest
from support import X86, assert_same_behaviour, optimize
from unrolled import chain, each, kernel, names

from lanewise.ir.builder import Builder
from lanewise.ir.function import replace_uses
from lanewise.ir.module import Module
from lanewise.ir.types import I32, Type, vector
from lanewise.ir.values import const_int, zero
from lanewise.vector.accesses import gather_lanes, load_lanes, store_lanes
from lanewise.vector.masks import as_bits, count_true, true_lane
from lanewise.vector.reductions import reduce_all, reduce_each
from lanewise.vector.shuffles import assemble


class Labels(NamedTuple):
    """A vector whose lanes say where they came from."""

    type: Type
    lanes: tuple


def shuffled(first, second, mask):
    assert second is None or second.type is first.type
    lanes = (*first.lanes, *(second.lanes if second else ()), None)
    return Labels(vector(I32, len(mask)), tuple(lanes[lane] for lane in mask))


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("far_first", [False, True])
def test_any_picks_are_assembled(shared, far_first):
    draw = random.Random(1)
    for _ in range(500):
        widths = [draw.choice((2, 3, 4, 4, 8, 8, 16)) for _ in range(draw.randint(1, 7))]
        sources = [Labels(vector(I32, n), tuple((at, lane) for lane in range(n))) for at, n in enumerate(widths)]
        picks = [(it, draw.randrange(it.type.count)) for it in draw.choices(sources, k=draw.randint(2, 16))]
        picks[1:] = [pick if draw.random() < 0.8 else None for pick in picks[1:]]
        made = assemble(shuffled, picks, shared, far_first).lanes
        assert [pick and lane for pick, lane in zip(picks, made, strict=True)] == [
            pick and pick[0].lanes[pick[1]] for pick in picks
        ]


def assert_builds(scalar, make):
    """`make` emits the body of `i32 @f(ptr %p, ptr %q)`, and it does what the `scalar` lines do."""
    signature = "i32 (ptr %p, ptr %q)"
    module = Module(optimize(kernel(signature, "%r = ptrtoint ptr %p to i32"), "vector-combine", triple=X86).text)
    function, build = module.parse("f"), Builder()
    result, stand_in = make(build, *function.arguments), function.entry.first
    for it in build.made:
        function.entry.insert(it, stand_in)
    replace_uses(stand_in, result)
    module.replace(function)
    assert_same_behaviour(kernel(signature, scalar), str(module), seeds=12)


def loaded(build, address, count=4, mask=None):
    return load_lanes(build, I32, count, address, 4, {}, mask)


def negative(build, address, count=4):
    values = loaded(build, address, count)
    return build.compare("slt", values, zero(values.type))


SIGNS = each(4, "%x$ = load i32, %p[$]; %c$ = icmp slt i32 %x$, 0; %n$ = zext i1 %c$ to i32") + "\n"


def test_bits_leave_idle_lanes_out():
    scalar = SIGNS + each(3, "%b$ = shl i32 %n$, $(i + 5)") + "\n" + chain("or", "i32", names("%b", 3))
    assert_builds(scalar, lambda build, p, _: as_bits(build, negative(build, p, 3), I32, busy=3, shift=5))


def test_true_lanes_are_counted():
    assert_builds(SIGNS + chain("add", "i32", names("%n", 4)), lambda b, p, _: count_true(b, negative(b, p), I32))


@pytest.mark.parametrize("last", [False, True])
def test_the_first_or_last_true_lane_is_found(last):
    def make(build, p, _):
        conditions = negative(build, p)
        return build.select(build.reduce("or", conditions), true_lane(build, conditions, I32, last=last), none)

    none, order = const_int(I32, -1), [0, 1, 2, 3][:: 1 if last else -1]
    steps = [f"%s{at + 1} = select i1 %c{lane}, i32 {lane}, i32 %s{at}" for at, lane in enumerate(order)]
    assert_builds(SIGNS + ";".join(["%s0 = add i32 0, -1", *steps, "ret i32 %s4"]), make)


def test_masked_accesses_touch_only_their_lanes():
    def make(build, p, q):
        mask = negative(build, p)
        store_lanes(build, loaded(build, p, mask=mask), 4, q, 4, {}, mask)
        return const_int(I32, 0)

    copies = each(4, "%y$ = load i32, %q[$]; %z$ = select i1 %c$, i32 %x$, i32 %y$; store i32 %z$, %q[$]")
    assert_builds(SIGNS + copies + "; ret i32 0", make)


def test_gathered_lanes_are_stored_without_their_padding():
    def make(build, p, q):
        store_lanes(build, gather_lanes(build, I32, [build.offset(p, 20 * i) for i in range(4)], 4, {}), 3, q, 4, {})
        return const_int(I32, 0)

    assert_builds(each(3, "%x$ = load i32, %p[$(5 * i)]; store i32 %x$, %q[$]") + "; ret i32 0", make)


def test_vectors_of_unlike_lengths_are_reduced_with_their_factors():
    terms = each(8, "%x$ = load i32, %p[$]") + ";" + each(2, "%y$ = load i32, %q[$]; %z$ = mul i32 %y$, -3") + ";"
    assert_builds(
        terms + chain("add", "i32", names("%x", 8) + names("%z", 2)),
        lambda build, p, q: reduce_all(
            build, "add", [(loaded(build, p, 8), 1), (loaded(build, q, 2), -3)], frozenset()
        ),
    )


def test_several_vectors_are_reduced_side_by_side():
    def make(build, p, q):
        rows = [loaded(build, build.offset(p, 32 * row), 8) for row in range(4)]
        build.store(reduce_each(build, "xor", rows, frozenset()), q, 4)
        return const_int(I32, 0)

    sums = [chain("xor", "i32", names("%x", 32)[8 * row : 8 * row + 8], f"%s{row}") for row in range(4)]
    assert_builds(
        ";".join([each(32, "%x$ = load i32, %p[$]"), *sums, each(4, "store i32 %s$, %q[$]"), "ret i32 0"]), make
    )
