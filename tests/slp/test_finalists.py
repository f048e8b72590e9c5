"""What decides among scheduled plans: spills, and the back end's count of instructions."""

from support import AARCH64, X86
from unrolled import chain, each, kernel, names

from lanewise.cost.targets.selection import target_for
from lanewise.ir.builder import Builder
from lanewise.ir.module import Module
from lanewise.ir.rewrite import Rewrite
from lanewise.llvm import exchange
from lanewise.options import Options
from lanewise.report.records import Report
from lanewise.session import Session
from lanewise.slp.graph.context import SlpContext
from lanewise.slp.graph.regions import Regions
from lanewise.slp.plan import finalists
from lanewise.slp.plan.back_end import measured_price
from lanewise.slp.plan.pressure import spill_penalty
from lanewise.slp.plan.schedule import Schedule


def context_of(ir, triple=X86):
    function, options = Module(exchange.canonical_text(ir)).parse("f"), Options(triple=triple)
    session = Session(function, target_for(function, options), options, Report())
    return SlpContext(session, Regions(session))


def price_of_spelling(op, triple):
    """`max(a, b)` becomes `a op b`."""
    maximum = chain("@llvm.smax", "<4 x i32>", ["%a", "%b"])
    context = context_of(kernel("<4 x i32> (<4 x i32> %a, <4 x i32> %b)", maximum), triple)
    old, builder = context.regions.function.entry.start, Builder()
    return measured_price(context, Rewrite.replacing("test", old, builder.operation(op, *old.operands), builder.made))


def test_the_back_end_counts_what_each_machine_needs():
    assert price_of_spelling("add", AARCH64) == 0
    assert price_of_spelling("add", X86) < -1  # SSE2 has no 32-bit maximum
    assert price_of_spelling("sdiv", X86) is None


def test_the_scalar_code_stays_if_the_back_end_prefers_it(slp, monkeypatch):
    body = each(2, "%x$ = load i32, %a[$]; %y$ = add i32 %x$, $(i + 1); store i32 %y$, %b[$(1 - i)]")
    ir = kernel("void (ptr noalias %a, ptr noalias %b)", body)
    assert "<2 x i32>" in slp(ir)
    monkeypatch.setattr(finalists, "measured_price", lambda *_: 3.0)
    assert "<2 x i32>" not in slp(ir)


def test_an_order_that_keeps_too_much_alive_pays_for_spills():
    count = 24
    context = context_of(
        kernel("float (float %x)", each(count, "%y$ = fmul float %x, $.0"), chain("fadd", "float", names("%y", count)))
    )
    block = context.regions.function.entry
    *products_first, end = block
    products, sums = products_first[:count], products_first[count:]
    in_turn = [products[0], *(each for pair in zip(products[1:], sums) for each in pair)]
    assert spill_penalty(context, [Schedule(block, end, in_turn, products_first, [], [])]) >= count - 16
    assert spill_penalty(context, [Schedule(block, end, products_first, in_turn, [], [])]) == 0


def test_a_value_from_outside_may_replace_an_instruction():
    context = context_of(kernel("i32 (i32 %a, i32 %b)", "%r = mul i32 %a, %a"))
    old, outside = context.regions.function.entry.start, context.regions.function.arguments[1]
    assert measured_price(context, Rewrite.replacing("test", old, outside, [])) < 0
