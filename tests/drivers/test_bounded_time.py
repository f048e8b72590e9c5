"""What keeps the time of a run in proportion to its input. Steps are counted; nothing is timed."""

import re

import pytest
from support import assert_same_behaviour, optimize
from unrolled import each, kernel

from lanewise.analysis.prefilter import is_hopeless
from lanewise.ir.module import Module
from lanewise.llvm import exchange
from lanewise.session import Budget
from lanewise.slp.plan.search import Search

SIGNATURE = "void (ptr noalias %out, ptr noalias %a, ptr noalias %second, ptr noalias %b)"
TWO_CLUSTERS = kernel(
    SIGNATURE,
    each(4, "%x$ = load i32, %a[$]; %y$ = add i32 %x$, 1; store i32 %y$, %out[$]"),
    each(4, "%u$ = load i32, %b[$]; %v$ = xor i32 %u$, 5; store i32 %v$, %second[$]"),
)


@pytest.mark.parametrize(("steps_each", "stores", "causes"), [(1000, 2, []), (0, 1, ["budget"])])
def test_a_low_budget_hurries_the_search_and_a_spent_one_ends_it(monkeypatch, steps_each, stores, causes):
    monkeypatch.setattr(Budget, "THOROUGH", 0)
    monkeypatch.setattr(Budget, "EACH", steps_each)
    done = optimize(TWO_CLUSTERS, "slp-vectorizer")
    assert done.text.count("store <4 x i32>") == stores
    assert [remark.cause for remark in done.report.remarks if remark.cause] == causes
    assert_same_behaviour(TWO_CLUSTERS, done.text)


def test_repeated_squares_are_proved_without_expanding_them():
    squares = "; ".join(f"%s{n + 1}.$ = mul i32 %s{n}.$, %s{n}.$" for n in range(60))
    ir = kernel(SIGNATURE, each(8, f"%s0.$ = load i32, %a[$]; {squares}; store i32 %s60.$, %out[$]"))
    assert optimize(ir, slp_threshold=-9000).text.count("mul <8 x i32>") == 60


@pytest.mark.parametrize(
    ("body", "hopeless"),
    [
        ("%x = load i32, %a[0]; %c = icmp eq i32 %x, 0; store i1 %c, %out[0]", True),
        ("store i32 1, %out[0]; store i32 2, %out[1]", False),
        ("%x = load i32, %a[0]; %y = shl i32 %x, 1; store i32 %y, %out[0]", False),
        ("%x = load i32, %a[0]; %y = sitofp i32 %x to float; store float %y, %out[0]", False),
        ("%x = load float, %a[0]; %y = call float @llvm.sqrt.f32(float %x); store float %y, %out[0]", False),
        ("%x = load <2 x i32>, ptr %a; %y = extractelement <2 x i32> %x, i32 1; store i32 %y, %out[0]", False),
    ],
)
def test_glue_is_not_even_parsed(monkeypatch, body, hopeless):
    parsed, parse = [], Module.parse
    monkeypatch.setattr(Module, "parse", lambda module, name: parsed.append(name) or parse(module, name))
    ir = kernel(SIGNATURE, body)
    optimize(ir)
    assert (not parsed) == hopeless == is_hopeless(optimize(ir, "").text)


def nest(depth):
    heads = [
        f"br label %h{n}\nh{n}:\n%i{n} = phi i64 [0, %{f'h{n - 1}' if n else 'entry'}], [%j{n}, %l{n}]"
        for n in range(depth)
    ]
    body = f"%p = getelementptr i32, ptr %a, i64 %i{depth - 1}\n%x = load i32, ptr %p\n%y = mul i32 %x, 3\nstore i32 %y, ptr %p"
    ends = [
        f"br label %l{n}\nl{n}:\n%j{n} = add i64 %i{n}, 1\n%e{n} = icmp eq i64 %j{n}, %n\nbr i1 %e{n}, label %a{n}, label %h{n}\na{n}:"
        for n in range(depth)
    ]
    return "\n".join(["define void @f(ptr %a, i64 %n) {\nentry:", *heads, body, *reversed(ends), "ret void\n}"])


def test_only_the_inner_levels_of_a_deep_nest_are_planned():
    remarks = optimize(nest(100), explain=True).report.remarks
    assert sum("too deep" in each.message for each in remarks) == 94 and any(each.kind == "loops" for each in remarks)
    (refusal,) = optimize(nest(1000)).report.remarks
    assert refusal.message == "left as it is: it holds loops nested more than 128 deep"


def test_a_long_chain_of_types_reaches_llvm_from_the_outside_in(monkeypatch):
    chain = "%t0 = type { i32 }\n" + "".join(f"%t{n + 1} = type {{ i8, %t{n} }} ; {n}\r\n" for n in range(2000))
    given, parse = [], exchange.parse
    monkeypatch.setattr(exchange, "isolated", lambda call: (call(), ""))
    monkeypatch.setattr(exchange, "parse", lambda text, name: given.append(text) or parse(text, name))
    assert "%t7 = type { i8, %t6 }" in exchange.read(chain + "@g = external global %t9")
    assert re.findall(r"%t(\d+) =", given[0]) == [str(n) for n in range(2000, -1, -1)]


@pytest.mark.parametrize(("attribute", "competes"), [("", True), ("cold", False)])
def test_a_cold_function_gets_one_plan_for_each_cluster(monkeypatch, attribute, competes):
    searches, run = [], Search.run
    monkeypatch.setattr(Search, "run", lambda search: searches.append(search) or run(search))
    done = optimize(TWO_CLUSTERS.replace("%b) ", f"%b) {attribute} "), "slp-vectorizer")
    assert done.text.count("store <4 x i32>") == 2 and bool(searches) == competes
