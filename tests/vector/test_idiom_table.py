"""Each row of the table is tested from its own pattern, so a new row needs no new test."""

import itertools

import pytest
from support import AARCH64, X86, assert_same_behaviour, optimize
from unrolled import chain, each, kernel, names

from lanewise.analysis.ranges import Ranges
from lanewise.cost.targets.selection import target_named
from lanewise.ir.builder import Builder
from lanewise.ir.module import Module
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.types import BFLOAT, HALF, I8, I16, vector
from lanewise.ir.values import Argument
from lanewise.vector import patterns
from lanewise.vector.idioms import IDIOMS, matches

LANES = 16


def scalar_code(pattern, type):
    """The lines that compute `pattern` from %a$ and %b$, and the name of the result."""
    lines, numbers = [], itertools.count()

    def value(term):
        if not isinstance(term, patterns.Apply):
            return f"%{term}$" if isinstance(term, str) else str(term)
        op, operands, name = term.ops[-1], [*map(value, term.operands)], f"%t{next(numbers)}.$"
        typed = [f"{type} {operand}" for operand in operands]
        if op == "sum":
            lines.append(chain("add", type, operands, name))
        elif op == "select":
            lines.append(f"{name} = select i1 {operands[0]}, {', '.join(typed[1:])}")
        elif op not in OPERATIONS:
            lines.append(f"{name} = {'i' if type[0] == 'i' else 'f'}cmp {op} {type} {', '.join(operands)}")
        elif OPERATIONS[op].kind == "binary":
            lines.append(f"{name} = {op} {type} {', '.join(operands)}")
        else:
            flags = ["i1 true"] * len(OPERATIONS[op].scalar_operands)
            lines.append(f"{name} = call {type} @llvm.{op}({', '.join(typed + flags)})")
        return name

    return lines, value(patterns.parse(pattern))


def program(idiom, pattern, extension=None):
    narrow, full, result = idiom.operands.element.text, idiom.exact_in.text, idiom.result.text
    loads = [
        f"%{x}$ = load {narrow}, %{x}s[$]"
        if narrow == full
        else f"%{x}.$ = load {narrow}, %{x}s[$]; %{x}$ = {extension or idiom.operands.extension} {narrow} %{x}.$ to {full}"
        for x in "ab"
    ]
    lines, last = scalar_code(pattern, full)
    body = each(LANES, ";".join(loads + lines))
    if idiom.group > 1:
        return kernel(f"{full} (ptr %as, ptr %bs)", body, chain("add", full, names(last[:-1], LANES))), last
    cut = f"%n$ = trunc {full} {last} to {result}; store {result} %n$" if result != full else f"store {full} {last}"
    return kernel("void (ptr noalias %out, ptr %as, ptr %bs)", body, each(LANES, f"{cut}, %out[$]")), last


def matched(ir, name, target, summed=False):
    module = Module(optimize(ir, "vector-combine").text)  # as LLVM spells it: there is no vector to combine
    value = next(it for it in module.parse("f").instructions() if it.name == name[1:].replace("$", "0"))
    return list(matches(value, target, Ranges(module), summed))


def machine(feature):
    return (AARCH64, "") if feature in target_named(AARCH64).features else (X86, "x86-64-v3")


ROWS = [
    pytest.param(idiom, pattern, feature, id=f"{idiom.name}-{idiom.operands.element}-{feature}")
    for idiom in IDIOMS
    if idiom.result not in (HALF, BFLOAT)
    for pattern in idiom.patterns
    for feature in idiom.costs
]


@pytest.mark.parametrize(("idiom", "pattern", "feature"), ROWS)
def test_a_row_is_found_and_keeps_the_results(idiom, pattern, feature, monkeypatch):
    (ir, last), (triple, cpu) = program(idiom, pattern), machine(feature)
    assert idiom in [each.idiom for each in matched(ir, last, target_named(triple, cpu), idiom.group > 1)]
    emitted, emit = [], patterns.emit
    monkeypatch.setattr(patterns, "emit", lambda *given: emitted.append(given[1]) or emit(*given))
    text = optimize(ir, "slp-vectorizer", triple=triple, cpu=cpu).text
    assert patterns.parse(idiom.emits) in emitted
    assert_same_behaviour(ir, text.replace(AARCH64, X86))


@pytest.mark.parametrize("idiom", IDIOMS, ids=lambda idiom: idiom.name)
def test_a_row_emits_the_type_that_it_states(idiom):
    operands = [Argument(vector(idiom.operands.element, LANES), name) for name in "ab"]
    assert idiom.emit(Builder(), *operands).type is idiom.result_type(LANES)


AVERAGE = next(idiom for idiom in IDIOMS if idiom.name == "rounding-average" and idiom.result is I8)


def test_a_match_names_its_operands_and_costs_by_the_register():
    target = target_named(X86, "x86-64-v3")
    found = matched(*program(AVERAGE, "(lshr (add (add a 1) b) 1)"), target)
    assert [(each.idiom, [it.name for it in each.operands]) for each in found] == [(AVERAGE, ["a0", "b0"])]
    assert AVERAGE.cost(target, 64).weight == 2 * AVERAGE.cost(target, 32).weight > 0


@pytest.mark.parametrize(
    ("pattern", "extension", "triple"),
    [
        ("(lshr (sum a b 1) 1)", "sext", X86),
        ("(lshr (sum a b 2) 1)", "zext", X86),
        ("(lshr (sum a b 1) 2)", "zext", X86),
        ("(lshr (sum a a 1) 1)", "zext", X86),
        ("(lshr (add (sub a b) 1) 1)", "zext", X86),
        ("(lshr (sum a b 1) 1)", "zext", "riscv64-linux-gnu"),
    ],
    ids=["signed", "other rounding", "other shift", "one term twice", "a difference", "no such instruction"],
)
def test_near_misses_do_not_match(pattern, extension, triple):
    assert not matched(*program(AVERAGE, pattern, extension), target_named(triple))


def test_an_expression_that_may_overflow_does_not_match():
    high = next(idiom for idiom in IDIOMS if idiom.name == "high-product" and idiom.result is I16)
    ir, last = program(high, high.patterns[0])
    assert matched(ir, last, target_named(X86)) and not matched(ir.replace("i32", "i24"), last, target_named(X86))
